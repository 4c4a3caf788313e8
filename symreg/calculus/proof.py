"""Decides whether two expressions are equal: by algebra if it can, and otherwise by numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache, partial
from itertools import islice, product

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus import algebra, branches
from symreg.calculus.intervals import Enclosure, Point, Undefined, value_at
from symreg.calculus.roots import roots
from symreg.calculus.scope import Scope
from symreg.calculus.work import TooMuchWork, bounded
from symreg.model import functions as fn

CHECK_BITS = 200  # 60 digits


class Status(StrEnum):
    DEFINITION = "definition"
    PROVED = "proved"
    CHECKED = "checked"


@dataclass(frozen=True)
class Counterexample:
    point: Point
    left: float
    right: float


def verify(left: Expr, right: Expr, scope: Scope) -> Status | Counterexample:
    if is_zero(left - right, scope):
        return Status.PROVED
    return counterexample(left, right, scope) or Status.CHECKED


@lru_cache(maxsize=2_000)
def is_zero(expression: Expr, scope: Scope) -> bool:
    """True if algebra proves the expression zero, away from the boundaries of its branches."""
    if expression == 0 or algebra.size(expression) > 4_000:
        return bool(expression == 0)

    def attempt() -> bool:
        return _cancels(expression) or all(
            _cancels(leaf) or _cancels(normal(leaf, scope))
            for case in scope.label_cases(scope.in_z(expression))
            for _, leaf in branches.pieces(branches.lift(case, scope))
        )

    return bounded(600_000, attempt, False)


def _cancels(expression: Expr) -> bool:
    try:
        return bool(algebra.combine(expression) == 0)
    except TooMuchWork:
        return False


def counterexample(left: Expr, right: Expr, scope: Scope) -> Counterexample | None:
    """Find a point where the two sides certainly differ."""
    left, right = scope.in_z(left), scope.in_z(right)
    for point in _test_points(left, right, scope):
        enclose = Enclosure.at(point, CHECK_BITS)
        try:
            (low, high), (other_low, other_high) = enclose(left), enclose(right)
        except Undefined:
            continue
        if mp.mpf_lt(high, other_low) or mp.mpf_lt(other_high, low):
            return Counterexample(point, value_at(left, point), value_at(right, point))
    return None


def _test_points(left: Expr, right: Expr, scope: Scope) -> Iterator[Point]:
    """The scope's samples, then points on both sides of each branch in z."""
    names = left.free_symbols | right.free_symbols
    yield from scope.points(names)
    gaps = (node.as_branch().args[0] for node in fn.nodes(left, right) if branches.is_branch(node))
    for gap in islice(dict.fromkeys(gap for gap in gaps if gap.has(fn.z)), 12):
        tree = bounded(50_000, partial(branches.lift, gap, scope), sp.S.One)
        places = [p for _, leaf in branches.pieces(tree) for p in roots(leaf, fn.z) or []]
        for place, point in product(places, scope.points(names, count=4)):
            if math.isfinite(score := value_at(place, point)):
                yield from ({**point, fn.z: score + shift} for shift in (-1e-6, 1e-6))


def normal(expression: Expr, scope: Scope) -> Expr:
    """Give each logarithm, power and error function one spelling."""

    def rule(node: Expr) -> Expr:
        if isinstance(node, sp.log):
            parts = _positive_factors(node.args[0], scope)
            return sp.Add(*(exponent * prime_log(base) for base, exponent in parts))
        if node.is_Pow and not node.exp.is_Integer:
            parts = _positive_factors(node.base, scope)
            return sp.Mul(*(base ** (exponent * node.exp) for base, exponent in parts))
        if isinstance(node, fn.Erfc | sp.atan | sp.exp):
            argument = algebra.expanded(algebra.combine(node.args[0]))
            if isinstance(node, fn.Erfc) and argument.could_extract_minus_sign():
                return 2 - fn.Erfc(-argument)
            return node.func(argument)
        return fn.own_absolute(node)

    return fn.rewrite(algebra.elementary(expression), rule)


def prime_log(base: Expr) -> Expr:
    """The logarithm, with log(4) written as 2·log(2)."""
    if base.is_Rational and 0 < base.p * base.q < 10**6:
        return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorrat(base).items()))
    return sp.log(base)


def _positive_factors(expression: Expr, scope: Scope) -> list[tuple[Expr, Expr]]:
    """Write a positive expression as a product of powers of positive bases."""
    coefficient, monomial = algebra.split(algebra.factored(expression))
    parts = [(sp.Rational(abs(coefficient)), sp.S.One)]
    unknown = [sp.S.One if coefficient > 0 else sp.S.NegativeOne]
    for (base, unit), power in monomial:
        exponent = unit * sp.Rational(power)
        sign = scope.plain_sign(base) if exponent.is_Integer else 1
        if sign:
            parts.append((sign * base, exponent))
            unknown.append(sp.S(sign) ** exponent)
        else:
            unknown.append(base**exponent)
    return [*parts, (sp.Mul(*unknown), sp.S.One)]
