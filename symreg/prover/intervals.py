"""Interval evaluation with mpmath: rigorous bounds over ranges, and exact values at points."""

import math
from collections.abc import Mapping
from functools import lru_cache, reduce
from itertools import takewhile

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.model import enclosures
from symreg.model import functions as fn
from symreg.model.conditions import Condition, Restriction, Signs
from symreg.model.enclosures import Interval, LogOfZero, Real, Undefined
from symreg.model.trees import elementary, is_polynomial_step, size

Point = Mapping[Expr, float | Expr]  # a float, or an exact number

WHOLE_LINE = (mp.fninf, mp.finf)
_ZERO = (mp.fzero, mp.fzero)


def interval(low: float, high: float) -> Interval:
    return mp.from_float(low), mp.from_float(high)


def decimal(value: float) -> Expr:
    """The number that was typed: 1/10, and not the float nearest to it."""
    return sp.Rational(repr(float(value))) if math.isfinite(value) else sp.S(value)


class Enclosure:
    """Evaluates expressions over given intervals of their symbols, sharing subexpressions."""

    def __init__(self, intervals: Mapping[Expr, Interval], bits: int = 100) -> None:
        self.known = dict(intervals)
        self.bits = bits
        self.exact: dict[Expr, Expr] = {}

    @classmethod
    def at(cls, point: Point, bits: int = 100) -> Enclosure:
        enclose = cls({}, bits)
        for name, value in point.items():
            if isinstance(value, Expr):
                enclose.exact[name] = value
            else:
                enclose.known[name] = interval(value, value)
        return enclose

    def __call__(self, node: Expr) -> Interval:
        result = self.known.get(node)
        if result is None:
            try:
                result = self.known[node] = self._evaluate(node)
            except LogOfZero:
                is_source = isinstance(node, sp.log) and self.known.get(node.args[0]) is not None
                if is_source or is_polynomial_step(node) or isinstance(node, fn.Branch):
                    raise
                raise Undefined from None
        return result

    def signs(self, node: Expr) -> Signs:
        """Those that the expression may have: none, if it has no value."""
        try:
            low, high = map(mp.mpf_sign, self(node))
        except Undefined:
            return frozenset()
        return frozenset(range(low, high + 1))

    def satisfies(self, condition: Condition) -> bool:
        """Whether it certainly holds."""
        signs = self.signs(condition.value)
        return bool(signs) and signs <= condition.signs

    def respects(self, restriction: Restriction) -> bool:
        return any(self.satisfies(condition.negation) for condition in restriction.violation)

    def breaks(self, restriction: Restriction) -> bool:
        return all(map(self.satisfies, restriction.violation))

    def value_of(self, name: Expr) -> Expr | None:
        return self.exact.get(name)

    def of_symbol(self, name: Expr) -> Interval:
        return WHOLE_LINE if (value := self.value_of(name)) is None else self(value)

    def _fraction(self, node: Expr) -> Expr | None:
        """The exact value, if only rational numbers and arithmetic lead to it."""
        if node.is_Symbol or node.is_Rational:
            value = self.value_of(node) if node.is_Symbol else node
            return value if value is not None and value.is_Rational else None
        is_small_power = node.is_Pow and node.exp.is_Integer and abs(node.exp) < 9
        if size(node) > 60 or not (
            node.is_Add or node.is_Mul or is_small_power or isinstance(node, fn.Magnitude)
        ):
            return None
        parts = list(takewhile(lambda part: part is not None, map(self._fraction, node.args)))
        value = node.func(*parts) if len(parts) == len(node.args) else None
        return value if value is not None and value.is_Rational else None

    def _sum(self, node: Expr) -> Interval:
        low, high = total = reduce(lambda a, b: mp.mpi_add(a, b, self.bits), map(self, node.args))
        # Decimals are not exact in binary, so intervals alone could never show a tie.
        is_in_doubt = low != high and mp.mpf_sign(low) <= 0 <= mp.mpf_sign(high)
        return self(exact) if is_in_doubt and (exact := self._fraction(node)) is not None else total

    def _evaluate(self, node: Expr) -> Interval:
        bits = self.bits
        if node.is_Mul:
            return self._product(node.args)
        if node.is_Add:
            return self._sum(node)
        if node.is_Rational:
            return _rational(node.p, node.q, bits)
        if node.is_Pow:
            return self._power(self(node.base), node.exp)
        if enclosure := fn.traits_of(node).enclosure:
            return enclosure(self(node.args[0]), bits)
        if isinstance(node, fn.Branch | fn.Branching):
            return self._branch(*node.as_branch().args)
        if isinstance(node, fn.Defined):
            return self(elementary(node))
        if node.is_Symbol:
            return self.of_symbol(node)
        if node is sp.pi:
            return mp.mpf_pi(bits, "f"), mp.mpf_pi(bits, "c")
        if node is sp.E:
            return enclosures.exp(interval(1, 1), bits)
        raise LogOfZero if node is sp.zoo else Undefined

    def _product(self, factors: tuple[Expr, ...]) -> Interval:
        try:
            return reduce(lambda a, b: _times(a, b, self.bits), map(self, factors))
        except LogOfZero:
            if any(self.signs(factor) == {0} for factor in factors):
                return _ZERO
            raise

    def _power(self, base: Interval, exponent: Expr) -> Interval:
        power = low, high = self(exponent)
        if base == _ZERO:
            if mp.mpf_sign(high) < 0:
                raise Undefined
            may_be_one = mp.mpf_sign(low) <= 0
            return (mp.fone if high == mp.fzero else mp.fzero), mp.fone if may_be_one else mp.fzero
        if low == high and abs(mp.to_float(low)) < 1e4 and low == mp.mpf_floor(low):
            whole = mp.to_int(low)
            result = mp.libmpi.mpi_pow_int(base, abs(whole), self.bits)
            return result if whole >= 0 else mp.mpi_div(interval(1, 1), result, self.bits)
        if exponent is sp.S.Half:
            return mp.mpi_sqrt(enclosures.nonnegative_part(base), self.bits)
        if mp.mpf_sign(base[0]) < 0 and mp.mpf_le(mp.mpf_ceil(low), high):
            return WHOLE_LINE  # the exponent may be whole, and then the power may be negative
        if base[1] == mp.fzero:
            return self._power(_ZERO, exponent)
        return enclosures.exp(_times(enclosures.log(base, self.bits), power, self.bits), self.bits)

    def _branch(self, gap: Expr, inclusive: Expr, then: Expr, otherwise: Expr) -> Interval:
        low, high = map(mp.mpf_sign, self(gap))
        if low > 0 or (inclusive and low == 0):
            return self(then)
        if high < 0 or (not inclusive and high == 0):
            return self(otherwise)
        try:
            (a, b), (c, d) = self(then), self(otherwise)
        except Undefined:  # perhaps only on the side that is not taken
            return WHOLE_LINE
        return (a if mp.mpf_le(a, c) else c), (b if mp.mpf_ge(b, d) else d)


