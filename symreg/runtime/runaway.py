"""Fits with no optimum, whose slopes fade as the coefficients grow without bound."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Block
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.linear_algebra import gram_inverse
from symreg.runtime.objective import Objective, Outcome, Point, Solver

FADED = 1e-9  # the optimality by which the rows that run away have all but no slope
FAR = 1e14  # in units of a typical score


class RunawayGuard:
    """Runs a solver in ever longer stints, and after each looks for a direction of no return."""

    def __init__(self, solver: Solver, stint: int = 16) -> None:
        self.solver, self.stint = solver, stint
        self.escaped: Outcome | None = None  # the last fit on a path, if it ran away

    def minimize(self, objective: Objective, point: Point, tol: float, max_iter: int) -> Outcome:
        if self.escaped and self.escaped.point.theta.shape == point.theta.shape:
            far = objective.at(self.escaped.point.theta)
            if trouble := diagnose(objective, far, far.theta, True):
                return self.escaped._replace(point=far, iterations=0, trouble=trouble)
        used, stint, goal, self.escaped = 0, self.stint, tol, None
        while True:
            allowed = min(stint, max_iter - used)
            outcome = self.solver.minimize(objective, point, goal, allowed)
            is_over = outcome.converged or outcome.iterations < allowed
            used += outcome.iterations
            move, point = outcome.point.theta - point.theta, outcome.point
            outcome = outcome._replace(iterations=used)
            if outcome.converged and has_optimum(objective, outcome):
                return outcome
            if outcome.converged and goal > FADED:
                goal = min(goal, outcome.optimality) / 30
                continue
            is_over = is_over or used >= max_iter
            if trouble := diagnose(objective, point, move, is_over or outcome.optimality < 1e-6):
                self.escaped = outcome._replace(converged=False, trouble=trouble)
                return self.escaped
            if is_over:
                return outcome
            stint *= 2


def has_optimum(objective: Objective, outcome: Outcome) -> bool:
    """Whether that is plain: the penalty holds, or a true Newton step would be short.

    The last Hessian bounds the true one as far as each row has kept its curvature. Down any tail
    that float64 can hold, a Newton step moves some score by more than 0.02.
    """
    point, hessian = outcome.point, outcome.hessian
    if objective.penalty.is_coercive:
        return not may_lift_intercept(objective, point)
    if not hessian or hessian.condition > 1e5 or not point.loss.slope:
        return False
    step = hessian.solve(point.gradient)

    def is_short(block: Block) -> bool:
        curvatures = objective.terms(block, point.theta).curvatures
        return bool((np.abs(block.scores(step)) * hessian.weigh(block) <= 0.02 * curvatures).all())

    return all(objective.data.each(is_short))


def may_lift_intercept(objective: Objective, point: Point) -> bool:
    """False if the rows' slopes cannot all have one sign."""
    mean = abs(point.loss.gradient[0]) * (1 + 1e-9)
    return objective.layout.has_intercept and mean * objective.data.count**0.5 >= point.loss.slope


def diagnose(objective: Objective, point: Point, move: Array, has_faded: bool) -> str:
    """Why there is no optimum, if some direction shows it."""
    if objective.penalty.is_coercive:
        ways = [objective.layout.constant(sign) for sign in (1, -1)]
        ways = ways if may_lift_intercept(objective, point) else []
        return next(filter(None, (examine(objective, point, way) for way in ways)), "")
    trouble = examine(objective, point, point.theta) or examine(objective, point, move)
    if trouble or not has_faded:
        return trouble
    ways = moving_faded_rows_only(objective, point, [move, point.theta])
    return next(filter(None, (examine(objective, point, way) for way in ways)), "")


def moving_faded_rows_only(objective: Objective, point: Point, ways: list[Array]) -> list[Array]:
    """Each direction, less its part that moves any row which still has a slope."""
    entries = np.flatnonzero(
        (point.theta != 0)
        | (objective.layout.constant(1) != 0)
        | (np.arange(len(point.theta)) == 0)
    )
    data, parts = (
        objective.data,
        list(objective.data.each(lambda b: objective.terms(b, point.theta).slopes)),
    )
    weights = 1 if data.rows.weights is None else data.rows.weights
    still = 1.0 * (np.abs(np.concatenate(parts)) > 1e-4 * point.loss.slope * weights)
    if still.all():
        return []
    data = data if len(entries) == data.size else data.select(entries)

    def weigh(block: Block) -> Array:
        return still[block.place]

    solve, results = gram_inverse(data, weigh, np.zeros(data.size)), []
    for way in ways:
        part = way[entries]
        for _ in range(2):
            part = part - solve(data.gram_times(weigh, part))
        if data.layout.size_of(part) > 1e-6 * objective.layout.size_of(way):
            results.append(np.zeros(len(way)))
            results[-1][entries] = part
    return results


