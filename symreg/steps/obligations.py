"""What a printed line claims, conditions included, and whether that is so."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import POSITIVE, RELATIONS, ZERO, Condition, Signs, flipped
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbols_in
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.intervals import Enclosure
from symreg.prover.proof import PROVED, UNKNOWN, Outcome, Status
from symreg.prover.region import Region, by_cases
from symreg.prover.scope import Scope
from symreg.steps.meaning import Frame, NoValue
from symreg.steps.terms import Cases, Equation, Implicit, Term

REFUTED = Outcome(Status.REFUTED)
_SIGNS = {**RELATIONS, ":=": ZERO, "≈": ZERO}


def outcomes(line: Equation, frame: Frame) -> Iterator[Outcome | None]:
    """One for each obligation, and None for each link that only introduces notation."""
    frame = line.frame or frame
    try:
        given = clause_of(line.when, frame)
        if line.imbalance is not None:
            left, right = map(frame.value, line.sides)
            yield from _of_values(left - right, ZERO, line.imbalance, frame, given)
        elif "≈" in line.relations and not isinstance(line.sides[0], Implicit):
            yield from _at_a_point(line, frame)
        else:
            for (left, right), relation in zip(pairwise(line.sides), line.relations, strict=True):
                yield from _of_link(left, _SIGNS[relation], right, frame, given)
        if line.only_then:
            claims = clause_of((replace(line, when=()),), frame)
            yield from (proof.true(each, frame.scope, claims, everywhere=True) for each in given)
    except sp.ShapeError:
        yield REFUTED


def clause_of(lines: tuple[Equation, ...], frame: Frame) -> Clause:
    return tuple(
        Condition(frame.value(left) - frame.value(right), RELATIONS[relation])
        for line in lines
        for (left, right), relation in zip(pairwise(line.sides), line.relations, strict=True)
    )


def _of_link(
    left: Term, signs: Signs, right: Term, frame: Frame, given: Clause
) -> Iterator[Outcome | None]:
    if isinstance(right, Cases):
        clauses = [clause_of(when, frame) for _, when in right.rows]
        for (value, _), clause in zip(right.rows, clauses, strict=True):
            yield from _of_link(left, signs, value, frame, given + clause)
        yield _cover(clauses, frame.scope, given, right.is_open)
        return
    if isinstance(right, Implicit):
        left, signs, right = right, flipped(signs), left
    try:
        if isinstance(left, Implicit):
            at = left.argument
            place = () if at is None else (Condition(at[0] - frame.value(at[1]), ZERO),)
            yield left.test(frame.value(right), signs, place + given)
        else:
            values = frame.value(left), frame.value(right)
            yield from _of_values(values[0], signs, values[1], frame, given)
    except NoValue:
        yield None


def _of_values(
    left: Expr, signs: Signs, right: Expr, frame: Frame, given: Clause
) -> Iterator[Outcome]:
    if left.is_Matrix or right.is_Matrix:
        left, right = (0 * b if a == 0 else a for a, b in ((left, right), (right, left)))
        if not (left.is_Matrix and right.is_Matrix and left.shape == right.shape):
            raise sp.ShapeError
        for a, b in zip(left, right, strict=True):
            yield from _of_values(a, signs, b, frame, given)
    elif signs == ZERO:
        yield frame.equal(left, right, given)
    else:
        yield frame.true(Condition(left - right, signs), given)


def _cover(clauses: list[Clause], scope: Scope, given: Clause, is_open: bool) -> Outcome:
    """Whether one of the clauses holds at every point."""

    def search() -> Outcome:
        if (whole := Region(scope).assuming(*given)) is None:
            return UNKNOWN
        whole = replace(whole, is_generic=is_open)
        cases = by_cases(whole, lambda case: any(all(map(case.holds, c)) for c in clauses))
        return PROVED if all(is_covered for _, is_covered in cases) else UNKNOWN

    try:
        return attempt(search, UNKNOWN)
    except Undefined:
        return UNKNOWN


def _at_a_point(line: Equation, frame: Frame) -> Iterator[Outcome]:
    """The line's conditions give each symbol a value, so interval arithmetic settles it."""
    point = {frame.value(at.sides[0]): frame.value(at.sides[1]) for at in line.when}
    values = [frame.scope.written_out(frame.value(side)) for side in line.sides]
    is_pinned = all(symbols_in(value) <= point.keys() for value in values)
    if any(at.relations != ("=",) for at in line.when) or not is_pinned:
        yield UNKNOWN
        return
    enclose = Enclosure.at(point, proof.WORKING_BITS)
    for (left, right), relation in zip(pairwise(values), line.relations, strict=True):
        claim = Condition(left - right, RELATIONS.get(relation, ZERO))
        if relation == "≈" and right != 0:  # to the six digits that are shown
            claim = Condition(sp.Rational(1, 10**5) - fn.Magnitude(left / right - 1), POSITIVE)
        is_false = enclose.satisfies(claim.negation)
        yield PROVED if enclose.satisfies(claim) else REFUTED if is_false else UNKNOWN
