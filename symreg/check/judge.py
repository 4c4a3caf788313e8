"""Decides whether a claimed derivative is right, and has a value wherever the true one does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus.domain import domain_of
from symreg.calculus.joints import Kind, behavior_at, joints
from symreg.check.claims import Claim, Part
from symreg.model.conditions import ZERO, Restriction
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable, by_role, symbols_in, varies
from symreg.model.trees import is_undefined, nodes, substitute
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import Fuel, OutOfReach, attempt
from symreg.prover.intervals import number_at
from symreg.prover.proof import PROVED, RIGHT, UNKNOWN, Outcome, Status
from symreg.prover.region import FUEL, Region, by_cases, domain_cases, is_branch
from symreg.prover.witnesses import Witness, Witnesses


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    broken: Restriction | None = None  # the claim has no value where this is
    is_isolated: bool = False  # it is wrong at the witness's value of a variable alone


def judge(claim: Claim, given: Clause = ()) -> Finding:
    scope = claim.scope
    given = tuple(condition.map(scope.written_out) for condition in given)
    value = scope.written_out(claim.value)
    domain = domain_of(claim.restrictions, scope)
    gaps = [Finding(_has_a_value(claim, each, given), each) for each in domain]
    for finding in gaps:
        if finding.outcome.status is Status.REFUTED:
            return finding

    def sides(region: Region) -> tuple[Expr, Expr]:
        return region.resolve(value), claim.truth_in(region)

    outcome = proof.equal_by_cases(sides, value, claim.truth, scope, given)
    if outcome.status not in RIGHT:
        return Finding(outcome)
    for part in claim.parts:
        for variable in dict.fromkeys(axis.variable for axis in part.axes):
            if (point := next(_stray_values(claim, part, variable, given), None)) is not None:
                return Finding(Outcome(Status.REFUTED, point), is_isolated=True)
    return Finding(proof.weakest([outcome, *(finding.outcome for finding in gaps)]))


def _has_a_value(claim: Claim, restriction: Restriction, given: Clause) -> Outcome:
    """Whether the restriction holds wherever the loss and the penalty are smooth."""

    def is_broken(case: Region) -> bool:
        try:
            if not all(map(case.holds, restriction.violation)):
                return False
        except Undefined:
            return False  # an earlier restriction is broken here
        return _is_isolated(case) or not is_undefined(claim.truth_in(case))

    whole, shown = Region(claim.scope).assuming(*given), claim.written_out(claim.shown)
    if whole is None:
        return PROVED
    try:
        cases = [case for case, broken in domain_cases(whole, is_broken) if broken]
    except OutOfReach:
        afresh = replace(whole, fuel=Fuel(FUEL))
        cases = [attempt(partial(afresh.assuming, *restriction.violation), None) or whole]
    # A whole stretch makes a better example than its end.
    for case in sorted(cases, key=lambda case: len(case.solved)):
        points = Witnesses(case, *by_role(claim.truth, claim.written_out(claim.value)))
        for point in map(points.completed, points.typical()):
            if _is_isolated(case) and number_at(shown, point) is None:
                continue  # the derivation's own formula has no value there either
            if not proof.is_broken_at(restriction, point, claim.scope):
                continue
            is_plain = not _is_isolated(case) and number_at(claim.truth, point) is not None
            if is_plain or all(_is_smooth(claim, part, point) for part in claim.parts):
                return Outcome(Status.REFUTED, point)
            if _is_isolated(case):
                break
    return PROVED if all(map(_is_isolated, cases)) else UNKNOWN


def _is_isolated(case: Region) -> bool:
    is_solved = any(isinstance(name, Variable) for name in case.solved)
    return is_solved or any(varies(value) and signs == ZERO for value, signs in case.known.items())


def _stray_values(claim: Claim, part: Part, variable: Expr, given: Clause) -> Iterator[Witness]:
    """Points where the claim, which is right nearby, jumps although the derivative does not."""
    value = claim.written_out(claim.value)
    if not any(is_branch(node) and variable in symbols_in(node) for node in nodes(value)):
        return
    whole = Region(claim.scope).assuming(*given)
    for joint in joints(value, variable, replace(whole, conditions=())) if whole else ():
        for case in joint.cases:
            if case.behavior.kind is Kind.JUMP and case.example is not None:
                point = {**next(claim.scope.exact_points(by_role(claim.truth))), **case.example}
                point[variable] = substitute(joint.place, point)
                # The loss's own cases, differentiated as they stand, may have the same stray value.
                is_stray = number_at(value - claim.truth, point) not in (None, mp.fzero)
                if is_stray and _is_smooth(claim, part, point):
                    yield point


def _is_smooth(claim: Claim, part: Part, point: Witness) -> bool:
    """Whether the true derivative exists at the point."""
    functions = accumulate(part.axes, lambda f, axis: axis.slope_of(f), initial=part.function)
    return all(
        _is_smooth_in(axis.variable, function, claim, point)
        for axis, function in zip(part.axes, functions, strict=False)
    )


def _is_smooth_in(variable: Expr, function: Expr, claim: Claim, point: Witness) -> bool:
    if (place := point.get(variable)) is None:
        return True
    others = {name: value for name, value in point.items() if name != variable}
    domain = tuple(r.map(lambda value: substitute(value, others)) for r in claim.scope.domain)
    region = Region(replace(claim.scope, domain=domain))
    behavior = partial(behavior_at, substitute(function, others), variable, place)
    try:
        return all(found.kind is Kind.SMOOTH for _, found in by_cases(region, behavior))
    except OutOfReach, Undefined:
        return False
