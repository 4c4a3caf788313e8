"""The parameters that a fit finds, and the loss in all their scores."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, Array, Kernel, at_rows, slices
from symreg.runtime.data import Rows
from symreg.runtime.loss import RowTerms


class Free(NamedTuple):
    name: str
    position: int  # among the kernels' parameters
    default: float
    ends: tuple[float, float]  # its values at the scores -inf and inf
    value: Kernel  # from its score
    score: Kernel  # from its value
    varies: bool = False
    is_start: bool = False  # the user chose the default

    @property
    def is_linked(self) -> bool:
        """If not, its score is the parameter itself, and may be in any unit."""
        return self.ends != (-np.inf, np.inf)

    def end(self, direction: float) -> float:
        return self.ends[int(direction > 0)]


def pairs_of(scores: Sequence[int]) -> list[Any]:
    return list(combinations_with_replacement(scores, 2))


class JointLoss:
    """A kernel's outputs in z and in the scores of the `fitted` parameters, which are some of all.

    Slopes have one row for each score. Curvatures have one for each of the `pairs`.
    """

    def __init__(self, kernel: Kernel, every: Sequence[Free], fitted: Sequence[Free]) -> None:
        self.kernel, self.fitted, self.count = kernel, fitted, len(fitted) + 1
        scores, offered = (
            [0, *(every.index(p) + 1 for p in fitted)],
            pairs_of(range(len(every) + 1)),
        )
        self.outputs = [1 + score for score in scores]
        self.outputs += [len(every) + 2 + offered.index(pair) for pair in pairs_of(scores)]
        self.pairs = pairs_of(range(self.count))
        self.own = [self.pairs.index((score, score)) for score in range(self.count)]

    def parameters(self, scores: Sequence[Any], given: Sequence[Any]) -> list[Any]:
        """The kernels' parameters, with the fitted ones from their scores."""
        values = list(given)
        for parameter, score in zip(self.fitted, scores[1:], strict=True):
            values[parameter.position] = parameter.value(score)
        return values

    def terms(self, scores: Sequence[Any], rows: Rows) -> RowTerms:
        arguments = scores[0], rows.y, *self.parameters(scores, rows.parameters)
        total, results = 0.0, np.empty((len(self.outputs), len(rows.y)))
        for part in slices(len(rows.y), CACHED_ROWS):
            values = self.kernel(*at_rows(arguments, part))
            total += values[0].sum() if rows.weights is None else values[0] @ rows.weights[part]
            for result, output in zip(results, self.outputs, strict=True):
                result[part] = values[output]
        if rows.weights is not None:
            results *= rows.weights
        return RowTerms(scores[0], total, results[: self.count], results[self.count :])

    def times(self, curvatures: Array, changes: Array) -> Array:
        """Each row's Hessian, times the changes in its scores."""
        result = np.zeros((self.count, curvatures.shape[1]))
        for (first, second), curvature in zip(self.pairs, curvatures, strict=True):
            result[first] += curvature * changes[second]
            if first != second:
                result[second] += curvature * changes[first]
        return result
