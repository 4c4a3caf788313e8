"""The steps that lift one row's results to the objective, its gradient and the update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra
from symreg.calculus.notation import Notation, equation, rate
from symreg.calculus.penalty import PenaltyCalculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.terms import (
    SUM,
    Equation,
    Formula,
    Minus,
    Name,
    Partial,
    Plus,
    Step,
    Sum,
    Term,
    Times,
    feature,
    plus,
    prose,
    times,
)
from symreg.model import functions as fn
from symreg.model.functions import m, theta, y, z

# For entry (j, k) of the Hessian: the second feature, and 1 if j = k and 0 otherwise.
other_feature, same_index = fn.symbol("_x2"), fn.symbol("_same")
SLOPE = "ℓ′(z⁽ⁱ⁾, y⁽ⁱ⁾)"


@dataclass(frozen=True, eq=False)
class ObjectiveSteps:
    row: RowCalculus
    penalty: PenaltyCalculus | None
    n: Notation

    @cached_property
    def letter(self) -> str:
        """The name of the penalty function."""
        return self.n.free_letter(("p", "p"), ("q", "q"))

    @cached_property
    def objective(self) -> Expr:
        return SUM * self.row.loss / m + (self.penalty.value if self.penalty else 0)

    def derivative(self, value: Expr, column: Expr = feature, own: Expr = sp.S.One) -> Expr:
        """In the coefficient of `column`; `own` is 1 if that is the θⱼ that `value` holds."""
        return self.row.along_z(value) * column + value.diff(theta) * own

    @cached_property
    def gradient(self) -> Expr:
        return self.derivative(self.objective)

    def data_slope(self, *more: Term, scale: Expr = sp.S.One) -> Term:
        return self.n.mean(
            self.n.short(self.n.indexed(self.row.gradient), SLOPE), *more, scale=scale
        )

    def in_theta(self, value: Expr, name: str) -> Term:
        """A function of θⱼ, with any constant factor in front."""
        shown = self.n.short(self.n.indexed(value), name)
        constant, rest = value.as_independent(theta, as_Add=False)
        if isinstance(shown, Name) or constant.could_extract_minus_sign():
            return shown
        return times(self.n.plain(constant), self.n.indexed(rest))

    @cached_property
    def penalty_slope(self) -> Term | None:
        if self.penalty is None:
            return None
        return self.in_theta(self.penalty.gradient, f"{self.letter}′(θⱼ)")

    @cached_property
    def penalty_sum(self) -> Term | None:
        if self.penalty is None:
            return None
        shown = self.in_theta(self.penalty.value, f"{self.letter}(θⱼ)")
        *constant, rest = shown.factors if isinstance(shown, Times) else (shown,)
        return times(*constant, Sum(rest, "j"))

    @cached_property
    def objective_equation(self) -> Equation:
        loss = self.n.short(self.n.indexed(self.row.loss), "ℓ(z⁽ⁱ⁾, y⁽ⁱ⁾)")
        return equation(Name("J(θ)", self.objective), plus(self.n.mean(loss), self.penalty_sum))

    @cached_property
    def gradient_equation(self) -> Equation:
        total = plus(self.data_slope(self.n.indexed(feature)), self.penalty_slope)
        return equation(Partial("J", "θⱼ", self.gradient), total)

    def objective_steps(self) -> Iterator[Step]:
        n = self.n
        reason = "Average the loss over the $m$ rows."
        lines = [self.objective_equation]
        if self.penalty:
            reason = "Average over the $m$ rows, and penalize every coefficient but the intercept."
            if isinstance(n.short(n.plain(self.penalty.value), ""), Name):
                lines.insert(0, equation(Name(f"{self.letter}(θ)"), n.plain(self.penalty.value)))
        yield n.claim("Objective", prose(reason), *lines)
        yield n.claim(
            "Objective in matrix form",
            prose("Stack the rows into $X$. Functions of a vector act on each entry."),
            *[equation(Name("z"), Name("Xθ"))] * self.row.loss.has(z, fn.residual),
            *[equation(Name("h"), Name("g(Xθ)"))] * self.row.loss.has(fn.h),
            equation(Name("J(θ)", self.objective), plus(self._vector_loss(), self.penalty_sum)),
        )

    def _vector_loss(self) -> Term:
        n = self.n
        constant, loss = self.row.loss.as_independent(y, z, fn.h, fn.residual, as_Add=False)
        terms = sorted(sp.Add.make_args(loss), key=algebra.size) if loss.has(y) else [loss]
        if isinstance(n.short(n.plain(loss), ""), Name):
            return times(n.plain(1 / m), Name("1ᵀ", SUM), Name("ℓ(Xθ, y)", self.row.loss))
        if all(term.could_extract_minus_sign() and not term.is_Add for term in terms):
            constant, terms = -constant, [-term for term in terms]
        total = plus(*map(self._inner_product, terms))
        if constant.could_extract_minus_sign():
            return Minus(times(n.plain(-constant / m), total))
        return times(n.plain(constant / m), total)

    def _inner_product(self, term: Expr) -> Term:
        """The sum of a term over the rows, as a product of two vectors."""
        if term.could_extract_minus_sign() and not term.is_Add:
            return Minus(self._inner_product(-term))
        if term.is_Pow and term.exp == 2:
            left = right = term.base
        else:
            left, right = term.as_independent(z, fn.h, fn.residual, as_Add=False)
            left, right = (left, right) if left.has(y) else (sp.S.One, term)
        transposed = Formula(left, self.n.names, transposed=True)
        return Times((transposed, Name("", SUM), self.n.plain(right)))

    def gradient_steps(self) -> Iterator[Step]:
        n = self.n
        rest = fn.symbol("_rest")
        score_slope = Partial("z⁽ⁱ⁾", "θⱼ", (theta * feature + rest).diff(theta))
        chain = Times((Partial("ℓ", "z⁽ⁱ⁾", self.row.along_z(self.row.loss)), score_slope), True)
        data = Partial(
            "J₀" if self.penalty else "J", "θⱼ", self.derivative(self.objective, own=sp.S.Zero)
        )
        reason = (
            "The score is linear in $θⱼ$, and the derivative of a sum is the sum of derivatives."
        )
        if self.penalty:
            reason = "Take the average loss, $J₀$, first. The score is linear in $θⱼ$."
        yield n.claim(
            "Partial derivatives",
            prose(reason),
            equation(score_slope, n.indexed(feature)),
            equation(data, n.mean(chain), self.data_slope(n.indexed(feature))),
        )
        if self.penalty:
            yield self.penalty_step(self.penalty)
        slopes = n.short(n.plain(self.row.gradient), "ℓ′(Xθ, y)")
        vector = times(n.plain(1 / m), Name("Xᵀ", SUM * feature), slopes)
        reason = "Entry $j$ of $Xᵀv$ is the sum over rows of $vᵢ xⱼ⁽ⁱ⁾$."
        penalty = None
        if self.penalty:
            reason += " $D = diag(0, 1, …, 1)$ spares $θ₀$."
            penalty = self._spared(self.penalty.gradient, f"{self.letter}′(θ)")
        whole = equation(Name("∇J", self.gradient), plus(vector, penalty))
        yield n.claim("Gradient in matrix form", prose(reason), whole)

    def _spared(self, value: Expr, name: str, own: Expr = sp.S.One) -> Term:
        """D times a function of θ."""
        constant, rest = value.as_independent(theta, as_Add=False)
        shown = self.n.short(self.n.plain(rest), name)
        if isinstance(shown, Name):
            return times(Name("D", own), Name(name, value))
        return times(self.n.plain(constant), Name("D", own), shown)

    def penalty_step(self, penalty: PenaltyCalculus) -> Step:
        n = self.n
        lines = []
        if isinstance(self.penalty_slope, Name):
            slope = Name(f"{self.letter}′(θ)", penalty.value.diff(theta))
            lines.append(equation(slope, n.plain(penalty.gradient)))
        intercept = Partial("J", "θ₀", self.derivative(self.objective, sp.S.One, sp.S.Zero))
        where = "$j ≥ 1$, away from kinks" if penalty.kinks else "$j ≥ 1$"
        return n.claim(
            "The penalty's share",
            prose("It adds its own derivative outside the sum over rows, and nothing for $θ₀$."),
            *lines,
            equation(intercept, self.data_slope()),
            equation(*self.gradient_equation.sides, note=prose(where)),
        )

    def hessian_step(self) -> Step:
        n = self.n
        first = SUM * self.row.gradient * feature / m + (
            self.penalty.gradient if self.penalty else 0
        )
        hessian = Name("∇²J", self.derivative(first, other_feature, same_index))
        weight = self.row.hessian
        lines = []
        reason = "Differentiate the gradient: entry $(j, k)$ sums $ℓ″ xⱼ⁽ⁱ⁾ xₖ⁽ⁱ⁾$ over the rows."
        if weight.has(y, z, fn.h, fn.residual):
            data = times(n.plain(1 / m), Name("XᵀWX", SUM * feature * weight * other_feature))
            lines.append(equation(Name("Wᵢᵢ"), n.short(n.indexed(weight), "ℓ″(z⁽ⁱ⁾, y⁽ⁱ⁾)")))
            reason = (
                "Differentiate the gradient. The diagonal matrix $W$ holds each row's curvature."
            )
        else:
            data = times(n.plain(weight / m), Name("XᵀX", SUM * feature * other_feature))
        penalty = None
        if self.penalty and self.penalty.hessian.has(theta):
            curvature = self.penalty.hessian
            penalty = times(Name("D", same_index), Name(f"diag({self.letter}″(θ))", curvature))
            lines.append(equation(Name(f"{self.letter}″(θ)"), n.plain(curvature)))
        elif self.penalty:
            penalty = self._spared(self.penalty.hessian, f"{self.letter}″", same_index)
        note = (
            prose("away from kinks")
            if self.row.kinks or (self.penalty and self.penalty.kinks)
            else ()
        )
        whole = equation(hessian, plus(data, penalty), note=note)
        return n.claim("Hessian", prose(reason), whole, *lines)

    @cached_property
    def update_equations(self) -> tuple[Equation, Equation]:
        n = self.n
        first, other = Name("θ₀", theta), n.indexed(theta)
        intercept = _subtract(first, self.data_slope(scale=rate))
        if self.penalty:
            slope = self.gradient_equation.sides[-1]
            rest = _subtract(other, times(n.plain(rate), slope))
        else:
            rest = _subtract(other, self.data_slope(n.indexed(feature), scale=rate))
        return (
            equation(Name("θ₀"), intercept, relation=":="),
            equation(Name("θⱼ"), rest, relation=":=", note=prose("$j ≥ 1$")),
        )

    def update_steps(self) -> Iterator[Step]:
        n = self.n
        intercept, rest = self.update_equations
        descended = theta - rate * self.gradient
        for_intercept = theta - rate * self.derivative(self.objective, sp.S.One, sp.S.Zero)
        yield n.claim(
            "Gradient descent",
            prose(
                "Step against the gradient at the rate {}, updating every $θⱼ$ at once.",
                n.plain(rate),
            ),
            intercept,
            rest,
            because=[(intercept.sides[1].value, for_intercept), (rest.sides[1].value, descended)],
        )
        if self.penalty and self.penalty.is_ridge:
            decay = rate * self.penalty.hessian
            shrunk = times(n.indexed(theta), n.plain(1 - decay))
            regrouped = _subtract(shrunk, self.data_slope(n.indexed(feature), scale=rate))
            yield n.claim(
                "Weight decay",
                prose(
                    "Collect $θⱼ$: each step first shrinks it, provided that $0 <$ {} $< 2$.",
                    n.plain(decay),
                ),
                equation(Name("θⱼ"), regrouped, relation=":="),
                because=[(regrouped.value, descended)],
            )

    def normal_equation_steps(self) -> Iterator[Step]:
        n, row = self.n, self.row
        if (
            not row.is_quadratic
            or row.hessian.has(y)
            or (self.penalty and not self.penalty.is_ridge)
        ):
            return
        response = algebra.factored(-row.scope.in_z(row.gradient).subs(z, 0) / row.hessian)
        right = times(Name("Xᵀ", SUM * feature), n.plain(response))
        product = SUM * feature * z
        left: Term = Name("XᵀXθ", product)
        if self.penalty:
            ridge = m * self.penalty.hessian / row.hessian
            matrix = plus(Name("XᵀX", product / theta), times(n.plain(ridge), Name("D", sp.S.One)))
            left = times(matrix, Name("θ", theta))
        yield n.claim(
            "Normal equations",
            prose("The gradient is linear in $θ$, so setting it to zero gives a linear system."),
            Equation((Name("∇J"), Name("0")), note=prose("at the minimum")),
            Equation((left, right), holds_always=False),
            because=[(left.value - right.value, m * self.gradient / row.hessian)],
        )


def _subtract(first: Term, second: Term) -> Term:
    return Plus((first, second.term if isinstance(second, Minus) else Minus(second)))
