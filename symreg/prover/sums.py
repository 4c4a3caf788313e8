"""A normal form for sums over any number of classes, in which equal ones cancel.

The classes that a claim names get digits. What a sum has from the other classes is multiplied
out, and the sum of each product of entries becomes one unknown. A formula in those unknowns that
algebra shows to be zero is zero for every K.
"""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, Condition, Signs
from symreg.model.indexed import DIGITS, INDICES, UNNAMED, Total, free_indices, map_totals, moved
from symreg.model.ranges import Range
from symreg.model.symbols import constant
from symreg.model.trees import is_undefined, rewrite
from symreg.prover import algebra, branches
from symreg.prover.fuel import OutOfReach
from symreg.prover.normal_form import normal
from symreg.prover.remainders import divided_out
from symreg.prover.scope import Scope
from symreg.prover.signs import Facts

Naming = dict[str, str]  # a digit for each index
OUTER, INNER = tuple(UNNAMED)  # the typical class of a sum, and of a sum within that


def namings(indices: frozenset[str]) -> list[Naming]:
    """Every way in which the indices may be the same class or different ones."""
    found: list[Naming] = [{}]
    for index in sorted(indices, key=lambda index: (index != "t", INDICES.index(index))):
        found = [
            {**earlier, index: digit}
            for earlier in found
            for digit in DIGITS[: len(set(earlier.values())) + 1]
        ]
    return found


def for_count(expression: Expr, naming: Naming, count: int) -> Expr:
    """With so many classes, and every sum written term by term."""

    def written(each: Total) -> Expr:
        terms = (for_count(each.term, {each.index: digit}, count) for digit in DIGITS[:count])
        return sp.Add(*terms)

    return map_totals(moved(expression, naming), written).xreplace({K: sp.S(count)})


def _range_for(signs: Signs) -> Range:
    if signs and signs <= NONNEGATIVE:
        return Range(0, includes_low=0 in signs)
    return Range(high=0, includes_high=0 in signs) if signs and signs <= NONPOSITIVE else Range()


class SumForm:
    """For one naming. If `apart`, the unknowns leave out the named classes, which shows signs."""

    def __init__(self, scope: Scope, naming: Naming, apart: bool) -> None:
        self.naming, self.apart = naming, apart
        self.named = sorted(set(naming.values()))
        self.scope = scope.given({K: Range(max(2, len(self.named)), includes_low=True)})
        self.unknowns: dict[Expr, Expr] = {}
        self._sums: dict[tuple[Expr, str], Expr] = {}

    def of(self, expression: Expr) -> Expr:
        return map_totals(moved(expression, self.naming), self._of_sum)

    def _of_sum(self, each: Total) -> Expr:
        """The typical term has 0 for y and each δ. Each named class corrects its own term."""
        is_inner = OUTER in free_indices(each)  # then the outer sum's class counts as named
        if INNER in free_indices(each) or (is_inner and self.apart):
            raise OutOfReach
        own = INNER if is_inner else OUTER
        terms = {
            index: map_totals(moved(each.term, {each.index: index}), self._of_sum)
            for index in (own, *self.named, *[OUTER] * is_inner)
        }
        typical = terms.pop(own)
        if (typical, own) not in self._sums:
            self._sums[typical, own] = sp.Add(*self._products(typical, own))
        counted = (0 if self.apart else moved(typical, {own: index}) for index in terms)
        return self._sums[typical, own] + sp.Add(*terms.values()) - sp.Add(*counted)

    def _products(self, term: Expr, index: str) -> Iterator[Expr]:
        def is_own(atom: algebra.Atom) -> bool:
            return any(index in free_indices(part) for part in atom)

        for clause, piece in branches.pieces(
            branches.lift(rewrite(term, _with_plain_gap), self.scope)
        ):
            if is_undefined(piece):
                raise OutOfReach
            plain = sp.Mul(normal(piece, Facts(self.scope, {})), *map(_indicator, clause))
            for monomial, coefficient in divided_out(plain, is_own).items():
                own = {(a, p) for a, p in monomial if is_own(a)}
                product = algebra.join(1, own)
                if index == INNER and OUTER in free_indices(product):  # the sums do not come apart
                    raise OutOfReach
                common = algebra.join(coefficient, monomial - own)
                yield common * self._unknown(moved(product, {index: OUTER}))

    def _unknown(self, product: Expr) -> Expr:
        """The sum of a product of entries."""
        if product == 1:
            return K - len(self.named) * self.apart
        if product not in self.unknowns:
            # A constant, since the prover may pass over single values of a variable.
            self.unknowns[product] = name = constant(f"_rest{len(self.unknowns)}")
            signs = Facts(self.scope, {}).signs(product)
            may_be_empty = self.apart and len(self.named) > 1
            self.scope = self.scope.given(
                {name: _range_for(signs | {0} if may_be_empty else signs)}
            )
        return self.unknowns[product]


def _with_plain_gap(node: Expr) -> Expr:
    """A rule for `rewrite`: what a branch compares is multiplied out, to have one spelling."""
    if isinstance(node, fn.Branch):
        return fn.Branch(algebra.expanded(node.args[0]), *node.args[1:])
    return node.func(*map(algebra.expanded, node.args)) if isinstance(node, fn.Branching) else node


def _indicator(test: Condition) -> Expr:
    """Of a branch's condition, or of its negation."""
    if 1 in test.signs:
        return fn.Branch(algebra.expanded(test.value), int(0 in test.signs), 1, 0)
    return 1 - _indicator(test.negation)
