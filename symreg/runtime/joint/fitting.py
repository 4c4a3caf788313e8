"""One fit in several scores."""

from functools import partial

from symreg.runtime.joint.ladder import Ladder, joint_lams
from symreg.runtime.joint.limits import escapes
from symreg.runtime.joint.minimizer import Minimizer, better
from symreg.runtime.joint.profile import second_look
from symreg.runtime.joint.report import joint_report
from symreg.runtime.joint.search import best_of_starts
from symreg.runtime.joint.start import start_points
from symreg.runtime.objective import Outcome, Point
from symreg.runtime.result import Result


def fit_jointly(minimizer: Minimizer, start: Point | None) -> Result:
    objective = minimizer.problem.objective
    outcome = minimizer.descend(objective, start, start) if start else without_start(minimizer)
    solver = minimizer.method.solver(objective, 1)
    if objective.penalty.is_active and outcome.converged and not start:
        top = min(objective.penalty.lam, joint_lams(objective, outcome.point, 1)[0])
        outcome = Ladder(minimizer, outcome.point, top).improve(objective, outcome, solver)
    again = partial(minimizer.minimize, objective, solver=solver)
    return joint_report(minimizer, objective, *second_look(objective, outcome, again))


def without_start(minimizer: Minimizer) -> Outcome:
    """From one guess, or from several if the model or that one's outcome gives cause."""
    objective, method = minimizer.problem.objective, minimizer.method
    may_search = not (method.is_convex or objective.loss.kinks)
    if may_search and method.is_rugged and (points := best_of_starts(objective)):
        return minimizer.descend(objective, *points)
    outcome = minimizer.descend(objective, *start_points(objective))
    is_plain = outcome.converged and not any(escapes(objective, outcome))
    if is_plain or not may_search or not (points := best_of_starts(objective)):
        return outcome
    return better(objective, outcome, minimizer.descend(objective, *points))
