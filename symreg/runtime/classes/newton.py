"""Newton's method with classes: what all its kinds share, and the kinds for smooth objectives."""

from functools import partial
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, Operator
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian, gram_of, positive, stiffen_intercepts
from symreg.runtime.classes.objective import ClassObjective, ClassSolver
from symreg.runtime.classes.preconditioner import Preconditioner
from symreg.runtime.classes.row_space import RowSpace, is_worth_reducing
from symreg.runtime.costs import DIRECT_CLASS_STEP, matrix_cost
from symreg.runtime.linear_algebra import conjugate_gradients
from symreg.runtime.newton import Newton, line_search
from symreg.runtime.objective import Point

NEAR = 3e-3  # the optimality from which a rough step lands as near as float32 can tell
FIRST = 1.5  # the most by which the first step changes a typical score
ROUGH_SCORES = 10_000  # from which float32 repays an extra evaluation


class ClassNewton(Newton):
    has_stepped = False
    drift: Array | None = None

    def __init__(self, objective: ClassObjective) -> None:
        self.design, self.damping = Design(objective.data, objective.classes), 0.0
        self.rate = 1.0  # by which the last step cut the violations
        self.fading = 1 / objective.classes  # how much longer a step of size 1 should be
        self.size, self.stretch = 0.0, 1.0  # of the last step, in scores; and its factor

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        self.objective: ClassObjective = objective
        self.tol = tol

    def approach(self, objective: ClassObjective, theta: Array, tol: float, limit: int) -> Any:
        """Take the first steps in float32. It gives a theta, and how many it took."""
        if not self.design.is_rough or objective.data.count * objective.classes < ROUGH_SCORES:
            return theta, 0
        rough = objective.roughly_on(self.design.data)
        found = self._rough_steps(rough, theta, tol, limit)
        rough.forget()
        return found

    def _rough_steps(self, rough: ClassObjective, theta: Array, tol: float, limit: int) -> Any:
        self.begin(rough, point := rough.at(theta), tol)
        for used in range(limit):
            if not (point.is_finite and self.design.is_rough and point.optimality > max(tol, 1e-5)):
                return point.theta, used
            step = self.propose(point, point.optimality)
            if point.optimality < NEAR and self.rate < 0.2:
                return point.theta + step, used + 1
            following, length = line_search(rough, point, step)
            self.learn(point, following, length)
            point = following
        return point.theta, limit

    def stretched(self, point: Point, step: Array) -> Array:
        """Far from an optimum the curvature changes along a step, much as it did along the last."""
        gain = max(-(point.gradient @ step), 0) / self.objective.classes
        self.size = gain**0.5 / point.loss.slope or 1e-300
        longest = 2 if self.has_stepped else min(2, FIRST / self.size)
        self.stretch = min(1 + self.fading * self.size, longest)
        if self.rate < 0.5:
            return step * self.stretch
        # Steps keep theta's rows summing to zero, so they would never undo the rounding of that.
        rounding = point.theta * self.objective.layout.live - self.objective.balanced(point.theta)
        return step * self.stretch - rounding

    def hessian_at(self, point: Point) -> ClassHessian:
        rows = self.objective.row_hessians(point.theta, self.design.dtype)
        return ClassHessian(self.design, rows, self.objective.data.rows.weights)

    def learn(self, point: Point, following: Point, length: float) -> None:
        before, after = point.optimality, following.optimality
        self.rate = after / (before or 1.0) if length > 0.9 else 1.0
        move, self.has_stepped = following.theta - point.theta, True
        has_gained = after > 1e-4 and point.value - following.value > 1e-5 * point.loss.slope
        if not length or following.loss.slope < 1e-4 or (after > 0.5 * before and not has_gained):
            self.make_exact()
        self._note_drift(point, move, is_slow=after > 0.1 * before)
        if length and self.size > 0.01:
            left = (following.gradient @ move) / (point.gradient @ move)
            best = length * self.stretch / (1 - min(max(-0.5, 1.2 * left), 0.5))
            self.fading = max(best - 1, 0) / self.size
        if length < 0.3:
            self.damping = min(max(5 * self.damping, 0.1 * min(before, 1)), 1e6)
        elif length > 0.9:
            self.damping = self.damping / 10 if self.damping > 1e-10 else 0.0

    def _note_drift(self, point: Point, move: Array, is_slow: bool) -> None:
        """Near an optimum the slopes fall fast, or else the steps become very short."""
        objective = self.objective
        share = is_slow and np.abs(move) @ objective.units / objective.score_size(point.theta)
        if share > 0.01:
            self.drift = move
        elif objective.is_convex or share < 1e-5:
            self.drift = None

    def make_exact(self) -> None:
        self.design.is_rough = False

    def damped(self, point: Point) -> Array:
        return self.damping * point.loss.slope * self.objective.layout.scale**2


