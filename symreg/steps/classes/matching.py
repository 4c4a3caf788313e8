"""Decides whether two models have the same slope in a class's score. One may have no classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.classes.row import h_j, y_j, z_j
from symreg.model.indexed import INDICES, entry, indexed, with_vector
from symreg.model.ranges import Range
from symreg.prover.classes import ClassProver
from symreg.prover.proof import RIGHT, UNKNOWN, Status
from symreg.prover.scope import Scope
from symreg.steps.classes.notation import ClassNotation
from symreg.steps.document import Step
from symreg.steps.matching import Match, in_terms_of_h
from symreg.steps.terms import Name, Number, equation, prose

Side = Calculus | ClassCalculus


def scope_of(side: Side) -> Scope:
    return side.row.anywhere if isinstance(side, Calculus) else side.row.scope


def match_losses(one: Side, other: Side, shared: Scope) -> tuple[Match, str, Callable[[], Step]]:
    """The comparison that decides, why the slopes coincide if they do, and how they may differ."""
    sides = one, other
    classed = [side for side in sides if isinstance(side, ClassCalculus)]
    row, hypotheses = classed[0].row, [indexed(side.model.hypothesis) for side in sides]
    limits = _range_of_h(one).joined_with(_range_of_h(other))
    scope = shared.given({entry("h", index): limits for index in INDICES})
    any_h = ClassProver(scope, h_j)

    def decided(prover: ClassProver, first: Expr, second: Expr, terms: str) -> Match:
        provers[terms] = prover
        return Match((first, second), prover.scope, prover.equal(first, second), terms)

    provers: dict[str, ClassProver] = {}
    slopes = list(map(_slope, sides))
    if hypotheses[0] == hypotheses[1]:
        match = decided(
            replace(row.prover, scope=scope), *slopes, "h" if slopes[0].has(h_j) else "z"
        )
    else:
        written = (with_vector(s, "h", g) for s, g in zip(slopes, hypotheses, strict=True))
        domain = tuple(
            r.map(side.row.anywhere.written_out) for side in classed for r in side.row.prover.domain
        )
        match = decided(replace(any_h, domain=domain), *written, "z")
        in_h = [
            with_vector(s, "z", h_j) if g == z_j else s
            for s, g in zip(slopes, hypotheses, strict=True)
        ]
        if all(with_vector(slope, "z", h_j) == slope for slope in in_h):
            found = decided(any_h, *in_h, "h")
            # Two models with classes may agree on every h that adds up to 1.
            if not found.outcome and len(classed) == 2 and row.anywhere.proves_equal(*in_h):
                found = replace(found, outcome=UNKNOWN)
            is_open = match.outcome.status is not Status.REFUTED
            match = match if is_open and found.outcome.status not in RIGHT else found
    reason = "Written out in $z$, both give the same slope."
    if match.terms == "h":
        reason = "Both give the same slope in terms of $h$."
        if provers["h"].proves_equal(match.slopes[0], h_j - y_j):
            reason = "Both links are canonical: each slope is $h − y$."
        reason += " Only $h$ differs." * (hypotheses[0] != hypotheses[1])
    prover = provers[match.terms]
    n = ClassNotation(row.model, prover.scope, prover=prover)
    return match, reason, partial(_difference_step, match, n)


def _slope(side: Side) -> Expr:
    return (
        indexed(side.row.without_residual(in_terms_of_h(side.row)))
        if isinstance(side, Calculus)
        else side.row.gradient
    )


def _range_of_h(side: Side) -> Range:
    return scope_of(side).ranges[side.model.symbols.h if isinstance(side, Calculus) else h_j]


def _difference_step(match: Match, n: ClassNotation) -> Step:
    (first, second), point = match.slopes, match.outcome.witness
    assert point is not None
    gap = n.prover.number_at(second - first, point)
    said = prose(", $ℓ₂′ − ℓ₁′ ≈$ {}.", Number.rounded(gap)) if gap else (", they differ.",)
    lines = (equation(Name(name, s), n.plain(s)) for name, s in (("ℓ₁′", first), ("ℓ₂′", second)))
    return n.claim("The gradients differ", ("At ", *n.witness(point), *said), *lines)
