"""Decides claims in index notation: proves them for every K, or tests them at a few."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, POSITIVE, Condition, Restriction
from symreg.model.enclosures import Real
from symreg.model.indexed import DIGITS, TRUE, Holder, free_indices, outer_totals, with_vector
from symreg.model.ranges import Range
from symreg.model.symbols import constant, symbols_in
from symreg.model.trees import is_undefined, nodes
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.intervals import Enclosure, number_at
from symreg.prover.normal_form import vanishes
from symreg.prover.proof import PROVED, UNKNOWN, Outcome, Status, weakest
from symreg.prover.scope import Scope
from symreg.prover.signs import Facts
from symreg.prover.sums import Naming, SumForm, for_count, namings
from symreg.prover.witnesses import Witness

COUNTS = (3, 2, 5)  # the numbers of classes at which a claim is tested


def class_of(index: str) -> Expr:
    """In a witness, the number of the class that an index stands for."""
    return constant(f"_class_{index}")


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
        found = self._tested(lambda a, b, scope: proof.equal(a, b, scope, given), left, right)
        return _at_best_checked(found, left - right)

    def proves_equal(self, left: Expr, right: Expr, given: Clause = ()) -> bool:
        return _is_zero(self, left - right, given)

    def true(self, claim: Condition, given: Clause = ()) -> Outcome:
        if self.proves(claim, given):
            return PROVED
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
        return bool(outer_totals(value)) and attempt(lambda: all(map(holds, cases)), False)

    def scope_for(self, naming: Naming, count: int) -> Scope:
        """With the domain for so many classes."""
        places = ({TRUE: naming.get(TRUE, "1"), "k": digit} for digit in DIGITS[:count])
        domain = (
            restriction.map(lambda v, at=at: for_count(self.written_out(v), at, count))  # type: ignore[misc]
            for at in places
            for restriction in self.domain
        )
        return replace(self.scope, domain=tuple(dict.fromkeys(domain)))

    def _tested(self, decide: Callable[..., Outcome], *values: Expr) -> Outcome:
        values = tuple(map(self.written_out, values))
        indices = free_indices(sp.Tuple(*values)) | ({TRUE} if self.domain else set())

        def outcomes() -> Iterator[Outcome]:
            is_branched = any(value.has(fn.Branch, fn.Branching) for value in values)
            for count in COUNTS[: 2 if is_branched else None]:
                for naming in (n for n in namings(indices) if len(set(n.values())) <= count):
                    sides = (for_count(value, naming, count) for value in values)
                    found = decide(*sides, self.scope_for(naming, count))
                    classes = {class_of(index): sp.S(digit) for index, digit in naming.items()}
                    point = {**classes, K: sp.S(count), **(found.witness or {})}
                    yield Outcome(found.status, point, found.difference)

        return weakest(outcomes())


def _at_best_checked(found: Outcome, value: Expr) -> Outcome:
    """A formula in K may be right at just the counts that were tested."""
    if found.status not in proof.RIGHT:
        return found
    return UNKNOWN if value.has(K) else Outcome(Status.CHECKED)


_HALF_LINES = (
    (POSITIVE, Range(0)),
    (NONNEGATIVE, Range(0, includes_low=True)),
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

    def is_plainly_false(naming: Naming) -> bool:
        value = for_count(written, naming, max(3, len(naming)))
        signs = Enclosure.at(next(scope.points(symbols_in(value)))).signs(value)
        return not given and len(signs) == 1 and 0 not in signs

    def holds(naming: Naming) -> bool:
        if difference != written and attempt(partial(cancels, difference, naming), False):
            return True
        return not is_plainly_false(naming) and attempt(partial(cancels, written, naming), False)

    return difference == 0 or all(
        map(holds, namings(free_indices(difference) | free_indices(written)))
    )
