"""The true values of the loss and its derivatives, from the formula as typed, and errors from them.

Interval arithmetic says when a value is certain. Where the typed formula cancels too many digits
for that, its sums are first put over common denominators, which is exact.
"""

import math
from functools import cached_property

import numpy as np
from mpmath import libmp as mp
from numpy.typing import NDArray
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.enclosures import Interval, Real, Undefined
from symreg.model.trees import elementary, nodes, rewrite
from symreg.numerics.probes import Probes
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.intervals import Enclosure, settled, to_float

Array = NDArray[np.float64]

TOLERANCE = 1e-13
FLOOR = 1e-300
_OVERFLOW = mp.mpf_shift(mp.fone, 1030)


class Reference:
    def __init__(self, row: RowCalculus, probes: Probes) -> None:
        self.probes = probes
        self.class_labels = row.model.labels.is_probability
        self.symbols, self.domain = row.symbols, row.scope.domain
        self.has_branches = row.is_branched
        typed = row.model.row_loss, row.direct_gradient, row.direct_hessian
        self.formulas = [rewrite(formula, algebra.merge_powers) for formula in typed]
        self._rearranged: dict[tuple[int, tuple[bool, ...]], Expr] = {}
        self._exact = [self._values(Enclosure.at(point).known) for point in probes.points]
        self.values = np.array([[_rounded(v) for v in values] for values in self._exact]).T
        defined = np.array([[v is not None for v in values] for values in self._exact]).T
        self.defined = [np.flatnonzero(each & defined[0]) for each in defined]  # no loss, no slope
        self._allowed = TOLERANCE * np.abs(self.values) + FLOOR
        self._nudged = np.zeros(len(probes.points), bool)

    def errors(self, order: int, computed: Array, where: NDArray[np.intp]) -> Array:
        """Errors at the probes `where`, as multiples of the tolerance; where the truth
        could not be settled, any number will do but NaN.
        """
        truth = self.values[order, where]
        with np.errstate(all="ignore"):
            distance = np.where(
                (computed == truth) | (np.isnan(truth) & ~np.isnan(computed)),
                0.0,
                np.abs(computed - truth),
            )
            # The allowance can only grow, so it is measured only where it could change the verdict.
            doubtful = np.isfinite(distance) & (distance > 0.05 * self._allowed[order, where])
            for index in where[doubtful & ~self._nudged[where]]:
                self._widen(index)
            errors = np.where(distance == 0, 0.0, distance / self._allowed[order, where])
        return np.where(np.isnan(errors), math.inf, errors)

    def _widen(self, index: int) -> None:
        """Allow for what a relative change in z, and in y, does to each value."""
        self._nudged[index] = True
        point, z, y = self.probes.points[index], self.symbols.z, self.symbols.y
        is_class = self.class_labels and point[y] in (0, 1)
        # Each move is an input, a relative step, and the share of the change that is allowed.
        moves = [(name, 2.0**-70, 2.0**70 * TOLERANCE) for name in (z, y)[: 2 - is_class]]
        if self.has_branches:  # within rounding of a boundary, either side's value is right
            moves += [(z, side * 2.0**-51, 5.0) for side in (1, -1)]
        for name, step, share in (move for move in moves if point[move[0]]):
            inputs = Enclosure.at(point).known
            moved = mp.mpf_sub(inputs[name][0], mp.from_float(point[name] * step))
            after = self._values({**inputs, name: (moved, moved)})
            for order, (old, new) in enumerate(zip(self._exact[index], after, strict=True)):
                if not {old, new} & {None, mp.fnan}:
                    extra = to_float(mp.mpf_mul(mp.mpf_sub(new, old, 53), mp.from_float(share), 53))
                    self._allowed[order, index] += min(abs(extra), 1e300)

    def _values(self, inputs: dict[Expr, Interval]) -> list[Real | None]:
        ladder = [Enclosure(inputs, bits) for bits in (180, 500, 1400, 2800)]
        if any(map(ladder[0].breaks, self.domain)):
            return [None] * 3
        return [self._value(order, ladder) for order in range(3)]

    def _value(self, order: int, ladder: list[Enclosure]) -> Real | None:
        try:
            for rung, enclose in enumerate([ladder[0], *ladder]):
                formula = self._rearrange(order, ladder[0]) if rung else self.formulas[order]
                low, high = bounds = enclose(formula)
                if settled(bounds, 90) or mp.mpf_gt(low, _OVERFLOW):
                    return low
                if mp.mpf_lt(high, mp.mpf_neg(_OVERFLOW)):
                    return high
        except Undefined:
            return None
        return mp.fnan

    @cached_property
    def _erfc_arguments(self) -> list[Expr]:
        written = elementary(self.formulas[0])
        return [node.args[0] for node in nodes(written) if isinstance(node, fn.Erfc)]

    def _rearrange(self, order: int, enclose: Enclosure) -> Expr:
        signs = tuple(mp.mpf_sign(enclose(x)[1]) < 0 for x in self._erfc_arguments)
        if (order, signs) not in self._rearranged:
            negative = (x for x, below in zip(self._erfc_arguments, signs, strict=True) if below)
            written = elementary(self.formulas[order])
            reflected = written.xreplace({fn.Erfc(x): 2 - fn.Erfc(-x) for x in negative})
            combined = attempt(lambda: rewrite(reflected, algebra.combine), reflected)
            self._rearranged[order, signs] = combined
        return self._rearranged[order, signs]


def _rounded(value: Real | None) -> float:
    return math.nan if value is None else to_float(value)
