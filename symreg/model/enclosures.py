"""Rigorous bounds on the functions that have no definition in terms of others."""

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


def atan(bounds: Interval, bits: int) -> Interval:
    return mp.libmpi.mpi_atan(bounds, bits)


def absolute(bounds: Interval, bits: int) -> Interval:
    return mp.mpi_abs(bounds)


def fractional_part(bounds: Interval, bits: int) -> Interval:
    floor = mp.mpf_floor(bounds[0])
    if floor != mp.mpf_floor(bounds[1]):
        return mp.fzero, mp.fone
    return mp.mpi_sub(bounds, (floor, floor), bits)
