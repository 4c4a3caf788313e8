"""Sets two derivations side by side, and decides whether their gradients coincide."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.row import RowCalculus
from symreg.calculus.tidy import tidy
from symreg.errors import InputError
from symreg.model import functions as fn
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
    def of(cls, first: Expr, second: Expr, scope: Scope) -> "_Match":
        return cls((first, second), scope, proof.equal(first, second, scope))


def compare(first: Exposition, second: Exposition) -> Comparison:
    one, other = first.calculus, second.calculus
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
    if status in RIGHT:
        if one.model.labels != other.model.labels:
            reason += " This is for the labels that both allow."
        given = {"premises": (loss.outcome, penalty.outcome), "rests_on": tuple(steps)}
        n, lifted = first.notation, first.lifted
        steps += [
            n.claim("The gradients coincide", prose(reason), lifted.gradient_equation, **given),
            n.claim(
                "So do the updates",
                prose("The update uses nothing but the gradient."),
                *lifted.update_equations,
                **given,
            ),
        ]
    verdict, heading = {
        Status.REFUTED: ("The gradients differ.", "How they differ"),
        Status.UNKNOWN: ("It is unknown whether the gradients coincide.", "What is known"),
    }.get(status, (f"The gradients and updates coincide in terms of {loss.terms}.", "Why"))
    title = f"{one.model.title} and {other.model.title}"
    document = Document(title, verdict, (Section(heading, tuple(steps)),), _table(first, second))
    return Comparison(document, status in RIGHT)


def _shared_scope(one: Scope, other: Scope) -> Scope:
    """The labels and parameters that both allow, with h not yet tied to the score."""
    ranges = {k: v for k, v in {**one.ranges, **other.ranges}.items() if not varies(k)}
    for name in (
        each for each in by_role(*one.ranges) if each in other.ranges and not varies(each)
    ):
        if (common := one.ranges[name].shared_with(other.ranges[name])) is None:
            raise InputError(
                f"{name} is in {one.ranges[name]} in one model and in {other.ranges[name]} in the "
                "other, so they cannot be compared. Give it one range with --range, or two names."
            )
        ranges[name] = common
    binary, samples = one.binary | other.binary, {}
    for name, values in {**other.samples, **one.samples}.items():
        allowed = (0.0, 1.0) if name in binary else ranges.get(name, Range())
        both = dict.fromkeys((*values, *other.samples.get(name, ())))
        if kept := tuple(value for value in both if value in allowed):
            samples[name] = kept
    return Scope(ranges, samples, {}, binary)


def _match_losses(one: RowCalculus, other: RowCalculus, shared: Scope) -> tuple[_Match, str]:
    """Compare the slopes as formulas in h, for any h that either model predicts; or else in z."""
    h, z = one.symbols.h, one.symbols.z
    in_z = replace(shared, domain=one.scope.domain + other.scope.domain)
    is_alike = one.model.hypothesis == other.model.hypothesis
    if is_alike:
        shares_h = replace(in_z, definitions=one.scope.definitions).given({h: one.scope.ranges[h]})
        written = _Match.of(one.gradient, other.gradient, shares_h)
    else:
        written = _Match.of(
            one.scope.written_out(one.gradient), other.scope.written_out(other.gradient), in_z
        )
    slopes = _in_h(one), _in_h(other)
    tied = [row for row, slope in zip((one, other), slopes, strict=True) if slope.has(z)]
    match = written
    if len(tied) < 2 and not is_alike:
        either = shared.given({h: one.scope.ranges[h].joined_with(other.scope.ranges[h])})
        tie = {h: tied[0].model.hypothesis} if tied else {}
        match = _Match.of(*slopes, replace(either, definitions=tie))
        if (
            tied
            and match.outcome.status in RIGHT
            and any(s.has(fn.Branch, fn.Branching) for s in slopes)
        ):
            match = replace(match, outcome=UNKNOWN)  # they may part where only one of them predicts
    if match.outcome.status in RIGHT and one.link_factor == other.link_factor == 1:
        reason = "Both links are canonical: $(∂ℓ/∂h)·g′ = h − y$ for each."
        return replace(match, terms="h"), reason + " Only $h$ differs." * (not is_alike)
    if written.outcome.status in RIGHT:
        return written, "Written out in $z$, both give the same $∂ℓ/∂z$."
    if match.outcome.status is Status.REFUTED and written.outcome.status is Status.UNKNOWN:
        match = written
    return replace(
        match, terms="h"
    ), "Both give the same $∂ℓ/∂z$ in terms of $h$; only $h$ itself may differ."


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
    one, other = f"{letter}₁′", f"{letter}₂′"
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
    def column(exposition: Exposition) -> dict[str, Prose]:
        calculus, row = exposition.calculus, exposition.calculus.row
        values = {"h = g(z)": calculus.model.hypothesis, "ℓ": row.loss}
        if row.loss.has(row.symbols.h):
            values |= {"∂ℓ/∂h": row.slope_in_h, "g′(z)": row.link_slope}
        values |= {"∂ℓ/∂z": row.gradient, "∂²ℓ/∂z²": row.hessian}
        if calculus.penalty:
            values["p(θ)"] = calculus.penalty.value
        plain = exposition.notation.plain
        return {label: (plain(row.without_residual(value)),) for label, value in values.items()}

    columns = column(first), column(second)
    order = ("h = g(z)", "ℓ", "∂ℓ/∂h", "g′(z)", "∂ℓ/∂z", "∂²ℓ/∂z²", "p(θ)")
    rows = (
        ((Name(label),), *(cells.get(label, ("none",)) for cells in columns))
        for label in order
        if any(label in cells for cells in columns)
    )
    return Table(("", first.calculus.model.title, second.calculus.model.title), tuple(rows))
