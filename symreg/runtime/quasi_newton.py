"""Smooth objectives: Newton steps from an estimated Hessian, corrected by L-BFGS."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.costs import MOST_FACTORED
from symreg.runtime.curvature import Curvature, rough_diagonal
from symreg.runtime.data import Data, Weigh
from symreg.runtime.linear_algebra import decompose, invert, squared
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Factored, Objective, Point

WideInverse = Callable[[Data, Weigh, Array], Operator | None]


class QuasiNewton(Newton):
    """For a quadratic with its exact Hessian, the first step is a direct solve."""

    pairs: list[tuple[Array, Array, float]]  # recent moves, each with its change in the gradient
    solve: Operator

    def __init__(self, fits: int = 1, invert_wide: WideInverse | None = None) -> None:
        self.fits, self.invert_wide, self.is_new = fits, invert_wide, True
        self.matrix: Array | None = None  # the loss's Hessian, which a new λ keeps

    def begin(self, objective: Objective, point: Point, tol: float) -> None:
        if self.is_new:
            self.curvature = Curvature(objective, tol, self.fits)
        if self.is_new or objective is not self.objective:
            self.objective: Objective = objective
            self.is_new, self.curvature.spent = False, 0.0
            self._invert(point)
        self.tol = tol

    def is_settled(self, point: Point) -> bool:
        """Small slopes can hide a long, flat valley, so the next step must gain little too."""
        gain = -(point.gradient @ self._step(point))
        return gain * abs(point.loss.curvature) <= (self.tol * point.loss.slope) ** 2

    def propose(self, point: Point, optimality: float) -> Array:
        if self.curvature.is_stale(point, optimality, self.tol):
            self.matrix = None
            self._invert(point)
        return self._step(point)

    def learn(self, point: Point, following: Point, length: float) -> None:
        self.curvature.record(length)
        move, change = following.theta - point.theta, following.gradient - point.gradient
        product = move @ change
        self.pairs = [*self.pairs[-9:], (move, change, product)] if product > 0 else []
        if self.pairs and not self.hessian and not self.curvature.is_rough_diagonal:
            self.factor = product / (change @ self.solve(change))  # its size is a mere guess

    def _step(self, point: Point) -> Array:
        """L-BFGS's two loops: `solve`, corrected to agree with each recent step."""
        vector, shares, factor, mean = -point.gradient, [], self.factor, point.loss.curvature
        if not (factor or self.curvature.last_damping) and 0 < mean < np.inf:
            # Much of the Hessian's change since the estimate is a common factor on the curvatures.
            factor = (self.curvature.mean + self.mean_ridge) / (mean + self.mean_ridge)
        for move, change, product in reversed(self.pairs):
            shares.append(move @ vector / product)
            vector -= shares[-1] * change
        step = self.solve(vector) * (factor or 1.0)
        for move, change, product in self.pairs:
            step += (shares.pop() - change @ step / product) * move
        return step

    def _invert(self, point: Point) -> None:
        ridge, curvature, data = point.penalty.curvatures, self.curvature, self.objective.data
        self.mean_ridge = np.add.reduce(ridge / data.layout.scale**2) / len(ridge)
        if not (self.objective.is_convex and self.mean_ridge < np.inf):
            ridge, self.mean_ridge = np.nan_to_num(np.maximum(ridge, 0), posinf=1e100), 1e100
        if self.matrix is None:
            self.weigh = curvature.renew(self.objective, point)
        self.pairs, self.factor = [], 0.0
        self.hessian = self._factored(point, ridge) if curvature.levels[0].rows else None
        self.solve = self.hessian.solve if self.hessian else self._diagonal(point, ridge)

    def _diagonal(self, point: Point, ridge: Array) -> Operator:
        data, is_rough = self.objective.data, self.curvature.is_rough_diagonal
        diagonal = rough_diagonal(data, point) if is_rough else data.gram_diagonal(self.weigh)
        if data.size > data.count and (is_rough or not ridge.any()):
            diagonal[1:] = diagonal[1:].mean()  # so the steps stay within the span of the rows
        diagonal = np.where(diagonal + ridge > 0, diagonal + ridge, 1.0)
        return lambda vector: vector / diagonal

    def _factored(self, point: Point, ridge: Array) -> Factored | None:
        data, curvature, weigh = self.objective.data, self.curvature, self.weigh
        is_wide, wide = data.size > data.count, self.invert_wide
        if is_wide and wide and ridge[1:].all() and (solve := wide(data, weigh, ridge)):
            return Factored(solve, np.inf, weigh)
        if data.size > MOST_FACTORED and (ridge.any() or not data.costs.rough_row):
            return None
        while not is_wide or ridge.any():
            if self.matrix is None:
                self.matrix = curvature.matrix(self.objective, point, weigh)
            inverse, condition = invert(self.matrix, ridge)
            if not (self.matrix.diagonal() + ridge)[data.layout.live].all():
                condition = np.inf
            if condition < (1e5 if (error := curvature.levels[0].error) else 1e11):
                return Factored(inverse.dot, condition, weigh)
            self.matrix, curvature.levels = None, curvature.levels[-1:]
            if not error:
                break
        # Singular, or so nearly that the Gram matrix has lost the digits that matter.
        self.objective.summary.clear()
        root = np.vstack([data.gram_root(weigh), *([np.diag(ridge**0.5)] if ridge.any() else [])])
        lengths, values, vectors = decompose(data, root)
        factor = vectors / values[:, None] / lengths * data.layout.live
        return Factored(squared(factor), np.inf, weigh)
