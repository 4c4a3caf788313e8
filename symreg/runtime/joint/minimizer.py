"""Takes J in several scores from a start to an optimum, or to a reason why there is none."""

from collections.abc import Callable
from typing import Any, NamedTuple

from symreg.runtime.joint.alternation import Alternation
from symreg.runtime.joint.limits import why_no_optimum, why_unbounded
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.problem import Problem
from symreg.runtime.joint.start import unit_of
from symreg.runtime.objective import Outcome, Point, Solver
from symreg.runtime.runaway import diagnose


class JointMethod(NamedTuple):
    solver: Callable[[JointObjective, int], Solver]  # for so many fits
    is_convex: bool = False  # in all the scores, or as good as that
    may_run_away: bool = True  # in z
    is_rugged: bool = False  # a parameter is in h or has no link, so one start is not enough


class Minimizer:
    def __init__(self, problem: Problem, method: JointMethod, tol: float, limit: int) -> None:
        self.problem, self.method, self.tol, self.limit = problem, method, tol, limit

    def begin(self, objective: JointObjective, first: Point, point: Point) -> Point:
        """`first` is a constant fit, from which progress is measured."""
        if not point.is_finite:
            where = f" Its domain is {objective.loss.domain}." * bool(objective.loss.domain)
            raise FloatingPointError(
                f"no start was found at which every row's loss is finite.{where} Give one for the "
                "parameters, or pass a `start`"
            )
        objective.unit, self.first = unit_of(objective, first), first
        return objective.point(point.theta, point.loss)

    def descend(self, objective: JointObjective, first: Point, point: Point) -> Outcome:
        point = self.begin(objective, first, point)
        return self.minimize(objective, point, self.method.solver(objective, 1))

    def minimize(self, objective: JointObjective, point: Point, solver: Solver) -> Outcome:
        turns = Alternation(solver, self.problem)
        if objective.loss.kinks:
            return self.guarded(objective, point, turns, self.limit)
        if not objective.loss.edges:
            return self.guarded(objective, point, solver, self.limit)
        outcome = self.guarded(objective, point, solver, min(self.limit, 100))
        if outcome.converged or outcome.trouble:
            return outcome
        # The optimum may be on the boundary, and the steps may have crept to within rounding of it.
        nearer = objective.at(point.theta + 0.9 * (outcome.point.theta - point.theta))
        start, rest = nearer if nearer.is_finite else point, self.limit - outcome.iterations
        return self.guarded(objective, start, turns, rest).after(outcome.iterations)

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
        single = self.problem.in_z(objective, outcome.point.theta)
        first, last = (self.problem.part_in_z(single, p.theta) for p in (before, outcome.point))
        if not (point := single.at(last)).is_finite:  # rounding has crossed a boundary
            return ""
        return diagnose(single, point, last - first, outcome.optimality < 1e-6)


def better(objective: JointObjective, outcome: Outcome, other: Outcome) -> Outcome:
    """The first, unless the other is lower, or as low and alone has converged."""
    blur = 1e-8 * objective.unit + 100 * objective.value_rounding(outcome.point)
    needed = -blur if other.converged and not outcome.converged else blur
    return other if outcome.point.value - other.point.value > needed else outcome
