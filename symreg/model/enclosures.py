"""Rigorous bounds on the functions that have no definition in terms of others."""

from functools import lru_cache
from typing import Any

from mpmath import libmp as mp

Real = Any  # one of mpmath's raw floats, whose exponent has no limit
Interval = tuple[Real, Real]

_HUGE = mp.from_int(2**1100)  # beyond this, exp is bounded and not computed
_TINY = mp.mpf_shift(mp.fone, -(2**1100))


class Undefined(ArithmeticError):
    """The expression has no real value anywhere in the given ranges."""


class LogOfZero(Undefined):
    """It still has one if it is multiplied by zero."""


def nonnegative_part(bounds: Interval) -> Interval:
    if mp.mpf_sign(bounds[1]) < 0:
        raise Undefined
    return (mp.fzero if mp.mpf_sign(bounds[0]) < 0 else bounds[0]), bounds[1]


def log(bounds: Interval, bits: int) -> Interval:
    if bounds[1] == mp.fzero:
        raise LogOfZero
    return mp.mpi_log(nonnegative_part(bounds), bits)


def exp(bounds: Interval, bits: int) -> Interval:
    def end(x: Real, side: str) -> Real:
        if mp.mpf_lt(mp.mpf_abs(x), _HUGE):
            return mp.mpf_exp(x, bits, side)
        if mp.mpf_sign(x) < 0:
            return mp.fzero if side == "f" else _TINY
        return mp.mpf_div(mp.fone, _TINY, bits) if side == "f" else mp.finf

    return end(bounds[0], "f"), end(bounds[1], "c")


def erfc(bounds: Interval, bits: int) -> Interval:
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


def log_gamma(bounds: Interval, bits: int) -> Interval:
    """Γ falls to its least value, near 1.46, and then rises."""
    low, high = _positive_part(bounds)
    (a, b), (c, d) = (_polygamma_at(x, -1, bits) for x in (low, high))
    before, after = map(mp.from_float, (1.461632144968362, 1.461632144968363))
    least = a if mp.mpf_ge(low, after) else c if mp.mpf_le(high, before) else mp.from_float(-0.1215)
    return least, (b if mp.mpf_ge(b, d) else d)


def polygamma(order: int, bounds: Interval, bits: int) -> Interval:
    """Those of even order rise, and the others fall."""
    first, last = (_polygamma_at(x, order, bits) for x in _positive_part(bounds))
    return (last[0], first[1]) if order % 2 else (first[0], last[1])


def _positive_part(bounds: Interval) -> Interval:
    if mp.mpf_sign(bounds[1]) <= 0:
        raise Undefined
    return nonnegative_part(bounds)


@lru_cache(maxsize=20_000)
def _polygamma_at(x: Real, order: int, bits: int) -> Interval:
    """log Γ has the order -1."""
    if x == mp.fzero:
        return (mp.finf, mp.finf) if order % 2 else (mp.fninf, mp.fninf)
    if x == mp.finf:
        return (mp.fzero, mp.fzero) if order > 0 else (mp.finf, mp.finf)
    if order < 0 and x in (mp.fone, mp.ftwo):
        return mp.fzero, mp.fzero
    value = mp.mpf_loggamma(x, bits + 20) if order < 0 else mp.mpf_psi(order, x, bits + 20)
    # mpmath does not promise directed rounding here, nor relative accuracy beside a zero.
    size = mp.mpf_abs(value) if order > 0 else mp.mpf_add(mp.mpf_abs(value), mp.fone, 20)
    margin = mp.mpf_shift(size, -bits)
    return mp.mpf_sub(value, margin, bits, "f"), mp.mpf_add(value, margin, bits, "c")


def atan(bounds: Interval, bits: int) -> Interval:
    return mp.libmpi.mpi_atan(bounds, bits)


def absolute(bounds: Interval, bits: int) -> Interval:
    return mp.mpi_abs(bounds)


def fractional_part(bounds: Interval, bits: int) -> Interval:
    floor = mp.mpf_floor(bounds[0])
    if floor != mp.mpf_floor(bounds[1]):
        return mp.fzero, mp.fone
    return mp.mpi_sub(bounds, (floor, floor), bits)
