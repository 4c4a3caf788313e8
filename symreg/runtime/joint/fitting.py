"""From an objective in several scores to Results."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.fitting import REACHED, REACHED_LOCALLY, log_likelihood, why_unconverged
from symreg.runtime.joint.alternation import Alternation
from symreg.runtime.joint.limits import (
    edge_notice,
    escapes,
    why_no_optimum,
    why_stopped,
    why_unbounded,
)
from symreg.runtime.joint.newton import JointNewton
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.problem import Problem
from symreg.runtime.joint.profile import second_look
from symreg.runtime.joint.search import best_of_starts
from symreg.runtime.joint.start import first_joint_point, start_points, unit_of
from symreg.runtime.objective import Objective, Outcome, Point, Solver
from symreg.runtime.path import default_lams
from symreg.runtime.rank import smallest_solution
from symreg.runtime.result import FitWarning, Result
from symreg.runtime.runaway import diagnose


class JointMethod(NamedTuple):
    solver: Callable[[JointObjective, int], Solver]  # for so many fits
    is_convex: bool = False  # in all the scores, or as good as that
    may_run_away: bool = True  # in z
    is_rugged: bool = False  # a parameter is in h or has no link, so one start is not enough


class JointFit:
    def __init__(self, problem: Problem, method: JointMethod, tol: float, limit: int) -> None:
        self.problem, self.method, self.tol, self.limit = problem, method, tol, limit

    def begin(self, objective: JointObjective, first: Point, point: Point) -> Point:
        if not point.is_finite:
            where = f" Its domain is {objective.loss.domain}." * bool(objective.loss.domain)
            raise FloatingPointError(
                f"no start was found at which every row's loss is finite.{where} Give one for the "
                "parameters, or pass a `start`"
            )
        objective.unit, self.first = unit_of(objective, first), first
        return objective.point(point.theta, point.loss)

    def fit(self, objective: JointObjective, given: Point | None) -> Result:
        outcome = self.descend(objective, given, given) if given else self.search(objective)
        again = partial(self.minimize, objective, solver=self.method.solver(objective, 1))
        return self.report(objective, *second_look(objective, outcome, again))

    def descend(self, objective: JointObjective, first: Point, point: Point) -> Outcome:
        point = self.begin(objective, first, point)
        return self.minimize(objective, point, self.method.solver(objective, 1))

    def search(self, objective: JointObjective) -> Outcome:
        """From one start, or from several if the model or that one's outcome gives cause."""
        may_search = not (self.method.is_convex or objective.loss.kinks)
        if may_search and self.method.is_rugged and (points := best_of_starts(objective)):
            return self.descend(objective, *points)
        outcome = self.descend(objective, *start_points(objective))
        is_plain = outcome.converged and not any(escapes(objective, outcome))
        if is_plain or not may_search or not (points := best_of_starts(objective)):
            return outcome
        other = self.descend(objective, *points)
        return other if is_better(objective, other, outcome) else outcome

    def path(self, objective: JointObjective, lams: Array | None, count: int) -> list[Result]:
        first = first_joint_point(objective, None)
        point = self.begin(objective, first, first)
        if lams is None:
            point = self.best_constant(objective, point)
            lams = self.default_lams(objective, point, count)
        solver, results, outcome = self.method.solver(objective, len(lams)), [], None
        for lam in lams:
            at_lam = objective.at_strength(lam)
            if outcome and outcome.trouble:  # a weaker penalty holds nothing back either
                last = outcome.point
                outcome = outcome._replace(point=at_lam.point(last.theta, last.loss), iterations=0)
            else:
                outcome = self.minimize(at_lam, at_lam.point(point.theta, point.loss), solver)
            results.append(self.report(at_lam, outcome))
            point = outcome.point if outcome.converged else point
        return results

    def best_constant(self, objective: JointObjective, point: Point) -> Point:
        alone = objective.on(objective.data.select(np.arange(objective.data.scores)))
        alone = alone.holding(0) if objective.loss.kinks else alone
        start = alone.at(point.theta[: alone.data.size])
        outcome = JointNewton(alone).minimize(alone, start, 1e-12, 200)
        return objective.at(objective.data.constant(outcome.point.theta))

    def default_lams(self, objective: JointObjective, point: Any, count: int) -> Array:
        penalty = objective.penalty.for_rows(objective.data.rows.m)
        plain = Objective(objective.data, objective.loss, penalty, False)
        loss = point.loss._replace(slope=point.loss.slopes[0], curvature=point.loss.curvatures[0])
        return default_lams(plain, point._replace(loss=loss), count)

    def minimize(self, objective: JointObjective, point: Point, solver: Solver) -> Outcome:
        turns = Alternation(solver, self.problem)
        if objective.loss.kinks:
            return self.guarded(objective, point, turns, self.limit)
        if not objective.loss.edges:
            return self.guarded(objective, point, solver, self.limit)
        outcome = self.guarded(objective, point, solver, min(self.limit, 100))
        if outcome.converged or outcome.trouble:
            return outcome
        # The optimum may be on the boundary of the domain.
        rest = self.limit - outcome.iterations
        return self.guarded(objective, outcome.point, turns, rest).after(outcome.iterations)

    def guarded(self, objective: Any, point: Point, solver: Solver, limit: int) -> Outcome:
        """It runs in ever longer stints, and after each looks for a reason to give up."""
        used, stint = 0, 30
        while True:
            outcome = solver.minimize(objective, point, self.tol, min(stint, limit - used))
            is_over = outcome.converged or outcome.iterations < stint or used + stint == limit
            outcome, before = outcome.after(used), point
            point, used, stint = outcome.point, outcome.iterations, min(2 * stint, 120)
            trouble = outcome.trouble or why_unbounded(objective, self.first, outcome)
            no_optimum = why_no_optimum(objective, self.first, outcome)
            if self.method.may_run_away and (no_optimum or not outcome.converged):
                trouble = trouble or self.separation(objective, before, outcome)
            if trouble := trouble or no_optimum:
                return outcome._replace(converged=False, trouble=trouble)
            if is_over:
                return outcome

    def separation(self, objective: JointObjective, before: Point, outcome: Outcome) -> str:
        single, data = self.problem.in_z(objective, outcome.point.theta), objective.data
        first, last = (
            single.layout.centred(data.centred(point.theta, -1)[data.entries[0]])
            for point in (before, outcome.point)
        )
        return diagnose(single, single.at(last), last - first, outcome.optimality < 1e-6)

    def report(self, objective: JointObjective, outcome: Outcome, loose: Any = ()) -> Result:
        """`loose` has the scores whose parameters the data do not determine."""
        data, point, converged = objective.data, outcome.point, outcome.converged
        found = list(escapes(objective, outcome))
        theta = data.centred(point.theta, -1)
        notices = [edge_notice(objective, escape) for escape in found]
        if not converged:
            reason = outcome.trouble or why_stopped(objective, outcome)
            notices = [reason or why_unconverged(outcome, self.tol, self.limit)]
        elif not objective.penalty.is_active:
            theta, complaint = determined(self.problem, outcome)
            notices += [complaint] * bool(complaint)
        if names := " and ".join(objective.joint.fitted[score - 1].name for score in loose):
            notices.append(f"The data do not determine {names}: other values fit equally well.")
        is_local = not (self.method.is_convex and objective.penalty.is_convex)
        if message := " ".join(notices):
            warnings.warn(message, FitWarning, stacklevel=8)
        message = message or (REACHED_LOCALLY if is_local else REACHED)
        if touching := converged and outcome.on_boundary:
            message += f" It is on the boundary of the domain, {objective.loss.domain}."
        parameters, edges = fitted_values(objective, theta, found)
        facts = bool(converged), outcome.iterations, outcome.optimality, message, is_local
        return Result(
            theta[data.entries[0]],
            objective.penalty.strength,
            float(point.value),
            *facts,
            bool(found or touching),
            log_likelihood(objective, point.loss.value),
            parameters,
            edges,
        )


