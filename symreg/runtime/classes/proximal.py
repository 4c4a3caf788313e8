"""Penalties with kinks: each step minimizes a quadratic model over the entries that may move."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian, positive, stiffen_intercepts
from symreg.runtime.classes.newton import ClassNewton
from symreg.runtime.classes.objective import ClassObjective
from symreg.runtime.costs import factor_cost, matrix_cost, product_cost
from symreg.runtime.layout import Layout
from symreg.runtime.objective import Point
from symreg.runtime.subproblem import GivenSubproblem

MOST_ENTRIES = 2_000  # of a model that is a matrix
MODEL_ROWS = 30  # that are sampled for each of those


class Entries(NamedTuple):
    """What a subproblem asks of its data."""

    size: int
    layout: Layout


class ProximalClassNewton(ClassNewton):
    model: Any

    def __init__(self, objective: ClassObjective) -> None:
        super().__init__(objective)
        self.entries, self.model = np.zeros(0, int), None
        self.products = 15  # that a step would take without a matrix

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        super().begin(objective, point, tol)
        self.must_step = objective.penalty.is_steep  # such a kink is always a local optimum

    def is_settled(self, point: Point) -> bool:
        return not self.must_step

    def propose(self, point: Point, optimality: float) -> Array:
        objective, wanted = self.objective, self._movable(point)
        is_kept = (
            self.rate < (0.15 if optimality > 1e-4 else 0.03)
            and self.model is not None
            and self.model.matrix is not None
        )
        if not (is_kept and np.isin(wanted, self.entries).all()):
            self.entries = wanted
            self.model = self._model(point)
        entries, scale = self.entries, objective.layout.scale[self.entries]
        share = min(max(optimality**0.5, 0.002), 0.03)
        accuracy = max(0.3 * self.tol, EPSILON, min(1.0, optimality) * share)
        theta, step = point.theta[entries], np.zeros(len(point.theta))
        allowed = accuracy * point.loss.slope * scale + EPSILON * self.model.diagonal * abs(theta)
        now = theta, point.loss.gradient[entries]
        step[entries] = self.model.minimize(objective.penalty, now, allowed) - theta
        self.products = max(self.products, self.part.products)
        return step

    def learn(self, point: Point, following: Point, length: float) -> None:
        super().learn(point, following, length)
        self.must_step = False
        change = following.loss.gradient - point.loss.gradient
        self.model.learn((following.theta - point.theta)[self.entries], change[self.entries])

    def _movable(self, point: Point) -> Array:
        """The intercepts, the entries that are not zero, and the others that pull the hardest."""
        objective, violations = self.objective, point.violations
        if self.must_step:
            violations = np.abs(point.loss.gradient) / objective.layout.scale
        is_used = point.theta != 0
        is_used[objective.penalty.intercepts] = True
        pulling = np.flatnonzero((violations > 0) & ~is_used)
        room = max(2 * is_used.sum(), 300)
        if len(pulling) > room:
            pulling = pulling[np.argpartition(-violations[pulling], room)[:room]]
        is_used[pulling] = True
        return np.flatnonzero(is_used)

    def _model(self, point: Point) -> GivenSubproblem:
        objective, entries, hessian = self.objective, self.entries, self.hessian_at(point)
        layout, size = objective.layout.select(entries), len(entries)
        ridge = 1e-12 * point.loss.slope * layout.scale**2 + 1e-300 + self.damped(point)[entries]
        self.part, places = self._on_columns(hessian)
        if not self._wants_matrix():
            diagonal = self.part.diagonal().ravel()[places] + ridge
            multiply = partial(product, self.part, places, layout, ridge)
            return GivenSubproblem(Entries(size, layout), None, diagonal, multiply)
        matrix = self.part.matrix(places, self._rows)
        if objective.loss.is_shift_invariant:
            stiffen_intercepts(matrix, objective.classes)
        if not objective.is_all_live:
            matrix *= np.outer(layout.live, layout.live)
        matrix = positive(matrix, ridge, hessian.dtype, objective.is_convex)
        return GivenSubproblem(Entries(size, layout), matrix, matrix.diagonal(), matrix.dot)

    def _on_columns(self, hessian: ClassHessian) -> tuple[ClassHessian, Array]:
        """The Hessian on the columns in use, if they are few; and the entries' places in it."""
        data, classes = self.design.exact, hessian.classes
        used, columns = np.unique(self.entries // classes, return_inverse=True)
        if len(used) > 0.5 * data.size or data.size < 100:
            return hessian, self.entries
        design = Design(data.select(used), classes, is_exact=not self.design.is_rough)
        places = columns * classes + self.entries % classes
        return ClassHessian(design, hessian.rows, hessian.weights), places

    @property
    def _rows(self) -> float:
        """That go into a matrix. A sample of sparse data would miss too many columns."""
        return np.inf if self.design.is_sparse else MODEL_ROWS * len(self.entries)

    def _wants_matrix(self) -> bool:
        data, size = self.part.design.exact, len(self.entries)
        forming = matrix_cost(int(min(data.count, self._rows)), size) + 2 * factor_cost(size)
        product = product_cost(data.costs, data.count, data.size, self.objective.classes)
        return size <= MOST_ENTRIES and forming < self.products * product


def product(
    part: ClassHessian, places: Array, layout: Layout, ridge: Array, vector: Array
) -> Array:
    whole = np.zeros(part.design.exact.size * part.classes, part.dtype)
    unit = np.abs(vector * layout.scale).max() or np.float64(1)  # for float32's range
    whole[places] = vector / unit * layout.live
    return part.times(whole)[places] * (unit * layout.live) + ridge * vector
