"""One fit in several scores."""

from functools import partial
from itertools import islice
from typing import Any

from symreg.runtime.joint.ladder import Ladder, lams_for
from symreg.runtime.joint.limits import escapes
from symreg.runtime.joint.minimizer import Minimizer, better
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.profile import second_look
from symreg.runtime.joint.report import joint_report
from symreg.runtime.joint.search import ranked_starts
from symreg.runtime.joint.start import start_points
from symreg.runtime.objective import Outcome, Point
from symreg.runtime.result import Result


def fit_jointly(minimizer: Minimizer, start: Point | None) -> Result:
    objective = minimizer.problem.objective
    outcome = minimizer.descend(objective, start, start) if start else without_start(minimizer)
    solver = minimizer.method.solver(objective, 1)
    if objective.penalty.is_active and outcome.converged and not start:
        top = min(objective.penalty.lam, lams_for(objective, outcome.point, 0, 1)[0])
        outcome = Ladder(minimizer, outcome.point, top).improve(objective, outcome, solver)
    again = partial(minimizer.minimize, objective, solver=solver)
    return joint_report(minimizer, objective, *second_look(objective, outcome, again))


def without_start(minimizer: Minimizer) -> Outcome:
    """From one guess, or from several if the model or that one's outcome gives cause."""
    objective, method = minimizer.problem.objective, minimizer.method
    if method.is_rugged and (found := searched(minimizer)):
        return found
    outcome = minimizer.descend(objective, *start_points(objective))
    if method.is_convex or method.is_rugged or is_clear(objective, outcome):
        return outcome
    return better(objective, outcome, searched(minimizer) or outcome)


def searched(minimizer: Minimizer) -> Outcome | None:
    """The best to converge: a mixture's likelihood is unbounded, but has a useful optimum too."""
    objective, is_rugged, outcomes = minimizer.problem.objective, minimizer.method.is_rugged, []
    for points in islice(ranked_starts(minimizer, objective), 5 if is_rugged else 1):
        outcomes.append(minimizer.descend(objective, *points))
        if is_clear(objective, outcomes[-1]):
            break
    return min(outcomes, key=lambda each: (not each.converged, each.point.value), default=None)


def is_clear(objective: JointObjective, outcome: Outcome) -> bool:
    """Whether it converged with every parameter off the plateau that leads to an edge."""
    loss: Any = outcome.point.loss
    is_felt = (loss.slopes * objective.reach(outcome.point.theta))[1:].min() > 1e-3 * objective.unit
    return outcome.converged and is_felt and not any(escapes(objective, outcome))
