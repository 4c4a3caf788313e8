"""Decides whether two models have the same slope in a class's score. One may have no classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.classes.row import ClassRow, h_j, y_j, z_j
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


@dataclass(frozen=True)
class _Slope:
    """In index notation, whether or not its model has classes."""

    value: Expr
    hypothesis: Expr

    @classmethod
    def of(cls, side: Side) -> _Slope:
        if isinstance(side, ClassCalculus):
            return cls(side.row.gradient, side.row.hypothesis)
        return cls(
            indexed(side.row.without_residual(in_terms_of_h(side.row))),
            indexed(side.model.hypothesis),
        )

    @property
    def in_z(self) -> Expr:
        return with_vector(self.value, "h", self.hypothesis)

    @property
    def in_h(self) -> Expr | None:
        renamed = with_vector(self.value, "z", h_j)
        return renamed if self.hypothesis == z_j or renamed == self.value else None


def match_losses(one: Side, other: Side, shared: Scope) -> tuple[Match, str, Callable[[], Step]]:
    """The comparison that decides, why the slopes coincide if they do, and how they may differ."""
    rows = [side.row for side in (one, other) if isinstance(side, ClassCalculus)]
    limits = _range_of_h(one).joined_with(_range_of_h(other))
    scope = shared.given({entry("h", index): limits for index in INDICES})
    first, second = _Slope.of(one), _Slope.of(other)
    is_alike = first.hypothesis == second.hypothesis
    if is_alike:
        prover = replace(rows[0].prover, scope=scope)
        match = _match(prover, first.value, second.value, "h" if first.value.has(h_j) else "z")
    else:
        prover, match = _match_apart(first, second, rows, scope)
    reason = "Written out in $z$, both give the same slope."
    if match.terms == "h":
        reason = "Both give the same slope in terms of $h$."
        if prover.proves_equal(match.slopes[0], h_j - y_j):
            reason = "Both links are canonical: each slope is $h − y$."
        reason += " Only $h$ differs." * (not is_alike)
    n = ClassNotation(rows[0].model, scope, prover=prover)
    return match, reason, partial(_difference_step, match, n)


def _match(prover: ClassProver, first: Expr, second: Expr, terms: str) -> Match:
    return Match((first, second), prover.scope, prover.equal(first, second), terms, prover)


def _match_apart(
    first: _Slope, second: _Slope, rows: list[ClassRow], scope: Scope
) -> tuple[ClassProver, Match]:
    """With two hypotheses, the slopes may be the same function of z, or the same for any h."""
    any_h = ClassProver(scope, h_j)
    domain = tuple(r.map(row.anywhere.written_out) for row in rows for r in row.prover.domain)
    in_z = _match(replace(any_h, domain=domain), first.in_z, second.in_z, "z")
    if first.in_h is None or second.in_h is None:
        return any_h, in_z
    in_h = _match(any_h, first.in_h, second.in_h, "h")
    # Two models with classes may agree on every h that adds up to 1.
    if not in_h.outcome and len(rows) == 2 and rows[0].anywhere.proves_equal(*in_h.slopes):
        in_h = replace(in_h, outcome=UNKNOWN)
    decides = in_h.outcome.status in RIGHT or in_z.outcome.status is Status.REFUTED
    return any_h, in_h if decides else in_z


def _range_of_h(side: Side) -> Range:
    return scope_of(side).ranges[side.model.symbols.h if isinstance(side, Calculus) else h_j]


def _difference_step(match: Match, n: ClassNotation) -> Step:
    (first, second), point = match.slopes, match.outcome.witness
    assert point is not None
    gap = n.prover.number_at(second - first, point)
    said = prose(", $ℓ₂′ − ℓ₁′ ≈$ {}.", Number.rounded(gap)) if gap else (", they differ.",)
    lines = (equation(Name(name, s), n.plain(s)) for name, s in (("ℓ₁′", first), ("ℓ₂′", second)))
    return n.claim("The gradients differ", ("At ", *n.witness(point), *said), *lines)
