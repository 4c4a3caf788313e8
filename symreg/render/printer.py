"""Lays out terms as a textbook does: the order of terms and factors, signs, and brackets."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.indices import is_indicator
from symreg.model import functions as fn
from symreg.model.conditions import Condition
from symreg.model.indexed import Total, indices_of
from symreg.model.letters import GREEK
from symreg.model.symbols import Column, varies
from symreg.model.trees import is_undefined, size
from symreg.prover.cases import Clause
from symreg.steps import conditions
from symreg.steps.terms import (
    CLASSES,
    Cases,
    Diagonal,
    Differentiated,
    Equation,
    Formula,
    Implicit,
    Minus,
    Name,
    Number,
    Partial,
    Plus,
    Product,
    Prose,
    Style,
    Sum,
    Term,
    Times,
    Transposed,
    conjunction,
)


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
    closed: str = ""  # the same with brackets, if a factor after it could be read as part of it

    @property
    def followed(self) -> Piece:
        """As it must stand before another factor: tanh(r) x, and not tanh r x."""
        return Piece(self.closed, self.binding) if self.closed else self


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
    def side_by_side(self, factors: list[Piece]) -> str: ...

    @abstractmethod
    def fraction(self, top: Piece, bottom: Piece) -> Piece: ...

    @abstractmethod
    def power(self, base: str, exponent: Piece) -> str: ...

    @abstractmethod
    def root(self, inner: Piece) -> Piece: ...

    @abstractmethod
    def sigma(self, index: str, letter: str) -> str: ...

    @abstractmethod
    def pi(self, letter: str) -> str: ...

    @abstractmethod
    def cases(self, rows: list[tuple[str, str]]) -> Piece: ...

    def bound(self, piece: Piece, binding: Binding, pair: str = "()") -> Piece:
        """The piece, in brackets unless it holds together at least so tightly."""
        return piece if piece.binding >= binding else Piece(self.brackets(piece.text, pair))

    def product(self, factors: list[Piece]) -> Piece:
        *before, last = factors
        closed = [factor.followed for factor in before]
        whole = self.side_by_side([*closed, last.followed]) if last.closed else ""
        return Piece(self.side_by_side([*closed, last]), Binding.PRODUCT, whole)

    def term(self, term: Term) -> Piece:
        match term:
            case Name(text=text):
                return Piece(self.notation(text), Binding.SUM if " − " in text else Binding.ATOM)
            case Number(text=text):
                binding = Binding.SUM if text[0] == "-" else Binding.PRODUCT
                return Piece(self.notation(text.replace("-", "−")), binding)
            case Implicit(text=text, argument=argument):
                called = self.brackets(self.term(argument[1]).text, "()") if argument else ""
                return Piece(self.notation(text) + called)
            case Transposed(term=inner):
                return Piece(self.bound(self.term(inner), Binding.ATOM).text + self.notation("ᵀ"))
            case Formula():
                return self.expression(term.value, term.style)
            case Partial():
                return self._partial(term.top, term.bottom, term.second)
            case Differentiated(term=inner, variable=variable):
                operator = self._partial("", variable)
                return Piece(f"{operator.text} {self.brackets(self.term(inner).text, '[]')}")
            case Minus() | Plus():
                return self.signed_sum(list(self.summands(term)))
            case Times(factors=factors, dotted=True):
                parts = (self.bound(self.term(factor), Binding.FRACTION).text for factor in factors)
                return Piece(self.notation(" · ").join(parts), Binding.FRACTION)
            case Times(factors=factors):
                return self.product(self._factors(list(_flattened(factors))))
            case Sum(body=body, index=index, letter=letter):
                text = f"{self.sigma(index, letter or index)} {self.grouped(body).text}"
                return Piece(text, Binding.OPERATOR)
            case Product(body=body, letter=letter):
                return Piece(f"{self.pi(letter)} {self.grouped(body).text}", Binding.OPERATOR)
            case Diagonal(term=inner):
                return Piece(self.notation("diag") + self.brackets(self.term(inner).text, "()"))
            case Cases(rows=rows):
                return self.cases(
                    [(self.term(v).text, self.words(label(when))) for v, when in rows]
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
        elif isinstance(term, Formula):
            yield from self._summands(term.value, term.style)
        else:
            yield False, self.term(term)

    def signed_sum(self, parts: list[tuple[bool, Piece]]) -> Piece:
        (negative, first), *rest = parts
        text = self.notation("−") * negative + first.text
        text += "".join(self.notation(" − " if minus else " + ") + p.text for minus, p in rest)
        return Piece(text, Binding.SUM) if rest or negative else first

    def _partial(
        self, top: str | Formula, bottom: str | Formula, second: str | Formula = ""
    ) -> Piece:
        def spelled(*parts: str | Formula) -> Piece:
            texts = (
                self.notation("".join(map(str, run))) if is_text else self.words(tuple(run))
                for is_text, run in groupby(parts, lambda part: isinstance(part, str))
            )
            return Piece("".join(texts))

        below = ("²",) if second == bottom else ("∂", second) if second else ()
        return self.fraction(spelled("∂²" if second else "∂", top), spelled("∂", bottom, *below))

    def expression(self, value: Expr, style: Style) -> Piece:
        return self.signed_sum(list(self._summands(value, style)))

    def _summands(self, value: Expr, style: Style) -> Iterator[tuple[bool, Piece]]:
        if not value.is_Add:
            yield _is_negative(value), self._product(value, style)
            return
        terms = sorted(value.args, key=lambda term: _term_order(term, value))
        content, primitive = value.primitive()
        if all(map(_is_negative, terms)) and size(value) > 12:
            yield True, self.bound(self.expression(-value, style), Binding.ATOM, "[]")
        elif content != 1 and all(abs(term.as_coeff_Mul()[0]) == content for term in terms):
            is_negated = all(map(_is_negative, terms))
            whole = sp.Mul(content, -primitive if is_negated else primitive, evaluate=False)
            yield is_negated, self._product(whole, style)
        else:
            yield from ((_is_negative(term), self._product(term, style)) for term in terms)

    def _product(self, value: Expr, style: Style) -> Piece:
        """A product without its sign."""
        if is_undefined(value):
            return Piece(self.word("undefined"))
        coefficient, factors = _with_one_root_below(value)
        top, bottom = [], []
        for factor in sorted(factors, key=_factor_order):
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

    def _factor(self, base: Expr, exponent: Expr, style: Style) -> Piece:
        exponent = exponent.args[0] if isinstance(exponent, fn.Held) else exponent
        inner = (
            self.expression(base, style)
            if base.is_Add or base.is_Mul or base.is_Pow or base.is_Number
            else self._atom(base, style)
        )
        if exponent == 1 and (base is not sp.E or sp.exp not in style.names):
            return inner
        if exponent is sp.S.Half:
            return self.root(inner)
        raised = self.expression(exponent, style)
        is_tall = exponent.has(sp.exp) or not sp.denom(exponent).is_number
        if base is sp.E and (size(exponent) > 12 or is_tall or sp.exp in style.names):
            return Piece(self.notation("exp") + self.brackets(raised.text, "()"))
        return Piece(self.power(self.bound(inner, Binding.ATOM).text, raised), Binding.POWER)

    def _atom(self, value: Expr, style: Style) -> Piece:
        if value.is_Symbol:
            known = style.names.get(value) or GREEK.get(value.name)
            index = "⁽ⁱ⁾" * (value in style.indexed)
            if known or len(value.name) == 1 or indices_of(value):
                return Piece(self.notation((known or value.name) + index))
            return Piece(self.word(value.name) + self.notation(index))
        if not value.args:
            constants = {sp.pi: "π", sp.E: "e"}
            return Piece(
                self.notation(constants[value]) if value in constants else self.word("undefined")
            )
        if isinstance(value, Total):
            text = self.term(Sum(Formula(value.term, style), CLASSES, value.index)).text
            return Piece(text, Binding.OPERATOR, self.brackets(text, "()"))
        if _is_indicator(Formula(value, style)):
            test = self.expression(value.args[0], style).text
            test += self.notation(" ≥ 0" if value.args[1] else " > 0")
            return Piece("1" + self.brackets(test, "[]"))
        if isinstance(value, fn.Branch):
            return self.term(_as_cases(Formula(value, style)))
        if isinstance(value, sp.exp):
            return self._factor(sp.E, value.args[0], style)
        arguments = [self.expression(argument, style) for argument in value.args]
        if isinstance(value, fn.Held):
            return arguments[0]
        # Bars within bars can be paired in more than one way.
        if isinstance(value, fn.Magnitude) and not value.args[0].has(fn.Magnitude):
            return Piece(self.brackets(arguments[0].text, "||"))
        traits, first = fn.traits_of(value), value.args[0]
        if isinstance(value, fn.Factorial):
            return Piece(self.bound(arguments[0], Binding.ATOM).text + "!", Binding.POWER)
        name = self.notation(style.names.get(value.func, traits.notation))
        closed = name + self.brackets(", ".join(argument.text for argument in arguments), "()")
        is_call = first.is_Function and not isinstance(first, sp.exp | fn.Branch | fn.Magnitude)
        if traits.bare and (first.is_Symbol or (first.is_Integer and first > 0) or is_call):
            return Piece(f"{name} {arguments[0].text}", Binding.OPERATOR, closed)
        return Piece(closed, Binding.OPERATOR if traits.bare else Binding.ATOM)


def _with_one_root_below(product: Expr) -> tuple[Expr, list[Expr]]:
    """Its coefficient and other factors. SymPy holds 1/√(2π) as √2/(2√π)."""
    coefficient, rest = product.as_coeff_Mul()
    factors = [factor for factor in sp.Mul.make_args(rest) if factor != 1]
    below = [f for f in factors if f.is_Pow and f.exp == -sp.S.Half and not varies(f)]
    whole = (f for f in factors if f.is_Pow and f.exp is sp.S.Half and f.base.is_Integer)
    above = [f for f in whole if coefficient.q % f.base == 0]
    if not any(f.base is sp.pi for f in below) or len(roots := below + above) < 2:
        return coefficient, factors
    merged = sp.Pow(sp.Mul(*(f.base for f in roots)), -sp.S.Half, evaluate=False)
    others = [factor for factor in factors if factor not in roots]
    return coefficient * sp.Mul(*(f.base for f in above)), [*others, merged]


def _flattened(factors: tuple[Term, ...]) -> Iterator[Term]:
    for factor in factors:
        if isinstance(factor, Times) and not factor.dotted:
            yield from _flattened(factor.factors)
        else:
            yield factor


_DECIMAL_DENOMINATORS = {2**a * 5**b for a in range(10) for b in range(10)}


def _is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


def _term_order(term: Expr, total: Expr) -> tuple[object, ...]:
    """Added terms come first, as in h - y; a lone 1 leads, as in 1 + exp(z); then short to long."""
    leads = term == 1 and len(total.args) == 2 and varies(total)
    fixed = not varies(term)
    return (
        _is_negative(term),
        not leads,
        term.is_number,
        fixed,
        size(term),
        not term.has(Column),
        sp.default_sort_key(term),
    )


def _factor_order(factor: Expr) -> tuple[object, ...]:
    """Constants, then what depends on the label, then symbols, brackets and functions."""
    base = factor.as_base_exp()[0]
    kind = 0 if base.is_Symbol else 1 if base.is_Add else 2
    return (
        not factor.is_number,
        isinstance(base, Total),
        fn.traits_of(factor).bare,
        varies(factor),
        kind,
        factor.has(Column),
        size(factor),
        sp.default_sort_key(factor),
    )


def unfolded(term: Term) -> Term:
    """A branch as its cases, and any other term as it is."""
    if isinstance(term, Formula) and isinstance(term.value, fn.Branch) and not _is_indicator(term):
        return _as_cases(term)
    return term


def _is_indicator(formula: Formula) -> bool:
    return formula.style.has_indicators and is_indicator(formula.value)


def label(when: tuple[Equation, ...]) -> Prose:
    """What stands beside one of several cases."""
    return conjunction(when, "if") or ("otherwise",)


def _as_cases(formula: Formula) -> Cases:
    """Nested branches as rows, of which the first that applies holds."""
    style = formula.style

    def rows(value: Expr, given: Clause) -> Iterator[tuple[Term, tuple[Equation, ...]]]:
        if not isinstance(value, fn.Branch):
            yield Formula(value, style), conditions.written(given, style)
            return
        gap, inclusive, then, otherwise = value.args
        test = Condition.of_branch(gap, inclusive)
        yield from rows(then, (*given, test))
        is_last_label = gap in style.binary and not inclusive and not given
        names_it = is_last_label and not isinstance(otherwise, fn.Branch)
        yield from rows(otherwise, (test.negation,) if names_it else given)

    return Cases(tuple(rows(formula.value, ())))
