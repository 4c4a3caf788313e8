"""The data of ordered classes. theta holds the cuts, and then the coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.data import Block, Data, Rows
from symreg.runtime.layout import Layout
from symreg.runtime.ordered.link import Absent

SCATTERED_ENTRIES = 2**21  # at one time


class OrderedData:
    """A row has two ends: each of its class's cuts, less its score."""

    def __init__(self, table: Data, cuts: int) -> None:
        self.table, self.cuts, self.size = table, cuts, cuts + table.size - 1
        self.rows, self.count, self.costs = table.rows, table.count, table.costs
        self.each, self.total = table.each, table.total
        # The table's own first entry stands for each cut.
        self.layout: Layout = table.layout.select(np.maximum(np.arange(self.size) - cuts + 1, 0))
        self._ends: dict[Rows, tuple[Array, Absent]] = {}

    def select(self, entries: Array) -> OrderedData:
        table = self.table.select(columns := entries[self.cuts - 1 :] - self.cuts + 1)
        names = [self.table.layout.names[column - 1] for column in columns[1:].tolist()]
        table.layout = table.layout._replace(names=names)
        return OrderedData(table, self.cuts)

    def ends(self, rows: Rows) -> tuple[Array, Absent]:
        if rows not in self._ends:
            self._ends[rows] = self.find_ends(rows.y)
        return self._ends[rows]

    def find_ends(self, y: Array) -> tuple[Array, Absent]:
        """Which cut each end is at. One that is absent repeats the other."""
        places = np.array([np.maximum(y - 1, 0), np.minimum(y, self.cuts - 1)])
        return places, Absent.of(y == 0, y == self.cuts)

    def in_table(self, theta: Array) -> Array:
        """The coefficients, after an intercept of zero."""
        result = theta[self.cuts - 1 :].copy()
        result[0] = 0
        return result

    def from_table(self, cuts: Array, theta: Array) -> Array:
        """The cuts take up the intercept."""
        return np.append(cuts - theta[0], theta[1:])

    def block_correlate(self, block: Block, values: Array) -> Array:
        """From a derivative in each end to those in theta."""
        in_cuts = np.bincount(self.ends(block.rows)[0].ravel(), values.ravel(), self.cuts)
        return np.concatenate([in_cuts, -block.correlate(values[0] + values[1])[1:]])

    def correlate(self, values: Array) -> Array:
        return self.total(lambda block: self.block_correlate(block, values[:, block.place]))

    def gram_times(self, weigh: Callable[[Block], Array], vector: Array) -> Array:
        def sums(block: Block) -> Array:
            changes = vector.take(self.ends(block.rows)[0]) - block.scores(self.in_table(vector))
            curvatures = weigh(block)
            return self.block_correlate(
                block, curvatures[::2] * changes + curvatures[1] * changes[::-1]
            )

        return self.total(sums) / self.count

    def gram(self, weigh: Callable[[Block], Array], dtype: type = np.float64) -> Array:
        """The Hessian in theta, from each row's three curvatures in its ends."""

        def sums(block: Block) -> tuple[Array, Array, Array]:
            curvatures = weigh(block)
            in_z = (with_z := curvatures[::2] + curvatures[1])[0] + with_z[1]
            # Rounding may take a convex loss's curvature just below zero.
            is_signed = in_z.min() < -1e-9 * in_z.max()
            gram = block.grams(in_z[None], dtype)[0] if is_signed else block.gram(abs(in_z), dtype)
            return self._bands(block, curvatures), self._by_cut(block, with_z), gram

        (bands, cross, gram), cuts = self.total(sums), self.cuts
        matrix = np.empty((self.size, self.size))
        matrix[:cuts, :cuts], matrix[cuts:, cuts:] = _banded(bands), gram[1:, 1:]
        matrix[:cuts, cuts:] = cross = -cross[:, 1:]
        matrix[cuts:, :cuts] = cross.T
        return matrix / self.count

    def gram_blocks(self, weigh: Callable[[Block], Array]) -> tuple[Array, Array]:
        """The Hessian's block for the cuts, and the rest of its diagonal."""
        bands = self.total(lambda block: self._bands(block, weigh(block))) / self.count
        diagonal = self.table.gram_diagonal(lambda block: curvature_in_z(weigh(block)))
        return _banded(bands), diagonal[1:]

    def _bands(self, block: Block, curvatures: Array) -> Array:
        y, places = block.rows.y, self.ends(block.rows)[0]
        diagonal = np.bincount(places.ravel(), curvatures[::2].ravel(), self.cuts)
        return np.array([diagonal, np.bincount(y, curvatures[1], self.cuts + 1)[1:]])

    def _by_cut(self, block: Block, values: Array) -> Array:
        """For each cut, Aᵀ times the values of the ends that are at it."""
        places, parts = self.ends(block.rows)[0], []
        count = places.shape[1]
        cells, shares = (places * count + np.arange(count)).ravel(), values.ravel()
        for some in slices(self.cuts, SCATTERED_ENTRIES // count + 1):
            size, own = len(range(self.cuts)[some]) * count, (cells, shares)
            if size < self.cuts * count:
                is_own = ((places >= some.start) & (places < some.stop)).ravel()
                own = cells[is_own] - some.start * count, shares[is_own]
            parts.append(block.correlate(np.bincount(*own, size).reshape(-1, count)))
        return np.concatenate(parts)


def curvature_in_z(curvatures: Array) -> Array:
    """Raising z lowers both ends. It is kept from being negative."""
    return np.maximum(curvatures[0] + 2 * curvatures[1] + curvatures[2], 0)


def _banded(bands: Array) -> Array:
    matrix: Any = np.diag(bands[0])
    step = len(matrix) + 1
    matrix.flat[1::step] = matrix.flat[step - 1 :: step] = bands[1, :-1]
    return matrix
