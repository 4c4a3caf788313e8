"""Gives each logarithm, power and error function one spelling, so that equal ones cancel."""

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, POSITIVE
from symreg.model.trees import elementary, own_absolutes, power, rewrite, size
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
            is_sure = node.exp.is_Rational or facts.signs(node.base) <= NONNEGATIVE
            parts = (_positive_factors if is_sure else _with_unknown_rest)(node.base, facts)
            return own_absolutes(sp.Mul(*(b ** (exponent * node.exp) for b, exponent in parts)))
        if isinstance(node, fn.Erfc | sp.atan | sp.exp):
            argument = algebra.expanded(algebra.combine(node.args[0]))
            if isinstance(node, fn.Erfc) and argument.could_extract_minus_sign():
                return 2 - fn.Erfc(-argument)
            if isinstance(node, sp.exp) and argument.has(sp.log):
                return sp.Mul(*map(_exponential, sp.Add.make_args(argument)))
            return own_absolutes(node.func(argument))
        return node

    written = elementary(expression)
    if size(written) > MAX_SIZE:
        return expression
    return rewrite(written, lambda node: attempt(lambda: rule(node), node))


def _exponential(term: Expr) -> Expr:
    """exp(p·log x) is x**p."""
    logs, others = sp.sift(sp.Mul.make_args(term), lambda f: isinstance(f, sp.log), binary=True)
    if len(logs) == 1 and not (exponent := sp.Mul(*others)).is_number:
        return power(logs[0].args[0], exponent)
    return own_absolutes(sp.exp(term))


def prime_log(base: Expr) -> Expr:
    """The logarithm, with log(4) written as 2·log(2)."""
    if base.is_Rational and 0 < base.p * base.q < 10**6:
        return sp.Add(*(count * sp.log(prime) for prime, count in sp.factorrat(base).items()))
    return sp.log(base)


def _positive_factors(expression: Expr, facts: Facts) -> list[tuple[Expr, Expr]]:
    """Write an expression that is not negative as a product of powers of such bases."""
    *parts, (rest, _) = _with_unknown_rest(expression, facts)
    # The rest is not negative either. That tells its base's sign only under an odd power.
    if rest.is_Pow and not rest.exp.is_Rational:
        return [*parts, (fn.Magnitude(rest.base), rest.exp)]
    return [*parts, rest.as_base_exp() if rest.is_Pow and rest.exp.is_odd else (rest, sp.S.One)]


def _with_unknown_rest(expression: Expr, facts: Facts) -> list[tuple[Expr, Expr]]:
    """Powers of bases that are not negative, and last the product of all the other factors."""
    coefficient, monomial = algebra.split(algebra.factored(expression))
    parts = [(sp.Rational(abs(coefficient)), sp.S.One)]
    unknown = [sp.S.One if coefficient > 0 else sp.S.NegativeOne]
    for (base, unit), degree in sorted(monomial, key=sp.default_sort_key):
        exponent = unit * sp.Rational(degree)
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
    # A lone negative sign means that the expression is zero wherever it has a root.
    return [(expression, sp.S.One)] if rest == -1 else [*parts, (rest, sp.S.One)]
