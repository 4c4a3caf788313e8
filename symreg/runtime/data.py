"""The data, as blocks of rows that a solver sums functions over."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.costs import Costs
from symreg.runtime.layout import COEFFICIENTS, Layout


class Rows:
    """All that some rows hold besides X. The weights of all the rows have a mean of 1."""

    def __init__(self, y: Array, weights: Array | None, offset: Array | None) -> None:
        self.y, self.weights, self.offset = y, weights, offset
        self.latest: tuple[Any, Any] = None, None  # a theta, and what the loss is there

    def take(self, chosen: slice | Array) -> "Rows":
        weights, offset = (v if v is None else v[chosen] for v in (self.weights, self.offset))
        return Rows(self.y[chosen], weights, offset)


class Block:
    """Some rows of the design A. A product takes one vector, or a stack of them."""

    rows: Rows
    place = slice(None)  # among all the rows

    def opened(self) -> "Block":
        """The block, in a form that is quick to use several times."""
        return self

    def scores(self, theta: Array) -> Array:
        """A theta."""
        raise NotImplementedError

    def correlate(self, values: Array) -> Array:
        """Aᵀ values."""
        raise NotImplementedError

    def gram(self, weights: Array, dtype: type) -> Array:
        """Aᵀ diag(weights) A, to at least the precision of `dtype`."""
        raise NotImplementedError

    def mapped(self, function: np.ufunc) -> "Block":
        """The block with abs or square applied to each entry."""
        raise NotImplementedError


Weigh = Callable[[Block], Array]  # gives each row of a block a weight, 0 or more


class Data:
    """Everything here is a sum over blocks, so the rows need never be in one place."""

    dispersion: float | None = None  # of the Gram matrix's eigenvalues, if a sample shows it

    def __init__(self, blocks: list[Block], rows: Rows, layout: Layout, costs: Costs) -> None:
        self.blocks, self.rows, self.layout, self.costs = blocks, rows, layout, costs
        self.count, self.size = len(rows.y), len(layout.scale)

    def each(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        return (function(block.opened()) for block in self.blocks)

    def total(self, function: Callable[[Block], Any]) -> Any:
        """The sum of the function's arrays, or of each part of its tuples."""
        result = function(self.blocks[0].opened())
        for block in self.blocks[1:]:
            part = function(block.opened())
            is_tuple = isinstance(part, tuple)
            result = tuple(map(operator.add, result, part)) if is_tuple else result + part
        return result

    def gram(self, weigh: Weigh, dtype: type = np.float64) -> Array:
        """The mean over rows of weight · a aᵀ."""
        return self.total(lambda block: block.gram(weigh(block), dtype)) / self.count

    def gram_diagonal(self, weigh: Weigh) -> Array:
        sums = self.total(lambda block: block.mapped(np.square).correlate(weigh(block)))
        return np.maximum(sums / self.count, 0)

    def gram_times(self, weigh: Weigh, vector: Array) -> Array:
        sums = self.total(lambda block: block.correlate(weigh(block) * block.scores(vector)))
        return sums / self.count

    def gram_root(self, weigh: Weigh) -> Array:
        """An R with RᵀR = gram(weigh), which keeps the digits that the Gram matrix loses."""
        raise NotImplementedError

    def sample(self, count: int) -> "Data":
        """About so many rows, spread evenly, in float32. The costs say if there can be one."""
        raise NotImplementedError

    def select(self, entries: Array) -> "Data":
        """The intercepts and some of the columns."""
        raise NotImplementedError

    # What follows has a value for each row, and is for solvers that need them all in memory.

    def scores(self, theta: Array) -> Array:
        return np.concatenate(list(self.each(lambda block: block.scores(theta))), axis=-1)

    def correlate(self, values: Array) -> Array:
        return self.total(lambda block: block.correlate(values[..., block.place]))

    def outer(self, weights: Array, dtype: type = np.float64) -> Array:
        """A diag(weights) Aᵀ without the intercepts, to at least the precision of `dtype`."""
        raise NotImplementedError

    def uncentred(self, rows: slice) -> Array:
        """A few rows of X as it was given."""
        raise NotImplementedError


class ShiftedBlock(Block):
    """A = [0, X] + shift, with the shift applied after each product, so that X is not copied."""

    def __init__(self, X: Any, rows: Rows, shift: Array, live: Array) -> None:
        self.X, self.rows, self.shift, self.live = X, rows, shift, live

    def times(self, coefficients: Array) -> Array:
        return coefficients @ self.X.T

    def transposed_times(self, values: Array) -> Array:
        return values @ self.X

    def scores(self, theta: Array) -> Array:
        constant = (theta @ self.shift)[..., None]
        if not theta[COEFFICIENTS].any():
            return constant + np.zeros(len(self.rows.y))
        return self.times(theta[COEFFICIENTS]) + constant

    def correlate(self, values: Array) -> Array:
        result = values.sum(axis=-1, keepdims=True) * self.shift
        result[COEFFICIENTS] += self.transposed_times(values)
        return result * self.live

    def shifted_gram(self, inner: Array, weights: Array) -> Array:
        """The Gram matrix of A, from that of X."""
        cross = np.outer(self.shift, self.correlate(weights) - weights.sum() / 2 * self.shift)
        gram = cross + cross.T
        gram[1:, 1:] += inner
        gram[~self.live] = gram[:, ~self.live] = 0
        return gram
