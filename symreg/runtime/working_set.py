"""Most coefficients sit at zero, so the steps are taken on a few columns at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, typical
from symreg.runtime.objective import Objective, Outcome, Point, Solver, relative
from symreg.runtime.proximal_newton import ProximalNewton


class WorkingSet:
    def __init__(self, fits: int = 1, kind: Callable[..., Solver] = ProximalNewton) -> None:
        self.fits, self.kind, self.entries = fits, kind, np.zeros(0, int)

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        used, violations = 0, point.violations
        if objective.penalty.is_steep:  # zero is always a local optimum, so look past it
            violations = np.abs(point.loss.gradient) / objective.layout.scale
        while (optimality := relative(violations.max(), point.loss.slope)) > tol:
            is_last = self.choose(objective, point.theta, violations, tol * point.loss.slope, tol)
            if self.part.data is objective.data:
                return self.steps.minimize(objective, point, tol, limit - used).after(used)
            part = self.part.at_strength(objective.penalty.lam)
            loss = point.loss._replace(gradient=point.loss.gradient[self.entries])
            goal = 0.9 * tol if is_last else max(0.9 * tol, 0.1 * min(optimality, 1))
            start = part.point(point.theta[self.entries], loss)
            outcome = self.steps.minimize(part, start, goal, limit - used).after(used)
            (point, outside), used = self.widen(objective, part, outcome.point), outcome.iterations
            outside, violations = relative(outside, point.loss.slope), point.violations
            if used >= limit or (outside <= tol and (is_last or not outcome.converged)):
                optimality = max(outside, outcome.optimality)
                converged = outcome.converged and optimality <= tol
                return Outcome(point, used, optimality, converged, escape=outcome.escape)
        return Outcome(point, used, optimality, optimality <= tol)

    def widen(self, objective: Objective, part: Objective, point: Point) -> tuple[Point, Any]:
        """The point among all the columns, and the largest violation outside the set."""
        data, theta = objective.data, np.zeros((*point.theta.shape[:-1], objective.data.size))
        theta[..., self.entries] = point.theta
        gradient = data.correlate(part.row_terms(point.theta, "slopes")) / data.count
        point = objective.point(theta, point.loss._replace(gradient=gradient))
        return point, np.delete(point.violations, self.entries, axis=-1).max(axis=-1)

    def choose(
        self, objective: Objective, theta: Array, violations: Array, allowed: float, tol: float
    ) -> bool:
        """Make room for the columns with the largest violations. True if that is likely all."""
        data, old = objective.data, self.entries
        count = needed = data.size
        if data.size > max(len(old), min(100, data.count)):
            urgency = np.where(theta != 0, np.inf, violations)
            urgency[objective.penalty.intercepts] = np.inf
            needed, active = int((urgency > allowed).sum()), int((urgency == np.inf).sum())
            count = self._next_count(objective, needed, active)
            needed = needed if active > 1 else data.size
        if len(old) and not np.delete((violations > allowed) | (theta != 0), old).any():
            return True
        self.part, self.entries = objective, np.arange(data.size)  # which frees the old copy first
        if count < data.size:
            urgency[old] += 0.02 * typical(urgency[urgency < np.inf])  # against going in circles
            self.entries = np.sort(np.argpartition(-urgency, count)[:count])
            self.part = objective.on(data.select(self.entries))
        self.steps = self.kind(self.part, tol, self.fits)
        return needed <= count

    def _next_count(self, objective: Objective, needed: int, active: int) -> int:
        data, old = objective.data, len(self.entries)
        # Each round reads all of X, so the set grows faster where that costs relatively more.
        room = max(64, data.count // 8) if data.size > data.count else 64
        room = max(active, room if data.costs.rough_row else 1_000)
        count = min(int(1.3 * needed) + 16, max(active + room, int(1.2 * old)))
        count = max(count, old + 1, active)
        # A copy of many columns of tall data would cost more memory and time than it saves.
        is_tall = data.costs.rough_row and 2 * data.size < data.count and data.size <= 2_000
        is_many = count > data.size / 6 or needed > data.size / 2 or self.fits > 4
        return data.size if count > 0.7 * data.size or (is_tall and is_many) else count
