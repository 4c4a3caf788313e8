"""From an objective to a Result."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.objective import Factored, Objective, Outcome, Point, Solver, relative
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning, Result
from symreg.runtime.start import StartInside, constant_start, first_point

REACHED = "Reached the optimum."
REACHED_LOCALLY = "Reached a local optimum; J is not proved convex, so a better one may exist."


class Method(NamedTuple):
    """The algorithms that a model's derived facts call for."""

    solver: Callable[[int], Solver]  # for so many fits
    quick_start: Callable[..., Point | None] | None = None
    start_inside: StartInside | None = None
    refine: Callable[[Objective, Array, Factored, float], Array] | None = None
    batch: Callable[[], Callable[..., Result | Point]] | None = None  # solves many λs at once


def fit_objective(
    objective: Objective, method: Method, start: Array | None, tol: float, limit: int
) -> Result:
    theta, goal, point = constant_start(objective), tol, None
    if start is not None:
        point = first_point(objective, objective.layout.centred(start), method.start_inside)
    elif method.quick_start:
        point = method.quick_start(objective, theta, method.solver, tol)
    if point is None:
        point = first_point(objective, theta, method.start_inside)
        goal = stricter(objective, point, tol)
    outcome = method.solver(1).minimize(objective, point, goal, limit)
    return report(objective, method, outcome, tol, limit)


def stricter(objective: Objective, constant: Point, tol: float) -> float:
    """Beside one huge label every other slope looks small, so a fit must also gain on its start."""
    slopes = np.abs(constant.loss.gradient) / objective.layout.scale
    return min(tol, max(1e3 * tol * relative(slopes.max(), constant.loss.slope), 1e-15))


def report(
    objective: Objective, method: Method, outcome: Outcome, tol: float, limit: int
) -> Result:
    point, iterations, optimality, converged, hessian, complaint, touching, *_ = outcome
    converged |= iterations < limit and not complaint and optimality <= min(tol, 1e-14)
    theta, layout, is_local = point.theta, objective.layout, not objective.is_convex
    has_full_rank = hessian and hessian.condition < 1e10 and layout.live[1:].all()
    if not converged and not complaint:
        complaint = why_unconverged(outcome, tol, limit)
    elif converged and not objective.penalty.is_active and not has_full_rank:
        theta, complaint = smallest_solution(objective.data, theta)
    theta = layout.centred(theta, -1)
    if converged and method.refine and hessian:
        theta = method.refine(objective, theta, hessian, tol)
    if complaint:
        warnings.warn(complaint, FitWarning, stacklevel=8)
    message = complaint or (REACHED_LOCALLY if is_local else REACHED)
    if on_boundary := bool(converged and touching):
        rows = f"{touching} row" + "s" * (touching > 1)
        message += f" It is on the boundary of the domain, {objective.loss.domain}, for {rows}."
    facts = bool(converged), iterations, optimality, message, is_local, on_boundary
    likelihood = log_likelihood(objective, point.loss.value)
    return Result(theta, objective.penalty.strength, float(point.value), *facts, likelihood)


def why_unconverged(outcome: Outcome, tol: float, limit: int) -> str:
    cause = f"it reached the iteration limit, max_iter = {limit}"
    cause = cause if outcome.iterations >= limit else "no step lowers J any further"
    state = f"optimality is {outcome.optimality:.1e} and tol is {tol:g}"
    return f"The fit did not converge: {cause}; {state}."


def log_likelihood(objective: Objective, mean_loss: Any) -> float | None:
    total = objective.loss.log_likelihood
    return None if total is None else total(objective.data.rows, float(mean_loss))
