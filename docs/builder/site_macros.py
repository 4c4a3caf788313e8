"""Macros that put real steps, real output and the code's own documentation into pages."""

import argparse
import contextlib
import inspect
import io
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from symreg.generated import lasso

import symreg
from symreg.calculus.family import family_of
from symreg.cli.main import main
from symreg.cli.parser import build_parser
from symreg.model.spec import resolve
from symreg.pages.typeset import step_html
from symreg.pipeline import exposition_of
from symreg.render import markdown
from symreg.steps.compare import compare

ROOT = Path(__file__).parents[2]


def steps(model, *titles, penalty=None):
    by_title = {step.title: step for step in symreg.derive(model, penalty=penalty).steps}
    return "\n\n".join(step_html(None, by_title[title]) for title in titles)


def facts(**choices):
    document = exposition_of(resolve(**choices)).document
    shown = ("Domain", "Continuous", "Convex loss", "Kinks")
    return "\n".join(f"- **{k}:** {markdown.inline(v)}" for k, v in document.facts if k in shown)


@cache
def _compared(first, second):
    return compare(exposition_of(resolve(first)), exposition_of(resolve(second))).document


def comparison(first, second):
    document = _compared(first, second)
    table = markdown.body(replace(document, sections=()))
    shared = document.sections[0].steps[2:]
    return "\n\n".join([table, *(step_html(None, step) for step in shared)])


def why(first, second):
    """The steps that put each loss in the form A(z) − y·z."""
    return "\n\n".join(step_html(None, step) for step in _compared(first, second).sections[1].steps)


def partitions(*names):
    rows = []
    for name in names:
        exposition = exposition_of(resolve(name))
        row, plain = exposition.calculus.row, exposition.notation.plain
        values = (
            family_of(row).partition,
            getattr(row, "hypothesis", row.model.hypothesis),
            row.hessian,
        )
        rows.append(
            [f"[{name}](../catalog/{name}.md)", *(markdown.inline((plain(v),)) for v in values)]
        )
    return markdown.table(["Model", "$A(z)$", "$A' = h$", "$A''$"], rows)


@cache
def run(command, status=0):
    output = io.StringIO()
    with (
        contextlib.chdir(ROOT),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        if main(shlex.split(command)[1:]) != status:
            raise RuntimeError(f"`{command}` did not exit with {status}")
    return f"```console\n$ {command}\n{output.getvalue()}```"


def file(path, language):
    return f"```{language}\n{(ROOT / path).read_text('utf-8')}```"


def commands():
    group = next(a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    blocks = []
    for name, parser in group.choices.items():
        rows = []
        for action in parser._actions[1:]:
            value = (
                action.metavar or (action.choices and "{" + ",".join(action.choices) + "}") or ""
            )
            spelled = f"{', '.join(action.option_strings)} {value}".strip()
            rows.append(
                [
                    f"`{spelled}`",
                    action.help + " (required)" * (action.required and bool(action.option_strings)),
                ]
            )
        blocks += [f"## symreg {name}", parser.description]
        blocks += [markdown.table(["Argument", "Meaning"], rows)] * bool(rows)
    return "\n\n".join(blocks)


def _entry(name, thing):
    if isinstance(thing, property):
        return f"`{name}`: {inspect.getdoc(thing)}" if thing.__doc__ else f"`{name}`"
    signature = inspect.signature(thing)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    plain = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return f"**`{name}{plain}`**\n\n{inspect.getdoc(thing)}"


def functions(*names):
    return "\n\n".join(_entry(f"symreg.{name}", getattr(symreg, name)) for name in names)


def members(name):
    thing = getattr(symreg, name)
    public = {key: value for key, value in vars(thing).items() if not key.startswith("_")}
    entries = [_entry(key, value) for key, value in public.items()]
    return "\n\n".join(
        [inspect.getdoc(thing), *(e if e.startswith("**") else f"- {e}" for e in entries)]
    )


def estimators():
    return "\n\n".join(
        _entry(f"symreg.sklearn.{n}", getattr(symreg.sklearn, n))
        for n in ("Regressor", "Classifier")
    )


def solver_functions():
    fields = inspect.getsource(lasso.Result).partition("    @property")[0].rstrip()
    own = {
        name: value
        for name, value in vars(lasso).items()
        if inspect.isfunction(value) and value.__module__ == lasso.__name__
    }
    entries = (
        _entry(name, value).partition("\n\nθ")[0]
        for name, value in own.items()
        if not name.startswith("_")
    )
    return "\n\n".join(
        [
            *entries,
            f"```python\n{fields}\n```",
        ]
    )
