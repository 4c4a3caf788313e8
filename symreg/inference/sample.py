"""The rows on which a covariance is estimated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from symreg.inference.covariance import Array, as_table
from symreg.predictor import Inputs


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: Inputs
    y: Array
    weights: Array  # all positive
    has_intercept: bool

    @classmethod
    def of(cls, inputs: Inputs, y: Any, sample_weight: Any, has_intercept: bool) -> Self:
        """From arguments that a solver has accepted."""
        y = np.asarray(y, float).ravel()
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        sample = cls(_as_arrays(inputs), y, weights.ravel(), has_intercept)
        return sample if weights.all() else sample.take(np.flatnonzero(weights))

    def take(self, rows: Any) -> Self:
        inputs = self.inputs.take(rows)
        return type(self)(inputs, self.y[rows], self.weights[rows], self.has_intercept)

    @property
    def spare(self) -> float:
        """Rows, less the coefficients of one score."""
        return self.weights.sum() - self.inputs.X.shape[1] - self.has_intercept

    def has_rows(self, count: int) -> Any:
        """For each of so many classes."""
        return np.bincount(self.y.astype(np.intp), minlength=count) > 0


def _as_arrays(inputs: Inputs) -> Inputs:
    X = as_table(inputs.X)
    offset = None if inputs.offset is None else np.asarray(inputs.offset, float)
    columns = {
        name: np.broadcast_to(np.asarray(values, float).ravel(), X.shape[0])
        for name, values in inputs.columns.items()
    }
    return Inputs(X, offset, columns, {name: as_table(Z) for name, Z in inputs.features.items()})
