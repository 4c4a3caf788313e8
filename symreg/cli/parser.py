"""The commands and their options. The site's command reference is drawn from here."""

import argparse
import csv

from symreg import __version__
from symreg.model.choices import FORMATS, TARGETS


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="symreg",
        description="Write a regression loss once: get a checked derivation and a NumPy solver.",
        epilog="Exit status: 0; 1 when the answer is no; 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"symreg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    command("list", "show the catalog of models and penalties")

    derive = command("derive", "print a model's derivation, with every step verified")
    _add_model(derive)
    derive.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    _add_output(derive)

    compare = command("compare", "say whether two models' gradients coincide, and why")
    compare.add_argument("first", metavar="NAME_OR_FILE", help="a catalog name or a model file")
    compare.add_argument("second", metavar="NAME_OR_FILE", help="another")
    _add_adjustments(compare)
    compare.add_argument(
        "--format",
        choices=[f for f in FORMATS if f != "html"],
        default="text",
        help="default: text",
    )
    _add_output(compare)

    check = command("check", "prove a hand-derived gradient or Hessian right, or find the slip")
    _add_model(check)
    check.add_argument(
        "--gradient",
        metavar="FORMULA",
        help="∂ℓ/∂z for one row; or ∂J/∂θⱼ, written with x and theta",
    )
    check.add_argument("--hessian", metavar="FORMULA", help="the second derivative, likewise")
    check.add_argument(
        "--wrt",
        default="z",
        metavar="NAME",
        help="what the derivative is in: z (the default), a parameter, or its score, as in "
        '"log(sigma)"; A,B for a mixed second derivative',
    )

    generate = command("generate", "write a solver, textbook code, or an objective for boosting")
    _add_model(generate)
    generate.add_argument(
        "--target",
        choices=TARGETS,
        default="numpy",
        help="numpy (the default) is a fast solver; textbook is short code to read beside the "
        "derivation; the others are objectives for boosting",
    )
    _add_output(generate)

    fit = command("fit", "fit a model to a CSV, TSV or Parquet file")
    _add_model(fit)
    _add_data(fit)
    _add_fit_options(fit)

    predict = command("predict", "predict from a saved fit, matching columns by name")
    predict.add_argument("fit_file", metavar="FIT_FILE", help="written by `symreg fit -o`")
    _add_data(predict)
    _add_output(predict)
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a catalog name or a model file")
    parser.add_argument(
        "--loss", metavar="FORMULA", help="in place of MODEL: a formula in y, z and h"
    )
    parser.add_argument(
        "--density", metavar="FORMULA", help="in place of a loss: the probability or density of y"
    )
    parser.add_argument(
        "--hypothesis",
        metavar="FORMULA",
        help="h as a formula in z (default: z); for ordered classes, a distribution function",
    )
    parser.add_argument(
        "--labels",
        metavar="DOMAIN",
        help="what y may be: real (the default), binary, unit, proportion, nonnegative, positive, "
        "count, classes or ordered",
    )
    _add_adjustments(parser)


def _add_adjustments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--penalty",
        metavar="NAME_OR_FORMULA",
        help="a catalog name, none, or a formula in theta, lam and m",
    )
    parser.add_argument(
        "--param",
        action="append",
        type=_assignment,
        default=[],
        metavar="NAME=VALUE",
        help="fix a parameter at a value; with --estimate or --vary, start it there",
    )
    for option, metavar, summary in (
        ("--estimate", "NAME", "fit a parameter, as one number"),
        ("--vary", "NAME[=A,B]", "fit a parameter as a further score; `fit` takes its features"),
        (
            "--column",
            "NAME[=COLUMN]",
            "take a parameter from the data, one value a row; `fit` takes its column, or "
            "COLUMN=LEVEL for 1 at that level",
        ),
    ):
        parser.add_argument(
            option, action="append", type=_source, default=[], metavar=metavar, help=summary
        )
    parser.add_argument(
        "--range",
        action="append",
        type=_range_assignment,
        default=[],
        metavar="NAME=RANGE",
        help='the values that a parameter may take, as in delta="(0,inf)" or event=binary',
    )


def _add_output(
    parser: argparse.ArgumentParser, summary: str = "write here, not to standard output"
) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=summary)


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="FILE", help="CSV, TSV or Parquet")
    parser.add_argument(
        "--no-header", action="store_true", help="the columns are called 1, 2, 3, …"
    )
    parser.add_argument(
        "--delimiter", metavar="CHARACTER", help="between fields (default: detected)"
    )
    parser.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="a point or a comma, where the file leaves it in doubt",
    )
    parser.add_argument(
        "--encoding", metavar="NAME", default="utf-8", help="such as cp1252 (default: utf-8)"
    )


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--response", required=True, metavar="COLUMN", help="the column of y")
    for option, summary in {
        "--features": "the columns of X (default: all that have no other role)",
        "--exclude": "columns to leave out",
        "--categorical": "columns whose numbers are categories",
    }.items():
        parser.add_argument(
            option, action="extend", type=split_names, metavar="A,B,…", help=summary
        )
    parser.add_argument(
        "--order",
        action="extend",
        type=_split_levels,
        metavar="A,B,…",
        help='the classes of y: from lowest to highest, or the baseline first; "a, b" for a comma',
    )
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        metavar="COLUMN=LEVEL",
        help="the level that gets no indicator, or the class that the others are measured from",
    )
    parser.add_argument(
        "--weights", metavar="COLUMN", help="a weight of 2 counts as a repeated row"
    )
    parser.add_argument("--offset", metavar="COLUMN", help="added to the score")
    parser.add_argument(
        "--standardize",
        action="store_true",
        help="penalize columns as if each had a standard deviation of 1",
    )
    parser.add_argument("--no-intercept", action="store_true", help="hold the intercept at 0")
    strength = parser.add_mutually_exclusive_group()
    strength.add_argument("--lam", type=float, metavar="X", help="the penalty's strength")
    strength.add_argument(
        "--cv", type=int, metavar="K", help="choose it by K-fold cross-validation"
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        help="with --cv: draw the path and the validation curve (.png, .svg or .pdf)",
    )
    parser.add_argument("--tol", type=float, default=1e-9, metavar="X", help="default: 1e-9")
    parser.add_argument("--max-iter", type=int, default=2000, metavar="N", help="default: 2000")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    _add_output(parser, "save the fit, for `symreg predict`")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write NAME=NUMBER, not {text!r}") from None


def _range_assignment(text: str) -> tuple[str, str]:
    name, equals, limits = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f'write NAME=RANGE, as in d="(0,inf)", not {text!r}')
    return name.strip(), limits


def _source(text: str) -> tuple[str, str | None]:
    """A parameter's name, and any columns of a table that follow it."""
    name, equals, columns = text.partition("=")
    return name.strip(), columns.strip() if equals else None


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _split_levels(text: str) -> list[str]:
    """As in a CSV file, quotes protect a comma."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [level.strip() for row in rows for level in row if level.strip()]


def attach_formulas(arguments: list[str]) -> list[str]:
    """Join each formula to its option, or argparse takes "-y*log(h)" for an option itself."""
    takes_formula = {"--loss", "--density", "--hypothesis", "--penalty", "--gradient", "--hessian"}
    takes_formula |= {"--lam", "--order"}
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in takes_formula and not argument.startswith("--"):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined
