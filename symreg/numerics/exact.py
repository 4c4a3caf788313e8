"""Evaluates expressions at many points at once, in decimals of any length, with error estimates.

An operation costs a thirtieth of what it does in interval arithmetic.
"""

import decimal
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp
from mpmath import libmp as mp
from numpy.typing import NDArray
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import Variable
from symreg.numerics.gammas import GammaRest, GammaStep, Opaque
from symreg.numerics.primitives import EXPM1, LOG1P, ErfcFraction, LogRatio, Tail, log1p

Indices = NDArray[np.intp]

_NAN = Decimal("NaN")
_REST_DIGITS = 38
_GAMMA_DIGITS = 60  # more would take mpmath seconds
_STEEPEST = Decimal("1e13")  # any greater exponent counts as this: only its log could tell
_HUGE = 1e11  # digits, which even a root of exp(_STEEPEST) has
_ROUTINES = {
    sp.exp: mp.mpf_exp,
    sp.log: mp.mpf_log,
    sp.atan: mp.mpf_atan,
    fn.Erfc: mp.mpf_erfc,
    fn.FractionalPart: mp.mpf_frac,
}


class _FarFraction(Opaque):
    """ErfcFraction where it converges quickly, and its definition would cancel."""


class Numbers(NamedTuple):
    """Sizes and errors are powers of ten, and -inf for none."""

    values: NDArray[Any]
    sizes: NDArray[np.float64]
    errors: NDArray[np.float64]

    def at(self, where: Any) -> Numbers:
        return Numbers(self.values[where], self.sizes[where], self.errors[where])

    def put(self, where: Any, numbers: Numbers) -> None:
        for mine, theirs in zip(self, numbers, strict=True):
            mine[where] = theirs

    @classmethod
    def unknown(cls, count: int) -> Numbers:
        return cls(np.full(count, _NAN), np.full(count, np.nan), np.full(count, np.nan))

    @property
    def relative(self) -> NDArray[np.float64]:
        return np.where(self.errors == -np.inf, -np.inf, self.errors - self.sizes)


def precision(digits: int) -> Any:
    context = decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
    return decimal.localcontext(context)


