"""Kinks and bounds: Newton steps, each from a quadratic model that keeps them as they are."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, typical
from symreg.runtime.kinks import Kinks, find_kinks, smooth_part, stacked_vector
from symreg.runtime.mehrotra import Mehrotra
from symreg.runtime.objective import Objective, Outcome, Point, relative


class InteriorPoint:
    def __init__(self, find_bounds: Callable[[Objective, Array], Kinks] | None = None) -> None:
        self.find_bounds = find_bounds

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        stacked, method = stacked_vector(objective, point.theta), Mehrotra(objective)
        outcome, kinks = Outcome(point, 0, np.inf, False), find_kinks(objective, stacked)
        damping, idle, gap = 0.0, 0, tol**1.3
        lengths = objective.layout.scale + np.abs(objective.layout.shift)
        while outcome.iterations < limit and not outcome.converged and idle < 12:
            bounds, left = self.find_bounds, limit - outcome.iterations
            limits = kinks.joined(bounds(objective, stacked)) if bounds else kinks
            step, duals, used = method.solve(stacked, limits, damping, gap, left)
            previous, (point, length) = point, backtrack(objective, point, step)
            stacked = stacked_vector(objective, point.theta)
            optimality, slopes = certify(objective, point, stacked, limits, duals)
            has_gained = optimality < 0.1 * outcome.optimality
            has_fallen = point.value < previous.value - objective.value_rounding(point)
            method.retries += not has_gained
            idle = 0 if has_gained or has_fallen else idle + 1
            damping = damping / 30 * (damping > 1e-4) if length > 0.9 else max(10 * damping, 0.01)
            gap, used = max(gap / 10, 1e-8 * tol), outcome.iterations + max(used, 1)
            # The bounds leave room for rounding, as much as the last theta's size called for.
            before, after = np.abs([previous.theta, point.theta]) @ lengths
            converged = optimality <= tol and not (bounds and after > 4 * before)
            outcome = Outcome(point, used, optimality, converged, slopes=slopes)
            kinks = kinks if objective.is_convex else find_kinks(objective, stacked)
        return outcome


def backtrack(objective: Objective, point: Point, step: Array) -> tuple[Point, float]:
    """A point that is no higher. Slopes jump along the way, so they are no guide."""
    to_beat = point.value + 20 * objective.value_rounding(point)
    for length in [1, 0.99, *0.4 ** np.arange(1, 30)]:
        trial = objective.at(point.theta + length * step)
        if -np.inf < trial.value <= to_beat:
            return trial, length
    return point, 0.0


def certify(
    objective: Objective, point: Point, stacked: Array, kinks: Kinks, duals: Array
) -> tuple[float, Array]:
    """The optimality, and the rows' slopes with the share of each jump that the duals give them.

    The slopes must balance, and a kink may give part of its jump only where it is met.
    """
    data, count, y = objective.data, objective.data.count, objective.data.rows.y
    if not (point.loss.slope or objective.penalty.is_active):
        return 0.0, 0 * y  # each row is at its own lowest
    smooth, curvatures = smooth_part(objective, stacked, kinks)
    slopes = smooth + kinks.gather(kinks.multipliers(duals), len(stacked))
    usual, distances = kinks.usual_slope(smooth, count), stacked[kinks.entry] - kinks.place
    # Rounding excuses a little, but not where huge coefficients cancel each other.
    size = min(objective.score_size(point.theta), 1e6 * (typical(y) + typical(kinks.place) or 1))
    rounding = 4 * EPSILON * np.append(np.abs(stacked[:count]) + size, 0 * point.theta)
    slope = (slopes[:count] @ slopes[:count] / count) ** 0.5 + 1e-7 * usual
    noise = 8 * EPSILON * slope + curvatures[:count] @ rounding[:count] / count
    totals: Array = data.correlate(slopes[:count]) + slopes[count:]
    imbalances: Array = np.abs(totals) * data.layout.live / count
    units = min(slope, 10 * usual) * data.layout.scale + np.abs(smooth[count:]) / count
    imbalance = ((imbalances - noise * data.layout.scale) / units).max()
    misses = np.maximum(np.abs(distances) - rounding[kinks.entry] - 2 * kinks.nudge, 0)
    gap = misses @ np.where(distances > 0, *duals) / count
    # The gap is relative to J, unless J is all but zero, or a huge label makes it huge.
    spread = typical(distances[kinks.entry < count]) + 1e-4 * typical(y - np.median(y))
    natural = usual * (spread or typical(y) or 1.0)
    measure = np.clip(abs(point.value), 1e-7 * natural, 100 * natural)
    return relative(np.maximum(imbalance, gap / measure), 1), slopes[:count]
