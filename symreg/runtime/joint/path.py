"""Fits in several scores at a falling sequence of λs."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.joint.ladder import Ladder, lams_for
from symreg.runtime.joint.limits import escapes
from symreg.runtime.joint.minimizer import Minimizer, better
from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.report import joint_report
from symreg.runtime.joint.search import ranked_starts
from symreg.runtime.joint.start import first_joint_point
from symreg.runtime.objective import Outcome, Point, Solver
from symreg.runtime.result import Result


def joint_path(minimizer: Minimizer, lams: Array | None, count: int) -> list[Result]:
    objective, results = minimizer.problem.objective, list[Result]()
    is_rugged = minimizer.method.is_rugged
    points = next(ranked_starts(minimizer, objective.at_strength(0.0)), None) if is_rugged else None
    first = objective.at(points[0].theta) if points else first_joint_point(objective, None)
    point = best_joint_constant(objective, minimizer.begin(objective, first, first))
    ladder = Ladder(minimizer, point, lams_for(objective, point, 0, 1)[0])
    ladder.rungs += points[1:] if points else ()
    lams = joint_lams(objective, ladder, point, count) if lams is None else lams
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


def joint_lams(objective: JointObjective, ladder: Ladder, constant: Point, count: int) -> Array:
    """They span every score's own, which differ as the scores' units do."""
    ends = np.array([lams_for(objective, constant, score, 2) for score in objective.data.by_row])
    for factor in 1.2 ** np.arange(400):  # a sparse path begins where the constant fit is the best
        at_lam = objective.at_strength(ends[0, 0] * factor)
        if not at_lam.penalty.kinks or ladder.rival_of(at_lam, constant) is None:
            ends[0] *= factor
            break
    return np.geomspace(ends.max(), ends.min(), count)


def follow(minimizer: Minimizer, objective: JointObjective, last: Point, solver: Solver) -> Outcome:
    """No slope leads back from an edge, so there the parameters also start afresh."""
    outcome = minimizer.minimize(objective, objective.point(last.theta, last.loss), solver)
    if not any(escapes(objective, outcome)):
        return outcome
    theta = np.where(objective.data.score == 0, outcome.point.theta, minimizer.first.theta)
    if not (start := objective.at(theta)).is_finite:
        return outcome
    return better(objective, outcome, minimizer.minimize(objective, start, solver))
