"""Many λs of a path at once, as a stack of thetas. What this leaves unsolved, a solver finishes."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.curvature import Curvature, safe_curvatures
from symreg.runtime.layout import COEFFICIENTS, INTERCEPTS
from symreg.runtime.objective import LossAt, Objective, Point
from symreg.runtime.penalty import KinkedPenalty
from symreg.runtime.subproblem import Subproblem
from symreg.runtime.working_set import WorkingSet

Trail = list[tuple[float, Point]]  # the last λs that were solved, each with its optimum


class RidgeBatch:
    """For a quadratic loss, one eigendecomposition serves every λ."""

    def __call__(self, objective: Objective, trail: Trail, lams: Array, tol: float) -> Point | None:
        point, data = trail[-1][1], objective.data
        if not 1 < data.size <= min(data.count, 2_000):
            return None
        stack = objective.at_strength(lams[:, None])
        hessian = objective.loss_hessian(point, safe_curvatures(objective, point, 0))
        offset, first = point.loss.gradient - hessian @ point.theta, hessian[0, 0] or 1.0
        cross = hessian[0, 1:] / first  # this eliminates the intercept
        reduced = hessian[1:, 1:] - np.outer(cross, hessian[0, 1:])
        values, vectors = np.linalg.eigh(reduced)
        ridges = stack.penalty.terms(np.ones((len(lams), 2))).slopes[COEFFICIENTS]
        target, thetas = cross * offset[0] - offset[1:], np.zeros((len(lams), data.size))
        for _ in range(2):  # the second pass corrects for columns in very different units
            residuals = target - thetas[COEFFICIENTS] @ reduced - ridges * thetas[COEFFICIENTS]
            thetas[COEFFICIENTS] += (residuals @ vectors / (values + ridges)) @ vectors.T
        thetas[INTERCEPTS] = -offset[0] / first - thetas[COEFFICIENTS] @ cross[:, None]
        return stack.at(thetas * data.layout.live)


class ProximalBatch:
    """Neighbouring λs have nearly the same Hessian, so they share one, and each pass over X."""

    def __init__(self) -> None:
        self.columns, self.top = WorkingSet(fits=100), 0.0

    def __call__(self, objective: Objective, trail: Trail, lams: Array, tol: float) -> Point | None:
        data, last = objective.data, trail[-1][1]
        self.top = max(self.top, lams[0])
        reach = 0 if objective.loss.is_quadratic else max(0, 1 - TALL * (self.top / lams[0]) ** 0.5)
        reach = max(
            reach, WIDE * min(1, data.size / data.count) ** 2 * (4 * data.size > data.count)
        )
        count = np.count_nonzero(lams >= reach * lams[0])
        lams = lams[
            : min(
                count,
                count if objective.loss.is_quadratic else 8 + 2**ST // (data.count + data.size),
            )
        ]
        stack, (thetas, gradients) = (
            objective.at_strength(lams[:, None]),
            extrapolate(objective, trail, lams[:, None]),
        )
        middle, violations = thetas[len(lams) // 2], last.violations
        if data.size > min(100, data.count):
            ahead = last.loss._replace(gradient=gradients[-1])
            violations = objective.at_strength(lams[-1]).point(last.theta, ahead).violations
        for _ in range(4):
            self.columns.choose(objective, np.abs(thetas).max(axis=0), violations, 0.0, tol)
            part, entries = self.columns.part, self.columns.entries
            anchor = (
                last
                if part.data is data and data.size < data.count and objective.loss.is_quadratic
                else part.at(middle[entries])
            )
            points = solve_stack(part, lams, anchor, thetas[:, entries], tol)
            if part.data is data:
                break
            points = self.columns.widen(stack, part, points)
            outside = np.delete(points.violations, entries, axis=1).max(axis=1)
            if (outside <= tol * points.loss.slope).all():
                break
            thetas, violations = points.theta, points.violations.max(axis=0)
            middle = thetas[len(lams) // 2]
        return points


WIDE, TALL = 0.75, 0.5


def extrapolate(objective: Objective, trail: Trail, lam: float) -> tuple[Array, Array]:
    """Theta and the gradient are nearly straight in λ, until a coefficient meets a kink."""
    (before, earlier), (now, last) = trail[0], trail[-1]
    assert isinstance(objective.penalty, KinkedPenalty)
    share = np.minimum((lam - now) / (now - before), 30) if now < before < np.inf else 0 * lam
    theta = last.theta + share * (last.theta - earlier.theta)
    gradient = last.loss.gradient + share * (last.loss.gradient - earlier.loss.gradient)
    return np.clip(theta, *objective.penalty.stretch(last.theta)), gradient


def solve_stack(
    objective: Objective, lams: Array, anchor: Point, thetas: Array, tol: float
) -> Point:
    """Proximal Newton steps on the λs that are still unsolved, with one Hessian for them all."""
    stack = part = objective.at_strength(lams[:, None])
    is_quadratic, curvature = (
        objective.loss.is_quadratic,
        Curvature(objective, tol, 1_000 if objective.loss.is_quadratic else len(lams)),
    )
    model, gain = Subproblem(objective, curvature, anchor), np.ones((len(lams), 1))
    if not is_quadratic:  # the anchor was a guess, and one step brings it among the optima
        one, allowed = objective.penalty.at(lams[len(lams) // 2]), 0.003 * anchor.loss.slope
        theta = model.minimize(
            one, (anchor.theta, anchor.loss.gradient), allowed * objective.layout.scale
        )
        thetas, anchor = thetas + (theta - anchor.theta) * (thetas != 0), objective.at(theta)
        model = Subproblem(objective, curvature, anchor)
    gradients, thetas = anchor.loss.gradient + model.multiply(thetas - anchor.theta), thetas.copy()
    means = np.tile(np.array([anchor.loss.value, *anchor.loss[2:]])[:, None], len(lams))
    pending, optimality = np.arange(len(lams)), np.full(len(lams), 0.03)
    for attempt in range(30):
        accuracy = np.maximum(0.5 * tol, (0 if is_quadratic else ACC) * optimality)
        allowed = (accuracy * means[1, pending])[:, None] * stack.layout.scale
        theta, gradient = thetas[pending], gradients[pending]
        points = part.at(
            model.minimize(part.penalty, (theta, gradient), allowed, 1.0 if is_quadratic else gain)
        )
        thetas[pending], gradients[pending] = points.theta, points.loss.gradient
        means[:, pending] = points.loss.value, *points.loss[2:]
        optimality, previous = points.violations.max(axis=1) / points.loss.slope, optimality
        is_open = (optimality > tol) & (optimality < np.maximum(3 * previous, 0.01))
        if not is_open.any():
            break
        # Each λ scales the Hessian to agree with its last step, or at first with its curvatures.
        move, change = points.theta - theta, points.loss.gradient - gradient
        ratios = np.vecdot(move, change) / np.vecdot(move, model.multiply(move))
        ratios = ratios if attempt and BB else points.loss.curvature / anchor.loss.curvature
        gain = np.fmax(np.fmin(ratios, 5), 0.2)[is_open, None]
        if not is_open.all():
            pending, optimality = pending[is_open], optimality[is_open]
            part = objective.at_strength(lams[pending, None])
    return points if part is stack else stack.point(thetas, LossAt(means[0], gradients, *means[1:]))


ACC, BB, ST = 0.08, True, 19
