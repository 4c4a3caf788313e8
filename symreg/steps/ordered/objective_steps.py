"""From one row's results to J, its derivatives in the coefficients and the cuts, and the update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr
from sympy import ImmutableMatrix as Matrix

from symreg.model.symbols import m, theta
from symreg.steps.document import Step
from symreg.steps.expansion import PENALTY, feature
from symreg.steps.lifting import subtract
from symreg.steps.notation import Notation, rate
from symreg.steps.objective_steps import ObjectiveSteps
from symreg.steps.ordered.expansion import (
    CUTS,
    IS_ABOVE,
    IS_BELOW,
    THETA,
    TYPICAL,
    OrderedExpansion,
    X,
    loss_in,
    mean_loss,
)
from symreg.steps.ordered.letters import Letters
from symreg.steps.terms import (
    Equation,
    Name,
    Partial,
    Sum,
    Term,
    Transposed,
    equation,
    plus,
    prose,
    times,
)

_X, _CUT = Name("X", X), CUTS[TYPICAL]
_BELOW, _ABOVE = Name("[y⁽ⁱ⁾ = k]", IS_BELOW), Name("[y⁽ⁱ⁾ = k + 1]", IS_ABOVE)


@dataclass(frozen=True, eq=False)
class OrderedObjectiveSteps:
    single: ObjectiveSteps  # of the model with two classes, which has the same penalty
    n: Notation
    letters: Letters

    @cached_property
    def frame(self) -> OrderedExpansion:
        return OrderedExpansion(self.single.row.anywhere)

    def line(self, *sides: Term, **more: Any) -> Equation:
        return equation(*sides, frame=self.frame, **more)

    def of_row(self, ends: str) -> Term:
        """A derivative of row i's loss."""
        first, *second = (self.letters.variables[end] for end in ends)
        return Partial("ℓ⁽ⁱ⁾", first, loss_in(ends), *second)

    def mean(self, *factors: Term, scale: Expr = sp.S.One) -> Term:
        return times(self.n.plain(scale / m), Sum(times(*factors)))

    def by_side(self, other: str = "", is_repeated: bool = False) -> Term:
        """Cut k is the upper end of class k, and the lower end of the next."""
        below, above = (self.of_row(other + end * (1 + is_repeated)) for end in "ba")
        return plus(times(_BELOW, below), times(_ABOVE, above))

    def penalties(self, order: int) -> Matrix:
        return self.frame.vector(self.single.of_penalty(order), "j")

    @cached_property
    def gradient(self) -> Matrix:
        return Matrix([mean_loss(name) for name in THETA]) + self.penalties(1)

    @cached_property
    def objective_equation(self) -> Equation:
        name = Name(f"J(θ, {self.letters.c})", mean_loss() + sum(self.penalties(0)))
        return self.line(
            name, plus(self.mean(Name("ℓ⁽ⁱ⁾", loss_in(""))), *self.single.penalty_sums)
        )

    @cached_property
    def gradient_equations(self) -> tuple[Equation, Equation]:
        in_theta = plus(self.mean(self.of_row("z"), self.n.indexed(feature)), self.single.share(1))
        note = prose("away from kinks") if self._has_kinks else ()
        return (
            self.line(Partial("J", "θⱼ", self.gradient[0]), in_theta, note=note),
            self.line(Partial("J", self.letters.cut, mean_loss(_CUT)), self.mean(self.by_side())),
        )

    @property
    def _has_kinks(self) -> bool:
        return bool(self.single.penalty and not self.single.penalty.shape.is_smooth)

    def objective_step(self) -> Step:
        reason = "Average the loss over the $m$ rows"
        reason += (
            ", and penalize the coefficients but not the cuts." if self.single.penalty else "."
        )
        named = self.single.named_penalty(0)
        return self.n.define("Objective", prose(reason), *named, self.objective_equation)

    def _of_penalty(self, order: int) -> Term:
        """Its share of the gradient, or of the Hessian."""
        value, name = self.single.of_penalty(order), self.single.penalty_name(order)
        if order == 1:
            named = Name(name, self.frame.vector(value, "j"))
            constant, rest = value.as_independent(theta, *PENALTY, as_Add=False)
            shown = times(self.n.plain(constant), self.n.plain(rest, "j"))
            return named if value in PENALTY else shown
        if value in PENALTY:
            return Name(f"diag({name})", self.frame.diagonal(value, "j"))
        return times(self.n.plain(value), Name("I", self.frame.diagonal(sp.S.One, "j")))

    def _premises(self, order: int) -> tuple[Any, ...]:
        lines = [self.single.penalty_line(order)] if self.single.penalty else []
        return tuple(self.n.claim("", (), line).outcome for line in lines)

    def gradient_steps(self) -> Iterator[Step]:
        n, cut = self.n, self.letters.cut
        reason = (
            f"The score is linear in $θⱼ$. The cut ${cut}$ is the upper end of class $k$ and the "
            "lower end of the next; a bracket is 1 where its condition holds, and otherwise 0."
        )
        lines = *self.single.named_penalty(1), *self.gradient_equations
        yield n.claim("Partial derivatives", prose(reason), *lines, premises=self._premises(1))
        slopes = Name("(∂ℓ/∂z)", self.frame.vector(loss_in("z"), "i"))
        total = plus(times(n.plain(1 / m), Transposed(_X), slopes), self._of_penalty(1))
        yield n.claim(
            "Gradient in matrix form",
            prose(
                "Stack the rows into $X$, with no column of ones, and their slopes into a vector."
            ),
            self.line(Partial("J", "θ", self.gradient), total),
        )

    def hessian_step(self) -> Step:
        n, cut, following = self.n, self.letters.cut, f"{self.letters.c}ₖ₊₁"
        in_theta = Matrix([[mean_loss(first, second) for second in THETA] for first in THETA])
        in_theta += self.frame.diagonal(self.single.of_penalty(2), "j")
        weights = Name("W", self.frame.diagonal(loss_in("zz"), "i"))
        total = plus(times(n.plain(1 / m), Transposed(_X), weights, _X), self._of_penalty(2))
        note = prose("away from kinks") if self._has_kinks else ()
        return n.claim(
            "Hessian",
            prose(
                "The diagonal matrix $W$ holds each row's curvature in $z$. A cut shares rows only "
                "with its neighbours, so the block for the cuts is tridiagonal."
            ),
            self.line(Partial("J", "θ", in_theta, "θᵀ"), total, note=note),
            *self.single.named_penalty(2),
            self.line(
                Partial("J", "θⱼ", mean_loss(THETA[0], _CUT), cut),
                self.mean(self.by_side("z"), n.indexed(feature)),
            ),
            self.line(
                Partial("J", cut, mean_loss(_CUT, _CUT), cut),
                self.mean(self.by_side(is_repeated=True)),
            ),
            self.line(
                Partial("J", cut, mean_loss(_CUT, CUTS[TYPICAL + 1]), following),
                self.mean(_ABOVE, self.of_row("ab")),
            ),
            premises=self._premises(2),
        )

    @cached_property
    def update_equations(self) -> tuple[Equation, Equation]:
        n, cut = self.n, self.letters.cut
        move = self.mean(self.of_row("z"), n.indexed(feature), scale=rate)
        if self.single.penalty:
            move = times(n.plain(rate), self.gradient_equations[0].sides[-1])
        updated = Name("θⱼ", THETA[0] - rate * self.gradient[0])
        moved = subtract(Name(cut, _CUT), self.mean(self.by_side(), scale=rate))
        return (
            self.line(Name(cut, _CUT - rate * mean_loss(_CUT)), moved, relation=":="),
            self.line(updated, subtract(n.indexed(theta), move), relation=":="),
        )

    def update_step(self) -> Step:
        reason = (
            "Step against the gradient at the rate {}, updating every $θⱼ$ and every cut at once. "
            "The rate must be small enough to leave the cuts in order."
        )
        lines = self.update_equations
        return self.n.claim("Gradient descent", prose(reason, self.n.plain(rate)), *lines)
