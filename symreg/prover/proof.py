"""Decides claims: by algebra if it can, otherwise by numbers, and otherwise not at all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import ANY, ZERO, Condition, Restriction
from symreg.model.enclosures import Interval, Undefined
from symreg.model.symbols import by_role, symbols_in
from symreg.model.trees import is_undefined, size, substitute
from symreg.prover import algebra, inequalities
from symreg.prover.cases import Clause, describe
from symreg.prover.fuel import Fuel, attempt
from symreg.prover.intervals import Enclosure, agree
from symreg.prover.normal_form import normal
from symreg.prover.region import FUEL, Region, by_cases, domain_cases
from symreg.prover.scope import Scope
from symreg.prover.sign_search import signs_seen
from symreg.prover.signs import Facts
from symreg.prover.witnesses import Witness, Witnesses

CHECK_BITS = 200  # 60 digits, to which the sides of a checked equation agree
WORKING_BITS = 1_000
ENOUGH_POINTS = 8  # in each case of a checked equation


class Status(StrEnum):
    """From the firmest to the weakest."""

    DEFINITION = "definition"
    PROVED = "proved"
    CHECKED = "checked"
    UNKNOWN = "unknown"
    REFUTED = "refuted"


@dataclass(frozen=True)
class Outcome:
    status: Status
    witness: Witness | None = None  # a point that refutes the claim
    difference: Expr | None = None  # between the sides there, simplified
    doubts: tuple[Clause, ...] = ()  # the claim holds outside these cases, if there are any

    def __bool__(self) -> bool:
        return self.status is Status.PROVED


RIGHT = (Status.PROVED, Status.CHECKED)
PROVED, UNKNOWN = Outcome(Status.PROVED), Outcome(Status.UNKNOWN)


def weakest(outcomes: Iterable[Outcome]) -> Outcome:
    """With nothing to prove, nothing is proved."""
    order, found = list(Status), []
    for outcome in outcomes:
        if outcome.status is Status.REFUTED:  # none is weaker, so the rest need not be worked out
            return outcome
        found.append(outcome)
    return max(found, key=lambda o: order.index(o.status), default=Outcome(Status.DEFINITION))


@lru_cache(maxsize=2_000)
def equal(left: Expr, right: Expr, scope: Scope, given: Clause = ()) -> Outcome:
    """Whether the sides agree wherever both have a value, but for isolated values of variables."""
    if not given and _plainly_equal(left, right):
        return PROVED
    left, right = scope.written_out(left), scope.written_out(right)
    if not given and _plainly_equal(left, right):
        return PROVED
    return equal_by_cases(lambda r: (r.resolve(left), r.resolve(right)), left, right, scope, given)


def _plainly_equal(left: Expr, right: Expr) -> bool:
    return not is_undefined(difference := left - right) and algebra.cancels(difference)


def equal_by_cases(
    sides_in: Callable[[Region], tuple[Expr, Expr]],
    left: Expr,
    right: Expr,
    scope: Scope,
    given: Clause = (),
) -> Outcome:
    """As `equal`, where `sides_in` says what the two sides come to in a region."""

    def work(region: Region) -> tuple[Expr, Expr, Expr] | None:
        first, second = sides_in(region)
        if is_undefined(first) or is_undefined(second):
            return None
        return first, second, _simplified(first - second, region)

    def decide(region: Region, sides: tuple[Expr, Expr, Expr]) -> Outcome:
        return PROVED if sides[2] == 0 else _by_numbers(region, *sides, by_role(left, right))

    def fallback(region: Region) -> Outcome:
        found = _by_numbers(region, left, right, left - right, [])
        return found if found.status is Status.REFUTED else UNKNOWN

    return _over_cases(scope, given, True, work, decide, fallback)


@lru_cache(maxsize=2_000)
def true(claim: Condition, scope: Scope, given: Clause = (), everywhere: bool = False) -> Outcome:
    """Whether it holds wherever it has a value; if `everywhere`, also where branches meet."""
    if not given and (signs := Facts(scope, {}).signs(claim.value)) and signs <= claim.signs:
        return PROVED
    value = scope.written_out(claim.value)

    def work(region: Region) -> Expr | None:
        return None if is_undefined(piece := region.resolve(value)) else piece

    def decide(region: Region, piece: Expr) -> Outcome:
        proved = attempt(lambda: inequalities.proves(Condition(piece, claim.signs), region), False)
        return PROVED if proved else refute(region, piece)

    def refute(region: Region, piece: Expr = value) -> Outcome:
        points, opposite = Witnesses(region, piece, *by_role(value)), ANY - claim.signs
        for point in points:
            enclose = Enclosure.at(point, CHECK_BITS)
            is_false = enclose.satisfies(Condition(piece, opposite)) and _is_certain(enclose(piece))
            if is_false and _is_in_domain(witness := points.completed(point), scope):
                return Outcome(Status.REFUTED, witness, piece)
        return UNKNOWN

    return _over_cases(scope, given, not everywhere, work, decide, refute)


def _over_cases[T](
    scope: Scope,
    given: Clause,
    is_generic: bool,
    work: Callable[[Region], T | None],
    decide: Callable[[Region, T], Outcome],
    fallback: Callable[[Region], Outcome],
) -> Outcome:
    """The weakest outcome among the cases. `fallback` gets the whole if they are too many."""
    conditions = (condition.map(scope.written_out) for condition in given)
    whole = attempt(lambda: Region(scope).assuming(*conditions), None)
    if whole is None:
        return UNKNOWN
    whole = replace(whole, is_generic=is_generic, conditions=())
    parts = attempt(lambda: list(domain_cases(whole, work)), None)
    if parts is None and scope.domain:  # what holds without the domain holds in it
        parts = attempt(lambda: list(by_cases(replace(whole, fuel=Fuel(FUEL)), work)), None)
    if parts is None:
        return fallback(whole)
    cases = [(region, found) for region, found in parts if found is not None]
    outcomes = [decide(region, found) for region, found in cases]
    outcome = weakest(outcomes) if outcomes else UNKNOWN
    sides: dict[bool, list[Clause]] = {True: [], False: []}
    for (region, _), each in zip(cases, outcomes, strict=True):
        sides[each.status in RIGHT].append(region.conditions)
    if sides[True] and sides[False]:
        return replace(outcome, doubts=describe(sides[False], sides[True], scope))
    return outcome


def _simplified(difference: Expr, region: Region) -> Expr:
    """Zero if algebra shows it to be."""
    if algebra.cancels(difference):
        return sp.S.Zero
    if not signs_seen(difference, region.samples[:3]) - ZERO:
        region.fuel.spend(size(difference))
        for _ in range(3):  # a root of a square hides a branch, under which there may be another
            difference = normal(difference, region.facts)
            if not difference.has(fn.Magnitude):
                break
            difference = region.resolve(difference)
    return attempt(lambda: algebra.combine(difference), difference)


def _is_in_domain(point: Witness, scope: Scope) -> bool:
    """A restriction on symbols that the claim does not mention is left to its region."""
    enclose = Enclosure.at(point, CHECK_BITS)
    relevant = (r for r in scope.domain if all(symbols_in(v) <= point.keys() for v in r.values))
    return all(map(enclose.respects, relevant))


def is_broken_at(restriction: Restriction, point: Witness, scope: Scope) -> bool:
    """Whether it is certainly broken at a point of the scope's domain."""
    # Substituting makes an irrational tie exact, as of exp(z) with 3 at z = log 3.
    exact = restriction.map(lambda value: substitute(value, point))
    return Enclosure({}, CHECK_BITS).breaks(exact) and _is_in_domain(point, scope)


