"""Mehrotra's predictor-corrector method, on a quadratic plus kinks and bounds.

A kink's distance from its place is split in two slacks, above - below. Each has a dual, and a
kink's two duals add up to its jump. The method drives each slack's product with its dual to zero.
"""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, typical
from symreg.runtime.kinks import Kinks, smooth_part
from symreg.runtime.objective import Objective
from symreg.runtime.stacked_system import StackedSystem

OPPOSITE = np.array([[-1.0], [1.0]])  # how each dual moves with its kink's multiplier


class Mehrotra:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.system = objective, StackedSystem(objective)
        self.retries = 0  # models that gained little; each is regularized in a different way

    def solve(
        self, stacked: Array, kinks: Kinks, damping: float, gap: float, limit: int
    ) -> tuple[Array, Array, int]:
        """The step in theta to the model's optimum, the duals there, and the iterations taken."""
        data, entry, self.kinks = self.objective.data, kinks.entry, kinks
        slopes, curvatures = smooth_part(self.objective, stacked, kinks)
        distance, usual = stacked[entry] - kinks.place, kinks.usual_slope(slopes, data.count)
        jump = np.where(kinks.jump < np.inf, kinks.jump, 2 * usual)
        reach = self._reach(entry, distance, jump / (data.count * usual))
        self.slacks, self.duals = first_iterate(kinks, distance, reach, jump, -slopes[entry])
        self.unit = usual / (typical(reach[entry < data.count]) or 1.0)  # of a row's curvature
        curvatures[: data.count] += damping * self.unit
        # Where rows tie, unlimited stiffness would magnify rounding.
        softness = (0, 0, 1e-6, 1e-10, 1e-8)[self.retries % 5]
        self.softness = softness and softness * reach / jump
        step, least, iteration = np.zeros(data.size), 1e-26 * np.vdot(self.slacks, self.duals), 0
        while iteration < min(limit, 120) and np.abs(step).max() < 1e100:
            acting = slopes + kinks.gather(kinks.multipliers(self.duals), len(stacked))
            move, change, length = self._advance(acting, curvatures, distance)
            step, distance, iteration = step + move, distance + change[entry], iteration + 1
            slopes += curvatures * change
            size = np.minimum(np.abs(distance), reach) @ (np.abs(acting[entry]) + 1e-4 * jump)
            if not length or (
                np.vdot(self.slacks, self.duals) <= max(gap * size, least) and length > 0.5
            ):
                break
        # A coefficient whose duals both stayed clear of zero belongs exactly at its kink.
        is_held = np.abs(distance) < 1e-3 * self.duals.min(axis=0) / jump * reach
        is_held &= entry >= data.count
        step[entry[is_held] - data.count] = (kinks.place - stacked[entry])[is_held]
        return step, self.duals * kinks.sides, iteration

    def _advance(
        self, acting: Array, curvatures: Array, distance: Array
    ) -> tuple[Array, Array, float]:
        """Predict, correct and step. It gives the moves in theta and the stack, and a length."""
        kinks, slacks, duals, count = self.kinks, self.slacks, self.duals, self.objective.data.count
        sides: Any = 1.0 if kinks.sides.all() else 1.0 * kinks.sides
        stiffness = 1 / ((slacks / duals).sum(axis=0) + self.softness)
        weights = curvatures + kinks.gather(stiffness, len(acting))
        weights[:count] += 1e-13 * self.unit  # or theta would drift off where the optimum is flat
        solve = self.system.inverse(weights, is_careful=self.retries > 0 or count < 100)
        drift, targets, current = slacks[0] - slacks[1] - distance, -slacks, np.vdot(slacks, duals)
        for is_correcting in (False, True):
            shift = targets[0] - targets[1] + drift
            move, change, planned = solve(kinks.gather(stiffness * shift, len(acting)) - acting)
            rates = OPPOSITE * sides * (stiffness * (planned[kinks.entry] - shift)) / duals
            targets -= slacks * rates  # they are now the slacks' steps
            primal, dual = longest(targets / (slacks + 1e-300)), longest(rates)
            primal, dual = (min(primal, dual),) * 2 if curvatures.any() else (primal, dual)
            if not is_correcting:
                reached = np.vdot(slacks + primal * targets, duals * (1 + dual * rates))
                centre = (reached / (current or 1.0)) ** 3 * current / max(kinks.sides.sum(), 1)
                targets = centre * sides / duals - targets * rates - slacks
        if not np.isfinite(move).all():
            return np.zeros(len(move)), 0 * acting, 0.0
        slacks += primal * targets
        duals *= 1 + dual * rates
        return primal * move, primal * change, min(primal, dual)

    def _reach(self, entry: Array, distance: Array, penalty_units: Array) -> Array:
        """How far each entry is expected to move. Every other retry lets huge distances count."""
        data = self.objective.data
        # A coefficient is measured by its effect on the scores, or on the penalty if that is more.
        units = np.append(np.ones(data.count), data.layout.scale)[entry]
        np.maximum(units, penalty_units, out=units, where=entry >= data.count)
        apart = np.abs(distance) * units
        usual = typical(apart) or typical(data.rows.y) or 1.0
        spread = np.minimum(apart, np.inf if self.retries % 2 else 100 * usual).sum()
        return (spread / max(len(entry), 1) or usual) / units


def first_iterate(
    kinks: Kinks, distance: Array, reach: Array, jump: Array, needed: Array
) -> tuple[Array, Array]:
    """Slacks and duals whose products are all alike, however far off a kink is."""
    slacks, is_kink = np.maximum(-OPPOSITE * distance, 0) + reach, kinks.jump < np.inf
    most = 30 * reach * jump / slacks
    lower = np.where((needed > 0.02 * jump) & (needed < 0.98 * jump), needed, jump / 2)
    upper, lower = np.minimum([jump - lower, lower], most)
    of_kinks = np.where(distance > 0, [upper, jump - upper], [jump - lower, lower])
    inside = np.maximum(-OPPOSITE * distance, 1e-4 * reach)  # a bound's slack starts as it is
    duals = np.where(is_kink, of_kinks, reach * jump / inside)
    return np.where(is_kink, slacks, inside * kinks.sides), duals


def longest(rates: Array) -> float:
    """The longest step, up to 1, after which values that change at these rates stay positive."""
    fastest = -float(rates.min(initial=0))
    return 1.0 if fastest < 0.9995 else 0.9995 / fastest