def agree(bounds: Interval, bits: int) -> bool:
    """Whether the two ends are finite, and the same to so many bits."""
    width = mp.mpf_sub(bounds[1], bounds[0], 20)
    finite = width not in (mp.finf, mp.fnan)
    return finite and bool(mp.mpf_le(mp.mpf_shift(width, bits), mp.mpf_abs(bounds[0])))


def settled(bounds: Interval, bits: int = 56) -> bool:
    """Whether the bounds agree to so many bits, or differ by far less than the smallest float."""
    width = mp.mpf_sub(bounds[1], bounds[0], 20)
    negligible = width != mp.fnan and mp.mpf_lt(width, mp.mpf_shift(mp.fone, -1060))
    return bool(negligible or agree(bounds, bits))


def number_at(expression: Expr, point: Point) -> Real | None:
    """The value, to a float's precision but with no limit on its size; None where there is none."""
    try:
        for bits in (100, 1200):
            bounds = Enclosure.at(point, bits)(expression)
            if agree(bounds, 56):
                return bounds[0]
    except Undefined:
        return None
    return mp.fzero if settled(bounds) else None


def value_at(expression: Expr, point: Point) -> float:
    """The value, correctly rounded but for the last bit; NaN where there is none."""
    number = number_at(expression, point)
    return math.nan if number is None else to_float(number) + 0.0


def to_float(number: Real) -> float:
    return float(mp.to_float(number, rnd="n"))


@lru_cache(maxsize=1_000)
def _rational(numerator: int, denominator: int, bits: int) -> Interval:
    low, high = (mp.from_rational(numerator, denominator, bits, side) for side in "fc")
    return low, high


def _times(a: Interval, b: Interval, bits: int) -> Interval:
    # An infinite end is never reached, so zero times it is zero; mpmath gives the whole line.
    return _ZERO if _ZERO in (a, b) else mp.mpi_mul(a, b, bits)
