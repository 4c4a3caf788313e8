"""The shape of a function of one variable: its kinks, its convexity and its largest curvature."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Literal

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra, branches, proof
from symreg.calculus.intervals import Point, value_at
from symreg.calculus.roots import roots
from symreg.calculus.scope import Scope
from symreg.calculus.tidy import tidy
from symreg.calculus.work import bounded
from symreg.model import functions as fn
from symreg.model.domains import NONNEGATIVE


@dataclass(frozen=True)
class Joint:
    """A place where two pieces meet."""

    location: Expr | None  # None if it has no closed form
    continuous: bool
    jump: Expr  # of the slope, from left to right

    @property
    def is_kink(self) -> bool:
        return bool(self.jump != 0) or not self.continuous


@dataclass(frozen=True)
class Convexity:
    verdict: Literal["proved", "refuted", "unknown"]
    point: Point | None = None  # where it is refuted
    curvature: float | None = None  # there; None if a kink or a step refutes it
    at_defaults: bool = False  # the verdict is for the parameters' default values only

    @property
    def always(self) -> bool:
        return self.verdict == "proved" and not self.at_defaults


@lru_cache(maxsize=100)
def joints(function: Expr, variable: Expr, scope: Scope) -> list[Joint]:
    """Every place where two pieces may meet. It errs on the side of listing too many."""
    unknown = [Joint(None, False, sp.nan)]
    if not branches.is_branched(function, variable):
        return []
    return bounded(1_500_000, lambda: _joints(function, variable, scope), unknown)


def _joints(function: Expr, variable: Expr, scope: Scope) -> list[Joint]:
    cases = scope.label_cases(function)
    # With a label of 0 or 1, a jump counts only for the rows that have that label.
    shares = (fn.y, 1 - fn.y) if len(cases) == 2 else (1,)
    found = (
        Joint(joint.location, joint.continuous, joint.jump * share)
        for case, share in zip(cases, shares, strict=True)
        for joint in _joints_of(branches.lift(case, scope), (), variable, scope)
    )
    return list(dict.fromkeys(found))


def _joints_of(
    tree: Expr, outer: tuple[branches.Condition, ...], variable: Expr, scope: Scope
) -> list[Joint]:
    if not isinstance(tree, fn.Branch):
        return []
    gap, inclusive, then, otherwise = tree.args
    found = _joints_of(then, (*outer, (gap, inclusive)), variable, scope)
    found += _joints_of(otherwise, (*outer, (-gap, not inclusive)), variable, scope)
    locations = roots(gap, variable) if gap.has(variable) else []
    if locations is None:
        return [*found, Joint(None, False, sp.nan)]
    for location in locations:

        def at(expression: Expr, location: Expr = location) -> Expr:
            return fn.substitute(expression, {variable: location})

        for (first, above), (second, below) in product(*map(branches.pieces, (then, otherwise))):
            others = {(at(other), closed) for other, closed in (*outer, *first, *second)}
            if any(
                _is_negative(g, scope) or (g != 0 and (-g, not closed) in others)
                for g, closed in others
            ):
                continue
            step = at(above - below)
            continuous = not proof.counterexample(step, sp.S.Zero, scope)
            jump = at(_merged_slope(above - below, variable))
            if jump.has(sp.nan, sp.zoo):  # a cusp, where the slope is infinite
                jump = sp.nan
            elif proof.is_zero(jump, scope):
                jump = sp.S.Zero
            slope = at(gap.diff(variable))
            direction = scope.sign(slope) or fn.Sign(slope)
            found.append(Joint(location, continuous, jump * direction))
    return found


def _merged_slope(expression: Expr, variable: Expr) -> Expr:
    """The derivative with x**p/x written as one power, which has a value at zero."""
    terms = sp.Add.make_args(expression.diff(variable))
    return sp.Add(*(algebra.join(*algebra.split(term)) for term in terms))


def _is_negative(expression: Expr, scope: Scope) -> bool:
    return expression != 0 and scope.sign(expression) < 0 and not proof.is_zero(expression, scope)


def convexity(function: Expr, curvature: Expr, variable: Expr, scope: Scope) -> Convexity:
    """Convex means no negative curvature within the pieces, and no fall in slope between them."""
    written = scope.in_z(curvature)
    points = scope.points(written.free_symbols | {variable}, count=26)
    dips = [(value, point) for point in points if (value := value_at(written, point)) < 0]
    if dips:  # a moderate value makes the clearest witness
        value, point = min(dips, key=lambda dip: abs(math.log10(-dip[0])) // 2)
        return Convexity("refuted", point, value)
    meeting = joints(function, variable, scope)
    for location in dict.fromkeys(
        j.location for j in meeting if j.is_kink and j.location is not None
    ):
        for point in scope.points(function.free_symbols, count=4):
            place = value_at(location, point)
            if not math.isfinite(place):
                continue
            near = [
                value_at(function, {**point, variable: place + k * 1e-5 * (1 + abs(place))})
                for k in range(-2, 3)
            ]
            if any(
                a + c - 2 * b < -1e-12 * (1 + abs(b))
                for a, b, c in zip(near, near[1:], near[2:], strict=False)
            ):
                return Convexity("refuted", {**point, variable: place})
    joined = all(joint.continuous and scope.sign(joint.jump) > 0 for joint in meeting)
    return Convexity("proved" if joined and nonnegative(curvature, variable, scope) else "unknown")


def nonnegative(expression: Expr, variable: Expr, scope: Scope) -> bool:
    def attempt() -> bool:
        return scope.sign(expression) > 0 or all(
            _piece_is_nonnegative(piece, conditions, variable, scope)
            for case in scope.label_cases(scope.in_z(expression))
            for conditions, piece in branches.pieces(branches.lift(case, scope))
        )

    return bounded(1_500_000, attempt, False)


def _piece_is_nonnegative(
    piece: Expr, conditions: tuple[branches.Condition, ...], variable: Expr, scope: Scope
) -> bool:
    if scope.sign(piece) > 0:
        return True
    distance = fn.symbol("_distance")
    for gap, _ in conditions:
        places = roots(gap - distance, variable) if gap.has(variable) else None
        inside = scope.given(distance, NONNEGATIVE)
        if places and all(inside.sign(fn.substitute(piece, {variable: p})) > 0 for p in places):
            return True
    sign = 1
    for factor in sp.Mul.make_args(algebra.factored(proof.normal(piece, scope))):
        base, exponent = factor.as_base_exp()
        if exponent.is_Integer and exponent % 2:
            sign *= scope.sign(base) or _sign_from_slope(base, variable, scope, depth=2)
    return sign > 0


def _sign_from_slope(expression: Expr, variable: Expr, scope: Scope, depth: int) -> int:
    """A monotone function that starts from zero keeps one sign."""
    if not depth or algebra.size(expression) > 80:
        return 0
    terms = sp.Add.make_args(expression)
    growths = {sp.Mul(*(f for f in sp.Mul.make_args(t) if isinstance(f, sp.exp))) for t in terms}
    for growth in sorted(growths, key=sp.default_sort_key):
        scaled = algebra.expanded(expression / growth)
        slope = algebra.combine(scaled.diff(variable))
        direction = scope.sign(slope) or _sign_from_slope(slope, variable, scope, depth - 1)
        for end in (-1, 1) if direction else ():
            if _vanishes(scaled, variable, end, scope):
                return -end * direction
    return 0


def _vanishes(expression: Expr, variable: Expr, end: int, scope: Scope) -> bool:
    point = next(scope.points(expression.free_symbols))
    if not abs(value_at(expression, {**point, variable: 40.0 * end})) < 1e-3:
        return False
    positive = {n: sp.Dummy(positive=True) for n in point if scope.plain_sign(n) > 0}
    written = fn.standard(expression).xreplace(positive)
    try:
        return bool(sp.limit(written, variable, end * sp.oo) == 0)
    except (NotImplementedError, ValueError, TypeError):
        return False


def curvature_bound(curvature: Expr, scope: Scope) -> Expr | None:
    """The largest value of a loss's curvature, if one is found and proved to be the largest."""
    return bounded(400_000, lambda: _largest(curvature, scope), None)


