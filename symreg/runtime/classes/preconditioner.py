"""Approximate inverses of J's Hessian, each bought once the steps have cost as much as it will."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian
from symreg.runtime.costs import MOST_FACTORED, MOST_JOINT, MULTIPLY, factor_cost, product_cost
from symreg.runtime.linear_algebra import factorize

GRAM_ROWS, MATRIX_ROWS = 40, 12  # that are sampled for each column of the matrix


class Inverse(NamedTuple):
    solve: Operator
    condition: float = np.inf  # of the design's Gram matrix, if that was factored


def lifted_factor(matrix: Array, ridge: Array, dtype: Any) -> tuple[Array, float]:
    """Of the inverse, with the diagonal raised until rounding and negative curvature are gone."""
    lift, diagonal = 1e-6 if dtype == np.float32 else 1e-13, np.abs(matrix.diagonal())
    np.fill_diagonal(matrix := np.nan_to_num(matrix, posinf=0, neginf=0), diagonal)
    while not (found := factorize(matrix, ridge + lift * diagonal))[1] < np.inf and lift < 1e6:
        lift = max(30 * lift, 1e-7)
    return found[0].astype(dtype), found[1]


def class_factor(hessian: ClassHessian, chosen: Array, weights: Array, floor: float) -> Array:
    """The inverse of the rows' mean Hessian, in units of a typical class's curvature."""
    rows = hessian.rows.take(chosen)
    mean = np.zeros((hessian.classes,) * 2)
    for factor, left, right in rows.products:
        mean += (left * (factor * weights)) @ right.T
    np.fill_diagonal(mean, own := np.abs(rows.own()) @ weights)
    mean = mean / (own.mean() or 1) + 1 / len(mean)  # adding one number to all scores may be free
    values, vectors = np.linalg.eigh(np.nan_to_num(mean + mean.T, posinf=0, neginf=0) / 2)
    return (vectors * ((1 + floor) / (np.abs(values) + floor)) @ vectors.T).astype(hessian.dtype)


def diagonal_inverse(hessian: ClassHessian, ridge: Array) -> Inverse:
    diagonal, squares = hessian.diagonal(), hessian.design.data.layout.scale**2
    floor = 1e-6 * hessian.own.mean() * squares.repeat(hessian.classes)
    inverse = (1 / (diagonal + floor + ridge)).astype(hessian.dtype)
    return Inverse(lambda vector: inverse * vector)


def kronecker_inverse(hessian: ClassHessian, ridge: Array) -> Inverse:
    """As if the rows' Hessians differed only in size: one factor for columns, one for classes."""
    data, classes = hessian.design.data, hessian.classes
    chosen, weights = hessian.sample(GRAM_ROWS * max(data.size, classes // 2))
    sizes = np.abs(hessian.rows.take(chosen).own()).mean(axis=0) * weights
    A = hessian.design.rows_at(chosen) * np.sqrt(sizes)[:, None]
    gram, ridge = (A.T @ A).astype(float), ridge.reshape(-1, classes).mean(axis=1)
    squares = sizes.sum() * data.layout.scale**2
    missed = np.maximum(0.1 * squares - gram.diagonal(), 0)  # the sample may miss a rare column
    factor, condition = lifted_factor(gram, ridge + missed, hessian.dtype)
    across = class_factor(hessian, chosen, weights, min(np.median(ridge / squares), 1e3) + 1e-4)
    return Inverse(
        lambda vector: (factor.T @ (factor @ vector.reshape(-1, classes)) @ across).ravel(),
        np.inf if missed[data.layout.live].any() else condition,
    )


def matrix_inverse(hessian: ClassHessian, ridge: Array) -> Inverse:
    size, classes = len(ridge), hessian.classes
    matrix = hessian.matrix(np.arange(size), MATRIX_ROWS * size)
    own = np.abs(matrix.diagonal()).reshape(-1, classes).mean(axis=1)
    matrix += np.kron(np.diag(own), np.full((classes, classes), 1e-3 / classes))
    floor = 1e-9 * hessian.own.mean() * hessian.design.data.layout.scale.repeat(classes) ** 2
    factor, _ = lifted_factor(matrix, ridge + floor, hessian.dtype)
    return Inverse(lambda vector: (factor @ vector) @ factor)


class Level(NamedTuple):
    build: Callable[[ClassHessian, Array], Inverse]
    cost: float  # in products with the Hessian


def levels_for(design: Design) -> list[Level]:
    data, classes = design.data, design.classes
    product = product_cost(data.costs, data.count, data.size, classes)

    def cost(size: int, rows: int) -> float:
        forming = min(data.count, rows * size) * size * (MULTIPLY / 2 * size + 2)
        return 3 + (forming + factor_cost(size)) / product

    levels = [Level(diagonal_inverse, 2.0)]
    if data.size <= MOST_FACTORED:
        gram = Level(kronecker_inverse, cost(data.size, GRAM_ROWS))
        levels = [gram] if gram.cost < 15 else [*levels, gram]
    if (size := data.size * classes) <= MOST_JOINT:
        levels.append(Level(matrix_inverse, cost(size, MATRIX_ROWS)))
    return levels


class Preconditioner:
    def __init__(self, design: Design) -> None:
        self.levels = levels_for(design)
        self.inverse: Inverse | None = None
        self.spent = 0  # products since it was built
        self.latest = 0  # in the last step
        self.condition = np.inf

    def for_step(self, hessian: ClassHessian, ridge: Array) -> Operator:
        if self.levels[1:] and 3 * self.latest > self.levels[1].cost + 12:
            self.levels, self.inverse = self.levels[1:], None
        if self.inverse is None or self.spent > self.levels[0].cost:
            self.inverse, self.spent = self.levels[0].build(hessian, ridge), 0
            self.condition = min(self.condition, self.inverse.condition)
        return self.inverse.solve

    def record(self, products: int) -> None:
        self.spent, self.latest = self.spent + products, products

    @property
    def patience(self) -> int:
        """The most products that one step should take."""
        return int(self.levels[1].cost) + 20 if self.levels[1:] else 300
