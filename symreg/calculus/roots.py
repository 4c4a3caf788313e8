"""Solves the equations that have a short closed form. SymPy's `solve` has no bound on its time."""

from collections import defaultdict
from fractions import Fraction

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra
from symreg.calculus.work import TooMuchWork


def roots(expression: Expr, variable: Expr) -> list[Expr] | None:
    """Every real zero of a smooth expression, or None if they are not found.

    A root may be unreal for some values of the other symbols, as log(y) is for y < 0.
    """
    try:
        product = algebra.combine(algebra.elementary(expression))
        found = []
        for factor in sp.Mul.make_args(product):
            base, exponent = factor.as_base_exp()
            if base.has(variable) and not exponent.is_negative:
                more = _roots_of_sum(base, variable)
                if more is None:
                    return None
                found += more
    except TooMuchWork:
        return None
    return [root for root in dict.fromkeys(found) if not root.has(sp.I, sp.zoo, sp.nan)]


def _roots_of_sum(total: Expr, variable: Expr) -> list[Expr] | None:
    """Solve a sum that is linear or quadratic in some power of a single atom."""
    coefficients: dict[Fraction, Expr] = defaultdict(lambda: sp.S.Zero)
    atoms = set()
    for monomial, scale in algebra.polynomial(total).items():
        varying = frozenset(item for item in monomial if algebra.holds(item[0], variable))
        atoms |= {atom for atom, _ in varying}
        degree = sum((power for _, power in varying), Fraction())
        coefficients[degree] += algebra.join(scale, monomial - varying)
    step = min((degree for degree in coefficients if degree), default=Fraction(1))
    if len(atoms) != 1 or not set(coefficients) <= {0, step, 2 * step}:
        return None
    c, b, a = (coefficients[k * step] for k in range(3))
    if a == 0:
        values = [-c / b]
    else:
        radical = _root(algebra.factored(b**2 - 4 * a * c), sp.Integer(2))
        values = [(-b - radical) / (2 * a), (-b + radical) / (2 * a)]
    base, unit = atoms.pop()
    solved = [_invert(base, unit * sp.Rational(step), algebra.combine(v), variable) for v in values]
    return None if None in solved else [root for some in solved for root in some or []]


def _root(value: Expr, degree: Expr) -> Expr:
    """A root of `value`, up to its sign if the degree is even."""
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(value)]
    whole = [base ** (power / degree) for base, power in factors if (power / degree).is_Integer]
    rest = [base**power for base, power in factors if not (power / degree).is_Integer]
    return sp.Mul(*whole) * sp.Mul(*rest) ** (1 / degree)


def _invert(base: Expr, exponent: Expr, value: Expr, variable: Expr) -> list[Expr] | None:
    """Solve base**exponent = value."""
    if value.has(sp.I):
        return []
    if exponent.has(variable):
        if base.has(variable):
            return None
        if value.is_number and value <= 0:
            return []
        return roots(exponent * sp.log(base) - sp.log(value), variable)
    root = _root(value, exponent)
    found = []
    for target in (root, -root) if exponent.is_Integer and exponent.is_even else (root,):
        if base == variable:
            more: list[Expr] | None = [target]
        elif isinstance(base, sp.log):
            more = roots(base.args[0] - sp.exp(target), variable)
        elif base.is_Add:
            more = roots(base - target, variable)
        else:
            more = None
        if more is None:
            return None
        found += more
    return found
