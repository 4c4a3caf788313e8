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
    cost: float
    error: float  # each step leaves about its square root of the distance to the optimum


def sample_size(data: Data) -> int:
    return min(data.count // 4, max(data.count // 16, 40 * data.size))


def levels_for(objective: Objective, tol: float, fits: int) -> list[Level]:
    """The level that should reach `tol` soonest, and then ever more exact ones."""
    data, (step, gram, rough_row, can_decompose) = objective.data, objective.data.costs
    factoring, is_free = factor_cost(min(data.size, data.count)), not objective.penalty.is_active
    levels, diagonal = [Level(data.count, gram + factoring, 0)], Level(0, 0, data.dispersion or 1)
    if levels[0].cost < 3 * step:
        return levels
    if min(data.size, data.count) > MOST_FACTORED or (is_free and not can_decompose):
        return [diagonal]
    if not rough_row:  # nothing foretells how the diagonal will do, so it gets a trial
        return levels if is_free and data.size <= data.count else [diagonal, *levels]
    drift = 0 if objective.loss.is_quadratic else 0.005  # as the curvatures change
    if data.size < data.count:
        levels.insert(0, Level(data.count, rough_row * data.count + factoring, 1e-10))  # float32
    if (rows := sample_size(data)) > 12 * data.size:
        levels.insert(0, Level(rows, 2 * rough_row * rows + factoring, 1.2 * data.size / rows))
    if diagonal.error < 0.7 and not is_free:  # a free fit needs a matrix anyway, for its rank
        levels.insert(0, diagonal)

    def total_cost(level: Level) -> float:
        error = level.error + drift * (1 if level.rows else 10)
        # With no error at all, every later step is free.
        steps = error and max(1.0, 2 * math.log(min(10 * tol, 0.1)) / math.log(error))
        return level.cost * (fits**0.5 if drift else 1) + fits * steps * step

    first = min(levels, key=total_cost)
    return [first, *(level for level in levels if level.error < first.error / 3)]


class Curvature:
    """Decides when to estimate the Hessian again, and from how many rows.

    An estimate only chooses the steps: gradients always come from all the rows, in float64. A
    better one is bought once the steps since the last have cost as much as it will.
    """

    def __init__(self, objective: Objective, tol: float, fits: int) -> None:
        self.data, self.is_constant = objective.data, objective.loss.is_quadratic
        self.levels, self.step = levels_for(objective, tol, fits), objective.data.costs.step
        self.patience = 2.5 if fits == 1 else 0.3  # a path spreads the cost over its fits
        self.damping = float(objective.loss.is_residual and not self.is_constant)
        self.spent = 0.0  # on steps since the last estimate
        self.mean, self.last_damping = 0.0, 0.0  # of the curvatures in that estimate

    def record(self, length: float) -> None:
        """Learn from the length of a step."""
        self.spent += self.step + (length < 0.3) * 3 * self.levels[0].cost
        if length < (0.3 if self.levels[0].rows else 1e-3) and not self.is_constant:
            self.damping = min(1.0, max(8 * self.damping, 1e-3))
        elif length > 0.9:
            self.damping = self.damping / 4 if self.damping > 1e-12 else 0.0

    @property
    def is_rough_diagonal(self) -> bool:
        return bool(self.data.dispersion) and not (self.levels[0].rows or self.last_damping)

    def is_outgrown(self) -> bool:
        return len(self.levels) > 1 and self.spent > self.levels[1].cost + 6 * self.step

    def is_stale(self, point: Point, optimality: float, tol: float) -> bool:
        cost, is_nearly_done = self.levels[0].cost, tol < optimality < min(30 * tol, 1e-3)
        is_kept = self.is_constant or self.is_rough_diagonal
        if is_kept or (is_nearly_done and not self.damping) or self.spent < self.patience * cost:
            return self.is_outgrown()
        has_drifted = not abs(point.loss.curvature - self.mean) <= 0.15 * abs(self.mean)
        is_overdue = len(self.levels) == 1 and self.spent > 3 * (cost + self.step)
        is_redamped = not self.damping <= self.last_damping <= max(8 * self.damping, 0.02)
        return has_drifted or is_overdue or is_redamped or self.is_outgrown()

    def renew(self, objective: Objective, point: Point) -> Weigh:
        """Start a new estimate here. It gives the rows' curvatures, made safe to step by."""
        self.levels = self.levels[1:] if self.is_outgrown() else self.levels
        if not 0 < point.loss.curvature < np.inf:
            self.damping = max(self.damping, 1e-3)
        # The diagonal is so cheap to renew that its steps go on counting toward a matrix.
        self.spent *= not self.levels[0].rows and len(self.levels) > 1
        self.mean, self.last_damping = point.loss.curvature, self.damping
        return safe_curvatures(objective, point, self.damping)

    def matrix(self, objective: Objective, point: Point, weigh: Weigh) -> Array:
        (rows, _, error), data = self.levels[0], self.data
        if error:
            hessian = (data if rows == data.count else data.sample(rows)).gram(weigh, np.float32)
            if objective.penalty.is_active and rows < data.count:  # it may miss a rare column
                floor = 0.1 * rough_diagonal(data, point)
                np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), floor))
            if np.isfinite(hessian).all() and hessian.diagonal()[data.layout.live].min() > 1e-25:
                return hessian
        self.levels = self.levels[-1:]
        return objective.loss_hessian(point, weigh)


def rough_diagonal(data: Data, point: Point) -> Array:
    return abs(point.loss.curvature) * data.layout.scale**2


def safe_curvatures(objective: Objective, point: Point, damping: float) -> Weigh:
    def weigh(block: Block) -> Array:
        z, _, slopes, curvatures = objective.terms(block, point.theta)
        if not damping:
            return np.maximum(curvatures, 0)
        weights, rows = np.nan_to_num(np.maximum(curvatures, 0), posinf=0), block.rows
        if objective.loss.is_residual:
            # The parabola through each row's own minimum, as in reweighted least squares.
            distances = np.abs(z - rows.y)
            cautious = np.nan_to_num(np.abs(slopes) / (distances + 1e-6 * typical(distances)))
        else:
            cautious = weights + (point.loss.slope or 1e-12) / (1 + typical(z - z[0]))
            cautious = cautious if rows.weights is None else cautious * (rows.weights + 1) / 2
        return weights + damping * np.maximum(cautious - weights, 0)

    return weigh