class Exact:
    """A symbol is one of the `inputs`, which hold decimals, or has one of the `definitions`."""

    def __init__(
        self, inputs: Mapping[Expr, NDArray[Any]], definitions: Mapping[Expr, Expr], digits: int
    ) -> None:
        self.inputs, self.definitions, self.digits = inputs, definitions, digits
        self.count = len(next(iter(inputs.values())))
        self._known: dict[Expr, tuple[Numbers, NDArray[np.bool_]]] = {}

    def __call__(self, node: Expr, where: Indices) -> Numbers:
        with precision(self.digits), np.errstate(all="ignore"):
            return self._at(node, where)

    def _at(self, node: Expr, where: Indices) -> Numbers:
        if node not in self._known:
            self._known[node] = Numbers.unknown(self.count), np.zeros(self.count, bool)
        numbers, done = self._known[node]
        if len(missing := where[~done[where]]):
            numbers.put(missing, self._evaluate(node, missing))
            done[missing] = True
        return numbers.at(where)

    def _rounded(self, values: NDArray[Any], errors: Any, digits: int = 0) -> Numbers:
        sizes = _sizes(values)
        return Numbers(values, sizes, np.maximum(errors, sizes - (digits or self.digits)))

    def _relative(self, values: NDArray[Any], relative: Any, digits: int = 0) -> Numbers:
        sizes = _sizes(values)
        return Numbers(values, sizes, sizes + np.maximum(relative, -(digits or self.digits)))

    def _evaluate(self, node: Expr, where: Indices) -> Numbers:
        if node in self.definitions:
            return self._at(self.definitions[node], where)
        if node.is_Symbol:
            values = self.inputs[node][where]
            return Numbers(values, _sizes(values), np.full(len(where), -np.inf))
        if not node.args:
            number = np.array([_number(node, self.digits)])
            one = self._rounded(number, -np.inf, 10**9 if node.is_Integer else 0)
            return one.at(np.zeros(len(where), np.intp))
        if isinstance(node, fn.Branch | fn.Branching):
            return self._branch(node.as_branch(), where)
        if (other := _written_out(node)) is not None:
            return self._at(other, where)
        if isinstance(node, sp.exp) and node.args[0].is_Add:
            # A stand-in for a huge exponent would swallow a score, which is never huge.
            scores, others = sp.sift(node.args[0].args, self._is_score, True)
            if scores:
                factors = (self._at(sp.exp(x), where) for x in (*scores, sp.Add(*others)))
                return reduce(self._times, factors)
        parts = [self._at(part, where) for part in node.args]
        if node.is_Add:
            return reduce(self._plus, parts)
        if node.is_Mul:
            return reduce(self._times, parts)
        if node.is_Pow:
            return self._power(parts[0], parts[1], node.exp)
        return self._function(node, *parts)

    def _is_score(self, term: Expr) -> bool:
        name = term.as_coeff_Mul()[1]
        return isinstance(name, Variable) and name in self.inputs

    def _plus(self, a: Numbers, b: Numbers) -> Numbers:
        return self._rounded(a.values + b.values, np.maximum(a.errors, b.errors))

    def _times(self, a: Numbers, b: Numbers) -> Numbers:
        sizes = a.sizes + b.sizes
        errors = np.maximum(a.errors + np.maximum(b.sizes, b.errors), b.errors + a.sizes)
        return Numbers(a.values * b.values, sizes, np.maximum(errors, sizes - self.digits))

    def _power(self, base: Numbers, exponent: Numbers, exact: Expr) -> Numbers:
        if exact.is_Integer and exact > 1:
            return reduce(self._times, [base] * int(exact))
        if exact.is_Integer:  # a divisor with no digit right may be as near to 0 as it likes
            relative = np.where(base.relative > -1, np.inf, base.relative)
            return self._relative(base.values ** int(exact), relative)
        values = _each(lambda b, e: _raised(b, e, self.digits), base.values, exponent.values)
        relative = np.maximum(base.relative, exponent.relative + 3) + np.maximum(exponent.sizes, 0)
        return self._relative(values, relative)

    def _function(self, node: Expr, x: Numbers, *others: Numbers) -> Numbers:
        if isinstance(node, GammaRest):
            values = _each(lambda x: gamma_rests(x)[node.args[1]], x.values)
            return self._relative(values, x.relative, _REST_DIGITS)
        if isinstance(node, GammaStep):
            values = _each(lambda a, d: gamma_step(a, d, node.args[2]), x.values, others[0].values)
            return self._relative(values, np.maximum(x.relative, others[0].relative), 25)
        if isinstance(node, _FarFraction):
            values = _each(lambda x: _fraction(x, int(node.args[1]), self.digits), x.values)
            return self._relative(values, x.relative)
        if isinstance(node, Tail):
            values = _each(lambda x: _from_one(x, node.args[1] == LOG1P, self.digits), x.values)
            values[(x.sizes > _HUGE) & (node.args[1] == LOG1P)] = _NAN
            return self._relative(values, x.relative + np.clip(x.sizes, 0, 3))
        if isinstance(node, fn.LogGamma | fn.Polygamma):
            digits = min(self.digits, _GAMMA_DIGITS)
            values = _each(lambda x: _gamma(getattr(node, "order", -1), x, digits), x.values)
            sizes = np.maximum(_sizes(values), 0 if getattr(node, "order", 0) < 1 else -np.inf)
            return self._rounded(values, sizes + x.relative + 1, digits)
        values = _each(lambda x: _called(node.func, x, self.digits), x.values)
        if isinstance(node, sp.log):
            return self._rounded(
                np.where(np.abs(x.sizes) > _HUGE, np.array(_NAN), values), x.relative
            )
        steepness = {sp.exp: 1, fn.Erfc: 2}.get(node.func, 0) * np.maximum(x.sizes, 0)
        relative = np.minimum(x.relative + steepness, x.errors + 20)
        return self._relative(
            values, np.where((steepness > 13) & (x.relative < -9), -np.inf, relative)
        )

    def _branch(self, node: Expr, where: Indices) -> Numbers:
        gap, inclusive, then, otherwise = node.args
        test, result = self._at(gap, where), Numbers.unknown(len(where))
        holds = test.values >= 0 if inclusive else test.values > 0
        for side, rows in ((then, holds), (otherwise, ~holds & ~np.isnan(test.sizes))):
            result.put(rows, self._at(side, where[rows]))
        may_be_either_side = (test.errors > test.sizes - 2) & (test.sizes > -np.inf)
        result.errors[may_be_either_side] = np.inf
        return result


