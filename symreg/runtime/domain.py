"""Losses whose domain bounds the scores: a start inside it, and an optimum on its boundary."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, typical
from symreg.runtime.data import Data
from symreg.runtime.interior_point import InteriorPoint
from symreg.runtime.kinks import Kinks
from symreg.runtime.linear_algebra import gram_inverse
from symreg.runtime.objective import Objective, Outcome, Point, Solver


def edges_of(objective: Objective) -> Array:
    loss, rows = objective.loss, objective.data.rows
    assert loss.edges
    return np.array(loss.edges(np.zeros(len(rows.y)), rows.y, *rows.parameters))


def interval_around(objective: Objective, z: Array) -> Array:
    """2 × rows: the ends of the stretch of each row's domain that holds its score."""
    places, rows, ends = edges_of(objective), objective.data.rows, []
    for sign in (-1, 1):
        beyond = places + sign * (1e-9 * np.abs(places) + 1e-100)
        is_end = np.array([~np.isfinite(objective.loss.values(each, rows)) for each in beyond])
        is_ahead = is_end & (sign * (beyond - z) > 0)
        ends.append(sign * np.where(is_ahead, sign * places, np.inf).min(axis=0))
    return np.array(ends)


def find_bounds(objective: Objective, stacked: Array) -> Kinks:
    data, layout, loss = objective.data, objective.layout, objective.loss
    z, theta = np.split(stacked, [data.count])
    can_move = data.by_row(lambda block: block.mapped(np.abs).scores(1 / layout.scale)) > 0
    side, entry = np.nonzero(np.isfinite(ends := interval_around(objective, z)) & can_move)
    place, inward, rows = ends[side, entry], 1 - 2 * side, data.rows.take(entry)
    # It keeps so far inside that rounding, even in X's own coordinates, cannot take a score out.
    size = np.abs(theta) @ (layout.scale + np.abs(layout.shift)) + typical(z) + np.abs(place)
    nudge = 16 * EPSILON * (size if rows.offset is None else size + np.abs(rows.offset))
    # Where the loss grows without bound toward an edge, a step may go only most of the way there.
    near, further = (loss.terms(place + inward * k * nudge, rows).slopes for k in (1, 1e3))
    is_closed = np.abs(near) <= 500 * np.abs(further)
    room = np.where(is_closed, nudge, np.maximum(0.1 * np.abs(z[entry] - place), nudge))
    sides = np.array([side == 0, side == 1])
    return Kinks(entry, place + inward * room, np.full(len(entry), np.inf), nudge, sides)


class WithinDomain:
    """A quicker solver may find an optimum inside the domain. One on its boundary takes bounds."""

    def __init__(self, quick: Solver | None) -> None:
        self.quick, self.bounded, self.touching = quick, InteriorPoint(find_bounds), 0

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        outcome = Outcome(point, 0, np.inf, False)
        if self.quick and not self.touching:
            outcome = self.quick.minimize(objective, point, tol, min(limit, 25))
        if not outcome.converged and (used := outcome.iterations) < limit:
            # The quicker one may have crept up to an edge where the loss is all but infinite.
            nearer = objective.at(point.theta + 0.9 * (outcome.point.theta - point.theta))
            start = nearer if nearer.is_finite else point
            outcome = self.bounded.minimize(objective, start, tol, limit - used).after(used)
        z, rows = objective.row_terms(outcome.point.theta, "z"), objective.data.rows
        size = objective.layout.size_of(outcome.point.theta) + 1e-6 * objective.least_score
        ends, close = interval_around(objective, z), max(tol, 1e-9) * (size + typical(z))
        is_closed = np.array([objective.loss.values(end, rows) != np.inf for end in ends])
        self.touching = int(((np.abs(ends - z) <= close) & is_closed).any(axis=0).sum())
        return outcome._replace(on_boundary=self.touching)


def start_inside(objective: Objective, theta: Array) -> Point:
    """If it can, a point that gives every row a score inside its domain."""
    data, places, y = objective.data, np.sort(edges_of(objective), axis=0), objective.data.rows.y
    unit, inside = abs(theta[0]) or typical(y) or 1.0, np.full(len(y), np.nan)
    middles = (places[1:] + places[:-1]) / 2
    for guess in [*(places - unit), *(places + unit), *middles, theta[0] + 0 * y]:
        inside = np.where(np.isfinite(objective.loss.values(guess, data.rows)), guess, inside)
    (low, high), point = interval_around(objective, inside), objective.at(theta)
    for share in np.repeat([0.25, 1e-2, 1e-4, 1e-7], 20) if np.isfinite(inside).all() else ():
        margin, z = share * np.minimum(high - low, 4 * unit), objective.row_terms(point.theta, "z")
        point = objective.at(point.theta + toward(data, z, low + margin, high - margin))
        if point.is_finite:
            break
    return point


def toward(data: Data, z: Array, low: Array, high: Array) -> Array:
    """A Newton step on the sum of the squared distances from the scores to their intervals."""
    misses = np.clip(z, low, high) - z
    solve = gram_inverse(data, lambda block: (misses[block.place] != 0) + 1e-6, np.zeros(data.size))
    step = solve(data.correlate(misses) / data.count)
    change, lengths = data.scores(step), 0.5 ** np.arange(12)
    trials = (z + length * change for length in lengths)
    return lengths[np.argmin([np.linalg.norm(np.clip(t, low, high) - t) for t in trials])] * step
