"""What a fit in several scores may run into: an end of a range, or a J with no lower bound."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.data import Block
from symreg.runtime.joint.newton import Escape
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.objective import Outcome, Point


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


def why_unbounded(objective: JointObjective, first: Point, outcome: Outcome) -> str:
    data, point = objective.data, outcome.point
    has_run_off = (np.abs(drifts(objective, point.theta)) > 150) & ~objective.is_at_edge(point)
    has_run_off[data.by_row] = False
    is_likelihood = objective.loss.log_likelihood is not None
    is_exact = is_likelihood and has_collapsed(objective, first, outcome)
    if not is_exact and not has_run_off.any():
        return ""
    changes = np.array([0, *(_farthest(objective, point.theta, k) for k in range(1, data.scores))])
    score = int(np.argmax(np.abs(changes)))
    what = "the likelihood is unbounded" if is_likelihood else "J is unbounded below"
    course = heading(objective, score, changes[score])
    if score in data.by_row:
        sizes = np.abs(point.theta) * data.layout.scale * (data.score == score)
        sizes[score] = 0
        columns = data.describe(sizes > 0.2 * sizes.max())
        course += " on some rows" + f" (through {columns})" * bool(columns)
    cause = ", because the model can fit rows exactly" * is_exact
    return f"There is no optimum: {what} as {course}{cause}."


def has_collapsed(objective: JointObjective, first: Point, outcome: Outcome) -> bool:
    """Whether the density has become a spike, on all rows or on some."""
    data, theta, weights = objective.data, outcome.point.theta, objective.data.rows.weights

    def sharpness(block: Block) -> Array:
        _, _, slopes, curvatures = objective.terms(block, theta)
        return np.maximum(curvatures[0], slopes[0] ** 2)

    sharp, rounding = data.table.by_row(sharpness), EPSILON * objective.sizes(theta)[0]
    at_first = sharpness_at(first)
    if sharp.max() * rounding**2 > 1e-4 or sharp.max() > 1e60 * at_first > 0:
        return True  # rounding a score would change the loss
    if outcome.converged or len(data.by_row) == 1:
        return False
    # Beside a spike on a few rows the Hessian loses the others, and steps stall before that.
    is_spike = sharp > 1e10 * min(np.median(sharp), at_first)
    slopes = objective.row_terms(theta, "slopes")[data.by_row[1:]][:, is_spike]
    total = is_spike.sum() if weights is None else weights[is_spike].sum()
    return bool(np.abs(slopes.sum(axis=1)).max() > 0.3 * total or 0 < is_spike.sum() <= 2)


def _farthest(objective: JointObjective, theta: Array, score: int) -> float:
    """The largest drift in any row."""
    table, drift = objective.data.table, drifts(objective, theta)[score]
    if score not in objective.data.by_row:
        return drift
    by_row = table.scores(objective.data.stacked(theta)[score]) - theta[score] + drift
    return by_row[np.argmax(np.abs(by_row))]


def why_stopped(objective: JointObjective, outcome: Outcome) -> str:
    """A varied parameter may split the rows between its two ends, until its value overflows."""
    for score in (score for score in objective.data.by_row if objective.is_linked[score]):
        if abs(_farthest(objective, outcome.point.theta, score)) > 300:
            name = objective.joint.fitted[score - 1].name
            return (
                f"The fit found no optimum: J kept falling as the coefficients of {name} grew, "
                "until it was at an end of its range on some rows. Give it fewer features, or a "
                "penalty."
            )
    return ""


def escapes(objective: JointObjective, outcome: Outcome) -> Iterator[Escape]:
    """The scores that have gone, or go on going, toward an end of their range."""
    if not outcome.converged:
        return
    for score in np.flatnonzero(objective.is_at_edge(outcome.point)).tolist():
        yield Escape(score, way_out(objective, outcome.point, score), "")
    yield from outcome.escape.escapes if outcome.escape else ()


def way_out(objective: JointObjective, point: Any, score: int) -> float:
    """Its sign is that of the direction in which J stays flat."""
    slope, curvature = point.loss.gradient[score], point.loss.curvatures[score]
    if abs(curvature - abs(slope)) < 0.1 * curvature:  # a true tail, and not rounding
        return -slope
    step = objective.reach(point.theta)[score] * (np.arange(len(point.theta)) == score)
    for length in 2.0 ** np.arange(1, 9):
        sides = [objective.at(point.theta + sign * length * step).value for sign in (-1, 1)]
        down, up = np.nan_to_num(np.abs(np.array(sides) - point.value), nan=np.inf)
        if abs(down - up) > 1e-6 * objective.unit:
            return down - up
    return drifts(objective, point.theta)[score]


def sharpness_at(point: Any) -> float:
    """How much a typical row's loss depends on z."""
    return abs(point.loss.curvatures[0]) + point.loss.slopes[0] ** 2


def why_degenerate(objective: JointObjective, point: Any) -> str:
    """Slopes can vanish where there is no fit at all."""
    sizes, unit = objective.sizes(point.theta), objective.unit
    if (np.abs(point.loss.curvatures) * (EPSILON * sizes) ** 2).max() > 1e-4 * unit:
        return "The fit found no optimum: it ended where J depends on rounding."
    any_unit_of_z = 1 + sizes[0] + objective.data.rows.y.std()
    if sharpness_at(point) * any_unit_of_z**2 < 1e-12 * unit:
        return "The fit found no optimum: it ended where the coefficients have no effect on J."
    return ""


def why_no_optimum(objective: JointObjective, first: Point, outcome: Outcome) -> str:
    """If z runs away too, or ceases to matter, there are no limiting coefficients to report."""
    found = list(escapes(objective, outcome))
    courses = [heading(objective, each.score, each.direction) for each in found if each.score]
    in_z = next((escape for escape in found if not escape.score), None)
    if in_z and in_z.columns:
        courses.append(f"coefficients grow without bound, in {in_z.columns}")
    elif in_z:
        courses.append("the intercept grows without bound")
    elif courses and sharpness_at(outcome.point) < 1e-9 * sharpness_at(first):
        courses.append("the coefficients cease to matter")
    else:
        return why_degenerate(objective, outcome.point) if outcome.converged else ""
    return f"The fit found no optimum: J keeps falling as {' and '.join(courses)}."


def edge_notice(objective: JointObjective, escape: Escape) -> str:
    course = heading(objective, escape.score, escape.direction)
    if not escape.columns:
        return f"J keeps falling as {course}, the edge of its range; this fit is that limit."
    return (
        f"J keeps falling as {course} on some rows, so its coefficients in "
        f"{escape.columns} are not finite; the rest is that limit."
    )
