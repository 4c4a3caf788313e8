"""A float32 copy of the design. It chooses steps, but never judges an optimum."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.data import Block, Data, Rows
from symreg.runtime.dense import DenseBlock, shifted_copy
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.sparse import SparseBlock, with_entries

COPIED_BYTES = 2**26  # a larger copy of a dense X must be small beside the scores
BLOCK_SCORES = 2**17
FEW_CLASSES = 4  # up to which SciPy multiplies single vectors faster than a matrix


def rough_rows(rows: Rows) -> Rows:
    reals = (rows.weights, rows.offset, *rows.parameters)
    return Rows(rows.y, *(None if v is None else np.asarray(v, np.float32)[()] for v in reals))


class RoughBlock(DenseBlock):
    def _times(self, left: Array, right: Array) -> Array:
        return left @ right

    def mapped(self, function: np.ufunc) -> Block:
        return RoughBlock(function(self.matrix), self.rows)


class RoughSparseBlock(SparseBlock):
    """Its products keep the classes last, as theta and SciPy do."""

    def scores(self, theta: Array) -> Array:
        if len(theta) <= FEW_CLASSES:
            z = np.array([self.X @ each for each in theta[COEFFICIENTS]])
        else:
            z = self.times(theta[COEFFICIENTS], False)
        return np.add(z, (theta @ self.shift)[:, None], out=z)

    def correlate(self, values: Array) -> Array:
        result = np.multiply.outer(self.shift, values.sum(axis=1))
        if len(values) <= FEW_CLASSES:
            result[1:] += np.transpose([self.transposed @ each for each in values])
        else:
            result[1:] += self.transposed @ values.T
        result[~self.live] = 0
        return result.T


def rough_dense_data(data: Any, classes: int) -> Data:
    rough = copy(data)
    rough.blocks, rough.in_place = [], True
    for rows in slices(data.count, max(BLOCK_SCORES // classes, 1024)):
        matrix = shifted_copy(data.uncentred(rows), data.shift, np.float32, data.is_near)
        rough.blocks.append(RoughBlock(matrix, rough_rows(data.rows.take(rows)), rows))
    return rough


def rough_sparse_data(data: Any) -> Data:
    X, shift, rough = data.block.X, data.block.shift.astype(np.float32), copy(data)
    X = with_entries(X, X.data.astype(np.float32))
    rough.block = RoughSparseBlock(X, rough_rows(data.rows), shift, data.layout.live)
    return rough


class Design:
    """`data` is the rough copy, unless that could not serve or was given up."""

    _columns: Array | None = None

    def __init__(self, exact: Data, classes: int, is_exact: bool = False) -> None:
        self.exact: Any = exact
        self.classes, self.is_sparse = classes, not exact.costs.rough_row
        is_small = 4 * exact.count * exact.size <= COPIED_BYTES or exact.size <= 4 * classes
        is_in_range = np.abs(np.log10(exact.layout.scale)).max() < 9
        self.is_rough = bool((self.is_sparse or is_small) and is_in_range and not is_exact)

    @property
    def dtype(self) -> type:
        return np.float32 if self.is_rough else np.float64

    @property
    def data(self) -> Data:
        return self._rough if self.is_rough else self.exact

    @cached_property
    def _rough(self) -> Data:
        exact = self.exact
        return rough_sparse_data(exact) if self.is_sparse else rough_dense_data(exact, self.classes)

    @property
    def columns(self) -> Array:
        """A small design, transposed."""
        if self._columns is None or self._columns.dtype != self.dtype:
            self._columns = np.ascontiguousarray(self.rows_at(slice(None)).T)
        return self._columns

    def rows_at(self, chosen: Any) -> Array:
        """Some rows of the design, as a dense matrix."""
        data = self.exact
        if self.is_sparse:
            return shifted_copy(data.block.X[chosen].toarray(), data.block.shift, self.dtype)
        return shifted_copy(data.uncentred(chosen), data.shift, self.dtype, data.is_near)
