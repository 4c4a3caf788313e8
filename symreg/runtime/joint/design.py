"""One table for all the scores, and which of its columns feed each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Block, Data
from symreg.runtime.layout import Layout

NARROW = 3  # columns, up to which products with single columns are cheaper than a Gram matrix


class JointData:
    """theta has each score's intercept, and then the coefficients, score by score.

    Entry j multiplies `column[j]` of the table in `score[j]`.
    """

    def __init__(self, table: Data, score: Array, column: Array, live: Array, names: Any) -> None:
        self.table, self.score, self.column, self.names = table, score, column, names
        self.rows, self.count, self.size, self.costs = (
            table.rows,
            table.count,
            len(live),
            table.costs,
        )
        self.layout = Layout(table.layout.shift[column], table.layout.scale[column], live, ())
        self.entries = [np.flatnonzero(score == each) for each in range(score.max() + 1)]
        self.scores = len(self.entries)
        # z always has a value for each row. Another score is one number if it has no features.
        self.by_row = [k for k, entries in enumerate(self.entries) if not k or len(entries) > 1]
        self.each, self.total = table.each, table.total

    @classmethod
    def of(cls, table: Data, features: Sequence[Array], intercept: bool) -> "JointData":
        """`features` has, for each score, its columns of the table, which count from 1."""
        scores = np.arange(len(features))
        score = np.append(scores, scores.repeat([len(each) for each in features]))
        live = table.layout.live[column := np.concatenate([0 * scores, *features])]
        live[0] = intercept
        return cls(table, score, column, live, (table.layout, column))

    def select(self, entries: Array) -> "JointData":
        columns, column = np.unique(self.column[entries], return_inverse=True)
        names, live = (self.names[0], self.names[1][entries]), self.layout.live[entries]
        return JointData(self.table.select(columns), self.score[entries], column, live, names)

    def sample(self, count: int) -> "JointData":
        return JointData(self.table.sample(count), self.score, self.column, self.layout.live, ())

    def describe(self, chosen: Array) -> str:
        """The columns of the marked entries, in words."""
        layout, columns = self.names
        return layout.describe(np.isin(np.arange(len(layout.live)), columns[chosen]))

    def constant(self, scores: Any) -> Array:
        return np.append(scores, np.zeros(self.size - self.scores)) * self.layout.live

    def stacked(self, theta: Array) -> Array:
        """One of the table's own thetas for each score."""
        stack = np.zeros((self.scores, self.table.size))
        stack[self.score, self.column] = theta
        return stack

    def centred(self, theta: Array, sign: int = 1) -> Array:
        return self.table.layout.centred(self.stacked(theta), sign)[self.score, self.column]

    def sizes_of(self, theta: Array) -> Array:
        """For each score, the sum of the sizes of its terms in a typical row."""
        return np.bincount(self.score, np.abs(theta) * self.layout.scale)

    def largest(self, values: Array) -> Array:
        """Of each score's entries."""
        return np.array([values[entries].max() for entries in self.entries])

    def block_scores(self, block: Block, theta: Array) -> list[Any]:
        scores, stack = list(theta[: self.scores]), self.stacked(theta)
        for score in self.by_row:
            scores[score] = block.scores(stack[score])
        return scores

    def block_correlate(self, block: Block, values: Array) -> Array:
        stack = np.empty((self.scores, self.table.size))
        stack[:, 0] = values.sum(axis=1)
        for score in self.by_row:
            stack[score] = block.correlate(values[score])
        return stack[self.score, self.column] * self.layout.live

    def correlate(self, values: Array) -> Array:
        return self.total(lambda block: self.block_correlate(block, values[:, block.place]))

    def gram(self, pairs: Sequence[Any], weigh: Callable[[Block], Array], dtype: type) -> Array:
        """The mean over the rows of each block AᵀWA. `weigh` gives a W for each pair of scores."""
        columns = [self.column[entries] for entries in self.entries]
        ordered = [sorted(pair, key=lambda score: len(columns[score])) for pair in pairs]
        wide = [k for k, (narrower, _) in enumerate(ordered) if len(columns[narrower]) > NARROW]

        def sums(block: Block) -> tuple[Array, ...]:
            weights = weigh(block)
            grams = iter(block.grams(weights[wide], dtype) if wide else ())
            return tuple(
                next(grams).take(columns[first], 0)
                if k in wide
                else np.array([block.correlate(weights[k] * x) for x in of(block, columns[first])])
                for k, (first, _) in enumerate(ordered)
            )

        def of(block: Block, chosen: Array) -> list[Any]:
            units = (1.0 * (np.arange(self.table.size) == column) for column in chosen[1:])
            return [1.0, *map(block.scores, units)]

        matrix = np.zeros((self.size, self.size))
        for (first, second), part in zip(ordered, self.total(sums), strict=True):
            rows, across, part = self.entries[first], self.entries[second], part[:, columns[second]]
            matrix[rows[:, None], across], matrix[across[:, None], rows] = part, part.T
        return matrix / self.count
