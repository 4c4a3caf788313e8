"""Approximate inverses of J's Hessian. A better one is bought once the steps show a need for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian, positive, sample
from symreg.runtime.costs import MOST_FACTORED, MOST_JOINT, matrix_cost, product_cost
from symreg.runtime.linear_algebra import factorize

GRAM_ROWS, BLOCK_ROWS, MATRIX_ROWS = 30, 12, 12  # that are sampled for each column of the matrix
MOST_IN_BLOCKS = 2**24  # entries


def inverse_root(matrix: Array, ridge: Array, dtype: Any) -> Array:
    """An F with FᵀF the inverse."""
    factor, condition = factorize(positive(matrix.copy(), ridge, dtype, is_convex=True))
    return (factor if condition < np.inf else factorize(positive(matrix, ridge, dtype))[0]).astype(
        dtype
    )


class Centres:
    """Each class's mean row, weighted by its curvature. About it, the intercept stands apart."""

    def __init__(self, hessian: ClassHessian) -> None:
        data = hessian.design.data
        self.curvatures = hessian.own.mean(axis=1)
        self.curvatures += 1e-9 * self.curvatures.max() + 1e-30
        means = data.correlate(hessian.own).T / (self.curvatures * hessian.count)
        self.means = np.ascontiguousarray(means * data.layout.has_intercept)
        self.means[0] = 0

    def around(self, solve: Operator) -> Operator:
        def centred(vector: Array) -> Array:
            matrix = vector.reshape(self.means.shape)
            result = solve(matrix - self.means * matrix[0])
            result[0] -= np.einsum("jk,jk->k", self.means, result)
            return result.ravel()

        return centred


def diagonal_inverse(hessian: ClassHessian, ridge: Array) -> Operator:
    centres, diagonal = Centres(hessian), hessian.diagonal()
    diagonal = np.maximum(diagonal - centres.means**2 * centres.curvatures, 0.01 * diagonal)
    floor = 1e-6 * np.outer(hessian.design.exact.layout.scale**2, centres.curvatures)
    inverse = (1 / (diagonal + floor + ridge)).astype(hessian.dtype, order="C")
    return centres.around(lambda matrix: inverse * matrix)


def weighted_gram(design: Design, curvatures: Array, count: int) -> Array:
    chosen, weights = sample(curvatures, count)
    A = design.rows_at(chosen)
    A *= np.sqrt(curvatures[chosen] * weights / len(curvatures), dtype=A.dtype)[:, None]
    return (A.T @ A).astype(float)


