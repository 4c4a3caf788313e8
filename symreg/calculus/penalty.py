"""The calculus of a penalty: its derivatives, its kinks and its proximal step."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from sympy import Expr

from symreg.calculus import algebra, branches, proof, shape
from symreg.calculus.intervals import value_at
from symreg.calculus.row import convexity_of, refuse_if_large
from symreg.calculus.scope import Scope
from symreg.calculus.tidy import tidy
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.model import Model

# The proximal step is the theta that minimizes (theta - target)²/(2·step) + r(theta).
target, step = fn.symbol("_v"), fn.symbol("_t")


@dataclass(frozen=True)
class Piece:
    """A stretch of theta where the penalty is one quadratic. An open end is None."""

    low: Expr | None
    high: Expr | None
    slope: Expr
    solution: Expr  # of the optimality condition within the stretch

    def target_at(self, theta: Expr) -> Expr:
        """The target whose solution is `theta`."""
        return theta + step * fn.substitute(self.slope, {fn.theta: theta})


@dataclass(frozen=True, eq=False)
class PenaltyCalculus:
    model: Model
    scope: Scope
    value: Expr

    def __post_init__(self) -> None:
        point = next(self.scope.points(refuse_if_large(self.value, "penalty").free_symbols))
        for theta in (0.0, 0.7, -0.7):
            if not math.isfinite(value_at(self.value, {**point, fn.theta: theta})):
                raise InputError(f"the penalty is undefined at theta = {theta:g}.")

    @cached_property
    def gradient(self) -> Expr:
        return tidy(refuse_if_large(self.value.diff(fn.theta), "penalty"), self.scope)

    @cached_property
    def hessian(self) -> Expr:
        return tidy(refuse_if_large(self.gradient.diff(fn.theta), "penalty"), self.scope)

    @cached_property
    def joints(self) -> list[shape.Joint]:
        return shape.joints(self.value, fn.theta, self.scope)

    @property
    def kinks(self) -> list[shape.Joint]:
        return [joint for joint in self.joints if joint.is_kink]

    @cached_property
    def convexity(self) -> shape.Convexity:
        return convexity_of(self.value, self.hessian, fn.theta, self.scope, self.model)

    @cached_property
    def is_ridge(self) -> bool:
        """Whether the slope is a nonnegative constant times theta."""
        return (
            not self.joints
            and not self.hessian.has(fn.theta)
            and self.convexity.always
            and proof.is_zero(self.gradient - self.hessian * fn.theta, self.scope)
        )

    @cached_property
    def pieces(self) -> list[Piece] | None:
        """The stretches from left to right, or None if the proximal step has no closed form."""
        if any(joint.location is None or not joint.continuous for joint in self.joints):
            return None
        if algebra.size(self.value) > 300:
            return None
        point = next(self.scope.points(self.value.free_symbols))
        places = {value_at(joint.location, point): joint.location for joint in self.joints}
        if not all(map(math.isfinite, places)):
            return None
        marks = sorted(places)
        ends: list[Expr] = [None, *(places[mark] for mark in marks), None]
        others = {joint.location for joint in self.joints} - set(ends)
        if others or any(self.scope.sign(b - a) <= 0 for a, b in pairwise(ends[1:-1])):
            return None  # their order may change with lam or a parameter
        outer = [min(marks, default=0) - 1, *marks, max(marks, default=0) + 1]
        found = []
        for (low, high), around in zip(pairwise(ends), pairwise(outer), strict=True):
            leaf = self._leaf_at({**point, fn.theta: sum(around) / 2})
            slope = tidy(leaf.diff(fn.theta), self.scope)
            curvature = slope.diff(fn.theta)
            if curvature.has(fn.theta, fn.Branch, fn.Branching):
                return None
            offset = fn.substitute(slope, {fn.theta: 0})
            solution = tidy((target - step * offset) / (1 + step * curvature), self.scope)
            found.append(Piece(low, high, slope, solution))
        return found

    def _leaf_at(self, point: dict[Expr, float]) -> Expr:
        def choose(tree: Expr) -> Expr:
            if not isinstance(tree, fn.Branch):
                return tree
            gap, inclusive, then, otherwise = tree.args
            if not gap.has(fn.theta):
                return fn.Branch(gap, inclusive, choose(then), choose(otherwise))
            return choose(then if value_at(gap, point) > 0 else otherwise)

        return choose(branches.lift(self.value, self.scope))

    def one_sided_slopes(self, location: Expr) -> tuple[Expr, Expr] | None:
        """The slope just left and just right of a joint."""
        for left, right in pairwise(self.pieces or []):
            if left.high == location:
                at = {fn.theta: location}
                return fn.substitute(left.slope, at), fn.substitute(right.slope, at)
        return None
