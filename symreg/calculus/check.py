"""Checks a derivative that was worked out by hand, and names the likely slip."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra, proof
from symreg.calculus.derivation import Calculus
from symreg.calculus.intervals import value_at
from symreg.calculus.row import refuse_if_large
from symreg.calculus.terms import Prose, prose
from symreg.calculus.tidy import tidy
from symreg.model import functions as fn
from symreg.model.formula import parse
from symreg.model.model import symbols_of


@dataclass(frozen=True)
class Verdict:
    right: bool
    lines: tuple[Prose, ...]


def check(calculus: Calculus, formula: str, order: int) -> Verdict:
    """Check `formula` against the first or second derivative of the row loss in z."""
    row, n = calculus.row, calculus.notation
    role, truth = ("gradient", row.gradient) if order == 1 else ("Hessian", row.hessian)
    names = {"y": fn.y, "z": fn.z, "h": fn.h, **symbols_of(calculus.model.spec)}
    claimed = parse(formula, names, role)
    refuse_if_large(row.scope.in_z(claimed), role)
    outcome = _missing_value(claimed, truth, calculus) or proof.verify(claimed, truth, row.scope)
    if not isinstance(outcome, proof.Counterexample):
        how = "proved symbolically" if outcome is proof.Status.PROVED else "checked to 60 digits"
        return Verdict(True, (prose(f"The {role} is right: {how}."),))
    yours = "undefined" if math.isnan(outcome.left) else f"{outcome.left:.12g}"
    point = {fn.z: 1.0, fn.y: calculus.model.labels.samples[0], **outcome.point}
    lines = [
        prose(f"The {role} is wrong."),
        prose("At ")
        + n.at(point)
        + prose(f", yours is {yours} and the right value is {outcome.right:.12g}."),
    ]
    for repaired, slip in _repairs(claimed, truth, calculus):
        if not _missing_value(repaired, truth, calculus) and not proof.counterexample(
            repaired, truth, row.scope
        ):
            lines.append(prose("Likely slip: ") + slip)
            break
    lines.append(prose(f"The right {role} is {{}}", n.plain(fn.without_residual(truth))))
    return Verdict(False, tuple(lines))


def _missing_value(claimed: Expr, truth: Expr, calculus: Calculus) -> proof.Counterexample | None:
    scope = calculus.row.scope
    claimed, truth = scope.in_z(claimed), scope.in_z(truth)
    for point in scope.points(claimed.free_symbols | truth.free_symbols, count=7):
        if math.isnan(value_at(claimed, point)) and math.isfinite(value := value_at(truth, point)):
            return proof.Counterexample(point, math.nan, value)
    return None


def _repairs(claimed: Expr, truth: Expr, calculus: Calculus) -> Iterator[tuple[Expr, Prose]]:
    """The claim with each common slip undone, the most likely first."""
    row, n = calculus.row, calculus.notation
    yield -claimed, prose("the sign is flipped.")
    if row.link_slope != 1:
        link = n.plain(row.link_slope)
        missing = prose("the chain-rule factor $g′(z) =$ {} is missing.", link)
        yield claimed * row.link_slope, missing
        yield -claimed * row.link_slope, missing + prose(" The sign is flipped too.")
        yield (
            claimed / row.link_slope,
            prose("the chain-rule factor {} is there once too often.", link),
        )
    ratios = [tidy(row.scope.in_z(claimed / truth), row.scope)] if truth != 0 else []
    point = next(row.scope.points((fn.y, fn.z, *row.scope.samples)))
    measured = value_at(ratios[0], point) if ratios else math.nan
    if math.isfinite(measured):
        ratios.append(sp.Rational(measured).limit_denominator(1000))
    for ratio in ratios:
        if ratio != 0 and not ratio.has(fn.z, fn.y, fn.Branch):
            yield (
                claimed / ratio,
                prose("a constant factor: yours is {} times the right one.", n.plain(ratio)),
            )
    sums = [node for node in fn.nodes(claimed) if node.is_Add]
    for total in reversed(sums[-12:]):
        for term in total.args:
            flipped = claimed.xreplace({total: total - 2 * term})
            yield flipped, prose("the sign of the term {} is flipped.", n.plain(term))
    parts = [node for node in fn.nodes(calculus.model.row_loss) if node.has(fn.z)]
    for part in sorted(parts, key=algebra.size)[1:12]:
        inner = tidy(part.diff(fn.z), row.scope)
        slip = "the chain-rule factor {}, the derivative of {}, is missing."
        yield claimed * inner, prose(slip, n.plain(inner), n.plain(part))
    gap = tidy(row.scope.in_z(truth - claimed), row.scope)
    if algebra.size(gap) < algebra.size(row.scope.in_z(truth)):
        yield claimed + gap, prose("a term is missing: add {}.", n.plain(gap))
