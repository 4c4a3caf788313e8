"""Fits at a falling sequence of λs, each from the one before."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Data
from symreg.runtime.fitting import Method, report, stricter
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.objective import Objective, Point
from symreg.runtime.penalty import Penalty
from symreg.runtime.result import Result
from symreg.runtime.start import constant_start, first_point


def fit_path(
    objective: Objective, method: Method, lams: Array | None, count: int, tol: float, limit: int
) -> list[Result]:
    point = first_point(objective, constant_start(objective), method.start_inside)
    is_default, goal = lams is None, stricter(objective, point, tol)
    if lams is None:
        lams = default_lams(objective, point := best_constant(objective, method, point), count)
    solver, results = method.solver(len(lams)), list[Result]()
    batch = method.batch() if method.batch and len(lams) > 4 else None
    for k, lam in enumerate(lams):
        is_new = lam and (k or not is_default)  # a default path starts with exact zeros
        found = batch(objective, point, lams[k:], goal) if batch and is_new else point
        if isinstance(found, Result):
            results.append(found)
            continue
        at_lam = objective.at_strength(lam)
        outcome = solver.minimize(at_lam, at_lam.point(found.theta, found.loss), goal, limit)
        results.append(report(at_lam, method, outcome, tol, limit))
        point = outcome.point if outcome.optimality < np.inf and not outcome.trouble else point
    return results


def best_constant(objective: Objective, method: Method, point: Point) -> Point:
    if point.theta[COEFFICIENTS].any():  # no constant lies in the domain
        return point
    data, alone = objective.data, objective.on(objective.data.select(np.zeros(1, int)))
    outcome = method.solver(1).minimize(alone, alone.at(point.theta[:1]), 1e-12, 200)
    point, slopes = objective.at(objective.layout.constant(outcome.point.theta[0])), outcome.slopes
    gradient = point.loss.gradient if slopes is None else data.correlate(slopes) / data.count
    return objective.point(point.theta, point.loss._replace(gradient=gradient))


def default_lams(objective: Objective, point: Point, count: int) -> Array:
    data, loss, curvature = objective.data, objective.loss, abs(point.loss.curvature)
    if loss.kinks or loss.is_residual or not curvature:
        curvature = max(curvature, point.loss.slope / (np.std(data.rows.y) or 1.0))
    return lams_from(data, objective.penalty, point.loss.gradient, curvature, count)


def lams_from(data: Data, penalty: Penalty, gradient: Array, curvature: Any, count: int) -> Array:
    """From where the coefficients are all zero, or nearly so, to where the penalty barely acts."""
    gradient, scale = gradient[COEFFICIENTS], data.layout.scale[COEFFICIENTS]
    unit = penalty.at(np.float64(1))
    _, (_, left, right), (_, _, ridge) = unit.terms(np.array([0, -1e-300, 1e-300]))
    if -np.inf < left < -1e-100 and 1e-100 < right < np.inf:
        top = np.max(np.maximum(gradient / -left, -gradient / right), initial=0) * (1 + 1e-9) or 1
        return top * np.logspace(0, -3 if data.count > data.size else -2, count)
    variances = scale[data.layout.live[COEFFICIENTS]] ** 2
    if not len(variances) or not gradient.any():
        return np.logspace(3, -3, count)
    if not 0 < ridge < np.inf:  # no curvature to compare, so compare values at a likely theta
        theta = np.abs(gradient / scale**2).max() / curvature
        ridge = abs(unit.terms(np.array([0, theta])).values[1]) / theta**2 or 1.0
    return curvature / ridge * np.geomspace(100 * variances.max(), 1e-4 * variances.min(), count)
