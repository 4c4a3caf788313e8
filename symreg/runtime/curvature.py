"""Estimates of the loss's Hessian, as exact as is worth their cost."""

import math
from typing import NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, typical
from symreg.runtime.costs import MOST_FACTORED, factor_cost
from symreg.runtime.data import Block, Data, Weigh
from symreg.runtime.objective import Objective, Point


class Level(NamedTuple):
    rows: int  # that the estimate comes from; with none, no matrix is formed
    dtype: type
    cost: float
    error: float  # a step's error, relative to the last one's, is about its square root


def levels_for(objective: Objective, digits: float, fits: int) -> list[Level]:
    """The level that should reach so many digits soonest, and then ever more exact ones."""
    data, costs = objective.data, objective.data.costs
    count, size, is_quadratic = data.count, data.size, objective.loss.is_quadratic
    factoring = factor_cost(min(size, count))
    levels = [Level(count, np.float64, costs.gram + factoring, 0.0)]
    if levels[0].cost < 3 * costs.step:
        return levels
    diagonal = Level(0, np.float64, 0.0, data.dispersion or 1.0)
    is_free = not objective.penalty.is_active
    if (size if is_free and not costs.sampled_row else min(size, count)) > MOST_FACTORED:
        return [diagonal]
    if not costs.sampled_row:  # nothing foretells how the diagonal will do, so it gets a trial
        return (
            levels
            if (is_free and size <= count) or levels[0].cost < 5 * costs.step
            else [diagonal, *levels]
        )
    if size < count:
        levels.insert(0, Level(count, np.float32, costs.sampled_row * count + factoring, 1e-10))
    for rows in (count // 4, count // 8, count // 16, count // 64):
        if rows > max(6 * size, 500):
            cost = (costs.sampled_row + size) * rows + factoring
            levels.insert(
                0, Level(rows, np.float32, cost, (1 if is_quadratic else 1.5) * size / rows)
            )
    if diagonal.error < 0.7 and not is_free:  # a free fit needs a matrix anyway, for its rank
        levels.insert(0, diagonal)

    def total_cost(level: Level) -> float:
        if is_quadratic and not level.error:
            return level.cost  # it makes every later step free
        error = level.error + (0 if is_quadratic else 0.03 if not level.rows else 0.005)
        steps = max(1.0, 2 * digits / -math.log10(error))
        return level.cost * (1 if is_quadratic else fits**0.5) + fits * steps * costs.step

    first = min(levels, key=total_cost)
    return [first, *(level for level in levels if level.error < first.error / 3)]


class Curvature:
    """Decides when to estimate the Hessian again, and from how many rows.

    An estimate only chooses the steps: gradients always come from all the rows, in float64. A
    better one is bought once the steps since the last have cost as much as it will.
    """

    def __init__(self, objective: Objective, tol: float, fits: int) -> None:
        self.data, self.is_constant = objective.data, objective.loss.is_quadratic
        self.levels = levels_for(objective, max(1.0, -math.log10(tol) - 0.5), fits)
        self.patience = 2.5 if fits == 1 else 0.3  # a path spreads the cost over its fits
        self.damping = float(objective.loss.is_residual and not self.is_constant)
        self.spent = 0.0  # on steps since the last estimate
        self.basis = (0.0, 0.0)  # the mean curvature and the damping at that estimate

    @property
    def level(self) -> Level:
        return self.levels[0]

    @property
    def is_exact(self) -> bool:
        return not self.level.error

    def record(self, length: float) -> None:
        """Learn from the length of a step."""
        self.spent += self.data.costs.step
        if length < 0.3 and self.level.rows:
            self.spent += self.patience * self.level.cost + self.data.costs.step
        if length < 0.3 and not self.is_constant and (self.level.rows or length < 1e-3):
            self.damping = min(1.0, max(8 * self.damping, 1e-3))
        elif length > 0.9:
            self.damping = self.damping / 4 if self.damping > 1e-12 else 0.0

    @property
    def is_outgrown(self) -> bool:
        """Whether the steps at this level have cost as much as the next level would."""
        return len(self.levels) > 1 and self.spent > self.levels[1].cost + 6 * self.data.costs.step

    def is_stale(self, point: Point, is_nearly_done: bool) -> bool:
        if self.is_outgrown or self.is_constant or is_nearly_done:
            return self.is_outgrown
        if self.spent < max(self.patience * self.level.cost, self.data.costs.step):
            return False
        curvature, damping = self.basis
        has_drifted = not abs(point.loss.curvature - curvature) <= 0.15 * abs(curvature)
        is_overdue = len(self.levels) == 1 and self.spent > 3 * (
            self.level.cost + self.data.costs.step
        )
        return (
            has_drifted
            or is_overdue
            or damping > max(8 * self.damping, 0.02)
            or self.damping > damping
        )

    def renew(self, objective: Objective, point: Point) -> Weigh:
        """Start a new estimate here. It gives the rows' curvatures, made safe to step by."""
        if self.is_outgrown:
            self.levels = self.levels[1:]
        if not 0 < point.loss.curvature < np.inf:
            self.damping = max(self.damping, 1e-3)
        # The diagonal is so cheap to renew that its steps go on counting toward a matrix.
        self.spent = self.spent if not self.level.rows and len(self.levels) > 1 else 0.0
        self.basis = point.loss.curvature, self.damping
        return safe_curvatures(objective, point, self.damping)

    def make_exact(self) -> None:
        self.levels = self.levels[-1:]

    def matrix(self, objective: Objective, point: Point, weigh: Weigh) -> Array:
        level, data = self.level, self.data
        if self.is_exact:
            return objective.loss_hessian(point, weigh)
        hessian = (data if level.rows == data.count else data.sample(level.rows)).gram(
            weigh, np.float32
        )
        diagonal = hessian.diagonal()
        if objective.penalty.is_active and level.rows < data.count:
            # The sample may have missed a rare column.
            np.fill_diagonal(hessian, np.maximum(diagonal, 0.1 * rough_diagonal(data, point)))
        if np.isfinite(diagonal).all() and diagonal[data.layout.live].min() > 1e-25:
            return hessian
        self.make_exact()
        return objective.loss_hessian(point, weigh)


def rough_diagonal(data: Data, point: Point) -> Array:
    return abs(point.loss.curvature) * data.layout.scale**2


def safe_curvatures(objective: Objective, point: Point, damping: float) -> Weigh:
    def weigh(block: Block) -> Array:
        z, _, slopes, curvatures = objective.terms(block, point.theta)
        weights = np.maximum(curvatures, 0)
        if not damping:
            return weights
        weights, rows = np.nan_to_num(weights, posinf=0), block.rows
        if objective.loss.is_residual:
            # The parabola through each row's own minimum, as in reweighted least squares.
            distances = np.abs(z - rows.y)
            cautious = np.nan_to_num(np.abs(slopes) / (distances + 1e-6 * typical(distances)))
        else:
            cautious = weights + (point.loss.slope or 1e-12) / (1 + typical(z - z[0]))
            cautious = cautious if rows.weights is None else cautious * (rows.weights + 1) / 2
        return weights + damping * np.maximum(cautious - weights, 0)

    return weigh
