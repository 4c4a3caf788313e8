"""From an outcome in several scores to a Result."""

import warnings
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.fitting import REACHED, REACHED_LOCALLY, log_likelihood, why_unconverged
from symreg.runtime.joint.limits import edge_notice, escapes, why_stopped
from symreg.runtime.joint.minimizer import Minimizer
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.problem import Problem
from symreg.runtime.objective import Outcome
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning, Result


def joint_report(
    minimizer: Minimizer, objective: JointObjective, outcome: Outcome, loose: Any = ()
) -> Result:
    """`loose` has the scores whose parameters the data do not determine."""
    data, point, converged = objective.data, outcome.point, outcome.converged
    found = list(escapes(objective, outcome))
    theta = data.centred(point.theta, -1)
    notices = [edge_notice(objective, escape) for escape in found]
    if not converged:
        reason = outcome.trouble or why_stopped(objective, outcome)
        notices = [reason or why_unconverged(outcome, minimizer.tol, minimizer.limit)]
    elif not objective.penalty.is_active:
        theta, complaint = determined(minimizer.problem, outcome)
        notices += [complaint] * bool(complaint)
    if names := " and ".join(objective.joint.fitted[score - 1].name for score in loose):
        notices.append(f"The data do not determine {names}: other values fit equally well.")
    if minimizer.method.is_rugged and (found or not converged):
        notices.append("A `start` may lead to a better optimum.")
    is_local = not (minimizer.method.is_convex and objective.penalty.is_convex)
    if message := " ".join(notices):
        warnings.warn(message, FitWarning, stacklevel=8)
    message = message or (REACHED_LOCALLY if is_local else REACHED)
    if touching := converged and outcome.on_boundary:
        message += f" It is on the boundary of the domain, {objective.loss.domain}."
    parameters, edges = fitted_values(objective, theta, found)
    facts = bool(converged), outcome.iterations, outcome.optimality, message, is_local
    return Result(
        theta[data.entries[0]],
        objective.penalty.strength,
        float(point.value),
        *facts,
        bool(found or touching),
        log_likelihood(objective, point.loss.value),
        parameters,
        edges,
        minimizer.problem.own_features,
    )


def determined(problem: Problem, outcome: Outcome) -> tuple[Array, str]:
    """The smallest theta that gives the same scores, and a complaint if others fit as well."""
    objective, data, complaints = problem.objective, problem.objective.data, list[str]()
    theta = data.centred(outcome.point.theta, -1)
    inflation = outcome.escape.inflation if outcome.escape and not objective.loss.kinks else np.inf
    is_plain = data.size <= data.count and data.layout.live[1:].all() and np.max(inflation) < 1e8
    for score in () if is_plain else data.by_row:
        entries, part = data.entries[score], problem.table_of(score)
        smallest, complaint = smallest_solution(part, part.layout.centred(theta[entries]))
        theta[entries] = part.layout.centred(smallest, -1)
        name = f"The table of {objective.joint.fitted[score - 1].name}'s features" if score else "X"
        complaints += [complaint.replace("X", name, 1)] * bool(complaint)
    return theta, " ".join(complaints)


def fitted_values(objective: JointObjective, theta: Array, found: Any) -> tuple[Any, Any]:
    """A result's `parameters` and its `edges`."""
    data, parameters, edges = objective.data, dict[str, Any](), dict[str, Any]()
    escaped = {escape.score: escape for escape in found}
    for score, p in enumerate(objective.joint.fitted, 1):
        value = theta[data.entries[score]] if p.varies else float(p.value(theta[score]))
        parameters[p.name] = value
        if escape := escaped.get(score):
            edges[p.name] = value
            if not escape.columns:
                end = np.copysign(np.inf, escape.direction), *np.zeros(len(data.entries[score]) - 1)
                parameters[p.name] = np.array(end) if p.varies else p.end(escape.direction)
    return parameters, edges
