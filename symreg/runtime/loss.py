"""The loss of a block of rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import (
    CACHED_ROWS,
    Array,
    Kernel,
    Operator,
    apply_kernel,
    is_array,
    slices,
)
from symreg.runtime.checks import (
    checked_column,
    checked_table,
    checked_theta,
    finite_array,
    is_sparse,
    real_array,
    require_finite,
    shaped,
)
from symreg.runtime.data import Rows


class RowTerms(NamedTuple):
    """The loss and its derivatives in the scores, all weighted."""

    z: Array
    total: Any
    slopes: Array
    curvatures: Array


def linear_scores(name: str, theta: Any, table: Any) -> Array:
    return table_scores(checked_theta(name, theta, table.shape[1] + 1), table)


def table_scores(theta: Array, table: Any) -> Array:
    """Theta is a vector, or has a column for each class."""
    count, is_plain = table.shape[0], is_sparse(table) or table.dtype == np.float64
    parts = [table] if is_plain else (table[rows] for rows in slices(count, 1024))
    scores = np.concatenate([real_array("X", part @ theta[1:]) for part in parts]) + theta[0]
    if not np.isfinite(scores).all():
        require_finite(table)
    return scores


class Loss(NamedTuple):
    """The derived kernels, and facts about them. A kernel takes the rows' parameters last."""

    value: Kernel
    all_terms: Kernel
    hypothesis: Kernel
    check_labels: Operator
    parameters: tuple[Any, ...] = ()  # as given: each is a number, or has one value a row
    names: Sequence[str] = ()  # of those
    inverse_link: Kernel | None = None  # if the best constant prediction is the mean label
    kinks: Kernel | None = None  # the places where a row's slope may jump
    edges: Kernel | None = None  # the places where its domain may end
    check_rows: Callable[[Loss, Rows], None] | None = None  # against the domain
    log_likelihood: Callable[[Rows, float], float] | None = None  # from the mean loss
    domain: str = ""  # in words, if it is limited
    is_quadratic: bool = False
    is_residual: bool = False  # a function of z - y that is lowest at zero
    is_branched: bool = False

    def terms(self, z: Array, rows: Rows) -> RowTerms:
        """z has a score for each row, or is a stack of such vectors."""
        if z.size <= CACHED_ROWS:
            losses, slopes, curvatures = self.all_terms(z, rows.y, *rows.parameters)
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

    def values(self, z: Array, rows: Rows) -> Array:
        """Each row's loss, with no weights."""
        return apply_kernel(self.value, 1, z, rows.y, *rows.parameters)

    @np.errstate(all="ignore")
    def predict(self, theta: Any, X: Any, offset: Any) -> Array:
        count = len(z := linear_scores("theta", theta, checked_table(X)))
        z = z if offset is None else z + checked_column("offset", offset, count)
        return self.hypothesis(z, *self.parameters_for(count))

    def parameters_for(self, count: int) -> list[Any]:
        named = zip(self.names, self.parameters, strict=False)
        return [checked_column(name, v, count) if is_array(v) else v for name, v in named]

    def on_arguments(self, kernel: Kernel, z: Any, y: Any, outputs: int = 1) -> Any:
        """A kernel on a caller's scores and labels, shaped like z."""
        scores = real_array("z", z).astype(float, copy=False)
        given = self.check_labels(finite_array("y", y)), *self.parameters
        shape = scores.shape or max(map(np.shape, given), key=len)
        named = zip(("y", *self.names), given, strict=True)
        arguments = (shaped(name, v, shape) if is_array(v) else v for name, v in named)
        results = apply_kernel(kernel, outputs, np.broadcast_to(scores, shape), *arguments)
        return results if outputs == 1 else tuple(results[k, ...] for k in range(outputs))
