"""More columns than rows, under a smooth penalty: systems with one unknown for each row."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.data import Data, Weigh
from symreg.runtime.layout import COEFFICIENTS, INTERCEPTS
from symreg.runtime.linear_algebra import conjugate_gradients, factorize
from symreg.runtime.loss import RowTerms
from symreg.runtime.objective import Objective, Outcome, Point, Solver


class Woodbury:
    """Inverts gram(weigh) + diag(ridge). It keeps AAᵀ while the ridge keeps its shape."""

    shape = outer = np.zeros(0)
    data: Data | None = None

    def __call__(self, data: Data, weigh: Weigh, ridge: Array) -> Operator | None:
        if not ridge[COEFFICIENTS].all():
            return None
        inverse, shape = np.append(0, 1 / ridge[1:]), ridge / ridge[1]
        if self.data is not data or not np.array_equal(self.shape, shape):
            self.data, self.shape, self.outer = (
                data,
                shape,
                data.outer(inverse * ridge[1], np.float64),
            )
        weights = data.by_row(weigh) / data.count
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
    if not data.costs.rough_row:  # it would make a sparse X dense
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

    def __init__(self, solver: Solver) -> None:
        self.solver, self.dual = solver, None

    def minimize(self, objective: Objective, point: Point, tol: float, max_iter: int) -> Outcome:
        data, iteration, imbalance = objective.data, 0, np.inf
        if (
            data.dispersion
            and objective.penalty.is_active
            and data.count <= min(data.size / 2, 2_500)
        ):
            dual = self.dual = self.dual or Dual(data)
            dual.ridge = point.penalty.curvatures[1] * data.count
            if point.theta is not dual.theta:
                dual.shares, dual.theta = (
                    np.zeros(data.count),
                    objective.layout.constant(point.theta[0]),
                )
            while iteration < min(max_iter, 5):
                trial, iteration = (
                    objective.at(dual.minimize(objective, max(0.3 * tol, 1e-14))),
                    iteration + 1,
                )
                if not trial.value <= point.value + objective.value_rounding(point):
                    break
                slopes = data.by_row(lambda block: objective.terms(block, dual.theta).slopes)
                point, imbalance, previous = trial, dual.imbalance(slopes), imbalance
                if max(imbalance, point.optimality) <= tol:
                    return Outcome(point, iteration, point.optimality, True)
                if not imbalance < 0.1 * previous:
                    break
        return self.solver.minimize(objective, point, tol, max_iter - iteration).after(iteration)


class Dual:
    """Newton's method on the shares, with conjugate gradients for its steps."""

    def __init__(self, data: Data) -> None:
        self.data, self.ridge, self.shares, self.theta = data, 0.0, np.zeros(0), np.zeros(0)
        self.outer: Array | None = None  # AAᵀ, once products with X have cost as much
        self.spent = 0.0 if (data.dispersion or 1) < 0.5 else np.inf
        self.spread = data.layout.scale[1:] @ data.layout.scale[1:]  # a row's squared length
        self.is_hard = False  # conjugate gradients lose to a factorization

    def imbalance(self, slopes: Array) -> float:
        """At the optimum each row's share offsets its slope, and the slopes cancel."""
        total = slopes.sum() * self.data.layout.has_intercept / len(slopes) ** 0.5
        unmatched = np.linalg.norm(slopes + self.ridge * self.shares)
        return np.hypot(unmatched, total) / np.linalg.norm(slopes)

    def minimize(self, objective: Objective, tol: float) -> Array:
        """Move the shares, and return the theta that they then give."""
        loss, rows, intercept, imbalance = objective.loss, self.data.rows, self.theta[0], np.inf
        terms = loss.terms(
            self.data.by_row(lambda block: objective.terms(block, self.theta).z), rows
        )
        for _ in range(30):
            imbalance, previous = self.imbalance(terms.slopes), imbalance
            if not imbalance > tol or 0.5 * previous < imbalance < 1e-4:  # or rounding stops it
                break
            gain = (0 if loss.is_quadratic else 0.3 * imbalance) + 0.5 * tol / imbalance
            step, shift = self._step(
                terms, np.clip(gain, 1e-5, 0.03 if self.outer is not None else 0.2)
            )
            change = self._multiply(step)
            slack = 1e-14 * (abs(terms.total) + np.abs(terms.slopes) @ np.abs(terms.z))
            for length in 0.5 ** np.arange(20):
                trial = loss.terms(terms.z + length * (change + shift), rows)
                penalty_rise = self.ridge * length * (self.shares + length / 2 * step) @ change
                if trial.total - terms.total + penalty_rise <= slack:
                    break
            else:
                break
            self.shares, intercept, terms = (
                self.shares + length * step,
                intercept + length * shift,
                trial,
            )
        self.theta = self.data.correlate(self.shares)
        self.theta[INTERCEPTS] = intercept
        return self.theta

    def _multiply(self, vector: Array) -> Array:
        if self.outer is None:
            self.spent += self.data.costs.step
            return self.data.scores(np.append(0, self.data.correlate(vector)[COEFFICIENTS]))
        unit = np.abs(vector).max() or 1.0  # which keeps it within float32's range
        return unit * (self.outer @ (vector / unit).astype(self.outer.dtype)).astype(float)

    def _step(self, terms: RowTerms, gain: float) -> tuple[Array, float]:
        data, (_, _, slopes, curvatures) = self.data, terms
        condition = self.spread * curvatures.sum() / self.ridge  # at worst
        dtype = np.float32 if condition < 1e6 and 1e-20 < self.spread < 1e20 else np.float64
        if self.spent > data.costs.gram / 2 and (self.outer is None or self.outer.dtype < dtype):
            self.outer = data.outer(np.ones(data.size), dtype)
        softness = self.ridge / np.maximum(
            curvatures, 1e-6 * (curvatures.mean() or abs(slopes).mean())
        )
        diagonal = softness + (self.spread if self.outer is None else self.outer.diagonal())
        # The intercept takes part as one more coefficient, all but free to leave where it is.
        freedom = 1e4 * data.layout.has_intercept / (1 / diagonal).sum()
        target = -(slopes / self.ridge + self.shares) * softness - freedom * self.shares.sum()

        def multiply(vector: Array) -> Array:
            return self._multiply(vector) + softness * vector + freedom * vector.sum()

        def precondition(vector: Array) -> Array:
            return (vector - freedom * (vector / diagonal).sum() / (1 + 1e4)) / diagonal

        if not self.is_hard:
            limit = 20 if self.outer is None else 10 + len(target) // 10
            step, is_solved = conjugate_gradients(multiply, precondition, target, gain, limit)
            self.is_hard = not is_solved and self.outer is not None
        if self.is_hard and self.outer is not None:
            softness += 8 * EPSILON * (diagonal + freedom)  # so that it cannot be singular
            step = np.linalg.solve(self.outer + np.diag(softness) + freedom, target)
        return step, freedom * (self.shares + step).sum()
