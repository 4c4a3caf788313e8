"""Penalties with kinks: each step minimizes a quadratic model of the loss plus the penalty."""

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.curvature import Curvature
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Objective, Point
from symreg.runtime.penalty import KinkedPenalty
from symreg.runtime.subproblem import Subproblem


class ProximalNewton(Newton):
    def __init__(self, objective: Objective, tol: float, fits: int) -> None:
        self.curvature = Curvature(objective, tol, fits)
        self.model: Subproblem | None = None

    def begin(self, objective: Objective, point: Point, tol: float) -> None:
        assert isinstance(objective.penalty, KinkedPenalty)
        self.objective, self.penalty, self.tol, self.caution = (
            objective,
            objective.penalty,
            tol,
            1.0,
        )
        # Where the slope at a kink is infinite, the kink is always a local optimum, so look past it.
        self.must_step = self.penalty.is_steep
        self.curvature.spent = 0.0

    def is_settled(self, point: Point) -> bool:
        return not self.must_step

    def propose(self, point: Point, optimality: float) -> Array:
        objective, curvature = self.objective, self.curvature
        is_stale = curvature.is_stale(point, optimality < 30 * self.tol)
        if self.model is None or is_stale:
            self.model = Subproblem(objective, curvature, point, self.caution)
        is_final = objective.loss.is_quadratic and curvature.levels[0].error < 1e-6
        accuracy = max(0.3 * self.tol, 0 if is_final else 0.03 * min(1.0, optimality))
        rounding = EPSILON * abs(point.loss.curvature) * objective.score_size(point.theta)
        allowed = ((accuracy + EPSILON) * point.loss.slope + rounding) * objective.layout.scale
        return (
            self.model.minimize(self.penalty, (point.theta, point.loss.gradient), allowed)
            - point.theta
        )

    def learn(self, point: Point, following: Point, length: float) -> None:
        assert self.model
        self.curvature.record(length)
        self.must_step, is_constant = False, self.objective.loss.is_quadratic
        if length < 0.3 and not self.penalty.kernels.is_convex:
            # The model may have jumped to another valley, so the next one keeps closer.
            self.model, self.caution = None, 4 * self.caution
        elif self.caution > 1 or (self.model.matrix is None and not is_constant):
            self.model, self.caution = None, max(1.0, self.caution / 2)
        elif not (is_constant and not self.curvature.levels[0].error):
            self.model.learn(
                following.theta - point.theta, following.loss.gradient - point.loss.gradient
            )
