"""A quadratic plus a penalty with kinks, for one theta or for a stack with a λ each."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Operator
from symreg.runtime.costs import factor_cost
from symreg.runtime.curvature import Curvature, rough_diagonal
from symreg.runtime.linear_algebra import conjugate_gradients, factorize
from symreg.runtime.objective import Objective, Point
from symreg.runtime.penalty import KinkedPenalty


class Subproblem:
    """The loss to second order: a matrix, or for large sparse data, products with X."""

    def __init__(
        self, objective: Objective, curvature: Curvature, point: Point, caution: float = 1
    ):
        self.data = data = objective.data
        weigh = curvature.renew(objective, point)
        self.matrix: Array | None = None
        if curvature.level.rows:
            self.matrix = curvature.matrix(objective, point, weigh)
        elif data.dispersion is not None:
            self.matrix = np.diag(rough_diagonal(data, point))
        if self.matrix is None:
            weights = caution * np.concatenate(list(data.each(weigh)))
            self.weigh = lambda block: weights[block.place]
        elif caution != 1:
            self.matrix = caution * self.matrix
        diagonal = data.gram_diagonal(self.weigh) if self.matrix is None else self.matrix.diagonal()
        self.diagonal = np.maximum(diagonal, 1e-12 * rough_diagonal(data, point) + 1e-300)
        self.bound = 1.0  # on the largest eigenvalue after scaling by the diagonal
        self.damping = 0.0  # of Newton steps, as a share of the diagonal
        self.products = 0  # with X
        self.is_hard = data.size < 100  # unaided conjugate gradients lose to a factorization
        self.factor = self.order = np.zeros(0, int)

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
            expected, curvature = move @ image, move @ change
            if 0.1 * expected < curvature < 10 * expected:
                sides = np.array([change, image])
                self.matrix = self.matrix + sides.T / [curvature, -expected] @ sides

    def minimize(
        self,
        penalty: KinkedPenalty,
        theta: Array,
        gradient: Array,
        allowed: Array,
        rounds: int = 60,
    ) -> Array:
        """A theta at which none of the model's violations is more than `allowed`."""

        def excess() -> Array:
            return penalty.violation(theta, gradient, penalty.terms(theta)) > allowed

        # Far from the answer, proximal steps that cost as much as one solve save several.
        size, is_stack = self.data.size, theta.ndim > 1
        patient = 3 if self.matrix is None else min(30, (6 if is_stack else 2) + size // 16)
        is_far = (
            is_stack
            or self.matrix is None
            or not theta[1:].any()
            or (size >= 64 and excess()[theta == 0].sum() > size / 12)
        )
        count = max(patient, 4) if is_far else 1
        for attempt in range(rounds):
            theta, gradient = self._proximal_steps(penalty, theta, gradient, count)
            if count > 1 and not excess().any():
                break
            theta, gradient = self._newton_steps(penalty, theta, gradient, allowed)
            if not excess().any():
                break
            count = min(2 * count + 2, 60) if attempt > 3 else 1 + patient // 4
        return theta

    def _proximal_steps(
        self, penalty: KinkedPenalty, theta: Array, gradient: Array, count: int
    ) -> tuple[Array, Array]:
        """FISTA with restarts. It finds which coefficients are held at a kink."""
        ahead, ahead_gradient, run = theta, gradient, 0
        step = 1 / (self.bound * self.diagonal)
        while True:
            following = penalty.prox(ahead - step * ahead_gradient, step)
            move = following - ahead
            image, scaled = self.multiply(move), move / step
            if (curvature := np.vdot(move, image)) > 1.001 * (limit := np.vdot(move, scaled)):
                self.bound *= 1.2 * curvature / limit
                step = 1 / (self.bound * self.diagonal)
                continue
            following_gradient, count = ahead_gradient + image, count - 1
            if not count:
                return following, following_gradient
            # With a penalty that is not convex, momentum could cycle.
            move = following - theta
            run = run + 1 if penalty.kernels.is_convex and np.vdot(scaled, move) > 0 else 0
            momentum = run / (run + 3)
            ahead = following + momentum * move
            ahead_gradient = following_gradient + momentum * (following_gradient - gradient)
            theta, gradient = following, following_gradient

    def _newton_steps(
        self, penalty: KinkedPenalty, theta: Array, gradient: Array, allowed: Array
    ) -> tuple[Array, Array]:
        """Solve for the free coefficients. Any that cross a kink stop there, and the rest adapt."""
        values, slopes, curvatures = penalty.terms(theta)
        curvatures = curvatures + (self.damping + 1e-13) * self.diagonal
        low, high = penalty.stretch(theta)
        free = (low < high) & self.data.layout.live
        trial, trial_gradient, steps = theta, gradient, []
        for _ in range(8):
            target = -(trial_gradient + slopes) * free
            steps.append(self._solve(penalty, free, curvatures, target, allowed))
            wanted = trial + steps[-1]
            trial = np.minimum(np.maximum(wanted, low), high)
            trial_gradient = gradient + self.multiply(trial - theta)
            if not (stopped := trial != wanted).any():
                break
            free, slopes = free & ~stopped, slopes + curvatures * steps[-1]

        def has_fallen(trial: Array, trial_gradient: Array) -> Array:
            rises = (trial - theta) * (gradient + trial_gradient) / 2 + penalty.terms(trial).values
            return rises.sum(axis=-1, keepdims=True) <= (1 + 8 * EPSILON) * values.sum(
                axis=-1, keepdims=True
            )

        if (is_lower := has_fallen(trial, trial_gradient)).all():
            self.damping = self.damping / 5 if self.damping > 1e-14 else 0.0
            return trial, trial_gradient
        # Too many crossed at once, as dependent columns make them. Damping shortens such steps.
        self.damping = min(max(30 * self.damping, 1e-9), 1.0)
        # As far as the first kink, the first step is sure to go down if it is short enough.
        room = np.where(steps[0] > 0, high, low)
        lengths = np.where(steps[0] != 0, (room - theta) / steps[0], np.inf)
        for share in (1, 0.3, 0.1, 0.03, 0):
            length = share * lengths.min(axis=-1, keepdims=True, initial=1)
            shorter = (
                np.where(lengths <= length, room, theta + length * steps[0]) if share else theta
            )
            trial = np.where(is_lower, trial, shorter)
            trial_gradient = gradient + self.multiply(trial - theta)
            if (is_lower := has_fallen(trial, trial_gradient)).all():
                break
        return trial, trial_gradient

    def _solve(
        self, penalty: KinkedPenalty, free: Array, extra: Array, target: Array, allowed: Array
    ) -> Array:
        """Solve (matrix + diag(extra)) x = target over the free coefficients."""
        matrix, count = self.matrix, np.count_nonzero(free)
        if not penalty.kernels.is_convex and (
            matrix is None or factorize(matrix[free][:, free], extra[free])[1] > 1e12
        ):
            extra = np.maximum(extra, 1e-13 * self.diagonal)
        if matrix is None or free.ndim > 1 or count >= (120 if self.is_hard else 60):
            extra = np.where(free, extra, 0)
            gain = np.maximum(0.3 / (np.abs(target) / allowed).max(axis=-1, initial=1), 1e-4)

            def iterate(precondition: Operator, limit: int) -> tuple[Array, bool]:
                def multiply(vector: Array) -> Array:
                    return (self.multiply(vector) + extra * vector) * free

                return conjugate_gradients(multiply, precondition, target, gain, limit)

            if matrix is None or not self.is_hard:
                inverse = free / (self.diagonal + np.maximum(extra, 0))
                limit = (
                    30
                    if matrix is None
                    else 8 + (free.ndim == 1) * count**3 // (30 * self.data.size**2)
                )
                step, is_solved = iterate(lambda vector: vector * inverse, limit)
                if is_solved or matrix is None:
                    return step
                self.is_hard = True
            for _ in range(2):
                step, is_solved = iterate(self._nested_inverse(matrix, free, extra), 8)
                if is_solved or self.is_fresh:
                    break
                self.order = self.order[:0]
            if is_solved or free.ndim > 1:
                return step
        chosen, step = free.nonzero()[0], np.zeros(len(free))
        part = matrix.take(chosen, 0).take(chosen, 1)
        # The slight ridge lets dependent columns through; their long step ends at a kink.
        part.flat[:: count + 1] += extra[chosen]
        step[chosen] = np.linalg.solve(part, target[chosen])
        return step

    def _nested_inverse(self, matrix: Array, free: Array, extra: Array) -> Operator:
        """Nearly the inverse over each theta's free coefficients, all from one factor.

        The start of an inverse Cholesky factor is that of the matrix's start. So columns go in the
        order in which they come free, and only those that are held again make it inexact.
        """
        stack = np.atleast_2d(free)
        is_used = stack.any(axis=0)
        self.is_fresh = np.count_nonzero(is_used[self.order]) < np.count_nonzero(is_used)
        if self.is_fresh:
            used = is_used.nonzero()[0]
            self.order = order = used[np.argsort(stack.argmax(axis=0)[used], kind="stable")]
            ridge = np.atleast_2d(extra).max(axis=0)[order] + 1e-10 * self.diagonal[order]
            self.factor = np.zeros((len(order), len(matrix)))
            self.factor[:, order] = factorize(matrix.take(order, 0).take(order, 1), ridge)[0]
        factor = self.factor
        is_within = np.logical_or.accumulate(free[..., self.order[::-1]], axis=-1)[..., ::-1]
        return lambda vector: (vector @ factor.T * is_within) @ factor * free
