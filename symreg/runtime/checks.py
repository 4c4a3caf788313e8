"""Checks on arguments."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, Operator, slices


def real_array(name: str, values: Any) -> Array:
    """The values as a real array, which is the caller's own if it already is one."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def finite_array(name: str, values: Any) -> Array:
    array = real_array(name, values).astype(float, copy=False)
    if not np.isfinite(array).all():
        row = int(np.argmin(np.isfinite(array)))
        raise not_finite(name, f"row {row}", array.flat[row])
    return array


def not_finite(name: str, place: str, value: float) -> ValueError:
    spelled = "NaN" if np.isnan(value) else f"{value:g}"
    return ValueError(f"{name} must be finite, but {place} is {spelled}")


def checked_column(name: str, values: Any, rows: int) -> Array:
    array = finite_array(name, values)
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{name} must have one value for each of {rows} rows, not {array.shape}")
    return array.reshape(rows)


def shaped(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    if values.squeeze().shape == tuple(length for length in shape if length != 1):
        return values.reshape(shape)
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {values.shape}, but z has {shape}") from None


def checked_weights(sample_weight: Any, rows: int) -> Array:
    weights = checked_column("sample_weight", sample_weight, rows)
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise ValueError(f"sample_weight cannot be negative, but row {row} is {weights[row]:g}")
    if not 0 < weights.sum() < np.inf:
        raise ValueError("sample_weight must not be all zero, and must have a finite sum")
    return weights


def checked_number(
    name: str, value: Any, low: float, high: float, ends: str, *holes: float
) -> float:
    """Check a value against a range, whose `ends` are brackets, less any `holes`."""
    number = value if isinstance(value, float) else real_array(name, value)
    inside = not getattr(number, "ndim", 0) and (
        low < number < high or (number, ends[0]) == (low, "[") or (number, ends[1]) == (high, "]")
    )
    if not inside or number in holes:
        limits = f"{ends[0]}{low:g}, {high:g}{ends[1]}" + "".join(f" except {h:g}" for h in holes)
        raise ValueError(f"{name} must be a number in {limits}, not {value!r}")
    return np.float64(number)  # unlike Python's float, it overflows to inf and does not raise


def checked_values(name: str, values: Any, wanted: str, is_wrong: Operator) -> Any:
    """A parameter that may have one value a row."""
    if values is None:
        raise ValueError(f"give the value of {name}")
    array = finite_array(name, values)
    for row in np.flatnonzero(is_wrong(array))[:1]:
        place = f"row {row}" if array.ndim else "it"
        raise ValueError(f"{name} must be {wanted}, but {place} is {array.flat[row]:g}")
    return array[()]


def checked_count(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise ValueError(f"{name} must be a whole number, 0 or more, not {value!r}")
    return int(value)


def checked_theta(name: str, theta: Any, size: int) -> Array:
    array = finite_array(name, getattr(theta, "theta", theta))  # a result will do
    if array.shape not in ((size,), (size, 1)):
        wanted = f"the intercept and {size - 1} coefficients"
        raise ValueError(f"{name} must hold {wanted}, but its shape is {array.shape}")
    return array.reshape(size)


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def checked_table(X: Any) -> Any:
    """X with two axes. A NaN in it is looked for only once a product shows one."""
    table = X if is_sparse(X) else real_array("X", X)
    if table.ndim == 1:
        table = table.reshape(-1, 1)
    if table.ndim != 2 or not table.shape[0]:
        raise ValueError(f"X must be a table with at least one row, not of shape {table.shape}")
    return table


def require_finite(X: Any) -> None:
    if is_sparse(X):
        entries = X.tocoo()
        for k in np.flatnonzero(~np.isfinite(entries.data))[:1]:
            raise not_finite("X", f"row {entries.row[k]}, column {entries.col[k]}", entries.data[k])
        return
    for rows in slices(len(X), 1024):
        for row, column in np.argwhere(~np.isfinite(X[rows]))[:1]:
            raise not_finite("X", f"row {rows.start + row}, column {column}", X[rows][row, column])
