"""J on given data, and what a solver makes of it."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.data import Block, Data, Weigh
from symreg.runtime.loss import Loss, RowTerms
from symreg.runtime.penalty import Penalty, PenaltyTerms


class LossAt(NamedTuple):
    """Means over the rows. For a stack of thetas, each field has one more axis."""

    value: Any
    gradient: Array
    slope: Any  # the root mean square of the rows' slopes
    curvature: Any


class Point(NamedTuple):
    theta: Array  # in the layout's centred coordinates; never changed in place
    value: Any  # J
    loss: LossAt
    penalty: PenaltyTerms
    gradient: Array  # of J
    violations: Array  # each coefficient's unbalanced slope, in its column's units

    @property
    def is_finite(self) -> bool:
        return abs(self.value) + self.loss.slope < np.inf

    @property
    def optimality(self) -> float:
        return relative(self.violations.max(), self.loss.slope)


def relative(excess: Any, unit: Any) -> float:
    return 0.0 if excess <= 0 else float(excess / unit)


class Objective:
    def __init__(self, data: Data, loss: Loss, penalty: Penalty, is_convex: bool) -> None:
        self.data, self.loss, self.penalty, self.is_convex = data, loss, penalty, is_convex
        self.layout, self.summary = data.layout, dict[str, Any]()  # what holds for every λ
        # A loss of z - y has no unit of its own. Any other rounds as if z were at least 1.
        self.least_score = float(not (loss.is_residual or loss.is_quadratic))

    def on(self, data: Data) -> Self:
        """The same objective on some of the rows or columns."""
        return type(self)(data, self.loss, self.penalty, self.is_convex)

    def at_strength(self, lam: Any) -> Self:
        other = type(self)(self.data, self.loss, self.penalty.at(lam), self.is_convex)
        other.summary = self.summary
        return other

    def terms(self, block: Block, theta: Array) -> RowTerms:
        if (rows := block.rows).latest[0] is theta:
            return rows.latest[1]
        z = block.scores(theta)
        terms = self.loss.terms(z if rows.offset is None else z + rows.offset, rows)
        if theta.ndim == 1:  # a stack's terms would take too much memory
            rows.latest = theta, terms
        return terms

    def row_terms(self, theta: Array, field: str) -> Array:
        return self.data.by_row(lambda block: getattr(self.terms(block, theta), field))

    def at(self, theta: Array) -> Point:
        def sums(block: Block) -> tuple[Any, ...]:
            _, total, slopes, curvatures = self.terms(block, theta)
            squares = np.vecdot(slopes, slopes)
            return total, block.correlate(slopes), squares, np.add.reduce(curvatures, -1)

        (total, gradient, squares, curvature), count = self.data.total(sums), self.data.count
        loss = LossAt(total / count, gradient / count, (squares / count) ** 0.5, curvature / count)
        return self.point(theta, loss)

    def point(self, theta: Array, loss: LossAt) -> Point:
        terms = self.penalty.terms(theta)
        value, gradient = loss.value + np.add.reduce(terms.values, -1), loss.gradient + terms.slopes
        violations = self.penalty.violations(theta, loss.gradient, gradient) / self.layout.scale
        return Point(theta, value, loss, terms, gradient, violations)

    def loss_hessian(self, point: Point, weigh: Weigh) -> Array:
        """From all the rows, in float64, with the curvatures that `weigh` gives."""
        return self.data.gram(weigh)

    def textbook_gradient(self, point: Point) -> Array:
        return point.loss.gradient + self.penalty.textbook_slopes(point.theta)

    def hessian(self, point: Point) -> Array:
        """Of J, with its negative curvatures as they are."""

        def signed(block: Block) -> Any:
            curvatures = self.terms(block, point.theta).curvatures
            signs = (1, -1) if curvatures.min() < 0 else (1,)
            return sum(s * block.gram(np.maximum(s * curvatures, 0), np.float64) for s in signs)

        return self.data.total(signed) / self.data.count + np.diag(point.penalty.curvatures)

    def score_size(self, theta: Array) -> Any:
        return self.layout.size_of(theta) + self.least_score

    def value_rounding(self, point: Point) -> float:
        """How far rounding may move J."""
        size = abs(point.loss.value) + abs(point.value)
        slope = point.loss.slope if point.loss.slope < np.inf else 0
        return 8 * EPSILON * (size + slope * self.score_size(point.theta))

    def cancellation(self, point: Point) -> float:
        """How far J may move where huge cells cancel in a score. It takes a pass over X."""

        def bound(block: Block) -> Any:
            sizes = block.mapped(np.abs).scores(np.abs(point.theta))
            return np.abs(self.terms(block, point.theta).slopes) @ sizes

        return 8 * EPSILON * self.data.total(bound) / self.data.count

    def gradient_rounding(self, point: Point) -> Array:
        """How far rounding may move each violation. Every row counts for itself."""

        def bound(block: Block) -> Array:
            (z, _, slopes, curvatures), sizes = self.terms(block, point.theta), block.mapped(np.abs)
            scores = sizes.scores(np.abs(point.theta)) + np.abs(z) + self.least_score
            moved = np.nan_to_num(np.abs(curvatures) * scores, posinf=0)
            return sizes.correlate(np.abs(slopes) + moved)

        of_penalty = np.where(point.theta != 0, np.abs(point.penalty.slopes), 0)
        sums = self.data.total(bound) / self.data.count + of_penalty
        return 2 * EPSILON * sums / self.layout.scale


class Factored(NamedTuple):
    """An estimate of J's Hessian that is more than a diagonal."""

    solve: Operator
    condition: float  # infinite if it is singular, or not known
    weigh: Weigh  # the curvatures that it was made from


class Outcome(NamedTuple):
    point: Point
    iterations: int
    optimality: float
    converged: bool
    hessian: Factored | None = None
    trouble: str = ""  # why there is no optimum
    on_boundary: int = 0  # rows
    slopes: Array | None = None  # of the rows, if some are at kinks, where only a solver knows them
    escape: Any = None  # of several scores, those that steps go on moving although J has settled

    def after(self, earlier: int) -> Outcome:
        return self._replace(iterations=self.iterations + earlier) if earlier else self


class Solver(Protocol):
    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome: ...
