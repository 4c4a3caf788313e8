"""Under a ridge the coefficients are Aᵀ shares. With few rows, there are few shares."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.costs import MOST_FACTORED
from symreg.runtime.data import Data
from symreg.runtime.layout import COEFFICIENTS, INTERCEPTS
from symreg.runtime.linear_algebra import conjugate_gradients
from symreg.runtime.loss import RowTerms
from symreg.runtime.objective import Objective, Outcome, Point, Solver


class FewRows:
    """The true scores mend the rounding of AAᵀ, and `solver` finishes if they cannot."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self.dual = solver, list[Dual]()

    def minimize(self, objective: Objective, point: Point, tol: float, limit: int) -> Outcome:
        data, used, imbalance = objective.data, 0, np.inf
        if not (objective.penalty.is_active and data.count < min(data.size, MOST_FACTORED)):
            return self.solver.minimize(objective, point, tol, limit)
        if not data.costs.rough_row and not self.dual:  # on sparse data, a diagonal often does well
            trial_steps = min(limit, int(data.costs.gram / data.costs.step))
            if (outcome := self.solver.minimize(objective, point, tol, trial_steps)).converged:
                return outcome
            point, used = outcome[:2]
        (dual,) = self.dual = self.dual or [Dual(data)]
        dual.ridge = point.penalty.curvatures[1] * data.count
        if point.theta is not dual.theta:
            dual.shares, dual.theta = np.zeros(data.count), data.layout.constant(point.theta[0])
        while used < limit:
            trial, used = objective.at(dual.minimize(objective, max(0.3 * tol, 1e-14))), used + 1
            slopes = objective.row_terms(trial.theta, "slopes")
            previous, imbalance = imbalance, dual.imbalance(slopes)
            if max(imbalance, trial.optimality) <= tol:
                return Outcome(trial, used, trial.optimality, True)
            point = trial if trial.value <= point.value + objective.value_rounding(point) else point
            if not imbalance < 0.1 * previous:
                break
        return self.solver.minimize(objective, point, tol, limit - used).after(used)


class Dual:
    """Newton's method on the shares, with conjugate gradients for its steps."""

    def __init__(self, data: Data) -> None:
        self.data, self.ridge, self.shares, self.theta = data, 0.0, np.zeros(0), np.zeros(0)
        self.outer: Array | None = None  # AAᵀ, once products with X have cost half as much
        self.spent = 0.0 if (data.dispersion or 1) < 0.5 else np.inf
        self.spread = data.layout.scale[1:] @ data.layout.scale[1:]  # a row's squared length
        self.is_hard = data.count < 100  # conjugate gradients lose to a factorization

    def imbalance(self, slopes: Array) -> float:
        """At the optimum each row's share offsets its slope, and the slopes cancel."""
        total = slopes.sum() * self.data.layout.has_intercept / len(slopes) ** 0.5
        unmatched = np.linalg.norm(slopes + self.ridge * self.shares)
        return np.hypot(unmatched, total) / np.linalg.norm(slopes)

    def minimize(self, objective: Objective, tol: float) -> Array:
        """Move the shares, and return the theta that they then give."""
        loss, rows, intercept, imbalance = objective.loss, self.data.rows, self.theta[0], np.inf
        terms = loss.terms(objective.row_terms(self.theta, "z"), rows)
        for _ in range(30):
            imbalance, previous = self.imbalance(terms.slopes), imbalance
            if not imbalance > tol or 0.5 * previous < imbalance < 1e-4:  # or rounding stops it
                break
            gain = (0 if loss.is_quadratic else 0.3 * imbalance) + 0.5 * tol / imbalance
            step, shift = self._step(terms, np.clip(gain, 1e-5, 0.1))
            change = self._multiply(step)
            slack = 1e-14 * (abs(terms.total) + np.abs(terms.slopes) @ np.abs(terms.z))
            for length in [*0.5 ** np.arange(20), 0]:
                trial = loss.terms(terms.z + length * (change + shift), rows)
                penalty_rise = self.ridge * length * (self.shares + length / 2 * step) @ change
                if trial.total - terms.total + penalty_rise <= slack:
                    break
            self.shares, terms = self.shares + length * step, trial
            intercept += length * shift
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
        floor = 1e-6 * (curvatures.mean() or np.abs(slopes).mean())
        softness = self.ridge / np.maximum(curvatures, floor)
        diagonal = softness + (self.spread if self.outer is None else self.outer.diagonal())
        # The intercept takes part as one more coefficient, all but free to leave where it is.
        freedom = 1e4 * data.layout.has_intercept / (1 / diagonal).sum()
        target = -(slopes / self.ridge + self.shares) * softness - freedom * self.shares.sum()

        def multiply(vector: Array) -> Array:
            return self._multiply(vector) + softness * vector + freedom * vector.sum()

        def precondition(vector: Array) -> Array:
            return (vector - freedom * (vector / diagonal).sum() / (1 + 1e4)) / diagonal

        if self.outer is None or not self.is_hard:
            limit = 20 if self.outer is None else 10 + len(target) // 10
            step, is_solved = conjugate_gradients(multiply, precondition, target, gain, limit)
            self.is_hard = not is_solved and self.outer is not None
        if self.is_hard and self.outer is not None:
            softness += 8 * EPSILON * (diagonal + freedom)  # so that it cannot be singular
            step = np.linalg.solve(self.outer + np.diag(softness) + freedom, target)
        return step, freedom * (self.shares + step).sum()
