"""One table for all the scores, and which of its columns feed each."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Block, Data
from symreg.runtime.joint.free import pairs_of
from symreg.runtime.layout import Layout

NARROW = 3  # columns, up to which products with single columns are cheaper than a Gram matrix


class JointData:
    """theta has each score's intercept, and then the coefficients, score by score.

    Entry j multiplies `column[j]` of the table in `score[j]`.
    """

    def __init__(self, table: Data, score: Array, column: Array, live: Array, names: Any) -> None:
        self.table, self.score, self.column, self.names = table, score, column, names
        self.rows, self.count, self.costs = table.rows, table.count, table.costs
        self.size = len(live)
        self.layout = Layout(table.layout.shift[column], table.layout.scale[column], live, ())
        self.entries = [(score == each).nonzero()[0] for each in range(score.max() + 1)]
        self.scores = len(self.entries)
        # z always has a value for each row. Another score is one number if it has no features.
        self.by_row = [k for k, entries in enumerate(self.entries) if not k or len(entries) > 1]
        self.each, self.total = table.each, table.total

    @classmethod
    def of(cls, table: Data, features: Sequence[Array], intercept: bool) -> JointData:
        """`features` has, for each score, its columns of the table, which count from 1."""
        scores = np.arange(len(features))
        score = np.append(scores, scores.repeat([len(each) for each in features]))
        live = table.layout.live[column := np.concatenate([0 * scores, *features])]
        live[0] = intercept
        return cls(table, score, column, live, (table.layout, column))

    def select(self, entries: Array) -> JointData:
        columns, column = np.unique(self.column[entries], return_inverse=True)
        names, live = (self.names[0], self.names[1][entries]), self.layout.live[entries]
        return JointData(self.table.select(columns), self.score[entries], column, live, names)

    def sample(self, count: int) -> JointData:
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

    def block_scores(self, block: Block, theta: Array) -> list[Any]:
        scores, stack = list(theta[: self.scores]), self.stacked(theta)
        for score in self.by_row:
            scores[score] = block.scores(stack[score])
        return scores

    def block_correlate(self, block: Block, values: Array) -> Array:
        stack = np.empty((self.scores, self.table.size))
        stack[:, 0] = np.add.reduce(values, 1)
        for score in self.by_row:
            stack[score] = block.correlate(values[score])
        return stack[self.score, self.column] * self.layout.live

    def correlate(self, values: Array) -> Array:
        return self.total(lambda block: self.block_correlate(block, values[:, block.place]))

    def gram(self, weigh: Callable[[Block], Array], dtype: type) -> Array:
        """The mean over the rows of each block AᵀWA. `weigh` gives a W for each pair of scores."""
        wide, narrow, places = self._gram_plan

        def sums(block: Block) -> Array:
            weights = weigh(block)
            parts = [*block.grams(weights[wide], dtype)] if wide else []
            for pair, unit in narrow:
                values = weights[pair] if unit is None else weights[pair] * block.scores(unit)
                parts.append(block.correlate(values))
            return np.concatenate(parts, axis=None)

        return self.total(sums).take(places) / self.count

    @cached_property
    def _gram_plan(self) -> tuple[list[int], list[tuple[int, Any]], Array]:
        """The pairs that need the table's whole Gram matrix, the single rows that the others need,
        and where each entry of the Hessian is among all those."""
        size, entries, pairs = self.table.size, self.entries, pairs_of(range(self.scores))
        ordered = [sorted((entries[a], entries[b]), key=len) for a, b in pairs]
        wide = [pair for pair, (fewer, _) in enumerate(ordered) if len(fewer) > NARROW]
        narrow, places = list[tuple[int, Any]](), np.empty((self.size, self.size), np.intp)
        for pair, (fewer, more) in enumerate(ordered):
            if pair in wide:
                rows = wide.index(pair) * size + self.column[fewer]
            else:
                rows = len(wide) * size + len(narrow) + np.arange(len(fewer))
                units = (1.0 * (np.arange(size) == column) for column in self.column[fewer[1:]])
                narrow += [(pair, unit) for unit in (None, *units)]
            place = size * rows[:, None] + self.column[more]
            places[fewer[:, None], more], places[more[:, None], fewer] = place, place.T
        return wide, narrow, places
