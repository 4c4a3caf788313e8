"""J for a quadratic loss, whose Hessian and one point give every other with no pass over X."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Weigh
from symreg.runtime.objective import LossAt, Objective, Point


class QuadraticObjective(Objective):
    def loss_hessian(self, point: Point, weigh: Weigh) -> Array:
        if not self.summary:
            hessian = self.data.gram(weigh)
            self.summary.update(anchor=point, hessian=hessian, lengths=hessian.diagonal() ** 0.5)
        return self.summary["hessian"]

    def at(self, theta: Array) -> Point:
        if self.summary and (loss := self._from_summary(theta)):
            return self.point(theta, loss)
        point = super().at(theta)
        if self.summary and theta.ndim == 1:
            self.summary["anchor"] = point
        return point

    def _from_summary(self, theta: Array) -> LossAt | None:
        """None if theta is so far from the anchor that too many digits would cancel."""
        anchor, move = self.summary["anchor"].loss, theta - self.summary["anchor"].theta
        gradient = anchor.gradient + move @ self.summary["hessian"]
        change = np.vecdot(move, anchor.gradient + gradient) / 2
        value, squares = anchor.value + change, anchor.slope**2 + 2 * anchor.curvature * change
        is_near = squares > 1e-7 * anchor.curvature * (np.abs(move) @ self.summary["lengths"]) ** 2
        if not (is_near & (abs(value) > 1e-4 * abs(anchor.value))).all():
            return None
        return LossAt(value, gradient, squares**0.5, anchor.curvature + 0 * value)