def _written_out(node: Expr) -> Expr | None:
    if isinstance(node, LogRatio):
        small = node.args[2] / node.args[1]
        return fn.Branch(sp.S.Half - fn.Magnitude(small), 0, log1p(small), node.definition())
    if isinstance(node, ErfcFraction):
        return fn.Branch(node.args[0] - 30, 0, _FarFraction(*node.args), node.definition())
    if isinstance(node, Tail) and node.args[1] in (EXPM1, LOG1P) and node.args[2] == 0:
        return None
    if isinstance(node, sp.exp) and abs(times := node.args[0].as_coeff_Mul()[0]) != 1:
        return sp.Pow(sp.exp(node.args[0] / abs(times)), abs(times), evaluate=False)
    if isinstance(node, fn.Held):
        return node.args[0]
    return node.definition() if isinstance(node, fn.Defined) else None


def _each(function: Callable[..., Decimal], *columns: NDArray[Any]) -> NDArray[Any]:
    return np.fromiter(map(function, *columns, strict=True), object, len(columns[0]))


def _sizes(values: NDArray[Any]) -> NDArray[np.float64]:
    sizes = np.fromiter(map(Decimal.adjusted, values), float, len(values)) + 0.5
    sizes[~values.astype(bool)] = -np.inf
    sizes[~np.fromiter(map(Decimal.is_finite, values), bool, len(values))] = np.nan
    return sizes


@cache
def _number(node: Expr, digits: int) -> Decimal:
    if node.is_Rational:
        return Decimal(node.p) / node.q
    return Decimal(str(node.evalf(digits))) if node in (sp.pi, sp.E) else _NAN


@lru_cache(maxsize=50_000)
def _called(function: type, x: Decimal, digits: int) -> Decimal:
    if not x.is_finite() or (function is sp.log and x <= 0):
        return _NAN
    if function is sp.exp and abs(x) > _STEEPEST:
        stand_in = _called(function, _STEEPEST.copy_sign(x), digits)
        return stand_in**1000 if x.adjusted() > 1e9 else stand_in  # exp(exp(u)) outgrows exp(u)
    if function is fn.Erfc and x * x > _STEEPEST:
        return Decimal(2) if x < 0 else _NAN
    if x.adjusted() < -5_000 and function is not sp.log:
        return +x if function is sp.atan else Decimal(1)
    bits = int(3.33 * digits) + 20
    result = _ROUTINES[function](mp.from_str(str(x), bits), bits)
    return +Decimal(mp.to_str(result, digits))


@lru_cache(maxsize=50_000)
def _gamma(order: int, x: Decimal, digits: int) -> Decimal:
    """A derivative of log Γ, which itself has the order -1."""
    if not x.is_finite() or x <= 0:
        return _NAN
    number, bits = mp.from_str(str(x), 4 * digits), 4 * digits
    result = mp.mpf_loggamma(number, bits) if order < 0 else mp.mpf_psi(order, number, bits)
    return +Decimal(mp.to_str(result, digits))


