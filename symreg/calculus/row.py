"""The calculus of one row's loss: its derivatives in the score, and the facts that follow."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus import domain
from symreg.calculus.curvature import curvature_bound
from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.calculus.shape import Shape
from symreg.calculus.tidy import in_residual, tidy
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, ZERO, Condition, Restriction
from symreg.model.model import Model
from symreg.model.parameter import Parameter
from symreg.model.symbols import RowSymbols, varies
from symreg.model.trees import elementary, is_undefined, size, substitute
from symreg.prover import branches, proof
from symreg.prover.fuel import attempt
from symreg.prover.intervals import decimal, value_at
from symreg.prover.proof import Outcome, Status
from symreg.prover.region import domain_cases
from symreg.prover.roots import roots
from symreg.prover.scope import Scope
from symreg.prover.witnesses import Witnesses


@dataclass(frozen=True, eq=False)
class RowCalculus:
    """Expressions are in h or the residual where that is shorter; the scope writes them out."""

    model: Model
    anywhere: Scope  # without the domain

    def __post_init__(self) -> None:
        refuse_if_large(self.direct_gradient, "loss")
        labels = self.model.labels
        for label in labels.samples if labels.is_binary else (None,):
            if not self._has_a_value(label):
                where = "" if label is None else f" at y = {label:g}"
                fault = "density is negative, zero or" if self.model.spec.density else "loss is"
                raise InputError(
                    f"the {fault} undefined{where} for every z that was tried. Check its "
                    "logarithms, roots and divisions, its parameters and its labels."
                )
        if self.is_zero(self.direct_gradient):
            cause = "has no slope in z, only steps" if self.is_branched else "does not depend on z"
            raise InputError(f"the loss {cause}, so there is nothing to fit.")

    def is_zero(self, slope: Expr) -> bool:
        if any(abs(value_at(slope, p)) > 0 for p in self.scope.points(slope.free_symbols, count=8)):
            return False
        return proof.equal(slope, sp.S.Zero, self.scope).status in proof.RIGHT

    def _has_a_value(self, label: float | None) -> bool:
        """Whether some point gives it one, at the parameters' defaults."""
        loss, y, z = self.model.row_loss, self.symbols.y, self.symbols.z
        shape = Shape(loss, sp.nan, z, self.scope, self._with_defaults)
        given = () if label is None else (Condition(y - decimal(label), ZERO),)

        def search() -> bool:
            region = shape.at_defaults.region().assuming(*given)
            if region is None:
                return False
            for case, _ in domain_cases(replace(region, is_generic=True), lambda case: None):
                points = list(Witnesses(case, loss).typical())
                # Far from y, a probability may round to zero.
                points += [{**p, z: p[y]} for p in points if y in p]
                if any(not math.isnan(value_at(case.reduce(loss), p)) for p in points):
                    return True
            return False

        return not is_undefined(loss) and (not self.scope.domain or attempt(search, True))

    @property
    def symbols(self) -> RowSymbols:
        return self.model.symbols

    @cached_property
    def scope(self) -> Scope:
        restrictions, h = self.model.loss_restrictions, self.symbols.h
        if self.is_bernoulli:
            restrictions += tuple(Restriction(Condition(p, NONNEGATIVE)) for p in (h, 1 - h))
        found = domain.domain_of(restrictions, self.anywhere)
        is_restricted = domain.limits_variables(found)
        if is_restricted and (self.likelihood != "none" or self.link_factor is not None):
            shared = tuple(domain.for_every_label(found, self.symbols.y, self.anywhere))
            found = domain.domain_of(shared + found, self.anywhere)
        return replace(self.anywhere, domain=found) if found else self.anywhere

    @cached_property
    def direct_gradient(self) -> Expr:
        return derivative(refuse_if_large(self.model.row_loss, "loss"), self.symbols.z)

    @cached_property
    def direct_hessian(self) -> Expr:
        return refuse_if_large(derivative(self.direct_gradient, self.symbols.z), "loss")

    @cached_property
    def loss(self) -> Expr:
        model, z, h = self.model, self.symbols.z, self.symbols.h
        if model.hypothesis != z:
            return model.loss
        in_h_alone = model.loss.has(h) and not model.loss.has(z)
        if in_h_alone or "r" in (parameter.name for parameter in model.spec.parameters):
            return model.loss if in_h_alone else model.row_loss
        shifted = in_residual(model.row_loss, self.symbols)
        return model.row_loss if shifted is None else shifted

    @cached_property
    def link_slope(self) -> Expr:
        """g′, in terms of h where that is no longer."""
        slope = derivative(self.model.hypothesis, self.symbols.z)
        direct = self.tidy(slope.xreplace({self.model.hypothesis: self.symbols.h}))
        in_h = self.in_h(slope)
        if in_h is None or size(in_h) > size(direct) + 8:
            return direct
        # Undoing a·σ(z) divides by a, which a fit may take through zero.
        zeros = (link.symbol for link in self.model.links if 0 in link.parameter.range)
        return direct if any(is_undefined(substitute(in_h, {p: 0})) for p in zeros) else in_h

    @cached_property
    def inverse_links(self) -> list[Expr]:
        """Scores at which the hypothesis may be h."""
        hypothesis, z = self.model.hypothesis, self.symbols.z
        if branches.is_branched(hypothesis, z) or size(hypothesis) > 100:
            return []
        return roots(hypothesis - self.symbols.h, z, self.anywhere)

    def in_h(self, expression: Expr) -> Expr | None:
        """The expression with no z in it, if the hypothesis can be undone."""
        if not self.inverse_links or size(expression) > 200:
            return None
        inverse = {self.symbols.z: self.inverse_links[-1]}
        candidate = self.tidy(substitute(elementary(expression), inverse))
        return candidate if proof.equal(candidate, expression, self.anywhere) else None

    def tidy(self, expression: Expr) -> Expr:
        return tidy(expression, self.anywhere)

    def without_residual(self, expression: Expr) -> Expr:
        residual = self.symbols.residual
        return substitute(expression, {residual: self.anywhere.definitions[residual]})

    def along_z(self, expression: Expr) -> Expr:
        """The derivative in z, by the chain rule through h and the residual."""
        symbols = self.symbols
        direct = derivative(expression, symbols.z) + derivative(expression, symbols.residual)
        through_h = derivative(expression, symbols.h)
        return refuse_if_large(direct + (through_h and through_h * self.link_slope), "loss")

    @cached_property
    def slope_in_h(self) -> Expr:
        return self.tidy(derivative(self.loss, self.symbols.h))

    @cached_property
    def gradient(self) -> Expr:
        z, y, h = self.symbols.z, self.symbols.y, self.symbols.h
        is_indirect = self.loss.has(z, fn.Branch) and self.model.hypothesis != z
        if is_indirect and self.link_factor is not None:
            return self._shortest((h - y) * self.link_factor)
        return self._shortest(self.along_z(self.loss))

    @cached_property
    def hessian(self) -> Expr:
        return self._shortest(self.along_z(self.gradient))

    def _shortest(self, expression: Expr) -> Expr:
        whole, y = self.tidy(expression), self.symbols.y
        if self.model.labels.is_binary and whole.has(y) and size(whole) > 30:
            return self.tidy(branches.by_label(expression, y))
        return whole

    @cached_property
    def shape(self) -> Shape:
        loss = self.model.row_loss
        return Shape(loss, self.hessian, self.symbols.z, self.scope, self._with_defaults)

    @property
    def _with_defaults(self) -> tuple[Parameter, ...]:
        """A fact at the default of a parameter that the data sets would be of no use."""
        return tuple(p for p in self.model.loss_parameters if p.mode == "fixed")

    @cached_property
    def is_branched(self) -> bool:
        return branches.is_branched(self.model.row_loss, self.symbols.z)

    @cached_property
    def is_quadratic(self) -> bool:
        shape = self.shape
        constant = not self.scope.written_out(self.hessian).has(self.symbols.z)
        is_one_piece = not shape.joints and not shape.is_restricted
        return constant and self.hessian != 0 and is_one_piece and shape.convexity.always

    @cached_property
    def curvature_bound(self) -> Expr | None:
        is_smooth = self.shape.is_smooth and self.shape.is_continuous
        return curvature_bound(self.hessian, self.scope) if is_smooth else None

    @cached_property
    def canonical(self) -> Outcome:
        """Whether ∂ℓ/∂z = h - y."""
        return proof.equal(self.along_z(self.loss), self.symbols.h - self.symbols.y, self.anywhere)

    @cached_property
    def link_factor(self) -> Expr | None:
        """The w in ∂ℓ/∂z = (h - y)·w, if w does not depend on y. It is 1 for a canonical link."""
        if self.canonical.status is Status.PROVED:
            return sp.S.One
        y, error = self.symbols.y, self.symbols.h - self.symbols.y
        gradient = substitute(self.along_z(self.loss), {self.symbols.residual: error})
        if gradient.has(fn.Branch, fn.Branching) or size(gradient) > 200:
            return None
        factor = self.tidy(-derivative(gradient, y))
        if factor.has(y) or factor == 0:
            return None
        return (
            factor if proof.equal(self.along_z(self.loss), error * factor, self.anywhere) else None
        )

    @cached_property
    def is_scaled_canonical(self) -> bool:
        """Whether ∂ℓ/∂z = a·h - b·y, where a and b hold a dispersion or a number of trials."""
        if self.gradient.has(fn.Branch, fn.Branching) or size(self.gradient) > 200:
            return False
        y, slope = self.symbols.y, self.scope.written_out(self.gradient)
        a = self.tidy(substitute(slope, {y: 0}) / self.model.hypothesis)
        b = self.tidy(-derivative(slope, y))
        is_other = any(varies(k) or k.has(y) or k == 0 or is_undefined(k) for k in (a, b))
        return not is_other and not (a.is_number and b.is_number)

    @cached_property
    def is_bernoulli(self) -> bool:
        """Whether the loss is minus the log of P(y), where P(1) = h and P(0) = 1 - h."""
        y, h = self.symbols.y, self.symbols.h
        entropy = -(y * sp.log(h) + (1 - y) * sp.log(1 - h))
        return self.model.labels.is_probability and bool(
            proof.equal(self.loss, entropy, self.anywhere)
        )

    @property
    def likelihood(self) -> str:
        return "exact" if self.is_bernoulli else self.model.spec.likelihood