class SharedInverse:
    """As if every class had the same Gram matrix about its centre, but for a factor.

    The centres move with each step. The matrix changes little but in size, so it is kept longer.
    """

    factor: Array

    def __init__(self, cost: float) -> None:
        self.lifetime, self.uses, self.mean = 2 * cost + 12, np.inf, 0.0

    def __call__(self, hessian: ClassHessian, ridge: Array) -> Operator:
        centres, scale = Centres(hessian), hessian.design.exact.layout.scale
        mean, ridge = centres.curvatures.mean(), ridge.mean(axis=1)
        if self.uses > self.lifetime or mean < self.mean / 4 or self.factor.dtype != hessian.dtype:
            self._factor(hessian, ridge, mean)
        floor = np.sort(ridge / scale**2)[len(ridge) // 2]
        shares = ((self.mean + floor) / (centres.curvatures + floor)).astype(hessian.dtype)

        def solve(matrix: Array) -> Array:
            self.uses += 1
            result = self.factor.T @ (self.factor @ matrix) * shares
            result[0] = matrix[0] / centres.curvatures
            return result

        return centres.around(solve)

    def _factor(self, hessian: ClassHessian, ridge: Array, mean: float) -> None:
        layout = hessian.design.exact.layout
        gram = weighted_gram(hessian.design, hessian.own.mean(axis=0), GRAM_ROWS * len(ridge))
        if layout.has_intercept:  # a sample has a centre of its own
            gram -= np.outer(gram[0], gram[0] / (gram[0, 0] or 1))
        missed = np.maximum(0.1 * mean * layout.scale**2 - gram.diagonal(), 0)  # a rare column
        missed[0] = mean
        self.factor = inverse_root(gram, ridge + missed, hessian.dtype)
        self.uses, self.mean = 0, mean


def block_inverse(hessian: ClassHessian, ridge: Array) -> Operator:
    """Each class's own part of the Hessian."""
    design, (size, classes) = hessian.design, ridge.shape
    factors, squares = np.empty((classes, size, size), hessian.dtype), design.exact.layout.scale**2
    floors = 1e-3 * hessian.diagonal() + 1e-9 * hessian.own.mean() * squares[:, None]
    for k, curvatures in enumerate(hessian.own):
        gram = weighted_gram(design, curvatures, BLOCK_ROWS * size)
        missed = np.maximum(300 * floors[:, k] - gram.diagonal(), 0)
        factors[k] = inverse_root(gram, ridge[:, k] + missed, hessian.dtype)
    return lambda v: np.vecmat(np.matvec(factors, v.reshape(size, -1).T), factors).T.ravel()


def matrix_inverse(hessian: ClassHessian, ridge: Array) -> Operator:
    matrix = hessian.matrix(None, MATRIX_ROWS * ridge.size)
    own = np.abs(matrix.diagonal()).reshape(ridge.shape).min(axis=1)
    matrix += np.kron(np.diag(own), np.full((hessian.classes,) * 2, 1e-3))  # a shift may be free
    floor = 1e-9 * hessian.own.mean() * hessian.design.exact.layout.scale[:, None] ** 2
    factor = inverse_root(matrix, (ridge + floor).ravel(), hessian.dtype)
    return lambda vector: (factor @ vector) @ factor


class Choice(NamedTuple):
    build: Callable[[ClassHessian, Array], Operator]
    cost: float  # in products with the Hessian
    renewal: float | None = None  # if that costs less than the first build


def choices_for(design: Design) -> list[Choice]:
    data, classes = design.exact, design.classes
    product, size = product_cost(data.costs, data.count, data.size, classes), data.size

    def cost(size: int, rows: int) -> float:
        return matrix_cost(min(data.count, rows * size), size) / product

    choices = [Choice(diagonal_inverse, 3.0)]
    if size <= MOST_FACTORED:
        shared = Choice(SharedInverse(gram := cost(size, GRAM_ROWS)), 2 + gram, 3.0)
        choices = [shared] if shared.cost < 15 and not design.is_sparse else [*choices, shared]
    if classes * size**2 <= MOST_IN_BLOCKS:
        choices.append(Choice(block_inverse, 3 + classes * cost(size, BLOCK_ROWS)))
    if classes * size <= MOST_JOINT:
        choices.append(Choice(matrix_inverse, 3 + cost(classes * size, MATRIX_ROWS)))
    return choices


class Preconditioner:
    def __init__(self, design: Design) -> None:
        self.choices = choices_for(design)
        self.solve: Operator | None = None
        self.spent = 0  # products since it was built
        self.latest = 0  # in the last step

    def for_step(self, hessian: ClassHessian, ridge: Array) -> Operator:
        if self.choices[1:] and 2 * self.latest > self.choices[1].cost + 8:
            self.choices, self.solve = self.choices[1:], None
        if self.solve is None or self.spent + 1 >= (
            self.choices[0].renewal or self.choices[0].cost
        ):
            self.solve = self.choices[0].build(hessian, ridge.reshape(-1, hessian.classes))
            self.spent = 0
        return self.solve

    def record(self, products: int) -> None:
        self.spent, self.latest = self.spent + products, products

    @property
    def patience(self) -> int:
        """The most products that one step should take."""
        return min(int(self.choices[1].cost) + 20, 1_000) if self.choices[1:] else 1_000
