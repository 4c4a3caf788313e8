"""More columns than rows, under a smooth penalty: systems with one unknown for each row."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.curvature import levels_for
from symreg.runtime.data import Data, Weigh
from symreg.runtime.layout import COEFFICIENTS, INTERCEPTS
from symreg.runtime.linear_algebra import conjugate_gradients, factorize
from symreg.runtime.objective import Objective, Outcome, Point, Solver, relative


class Woodbury:
    """Inverts gram(weigh) + diag(ridge). It keeps AAᵀ while the ridge keeps its shape."""

    shape = outer = np.zeros(0)
    data: Data | None = None

    def __call__(self, data: Data, weigh: Weigh, ridge: Array) -> Operator | None:
        if not ridge[COEFFICIENTS].all():
            return None
        inverse, shape = np.append(0, 1 / ridge[1:]), ridge / ridge[1]
        if self.data is not data or not np.array_equal(self.shape, shape):
            self.data, self.shape, self.outer = data, shape, data.outer(inverse * ridge[1])
        weights = np.concatenate(list(data.each(weigh))) / data.count
        roots = np.sqrt(weights / ridge[1])
        if (self.outer.diagonal() * roots**2).max() > 1e9:  # every digit would cancel below
            return spectral_inverse(data, weigh, np.append(1e-8 * weights.sum(), ridge[1:]))
        factor = factorize(self.outer * roots * roots[:, None], 1.0)[0] * np.sqrt(weights)
        constant = factor.T @ factor.sum(axis=1)

        def solve(vector: Array) -> Array:
            dual = factor.T @ (factor @ data.scores(inverse * vector))
            intercept = (vector[0] - dual.sum()) / constant.sum() if data.layout.live[0] else 0.0
            result = inverse * (vector - data.correlate(dual + intercept * constant))
            result[INTERCEPTS] = intercept
            return result

        return solve


def spectral_inverse(data: Data, weigh: Weigh, ridge: Array) -> Operator | None:
    """Slower, but accurate even if the ridge is tiny beside the data."""
    if not data.costs.sampled_row:  # it would make a sparse X dense
        return None
    unit = ridge**-0.5 * data.layout.live
    _, values, vectors = np.linalg.svd(data.gram_root(weigh) * unit, full_matrices=False)

    def solve(vector: Array) -> Array:
        along = vectors @ (unit * vector)
        rest = unit * vector - along @ vectors
        return unit * (rest + (along / (1 + values**2) - vectors @ rest) @ vectors)

    return solve


class FewRows:
    """Under a ridge the coefficients are Aᵀ shares, with one share for each row.

    So the steps need only AAᵀ, in float32 if that will do. The true scores mend its rounding, and
    `solver` finishes if they cannot.
    """

    def __init__(self, solver: Solver, fits: int = 1) -> None:
        self.solver, self.fits, self.dual = solver, fits, None

    def minimize(self, objective: Objective, point: Point, tol: float, max_iter: int) -> Outcome:
        data, iteration, imbalance = objective.data, 0, np.inf
        is_suited = (
            2 * data.count < data.size and data.count <= 2_500 and objective.penalty.is_active
        )
        if not (is_suited and levels_for(objective, -np.log10(tol), self.fits)[0].rows):
            return self.solver.minimize(objective, point, tol, max_iter)
        ridge = point.penalty.curvatures[1] * data.count
        spread = data.layout.scale[1:] @ data.layout.scale[1:]
        condition = spread * point.loss.curvature * data.count / ridge  # at worst
        dtype = np.float32 if condition < 1e6 and 1e-20 < spread < 1e20 else np.float64
        if not self.dual or self.dual.outer.dtype != dtype:
            self.dual = Dual(data, dtype)
        dual = self.dual
        if point.theta is not dual.theta:
            dual.shares = np.zeros(data.count)
        theta = (
            point.theta if point.theta is dual.theta else objective.layout.constant(point.theta[0])
        )
        z, intercept = (
            scores_at(objective, point.theta if not point.theta[1:].any() else theta),
            theta[0],
        )
        while iteration < min(max_iter, 5):
            intercept += dual.minimize(objective, z, ridge, max(0.3 * tol, 1e-14))
            theta = data.correlate(dual.shares)
            theta[INTERCEPTS] = intercept
            trial, iteration = objective.at(theta), iteration + 1
            if not trial.value <= point.value + objective.value_rounding(point):
                break
            point, dual.theta, z = trial, theta, scores_at(objective, theta)
            optimality = relative(objective.violation(point).max(), point.loss.slope)
            slopes = objective.loss.terms(z, data.rows).slopes
            imbalance, previous = dual.imbalance(dual.shares, slopes, ridge), imbalance
            if max(imbalance, optimality) <= tol:
                return Outcome(point, iteration, optimality, True)
            if not imbalance < 0.1 * previous:
                break
        dual.theta = None
        outcome = self.solver.minimize(objective, point, tol, max_iter - iteration)
        return outcome._replace(iterations=outcome.iterations + iteration)


def scores_at(objective: Objective, theta: Array) -> Array:
    return np.concatenate(list(objective.data.each(lambda block: objective.terms(block, theta).z)))


class Dual:
    """Newton's method on the shares, with conjugate gradients for its steps."""

    def __init__(self, data: Data, dtype: type) -> None:
        self.outer = data.outer(np.ones(data.size), dtype)
        self.has_intercept = data.layout.has_intercept
        self.shares = np.zeros(data.count)
        self.theta: Array | None = None  # that the shares give
        self.is_hard = False  # conjugate gradients lose to a factorization

    def imbalance(self, shares: Array, slopes: Array, ridge: float) -> float:
        """At the optimum each row's share offsets its slope, and the slopes cancel."""
        total = slopes.sum() * self.has_intercept / len(slopes) ** 0.5
        return np.hypot(np.linalg.norm(slopes + ridge * shares), total) / np.linalg.norm(slopes)

    def minimize(self, objective: Objective, z: Array, ridge: float, tol: float) -> float:
        """Move the shares from where the scores are z, and return how far the intercept moved."""
        loss, rows = objective.loss, objective.data.rows
        terms, moved, imbalance = loss.terms(z, rows), 0.0, np.inf
        for _ in range(30 if np.isfinite(self.outer.diagonal()).all() else 0):
            imbalance, previous = self.imbalance(self.shares, terms.slopes, ridge), imbalance
            if not imbalance > tol or 0.5 * previous < imbalance < 1e-4:  # or rounding stops it
                break
            gain = (0 if loss.is_quadratic else 0.3 * imbalance) + 0.5 * tol / imbalance
            step, shift = self._step(
                terms.slopes, terms.curvatures, ridge, np.clip(gain, 1e-5, 0.03)
            )
            change = self._multiply(step)
            slack = 1e-14 * (abs(terms.total) + np.abs(terms.slopes) @ np.abs(terms.z))
            for length in 0.5 ** np.arange(20):
                trial = loss.terms(terms.z + length * (change + shift), rows)
                penalty_rise = ridge * length * (self.shares + length / 2 * step) @ change
                if trial.total - terms.total + penalty_rise <= slack:
                    break
            else:
                break
            self.shares, moved, terms = self.shares + length * step, moved + length * shift, trial
        return moved

    def _multiply(self, vector: Array) -> Array:
        unit = np.abs(vector).max() or 1.0  # which keeps it within float32's range
        return unit * (self.outer @ (vector / unit).astype(self.outer.dtype)).astype(float)

    def _step(
        self, slopes: Array, curvatures: Array, ridge: float, gain: float
    ) -> tuple[Array, float]:
        softness = ridge / np.maximum(
            curvatures, 1e-6 * (curvatures.mean() or np.abs(slopes).mean())
        )
        diagonal = self.outer.diagonal() + softness
        # The intercept takes part as one more coefficient, all but free to leave where it is.
        freedom = 1e4 * self.has_intercept / (1 / diagonal).sum()
        target = -(slopes / ridge + self.shares) * softness - freedom * self.shares.sum()

        def multiply(vector: Array) -> Array:
            return self._multiply(vector) + softness * vector + freedom * vector.sum()

        def precondition(vector: Array) -> Array:
            scaled = vector / diagonal
            return scaled - freedom * scaled.sum() / (1 + 1e4) / diagonal

        if not self.is_hard:
            limit = 10 + len(target) // 10
            step, is_solved = conjugate_gradients(multiply, precondition, target, gain, limit)
            self.is_hard = not is_solved
        if self.is_hard:
            softness += 8 * EPSILON * (diagonal + freedom)  # so that it cannot be singular
            step = np.linalg.solve(self.outer + np.diag(softness) + freedom, target)
        return step, freedom * (self.shares + step).sum()