def is_better(objective: JointObjective, other: Outcome, outcome: Outcome) -> bool:
    blur = 1e-8 * objective.unit + 100 * objective.value_rounding(outcome.point)
    gain = outcome.point.value - other.point.value
    return bool(gain > blur or (gain > -blur and other.converged and not outcome.converged))


def determined(problem: Problem, outcome: Outcome) -> tuple[Array, str]:
    """The smallest theta that gives the same scores, and a complaint if others fit as well."""
    objective, data, complaints = problem.objective, problem.objective.data, list[str]()
    theta = data.centred(outcome.point.theta, -1)
    inflation = outcome.escape.inflation if outcome.escape and not objective.loss.kinks else np.inf
    is_plain = data.size <= data.count and data.layout.live[1:].all() and np.max(inflation) < 1e8
    for score in () if is_plain else data.by_row:
        entries, part = data.entries[score], problem.table_of(score)
        smallest, complaint = smallest_solution(part, part.layout.centred(theta[entries]))
        theta[entries] = part.layout.centred(smallest, -1)
        name = f"The table of {objective.joint.fitted[score - 1].name}'s features" if score else "X"
        complaints += [complaint.replace("X", name, 1)] * bool(complaint)
    return theta, " ".join(complaints)


def fitted_values(objective: JointObjective, theta: Array, found: Any) -> tuple[Any, Any]:
    """A result's `parameters` and its `edges`."""
    data, parameters, edges = objective.data, dict[str, Any](), dict[str, Any]()
    escaped = {escape.score: escape for escape in found}
    for score, p in enumerate(objective.joint.fitted, 1):
        value = theta[data.entries[score]] if p.varies else float(p.value(theta[score]))
        parameters[p.name] = value
        if escape := escaped.get(score):
            edges[p.name] = value
            if not escape.columns:
                end = np.copysign(np.inf, escape.direction), *np.zeros(len(data.entries[score]) - 1)
                parameters[p.name] = np.array(end) if p.varies else p.end(escape.direction)
    return parameters, edges
