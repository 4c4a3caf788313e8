"""J on given data."""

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

    @property
    def gradient(self) -> Array:
        return self.loss.gradient + self.penalty.slopes

    @property
    def is_finite(self) -> bool:
        return bool(abs(self.value) + self.loss.slope < np.inf)


class Objective:
    def __init__(self, data: Data, loss: Loss, penalty: Penalty, is_convex: bool) -> None:
        self.data, self.loss, self.penalty, self.is_convex = data, loss, penalty, is_convex
        self.layout = data.layout

    def on(self, data: Data) -> Self:
        """The same objective on some of the rows or columns."""
        return type(self)(data, self.loss, self.penalty, self.is_convex)

    def at_strength(self, lam: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), penalty=self.penalty.at(lam))
        return other

    def terms(self, block: Block, theta: Array) -> RowTerms:
        rows = block.rows
        if rows.latest[0] is theta:
            return rows.latest[1]
        z = block.scores(theta)
        terms = self.loss.terms(z if rows.offset is None else z + rows.offset, rows)
        if theta.ndim == 1:  # a stack's terms would take too much memory
            rows.latest = theta, terms
        return terms

    def at(self, theta: Array) -> Point:
        def sums(block: Block) -> tuple[Any, ...]:
            _, total, slopes, curvatures = self.terms(block, theta)
            return total, block.correlate(slopes), np.vecdot(slopes, slopes), curvatures.sum(-1)

        (total, gradient, squares, curvature), count = self.data.total(sums), self.data.count
        loss = LossAt(total / count, gradient / count, (squares / count) ** 0.5, curvature / count)
        return self.point(theta, loss)

    def point(self, theta: Array, loss: LossAt) -> Point:
        penalty = self.penalty.terms(theta)
        return Point(theta, loss.value + penalty.values.sum(axis=-1), loss, penalty)

    def loss_hessian(self, point: Point, weigh: Weigh) -> Array:
        """From all the rows, in float64, with the curvatures that `weigh` gives."""
        return self.data.gram(weigh)

    def distrust_hessian(self) -> None:
        """The last Hessian turned out to have lost the digits that matter."""

    def hessian(self, point: Point) -> Array:
        """Of J, with its negative curvatures as they are."""

        def part(sign: float) -> Weigh:
            return lambda block: np.maximum(sign * self.terms(block, point.theta).curvatures, 0)

        hessian = self.data.gram(part(1)) + np.diag(point.penalty.curvatures)
        return (
            hessian - self.data.gram(part(-1))
            if any(map(np.any, self.data.each(part(-1))))
            else hessian
        )

    def violation(self, point: Point) -> Array:
        """Each coefficient's unbalanced slope, in its column's units."""
        violation = self.penalty.violation(point.theta, point.loss.gradient, point.penalty)
        return violation / self.layout.scale

    def score_size(self, theta: Array) -> Any:
        """A loss of z - y has no unit of its own. Any other rounds as if z were at least 1."""
        return self.layout.size_of(theta) + (not (self.loss.is_residual or self.loss.is_quadratic))

    def value_rounding(self, point: Point) -> float:
        """How far rounding may move J."""
        size = abs(point.loss.value) + abs(point.value)
        return float(8 * EPSILON * (size + point.loss.slope * self.score_size(point.theta)))

    def gradient_rounding(self, point: Point) -> Array:
        """How far rounding may move each entry of `violation`. Every row counts for itself."""
        theta, unit = point.theta, self.score_size(0 * point.theta)

        def bound(block: Block) -> Array:
            terms, magnitudes = self.terms(block, theta), block.mapped(np.abs)
            sizes = magnitudes.scores(np.abs(theta)) + np.abs(terms.z) + unit
            moved = np.nan_to_num(np.abs(terms.curvatures) * sizes, posinf=0)
            return magnitudes.correlate(np.abs(terms.slopes) + moved)

        of_penalty = np.abs(point.penalty.slopes) + np.abs(point.penalty.curvatures * theta)
        sums = self.data.total(bound) / self.data.count + np.nan_to_num(of_penalty, posinf=0) * (
            theta != 0
        )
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


class Solver(Protocol):
    def minimize(
        self, objective: Objective, point: Point, tol: float, max_iter: int
    ) -> Outcome: ...


def relative(violation: Any, slope: Any) -> float:
    """A violation over a typical row's slope, so that it is free of all units."""
    return 0.0 if violation <= 0 else float(violation / slope)
