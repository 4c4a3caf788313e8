"""The notation for classes, and what its terms stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.calculus import shift
from symreg.calculus.classes.indices import partial
from symreg.calculus.classes.row import delta_jk
from symreg.model.classes import K
from symreg.model.conditions import Condition
from symreg.model.indexed import BOUND, INDICES, TRUE, entry, indices_of, moved, relabeled, total
from symreg.model.symbols import theta
from symreg.prover.cases import Clause
from symreg.prover.classes import ClassProver, class_of
from symreg.prover.proof import Outcome
from symreg.prover.witnesses import Witness
from symreg.steps.document import Step
from symreg.steps.meaning import Frame, Indices
from symreg.steps.notation import Notation
from symreg.steps.terms import (
    CLASSES,
    Diagonal,
    Differentiated,
    Equation,
    Formula,
    Product,
    Prose,
    Style,
    Sum,
    Term,
    Transposed,
    prose,
)

ENTRIES = tuple(entry(v, index) for v in "zhy" for index in f"j{TRUE}{BOUND}" if v + index != "yt")


@dataclass(frozen=True, eq=False)
class ClassFrame(Frame):
    """A column vector stands for its entry j, a row for its entry k, and a matrix for (j, k)."""

    prover: ClassProver

    def value(self, term: Term, at: Indices | None = None) -> Expr:
        match term:
            case Formula(over=over) if over == CLASSES:
                return term.value
            case Transposed(term=Formula(over=over) as vector) if over == CLASSES:
                return moved(vector.value, {"j": "k"})
            case Diagonal(term=inner):
                return delta_jk * self.value(inner)
            case Sum(body=body, index=index, letter=letter) if index == CLASSES:
                return total(self.value(body), letter)
            case Product(body=body, letter=letter):
                return sp.exp(total(sp.log(self.value(body)), letter))
            case Differentiated(term=inner, variable=Formula(value=score)):
                return partial(self.prover.written_out(self.value(inner)), "z", indices_of(score))
        return super().value(term, at)

    def equal(self, left: Expr, right: Expr, given: Clause) -> Outcome:
        return self.prover.equal(self._written_out(left), self._written_out(right), given)

    def true(self, claim: Condition, given: Clause) -> Outcome:
        return self.prover.true(claim.map(self._written_out), given)

    def _written_out(self, value: Expr) -> Expr:
        return relabeled(self.scope.written_out(value))


class CoefficientNotation(Notation):
    """Classes take the indices j and k, so features take r."""

    feature_index = "r"
    class_subscript = "ⱼ"


@dataclass(frozen=True, eq=False)
class ClassNotation(CoefficientNotation):
    prover: ClassProver = field(kw_only=True)

    @property
    def row_symbols(self) -> tuple[Expr, ...]:
        return *ENTRIES, *self.model.symbols.columns[1:]

    @cached_property
    def frame(self) -> ClassFrame:
        return ClassFrame(self.scope, self.prover)

    @cached_property
    def style(self) -> Style:
        names = {**self.names, shift: self.free_letter("cb")}
        return Style(names, self.scope.binary, has_indicators=True)

    @cached_property
    def indexed_style(self) -> Style:
        return replace(super().indexed_style, has_indicators=True)

    def vector(self, value: Expr) -> Formula:
        """From its entry j."""
        names = {entry(vector, "j"): vector for vector in "zhyv"}
        return Formula(value, replace(self.style, names={**self.names, **names}), CLASSES)

    def plain(self, value: Expr | int, over: str = "") -> Formula:
        """Over rows or coefficients it is a matrix, for which its column j stands."""
        capitals = {entry(vector, "j"): vector.upper() for vector in "zhy"} | {theta: "Θ"}
        style = replace(self.style, names={**self.names, **capitals}) if over else self.style
        return Formula(sp.S(value), style, over)

    def point(self, point: Mapping[Expr, Expr]) -> tuple[Equation, ...]:
        """The scores come first."""
        scores = {name: value for name, value in point.items() if name.name[0] == "z"}
        others = {name: value for name, value in point.items() if name not in scores}
        return super().point(scores) + super().point(others)

    def witness(self, point: Witness) -> Prose:
        """With its number of classes, and the class that each index stands for."""
        indices = {index: point[class_of(index)] for index in INDICES if class_of(index) in point}
        numbers = {k: v for k, v in point.items() if k != K and k not in map(class_of, indices)}
        said = [f"$K = {point[K]}$", *(f"${i} = {k}$" for i, k in indices.items() if i != TRUE)]
        said += [f"true class ${indices[TRUE]}$"] if TRUE in indices else []
        return *prose(", ".join(said) + ", " * bool(numbers)), *self.at(numbers)

    def define(self, title: str, reason: Prose, *equations: Equation) -> Step:
        return Step(title, reason, equations, self.frame, restates=True)

    def claim(self, title: str, reason: Prose, *equations: Equation, **more: Any) -> Step:
        return Step(title, reason, equations, self.frame, **more)


def over_classes(body: Term, letter: str = "k") -> Sum:
    return Sum(body, CLASSES, letter)
