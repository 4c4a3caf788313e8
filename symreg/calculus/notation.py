"""One model's notation, and the only ways to make a step: define it, or have it verified."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra, penalty, proof
from symreg.calculus.intervals import Point
from symreg.calculus.proof import Status
from symreg.calculus.scope import Scope
from symreg.calculus.terms import (
    ROW_SYMBOLS,
    Equation,
    Formula,
    Minus,
    Name,
    Prose,
    Step,
    Sum,
    Term,
    feature,
    prose,
    times,
)
from symreg.model import functions as fn
from symreg.model.model import Model

rate = fn.symbol("_rate")  # the step size of gradient descent
INLINE_SIZE = 32  # a longer formula appears in sums by its name


class WrongStep(ArithmeticError):
    """A step is not equal to the one before it."""


@dataclass(frozen=True, eq=False)
class Notation:
    model: Model
    scope: Scope

    def free_letter(self, *choices: tuple[str, str]) -> str:
        """The first letter whose name no parameter has taken."""
        taken = {parameter.name for parameter in self.model.spec.parameters}
        return next((letter for name, letter in choices if name not in taken), choices[0][1] + "′")

    @cached_property
    def names(self) -> dict[Expr, str]:
        return {
            fn.residual: "r",
            fn.lam: "λ",
            rate: self.free_letter(("alpha", "α"), ("eta", "η")),
            penalty.target: self.free_letter(("v", "v"), ("u", "u")),
            penalty.step: self.free_letter(("t", "t"), ("s", "s")),
        }

    def plain(self, value: Expr | int) -> Formula:
        return Formula(sp.S(value), self.names, self.model.labels.discrete)

    def indexed(self, value: Expr) -> Formula:
        """For row i and coefficient j."""
        row = {fn.h: "h_θ(x⁽ⁱ⁾)", fn.y: "y⁽ⁱ⁾", fn.z: "z⁽ⁱ⁾", fn.residual: "r⁽ⁱ⁾"}
        names = {**self.names, **row, feature: "xⱼ⁽ⁱ⁾", fn.theta: "θⱼ"}
        return Formula(value, names, self.model.labels.discrete)

    def short(self, formula: Formula, name: str) -> Term:
        """The formula if it fits inside a larger one, and otherwise its name."""
        long = algebra.size(formula.value) > INLINE_SIZE or formula.value.has(fn.Branch)
        return Name(name, formula.value) if long else formula

    def mean(self, body: Term, *more: Term, scale: Expr = sp.S.One) -> Term:
        """(1/m) Σ body·more, with the body's sign and constant factor in front."""
        constant = sp.S.One
        if isinstance(body, Formula) and body.value.has(*ROW_SYMBOLS):
            constant, rest = body.value.as_independent(*ROW_SYMBOLS, as_Add=False)
            if all(term.could_extract_minus_sign() for term in sp.Add.make_args(rest)):
                constant, rest = -constant, -rest
            body = Formula(rest, body.names, body.binary)
        negative = constant.could_extract_minus_sign()
        front = self.plain((-constant if negative else constant) * scale / fn.m)
        total = times(front, Sum(times(body, *more)))
        return Minus(total) if negative else total

    def at(self, point: Point) -> Prose:
        order = sorted(
            point, key=lambda name: (name not in (fn.z, fn.theta), name != fn.y, name.name)
        )
        template = ", ".join(f"{{}} = ${point[name]:.6g}$".replace("-", "−") for name in order)
        return prose(template, *map(self.plain, order))

    def define(self, title: str, reason: Prose, *equations: Equation) -> Step:
        return Step(title, reason, equations, Status.DEFINITION)

    def claim(
        self,
        title: str,
        reason: Prose,
        *equations: Equation,
        because: Iterable[tuple[Expr, Expr]] = (),
    ) -> Step:
        """Verify that each side equals the one before, and each pair in `because` likewise.

        A side with no value is a name for the next one.
        """
        values = ([side.value for side in e.sides] for e in equations if e.holds_always)
        chains = (pairwise(value for value in chain if value is not sp.nan) for chain in values)
        status = Status.PROVED
        for left, right in (*(pair for chain in chains for pair in chain), *because):
            outcome = proof.verify(left, right, self.scope)
            if isinstance(outcome, proof.Counterexample):
                raise WrongStep(f"{title}: {left} is not {right} at {dict(outcome.point)}")
            status = Status.CHECKED if outcome is Status.CHECKED else status
        return Step(title, reason, equations, status)


def equation(*sides: Term, relation: str = "=", note: Prose = ()) -> Equation:
    """A chain of equal sides, without any that repeats the one before."""
    repeats = [False] + [isinstance(b, Formula) and a == b for a, b in pairwise(sides)]
    return Equation(tuple(s for s, r in zip(sides, repeats, strict=True) if not r), relation, note)
