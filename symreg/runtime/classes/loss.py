"""A loss with one score a class, on a caller's arguments."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array, Kernel, Operator, at_rows, is_array, slices
from symreg.runtime.checks import (
    checked_column,
    checked_table,
    finite_array,
    not_finite,
    real_array,
)
from symreg.runtime.labels import class_numbers
from symreg.runtime.loss import table_scores

CACHED_SCORES = 32_768  # so many entries of a kernel's temporaries stay in the cache


def cached_rows(count: int, classes: int) -> Iterator[slice]:
    """The rows, in even parts that a kernel takes at one time."""
    parts = count * classes // max(CACHED_SCORES, 64 * classes) + 1
    return slices(count, count // parts + 1)


def checked_matrix(name: str, values: Any, rows: int, classes: int | None = None) -> Array:
    """A theta, or a result's; or an offset."""
    array = real_array(name, getattr(values, "theta", values)).astype(float, copy=False)
    if array.ndim != 2 or len(array) != rows or array.shape[1] != (classes or array.shape[1]):
        wanted = f"{rows} rows, and a column for each of {classes or 'the'} classes"
        raise ValueError(f"{name} must have {wanted}, but its shape is {array.shape}")
    for row, k in np.argwhere(~np.isfinite(array))[:1]:
        raise not_finite(name, f"row {row}, class {k}", array[row, k])
    return array


class ClassLoss(NamedTuple):
    """The derived kernels, and facts about them.

    `terms` gives the losses, the slopes, and the Hessian of each row as a diagonal and a tuple of
    products (factor, left, right).
    """

    terms: Kernel
    curvatures: Kernel
    hypothesis: Kernel
    log_hypothesis: Kernel
    parameters: tuple[Any, ...] = ()  # as given: each is a number, or has one value a row
    names: Sequence[str] = ()  # of those
    is_shift_invariant: bool = False  # adding one number to a row's scores changes nothing
    is_likelihood: bool = False
    has_kinks: bool = False  # or is not known to have none
    check_labels: Operator = class_numbers
    check_rows: None = None

    def parameters_for(self, count: int) -> list[Any]:
        named = zip(self.names, self.parameters, strict=False)
        return [checked_column(name, v, count) if is_array(v) else v for name, v in named]

    def row_loss(self, z: Any, y: Any) -> Array:
        return self._on_arguments(lambda *given: self.terms(*given)[0], 0, z, y)

    def row_gradient(self, z: Any, y: Any) -> Array:
        return self._on_arguments(lambda *given: self.terms(*given)[1], 1, z, y)

    def row_hessian(self, z: Any, y: Any) -> Array:
        return self._on_arguments(self.curvatures, 2, z, y)

    def predict(self, theta: Any, X: Any, offset: Any) -> Array:
        return self._by_row(self.hypothesis, 1, class_scores(theta, X, offset))

    def predict_log(self, theta: Any, X: Any, offset: Any) -> Array:
        return self._by_row(self.log_hypothesis, 1, class_scores(theta, X, offset))

    def _on_arguments(self, kernel: Kernel, axes: int, z: Any, y: Any) -> Array:
        scores, labels = real_array("z", z).astype(float, copy=False), finite_array("y", y)
        if scores.ndim not in (1, 2) or scores.shape[-1] < 2:
            raise ValueError(f"z must have a column for each class, not the shape {scores.shape}")
        table = np.atleast_2d(scores)
        labels = checked_column("y", labels if labels.ndim else [labels] * len(table), len(table))
        results = self._by_row(kernel, axes, table, class_numbers(labels, table.shape[1]))
        return results if scores.ndim == 2 else results[0, ...]

    @np.errstate(all="ignore")
    def _by_row(self, kernel: Kernel, axes: int, z: Array, *labels: Array) -> Array:
        """The kernel's output, which has so many axes of classes, with the rows first."""
        (count, classes), arguments = z.shape, [*labels, *self.parameters_for(len(z))]
        results = np.empty((count, *[classes] * axes))
        for rows in cached_rows(count, classes ** max(axes, 1)):
            values = kernel(np.ascontiguousarray(z[rows].T), *at_rows(arguments, rows))
            np.moveaxis(results, 0, -1)[..., rows] = values
        return results


@np.errstate(all="ignore")
def class_scores(theta: Any, X: Any, offset: Any) -> Array:
    table = checked_table(X)
    z = table_scores(checked_matrix("theta", theta, table.shape[1] + 1), table)
    return z if offset is None else z + checked_matrix("offset", offset, *z.shape)
