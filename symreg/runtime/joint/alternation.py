"""Kinks and bounds in z, which Newton's method cannot cross: z and the parameters take turns."""

from typing import Any

import numpy as np

from symreg.runtime.joint.problem import Problem
from symreg.runtime.objective import Outcome, Point, Solver


class Alternation:
    """A kink does not move with the parameters, so a point that neither turn improves is optimal.

    If one does move, the parameters' slopes jump there, and their turn does not converge.
    """

    def __init__(self, joint: Solver, problem: Problem) -> None:
        self.joint, self.problem = joint, problem

    def minimize(self, objective: Any, point: Point, tol: float, limit: int) -> Outcome:
        problem, held = self.problem, objective.holding(0)
        outcome = Outcome(point, 0, np.inf, False)
        for turn in range(1, limit + 1):
            single = problem.in_z(objective, point.theta)
            start = single.at(problem.part_in_z(single, point.theta))
            first = problem.model.method.solver(1).minimize(single, start, tol, 500)
            moved = held.beside(problem.with_z(single, point.theta, first.point.theta))
            if not moved.is_finite and start.value - first.point.value < tol * objective.unit:
                moved = held.at(point.theta)  # all that it gained was the room left for rounding
            second = self.joint.minimize(held, moved, tol, 50)
            gain, point = point.value - second.point.value, second.point
            is_still = not second.iterations or gain <= 100 * objective.value_rounding(point)
            optimality = max(first.optimality, second.optimality)
            converged = is_still and first.converged and second.converged
            outcome = Outcome(point, turn, optimality, converged, None, first.trouble)
            outcome = outcome._replace(on_boundary=first.on_boundary, escape=second.escape)
            if is_still or first.trouble:
                break
        return outcome
