"""The commands that need only a model. Each imports what it needs when it runs."""

import re
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from symreg import catalog
from symreg.cli.common import adjustments, chosen_spec, emit, protect_inputs, wants_color
from symreg.errors import InputError
from symreg.model.parameter import Parameter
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
            defaults = ", ".join(_setting(p) for p in entry.parameters)
            summary = entry.description + f" [{defaults}]" * bool(defaults)
            label = f"  {entry.name:18} "
            lines += [label.rstrip()] * (len(label) > 21)
            first = label if len(label) == 21 else " " * 21
            lines += textwrap.wrap(summary, 100, initial_indent=first, subsequent_indent=" " * 21)
        blocks.append("\n".join(lines))
    emit("\n\n".join(blocks) + "\n")
    return 0


def _setting(p: Parameter) -> str:
    modes = {"estimate": " estimated", "vary": " varied", "column": " a column"}
    return p.name + modes.get(p.mode, f"={p.default:g}")


def derive_command(options: Namespace) -> int:
    protect_inputs(options.output, options.model)
    spec = chosen_spec(options)
    from symreg.api import derivation_of

    emit(derivation_of(spec).render(options.format, color=wants_color(options)), options.output)
    return 0


def compare_command(options: Namespace) -> int:
    protect_inputs(options.output, options.first, options.second)
    chosen, specs = adjustments(options), []
    for model in (options.first, options.second):
        declared = resolve(model, penalty=options.penalty)
        words = re.findall(r"\b\w+\b(?!\s*\()", " ".join(declared.formulas.values()))  # no calls
        own: dict[str, Any] = {
            key: {name: value for name, value in by_name.items() if name in words}
            for key, by_name in chosen.items()
        }
        specs.append(resolve(model, penalty=options.penalty, **own))
    used = {parameter.name for spec in specs for parameter in spec.parameters}
    for name in sorted(set().union(*chosen.values()) - used):
        raise InputError(f"neither model uses the parameter {name!r}.")
    from symreg.pipeline import exposition_of
    from symreg.render import render
    from symreg.steps.compare import compare

    comparison = compare(*map(exposition_of, specs))
    emit(render(comparison.document, options.format, wants_color(options)), options.output)
    return 0 if comparison.coincide else 1


def check_command(options: Namespace) -> int:
    claims = {1: options.gradient, 2: options.hessian}
    if all(formula is None for formula in claims.values()):
        raise InputError("give --gradient, --hessian or both.")
    spec = chosen_spec(options)
    from symreg.api import verdict_on

    verdicts = [
        verdict_on(spec, formula, order, options.wrt)
        for order, formula in claims.items()
        if formula is not None
    ]
    emit("".join(f"{verdict}\n" for verdict in verdicts))
    return 0 if all(verdicts) else 1


def generate_command(options: Namespace) -> int:
    protect_inputs(options.output, options.model)
    spec = chosen_spec(options)
    from symreg.loading import source

    emit(source(spec, options.target), options.output)
    return 0
