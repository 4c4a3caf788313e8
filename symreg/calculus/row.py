"""The calculus of one row's loss: its derivatives in the score, and the facts that follow."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra, branches, proof, shape
from symreg.calculus.intervals import value_at
from symreg.calculus.roots import roots
from symreg.calculus.scope import Scope
from symreg.calculus.tidy import in_residual, tidy
from symreg.calculus.work import bounded
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.model import Model

MAX_SIZE = 30_000  # of a formula or its derivative, in nodes


@dataclass(frozen=True, eq=False)
class RowCalculus:
    """Expressions are in h or the residual where that is shorter; `scope.in_z` writes them out."""

    model: Model
    scope: Scope

    def __post_init__(self) -> None:
        loss = self.model.row_loss
        refuse_if_large(self.direct_gradient, "loss")
        points = list(self.scope.points(loss.free_symbols | {fn.y, fn.z}, count=130))[:65]
        for label in self.model.labels.samples[: 2 if self.model.labels.discrete else 1]:
            if all(math.isnan(value_at(loss, {**point, fn.y: label})) for point in points):
                raise InputError(
                    f"the loss is undefined at y = {label:g} for every z that was tried. Check its "
                    "logarithms, roots and divisions, its parameters and its labels."
                )
        if not any(abs(value_at(self.direct_gradient, point)) > 0 for point in points):
            raise InputError("the loss does not depend on z, so there is nothing to fit.")

    @cached_property
    def direct_gradient(self) -> Expr:
        return refuse_if_large(self.model.row_loss, "loss").diff(fn.z)

    @cached_property
    def loss(self) -> Expr:
        model = self.model
        if model.hypothesis != fn.z:
            return model.loss
        in_h_alone = model.loss.has(fn.h) and not model.loss.has(fn.z)
        if in_h_alone or "r" in (parameter.name for parameter in model.spec.parameters):
            return model.loss if in_h_alone else model.row_loss
        shifted = in_residual(model.row_loss)
        return model.row_loss if shifted is None else shifted

    @cached_property
    def link_slope(self) -> Expr:
        """g′, in terms of h where that is no longer."""
        slope = self.model.hypothesis.diff(fn.z)
        in_h = bounded(200_000, lambda: self._in_h(slope), None)
        direct = tidy(slope.xreplace({self.model.hypothesis: fn.h}), self.scope)
        fits = in_h is not None and algebra.size(in_h) <= algebra.size(direct) + 8
        return in_h if fits else direct

    def _in_h(self, expression: Expr) -> Expr | None:
        if branches.is_branched(self.model.hypothesis, fn.z):
            return None
        inverse = roots(self.model.hypothesis - fn.h, fn.z)
        if not inverse:
            return None
        candidate = tidy(
            fn.substitute(algebra.elementary(expression), {fn.z: inverse[-1]}), self.scope
        )
        return candidate if proof.is_zero(candidate - expression, self.scope) else None

    def along_z(self, expression: Expr) -> Expr:
        """The derivative in z, by the chain rule through h and the residual."""
        direct = expression.diff(fn.z) + expression.diff(fn.residual)
        return refuse_if_large(direct + expression.diff(fn.h) * self.link_slope, "loss")

    @cached_property
    def slope_in_h(self) -> Expr:
        return tidy(self.loss.diff(fn.h), self.scope)

    @cached_property
    def gradient(self) -> Expr:
        if self.loss.has(fn.z) and self.model.hypothesis != fn.z and self.link_factor is not None:
            return self._shortest((fn.h - fn.y) * self.link_factor)
        return self._shortest(self.along_z(self.loss))

    @cached_property
    def hessian(self) -> Expr:
        return self._shortest(self.along_z(self.gradient))

    def _shortest(self, expression: Expr) -> Expr:
        whole = tidy(expression, self.scope)
        if self.model.labels.discrete and whole.has(fn.y) and algebra.size(whole) > 30:
            return tidy(branches.by_label(expression), self.scope)
        return whole

    @cached_property
    def joints(self) -> list[shape.Joint]:
        return shape.joints(self.model.row_loss, fn.z, self.scope)

    @property
    def kinks(self) -> list[shape.Joint]:
        return [joint for joint in self.joints if joint.is_kink]

    @cached_property
    def convexity(self) -> shape.Convexity:
        return convexity_of(self.model.row_loss, self.hessian, fn.z, self.scope, self.model)

    @cached_property
    def is_quadratic(self) -> bool:
        unbranched = not branches.is_branched(self.model.row_loss, fn.z)
        constant = not self.scope.in_z(self.hessian).has(fn.z)
        return unbranched and constant and self.hessian != 0 and self.convexity.always

    @cached_property
    def curvature_bound(self) -> Expr | None:
        return None if self.kinks else shape.curvature_bound(self.hessian, self.scope)

    @cached_property
    def link_factor(self) -> Expr | None:
        """The w in ∂ℓ/∂z = (h - y)·w, if w does not depend on y. It is 1 for a canonical link."""
        gradient = fn.substitute(self.along_z(self.loss), {fn.residual: fn.h - fn.y})
        if gradient.has(fn.Branch, fn.Branching) or algebra.size(gradient) > 200:
            return None
        factor = tidy(-gradient.diff(fn.y), self.scope)
        if factor.has(fn.y) or factor == 0:
            return None
        if proof.is_zero(factor - 1, self.scope):
            factor = sp.S.One
        return factor if proof.is_zero(gradient - (fn.h - fn.y) * factor, self.scope) else None

    @property
    def is_canonical(self) -> bool:
        return bool(self.link_factor == 1)

    @cached_property
    def is_bernoulli(self) -> bool:
        """Whether the loss is minus the log of P(y), where P(1) = h and P(0) = 1 - h."""
        log_probability = fn.y * sp.log(fn.h) + (1 - fn.y) * sp.log(1 - fn.h)
        return (
            self.model.labels.is_probability
            and not proof.counterexample(self.loss, -log_probability, self.scope)
            and proof.is_zero(self.loss + log_probability, self.scope)
        )

    @property
    def likelihood(self) -> str:
        return "exact" if self.is_bernoulli else self.model.spec.likelihood


def convexity_of(
    function: Expr, curvature: Expr, variable: Expr, scope: Scope, model: Model
) -> shape.Convexity:
    """A proof over the parameters' ranges or, failing that, the verdict at their defaults."""
    verdict = shape.convexity(function, curvature, variable, scope)
    if verdict.verdict != "proved" and model.spec.parameters:
        narrow = scope.at_defaults(model.spec.parameters)
        return replace(shape.convexity(function, curvature, variable, narrow), at_defaults=True)
    return verdict


@lru_cache(maxsize=20_000)
def _written_size(expression: Expr) -> int:
    """The size once the functions whose definitions repeat their argument are written out."""
    repeats = isinstance(expression, fn.Sinh | fn.Cosh | fn.Tanh)
    return 1 + (1 + repeats) * sum(map(_written_size, expression.args))


def refuse_if_large(expression: Expr, role: str) -> Expr:
    if _written_size(expression) > MAX_SIZE:
        raise InputError(
            f"the {role} is too intricate: it or a derivative has more than {MAX_SIZE:,} "
            "operations when written out."
        )
    return expression
