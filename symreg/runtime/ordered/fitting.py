"""From data and its classes to results."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.fitting import REACHED, REACHED_LOCALLY, why_unconverged
from symreg.runtime.labels import empty_notice, require_two_classes
from symreg.runtime.likelihood import exact_likelihood
from symreg.runtime.objective import Outcome, Point, Solver
from symreg.runtime.ordered.newton import OrderedNewton
from symreg.runtime.ordered.objective import OrderedObjective
from symreg.runtime.ordered.result import OrderedResult
from symreg.runtime.ordered.separation import faded_ways, why_separated
from symreg.runtime.ordered.start import stretched_start
from symreg.runtime.path import lams_from
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning

KinkedSolver = Callable[[int, type[OrderedNewton]], Solver]


class Classes:
    """A fit leaves out those that have no rows, and numbers the rest afresh."""

    def __init__(self, names: Sequence[Any], y: Array) -> None:
        self.names, self.is_present = names, np.bincount(y, minlength=len(names)) > 0
        self.numbers = np.cumsum(self.is_present) - 1
        require_two_classes(names, self.is_present)

    def all_cuts(self, cuts: Array) -> Array:
        return np.concatenate([[-np.inf], cuts, [np.inf]])[self.numbers[:-1] + 1]

    def own_cuts(self, cuts: Array) -> Array:
        return cuts[np.flatnonzero(self.is_present)[:-1]]


class Fitter:
    newton: OrderedNewton
    working_set: Solver | None  # for a penalty with kinks

    def __init__(
        self, objective: OrderedObjective, classes: Classes, kinked: KinkedSolver | None
    ) -> None:
        self.objective, self.data, self.classes = objective, objective.data, classes
        self.kinked = kinked

    def constant(self) -> Array:
        """No coefficients, and the cuts that give each class its share of the rows."""
        rows, link = self.data.rows, self.objective.link
        counts = np.bincount(rows.y, rows.weights)
        cuts = link.quantiles(np.log(np.cumsum(counts)[:-1] / np.cumsum(counts[::-1])[-2::-1]))
        cuts += 0 if rows.offset is None else rows.offset.mean()
        # A class of tiny weight still needs a width.
        cuts += 1e-13 * (np.abs(cuts).max() + link.survey.spread) * np.arange(len(cuts))
        return np.append(cuts, np.zeros(self.data.size - len(cuts)))

    def first_point(self, start: Array | None = None) -> Point:
        """A start at which J is not finite is passed over."""
        point = self.objective.at(self.constant() if start is None else start)
        if point.is_finite and point.violations.max() < np.inf:
            return point
        if start is None:
            raise FloatingPointError("J is not finite where the fit begins; check any offset")
        return self.first_point()

    def minimize(
        self, objective: OrderedObjective, point: Point, tol: float, limit: int
    ) -> Outcome:
        if not (self.working_set and objective.penalty.kinks):
            return self.newton.minimize(objective, point, tol, limit)
        # A working set takes small slopes for an optimum, but the last fit may have run away.
        if trouble := why_separated(objective, point, faded_ways(objective, point, point.theta)):
            return Outcome(point, 0, point.optimality, False, escape=trouble)
        return self.working_set.minimize(objective, point, tol, limit)

    def fit(self, start: Array | None, tol: float, limit: int) -> OrderedResult:
        self._choose_solvers(1)
        point, dtype = None, self.newton.dtype
        # With several local optima, the constant fit more often leads to the best.
        is_plain = self.objective.is_convex and not self.objective.penalty.is_active
        if start is None and dtype and is_plain:
            point = stretched_start(self.objective, self.constant(), dtype)
        outcome = self.minimize(self.objective, point or self.first_point(start), tol, limit)
        return self.report(self.objective, outcome, tol, limit)

    def _choose_solvers(self, fits: int) -> None:
        self.newton = OrderedNewton(self.objective)
        self.working_set = self.kinked(fits, OrderedNewton) if self.kinked else None

    def path(self, lams: Array | None, count: int, tol: float, limit: int) -> list[OrderedResult]:
        point, results = self.first_point(), []
        if lams is None:
            point, data = self.best_constant(point), self.data
            penalty = self.objective.penalty.for_rows(data.rows.m)
            gradient, curvature = data.in_table(point.loss.gradient), abs(point.loss.curvature)
            lams = lams_from(data.table, penalty, gradient, curvature or point.loss.slope**2, count)
        self._choose_solvers(len(lams))
        for lam in lams:
            objective = self.objective.at_strength(lam)
            self.newton = self.newton if lam else OrderedNewton(objective)
            outcome = self.minimize(objective, objective.point(point.theta, point.loss), tol, limit)
            results.append(self.report(objective, outcome, tol, limit))
            # A fit that ran away is no start for the next, but `minimize` may need to see it.
            if outcome.optimality < np.inf and (objective.penalty.kinks or not outcome.escape):
                point = outcome.point
        return results

    def best_constant(self, point: Point) -> Point:
        cuts = self.data.cuts
        alone = self.objective.on(self.data.select(np.arange(cuts)))
        outcome = OrderedNewton(alone).minimize(alone, alone.at(point.theta[:cuts]), 1e-12, 200)
        return self.objective.at(np.append(outcome.point.theta, point.theta[cuts:]))

    def report(
        self, objective: OrderedObjective, outcome: Outcome, tol: float, limit: int
    ) -> OrderedResult:
        point, table, complaint = outcome.point, self.data.table, outcome.escape or ""
        converged, theta = bool(outcome.converged), self.data.in_table(point.theta)
        if not converged and not complaint:
            complaint = why_unconverged(outcome, tol, limit)
        elif converged and not objective.penalty.is_active and not self.newton.has_full_rank:
            theta, complaint = smallest_solution(table, theta)
        theta = table.layout.centred(theta, -1)
        cuts, theta[0] = self.classes.all_cuts(point.theta[: self.data.cuts] - theta[0]), 0
        is_local, empty = (
            not objective.is_convex,
            empty_notice(self.classes.names, ~self.classes.is_present),
        )
        for text in filter(None, (complaint, empty)):
            warnings.warn(text, FitWarning, stacklevel=8)
        message = f"{complaint or (REACHED_LOCALLY if is_local else REACHED)} {empty}".strip()
        facts = converged, outcome.iterations, outcome.optimality, message, is_local, bool(empty)
        likelihood = exact_likelihood(table.rows, float(point.loss.value))
        lam, value = objective.penalty.strength, float(point.value)
        return OrderedResult(theta, lam, value, *facts, likelihood, cuts=cuts)
