"""From a caller's arrays to Data."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.checks import checked_column, checked_weights, is_sparse, require_finite
from symreg.runtime.columns import read_dense
from symreg.runtime.data import Data, Rows
from symreg.runtime.sparse import read_sparse


def read_rows(
    count: int, y: Any, sample_weight: Any, offset: Any, check_labels: Operator
) -> tuple[Rows, Array | None, float]:
    """The rows that have weight; their numbers, unless that is all of them; and m."""
    labels = check_labels(checked_column("y", y, count))
    offsets = None if offset is None else checked_column("offset", offset, count)
    if sample_weight is None:
        return Rows(labels, None, offsets), None, float(count)
    weights = checked_weights(sample_weight, count)
    kept, m = None if weights.all() else np.flatnonzero(weights), weights.sum()
    rows = Rows(labels, weights / m * np.count_nonzero(weights), offsets)
    return rows if kept is None else rows.take(kept), kept, m


def read_data(X: Any, kept: Array | None, rows: Rows, intercept: bool | None, names: Any) -> Data:
    if kept is not None:
        require_finite(X)
    read = read_sparse if is_sparse(X) else read_dense
    try:
        return read(X, kept, rows, intercept, range(X.shape[1]) if names is None else names)
    except OverflowError:
        require_finite(X)
        raise ValueError("a column of X has a spread beyond 1e-140 to 1e140; rescale it") from None
