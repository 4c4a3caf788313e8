"""A dense X. A large one is read in place, or a few rows at a time, so it may be memory-mapped."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, Array, slices
from symreg.runtime.costs import Costs
from symreg.runtime.data import Block, Data, Rows, ShiftedBlock, Weigh
from symreg.runtime.layout import COEFFICIENTS, Layout

COPIED_ENTRIES = 300_000  # at one time


def copied_rows(size: int) -> int:
    return COPIED_ENTRIES // size + 16


def shifted_copy(X: Array, shift: Array, dtype: type = np.float64, is_near: bool = False) -> Array:
    """[0, X] + shift. If the shift `is_near` zero, X may be rounded first, which is quicker."""
    is_by_column = X.strides[0] < X.strides[1] or len(shift) < 32
    matrix: Array = np.empty((len(X), len(shift)), dtype, "F" if is_by_column else "C")
    is_near = is_near or dtype is np.float64
    matrix[:, 0], matrix[:, 1:] = (0, X) if is_near else (shift[0], X + shift[1:])
    return np.add(matrix, shift.astype(dtype), out=matrix) if is_near else matrix


def weighted_square(matrix: Array, weights: Array, out: Array | None = None) -> Array:
    if weights.min() == weights.max():
        return np.multiply(matrix.T @ matrix, weights[0], dtype=float)
    scaled = np.multiply(matrix, np.sqrt(weights, dtype=matrix.dtype)[:, None], out=out)
    return (scaled.T @ scaled).astype(float, copy=False)


def signed_squares(matrix: Array, weights: Array, dtype: type) -> Array:
    """BLAS has a quick path for general products of up to a million terms."""
    size, weights = matrix.shape[1], weights.astype(dtype, copy=False)
    total = np.zeros((len(weights), size, size))
    for rows in slices(len(matrix), max(min(10**6 // size**2, 2**15 // size), 6 * size)):
        part: Array = matrix[rows].astype(dtype, copy=False)
        for square, each in zip(total, weights, strict=True):
            square += part.T * each[rows] @ part
    return total


def runs(total: int, count: int) -> list[slice]:
    """About so many rows, in up to 64 runs that are evenly spread."""
    number = min(64, count // 8 + 1)
    return [slice(start := k * total // number, start + count // number) for k in range(number)]


class DenseBlock(Block):
    """It holds its rows of A."""

    def __init__(self, matrix: Array, rows: Rows, place: slice = slice(None)) -> None:
        self.matrix, self.rows, self.place = matrix, rows, place
        self.is_rough = matrix.dtype == np.float32

    def scores(self, theta: Array) -> Array:
        return self._times(theta, self.matrix.T)

    def correlate(self, values: Array) -> Array:
        return self._times(values, self.matrix)

    def _times(self, left: Array, right: Array) -> Array:
        return (left.astype(np.float32) @ right).astype(float) if self.is_rough else left @ right

    def gram(self, weights: Array, dtype: type) -> Array:
        matrix, dtype = self.matrix, np.float32 if self.is_rough else dtype
        if matrix.shape[1] <= 32:  # BLAS has a quick path for small general products only
            weighted, parts = matrix.T * weights, slices(len(matrix), 10**6 // matrix.shape[1] ** 2)
            return reduce(np.add, (weighted[:, part] @ matrix[part] for part in parts))
        return weighted_square(matrix.astype(dtype, copy=False), weights)

    def grams(self, weights: Array, dtype: type) -> Array:
        return signed_squares(self.matrix, weights, np.float32 if self.is_rough else dtype)

    def mapped(self, function: np.ufunc) -> Block:
        return DenseBlock(function(self.matrix), self.rows)


class ViewBlock(ShiftedBlock):
    is_near = False

    def gram(self, weights: Array, dtype: type) -> Array:
        size, is_uniform = len(self.shift), weights.min() == weights.max()
        if is_uniform and dtype is np.float64 and self.is_near:
            return self.shifted_gram(self.X.T @ self.X * weights[0], weights)
        total = np.zeros((size, size))
        for rows in slices(len(weights), max(COPIED_ENTRIES // size, 6 * size)):
            copy = shifted_copy(self.X[rows], self.shift, dtype, self.is_near)
            total += weighted_square(copy, weights[rows], out=copy)
        return total

    def grams(self, weights: Array, dtype: type) -> Array:
        if self.is_near:
            squares = signed_squares(self.X, weights, dtype)
            return np.array(list(map(self.shifted_gram, squares, weights, strict=True)))
        parts = slices(len(self.X), max(2**16 // len(self.shift), 6 * len(self.shift)))
        copies = ((shifted_copy(self.X[r], self.shift, dtype), weights[:, r]) for r in parts)
        return reduce(np.add, (signed_squares(*each, dtype) for each in copies))

    def mapped(self, function: np.ufunc) -> Block:
        return DenseBlock(function(shifted_copy(self.X, self.shift)), self.rows)


class DenseData(Data):
    """A = [0, X[kept]] + shift. A caller that has A itself passes it as `matrix`."""

    def __init__(self, X: Array, kept: Any, rows: Rows, layout: Layout, matrix: Any = None) -> None:
        self.X, self.kept, self.rows, self.layout = X, kept, rows, layout
        self.count, self.size = len(rows.y), len(layout.scale)
        self.costs, self.shift = Costs.of(self.count, self.size), layout.shift
        self.blocks: list[Any] = [] if matrix is None else [DenseBlock(matrix, rows)]
        self.is_near, self.in_place, self.sampled = False, True, self
        if matrix is None:
            # A product in place loses as many digits as the centre is far off, in units of spread.
            distance = (np.abs(self.shift) / layout.scale * layout.live).max()
            is_plain = X.dtype == np.float64 and X.flags.forc and X.flags.aligned and kept is None
            self.is_near, self.in_place = distance < 8, is_plain and distance < 1e4
            length = max(self.count // (1 if self.size > self.count else 8), 2**20 // self.size)
            length = min(CACHED_ROWS, length) if self.in_place else copied_rows(self.size)
            for place in slices(self.count, length):
                block = ViewBlock(X[place], rows.take(place), self.shift, layout.live, place)
                block.is_near = self.is_near
                self.blocks.append(block)

    def holding(self, matrix: Array, rows: Rows, layout: Layout) -> DenseData:
        centred = layout._replace(shift=layout.constant(1))
        return DenseData(matrix[COEFFICIENTS], None, rows, centred, matrix)

    def uncentred(self, rows: slice) -> Array:
        return self.X[rows if self.kept is None else self.kept[rows]]

    def each(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        return map(function, self.blocks if self.in_place else map(self._copied, self.blocks))

    def _copied(self, block: Block) -> Block:
        matrix = shifted_copy(self.uncentred(block.place), self.shift)
        return DenseBlock(matrix, block.rows, block.place)

    def gram_root(self, weigh: Weigh) -> Array:
        root: Any = np.zeros((0, self.size))
        factors = np.sqrt(self.by_row(weigh) / self.count)[:, None]
        for rows in slices(self.count, max(copied_rows(self.size), self.size)):
            root = np.vstack([root, shifted_copy(self.uncentred(rows), self.shift) * factors[rows]])
            root = np.linalg.qr(root, mode="r") if len(root) > 2 * self.size else root
        return root

    def sample(self, count: int) -> Data:
        if self.sampled is self:
            pieces, rows = map(self.uncentred, parts := runs(self.count, count)), self.rows
            copies = [shifted_copy(X, self.shift, np.float32, self.is_near) for X in pieces]
            self.sampled = self.holding(np.vstack(copies), rows.take(np.r_[*parts]), self.layout)
            self.sampled.dispersion = self.dispersion and self.dispersion + self.size / count
        return self.sampled

    def select(self, entries: Array) -> Data:
        matrix, columns = np.zeros((self.count, len(entries)), order="F"), entries[1:] - 1
        if self.X.flags.f_contiguous and self.kept is None and self.X.dtype == matrix.dtype:
            self.X.T.take(columns, axis=0, out=matrix.T[1:], mode="clip")  # quicker than indexing
        else:
            for rows in slices(self.count, copied_rows(self.size)):
                matrix[rows, 1:] = self.uncentred(rows).take(columns, axis=1)
        matrix += self.shift[entries]
        return self.holding(matrix, self.rows.take(slice(None)), self.layout.select(entries))

    def outer(self, weights: Array, dtype: type) -> Array:
        total: Array = np.zeros((self.count, self.count), dtype)
        roots: Array = np.sqrt(weights[1:], dtype=dtype)
        for columns in slices(self.size - 1, max(256, 2**21 // self.count)):
            X = self.X[:, columns] if self.kept is None else self.X[self.kept, columns]
            scaled = shifted_copy(X, np.append(0, self.shift[1:][columns]), dtype, self.is_near)
            if (roots[columns] != 1).any():
                scaled[COEFFICIENTS] *= roots[columns]
            total += scaled @ scaled.T
        return total
