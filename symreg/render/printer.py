"""Lays out terms as a textbook does: the order of terms and factors, signs, and brackets."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from symreg.calculus.algebra import size
from symreg.calculus.terms import (
    Cases,
    Formula,
    Minus,
    Name,
    Partial,
    Plus,
    Prose,
    Sum,
    Term,
    Times,
    prose,
)
from symreg.model import functions as fn


class Binding(IntEnum):
    """How tightly a piece of notation holds together."""

    SUM = 1
    FRACTION = 2
    PRODUCT = 3
    OPERATOR = 4  # log h
    POWER = 5
    ATOM = 6


class Piece(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


FUNCTIONS = {
    fn.Sigmoid: "σ",
    fn.NormalCdf: "Φ",
    fn.NormalPdf: "φ",
    fn.Softplus: "softplus",
    fn.Sinh: "sinh",
    fn.Cosh: "cosh",
    fn.Tanh: "tanh",
    fn.Erf: "erf",
    fn.Erfc: "erfc",
    fn.Sign: "sign",
    fn.Maximum: "max",
    fn.Minimum: "min",
    sp.log: "log",
    sp.atan: "arctan",
}
_BARE = (sp.log, fn.Sinh, fn.Cosh, fn.Tanh)  # written log h, with no brackets
_VARYING = (fn.h, fn.z, fn.residual, fn.theta)
# Each letter's Unicode name ends in the name that a parameter would have.
GREEK = {unicodedata.name(c).split()[-1].lower(): c for c in "αβγδεζηθκμνξρστχψω"} | {"phi": "ϕ"}


class Printer(ABC):
    @abstractmethod
    def notation(self, text: str) -> str:
        """Spell notation that is given in Unicode."""

    @abstractmethod
    def word(self, name: str) -> str:
        """Spell a parameter whose name is a word."""

    @abstractmethod
    def words(self, parts: Prose) -> str:
        """Spell prose that stands inside mathematics."""

    @abstractmethod
    def brackets(self, inner: str, pair: str) -> str: ...

    @abstractmethod
    def product(self, factors: list[Piece]) -> Piece: ...

    @abstractmethod
    def fraction(self, top: Piece, bottom: Piece) -> Piece: ...

    @abstractmethod
    def power(self, base: str, exponent: Piece) -> str: ...

    @abstractmethod
    def root(self, inner: Piece) -> str: ...

    @abstractmethod
    def sigma(self, index: str) -> str: ...

    @abstractmethod
    def cases(self, rows: list[tuple[str, str]]) -> Piece: ...

    def bound(self, piece: Piece, binding: Binding, pair: str = "()") -> Piece:
        """The piece, in brackets unless it holds together at least so tightly."""
        return piece if piece.binding >= binding else Piece(self.brackets(piece.text, pair))

    def term(self, term: Term) -> Piece:
        match term:
            case Name(text=text):
                return Piece(self.notation(text), Binding.SUM if " − " in text else Binding.ATOM)
            case Formula(transposed=True):
                base = self.bound(self.expression(term.value, term), Binding.ATOM)
                return Piece(base.text + self.notation("ᵀ"))
            case Formula():
                return self.expression(term.value, term)
            case Partial():
                return self._partial(term)
            case Minus() | Plus():
                return self.signed_sum(list(self.summands(term)))
            case Times(factors=(function, argument), called=True):
                return Piece(
                    self.term(function).text + self.brackets(self.term(argument).text, "()")
                )
            case Times(factors=factors, dotted=True):
                parts = (self.bound(self.term(factor), Binding.FRACTION).text for factor in factors)
                return Piece(self.notation(" · ").join(parts), Binding.FRACTION)
            case Times(factors=factors):
                shown = [f for f in factors if not (isinstance(f, Name) and not f.text)]
                return self.product(self._factors(shown))
            case Sum(body=body, index=index):
                return Piece(f"{self.sigma(index)} {self.grouped(body).text}", Binding.OPERATOR)
            case Cases(rows=rows):
                return self.cases(
                    [(self.term(value).text, self.words(when)) for value, when in rows]
                )

    def _factors(self, terms: list[Term]) -> list[Piece]:
        """A transpose applies to all of the vector after it, so a product there gets brackets."""
        pieces = [self.grouped(term) for term in terms]
        for i, before in enumerate(pieces[:-1], 1):
            if before.text.endswith(self.notation("ᵀ")):
                pair = "[]" if "(" in pieces[i].text else "()"
                pieces[i] = self.bound(pieces[i], Binding.OPERATOR, pair)
        return pieces

    def grouped(self, term: Term) -> Piece:
        """As a factor. A sum gets square brackets if it holds sums or logarithms of its own."""
        parts = [part.text for _, part in self.summands(term)]
        nested = len(parts) > 1 and any(re.search(r"log|Σ|\\sum| [-−+] ", part) for part in parts)
        return self.bound(self.term(term), Binding.FRACTION, "[]" if nested else "()")

    def summands(self, term: Term) -> Iterator[tuple[bool, Piece]]:
        """Each top-level term, after whether it is subtracted."""
        if isinstance(term, Plus):
            for part in term.terms:
                yield from self.summands(part)
        elif isinstance(term, Minus):
            yield True, self.bound(self.term(term.term), Binding.FRACTION, "[]")
        elif isinstance(term, Formula) and not term.transposed:
            yield from self._summands(term.value, term)
        else:
            yield False, self.term(term)

    def signed_sum(self, parts: list[tuple[bool, Piece]]) -> Piece:
        (negative, first), *rest = parts
        text = self.notation("−") * negative + first.text
        text += "".join(self.notation(" − " if minus else " + ") + p.text for minus, p in rest)
        return Piece(text, Binding.SUM if rest or negative else first.binding)

    def _partial(self, term: Partial) -> Piece:
        square = "²" * (term.order == 2)
        top = term.top if isinstance(term.top, str) else ""
        sides = (f"∂{square}{top}", f"∂{term.bottom}{square}")
        operator = self.fraction(*(Piece(self.notation(side)) for side in sides))
        if isinstance(term.top, str):
            return operator
        return Piece(f"{operator.text} {self.brackets(self.term(term.top).text, '[]')}")

    def expression(self, value: Expr, style: Formula) -> Piece:
        return self.signed_sum(list(self._summands(value, style)))

    def _summands(self, value: Expr, style: Formula) -> Iterator[tuple[bool, Piece]]:
        if not value.is_Add:
            yield _is_negative(value), self._product(value, style)
            return
        terms = sorted(value.args, key=lambda term: _term_order(term, value))
        content, primitive = value.primitive()
        if all(map(_is_negative, terms)) and size(value) > 12:
            yield True, self.bound(self.expression(-value, style), Binding.ATOM, "[]")
        elif content != 1 and all(abs(term.as_coeff_Mul()[0]) == content for term in terms):
            yield False, self._product(sp.Mul(content, primitive, evaluate=False), style)
        else:
            yield from ((_is_negative(term), self._product(term, style)) for term in terms)

    def _product(self, value: Expr, style: Formula) -> Piece:
        """A product without its sign."""
        coefficient, rest = value.as_coeff_Mul()
        top, bottom = [], []
        for factor in sorted(sp.Mul.make_args(rest), key=_factor_order) if rest != 1 else ():
            if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                bottom.append(self._factor(factor.base, -factor.exp, style))
            elif factor.is_Pow or isinstance(factor, sp.exp):
                base, exponent = factor.as_base_exp()
                top.append(self._factor(base, exponent, style))
            else:
                top.append(self._factor(factor, sp.S.One, style))
        number = abs(coefficient)
        if number.q > 12 and number.q in _DECIMAL_DENOMINATORS and number.p < 10**9:
            top.insert(0, Piece(f"{float(number):.15f}".rstrip("0")))
        else:
            top = [Piece(str(number.p))] * (number.p != 1 or not top) + top
            bottom = [Piece(str(number.q))] * (number.q != 1) + bottom
        sides = [
            self.product([self.bound(f, Binding.PRODUCT) for f in side])
            if len(side) > 1
            else side[0]
            for side in (top, bottom)
            if side
        ]
        return self.fraction(*sides) if bottom else self.bound(sides[0], Binding.FRACTION)

    def _factor(self, base: Expr, exponent: Expr, style: Formula) -> Piece:
        inner = (
            self.expression(base, style)
            if base.is_Add or base.is_Mul or base.is_Pow or base.is_Number
            else self._atom(base, style)
        )
        if exponent == 1:
            return inner
        if exponent is sp.S.Half:
            return Piece(self.root(inner), Binding.POWER)
        raised = self.expression(exponent, style)
        is_tall = exponent.has(sp.exp) or not sp.denom(exponent).is_number
        if base is sp.E and (size(exponent) > 12 or is_tall):
            return Piece(self.notation("exp") + self.brackets(raised.text, "()"))
        return Piece(self.power(self.bound(inner, Binding.ATOM).text, raised), Binding.POWER)

    def _atom(self, value: Expr, style: Formula) -> Piece:
        if value.is_Symbol:
            known = style.names.get(value) or GREEK.get(value.name)
            if known or len(value.name) == 1:
                return Piece(self.notation(known or value.name))
            return Piece(self.word(value.name))
        if not value.args:
            return Piece(self.notation({sp.pi: "π", sp.E: "e"}.get(value, "?")))
        if isinstance(value, fn.Branch):
            return self.term(_as_cases(Formula(value, style.names, style.binary)))
        arguments = [self.expression(argument, style) for argument in value.args]
        if isinstance(value, fn.Magnitude | sp.Abs):
            return Piece(self.brackets(arguments[0].text, "||"))
        if isinstance(value, sp.exp):
            return self._factor(sp.E, value.args[0], style)
        name = self.notation(FUNCTIONS[value.func])
        is_simple = value.args[0].is_Symbol or value.args[0].is_Integer
        if isinstance(value, _BARE) and (is_simple or value.args[0].func in FUNCTIONS):
            return Piece(f"{name} {arguments[0].text}", Binding.OPERATOR)
        inner = ", ".join(argument.text for argument in arguments)
        return Piece(
            name + self.brackets(inner, "()"),
            Binding.OPERATOR if isinstance(value, _BARE) else Binding.ATOM,
        )


_DECIMAL_DENOMINATORS = {2**a * 5**b for a in range(10) for b in range(10)}


def _is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


def _term_order(term: Expr, total: Expr) -> tuple[object, ...]:
    """Added terms come first, as in h - y; a lone 1 leads, as in 1 + exp(z); then short to long."""
    leads = term == 1 and len(total.args) == 2 and total.has(*_VARYING)
    fixed = not term.has(*_VARYING)
    return (
        _is_negative(term),
        not leads,
        term.is_number,
        fixed,
        size(term),
        not term.has(fn.y),
        sp.default_sort_key(term),
    )


def _factor_order(factor: Expr) -> tuple[object, ...]:
    """Constants, then what depends on the label, then symbols, brackets and functions."""
    base = factor.as_base_exp()[0]
    kind = 0 if base.is_Symbol else 1 if base.is_Add else 2
    return (
        not factor.is_number,
        factor.has(*_VARYING),
        isinstance(factor, _BARE),
        kind,
        factor.has(fn.y),
        size(factor),
        sp.default_sort_key(factor),
    )


def unfolded(term: Term) -> Term:
    """A branch as its cases, and any other term as it is."""
    if isinstance(term, Formula) and isinstance(term.value, fn.Branch):
        return _as_cases(term)
    return term


def _as_cases(formula: Formula) -> Cases:
    """Nested branches as rows, of which the first that applies holds."""

    def styled(value: Expr) -> Formula:
        return Formula(value, formula.names, formula.binary)

    def condition(gap: Expr, inclusive: Expr) -> Prose:
        if formula.binary and gap == fn.y and not inclusive:
            return prose("{} $= 1$", styled(gap))
        relation = "≥" if inclusive else ">"
        if inclusive and isinstance(-gap, fn.Magnitude):
            gap, relation = (-gap).args[0], "="
        left = sp.Add(*(term for term in sp.Add.make_args(gap) if not _is_negative(term)))
        right = left - gap
        if not left.has(*_VARYING) and (right.has(*_VARYING) or left.is_number):
            left, right, relation = right, left, {"≥": "≤", ">": "<", "=": "="}[relation]
        return prose(f"{{}} ${relation}$ {{}}", styled(left), styled(right))

    def rows(value: Expr, given: Prose) -> Iterator[tuple[Term, Prose]]:
        if not isinstance(value, fn.Branch):
            yield styled(value), given or ("otherwise",)
            return
        gap, inclusive, then, otherwise = value.args
        yield from rows(then, (*given, " and " if given else "if ", *condition(gap, inclusive)))
        last = formula.binary and gap == fn.y and not inclusive and not given
        yield from rows(otherwise, prose("if {} $= 0$", styled(gap)) if last else given)

    return Cases(tuple(rows(formula.value, ())), formula.value)
