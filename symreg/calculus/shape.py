"""The shape of a function of one variable: its joints, its continuity and its convexity."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus import domain
from symreg.calculus.joints import BREAKS, KINKS, Joint, Kind, joints
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, ZERO, Condition
from symreg.model.enclosures import Undefined
from symreg.model.parameter import Parameter
from symreg.model.symbols import constant, symbol_of, symbols_in
from symreg.model.trees import nodes, substitute
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import OutOfReach, attempt
from symreg.prover.intervals import Enclosure, decimal, number_at, value_at
from symreg.prover.limits import INFINITE, Approach
from symreg.prover.proof import CHECK_BITS, Status
from symreg.prover.region import Region, by_cases, is_branch, respects
from symreg.prover.scope import SCORES, Scope
from symreg.prover.witnesses import Witness, Witnesses

reach = constant("_reach")  # from the middle of a chord to its ends


@dataclass(frozen=True)
class Refutation:
    """Evidence against convexity. With no `scores`, the curvature is negative at the point."""

    point: Witness
    cause: Kind | None = None  # what the function does at the point; a hole is a gap in its domain
    scores: tuple[Expr, ...] = ()  # three values of the variable, from left to right


@dataclass(frozen=True)
class Convexity:
    status: Status  # proved, refuted or unknown
    given: Clause = ()  # the parameters' defaults, if the verdict is for them alone
    refutation: Refutation | None = None

    @property
    def is_proved(self) -> bool:
        return self.status is Status.PROVED

    @property
    def always(self) -> bool:
        return self.is_proved and not self.given


def default_conditions(parameters: tuple[Parameter, ...]) -> Clause:
    return tuple(Condition(symbol_of(p) - decimal(p.default), ZERO) for p in parameters)


@dataclass(frozen=True, eq=False)
class Shape:
    function: Expr
    curvature: Expr  # its second derivative, between the joints
    variable: Expr
    scope: Scope  # with the function's domain
    parameters: tuple[Parameter, ...]
    given: Clause = ()

    def region(self) -> Region:
        whole = Region(self.scope)
        return replace(whole.assuming(*self.given) or whole, conditions=())

    @cached_property
    def at_defaults(self) -> Shape:
        given = default_conditions(self.parameters)
        return replace(self, parameters=(), given=given) if given else self

    @cached_property
    def joints(self) -> list[Joint]:
        return joints(self.function, self.variable, self.region())

    def may_have(self, *kinds: Kind) -> bool:
        return any(joint.may_be(*kinds) for joint in self.joints)

    @property
    def is_smooth(self) -> bool:
        """Whether the slope is proved continuous wherever the function has a value."""
        return not self.may_have(*KINKS, Kind.JUMP, Kind.UNKNOWN)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether it is proved to have no jump and no pole."""
        if self.may_have(*BREAKS):
            return False
        moving = (n for n in nodes(self.function) if is_branch(n) or n.is_Pow)
        may_jump = any(
            self.variable in symbols_in(node.exp if node.is_Pow else node.args[0])
            for node in moving
            if isinstance(node, fn.Branch | fn.Sign | sp.Pow)
        )
        return not self.may_have(Kind.UNKNOWN) or not (may_jump or self.is_restricted)

    @cached_property
    def is_steep(self) -> bool:
        """Whether the curvature may grow faster than 1/√distance near a joint, as |r|**1.2's does.

        An average of such curvatures over rows has no finite variance.
        """
        curvature = self.scope.written_out(self.curvature)

        def is_steep_at(place: Expr, side: int, case: Region) -> bool:
            approach = Approach(self.variable, place, side, case)
            weighed = curvature**2 * (self.variable - place)
            return (
                respects(self.scope.domain, approach.holds) and approach.limit(weighed) in INFINITE
            )

        try:
            return any(
                steep
                for joint in self.joints
                if joint.may_be(Kind.SMOOTH) and (region := self.region().assuming(*joint.exists))
                for side in (1, -1)
                for _, steep in by_cases(region, partial(is_steep_at, joint.place, side))
            )
        except OutOfReach, Undefined:
            return True

    @property
    def is_restricted(self) -> bool:
        return domain.limits_variables(self.scope.domain)

    @cached_property
    def convexity(self) -> Convexity:
        """A proof over the parameters' ranges or, failing that, the verdict at their defaults."""
        curves_up = partial(
            proof.true, Condition(self.curvature, NONNEGATIVE), self.scope, self.given
        )
        is_joined = all(
            case.behavior.kind in (Kind.SMOOTH, Kind.EDGE, Kind.KINK)
            for joint in self.joints
            for case in joint.cases
        )
        is_interval = partial(domain.is_interval, self.variable, self.region())
        if is_joined and attempt(is_interval, False) and curves_up():
            return Convexity(Status.PROVED, self.given)
        if self.parameters:
            return self.at_defaults.convexity
        refutation = next(self._refutations(curves_up().witness), None)
        return Convexity(Status.REFUTED if refutation else Status.UNKNOWN, self.given, refutation)

    def _refutations(self, dip: Witness | None) -> Iterator[Refutation]:
        yield from self._at_joints(*BREAKS)
        if dip is not None and number_at(self.scope.written_out(self.curvature), dip) is not None:
            # The curvature may be the same for every value of the variable.
            points = ({self.variable: decimal(score), **dip} for score in SCORES)
            yield Refutation(next(filter(self.has_value, points), dip))
        yield from self._at_joints(Kind.CONCAVE_KINK, Kind.CUSP)
        with suppress(OutOfReach):
            yield from self._gap()

    def _at_joints(self, *kinds: Kind) -> Iterator[Refutation]:
        """Three evenly spaced points, of which the middle one lies above the others' chord."""
        for joint in self.joints:
            for case in joint.cases:
                if case.behavior.kind not in kinds or case.example is None:
                    continue
                place = substitute(joint.place, case.example)
                near = place if place.is_Rational else decimal(value_at(place, {}))
                for digits in (1, 3, 6, 12) if near.is_Rational else ():
                    step = sp.Rational(1, 10**digits)
                    rounded = near if place.is_Rational else (near * 10 / step).round() * step / 10
                    for shift, width in product((0, 1, -1), (step, 2 * step, 10 * step, 1)):
                        middle = rounded + shift * step
                        scores = middle - width, middle, middle + width
                        if self._bulges(case.example, scores):
                            point = {**case.example, self.variable: place}
                            yield Refutation(point, case.behavior.kind, scores)

    @cached_property
    def second_difference(self) -> Expr:
        """It is negative where the function lies above the middle of a chord."""
        x = self.variable
        left, right = (substitute(self.function, {x: x + side * reach}) for side in (-1, 1))
        return left - 2 * self.function + right

    def _bulges(self, point: Witness, scores: tuple[Expr, ...]) -> bool:
        if not all(self.has_value({**point, self.variable: score}) for score in scores):
            return False
        _, middle, right = scores
        number = number_at(
            self.second_difference, {**point, self.variable: middle, reach: right - middle}
        )
        return number is not None and mp.mpf_sign(number) < 0

    def has_value(self, point: Witness) -> bool:
        return all(map(Enclosure.at(point, CHECK_BITS).respects, self.scope.domain))

    def has_no_value(self, point: Witness) -> bool:
        return any(map(Enclosure.at(point, CHECK_BITS).breaks, self.scope.domain))

    def _gap(self) -> Iterator[Refutation]:
        """A stretch with no value, between two points that have one."""
        if not self.is_restricted:
            return
        values = [value for restriction in self.scope.domain for value in restriction.values]
        points = Witnesses(self.region(), self.function, *(fn.Magnitude(v) for v in values))
        for start in list(points.typical())[:5]:
            scores: list[Expr] = []
            for score in sorted(points.along(self.variable, start)):
                point = points.completed({**start, self.variable: score})
                is_wanted = self.has_no_value if len(scores) == 1 else self.has_value
                scores += [score] * is_wanted(point)
                if len(scores) == 3:
                    yield Refutation({**point, self.variable: scores[1]}, Kind.HOLE, tuple(scores))
                    return
