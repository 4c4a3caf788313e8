"""Smooth objectives: Newton steps, each solved in part by conjugate gradients."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian
from symreg.runtime.classes.objective import ClassObjective
from symreg.runtime.classes.preconditioner import Preconditioner
from symreg.runtime.linear_algebra import conjugate_gradients
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Point


class ClassNewton(Newton):
    condition = np.inf  # of the design's Gram matrix, if that is known

    def __init__(self, objective: ClassObjective) -> None:
        self.design, self.damping = Design(objective.data, objective.classes), 0.0

    def begin(self, objective: Any, point: Point, tol: float) -> None:
        self.objective: ClassObjective = objective
        self.tol = tol

    def hessian_at(self, point: Point) -> ClassHessian:
        rows = self.objective.row_hessians(point.theta, self.design.dtype)
        return ClassHessian(self.design, rows, self.objective.data.rows.weights)

    def learn(self, point: Point, following: Point, length: float) -> None:
        has_stalled = 0.5 * point.optimality < following.optimality < 1e-4
        if not length or has_stalled or following.loss.slope < 1e-4:
            self.make_exact()
        if length < 0.1:
            self.damping = min(max(10 * self.damping, 1e-2 * min(point.optimality, 1)), 1e6)
        elif length > 0.9:
            self.damping = self.damping / 10 if self.damping > 1e-10 else 0.0

    def make_exact(self) -> None:
        self.design.make_exact()

    def damped(self, point: Point) -> Array:
        return self.damping * point.loss.slope * self.objective.layout.scale**2


class SmoothClassNewton(ClassNewton):
    def __init__(self, objective: ClassObjective) -> None:
        super().__init__(objective)
        self.preconditioner = Preconditioner(self.design)

    def make_exact(self) -> None:
        if self.design.blocks:
            self.design.make_exact()
            self.preconditioner.inverse = None

    def is_settled(self, point: Point) -> bool:
        """Small slopes can hide a long, flat valley, so the next step must gain little too."""
        if (inverse := self.preconditioner.inverse) is None:
            return not point.violations.any()
        direction = self.objective.balanced(point.gradient / point.loss.slope)
        gain = direction @ inverse.solve(direction.astype(self.design.dtype)) * point.loss.slope
        return bool(gain <= 100 * self.tol**2 * len(direction))

    def propose(self, point: Point, optimality: float) -> Array:
        ridge = np.fmin(point.penalty.curvatures, 1e30) + (self.damping and self.damped(point))
        target = self.objective.balanced(-point.gradient)
        unit = np.abs(target / self.objective.layout.scale).max() or 1.0
        gain = np.clip(max(optimality**0.5, 0.3 * self.tol / max(optimality, self.tol)), 1e-4, 0.2)
        step = self._solve(point, ridge, target / unit, gain)
        if self.design.blocks and not np.isfinite(step).all():
            self.make_exact()
            step = self._solve(point, ridge, target / unit, gain)
        return self.objective.balanced(unit * step.astype(float))

    def _solve(self, point: Point, ridge: Array, target: Array, gain: float) -> Array:
        hessian, dtype = self.hessian_at(point), self.design.dtype
        solve, ridge = self.preconditioner.for_step(hessian, np.abs(ridge)), ridge.astype(dtype)

        def multiply(vector: Array) -> Array:
            return hessian.times(vector) + ridge * vector

        def precondition(vector: Array) -> Array:
            return self.objective.balanced(solve(self.objective.balanced(vector)))

        system = multiply, precondition, target.astype(dtype), gain, self.preconditioner.patience
        step = conjugate_gradients(*system)[0]
        self.preconditioner.record(hessian.products)
        self.condition = self.preconditioner.condition
        return step if step.any() else precondition(target.astype(dtype))  # J curves down
