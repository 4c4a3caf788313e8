"""Convexity in the scores: vᵀ(∇²ℓ)v as a sum of squares, or a chord that the loss rises above."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.chords import Chord, bulging_chord
from symreg.calculus.classes.indices import factors_with
from symreg.calculus.classes.parts import Parts
from symreg.calculus.classes.row import ClassRow, diagonal_and_cross, y_j
from symreg.model.conditions import NONNEGATIVE, Condition
from symreg.model.indexed import (
    TRUE,
    Holder,
    Total,
    entry,
    free_indices,
    moved,
    relabeled,
    total,
)
from symreg.model.symbols import constant, varies
from symreg.model.trees import is_undefined, substitute
from symreg.prover import algebra
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.proof import Status

v_j, MEAN = entry("v", "j"), constant("_mean")


@dataclass(frozen=True)
class Squares:
    """vᵀ(∇²ℓ)v for the loss or for a term of it."""

    plain: Expr  # as the Hessian gives it
    centred: Expr  # with no term that can be negative
    mean: Expr | None = None  # what MEAN stands for there

    @property
    def completed(self) -> Expr:
        return (
            self.centred
            if self.mean is None
            else relabeled(self.centred.xreplace({MEAN: self.mean}))
        )


@dataclass(frozen=True)
class ClassConvexity:
    status: Status
    given: Clause = ()  # the parameters' defaults, if the verdict is for them alone
    squares: tuple[Squares, ...] = ()
    chord: Chord | None = None


def convexity_of(parts: Parts, at_defaults: Parts) -> ClassConvexity:
    """A proof over the parameters' ranges or, failing that, the verdict at their defaults."""
    row, defaults = parts.row, at_defaults.given
    if (chord := bulging_chord(row, is_thorough=False)) is not None:
        return ClassConvexity(Status.REFUTED, defaults, chord=chord)
    whole = [list(_forms(row, row.hessian))]
    if found := _proof(parts, whole):
        return ClassConvexity(Status.PROVED, (), found)
    if (chord := bulging_chord(row, is_thorough=True)) is not None:
        return ClassConvexity(Status.REFUTED, defaults, chord=chord)
    terms = [term for term in _terms(row.loss) if varies(term)]
    hessians = (row.hessian_of(row.gradient_of(term)) for term in terms * (len(terms) > 1))
    termwise = [list(_forms(row, hessian)) for hessian in hessians]
    for own in dict.fromkeys((parts, at_defaults)):
        if found := _proof(own, whole) or _proof(own, termwise):
            return ClassConvexity(Status.PROVED, own.given, found)
    return ClassConvexity(Status.UNKNOWN, defaults)


def _terms(loss: Expr) -> Iterator[Expr]:
    for term in sp.Add.make_args(loss):
        constant, rest = term.as_independent(Total, as_Add=False)
        if isinstance(rest, Total):
            yield from (constant * total(t, rest.index) for t in sp.Add.make_args(rest.term))
        else:
            yield from (constant * t for t in sp.Add.make_args(rest))


def _proof(parts: Parts, choices: list[list[Squares]]) -> tuple[Squares, ...]:
    """One form for each term, if each has one that is never negative."""
    row, chosen = parts.row, []
    for forms in choices:
        good = (
            f
            for f in forms
            if row.anywhere.proves(Condition(f.completed, NONNEGATIVE), parts.given)
        )
        if (form := next(good, None)) is None:
            return ()
        chosen.append(form)
    claimed = sp.Add(*(form.completed for form in chosen))
    is_right = bool(chosen) and row.anywhere.proves_equal(claimed, quadratic_form(row), parts.given)
    return tuple(chosen) if is_right and parts.bends_up else ()


def quadratic_form(row: ClassRow) -> Expr:
    """vᵀ(∇²ℓ)v is the second derivative along v."""
    return row.toward(row.toward(row.loss, v_j), v_j)


def _forms(row: ClassRow, hessian: Expr) -> Iterator[Squares]:
    """Guesses, for a Hessian that is a diagonal plus one product. The prover has the last word."""
    diagonal, cross = diagonal_and_cross(hessian)
    yield from _completed(row, row.tidy(diagonal), cross, v_j, sp.S.One)
    if cross.has(y_j):  # the loss may depend only on each score's distance from the true class's
        diagonal, cross = (substitute(x, {y_j: 0, entry("y", "k"): 0}) for x in (diagonal, cross))
        if not is_undefined(diagonal + cross):
            yield from _completed(row, row.tidy(diagonal), cross, v_j - entry("v", TRUE), 1 - y_j)


def _completed(
    row: ClassRow, diagonal: Expr, cross: Expr, u: Expr, mask: Expr
) -> Iterator[Squares]:
    """Σ d u² + c (Σ a u)² is Σ d (u - μ a/d)² + (c + 1/T)(Σ a u)², where T = Σ a²/d."""

    def summed(term: Expr) -> Expr:
        own, common = factors_with("j", term)
        return relabeled(common * total(moved(mask * own, {"j": "k"}), "k"))

    squares = summed(diagonal * u**2)
    if row.tidy(cross) == 0:
        yield Squares(squares, squares)
        return
    if (found := rank_one(row, cross)) is None:
        return
    scale, a = found
    plain = squares + scale * summed(a * u) ** 2
    yield Squares(plain, plain)
    if diagonal != 0:
        own, common = factors_with("j", diagonal)
        ratio = row.tidy(a / own)
        weight = row.worked_out(summed(row.tidy(a * ratio)))
        mean = summed(a * u) / weight
        rest = row.tidy(scale + common / weight)
        if row.anywhere.proves_equal(rest, sp.S.Zero):
            rest = sp.S.Zero
        around = summed(diagonal * (u - ratio * MEAN) ** 2)
        yield Squares(plain, around + rest * summed(a * u) ** 2, mean)


def rank_one(row: ClassRow, matrix: Expr) -> tuple[Expr, Expr] | None:
    """The c and aⱼ for which the entry (j, k) is c·aⱼ·aₖ."""
    holder = Holder()
    held = holder.held(matrix)
    _, monomial = algebra.split(attempt(lambda: algebra.factored(held), held))
    own = (item for item in monomial if "j" in free_indices(sp.Tuple(*item[0])))
    vector = holder.released(algebra.join(1, own))
    scale = row.tidy(matrix / vector / moved(vector, {"j": "k"}))
    return None if free_indices(scale) & {"j", "k"} else (scale, vector)
