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

    def __init__(self, fits: int = 1, invert_wide: WideInverse | None = None) -> None:
        self.fits, self.invert_wide, self.is_new = fits, invert_wide, True

    def begin(self, objective: Objective, point: Point, tol: float) -> None:
        if self.is_new:
            self.curvature, self.matrix = Curvature(objective, tol, self.fits), None
        if self.is_new or objective is not self.objective:  # a new λ keeps the loss's Hessian
            self.objective, self.is_new, self.curvature.spent = objective, False, 0.0
            self._invert(point)
        self.tol = tol

    def is_settled(self, point: Point) -> bool:
        """Small slopes can hide a long, flat valley, so the next step must gain little too."""
        gain = -(point.gradient @ self._step(point))
        return gain * abs(point.loss.curvature) <= (self.tol * point.loss.slope) ** 2

    def propose(self, point: Point, optimality: float) -> Array:
        if self.curvature.is_stale(point, self.tol < optimality < 30 * self.tol):
            self.matrix = None
            self._invert(point)
        return self._step(point)

    def learn(self, point: Point, following: Point, length: float) -> None:
        self.curvature.record(length)
        move, change = following.theta - point.theta, following.gradient - point.gradient
        curvature = move @ change
        self.pairs = [*self.pairs[-9:], (move, change, curvature)] if curvature > 0 else []
        if self.pairs and not self.hessian and (self.curvature.levels[0].error > 0.7):
            self.stretch = curvature / (change @ self.solve(change))  # its size is a mere guess

    def _step(self, point: Point) -> Array:
        """L-BFGS's two loops: `solve`, corrected to agree with each recent step."""
        vector, shares = -point.gradient, []
        for move, change, curvature in reversed(self.pairs):
            shares.append(move @ vector / curvature)
            vector -= shares[-1] * change
        step = self.solve(vector) * (self.stretch or self._rescaling(point))
        for move, change, curvature in self.pairs:
            step += (shares.pop() - change @ step / curvature) * move
        return step

    def _rescaling(self, point: Point) -> float:
        """Much of the Hessian's change since the estimate is a common factor on the curvatures."""
        if self.curvature.last_damping or not 0 < point.loss.curvature < np.inf:
            return 1.0
        return (self.curvature.mean + self.firmness) / (point.loss.curvature + self.firmness)

    def _invert(self, point: Point) -> None:
        ridge, curvature = point.penalty.curvatures, self.curvature
        self.firmness = np.add.reduce(ridge / self.objective.layout.scale**2) / len(ridge)
        if not self.objective.is_convex or not self.firmness < np.inf:
            ridge, self.firmness = np.nan_to_num(np.maximum(ridge, 0), posinf=1e100), 1e100
        self.pairs, self.stretch = list[tuple[Array, Array, float]](), 0.0
        self.weigh = (
            self.weigh if self.matrix is not None else curvature.renew(self.objective, point)
        )
        self.hessian = self._factor(point, ridge) if curvature.levels[0].rows else None
        self.solve = self.hessian.solve if self.hessian else self._diagonal(point, ridge)

    def _diagonal(self, point: Point, ridge: Array) -> Operator:
        data, is_rough = (
            self.objective.data,
            self.objective.data.dispersion and not self.curvature.damping,
        )
        diagonal = rough_diagonal(data, point) if is_rough else data.gram_diagonal(self.weigh)
        if data.size > data.count and (is_rough or not ridge.any()):
            diagonal[1:] = diagonal[1:].mean()  # so the steps stay within the span of the rows
        diagonal = np.where(diagonal + ridge > 0, diagonal + ridge, 1.0)
        return lambda vector: vector / diagonal

    def _factor(self, point: Point, ridge: Array) -> Factored | None:
        objective, curvature, data, weigh = (
            self.objective,
            self.curvature,
            self.objective.data,
            self.weigh,
        )
        is_wide = data.size > data.count
        if is_wide and self.invert_wide and (solve := self.invert_wide(data, weigh, ridge)):
            return Factored(solve, np.inf, weigh)
        if data.size > MOST_FACTORED and (ridge.any() or not data.costs.rough_row):
            return None
        while not is_wide:
            self.matrix = (
                curvature.matrix(objective, point, weigh) if self.matrix is None else self.matrix
            )
            inverse, condition = invert(self.matrix, ridge, data.layout.live)
            if condition < (1e5 if curvature.levels[0].error else 1e11):
                return Factored(inverse.dot, condition, weigh)
            is_exact, self.matrix, curvature.levels = (
                len(curvature.levels) == 1,
                None,
                curvature.levels[-1:],
            )
            if is_exact:
                break
        # Singular, or so nearly that the Gram matrix has lost the digits that matter.
        objective.summary.clear()
        root = data.gram_root(weigh)
        root = np.vstack([root, np.diag(np.sqrt(ridge))]) if ridge.any() else root
        lengths, values, vectors = decompose(data, root)
        factor = vectors / values[:, None] / lengths * data.layout.live
        return Factored(squared(factor), np.inf, weigh)
