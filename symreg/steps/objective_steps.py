"""The steps that lift one row's results to the objective, its gradient and the update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.row import RowCalculus
from symreg.model.functions import LogGamma
from symreg.model.ranges import Range
from symreg.model.symbols import m, theta
from symreg.model.trees import size, substitute
from symreg.prover import algebra
from symreg.prover.fuel import attempt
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
    X,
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
    Transposed,
    equation,
    plus,
    prose,
    times,
)

_PRIMES = ("", "′", "″")
_X, _THETA = Name("X", X), Name("θ", THETA)


@dataclass(frozen=True, eq=False)
class ObjectiveSteps:
    row: RowCalculus
    penalty: PenaltyCalculus | None
    n: Notation

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion.of(self.row.model, self.row.anywhere)

    @cached_property
    def sparing(self) -> Name:
        return Name(self.n.free_letter("DE"), SPARING)

    def line(self, *sides: Term, **more: Any) -> Equation:
        """An equation that has sums or matrices in it."""
        return equation(*sides, frame=self.expansion, **more)

    def of_loss(self, order: int) -> Expr:
        """ℓ or a derivative as these lines have it: a long one is known only by its name."""
        value = getattr(self.row, ("loss", "gradient", "hessian")[order])
        is_named = value.has(*self.row.symbols.all) if order == 2 else is_long(value)
        return LOSS[order] if is_named else value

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

    def in_theta(self, order: int, value: Expr) -> Term:
        """The gradient's or the Hessian's name. With more scores, θ has only a part of each."""
        if self.row.model.links:
            return Partial("J", "θ", value, "θᵀ" * (order - 1))
        return Name("∇J" if order == 1 else "∇²J", value)

    @cached_property
    def gradient(self) -> Expr:
        return self.expanded(1)

    def penalty_name(self, order: int, argument: str = "θ") -> str:
        return f"{self.n.penalty_letter}{_PRIMES[order]}({argument})"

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
        name = Name(f"ℓ{_PRIMES[order]}(z⁽ⁱ⁾, y⁽ⁱ⁾)", value)
        return self.mean_of(name if value in LOSS else value, *more, scale=scale)

    def mean_of(self, value: Expr | Name | Partial, *more: Term, scale: Expr = sp.S.One) -> Term:
        """With a formula's sign and constant factor in front."""
        if isinstance(value, Name | Partial):
            return self._scaled(scale / m, Sum(times(value, *more)))
        constant = sp.S.One
        if value.has(*self.row.symbols.all):
            constant, value = value.as_independent(*self.row.symbols.all, as_Add=False)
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
            return Name(self.penalty_name(order, self.n.vector_name(block) + "ⱼ"), value)
        constant, rest = value.as_independent(block.coefficient, as_Add=False)
        if constant.could_extract_minus_sign():
            return self.n.indexed(value)
        return times(self.n.plain(constant), self.n.indexed(rest))

    @cached_property
    def penalty_sums(self) -> list[Term]:
        sums = []
        for block in (block for block in self.expansion.blocks if block.has_features):
            shown = self.share(0, block)
            *constant, rest = shown.factors if isinstance(shown, Times) else (shown,)
            sums.append(times(*constant, Sum(rest, "j")))
        return sums if self.penalty else []

    @cached_property
    def where_penalized(self) -> Prose:
        has_kinks = self.penalty and not self.penalty.shape.is_smooth
        return prose("$j ≥ 1$, away from kinks" if has_kinks else "$j ≥ 1$")

    def spared_slope(self, block: Block = MAIN) -> Term:
        """The penalty's share of the gradient."""
        n, slope = self.n, self.of_penalty(1, block)
        constant, rest = slope.as_independent(block.coefficient, *block.penalty, as_Add=False)
        name = Name(self.penalty_name(1, n.vector_name(block)), self.expansion.vector(rest, "j"))
        vector = name if slope in block.penalty else n.plain(rest, "j")
        return times(n.plain(constant), self.sparing, vector)

    def spared_curvature(self, block: Block = MAIN) -> Term:
        if (value := self.of_penalty(2, block)) not in block.penalty:
            return times(self.n.plain(value), self.sparing)
        name = f"diag({self.penalty_name(2, self.n.vector_name(block))})"
        return times(self.sparing, Name(name, self.expansion.diagonal(value, "j")))

    @cached_property
    def objective_equation(self) -> Equation:
        name = f"J({', '.join(map(self.n.vector_name, self.expansion.blocks))})"
        return self.line(Name(name, self.expanded(0)), plus(self.mean(0), *self.penalty_sums))

    @cached_property
    def gradient_equation(self) -> Equation:
        total = plus(self.mean(1, self.n.indexed(feature)), self.share(1))
        return self.line(Partial("J", "θⱼ", self.gradient[1]), total)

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
        name = Name(f"ℓ{_PRIMES[order]}(Xθ, y)", self.expansion.vector(value))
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

    def partial_step(self) -> Step:
        n = self.n
        slopes = sp.ImmutableMatrix([score.diff(THETA[1]) for score in SCORES])
        chain = Times((Partial("ℓ", "z⁽ⁱ⁾", self.of_loss(1)), Partial("z⁽ⁱ⁾", "θⱼ", feature)), True)
        data = Partial("J₀" if self.penalty else "J", "θⱼ", self.expanded(1, penalized=False)[1])
        reason = (
            "The score is linear in $θⱼ$, and the derivative of a sum is the sum of derivatives."
        )
        if self.penalty:
            reason = "Take the average loss, $J₀$, first. The score is linear in $θⱼ$."
        return n.claim(
            "Partial derivatives",
            prose(reason),
            self.line(Partial("z⁽ⁱ⁾", "θⱼ", slopes[0]), n.indexed(feature)),
            self.line(data, times(n.plain(1 / m), Sum(chain)), self.mean(1, n.indexed(feature))),
        )

    def penalty_step(self, penalty: PenaltyCalculus) -> Step:
        named = self.penalty_line(1)
        is_named = self.of_penalty(1) in PENALTY
        return self.n.claim(
            "The penalty's share",
            prose("It adds its own derivative outside the sum over rows, and nothing for $θ₀$."),
            *[named] * is_named,
            self.line(Partial("J", "θ₀", self.gradient[0]), self.mean(1)),
            self.line(*self.gradient_equation.sides, note=self.where_penalized),
            premises=(self.n.claim("", (), named).outcome,),
        )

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

    def _updated(self, j: int) -> Name:
        return Name("θⱼ" if j else "θ₀", THETA[j] - rate * self.gradient[j])

    @cached_property
    def update_equations(self) -> tuple[Equation, Equation]:
        n = self.n
        intercept = subtract(Name("θ₀", THETA[0]), self.mean(1, scale=rate))
        if self.penalty:
            move = times(n.plain(rate), self.gradient_equation.sides[-1])
        else:
            move = self.mean(1, n.indexed(feature), scale=rate)
        rest = subtract(n.indexed(theta), move)
        return (
            self.line(self._updated(0), intercept, relation=":="),
            self.line(self._updated(1), rest, relation=":=", note=prose("$j ≥ 1$")),
        )

    def update_steps(self) -> Iterator[Step]:
        n = self.n
        moved = "all of these" if self.row.model.links else "every $θⱼ$"
        reason = f"Step against the gradient at the rate {{}}, updating {moved} at once."
        yield n.claim("Gradient descent", prose(reason, n.plain(rate)), *self.update_equations)
        if self.penalty and self.penalty.is_ridge:
            decay = rate * self.penalty.hessian
            shrunk = times(n.indexed(theta), n.plain(1 - decay))
            regrouped = subtract(shrunk, self.mean(1, n.indexed(feature), scale=rate))
            yield n.claim(
                "Weight decay",
                prose(
                    "Collect $θⱼ$: each step first scales it, and a factor between $−1$ and $1$ "
                    "shrinks it."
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


def subtract(first: Term, second: Term) -> Term:
    return Plus((first, second.term if isinstance(second, Minus) else Minus(second)))
