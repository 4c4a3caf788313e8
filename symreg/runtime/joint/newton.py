"""Newton's method in all the scores at once."""

import math
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.costs import JOINT_CALLS, JOINT_PER_ROW, MOST_JOINT, factor_cost
from symreg.runtime.data import Block
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.joint.step import Quadratic, Step, information
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Outcome, Point

LONGEST = 3.0  # step in a parameter's score, in units of its reach
LEAP = 6.0  # such steps at once, down a tail
SHORT = 0.02  # down any tail that float64 can hold, a Newton step is longer
SETTLED = 1e-10  # the optimality at which a step that is still long shows a tail


class Escape(NamedTuple):
    """A score that steps go on moving, although J has stopped falling."""

    score: int
    direction: float
    columns: str  # whose coefficients grow, in words


class Findings(NamedTuple):
    """What the step after the last one shows."""

    escapes: list[Escape]
    inflation: Any


class JointNewton(Newton):
    matrix: Array | None = None  # the loss's Hessian
    is_rough = False  # only a start is wanted

    def __init__(self, objective: Any, tol: float = 0, fits: int = 1) -> None:
        data, self.damping, self.rate = objective.data, 0.0, 1.0
        wide = len(data.by_row)
        self.step_cost = wide * data.costs.step + JOINT_CALLS + JOINT_PER_ROW * data.count
        self.matrix_cost = wide * (wide + 1) / 2 * data.costs.gram + factor_cost(data.size)
        is_cheap = self.matrix_cost < 100 * self.step_cost or not objective.penalty.is_active
        self.has_matrix = is_cheap and data.size <= MOST_JOINT
        self.is_exact = self.matrix_cost < JOINT_CALLS  # or else float32 has a try

    def minimize(self, objective: Any, point: Point, tol: float, limit: int) -> Outcome:
        outcome = super().minimize(objective, point, tol, limit)
        if not outcome.converged or self.is_rough:
            return outcome
        # An old Hessian understates how flat J is.
        is_flat = np.ravel(self.latest[1].inflation)[1 : objective.data.scores].max(initial=0) > 30
        if self.latest[0] is not outcome.point or not self.is_short or is_flat:
            self._examine(outcome.point, is_fresh=True)
        return outcome._replace(escape=Findings(self.escapes, self.latest[1].inflation))

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        self.objective: JointObjective = objective
        self.tol, self.is_short, self.escapes = tol, False, list[Escape]()
        self.latest: tuple[Any, Step] = None, Step(point.theta)

    def is_settled(self, point: Point) -> bool:
        if self.is_rough:
            return True
        self._examine(point, is_fresh=self.rate > 0.1)
        step = self.latest[1]
        return step.downhill is None and (self.is_short or point.optimality < SETTLED)

    def _examine(self, point: Any, is_fresh: bool) -> None:
        """Small slopes can hide a long tail or valley, so the next step must be short too."""
        objective, data = self.objective, self.objective.data
        step = self._step(point, 0 * point.theta, 0.01 * point.optimality, is_fresh)
        reach, curvature = objective.reach(point.theta), abs(point.loss.curvatures[0])
        reach[0] = max((objective.unit / curvature) ** 0.5, objective.least_score * 0.1)
        self.latest, self.escapes = (point, step), []
        if (data.sizes_of(step.move) > 1e-3 * SHORT * reach).any():
            for score, change in enumerate(self._largest_changes(step.move) / reach):
                if abs(change) > SHORT:
                    sizes = np.abs(step.move) * objective.layout.scale * (data.score == score)
                    columns = data.describe(sizes > 1e-3 * sizes.max())
                    self.escapes.append(Escape(score, change, columns))
        gain = abs(point.violations.max() * (point.gradient @ step.move))
        self.is_short = not self.escapes and gain <= (100 * self.tol) ** 2 * objective.unit

    def _largest_changes(self, move: Array) -> Array:
        """For each score, the change of largest size in any row."""

        def ends(block: Block) -> Any:
            return [(np.min(v), np.max(v)) for v in self.objective.data.block_scores(block, move)]

        found = np.array(list(self.objective.data.each(ends)))
        low, high = found[..., 0].min(axis=0), found[..., 1].max(axis=0)
        return np.where(high > -low, high, low)

    def propose(self, point: Point, optimality: float) -> Array:
        objective, data, step = self.objective, self.objective.data, self.latest[1]
        if self.latest[0] is point and step.downhill is not None:  # a saddle
            self.latest = None, step
            return np.copysign(0.3, -point.gradient @ step.downhill) * step.downhill
        reach, scale = LONGEST * objective.reach(point.theta), objective.layout.scale
        # Where J is all but straight in a parameter, this keeps the step within reach.
        restraint = np.abs(point.loss.gradient[: data.scores]) / reach
        restraint[0] = 0
        restraint[is_tail := self._is_on_a_tail(point)] = 0
        damping = restraint[data.score] * scale**2
        if self.damping:
            damping += self.damping * information(objective, point)
        goal = max(0.3 * self.tol, optimality * min(0.03, optimality))
        move = self._step(point, damping, goal, self._is_stale(optimality)).move
        excess = (np.sqrt(np.bincount(data.score, (move * scale) ** 2)) / reach)[1:].max()
        move /= max(1.0, excess)
        move[: data.scores][is_tail] *= LEAP
        return move

    def _is_on_a_tail(self, point: Any) -> Array:
        """Whether J falls as exp(-score), where Newton's steps would only ever be 1 long."""
        objective, loss = self.objective, point.loss
        slopes = np.abs(loss.gradient[: len(loss.slopes)])
        is_small = objective.is_linked & (loss.slopes < 0.01 * objective.unit) & (self.rate < 2)
        return is_small & (np.abs(loss.curvatures - slopes) < 0.05 * slopes)

    def _is_stale(self, optimality: float) -> bool:
        """Whether a new Hessian would save more steps than it costs."""
        if not 1e-300 < self.rate < 0.3 or not 0 < optimality < 0.3:
            return self.rate > 1e-300
        digits = math.log(min(self.tol / optimality, 0.5))
        old, new = (math.ceil(digits / math.log(rate)) for rate in (self.rate, optimality))
        return (old - new) * self.step_cost > self.matrix_cost

    def _step(self, point: Point, damping: Array, goal: float, is_fresh: bool) -> Step:
        objective, data = self.objective, self.objective.data
        model = Quadratic(objective, point, damping, goal)
        if not self.has_matrix:
            return model.step_without_matrix(point)
        if self.matrix is None or is_fresh:
            # The first step is off by as much from its length as from a sample's Hessian.
            is_first = self.matrix is None and point.optimality > 0.01 and not self.is_rough
            source = (is_first and objective.sample()) or objective
            self.matrix = source.joint_hessian(point, np.float64 if self.is_exact else np.float32)
        matrix = self.matrix
        if point.optimality > 0.3:  # so far off, the blocks between scores mislead
            matrix = matrix * (data.score == data.score[:, None])
        step = model.step(matrix)
        if not self.is_exact and not np.max(step.inflation) < 1e3:
            self.is_exact = True
            return self._step(point, damping, goal, is_fresh=True)
        return step

    def learn(self, point: Point, following: Point, length: float) -> None:
        self.rate = following.optimality / (point.optimality or 1.0) if length > 0.9 else 1.0
        if length < 0.3:
            self.damping = min(max(10 * self.damping, 1e-2 * min(point.optimality, 1)), 1e6)
        elif length > 0.9:
            self.damping = self.damping / 10 if self.damping > 1e-10 else 0.0
