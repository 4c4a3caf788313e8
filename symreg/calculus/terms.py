"""Mathematics as it is shown. Every term also has a value in SymPy, and proofs use that value.

A sum over rows is linear, so its value is the symbol SUM times one typical row. A vector or
matrix has the value of its typical entry. One proof then covers every m and n.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr

from symreg.calculus.proof import Status
from symreg.model import functions as fn

SUM, feature = fn.symbol("_sum"), fn.symbol("_x")
ROW_SYMBOLS = (fn.y, fn.z, fn.h, fn.residual, feature)


@dataclass(frozen=True)
class Name:
    """Notation in Unicode, such as h_θ(x⁽ⁱ⁾), and what it stands for."""

    text: str
    value: Expr = sp.nan


@dataclass(frozen=True)
class Formula:
    value: Expr
    names: Mapping[Expr, str] = field(default_factory=dict)  # how to write each symbol
    binary: bool = False  # y > 0 then reads y = 1
    transposed: bool = False


@dataclass(frozen=True)
class Partial:
    """∂top/∂bottom, or ∂/∂bottom applied to a term."""

    top: "str | Term"
    bottom: str
    value: Expr
    order: int = 1


@dataclass(frozen=True)
class Minus:
    term: "Term"

    @property
    def value(self) -> Expr:
        return -self.term.value


@dataclass(frozen=True)
class Plus:
    terms: "tuple[Term, ...]"

    @property
    def value(self) -> Expr:
        return sp.Add(*(term.value for term in self.terms))


@dataclass(frozen=True)
class Times:
    factors: "tuple[Term, ...]"
    dotted: bool = False
    called: bool = False  # the first factor is a function, and the second its argument

    @property
    def value(self) -> Expr:
        values = [factor.value for factor in self.factors]
        for i, factor in enumerate(self.factors):
            outside = values[:i] + values[i + 1 :]
            if isinstance(factor, Sum) and any(v.has(*ROW_SYMBOLS) for v in outside):
                raise ValueError("a factor that varies by row cannot stand outside the sum")
        return sp.Mul(*values)


@dataclass(frozen=True)
class Sum:
    """Over rows (i), or over the penalized coefficients (j)."""

    body: "Term"
    index: str = "i"

    @property
    def value(self) -> Expr:
        return SUM * self.body.value if self.index == "i" else self.body.value


@dataclass(frozen=True)
class Cases:
    rows: "tuple[tuple[Term, Prose], ...]"  # each value, and when it holds
    value: Expr = sp.nan


Term = Name | Formula | Partial | Minus | Plus | Times | Sum | Cases
Prose = tuple[str | Term, ...]


@dataclass(frozen=True)
class Equation:
    sides: tuple[Term, ...]
    relation: str = "="  # between the first two sides
    note: Prose = ()
    last_relation: str = "="  # before the last of three or more sides
    holds_always: bool = True  # an identity, and not a condition to solve

    def relation_before(self, index: int) -> str:
        last = index == len(self.sides) - 1
        return self.relation if index == 1 else self.last_relation if last else "="


@dataclass(frozen=True)
class Step:
    title: str
    reason: Prose
    equations: tuple[Equation, ...]
    status: Status


@dataclass(frozen=True)
class Section:
    title: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Table:
    headings: tuple[str, ...]
    rows: tuple[tuple[Prose, ...], ...]


@dataclass(frozen=True)
class Document:
    """What the renderers take."""

    title: str
    description: str
    sections: tuple[Section, ...]
    table: Table | None = None
    facts: tuple[tuple[str, Prose], ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for section in self.sections for step in section.steps)


def prose(template: str, *terms: Term) -> Prose:
    """Text in which $...$ is notation and each {} takes the next term. Never a user's text."""
    parts: list[str | Term] = []
    remaining = iter(terms)
    for i, chunk in enumerate(template.split("{}")):
        parts += [next(remaining)] if i else []
        parts += [Name(part) if k % 2 else part for k, part in enumerate(chunk.split("$")) if part]
    return tuple(parts)


def plus(*terms: Term | None) -> Term:
    kept = tuple(term for term in terms if term is not None and term.value != 0)
    return Plus(kept) if len(kept) > 1 else kept[0] if kept else Formula(sp.S.Zero)


def times(*factors: Term) -> Term:
    kept = tuple(f for f in factors if not (isinstance(f, Formula) and f.value == 1))
    return Times(kept) if len(kept) > 1 else kept[0] if kept else Formula(sp.S.One)
