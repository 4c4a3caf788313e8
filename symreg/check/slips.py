"""Tries to undo each common mistake."""

import math
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.check.claims import Claim, Subject
from symreg.check.judge import judge
from symreg.model import functions as fn
from symreg.model.symbols import Column, by_role, m, theta, varies
from symreg.model.trees import is_undefined, nodes, size, substitute
from symreg.prover.intervals import value_at
from symreg.prover.proof import RIGHT
from symreg.prover.region import is_branch
from symreg.steps.expansion import feature
from symreg.steps.notation import Notation
from symreg.steps.terms import Prose, prose

MAX_JUDGED = 3  # repairs that pass the quick test


def likely_slip(claim: Claim, n: Notation) -> Prose | None:
    scope, judged = claim.scope, 0
    points = list(scope.points(by_role(claim.truth, scope.written_out(claim.value), feature), 8))
    truths = [value_at(claim.truth, point) for point in points]
    for repaired, slip in _repairs(claim, n):
        written = scope.written_out(repaired)
        pairs = (
            (value_at(written, p), t)
            for p, t in zip(points, truths, strict=True)
            if math.isfinite(t)
        )
        if all(math.isclose(a, b, rel_tol=1e-9) for a, b in pairs):
            if judge(replace(claim, value=repaired)).outcome.status in RIGHT:
                return slip
            if (judged := judged + 1) == MAX_JUDGED:
                break
    return None


def _repairs(claim: Claim, n: Notation) -> Iterator[tuple[Expr, Prose]]:
    """The claim with each common slip undone, the most likely first."""
    row, claimed, z = claim.calculus.row, claim.value, claim.calculus.row.symbols.z
    in_z, h = claim.scope.written_out, row.symbols.h
    yield -claimed, prose("the sign is flipped.")
    if len(claim.parts) > 1:
        yield from _repairs_of_the_penalty(claim, n)
    if claim.subject is not Subject.ROW:
        yield claimed / m, prose("the factor $1/m$ is missing.")
        own = sum(t for t in sp.Add.make_args(claimed) if not t.has(*row.symbols.all))
        yield (claimed - own) / m + own, prose("the sum over rows lacks its factor $1/m$.")
        yield (claimed - own) * feature + own, prose("the factor $xⱼ = ∂z/∂θⱼ$ is missing.")
    if row.link_slope != 1:
        link = n.plain(row.link_slope)
        missing = prose("the chain-rule factor $g′(z) =$ {} is missing.", link)
        yield claimed * row.link_slope, missing
        yield -claimed * row.link_slope, missing + prose(" The sign is flipped too.")
        yield (
            claimed / row.link_slope,
            prose("the chain-rule factor {} is there once too often.", link),
        )
    for ratio in _constant_ratios(claim):
        yield (
            claimed / ratio,
            prose("a constant factor: yours is {} times the right one.", n.plain(ratio)),
        )
    tests = nodes(*(node.as_branch().args[0] for node in nodes(claimed) if is_branch(node)))
    sums = [
        node for node in nodes(claimed) if node.is_Add and node not in tests and -node not in tests
    ]
    for total in reversed(sums[-12:]):
        for term in total.args:
            flipped = claimed.xreplace({total: total - 2 * term})
            yield flipped, prose("the sign of the term {} is flipped.", n.plain(term))
    for part in sorted((node for node in nodes(row.model.row_loss) if node.has(z)), key=size)[1:12]:
        inner = row.tidy(derivative(part, z))
        slip = "the chain-rule factor {}, the derivative of {}, is missing."
        yield claimed * inner, prose(slip, n.plain(inner), n.plain(part))
    if claimed.has(z) and not claimed.has(h) and row.model.hypothesis != z:
        yield substitute(claimed, {z: h}), prose("it has the score $z$ in place of $h = g(z)$.")
    gap = min((row.tidy(claim.shown - claimed), row.tidy(in_z(claim.shown - claimed))), key=size)
    if not is_undefined(gap) and not gap.has(fn.Branch) and size(gap) <= size(claim.shown):
        yield claimed + gap, prose("a term is missing: add {}.", n.plain(gap))


def _repairs_of_the_penalty(claim: Claim, n: Notation) -> Iterator[tuple[Expr, Prose]]:
    right = claim.parts[1].shown
    yield claim.value + right, prose("the penalty's share, {}, is missing.", n.plain(right))
    own = sp.Add(*(term for term in sp.Add.make_args(claim.value) if term.has(theta)))
    if own != 0:
        slip = "the penalty's share is {}, and not {}."
        yield claim.value - own + right, prose(slip, n.plain(right), n.plain(own))


def _constant_ratios(claim: Claim) -> Iterator[Expr]:
    if claim.shown == 0:
        return
    ratios = [claim.calculus.row.tidy(claim.scope.written_out(claim.value / claim.shown))]
    measured = value_at(ratios[0], next(claim.scope.points(by_role(ratios[0]))))
    ratios += [sp.Rational(measured).limit_denominator(1000)] if math.isfinite(measured) else []
    for ratio in ratios:
        if (
            ratio not in (0, 1)
            and not varies(ratio)
            and not ratio.has(Column, fn.Branch, sp.nan, sp.zoo)
        ):
            yield ratio