def _is_certain(bounds: Interval) -> bool:
    """Whether their sign is beyond any slip in the last place of mpmath's functions."""
    return agree(bounds, 20)


def _by_numbers(
    region: Region, left: Expr, right: Expr, difference: Expr, names: list[Expr]
) -> Outcome:
    points = Witnesses(region, left, right, *names)
    agreeing, best = 0, None
    # A term that is lost in the rounding of the others at every point has not been tested.
    unseen = set(sp.Add.make_args(left - right))
    for point in points:
        enclose = Enclosure.at(point, WORKING_BITS)
        try:
            sides, gap = (enclose(left), enclose(right)), enclose(difference)
            whole = enclose(left - right)
        except Undefined:
            continue
        scale = max((mp.mpf_abs(end) for side in sides for end in side), key=_log2)
        if scale == mp.finf or not _is_in_domain(witness := points.completed(point), region.scope):
            continue
        if _is_certain(gap) and gap[0] != mp.fzero:
            visible = _log2(gap[0]) - _log2(scale)
            if best is None or visible > best[0]:
                best = visible, witness
            if visible > -10:
                break
        elif _width(whole) < max(_log2(scale), 0) - CHECK_BITS:
            agreeing += 1
            unseen -= {t for t in unseen if _log2(enclose(t)[0]) > _width(whole) + CHECK_BITS}
    if best is not None:
        return Outcome(Status.REFUTED, best[1], difference)
    if 0 not in attempt(lambda: region.signs(difference), ZERO):
        return UNKNOWN
    is_enough = agreeing >= (ENOUGH_POINTS if points.names else 1) and points.is_thorough
    return Outcome(Status.CHECKED) if is_enough and not unseen - {0} else UNKNOWN


def _log2(number: tuple[int, int, int, int]) -> float:
    _, mantissa, exponent, bits = number
    if not mantissa:
        return float("-inf" if number == mp.fzero else "inf")
    return float(max(-(10**300), min(10**300, exponent + bits)))


def _width(bounds: Interval) -> float:
    return _log2(mp.mpf_sub(bounds[1], bounds[0], 20))
