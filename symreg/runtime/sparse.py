"""A SciPy sparse matrix, which is used through its own methods and never made dense."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.checks import real_array
from symreg.runtime.costs import sparse_costs
from symreg.runtime.data import Block, Data, Rows, ShiftedBlock, Weigh
from symreg.runtime.layout import Layout


def with_entries(X: Any, entries: Array) -> Any:
    return type(X)((entries, X.indices, X.indptr), shape=X.shape)


class SparseBlock(ShiftedBlock):
    def __init__(self, X: Any, rows: Rows, shift: Array, live: Array) -> None:
        super().__init__(X, rows, shift, live)
        self.transposed, self.squares = X.T, None

    def times(self, coefficients: Array) -> Array:
        return np.ascontiguousarray((self.X @ coefficients.T).T)

    def transposed_times(self, values: Array) -> Array:
        return (self.transposed @ values.T).T

    def gram(self, weights: Array, dtype: type) -> Array:
        inner = self.transposed @ self.X.multiply(weights[:, None])
        return self.shifted_gram(inner.toarray(), weights)

    def mapped(self, function: np.ufunc) -> Block:
        shifts = self.shift[1:]
        if function is np.square and self.squares is not None:
            return self.squares
        by_entry = (
            shifts[self.X.indices]
            if self.X.format == "csr"
            else shifts.repeat(np.diff(self.X.indptr))
        )
        X = with_entries(self.X, function(self.X.data + by_entry) - function(by_entry))
        block: Any = SparseBlock(X, self.rows, function(self.shift), self.live)
        self.squares = block if function is np.square else self.squares
        return block


class SparseData(Data):
    def __init__(self, X: Any, shift: Array, rows: Rows, layout: Layout) -> None:
        self.block = SparseBlock(X, rows, shift, layout.live)
        super().__init__([self.block], rows, layout, sparse_costs(len(rows.y), len(shift), X.nnz))

    def gram_root(self, weigh: Weigh) -> Array:
        gram, weights = self.gram(weigh), weigh(self.block) / self.count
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
        return SparseData(X, shift, self.rows.take(slice(None)), self.layout.select(entries))

    def outer(self, weights: Array, dtype: type = np.float64) -> Array:
        X, shift, weights = self.block.X, self.block.shift[1:], weights[1:]
        cross = X @ (weights * shift) + weights @ shift**2 / 2
        return (X.multiply(weights) @ X.T).toarray() + cross + cross[:, None]


def read_sparse(
    source: Any, kept: Array | None, rows: Rows, intercept: bool | None, names: Sequence[Any]
) -> Data:
    X = source if source.format in ("csr", "csc") else source.tocsr()
    real_array("X", X.data)
    X = (X if kept is None else X[kept]).astype(float, copy=not X.has_canonical_format)
    X.sum_duplicates()
    count, taken = X.shape[0], np.zeros(X.shape[1])
    ones = np.full(count, 1 / count)
    mean, squares = X.T @ ones * bool(intercept), with_entries(X, X.data**2).T @ ones
    variance = squares - mean**2
    if (uneven := (variance < 1e-6 * squares) | has_huge_cells(X, count * squares)).any():
        X = X.tocsc(copy=True)
        for j in np.flatnonzero(uneven & (squares < np.inf)):
            values = X.data[X.indptr[j] : X.indptr[j + 1]]
            if intercept and len(values) == count:  # so it can be centred where it is
                taken[j] = np.sort(values)[count // 2]
                values -= taken[j]
            sizes = np.sort(np.abs(values[values != 0]))
            typical = sizes[(len(sizes) - 1) // 2] if len(sizes) else 0
            mean[j], variance[j] = 0, typical**2 * len(sizes) / count
    spread = np.append(
        float(intercept is not False),
        np.where(variance > 0, np.sqrt(variance), np.abs(mean) + variance),
    )
    layout = Layout.of(np.append(0, mean + taken), spread, names)
    return SparseData(X, np.append(float(intercept is not False), -mean), rows, layout)


def has_huge_cells(X: Any, totals: Array) -> Array:
    """Whether each column's sum of squares dwarfs most of its entries."""
    sizes = np.abs(X.data)
    tiny = np.flatnonzero(sizes < 1e-5 * sizes.max(initial=0))
    is_by_row = X.format == "csr"
    columns = X.indices[tiny] if is_by_row else X.indptr.searchsorted(tiny, "right") - 1
    is_dwarfed = (sizes[tiny] > 0) & (sizes[tiny] ** 2 < 1e-10 * totals[columns])
    dwarfed = np.bincount(columns[is_dwarfed], minlength=len(totals))
    if not dwarfed.any():
        return dwarfed > 0
    stored = np.bincount(X.indices, minlength=len(totals)) if is_by_row else np.diff(X.indptr)
    return 2 * dwarfed >= np.maximum(stored, 1)
