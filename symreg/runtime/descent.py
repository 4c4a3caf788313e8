"""Gradient descent, as textbooks give it."""

import warnings

import numpy as np

from symreg.runtime.objective import Objective, Point, relative
from symreg.runtime.result import DescentResult, FitWarning


def descend(objective: Objective, point: Point, rate: float, iterations: int) -> DescentResult:
    penalty, history, message = objective.penalty, [point.value], "All steps were taken."
    for _ in range(iterations):
        following = objective.at(penalty.descend(point.theta, point.loss.gradient, rate))
        # Steps may overshoot and recover, so only a J far above its start is given up on.
        if not following.value - history[0] <= 1e3 * abs(history[0]) + 1e3 * abs(min(history[:2])):
            break
        point = following
        history.append(point.value)
    if len(history) <= iterations or history[-1] > history[0] + 1e-12 * abs(history[0]):
        message = f"Gradient descent diverged: J rose, so alpha = {rate:g} is too large."
        warnings.warn(message, FitWarning, stacklevel=5)
    step = penalty.descend(point.theta, point.loss.gradient, rate) - point.theta
    excess = np.abs(step) / rate / objective.layout.scale - objective.gradient_rounding(point)
    optimality = relative(excess.max(), point.loss.slope)
    lam = None if penalty.lam is None else float(penalty.lam)
    outcome = optimality <= 1e-9, len(history) - 1, optimality, message, not objective.is_convex
    return DescentResult(
        point.theta, lam, float(point.value), *outcome, False, np.array(history[1:])
    )
