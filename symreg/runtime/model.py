"""What a generated module's functions call. It checks their arguments, and reads the data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import (
    checked_column,
    checked_count,
    checked_number,
    checked_table,
    checked_theta,
    checked_weights,
    finite_array,
    is_sparse,
    require_finite,
)
from symreg.runtime.columns import read_dense
from symreg.runtime.data import Data, Rows
from symreg.runtime.descent import descend
from symreg.runtime.fitting import Method, fit_objective
from symreg.runtime.loss import Loss
from symreg.runtime.objective import Objective, Point
from symreg.runtime.path import fit_path
from symreg.runtime.penalty import Penalty
from symreg.runtime.result import DescentResult
from symreg.runtime.sparse import read_sparse

Given = tuple[Any, Any, Any, Any]  # X, y, sample_weight and offset


class Model(NamedTuple):
    loss: Loss
    penalty: Penalty
    is_convex: bool
    method: Method
    kind: type[Objective] = Objective

    @np.errstate(all="ignore")
    def run(self, task: Callable[[Objective], Any], given: Given, intercept: bool | None) -> Any:
        """Columns are centred for a fit with an intercept. None keeps the caller's coordinates."""
        X, kept, rows = rows_of(self.loss, given)
        try:
            return task(self.on(read(X, kept, rows, intercept, names_of(given[0], X))))
        except FloatingPointError as error:  # a NaN in X is the likeliest cause
            require_finite(X)
            raise ValueError(str(error)) from None

    def on(self, data: Data) -> Objective:
        return self.kind(data, self.loss, self.penalty.for_rows(data.rows.m), self.is_convex)

    def at(self, theta: Any, given: Given, take: Callable[[Objective, Point], Any]) -> Any:
        def task(objective: Objective) -> Any:
            point = objective.at(checked_theta("theta", theta, objective.data.size))
            if not np.isfinite(point.loss.gradient).all():
                require_finite(checked_table(given[0]))
            return take(objective, point)

        return self.run(task, given, None)

    def objective(self, theta: Any, given: Given) -> float:
        return self.at(theta, given, lambda _, point: float(point.value))

    def gradient(self, theta: Any, given: Given) -> Array:
        return self.at(theta, given, Objective.textbook_gradient)

    def hessian(self, theta: Any, given: Given) -> Array:
        return self.at(theta, given, Objective.hessian)

    def gradient_descent(self, X: Any, y: Any, alpha: float, iterations: int) -> DescentResult:
        rate = checked_number("alpha", alpha, 0, np.inf, "()")
        steps, zero = checked_count("iterations", iterations), [0] * (checked_table(X).shape[1] + 1)
        return self.at(zero, (X, y, None, None), lambda J, point: descend(J, point, rate, steps))

    def fit(self, given: Given, intercept: bool, tol: float, max_iter: int, start: Any) -> Any:
        def task(objective: Objective) -> Any:
            theta = None if start is None else checked_theta("start", start, objective.data.size)
            return fit_objective(objective, self.method, theta, *checked_limits(tol, max_iter))

        return self.run(task, given, bool(intercept))

    def path(self, given: Given, intercept: bool, tol: float, max_iter: int, *grid: Any) -> Any:
        options = *checked_grid(*grid), *checked_limits(tol, max_iter)
        return self.run(lambda J: fit_path(J, self.method, *options), given, bool(intercept))


def rows_of(loss: Any, given: Given) -> tuple[Any, Any, Rows]:
    """X, its rows that have a weight (or None if all have), and all else that those hold."""
    count, (_, y, weights, offset) = (X := checked_table(given[0])).shape[0], given
    y, m, kept = loss.check_labels(checked_column("y", y, count)), float(count), None
    offset = None if offset is None else checked_column("offset", offset, count)
    rows = Rows(y, None, offset, *loss.parameters_for(count))
    if weights is not None:
        m = (weights := checked_weights(weights, count)).sum()
        rows.weights = weights / m * np.count_nonzero(weights)
    if loss.check_rows:
        loss.check_rows(loss, rows)
    if weights is not None and not weights.all():
        require_finite(X)
        rows = rows.take(kept := np.flatnonzero(weights))
    rows.m = float(m)
    return X, kept, rows


def names_of(given: Any, X: Any) -> Any:
    return getattr(given, "columns", range(X.shape[1]))


def read(X: Any, kept: Any, rows: Rows, intercept: bool | None, names: Any) -> Data:
    return (read_sparse if is_sparse(X) else read_dense)(X, kept, rows, intercept, names)


def checked_grid(lams: Any, count: int) -> tuple[Array | None, int]:
    if lams is not None:
        lams = np.sort(finite_array("lams", lams), axis=None)[::-1]
        checked_number("lam", lams.min(initial=0), 0, np.inf, "[)")
    return lams, checked_count("count", count)


def checked_limits(tol: float, max_iter: int) -> tuple[float, int]:
    return checked_number("tol", tol, 0, np.inf, "()"), checked_count("max_iter", max_iter)
