"""Steps from a quadratic model of J, by whichever method its size and its penalty call for."""

from functools import partial

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.data import Block
from symreg.runtime.linear_algebra import (
    conjugate_gradients,
    decompose,
    factorize,
    factorize_lifted,
    squared,
)
from symreg.runtime.objective import Point
from symreg.runtime.ordered.design import curvature_in_z
from symreg.runtime.ordered.objective import OrderedObjective
from symreg.runtime.subproblem import GivenSubproblem


class OrderedQuadratic:
    """The loss's Hessian at a point. Where that curves down, each row's share is made convex."""

    matrix: Array | None = None
    solve: Operator | None = None  # with the matrix, the penalty's curvatures and the damping
    damping = 0.0
    downhill: Array | None = None  # a direction in which J curves down
    is_regular = False  # the matrix is far from singular

    def __init__(self, objective: OrderedObjective, point: Point, dtype: type | None) -> None:
        """With no `dtype`, no matrix is formed."""
        self.objective, self.data, self.point = objective, objective.data, point
        self.is_exact, self.dtype = True, dtype
        if dtype:
            self.matrix = self.data.gram(self.weigh, dtype)

    def weigh(self, block: Block) -> Array:
        curvatures = self.objective.terms(block, self.point.theta).curvatures
        return curvatures if self.is_exact else without_negatives(curvatures)

    def step(self, objective: OrderedObjective, point: Point, damping: float, goal: float) -> Array:
        """`goal` is the optimality that it should reach, if the model is true."""
        units = (point.loss.slope * objective.layout.scale) ** 2
        if objective.penalty.kinks:
            return self._proximal(objective, point, (damping + 1e-14) * units + 1e-300, goal)
        ridge = np.fmin(point.penalty.curvatures, 1e100) + damping * units
        if self.matrix is None:
            return self._iterative(point, np.maximum(ridge, 0), goal)
        if self.solve is None or damping != self.damping:
            self.solve, self.damping = self._inverse(self.matrix, ridge), damping
        return -self.solve(point.gradient)

    def _inverse(self, matrix: Array, ridge: Array) -> Operator:
        """Failing a plain factor, it tries float64, then convex rows, and then the Gram root."""
        live = self.data.layout.live
        factor, condition = factorize(matrix, ridge)
        is_positive = ((matrix.diagonal() + ridge > 0) | ~live).all()
        self.is_regular = is_positive and condition < (1e11 if self.dtype is np.float64 else 1e4)
        if self.is_regular:
            return squared(factor * live)
        if self.dtype is np.float32 or (self.is_exact and self._curves_down(matrix, ridge)):
            self.is_exact, self.dtype = self.downhill is None, np.float64
            self.matrix = self.data.gram(self.weigh)
            return self._inverse(self.matrix, ridge if self.is_exact else np.maximum(ridge, 0))
        return self._inverse_by_root(matrix, np.maximum(ridge, 0))

    def _curves_down(self, matrix: Array, ridge: Array) -> bool:
        if not self.objective.is_convex:
            lengths = np.sqrt(np.abs(matrix.diagonal()) + np.abs(ridge)) + 1e-150
            scaled = (matrix + np.diag(ridge)) / lengths / lengths[:, None]
            values, vectors = np.linalg.eigh(np.nan_to_num(scaled))
            self.downhill = vectors[:, 0] / lengths if values[0] < -1e-7 else None
        return self.downhill is not None

    def _inverse_by_root(self, matrix: Array, ridge: Array) -> Operator:
        """The Gram matrix has lost its digits, so take a basis in which it is the identity."""

        def weights(block: Block) -> Array:  # a row with a slope and no curvature still counts
            slopes = self.objective.terms(block, self.point.theta).slopes.sum(axis=0)
            return curvature_in_z(self.weigh(block)) + 1e-6 * self.point.loss.slope * abs(slopes)

        data, cuts = self.data, self.data.cuts
        ridges = [np.diag(data.in_table(ridge) ** 0.5)] if ridge.any() else []
        root = np.vstack([data.table.gram_root(weights), *ridges])
        lengths, values, vectors = decompose(data.table, root)
        basis = vectors / values[:, None] / lengths * data.table.layout.live
        # The intercept moves all the cuts, so the first has no need to move by itself.
        basis = np.hstack([-basis[:, :1].repeat(cuts, axis=1), basis[:, 1:]])
        reduced = np.eye(cuts - 1 + len(basis))
        reduced[: cuts - 1] = np.hstack([matrix[1:cuts, 1:cuts], matrix[1:cuts] @ basis.T])
        reduced[:, : cuts - 1] = reduced[: cuts - 1].T.copy()
        if not self.objective.has_convex_loss and values.min() > 1e-5:  # the root has no signs
            reduced[cuts - 1 :, cuts - 1 :] = basis @ (matrix + np.diag(ridge)) @ basis.T
        factor = factorize_lifted(reduced, np.append(ridge[1:cuts], 0 * values))[0]
        return squared(factor @ np.vstack([np.eye(cuts, data.size)[1:], basis]))

    def _iterative(self, point: Point, ridge: Array, goal: float) -> Array:
        """By products with X. Many cuts are ill-conditioned, so their block is inverted whole."""

        def multiply(vector: Array) -> Array:
            return self.data.gram_times(self.weigh, vector) + ridge * vector

        def precondition(vector: Array) -> Array:
            return np.append(in_cuts(vector[:cuts]), vector[cuts:] / diagonal)

        cuts, (block, diagonal) = self.data.cuts, self.data.gram_blocks(self.weigh)
        factor, condition = factorize(block, ridge[:cuts] + 1e-10 * np.abs(block.diagonal()))
        in_cuts, diagonal = squared(factor), diagonal + ridge[cuts:]
        if self.data.size > self.data.count and ridge[cuts:].all():
            diagonal[:] = diagonal.mean()  # which leaves most eigenvalues equal to the ridge
        diagonal[diagonal <= 0] = 1
        gain = min(max(goal / (point.optimality or 1), 1e-4), 0.1)
        move, is_solved = conjugate_gradients(multiply, precondition, -point.gradient, gain, 500)
        if (is_solved and condition < np.inf) or self.objective.is_convex or not self.is_exact:
            return move
        self.is_exact = False
        return self._iterative(point, ridge, goal)

    def _proximal(
        self, objective: OrderedObjective, point: Point, ridge: Array, goal: float
    ) -> Array:
        theta, matrix = point.theta, self.matrix
        if matrix is None:
            self.is_exact = objective.has_convex_loss
            block, rest = self.data.gram_blocks(self.weigh)
            diagonal = np.append(block.diagonal(), rest) + ridge
            product = partial(self.data.gram_times, self.weigh)
            model = GivenSubproblem(self.data, None, diagonal, lambda v: product(v) + ridge * v)
        else:
            if self.is_exact and not objective.has_convex_loss:
                matrix = self._made_convex(matrix, np.equal(*objective.penalty.stretch(theta)))
            matrix = matrix + np.diag(ridge)
            model = GivenSubproblem(self.data, matrix, diagonal := matrix.diagonal(), matrix.dot)
        allowed = goal * point.loss.slope * objective.layout.scale
        allowed += 4 * EPSILON * diagonal * np.abs(theta)
        return model.minimize(objective.penalty, (theta, point.loss.gradient), allowed) - theta

    def _made_convex(self, matrix: Array, is_held: Array) -> Array:
        """Near an optimum the loss need be convex only in the entries that no kink holds."""
        sizes = np.abs(matrix.diagonal())
        for share in (0.1, 3, 100):
            lift = sizes * (share * is_held + 1e-6 * (self.dtype is np.float32) + 1e-12)
            if (matrix.diagonal() + lift).min() >= 0 and factorize(matrix, lift)[1] < np.inf:
                return matrix + np.diag(lift)
        self.is_exact = False
        self.matrix = self.data.gram(self.weigh)
        return self.matrix


def without_negatives(curvatures: Array) -> Array:
    """Each row's two by two matrix, with any negative eigenvalue raised to zero."""
    lower, both, upper = curvatures
    mean, half = (lower + upper) / 2, (lower - upper) / 2
    radius = np.hypot(half, both)
    share = np.maximum(mean + radius, 0) / (2 * radius + 1e-300)
    clipped = share * np.array([radius + half, both, radius - half])
    return np.where(mean >= radius, curvatures, clipped)
