"""The steps that lift one row's results to the objective, its gradient and the update."""

from collections.abc import Iterator
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model.functions import LogGamma
from symreg.model.symbols import m
from symreg.model.trees import size, substitute
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.steps.document import Step
from symreg.steps.expansion import (
    LOSS,
    PENALTY,
    THETA,
    Expansion,
    X,
)
from symreg.steps.lifting import PRIMES, Lifting
from symreg.steps.notation import is_long
from symreg.steps.terms import (
    Equation,
    Minus,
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

_X, _THETA = Name("X", X), Name("θ", THETA)


class ObjectiveSteps(Lifting[RowCalculus]):
    @cached_property
    def expansion(self) -> Expansion:
        return Expansion.of(self.row.model, self.row.anywhere)

    def of_loss(self, order: int) -> Expr:
        value = getattr(self.row, ("loss", "gradient", "hessian")[order])
        is_named = value.has(*self.row.symbols.all) if order == 2 else is_long(value)
        return LOSS[order] if is_named else value

    def loss_name(self, order: int) -> Name:
        return Name(f"ℓ{PRIMES[order]}(z⁽ⁱ⁾, y⁽ⁱ⁾)", self.of_loss(order))

    def in_theta(self, order: int, value: Expr) -> Term:
        """The gradient's or the Hessian's name. With more scores, θ has only a part of each."""
        if self.row.model.links:
            return Partial("J", "θ", value, "θᵀ" * (order - 1))
        return Name("∇J" if order == 1 else "∇²J", value)

    @cached_property
    def penalty_sums(self) -> list[Term]:
        sums = []
        for block in (block for block in self.expansion.blocks if block.has_features):
            shown = self.share(0, block)
            *constant, rest = shown.factors if isinstance(shown, Times) else (shown,)
            sums.append(times(*constant, Sum(rest, "j")))
        return sums if self.penalty else []

    @cached_property
    def objective_equation(self) -> Equation:
        name = f"J({', '.join(map(self.n.vector_name, self.expansion.blocks))})"
        return self.line(Name(name, self.expanded(0)), plus(self.mean(0), *self.penalty_sums))

    def objective_step(self) -> Step:
        reason = "Average the loss over the $m$ rows."
        if self.penalty:
            reason = "Average over the $m$ rows, and penalize every coefficient but the intercept."
        if self.penalty and self.row.model.links:
            reason = "Average over the $m$ rows, and penalize every coefficient but the intercepts."
        named = self.named_penalty(0)
        return self.n.define("Objective", prose(reason), *named, self.objective_equation)

    def matrix_objective_step(self) -> Step:
        n, loss, symbols = self.n, self.row.loss, self.row.symbols
        lines = []
        if loss.has(symbols.z, symbols.residual):
            lines.append(self.line(n.plain(symbols.z, "i"), Times((_X, _THETA))))
        if loss.has(symbols.h):
            each = self.expansion.vector(self.row.model.hypothesis)
            lines.append(self.line(n.plain(symbols.h, "i"), Name("g(Xθ)", each)))
        return n.claim(
            "Objective in matrix form",
            prose("Stack the rows into $X$. Functions of a vector act on each entry."),
            *lines,
            self.line(
                self.objective_equation.sides[0], plus(self._vector_loss(), *self.penalty_sums)
            ),
        )

    def _vector(self, order: int) -> Term:
        value = self.of_loss(order)
        name = Name(f"ℓ{PRIMES[order]}(Xθ, y)", self.expansion.vector(value))
        return name if value in LOSS else self.n.plain(value, "i")

    def _vector_loss(self) -> Term:
        has_more = self.row.loss.has(LogGamma, *self.row.symbols.columns[1:])
        if self.of_loss(0) in LOSS or has_more:  # its terms would not pair into inner products
            return times(self.n.plain(1 / m), Transposed(self.n.plain(1, "i")), self._vector(0))
        constant, loss = self.row.loss.as_independent(*self.row.symbols.all, as_Add=False)
        terms = sorted(sp.Add.make_args(loss), key=size)
        if not loss.has(self.row.symbols.y) or not all(t.has(*self.row.symbols.all) for t in terms):
            terms = [loss]
        if all(term.could_extract_minus_sign() and not term.is_Add for term in terms):
            constant, terms = -constant, [-term for term in terms]
        return self._scaled(constant / m, plus(*map(self._inner_product, terms)))

    def _inner_product(self, term: Expr) -> Term:
        """The sum of a term over the rows, as a product of two vectors."""
        if term.could_extract_minus_sign() and not term.is_Add:
            return Minus(self._inner_product(-term))
        if term.is_Pow and term.exp == 2:
            left = right = term.base
        else:
            left, right = term.as_independent(*self.row.symbols.variables, as_Add=False)
            left, right = (left, right) if left.has(self.row.symbols.y) else (sp.S.One, term)
        return Times((Transposed(self.n.plain(left, "i")), self.n.plain(right, "i")))

    def matrix_gradient_step(self) -> Step:
        vector = times(self.n.plain(1 / m), Transposed(_X), self._vector(1))
        reason = "Entry $j$ of $Xᵀv$ is the sum over rows of $vᵢ xⱼ⁽ⁱ⁾$."
        reason += f" ${self.sparing.text} = diag(0, 1, …, 1)$ spares $θ₀$." * bool(self.penalty)
        whole = self.line(self.in_theta(1, self.gradient), plus(vector, self.spared_slope()))
        return self.n.claim("Gradient in matrix form", prose(reason), whole)

    def hessian_step(self) -> Step:
        n, row, penalty = self.n, self.row, self.penalty
        reason = "Differentiate the gradient: entry $(j, k)$ sums $ℓ″ xⱼ⁽ⁱ⁾ xₖ⁽ⁱ⁾$ over the rows."
        data, lines = times(n.plain(row.hessian / m), Transposed(_X), _X), []
        if self.of_loss(2) in LOSS:
            reason = (
                "Differentiate the gradient. The diagonal matrix $W$ holds each row's curvature."
            )
            data = times(
                n.plain(1 / m), Transposed(_X), Name("W", self.expansion.diagonal(LOSS[2])), _X
            )
            named = Name("ℓ″(z⁽ⁱ⁾, y⁽ⁱ⁾)", row.hessian)
            shown = named if is_long(row.hessian) else n.indexed(row.hessian)
            lines.append(equation(Name("Wᵢᵢ", row.direct_hessian), shown))
        lines += self.named_penalty(2)
        is_smooth = all(part.shape.is_smooth for part in (row, penalty) if part)
        note = () if is_smooth else prose("away from kinks")
        total = plus(data, self.spared_curvature())
        whole = self.line(self.in_theta(2, self.expanded(2)), total, note=note)
        premises = (n.claim("", (), self.penalty_line(2)).outcome,) if penalty else ()
        return n.claim("Hessian", prose(reason), whole, *lines, premises=premises)

    def normal_equation_steps(self) -> Iterator[Step]:
        n, row, z = self.n, self.row, self.row.symbols.z
        is_weighted = self.of_loss(2) in LOSS
        if not row.is_quadratic or is_weighted or (self.penalty and not self.penalty.is_ridge):
            return
        at_zero = substitute(row.scope.written_out(row.gradient), {z: 0})
        response = n.plain(
            attempt(lambda: algebra.factored(-at_zero / row.hessian), -at_zero / row.hessian), "i"
        )
        matrix: Term = Times((Transposed(_X), _X))
        if self.penalty:
            matrix = plus(
                matrix, times(n.plain(m * self.penalty.hessian / row.hessian), self.sparing)
            )
        known = {
            LOSS[1]: row.gradient,
            PENALTY[1]: self.penalty.gradient if self.penalty else sp.S.Zero,
        }
        reason = "The gradient is linear in $θ$, so $∇J = 0$ is a linear system."
        if row.model.links:
            reason = "With the other scores held, $∂J/∂θ = 0$ is a linear system in $θ$."
        yield n.claim(
            "Normal equations",
            prose(reason),
            self.line(
                Times((matrix, _THETA)),
                Times((Transposed(_X), response)),
                imbalance=self.expansion.derivative((0,), known) * m / row.hessian,
                note=prose("at the minimum" + " over $θ$" * bool(row.model.links)),
            ),
        )
