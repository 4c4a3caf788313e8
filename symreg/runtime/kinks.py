"""Where a row's loss or a coefficient's penalty has a kink, or the loss's domain ends.

The scores and the coefficients are stacked in one vector s, so that both are treated alike. Each
entry's cost is then a smooth part, plus jump·max(0, s - place) for each of its kinks.
"""

from typing import NamedTuple

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, typical
from symreg.runtime.objective import Objective


class Kinks(NamedTuple):
    """A bound is a kink with an infinite jump, and with one side only."""

    entry: Array  # of the stacked vector
    place: Array
    jump: Array
    nudge: Array  # a distance from the place that rounding cannot hide
    sides: Array  # 2 × count: whether the entry may lie above the place, and below it

    def gather(self, values: Array, size: int) -> Array:
        return np.bincount(self.entry, values, size)

    def multipliers(self, duals: Array) -> Array:
        """The slope that each adds to its entry's smooth part."""
        return np.where(self.sides[1], duals[1], -duals[0])

    def usual_slope(self, smooth: Array, count: int) -> float:
        jumps = self.jump[(self.entry < count) & (self.jump < np.inf)]
        return float((smooth[:count] @ smooth[:count] + jumps @ jumps / 4) / count) ** 0.5 or 1.0

    def joined(self, other: Kinks) -> Kinks:
        return Kinks(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))


def stacked_vector(objective: Objective, theta: Array) -> Array:
    return np.append(objective.row_terms(theta, "z"), theta)


def stacked_terms(objective: Objective, stacked: Array) -> tuple[Array, Array]:
    """The slope and the curvature of m·J in each entry."""
    count = objective.data.count
    _, _, slopes, curvatures = objective.loss.terms(stacked[:count], objective.data.rows)
    of_theta = objective.penalty.terms(stacked[count:])[1:]
    return np.append(slopes, count * of_theta[0]), np.append(curvatures, count * of_theta[1])


def find_kinks(objective: Objective, stacked: Array) -> Kinks:
    """Those at which the slope rises. An optimum never sits at any other."""
    loss, penalty, count = objective.loss, objective.penalty, len(y := objective.data.rows.y)
    z, theta, nowhere = stacked[:count], stacked[count:], np.full(len(stacked), np.nan)
    of_rows = loss.kinks(z, y, *objective.data.rows.parameters) if loss.kinks else ()
    layers = [np.append(places, nowhere[count:]) for places in of_rows]
    layers += [np.append(nowhere[: count + 1], kink[0] + 0 * theta[1:]) for kink in penalty.kinks]
    sizes = np.append(np.abs(y) + 1e-3 * typical(y), 0 * theta)
    kinks = Kinks(np.zeros(0, int), z[:0], z[:0], z[:0], np.zeros((2, 0), bool))
    for k, places in enumerate(layers):
        nudge = 16 * EPSILON * (np.abs(places) + sizes) + 1e-100
        if penalty.is_steep:
            # An infinite slope at a kink gives way to the slope where the coefficient now is.
            away = np.abs(theta - places[count:])
            unit = (1e-8 if away[1:].any() else 0.1) * (typical(y) or 1) / objective.layout.scale
            nudge[count:] = np.where(away > 0, 0.999 * away, unit)
        above, below = (stacked_terms(objective, places + side * nudge)[0] for side in (1, -1))
        is_real = np.isfinite(places) & (above > below) & (above - below < np.inf)
        for earlier in layers[:k]:
            is_real &= ~(np.abs(earlier - places) <= nudge)
        entry = np.flatnonzero(is_real)
        jump, both = (above - below)[entry], np.ones((2, len(entry)), bool)
        kinks = kinks.joined(Kinks(entry, places[entry], jump, nudge[entry], both))
    return kinks


def smooth_part(objective: Objective, stacked: Array, kinks: Kinks) -> tuple[Array, Array]:
    """Each entry's slope without its kinks' jumps, and a curvature that is safe to step by."""
    stacked, is_kink, count = stacked.copy(), kinks.jump < np.inf, objective.data.count
    # Rounding must not decide on which side of a kink an entry is, or how steep an edge is.
    is_on = np.abs(stacked[kinks.entry] - kinks.place) < kinks.nudge
    stacked[kinks.entry[is_on]] = (kinks.place + kinks.nudge * is_kink)[is_on]
    slopes, curvatures = stacked_terms(objective, stacked)
    passed = np.where(is_kink & (stacked[kinks.entry] > kinks.place), kinks.jump, 0)
    curvatures[:count] = np.abs(curvatures[:count])
    # If a bound holds a row against some outward slope, it would against a steeper one too.
    held, inward = kinks.entry[is_on & ~is_kink], np.where(kinks.sides[0], 1, -1)[is_on & ~is_kink]
    steepest = 100 * kinks.usual_slope(np.delete(slopes[:count], held), count) if len(held) else 0
    slopes[held], curvatures[held] = inward * np.minimum(inward * slopes[held], steepest), 0
    curvatures = np.nan_to_num(np.maximum(curvatures, 0), posinf=0)
    return slopes - kinks.gather(passed, len(stacked)), curvatures
