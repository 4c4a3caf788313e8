"""Reads a derivative as a student wrote it, and works out which one it is meant to be."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.calculus.joint_shape import moving
from symreg.check.axes import Axis, named_axes, plain
from symreg.check.handwriting import sides_of, to_formula
from symreg.check.subject import Subject, implied, named, other_feature
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.conditions import Restriction
from symreg.model.formula import parse
from symreg.model.model import symbols_of
from symreg.model.spec import refuse_if_long
from symreg.model.symbols import lam, m, symbols_in, theta
from symreg.model.trees import is_undefined, nodes, rewrite, substitute
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.region import Region
from symreg.prover.scope import Scope
from symreg.steps.abbreviations import LETTERS
from symreg.steps.expansion import MAIN, feature
from symreg.steps.notation import Notation, lowered
from symreg.steps.parameter_steps import short_curvatures


class RowSum(sp.Function):
    is_real = True


@dataclass(frozen=True)
class Part:
    """A share of the right answer: a derivative of the loss or the penalty, times a factor."""

    function: Expr
    axes: tuple[Axis, ...]
    factor: Expr

    def of(self, function: Expr) -> Expr:
        for axis in self.axes:
            function = axis.slope_of(function)
        return function * self.factor


@dataclass(frozen=True, eq=False)
class Claim:
    calculus: Calculus
    value: Expr  # for one row; a sum over rows stands as m times its term
    restrictions: tuple[Restriction, ...]
    subject: Subject
    remark: str = ""  # on how it was read

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        subject, penalty = self.subject, self.calculus.penalty
        loss = Part(self.written_out(self.calculus.model.row_loss), subject.axes, subject.factor)
        if penalty is None or not subject.is_penalized:
            return (loss,)
        return loss, Part(penalty.value, (Axis(theta),) * len(subject.axes), sp.S.One)

    @property
    def has_penalty(self) -> bool:
        return self.calculus.penalty is not None and self.subject.is_penalized

    @property
    def penalty_share(self) -> Expr:
        if self.calculus.penalty is None or not self.has_penalty:
            return sp.S.Zero
        return getattr(self.calculus.penalty, ("gradient", "hessian")[len(self.subject.axes) - 1])

    @cached_property
    def shown(self) -> Expr:
        """The right answer, in the derivation's own terms."""
        row, joint = self.calculus.row, self.calculus.joint
        others = [axis for axis in self.subject.axes if axis.symbol != row.symbols.z]
        in_z = len(self.subject.axes) - len(others)
        value = getattr(row, ("loss", "gradient", "hessian")[in_z])
        for axis in others:
            value = joint.tidy(joint.in_parameter(value, axis.symbol), axis.pace)
        return row.without_residual(value) * self.subject.factor + self.penalty_share

    @cached_property
    def scope(self) -> Scope:
        """It writes each parameter that the derivative is taken in as a variable."""
        scope, penalty = self.calculus.row.scope, self.calculus.penalty
        if penalty and self.has_penalty and penalty.scope.domain:
            scope = replace(scope, domain=scope.domain + penalty.scope.domain)
        moved = {a.symbol: a.variable for a in self.subject.axes if a.symbol != a.variable}
        for symbol, variable in moved.items():
            scope = moving(scope, symbol, variable)
        return replace(scope, definitions={**scope.definitions, **moved}) if moved else scope

    def written_out(self, expression: Expr) -> Expr:
        return self.scope.written_out(expression)

    @cached_property
    def truth(self) -> Expr:
        return sp.Add(*(part.of(part.function) for part in self.parts))

    def truth_in(self, region: Region) -> Expr:
        """Differentiated case by case, so that it has a value wherever the derivative exists."""
        pieces = [region.resolve(part.function) for part in self.parts]
        if any(map(is_undefined, pieces)):
            return sp.nan
        return region.reduce(sp.Add(*(p.of(f) for f, p in zip(pieces, self.parts, strict=True))))


