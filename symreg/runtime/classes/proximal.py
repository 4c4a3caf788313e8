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
MODEL_ROWS = 30  # that are sampled for each entry of such a model
STEP_PRODUCTS = 4  # that cost as much as an evaluation of J


class Entries(NamedTuple):
    """What a subproblem asks of its data."""

    size: int
    layout: Layout


class ProximalClassNewton(ClassNewton):
    model: Any

    def __init__(self, objective: ClassObjective) -> None:
        super().__init__(objective)
        self.entries, self.model = np.zeros(0, int), None
        # Costs, in products with the Hessian: of a step with no matrix, of a matrix, and since one.
        self.products, self.forming, self.spent = 15.0, 0.0, 0.0

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        super().begin(objective, point, tol)
        self.must_step = objective.penalty.is_steep  # such a kink is always a local optimum

    def is_settled(self, point: Point) -> bool:
        return not self.must_step

    def propose(self, point: Point, optimality: float) -> Array:
        objective = self.objective
        if self._is_stale(point):
            self.entries = self._movable(point, spare=len(self.entries) // 8)
            self.model, self.spent = self._model(point), 0.0
        self.spent += STEP_PRODUCTS
        entries, scale = self.entries, objective.layout.scale[self.entries]
        share = min(max(optimality**0.5, 0.002), 0.03)
        accuracy = max(0.3 * self.tol, EPSILON, min(1.0, optimality) * share)
        theta, step = point.theta[entries], np.zeros(len(point.theta))
        allowed = accuracy * point.loss.slope * scale + EPSILON * self.model.diagonal * abs(theta)
        now = theta, point.loss.gradient[entries]
        step[entries] = self.model.minimize(objective.penalty, now, allowed) - theta
        if self.part.products:
            self.products = (self.products + self.part.products) / 2
        return step

    def learn(self, point: Point, following: Point, length: float) -> None:
        super().learn(point, following, length)
        self.must_step = False
        change = following.loss.gradient - point.loss.gradient
        self.model.learn((following.theta - point.theta)[self.entries], change[self.entries])

    def _is_stale(self, point: Point) -> bool:
        """A matrix is kept while it serves, or until the steps have cost as much as a new one."""
        if self.model is None or self.model.matrix is None or not self.rate < 0.5:
            return True
        is_due = self.rate > 0.03 and self.spent > self.forming
        return is_due or not np.isin(self._movable(point), self.entries).all()

    def _movable(self, point: Point, spare: int = 0) -> Array:
        """The intercepts, the entries that are not zero, and the others that pull the hardest."""
        objective, violations = self.objective, point.violations
        if self.must_step:
            violations = np.abs(point.loss.gradient) / objective.layout.scale
        is_used = point.theta != 0
        is_used[objective.penalty.intercepts] = True
        others = np.flatnonzero(~is_used & objective.layout.live)
        pulling, room = int((violations[others] > 0).sum()), max(2 * int(is_used.sum()), 300)
        count = min(pulling + spare, room)
        if count < len(others):
            others = others[np.argpartition(-violations[others], count)[:count]]
        is_used[others] = True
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
        model = GivenSubproblem(Entries(size, layout), matrix, matrix.diagonal(), matrix.dot)
        # A huge cell swells the diagonal, but stiffens only the classes that compete for its row.
        model.units = np.minimum(model.diagonal, 1e3 * point.loss.slope * layout.scale**2)
        model.is_hard = bool((model.diagonal > 1e3 * model.units).any())
        return model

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
        self.forming = forming / product
        return size <= MOST_ENTRIES and self.forming < 2 * self.products


def product(
    part: ClassHessian, places: Array, layout: Layout, ridge: Array, vector: Array
) -> Array:
    whole = np.zeros(part.design.exact.size * part.classes, part.dtype)
    unit = np.abs(vector * layout.scale).max() or np.float64(1)  # for float32's range
    whole[places] = vector / unit * layout.live
    return part.times(whole)[places] * (unit * layout.live) + ridge * vector
