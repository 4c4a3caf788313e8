"""The steps that lift one row's results over classes to the objective and the update.

The lines are about a typical class j, so K stays a symbol: a matrix with a column for each class
is verified as that one column.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow, delta_jk, h_j, y_j, z_j
from symreg.model.indexed import TRUE, indices_of, map_totals, relabeled
from symreg.model.symbols import Column, m, symbols_in
from symreg.model.trees import substitute
from symreg.steps.classes.notation import ENTRIES, ClassNotation, over_classes
from symreg.steps.document import Step
from symreg.steps.expansion import LOSS, MAIN, SCORES, THETA, Block, Expansion, X, copy_of, loss_in
from symreg.steps.lifting import Lifting
from symreg.steps.meaning import Indices
from symreg.steps.notation import is_long
from symreg.steps.terms import (
    Equation,
    Name,
    Partial,
    Sum,
    Term,
    Times,
    Transposed,
    equation,
    plus,
    prose,
    times,
)

_X = Name("X", X)


class _OtherClass(Block):
    """Its score has the same features."""

    @cached_property
    def feature(self) -> Expr:
        return MAIN.feature


@dataclass(frozen=True, eq=False)
class ClassExpansion(Expansion):
    """In each row, a sum over the classes is one unknown."""

    has_two_classes: bool = False

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return (MAIN, _OtherClass(1)) if self.has_two_classes else (MAIN,)

    def entry(self, value: Expr, at: Indices) -> Expr:
        i = at.get("i", 0)
        held = map_totals(value, lambda each: copy_of(Column(str(relabeled(each))), i))
        copies = {name: copy_of(name, i) for name in ENTRIES} | {z_j: SCORES[i]}
        return super().entry(substitute(held, copies), at)


@dataclass(frozen=True, eq=False)
class ClassObjectiveSteps(Lifting[ClassRow]):
    n: ClassNotation

    @cached_property
    def expansion(self) -> ClassExpansion:
        return ClassExpansion(self.row.scope, self.row.model)

    def of_loss(self, order: int) -> Expr:
        value = getattr(self.row, ("loss", "gradient", "hessian")[order])
        # The true class differs from row to row, so only one row's formulas name it.
        names_it = any(indices_of(name) == TRUE for name in symbols_in(value))
        return LOSS[order] if is_long(value) or names_it else value

    def loss_name(self, order: int) -> Name | Partial:
        if order == 0:
            return Name("ℓ(z⁽ⁱ⁾, y⁽ⁱ⁾)", self.of_loss(0))
        return Partial("ℓ", "zⱼ⁽ⁱ⁾", self.of_loss(order), "zₖ⁽ⁱ⁾" * (order - 1))

    @cached_property
    def objective_equation(self) -> Equation:
        shown = self.share(0)
        *constant, rest = shown.factors if isinstance(shown, Times) else (shown,)
        each = over_classes(Sum(rest, "j", self.n.feature_index), "j")
        return self.line(
            Name("J(Θ)"), plus(self.mean(0), times(*constant, each) if self.penalty else None)
        )

    def objective_step(self) -> Step:
        reason = "Average the loss over the $m$ rows."
        if self.penalty:
            reason = "Average over the $m$ rows, and penalize every coefficient but the intercepts."
        lines = *self.named_penalty(0), self.objective_equation
        return self.n.define("Objective", prose(reason), *lines)

    def matrix_gradient_step(self) -> Step:
        n, slope = self.n, self.of_loss(1)
        reason = "Column $j$ of $Θ$ is $θⱼ$, and each row of data has a row of $X$"
        lines = [self.line(n.plain(z_j, "i"), Times((_X, Name("Θ", THETA))))]
        if slope not in LOSS and _is_linear(slope):
            matrices = " and ".join(f"${v.name[0].upper()}$" for v in (h_j, y_j) if slope.has(v))
            reason += f", {matrices}." if matrices else "."
            slopes: Term = n.plain(slope, "i")
        else:
            letter = n.free_letter("GM")
            reason += f" and ${letter}$, which holds its slopes."
            slopes = Name(letter, self.expansion.vector(slope))
            own = self.loss_name(1) if slope in LOSS else n.indexed(slope)
            lines.append(self.line(Name(letter + "ᵢⱼ", slope), own))
        reason += f" ${self.sparing.text} = diag(0, 1, …, 1)$ spares the intercepts." * bool(
            self.penalty
        )
        whole = plus(times(n.plain(1 / m), Transposed(_X), slopes), self.spared_slope())
        lines.append(self.line(Name("∇J", self.gradient), whole))
        return n.claim("Gradient in matrix form", prose(reason), *lines)

    def hessian_step(self, is_smooth: bool) -> Step:
        n, pair = self.n, replace(self.expansion, has_two_classes=True)
        known = {loss_in(0, 1): LOSS[2], **self.penalties(2)}
        same, other = (pair.derivative((0, second), known) for second in (0, 1))
        block = Partial("J", "θⱼ", delta_jk * same + (1 - delta_jk) * other, "θₖᵀ")
        weights = Name("Wⱼₖ", pair.diagonal(LOSS[2]))
        data = times(n.plain(1 / m), Transposed(_X), weights, _X)
        whole = plus(data, times(n.plain(delta_jk), self.spared_curvature()))
        is_smooth = is_smooth and (not self.penalty or self.penalty.shape.is_smooth)
        lines = [
            equation(block, whole, note=prose("" if is_smooth else "away from kinks"), frame=pair)
        ]
        reason = "There is a block for each two classes. The diagonal matrix $Wⱼₖ$ holds {}."
        curvature = Partial("ℓ", "zⱼ⁽ⁱ⁾", LOSS[2], "zₖ⁽ⁱ⁾")
        premises = (n.claim("", (), self.penalty_line(2)).outcome,) if self.penalty else ()
        lines += self.named_penalty(2)
        return n.claim("Hessian", prose(reason, curvature), *lines, premises=premises)


def _is_linear(slope: Expr) -> bool:
    """Otherwise its products would read as products of matrices."""
    terms = (term.as_independent(h_j, y_j, z_j, as_Add=False) for term in sp.Add.make_args(slope))
    return all(
        not symbols_in(scale) & set(ENTRIES)
        and not scale.has(Column)
        and (rest in (h_j, y_j, z_j, 1) or (rest.is_Add and _is_linear(rest)))
        for scale, rest in terms
    )
