"""What a fit in several scores may run into: an end of a range, or a J with no lower bound."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.data import Block
from symreg.runtime.joint.newton import Escape
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.objective import Outcome


def heading(objective: JointObjective, score: int, direction: float) -> str:
    parameter = objective.joint.fitted[score - 1]
    end = parameter.end(direction)
    words = {np.inf: "infinity", -np.inf: "minus infinity"}
    return f"{parameter.name} goes to {words.get(end, format(end, 'g'))}"


def drifts(objective: JointObjective, theta: Array) -> Array:
    """How far each parameter's intercept is from its default, on a logarithmic scale."""
    defaults = [0, *(p.score(np.float64(p.default)) for p in objective.joint.fitted)]
    moves = theta[: len(defaults)] - defaults
    return np.where(objective.is_linked, moves, np.arcsinh(moves))


def why_unbounded(objective: JointObjective, first: Any, point: Any) -> str:
    """A scale has collapsed once rounding a row's score would change its loss."""

    def sharpness(block: Block) -> float:
        _, _, slopes, curvatures = objective.terms(block, point.theta)
        return max(curvatures[0].max(), np.abs(slopes[0]).max() ** 2 / objective.unit)

    data, moves = objective.data, drifts(objective, point.theta)
    sharpest, rounding = max(data.each(sharpness)), EPSILON * objective.sizes(point.theta)[0]
    at_first = abs(first.loss.curvatures[0]) + first.loss.slopes[0] ** 2 / objective.unit
    has_collapsed = sharpest * rounding**2 > 1e-4 * objective.unit or sharpest > 1e60 * at_first > 0
    has_run_off = (np.abs(moves) > 150) & ~objective.is_at_edge(point)
    has_run_off[data.by_row] = False
    if not (has_collapsed and objective.loss.log_likelihood) and not has_run_off.any():
        return ""
    changes = np.array([0, *(_farthest(objective, point.theta, k) for k in range(1, data.scores))])
    score = int(np.argmax(np.abs(changes)))
    what = (
        "the likelihood is unbounded" if objective.loss.log_likelihood else "J is unbounded below"
    )
    where = " on some rows" * (score in data.by_row)
    cause = " The model fits some rows exactly." * bool(has_collapsed)
    return (
        f"There is no optimum: {what} as {heading(objective, score, changes[score])}{where}.{cause}"
    )


def _farthest(objective: JointObjective, theta: Array, score: int) -> float:
    """The largest drift in any row."""
    table, drift = objective.data.table, drifts(objective, theta)[score]
    if score not in objective.data.by_row:
        return drift
    by_row = table.scores(objective.data.stacked(theta)[score]) - theta[score] + drift
    return by_row[np.argmax(np.abs(by_row))]


def escapes(objective: JointObjective, outcome: Outcome) -> Iterator[Escape]:
    """The scores that have gone, or go on going, toward an end of their range."""
    moves = drifts(objective, outcome.point.theta)
    for score in np.flatnonzero(objective.is_at_edge(outcome.point)):
        gradient = outcome.point.loss.gradient[score]
        yield Escape(int(score), -gradient if abs(gradient) > 1e-200 else moves[score], "")
    yield from outcome.escape[0] if outcome.escape else ()


def why_no_optimum(objective: JointObjective, found: list[Escape]) -> str:
    """If z runs away too, there are no limiting coefficients to report."""
    in_z = next((escape for escape in found if not escape.score), None)
    if in_z is None:
        return ""
    growth = f"coefficients grow without bound, in {in_z.columns}"
    growth = growth if in_z.columns else "the intercept grows without bound"
    others = (heading(objective, each.score, each.direction) for each in found if each.score)
    return f"The fit found no optimum: J keeps falling as {' and '.join([*others, growth])}."


def edge_notice(objective: JointObjective, escape: Escape) -> str:
    course = heading(objective, escape.score, escape.direction)
    if not escape.columns:
        return f"J is lowest in the limit as {course}, the edge of its range; this is that limit."
    return (
        f"J is lowest in the limit as {course} on some rows, so its coefficients in "
        f"{escape.columns} are not finite; the rest is that limit."
    )
