"""The steps about one row of ordered classes: its probability, its loss and their derivatives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.calculus.ordered.terms import LOWER, UPPER, along, direct_terms, moving
from symreg.model import functions as fn
from symreg.model.symbols import Variable, symbol_of
from symreg.model.trees import size, substitute
from symreg.prover.intervals import decimal, number_at, value_at
from symreg.steps.document import Step
from symreg.steps.lifting import PRIMES
from symreg.steps.meaning import Frame
from symreg.steps.notation import Notation, is_long
from symreg.steps.ordered.distribution_steps import distribution_step, total_line
from symreg.steps.ordered.letters import Letters
from symreg.steps.terms import (
    Equation,
    Formula,
    Minus,
    Name,
    Number,
    Partial,
    Style,
    Term,
    equation,
    plus,
    prose,
)

A, B, PROBABILITY = Variable("_a"), Variable("_b"), Variable("_probability")
_Z, _BELOW, _ABOVE = Variable("z"), Variable("_cut_below"), Variable("_cut_above")
_AGAINST = moving(LOWER, -1) | moving(UPPER, -1)  # as z rises


class _G(sp.Function):
    """_G(n, t) is the nth derivative of an unknown g, so what holds of it holds of every g."""

    def _eval_derivative(self, variable: Expr) -> Expr:
        order, argument = self.args
        return _G(order + 1, argument) * argument.diff(variable)


def true_derivative(variables: str) -> Expr:
    """Of the loss as it is defined, by SymPy's own chain rule. An end moves with its cut."""
    value = -sp.log(_G(0, _ABOVE - _Z) - _G(0, _BELOW - _Z))
    for name in variables:
        value = value.diff({"a": _BELOW, "b": _ABOVE, "z": _Z}[name])
    ends = {_BELOW - _Z: LOWER, _ABOVE - _Z: UPPER}
    return value.xreplace({g: ends[g.args[1]][g.args[0]] for g in value.atoms(_G)})


def letter_names(letters: Letters) -> dict[Expr, str]:
    names = {A: letters.a, B: letters.b, PROBABILITY: "P"}
    for end, values in ((letters.a, LOWER), (letters.b, UPPER)):
        names |= {value: f"g{prime}({end})" for value, prime in zip(values, PRIMES, strict=True)}
    return names