def _fraction(x: Decimal, level: int, digits: int) -> Decimal:
    rest = Decimal(0)
    for depth in range(level + 2 + digits // max(1, x.adjusted()), level - 1, -1):
        rest = depth / (2 * (x + rest))
    return rest


def _raised(base: Decimal, exponent: Decimal, digits: int) -> Decimal:
    if base > 0:
        return _called(sp.exp, exponent * _called(sp.log, base, digits), digits)
    return base**exponent if exponent else Decimal(1)


def _from_one(x: Decimal, is_log: bool, digits: int) -> Decimal:
    """log1p(x) or expm1(x)."""
    if not x.is_finite() or not x or x.adjusted() < -digits:
        return x
    longer = digits + max(0, -x.adjusted())
    with precision(longer):
        return _called(sp.log, 1 + x, longer) if is_log else _called(sp.exp, x, longer) - 1


@cache
def _stirling_series() -> list[list[Decimal]]:
    """For each order of the remainder, the coefficients of 1/x, 1/x³, ..., the last first."""
    terms = [(n, sp.bernoulli(n) / (n * (n - 1))) for n in range(50, 0, -2)]
    return [[_number(c * (1 - n) ** order, 60) for n, c in terms] for order in range(5)]


@lru_cache(maxsize=50_000)
def gamma_rests(x: Decimal) -> tuple[Decimal, ...]:
    """GammaRest(x, n) for n from 0 to 4."""
    if not x.is_finite() or x <= 0:
        return (_NAN if x else x,) * 5
    with precision(60):
        if x.adjusted() < -20:
            lead = 1 - Decimal(mpmath.nstr(mpmath.euler(dps=60), 60)) - _called(sp.log, x, 60)
            bend = _number(sp.pi, 60) ** 2 / 12 * x
            return tuple(x * (lead - n + 2**n * bend) for n in range(5))
        shift = max(0, 40 - int(min(x, Decimal(40))))
        high = x + shift
        inverse = 1 / high
        square, count = inverse * inverse, min(25, 2 + 30 // high.adjusted())
        rests = [
            inverse * reduce(lambda total, c: total * square + c, series[-count:])
            for series in _stirling_series()
        ]
        rests[0] += _called(sp.log, 2 * _number(sp.pi, 60) * high, 60) / 2
        rests[1] += Decimal("0.5")
        return _descended(rests, x, shift) if shift else tuple(rests)


def _descended(rests: list[Decimal], x: Decimal, shift: int) -> tuple[Decimal, ...]:
    """The remainders at x, from those at x + shift."""
    high, product = x + shift, Decimal(1)
    s1 = s2 = s3 = s4 = Decimal(0)
    for j in range(1, shift + 1):
        step = x + j
        product *= step
        share = x / step
        square = share * share
        s1, s2, s3, s4 = s1 + share, s2 + square, s3 + square * share, s4 + square * square
    q = x / high
    q1 = q * (1 - q)  # the derivatives of q in log x
    q2, q3 = q1 * (1 - 2 * q), q1 * (1 - 6 * q1)
    lead = x * _called(sp.log, 1 / q, 60)
    r0, r1, r2, r3, r4 = rests
    fourth = q3 * r1 + (4 * q * q2 + 3 * q1**2) * r2 + 6 * q**2 * q1 * r3 + q**4 * r4
    return (
        r0 + lead - shift - _called(sp.log, product / high**shift, 60),
        q * r1 + lead - s1,
        q1 * r1 + q**2 * r2 + lead - shift * q - (s1 - s2),
        q2 * r1 + 3 * q * q1 * r2 + q**3 * r3 + lead - shift * (q + q1) - (s1 - 3 * s2 + 2 * s3),
        fourth + lead - shift * (q + q1 + q2) - (s1 - 7 * s2 + 12 * s3 - 6 * s4),
    )


def gamma_step(start: Decimal, step: Decimal, order: int) -> Decimal:
    with precision(60):
        if step * 10**12 < start:
            middle = start + step / 2
            return gamma_rests(middle)[order + 1] * step / middle
        return gamma_rests(start + step)[order] - gamma_rests(start)[order]
