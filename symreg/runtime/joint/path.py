"""Fits in several scores at a falling sequence of λs."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.joint.ladder import Ladder, joint_lams
from symreg.runtime.joint.limits import escapes
from symreg.runtime.joint.minimizer import Minimizer, better
from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.report import joint_report
from symreg.runtime.joint.search import best_of_starts
from symreg.runtime.joint.start import first_joint_point
from symreg.runtime.objective import Outcome, Point, Solver
from symreg.runtime.result import Result


def joint_path(minimizer: Minimizer, lams: Array | None, count: int) -> list[Result]:
    objective, results = minimizer.problem.objective, list[Result]()
    is_rugged = minimizer.method.is_rugged
    points = best_of_starts(objective.at_strength(0.0)) if is_rugged else None
    first = objective.at(points[0].theta) if points else first_joint_point(objective, None)
    point = best_joint_constant(objective, minimizer.begin(objective, first, first))
    default = joint_lams(objective, point, count)
    ladder = Ladder(minimizer, point, default[0])
    ladder.rungs += points[1:] if points else ()
    lams = default * lift(objective, ladder, point, default[0]) if lams is None else lams
    solver, outcome = minimizer.method.solver(objective, len(lams)), None
    for lam in lams:
        at_lam = objective.at_strength(lam)
        if outcome and outcome.trouble:  # a weaker penalty holds nothing back either
            last = outcome.point
            outcome = outcome._replace(point=at_lam.point(last.theta, last.loss), iterations=0)
        else:
            outcome = ladder.improve(at_lam, follow(minimizer, at_lam, point, solver), solver)
        results.append(joint_report(minimizer, at_lam, outcome))
        point = outcome.point if outcome.converged else point
    return results


def best_joint_constant(objective: JointObjective, point: Point) -> Point:
    alone = objective.on(objective.data.select(np.arange(objective.data.scores)))
    alone = alone.holding(0) if objective.loss.kinks else alone
    start = alone.at(point.theta[: alone.data.size])
    outcome = JointNewton(alone).minimize(alone, start, 1e-12, 200)
    return objective.at(objective.data.constant(outcome.point.theta))


def lift(objective: JointObjective, ladder: Ladder, constant: Point, top: float) -> float:
    """The factor on the λs by which a sparse path begins where the constant fit is the best."""
    for factor in 1.2 ** np.arange(400):
        at_lam = objective.at_strength(top * factor)
        if not at_lam.penalty.kinks or ladder.lower_than(at_lam, constant) is None:
            return factor
    return 1.0


def follow(minimizer: Minimizer, objective: JointObjective, last: Point, solver: Solver) -> Outcome:
    """No slope leads back from an edge, so there the parameters also start afresh."""
    outcome = minimizer.minimize(objective, objective.point(last.theta, last.loss), solver)
    if not any(escapes(objective, outcome)):
        return outcome
    theta = np.where(objective.data.score == 0, outcome.point.theta, minimizer.first.theta)
    if not (start := objective.at(theta)).is_finite:
        return outcome
    return better(objective, outcome, minimizer.minimize(objective, start, solver))
