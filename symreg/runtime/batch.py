"""Many λs of a path at once, as a stack of thetas. What this leaves unsolved, a solver finishes."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.curvature import safe_curvatures
from symreg.runtime.fitting import REACHED, log_likelihood
from symreg.runtime.layout import COEFFICIENTS, INTERCEPTS
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.result import Result

Found = Result | Point


class Batch:
    """It hands out what it has found, one λ at a time. A subclass finds it."""

    def __init__(self) -> None:
        self.waiting: list[Found | None] = []
        self.trail: list[tuple[float, Point]] = []  # the last two λs, each with its theta

    def solve(self, objective: Objective, lams: Array, tol: float) -> Point | None:
        """Thetas for some of the first λs."""
        raise NotImplementedError

    def __call__(self, objective: Objective, last: Point, lams: Array, tol: float) -> Found:
        """The Result at the first λ, or else a point to start from."""
        if not self.waiting:
            self.trail = self.trail or [(np.inf, last)]
            stack = self.solve(objective, lams[lams > 0], tol)
            self.waiting = self._sorted_out(objective, stack, lams, tol)[::-1] if stack else [None]
        return self.waiting.pop() or last

    def _sorted_out(self, objective: Objective, stack: Point, lams: Array, tol: float) -> Any:
        def single(k: int) -> Point:
            return objective.point(stack.theta[k], LossAt(*(field[k] for field in stack.loss)))

        optimalities = (np.maximum(stack.violations.max(axis=1), 0) / stack.loss.slope).tolist()
        ends = range(len(optimalities))[-2:] if optimalities[-1] < 0.01 else ()
        self.trail = [(lams[k], single(k)) for k in ends]
        thetas = objective.layout.centred(stack.theta, -1)
        totals = [log_likelihood(objective, value) for value in stack.loss.value.tolist()]
        rows = zip(thetas, lams.tolist(), stack.value.tolist(), optimalities, strict=False)
        return [
            Result(theta, lam, value, True, 1, optimality, REACHED, False, False, totals[k])
            if optimality <= tol
            else (single(k) if optimality < 0.1 else None)
            for k, (theta, lam, value, optimality) in enumerate(rows)
        ]


class RidgeBatch(Batch):
    """For a quadratic loss, one eigendecomposition serves every λ."""

    def solve(self, objective: Objective, lams: Array, tol: float) -> Point | None:
        point, data, stack = self.trail[-1][1], objective.data, objective.at_strength(lams[:, None])
        if not 1 < data.size <= min(data.count, 2_000):
            self.trail = []
            return None
        hessian = objective.loss_hessian(point, safe_curvatures(objective, point, 0))
        offset, first = point.loss.gradient - hessian @ point.theta, hessian[0, 0] or 1.0
        cross = hessian[0, 1:] / first  # this eliminates the intercept
        reduced = hessian[1:, 1:] - np.outer(cross, hessian[0, 1:])
        values, vectors = np.linalg.eigh(reduced)
        ridges = stack.penalty.terms(np.ones((len(lams), 2))).slopes[COEFFICIENTS]
        target, thetas = cross * offset[0] - offset[1:], np.zeros((len(lams), data.size))
        for _ in range(2):  # the second pass corrects for columns in very different units
            residuals = target - thetas[COEFFICIENTS] @ reduced - ridges * thetas[COEFFICIENTS]
            thetas[COEFFICIENTS] += (residuals @ vectors / (values + ridges)) @ vectors.T
        thetas[INTERCEPTS] = -offset[0] / first - thetas[COEFFICIENTS] @ cross[:, None]
        return stack.at(thetas * data.layout.live)
