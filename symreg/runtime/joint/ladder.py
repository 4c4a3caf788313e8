"""Starts for a penalized fit, which can have an optimum for each size of its scale.

A large scale lets the penalty hold the coefficients small, which keeps the scale large; and the
reverse. With the parameters held there is no such loop, so that path passes near every optimum.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.joint.minimizer import Minimizer, better
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.objective import LossAt, Objective, Outcome, Point, Solver
from symreg.runtime.path import default_lams

RUNGS = 2.5 ** -np.arange(1, 16)  # shares of the top λ


class Ladder:
    def __init__(self, minimizer: Minimizer, point: Point, top: float) -> None:
        self.minimizer = minimizer
        self.rungs = [] if minimizer.method.is_convex else list(self._rungs(point, top))

    def _rungs(self, point: Point, top: float) -> Iterator[Point]:
        """Rough fits of z at falling λs, each with the parameters that suit it."""
        problem, objective = self.minimizer.problem, self.minimizer.problem.objective
        data, held = objective.data, objective.holding(0).at_strength(top)
        single, gain = problem.in_z(objective, point.theta), 0.0
        found = single.at(problem.part_in_z(single, point.theta))
        in_z = problem.model.method.solver(len(RUNGS))
        for lam in top * RUNGS:
            at_lam = single.at_strength(lam)
            found = in_z.minimize(at_lam, at_lam.point(found.theta, found.loss), 1e-3, 50).point
            rung = held.at(problem.with_z(single, point.theta, found.theta))
            is_saturated = min(single.data.size, 2 * np.count_nonzero(found.theta)) >= data.count
            if is_saturated or not rung.is_finite:
                return
            rung = self.minimizer.method.solver(held, 1).minimize(held, rung, 1e-3, 8).point
            yield rung
            before, gain, point = gain, point.loss.value - rung.loss.value, rung
            if gain < min(before, 0.01 * objective.unit):
                return

    def rival_of(self, objective: JointObjective, point: Point) -> int | None:
        """The rung that is likeliest to lead lower than the point at this λ, if any may."""
        points, unit = (point, *self.rungs), objective.unit
        values = np.array([objective.point(each.theta, each.loss).value for each in points])
        # A rung is only near its optimum, so one that is far from the point gets a head start.
        values -= [
            0.03 * unit * (abs(e.loss.value - point.loss.value) > 0.2 * unit) for e in points
        ]
        lowest = int(np.argmin(values))
        return lowest - 1 if values[lowest] < values[0] - 1e-8 * unit else None

    def improve(self, objective: JointObjective, outcome: Outcome, solver: Solver) -> Outcome:
        while (index := self.rival_of(objective, outcome.point)) is not None:
            start = objective.point(self.rungs[index].theta, self.rungs[index].loss)
            if (other := self.minimizer.minimize(objective, start, solver)).converged:
                return better(objective, outcome, other.after(outcome.iterations))
            del self.rungs[index:]  # these lead to an exact fit, which is no optimum
        return outcome


def lams_for(objective: JointObjective, point: Any, score: int, count: int) -> Array:
    """The default λs for one score's coefficients, with the other scores as the point has them."""
    penalty = objective.penalty.for_rows(objective.data.rows.m)
    plain = Objective(objective.data, objective.loss, penalty, False)
    own = point.loss.gradient * (objective.data.score == score)
    loss = LossAt(point.loss.value, own, point.loss.slopes[score], point.loss.curvatures[score])
    return default_lams(plain, point._replace(loss=loss), count)