class SmoothNewton(ClassNewton):
    inverse: Operator | None = None  # of J's Hessian, roughly

    def ridge(self, point: Point) -> Array:
        curvatures = np.fmin(point.penalty.curvatures, 1e30)
        return curvatures + self.damped(point) if self.damping else curvatures

    def is_settled(self, point: Point) -> bool:
        """Small slopes can hide a long, flat valley, so the next step must gain little too."""
        if self.inverse is None or not point.loss.slope:
            return bool(point.optimality <= 0.01 * self.tol)
        direction = self.objective.balanced(point.gradient / point.loss.slope)
        gain = direction @ self.inverse(direction.astype(self.design.dtype)) * point.loss.slope
        return bool(gain <= self.tol**2 * len(direction))


class DirectNewton(SmoothNewton):
    """For small problems, where the number of calls is what counts. Each step is solved exactly.

    If theta's rows sum to zero, the last class is left out and the others are measured from it.
    """

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        super().begin(objective, point, tol)
        self.is_relative = objective.balanced_rows == objective.data.size
        self.kept = np.flatnonzero(~objective.held)[: -1 if self.is_relative else None]
        columns = np.flatnonzero(objective.data.layout.live)
        self.entries = (objective.classes * columns[:, None] + self.kept).ravel()
        self.columns, columns = columns, columns.repeat(len(self.kept))
        self.coupling = (columns == columns[:, None]) * objective.shares.max()

    def propose(self, point: Point, optimality: float) -> Array:
        if self.inverse is None or self.rate * optimality > self.tol:
            self.inverse = partial(solve_in, self.entries, self._matrix(point))
        return self.stretched(point, self.objective.balanced(self.inverse(-point.gradient)))

    def _matrix(self, point: Point) -> Array:
        objective, hessian = self.objective, self.hessian_at(point)
        rows = hessian.rows.map(lambda values: values[self.kept] if values.ndim > 1 else values)
        A, weights = self.design.columns[self.columns], hessian.weights
        matrix = gram_of(A, rows, 1.0 if weights is None else weights) / np.float64(hessian.count)
        ridge = self.ridge(point) + 1e-12 * point.loss.slope * objective.layout.scale**2 + 1e-300
        ridge = ridge[self.entries]
        if self.is_relative:
            matrix -= ridge * self.coupling
        elif objective.balanced_rows and objective.data.layout.has_intercept:
            stiffen_intercepts(matrix, len(self.kept))
        return positive(matrix, ridge, hessian.dtype, objective.is_convex)


def solve_in(entries: Array, matrix: Array, vector: Array) -> Array:
    result = np.zeros(len(vector))
    result[entries] = np.linalg.solve(matrix, vector[entries])
    return result


class TruncatedNewton(SmoothNewton):
    """Each step is solved in part, by conjugate gradients."""

    def __init__(self, objective: ClassObjective) -> None:
        super().__init__(objective)
        self.preconditioner = Preconditioner(self.design)

    def make_exact(self) -> None:
        if self.design.is_rough:
            self.design.is_rough, self.preconditioner.solve = False, None

    def propose(self, point: Point, optimality: float) -> Array:
        unit = optimality * point.loss.slope or 1.0  # which keeps vectors within float32's range
        needed = 0.3 * self.tol / max(optimality, self.tol)
        gain = min(max(optimality**0.5, needed, 1e-4), 0.3)
        step = self._solve(point, unit, gain)
        if self.design.is_rough and not np.isfinite(step.sum()):
            self.make_exact()
            step = self._solve(point, unit, gain)
        return self.stretched(point, self.objective.balanced(step * np.float64(unit)))

    def _solve(self, point: Point, unit: float, gain: float) -> Array:
        hessian, ridge = self.hessian_at(point), self.ridge(point)
        self.inverse = inverse = self.preconditioner.for_step(hessian, np.abs(ridge))
        ridge, target = ridge.astype(hessian.dtype), (point.gradient / -unit).astype(hessian.dtype)

        def multiply(vector: Array) -> Array:
            return hessian.times(vector) + ridge * vector

        def precondition(vector: Array) -> Array:
            return self.objective.balanced(inverse(vector))

        target, limit = self.objective.balanced(target), self.preconditioner.patience
        step, _ = conjugate_gradients(multiply, precondition, target, gain, limit)
        self.preconditioner.record(hessian.products)
        return step if step.any() else precondition(target)  # J curves down


def smooth_solver(objective: ClassObjective) -> ClassSolver:
    if matrix_cost(objective.data.count, len(objective.layout.live)) < DIRECT_CLASS_STEP:
        return DirectNewton(objective)
    if is_worth_reducing(objective):
        return RowSpace(objective, TruncatedNewton)
    return TruncatedNewton(objective)
