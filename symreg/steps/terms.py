"""Mathematics as it is shown. What a line claims is read off these same terms."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.model.conditions import Signs
from symreg.model.enclosures import Real
from symreg.model.functions import FractionalPart
from symreg.model.trees import power
from symreg.prover.cases import Clause
from symreg.prover.proof import Outcome

if TYPE_CHECKING:
    from symreg.steps.meaning import Frame

CLASSES = "classes"  # what a sum or a vector may run over, besides i and j


@dataclass(frozen=True, eq=False)
class Style:
    names: Mapping[Any, str] = field(default_factory=dict)  # how to write a symbol or a function
    binary: frozenset[Expr] = frozenset()  # for these, y > 0 reads y = 1
    indexed: frozenset[Expr] = frozenset()  # these are written for row i
    has_indicators: bool = False  # whether a choice between 1 and 0 reads 1[condition]


@dataclass(frozen=True)
class Name:
    """Notation in Unicode, such as h_θ(x⁽ⁱ⁾), and the scalar or matrix that it stands for.

    With no value it is being defined.
    """

    text: str
    value: Expr | None = None


@dataclass(frozen=True)
class Formula:
    value: Expr
    style: Style = field(default_factory=Style)
    over: str = ""  # as a vector: i for one entry a row, and j for one a coefficient


@dataclass(frozen=True)
class Number:
    """A decimal, which stands for exactly what is shown."""

    text: str

    @classmethod
    def rounded(cls, number: Real, digits: int = 6) -> Number:
        return cls(
            re.sub(r"\.0(?=e|$)", "", mp.to_str(number, digits, min_fixed=-5, max_fixed=digits))
        )

    @property
    def value(self) -> Expr:
        digits, _, exponent = self.text.partition("e")
        return sp.Rational(digits) * power(sp.S(10), sp.Integer(exponent or 0))


@dataclass(frozen=True)
class Implicit:
    """Something that is known by a property, as a minimizer is.

    `test(other, signs, given)` decides whether this minus the other has one of the signs.
    """

    text: str
    test: Callable[[Expr, Signs, Clause], Outcome]
    argument: tuple[Expr, Term] | None = None  # a symbol, and its value to show in brackets


@dataclass(frozen=True)
class Partial:
    """∂top/∂bottom or ∂²top/∂bottom∂second, with what it stands for."""

    top: str | Formula
    bottom: str | Formula
    value: Expr
    second: str | Formula = ""


@dataclass(frozen=True)
class Differentiated:
    """∂/∂variable, applied to a term."""

    term: Term
    variable: Formula


@dataclass(frozen=True)
class Transposed:
    term: Term


@dataclass(frozen=True)
class Minus:
    term: Term


@dataclass(frozen=True)
class Plus:
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Times:
    factors: tuple[Term, ...]
    dotted: bool = False


@dataclass(frozen=True)
class Sum:
    """Over rows (i), over the penalized coefficients (j), or over the classes."""

    body: Term
    index: str = "i"
    letter: str = ""  # what the index is printed as, if not as itself


@dataclass(frozen=True)
class Product:
    """Over the classes."""

    body: Term
    letter: str


@dataclass(frozen=True)
class Diagonal:
    """The matrix with a vector on its diagonal."""

    term: Term


@dataclass(frozen=True)
class Cases:
    rows: tuple[tuple[Term, tuple[Equation, ...]], ...]  # each value, and when it holds
    is_open: bool = False  # the boundaries between the cases are left out


Term = (
    Name
    | Formula
    | Number
    | Implicit
    | Partial
    | Differentiated
    | Transposed
    | Minus
    | Plus
    | Times
    | Sum
    | Product
    | Diagonal
    | Cases
)
Prose = tuple[str | Term, ...]


@dataclass(frozen=True)
class Equation:
    """A chain of sides, with a relation between each two."""

    sides: tuple[Term, ...]
    relations: tuple[str, ...]
    when: tuple[Equation, ...] = ()  # it is claimed only where all of these hold
    note: Prose = ()
    only_then: bool = False  # and it is claimed to fail everywhere else
    # It is a condition to solve: its left side minus its right is claimed to be this.
    imbalance: Expr | None = None
    frame: Frame | None = None  # if it is not its step's

    @property
    def remark(self) -> Prose:
        """What stands in brackets after it."""
        stated = conjunction(self.when, "exactly if" if self.only_then else "")
        return (*stated, *[", "] * bool(stated and self.note), *self.note)


def equation(*sides: Term, relation: str = "=", **more: Any) -> Equation:
    """A chain of equal sides, without any that repeats the one before."""
    kept = [
        b
        for a, b in zip((None, *sides), sides, strict=False)
        if a != b or not isinstance(b, Formula)
    ]
    return Equation(tuple(kept), (relation, *["="] * len(kept))[: len(kept) - 1], **more)


def inline(line: Equation) -> Prose:
    """An equation within a sentence."""
    first = line.sides[0]
    if isinstance(first, Formula) and isinstance(first.value, FractionalPart):
        whole = " is whole" if line.relations == ("=",) else " is not whole"
        return Formula(first.value.args[0], first.style), whole
    links = zip(line.relations, line.sides[1:], strict=True)
    return first, *(part for relation, side in links for part in (" ", Name(relation), " ", side))


def joined(parts: list[Prose], separator: str) -> Prose:
    return tuple(piece for part in parts for piece in (separator, *part))[1:]


def conjunction(lines: tuple[Equation, ...], lead: str = "") -> Prose:
    """Conditions, as a point if they are all equalities."""
    if not lines:
        return ()
    is_point = not lead and all(line.relations == ("=",) for line in lines)
    lead = lead or ("at" if is_point else "if")
    return f"{lead} ", *joined(list(map(inline, lines)), ", " if is_point else " and ")


def prose(template: str, *terms: Term) -> Prose:
    """Text in which $...$ is notation and each {} takes the next term. Never a user's text."""
    parts: list[str | Term] = []
    remaining = iter(terms)
    for i, chunk in enumerate(template.split("{}")):
        parts += [next(remaining)] if i else []
        parts += [Name(part) if k % 2 else part for k, part in enumerate(chunk.split("$")) if part]
    return tuple(parts)


def plus(*terms: Term | None) -> Term:
    kept = tuple(term for term in terms if term is not None and not _is(term, 0))
    return Plus(kept) if len(kept) > 1 else kept[0] if kept else Formula(sp.S.Zero)


def times(*factors: Term) -> Term:
    if any(_is(factor, 0) for factor in factors):
        return Formula(sp.S.Zero)
    kept = tuple(factor for factor in factors if not _is(factor, 1) or _is_vector(factor))
    return Times(kept) if len(kept) > 1 else kept[0] if kept else Formula(sp.S.One)


def _is_vector(term: Term) -> bool:
    return isinstance(term, Formula) and bool(term.over)


def _is(term: Term, number: int) -> bool:
    return isinstance(term, Formula) and term.value == number
