"""Steps from a quadratic model of the loss, made convex where the loss is not."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.data import Block
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.linear_algebra import conjugate_gradients, factorize
from symreg.runtime.objective import Point
from symreg.runtime.subproblem import GivenSubproblem


class Step(NamedTuple):
    move: Array
    inflation: Any = 1.0  # of each entry's variance, by its dependence on the others
    downhill: Array | None = None  # a direction in which J curves down


class Quadratic:
    """The loss's Hessian, plus `damping` on its diagonal, over the entries that may move."""

    def __init__(self, objective: JointObjective, point: Any, damping: Array, goal: float) -> None:
        self.objective, self.point, self.goal = objective, point, goal
        self.weights = objective.weights(point)
        self.moving = self.weights > 0
        self.is_kinked = bool(objective.penalty.kinks)
        self.gradient = (point.loss.gradient if self.is_kinked else point.gradient) * self.moving
        is_ridged = objective.penalty.is_active and not self.is_kinked
        self.ridge = damping + np.fmin(point.penalty.curvatures, 1e100) if is_ridged else damping

    @cached_property
    def floor(self) -> Array:
        return 1e-14 * information(self.objective, self.point) + 1e-300

    def step(self, hessian: Array) -> Step:
        matrix = hessian * (self.moving & self.moving[:, None])
        diagonal = np.where(self.moving, matrix.diagonal() + self.ridge, 1)
        matrix.flat[:: len(matrix) + 1] = diagonal
        factor, condition = factorize(matrix) if diagonal.min() > 0 else (matrix, np.inf)
        if self.is_kinked:
            return Step(self._proximal(matrix if condition < 1e13 else self._stiffened(matrix)))
        if condition < 1e13:
            return Step(
                -(factor @ self.gradient) @ factor, np.vecdot(factor.T, factor.T) * diagonal
            )
        values, vectors, lengths = self._spectrum(matrix)
        factor = (vectors / np.maximum(np.abs(values), 1e-13) ** 0.5).T
        move = -(factor @ (self.gradient / lengths)) @ factor / lengths * self.moving
        downhill = vectors[:, 0] / lengths * self.moving if values[0] < -1e-5 else None
        return Step(move, (factor**2).sum(axis=0), downhill)

    def _spectrum(self, matrix: Array) -> tuple[Array, Array, Array]:
        lengths = np.sqrt(np.maximum(np.abs(matrix.diagonal()), self.floor))
        values, vectors = np.linalg.eigh(np.nan_to_num(matrix / np.outer(lengths, lengths)))
        return values, vectors, lengths

    def _stiffened(self, matrix: Array) -> Array:
        """Near an optimum J need be convex only in the coefficients that no kink holds."""
        low, high = self.objective.penalty.stretch(self.point.theta)
        for share in (0.1, 3):
            lift = np.abs(matrix.diagonal()) * (share * (low == high) + 1e-10) + self.floor
            if (matrix.diagonal() + lift).min() > 0 and factorize(matrix, lift)[1] < 1e13:
                return matrix + np.diag(lift)
        values, vectors, lengths = self._spectrum(matrix)
        root = vectors.T * lengths * np.maximum(np.abs(values), 1e-10)[:, None] ** 0.5
        return root.T @ root

    def _proximal(self, matrix: Any, diagonal: Any = None, multiply: Any = None) -> Array:
        if matrix is not None:
            diagonal, multiply = matrix.diagonal(), matrix.dot
        theta = self.point.theta
        model = GivenSubproblem(self.objective.data, matrix, diagonal, multiply)
        weights = np.where(self.moving, self.weights, 1e-100) / self.objective.layout.scale
        allowed = self.goal / weights + 4 * EPSILON * diagonal * np.abs(theta)
        found = model.minimize(self.objective.penalty, (theta, self.gradient), allowed)
        return (found - theta) * self.moving

    def step_without_matrix(self, point: Point) -> Step:
        """By products with X. The model without the blocks between scores is always convex."""
        objective, data, joint = self.objective, self.objective.data, self.objective.joint

        def own(block: Block) -> Array:
            return np.abs(objective.terms(block, point.theta).curvatures[joint.own])

        def product(vector: Array, is_exact: bool = False) -> Array:
            def sums(block: Block) -> Array:
                changes = np.array(np.broadcast_arrays(*data.block_scores(block, vector)))
                curvatures = objective.terms(block, point.theta).curvatures
                weighted = joint.times(curvatures, changes) if is_exact else own(block) * changes
                return data.block_correlate(block, weighted)

            return data.total(sums) / data.count * self.moving + self.ridge * vector

        squares = data.total(
            lambda block: data.block_correlate(block.mapped(np.square), own(block))
        )
        diagonal = np.maximum(squares / data.count + self.ridge, self.floor)
        if self.is_kinked:
            return Step(self._proximal(None, diagonal, product))
        gain = np.clip(self.goal / point.optimality, 1e-4, 0.1)
        system = (lambda vector: vector / diagonal), -self.gradient, gain, 500
        move, is_solved = conjugate_gradients(lambda vector: product(vector, True), *system)
        return Step(move if is_solved else conjugate_gradients(product, *system)[0])


def information(objective: JointObjective, point: Any) -> Array:
    """Roughly each entry's curvature, as the squared slopes give it for a likelihood."""
    return (point.loss.slopes[objective.data.score] * objective.layout.scale) ** 2 / objective.unit
