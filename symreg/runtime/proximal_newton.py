"""Penalties with kinks: each step minimizes a quadratic model of the loss plus the penalty."""

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.curvature import Curvature
from symreg.runtime.newton import Newton
from symreg.runtime.objective import Objective, Point
from symreg.runtime.subproblem import Subproblem


class ProximalNewton(Newton):
    def __init__(self, objective: Objective, tol: float, fits: int) -> None:
        self.curvature = Curvature(objective, tol, fits)
        self.is_constant = objective.loss.is_quadratic
        self.model: Subproblem | None = None

    def begin(self, objective: Objective, point: Point, tol: float) -> None:
        self.objective, self.tol, self.caution, self.curvature.spent = objective, tol, 1.0, 0.0
        self.must_step = objective.penalty.is_steep  # such a kink is always a local optimum

    def is_settled(self, point: Point) -> bool:
        return not self.must_step

    def propose(self, point: Point, optimality: float) -> Array:
        objective, curvature = self.objective, self.curvature
        _, gradient, slope, mean = point.loss
        if self.model is None or curvature.is_stale(point, optimality, self.tol):
            self.model = Subproblem(objective, curvature, point, self.caution)
        is_final = self.is_constant and curvature.levels[0].error < 1e-6
        accuracy = max(0.3 * self.tol, EPSILON, 0 if is_final else 0.03 * min(1.0, optimality))
        allowed = accuracy * slope + EPSILON * abs(mean) * objective.score_size(point.theta)
        now, allowed = (point.theta, gradient), allowed * objective.layout.scale
        if self.model.root is not None:  # so stiff that no theta in float64 comes closer
            allowed += EPSILON * self.model.diagonal * abs(point.theta)
        return self.model.minimize(objective.penalty, now, allowed) - point.theta

    def learn(self, point: Point, following: Point, length: float) -> None:
        assert self.model
        self.curvature.record(length)
        self.must_step = False
        if length < 0.3 and not self.objective.penalty.is_convex:
            # The model may have jumped to another valley, so the next one keeps closer.
            self.model, self.caution = None, 4 * self.caution
        elif self.caution > 1 or (self.model.matrix is None and not self.is_constant):
            self.model, self.caution = None, max(1.0, self.caution / 2)
        elif self.curvature.levels[0].error > 1e-6 or not self.is_constant:
            change = following.loss.gradient - point.loss.gradient
            self.model.learn(following.theta - point.theta, change)
