"""The true value of any expression at scattered probes, and a computed value's error from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from sympy import Expr

from symreg.numerics.exact import Exact, Indices, Numbers, precision
from symreg.numerics.probes import Probes
from symreg.numerics.reference import FLOOR, TOLERANCE, Array

DIGITS = (48, 130, 360)  # each is tried where the one before cancels too many
_NUDGE = Decimal("1e-17")


@dataclass
class _Target:
    exact: Numbers
    values: Array  # NaN where there is none, or it could not be settled
    allowed: Array
    is_known: NDArray[np.bool_]
    is_widened: NDArray[np.bool_]


class Truth:
    def __init__(
        self,
        probes: Probes,
        definitions: Mapping[Expr, Expr],
        rounded: Mapping[Expr, NDArray[np.bool_]],
        digits: Sequence[int] = DIGITS,
        may_cancel_to_zero: bool = False,
    ) -> None:
        """`rounded` marks each input's values whose rounding the tolerance allows for.

        If a divisor `may_cancel_to_zero`, a missing value is tried again with more digits.
        """
        self.retries = may_cancel_to_zero
        self.probes, self.definitions, self.rounded = probes, definitions, rounded
        inputs = {s: np.array(list(map(Decimal, c.tolist()))) for s, c in probes.columns.items()}

        def ladder(moved: Mapping[Expr, NDArray[np.object_]]) -> list[Exact]:
            return [Exact({**inputs, **moved}, definitions, each) for each in digits]

        self._ladder = ladder({})
        with precision(90):
            self._nudged = {s: ladder({s: inputs[s] * (1 - _NUDGE)}) for s in rounded}
        self._targets: dict[Expr, _Target] = {}

    def values(self, target: Expr, where: Indices) -> Array:
        count = len(self.probes.points)
        if target not in self._targets:
            flags = np.zeros((2, count), bool)
            self._targets[target] = _Target(Numbers.unknown(count), *np.zeros((2, count)), *flags)
        found = self._targets[target]
        if len(missing := where[~found.is_known[where]]):
            found.exact.put(missing, numbers := self._settled(self._ladder, target, missing))
            found.values[missing] = numbers.values.astype(float)
            found.allowed[missing] = TOLERANCE * np.abs(found.values[missing]) + FLOOR
            found.is_known[missing] = True
        return found.values[where]

    def signs(self, target: Expr, where: Indices) -> Array:
        """These are right even where the value is too small for a float."""
        numbers = self._settled(self._ladder, target, where)
        with precision(30):
            signs = (numbers.values > 0) * 1.0 - (numbers.values < 0)
        return np.where(np.isnan(numbers.sizes), np.nan, signs)

    def errors(self, target: Expr, computed: Array, where: Indices) -> Array:
        """As multiples of the tolerance."""
        truth, found = self.values(target, where), self._targets[target]
        with np.errstate(all="ignore"):
            distance = np.where((computed == truth) | np.isnan(truth), 0, np.abs(computed - truth))
            # The allowance can only grow, so it is measured only where it could change the verdict.
            doubtful = np.isfinite(distance) & (distance > 0.1 * found.allowed[where])
            if len(rows := where[doubtful & ~found.is_widened[where]]):
                self._widen(target, rows)
            errors = np.where(distance == 0, 0.0, distance / found.allowed[where])
        return np.where(np.isnan(errors), math.inf, errors)

    def _widen(self, target: Expr, where: Indices) -> None:
        found = self._targets[target]
        found.is_widened[where] = True
        for name, ladder in self._nudged.items():
            rows = where[self.rounded[name][where]]
            after = self._settled(ladder, target, rows).values
            with precision(30):
                change = ((after - found.exact.values[rows]) / _NUDGE).astype(float)
            found.allowed[rows] += TOLERANCE * np.nan_to_num(np.abs(change))

    def _settled(self, ladder: Sequence[Exact], target: Expr, where: Indices) -> Numbers:
        result, rows = Numbers.unknown(len(where)), np.arange(len(where))
        for exact in ladder:
            numbers = exact(target, where[rows])
            needed = np.where(numbers.sizes > 320, 2, 21)
            is_settled = (numbers.errors < numbers.sizes - needed) | (numbers.errors < -322)
            result.put(rows[is_settled], numbers.at(is_settled))
            rows = rows[~is_settled & (self.retries | ~np.isnan(numbers.sizes))]
            if not len(rows):
                break
        return result
