"""A quadratic plus a penalty with kinks, for one theta or for a stack with a λ each."""

from typing import Any

import numpy as np

from symreg.runtime.arrays import EPSILON, Array
from symreg.runtime.costs import factor_cost
from symreg.runtime.curvature import Curvature, rough_diagonal
from symreg.runtime.linear_algebra import conjugate_gradients, factorize, invert
from symreg.runtime.objective import Objective, Point
from symreg.runtime.penalty import Penalty

Iterate = tuple[Array, Array]  # a theta, and the quadratic's gradient there
RELAXATION = 1.9  # of Douglas-Rachford splitting


class Subproblem:
    """The loss to second order: a matrix, or for large sparse data, products with X."""

    matrix: Array | None = None
    root: Array | None = None  # of the matrix, if huge cells have cost the matrix its digits
    inverse: Array | None = None  # of the matrix with `stiffness` added to its diagonal
    bound = 0.0  # on the largest eigenvalue after scaling by the diagonal
    damping = 0.0  # of Newton steps, as a share of the diagonal
    products = 0  # with X
    is_hard = False  # iterative methods lose to direct solves
    resumable: tuple[Any, Any] = None, None  # the last theta from splitting, and its target

    def __init__(
        self, objective: Objective, curvature: Curvature, point: Point, caution: float = 1
    ) -> None:
        self.data = data = objective.data
        weigh, rough = curvature.renew(objective, point), rough_diagonal(data, point)
        if (rows := curvature.levels[0].rows) or data.dispersion:
            matrix = curvature.matrix(objective, point, weigh) if rows else np.diag(rough)
            self.matrix = matrix if caution == 1 else caution * matrix
        else:
            weights = caution * data.by_row(weigh)
            self.weigh = lambda block: weights[block.place]
        diagonal = data.gram_diagonal(self.weigh) if self.matrix is None else self.matrix.diagonal()
        self.diagonal = self.units = np.maximum(diagonal, 1e-12 * rough + 1e-300)
        is_swamped = np.count_nonzero(diagonal > 1e10 * rough) > 1 and rough.all()
        if is_swamped and self.matrix is not None:
            self.root, self.units = data.gram_root(weigh) * caution**0.5, rough
            self.is_hard, self.bound = True, 1.0
            objective.summary.clear()

    def multiply(self, vector: Array) -> Array:
        if self.matrix is not None:
            return vector @ self.matrix if self.root is None else vector @ self.root.T @ self.root
        costs, size = self.data.costs, self.data.size
        self.products += vector.size // size
        if self.products * costs.step > costs.gram + 8 * factor_cost(size) and size <= 3_000:
            self.matrix = self.data.gram(self.weigh)
        return self.data.gram_times(self.weigh, vector)

    def learn(self, move: Array, change: Array) -> None:
        """The BFGS update: agree with how the last move changed the gradient."""
        if self.matrix is not None:
            sides = np.array([change, move @ self.matrix])
            actual, expected = sides @ move
            if 0.1 * expected < actual < 10 * expected:
                self.matrix = self.matrix + sides.T / [actual, -expected] @ sides
                if self.inverse is not None:  # by Woodbury's identity
                    core = np.diag([actual, -expected]) + (images := sides @ self.inverse) @ sides.T
                    self.inverse = self.inverse - images.T @ np.linalg.solve(core, images)

    def minimize(self, penalty: Penalty, now: Iterate, allowed: Array, gain: Any = 1.0) -> Array:
        """A theta at which no violation is more than `allowed`, with the matrix times `gain`."""
        self.penalty, self.gain, self.allowed, size = penalty, gain, allowed, self.data.size
        if self.matrix is not None and not self.bound:
            self._prepare(self.matrix, penalty.lam)
        if now[0].ndim > 1:
            return self._minimize_stack(now)
        # Far from the answer, first-order steps that cost as much as one solve save several.
        is_near = now[0][1:].any() and (self.is_hard or size < 100)
        count = min(30, int(self.bound * (3 + (self.bound > 1.5) * size / 100)))
        count = 3 if self.matrix is None else (1 if self.is_hard else 4) if is_near else count
        for attempt in range(60):
            # Splitting need not go downhill at each step, so a slow run goes on without it.
            now = self._first_order_steps(now, count, can_split=count > 1 and attempt < 4)
            if count > 1 and self._is_solved(now).all():
                break
            if self.inverse is None or self.is_hard or size < 100 or attempt > 3:
                if self._is_solved(now := self._newton_steps(*now)).all():
                    break
                count = min(2 * count + 2, 60) if attempt > 3 else 1 + count // 4
        return now[0]

    def _minimize_stack(self, now: Iterate) -> Array:
        first = 4 if now[0][:, 1:].any() else int(6 * self.bound) or 4
        for count in (first, 4, 8, 12, 12, 12, 16, 30, 40)[: 6 if self.is_hard else 9]:
            if (is_solved := self._is_solved(now := self._first_order_steps(now, count))).all():
                return now[0]
        (thetas, gradients), penalty, allowed = now, self.penalty, self.allowed
        self.is_hard, lams, gains = True, penalty.lam[:, 0], np.ravel(self.gain + 0 * penalty.lam)
        for k in np.flatnonzero(~is_solved.all(axis=1)):
            now = thetas[k], gradients[k]
            thetas[k] = self.minimize(penalty.at(lams[k]), now, allowed[k], gains[k])
        return thetas

    def _is_solved(self, now: Iterate) -> Array:
        total = now[1] + self.penalty.terms(now[0]).slopes
        return self.penalty.violations(*now, total) <= self.allowed

    def _prepare(self, matrix: Array, lams: Any) -> None:
        """The spread of the eigenvalues says if splitting will repay its inverse."""
        size, inverses, is_stack = self.data.size, 1 / self.diagonal, np.ndim(lams) > 0
        variance = max(matrix**2 @ inverses @ inverses / size - 1, 0)
        least = 0.8 if is_stack and lams[0] > 100 * lams[-1] else 0.45  # more zeros want more
        self.bound, self.stiffness = 1 + 2 * variance**0.5, max(least, 1 - variance) / inverses
        if self.penalty.is_convex and (
            size < 100 or self.bound > 2.2 + (not is_stack) * size / 500
        ):
            self.inverse = invert(matrix, self.stiffness)[0]

    def _first_order_steps(self, now: Iterate, count: int, can_split: bool = True) -> Iterate:
        """They find which coefficients are held at a kink."""
        if can_split and self.inverse is not None:
            return self._splitting_steps(*now, count, self.inverse)
        return self._proximal_steps(*now, count)

    def _proximal_steps(self, theta: Array, gradient: Array, count: int) -> Iterate:
        """FISTA with restarts."""
        ahead, ahead_gradient, run, self.bound = theta, gradient, 0, self.bound or 1.0
        while count:
            step = 1 / (self.bound * self.gain * self.diagonal)
            following = self.penalty.prox(ahead - step * ahead_gradient, step)
            image, scaled = self.gain * self.multiply(move := following - ahead), move / step
            if (excess := np.vdot(move, image) / np.vdot(move, scaled)) > 1.001:
                self.bound *= 1.2 * excess
                continue
            following_gradient, count, move = ahead_gradient + image, count - 1, following - theta
            if count:  # with a penalty that is not convex, momentum could cycle
                run = run + 1 if self.penalty.is_convex and np.vdot(scaled, move) > 0 else 0
                ahead = following + (momentum := run / (run + 3)) * move
                ahead_gradient = following_gradient + momentum * (following_gradient - gradient)
            theta, gradient = following, following_gradient
        return theta, gradient

    def _splitting_steps(
        self, theta: Array, gradient: Array, count: int, inverse: Array
    ) -> Iterate:
        """Douglas-Rachford splitting, which minds correlated columns far less than FISTA does."""
        step = 1 / (self.gain * self.stiffness)
        matrix = RELAXATION * self.stiffness[:, None] * inverse
        constant = RELAXATION * theta - (theta + step * gradient) @ matrix
        target = self.resumable[1] if self.resumable[0] is theta else theta - step * gradient
        for _ in range(count):
            near = self.penalty.prox(target, step)
            target = target + (near + near - target) @ matrix - RELAXATION * near + constant
        self.resumable = (near := self.penalty.prox(target, step)), target
        return near, gradient + self.gain * self.multiply(near - theta)

    def _newton_steps(self, theta: Array, gradient: Array) -> Iterate:
        """Solve for the free coefficients. Any that cross a kink stop there, and the rest adapt."""

        def moved_to(trial: Array) -> Iterate:
            return trial, gradient + self.gain * self.multiply(trial - theta)

        def has_fallen(trial: Array, trial_gradient: Array) -> bool:
            rise = (trial - theta) @ (gradient + trial_gradient) / 2
            return rise + self.penalty.terms(trial).values.sum() <= (1 + 8 * EPSILON) * values.sum()

        values, slopes, extra = self.penalty.terms(theta)
        low, high = self.penalty.stretch(theta)
        # The slight ridge lets dependent columns through; their long step ends at a kink.
        extra = extra + (self.damping + 1e-13) * self.units
        free, now, steps = (low < high) & self.data.layout.live, (theta, gradient), []
        for _ in range(8):
            steps.append(self._solve(free, extra, -now[1] - slopes))
            above = np.maximum(wanted := now[0] + steps[-1], low)
            now = moved_to(np.minimum(above, high))
            if not (stopped := now[0] != wanted).any():
                break
            free, slopes = free & ~stopped, slopes + extra * steps[-1]
        if has_fallen(*now):
            self.damping = self.damping / 5 if self.damping > 1e-14 else 0.0
            return now
        # Too many crossed at once, as dependent columns make them. Damping shortens such steps.
        self.damping = min(max(30 * self.damping, 1e-9), 1.0)
        # As far as the first kink, the first step is sure to go down if it is short enough.
        room = np.where(steps[0] > 0, high, low)
        lengths = np.where(steps[0] != 0, (room - theta) / steps[0], np.inf)
        shorter = lengths.min(initial=1) * 0.3 ** np.arange(4)
        trials = (moved_to(np.where(lengths <= t, room, theta + t * steps[0])) for t in shorter)
        return next((trial for trial in trials if has_fallen(*trial)), (theta, gradient))

    def _solve(self, free: Array, extra: Array, target: Array) -> Array:
        """Solve (gain · matrix + diag(extra)) x = target over the free coefficients."""

        def multiply(vector: Array) -> Array:
            return (self.multiply(vector) + ridge * vector) * free

        chosen, step, extra = free.nonzero()[0], np.zeros(len(free)), extra / self.gain
        if self.matrix is None or (len(chosen) > 100 and not self.is_hard):
            ridge, wanted = np.where(free, np.maximum(extra, 0), 0), np.where(free, target, 0)
            gain = max(0.3 / (np.abs(wanted) / self.allowed).max(initial=1), 1e-4)
            limit = 30 if self.matrix is None else 8 + len(chosen) ** 3 // (10 * len(free) ** 2)
            unit = free / (self.diagonal + ridge)
            step, is_solved = conjugate_gradients(multiply, lambda v: unit * v, wanted, gain, limit)
            if is_solved or self.matrix is None:
                return step / self.gain
            self.is_hard = True
        if self.root is not None:
            stacked = np.vstack([self.root[:, chosen], np.diag(np.abs(extra[chosen]) ** 0.5)])
            triangle: Any = np.linalg.qr(stacked, mode="r")
            step[chosen] = np.linalg.solve(triangle, np.linalg.solve(triangle.T, target[chosen]))
            return step / self.gain
        part, extra = self.matrix.take(chosen, 0).take(chosen, 1), extra[chosen]
        if not self.penalty.is_convex and factorize(part, extra)[1] > 1e12:
            extra = np.maximum(extra, 1e-13 * self.diagonal[chosen])
        part.flat[:: len(chosen) + 1] += extra
        step[chosen] = np.linalg.solve(part, target[chosen])
        return step / self.gain


class GivenSubproblem(Subproblem):
    """Its caller has the Hessian: a matrix, or else a way to multiply by it."""

    def __init__(self, data: Any, matrix: Array | None, diagonal: Array, multiply: Any) -> None:
        self.data, self.matrix, self.diagonal, self.units = data, matrix, diagonal, diagonal
        self.product = multiply

    def multiply(self, vector: Array) -> Array:
        return self.product(vector)
