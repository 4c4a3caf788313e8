"""Searches for the sign of a sum, by taking multiples of known conditions away from it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    Condition,
    Signs,
    flipped,
)
from symreg.model.symbols import by_role
from symreg.model.trees import elementary, size
from symreg.prover import algebra
from symreg.prover.factors import MAX_SIZE, sign_factors
from symreg.prover.fuel import Fuel, OutOfReach
from symreg.prover.intervals import Enclosure
from symreg.prover.signs import Facts, of_product, of_sum

MAX_DEPTH = 4
MAX_SUMS = 30  # that one search examines


def signs_seen(expression: Expr, samples: Sequence[Enclosure]) -> Signs:
    """Signs that the expression certainly has somewhere, and so no proof can rule out."""
    seen: Signs = frozenset()
    for sample in samples:
        if len(signs := sample.signs(expression)) == 1 and (seen := seen | signs) >= NONZERO:
            break
    return seen


class SignSearch:
    def __init__(self, facts: Facts, samples: Sequence[Enclosure], fuel: Fuel) -> None:
        self.facts, self.samples, self.fuel = facts, samples, fuel
        self.found: dict[Expr, Signs] = {}

    def signs(self, expression: Expr, depth: int = MAX_DEPTH) -> Signs:
        known = self.facts.signs(expression)
        if len(known) < 2:
            return known
        self.fuel.spend(size(expression))
        factors = sign_factors(expression, self.facts)
        return known & of_product(f.signs(self._of_base(f.base, depth)) for f in factors)

    def _of_base(self, node: Expr, depth: int) -> Signs:
        known = self.facts.signs(node)
        if node in self.found or len(known) < 2 or not depth or size(node) > MAX_SIZE:
            return self.found.get(node, known)
        seen = signs_seen(node, self.samples)
        if known <= seen or seen >= NONZERO or len(self.found) >= MAX_SUMS:
            return known
        self.found[node] = known  # a search that comes back to it learns nothing more
        try:
            for signs in self._bounds(node, seen, depth - 1):
                known &= signs
                if len(known) < 2 or known <= seen or len(self.found) >= MAX_SUMS:
                    break
        except OutOfReach:
            self.fuel.spend(0)  # only one sum was too large, unless the task has no fuel left
        self.found[node] = known
        return known

    def _bounds(self, node: Expr, seen: Signs, depth: int) -> Iterator[Signs]:
        """One bound on the signs from each method that applies."""
        if not node.is_Add:
            yield self.facts.from_parts(node, lambda part: self.signs(part, depth))
            yield from self._by_elimination(node, seen, depth)
            return
        if not any(signs_seen(term, self.samples[:8]) & flipped(seen - {0}) for term in node.args):
            yield of_sum(self.signs(term, depth) for term in node.args)
        for form in dict.fromkeys((node, elementary(node))):
            yield from self._by_elimination(form, seen, depth)
            yield from self._by_squares(form, depth)
            for name in by_role(form)[:3]:  # intervals are tighter if a symbol appears once
                yield self.facts.signs(algebra.collected(form, [name]))

    def _by_elimination(self, total: Expr, seen: Signs, depth: int) -> Iterator[Signs]:
        """If the sum is a·u + b and c·u + d is known, the sum is (a/c)·(c·u + d) + a remainder."""
        for part, (a, b) in algebra.linear_forms(total).items():
            for condition in self._conditions_on(part):
                form = algebra.linear_forms(condition.value).get(part)
                if form is None or condition.signs >= NONZERO:
                    continue
                c, d = form
                self.fuel.spend(size(total))
                ratio = algebra.combine(a / c)
                if not ratio.is_polynomial() and 0 in self.facts.signs(c):
                    continue
                share = of_product([self.signs(ratio, min(depth, 1)), condition.signs])
                opposed = flipped(share - {0})
                if share >= NONZERO or opposed & seen:
                    continue
                rest = algebra.combine(b - ratio * d)
                if not opposed & signs_seen(rest, self.samples):
                    yield of_sum([share, self.signs(rest, depth)])

    def _conditions_on(self, part: Expr) -> Iterator[Condition]:
        facts = self.facts
        yield from facts.conditions
        yield from facts.scope.bounds_on(part)
        if ends := fn.traits_of(part).ends:
            for end, signs in zip(sorted(ends), (POSITIVE, NEGATIVE), strict=True):
                yield from [Condition(part - end, signs)] if end.is_finite and end != 0 else []
        if isinstance(part, sp.exp):
            yield Condition(part - 1, facts.signs(part.args[0]))
            yield Condition(part - 1 - part.args[0], NONNEGATIVE)
        elif isinstance(part, sp.log):
            yield Condition(part + 1 - part.args[0], NONPOSITIVE)
        elif isinstance(part, fn.Magnitude):
            yield from (Condition(part + side * part.args[0], NONNEGATIVE) for side in (1, -1))
        elif part.is_Pow and facts.signs(part.base) == POSITIVE:
            yield Condition(part - 1, of_product(map(facts.signs, (part.base - 1, part.exp))))

    def _by_squares(self, total: Expr, depth: int) -> Iterator[Signs]:
        """A quadratic with no roots, or a sum whose square root outweighs the rest."""
        for coefficients in algebra.in_each_atom(total).values():
            top = max(coefficients)
            if not top or not set(coefficients) <= {0, top / 2, top} or 0 not in coefficients:
                continue
            a, b, c = (coefficients.get(p, sp.S.Zero) for p in (top, top / 2, Fraction()))
            if b != 0 and len(leading := self.signs(a, depth)) == 1 and 0 not in leading:
                margin = self.signs(4 * a * c - b**2, depth)
                yield ANY if -1 in margin else of_product([leading, margin | POSITIVE])
        for part, (a, b) in algebra.linear_forms(total).items():
            if part.is_Pow and part.exp is sp.S.Half and len(leading := self.signs(a, depth)) == 1:
                margin = self.signs(a**2 * part.base - b**2, depth)
                yield ANY if -1 in margin else of_product([leading, margin | POSITIVE])
