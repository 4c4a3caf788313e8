"""Smooth objectives: Newton steps from an estimated Hessian, corrected by L-BFGS."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.costs import MOST_FACTORED
from symreg.runtime.curvature import Curvature, rough_diagonal
from symreg.runtime.data import Data, Weigh
from symreg.runtime.linear_algebra import decompose, factorize, squared
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Factored, Objective, Point

WideInverse = Callable[[Data, Weigh, Array], Operator | None]


class QuasiNewton(Newton):
    """For a quadratic with its exact Hessian, the first step is a direct solve."""

    def __init__(self, fits: int = 1, invert_wide: WideInverse | None = None) -> None:
        self.fits, self.invert_wide, self.objective = fits, invert_wide, None
        self.matrix: tuple[Array, Weigh] | None = None  # of the loss, kept from one λ to the next

    def begin(self, objective: Objective, point: Point, tol: float) -> None:
        self.tol, self.step = tol, None
        if self.objective is objective:
            return
        if self.objective is None or self.objective.data is not objective.data:
            self.curvature, self.matrix = Curvature(objective, tol, self.fits), None
        self.objective, self.curvature.spent = objective, 0.0
        self._invert(point, reuse=True)

    def is_settled(self, point: Point) -> bool:
        """Small slopes can hide a long, flat valley, so the next step must gain little too."""
        gain = -(point.gradient @ self._step(point))
        return bool(gain * abs(point.loss.curvature) <= (self.tol * point.loss.slope) ** 2)

    def propose(self, point: Point, optimality: float) -> Array:
        if self.curvature.is_stale(point, self.tol < optimality < 30 * self.tol):
            self._invert(point)
        return self._step(point)

    def learn(self, point: Point, following: Point, length: float) -> None:
        self.curvature.record(length)
        move, change = following.theta - point.theta, following.gradient - point.gradient
        curvature = move @ change
        self.pairs = [*self.pairs[-9:], (move, change, curvature)] if curvature > 0 else []
        if not self.hessian and self.pairs:  # a diagonal has the right shape at best, not size
            self.stretch = curvature / (change @ self.solve(change))

    def _step(self, point: Point) -> Array:
        """L-BFGS's two loops: `solve`, corrected to agree with each recent step."""
        vector, shares = -point.gradient, []
        for move, change, curvature in reversed(self.pairs):
            shares.append(move @ vector / curvature)
            vector -= shares[-1] * change
        step = self.solve(vector) * self.stretch
        for move, change, curvature in self.pairs:
            step += (shares.pop() - change @ step / curvature) * move
        return step

    def _invert(self, point: Point, reuse: bool = False) -> None:
        objective, curvature = self.objective, self.curvature
        ridge = point.penalty.curvatures
        if not np.isfinite(ridge).all() or ridge.min() < 0:
            ridge = np.nan_to_num(np.maximum(ridge, 0), posinf=1e100)
        self.pairs: list[tuple[Array, Array, float]] = []
        self.stretch, self.matrix = 1.0, self.matrix if reuse else None
        weigh = self.matrix[1] if self.matrix else curvature.renew(objective, point)
        self.hessian = self._factor(point, weigh, ridge) if curvature.level.rows else None
        self.solve = self.hessian.solve if self.hessian else self._diagonal(point, weigh, ridge)

    def _diagonal(self, point: Point, weigh: Weigh, ridge: Array) -> Operator:
        data, is_free = self.curvature.data, not ridge.any()
        is_rough = data.dispersion is not None and not self.curvature.damping
        diagonal = rough_diagonal(data, point) if is_rough else data.gram_diagonal(weigh)
        if data.size > data.count and (is_free or is_rough):
            diagonal[1:] = diagonal[1:].mean()  # so the steps stay within the span of the rows
        diagonal = np.where(diagonal + ridge > 0, diagonal + ridge, 1.0)
        return lambda vector: vector / diagonal

    def _factor(self, point: Point, weigh: Weigh, ridge: Array) -> Factored | None:
        objective, curvature, data = self.objective, self.curvature, self.curvature.data
        is_wide = data.size > data.count
        if is_wide and self.invert_wide and (solve := self.invert_wide(data, weigh, ridge)):
            return Factored(solve, np.inf, weigh)
        if data.size > MOST_FACTORED and (ridge.any() or not data.costs.sampled_row):
            return None
        while not is_wide:
            self.matrix = self.matrix or (curvature.matrix(objective, point, weigh), weigh)
            factor, condition = factorize(self.matrix[0], ridge)
            if condition < (1e11 if curvature.is_exact else 1e5):
                is_regular = (self.matrix[0].diagonal() + ridge)[data.layout.live].all()
                return Factored(squared(factor), condition if is_regular else np.inf, weigh)
            self.matrix = None
            if curvature.is_exact:
                break
            curvature.make_exact()
        # Singular, or so nearly that the Gram matrix has lost the digits that matter.
        objective.distrust_hessian()
        root = data.gram_root(weigh)
        root = np.vstack([root, np.diag(np.sqrt(ridge))]) if ridge.any() else root
        lengths, values, vectors = decompose(data, root)
        factor = vectors / values[:, None] / lengths * data.layout.live
        return Factored(squared(factor), np.inf, weigh)
