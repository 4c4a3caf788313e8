"""What every target must know of a model's parameters."""

from collections.abc import Sequence

from sympy import Expr

from symreg.model.parameter import Parameter
from symreg.model.symbols import symbol_of
from symreg.model.trees import nodes
from symreg.prover.intervals import value_at
from symreg.prover.roots import roots
from symreg.prover.scope import Scope

_DESCENT_ARGUMENTS = ("alpha", "iterations")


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
