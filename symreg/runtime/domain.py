"""Losses whose domain bounds the scores: a start inside it, and an optimum on its boundary."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, typical
from symreg.runtime.data import Data
from symreg.runtime.interior_point import InteriorPoint
from symreg.runtime.kinks import Kinks, stacked_vector
from symreg.runtime.linear_algebra import gram_inverse
from symreg.runtime.objective import Objective, Outcome, Point, Solver


def edges_of(objective: Objective) -> Array:
    loss, y = objective.loss, objective.data.rows.y
    assert loss.edges
    return np.array(loss.edges(np.zeros(len(y)), y, *loss.parameters))


def interval_around(objective: Objective, z: Array) -> Array:
    """2 × rows: the ends of the stretch of each row's domain that holds its score."""
    places, y = edges_of(objective), objective.data.rows.y
    ends = []
    for sign in (-1, 1):
        beyond = places + sign * (1e-9 * np.abs(places) + 1e-100)
        is_end = np.array([~np.isfinite(objective.loss.values(each, y)) for each in beyond])
        ahead = np.where(is_end & (sign * (beyond - z) > 0), sign * places, np.inf)
        ends.append(sign * ahead.min(axis=0))
    return np.array(ends)


def find_bounds(objective: Objective, stacked: Array) -> Kinks:
    data, loss = objective.data, objective.loss
    z, theta = stacked[: data.count], stacked[data.count :]
    ends = interval_around(objective, z)
    can_move = (
        np.concatenate(list(data.each(lambda b: b.mapped(np.abs).scores(1 / data.layout.scale))))
        > 0
    )
    side, entry = np.nonzero(np.isfinite(ends) & can_move)
    place, inward, rows = ends[side, entry], 1 - 2 * side, data.rows.take(entry)
    # It keeps so far inside that rounding, even in X's own coordinates, cannot take a score out.
    size = np.abs(theta) @ (data.layout.scale + np.abs(data.layout.shift)) + typical(z)
    nudge = (
        16 * EPSILON * (np.abs(place) + size + (0 if rows.offset is None else np.abs(rows.offset)))
    )
    # Where the loss grows without bound toward an edge, a step may go only most of the way there.
    near, further = (
        np.abs(loss.terms(place + inward * k * nudge, rows).slopes) * k for k in (1, 1e3)
    )
    room = np.where(
        near < 0.5 * further + 1e-300, nudge, np.maximum(0.1 * np.abs(z[entry] - place), nudge)
    )
    sides = np.array([side == 0, side == 1])
    return Kinks(entry, place + inward * room, np.full(len(entry), np.inf), nudge, sides)


class WithinDomain:
    """The quicker solver finds an optimum inside the domain, and the other one on its boundary."""

    def __init__(self, quick: Solver | None) -> None:
        self.quick, self.bounded, self.was_on_boundary = quick, InteriorPoint(find_bounds), False

    def minimize(self, objective: Objective, point: Point, tol: float, max_iter: int) -> Outcome:
        outcome = Outcome(point, 0, np.inf, False)
        if self.quick and not self.was_on_boundary:
            outcome = self.quick.minimize(objective, point, tol, min(max_iter, 25))
        if not outcome.converged and (used := outcome.iterations) < max_iter:
            # The quicker one may have crept up to an edge where the loss is all but infinite.
            theta = point.theta + 0.9 * (outcome.point.theta - point.theta)
            nearer = objective.at(theta)
            outcome = self.bounded.minimize(
                objective, nearer if nearer.is_finite else point, tol, max_iter - used
            )
            outcome = outcome.after(used)
        z = stacked_vector(objective, outcome.point.theta)[: objective.data.count]
        ends = interval_around(objective, z)
        size = objective.layout.size_of(outcome.point.theta) + 1e-6 * objective.least_score
        close = max(tol, 1e-9) * (size + typical(z))
        touching = np.abs(ends - z) <= close
        at_end = np.where(touching[0], ends[0], ends[1])[touching.any(axis=0)]
        is_closed = (
            objective.loss.values(at_end, objective.data.rows.y[touching.any(axis=0)]) != np.inf
        )
        self.was_on_boundary = bool(is_closed.any())
        return outcome._replace(on_boundary=int(is_closed.sum()))


def start_inside(objective: Objective, theta: Array) -> Array | None:
    """A theta that gives every row a score inside its domain, by least squares on the misses."""
    data, places = objective.data, np.sort(edges_of(objective), axis=0)
    y, unit = data.rows.y, abs(theta[0]) or typical(data.rows.y) or 1.0
    guesses = [
        theta[0] + 0 * y,
        *(places[1:] + places[:-1]) / 2,
        *(places + unit),
        *(places - unit),
    ]
    inside = np.full(data.count, np.nan)
    for guess in reversed(guesses):
        inside = np.where(np.isfinite(objective.loss.values(guess, y)), guess, inside)
    low, high = interval_around(objective, inside)
    for share in (0.25, 1e-2, 1e-4, 1e-7) if np.isfinite(inside).all() else ():
        margin = share * np.minimum(high - low, 4 * unit)
        for _ in range(20):
            z = stacked_vector(objective, theta)[: data.count]
            if (point := objective.at(theta)).is_finite:
                return point.theta
            theta = theta + toward(data, z, low + margin, high - margin)
    return None


def toward(data: Data, z: Array, low: Array, high: Array) -> Array:
    """A Newton step on the sum of the squared distances from the scores to their intervals."""
    misses = np.clip(z, low, high) - z
    solve = gram_inverse(data, lambda block: (misses[block.place] != 0) + 1e-6, np.zeros(data.size))
    step = solve(data.correlate(misses) / data.count)
    change, lengths = data.scores(step), 0.5 ** np.arange(12)
    trials = (z + length * change for length in lengths)
    return lengths[np.argmin([np.linalg.norm(np.clip(t, low, high) - t) for t in trials])] * step
