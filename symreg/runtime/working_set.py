"""Most coefficients sit at zero, so the steps are taken on a few columns at a time."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.layout import INTERCEPTS
from symreg.runtime.objective import Objective, Outcome, Point, relative
from symreg.runtime.penalty import KinkedPenalty
from symreg.runtime.proximal_newton import ProximalNewton


class WorkingSet:
    def __init__(self, fits: int = 1) -> None:
        self.fits, self.entries = fits, np.zeros(0, int)
        self.whole: Objective | None = None

    def minimize(self, objective: Objective, point: Point, tol: float, max_iter: int) -> Outcome:
        assert isinstance(objective.penalty, KinkedPenalty)
        iteration, must_step = 0, objective.penalty.is_steep
        while True:
            violations = (
                np.abs(point.loss.gradient) / objective.layout.scale
                if must_step
                else point.violations
            )
            optimality = relative(violations.max(), point.loss.slope)
            if optimality <= tol:
                return Outcome(point, iteration, optimality, True)
            is_complete = self.choose(
                objective, point.theta, violations, tol * point.loss.slope, tol
            )
            part = self.part.at_strength(objective.penalty.lam)
            if part.data is objective.data:
                outcome = self.steps.minimize(objective, point, tol, max_iter - iteration)
                return outcome.after(iteration)
            goal = 0.9 * tol if is_complete else max(0.9 * tol, 0.1 * min(optimality, 1))
            outcome = self.steps.minimize(
                part, self.narrow(part, point), goal, max_iter - iteration
            )
            point, must_step = self.widen(objective, part, outcome.point), False
            iteration += outcome.iterations
            outside = relative(np.delete(point.violations, self.entries).max(), point.loss.slope)
            if iteration >= max_iter or (outside <= tol and (is_complete or not outcome.converged)):
                optimality = max(outside, outcome.optimality)
                return Outcome(
                    point, iteration, optimality, outcome.converged and optimality <= tol
                )

    def narrow(self, part: Objective, point: Point) -> Point:
        loss = point.loss._replace(gradient=point.loss.gradient[..., self.entries])
        return part.point(point.theta[..., self.entries], loss)

    def widen(self, objective: Objective, part: Objective, point: Point) -> Point:
        """The rows' slopes are known, so the whole gradient takes one product with X."""
        data, theta = objective.data, np.zeros((*point.theta.shape[:-1], objective.data.size))
        theta[..., self.entries] = point.theta
        slopes = part.data.by_row(lambda block: part.terms(block, point.theta).slopes)
        gradient = data.correlate(slopes) / data.count
        return objective.point(theta, point.loss._replace(gradient=gradient))

    def choose(
        self, objective: Objective, theta: Array, violations: Array, allowed: float, tol: float
    ) -> bool:
        """Make room for the columns with the largest violations. True if that is likely all."""
        data = objective.data
        if self.whole is None or self.whole.data is not data:
            self.whole, self.entries = objective, self.entries[:0]
        if len(self.entries) < data.size <= min(100, data.count):
            self.entries, self.part = np.arange(data.size), objective
            self.steps = ProximalNewton(objective, tol, self.fits)
        if len(self.entries) == data.size:
            return True
        urgency = np.where(theta != 0, np.inf, violations)
        urgency[INTERCEPTS] = np.inf
        wanted = urgency > allowed
        needed, active = int(wanted.sum()), int(np.isinf(urgency).sum())
        wanted[self.entries] = False
        if not wanted.any():
            return True
        # Each round reads all of X, so the set grows faster where that costs relatively more.
        room = max(64, data.count // 8) if data.size > data.count else 64
        room = max(active, room if data.costs.rough_row else 1_000)
        count = min(int(1.3 * needed) + 16, max(active + room, int(1.2 * len(self.entries))))
        count = max(count, len(self.entries) + 1)
        # A copy of many columns of tall data would cost more memory and time than it saves.
        is_tall = data.costs.rough_row and 2 * data.size < data.count and data.size <= 2_000
        is_many = count > data.size / 6 or needed > data.size / 2 or self.fits > 4
        self.part = objective  # which frees the old copy first
        if count > 0.7 * data.size or (is_tall and is_many):
            self.entries = np.arange(data.size)
        else:
            urgency[self.entries] += 0.02 * np.abs(
                np.median(urgency[::16])
            )  # against going in circles
            self.entries = np.sort(np.argpartition(-urgency, count)[:count])
            self.part = objective.on(data.select(self.entries))
        self.steps = ProximalNewton(self.part, tol, self.fits)
        return needed <= len(self.entries) and active > 1
