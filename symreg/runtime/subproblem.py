"""A quadratic plus a penalty with kinks, for one theta or for a stack with a λ each."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.costs import factor_cost
from symreg.runtime.curvature import Curvature, rough_diagonal
from symreg.runtime.linear_algebra import conjugate_gradients, factorize, invert
from symreg.runtime.objective import Objective, Point
from symreg.runtime.penalty import KinkedPenalty

Iterate = tuple[Array, Array]  # a theta, and the quadratic's gradient there
RELAXATION = 1.9  # of Douglas-Rachford splitting


class Subproblem:
    """The loss to second order: a matrix, or for large sparse data, products with X."""

    def __init__(
        self, objective: Objective, curvature: Curvature, point: Point, caution: float = 1
    ) -> None:
        self.data = data = objective.data
        weigh, rough = curvature.renew(objective, point), rough_diagonal(data, point)
        self.matrix: Array | None = None
        if curvature.levels[0].rows or data.dispersion:
            is_full = curvature.levels[0].rows
            matrix = curvature.matrix(objective, point, weigh) if is_full else np.diag(rough)
            self.matrix = matrix if caution == 1 else caution * matrix
        else:
            weights = caution * data.by_row(weigh)
            self.weigh = lambda block: weights[block.place]
        diagonal = data.gram_diagonal(self.weigh) if self.matrix is None else self.matrix.diagonal()
        self.diagonal = np.maximum(diagonal, 1e-12 * rough + 1e-300)
        self.bound = 0.0  # on the largest eigenvalue after scaling by the diagonal
        self.damping = 0.0  # of Newton steps, as a share of the diagonal
        self.products = 0  # with X
        self.is_hard = False  # iterative methods lose to direct solves
        self.inverse: Array | None = None  # of the matrix, with `stiffness` added to its diagonal

    def multiply(self, vector: Array) -> Array:
        if self.matrix is not None:
            return vector @ self.matrix
        self.products += vector.size // self.data.size
        costs, size = self.data.costs, self.data.size
        if self.products * costs.step > costs.gram + 8 * factor_cost(size) and size <= 3_000:
            self.matrix = self.data.gram(self.weigh)
        return self.data.gram_times(self.weigh, vector)

    def learn(self, move: Array, change: Array) -> None:
        """The BFGS update: agree with how the last move changed the gradient."""
        if self.matrix is not None:
            image = self.matrix @ move
            expected, curvature, sides = move @ image, move @ change, np.array([change, image])
            if 0.1 * expected < curvature < 10 * expected:
                self.matrix = self.matrix + sides.T / [curvature, -expected] @ sides
                if self.inverse is not None:  # by Woodbury's identity
                    images = sides @ self.inverse
                    core = np.diag([curvature, -expected]) + images @ sides.T
                    self.inverse = self.inverse - images.T @ np.linalg.solve(core, images)

    def minimize(
        self, penalty: KinkedPenalty, now: Iterate, allowed: Array, gain: Any = 1.0
    ) -> Array:
        """A theta at which no violation is more than `allowed`, with the matrix times `gain`."""
        self.penalty, self.gain, self.allowed, size = penalty, gain, allowed, self.data.size
        if now[0].ndim > 1:
            for count in (4, 4, 8, 12, 12, 12, 16, 20, 30)[: 6 if self.is_hard else 9]:
                if (is_solved := self._is_solved(now := self._first_order_steps(now, count))).all():
                    return now[0]
            self.is_hard, gains = True, gain + 0 * penalty.lam
            for k in np.flatnonzero(~is_solved.all(axis=1)):
                one = penalty.at(penalty.lam[k, 0]), (now[0][k], now[1][k]), allowed[k], gains[k, 0]
                now[0][k] = self.minimize(*one)
            return now[0]
        # Far from the answer, first-order steps that cost as much as one solve save several.
        is_near = now[0][1:].any() and (self.is_hard or size < 100)
        count = 1 if is_near else 3 if self.matrix is None else min(30, 6 + size // 12)
        for attempt in range(60):
            now = self._first_order_steps(now, count)
            if count > 1 and self._is_solved(now).all():
                break
            if self.inverse is None or self.is_hard or size < 100 or attempt > 3:
                if self._is_solved(now := self._newton_steps(*now)).all():
                    break
                count = min(2 * count + 2, 60) if attempt > 3 else 1 + count // 4
        return now[0]

    def _times(self, vector: Array) -> Array:
        return self.gain * self.multiply(vector)

    def _is_solved(self, now: Iterate) -> Array:
        total = now[1] + self.penalty.terms(now[0]).slopes
        return self.penalty.violations(*now, total) <= self.allowed

    def _first_order_steps(self, now: Iterate, count: int) -> Iterate:
        """They find which coefficients are held at a kink."""
        if self.matrix is not None and not self.bound:
            size, inverses = self.data.size, 1 / self.diagonal
            variance = max(self.matrix**2 @ inverses @ inverses / size - 1, 0)  # of the eigenvalues
            self.bound, self.stiffness = (
                1 + 2 * variance**0.5,
                self.diagonal * max(0.45, 1 - variance),
            )
            is_worth_it = size < 100 or self.bound > 2.2 + (now[0].ndim == 1) * size / 500
            if is_worth_it and self.penalty.kernels.is_convex:
                self.inverse = invert(self.matrix, self.stiffness)[0]
        can_split = count > 1 and self.inverse is not None
        return (self._splitting_steps if can_split else self._proximal_steps)(*now, count)

    def _proximal_steps(self, theta: Array, gradient: Array, count: int) -> Iterate:
        """FISTA with restarts."""
        ahead, ahead_gradient, run, self.bound = theta, gradient, 0, self.bound or 1.0
        step = 1 / (self.bound * self.gain * self.diagonal)
        while True:
            following = self.penalty.prox(ahead - step * ahead_gradient, step)
            move = following - ahead
            image, scaled = self._times(move), move / step
            if (excess := np.vdot(move, image) / np.vdot(move, scaled)) > 1.001:
                self.bound, step = self.bound * 1.2 * excess, step / (1.2 * excess)
                continue
            following_gradient, count, move = ahead_gradient + image, count - 1, following - theta
            if not count:
                return following, following_gradient
            # With a penalty that is not convex, momentum could cycle.
            run = run + 1 if self.penalty.kernels.is_convex and np.vdot(scaled, move) > 0 else 0
            ahead = following + run / (run + 3) * move
            ahead_gradient = following_gradient + run / (run + 3) * (following_gradient - gradient)
            theta, gradient = following, following_gradient

    def _splitting_steps(self, theta: Array, gradient: Array, count: int) -> Iterate:
        """Douglas-Rachford splitting, which minds correlated columns far less than FISTA does."""
        stiffness = self.stiffness
        step, pulled = 1 / (self.gain * stiffness), RELAXATION * stiffness[:, None] * self.inverse
        constant = RELAXATION * theta - (theta + step * gradient) @ pulled
        # A point that this returned resumes from where it stopped. Any other starts as if optimal.
        target = self.target if getattr(self, "latest", None) is theta else theta - step * gradient
        for _ in range(count):
            following = self.penalty.prox(target, step)
            target = (
                target
                + (following + following - target) @ pulled
                - RELAXATION * following
                + constant
            )
        self.target, self.latest = target, self.penalty.prox(target, step)
        return self.latest, gradient + self._times(self.latest - theta)

    def _newton_steps(self, theta: Array, gradient: Array) -> Iterate:
        """Solve for the free coefficients. Any that cross a kink stop there, and the rest adapt."""
        values, slopes, curvatures = self.penalty.terms(theta)
        # The slight ridge lets dependent columns through; their long step ends at a kink.
        curvatures = curvatures + (self.damping + 1e-13) * self.diagonal
        low, high = self.penalty.stretch(theta)
        free, trial, trial_gradient, steps = (
            (low < high) & self.data.layout.live,
            theta,
            gradient,
            [],
        )
        for _ in range(8):
            steps.append(self._solve(free, curvatures, -trial_gradient - slopes))
            wanted = trial + steps[-1]
            trial = np.minimum(np.maximum(wanted, low), high)
            trial_gradient = gradient + self._times(trial - theta)
            if not (stopped := trial != wanted).any():
                break
            free, slopes = free & ~stopped, slopes + curvatures * steps[-1]

        def has_fallen(trial: Array, trial_gradient: Array) -> bool:
            rise = (trial - theta) @ (gradient + trial_gradient) / 2
            return rise + self.penalty.terms(trial).values.sum() <= (1 + 8 * EPSILON) * values.sum()

        if has_fallen(trial, trial_gradient):
            self.damping = self.damping / 5 if self.damping > 1e-14 else 0.0
            return trial, trial_gradient
        # Too many crossed at once, as dependent columns make them. Damping shortens such steps.
        self.damping = min(max(30 * self.damping, 1e-9), 1.0)
        # As far as the first kink, the first step is sure to go down if it is short enough.
        room = np.where(steps[0] > 0, high, low)
        lengths = np.where(steps[0] != 0, (room - theta) / steps[0], np.inf)
        for length in lengths.min(initial=1) * 0.3 ** np.arange(4):
            trial = np.where(lengths <= length, room, theta + length * steps[0])
            if has_fallen(trial, trial_gradient := gradient + self._times(trial - theta)):
                return trial, trial_gradient
        return theta, gradient

    def _solve(self, free: Array, extra: Array, target: Array) -> Array:
        """Solve (matrix + diag(extra)) x = target over the free coefficients."""
        chosen, step = free.nonzero()[0], np.zeros(len(free))
        if self.matrix is None or (len(chosen) > 100 and not self.is_hard):
            ridge, wanted = np.where(free, np.maximum(extra, 0), 0), np.where(free, target, 0)
            gain = max(0.3 / (np.abs(wanted) / self.allowed).max(initial=1), 1e-4)
            inverse = free / (self.gain * self.diagonal + ridge)
            limit = 30 if self.matrix is None else 8 + len(chosen) ** 3 // (10 * len(free) ** 2)
            step, is_solved = conjugate_gradients(
                lambda v: (self._times(v) + ridge * v) * free, inverse.__mul__, wanted, gain, limit
            )
            if is_solved or self.matrix is None:
                return step
            self.is_hard = True
        part, extra = self.matrix.take(chosen, 0).take(chosen, 1), extra[chosen] / self.gain
        if not self.penalty.kernels.is_convex and factorize(part, extra)[1] > 1e12:
            extra = np.maximum(extra, 1e-13 * self.diagonal[chosen])
        part.flat[:: len(chosen) + 1] += extra
        step[chosen] = np.linalg.solve(part, target[chosen] / self.gain)
        return step
