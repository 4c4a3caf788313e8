"""Mehrotra's predictor-corrector method, on a quadratic plus kinks and bounds.

A kink's distance from its place is split in two slacks, above - below. Each has a dual, and a
kink's two duals add up to its jump. The method drives each slack's product with its dual to zero.
"""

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
        data, entry, sides = self.objective.data, kinks.entry, 1.0 * kinks.sides
        slopes, curvatures = smooth_part(self.objective, stacked, kinks)
        distance, usual = stacked[entry] - kinks.place, kinks.usual_slope(slopes, data.count)
        jump = np.where(kinks.jump < np.inf, kinks.jump, 2 * usual)
        reach = self._reach(entry, distance, jump / (data.count * usual))
        slacks, duals = first_iterate(kinks, distance, reach, jump, -slopes[entry])
        # A floor under the rows' weights keeps theta from drifting off where the optimum is flat.
        floor = np.zeros(len(stacked))
        floor[: data.count] = usual / (typical(reach[entry < data.count]) or 1.0)
        curvatures, floor = curvatures + damping * floor, 1e-13 * floor
        step, is_linear, absent = np.zeros(data.size), not curvatures.any(), 1 - sides
        # Where rows tie, unlimited stiffness would magnify rounding.
        softness = (0, 0, 1e-6, 1e-10, 1e-8)[self.retries % 5] * reach / jump
        current, first, iteration = (product := np.vdot(slacks, duals)), product, 0
        while (iteration := iteration + 1) <= min(limit, 120):
            acting = slopes + kinks.gather(kinks.multipliers(duals), len(stacked))
            drift, ratios = slacks[0] - slacks[1] - distance, slacks / duals
            stiffness, targets = 1 / (ratios[0] + ratios[1] + softness), -slacks
            weights = curvatures + floor + kinks.gather(stiffness, len(stacked))
            solve = self.system.inverse(weights, self.retries > 0 or data.count < 100)
            for is_correcting in (False, True):
                shift = targets[0] - targets[1] + drift
                forces = kinks.gather(stiffness * shift, len(stacked)) - acting
                move, change, planned = solve(forces)
                d_duals = OPPOSITE * (stiffness * (planned[entry] - shift)) * sides
                d_slacks = targets - ratios * d_duals
                primal, dual = longest(d_slacks / (slacks + absent)), longest(d_duals / duals)
                primal, dual = (primal, dual) if is_linear else (min(primal, dual),) * 2
                if not is_correcting:
                    reached = np.vdot(slacks + primal * d_slacks, duals + dual * d_duals)
                    centre = (reached / (current or 1.0)) ** 3 * current / max(sides.sum(), 1)
                    targets = (centre * sides - d_slacks * d_duals) / duals - slacks
            if not np.isfinite(move).all() or np.abs(step).max() > 1e100:
                break
            step, distance = step + primal * move, distance + primal * change[entry]
            slopes += primal * curvatures * change
            slacks, duals = slacks + primal * d_slacks, duals + dual * d_duals
            current = np.vdot(slacks, duals)
            size = np.minimum(np.abs(distance), reach) @ (np.abs(acting[entry]) + 1e-4 * jump)
            if current <= max(gap * size, 1e-26 * first) and min(primal, dual) > 0.5:
                break
        # A coefficient whose duals both stayed clear of zero belongs exactly at its kink.
        is_held = (entry >= data.count) & (np.abs(distance) < 1e-3 * duals.min(0) / jump * reach)
        step[entry[is_held] - data.count] = (kinks.place - stacked[entry])[is_held]
        return step, duals * sides, min(iteration, limit)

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
    slacks = (np.maximum(-OPPOSITE * distance, 0) + reach) * kinks.sides
    most = 30 * reach * jump / slacks
    lower = np.where((needed > 0.02 * jump) & (needed < 0.98 * jump), needed, jump / 2)
    upper, lower = np.minimum([jump - lower, lower], most)
    of_kinks = np.where(distance > 0, [upper, jump - upper], [jump - lower, lower])
    return slacks, np.where(kinks.jump < np.inf, of_kinks, np.minimum(jump / 2, most))


def longest(rates: Array) -> float:
    """The longest step, up to 1, after which values that change at these rates stay positive."""
    fastest = -float(rates.min(initial=0))
    return 1.0 if fastest < 0.9995 else 0.9995 / fastest
