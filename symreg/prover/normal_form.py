"""Gives each logarithm, power and error function one spelling, so that equal ones cancel."""

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, POSITIVE
from symreg.model.trees import elementary, own_absolutes, rewrite, size
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.signs import Facts

MAX_SIZE = 4_000


def vanishes(expression: Expr, facts: Facts) -> bool:
    """Whether algebra proves it zero wherever it has a value."""
    return algebra.cancels(expression) or algebra.cancels(normal(expression, facts))


def normal(expression: Expr, facts: Facts) -> Expr:
    """A root of a square comes out as an absolute value."""

    def rule(node: Expr) -> Expr:
        if isinstance(node, sp.log):
            parts = _positive_factors(node.args[0], facts)
            return sp.Add(*(exponent * prime_log(base) for base, exponent in parts))
        if node.is_Pow and not node.exp.is_Integer:
            if not node.exp.is_Rational and not facts.signs(node.base) <= NONNEGATIVE:
                return node
            parts = _positive_factors(node.base, facts)
            return own_absolutes(sp.Mul(*(b ** (exponent * node.exp) for b, exponent in parts)))
        if isinstance(node, fn.Erfc | sp.atan | sp.exp):
            argument = algebra.expanded(algebra.combine(node.args[0]))
            if isinstance(node, fn.Erfc) and argument.could_extract_minus_sign():
                return 2 - fn.Erfc(-argument)
            return own_absolutes(node.func(argument))
        return node

    written = elementary(expression)
    if size(written) > MAX_SIZE:
        return expression
    return rewrite(written, lambda node: attempt(lambda: rule(node), node))


def prime_log(base: Expr) -> Expr:
    """The logarithm, with log(4) written as 2·log(2)."""
    if base.is_Rational and 0 < base.p * base.q < 10**6:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(base).items()))
    return sp.log(base)


def _positive_factors(expression: Expr, facts: Facts) -> list[tuple[Expr, Expr]]:
    """Write an expression that is not negative as a product of powers of such bases."""
    coefficient, monomial = algebra.split(algebra.factored(expression))
    parts = [(sp.Rational(abs(coefficient)), sp.S.One)]
    unknown = [sp.S.One if coefficient > 0 else sp.S.NegativeOne]
    for (base, unit), power in sorted(monomial, key=sp.default_sort_key):
        exponent = unit * sp.Rational(power)
        signs = POSITIVE if exponent.is_Rational and exponent.q > 1 else facts.signs(base)
        if signs <= NONNEGATIVE:
            parts.append((base, exponent))
        elif signs <= NONPOSITIVE and exponent.is_Integer:
            parts.append((-base, exponent))
            unknown.append(sp.S.NegativeOne**exponent)
        elif exponent.is_Integer and exponent.is_even:
            parts.append((fn.Magnitude(base), exponent))
        else:
            unknown.append(base**exponent)
    rest = sp.Mul(*unknown)
    if rest.is_Pow and not rest.exp.is_Rational:  # it is not negative, though its base may be
        return [*parts, (fn.Magnitude(rest.base), rest.exp)]
    # A lone negative sign means that the expression is zero wherever it has a root.
    return [(expression, sp.S.One)] if rest == -1 else [*parts, (rest, sp.S.One)]
