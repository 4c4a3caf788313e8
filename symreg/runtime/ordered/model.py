"""What the functions of a module with ordered classes call."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import checked_count, checked_number, checked_theta, require_finite
from symreg.runtime.descent import descend
from symreg.runtime.labels import class_names
from symreg.runtime.model import Given, Model, checked_grid, checked_limits, names_of, read, rows_of
from symreg.runtime.objective import Objective, Point
from symreg.runtime.ordered.fitting import Classes, Fitter, KinkedSolver
from symreg.runtime.ordered.link import Link
from symreg.runtime.ordered.loss import OrderedLoss, checked_cuts
from symreg.runtime.ordered.objective import OrderedObjective
from symreg.runtime.ordered.result import OrderedDescentResult
from symreg.runtime.penalty import Penalty


class OrderedModel(NamedTuple):
    loss: OrderedLoss
    penalty: Penalty
    is_convex: bool
    has_convex_loss: bool = False
    kinked: KinkedSolver | None = None  # for a penalty with kinks

    @np.errstate(all="ignore")
    def run(self, task: Callable[[Fitter], Any], given: Given, classes: Any, is_fit: bool) -> Any:
        """Columns are centred for a fit. Other tasks keep the caller's coordinates."""
        X, kept, rows = rows_of(loss := self.loss.in_z(), given)
        present = Classes(class_names(classes, np.asarray(given[1], float)), rows.y)
        rows.y = present.numbers[rows.y]
        try:
            table = read(X, kept, rows, is_fit or None, names_of(given[0], X))
            link, cuts = Link(self.loss.kernels, rows.parameters), int(present.numbers[-1])
            single = Objective(table, loss, self.penalty, self.is_convex)
            objective = OrderedObjective(single, link, cuts, self.has_convex_loss)
            return task(Fitter(objective, present, self.kinked))
        except FloatingPointError as error:  # a NaN in X is the likeliest cause
            require_finite(X)
            raise ValueError(str(error)) from None

    @np.errstate(all="ignore")
    def at(self, theta: Any, given: Given, cuts: Any) -> tuple[Objective, Point]:
        """J in theta alone, with these cuts."""
        loss = self.loss.in_z(checked_cuts(cuts, theta))
        method: Any = None
        return Model(loss, self.penalty, self.is_convex, method).at(theta, given, lambda *at: at)

    def objective(self, theta: Any, given: Given, cuts: Any) -> float:
        return float(self.at(theta, given, cuts)[1].value)

    @np.errstate(all="ignore")
    def gradient(self, theta: Any, given: Given, cuts: Any) -> Array:
        return Objective.textbook_gradient(*self.at(theta, given, cuts))

    @np.errstate(all="ignore")
    def hessian(self, theta: Any, given: Given, cuts: Any) -> Array:
        return Objective.hessian(*self.at(theta, given, cuts))

    def gradient_descent(self, X: Any, y: Any, alpha: float, iterations: int, classes: Any) -> Any:
        def task(fitter: Fitter) -> OrderedDescentResult:
            start = fitter.best_constant(fitter.first_point())
            found = descend(fitter.objective, start, rate, steps)
            cuts = fitter.classes.all_cuts(found.theta[: fitter.data.cuts])
            theta = fitter.data.in_table(found.theta)
            return OrderedDescentResult(**{**vars(found), "theta": theta, "cuts": cuts})

        rate = checked_number("alpha", alpha, 0, np.inf, "()")
        steps = checked_count("iterations", iterations)
        return self.run(task, (X, y, None, None), classes, False)

    def fit(
        self, given: Given, intercept: bool, tol: float, max_iter: int, start: Any, classes: Any
    ) -> Any:
        def task(fitter: Fitter) -> Any:
            return fitter.fit(None if start is None else checked_start(fitter, start), *limits)

        limits = checked_options(intercept, tol, max_iter)
        return self.run(task, given, classes, True)

    def path(self, given: Given, intercept: bool, tol: float, max_iter: int, *rest: Any) -> Any:
        *grid, classes = rest
        options = *checked_grid(*grid), *checked_options(intercept, tol, max_iter)
        return self.run(lambda fitter: fitter.path(*options), given, classes, True)


def checked_options(intercept: bool, tol: float, max_iter: int) -> tuple[float, int]:
    if not intercept:
        raise ValueError("fit_intercept cannot be False: the cuts are the intercepts")
    return checked_limits(tol, max_iter)


def checked_start(fitter: Fitter, start: Any) -> Array:
    """A result's own cuts are kept if they suit the classes that these rows have."""
    data, classes = fitter.data, fitter.classes
    theta = data.table.layout.centred(checked_theta("start", start, data.table.size))
    cuts = np.asarray(getattr(start, "cuts", ()), float)
    if len(cuts) == len(classes.names) - 1:
        cuts = classes.own_cuts(cuts)
        if np.isfinite(cuts).all() and (np.diff(cuts) > 0).all():
            return data.from_table(cuts, theta)
    return data.from_table(fitter.constant()[: data.cuts] + theta[0], theta)
