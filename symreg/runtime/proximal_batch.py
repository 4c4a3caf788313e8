"""L1 paths: neighbouring λs have nearly one Hessian, so they share it, and each pass over X."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.batch import Batch
from symreg.runtime.curvature import Curvature
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.subproblem import Subproblem
from symreg.runtime.working_set import WorkingSet


class ProximalBatch(Batch):
    def __init__(self) -> None:
        super().__init__()
        self.columns, self.top = WorkingSet(fits=100), 0.0

    def solve(self, objective: Objective, lams: Array, tol: float) -> Point:
        data, last, lams = objective.data, self.trail[-1][1], self._neighbours(objective, lams)
        thetas, gradients = self._ahead(objective, lams)
        stack, end = objective.at_strength(lams[:, None]), objective.at_strength(lams[-1])
        violations = end.point(last.theta, last.loss._replace(gradient=gradients[-1])).violations
        for _ in range(4):
            self.columns.choose(objective, np.abs(thetas).max(axis=0), violations, 0.0, tol)
            part, thetas = self.columns.part, thetas[:, self.columns.entries]
            is_known = part.data is data and objective.loss.is_quadratic
            anchor = last if is_known else part.at(thetas[len(lams) // 2].copy())
            points = solve_stack(part, lams, anchor, thetas, tol)
            if part.data is data:
                break
            points, outside = self.columns.widen(stack, part, points)
            if (outside <= tol * points.loss.slope).all():
                break
            thetas, violations = points.theta, points.violations.max(axis=0)
        return points

    def _neighbours(self, objective: Objective, lams: Array) -> Array:
        """Theta moves about as far as λ does, and the Hessian with it. Wide data changes more."""
        data, is_constant = objective.data, objective.loss.is_quadratic
        self.top, width = max(self.top, lams[0]), min(1, data.size / data.count)
        reach = 0 if is_constant else 1 - (self.top / lams[0]) ** 0.5 / 2
        reach = max(reach, 0.75 * width**2 * (width > 0.25))
        most = 8 + 2**22 // data.size if is_constant else 8 + 2**19 // (data.count + data.size)
        return lams[lams >= reach * lams[0]][:most]

    def _ahead(self, objective: Objective, lams: Array) -> tuple[Array, Array]:
        """Theta and the gradient are nearly straight in λ, until a coefficient meets a kink."""
        (before, earlier), (now, last) = self.trail[0], self.trail[-1]
        shares = np.fmin(np.fmax((lams - now) / (now - before), 0), 30)[:, None]
        thetas = last.theta + shares * (last.theta - earlier.theta)
        gradients = last.loss.gradient + shares * (last.loss.gradient - earlier.loss.gradient)
        return np.clip(thetas, *objective.penalty.stretch(last.theta)), gradients


def solve_stack(
    objective: Objective, lams: Array, anchor: Point, thetas: Array, tol: float
) -> Point:
    """Proximal Newton steps on the λs that are still unsolved, with one Hessian for them all."""
    stack = part = objective.at_strength(lams[:, None])
    is_constant, scale = objective.loss.is_quadratic, objective.layout.scale
    curvature = Curvature(objective, tol, 1_000 if is_constant else len(lams))
    model, gain = Subproblem(objective, curvature, anchor), 1.0
    if not is_constant:  # the anchor was a guess, and one step brings it among the optima
        middle, now = objective.penalty.at(lams[len(lams) // 2]), (anchor[0], anchor.loss.gradient)
        theta = model.minimize(middle, now, 0.003 * anchor.loss.slope * scale)
        thetas, anchor = thetas + (theta - anchor.theta) * (thetas != 0), objective.at(theta)
        model = Subproblem(objective, curvature, anchor)
    gradients = anchor.loss.gradient + model.multiply(thetas - anchor.theta)
    means = np.tile(np.array([anchor.loss.value, *anchor.loss[2:]])[:, None], len(lams))
    pending, optimality = np.arange(len(lams)), np.full(len(lams), 0.03)
    for attempt in range(30):
        accuracy = np.maximum(0.5 * tol, (0 if is_constant else 0.08) * optimality)
        now, allowed = (thetas[pending], gradients[pending]), accuracy * means[1, pending]
        points = part.at(model.minimize(part.penalty, now, allowed[:, None] * scale, gain))
        thetas[pending], gradients[pending] = points.theta, points.loss.gradient
        means[:, pending] = points.loss.value, *points.loss[2:]
        optimality, previous = points.violations.max(axis=1) / points.loss.slope, optimality
        if not (is_open := (optimality > tol) & (optimality < 3 * previous + 0.01)).any():
            break
        # Each λ scales the Hessian to agree with its last step, or at first with its curvatures.
        move, ratios = points.theta - now[0], points.loss.curvature / anchor.loss.curvature
        if attempt:
            change = points.loss.gradient - now[1]
            ratios = np.vecdot(move, change) / np.vecdot(move, model.multiply(move))
        gain = 1.0 if is_constant else np.fmax(np.fmin(ratios, 5), 0.2)[is_open, None]
        if not is_open.all():
            pending, optimality = pending[is_open], optimality[is_open]
            part = objective.at_strength(lams[pending, None])
    return points if part is stack else stack.point(thetas, LossAt(means[0], gradients, *means[1:]))
