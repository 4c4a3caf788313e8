"""A second look where J is all but flat in a parameter, once the rest may follow it."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.objective import Outcome, Point

FLAT = 1e3  # times the variance that the parameter would have if it were fitted alone
SAME = 1e-12  # of the loss's unit


def profiled(objective: JointObjective, point: Point, score: int, direction: int) -> Outcome:
    """The lowest J with the parameter moved that way, and held there."""
    held, theta = objective.holding(score), point.theta.copy()
    theta[score] += direction * 0.7 * objective.reach(theta)[score]
    if not (start := held.at(theta)).is_finite:
        return Outcome(start, 0, np.inf, False)
    return JointNewton(held).minimize(held, start, 1e-9, 50)


def second_look(
    objective: JointObjective, outcome: Outcome, minimize: Callable[[Point], Outcome]
) -> tuple[Outcome, list[int]]:
    """The best outcome, and the scores whose parameters the data leave undetermined.

    Slopes also vanish at an inflection, as where a skew normal's shape is zero.
    """
    if not (outcome.converged and outcome.escape) or objective.loss.kinks:
        return outcome, []
    inflation = (outcome.escape.inflation + 0 * outcome.point.theta)[: objective.data.scores]
    is_flat, undetermined = (inflation > FLAT) & ~objective.is_at_edge(outcome.point), []
    is_flat[[0, *(escape.score for escape in outcome.escape.escapes)]] = False
    for score in np.flatnonzero(is_flat).tolist():
        point = outcome.point
        blur = SAME * objective.unit + 100 * objective.value_rounding(point)
        sides = [profiled(objective, point, score, direction) for direction in (-1, 1)]
        if any(side.converged and abs(side.point.value - point.value) <= blur for side in sides):
            undetermined.append(score)
            continue
        for side in (side for side in sides if side.point.is_finite):
            other = minimize(objective.point(side.point.theta, side.point.loss))
            if other.converged and other.point.value < point.value - blur:
                used = outcome.iterations + side.iterations
                return second_look(objective, other.after(used), minimize)
    return outcome, undetermined
