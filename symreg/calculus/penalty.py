"""The calculus of a penalty: its derivatives, its shape and its proximal step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.calculus.domain import domain_of
from symreg.calculus.joints import Kind
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import tidy
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, POSITIVE, Condition
from symreg.model.model import Model
from symreg.model.ranges import Range
from symreg.model.symbols import Variable, constant, theta
from symreg.model.trees import size, substitute
from symreg.prover import branches, proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.intervals import Point, value_at
from symreg.prover.scope import SCORES, Scope

# The proximal step is the theta that minimizes (theta - target)²/(2·step) + r(theta).
target, step = Variable("_v"), constant("_t")


@dataclass(frozen=True)
class Piece:
    """A stretch of theta where the penalty is one quadratic. An open end is None."""

    low: Expr | None
    high: Expr | None
    slope: Expr
    solution: Expr  # of the optimality condition within the stretch

    def slope_at(self, place: Expr) -> Expr:
        return substitute(self.slope, {theta: place})

    def target_at(self, place: Expr) -> Expr:
        """The target whose solution is `place`."""
        return place + step * self.slope_at(place)

    @property
    def stiffness(self) -> Expr:
        """The cost of the proximal step is convex here if this is positive."""
        return 1 + step * self.slope.diff(theta)


@dataclass(frozen=True, eq=False)
class PenaltyCalculus:
    model: Model
    anywhere: Scope  # without the domain
    value: Expr

    def __post_init__(self) -> None:
        point = next(self.anywhere.points(refuse_if_large(self.value, "penalty").free_symbols))
        for place in (0.0, 0.7, -0.7):
            if not math.isfinite(value_at(self.value, {**point, theta: place})):
                raise InputError(f"the penalty is undefined at theta = {place:g}.")

    @cached_property
    def scope(self) -> Scope:
        base = self.anywhere
        return replace(
            base.given({step: Range(0)}),
            samples={**base.samples, step: (0.5, 0.05, 3.0), target: SCORES},
            domain=domain_of(self.model.penalty_restrictions, base),
        )

    def tidy(self, expression: Expr) -> Expr:
        return tidy(expression, self.scope)

    @cached_property
    def gradient(self) -> Expr:
        return self.tidy(refuse_if_large(derivative(self.value, theta), "penalty"))

    @cached_property
    def hessian(self) -> Expr:
        return self.tidy(refuse_if_large(derivative(self.gradient, theta), "penalty"))

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.value, self.hessian, theta, self.scope, self.model.penalty_parameters)

    @cached_property
    def is_ridge(self) -> bool:
        """Whether the slope is a nonnegative constant times theta."""
        return (
            not self.shape.joints
            and not self.shape.is_restricted
            and not self.hessian.has(theta)
            and self.shape.convexity.always
            and bool(proof.equal(self.gradient, self.hessian * theta, self.scope))
        )

    @cached_property
    def pieces(self) -> list[Piece] | None:
        """The stretches from left to right, or None if the proximal step has no closed form."""
        shape = self.shape
        if size(self.value) > 300 or shape.is_restricted or not shape.is_continuous:
            return None
        if shape.may_have(Kind.UNKNOWN, Kind.CUSP) or any(joint.exists for joint in shape.joints):
            return None
        point = next(self.scope.points(self.value.free_symbols))
        marks = {joint.place: value_at(joint.place, point) for joint in shape.joints}
        if not all(map(math.isfinite, marks.values())) or len(set(marks.values())) < len(marks):
            return None
        places: list[Expr] = sorted(marks, key=marks.__getitem__)
        if not all(
            proof.true(Condition(b - a, NONNEGATIVE), self.scope) for a, b in pairwise(places)
        ):
            return None  # their order may change with lam or a parameter
        outer = sorted(marks.values())
        outer = [min(outer, default=0) - 1, *outer, max(outer, default=0) + 1]
        found: list[Piece] = []
        for (low, high), around in zip(
            pairwise([None, *places, None]), pairwise(outer), strict=True
        ):
            if (piece := self._piece(low, high, {**point, theta: sum(around) / 2})) is None:
                return None
            goes_on = found and found[-1].slope == piece.slope
            found.append(replace(piece, low=found.pop().low) if goes_on else piece)
        return found

    def _piece(self, low: Expr | None, high: Expr | None, point: Point) -> Piece | None:
        def leaf(tree: Expr) -> Expr:
            if not isinstance(tree, fn.Branch):
                return tree
            gap, inclusive, then, otherwise = tree.args
            if not gap.has(theta):
                return fn.Branch(gap, inclusive, leaf(then), leaf(otherwise))
            return leaf(then if value_at(gap, point) > 0 else otherwise)

        tree = attempt(lambda: branches.lift(self.value, self.scope), self.value)
        slope = self.tidy(derivative(leaf(tree), theta))
        curvature = derivative(slope, theta)
        if curvature.has(theta, fn.Branch, fn.Branching):
            return None
        if not proof.equal(slope, self.gradient, self.scope, between(low, theta, high)):
            return None
        offset = substitute(slope, {theta: 0})
        return Piece(low, high, slope, self.tidy((target - step * offset) / (1 + step * curvature)))


def between(low: Expr | None, value: Expr, high: Expr | None) -> Clause:
    gaps = [value - low] if low is not None else []
    return tuple(
        Condition(gap, POSITIVE) for gap in gaps + ([high - value] if high is not None else [])
    )
