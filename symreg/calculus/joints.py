"""The places where a function may stop being smooth, and what it does at each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

import sympy as sp
from sympy import Expr

from symreg.calculus.domain import is_interval, unconditional
from symreg.model.conditions import ZERO, Condition
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbols_in
from symreg.model.trees import is_undefined, nodes, substitute
from symreg.prover import branches
from symreg.prover.cases import Clause
from symreg.prover.fuel import OutOfReach
from symreg.prover.limits import INFINITE, Approach
from symreg.prover.region import Region, by_cases, respects, singular_base
from symreg.prover.roots import zeros
from symreg.prover.witnesses import Witness, Witnesses


class Kind(StrEnum):
    SMOOTH = "smooth"  # the value and the slope are both continuous
    EDGE = "edge"  # the domain is on one side at most
    KINK = "kink"  # the slope jumps up
    CONCAVE_KINK = "concave kink"  # the slope jumps down
    CUSP = "cusp"  # the slope is infinite
    JUMP = "jump"
    POLE = "pole"
    HOLE = "hole"  # there is no value, but the same finite limit on both sides
    UNKNOWN = "unknown"


KINKS = (Kind.KINK, Kind.CONCAVE_KINK, Kind.CUSP)
BREAKS = (Kind.JUMP, Kind.POLE)


@dataclass(frozen=True)
class Behavior:
    kind: Kind
    slopes: tuple[Expr, Expr] | None = None  # on the left and on the right, if both are finite


@dataclass(frozen=True)
class Case:
    when: Clause
    behavior: Behavior
    example: Witness | None = None  # without one, the case may be empty


@dataclass(frozen=True)
class Joint:
    place: Expr | None  # None if it has no closed form
    exists: Clause = ()  # when the place is real
    cases: tuple[Case, ...] = (Case((), Behavior(Kind.UNKNOWN)),)  # they cover all of that
    equation: Expr | None = None  # it is zero at a place that has no closed form

    def may_be(self, *kinds: Kind) -> bool:
        return any(case.behavior.kind in kinds for case in self.cases)


def joints(function: Expr, variable: Expr, region: Region) -> list[Joint]:
    """Between these, the function is smooth wherever it has a value."""
    found: dict[tuple[Expr, Clause], Joint] = {}
    unsolved = []
    try:
        suspects = dict.fromkeys(_suspects(region.reduce(function), variable, region))
    except OutOfReach:
        return [Joint(None)]
    for suspect in suspects:
        try:
            solved = list(by_cases(region, partial(zeros, suspect, variable)))
        except OutOfReach, Undefined:
            unsolved.append(Joint(None, equation=suspect))
            continue
        for case, places in solved:
            for place in places:
                if (place, ()) not in found and (place, case.conditions) not in found:
                    found[place, case.conditions] = _joint(function, variable, place, case)
    widest = (each for each in found.values() if not each.exists or (each.place, ()) not in found)
    return [*widest, *unsolved]


def _suspects(function: Expr, variable: Expr, region: Region) -> Iterator[Expr]:
    """Expressions whose zeros include every joint."""
    scope = region.scope
    # The domain leaves these zeros out. Unless it is one interval, they may lie in its midst.
    musts = [each.must for each in scope.domain if 0 not in each.must.signs]
    holes = [] if is_interval(variable, region) else [region.reduce(must.value) for must in musts]
    inside = region.assuming(*unconditional(scope.domain)) or region
    for whole in (function, *holes):
        for case in scope.label_cases(whole):
            for conditions, leaf in branches.pieces(branches.lift(case, scope)):
                piece = inside.assuming(*(_strict(c, variable) for c in conditions))
                gaps = [condition.value for condition in conditions]
                parts = [(gap, inside) for gap in gaps] + [(leaf, region)] * (whole in holes)
                parts += [(base, inside) for base in _singular_parts(*gaps)]
                parts += [(base, piece) for base in _singular_parts(leaf) if piece]
                for part, where in parts:
                    if variable in symbols_in(part) and 0 in where.signs(part):
                        yield part


def _strict(condition: Condition, variable: Expr) -> Condition:
    moves = variable in symbols_in(condition.value)
    return Condition(condition.value, condition.signs - ZERO) if moves else condition


def _singular_parts(*expressions: Expr) -> Iterator[Expr]:
    for node in nodes(*expressions):
        if (base := singular_base(node)) is not None:
            yield base
            if node.is_Pow and not base.is_positive:  # 0**x jumps at x = 0
                yield node.exp


def _joint(function: Expr, variable: Expr, place: Expr, region: Region) -> Joint:
    def examine(case: Region) -> Behavior:
        try:
            return behavior_at(function, variable, place, case)
        except OutOfReach, Undefined:
            return Behavior(Kind.UNKNOWN)

    def example(case: Region, behavior: Behavior) -> Witness | None:
        if behavior.kind in (Kind.SMOOTH, Kind.EDGE, Kind.UNKNOWN):
            return None
        points = Witnesses(case, place, *sorted(symbols_in(function) - {variable}, key=str))
        return next(map(points.completed, points.typical()), None)

    try:
        cases = list(by_cases(replace(region, conditions=()), examine))
    except OutOfReach:
        return Joint(place, region.conditions)
    found = (Case(case.conditions, behavior, example(case, behavior)) for case, behavior in cases)
    return Joint(place, region.conditions, tuple(found))


def behavior_at(function: Expr, variable: Expr, place: Expr, region: Region) -> Behavior:
    def at_place(expression: Expr) -> Expr:
        return substitute(region.reduce(expression), {variable: region.reduce(place)})

    domain = region.scope.domain
    both = [Approach(variable, place, side, region) for side in (-1, 1)]
    if not (sides := [side for side in both if respects(domain, side.holds)]):
        return Behavior(Kind.EDGE)
    has_value = respects(domain, lambda condition: region.holds(condition.map(at_place)))
    if len(sides) == 1 and not has_value:
        return Behavior(Kind.EDGE)
    values = [side.limit(function) for side in sides]
    if any(value in INFINITE for value in values):
        return Behavior(Kind.POLE)
    values += [region.resolve(at_place(function))] if has_value else []
    if is_undefined(values[-1]):
        raise Undefined
    if not all(region.holds(Condition(value - values[0], ZERO)) for value in values[1:]):
        return Behavior(Kind.JUMP)
    if len(sides) == 1 or not has_value:
        return Behavior(Kind.EDGE if has_value else Kind.HOLE)
    left, right = (side.slope(function) for side in sides)
    if left in INFINITE or right in INFINITE:
        return Behavior(Kind.CUSP)
    kinds = {1: Kind.KINK, 0: Kind.SMOOTH, -1: Kind.CONCAVE_KINK}
    return Behavior(kinds[region.sign(sp.Add(right, -left))], (left, right))
