"""The commands that need only a model. Each imports what it needs when it runs."""

import re
import textwrap
from argparse import Namespace
from collections.abc import Iterable

from symreg import catalog
from symreg.cli.common import chosen_spec, emit, protect_inputs, wants_color
from symreg.errors import InputError
from symreg.model.spec import PenaltySpec, Spec, load_penalty, resolve


def list_command(options: Namespace) -> int:
    groups: dict[str, Iterable[Spec | PenaltySpec]] = {
        "Models": map(resolve, catalog.MODELS),
        "Penalties": map(load_penalty, catalog.PENALTIES),
    }
    blocks = []
    for title, entries in groups.items():
        lines = [title]
        for entry in entries:
            defaults = ", ".join(f"{p.name}={p.default:g}" for p in entry.parameters)
            summary = entry.description + f" [{defaults}]" * bool(defaults)
            lines += textwrap.wrap(
                summary, 100, initial_indent=f"  {entry.name:19}", subsequent_indent=" " * 21
            )
        blocks.append("\n".join(lines))
    emit("\n\n".join(blocks) + "\n")
    return 0


def derive_command(options: Namespace) -> int:
    protect_inputs(options.output, options.model)
    spec = chosen_spec(options)
    from symreg.api import derivation_of

    emit(derivation_of(spec).render(options.format, color=wants_color(options)), options.output)
    return 0


def compare_command(options: Namespace) -> int:
    protect_inputs(options.output, options.first, options.second)
    given = dict(options.param)
    specs = []
    for model in (options.first, options.second):
        declared = resolve(model, penalty=options.penalty)
        formulas = f"{declared.loss} {declared.hypothesis} {declared.penalty}"
        own = {name: value for name, value in given.items() if name in re.findall(r"\w+", formulas)}
        specs.append(resolve(model, penalty=options.penalty, params=own))
    for name in given.keys() - {parameter.name for spec in specs for parameter in spec.parameters}:
        raise InputError(f"neither model uses the parameter {name!r}.")
    from symreg.calculus.compare import compare
    from symreg.pipeline import calculus_of
    from symreg.render import render

    comparison = compare(*map(calculus_of, specs))
    emit(render(comparison.document, options.format, wants_color(options)), options.output)
    return 0 if comparison.coincide else 1


def check_command(options: Namespace) -> int:
    claims = {1: options.gradient, 2: options.hessian}
    if all(formula is None for formula in claims.values()):
        raise InputError("give --gradient, --hessian or both.")
    spec = chosen_spec(options)
    from symreg.calculus.check import check
    from symreg.pipeline import calculus_of
    from symreg.render.text import TEXT

    verdicts = [
        check(calculus_of(spec), formula, order)
        for order, formula in claims.items()
        if formula is not None
    ]
    emit("".join("\n  ".join(map(TEXT.words, verdict.lines)) + "\n" for verdict in verdicts))
    return 0 if all(verdict.right for verdict in verdicts) else 1


def generate_command(options: Namespace) -> int:
    protect_inputs(options.output, options.model)
    spec = chosen_spec(options)
    from symreg.loading import source

    emit(source(spec, options.target), options.output)
    return 0
