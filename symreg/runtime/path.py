"""Fits at a falling sequence of λs, each from the one before."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.fitting import REACHED, Method, first_point, report
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.result import Result
from symreg.runtime.start import constant_start


def fit_path(
    objective: Objective, method: Method, lams: Array | None, count: int, tol: float, max_iter: int
) -> list[Result]:
    point = first_point(objective, method, constant_start(objective))
    if lams is None:
        point = best_constant(objective, method, point)
        lams = default_lams(objective, point, count)
    solver, batch = method.solver(len(lams)), method.batch and method.batch()
    results: list[Result] = []
    trail = [(np.inf, point)]
    while len(results) < len(lams):
        left = lams[len(results) :]
        stack = (
            batch(objective, trail, left[left > 0], tol)
            if batch and len(lams) > 4 and left[0] > 0
            else None
        )
        solved = solved_results(objective, stack, left, tol) if stack else [None]
        for k, (lam, result) in enumerate(zip(left, solved, strict=False)):
            if result and k < len(solved) - 2 and solved[k + 1]:
                results.append(result)
                continue
            at_lam = objective.at_strength(lam)
            point = at_lam.point(trail[-1][1].theta, trail[-1][1].loss)
            if stack:
                guess = at_lam.point(stack.theta[k], LossAt(*(field[k] for field in stack.loss)))
                point = guess if result or guess.value < point.value else point
            if not result:
                outcome = solver.minimize(at_lam, point, tol, max_iter)
                result = report(at_lam, method, outcome, tol, max_iter)
                point = (
                    outcome.point if outcome.optimality < np.inf and not outcome.trouble else point
                )
            results.append(result)
            trail = [trail[-1], (lam, point)]
    return results


def solved_results(
    objective: Objective, stack: Point, lams: Array, tol: float
) -> list[Result | None]:
    """A Result for each theta of the stack that is optimal."""
    lams = lams[: len(stack.theta)]
    violations = stack.violations.max(axis=1)
    optimalities = (np.maximum(violations, 0) / stack.loss.slope).tolist()
    rows = zip(
        objective.layout.centred(stack.theta, -1),
        lams.tolist(),
        stack.value.tolist(),
        optimalities,
        strict=True,
    )
    return [
        Result(theta, lam, value, True, 1, optimality, REACHED, False, False)
        if optimality <= tol
        else None
        for theta, lam, value, optimality in rows
    ]


def best_constant(objective: Objective, method: Method, point: Point) -> Point:
    alone = objective.on(objective.data.select(np.zeros(1, int)))
    first = alone.at(point.theta[:1])
    if point.theta[COEFFICIENTS].any():  # no constant lies in the domain
        return point
    outcome = method.solver(1).minimize(alone, first, 1e-12, 200)
    point = objective.at(objective.layout.constant(outcome.point.theta[0]))
    if outcome.slopes is None:
        return point
    gradient = objective.data.correlate(outcome.slopes) / objective.data.count
    return point._replace(loss=point.loss._replace(gradient=gradient))


def default_lams(objective: Objective, point: Point, count: int) -> Array:
    """From where the coefficients are all zero, or nearly so, to where the penalty barely acts."""
    data, loss, unit = objective.data, objective.loss, objective.penalty.at(np.float64(1))
    gradient, scale = point.loss.gradient[COEFFICIENTS], data.layout.scale[COEFFICIENTS]
    _, (_, left, right), (_, _, bend) = unit.terms(np.array([0, -1e-300, 1e-300]))
    if -np.inf < left < -1e-100 and 1e-100 < right < np.inf:
        top = np.max(np.maximum(gradient / -left, -gradient / right), initial=0) * (1 + 1e-9) or 1.0
        return top * np.logspace(0, -3 if data.count > data.size else -2, count)
    variances, curvature = scale[data.layout.live[COEFFICIENTS]] ** 2, abs(point.loss.curvature)
    if loss.kinks or loss.is_residual:
        curvature = max(curvature, point.loss.slope / (np.std(data.rows.y) or 1.0))
    if not len(variances) or not gradient.any():
        return np.logspace(3, -3, count)
    if not 0 < bend < np.inf:  # no curvature to compare, so compare values at a likely theta
        theta = np.abs(gradient / scale**2).max() / (curvature or 1.0)
        bend = abs(unit.terms(np.array([0, theta])).values[1]) / theta**2 or 1.0
    return (
        (curvature or 1.0)
        / bend
        * np.geomspace(100 * variances.max(), 1e-4 * variances.min(), count)
    )
