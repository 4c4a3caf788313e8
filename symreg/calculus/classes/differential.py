"""Derivatives in the scores of formulas with sums over classes, by the chain rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.model.classes import ClassSum, is_entrywise, outer_sums
from symreg.model.symbols import Variable


@dataclass(frozen=True)
class Jacobian:
    """∂vₖ/∂zⱼ = δⱼₖ·diagonal + Σ left·right, with left at class k and right at class j."""

    diagonal: Expr
    products: tuple[tuple[Expr, Expr], ...] = ()


def summed(term: Expr) -> Expr:
    """The sum over classes, split into terms, with what is the same for every class taken out."""
    parts = (
        sp.sift(sp.Mul.make_args(t), is_entrywise, binary=True) for t in sp.Add.make_args(term)
    )
    return sp.Add(*(sp.Mul(*common) * ClassSum(sp.Mul(*own)) for own, common in parts))


def partial_derivative(expression: Expr, part: Expr) -> Expr:
    """In an entry or in one of the outer sums, with all the others held."""
    held = {each: Variable(f"_sum_{i}") for i, each in enumerate(outer_sums(expression))}
    slope = derivative(expression.xreplace(held), held.get(part, part))
    return slope.xreplace({name: each for each, name in held.items()})


@dataclass(frozen=True)
class Differential:
    z: Expr
    known: Mapping[Expr, Jacobian] = field(default_factory=dict)  # as of h, if it is left as h

    def gradient(self, scalar: Expr) -> Expr:
        """The entry ∂/∂zⱼ, in the entries of class j."""
        sums = outer_sums(scalar)
        parts = (partial_derivative(scalar, each) * self._of_sum(each) for each in sums)
        return refuse_if_large(sp.Add(*parts), "loss")

    def _of_sum(self, total: Expr) -> Expr:
        inner = self.jacobian(total.args[0])
        return inner.diagonal + sp.Add(*(summed(left) * right for left, right in inner.products))

    def jacobian(self, vector: Expr) -> Jacobian:
        diagonal, products = partial_derivative(vector, self.z), []
        for name, inner in self.known.items():
            diagonal += (slope := partial_derivative(vector, name)) * inner.diagonal
            products += [(slope * left, right) for left, right in inner.products]
        products += [(partial_derivative(vector, s), self._of_sum(s)) for s in outer_sums(vector)]
        return Jacobian(diagonal, tuple(pair for pair in products if 0 not in pair))
