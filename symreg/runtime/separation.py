"""What lies infinitely far along a direction: no lower J, no lower bound, or separated rows."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Block, Rows
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.objective import Objective, Point

FAR, STILL = 1e14, 1e-10  # changes in a score, in units of a typical row's


def far_losses(objective: Objective, z: Array, rows: Rows) -> Array:
    losses = objective.loss.values(z, rows)
    for limit in (FAR, 700):  # so far out, a label of zero may meet an overflow
        lost = np.isnan(losses)
        losses[lost] = objective.loss.values(np.clip(z[lost], -limit, limit), rows.take(lost))
    return losses


def examine(objective: Objective, point: Point, way: Array) -> str:
    """Say why there is no optimum, if J is no higher infinitely far along this direction."""
    layout, loss = objective.layout, objective.loss
    way = way / layout.size_of(way)
    way = np.where(np.abs(way) * layout.scale > 10 * STILL, way, 0)
    lengths = min(FAR * (1 + layout.size_of(point.theta)), 1e300) * np.array([1, 1e-3])

    def ends(block: Block) -> tuple[Array, np.intp]:
        z, change, rows = objective.terms(block, point.theta).z, block.scores(way), block.rows
        change[np.abs(change) < STILL] = 0
        losses = np.array([far_losses(objective, z + t * change, rows) for t in lengths])
        # A loss that turns flat reaches its lowest value. Any other still slopes a long way out.
        slopes = loss.terms(600 * np.sign(change), rows).slopes if loss.is_branched else 1
        totals = losses.sum(axis=1) if rows.weights is None else losses @ rows.weights
        return totals, np.count_nonzero(change * slopes)

    totals, sloping = objective.data.total(ends)
    penalties = objective.penalty.terms(point.theta + lengths[:, None] * way).values.sum(axis=1)
    far, nearer = totals / objective.data.count + penalties
    if not (sloping and way.any() and far <= point.value + objective.value_rounding(point)):
        return ""
    if far < min(nearer - 1e-3 * abs(nearer), -abs(point.value)) or far == -np.inf:
        return "There is no optimum: the objective is unbounded below."
    # If J is rising out there, it was only higher still at the start.
    return describe_runaway(objective, way) if far <= nearer + 1e-9 * (1 + abs(nearer)) else ""


def describe_runaway(objective: Objective, way: Array) -> str:
    low, high = harmless_shifts(objective, way)
    verdict = "There is no optimum" if objective.is_convex else "The fit found no optimum"
    if (margin := min(-low, high)) > STILL:
        verdict, way = f"{verdict}, because of complete separation", fewest_columns(objective, way)
    elif margin >= -STILL:
        verdict += ", because of partial (quasi-complete) separation"
    elif objective.is_convex:
        return ""
    if not (columns := objective.layout.describe(way != 0)):
        return f"{verdict}: J keeps falling as the intercept grows without bound."
    growth = f"J keeps falling as coefficients grow without bound, in {columns}"
    return f"{verdict}: {growth}. A convex penalty gives an optimum."


def harmless_shifts(objective: Objective, way: Array) -> tuple[float, float]:
    """The constants that, added to A·way, leave each row still or moving toward its least loss."""

    def limits(block: Block) -> tuple[float, float]:
        change, rows = block.scores(way), block.rows
        low, middle, high = (far_losses(objective, z + 0 * rows.y, rows) for z in (-FAR, 0, FAR))
        may_fall, may_rise = low <= np.fmin(middle, high), high <= np.fmin(middle, low)
        return -change[~may_fall].min(initial=np.inf), -change[~may_rise].max(initial=-np.inf)

    lows, highs = zip(*objective.data.each(limits), strict=True)
    return max(lows), min(highs)


def fewest_columns(objective: Objective, way: Array) -> Array:
    """The direction's largest parts, if they separate the rows completely by themselves."""
    ranks = np.argsort(np.argsort(-(np.abs(way) * objective.layout.scale)[COEFFICIENTS]))
    for count in range(min(len(ranks), 9)):
        low, high = harmless_shifts(objective, part := way * np.append(0, ranks < count))
        if (high - low if objective.layout.has_intercept else min(-low, high)) > STILL:
            return part
    return way
