"""Bounds the signs that an expression can have, given ranges and the signs of other expressions.

Every answer is about the points where the expression has a value. It may allow too much, never
too little.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from itertools import product

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import ANY, NONNEGATIVE, POSITIVE, ZERO, Condition, Signs, flipped
from symreg.model.enclosures import Interval
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, size
from symreg.prover.algebra import negated
from symreg.prover.intervals import WHOLE_LINE, Enclosure
from symreg.prover.scope import Scope


def of_product(factors: Iterable[Signs]) -> Signs:
    return reduce(lambda a, b: frozenset(s * t for s, t in product(a, b)), factors, POSITIVE)


def of_sum(terms: Iterable[Signs]) -> Signs:
    def add(a: Signs, b: Signs) -> Signs:
        pairs = list(product(a, b))
        return ANY if any(s * t < 0 for s, t in pairs) else frozenset(s or t for s, t in pairs)

    return reduce(add, terms, ZERO)


def of_power(base: int, exponent: Expr, exponents: Signs) -> Signs:
    """The signs of a power, from that of its base and those of its exponent."""
    if base > 0:
        return POSITIVE
    if base == 0:
        return frozenset(1 - sign for sign in exponents if sign >= 0)
    if exponent.is_Rational:
        return frozenset({(-1) ** (exponent.p % 2)} if exponent.is_Integer else ())
    return frozenset({-1, 1})


def same_sign_as(node: Expr) -> Expr | None:
    """For a monotone function that crosses zero at 0 or 1, its argument's distance from there."""
    if isinstance(node, sp.log):
        return node.args[0] - 1
    ends = fn.traits_of(node).ends
    return node.args[0] if ends and ends[0] == -ends[1] else None


@lru_cache(maxsize=5_000)
def _as_bound(condition: Condition, name: Expr) -> Condition | None:
    constant, rest = condition.value.as_independent(name, as_Add=True)
    scale, rest = rest.as_coeff_Mul()
    signs = condition.signs if scale > 0 else flipped(condition.signs)
    return Condition(name + constant / scale, signs) if rest == name else None


class Facts(Enclosure):
    """The signs that are plain from intervals, known conditions and an expression's outer form."""

    def __init__(self, scope: Scope, known: Mapping[Expr, Signs]) -> None:
        super().__init__({})
        self.scope, self._stated_signs = scope, known
        self.conditions = tuple(Condition(*item) for item in known.items())
        self._signs: dict[Expr, Signs] = {}

    def bounds_on(self, name: Expr) -> Iterator[Condition]:
        """The conditions that compare a symbol with a number, each as name - number."""
        for condition in (*self.scope.bounds_on(name), *self.conditions):
            if symbols_in(condition.value) == {name} and (bound := _as_bound(condition, name)):
                yield bound

    def of_symbol(self, name: Expr) -> Interval:
        low, high = WHOLE_LINE
        for condition in self.bounds_on(name):
            if Enclosure.signs(self, place := name - condition.value):
                least, most = self(place)
                low = least if -1 not in condition.signs and mp.mpf_gt(least, low) else low
                high = most if 1 not in condition.signs and mp.mpf_lt(most, high) else high
        return (low, high) if mp.mpf_le(low, high) else (high, low)

    def signs(self, node: Expr) -> Signs:
        if node not in self._signs:
            self._signs[node] = self._derived(node) & self._stated(node)
        return self._signs[node]

    def _derived(self, node: Expr) -> Signs:
        if node.is_Rational:
            return frozenset({(node.p > 0) - (node.p < 0)})
        signs = super().signs(node)
        return signs if len(signs) < 2 else signs & self.from_parts(node, self.signs)

    def _stated(self, node: Expr) -> Signs:
        signs = self._stated_signs.get(node, ANY)
        if node.is_Add and self.conditions:
            signs &= flipped(self._stated_signs.get(negated(node), ANY))
        return signs

    def from_parts(self, node: Expr, signs_of: Callable[[Expr], Signs]) -> Signs:
        if node.is_Mul:
            # A factor that is zero makes up for a logarithm of zero, which has no sign.
            factors = [signs_of(factor) for factor in node.args]
            excused = any(0 in signs for signs in factors) and node.has(sp.log)
            return of_product(factors) | (ZERO if excused else frozenset())
        if node.is_Pow:
            exponents = self.signs(node.exp)
            return frozenset().union(
                *(of_power(s, node.exp, exponents) for s in signs_of(node.base))
            )
        if node.is_Symbol or (node.is_Add and size(node) < 6 and len(symbols_in(node)) == 1):
            return self._from_bounds(node) & (
                of_sum(map(signs_of, node.args)) if node.args else ANY
            )
        if node.is_Add:
            return of_sum(map(signs_of, node.args))
        if isinstance(node, fn.Magnitude):
            return frozenset(map(abs, signs_of(node.args[0])))
        if isinstance(node, fn.Branch | fn.Branching):
            return frozenset().union(*map(signs_of, node.as_branch().args[2:]))
        if (alike := same_sign_as(node)) is not None:
            return signs_of(alike)
        if (ends := fn.traits_of(node).ends) and min(ends) == 0:
            return POSITIVE
        if isinstance(node, fn.Defined):
            return signs_of(elementary(node))
        return self._of_fraction(node.args[0]) if isinstance(node, fn.FractionalPart) else ANY

    def _of_fraction(self, number: Expr) -> Signs:
        """It is not zero strictly between two whole numbers."""
        if abs(low := mp.to_float(self(number)[0])) > 1e6:
            return NONNEGATIVE
        above = number - math.floor(low)
        return POSITIVE if self.signs(above) == self.signs(1 - above) == POSITIVE else NONNEGATIVE

    def _from_bounds(self, node: Expr) -> Signs:
        """Intervals forget which ends are open, and round those that are decimals."""
        (name,) = symbols_in(node)
        signs = ANY
        for condition in self.bounds_on(name):
            signs &= condition.signs if node == condition.value else ANY
            signs &= flipped(condition.signs) if node == negated(condition.value) else ANY
        return signs
