"""Each column's centre and typical size, which a few huge cells must not set."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, slices
from symreg.runtime.data import Data, Rows
from symreg.runtime.dense import COPIED_ENTRIES, DenseData, copied_rows, runs, shifted_copy
from symreg.runtime.layout import Layout


def centre_columns(X: Array, intercept: bool | None) -> tuple[Array, Array, Array]:
    """The design A, the shift that gives it, and the size of each column's typical entry."""
    count, shift = len(X), np.zeros(X.shape[1] + 1)
    shift[0], shift[1:] = intercept is not False, np.full(count, -1 / count) @ X if intercept else 0
    matrix = shifted_copy(X, shift)
    spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / count)
    # Beside huge cells, the middle half of a column is narrow. So is that of a constant or of a
    # rare indicator. All these are measured by medians.
    ordered = np.sort(matrix[:: count // 16 + 1, 1:], axis=0)
    low, high = ordered[len(ordered) // 4], ordered[(3 * len(ordered) - 2) // 4]
    middle = high - low if intercept else np.maximum(high, -low)
    uneven = (middle <= 1e-3 * spread[1:] + 1e-150).nonzero()[0]
    if len(uneven) and spread.max() < np.inf:
        columns = X.T[uneven].astype(float)
        shift[uneven + 1] = -np.sort(columns)[:, count // 2] * bool(intercept)
        matrix.T[uneven + 1] = columns = columns + shift[uneven + 1, None]
        filled = np.count_nonzero(columns, axis=1)
        median = np.sort(np.abs(columns))[np.arange(len(uneven)), count - 1 - filled // 2]
        spread[uneven + 1] = median * np.sqrt(filled / count)
    return matrix, shift, spread


def read_dense(X: Array, kept: Any, rows: Rows, intercept: bool | None, names: Any) -> Data:
    if X.size <= COPIED_ENTRIES:
        matrix, shift, spread = centre_columns(X if kept is None else X[kept], intercept)
        return DenseData(X, kept, rows, Layout.of(shift, spread, names), matrix)
    # Any centre near the mean will do, and scales only set units, so a sample gives both.
    count, size = len(rows.y), X.shape[1] + 1
    parts = runs(count, min(count, max(32, min(count // 16, 1024, 2**18 // size))))
    sample = np.concatenate([X[part if kept is None else kept[part]] for part in parts])
    sample, shift, spread = centre_columns(sample, intercept)
    rare = np.flatnonzero(spread[1:] == 0) + 1  # the sample missed all their entries
    least, filled = np.full(len(rare), np.inf), np.zeros(len(rare))
    for part in slices(count, copied_rows(size)) if len(rare) else ():
        sizes = np.abs(X[part if kept is None else kept[part]][:, rare - 1] + shift[rare])
        least = np.minimum(least, sizes.min(axis=0, where=sizes != 0, initial=np.inf))
        filled += np.count_nonzero(sizes, axis=0)
    spread[rare] = np.where(filled > 0, least * np.sqrt(filled / count), 0)
    # Wide data is not rescaled, since that would spread the ridge's eigenvalues.
    units = np.where(spread > 0, spread, 1) if size < count else 1
    dispersion = dispersion_of(sample[:: len(sample) // 96 + 1] / units, count)
    if intercept and dispersion < 0.7 and 8 * size > len(sample) and X.dtype == np.float64:
        exact = np.full(len(X), -1 / len(X)) @ X  # the sample's errors would add up
        np.copyto(shift[1:], exact, where=np.abs(exact - shift[1:]) < spread[1:])
    data = DenseData(X, kept, rows, Layout.of(shift, spread, names))
    data.dispersion = dispersion
    return data


def dispersion_of(sample: Array, count: int) -> float:
    """The variance of the Gram matrix's eigenvalues over their squared mean.

    The mean squared product of two rows is the sum of the squares of all the covariances.
    """
    products, (rows, size) = (sample - sample.mean(axis=0)) @ sample.T, sample.shape
    products -= products.mean(axis=1, keepdims=True)
    share = np.var(products[np.triu_indices(rows, 1)]) / products.diagonal().mean() ** 2
    return float(max(share * size - 1, 0.005) + size / count if size < count else share * count)
