"""Differentiation. A function's short rule is used only once it is proved from its definition."""

from functools import cache, lru_cache

import sympy as sp
from sympy import Expr

from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.symbols import Variable, symbols_in
from symreg.model.trees import elementary, nodes, power, rewrite
from symreg.prover import branches, proof
from symreg.prover.fuel import attempt
from symreg.prover.scope import Scope

MAX_SIZE = 30_000  # of a formula or its derivative, in nodes
_ANYWHERE = Scope()


class WrongRule(ArithmeticError):
    """A function's derivative does not follow from its definition."""


@lru_cache(maxsize=1_000)
def derivative(expression: Expr, variable: Expr) -> Expr:
    if variable not in symbols_in(expression):
        return sp.S.Zero
    for node in nodes(expression):
        if isinstance(node, fn.Defined | fn.Magnitude):
            _prove_rule(node.func)
    return rewrite(expression, _power_by_cases).diff(variable)


@cache
def _prove_rule(kind: type[Expr]) -> None:
    x = Variable("_x")
    definition = elementary(kind(x)) if issubclass(kind, fn.Defined) else kind(x).as_branch()
    if not proof.equal(kind(x).diff(x), definition.diff(x), _ANYWHERE):
        raise WrongRule(f"the derivative of {kind.__name__} is not that of its definition")


def _power_by_cases(node: Expr) -> Expr:
    """Where max(x, 0)**p is constant, the power rule would divide zero by zero."""
    if not node.is_Pow or node.exp.is_Integer or not node.base.has(fn.Branch, fn.Branching):
        return node
    tree = attempt(lambda: branches.lift(node.base, _ANYWHERE), node.base)
    if all(leaf != 0 for _, leaf in branches.pieces(tree)):
        return node
    exponent = node.exp
    zero = sp.S.Zero**exponent if not exponent.has(Variable) else fn.if_zero(exponent, 1, 0)
    return branches.map_pieces(lambda leaf: zero if leaf == 0 else power(leaf, exponent), tree)


def refuse_if_large(expression: Expr, role: str) -> Expr:
    if _written_size(expression) > MAX_SIZE:
        raise InputError(
            f"the {role} is too intricate: it or a derivative has more than {MAX_SIZE:,} "
            "operations when written out."
        )
    return expression


@lru_cache(maxsize=20_000)
def _written_size(expression: Expr) -> int:
    """The size once the functions whose definitions repeat their argument are written out."""
    repeats = isinstance(expression, fn.Sinh | fn.Cosh | fn.Tanh)
    return 1 + (1 + repeats) * sum(map(_written_size, expression.args))
