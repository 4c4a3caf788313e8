"""J in all the scores. Each has a unit of its own, which its rows' slopes give."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.data import Block
from symreg.runtime.joint.free import JointLoss
from symreg.runtime.loss import RowTerms
from symreg.runtime.objective import Objective, Point

FADED_SLOPE = 1e-11  # of the loss's unit: such a score no longer changes the fit


class JointLossAt(NamedTuple):
    """As `LossAt`, but violations come ready divided by their scores' slopes."""

    value: Any
    gradient: Array
    slope: Any  # 1 if all is finite
    curvature: Any
    slopes: Array  # the root mean square in each score
    curvatures: Array  # the mean in each score


class JointObjective(Objective):
    data: Any  # a JointData
    unit = 1.0  # of the loss: a typical change in one row's, as its label is drawn again
    held: tuple[int, ...] = ()  # scores that no step moves

    def __init__(self, data: Any, single: Objective, joint: JointLoss) -> None:
        penalty = single.penalty.for_rows(data.rows.m, np.s_[..., : joint.count])
        super().__init__(data, single.loss, penalty, single.is_convex)
        self.joint, self.is_linked = joint, np.array([False, *(p.is_linked for p in joint.fitted)])
        offset = 0 if data.rows.offset is None else np.abs(data.rows.offset).mean()
        self.least_sizes = np.array([self.least_score + offset, *self.is_linked[1:]])

    def on(self, data: Any) -> Self:
        other = copy(self)
        other.data, other.layout = data, data.layout
        return other

    def sample(self) -> Self | None:
        """J on some of the rows, if there are so many that a fit should begin on those."""
        data = self.data
        count = max(data.count // 16, min(data.count // 4, 60 * data.size))
        if not data.costs.rough_row or data.count < 10_000 or count < 30 * data.size:
            return None
        return None if self.loss.kinks else self.on(data.sample(count))

    def at_strength(self, lam: Any) -> Self:
        other = copy(self)
        other.penalty = self.penalty.at(lam)
        return other

    def holding(self, score: int) -> Self:
        other = copy(self)
        other.held = (score,)
        return other

    def scores(self, block: Block, theta: Array) -> list[Any]:
        scores, offset = self.data.block_scores(block, theta), block.rows.offset
        return scores if offset is None else [scores[0] + offset, *scores[1:]]

    def terms(self, block: Block, theta: Array) -> RowTerms:
        if (rows := block.rows).latest[0] is not theta:
            rows.latest = theta, self.joint.terms(self.scores(block, theta), rows)
        return rows.latest[1]

    def row_terms(self, theta: Array, field: str) -> Array:
        return self.data.table.by_row(lambda block: getattr(self.terms(block, theta), field))

    def at(self, theta: Array) -> Point:
        def sums(block: Block) -> Array:
            _, total, slopes, curvatures = self.terms(block, theta)
            gradient = data.block_correlate(block, slopes)
            by_score = np.vecdot(slopes, slopes), np.add.reduce(curvatures, 1)
            return np.concatenate([[total], *by_score, gradient])

        data, count = self.data, self.joint.count
        means = data.total(sums) / data.count
        slopes, curvatures = means[1 : count + 1] ** 0.5, means[count + 1 :][self.joint.own]
        slope = 1 + 0 * np.add.reduce(means[1 : -data.size])
        loss = JointLossAt(means[0], means[-data.size :], slope, 0, slopes, curvatures)
        return self.point(theta, loss)

    def beside(self, theta: Array) -> Point:
        """At theta; or just beside it, if a row sits where a derivative is infinite."""
        point = self.at(theta)
        if point.is_finite or not abs(point.value) < np.inf:
            return point
        nudge = 1e-12 * (self.sizes(theta)[0] or 1) * (self.data.score == 0) * self.layout.live
        return self.at(theta + nudge / self.layout.scale)

    def point(self, theta: Array, loss: Any) -> Point:
        point = super().point(theta, loss)
        np.multiply(point.violations, self.weights(point), out=point.violations)
        return point

    def weights(self, point: Any) -> Array:
        """What makes each entry's violation relative; 0 for one that no step should move."""
        weights = 1 / (point.loss.slopes + 1e-300)
        if min(point.loss.slopes.tolist()) < FADED_SLOPE * self.unit:
            weights[self.is_at_edge(point)] = 0
        for score in self.held:
            weights[score] = 0
        return weights[self.data.score] * self.layout.live

    def reach(self, theta: Array) -> Array:
        """For each score but z, a change that would count as large."""
        return np.maximum(np.abs(theta[: self.joint.count]) * ~self.is_linked, 1)

    def is_at_edge(self, point: Any) -> Array:
        """Whether each score is so far down a tail of J that going on would change nothing."""
        is_faded = point.loss.slopes < FADED_SLOPE * self.unit
        reach = self.reach(point.theta)
        is_far = self.is_linked | (reach > 10) | (point.loss.slopes == 0)
        is_faded &= is_far & (point.loss.slopes * reach < FADED_SLOPE * self.unit)
        # Where a tail curves down, J falls toward the inside.
        return np.append(False, (is_faded & (point.loss.curvatures >= 0))[1:])

    def score_size(self, theta: Array) -> Any:
        return self.sizes(theta).max()

    def sizes(self, theta: Array) -> Array:
        """Of each score, as far as rounding goes."""
        return self.data.sizes_of(theta) + self.least_sizes

    def value_rounding(self, point: Any) -> float:
        moved = point.loss.slopes @ self.sizes(point.theta) if point.loss.slope < np.inf else 0
        return 8 * EPSILON * (abs(point.loss.value) + abs(point.value) + moved)

    def _term_sizes(self, block: Block, theta: Array) -> Array:
        sizes = self.data.block_scores(block.mapped(np.abs), np.abs(theta))
        return np.array(np.broadcast_arrays(*sizes)) + self.least_sizes[:, None]

    def cancellation(self, point: Point) -> float:
        def bound(block: Block) -> Any:
            slopes = self.terms(block, point.theta).slopes
            return np.vdot(np.abs(slopes), self._term_sizes(block, point.theta))

        return 8 * EPSILON * self.data.total(bound) / self.data.count

    def gradient_rounding(self, point: Point) -> Array:
        def bound(block: Block) -> Array:
            z, _, slopes, curvatures = self.terms(block, point.theta)
            sizes = self._term_sizes(block, point.theta)
            sizes[0] += np.abs(z)
            moved = np.nan_to_num(self.joint.times(np.abs(curvatures), sizes), posinf=0)
            return self.data.block_correlate(block.mapped(np.abs), np.abs(slopes) + moved)

        of_penalty = np.where(point.theta != 0, np.abs(point.penalty.slopes), 0)
        sums = self.data.total(bound) / self.data.count + of_penalty
        return 2 * EPSILON * sums / self.layout.scale * self.weights(point)

    def joint_hessian(self, point: Point, dtype: type = np.float64) -> Array:
        """Of the loss."""
        return self.data.gram(lambda block: self.terms(block, point.theta).curvatures, dtype)
