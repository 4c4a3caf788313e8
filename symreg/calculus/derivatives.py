"""Differentiation. A function's short rule is used only once it is proved from its definition."""

from functools import cache, lru_cache, partial

import sympy as sp
from sympy import Expr

from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.symbols import Variable, symbols_in, varies
from symreg.model.trees import elementary, nodes, power, rewrite
from symreg.prover import algebra, branches, proof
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
    return rewrite(expression, partial(_power_by_cases, variable=variable)).diff(variable)


@cache
def _prove_rule(kind: type[Expr]) -> None:
    x = Variable("_x")
    definition = elementary(kind(x)) if issubclass(kind, fn.Defined) else kind(x).as_branch()
    if not proof.equal(kind(x).diff(x), definition.diff(x), _ANYWHERE):
        raise WrongRule(f"the derivative of {kind.__name__} is not that of its definition")


def _power_by_cases(node: Expr, variable: Expr) -> Expr:
    """Where max(z, 0)**p or (y·z)**p is constant, the power rule would divide zero by zero."""
    if node.is_Pow and node.base == 0 and variable in symbols_in(node.exp):
        return fn.if_zero(node.exp, 1, 0)
    if not node.is_Pow or node.exp.is_Integer or not _moves(node.base, variable):
        return node
    exponent = node.exp
    of_zero = fn.if_zero(exponent, 1, 0) if _moves(exponent, variable) else sp.S.Zero**exponent

    def raised(base: Expr) -> Expr:
        result = of_zero if base == 0 else power(base, exponent)
        for factor in _fixed_factors(base, variable):
            result = fn.if_zero(factor, of_zero, result)
        return result

    def lifted(keep_absolute: bool) -> tuple[Expr, list[Expr]]:
        tree = attempt(lambda: branches.lift(node.base, _ANYWHERE, keep_absolute), node.base)
        return tree, [leaf for _, leaf in branches.pieces(tree)]

    tree, leaves = lifted(keep_absolute=False)
    if 0 not in leaves:
        tree, leaves = lifted(keep_absolute=True)
    may_be_flat = any(leaf == 0 or _fixed_factors(leaf, variable) for leaf in leaves)
    return branches.map_pieces(raised, tree) if may_be_flat else node


def _moves(expression: Expr, variable: Expr) -> bool:
    """The variable may be a parameter."""
    return varies(expression) or variable in symbols_in(expression)


def _fixed_factors(base: Expr, variable: Expr) -> list[Expr]:
    """The labels and parameters whose being zero makes all of a varying expression zero."""
    product = attempt(lambda: algebra.factored(base), base) if _moves(base, variable) else sp.S.One
    found = []
    for part, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(product)):
        if exponent.is_positive and not _moves(part, variable):
            found += [part] if symbols_in(part) else []
        elif exponent.is_positive and isinstance(part, fn.Magnitude):
            found += _fixed_factors(part.args[0], variable)
    return found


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
