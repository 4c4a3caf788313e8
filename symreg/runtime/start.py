"""Where a fit begins."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.curvature import levels_for, sample_size
from symreg.runtime.objective import Objective, Point, Solver
from symreg.runtime.rank import refuse_swamped_columns

StartInside = Callable[[Objective, Array], Point]  # the loss's domain


def likely_scores(y: Array) -> Array:
    return np.array([np.sort(y)[len(y) // 2], y.mean(), np.log(np.abs(y).mean()), 0, 1, -1])


def constant_start(objective: Objective) -> Array:
    """Roughly the best intercept."""
    loss, rows = objective.loss, objective.data.rows
    total, score = rows.y.sum() if rows.weights is None else rows.y @ rows.weights, np.nan
    if loss.inverse_link:
        score = loss.inverse_link(np.array([total / len(rows.y)]), *rows.parameters)[0]
    if not abs(score) < np.inf:
        few = rows.take(slice(0, None, len(rows.y) // 256 + 1))
        guesses = likely_scores(few.y)
        losses = loss.value(*np.broadcast_arrays(guesses[:, None], few.y), *few.parameters).sum(1)
        losses[~np.isfinite(losses + guesses)] = np.inf
        # A huge label can swamp the sums, and then the median, which comes first, wins the tie.
        score = guesses[np.argmax(losses <= losses.min() + 1e-12 * abs(losses.min()))]
    return objective.layout.constant(score - (0 if rows.offset is None else rows.offset.mean()))


def first_point(objective: Objective, theta: Array, start_inside: StartInside | None) -> Point:
    point, layout, loss = objective.at(theta), objective.layout, objective.loss
    if abs(point.value) < np.inf and not point.is_finite:  # a row sits where its slope is infinite
        point = objective.at(theta + 1e-3 * (1 + abs(theta[0])) * layout.live / layout.scale)
    if not point.is_finite and start_inside:
        point = start_inside(objective, theta)
    if point.is_finite and (largest := point.violations.max()) < np.inf:
        if largest > 1e6 * point.loss.slope:
            refuse_swamped_columns(objective, point)
        return point
    z, y = objective.row_terms(theta, "z"), objective.data.rows.y
    for row in np.flatnonzero(~np.isfinite(loss.values(z, objective.data.rows)))[
        : bool(loss.domain)
    ]:
        where = f"y = {y[row]:g} and z = {z[row]:g}, where the fit begins"
        raise FloatingPointError(f"the loss is not finite at {where}. Its domain is {loss.domain}")
    raise FloatingPointError("J is not finite where the fit begins; rescale y, or pass a `start`")


def sample_start(
    objective: Objective, theta: Array, solver: Callable[[int], Solver], tol: float
) -> Point | None:
    """The optimum for a sample of the rows, if there are many and it suits them all."""
    data, count = objective.data, sample_size(objective.data)
    if not data.costs.rough_row or data.costs.step < 1e6 or count < 30 * data.size:
        return None
    if objective.loss.is_quadratic and levels_for(objective, tol, 1)[0].error < 1e-6:
        return None  # one step solves it anyway
    first = (sample := objective.on(data.sample(count))).at(theta)
    if not np.isfinite(first.gradient).all():
        return None
    if (outcome := solver(1).minimize(sample, first, 0.01, 6)).trouble or outcome.optimality > 0.02:
        return None
    point = objective.at(outcome.point.theta)
    # The sample may have missed something, and then the other rows tell a different story.
    agrees = point.loss.slope < 1.5 * outcome.point.loss.slope and point.value < first.value
    return point if agrees and np.isfinite(point.gradient).all() else None
