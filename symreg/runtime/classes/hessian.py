"""The loss's Hessian in theta: as products with the design, or in part as a matrix."""

from functools import cached_property
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.objective import RowHessians
from symreg.runtime.data import Block

FORMED_ENTRIES = 2**19  # of the rows that go into a matrix at one time


class ClassHessian:
    def __init__(self, design: Design, rows: RowHessians, weights: Array | None = None) -> None:
        self.design, self.rows, self.dtype = design, rows, rows.diagonal.dtype
        self.classes, self.count = rows.diagonal.shape
        self.weights = None if weights is None else weights.astype(self.dtype)
        self.products = 0  # so far

    def times(self, vector: Array) -> Array:
        def product(block: Block) -> Array:
            changes = self.rows.take(block.place).times(block.scores(stack))
            if self.weights is not None:
                changes *= self.weights[block.place]
            return block.correlate(changes)

        self.products += 1
        stack = vector.astype(self.dtype, copy=False).reshape(-1, self.classes).T
        return self.design.data.total(product).T.ravel() / self.count

    @cached_property
    def own(self) -> Array:
        """The size of each score's curvature in itself, weighted."""
        own = np.abs(self.rows.own())
        return own if self.weights is None else own * self.weights

    def diagonal(self) -> Array:
        """With no curvature negative, and a column for each class."""
        return self.design.data.gram_diagonal(lambda block: self.own[:, block.place]).T

    def _leverages(self) -> Array:
        """Each row's share of the diagonal, so that no sample misses a huge cell."""
        data, sizes = self.design.data, self.own.sum(axis=0)
        diagonal = data.gram_diagonal(lambda block: sizes[block.place])
        shares = np.where(diagonal > 0, 1 / diagonal, 0).astype(self.dtype)[None]
        return sizes * data.by_row(lambda block: np.abs(block.mapped(np.square).scores(shares)[0]))

    def matrix(self, entries: Array | None = None, count: float = np.inf) -> Array:
        """For these entries of theta, or for all; from about `count` of the rows."""
        size, count = self.design.exact.size, count if 2 * count < self.count else np.inf
        width = size * self.classes if entries is None else len(entries)
        if count >= self.count and self.count * max(width, size) <= FORMED_ENTRIES:
            weights = 1.0 if self.weights is None else self.weights
            return gram_of(self.design.columns, self.rows, weights, entries) / np.float64(
                self.count
            )
        sizes = self._leverages() if count < self.count else np.ones(self.count)
        (chosen, weights), total = sample(sizes, count), np.zeros((width, width))
        weights = (weights if self.weights is None else weights * self.weights[chosen]) / self.count
        for part in slices(len(chosen), max(FORMED_ENTRIES // max(width, size), 256)):
            rows, columns = self.rows.take(chosen[part]), self.design.rows_at(chosen[part]).T
            total += gram_of(columns.copy(), rows, weights[part].astype(self.dtype), entries)
        return total


def sample(sizes: Array, count: float) -> tuple[Array, Array]:
    """About so many rows, the larger the likelier, and weights that make up for the rest."""
    if not (count < len(sizes) and 0 < (total := sizes.sum(dtype=float)) < np.inf):
        return np.arange(len(sizes)), np.ones(len(sizes))
    shares = np.minimum(sizes * np.float64(count / total), 1)
    while shares.sum() < count / 2 and (rest := sizes[shares < 1].sum(dtype=float)) > 0:
        shares = np.minimum(sizes * np.float64(count / rest), 1)  # a few rows dwarfed the others
    counted = np.floor(np.cumsum(shares) + 0.5)
    chosen = np.flatnonzero(counted > np.append(0, counted[:-1]))
    return chosen, 1 / shares[chosen]


def gram_of(A: Array, rows: RowHessians, weights: Any, entries: Array | None = None) -> Array:
    """The weighted sum of the rows' Hessians in theta. A is the design, transposed."""
    count = len(rows.diagonal)
    columns, classes = np.divmod(np.arange(len(A) * count) if entries is None else entries, count)

    def spread(values: Array) -> Array:
        """For each entry, its column times the values of its class."""
        if entries is None:
            return (A[:, None] * values).reshape(len(classes), -1)
        return np.multiply(result := A[columns], values[classes], out=result)

    across: Any = 0.0
    for factor, left, right in rows.products:
        signed = np.multiply(factor, weights, dtype=A.dtype)
        if left is right and signed.max() <= 0:  # BLAS halves the work of a matrix times itself
            across -= (scaled := spread(left * np.sqrt(-signed))) @ scaled.T
        else:
            across += spread(left * signed) @ spread(right).T
    # Within a class the diagonal and the products nearly cancel, so they are added row by row.
    within = spread(rows.own() * weights) @ A.T
    return np.where(classes == classes[:, None], within[:, columns], across)


def stiffen_intercepts(matrix: Array, classes: int) -> None:
    """Adding one number to them all costs nothing, so rounding could make a long step of that."""
    matrix[:classes, :classes] += 0.01 * np.abs(matrix.diagonal()[:classes]).mean()


def positive(matrix: Array, ridge: Any, dtype: Any, is_convex: bool = False) -> Array:
    """It raises the diagonal by `ridge`, and then past rounding and negative curvature."""
    if not np.isfinite(matrix.sum()):
        matrix, is_convex = np.nan_to_num(matrix, posinf=0, neginf=0), False
    lift, diagonal = 1e-6 if dtype == np.float32 else 2e-15, matrix.diagonal().copy()
    while True:
        matrix.flat[:: len(matrix) + 1] = np.abs(diagonal + ridge) + lift * np.abs(diagonal)
        if is_convex or lift > 1e6 or is_positive(matrix):
            return matrix
        lift = max(10 * lift, 1e-7)


def is_positive(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True
