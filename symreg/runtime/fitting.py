"""From an objective to a Result."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import checked_theta
from symreg.runtime.objective import Factored, Objective, Outcome, Point, Solver
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning, Result
from symreg.runtime.start import constant_start

REACHED = "Reached the optimum."


class NotFinite(ValueError):
    """J or its gradient is not, at the first point. A NaN in X would explain that."""


class Method(NamedTuple):
    """The algorithms that a model's derived facts call for."""

    solver: Callable[[int], Solver]  # for so many fits
    quick_start: Callable[..., Point | None] | None = None
    start_inside: Callable[[Objective, Array], Array | None] | None = None  # the loss's domain
    refine: Callable[[Objective, Array, Factored, float], Array] | None = None
    batch: Callable[[], Callable[..., Point | None]] | None = None  # solves many λs at once


def fit_objective(
    objective: Objective, method: Method, start: Any, tol: float, max_iter: int
) -> Result:
    point, goal = None, tol
    if start is not None:
        theta = objective.layout.centred(checked_theta("start", start, objective.data.size))
        point = first_point(objective, method, theta)
    else:
        theta = constant_start(objective)
        point = method.quick_start and method.quick_start(objective, theta, method.solver, tol)
    if point is None:
        point = first_point(objective, method, theta)
        # Beside one huge label every other slope looks small, so the fit must also gain on its start.
        optimality = point.optimality
        goal = max(tol * min(1.0, 1e3 * optimality), 1e-18) if optimality else tol
    outcome = method.solver(1).minimize(objective, point, min(goal, tol), max_iter)
    return report(objective, method, outcome, tol, max_iter)


def first_point(objective: Objective, method: Method, theta: Array) -> Point:
    point, layout = objective.at(theta), objective.layout
    if abs(point.value) < np.inf and not point.is_finite:  # a row sits where its slope is infinite
        point = objective.at(theta + 1e-3 * (1 + abs(theta[0])) * layout.live / layout.scale)
    if (
        not point.is_finite
        and method.start_inside
        and (inside := method.start_inside(objective, theta)) is not None
    ):
        point = objective.at(inside)
    if point.is_finite and np.isfinite(point.loss.gradient).all():
        return point
    loss = objective.loss
    if loss.domain:
        z, y = (
            objective.data.by_row(lambda block: objective.terms(block, theta).z),
            objective.data.rows.y,
        )
        for row in np.flatnonzero(~np.isfinite(loss.values(z, y)))[:1]:
            where = f"y = {y[row]:g} and z = {z[row]:g}, where the fit begins"
            raise NotFinite(f"the loss is not finite at {where}. Its domain is {loss.domain}")
    raise NotFinite("J is not finite where the fit begins; rescale y, or pass another `start`")


def report(
    objective: Objective, method: Method, outcome: Outcome, tol: float, max_iter: int
) -> Result:
    theta, complaint, hessian = outcome.point.theta, outcome.trouble, outcome.hessian
    has_full_rank = hessian and hessian.condition < 1e10 and objective.layout.live[1:].all()
    if not outcome.converged and not complaint:
        limit = f"it reached the iteration limit, max_iter = {max_iter}"
        cause = limit if outcome.iterations >= max_iter else "no step lowers J any further"
        state = f"optimality is {outcome.optimality:.1e} and tol is {tol:g}"
        complaint = f"The fit did not converge: {cause}; {state}."
    elif outcome.converged and not objective.penalty.is_active and not has_full_rank:
        theta, complaint = smallest_solution(objective.data, theta)
    theta = objective.layout.centred(theta, -1)
    if outcome.converged and method.refine and hessian:
        theta = method.refine(objective, theta, hessian, tol)
    if complaint:
        warnings.warn(complaint, FitWarning, stacklevel=6)
    local = "Reached a local optimum; J is not proved convex, so a better one may exist."
    message = complaint or (REACHED if objective.is_convex else local)
    if on_boundary := bool(outcome.converged and outcome.on_boundary):
        rows = f"{outcome.on_boundary} row" + "s" * (outcome.on_boundary > 1)
        message += (
            f" It is on the boundary of the loss's domain, for {rows}: {objective.loss.domain}."
        )
    lam = objective.penalty.lam
    return Result(
        theta,
        None if lam is None else float(lam),
        float(outcome.point.value),
        bool(outcome.converged),
        outcome.iterations,
        outcome.optimality,
        message,
        not objective.is_convex,
        on_boundary,
    )
