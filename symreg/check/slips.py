"""Tries to undo each common mistake."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, product

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.tidy import tidy
from symreg.check.axes import Axis, axes_of
from symreg.check.claims import Claim
from symreg.check.judge import judge
from symreg.model import functions as fn
from symreg.model.symbols import Column, by_role, m, theta, varies
from symreg.model.trees import is_undefined, nodes, size, substitute
from symreg.prover.intervals import value_at
from symreg.prover.proof import RIGHT
from symreg.prover.region import is_branch
from symreg.steps.expansion import feature
from symreg.steps.notation import Notation
from symreg.steps.terms import Partial, Prose, prose

Repairs = Iterator[tuple[Expr, Prose]]  # each with the slip that it undoes

MAX_JUDGED = 3  # repairs that pass the quick test


def likely_slip(claim: Claim, n: Notation) -> Prose | None:
    repaired = ((replace(claim, value=value), slip) for value, slip in _repairs(claim, n))
    likely = (each for each in chain(_other_subjects(claim, n), repaired) if _agrees(each[0]))
    for other, slip in islice(likely, MAX_JUDGED):
        if judge(other).outcome.status in RIGHT:
            return slip
    return None


def _agrees(claim: Claim) -> bool:
    """A quick test, at a few points."""
    value = claim.written_out(claim.value)
    points = claim.scope.points(by_role(claim.truth, value), 8)
    pairs = ((value_at(value, point), value_at(claim.truth, point)) for point in points)
    return all(math.isclose(a, b, rel_tol=1e-9) for a, b in pairs if math.isfinite(b))


def _other_subjects(claim: Claim, n: Notation) -> Iterator[tuple[Claim, Prose]]:
    """The same formula, as a derivative on the other side of a link or in something else."""
    subject, known = claim.subject, axes_of(n)
    scales = product(*([a for a in known if a.symbol == own.symbol] for own in subject.axes))
    fitted = {axis.symbol for axis in known if axis.block and subject.is_row}
    others = ((axis,) * len(subject.axes) for axis in known if axis.symbol in fitted)
    for axes in dict.fromkeys(chain(scales, others)):
        if axes == subject.axes or len(set(axes)) > len({axis.symbol for axis in axes}):
            continue
        other = replace(claim, subject=replace(subject, axes=axes))
        wrt = ",".join(dict.fromkeys(axis.option for axis in axes))
        quoted = f'"{wrt}"' if "(" in wrt else wrt
        slip = f"yours is right with --wrt {quoted}."
        if not subject.is_row and any(axis.has_features for axis in subject.axes):
            slip = f"yours has the derivative in {wrt}."
        yield other, (*_link_slips(subject.axes, axes, n), slip)


def _link_slips(asked: tuple[Axis, ...], found: tuple[Axis, ...], n: Notation) -> Prose:
    for own, other in zip(asked, found, strict=True):
        if own.symbol == other.symbol and own != other:
            score = own if own.link else other
            factor = Partial(n.plain(own.symbol), score.name, score.pace), n.plain(score.pace)
            fault = "is missing" if own.link else "does not belong in it"
            return prose(f"the link's factor {{}} $=$ {{}} {fault}; ", *factor)
    return ()


def _repairs(claim: Claim, n: Notation) -> Repairs:
    """The claim with each common slip undone, the most likely first."""
    row, claimed, z = claim.calculus.row, claim.value, claim.calculus.row.symbols.z
    in_z, h, axis = row.scope.written_out, row.symbols.h, claim.subject.axes[-1]
    yield -claimed, prose("the sign is flipped.")
    if claim.has_penalty:
        yield from repairs_of_the_penalty(claimed, claim.penalty_share, n)
    if not claim.subject.is_row:
        inner = Partial(axis.name, n.plain(theta), feature)
        yield from repairs_of_the_mean(claimed, inner, n)
    if axis.link:
        yield from _repairs_of_the_link(claim, axis, n)
    if axis.symbol == z and row.link_slope != 1:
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
    yield from sign_flips(claimed, n)
    moving = (node for node in nodes(row.model.row_loss) if node.has(axis.symbol))
    for part in sorted(moving, key=size)[1:12]:
        slope = row.tidy(derivative(part, axis.symbol))
        slip = "the chain-rule factor {}, the derivative of {}, is missing."
        yield claimed * slope, prose(slip, n.plain(slope), n.plain(part))
    if claimed.has(z) and not claimed.has(h) and row.model.hypothesis != z:
        yield substitute(claimed, {z: h}), prose("it has the score $z$ in place of $h = g(z)$.")
    gap = min((row.tidy(claim.shown - claimed), row.tidy(in_z(claim.shown - claimed))), key=size)
    if not is_undefined(gap) and not gap.has(fn.Branch) and size(gap) <= size(claim.shown):
        yield claimed + gap, prose("a term is missing: add {}.", n.plain(gap))


def _repairs_of_the_link(claim: Claim, axis: Axis, n: Notation) -> Repairs:
    joint, subject = claim.calculus.joint, claim.subject
    if subject.axes == (axis, axis):
        bend = axis.pace * derivative(axis.pace, axis.symbol)
        term = joint.tidy(joint.in_parameter(joint.row.loss, axis.symbol), bend) * subject.factor
        name, shown = n.plain(axis.symbol), n.plain(joint.row.without_residual(term))
        slip = "the link's factor depends on {} too, so the product rule adds {}."
        yield claim.value + term, prose(slip, name, shown)
    missing = prose("the link's factor {} is missing.", n.plain(axis.pace))
    data = claim.value - claim.penalty_share
    yield data * axis.pace + claim.penalty_share, missing
    yield -claim.value * axis.pace, missing + prose(" The sign is flipped too.")


def sign_flips(claimed: Expr, n: Notation) -> Repairs:
    tests = nodes(*(node.as_branch().args[0] for node in nodes(claimed) if is_branch(node)))
    sums = [
        node for node in nodes(claimed) if node.is_Add and node not in tests and -node not in tests
    ]
    for total in reversed(sums[-12:]):
        for term in total.args:
            flipped = claimed.xreplace({total: total - 2 * term})
            yield flipped, prose("the sign of the term {} is flipped.", n.plain(term))


def repairs_of_the_mean(claimed: Expr, inner: Partial, n: Notation) -> Repairs:
    """`inner` is the score's slope in the coefficient."""
    yield claimed / m, prose("the factor $1/m$ is missing.")
    own = sum(t for t in sp.Add.make_args(claimed) if not t.has(*n.row_symbols))
    yield (claimed - own) / m + own, prose("the sum over rows lacks its factor $1/m$.")
    missing = prose("the factor {} $=$ {} is missing.", n.plain(feature), inner)
    yield (claimed - own) * feature + own, missing


def repairs_of_the_penalty(claimed: Expr, right: Expr, n: Notation) -> Repairs:
    yield claimed + right, prose("the penalty's share, {}, is missing.", n.plain(right))
    own = sp.Add(*(term for term in sp.Add.make_args(claimed) if term.has(theta)))
    if own != 0:
        slip = "the penalty's share is {}, and not {}."
        yield claimed - own + right, prose(slip, n.plain(right), n.plain(own))


def _constant_ratios(claim: Claim) -> Iterator[Expr]:
    if claim.shown == 0:
        return
    ratios = [tidy(claim.written_out(claim.value / claim.shown), claim.scope)]
    measured = value_at(ratios[0], next(claim.scope.points(by_role(ratios[0]))))
    ratios += [sp.Rational(measured).limit_denominator(1000)] if math.isfinite(measured) else []
    for ratio in ratios:
        if (
            ratio not in (0, 1)
            and not varies(ratio)
            and not ratio.has(Column, fn.Branch, sp.nan, sp.zoo)
        ):
            yield ratio
