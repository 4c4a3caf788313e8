"""Where a fit begins."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.curvature import levels_for, sample_size
from symreg.runtime.objective import Objective, Point, Solver


def constant_start(objective: Objective) -> Array:
    """Roughly the best intercept."""
    loss, rows = objective.loss, objective.data.rows
    shift = 0.0 if rows.offset is None else rows.offset.mean()
    if loss.inverse_link:
        total = rows.y.sum() if rows.weights is None else rows.y @ rows.weights
        score = loss.inverse_link(np.array([total / len(rows.y)]), *loss.parameters)[0]
        if np.isfinite(score):
            return objective.layout.constant(score - shift)
    y = np.sort(rows.y[:: len(rows.y) // 256 + 1])
    guesses = np.array([y[len(y) // 2], y.mean(), np.log(np.abs(y).mean()), 0, 1, -1])
    losses = loss.value(*np.broadcast_arrays(guesses[:, None], y), *loss.parameters).sum(axis=1)
    # A huge label can swamp the sums, and then the median, which comes first, wins the tie.
    losses = np.where(np.isfinite(losses) & np.isfinite(guesses), losses, np.inf)
    best = np.argmax(losses <= losses.min() + 1e-12 * abs(losses.min()))
    return objective.layout.constant(guesses[best] - shift)


def sample_start(
    objective: Objective, theta: Array, solver: Callable[[int], Solver], tol: float
) -> Point | None:
    """The optimum for a sample of the rows, if there are many and it suits them all."""
    data = objective.data
    if (
        not data.costs.rough_row
        or data.costs.step < 1e6
        or (count := sample_size(data)) < 30 * data.size
    ):
        return None
    if objective.loss.is_quadratic and not levels_for(objective, tol, 1)[0].error > 1e-6:
        return None  # one step solves it anyway
    sample = objective.on(data.sample(count))
    first = sample.at(theta)
    if not (first.is_finite and np.isfinite(first.gradient).all()):
        return None
    outcome = solver(1).minimize(sample, first, 0.01, 6)
    if not outcome.optimality <= 0.02 or outcome.trouble:
        return None
    point = objective.at(outcome.point.theta)
    # The sample may have missed something, and then the other rows tell a different story.
    agrees = point.loss.slope < 1.5 * outcome.point.loss.slope and point.value < first.value
    return point if agrees and np.isfinite(point.gradient).all() else None
