"""The loss of a block of rows."""

from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import CACHED_ROWS, Array, Kernel, Operator, apply_kernel, slices
from symreg.runtime.checks import (
    checked_column,
    checked_table,
    checked_theta,
    finite_array,
    is_sparse,
    real_array,
    require_finite,
)
from symreg.runtime.data import Rows


class RowTerms(NamedTuple):
    """The loss and its derivatives in the scores, all weighted."""

    z: Array
    total: Any
    slopes: Array
    curvatures: Array


class Loss(NamedTuple):
    """The derived kernels, and facts about them. Each kernel takes the `parameters` last."""

    value: Kernel
    all_terms: Kernel
    hypothesis: Kernel
    check_labels: Operator
    parameters: tuple[float, ...] = ()
    inverse_link: Kernel | None = None  # if the best constant prediction is the mean label
    kinks: Kernel | None = None  # the places where a row's slope may jump
    edges: Kernel | None = None  # the places where its domain may end
    domain: str = ""  # in words, if it is limited
    is_quadratic: bool = False
    is_residual: bool = False  # a function of z - y that is lowest at zero
    is_branched: bool = False

    def terms(self, z: Array, rows: Rows) -> RowTerms:
        """z has a score for each row, or is a stack of such vectors."""
        if z.size <= CACHED_ROWS:
            losses, slopes, curvatures = self.all_terms(z, rows.y, *self.parameters)
            if (weights := rows.weights) is None:
                return RowTerms(z, losses.sum(axis=-1), slopes, curvatures)
            return RowTerms(z, losses @ weights, slopes * weights, curvatures * weights)
        total, (slopes, curvatures) = np.zeros(z.shape[:-1]), np.empty((2, *z.shape))
        length = min(z.shape[-1], CACHED_ROWS)
        for part in slices(z.shape[-1], length):
            for some in slices(len(z), CACHED_ROWS // length) if z.ndim > 1 else [...]:
                terms = self.terms(z[some, part], rows.take(part))
                _, _, slopes[some, part], curvatures[some, part] = terms
                total[some] += terms.total
        return RowTerms(z, total[()], slopes, curvatures)

    def values(self, z: Array, y: Array) -> Array:
        """Each row's loss, with no weights."""
        return apply_kernel(self.value, 1, z, y, *self.parameters)

    @np.errstate(all="ignore")
    def predict(self, theta: Any, X: Any, offset: Any) -> Array:
        table = checked_table(X)
        (count, width), is_plain = table.shape, is_sparse(table) or table.dtype == np.float64
        theta = checked_theta("theta", theta, width + 1)
        parts = [table] if is_plain else (table[rows] for rows in slices(count, 1024))
        z = np.concatenate([real_array("X", part @ theta[1:]) for part in parts]) + theta[0]
        if not np.isfinite(z).all():
            require_finite(table)
        z = z if offset is None else z + checked_column("offset", offset, count)
        return self.hypothesis(z, *self.parameters)

    def on_arguments(self, kernel: Kernel, z: Any, y: Any, outputs: int = 1) -> Any:
        """A kernel on a caller's scores and labels, shaped like z."""
        scores = real_array("z", z).astype(float, copy=False)
        labels = self.check_labels(finite_array("y", y))
        if labels.size == scores.size and labels.squeeze().shape == scores.squeeze().shape:
            labels = labels.reshape(scores.shape)
        try:
            shape = scores.shape or labels.shape
            scores, labels = np.broadcast_to(scores, shape), np.broadcast_to(labels, shape)
        except ValueError:
            raise ValueError(f"y has shape {labels.shape}, but z has {scores.shape}") from None
        results = apply_kernel(kernel, outputs, scores, labels, *self.parameters)
        return results if outputs == 1 else tuple(results[k, ...] for k in range(outputs))
