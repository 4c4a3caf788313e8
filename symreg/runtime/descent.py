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
        history.append((point := following).value)
    if len(history) <= iterations or history[-1] > history[0] + 1e-12 * abs(history[0]):
        message = f"Gradient descent diverged: J rose, so alpha = {rate:g} is too large."
        warnings.warn(message, FitWarning, stacklevel=9)
    step = penalty.descend(point.theta, point.loss.gradient, rate) - point.theta
    excess = np.abs(step) / rate / objective.layout.scale - objective.gradient_rounding(point)
    optimality, values = relative(excess.max(), point.loss.slope), np.array(history[1:])
    facts = optimality <= 1e-9, len(values), optimality, message, not objective.is_convex, False
    return DescentResult(point.theta, penalty.strength, float(point.value), *facts, history=values)
