"""Reads a derivative as a student wrote it, and works out which one it is meant to be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.check.handwriting import to_formula
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.conditions import Restriction
from symreg.model.formula import parse
from symreg.model.model import symbols_of
from symreg.model.spec import MAX_TEXT
from symreg.model.symbols import Column, lam, m, symbols_in, theta
from symreg.model.trees import is_undefined, nodes, rewrite, substitute
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.region import Region
from symreg.prover.scope import Scope
from symreg.steps.expansion import feature

other_feature = Column("_xk")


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
    parts: tuple[Part, ...]
    subject: str  # prose that says which derivative it is taken for
    is_summed: bool = False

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
    if len(text) > MAX_TEXT:
        raise InputError(f"the {role} has {len(text):,} characters; the limit is {MAX_TEXT:,}.")
    names, calls = _vocabulary(calculus)
    formula = to_formula(text, names, [*fn.FUNCTION_NAMES, *calls], role)
    parsed = parse(formula, names, role, calls)
    is_summed = parsed.value.has(_RowSum)
    value = _for_one_row(parsed.value, calculus, role)
    refuse_if_large(calculus.row.scope.written_out(value), role)
    restrictions = tuple(r.map(_without_sums) for r in parsed.restrictions)
    parts, subject = _meant(calculus, order, symbols_in(value), is_summed)
    claim = Claim(calculus, order, value, restrictions, parts, subject, is_summed)
    if is_summed or not value.has(feature, other_feature, theta):
        return [claim]
    meant = subject.removesuffix(".")
    claims = [replace(claim, subject=f"{meant}, with the mean over the rows implied.")]
    terms = sp.Add.make_args(
        attempt(lambda: algebra.collected(value, _row_symbols(calculus)), value)
    )
    if value.has(m):
        summed = sp.Add(*(t * m if t.has(*_row_symbols(calculus)) else t for t in terms))
        claims.append(
            replace(claim, value=summed, subject=f"{meant}, with the sum over the rows implied.")
        )
    return claims


def _vocabulary(calculus: Calculus) -> tuple[dict[str, Expr], dict[str, Callable[[Expr], Expr]]]:
    """A parameter keeps its name, even if that has another meaning here."""
    model, symbols = calculus.model, calculus.model.symbols
    names = {name.name: name for name in (*symbols.columns, *symbols.scores, symbols.h)}
    names |= {"r": symbols.residual, "e": sp.E, "pi": sp.pi, "m": m}
    names |= {"x": feature, "x_j": feature, "x_k": other_feature, "theta": theta, "lam": lam}
    names |= {"D": sp.S.One, **symbols_of(model.spec)}  # D spares the intercept, and here j ≥ 1

    def total(term: Expr) -> Expr:
        return _RowSum(term) if symbols_in(term) else m * term

    calls = {"sum": total, "mean": lambda term: total(term) / m}
    calls |= {each.name: kind for kind, each in fn.TRAITS.items() if not each.in_models}
    calls["g"] = lambda score: substitute(model.hypothesis, {symbols.z: score})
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
    if is_nested or any(outside.diff(each).has(*sums.values()) for each in sums.values()):
        raise InputError(f"in the {role}, a sum over rows can only be scaled, and added to.")
    return _without_sums(value)


def _meant(
    calculus: Calculus, order: int, used: frozenset[Expr], is_summed: bool
) -> tuple[tuple[Part, ...], str]:
    row, penalty = calculus.row, calculus.penalty

    def loss(factor: Expr) -> Part:
        return Part(
            row.model.row_loss, row.symbols.z, factor, (row.gradient if order == 1 else row.hessian)
        )

    if used.isdisjoint({feature, other_feature, theta}) and not (lam in used and penalty):
        if is_summed:
            return (
                loss(sp.S.One),
            ), "$∂J/∂θ₀$, for the intercept." if order == 1 else "$∂²J/∂θ₀²$, for the intercept."
        name = "$∂ℓ/∂z$, the slope" if order == 1 else "$∂²ℓ/∂z²$, the curvature"
        return (loss(sp.S.One),), f"{name} of one row's loss."
    if order == 2 and other_feature in used:
        return (loss(feature * other_feature),), "$∂²J/∂θⱼ∂θₖ$ for $j ≠ k$."
    name = "$∂J/∂θⱼ$" if order == 1 else "$∂²J/∂θⱼ²$"
    if penalty is None:
        return (loss(feature**order),), f"{name}."
    own = Part(penalty.value, theta, sp.S.One, penalty.gradient if order == 1 else penalty.hessian)
    return (loss(feature**order), own), f"{name} for $j ≥ 1$, the penalty included."
