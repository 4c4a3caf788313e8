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
        self.columns = WorkingSet(fits=100)

    def __call__(self, objective: Objective, trail: Trail, lams: Array, tol: float) -> Point | None:
        data, (lam, last) = objective.data, trail[-1]
        is_one_model = objective.loss.is_quadratic and data.size < data.count and data.size < 150
        reach = 0 if is_one_model else 0.25 if data.size < data.count else 0.65
        count = min(
            np.count_nonzero(lams >= reach * lams[0]), 2 + 2**22 // (data.count + data.size)
        )
        lams = lams[:count]
        stack = objective.at_strength(lams[:, None])
        ahead = extrapolate(objective, trail, lams[-1])
        violations = objective.at_strength(lams[-1]).violation(
            objective.at_strength(lams[-1]).point(last.theta, ahead.loss)
        )
        middle = extrapolate(objective, trail, lams[count // 2]).theta
        thetas = np.tile(last.theta, (count, 1))
        for round_ in range(4):
            self.columns.choose(objective, np.abs(thetas).max(axis=0), violations, 0.0, tol)
            part, entries = self.columns.part, self.columns.entries
            narrow = solve_stack(
                part, self.columns.steps.curvature, middle[entries], thetas[:, entries], lams, tol
            )
            if part.data is data:
                return narrow
            points = self.columns.widen(stack, part, narrow)
            thetas, middle = points.theta, points.theta[count // 2]
            violations = stack.violation(points)
            violations[:, entries] = 0
            if (violations.max(axis=1) <= tol * points.loss.slope).all():
                break
            violations = stack.violation(points).max(axis=0)
        return points


def extrapolate(objective: Objective, trail: Trail, lam: float) -> Point:
    """Theta and the gradient are nearly straight in λ, until a coefficient meets a kink."""
    (before, earlier), (now, last) = trail[0], trail[-1]
    assert isinstance(objective.penalty, KinkedPenalty)
    share = (lam - now) / (now - before) if before > now else 0.0
    share = min(share, 30.0)
    low, high = objective.penalty.stretch(last.theta)
    theta = np.clip(last.theta + share * (last.theta - earlier.theta), low, high)
    gradient = last.loss.gradient + share * (last.loss.gradient - earlier.loss.gradient)
    return last._replace(theta=theta, loss=last.loss._replace(gradient=gradient))


def solve_stack(
    objective: Objective,
    curvature: Curvature,
    middle: Array,
    thetas: Array,
    lams: Array,
    tol: float,
) -> Point:
    """Proximal Newton steps with the Hessian at `middle`, on the λs that are still unsolved."""
    anchor = objective.at(middle)
    curvature.make_exact()
    model = Subproblem(objective, curvature, anchor)
    gradients = anchor.loss.gradient + model.multiply(thetas - middle)
    slopes, optimality = np.full(len(lams), anchor.loss.slope), np.full(len(lams), 0.3)
    losses = LossAt(np.zeros(len(lams)), gradients, slopes, np.zeros(len(lams)))
    pending, thetas = np.arange(len(lams)), thetas.copy()
    for _ in range(30):
        stack = objective.at_strength(lams[pending, None])
        assert isinstance(stack.penalty, KinkedPenalty)
        accuracy = np.maximum(0.5 * tol, (0 if objective.loss.is_quadratic else 0.03) * optimality)
        allowed = (accuracy * slopes[pending])[:, None] * objective.layout.scale
        found = model.minimize(stack.penalty, thetas[pending], gradients[pending], allowed, 2)
        points = stack.at(found)
        thetas[pending] = found
        for whole, part in zip(losses, points.loss, strict=True):
            whole[pending] = part
        optimality = stack.violation(points).max(axis=1) / points.loss.slope
        is_open = (optimality > tol) & (optimality < 10)
        pending, optimality = pending[is_open], optimality[is_open]
        if not len(pending):
            break
    return objective.at_strength(lams[:, None]).point(thetas, losses)
