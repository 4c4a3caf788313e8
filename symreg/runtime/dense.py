"""A dense X. A large one is read in place, so it may be memory-mapped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, Array, slices
from symreg.runtime.costs import dense_costs
from symreg.runtime.data import Block, Data, Rows, ShiftedBlock, Weigh
from symreg.runtime.layout import COEFFICIENTS, Layout

COPIED_ENTRIES = 300_000  # at most, at one time


def shifted_copy(X: Array, shift: Array, dtype: type = np.float64, is_near: bool = False) -> Array:
    """[0, X] + shift. If the shift `is_near` zero, X may be rounded first, which is quicker."""
    order: Any = "F" if X.strides[0] < X.strides[1] or X.shape[1] < 32 else "C"
    matrix: Array = np.empty((len(X), len(shift)), dtype, order)
    if is_near or dtype is np.float64:
        matrix[:, 0], matrix[:, 1:] = 0, X
        matrix += shift.astype(dtype)
    else:
        matrix[:, 0] = shift[0]
        np.add(X, shift[1:], out=matrix[:, 1:], casting="same_kind")
    return matrix


class DenseBlock(Block):
    """It holds its rows of A."""

    def __init__(self, matrix: Array, rows: Rows, place: slice = slice(None)) -> None:
        self.matrix, self.rows, self.place = matrix, rows, place

    def scores(self, theta: Array) -> Array:
        return (theta.astype(self.matrix.dtype, copy=False) @ self.matrix.T).astype(
            float, copy=False
        )

    def correlate(self, values: Array) -> Array:
        return (values.astype(self.matrix.dtype, copy=False) @ self.matrix).astype(
            float, copy=False
        )

    def gram(self, weights: Array, dtype: type) -> Array:
        matrix = self.matrix
        if matrix.size * matrix.shape[1] < 1e6:  # BLAS is quick on small general products only
            return (matrix.T * weights) @ matrix
        scaled = np.multiply(matrix, np.sqrt(weights, dtype=dtype)[:, None], dtype=dtype)
        return (scaled.T @ scaled).astype(float, copy=False)

    def mapped(self, function: np.ufunc) -> Block:
        return DenseBlock(function(self.matrix), self.rows)


class ViewBlock(ShiftedBlock):
    """Some rows of a large X, which are copied only while they are in use, if at all."""

    def __init__(self, data: "DenseData", place: slice) -> None:
        super().__init__(data.X[place], data.rows.take(place), data.shift, data.layout.live)
        self.place, self.is_near, self.in_place = place, data.is_near, data.in_place
        self.source, self.kept = data.X, data.kept

    def opened(self) -> Block:
        if self.in_place:
            return self
        X = self.X if self.kept is None else self.source[self.kept[self.place]]
        return DenseBlock(shifted_copy(X, self.shift), self.rows, self.place)

    def gram(self, weights: Array, dtype: type) -> Array:
        size, is_uniform = len(self.shift), weights.min() == weights.max()
        if is_uniform and dtype is np.float64 and self.is_near:
            return self.shifted_gram(self.X.T @ self.X, np.ones(len(weights))) * weights[0]
        total = np.zeros((size, size))
        for rows in slices(len(weights), max(COPIED_ENTRIES // size, 4 * size)):
            scaled = shifted_copy(self.X[rows], self.shift, dtype, self.is_near)
            if not is_uniform:
                scaled *= np.sqrt(weights[rows], dtype=dtype)[:, None]
            total += scaled.T @ scaled
        return total * weights[0] if is_uniform else total

    def mapped(self, function: np.ufunc) -> Block:
        matrix = shifted_copy(self.X, self.shift)
        return DenseBlock(function(matrix, out=matrix), self.rows)


class DenseData(Data):
    """A = [0, X[kept]] + shift. If the caller has A itself, it passes that as `matrix`."""

    def __init__(
        self, X: Array, kept: Array | None, shift: Array, rows: Rows, layout: Layout, matrix: Any
    ) -> None:
        super().__init__([], rows, layout, dense_costs(len(rows.y), len(shift)))
        self.X, self.kept, self.shift, self._sample = X, kept, shift, (0, self)
        if matrix is not None:
            self.blocks, self.is_near = [DenseBlock(matrix, rows)], False
            return
        # A product in place loses as many digits as the centre is far off, in units of spread.
        distance = (np.abs(shift) / layout.scale * layout.live).max()
        is_plain = X.dtype == np.float64 and X.flags.forc and X.flags.aligned and kept is None
        self.is_near, self.in_place = bool(distance < 8), bool(is_plain and distance < 1e4)
        is_wide = self.size > self.count
        length = max(self.count // (1 if is_wide else 8), 2**20 // self.size)
        length = min(CACHED_ROWS, length) if self.in_place else COPIED_ENTRIES // self.size + 16
        self.blocks = [ViewBlock(self, place) for place in slices(self.count, length)]

    @classmethod
    def holding(cls, matrix: Array, rows: Rows, layout: Layout) -> "DenseData":
        return cls(matrix[COEFFICIENTS], None, layout.constant(1), rows, layout, matrix)

    def uncentred(self, rows: slice | Array) -> Array:
        return take_rows(self.X, rows if self.kept is None else self.kept[rows])

    def gram_root(self, weigh: Weigh) -> Array:
        root: Any = np.zeros((0, self.size))
        weights = np.concatenate(list(self.each(weigh))) / self.count
        for rows in slices(self.count, max(COPIED_ENTRIES // self.size, self.size)):
            scaled = shifted_copy(self.uncentred(rows), self.shift) * np.sqrt(weights[rows, None])
            root = np.vstack([root, scaled])
            root = np.linalg.qr(root, mode="r") if len(root) > 2 * self.size else root
        return root

    def sample(self, count: int) -> Data:
        if self._sample[0] != count:
            chosen = spread_rows(self.count, count, self.X)
            matrix = np.empty((len(chosen), self.size), np.float32)
            for rows in slices(len(chosen), COPIED_ENTRIES // self.size + 16):
                part = self.uncentred(chosen[rows])
                matrix[rows] = shifted_copy(part, self.shift, np.float32, self.is_near)
            self._sample = count, self.holding(matrix, self.rows.take(chosen), self.layout)
        return self._sample[1]

    def select(self, entries: Array) -> Data:
        matrix, columns = np.zeros((self.count, len(entries)), order="F"), entries[1:] - 1
        if self.X.flags.f_contiguous and self.kept is None and self.X.dtype == matrix.dtype:
            self.X.T.take(columns, axis=0, out=matrix.T[1:], mode="clip")
        else:
            for rows in slices(self.count, COPIED_ENTRIES // self.size + 16):
                matrix[rows, 1:] = self.uncentred(rows).take(columns, axis=1)
        matrix += self.shift[entries]
        return self.holding(matrix, self.rows.take(slice(None)), self.layout.select(entries))

    def outer(self, weights: Array, dtype: type = np.float64) -> Array:
        total: Array = np.zeros((self.count, self.count), dtype)
        roots, shifts = np.sqrt(weights[1:], dtype=dtype), self.shift[1:]
        for columns in slices(self.size - 1, max(256, 2**21 // self.count)):
            X = self.X[:, columns] if self.kept is None else self.X[self.kept, columns]
            scaled = shifted_copy(X, np.append(0, shifts[columns]), dtype, self.is_near)
            if (roots[columns] != 1).any():
                scaled[:, 1:] *= roots[columns]
            total += scaled @ scaled.T
        return total


def take_rows(X: Array, rows: slice | Array) -> Array:
    if X.flags.f_contiguous and not isinstance(rows, slice):
        return X.T.take(rows, axis=1, mode="clip").T  # far quicker than indexing
    return X[rows]


def spread_rows(total: int, count: int, X: Array) -> Array:
    """About so many rows, evenly spread; in short runs if X keeps neighbouring rows together."""
    run = min(16, count // 16 + 1) if X.strides[0] < X.strides[1] else 1
    starts = np.linspace(0, total - run, max(count // run, 1)).astype(int)
    return (starts[:, None] + np.arange(run)).ravel()


def centre_columns(X: Array, intercept: bool | None) -> tuple[Array, Array, Array]:
    """The design A, the shift that gives it, and the size of each column's typical entry."""
    count, shift = len(X), np.zeros(X.shape[1] + 1)
    shift[0] = intercept is not False
    if intercept:
        shift[1:] = np.full(count, -1 / count) @ X
    matrix = shifted_copy(X, shift)
    spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / count)
    # A few huge cells would set the mean and the spread, and so hide the others. Then the middle
    # half of a column is narrow, as is that of a constant or a rare indicator. These take medians.
    ordered = np.sort(matrix[:: count // 16 + 1, 1:], axis=0)
    low, high = ordered[len(ordered) // 4], ordered[(3 * len(ordered) - 2) // 4]
    middle = high - low if intercept else np.maximum(high, -low)
    uneven = np.flatnonzero((middle <= 1e-3 * spread[1:]) & (spread[1:] < np.inf)) + 1
    if len(uneven):
        columns = X.T[uneven - 1].astype(float)
        shift[uneven] = -np.sort(columns)[:, count // 2] * bool(intercept)
        matrix.T[uneven] = columns = columns + shift[uneven, None]
        filled = np.count_nonzero(columns, axis=1)
        median = np.sort(np.abs(columns))[np.arange(len(uneven)), count - 1 - filled // 2]
        spread[uneven] = median * np.sqrt(filled / count)
    return matrix, shift, spread


def read_dense(
    X: Array, kept: Array | None, rows: Rows, intercept: bool | None, names: Sequence[Any]
) -> Data:
    """Any centre near the mean will do, and scales only set units, so a sample gives both."""
    count, size = len(rows.y), X.shape[1] + 1
    every_row = np.arange(len(X)) if kept is None and X.size > COPIED_ENTRIES else kept
    if X.size <= COPIED_ENTRIES:
        matrix, shift, spread = centre_columns(X if kept is None else X[kept], intercept)
        return DenseData(X, kept, shift, rows, layout_of(shift, spread, names), matrix)
    assert every_row is not None
    chosen = spread_rows(count, min(count, max(32, min(1024, 2**17 // size))), X)
    sample, shift, spread = centre_columns(take_rows(X, every_row[chosen]), intercept)
    rare = np.flatnonzero(spread[1:] == 0) + 1  # the sample missed all their entries
    least, filled = np.full(len(rare), np.inf), np.zeros(len(rare))
    for part in slices(count, COPIED_ENTRIES // len(rare) + 1) if len(rare) else ():
        sizes = np.abs(X[every_row[part, None], rare - 1] + shift[rare])
        least = np.minimum(least, sizes.min(axis=0, where=sizes != 0, initial=np.inf))
        filled += np.count_nonzero(sizes, axis=0)
    spread[rare] = np.where(filled > 0, least * np.sqrt(filled / count), 0)
    data = DenseData(X, kept, shift, rows, layout_of(shift, spread, names), None)
    # Wide data is not rescaled, since that would spread the ridge's eigenvalues.
    data.dispersion = dispersion_of(sample / (data.layout.scale if size < count else 1), count)
    return data


def layout_of(shift: Array, spread: Array, names: Sequence[Any]) -> Layout:
    centre = -shift
    centre[0] = 0
    return Layout.of(centre, spread, names)


def dispersion_of(sample: Array, count: int) -> float:
    """The variance of the Gram matrix's eigenvalues over their squared mean.

    The mean squared product of two rows is the sum of the squares of all the covariances.
    """
    some = sample[:: len(sample) // 96 + 1]
    products, size = some @ some.T, sample.shape[1]
    own = products.diagonal()
    between = (np.vdot(products, products) - own @ own) / max(len(some) ** 2 - len(some), 1)
    inverse_rank = between / own.mean() ** 2 - 1 / len(sample) ** 2  # centring adds the latter
    return float(
        max(inverse_rank * size - 1, 0) + size / count if size < count else inverse_rank * count
    )
