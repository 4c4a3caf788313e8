"""Reads a derivative as a student wrote it, and works out which one it is meant to be."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.check.handwriting import sides_of, to_formula
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.conditions import Restriction
from symreg.model.formula import parse
from symreg.model.model import symbols_of
from symreg.model.spec import refuse_if_long
from symreg.model.symbols import Column, lam, m, symbols_in, theta
from symreg.model.trees import is_undefined, nodes, rewrite, substitute
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.region import Region
from symreg.prover.scope import Scope
from symreg.steps.expansion import feature

other_feature = Column("_xk")


class Subject(Enum):
    """Which derivative a formula is: how to say so of a gradient, and of a Hessian."""

    ROW = ("$∂ℓ/∂z$, the slope of one row's loss", "$∂²ℓ/∂z²$, the curvature of one row's loss")
    INTERCEPT = ("$∂J/∂θ₀$, for the intercept", "$∂²J/∂θ₀²$, for the intercept")
    COEFFICIENT = ("$∂J/∂θⱼ$", "$∂²J/∂θⱼ²$")
    PAIR = ("", "$∂²J/∂θⱼ∂θₖ$ for $j ≠ k$")


# The left sides that may be written, for each order, once spaces and underscores are taken out.
_LEFT_SIDES = {
    1: {
        Subject.ROW: "[∂d][ℓlL]/[∂d]z|[ℓl][′']",
        Subject.INTERCEPT: "[∂d]J/[∂d](θ|theta)[₀0]",
        Subject.COEFFICIENT: "[∂d]J/[∂d](θ|theta)[ⱼj]?|∇J",
    },
    2: {
        Subject.ROW: "[∂d](²|\\^2)[ℓlL]/[∂d]z(²|\\^2)|[ℓl](″|'')|Wᵢᵢ",
        Subject.COEFFICIENT: "∂²J/∂θⱼ²|∇²J",
        Subject.PAIR: "∂²J/∂θⱼ∂θₖ",
    },
}


class _RowSum(sp.Function):
    is_real = True


@dataclass(frozen=True)
class Part:
    """A share of the right answer: a derivative of the loss or the penalty, times a factor."""

    function: Expr
    variable: Expr
    factor: Expr
    shown: Expr  # the derivative, as the derivation prints it


@dataclass(frozen=True, eq=False)
class Claim:
    calculus: Calculus
    order: int
    value: Expr  # for one row; a sum over rows stands as m times its term
    restrictions: tuple[Restriction, ...]
    subject: Subject
    remark: str = ""  # on how it was read

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        row, penalty, is_first = self.calculus.row, self.calculus.penalty, self.order == 1
        factors = {Subject.COEFFICIENT: feature**self.order, Subject.PAIR: feature * other_feature}
        factor = factors.get(self.subject, sp.S.One)
        shown = row.gradient if is_first else row.hessian
        loss = Part(row.model.row_loss, row.symbols.z, factor, shown)
        if penalty is None or self.subject is not Subject.COEFFICIENT:
            return (loss,)
        shown = penalty.gradient if is_first else penalty.hessian
        return loss, Part(penalty.value, theta, sp.S.One, shown)

    @property
    def description(self) -> str:
        included = " for $j ≥ 1$, the penalty included" * (len(self.parts) > 1)
        return self.subject.value[self.order - 1] + included + self.remark

    @cached_property
    def shown(self) -> Expr:
        """The right answer, in the derivation's own terms."""
        return sp.Add(*(self.calculus.row.without_residual(p.shown) * p.factor for p in self.parts))

    @cached_property
    def scope(self) -> Scope:
        row, penalty = self.calculus.row, self.calculus.penalty
        more = penalty.scope.domain if penalty and len(self.parts) > 1 else ()
        return replace(row.scope, domain=row.scope.domain + more) if more else row.scope

    @cached_property
    def truth(self) -> Expr:
        return sp.Add(
            *(self._differentiated(p.function, p.variable) * p.factor for p in self.parts)
        )

    def truth_in(self, region: Region) -> Expr:
        """Differentiated case by case, so that it has a value wherever the derivative exists."""
        pieces = [region.resolve(part.function) for part in self.parts]
        if any(map(is_undefined, pieces)):
            return sp.nan
        slopes = (
            self._differentiated(f, p.variable) * p.factor
            for f, p in zip(pieces, self.parts, strict=True)
        )
        return region.reduce(sp.Add(*slopes))

    def _differentiated(self, function: Expr, variable: Expr) -> Expr:
        for _ in range(self.order):
            function = refuse_if_large(derivative(function, variable), "loss")
        return function


