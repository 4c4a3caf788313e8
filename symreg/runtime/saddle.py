"""Slopes also vanish at a saddle or a peak, so a fit that is not convex looks past them."""

import numpy as np

from symreg.runtime.objective import Objective, Outcome, Point, Solver


class SaddleEscape:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        outcome = self.solver.minimize(objective, point, tol, limit)
        while outcome.converged and (lower := lower_point(objective, outcome.point)):
            if (used := outcome.iterations + 1) > limit:
                return outcome._replace(converged=False)
            outcome = self.solver.minimize(objective, lower, tol, limit - used)
            outcome = outcome.after(used)
        return outcome


def lower_point(objective: Objective, point: Point) -> Point | None:
    """One nearby, if J curves downward here in some direction."""
    scale, live = objective.layout.scale, objective.layout.live
    if len(scale) > 1_000 or objective.is_convex:
        return None
    hessian = np.nan_to_num(objective.hessian(point) / np.outer(scale, scale))
    values, vectors = np.linalg.eigh(hessian)
    if values[0] >= -1e-8 * np.abs(values).max():
        return None
    direction = vectors[:, 0] / scale * live * (point.loss.slope / -values[0] or 1.0)
    to_beat = point.value - objective.value_rounding(point)
    trials = (objective.at(point.theta + direction * (-0.5) ** k) for k in range(24))
    return next((trial for trial in trials if trial.is_finite and trial.value < to_beat), None)
