"""Interval evaluation with mpmath: rigorous bounds over ranges, and exact values at points."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus.algebra import elementary
from symreg.model import functions as fn

Real = Any  # one of mpmath's raw floats, whose exponent has no limit
Interval = tuple[Real, Real]
Point = Mapping[Expr, float]

_WHOLE_LINE = (mp.fninf, mp.finf)
_ZERO = (mp.fzero, mp.fzero)
_HUGE = mp.from_int(2**1100)  # beyond this, exp is bounded and not computed
_TINY = mp.mpf_shift(mp.fone, -(2**1100))


class Undefined(ArithmeticError):
    """The expression has no real value anywhere in the given ranges."""


def interval(low: float, high: float) -> Interval:
    return mp.from_float(low), mp.from_float(high)


class Enclosure:
    """Evaluates expressions over given intervals of their symbols, sharing subexpressions."""

    def __init__(self, intervals: Mapping[Expr, Interval], bits: int = 100) -> None:
        self.known = dict(intervals)
        self.bits = bits

    @classmethod
    def at(cls, point: Point, bits: int = 100) -> "Enclosure":
        return cls({name: interval(value, value) for name, value in point.items()}, bits)

    def __call__(self, node: Expr) -> Interval:
        result = self.known.get(node)
        if result is None:
            result = self.known[node] = self._evaluate(node)
        return result

    def _evaluate(self, node: Expr) -> Interval:
        bits = self.bits
        if node.is_Mul:
            return reduce(lambda a, b: _product(a, b, bits), map(self, node.args))
        if node.is_Add:
            return reduce(lambda a, b: mp.mpi_add(a, b, bits), map(self, node.args))
        if node.is_Rational:
            return _rational(node.p, node.q, bits)
        if node.is_Pow:
            return self._power(self(node.base), node.exp)
        if node.func in _MONOTONE:
            return _MONOTONE[node.func](self(node.args[0]), bits)
        if isinstance(node, fn.Magnitude | sp.Abs):
            return mp.mpi_abs(self(node.args[0]))
        if isinstance(node, fn.Branch | fn.Branching):
            return self._branch(*node.as_branch().args)
        if isinstance(node, fn.Defined):
            return self(elementary(node))
        if node is sp.pi:
            return mp.mpf_pi(bits, "f"), mp.mpf_pi(bits, "c")
        if node is sp.E:
            return _exp(interval(1, 1), bits)
        raise Undefined

    def _power(self, base: Interval, exponent: Expr) -> Interval:
        power = low, high = self(exponent)
        if base == _ZERO:
            if mp.mpf_sign(low) < 0:
                raise Undefined
            return (
                _ZERO
                if mp.mpf_sign(low) > 0
                else (mp.fone if power == _ZERO else mp.fzero, mp.fone)
            )
        if low == high and abs(mp.to_float(low)) < 1e4 and low == mp.mpf_floor(low):
            whole = mp.to_int(low)
            result = mp.libmpi.mpi_pow_int(base, abs(whole), self.bits)
            return result if whole >= 0 else _reciprocal(result, self.bits)
        if exponent is sp.S.Half:
            return mp.mpi_sqrt(_nonnegative_part(base), self.bits)
        return _exp(_product(_log(base, self.bits), power, self.bits), self.bits)

    def _branch(self, gap: Expr, inclusive: Expr, then: Expr, otherwise: Expr) -> Interval:
        low, high = map(mp.mpf_sign, self(gap))
        if low > 0 or (inclusive and low == 0):
            return self(then)
        if high < 0 or (not inclusive and high == 0):
            return self(otherwise)
        (a, b), (c, d) = self(then), self(otherwise)
        return (a if mp.mpf_le(a, c) else c), (b if mp.mpf_ge(b, d) else d)


def settled(bounds: Interval, bits: int = 56) -> bool:
    """Whether the bounds agree to so many bits, or both lie far below the smallest float."""
    width = mp.mpf_sub(bounds[1], bounds[0], 20)
    if width in (mp.finf, mp.fnan):
        return False
    negligible = mp.mpf_lt(width, mp.mpf_shift(mp.fone, -1060))
    return bool(negligible or mp.mpf_le(mp.mpf_shift(width, bits), mp.mpf_abs(bounds[0])))


def value_at(expression: Expr, point: Point) -> float:
    """The value, correctly rounded but for the last bit; NaN where there is none."""
    try:
        for bits in (100, 1200):
            bounds = Enclosure.at(point, bits)(expression)
            if settled(bounds):
                return to_float(bounds[0]) + 0.0
    except Undefined:
        pass
    return math.nan


def to_float(number: Real) -> float:
    return float(mp.to_float(number, rnd="n"))


@lru_cache(maxsize=1_000)
def _rational(numerator: int, denominator: int, bits: int) -> Interval:
    low, high = (mp.from_rational(numerator, denominator, bits, side) for side in "fc")
    return low, high


def _product(a: Interval, b: Interval, bits: int) -> Interval:
    # An infinite end is never reached, so zero times it is zero; mpmath gives the whole line.
    return _ZERO if _ZERO in (a, b) else mp.mpi_mul(a, b, bits)


def _reciprocal(bounds: Interval, bits: int) -> Interval:
    return mp.mpi_div(interval(1, 1), bounds, bits) if bounds != _ZERO else _WHOLE_LINE


def _nonnegative_part(bounds: Interval) -> Interval:
    if mp.mpf_sign(bounds[1]) < 0:
        raise Undefined
    return (mp.fzero if mp.mpf_sign(bounds[0]) < 0 else bounds[0]), bounds[1]


def _log(bounds: Interval, bits: int) -> Interval:
    if bounds[1] == mp.fzero:
        raise Undefined
    return mp.mpi_log(_nonnegative_part(bounds), bits)


def _exp(bounds: Interval, bits: int) -> Interval:
    def end(x: Real, side: str) -> Real:
        if mp.mpf_lt(mp.mpf_abs(x), _HUGE):
            return mp.mpf_exp(x, bits, side)
        if mp.mpf_sign(x) < 0:
            return mp.fzero if side == "f" else _TINY
        return mp.mpf_div(mp.fone, _TINY, bits) if side == "f" else mp.finf

    return end(bounds[0], "f"), end(bounds[1], "c")


def _erfc(bounds: Interval, bits: int) -> Interval:
    def end(x: Real, side: str) -> Real:
        if mp.mpf_lt(mp.mpf_abs(x), mp.from_int(2**32)):
            # mpmath does not promise directed rounding here, so widen by a few last places.
            value = mp.mpf_erfc(x, bits + 10)
            margin = mp.mpf_shift(value, -bits)
            return (mp.mpf_sub if side == "f" else mp.mpf_add)(value, margin, bits, side)
        if mp.mpf_sign(x) > 0:
            return mp.fzero if side == "f" else _TINY
        return mp.mpf_sub(mp.ftwo, _TINY, bits, side)

    high = end(bounds[0], "c")
    return end(bounds[1], "f"), (high if mp.mpf_lt(high, mp.ftwo) else mp.ftwo)


_MONOTONE: dict[type, Callable[[Interval, int], Interval]] = {
    sp.exp: _exp,
    sp.log: _log,
    sp.atan: mp.libmpi.mpi_atan,
    fn.Erfc: _erfc,
}
