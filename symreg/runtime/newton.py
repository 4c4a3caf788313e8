"""The loop of every Newton method: test, propose a step, search along it, learn from it."""

from typing import Protocol

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.objective import Factored, Objective, Outcome, Point, relative


class Progress:
    """Measures optimality. Rounding excuses nothing until the steps have stopped gaining."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.stalls, self.failures = objective, 0, 0
        self.least_violation = self.least_value = np.inf

    def measure(self, point: Point, tol: float) -> float:
        objective, violations = self.objective, point.violations
        violation = violations.max()
        has_gained = violation < 0.8 * self.least_violation or (
            point.value < self.least_value - objective.value_rounding(point)
        )
        self.stalls = 0 if has_gained else self.stalls + 1
        self.least_violation = min(violation, self.least_violation)
        self.least_value = min(point.value, self.least_value)
        optimality = relative(violation, point.loss.slope)
        if optimality > tol and self.stalls > 1 and self._may_be_rounding(point, violation):
            excess = (violations - objective.gradient_rounding(point)).max()
            return relative(excess, point.loss.slope)
        return optimality

    def _may_be_rounding(self, point: Point, violation: float) -> bool:
        """The bound takes several passes over X, so it is seldom worked out without a sign."""
        size = point.loss.slope + abs(point.loss.curvature) * self.objective.score_size(point.theta)
        return bool(violation < 1e3 * EPSILON * size or self.failures or self.stalls % 8 == 0)


class Newton(Protocol):
    """A subclass says how to propose a step. It may keep what it learns for the next λ."""

    hessian: Factored | None = None

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        progress, iteration = Progress(objective), 0
        self.begin(objective, point, tol)
        while True:
            optimality = progress.measure(point, tol)
            converged = optimality <= tol and (progress.stalls > 1 or self.is_settled(point))
            if converged or progress.failures > 5 or progress.stalls > 200 or iteration == limit:
                return Outcome(point, iteration, optimality, converged, self.hessian)
            step = self.propose(point, optimality)
            following, length = line_search(objective, point, step)
            self.learn(point, following, length)
            progress.failures = 0 if length else progress.failures + 1
            point, iteration = following, iteration + 1

    def begin(self, objective: Objective, point: Point, tol: float) -> None: ...
    def is_settled(self, point: Point) -> bool: ...  # whether small slopes show an optimum here
    def propose(self, point: Point, optimality: float) -> Array: ...
    def learn(self, point: Point, following: Point, length: float) -> None: ...


def line_search(objective: Objective, point: Point, step: Array) -> tuple[Point, float]:
    """A lower point along the step, and the share of the step that it took: 0 if there is none."""
    length, unseen = 1.0, 100 * objective.value_rounding(point)
    for _ in range(60):
        theta = point.theta + length * step
        if length < 1 and (theta == point.theta).all():
            break
        trial = objective.at(theta)
        rise = trial.value - point.value if trial.is_finite else np.inf
        if rise < -unseen:
            return trial, length
        move = theta - point.theta
        expected = point.loss.gradient @ move + objective.penalty.change(point.theta, theta)
        by_slopes = expected + (trial.loss.gradient - point.loss.gradient) @ move / 2
        if length == 1 and by_slopes < 0 and unseen < rise < 1e-4 * abs(point.value):
            unseen = max(unseen, objective.cancellation(point))  # the slopes contradict J
        # Near an optimum, or beside a huge label, only slopes show the change.
        if rise <= unseen and (rise := by_slopes) < 0.25 * min(expected, 0):
            return trial, length
        # The low point of a parabola through what is known, kept from moving too far or little.
        share = -0.5 * expected / (rise - expected)
        length *= min(share, 0.7) if share > 0.1 else 0.1
    return point, 0.0
