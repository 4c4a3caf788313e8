"""Products with the design for a stack of classes, in float32 where that is quicker."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.data import Block, Data
from symreg.runtime.dense import DenseBlock, shifted_copy
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.sparse import SparseBlock, with_entries

COPIED_BYTES = 2**26  # a larger float32 copy of X must be small beside the scores
BLOCK_SCORES = 2**17


class RoughBlock(DenseBlock):
    def _times(self, left: Array, right: Array) -> Array:
        return left @ right


class RoughSparseBlock(SparseBlock):
    def scores(self, theta: Array) -> Array:
        z = self.times(theta[COEFFICIENTS], False)
        return np.add(z, (theta @ self.shift)[:, None], out=z)

    def correlate(self, values: Array) -> Array:
        result = np.multiply.outer(self.shift, values.sum(axis=1))
        result[1:] += self.transposed @ values.T
        return result.T


class Design:
    """A Hessian only chooses the steps, so its products may be rough. Gradients never are."""

    def __init__(self, data: Data, classes: int, is_exact: bool = False) -> None:
        self.data, self.classes = data, classes
        self.source: Any = data
        self.is_sparse = hasattr(data, "block")
        is_small = 4 * data.count * data.size <= COPIED_BYTES or data.size <= 4 * classes
        is_in_range = np.abs(np.log10(data.layout.scale)).max() < 9
        is_rough = (self.is_sparse or is_small) and is_in_range and not is_exact
        self.blocks = list(self._copies()) if is_rough else []

    @property
    def dtype(self) -> type:
        return np.float32 if self.blocks else np.float64

    def make_exact(self) -> None:
        self.blocks = []

    def _copies(self) -> Iterator[Block]:
        data = self.source
        if self.is_sparse:
            X, shift = data.block.X, data.block.shift.astype(np.float32)
            X = with_entries(X, X.data.astype(np.float32))
            yield RoughSparseBlock(X, data.rows, shift, data.layout.live)
            return
        for rows in slices(data.count, max(BLOCK_SCORES // self.classes, 1024)):
            matrix = shifted_copy(data.uncentred(rows), data.shift, np.float32, data.is_near)
            yield RoughBlock(matrix, data.rows, rows)

    def each(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        return map(function, self.blocks) if self.blocks else self.data.each(function)

    def rows_at(self, chosen: Array) -> Array:
        """Some rows of the design, in order, as a dense matrix."""
        data = self.source
        if self.is_sparse:
            return shifted_copy(data.block.X[chosen].toarray(), data.block.shift, self.dtype)
        return shifted_copy(data.uncentred(chosen), data.shift, self.dtype, data.is_near)
