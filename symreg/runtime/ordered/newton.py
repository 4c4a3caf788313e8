"""Newton's method in the cuts and the coefficients, with steps that keep the cuts in order."""

from itertools import chain
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.costs import JOINT_CALLS, JOINT_PER_ROW, MOST_JOINT, factor_cost
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Outcome, Point
from symreg.runtime.ordered.objective import OrderedObjective
from symreg.runtime.ordered.separation import faded_ways, why_separated
from symreg.runtime.ordered.step import OrderedQuadratic
from symreg.runtime.runaway import FADED

SHORT_MOVE = 1e-4  # of the link's spread: a step down a tail moves some row's end much further
FADING = 1e-6  # an optimality by which the rows that run away have little slope
FIRST_STINT, MOST_STALLS = 12, 4
DEAREST = 20  # price of a Hessian, above which conjugate gradients are quicker
NARROWEST = 0.1  # of its width, that a step may leave to a class


class OrderedNewton(Newton):
    model: OrderedQuadratic | None = None

    def __init__(self, objective: Any, tol: float = 0, fits: int = 1) -> None:
        data, penalty, self.damping, self.rate = objective.data, objective.penalty, 0.0, 1.0
        step = data.costs.step + JOINT_CALLS + JOINT_PER_ROW * data.count
        matrix = data.costs.gram + factor_cost(data.size)
        self.price = matrix / step + 1  # of a new Hessian, in steps
        # A free fit needs a matrix anyway, for its rank.
        is_wanted = self.price < DEAREST or (not penalty.is_active and data.size <= data.count)
        self.dtype: type | None = np.float32 if self.price > 2 else np.float64
        self.dtype = self.dtype if is_wanted and data.size <= MOST_JOINT else None

    @property
    def has_full_rank(self) -> bool:
        """Whether the last Hessian shows that the columns are independent."""
        return bool(self.model and self.model.is_regular and self.objective.layout.live.all())

    def minimize(self, objective: Any, point: Point, tol: float, limit: int) -> Outcome:
        """It runs in ever longer stints, and after each looks for separation."""
        used, stalls, stint = 0, 0, limit if objective.penalty.is_coercive else FIRST_STINT
        while True:
            outcome = super().minimize(objective, point, tol, min(stint, limit - used))
            is_stuck = outcome.iterations < stint and not outcome.converged
            outcome, move = outcome.after(used), outcome.point.theta - point.theta
            point, used, stint = outcome.point, outcome.iterations, 2 * stint
            if outcome.converged and (self.is_short or self.trouble or self._examine(point)):
                return outcome._replace(converged=not self.trouble, escape=self.trouble or None)
            faded = faded_ways(objective, point, move) if outcome.optimality < FADING else ()
            trouble = why_separated(objective, point, chain([point.theta, move], faded))
            # A long step that gains nothing, and shows no separation: J is flat to its last digit,
            # as it is for a cut in a wide gap between two classes.
            stalls += outcome.converged
            is_flat = stalls > MOST_STALLS
            if trouble or is_stuck or is_flat or used == limit:
                is_shown = is_flat and not trouble and point.optimality < FADED
                is_shown &= objective.data.size <= MOST_JOINT  # or the search was not thorough
                return outcome._replace(converged=is_shown, escape=trouble or None)

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        self.objective: OrderedObjective = objective
        self.tol, self.trouble, self.is_short = tol, "", False
        self.must_step = objective.penalty.is_steep  # such a kink is always a local optimum
        if self.model:
            self.model.solve = None

    def is_settled(self, point: Point) -> bool:
        return not self.must_step and self._examine(point)

    def _examine(self, point: Point) -> bool:
        """Small slopes can hide a long tail, so the next step must be short, or show separation."""
        objective = self.objective
        if objective.penalty.is_coercive and (objective.penalty.kinks or self.tol > FADED):
            self.is_short = True
            return True
        step = self._step(point, 0, 0.01 * point.optimality, is_fresh=self.rate > 0.1)
        assert self.model
        self.is_short = self.model.downhill is None and self._moves_little(step)
        # Rows so far out that they have no curvature left make no step, but a singular Hessian.
        if (not self.model.is_regular) if self.is_short else point.optimality < FADED:
            self.trouble = why_separated(objective, point, faded_ways(objective, point, step))
        return self.is_short or bool(self.trouble)

    def _moves_little(self, step: Array) -> bool:
        """A typical row usually shows that, with no pass over X."""
        data, most = self.objective.data, SHORT_MOVE * self.objective.link.survey.spread
        if self.objective.layout.size_of(step) < 1e-4 * most:
            return True
        cuts, scores = step[: data.cuts], data.table.scores(data.in_table(step))
        return max(cuts.max() - scores.min(), scores.max() - cuts.min()) < most

    def propose(self, point: Point, optimality: float) -> Array:
        # An old Hessian serves while a few steps with it would do, or would cost less.
        is_enough = self.rate < 0.3 and optimality * self.rate ** (self.price + 0.5) < self.tol
        is_kept = is_enough or (self.price > 4 and self.rate < 0.2)
        goal = min(0.03 * optimality, max(0.3 * self.tol, optimality**2))
        move = self._step(point, self.damping, goal, is_fresh=not is_kept)
        assert self.model
        if (downhill := self.model.downhill) is not None and optimality <= self.tol:  # a saddle
            move = np.copysign(0.3, -point.gradient @ downhill) * downhill
        cuts = self.objective.data.cuts
        widths, changes = (v[1:cuts] - v[: cuts - 1] for v in (point.theta, move))
        return move / max(1.0, (-changes / widths).max(initial=0) / (1 - NARROWEST))

    def _step(self, point: Point, damping: float, goal: float, is_fresh: bool) -> Array:
        if self.model is None or is_fresh or not self.dtype:
            self.dtype = self.model.dtype if self.model else self.dtype
            self.model = OrderedQuadratic(self.objective, point, self.dtype)
        return self.model.step(self.objective, point, damping, goal)

    def learn(self, point: Point, following: Point, length: float) -> None:
        self.rate = following.optimality / (point.optimality or 1.0) if length == 1 else 1.0
        self.must_step = False
        if length < 0.3:
            self.damping = min(10 * self.damping + 1e-2 * min(point.optimality, 1), 1e6)
        elif length == 1:
            self.damping *= 0.1 * (self.damping > 1e-10)
