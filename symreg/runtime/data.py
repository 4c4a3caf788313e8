"""The data, as blocks of rows that a solver sums functions over."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from symreg.runtime.arrays import Array, at_rows
from symreg.runtime.costs import Costs
from symreg.runtime.layout import COEFFICIENTS, Layout


class Rows:
    """All that some rows hold besides X. The weights of all the rows have a mean of 1."""

    m = 0.0  # the sum of the weights as they were given, if these are all the rows

    def __init__(self, y: Array, weights: Any, offset: Any, *parameters: Any) -> None:
        self.y, self.weights, self.offset, self.parameters = y, weights, offset, parameters
        self.latest: tuple[Any, Any] = None, None  # a theta, and what the loss is there

    def take(self, chosen: slice | Array) -> Rows:
        return Rows(*at_rows((self.y, self.weights, self.offset, *self.parameters), chosen))


class Block(Protocol):
    """Some rows of the design A. A product takes one vector, or a stack of them."""

    rows: Rows
    place: slice = slice(None)  # among all the rows

    def scores(self, theta: Array) -> Array: ...  # A theta
    def correlate(self, values: Array) -> Array: ...  # Aᵀ values
    def gram(self, weights: Array, dtype: type) -> Array: ...  # Aᵀ diag(weights) A
    def grams(self, weights: Array, dtype: type) -> Array: ...  # for a stack of weights of any sign
    def mapped(self, function: np.ufunc) -> Block: ...  # with abs or square of each entry


Weigh = Callable[[Block], Array]  # gives each row of a block a weight, 0 or more


def unweighted(block: Block) -> Array:
    return np.ones(len(block.rows.y))


class Data(Protocol):
    """A kind of data says how its blocks are visited. Each Gram matrix is a mean over the rows."""

    rows: Rows
    layout: Layout
    costs: Costs
    count: int
    size: int
    dispersion: float | None = None  # of the Gram matrix's eigenvalues, if a sample shows it

    def each(self, function: Callable[[Block], Any]) -> Iterator[Any]: ...
    def gram_root(self, weigh: Weigh) -> Array: ...  # an R with RᵀR = gram, which keeps its digits
    def select(self, entries: Array) -> Data: ...  # the intercepts and some of the columns
    def outer(self, weights: Array, dtype: type) -> Array: ...  # A diag(weights) Aᵀ

    def sample(self, count: int) -> Data:
        """So many of the rows, if the costs allow for that."""
        return self

    def total(self, function: Callable[[Block], Any]) -> Any:
        """The sum over blocks of the function's arrays, or of each part of its tuples."""
        result = next(parts := self.each(function))
        for part in parts:
            is_tuple = type(part) is tuple
            result = tuple(map(np.add, result, part, strict=True)) if is_tuple else result + part
        return result

    def gram(self, weigh: Weigh, dtype: type = np.float64) -> Array:
        return self.total(lambda block: block.gram(weigh(block), dtype)) / self.count

    def gram_diagonal(self, weigh: Weigh) -> Array:
        sums = self.total(lambda block: block.mapped(np.square).correlate(weigh(block)))
        return np.maximum(sums / self.count, 0)

    def gram_times(self, weigh: Weigh, vector: Array) -> Array:
        return self.total(lambda b: b.correlate(weigh(b) * b.scores(vector))) / self.count

    def by_row(self, function: Callable[[Block], Array]) -> Array:
        """A value for each row. This and `correlate` are for data that fits in memory."""
        return np.concatenate(list(self.each(function)), axis=-1)

    def scores(self, theta: Array) -> Array:
        return self.by_row(lambda block: block.scores(theta))

    def correlate(self, values: Array) -> Array:
        return self.total(lambda block: block.correlate(values[..., block.place]))


class ShiftedBlock(Block):
    """A = [0, X] + shift, with the shift applied after each product, so that X is not copied."""

    def __init__(self, X: Any, rows: Rows, shift: Array, live: Array, place: slice) -> None:
        self.X, self.rows, self.shift, self.live, self.place = X, rows, shift, live, place

    def times(self, vectors: Array, is_transposed: bool) -> Array:
        return vectors @ (self.X if is_transposed else self.X.T)

    def scores(self, theta: Array) -> Array:
        constant = (theta @ self.shift)[..., None]
        if not theta[COEFFICIENTS].any():
            return constant + np.zeros(len(self.rows.y))
        return self.times(theta[COEFFICIENTS], False) + constant

    def correlate(self, values: Array) -> Array:
        result = values.sum(axis=-1, keepdims=True) * self.shift
        result[COEFFICIENTS] += self.times(values, True)
        return result * self.live

    def shifted_gram(self, inner: Array, weights: Array) -> Array:
        """The Gram matrix of A, from that of X."""
        cross = np.outer(self.shift, self.correlate(weights) - weights.sum() / 2 * self.shift)
        gram = cross + cross.T
        gram[1:, 1:] += inner
        gram[~self.live] = gram[:, ~self.live] = 0
        return gram