@dataclass(frozen=True, eq=False)
class OrderedRowSteps:
    calculus: OrderedCalculus
    n: Notation
    letters: Letters

    @cached_property
    def any_link(self) -> Frame:
        definitions = {PROBABILITY: UPPER[0] - LOWER[0]}
        return Frame(replace(self.n.scope, definitions=definitions))

    @cached_property
    def own_link(self) -> Frame:
        """Where g is the model's."""
        values = [self.calculus.model.hypothesis]
        values += [slope := derivative(values[0], _Z), derivative(slope, _Z)]
        definitions = {
            name: substitute(value, {_Z: end})
            for end, names in ((A, LOWER), (B, UPPER))
            for name, value in zip(names, values, strict=True)
        }
        return Frame(replace(self.n.scope, definitions=definitions))

    def _in_g(self, value: Expr) -> Formula:
        return Formula(value, Style({**self.n.names, self.calculus.model.symbols.h: "g(z)"}))

    @cached_property
    def definitions(self) -> tuple[Equation, ...]:
        """Of g, of the ends of class k, and of the loss."""
        (a, b, c), n, g = self.letters, self.n, self.calculus.model.hypothesis
        spelled = [n.plain(g.definition())] if isinstance(g, fn.Sigmoid) else []
        loss = n.plain(direct_terms()["loss"])
        return (
            equation(Name("g(z)", g), n.plain(g), *spelled),
            equation(Name(a), Name(f"{c}ₖ₋₁ − z")),
            equation(Name(b), Name(f"{c}ₖ − z")),
            equation(Name("ℓ", true_derivative("")), loss, note=prose("if $y = k$")),
        )

    @property
    def probability(self) -> Equation:
        share = self.n.plain(UPPER[0] - LOWER[0])
        return equation(self.n.plain(PROBABILITY), Name("P(y = k)"), share)

    def model_steps(self) -> Iterator[Step]:
        n, (a, b, c) = self.n, self.letters
        reason = (
            "The classes are $k = 0, …, K − 1$, and rising cuts divide them. The cuts take the "
            "place of an intercept, and a higher score $z$ favours the later classes."
        )
        cumulative = equation(Name("P(y ≤ k)"), Name(f"g({c}ₖ − z)"))
        score = equation(Name("z"), Name("θᵀx"))
        yield n.define("Hypothesis", prose(reason), score, cumulative, self.definitions[0])
        yield (distribution := distribution_step(self.calculus, n))
        reason = (
            f"Class $k$ lies between two cuts. The first class has ${a} = −∞$, so that "
            f"$g({a}) = 0$, and the last has ${b} = ∞$, so that $g({b}) = 1$."
        )
        up_to, before = Name("P(y ≤ k)", UPPER[0]), Name("P(y < k)", LOWER[0])
        lines = *self.definitions[1:3], self.probability
        yield n.define("Probability of a class", prose(reason), *lines)
        reason = (
            "Each class takes the sum on from one cut to the next. So it starts at $g(−∞) = 0$ and "
            "ends at $g(∞) = 1$, however many classes there are."
        )
        onward = equation(plus(before, n.plain(PROBABILITY)), up_to, frame=self.any_link)
        sums = onward, total_line(self.calculus, n, distribution.equations[0].when)
        yield n.claim("The probabilities sum to 1", prose(reason), *sums, rests_on=(distribution,))
        reason = "Minus the log of the probability of the row's own class."
        yield n.define("Loss of one row", prose(reason), self.definitions[-1])

    def link_step(self) -> Step:
        g, slope, curvature = self.calculus.link
        true = derivative(g, _Z)
        return self.n.claim(
            "Slope of the hypothesis",
            prose("Differentiate the distribution function twice. Its slope is the density."),
            equation(Name("g′(z)", true), self._in_g(slope)),
            equation(Name("g″(z)", derivative(true, _Z)), self._in_g(curvature)),
        )

    def _partial(self, variables: str) -> Partial:
        first, *second = (self.letters.variables[name] for name in variables)
        return Partial("ℓ", first, true_derivative(variables), *second)

    def _lines(self, variables: str, value: Expr) -> Iterator[Equation]:
        """For any g; and then for the model's, if the probability cancels."""
        shown = value.xreplace({UPPER[0] - LOWER[0]: PROBABILITY})
        yield equation(self._partial(variables), self.n.plain(shown), frame=self.any_link)
        if (short := self._without_probability(value)) is not None:
            note = prose("for this $g$")
            yield equation(
                self._partial(variables), self.n.plain(short), frame=self.own_link, note=note
            )

    def _without_probability(self, value: Expr) -> Expr | None:
        h, (_, *slopes) = self.calculus.model.symbols.h, self.calculus.link
        if not all(s.is_polynomial(h) and not s.has(_Z) and size(s) < 30 for s in slopes):
            return None
        in_g = {
            name: slope.xreplace({h: end[0]})
            for end in (LOWER, UPPER)
            for name, slope in zip(end[1:], slopes, strict=True)
        }
        short = sp.factor(sp.cancel(value.xreplace(in_g)))
        return None if sp.denom(short).has(LOWER[0], UPPER[0]) else short

    def slope_step(self) -> Step:
        (a, b, _), terms = self.letters, direct_terms()
        reason = (
            f"Each end moves with its own cut, and both move against $z$. Where ${a}$ or ${b}$ is "
            "infinite, $g′$ is 0."
        )
        lines = *self._lines("a", terms["in_lower"]), *self._lines("b", terms["in_upper"])
        in_z = self._lines("z", self.slope)
        return self.n.claim("Slopes of the loss", prose(reason), *lines, *in_z)

    @cached_property
    def slope(self) -> Expr:
        """In z."""
        return sp.together(along(direct_terms()["loss"], _AGAINST))

    @cached_property
    def curvature(self) -> Expr:
        """In z, by the product rule, so that its two terms stay apart."""
        numerator, denominator = sp.fraction(self.slope)
        return along(numerator, _AGAINST) / denominator + numerator * sp.together(
            along(1 / denominator, _AGAINST)
        )

    @property
    def slope_equation(self) -> Equation:
        return next(self._lines("z", self.slope))

    @property
    def curvature_equation(self) -> Equation:
        return next(self._lines("zz", self.curvature))

    def curvature_step(self) -> Step:
        terms = direct_terms()
        names = {"aa": "in_lower_lower", "ab": "in_lower_upper", "bb": "in_upper_upper"}
        lines = [line for pair, name in names.items() for line in self._lines(pair, terms[name])]
        for end in "ab":
            parts: list[Term] = [self._partial("".join(sorted(end + other))) for other in "ab"]
            lines.append(equation(self._partial("z" + end), Minus(plus(*parts))))
        reason = prose("Differentiate once more.")
        return self.n.claim(
            "Curvatures of the loss", reason, *lines, *self._lines("zz", self.curvature)
        )

    def log_concavity_line(self) -> Equation:
        shape, n = self.calculus.density_shape, self.n
        true = derivative(derivative(shape.function, _Z), _Z)
        shown = [] if is_long(shape.curvature) else [self._in_g(shape.curvature)]
        sides: tuple[Term, ...] = (Name("(−log g′)″", true), *shown, n.plain(0))
        return Equation(sides, (*["="] * len(shown), "≥"), n.when(shape.convexity.given))

    @cached_property
    def refutation(self) -> Equation | None:
        """A class whose loss curves down in z. A narrow one's curves as −log g′ does."""
        found = self.calculus.density_shape.convexity.refutation
        if found is None:
            return None
        fixed = {symbol_of(p): decimal(p.default) for p in self.calculus.model.loss_parameters}
        fixed |= {name: value for name, value in found.point.items() if name in fixed}
        middle = decimal(round(value_at(found.point.get(_Z, sp.S.Zero), {}), 3))
        curvature = self._partial("zz")
        value = self.own_link.scope.written_out(curvature.value)
        for reach, shift in product(map(decimal, (1, 0.1, 0.001)), (0, 0.5, -0.5)):
            ends = {
                A: middle + (decimal(shift) - 1) * reach,
                B: middle + (decimal(shift) + 1) * reach,
            }
            if value_at(value, point := fixed | ends) < 0:
                sides = curvature, Number.rounded(number_at(value, point)), self.n.plain(0)
                return Equation(sides, ("≈", "<"), self.n.point(point), frame=self.own_link)
        return None
