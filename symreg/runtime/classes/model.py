"""What the functions of a module with classes call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import checked_count, checked_number, checked_table, require_finite
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.fitting import ClassFit
from symreg.runtime.classes.hessian import ClassHessian
from symreg.runtime.classes.loss import ClassLoss, checked_matrix
from symreg.runtime.classes.objective import ClassObjective, ClassSolver
from symreg.runtime.descent import descend
from symreg.runtime.labels import class_names
from symreg.runtime.model import Given, checked_grid, checked_limits, names_of, read, rows_of
from symreg.runtime.objective import Point
from symreg.runtime.penalty import Penalty
from symreg.runtime.result import DescentResult

Task = Callable[[ClassObjective, Sequence[Any]], Any]  # it also gets the classes' names
LARGEST_HESSIAN = 20_000  # entries of theta


class ClassModel(NamedTuple):
    loss: ClassLoss
    penalty: Penalty
    is_convex: bool
    solver: Callable[[ClassObjective], ClassSolver]

    @np.errstate(all="ignore")
    def run(self, task: Task, given: Given, intercept: bool | None, classes: Any) -> Any:
        """Columns are centred for a fit with an intercept. None keeps the caller's coordinates."""
        X, kept, rows = rows_of(self.loss, (*given[:3], None))
        names = class_names(classes, np.asarray(given[1], float))
        if given[3] is not None:
            offset = checked_matrix("offset", given[3], X.shape[0], len(names))
            rows.offset = offset if kept is None else offset[kept]
        try:
            data = read(X, kept, rows, intercept, names_of(given[0], X))
            return task(ClassObjective(data, len(names), *self[:3]), names)
        except FloatingPointError as error:  # a NaN in X is the likeliest cause
            require_finite(X)
            raise ValueError(str(error)) from None

    def at(self, theta: Any, given: Given, take: Callable[[ClassObjective, Point], Any]) -> Any:
        matrix = checked_matrix("theta", theta, (X := checked_table(given[0])).shape[1] + 1)

        def task(objective: ClassObjective, _: Any) -> Any:
            if not np.isfinite((point := objective.at(matrix.ravel())).loss.gradient).all():
                require_finite(X)
            return take(objective, point)

        return self.run(task, given, None, matrix.shape[1])

    def objective(self, theta: Any, given: Given) -> float:
        return self.at(theta, given, lambda _, point: float(point.value))

    def gradient(self, theta: Any, given: Given) -> Array:
        return self.at(theta, given, lambda J, point: J.stacked(J.textbook_gradient(point)).T)

    def hessian(self, theta: Any, given: Given) -> Array:
        def take(objective: ClassObjective, point: Point) -> Array:
            if (size := len(point.theta)) > LARGEST_HESSIAN:
                raise ValueError(f"theta has {size:,} entries, so its Hessian is too large to form")
            data, rows = objective.data, objective.row_hessians(point.theta, np.float64)
            design = Design(data, objective.classes, is_exact=True)
            matrix = ClassHessian(design, rows, data.rows.weights).matrix()
            return matrix + np.diag(point.penalty.curvatures)

        return self.at(theta, given, take)

    def gradient_descent(
        self, X: Any, y: Any, alpha: float, iterations: int, classes: Any
    ) -> DescentResult:
        rate = checked_number("alpha", alpha, 0, np.inf, "()")
        steps = checked_count("iterations", iterations)

        def task(objective: ClassObjective, _: Any) -> DescentResult:
            require_finite(checked_table(X))
            start = objective.at(np.zeros(len(objective.layout.live)))
            result = descend(objective, start, rate, steps)
            return replace(result, theta=objective.stacked(result.theta).T)

        return self.run(task, (X, y, None, None), None, classes)

    def fit(
        self, given: Given, intercept: bool, tol: float, max_iter: int, start: Any, classes: Any
    ) -> Any:
        def task(objective: ClassObjective, names: Sequence[Any]) -> Any:
            shape = objective.data.size, len(names)
            theta = None if start is None else checked_matrix("start", start, *shape)
            return ClassFit(objective, self.solver, names, checked_limits(tol, max_iter)).fit(theta)

        return self.run(task, given, bool(intercept), classes)

    def path(
        self, given: Given, intercept: bool, tol: float, max_iter: int, *grid_and_classes: Any
    ) -> Any:
        *grid, classes = grid_and_classes
        limits, options = checked_limits(tol, max_iter), checked_grid(*grid)

        def task(objective: ClassObjective, names: Sequence[Any]) -> Any:
            return ClassFit(objective, self.solver, names, limits).path(*options)

        return self.run(task, given, bool(intercept), classes)