def _largest(curvature: Expr, scope: Scope) -> Expr | None:
    leaves = [leaf for _, leaf in branches.pieces(curvature)]
    candidates = []
    for leaf in (case for piece in leaves for case in scope.label_cases(piece)):
        names = [name for name in branches.VARIABLES if leaf.has(name)]
        if not names:
            candidates.append(leaf)
        elif len(names) == 1 and algebra.size(leaf) < 40:
            peaks = [] if names == [fn.h] else [sp.S.Zero]
            if not branches.is_branched(leaf, names[0]):
                peaks += roots(leaf.diff(names[0]), names[0]) or []
            candidates += [fn.substitute(algebra.elementary(leaf), {names[0]: p}) for p in peaks]
    candidates = [c for c in dict.fromkeys(candidates) if not c.has(sp.zoo, sp.nan, sp.I)]
    for candidate in candidates:
        margins = (case for leaf in leaves for case in scope.label_cases(candidate - leaf))
        if all(scope.sign(margin) > 0 or _is_below(margin, scope) for margin in margins):
            return tidy(candidate, scope)
    if len(candidates) == 2 and not any(leaf.has(*branches.VARIABLES) for leaf in leaves):
        return fn.Maximum(*candidates)
    return None


def _is_below(margin: Expr, scope: Scope) -> bool:
    """Try the margin in z, where h can no longer leave its range."""
    return margin.has(fn.h) and scope.sign(scope.in_z(margin)) > 0
