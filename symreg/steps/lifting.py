"""The steps from one row's slope to the update: the same for one score and for classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.penalty import PenaltyCalculus
from symreg.model.ranges import Range
from symreg.model.symbols import m, theta
from symreg.model.trees import substitute
from symreg.steps.document import Step
from symreg.steps.expansion import (
    LOSS,
    MAIN,
    PENALTY,
    SCORES,
    SPARING,
    THETA,
    Block,
    Expansion,
    feature,
)
from symreg.steps.meaning import Frame
from symreg.steps.notation import Notation, is_long, rate
from symreg.steps.terms import (
    Equation,
    Minus,
    Name,
    Partial,
    Plus,
    Prose,
    Sum,
    Term,
    Times,
    equation,
    plus,
    prose,
    times,
)

PRIMES = ("", "′", "″")


@dataclass(frozen=True, eq=False)
class Lifting[Row](ABC):
    row: Row
    penalty: PenaltyCalculus | None
    n: Notation

    @property
    @abstractmethod
    def expansion(self) -> Expansion: ...

    @abstractmethod
    def of_loss(self, order: int) -> Expr:
        """ℓ or a derivative as these lines have it: a long one is known only by its name."""

    @abstractmethod
    def loss_name(self, order: int) -> Name | Partial:
        """For row i."""

    @cached_property
    def sparing(self) -> Name:
        return Name(self.n.free_letter("DE"), SPARING)

    def line(self, *sides: Term, **more: Any) -> Equation:
        """An equation that has sums or matrices in it."""
        return equation(*sides, frame=self.expansion, **more)

    def of_penalty(self, order: int, block: Block = MAIN) -> Expr:
        value = getattr(self.penalty, ("value", "gradient", "hessian")[order], sp.S.Zero)
        is_named = is_long(value) or (order == 2 and value.has(theta))
        return block.penalty[order] if is_named else substitute(value, {theta: block.coefficient})

    def penalties(self, order: int) -> dict[Expr, Expr]:
        return {b.penalty[order]: self.of_penalty(order, b) for b in self.expansion.blocks}

    def expanded(self, order: int, penalized: bool = True) -> Expr:
        """J, or its derivative in θ."""
        known = {LOSS[order]: self.of_loss(order)} | self.penalties(order)
        return self.expansion.derivative((0,) * order, known, penalized)

    @cached_property
    def gradient(self) -> Expr:
        return self.expanded(1)

    def penalty_name(self, order: int, argument: str = "θ") -> str:
        return f"{self.n.penalty_letter}{PRIMES[order]}({argument})"

    def penalty_line(self, order: int) -> Equation:
        """What the name of the penalty, or of a derivative, stands for."""
        assert self.penalty is not None
        direct = self.penalty.value
        for _ in range(order):
            direct = derivative(direct, theta)
        shown = getattr(self.penalty, ("value", "gradient", "hessian")[order])
        sides = Name(self.penalty_name(order), direct), self.n.plain(shown)
        return equation(*sides, frame=Frame(self.penalty.scope))

    def named_penalty(self, order: int) -> list[Equation]:
        return [self.penalty_line(order)] if self.of_penalty(order) in PENALTY else []

    def mean(self, order: int, *more: Term, scale: Expr = sp.S.One) -> Term:
        """(1/m) Σ ℓ·more, or a derivative's in z."""
        value = self.of_loss(order)
        return self.mean_of(self.loss_name(order) if value in LOSS else value, *more, scale=scale)

    def mean_of(self, value: Expr | Name | Partial, *more: Term, scale: Expr = sp.S.One) -> Term:
        """With a formula's sign and constant factor in front."""
        if isinstance(value, Name | Partial):
            return self._scaled(scale / m, Sum(times(value, *more)))
        constant = sp.S.One
        if value.has(*self.n.row_symbols):
            constant, value = value.as_independent(*self.n.row_symbols, as_Add=False)
        if all(term.could_extract_minus_sign() for term in sp.Add.make_args(value)):
            constant, value = -constant, -value
        return self._scaled(constant * scale / m, Sum(times(self.n.indexed(value), *more)))

    def _scaled(self, constant: Expr, term: Term) -> Term:
        if constant.could_extract_minus_sign():
            return Minus(times(self.n.plain(-constant), term))
        return times(self.n.plain(constant), term)

    def share(self, order: int, block: Block = MAIN) -> Term:
        """The penalty on one coefficient or its slope, with any constant factor in front."""
        value = self.of_penalty(order, block)
        if value in block.penalty:
            return Name(self.penalty_name(order, self.n.coefficient(block)), value)
        constant, rest = value.as_independent(block.coefficient, as_Add=False)
        if constant.could_extract_minus_sign():
            return self.n.indexed(value)
        return times(self.n.plain(constant), self.n.indexed(rest))

    @cached_property
    def where_penalized(self) -> Prose:
        has_kinks = self.penalty and not self.penalty.shape.is_smooth
        return prose(f"${self.n.feature_index} ≥ 1$" + ", away from kinks" * bool(has_kinks))

    def spared_slope(self, block: Block = MAIN) -> Term:
        """The penalty's share of the gradient."""
        n, slope = self.n, self.of_penalty(1, block)
        constant, rest = slope.as_independent(block.coefficient, *block.penalty, as_Add=False)
        name = Name(self.penalty_name(1, n.coefficients(block)), self.expansion.vector(rest, "j"))
        vector = name if slope in block.penalty else n.plain(rest, "j")
        return times(n.plain(constant), self.sparing, vector)

    def spared_curvature(self, block: Block = MAIN) -> Term:
        if (value := self.of_penalty(2, block)) not in block.penalty:
            return times(self.n.plain(value), self.sparing)
        name = f"diag({self.penalty_name(2, self.n.vector_name(block) + self.n.class_subscript)})"
        return times(self.sparing, Name(name, self.expansion.diagonal(value, "j")))

    @cached_property
    def gradient_equation(self) -> Equation:
        total = plus(self.mean(1, self.n.indexed(feature)), self.share(1))
        return self.line(Partial("J", self.n.coefficient(), self.gradient[1]), total)

    def partial_step(self) -> Step:
        n = self.n
        slopes = sp.ImmutableMatrix([score.diff(THETA[1]) for score in SCORES])
        z, own = f"z{n.class_subscript}⁽ⁱ⁾", n.coefficient()
        chain = Times((Partial("ℓ", z, self.of_loss(1)), Partial(z, own, feature)), True)
        data = Partial("J₀" if self.penalty else "J", own, self.expanded(1, penalized=False)[1])
        linear = f"The score is linear in ${own}$"
        if n.class_subscript:
            linear = f"Only the score ${z}$ depends on ${own}$"
        reason = f"{linear}, and the derivative of a sum is the sum of derivatives."
        if self.penalty:
            reason = f"Take the average loss, $J₀$, first. {linear}."
        return n.claim(
            "Partial derivatives",
            prose(reason),
            self.line(Partial(z, own, slopes[0]), n.indexed(feature)),
            self.line(data, times(n.plain(1 / m), Sum(chain)), self.mean(1, n.indexed(feature))),
        )

    def penalty_step(self, penalty: PenaltyCalculus) -> Step:
        named, spared = self.penalty_line(1), self.n.intercept
        is_named = self.of_penalty(1) in PENALTY
        return self.n.claim(
            "The penalty's share",
            prose(
                f"It adds its own derivative outside the sum over rows, and nothing for ${spared}$."
            ),
            *[named] * is_named,
            self.line(Partial("J", spared, self.gradient[0]), self.mean(1)),
            self.line(*self.gradient_equation.sides, note=self.where_penalized),
            premises=(self.n.claim("", (), named).outcome,),
        )

    def _updated(self, j: int) -> Name:
        return Name(
            self.n.coefficient() if j else self.n.intercept, THETA[j] - rate * self.gradient[j]
        )

    @cached_property
    def update_equations(self) -> tuple[Equation, Equation]:
        n = self.n
        intercept = subtract(Name(n.intercept, THETA[0]), self.mean(1, scale=rate))
        if self.penalty:
            move = times(n.plain(rate), self.gradient_equation.sides[-1])
        else:
            move = self.mean(1, n.indexed(feature), scale=rate)
        rest = subtract(n.indexed(theta), move)
        return (
            self.line(self._updated(0), intercept, relation=":="),
            self.line(
                self._updated(1), rest, relation=":=", note=prose(f"${n.feature_index} ≥ 1$")
            ),
        )

    def update_steps(self) -> Iterator[Step]:
        n = self.n
        moved = "all of these" if self.n.model.links else f"every ${n.coefficient()}$"
        reason = f"Step against the gradient at the rate {{}}, updating {moved} at once."
        yield n.claim("Gradient descent", prose(reason, n.plain(rate)), *self.update_equations)
        if self.penalty and self.penalty.is_ridge:
            decay = rate * self.penalty.hessian
            shrunk = times(n.indexed(theta), n.plain(1 - decay))
            regrouped = subtract(shrunk, self.mean(1, n.indexed(feature), scale=rate))
            yield n.claim(
                "Weight decay",
                prose(
                    f"Collect ${n.coefficient()}$: each step first scales it, and a factor between "
                    "$−1$ and $1$ shrinks it."
                ),
                self.line(self._updated(1), regrouped, relation=":="),
                Equation(
                    (n.plain(-1), n.plain(1 - decay), n.plain(1)),
                    ("<", "<"),
                    when=(Equation((n.plain(0), n.plain(decay), n.plain(2)), ("<", "<")),),
                    only_then=True,
                    frame=Frame(self.penalty.scope.given({rate: Range()})),
                ),
            )


def subtract(first: Term, second: Term) -> Term:
    return Plus((first, second.term if isinstance(second, Minus) else Minus(second)))
