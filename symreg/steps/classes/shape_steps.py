"""The steps about the shape of a loss over classes: shifts, and convexity."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symreg.calculus.classes.calculus import ClassCalculus, shift
from symreg.calculus.classes.chords import Chord
from symreg.calculus.classes.convexity import MEAN, quadratic_form
from symreg.prover.intervals import number_at
from symreg.prover.proof import Outcome
from symreg.steps.classes.notation import ClassNotation, over_classes
from symreg.steps.document import Step
from symreg.steps.meaning import Frame
from symreg.steps.shape_steps import not_negative, refutation_step
from symreg.steps.terms import Equation, Formula, Name, Number, Partial, equation, prose


def shift_steps(calculus: ClassCalculus, n: ClassNotation) -> Iterator[Step]:
    row, c = calculus.row, n.style.names[shift]
    if not calculus.is_shift_invariant:
        return
    reason = (
        f"Adding one number ${c}$ to every score changes nothing, so the slopes add up to $0$. "
    )
    if calculus.penalty:
        reason += "The intercepts can all move together; the solver makes their sum $0$."
    else:
        reason += "Only differences between the $θⱼ$ matter; the solver makes their sum $0$."
    slope = Partial("ℓ", "zₖ", row.direct(row.loss, "k"))
    yield n.claim(
        "Shift invariance",
        prose(reason),
        equation(Name(f"ℓ(z + {c})", row.shifted(row.loss, shift)), Name("ℓ(z)", row.loss)),
        equation(over_classes(slope), n.plain(0)),
    )


def convexity_steps(calculus: ClassCalculus, n: ClassNotation) -> Iterator[Step]:
    verdict, penalty = calculus.convexity, calculus.penalty
    if verdict.chord is not None:
        yield _chord_step(verdict.chord, n)
    if penalty and (refutation := penalty.shape.convexity.refutation) is not None:
        title = "The penalty is not convex"
        yield refutation_step(title, n.penalty_letter, penalty.shape, refutation, n)
    if not calculus.is_convex_at_defaults:
        return
    lines = _squares(calculus, n)
    is_variance = any(form.mean is not None for form in verdict.squares)
    reason = "In any direction $v$, the curvature is a weighted sum of squares"
    reason += " around a mean, as a variance is" * is_variance
    if all(form.completed == 0 for form in verdict.squares):
        reason = "Between its kinks the loss is flat"
    reason += ", and no slope jumps down" * (not calculus.is_smooth)
    reason += ", on a convex domain" * calculus.is_restricted
    premises, is_narrow = [Outcome(verdict.status)], bool(verdict.given)
    if penalty and not penalty.shape.convexity.is_proved:
        title, reason = "Convexity of the loss", reason + ". So the loss is convex"
    else:
        title, reason = "Convexity", reason + ". The scores are linear in $Θ$"
        if penalty:
            lines.append(not_negative(n.penalty_letter, penalty.shape, n))
            premises.append(Outcome(penalty.shape.convexity.status))
            reason += " and the penalty is convex"
            is_narrow = is_narrow or bool(penalty.shape.convexity.given)
        reason += ", so $J$ is convex" + ": every local minimum is global" * (not is_narrow)
    reason += " at the parameters' defaults." if is_narrow else "."
    yield n.claim(title, prose(reason), *lines, premises=tuple(premises))


def _squares(calculus: ClassCalculus, n: ClassNotation) -> list[Equation]:
    verdict = calculus.convexity
    plain, completed = (
        sp.Add(*(getattr(form, kind) for form in verdict.squares))
        for kind in ("plain", "completed")
    )
    means = {form.mean for form in verdict.squares if form.mean is not None}
    lines, frame, style = [], n.frame, n.style
    if len(means) == 1:
        (mean,) = means
        style = replace(style, names={**style.names, MEAN: n.free_letter("μν")})
        frame = replace(frame, scope=replace(frame.scope, definitions={MEAN: mean}))
        completed = sp.Add(*(form.centred for form in verdict.squares))
        lines.append(equation(Formula(MEAN, style), Formula(mean, style), frame=frame))
    sides = [Formula(value, style) for value in dict.fromkeys((plain, completed, sp.S.Zero))]
    relations = (*["="] * (len(sides) - 1), "≥" if completed != 0 else "=")
    form = Name("vᵀ(∇²ℓ)v", quadratic_form(calculus.row))
    return [Equation((form, *sides), relations, n.when(verdict.given), frame=frame), *lines]


def _chord_step(chord: Chord, n: ClassNotation) -> Step:
    number = Number.rounded(number_at(chord.bulge, chord.point))
    sides = Name("ℓ(z − v) − 2ℓ(z) + ℓ(z + v)", chord.bulge), number, n.plain(0)
    reason = (
        f"With $K = {chord.count}$ and the first class true, it lies above a chord, so $J$ may "
        "have minima that are only local."
    )
    line = Equation(sides, ("≈", "<"), n.point(chord.point), frame=Frame(n.scope))
    return n.claim("The loss is not convex", prose(reason), line)
