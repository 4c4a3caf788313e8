"""What every target must know of a model's parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sympy import Expr

from symreg.codegen import layout
from symreg.errors import InputError
from symreg.model.model import Model
from symreg.model.parameter import Parameter
from symreg.model.ranges import Labels
from symreg.model.symbols import symbol_of
from symreg.model.trees import nodes
from symreg.prover.intervals import value_at
from symreg.prover.roots import roots
from symreg.prover.scope import Scope

_DESCENT_ARGUMENTS = ("alpha", "iterations")


@dataclass(frozen=True)
class Signature:
    arguments: list[str]  # of private functions
    keywords: list[str]  # of public ones
    passed: list[str]  # on from a public function, as keywords
    checked: list[str]  # expressions that take each from a dict of `values`, and check it

    @staticmethod
    def of(parameters: Sequence[Parameter], formula: Expr) -> Signature:
        return Signature(
            [f"{p.name}: {'float' if p.mode == 'fixed' else 'Any'}" for p in parameters],
            [keyword(p) for p in parameters],
            [f"{p.name}={p.name}" for p in parameters],
            [_check(p, formula) for p in parameters],
        )


def keyword(parameter: Parameter, name: str | None = None) -> str:
    """Where a function takes the parameter's value."""
    kind = "float" if parameter.mode == "fixed" else "ArrayLike"
    default = f" = {literal(parameter.default)}" * (parameter.mode != "column")
    return f"{name or parameter.name}: {kind}{default}"


def optional_keyword(parameter: Parameter, name: str | None = None) -> str:
    return f"{name or parameter.name}: ArrayLike | None = None"


def literal(value: float) -> str:
    return repr(float(value)) if math.isfinite(value) else "np.inf" if value > 0 else "-np.inf"


def _check(parameter: Parameter, formula: Expr) -> str:
    limits, name, excluded = parameter.range, parameter.name, holes(parameter, formula)
    start = f'"{name}"', f'values["{name}"]'
    if parameter.mode == "fixed" and not parameter.whole:
        ends = literal(limits.low), literal(limits.high), f'"{str(limits)[0]}{str(limits)[-1]}"'
        return layout.call("checked_number", [*start, *ends, *map(repr, excluded)], 8)
    test = f"lambda y: {wrong_values(parameter.values, excluded) or 'np.isnan(y)'}"
    return layout.call("checked_values", [*start, f'"{wanted(parameter, excluded)}"', test], 8)


def wanted(parameter: Parameter, excluded: Sequence[float]) -> str:
    return parameter.values.wanted + "".join(f" except {hole:g}" for hole in excluded)


def wrong_values(domain: Labels, excluded: Sequence[float] = ()) -> str:
    """NumPy code that marks each entry of y outside the domain."""
    if domain.is_binary and not excluded:
        return "(y != 0) & (y != 1)"
    limits = domain.range
    tests = [
        (relation + "=" * (not is_closed), end)
        for relation, end, is_closed in (
            ("<", limits.low, limits.includes_low),
            (">", limits.high, limits.includes_high),
        )
        if math.isfinite(end)
    ]
    tests += [("==", hole) for hole in excluded]
    code = [f"y {relation} {literal(end).removesuffix('.0')}" for relation, end in tests]
    code += ["y != np.floor(y)"] * domain.whole
    return " | ".join(f"({test})" for test in code) if len(code) > 1 else "".join(code)


def label_checks(labels: Labels) -> dict[str, str]:
    return {"wrong": wrong_values(labels), "wanted": labels.wanted}


def refuse_modes(model: Model, modes: Sequence[str], target: str) -> None:
    for p in (p for p in model.loss_parameters if p.mode in modes):
        kind = "varies with features" if p.mode == "vary" else "is a column"
        raise InputError(
            f"the {target} target takes no parameter that {kind}, like {p.name}. Fix it with "
            f"--param {p.name}=VALUE, or use the numpy target."
        )


def names_in_descent(names: Sequence[str]) -> list[str]:
    """gradient_descent has arguments of its own, whose names a parameter may share."""

    def prefixed(name: str) -> str:
        longer = f"loss_{name}"
        return prefixed(longer) if longer in names else longer

    return [prefixed(name) if name in _DESCENT_ARGUMENTS else name for name in names]


def holes(parameter: Parameter, *formulas: Expr) -> list[float]:
    """The values in the parameter's range at which a formula divides by zero."""
    name = symbol_of(parameter)
    divisors = [
        node.base
        for node in nodes(*formulas)
        if node.is_Pow and node.exp.is_negative and node.base.free_symbols == {name}
    ]
    zeros = {value_at(root, {}) for divisor in divisors for root in roots(divisor, name, Scope())}
    return sorted(zero for zero in zeros if zero in parameter.range)
