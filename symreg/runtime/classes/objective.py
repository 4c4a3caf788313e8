"""J with one score a class. Its theta is the public matrix, row after row."""

from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, at_rows, is_array
from symreg.runtime.classes.loss import ClassLoss, cached_rows
from symreg.runtime.data import Block, Data, Rows
from symreg.runtime.layout import Layout
from symreg.runtime.objective import LossAt, Objective, Point, Solver
from symreg.runtime.penalty import Penalty


class RowHessians(NamedTuple):
    """For each row, diag(diagonal) + Σ factor · left rightᵀ."""

    diagonal: Array
    products: tuple[tuple[Any, Array, Array], ...]

    def own(self) -> Array:
        """Each score's curvature in itself."""
        return sum((factor * left * right for factor, left, right in self.products), self.diagonal)

    def times(self, changes: Array) -> Array:
        result = self.diagonal * changes
        for factor, left, right in self.products:
            weighted = result if len(self.products) == 1 and right is self.diagonal else None
            total = np.add.reduce(right * changes if weighted is None else weighted)
            result += left * (factor * total)
        return result

    def take(self, rows: Any) -> Self:
        return self.map(lambda values: values[..., rows])

    def map(self, function: Any, *others: Self) -> Self:
        """With a function of each array and its like in the others. What is shared stays so."""
        done: dict[Any, Any] = {}

        def mapped(*values: Any) -> Any:
            if (key := tuple(map(id, values))) not in done:
                done[key] = function(*values) if is_array(values[0]) else float(values[0])
            return done[key]

        every = self, *others
        products = zip(*(each.products for each in every), strict=True)
        found = tuple(tuple(map(mapped, *each, strict=True)) for each in products)
        return type(self)(mapped(*(each.diagonal for each in every)), found)


class ClassTerms(NamedTuple):
    total: Any  # this and the slopes are weighted
    slopes: Array
    hessians: list[RowHessians]  # of a few rows each


