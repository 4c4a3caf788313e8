"""The loss's derivatives in all of its scores: z, and one for each parameter that a fit finds."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.calculus.joint_shape import Chart, convex_chart, shape_in
from symreg.calculus.row import RowCalculus
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import tidy_product
from symreg.calculus.total import Total, lacks_constants, total_of
from symreg.errors import InputError
from symreg.model.links import Link
from symreg.model.trees import substitute

Pair = tuple[int, int]  # of scores, the lesser first; z is score 0


@dataclass(frozen=True, eq=False)
class JointCalculus:
    """A derivative in a score is written in that score's parameter, so no link appears in it."""

    row: RowCalculus

    def __post_init__(self) -> None:
        slopes = {
            link.parameter: slope
            for link, slope in zip(self.links, self.direct_slopes[1:], strict=True)
        }
        for p in (p for p in self.row.model.spec.parameters if p.is_free):
            if p not in slopes or self.row.is_zero(slopes[p]):
                raise InputError(
                    f"the loss has no slope in {p.name}, so no fit can estimate it. Give it a "
                    f"value, as with --param {p.name}=1."
                )

    @property
    def links(self) -> tuple[Link, ...]:
        return self.row.model.links

    @property
    def pairs(self) -> list[Pair]:
        """The upper triangle of the Hessian, row by row."""
        return list(combinations_with_replacement(range(len(self.links) + 1), 2))

    def in_parameter(self, expression: Expr, parameter: Expr) -> Expr:
        """The derivative in the parameter itself, by the chain rule through h."""
        through_h = derivative(self.row.model.hypothesis, parameter)
        indirect = through_h and through_h * derivative(expression, self.row.symbols.h)
        return refuse_if_large(derivative(expression, parameter) + indirect, "loss")

    def along(self, expression: Expr, score: int) -> Expr:
        if not score:
            return self.row.along_z(expression)
        link = self.links[score - 1]
        return link.slope * self.in_parameter(expression, link.symbol)

    @cached_property
    def direct_slopes(self) -> tuple[Expr, ...]:
        """Of the formula as typed, in z and with nothing simplified."""
        loss = self.row.model.row_loss
        return self.row.direct_gradient, *(self.along(loss, k + 1) for k in range(len(self.links)))

    @cached_property
    def direct_curvatures(self) -> dict[Pair, Expr]:
        return {(j, k): self.along(self.direct_slopes[j], k) for j, k in self.pairs}

    @cached_property
    def slopes(self) -> tuple[Expr, ...]:
        found = (self.tidy(self.in_parameter(self.row.loss, k.symbol), k.slope) for k in self.links)
        return self.row.gradient, *found

    @cached_property
    def curvatures(self) -> dict[Pair, Expr]:
        found = {(0, 0): self.row.hessian}
        for j, k in self.pairs[1:]:
            link = self.links[k - 1]
            found[j, k] = self.tidy(self.in_parameter(self.slopes[j], link.symbol), link.slope)
        return found

    def tidy(self, expression: Expr, factor: Expr = sp.S.One) -> Expr:
        """Of the product. If the loss has h and y only as h - y, that bracket is kept whole."""
        symbols, scope = self.row.symbols, self.row.anywhere
        h, y, r = symbols.h, symbols.y, symbols.residual
        shifted = substitute(expression, {h: r + y})
        if expression.has(r) or substitute(self.row.loss, {h: r + y}).has(y) or shifted.has(y):
            return tidy_product(factor, expression, scope)
        return substitute(tidy_product(factor, shifted, scope), {r: h - y})

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """In each free parameter alone."""
        return tuple(shape_in(self.row, link) for link in self.links)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether no score is left with a kink, and no parameter with a pole, at the defaults."""
        return self.row.shape.at_defaults.is_smooth and all(
            shape.at_defaults.is_smooth and shape.at_defaults.is_continuous for shape in self.shapes
        )

    @cached_property
    def convex_chart(self) -> Chart | None:
        return convex_chart(self.row, self.shapes) if self.links else None

    @cached_property
    def is_convex(self) -> bool:
        """Whether every local minimum over all the scores is proved to be a global one.

        The loss is then convex in some variables, though perhaps not in the scores themselves.
        """
        return self.convex_chart is not None if self.links else self.row.shape.convexity.always

    @cached_property
    def is_normalized(self) -> bool:
        """Whether the loss, with the model's constant added, is minus the log of P(y)."""
        model = self.row.model
        if self.row.is_bernoulli or self.row.likelihood != "exact":
            return self.row.is_bernoulli and not model.constant
        if model.density is not None:
            return self.total.is_one
        return not lacks_constants(self.row)

    @cached_property
    def total(self) -> Total:
        """Of the density, over the labels."""
        return total_of(self.row, self.row.model.labels)
