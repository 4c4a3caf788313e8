"""Conditions on the sign of an expression, and the restrictions that make up a domain."""

from collections.abc import Callable
from dataclasses import dataclass

from sympy import Expr

Signs = frozenset[int]  # those of -1, 0 and 1 that are possible, or allowed

NEGATIVE, ZERO, POSITIVE = frozenset({-1}), frozenset({0}), frozenset({1})
NONNEGATIVE, NONPOSITIVE, NONZERO = ZERO | POSITIVE, NEGATIVE | ZERO, NEGATIVE | POSITIVE
ANY = NEGATIVE | ZERO | POSITIVE

# The signs that each relation allows its left side minus its right.
RELATIONS = {
    "=": ZERO,
    "≠": NONZERO,
    ">": POSITIVE,
    "≥": NONNEGATIVE,
    "<": NEGATIVE,
    "≤": NONPOSITIVE,
}


def flipped(signs: Signs) -> Signs:
    return frozenset(-sign for sign in signs)


@dataclass(frozen=True)
class Condition:
    value: Expr
    signs: Signs

    @classmethod
    def of_branch(cls, gap: Expr, inclusive: Expr | int) -> Condition:
        return cls(gap, NONNEGATIVE if inclusive else POSITIVE)

    @property
    def negation(self) -> Condition:
        return Condition(self.value, ANY - self.signs)

    @property
    def mirrored(self) -> Condition:
        """The same condition, on the negative of its value."""
        return Condition(-self.value, flipped(self.signs))

    def map(self, function: Callable[[Expr], Expr]) -> Condition:
        return Condition(function(self.value), self.signs)


@dataclass(frozen=True)
class Restriction:
    """A formula has a value only if `must` holds wherever all of `when` do."""

    must: Condition
    when: tuple[Condition, ...] = ()

    @property
    def violation(self) -> tuple[Condition, ...]:
        return *self.when, self.must.negation

    @property
    def values(self) -> tuple[Expr, ...]:
        return tuple(condition.value for condition in self.violation)

    def map(self, function: Callable[[Expr], Expr]) -> Restriction:
        return Restriction(self.must.map(function), tuple(c.map(function) for c in self.when))
