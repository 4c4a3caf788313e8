"""Decides claims in index notation: proves them for every K, or tests them at a few."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice, product
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.conditions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Condition,
    Restriction,
)
from symreg.model.enclosures import Real
from symreg.model.indexed import DIGITS, TRUE, Holder, free_indices, outer_totals, with_vector
from symreg.model.ranges import Range
from symreg.model.symbols import constant, symbols_in
from symreg.model.trees import is_undefined, nodes, size
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.intervals import Enclosure, agree, number_at
from symreg.prover.normal_form import vanishes
from symreg.prover.proof import PROVED, UNKNOWN, Outcome, Status, weakest
from symreg.prover.region import is_branch
from symreg.prover.scope import Scope
from symreg.prover.signs import Facts
from symreg.prover.sums import Naming, SumForm, for_count, namings
from symreg.prover.witnesses import Witness

COUNTS = (3, 2, 5)  # the numbers of classes at which a claim is tested
MAX_SIZE = 400  # of a claim that is tested at all of them
TRIES = 6  # typical points, before a search by cases


def class_of(index: str) -> Expr:
    """In a witness, the number of the class that an index stands for."""
    return constant(f"_class_{index}")


class _Case(NamedTuple):
    values: tuple[Expr, ...]
    scope: Scope
    classes: Witness  # K, and the class of each index


@dataclass(frozen=True, eq=False)
class ClassProver:
    scope: Scope  # with a range for every entry
    hypothesis: Expr  # hⱼ, in z
    domain: tuple[Restriction, ...] = ()  # for every class k

    def written_out(self, expression: Expr) -> Expr:
        return with_vector(expression, "h", self.hypothesis)

    def equal(self, left: Expr, right: Expr, given: Clause = ()) -> Outcome:
        """As `proof.equal`, whichever classes the indices are. `given` is about parameters."""
        if self.proves_equal(left, right, given):
            return PROVED
        if (found := self.counterexample(Condition(left - right, ZERO), given, TRIES)) is not None:
            return found
        found = self._tested(lambda a, b, scope: proof.equal(a, b, scope, given), left, right)
        return _at_best_checked(found, left - right)

    def proves_equal(self, left: Expr, right: Expr, given: Clause = ()) -> bool:
        return _is_zero(self, left - right, given)

    def true(self, claim: Condition, given: Clause = ()) -> Outcome:
        if self.proves(claim, given):
            return PROVED
        if (found := self.counterexample(claim, given, TRIES)) is not None:
            return found
        found = self._tested(
            lambda value, scope: proof.true(Condition(value, claim.signs), scope, given),
            claim.value,
        )
        return _at_best_checked(found, claim.value)

    def completed(self, point: Witness, *values: Expr) -> Witness:
        """A witness, with a value for all that these need, though it made no difference."""
        point = {class_of(index): sp.S.One for index in free_indices(sp.Tuple(*values))} | point
        names = frozenset().union(*(symbols_in(self._at(value, point)) for value in values))
        return next(self.scope.exact_points(names)) | point

    def _at(self, value: Expr, point: Witness) -> Expr:
        naming = {index: str(point.get(class_of(index), 1)) for index in free_indices(value)}
        return for_count(self.written_out(value), naming, int(point[K]))

    def number_at(self, value: Expr, point: Witness) -> Real | None:
        return number_at(self._at(value, point), self.completed(point, value))

    def proves(self, claim: Condition, given: Clause = ()) -> bool:
        if self._by_terms(claim, given):
            return True
        # Multiplying out would hide the squares.
        parts = claim.value.args if claim.value.is_Add or claim.value.is_Mul else ()
        has_squares = claim.signs == NONNEGATIVE and any(
            p.is_Pow and p.exp == 2 for p in nodes(*parts)
        )
        if has_squares and all(self.proves(Condition(part, NONNEGATIVE), given) for part in parts):
            return True
        return self._by_classes(claim, given)

    def range_of(self, value: Expr, given: Clause = ()) -> Range:
        """Whether it is positive or negative, and whether it is below 1."""

        def end(gap: Expr, place: float, beyond: float) -> tuple[float, bool]:
            if not self.proves(Condition(gap, NONNEGATIVE), given):
                return beyond, False
            return place, not self.proves(Condition(gap, POSITIVE), given)

        low, includes_low = end(value, 0, -float("inf"))
        top = int(low == 0)
        high, includes_high = end(top - value, top, float("inf"))
        return Range(low, high, includes_low, includes_high)

    def _by_terms(self, claim: Condition, given: Clause) -> bool:
        """A sum has any sign that all its terms have."""
        holder = Holder()
        value, ranges = holder.held(claim.value), {}
        for name, each in holder.meanings.items():
            for signs, limits in _HALF_LINES:
                own = Condition(each.term, signs)
                if self._by_terms(own, given):
                    ranges[name] = limits
                    break
        return bool(
            proof.true(Condition(value, claim.signs), self.scope.given(ranges), given, True)
        )

    def _by_classes(self, claim: Condition, given: Clause) -> bool:
        value = self.written_out(claim.value)

        def holds(naming: Naming) -> bool:
            form = SumForm(self.scope, naming, apart=True)
            own = Condition(form.of(value), claim.signs)
            return bool(proof.true(own, form.scope, given, True))

        cases = namings(free_indices(value))
        if not outer_totals(value) and value == claim.value:  # there is nothing more to know
            return False
        is_open = self.counterexample(claim, given, tries=1) is None
        return is_open and attempt(lambda: all(map(holds, cases)), False)

    def scope_for(self, naming: Naming, count: int) -> Scope:
        """With the domain for so many classes."""
        places = ({TRUE: naming.get(TRUE, "1"), "k": digit} for digit in DIGITS[:count])
        domain = (
            restriction.map(lambda v, at=at: for_count(self.written_out(v), at, count))  # type: ignore[misc]
            for at in places
            for restriction in self.domain
        )
        return replace(self.scope, domain=tuple(dict.fromkeys(domain)))

    def _cases(self, counts: Iterable[int], *values: Expr) -> Iterator[_Case]:
        """The values for a few classes, in every way that the indices may fall."""
        values = tuple(map(self.written_out, values))
        indices = free_indices(sp.Tuple(*values)) | ({TRUE} if self.domain else set())
        for count, naming in product(counts, namings(indices)):
            if len(set(naming.values())) <= count:
                classes = {class_of(index): sp.S(digit) for index, digit in naming.items()}
                sides = tuple(for_count(value, naming, count) for value in values)
                yield _Case(sides, self.scope_for(naming, count), {**classes, K: sp.S(count)})

    def counterexample(
        self, claim: Condition, given: Clause, tries: int, count: int = COUNTS[0]
    ) -> Outcome | None:
        """A quick look at typical points, away from where branches meet."""
        for (value,), scope, classes in self._cases([count], claim.value):
            gaps = (node.as_branch().args[0] for node in nodes(value) if is_branch(node))
            needs = (*given, *(Condition(gap, NONZERO) for gap in gaps))
            limits = (limit for restriction in scope.domain for limit in restriction.values)
            names = symbols_in(sp.Tuple(value, *limits, *(c.value for c in given)))
            for point in islice(scope.exact_points(names), tries):
                enclose = Enclosure.at(point, proof.CHECK_BITS)
                is_false = enclose.satisfies(Condition(value, ANY - claim.signs))
                is_fair = all(map(enclose.satisfies, needs)) and all(
                    map(enclose.respects, scope.domain)
                )
                if is_false and is_fair and agree(enclose(value), 20):
                    return Outcome(Status.REFUTED, classes | point, value)
        return None

    def _tested(self, decide: Callable[..., Outcome], *values: Expr) -> Outcome:
        written = map(self.written_out, values)
        is_costly = any(size(v) > MAX_SIZE or v.has(fn.Branch, fn.Branching) for v in written)

        def outcome(case: _Case) -> Outcome:
            found = decide(*case.values, case.scope)
            return Outcome(found.status, case.classes | (found.witness or {}), found.difference)

        return weakest(map(outcome, self._cases(COUNTS[: 2 if is_costly else None], *values)))


def _at_best_checked(found: Outcome, value: Expr) -> Outcome:
    """A formula in K may be right at just the counts that were tested."""
    if found.status not in proof.RIGHT:
        return found
    return UNKNOWN if value.has(K) else Outcome(Status.CHECKED)


_HALF_LINES = (
    (POSITIVE, Range(0)),
    (NONNEGATIVE, Range(0, includes_low=True)),
    (NEGATIVE, Range(high=0)),
    (NONPOSITIVE, Range(high=0, includes_high=True)),
)


@lru_cache(maxsize=2_000)
def _is_zero(prover: ClassProver, difference: Expr, given: Clause) -> bool:
    """First for any h at all, which is quicker, and then with h written out."""
    scope, written = prover.scope, prover.written_out(difference)

    def cancels(value: Expr, naming: Naming) -> bool:
        form = SumForm(scope, naming, apart=False)
        if is_undefined(rest := form.of(value)):
            return False
        if vanishes(rest, Facts(form.scope, {})):
            return True
        has_cases = given or rest.has(fn.Branch, fn.Branching, *scope.binary)
        return value is written and bool(
            has_cases and proof.equal(rest, sp.S.Zero, form.scope, given)
        )

    if difference == 0:
        return True
    cases = namings(free_indices(difference) | free_indices(written))
    if difference != written:
        cases = [case for case in cases if not attempt(partial(cancels, difference, case), False)]
    if cases and prover.counterexample(Condition(written, ZERO), given, tries=1) is not None:
        return False
    return all(attempt(partial(cancels, written, case), False) for case in cases)