def readings(calculus: Calculus, n: Notation, text: str, order: int, wrt: str) -> list[Claim]:
    """The ways to take the text, the most literal first. A left side overrules `wrt`."""
    role = "gradient" if order == 1 else "Hessian"
    refuse_if_long(text, role)
    *earlier, last = sides_of(text)
    stated = named(earlier[0], order, role, n) if earlier else Subject(named_axes(wrt, order, n))
    names, calls = _vocabulary(calculus, n, stated)
    if calculus.joint.links and not set(LETTERS).isdisjoint(last):
        letters = short_curvatures(calculus.joint, n).written_out
        names |= {letter.name: value for letter, value in letters.items()}
    formula = to_formula(_in_one_block(last, stated, n), names, [*fn.FUNCTION_NAMES, *calls], role)
    _refuse_other_coefficients(formula, names, stated, n)
    parsed = parse(formula, names, role, calls)
    is_summed = parsed.value.has(RowSum)
    value = for_one_row(parsed.value, _row_symbols(calculus), role)
    refuse_if_large(calculus.row.scope.written_out(value), role)
    restrictions = tuple(r.map(without_row_sums) for r in parsed.restrictions)
    subject = stated if earlier else implied(stated.axes, value, is_summed, n)
    remark = "; of the chain, only the last side" * (len(earlier) > 1)
    claim = Claim(calculus, value, restrictions, subject, remark)
    if is_summed or subject.is_row:
        return [claim]
    claims = [replace(claim, remark=f", with the mean over the rows implied{remark}")]
    if value.has(m):
        summed = summed_over_rows(value, _row_symbols(calculus))
        claims.append(
            replace(claim, value=summed, remark=f", with the sum over the rows implied{remark}")
        )
    return claims


def _refuse_other_coefficients(
    formula: str, names: Collection[str], subject: Subject, n: Notation
) -> None:
    if "theta" not in names and re.search(r"\btheta\b", formula):
        own = plain(n.vector_name(subject.block))
        raise InputError(f"theta holds the coefficients of z, but this derivative is in {own}.")


def _in_one_block(text: str, subject: Subject, n: Notation) -> str:
    """A varied parameter's features are read as x is, and its coefficients by their plain name."""
    for block in (a.block for a in subject.axes if a.block and a.block.number and a.has_features):
        number, vector = lowered(block.number), n.vector_name(block)
        text = text.replace(f"x{number}", "x").replace(f"X{number}", "X")
        text = text.replace(vector, f" {plain(vector)} ")
    return text


def _vocabulary(
    calculus: Calculus, n: Notation, subject: Subject
) -> tuple[dict[str, Expr], dict[str, Callable[[Expr], Expr]]]:
    """A parameter keeps its name, even if that has another meaning here."""
    model, symbols = calculus.model, calculus.model.symbols
    names = {name.name: name for name in (*symbols.columns, *symbols.scores, symbols.h)}
    names |= {"r": symbols.residual, "e": sp.E, "pi": sp.pi, "m": m}
    names |= {"x": feature, "x_j": feature, "x_k": other_feature, "lam": lam}
    vector = plain(n.vector_name(subject.block))
    names |= dict.fromkeys([vector] if subject.block == MAIN else [vector, vector[:-1]], theta)
    names |= {plain(n.score_name(k)): link.inverse for k, link in enumerate(model.links, 1)}
    names |= {"undefined": sp.nan, "D": sp.S.One}  # D spares the intercept, and here j ≥ 1
    names |= symbols_of(model.spec)

    def total(term: Expr) -> Expr:
        return RowSum(term) if symbols_in(term) else m * term

    calls = {"sum": total, "mean": lambda term: total(term) / m}
    calls |= {"trigamma": fn.Trigamma, "tetragamma": fn.polygamma(2), "Gamma": fn.Gamma}
    calls["g"] = lambda score: substitute(model.hypothesis, {symbols.z: score})
    slope = derivative(model.hypothesis, symbols.z)
    calls["link_slope"] = lambda score: substitute(slope, {symbols.z: score})
    return names, {name: call for name, call in calls.items() if name not in names}


def _row_symbols(calculus: Calculus) -> tuple[Expr, ...]:
    return *calculus.model.symbols.all, feature, other_feature


def without_row_sums(value: Expr) -> Expr:
    return rewrite(value, lambda node: m * node.args[0] if isinstance(node, RowSum) else node)


def for_one_row(value: Expr, by_row: Collection[Expr], role: str) -> Expr:
    """A formula that is linear in its sums is right for all data if it is for m equal rows."""
    sums = {node: sp.Dummy() for node in nodes(value) if isinstance(node, RowSum)}
    outside = value.xreplace(sums)
    if sums and outside.has(*by_row):
        raise InputError(f"in the {role}, all that varies by row must stand inside the sum.")
    is_nested = any(node.args[0].has(RowSum) for node in sums)
    totals = list(sums.values())
    is_linear = all(outside.is_polynomial(t) and not outside.diff(t).has(*totals) for t in totals)
    if is_nested or not is_linear:
        raise InputError(f"in the {role}, a sum over rows can only be scaled, and added to.")
    return without_row_sums(value)


def summed_over_rows(value: Expr, by_row: Collection[Expr]) -> Expr:
    """As if each term that varies by row stood in a sum."""
    terms = sp.Add.make_args(attempt(lambda: algebra.collected(value, by_row), value))
    return sp.Add(*(term * m if term.has(*by_row) else term for term in terms))
