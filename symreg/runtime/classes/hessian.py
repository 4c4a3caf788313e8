"""The loss's Hessian in theta: as products with the design, or in part as a matrix."""

from functools import cached_property
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.objective import RowHessians
from symreg.runtime.data import Block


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

    def matrix(self, entries: Array, count: float = np.inf) -> Array:
        """Its rows and columns for these entries of theta, from about `count` of the rows."""
        chosen, weights = sample(self.own.sum(axis=0), count)
        weights = (weights if self.weights is None else weights * self.weights[chosen]) / self.count
        (columns, classes), total = np.divmod(entries, self.classes), np.zeros((len(entries),) * 2)
        used, columns = np.unique(columns, return_inverse=True)
        for part in slices(
            len(chosen), max(2**19 // max(len(entries), self.design.exact.size), 256)
        ):
            rows, A = self.rows.take(chosen[part]), self.design.rows_at(chosen[part]).T[used]
            total += gram_of(A, rows, weights[part].astype(self.dtype), columns, classes)
        return total


def sample(sizes: Array, count: float) -> tuple[Array, Array]:
    """About so many rows, the larger the likelier, and weights that make up for the rest."""
    if not (count < 2 * len(sizes) and 0 < (total := sizes.sum(dtype=float)) < np.inf):
        return np.arange(len(sizes)), np.ones(len(sizes))
    shares = np.minimum(sizes * np.float64(count / total), 1)
    counted = np.floor(np.cumsum(shares) + 0.5)
    chosen = np.flatnonzero(counted > np.append(0, counted[:-1]))
    return chosen, 1 / shares[chosen]


def gram_of(A: Array, rows: RowHessians, weights: Any, columns: Array, classes: Array) -> Array:
    """The rows' sum of the Hessian. Entry j multiplies A[columns[j]] in the class classes[j]."""
    spread, across = A[columns], 0.0
    for factor, left, right in rows.products:
        signed = factor * weights
        if left is right and np.max(signed) <= 0:  # BLAS halves the work of a matrix times itself
            scaled = (left * np.sqrt(-signed, dtype=A.dtype))[classes]
            across -= np.multiply(scaled, spread, out=scaled) @ scaled.T
        else:
            across += (spread * (left * signed)[classes]) @ (spread * right[classes]).T
    # Within a class the diagonal and the products nearly cancel, so they are added row by row.
    within = np.multiply(spread, (rows.own() * weights)[classes], out=spread) @ A.T
    return np.where(classes == classes[:, None], within[:, columns], across)
