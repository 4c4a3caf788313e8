"""Fits with no optimum, whose slopes fade as the coefficients grow without bound."""

from collections.abc import Iterable

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Block
from symreg.runtime.linear_algebra import row_space
from symreg.runtime.objective import Objective, Outcome, Point, Solver
from symreg.runtime.separation import examine

FADED = 1e-9  # the optimality by which the rows that run away have all but no slope


class RunawayGuard:
    """Runs a solver in ever longer stints, and after each looks for a direction of no return."""

    def __init__(self, solver: Solver, stint: int = 16) -> None:
        self.solver, self.stint = solver, stint
        self.escape: Array | None = None  # where the last fit on a path ran off to

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        far = None if self.escape is None else objective.at(self.escape)
        if far and (trouble := diagnose(objective, far, far.theta, True)):
            return Outcome(far, 0, far.optimality, False, trouble=trouble)
        used, stint = 0, self.stint
        while True:
            allowed = min(stint, limit - used)
            outcome = self.solver.minimize(objective, point, tol, allowed).after(used)
            is_over = outcome.converged or outcome.iterations < min(used + stint, limit + 1)
            move, point, used = outcome.point.theta - point.theta, outcome.point, outcome.iterations
            if outcome.converged and has_optimum(objective, outcome):
                return outcome
            if outcome.converged and tol > FADED:
                tol = max(outcome.optimality / 30, FADED)
                continue
            trouble = diagnose(objective, point, move, is_over or outcome.optimality < 1e-6)
            self.escape, stint = point.theta if trouble else None, 2 * stint
            if trouble or is_over:
                return outcome._replace(converged=False, trouble=trouble) if trouble else outcome


def has_optimum(objective: Objective, outcome: Outcome) -> bool:
    """Whether that is plain: the penalty holds, or a true Newton step would be short.

    The last Hessian bounds the true one as far as each row has kept its curvature. Down any tail
    that float64 can hold, a Newton step moves some score by more than 0.02; or by 0.001, once the
    curvature has all but gone.
    """
    point, hessian = outcome.point, outcome.hessian
    if objective.penalty.is_coercive or not (hessian and hessian.condition < 1e5):
        return objective.penalty.is_coercive and not may_have_one_sign(objective, point)

    def is_short(block: Block) -> np.bool:
        curvatures, change = objective.terms(block, point.theta).curvatures, block.scores(step)
        most = np.where(curvatures > 1e-15, 0.02, 0.001) * curvatures
        return (np.abs(change) * hessian.weigh(block) <= most).all()

    step = hessian.solve(point.gradient)
    return point.loss.slope > 0 and all(objective.data.each(is_short))


def may_have_one_sign(objective: Objective, point: Point) -> bool:
    """Whether the rows' slopes may. If not, the intercept cannot run away by itself."""
    return abs(point.loss.gradient[0]) * (objective.data.count + 1) ** 0.5 >= point.loss.slope


def diagnose(objective: Objective, point: Point, move: Array, has_faded: bool) -> str:
    """Why there is no optimum, if some direction shows it."""

    def first_reason(ways: Iterable[Array]) -> str:
        return next(filter(None, (examine(objective, point, way) for way in ways)), "")

    if objective.penalty.is_coercive:  # so only the intercept can escape, unless J has no floor
        up, has_one_sign = objective.layout.constant(1), may_have_one_sign(objective, point)
        is_far = objective.layout.size_of(point.theta) > 1e6
        return first_reason([up, -up] * bool(has_one_sign) + [point.theta] * bool(is_far))
    if (reason := first_reason([point.theta, move])) or not has_faded:
        return reason
    ways = np.array([move, point.theta, -point.theta])
    return first_reason(way for s in (1e-4, 1e-8) for way in faded_parts(objective, point, ways, s))


def faded_parts(objective: Objective, point: Point, ways: Array, share: float) -> list[Array]:
    """Each direction, less its part that moves any row which still slopes or curves."""
    data, layout, weights = objective.data, objective.layout, objective.data.rows.weights
    sizes = np.abs([objective.row_terms(point.theta, n) for n in ("slopes", "curvatures")]).sum(0)
    sizes = sizes if weights is None else sizes / weights  # a row that fits exactly still curves
    if (is_held := sizes > share * np.mean(sizes)).all():
        return []
    # A penalty holds a coefficient that is at zero, so that one must not move.
    entries = np.union1d(0, np.flatnonzero((point.theta != 0) | (not objective.penalty.is_active)))
    part, results = data if len(entries) == data.size else data.select(entries), 0 * ways
    if not part.costs.can_decompose:  # so look only for columns that are empty in those rows
        probe = is_held * np.cos(np.arange(data.count))
        is_empty = abs(data.correlate(probe) - probe.sum() * layout.shift) < 1e-12 * layout.scale
        return [layout.centred(np.append(0, (way * is_empty)[1:])) for way in ways]
    if space := row_space(part, lambda block: 1.0 * is_held[block.place]):
        scaled = ways[:, entries] * space[0]
        results[:, entries] = (scaled - scaled @ space[2].T @ space[2]) / space[0]
    return list(results[layout.size_of(results) > 1e-6 * layout.size_of(ways)])
