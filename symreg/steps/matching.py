"""Decides whether two models have the same slopes, and shows where they do not."""

import math
from dataclasses import dataclass, replace

from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.tidy import tidy
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.model.model import Model
from symreg.model.ranges import Range
from symreg.model.symbols import by_role, varies
from symreg.model.trees import size, substitute
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.classes import ClassProver
from symreg.prover.intervals import number_at
from symreg.prover.proof import RIGHT, UNKNOWN, Outcome, Status
from symreg.prover.scope import Scope
from symreg.steps.document import Step
from symreg.steps.notation import Notation
from symreg.steps.terms import Equation, Name, Number, Prose, equation, prose


@dataclass(frozen=True)
class Match:
    """Two slopes, compared in one scope."""

    slopes: tuple[Expr, Expr]
    scope: Scope
    outcome: Outcome
    terms: str = "z"  # in which they are the same, if they are
    prover: ClassProver | None = None  # if they are in index notation

    @classmethod
    def of(cls, first: Expr, second: Expr, scope: Scope) -> Match:
        return cls((first, second), scope, proof.equal(first, second, scope))

    def is_proved_given(self, given: Clause) -> bool:
        if self.prover:
            return self.prover.proves_equal(*self.slopes, given)
        return proof.equal(*self.slopes, self.scope, given).status is proof.Status.PROVED


def match_scores(one: Calculus, other: Calculus, shared: Scope) -> dict[str, Match]:
    own, others = (
        {
            k.parameter.name: slope
            for k, slope in zip(c.joint.links, c.joint.slopes[1:], strict=True)
        }
        for c in (one, other)
    )
    return {name: _match_in_z(one.row, other.row, shared, own[name], others[name]) for name in own}


def shared_scope(one: Scope, other: Scope) -> Scope:
    """The labels and parameters that both allow, with h not yet tied to the score."""
    ranges = {name: limits for name, limits in other.ranges.items() if not varies(name)}
    for name in (name for name in by_role(*one.ranges) if not varies(name)):
        if (common := one.ranges[name].shared_with(ranges.get(name, Range()))) is None:
            raise InputError(
                f"{name} is in {one.ranges[name]} in one model and in {other.ranges[name]} in the "
                "other, so they cannot be compared. Give it one range with --range, or two names."
            )
        ranges[name] = common
    binary, counts, samples = one.binary | other.binary, one.counts | other.counts, {}
    for name in sorted(binary | counts, key=str):
        limits = ranges[name]
        if math.isfinite(limits.low) and not any(
            math.floor(limits.low) + k in limits for k in (0, 1)
        ):
            raise InputError(f"the models allow no {name} in common, so they cannot be compared.")
    for name, values in {**other.samples, **one.samples}.items():
        allowed = (0.0, 1.0) if name in binary else ranges.get(name, Range())
        both = dict.fromkeys((*values, *other.samples.get(name, ())))
        if kept := tuple(v for v in both if v in allowed and (name not in counts or v % 1 == 0)):
            samples[name] = kept
    return Scope(ranges, samples, {}, binary, counts=counts - binary)


def match_losses(one: RowCalculus, other: RowCalculus, shared: Scope) -> tuple[Match, str]:
    """The comparison that decides, and why the slopes coincide if they do."""
    is_alike = one.model.hypothesis == other.model.hypothesis
    in_z = _match_in_z(one, other, shared, one.gradient, other.gradient)
    in_h = (None if is_alike else _match_in_h(one, other, shared)) or in_z
    if in_h.outcome.status in RIGHT and one.link_factor == other.link_factor == 1:
        reason = "Both links are canonical: $(∂ℓ/∂h)·g′ = h − y$ for each."
        return replace(in_h, terms="h"), reason + " Only $h$ differs." * (not is_alike)
    is_open = in_h.outcome.status is Status.REFUTED and in_z.outcome.status is Status.UNKNOWN
    if in_z.outcome.status in RIGHT or is_open:
        return in_z, "Written out in $z$, both give the same $∂ℓ/∂z$."
    return in_h, "Both give the same $∂ℓ/∂z$ in terms of $h$; only $h$ itself may differ."


def _match_in_z(
    one: RowCalculus, other: RowCalculus, shared: Scope, first: Expr, second: Expr
) -> Match:
    scope, h = replace(shared, domain=one.scope.domain + other.scope.domain), one.symbols.h
    if one.model.hypothesis == other.model.hypothesis:
        scope = replace(scope, definitions=one.scope.definitions).given({h: one.scope.ranges[h]})
        return Match.of(first, second, scope)
    return Match.of(one.scope.written_out(first), other.scope.written_out(second), scope)


def _match_in_h(one: RowCalculus, other: RowCalculus, shared: Scope) -> Match | None:
    """For any h that either model predicts. A slope that keeps its z ties h to its hypothesis."""
    h, z, first, second = one.symbols.h, one.symbols.z, in_terms_of_h(one), in_terms_of_h(other)
    tied = [row for row, slope in ((one, first), (other, second)) if slope.has(z)]
    if len(tied) == 2:
        return None
    scope = shared.given({h: one.scope.ranges[h].joined_with(other.scope.ranges[h])})
    scope = replace(scope, definitions={h: tied[0].model.hypothesis} if tied else {})
    match = replace(Match.of(first, second, scope), terms="h")
    # With branches, they may yet part at an h that the tied model cannot predict.
    may_part = tied and any(slope.has(fn.Branch, fn.Branching) for slope in (first, second))
    return replace(match, outcome=UNKNOWN) if may_part and match.outcome.status in RIGHT else match


def in_terms_of_h(row: RowCalculus) -> Expr:
    """The slope, with no z in it if the hypothesis can be undone."""
    z, y, h = row.symbols.z, row.symbols.y, row.symbols.h
    if row.model.hypothesis == z:
        return substitute(row.gradient, {row.symbols.residual: h - y, z: h})
    undone = row.in_h(row.gradient) if row.gradient.has(z) else None
    return row.gradient if undone is None else undone


def difference_step(title: str, letter: str, match: Match, model: Model) -> Step:
    n, (first, second) = Notation(model, match.scope), match.slopes
    point, gap = match.outcome.witness, match.outcome.difference
    assert point is not None and gap is not None
    one, other = (f"{letter}{k}′" if letter else f"slope{k}" for k in "₁₂")
    number = Number.rounded(number_at(-gap, point))
    reason: Prose = (*prose("At "), *n.at(point), *prose(f", ${other} − {one} ≈$ {{}}.", number))
    ratio = tidy(second / first, match.scope) if first != 0 and second != 0 else None
    lines: list[Equation] = [
        equation(Name(name, s), n.plain(s)) for name, s in ((one, first), (other, second))
    ]
    if letter == "ℓ" and ratio is not None and not ratio.has(fn.Branch) and size(ratio) < 60:
        extra = Name(f"{other}/{one}", second / first)
        lines = [equation(extra, n.plain(ratio), note=prose("the extra factor"))]
    return n.claim(title, reason, *lines)
