"""A SciPy sparse matrix, which is used through its own methods and never made dense."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, typical
from symreg.runtime.checks import real_array
from symreg.runtime.costs import Costs
from symreg.runtime.data import Block, Data, Rows, ShiftedBlock, Weigh
from symreg.runtime.layout import COEFFICIENTS, Layout


def with_entries(X: Any, entries: Array) -> Any:
    return type(X)((entries, X.indices, X.indptr), shape=X.shape)


class SparseBlock(ShiftedBlock):
    def __init__(self, X: Any, rows: Rows, shift: Array, live: Array) -> None:
        super().__init__(X, rows, shift, live, slice(None))
        self.transposed = X.T

    def times(self, vectors: Array, is_transposed: bool) -> Array:
        return np.ascontiguousarray(((self.transposed if is_transposed else self.X) @ vectors.T).T)

    def gram(self, weights: Array, dtype: type) -> Array:
        inner = self.transposed @ self.X.multiply(weights[:, None])
        return self.shifted_gram(inner.toarray(), weights)

    def grams(self, weights: Array, dtype: type) -> Array:
        return np.array([self.gram(each, dtype) for each in weights])

    def mapped(self, function: np.ufunc) -> Block:
        X, shifts = self.X, self.shift[1:]
        shifts = shifts[X.indices] if X.format == "csr" else shifts.repeat(np.diff(X.indptr))
        X = with_entries(X, function(X.data + shifts) - function(shifts))
        return SparseBlock(X, self.rows, function(self.shift), self.live)


class SparseData(Data):
    def __init__(self, X: Any, shift: Array, rows: Rows, layout: Layout, squares: Any) -> None:
        self.block, self.rows, self.layout = SparseBlock(X, rows, shift, layout.live), rows, layout
        self.count, self.size = len(rows.y), len(shift)
        self.costs, self.squares = Costs.of(self.count, self.size, X.nnz), squares

    def each(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        yield function(self.block)

    def gram_diagonal(self, weigh: Weigh) -> Array:
        X, shift, weights = self.block.X, self.block.shift, weigh(self.block) / self.count
        self.squares = with_entries(X, X.data**2).T if self.squares is None else self.squares
        crossed = shift * (2 * self.block.correlate(weights) - weights.sum(-1)[..., None] * shift)
        crossed[COEFFICIENTS] += (self.squares @ weights.T).T
        return np.maximum(crossed, 0)

    def gram_root(self, weigh: Weigh) -> Array:
        weights = weigh(self.block) / self.count
        if max(self.count, self.size) * self.size < 2_000_000:
            return (self.block.scores(np.diag(1.0 * self.layout.live)) * np.sqrt(weights)).T
        gram = self.gram(weigh)
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
        noise = 64 * EPSILON * values[-1]
        # Long sums may have erred by more than that, so doubtful values are measured on X itself.
        for k in np.flatnonzero((values > noise) & (values < noise * self.count / 64)):
            values[k] = weights @ self.block.scores(vectors[:, k] / lengths) ** 2
        kept = values > noise
        return np.sqrt(values[kept])[:, None] * vectors.T[kept] * (lengths * self.layout.live)

    def select(self, entries: Array) -> Data:
        X, shift = self.block.X[:, entries[1:] - 1], self.block.shift[entries]
        return SparseData(X, shift, self.rows.take(slice(None)), self.layout.select(entries), None)

    def outer(self, weights: Array, dtype: type) -> Array:
        X, shift, weights = self.block.X, self.block.shift[1:], weights[1:]
        cross = X @ (weights * shift) + weights @ shift**2 / 2
        return (X.multiply(weights) @ X.T).toarray() + cross + cross[:, None]


def read_sparse(X: Any, kept: Any, rows: Rows, intercept: bool | None, names: Any) -> Data:
    X = X if X.format in ("csr", "csc") else X.tocsr()
    real_array("X", X.data)
    X = (X if kept is None else X[kept]).astype(float, copy=not X.has_canonical_format)
    X.sum_duplicates()
    ones, taken = np.full(X.shape[0], 1 / X.shape[0]), np.zeros(X.shape[1])
    squared = with_entries(X, X.data**2)
    sums, squares = X.T @ ones, squared.T @ ones
    mean = sums * bool(intercept)
    spread = np.sqrt(squares - mean**2)
    uneven = ~(spread > 1e-3 * np.abs(mean)) & (sums != 0) | has_huge_cells(squared, squares)
    X = X.tocsc(copy=True) if uneven.any() else X
    for j in np.flatnonzero(uneven & (squares < np.inf)):
        values = X.data[X.indptr[j] : X.indptr[j + 1]]
        if intercept and len(values) == len(ones):  # so it can be centred where it is
            taken[j] = np.sort(values)[len(values) // 2]
            values -= taken[j]
        mean[j], spread[j] = 0, typical(values[values != 0]) * np.mean(values != 0) ** 0.5
    first = float(intercept is not False)
    layout = Layout.of(np.append(first, -mean - taken), np.append(first, spread), names)
    return SparseData(X, np.append(first, -mean), rows, layout, None if taken.any() else squared.T)


def has_huge_cells(squared: Any, means: Array) -> Array:
    """Whether each column's sum of squares dwarfs most of its entries."""
    tiny = np.flatnonzero(squared.data < 1e-10 * squared.data.max(initial=0))
    is_by_row, values = squared.format == "csr", squared.data[tiny]
    columns = squared.indices[tiny] if is_by_row else squared.indptr.searchsorted(tiny, "right") - 1
    columns = columns[(values > 0) & (values < 1e-10 * squared.shape[0] * means[columns])]
    dwarfed = np.bincount(columns, minlength=len(means))
    if not len(columns):
        return dwarfed > 0
    stored = with_entries(squared, np.sign(squared.data)).T @ np.ones(squared.shape[0])
    return 2 * dwarfed >= np.maximum(stored, 1)
