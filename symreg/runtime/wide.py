"""The inverse of gram(weigh) + diag(ridge), where there are more columns than rows."""

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.data import Data, Weigh
from symreg.runtime.layout import INTERCEPTS
from symreg.runtime.linear_algebra import factorize


class Woodbury:
    """It factors a matrix with one row for each of X's, and keeps AAᵀ while it can."""

    shape = outer = np.zeros(0)  # of the ridge, and AAᵀ weighted by it

    def __call__(self, data: Data, weigh: Weigh, ridge: Array) -> Operator | None:
        inverse, shape = np.append(0, 1 / ridge[1:]), ridge / ridge[1]
        if not np.array_equal(self.shape, shape):
            self.shape, self.outer = shape, data.outer(inverse * ridge[1], np.float64)
        weights = data.by_row(weigh) / data.count
        roots = np.sqrt(weights / ridge[1])
        if (self.outer.diagonal() * roots**2).max() > 1e9:  # every digit would cancel below
            return spectral_inverse(data, weigh, ridge)
        factor = factorize(self.outer * roots * roots[:, None], 1.0)[0] * np.sqrt(weights)
        constant = factor.T @ factor.sum(axis=1)

        def solve(vector: Array) -> Array:
            dual = factor.T @ (factor @ data.scores(inverse * vector))
            intercept = (vector[0] - dual.sum()) / constant.sum() if data.layout.live[0] else 0.0
            result = inverse * (vector - data.correlate(dual + intercept * constant))
            result[INTERCEPTS] = intercept
            return result

        return solve


def spectral_inverse(data: Data, weigh: Weigh, ridge: Array) -> Operator | None:
    """Slow, but accurate even if the ridge is tiny beside the data."""
    if not data.costs.rough_row:  # it would make a sparse X dense
        return None
    # The intercept takes part with a ridge too weak to matter, beside the data or the others'.
    weakest = min(1e-6 * data.by_row(weigh).mean(), (ridge / data.layout.scale**2)[1:].min())
    unit = np.append(0.01 * weakest, ridge[1:]) ** -0.5 * data.layout.live
    _, values, vectors = np.linalg.svd(data.gram_root(weigh) * unit, full_matrices=False)

    def solve(vector: Array) -> Array:
        rest = unit * vector - (along := vectors @ (unit * vector)) @ vectors
        return unit * (rest + (along / (1 + values**2) - vectors @ rest) @ vectors)

    return solve
