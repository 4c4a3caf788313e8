"""What a generated module's functions call. It checks their arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import (
    checked_count,
    checked_number,
    checked_table,
    checked_theta,
    finite_array,
    require_finite,
)
from symreg.runtime.descent import descend
from symreg.runtime.fitting import Method, NotFinite, fit_objective
from symreg.runtime.loss import Loss
from symreg.runtime.objective import Objective, Point
from symreg.runtime.path import fit_path
from symreg.runtime.penalty import Penalty
from symreg.runtime.reading import read_data, read_rows
from symreg.runtime.result import DescentResult, Result


class Model(NamedTuple):
    loss: Loss
    penalty: Penalty
    is_convex: bool
    method: Method
    kind: type[Objective] = Objective

    def read(self, X: Any, y: Any, weights: Any, offset: Any, intercept: bool | None) -> Objective:
        """Columns are centred for a fit with an intercept. None keeps the caller's coordinates."""
        table = checked_table(X)
        rows, kept, m = read_rows(table.shape[0], y, weights, offset, self.loss.check_labels)
        data = read_data(table, kept, rows, intercept, getattr(X, "columns", None))
        return self.kind(data, self.loss, self.penalty.at(self.penalty.lam, m), self.is_convex)

    def at(self, theta: Any, X: Any, y: Any, weights: Any, offset: Any) -> tuple[Objective, Point]:
        objective = self.read(X, y, weights, offset, None)
        size = objective.data.size
        point = objective.at(
            np.zeros(size) if theta is None else checked_theta("theta", theta, size)
        )
        if not np.isfinite(point.loss.gradient).all():
            require_finite(checked_table(X))
        return objective, point

    @np.errstate(all="ignore")
    def objective(self, theta: Any, *data: Any) -> float:
        return float(self.at(theta, *data)[1].value)

    @np.errstate(all="ignore")
    def gradient(self, theta: Any, *data: Any) -> Array:
        objective, point = self.at(theta, *data)
        return point.loss.gradient + objective.penalty.textbook_slopes(point.theta)

    @np.errstate(all="ignore")
    def hessian(self, theta: Any, *data: Any) -> Array:
        objective, point = self.at(theta, *data)
        return objective.hessian(point)

    @np.errstate(all="ignore")
    def gradient_descent(self, X: Any, y: Any, alpha: float, iterations: int) -> DescentResult:
        rate = checked_number("alpha", alpha, 0, np.inf, "()")
        return descend(
            *self.at(None, X, y, None, None), rate, checked_count("iterations", iterations)
        )

    @np.errstate(all="ignore")
    def fit(
        self, data: tuple[Any, ...], intercept: bool, tol: float, max_iter: int, start: Any
    ) -> Result:
        limits = checked_limits(tol, max_iter)
        with blaming_x(data[0]):
            return fit_objective(self.read(*data, bool(intercept)), self.method, start, *limits)

    @np.errstate(all="ignore")
    def path(
        self,
        data: tuple[Any, ...],
        intercept: bool,
        tol: float,
        max_iter: int,
        lams: Any,
        count: int,
    ) -> list[Result]:
        limits, count = checked_limits(tol, max_iter), checked_count("count", count)
        if lams is not None:
            lams = np.sort(finite_array("lams", lams), axis=None)[::-1]
            checked_number("lam", lams.min(initial=0), 0, np.inf, "[)")
        with blaming_x(data[0]):
            return fit_path(self.read(*data, bool(intercept)), self.method, lams, count, *limits)


def checked_limits(tol: float, max_iter: int) -> tuple[float, int]:
    return checked_number("tol", tol, 0, np.inf, "()"), checked_count("max_iter", max_iter)


@contextmanager
def blaming_x(X: Any) -> Iterator[None]:
    try:
        yield
    except NotFinite as error:
        require_finite(checked_table(X))
        raise ValueError(str(error)) from None
