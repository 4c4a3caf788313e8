"""From an objective with classes to a Result, or to a path of them."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.classes.objective import ClassObjective, ClassSolver
from symreg.runtime.classes.separation import (
    certified_condition,
    describe_drift,
    why_no_class_optimum,
)
from symreg.runtime.data import Rows
from symreg.runtime.fitting import REACHED, REACHED_LOCALLY, why_unconverged
from symreg.runtime.labels import empty_notice, require_two_classes
from symreg.runtime.likelihood import exact_likelihood
from symreg.runtime.objective import Outcome, Point
from symreg.runtime.path import lams_from
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning, Result

# The intercept of a class with no rows: in a result, whatever X is; and during a fit.
ABSENT, HELD = -1e30, -1e6
STINT = 12  # steps, before the first look for a reason to give up
FADED_OPTIMALITY = 1e-9  # the optimality by which the rows that run away have all but no slope


class ClassFit:
    def __init__(
        self,
        objective: ClassObjective,
        solver: Callable[[ClassObjective], ClassSolver],
        names: Sequence[Any],
        limits: tuple[float, int],
    ) -> None:
        self.objective, self.names, (self.tol, self.limit) = objective, names, limits
        if objective.loss.has_kinks:
            raise ValueError(
                "with classes, `fit` needs a loss whose slope never jumps, and this one's may. "
                "Smooth it, as by squaring a hinge, or use `gradient_descent`"
            )
        rows = objective.data.rows
        self.shares = np.bincount(rows.y, rows.weights, objective.classes) / len(rows.y)
        require_two_classes(names, self.shares > 0)
        self.intercepts = np.log(np.maximum(self.shares, 0.5 * self.shares[self.shares > 0].min()))
        if objective.data.layout.has_intercept and not self.shares.all() and self._may_vanish():
            objective.hold(self.shares == 0)
        self.kind, self.solver, self.is_full_rank = solver, solver(objective), False

    def _may_vanish(self) -> bool:
        """Whether each row's loss is the lower, the lower the scores of the empty classes are."""
        rows, is_empty = self.objective.data.rows, self.shares == 0
        some: Rows = rows.take(np.unique(rows.y, return_index=True)[1])
        for score in (ABSENT, HELD, -30, -10, -3):
            z = np.where(is_empty, score, 0.0)[:, None] + np.zeros(len(some.y))
            slopes = self.objective.terms_at(z, some).slopes[is_empty]
            if not (slopes >= 0).all() or (score <= HELD and slopes.max() > 1e-30):
                return False
        return True

    def first_theta(self, start: Array | None) -> Array:
        objective, layout = self.objective, self.objective.data.layout
        stack = np.zeros((objective.classes, objective.data.size))
        if start is not None:
            stack = layout.centred(start.T)
            stack[start[0] == ABSENT, 0] = self.intercepts.min()  # it may have rows now
        elif objective.loss.is_shift_invariant:
            stack[:, 0] = self.intercepts
        theta = objective.balanced(stack.T.ravel())
        theta[: objective.classes][objective.held] = HELD
        return theta

    def sample_start(self, theta: Array) -> Array:
        """Where rows far outnumber coefficients, a fit to some of them saves the first steps."""
        objective, data = self.objective, self.objective.data
        if not data.costs.rough_row or (count := data.count // 8) < max(12 * len(theta), 1_000):
            return theta
        (sample := data.sample(count)).rows.m = data.rows.m
        if np.bincount(sample.rows.y, minlength=objective.classes)[~objective.held].min() < 10:
            return theta
        part = objective.with_data(sample)
        outcome = self.kind(part).minimize(part, part.at(theta), 0.01, 8)
        return outcome.point.theta if outcome.converged else theta

    def finite_point(self, theta: Array) -> Point:
        if not (point := self.objective.at(theta)).is_finite:
            raise FloatingPointError(
                "the loss or its slope is not finite at the start. Check the hypothesis, which "
                "is h = z unless another is given; or pass another `start`"
            )
        return point

    def minimize(self, objective: ClassObjective, point: Point, used: int = 0) -> Outcome:
        """It runs in ever longer stints, and after each looks for a reason to give up."""
        if objective.penalty.is_coercive:
            return self.solver.minimize(objective, point, self.tol, self.limit - used).after(used)
        stint, tol = STINT, self.tol
        while True:
            outcome = self.solver.minimize(objective, point, tol, min(stint, self.limit - used))
            is_over = outcome.converged or outcome.iterations < stint or used + stint == self.limit
            outcome, move = outcome.after(used), outcome.point.theta - point.theta
            point, used, stint = outcome.point, outcome.iterations, min(2 * stint, 100)
            drift = self.solver.drift if outcome.converged else None
            is_still = outcome.converged and drift is None
            if is_still and (condition := certified_condition(objective, point)) < np.inf:
                self.is_full_rank = condition < 1e8
                return outcome
            if outcome.converged and tol > FADED_OPTIMALITY:
                tol = max(outcome.optimality / 30, FADED_OPTIMALITY)
            elif trouble := why_no_class_optimum(objective, point, move, self.names):
                return outcome._replace(converged=False, trouble=trouble)
            elif drift is not None:
                return outcome._replace(converged=False, trouble=describe_drift(objective, drift))
            elif is_over:
                return outcome

    def fit(self, start: Array | None) -> Result:
        objective, theta = self.objective, self.first_theta(start)
        theta = self.sample_start(theta) if start is None and self.limit else theta
        stint = min(self.limit, 50 if objective.penalty.is_coercive else STINT)
        theta, used = self.solver.approach(objective, theta, self.tol, stint)
        return self.report(objective, self.minimize(objective, self.finite_point(theta), used))

    def path(self, lams: Array | None, count: int) -> list[Result]:
        point, results = self.best_constant(), []
        for lam in self.default_lams(point, count) if lams is None else lams:
            at_lam = self.objective.at_strength(lam)
            outcome = self.minimize(at_lam, at_lam.point(point.theta, point.loss))
            results.append(self.report(at_lam, outcome))
            point = point if outcome.trouble else outcome.point
        return results

    def best_constant(self) -> Point:
        point = self.finite_point(self.first_theta(None))
        alone = self.objective.with_data(self.objective.data.select(np.zeros(1, int)))
        start = alone.at(point.theta[: alone.classes])
        found = self.kind(alone).minimize(alone, start, 1e-12, 200).point.theta
        return self.objective.at(np.append(found, point.theta[alone.classes :]))

    def default_lams(self, point: Point, count: int) -> Array:
        objective = self.objective
        curvature = np.abs(objective.row_hessians(point.theta, np.float64).own()).mean()
        gradient = objective.stacked(point.loss.gradient)
        penalty = objective.penalty.for_rows(objective.data.rows.m)
        return lams_from(objective.data, penalty, gradient, curvature or point.loss.slope, count)

    def report(self, objective: ClassObjective, outcome: Outcome) -> Result:
        data, point, converged = objective.data, outcome.point, outcome.converged
        stack, notices = objective.stacked(point.theta), [outcome.trouble]
        is_full_rank = self.is_full_rank and data.layout.live[1:].all()
        if not converged:
            notices = [outcome.trouble or why_unconverged(outcome, self.tol, self.limit)]
        elif not objective.penalty.is_active and not is_full_rank:
            stack, notices[0] = smallest_solution(data, stack)
        stack = data.layout.centred(stack, -1)
        if objective.loss.is_shift_invariant:
            stack[~objective.held, 0] -= stack[:, 0] @ objective.shares
        if objective.held.any():
            stack[objective.held] = ABSENT * data.layout.constant(1)
            notices.append(empty_notice(self.names, objective.held))
        if message := " ".join(filter(None, notices)):
            warnings.warn(message, FitWarning, stacklevel=8)
        is_local, is_likelihood = not objective.is_convex, objective.loss.is_likelihood
        message = message or (REACHED_LOCALLY if is_local else REACHED)
        return Result(
            np.ascontiguousarray(stack.T),
            objective.penalty.strength,
            float(point.value),
            *(bool(converged), outcome.iterations, outcome.optimality, message, is_local),
            bool(objective.held.any()),
            exact_likelihood(data.rows, float(point.loss.value)) if is_likelihood else None,
        )
