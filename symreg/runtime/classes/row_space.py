"""Under a ridge the coefficients lie in the span of the rows, so wide data can be made square."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.classes.objective import ClassObjective, ClassSolver
from symreg.runtime.costs import MOST_FACTORED, USUAL_PRODUCTS, factor_cost, product_cost
from symreg.runtime.dense import DenseData, shifted_copy
from symreg.runtime.layout import COEFFICIENTS, Layout
from symreg.runtime.objective import Outcome, Point


def is_worth_reducing(objective: ClassObjective) -> bool:
    data = objective.data
    if not (data.costs.rough_row and data.count < min(data.size / 1.5, MOST_FACTORED)):
        return False
    product = product_cost(data.costs, data.count, data.size, objective.classes)
    saved = USUAL_PRODUCTS * product * (1 - data.count / data.size)
    is_ridged = objective.penalty.is_active and objective.is_ridged
    return is_ridged and data.costs.gram + factor_cost(data.count) < saved


class RowSpace:
    """It fits on L, where LLᵀ = AAᵀ. A solver on A itself mends what rounding leaves."""

    drift: Array | None = None

    def __init__(
        self, objective: ClassObjective, kind: Callable[[ClassObjective], ClassSolver]
    ) -> None:
        data = objective.data
        outer = data.outer(np.ones(data.size), np.float64)
        outer.flat[:: data.count + 1] += 1e-13 * outer.trace() + 1e-100
        self.root, rows = np.linalg.cholesky(outer), data.rows.take(slice(None))
        rows.m = data.rows.m
        # One unit serves all the columns, as they are only axes in the space of the coefficients.
        shift = np.append(data.layout.has_intercept, np.zeros(data.count))
        spread = np.append(shift[0], np.full(data.count, outer.trace() ** 0.5 / data.count))
        layout, matrix = Layout.of(shift, spread, ()), shifted_copy(self.root, shift)
        self.part = objective.with_data(DenseData(self.root, None, rows, layout, matrix))
        self.on_part, self.on_whole = kind(self.part), kind(objective)

    def approach(self, objective: Any, theta: Array, tol: float, limit: int) -> tuple[Array, int]:
        return theta, 0

    def minimize(self, objective: Any, point: Point, tol: float, limit: int) -> Outcome:
        part = self.part.at_strength(objective.penalty.lam)
        theta, used = self.on_part.approach(part, self._reduced(objective, point.theta), tol, limit)
        outcome = self.on_part.minimize(part, part.at(theta), 0.3 * tol, limit - used).after(used)
        found, used = (
            objective.at(self._widened(objective, outcome.point.theta)),
            outcome.iterations,
        )
        if outcome.converged and found.optimality <= tol:
            return Outcome(found, used, found.optimality, True)
        point = found if found.value < point.value else point
        return self.on_whole.minimize(objective, point, tol, limit - used).after(used)

    def _reduced(self, objective: ClassObjective, theta: Array) -> Array:
        stack, result = objective.stacked(theta), np.zeros((len(self.root) + 1, objective.classes))
        result[0] = stack[:, 0]
        if stack[COEFFICIENTS].any():
            result[1:] = np.linalg.solve(self.root, objective.data.scores(stack).T - result[0])
        return result.ravel()

    def _widened(self, objective: ClassObjective, theta: Array) -> Array:
        stack = objective.stacked(theta)
        result = objective.data.correlate(np.linalg.solve(self.root.T, stack[COEFFICIENTS].T).T)
        result[:, 0] = stack[:, 0]
        return result.T.ravel()
