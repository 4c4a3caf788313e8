"""Sets two derivations side by side, and decides whether their gradients coincide."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import sympy as sp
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
from symreg.prover.intervals import number_at
from symreg.prover.proof import RIGHT, UNKNOWN, Outcome, Status
from symreg.prover.scope import Scope
from symreg.steps import facts
from symreg.steps.derivation import Exposition
from symreg.steps.document import Document, Section, Step, Table
from symreg.steps.notation import Notation
from symreg.steps.terms import Equation, Name, Number, Partial, Prose, equation, prose


@dataclass(frozen=True)
class Comparison:
    document: Document
    coincide: bool  # false if it is not known


@dataclass(frozen=True)
class _Match:
    """Two slopes, compared in one scope."""

    slopes: tuple[Expr, Expr]
    scope: Scope
    outcome: Outcome
    terms: str = "z"  # in which they are the same, if they are

    @classmethod
    def of(cls, first: Expr, second: Expr, scope: Scope) -> _Match:
        return cls((first, second), scope, proof.equal(first, second, scope))


def compare(first: Exposition, second: Exposition) -> Comparison:
    one, other = first.calculus, second.calculus
    _refuse_two_roles(one.model, other.model)
    shared = _shared_scope(one.row.anywhere, other.row.anywhere)
    loss, reason = _match_losses(one.row, other.row, shared)
    own, others = (c.penalty.gradient if c.penalty else sp.S.Zero for c in (one, other))
    domain = tuple(r for c in (one, other) if c.penalty for r in c.penalty.scope.domain)
    penalty = _Match.of(own, others, replace(shared, domain=domain))
    steps = [_own_slope(first, "First"), _own_slope(second, "Second")]
    status = proof.weakest([loss.outcome, penalty.outcome]).status
    if loss.outcome.status is Status.REFUTED:
        steps.append(_difference("The gradients differ", "ℓ", loss, one))
    if penalty.outcome.status is Status.REFUTED:
        steps.append(_difference("The penalties differ", "p", penalty, one))
    apart = _fitted_by_one(one.model, other.model)
    in_scores = _match_scores(one, other, shared) if status in RIGHT and not apart else {}
    for name, match in in_scores.items():
        if match.outcome.status is Status.REFUTED:
            steps.append(_difference(f"The slopes in the score of {name} differ", "", match, one))
    outcomes = (loss.outcome, penalty.outcome, *(match.outcome for match in in_scores.values()))
    status = proof.weakest(outcomes).status
    if status in RIGHT:
        if one.model.labels != other.model.labels:
            reason += " This is for the labels that both allow."
        given = {"premises": outcomes, "rests_on": tuple(steps)}
        steps += _agreement(first, reason, given, in_theta_alone=bool(apart))
    verdict, heading = {
        Status.REFUTED: ("The gradients differ.", "How they differ"),
        Status.UNKNOWN: ("It is unknown whether the gradients coincide.", "What is known"),
    }.get(status, (f"The gradients and updates coincide in terms of {loss.terms}.", "Why"))
    if apart and status in RIGHT:
        verdict = (
            f"The gradients in θ coincide in terms of {loss.terms}, but the fits differ: the "
            f"models do not fit {', '.join(apart)} in the same way."
        )
    title = f"{one.model.title} and {other.model.title}"
    document = Document(title, verdict, (Section(heading, tuple(steps)),), _table(first, second))
    return Comparison(document, status in RIGHT and not apart)


def _agreement(
    first: Exposition, reason: str, given: dict[str, Any], in_theta_alone: bool
) -> Iterator[Step]:
    n, lifted, blocks = first.notation, first.lifted, first.blocks
    if in_theta_alone:
        yield n.claim(
            "The gradients in θ coincide", prose(reason), lifted.gradient_equation, **given
        )
        return
    others = lifted.expansion.blocks[1:]
    reason += " They have the same slope in each other score, too." * bool(others)
    slopes = (line for block in others for line in blocks.gradient_equations(block))
    updates = (line for block in others for line in blocks.update_equations(block))
    yield n.claim(
        "The gradients coincide", prose(reason), lifted.gradient_equation, *slopes, **given
    )
    yield n.claim(
        "So do the updates",
        prose("The update uses nothing but the gradient."),
        *lifted.update_equations,
        *updates,
        **given,
    )


def _refuse_two_roles(one: Model, other: Model) -> None:
    for p, q in product(one.loss_parameters, other.loss_parameters):
        if p.name == q.name and p.is_by_row != q.is_by_row:
            raise InputError(
                f"{p.name} has one value a row in only one of the models, so they cannot be "
                "compared. Give it one mode, or two names."
            )


def _fitted_by_one(one: Model, other: Model) -> list[str]:
    """The parameters that only one model fits, or that the two fit with different links."""
    own, others = ({(k.parameter.name, k.value) for k in model.links} for model in (one, other))
    return sorted({name for name, _ in own ^ others})


def _match_scores(one: Calculus, other: Calculus, shared: Scope) -> dict[str, _Match]:
    own, others = (
        {
            k.parameter.name: slope
            for k, slope in zip(c.joint.links, c.joint.slopes[1:], strict=True)
        }
        for c in (one, other)
    )
    return {name: _match_in_z(one.row, other.row, shared, own[name], others[name]) for name in own}


def _shared_scope(one: Scope, other: Scope) -> Scope:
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


def _match_losses(one: RowCalculus, other: RowCalculus, shared: Scope) -> tuple[_Match, str]:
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
) -> _Match:
    scope, h = replace(shared, domain=one.scope.domain + other.scope.domain), one.symbols.h
    if one.model.hypothesis == other.model.hypothesis:
        scope = replace(scope, definitions=one.scope.definitions).given({h: one.scope.ranges[h]})
        return _Match.of(first, second, scope)
    return _Match.of(one.scope.written_out(first), other.scope.written_out(second), scope)


def _match_in_h(one: RowCalculus, other: RowCalculus, shared: Scope) -> _Match | None:
    """For any h that either model predicts. A slope that keeps its z ties h to its hypothesis."""
    h, z, first, second = one.symbols.h, one.symbols.z, _in_h(one), _in_h(other)
    tied = [row for row, slope in ((one, first), (other, second)) if slope.has(z)]
    if len(tied) == 2:
        return None
    scope = shared.given({h: one.scope.ranges[h].joined_with(other.scope.ranges[h])})
    scope = replace(scope, definitions={h: tied[0].model.hypothesis} if tied else {})
    match = replace(_Match.of(first, second, scope), terms="h")
    # With branches, they may yet part at an h that the tied model cannot predict.
    may_part = tied and any(slope.has(fn.Branch, fn.Branching) for slope in (first, second))
    return replace(match, outcome=UNKNOWN) if may_part and match.outcome.status in RIGHT else match


def _in_h(row: RowCalculus) -> Expr:
    """The slope, with no z in it if the hypothesis can be undone."""
    z, y, h = row.symbols.z, row.symbols.y, row.symbols.h
    if row.model.hypothesis == z:
        return substitute(row.gradient, {row.symbols.residual: h - y, z: h})
    undone = row.in_h(row.gradient) if row.gradient.has(z) else None
    return row.gradient if undone is None else undone


def _own_slope(exposition: Exposition, position: str) -> Step:
    row, n = exposition.calculus.row, exposition.notation
    slope = equation(Partial("ℓ", "z", row.direct_gradient), n.plain(_in_h(row)))
    reason = (*prose("Canonical link: "), *facts.link_verdict(row, n), ".")
    return n.claim(f"{position} model", reason, slope)


def _difference(title: str, letter: str, match: _Match, calculus: Calculus) -> Step:
    n, (first, second) = Notation(calculus.model, match.scope), match.slopes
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


def _table(first: Exposition, second: Exposition) -> Table:
    def column(exposition: Exposition) -> dict[str | Expr, Prose]:
        """By a row's label, or by the parameter whose slope it gives."""
        calculus, row, joint = (
            exposition.calculus,
            exposition.calculus.row,
            exposition.calculus.joint,
        )
        values: dict[str | Expr, Expr] = {"h = g(z)": calculus.model.hypothesis, "ℓ": row.loss}
        if row.loss.has(row.symbols.h):
            values |= {"∂ℓ/∂h": row.slope_in_h, "g′(z)": row.link_slope}
        values |= {"∂ℓ/∂z": row.gradient, "∂²ℓ/∂z²": row.hessian}
        values |= {
            k.symbol: joint.tidy(joint.in_parameter(row.loss, k.symbol)) for k in joint.links
        }
        if calculus.penalty:
            values["p(θ)"] = calculus.penalty.value
        plain = exposition.notation.plain
        return {label: (plain(row.without_residual(value)),) for label, value in values.items()}

    def heading(label: str | Expr) -> Prose:
        return (
            (Name(label),)
            if isinstance(label, str)
            else (Name("∂ℓ/∂"), first.notation.plain(label))
        )

    columns = column(first), column(second)
    fitted = dict.fromkeys(k.symbol for each in (first, second) for k in each.calculus.joint.links)
    order = ("h = g(z)", "ℓ", "∂ℓ/∂h", "g′(z)", "∂ℓ/∂z", "∂²ℓ/∂z²", *fitted, "p(θ)")
    rows = (
        (heading(label), *(cells.get(label, ("none",)) for cells in columns))
        for label in order
        if any(label in cells for cells in columns)
    )
    return Table(("", first.calculus.model.title, second.calculus.model.title), tuple(rows))