class ClassObjective(Objective):
    """`layout` has an entry for each of theta's; those of a class that is held are not live."""

    loss: Any
    dtype: type = np.float64  # of the scores

    def __init__(
        self, data: Data, classes: int, loss: ClassLoss, penalty: Penalty, is_convex: bool
    ) -> None:
        self.data, self.classes, self.loss, self.is_convex = data, classes, loss, is_convex
        self.penalty = penalty.for_rows(data.rows.m, np.s_[..., :classes])
        shift, scale, live = (values.repeat(classes) for values in data.layout[:3])
        self.layout, self.least_score = Layout(shift, scale, live, ()), 1.0
        self.hold(np.zeros(classes, bool))

    def at_strength(self, lam: Any) -> Self:
        other = copy(self)
        other.penalty = self.penalty.at(lam)
        vars(other).pop("is_ridged", None)
        return other

    def roughly_on(self, data: Data) -> Self:
        """On a float32 copy of the data."""
        other = copy(self)
        other.data, other.dtype = data, np.float32
        return other

    def with_data(self, data: Data) -> Self:
        """The same objective on other columns."""
        other = type(self)(data, self.classes, self.loss, self.penalty, self.is_convex)
        other.hold(self.held)
        return other

    def hold(self, classes: Array) -> None:
        self.stacked(self.layout.live)[classes] = False
        self.held, self.is_all_live = classes, self.layout.live.all()
        self.units = self.layout.scale * self.layout.live / self.classes
        self.shares = ~classes / (~classes).sum()  # of each class in a mean over them

    @cached_property
    def is_ridged(self) -> bool:
        """Whether the penalty is a multiple of the sum of squares, if only by zero."""
        places = np.array([1, -1, 1e-6, 1e6])
        slopes = self.penalty.terms(np.append(np.zeros(self.classes), places)).slopes[-4:] / places
        return bool(np.abs(slopes - slopes[0]).max() <= 1e-12 * slopes[0])

    @property
    def balanced_rows(self) -> int:
        """So many of theta's rows, from the intercepts down, sum to zero at an optimum."""
        return self.loss.is_shift_invariant * (self.data.size if self.is_ridged else 1)

    def balanced(self, vector: Array) -> Array:
        """The nearest vector in which those rows do, and only live entries are not zero."""
        matrix = vector.reshape(-1, self.classes)
        means = matrix @ self.shares.astype(vector.dtype)
        means[self.balanced_rows :] = 0
        result = (matrix - means[:, None]).ravel()
        return result if self.is_all_live else result * self.layout.live

    def stacked(self, theta: Array) -> Array:
        """A view, with one of the data's own thetas for each class."""
        return theta.reshape(-1, self.classes).T

    def scores(self, block: Block, theta: Array) -> Array:
        z, offset = (
            block.scores(self.stacked(theta.astype(self.dtype, copy=False))),
            block.rows.offset,
        )
        return z if offset is None else z + offset.T

    def terms_at(self, z: Array, rows: Rows) -> ClassTerms:
        total, slopes, hessians = 0.0, np.empty(z.shape, z.dtype), []
        for part in cached_rows(len(rows.y), self.classes):
            y, weights, *parameters = at_rows((rows.y, rows.weights, *rows.parameters), part)
            losses, slopes[:, part], *hessian = self.loss.terms(z[:, part], y, *parameters)
            total += np.add.reduce(losses if weights is None else losses * weights, dtype=float)
            hessians.append(RowHessians(*hessian))
        if rows.weights is not None:
            slopes *= rows.weights
        return ClassTerms(total, slopes, hessians)

    def terms(self, block: Block, theta: Array) -> Any:
        if (rows := block.rows).latest[0] is not theta:
            rows.latest = None, None  # which frees the old ones first
            rows.latest = theta, self.terms_at(self.scores(block, theta), rows)
        return rows.latest[1]

    def forget(self) -> None:
        """Free the rows' latest terms."""
        for rows in self.data.each(lambda block: block.rows):
            rows.latest = None, None

    def at(self, theta: Array) -> Point:
        def sums(block: Block) -> tuple[Any, ...]:
            total, slopes, _ = self.terms(block, theta)
            return total, block.correlate(slopes), np.vdot(slopes, slopes)

        (total, gradient, squares), count = self.data.total(sums), self.data.count
        gradient = np.divide(gradient.T, count, dtype=float, order="C").ravel()
        if not self.is_all_live:
            gradient *= self.layout.live
        slope = np.float64(squares / count / self.classes) ** 0.5
        return self.point(theta, LossAt(total / count, gradient, slope, slope))

    def row_hessians(self, theta: Array, dtype: type) -> RowHessians:
        """Of all the rows, without their weights."""
        blocks = self.data.each(lambda block: self.terms(block, theta).hessians)
        first, *others = (each for hessians in blocks for each in hessians)
        if not others:
            return first.map(lambda values: values.astype(dtype, copy=False))
        return first.map(lambda *parts: np.concatenate(parts, -1, dtype=dtype), *others)

    def score_size(self, theta: Array) -> Any:
        return np.abs(theta) @ self.units + self.least_score

    def value_rounding(self, point: Point) -> float:
        """The rounding of float32 scores largely averages out."""
        return super().value_rounding(point) * (1 if self.dtype is np.float64 else 1e6)

    def _row_sizes(self, block: Block, theta: Array) -> Array:
        """The most that the terms of any of a row's scores add up to."""
        sizes = block.mapped(np.abs).scores(np.abs(self.stacked(theta)[~self.held])).max(axis=0)
        offset = block.rows.offset
        return sizes + self.least_score + (0 if offset is None else np.abs(offset).max(axis=1))

    def cancellation(self, point: Point) -> float:
        def bound(block: Block) -> Any:
            slopes = np.abs(self.terms(block, point.theta).slopes)
            return slopes.sum(axis=0) @ self._row_sizes(block, point.theta)

        return 8 * EPSILON * self.data.total(bound) / self.data.count

    def gradient_rounding(self, point: Point) -> Array:
        def bound(block: Block) -> Array:
            (_, slopes, hessians), weights = self.terms(block, point.theta), block.rows.weights
            moved = np.abs(np.hstack([each.own() for each in hessians]))
            moved *= 2 * self._row_sizes(block, point.theta) * (1 if weights is None else weights)
            return block.mapped(np.abs).correlate(np.abs(slopes) + np.nan_to_num(moved, posinf=0))

        of_penalty = np.where(point.theta != 0, np.abs(point.penalty.slopes), 0)
        sums = self.data.total(bound).T.ravel() / self.data.count + of_penalty
        return 2 * EPSILON * sums / self.layout.scale


class ClassSolver(Solver, Protocol):
    drift: Array | None  # the last step, if it was long although the slopes fell only slowly

    def approach(
        self, objective: ClassObjective, theta: Array, tol: float, limit: int
    ) -> tuple[Array, int]:
        """A theta nearer to the optimum, by cheap steps; and their number."""