def readings(calculus: Calculus, text: str, order: int) -> list[Claim]:
    """The ways to take the text, the most literal first."""
    role = "gradient" if order == 1 else "Hessian"
    refuse_if_long(text, role)
    names, calls = _vocabulary(calculus)
    *earlier, last = sides_of(text)
    parsed = parse(to_formula(last, names, [*fn.FUNCTION_NAMES, *calls], role), names, role, calls)
    is_summed = parsed.value.has(_RowSum)
    value = _for_one_row(parsed.value, calculus, role)
    refuse_if_large(calculus.row.scope.written_out(value), role)
    restrictions = tuple(r.map(_without_sums) for r in parsed.restrictions)
    subject = _named(earlier[0], order, role) if earlier else _implied(value, order, is_summed)
    remark = "; of the chain, only the last side" * (len(earlier) > 1)
    claim = Claim(calculus, order, value, restrictions, subject, remark)
    if is_summed or subject is Subject.ROW:
        return [claim]
    claims = [replace(claim, remark=f", with the mean over the rows implied{remark}")]
    if value.has(m):
        by_row = _row_symbols(calculus)
        terms = sp.Add.make_args(attempt(lambda: algebra.collected(value, by_row), value))
        summed = sp.Add(*(term * m if term.has(*by_row) else term for term in terms))
        claims.append(
            replace(claim, value=summed, remark=f", with the sum over the rows implied{remark}")
        )
    return claims


def _named(left_side: str, order: int, role: str) -> Subject:
    for subject, pattern in _LEFT_SIDES[order].items():
        if re.fullmatch(pattern, re.sub(r"[\s_]", "", left_side)):
            return subject
    known = "∂ℓ/∂z, ∂J/∂θⱼ, ∂J/∂θ₀ or ∇J" if order == 1 else "∂²ℓ/∂z², ∂²J/∂θⱼ², ∂²J/∂θⱼ∂θₖ or ∇²J"
    raise InputError(f"the {role}'s left side may be {known}, but not {left_side.strip()!r}.")


def _implied(value: Expr, order: int, is_summed: bool) -> Subject:
    used = symbols_in(value)
    if used.isdisjoint({feature, other_feature, theta, lam}):
        return Subject.INTERCEPT if is_summed else Subject.ROW
    return Subject.PAIR if order == 2 and other_feature in used else Subject.COEFFICIENT


def _vocabulary(calculus: Calculus) -> tuple[dict[str, Expr], dict[str, Callable[[Expr], Expr]]]:
    """A parameter keeps its name, even if that has another meaning here."""
    model, symbols = calculus.model, calculus.model.symbols
    names = {name.name: name for name in (*symbols.columns, *symbols.scores, symbols.h)}
    names |= {"r": symbols.residual, "e": sp.E, "pi": sp.pi, "m": m}
    names |= {"x": feature, "x_j": feature, "x_k": other_feature, "theta": theta, "lam": lam}
    names |= {"undefined": sp.nan, "D": sp.S.One}  # D spares the intercept, and here j ≥ 1
    names |= symbols_of(model.spec)

    def total(term: Expr) -> Expr:
        return _RowSum(term) if symbols_in(term) else m * term

    calls = {"sum": total, "mean": lambda term: total(term) / m}
    calls |= {each.name: kind for kind, each in fn.TRAITS.items() if not each.in_models}
    calls["g"] = lambda score: substitute(model.hypothesis, {symbols.z: score})
    slope = derivative(model.hypothesis, symbols.z)
    calls["link_slope"] = lambda score: substitute(slope, {symbols.z: score})
    return names, {name: call for name, call in calls.items() if name not in names}


def _row_symbols(calculus: Calculus) -> tuple[Expr, ...]:
    return *calculus.model.symbols.all, feature, other_feature


def _without_sums(value: Expr) -> Expr:
    return rewrite(value, lambda node: m * node.args[0] if isinstance(node, _RowSum) else node)


def _for_one_row(value: Expr, calculus: Calculus, role: str) -> Expr:
    """A formula that is linear in its sums is right for all data if it is for m equal rows."""
    sums = {node: sp.Dummy() for node in nodes(value) if isinstance(node, _RowSum)}
    outside = value.xreplace(sums)
    if sums and outside.has(*_row_symbols(calculus)):
        raise InputError(f"in the {role}, all that varies by row must stand inside the sum.")
    is_nested = any(node.args[0].has(_RowSum) for node in sums)
    totals = list(sums.values())
    is_linear = all(outside.is_polynomial(t) and not outside.diff(t).has(*totals) for t in totals)
    if is_nested or not is_linear:
        raise InputError(f"in the {role}, a sum over rows can only be scaled, and added to.")
    return _without_sums(value)
