"""The penalty on theta, which spares the intercepts."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, Kernel
from symreg.runtime.checks import finite_array
from symreg.runtime.layout import INTERCEPTS


class PenaltyTerms(NamedTuple):
    values: Array
    slopes: Array
    curvatures: Array


class Penalty:
    """No penalty, and what every penalty offers."""

    lam: Any = None  # a number; or a column of them, for a stack of thetas
    strength: float | None = None  # the number
    is_active = is_coercive = False
    is_convex, intercepts = True, INTERCEPTS

    def at(self, lam: Any) -> Self:
        return self

    def for_rows(self, m: float, intercepts: Any = INTERCEPTS) -> Self:
        return self

    def terms(self, theta: Array) -> PenaltyTerms:
        return PenaltyTerms(zeros := np.zeros(theta.shape), zeros, zeros)

    def prox(self, target: Array, step: Array) -> Array:
        return target

    def violations(self, theta: Array, gradient: Array, total: Array) -> Array:
        """How far the penalty's slopes are from cancelling the gradient. `total` is their sum."""
        return np.abs(total)

    def change(self, theta: Array, following: Array) -> Any:
        """The rise from one theta to another. Short moves go by slopes, which keep their digits."""
        before, after, move = self.terms(theta), self.terms(following), following - theta
        by_slopes = move * (before.slopes + after.slopes) / 2
        is_short = np.abs(move) < 1e-6 * np.abs(theta)
        return np.where(is_short, by_slopes, after.values - before.values).sum()

    @property
    def is_steep(self) -> bool:
        """Whether the slope beside a kink is infinite."""
        return not self.is_convex and any((b - a).max() > 1e50 for _, a, b in self.kinks)

    @cached_property
    def kinks(self) -> list[tuple[Array, Array, Array]]:
        """The place, and the slopes left and right of it, of each kink that can hold a theta."""
        return []

    def stretch(self, theta: Array) -> tuple[Array, Array]:
        """The kinks next below and above each coefficient, which are one if it is at a kink."""
        low, high = np.full(theta.shape, -np.inf), np.full(theta.shape, np.inf)
        for place, _, _ in self.kinks:
            low = np.maximum(low, np.where(theta >= place, place, -np.inf))
            high = np.minimum(high, np.where(theta <= place, place, np.inf))
        low[self.intercepts], high[self.intercepts] = -np.inf, np.inf
        return low, high

    def textbook_slopes(self, theta: Array) -> Array:
        return self.terms(theta).slopes

    def descend(self, theta: Array, gradient: Array, rate: float) -> Array:
        """One step of gradient descent."""
        return theta - rate * (gradient + self.terms(theta).slopes)


class PenaltyKernels(NamedTuple):
    """Each acts on single coefficients, and takes λ, m and the `parameters` last."""

    all_terms: Kernel
    proximal: Kernel
    parameters: tuple[float, ...] = ()
    places: Kernel = lambda *_: ()  # where the slope may jump
    is_convex: bool = False
    is_coercive: bool = False  # it grows without bound, and J is convex


class SmoothPenalty(Penalty):
    def __init__(
        self, kernels: PenaltyKernels, lam: Any, m: float = 1.0, intercepts: Any = INTERCEPTS
    ) -> None:
        self.kernels, self.lam, self.m, self.intercepts = kernels, lam, m, intercepts
        self.strength = float(lam) if isinstance(lam, float) else None
        self.arguments, self.is_active = (lam, m, *kernels.parameters), self.strength != 0
        self.is_convex, self.is_coercive = kernels.is_convex, self.is_active and kernels.is_coercive

    def at(self, lam: Any) -> Self:
        return type(self)(self.kernels, lam, self.m, self.intercepts)

    def for_rows(self, m: float, intercepts: Any = INTERCEPTS) -> Self:
        return type(self)(self.kernels, self.lam, m, intercepts)

    def terms(self, theta: Array) -> PenaltyTerms:
        if not self.is_active:
            return super().terms(theta)
        values, slopes, curvatures = self.kernels.all_terms(theta, *self.arguments)
        values[self.intercepts] = slopes[self.intercepts] = curvatures[self.intercepts] = 0
        return PenaltyTerms(values, slopes, curvatures)

    def prox(self, target: Array, step: Array) -> Array:
        result = self.kernels.proximal(target, step, *self.arguments) if self.is_active else +target
        result[self.intercepts] = target[self.intercepts]
        return result

    @np.errstate(all="ignore")
    def prox_of_arguments(self, theta: Any, step: Any, m: float) -> Array:
        arrays = np.broadcast_arrays(finite_array("theta", theta), finite_array("step", step))
        return self.kernels.proximal(*arrays, *self.for_rows(m).arguments)


class KinkedPenalty(SmoothPenalty):
    @cached_property
    def kinks(self) -> list[tuple[Array, Array, Array]]:
        found, zero = [], 0 * np.atleast_1d(self.lam)
        for place in self.kernels.places(zero, *self.arguments) if self.is_active else ():
            sides = place + (4 * EPSILON * np.abs(place) + 1e-300) * np.array([-1, 1])
            slopes = self.kernels.all_terms(sides, *self.arguments)[1]
            if (slopes[..., 0] < slopes[..., 1]).all():
                found.append((place, slopes[..., :1], slopes[..., 1:]))
        return found

    def violations(self, theta: Array, gradient: Array, total: Array) -> Array:
        """It is negative where a kink holds a coefficient with room to spare."""
        result = np.abs(total)
        for place, left, right in self.kinks:
            is_held = theta == place
            is_held[self.intercepts] = False
            np.copyto(result, np.maximum(gradient + left, -right - gradient), where=is_held)
        return result

    def textbook_slopes(self, theta: Array) -> Array:
        """At a kink the derived slope is the right-hand one; the textbook takes the middle."""
        sides = (self.terms(np.nextafter(theta, end)).slopes for end in (-np.inf, np.inf))
        return np.nan_to_num(sum(sides) / 2)

    def descend(self, theta: Array, gradient: Array, rate: float) -> Array:
        return self.prox(theta - rate * gradient, np.array(rate))
