"""One model's notation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import sympy as sp
from sympy import Expr

from symreg.calculus import penalty
from symreg.calculus.joint_shape import inverse_scale, scaled_score
from symreg.calculus.shape import reach
from symreg.model import functions as fn
from symreg.model.letters import GREEK, SUBSCRIPTS
from symreg.model.model import Model
from symreg.model.symbols import by_role, constant, lam, symbols_in
from symreg.model.trees import size
from symreg.prover.cases import Clause
from symreg.prover.scope import Scope
from symreg.steps import conditions, expansion
from symreg.steps.document import Step
from symreg.steps.meaning import Frame
from symreg.steps.terms import (
    Equation,
    Formula,
    Name,
    Prose,
    Style,
    Term,
    conjunction,
    inline,
    joined,
)

rate = constant("_rate")  # the step size of gradient descent
INLINE_SIZE = 32  # a longer formula appears in sums by its name


def lowered(digit: int) -> str:
    return "₀₁₂₃₄₅₆₇₈₉"[digit]


def is_long(value: Expr, most: int = INLINE_SIZE) -> bool:
    return size(value) > most or value.has(fn.Branch)


@dataclass(frozen=True, eq=False)
class Notation:
    model: Model
    scope: Scope  # in which its steps are verified
    more_names: Mapping[Expr, str] = field(default_factory=dict)

    feature_index: ClassVar[str] = "j"
    class_subscript: ClassVar[str] = ""

    @property
    def row_symbols(self) -> tuple[Expr, ...]:
        """Those that differ from row to row."""
        return self.model.symbols.all

    @property
    def intercept(self) -> str:
        return "θ₀" + self.class_subscript

    def coefficients(self, block: expansion.Block) -> str:
        """The name of them all: a matrix, if there are classes."""
        return "Θ" if self.class_subscript else self.vector_name(block)

    def coefficient(self, block: expansion.Block = expansion.MAIN) -> str:
        """The name of a typical one."""
        return self.vector_name(block) + SUBSCRIPTS[self.feature_index] + self.class_subscript

    @cached_property
    def taken(self) -> set[str]:
        return {parameter.name for parameter in self.model.spec.parameters}

    def free_letter(self, choices: str) -> str:
        """The first letter that no parameter is printed as, with or without a number."""
        used = {GREEK.get(stem := name.rstrip("_0123456789"), stem) for name in self.taken}
        return next((letter for letter in choices if letter not in used), choices[0] + "′")

    @cached_property
    def penalty_letter(self) -> str:
        return self.free_letter("pq")

    def score_name(self, number: int) -> str:
        letter = self.free_letter("su" if "alpha" in self.taken else "ηsu")  # η may be the rate
        return letter + lowered(number) if number else "z"

    def vector_name(self, block: expansion.Block) -> str:
        """Of a score's coefficients."""
        if not block.has_features:
            return self.score_name(block.number)
        letter = self.free_letter("βb")
        return letter + lowered(block.number) if block.number else "θ"

    @cached_property
    def names(self) -> dict[Any, str]:
        v = self.free_letter("vu")
        names: dict[Any, str] = {
            self.model.symbols.residual: "r",
            lam: "λ",
            rate: self.free_letter("αη"),
            reach: self.free_letter("dw"),
            penalty.target: v,
            penalty.step: self.free_letter("ts"),
            expansion.feature: "x" + SUBSCRIPTS[self.feature_index],
            expansion.direction: f"{v}ⱼ",
            expansion.along: f"({v}ᵀx⁽ⁱ⁾)",
            scaled_score: self.free_letter("γζ"),
            inverse_scale: self.free_letter("τκ"),
        }
        for link, block in zip(self.model.links, expansion.blocks_of(self.model)[1:], strict=True):
            names[link.score] = self.score_name(block.number)
            names[block.coefficient] = self.vector_name(block)
            names[block.feature] = f"x{lowered(block.number)}ⱼ"
        names |= self.more_names
        # Where a parameter has the letter, the function is spelled out.
        spelled = {"sigma": (fn.Sigmoid, "sigmoid"), "e": (sp.exp, "exp")}
        spelled["psi"] = fn.Digamma, "digamma"
        return names | dict(spelled[name] for name in spelled if name in self.taken)

    @cached_property
    def style(self) -> Style:
        return Style(self.names, self.scope.binary)

    @cached_property
    def indexed_style(self) -> Style:
        """For row i and coefficient j."""
        symbols = self.model.symbols
        blocks = expansion.blocks_of(self.model)
        names = {block.coefficient: self.coefficient(block) for block in blocks}
        by_row = frozenset({*self.row_symbols, *(block.feature for block in blocks)} - {symbols.h})
        return Style({**self.names, **names, symbols.h: "h_θ(x⁽ⁱ⁾)"}, self.scope.binary, by_row)

    def plain(self, value: Expr | int, over: str = "") -> Formula:
        return Formula(sp.S(value), self.style, over)

    def indexed(self, value: Expr) -> Formula:
        return Formula(value, self.indexed_style)

    def short(self, value: Expr, name: str) -> Term:
        """The formula if it fits inside a larger one, and otherwise its name."""
        return Name(name, value) if is_long(value) else self.plain(value)

    def when(self, clause: Clause) -> tuple[Equation, ...]:
        return conditions.written(clause, self.style)

    def either(self, clauses: Sequence[Clause]) -> Prose:
        each = [joined(list(map(inline, self.when(clause))), " and ") for clause in clauses]
        return joined(each, ", or " if any(len(clause) > 1 for clause in clauses) else " or ")

    def listed(self, values: Iterable[Expr]) -> Prose:
        each: list[Prose] = [(self.plain(value),) for value in values]
        *others, last = each
        return (*joined(others, ", "), " and ", *last) if others else last

    def point(self, point: Mapping[Expr, Expr]) -> tuple[Equation, ...]:
        names = by_role(*(name for name in point if not symbols_in(point[name])))
        sides = ((self.plain(name), conditions.term_for(point[name], self.style)) for name in names)
        return tuple(Equation(pair, ("=",)) for pair in sides)

    def at(self, point: Mapping[Expr, Expr]) -> Prose:
        return conjunction(self.point(point))[1:]

    def define(self, title: str, reason: Prose, *equations: Equation) -> Step:
        return Step(title, reason, equations, Frame(self.scope), restates=True)

    def claim(self, title: str, reason: Prose, *equations: Equation, **more: Any) -> Step:
        return Step(title, reason, equations, Frame(self.scope), **more)
