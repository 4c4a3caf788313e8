"""The loss's Hessian in theta: as products with the design, or in part as a matrix."""

from functools import cached_property, reduce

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
        return reduce(np.add, self.design.each(product)).T.ravel() / self.count

    @cached_property
    def own(self) -> Array:
        """The size of each score's curvature in itself, weighted."""
        return np.abs(self.rows.own()) * (1 if self.weights is None else self.weights)

    def diagonal(self) -> Array:
        """With no curvature negative."""
        return self.design.data.gram_diagonal(lambda block: self.own[:, block.place]).T.ravel()

    def sample(self, count: float) -> tuple[Array, Array]:
        """About so many rows, the more curved the likelier, and the weights that give a mean."""
        sizes, chosen, shares = self.own.sum(axis=0, dtype=float), np.arange(self.count), 1.0
        if count < 2 * self.count and 0 < (total := sizes.sum()) < np.inf:
            shares = np.minimum(sizes * (count / total), 1)
            chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0))
            shares = shares[chosen]
        weights = np.ones(len(chosen)) if self.weights is None else self.weights[chosen]
        return chosen, (weights / shares / self.count).astype(self.dtype)

    def matrix(self, entries: Array, count: float = np.inf) -> Array:
        """Its rows and columns for these entries of theta, from about `count` of the rows."""
        (columns, classes), size = np.divmod(entries, self.classes), len(entries)
        (chosen, weights), used = self.sample(count), np.unique(columns)
        across, within = np.zeros((size, size)), np.zeros((size, len(used)))
        columns = used.searchsorted(columns)
        for part in slices(len(chosen), max(2**19 // max(size, self.design.data.size), 256)):
            rows, A = self.rows.take(chosen[part]), self.design.rows_at(chosen[part]).T[used]
            spread = A[columns]
            for factor, left, right in rows.products:
                across += crossed(spread, classes, factor * weights[part], left, right)
            within += (spread * (rows.own() * weights[part])[classes]) @ A.T
        # Within a class the diagonal and the products nearly cancel, so they were added first.
        return np.where(classes == classes[:, None], within[:, columns], across)


def crossed(spread: Array, classes: Array, weights: Array, left: Array, right: Array) -> Array:
    if left is right and weights.max() <= 0:  # BLAS halves the work of a matrix times itself
        scaled = spread * (left * np.sqrt(-weights))[classes]
        return -(scaled @ scaled.T)
    return (spread * (left * weights)[classes]) @ (spread * right[classes]).T
