"""Penalties with kinks: each step minimizes a quadratic model over the entries that may move."""

from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian
from symreg.runtime.classes.newton import ClassNewton
from symreg.runtime.classes.objective import ClassObjective
from symreg.runtime.classes.preconditioner import lifted
from symreg.runtime.costs import USUAL_PRODUCTS, factor_cost, matrix_cost, product_cost
from symreg.runtime.layout import Layout
from symreg.runtime.objective import Point
from symreg.runtime.subproblem import GivenSubproblem

MOST_ENTRIES = 2_000  # of a model that is a matrix
MODEL_ROWS = 60  # that are sampled for each of those


class Entries(NamedTuple):
    """What a subproblem asks of its data."""

    size: int
    layout: Layout


class ProximalClassNewton(ClassNewton):
    def __init__(self, objective: ClassObjective) -> None:
        super().__init__(objective)
        self.entries, self.matrix = np.zeros(0, int), np.zeros((0, 0))
        self.is_hard = False

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        super().begin(objective, point, tol)
        self.must_step = objective.penalty.is_steep  # such a kink is always a local optimum

    def is_settled(self, point: Point) -> bool:
        return not self.must_step

    def propose(self, point: Point, optimality: float) -> Array:
        objective, wanted = self.objective, self._movable(point)
        if self.rate > 0.15 or not len(self.matrix) or not np.isin(wanted, self.entries).all():
            self.entries = wanted
            self.model = self._model(point)
        entries, scale = self.entries, objective.layout.scale[self.entries]
        accuracy = max(0.3 * self.tol, EPSILON, 0.03 * min(1.0, optimality))
        theta, step = point.theta[entries], np.zeros(len(point.theta))
        allowed = accuracy * point.loss.slope * scale + EPSILON * self.model.diagonal * abs(theta)
        now = theta, point.loss.gradient[entries]
        step[entries] = self.model.minimize(objective.penalty, now, allowed) - theta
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
        data, classes, size = objective.data, objective.classes, len(entries)
        layout = objective.layout.select(entries)
        floor = 1e-9 * hessian.own.mean() * layout.scale**2 + 1e-300
        ridge = floor + self.damped(point)[entries]
        forming = matrix_cost(min(data.count, MODEL_ROWS * size), size)
        product = product_cost(data.costs, data.count, data.size, classes)
        is_cheap = forming + 3 * factor_cost(size) < USUAL_PRODUCTS * product or self.is_hard
        if size <= MOST_ENTRIES and is_cheap:
            matrix = hessian.matrix(entries, MODEL_ROWS * size) * np.outer(layout.live, layout.live)
            if objective.loss.is_shift_invariant:
                shift = np.outer(objective.shares, objective.shares * layout.live[0])
                matrix[:classes, :classes] += matrix.diagonal()[:classes].sum() * shift
            self.matrix = matrix = lifted(matrix, ridge, hessian.dtype)[0]
            return GivenSubproblem(Entries(size, layout), matrix, matrix.diagonal(), matrix.dot)
        self.matrix, used = np.zeros((0, 0)), np.unique(entries // classes)
        design, places = self.design, entries
        if len(used) < 0.7 * data.size:
            design = Design(self.design.exact.select(used), classes, is_exact=not design.is_rough)
            places = used.searchsorted(entries // classes) * classes + entries % classes
        part = ClassHessian(design, hessian.rows, data.rows.weights)

        def multiply(vector: Array) -> Array:
            whole, unit = np.zeros(design.data.size * classes), abs(vector * layout.scale).max()
            whole[places] = vector / (unit or 1.0) * layout.live
            return part.times(whole)[places] * (unit * layout.live) + ridge * vector

        return GivenSubproblem(
            Entries(size, layout), None, part.diagonal().ravel()[places] + ridge, multiply
        )
