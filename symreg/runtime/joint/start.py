"""Where a fit in several scores begins, whatever the units of y."""

import itertools
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, at_rows
from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.objective import Point
from symreg.runtime.start import likely_scores

SCAN = np.array([0, *(sign * 1.6**k for k in range(11) for sign in (1, -1))])  # about ±110 at most
DRAWS = 2000  # of constant scores, from values that the labels suggest
OFF = 0.05  # from a default, at which a formula may degenerate, as h - h^k does at k = 1
POOR = 2.0  # the excess in the mean loss at which such a draw is not worth a fit


class Guesses:
    """Judges constant scores on a few rows, which include the least and the greatest label."""

    def __init__(self, objective: JointObjective, z: Array | None, may_move_z: bool) -> None:
        rows, self.objective = objective.data.rows, objective
        chosen = np.r_[: len(rows.y) : len(rows.y) // 48 + 1, rows.y.argmin(), rows.y.argmax()]
        self.rows, self.free = rows.take(chosen), objective.joint.fitted
        self.base = z[chosen] if z is not None else np.zeros(len(chosen))
        if z is None and rows.offset is not None:
            self.base = rows.offset[chosen]
        self.moves_z = may_move_z and objective.layout.live[0]
        self.defaults = [p.score(np.float64(p.default)) for p in self.free]

    def losses(self, candidates: Array) -> Array:
        """The mean loss for each row of scores."""
        count, rows = len(candidates), self.rows
        scores = list(candidates.T.repeat(len(rows.y), axis=1))
        places = np.tile(np.arange(len(rows.y)), count)
        y, base, *given = at_rows((rows.y, self.base, *rows.parameters), places)
        parameters = self.objective.joint.parameters(scores, given)
        losses = self.objective.loss.value(scores[0] + base, y, *parameters).reshape(count, -1)
        means = losses[:, :-2].mean(axis=1) + 0 * losses.sum(axis=1)
        return np.where(np.isfinite(means), means, np.inf)

    def likely(self) -> Array:
        """The best of the defaults, and of the spread of y for any parameter that is a scale."""
        y = self.rows.y[:-2]
        first = likely_scores(y)[[0, 2, 3]] - self.base.mean() if self.moves_z else [0.0]
        spread = np.abs(y - y.mean()).mean() * 1.25
        options = [
            [default] if p.is_start else [default, p.score(spread)]
            for p, default in zip(self.free, self.defaults, strict=True)
        ]
        finite = ([score for score in each if abs(score) < np.inf] for each in (first, *options))
        candidates = np.array(list(itertools.product(*finite)))
        return self._best(candidates)

    def _best(self, candidates: Array) -> Array:
        # A default is left only for a clear gain: a shape far down a tail is slow to come back.
        changed = (candidates[:, 1:] != self.defaults).sum(axis=1)
        return candidates[np.argmin(self.losses(candidates) + 0.2 * changed)]

    def varied(self) -> Array:
        """Unlike starts, the best first. Each is the best that gives some score one of its values.

        No constant fit shows whether z has room to act, so a good one is no reason to stop.
        """
        y = self.rows.y
        spread, size, margin = y.std(), np.abs(y).mean(), 0.05 * np.ptp(y)
        levels = np.array([y.min() - margin, y.mean(), y.max() + margin])
        values = np.r_[levels, spread * np.array([-2, 0.3, 1, 2]), 1 / spread, 1 / size]
        first = np.r_[0, 1, levels, np.log([spread, size, 1 / size])] - self.base.mean()
        options = [first if self.moves_z else np.zeros(1)] + [
            np.array([default]) if p.is_start else np.append(default + OFF, p.score(values))
            for p, default in zip(self.free, self.defaults, strict=True)
        ]
        generator = np.random.default_rng(0)
        drawn = [generator.choice(each[np.isfinite(each)], DRAWS) for each in options]
        candidates = np.unique(drawn, axis=1).T
        order = np.argsort(losses := self.losses(candidates))
        ranked = candidates[order[losses[order] < losses.min() + POOR]]
        leaders = [np.unique(scores, return_index=True)[1] for scores in ranked.T]
        return ranked[list(dict.fromkeys([*np.sort(leaders[0]), *np.unique(np.hstack(leaders))]))]

    def scanned(self, scores: Array) -> Array:
        """Improved one score at a time, over many powers of ten."""
        y, everywhere = self.rows.y, np.append(-np.exp(SCAN / 4), np.exp(SCAN / 4))
        for _, score in itertools.product(range(2), range(1 - self.moves_z, len(scores))[::-1]):
            if score and self.free[score - 1].is_start:
                continue
            linked = score and self.free[score - 1].is_linked
            around = [*likely_scores(y), *(y[-2:] + np.ptp(y) * np.array([-0.1, 0.1])), 0]
            tried = scores[score] + SCAN if linked else np.r_[scores[score], around, everywhere]
            candidates = np.tile(scores, (len(tried), 1))
            candidates[:, score] = tried
            scores = self._best(candidates)
        return scores


def first_joint_point(objective: JointObjective, theta: Array | None) -> Point:
    """`theta` has any coefficients of z that the user gave."""
    data, given = objective.data, 0 if theta is None else theta
    guesses = Guesses(objective, None if theta is None else z_of(objective, theta), theta is None)
    point: Any = objective.beside(given + data.constant(scores := guesses.likely()))
    steepness = (point.loss.slopes * objective.reach(point.theta))[1:].max()
    if not point.is_finite or steepness > 10 * (1 + abs(point.value)) or abs(point.value) > 100:
        other = objective.at(given + data.constant(guesses.scanned(scores)))
        point = other if other.is_finite and not point.value < other.value else point
    others = () if point.is_finite else guesses.varied()
    points = (objective.at(given + data.constant(scores)) for scores in others)
    return next((other for other in points if other.is_finite), point)


def z_of(objective: JointObjective, theta: Array) -> Array:
    return objective.data.table.by_row(lambda block: objective.scores(block, theta)[0])


def unit_of(objective: JointObjective, point: Any) -> float:
    """A likelihood's is 1. Any other loss's is what a large change in a parameter does to it."""
    if objective.loss.log_likelihood:
        return 1.0
    by_z = point.loss.slopes[0] ** 2 / abs(point.loss.curvatures[0])
    by_parameters = (point.loss.slopes * objective.reach(point.theta))[1:].max()
    return float(min(by_z, abs(point.loss.value)) if 0 < by_z < np.inf else by_parameters) or 1.0


def rough_fit(sample: JointObjective, start: Point, tol: float, limit: int) -> Array:
    """A theta that is only to begin from. It sets the sample's unit."""
    solver, sample.unit = JointNewton(sample), unit_of(sample, start)
    solver.is_rough = True
    return solver.minimize(sample, sample.point(start.theta, start.loss), tol, limit).point.theta


def start_points(objective: JointObjective) -> tuple[Point, Point]:
    """A constant fit to measure progress from, and the point at which the steps begin."""
    if (sample := objective.sample()) is None:
        return (first := first_joint_point(objective, None)), first
    rough = None
    if (first := first_joint_point(sample, None)).is_finite:
        rough = objective.at(rough_fit(sample, first, 0.01, 15))
        if rough.is_finite and rough.value < first.value:
            return first, rough
    first = first_joint_point(objective, None)  # the sample may not suit the other rows
    return first, rough if rough and rough.is_finite and rough.value < first.value else first