def far_losses(objective: Objective, z: Array, y: Array) -> Array:
    losses = objective.loss.values(z, y)
    lost = np.isnan(losses)  # so far out, a label of zero may meet an overflow
    losses[lost] = objective.loss.values(np.clip(z[lost], -700, 700), y[lost])
    return losses


def examine(objective: Objective, point: Point, way: Array) -> str:
    """Say why there is no optimum, if J is no higher infinitely far along this direction."""
    layout, loss = objective.layout, objective.loss
    if not 0 < (size := layout.size_of(way)) < np.inf:
        return ""
    way = np.where(np.abs(way) * layout.scale > 1e-9 * size, way / size, 0)
    reach = FAR * (1 + layout.size_of(point.theta))

    def ends(block: Block) -> tuple[Array, int]:
        z, rows, change = objective.terms(block, point.theta).z, block.rows, block.scores(way)
        change[np.abs(change) < 1e-10] = 0
        losses = np.array(
            [far_losses(objective, z + t * change, rows.y) for t in (reach, reach / 1e3)]
        )
        # A loss that turns flat reaches its lowest value. Any other still slopes a long way out.
        out = (
            loss.terms(
                np.sign(change) * np.maximum(600, 2 * np.abs(z) * (np.abs(z) > 700)), rows
            ).slopes
            if loss.is_branched
            else 1
        )
        return (losses if rows.weights is None else losses * rows.weights).sum(
            axis=1
        ), np.count_nonzero(change * out)

    totals, sloping = objective.data.total(ends)
    penalties = [
        objective.penalty.terms(point.theta + t * way).values.sum() for t in (reach, reach / 1e3)
    ]
    far, nearer = totals / objective.data.count + penalties
    if not sloping or not far <= point.value + objective.value_rounding(point):
        return ""
    if far < nearer - 1e-3 * (abs(nearer) + 1e-300) and far < -abs(point.value) or far == -np.inf:
        return "There is no optimum: the objective is unbounded below."
    if far > nearer + 1e-9 * (1 + abs(nearer)):
        return ""  # J is rising there, and was only higher still at the start
    return describe_runaway(objective, way)


def describe_runaway(objective: Objective, way: Array) -> str:
    low, high = harmless_shifts(objective, way)
    is_separation, is_complete = low <= 1e-10 and high >= -1e-10, low < -1e-10 and high > 1e-10
    if objective.is_convex and not is_separation:
        return ""
    columns = objective.layout.describe(
        (fewest_columns(objective, way) if is_complete else way) != 0
    )
    verdict = "There is no optimum" if objective.is_convex else "The fit found no optimum"
    if is_separation:
        kind = "complete" if is_complete else "partial (quasi-complete)"
        verdict += f", because of {kind} separation"
    if not columns:
        return f"{verdict}: J keeps falling as the intercept grows without bound."
    growth = f"J keeps falling as coefficients grow without bound, in {columns}"
    return f"{verdict}: {growth}. A convex penalty gives an optimum."


def harmless_shifts(objective: Objective, way: Array) -> tuple[float, float]:
    """The range of constants that, added to A·way, leave each row still or bound for its least loss."""

    def limits(block: Block) -> tuple[float, float]:
        change, y = block.scores(way), block.rows.y
        below, middle, above = (
            far_losses(objective, np.full(len(y), z), y) for z in (-FAR, 0, FAR)
        )
        may_fall, may_rise = below <= np.fmin(middle, above), above <= np.fmin(middle, below)
        return -change[~may_fall].min(initial=np.inf), -change[~may_rise].max(initial=-np.inf)

    lows, highs = zip(*objective.data.each(limits), strict=True)
    return max(lows), min(highs)


def fewest_columns(objective: Objective, way: Array) -> Array:
    """The direction's largest parts, if they separate the rows completely by themselves."""
    layout = objective.layout
    order = np.argsort(-(np.abs(way) * layout.scale)[COEFFICIENTS]) + 1
    for count in range(min(len(order), 9)):
        part = np.zeros(len(way))
        part[order[:count]] = way[order[:count]]
        low, high = harmless_shifts(objective, part)
        if high - low > 1e-10 if layout.has_intercept else low < -1e-10 and high > 1e-10:
            return part
    return way
