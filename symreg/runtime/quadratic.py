"""J for a quadratic loss, whose Hessian and one point give every other with no pass over X."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Data, Weigh
from symreg.runtime.loss import Loss
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.penalty import Penalty


class QuadraticObjective(Objective):
    def __init__(self, data: Data, loss: Loss, penalty: Penalty, is_convex: bool) -> None:
        super().__init__(data, loss, penalty, is_convex)
        self.summary: dict[str, Any] = {}  # it is the same for every λ, so they share it

    def loss_hessian(self, point: Point, weigh: Weigh) -> Array:
        if not self.summary:
            hessian = self.data.gram(weigh)
            self.summary.update(anchor=point, hessian=hessian, lengths=hessian.diagonal() ** 0.5)
        return self.summary["hessian"]

    def distrust_hessian(self) -> None:
        self.summary.clear()

    def at(self, theta: Array) -> Point:
        if self.summary and (loss := self._from_summary(theta)):
            return self.point(theta, loss)
        point = super().at(theta)
        if self.summary and theta.ndim == 1:
            self.summary["anchor"] = point
        return point

    def _from_summary(self, theta: Array) -> LossAt | None:
        """None if theta is so far from the anchor that too many digits would cancel."""
        origin, _, anchor, _ = self.summary["anchor"]
        move = theta - origin
        gradient = anchor.gradient + move @ self.summary["hessian"]
        change = np.vecdot(move, anchor.gradient + gradient) / 2
        value, squares = anchor.value + change, anchor.slope**2 + 2 * anchor.curvature * change
        distance = np.abs(move) @ self.summary["lengths"]
        is_near = squares > 1e-7 * anchor.curvature * distance**2
        if not (is_near & (abs(value) > 1e-4 * abs(anchor.value))).all():
            return None
        return LossAt(value, gradient, squares**0.5, anchor.curvature + 0 * value)
