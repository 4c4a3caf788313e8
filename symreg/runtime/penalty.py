"""The penalty on theta, which spares the intercepts."""

from typing import Any, NamedTuple, Self

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Kernel
from symreg.runtime.checks import finite_array
from symreg.runtime.layout import INTERCEPTS


class PenaltyKernels(NamedTuple):
    """Each acts on single coefficients, and takes λ, m and the `parameters` last."""

    all_terms: Kernel
    prox: Kernel
    parameters: tuple[float, ...] = ()
    kinks: Kernel | None = None  # the places where the slope may jump
    is_convex: bool = False
    is_coercive: bool = False  # it grows without bound, and the loss cannot fall faster


class PenaltyTerms(NamedTuple):
    values: Array
    slopes: Array
    curvatures: Array


class Penalty:
    """No penalty, and what every penalty offers."""

    lam: Any = None  # a number; or a column of them, for a stack of thetas
    is_active = False
    is_coercive = False

    def at(self, lam: Any, m: float | None = None) -> Self:
        return self

    def terms(self, theta: Array) -> PenaltyTerms:
        zeros = np.zeros(theta.shape)
        return PenaltyTerms(zeros, zeros, zeros)

    def violations(self, theta: Array, gradient: Array, total: Array) -> Array:
        """How far the penalty's slopes are from cancelling the gradient. `total` is their sum."""
        return np.abs(total)

    def change(self, theta: Array, following: Array) -> Any:
        """The rise from one theta to another. Short moves go by slopes, which keep their digits."""
        before, after, move = self.terms(theta), self.terms(following), following - theta
        by_slopes = move * (before.slopes + after.slopes) / 2
        is_short = np.abs(move) < 1e-6 * np.abs(theta)
        return np.where(is_short, by_slopes, after.values - before.values).sum(axis=-1)

    def textbook_slopes(self, theta: Array) -> Array:
        return self.terms(theta).slopes

    def descend(self, theta: Array, gradient: Array, rate: float) -> Array:
        """One step of gradient descent."""
        return theta - rate * (gradient + self.terms(theta).slopes)


class SmoothPenalty(Penalty):
    def __init__(self, kernels: PenaltyKernels, lam: Any, m: float = 1.0) -> None:
        self.kernels, self.lam, self.m = kernels, lam, m
        self.arguments = lam, m, *kernels.parameters
        self.is_active = bool(lam) if isinstance(lam, float) else True
        self.is_coercive = self.is_active and kernels.is_coercive

    @np.errstate(all="ignore")
    def prox_of_arguments(self, theta: Any, step: Any, m: float) -> Array:
        target, steps = np.broadcast_arrays(
            finite_array("theta", theta), finite_array("step", step)
        )
        return self.kernels.prox(target, steps, self.lam, m, *self.kernels.parameters)

    def at(self, lam: Any, m: float | None = None) -> Self:
        return type(self)(self.kernels, lam, self.m if m is None else m)

    def terms(self, theta: Array) -> PenaltyTerms:
        if not self.is_active:
            return super().terms(theta)
        values, slopes, curvatures = self.kernels.all_terms(theta, *self.arguments)
        values[INTERCEPTS] = slopes[INTERCEPTS] = curvatures[INTERCEPTS] = 0
        return PenaltyTerms(values, slopes, curvatures)

    def prox(self, target: Array, step: Array) -> Array:
        if not self.is_active:
            return target
        result = self.kernels.prox(target, step, *self.arguments)
        result[INTERCEPTS] = target[INTERCEPTS]
        return result


class KinkedPenalty(SmoothPenalty):
    _holding: list[tuple[Array, Array, Array]] | None = None

    @property
    def kinks(self) -> list[tuple[Array, Array, Array]]:
        """The place, and the slopes left and right of it, of each kink that can hold a theta."""
        if self._holding is None:
            assert self.kernels.kinks
            self._holding, zero = [], 0 * np.atleast_1d(self.lam)
            for place in self.kernels.kinks(zero, *self.arguments) if self.is_active else ():
                sides = place + (4 * EPSILON * np.abs(place) + 1e-300) * np.array([-1, 1])
                slopes = self.kernels.all_terms(sides, *self.arguments)[1]
                if (slopes[..., 0] < slopes[..., 1]).all():
                    self._holding.append((place, slopes[..., :1], slopes[..., 1:]))
        return self._holding

    @property
    def is_steep(self) -> bool:
        return not self.kernels.is_convex and any(
            (right - left > 1e50).any() for _, left, right in self.kinks
        )

    def violations(self, theta: Array, gradient: Array, total: Array) -> Array:
        """It is negative where a kink holds a coefficient with room to spare."""
        result = np.abs(total)
        for place, left, right in self.kinks:
            is_held = theta == place
            is_held[INTERCEPTS] = False
            np.copyto(result, np.maximum(gradient + left, -right - gradient), where=is_held)
        return result

    def stretch(self, theta: Array) -> tuple[Array, Array]:
        """The kinks next below and above each coefficient, which are one if it is at a kink."""
        low, high = np.full(theta.shape, -np.inf), np.full(theta.shape, np.inf)
        for place, _, _ in self.kinks:
            low = np.maximum(low, np.where(theta >= place, place, -np.inf))
            high = np.minimum(high, np.where(theta <= place, place, np.inf))
        low[INTERCEPTS], high[INTERCEPTS] = -np.inf, np.inf
        return low, high

    def textbook_slopes(self, theta: Array) -> Array:
        """At a kink the derived slope is the right-hand one; the textbook takes the middle."""
        sides = (self.terms(np.nextafter(theta, end)).slopes for end in (-np.inf, np.inf))
        return np.nan_to_num(sum(sides) / 2)

    def descend(self, theta: Array, gradient: Array, rate: float) -> Array:
        return self.prox(theta - rate * gradient, np.array(rate))
