"""The steps that minimize with a penalty that gradient descent cannot handle."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import sympy as sp
from sympy import Expr

from symreg.calculus.joints import Kind
from symreg.calculus.penalty import PenaltyCalculus, Piece, between, step, target
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE, POSITIVE, ZERO, Condition, Signs
from symreg.model.symbols import symbols_in, theta
from symreg.model.trees import substitute
from symreg.prover import proof
from symreg.prover.cases import Clause, without_implied
from symreg.prover.fuel import attempt
from symreg.prover.proof import UNKNOWN, Outcome, weakest
from symreg.prover.region import Region
from symreg.steps.document import Step
from symreg.steps.notation import Notation
from symreg.steps.shape_steps import slopes_test
from symreg.steps.terms import Cases, Equation, Implicit, Name, Term, Times, equation, plus, prose


def proximal_steps(penalty: PenaltyCalculus, n: Notation) -> Iterator[Step]:
    v, t, letter = n.names[target], n.names[step], n.penalty_letter
    yield from _subgradient_steps(penalty, n)
    own = n.coefficient()
    cost = plus(n.plain((theta - target) ** 2 / (2 * step)), n.short(penalty.value, f"{letter}(θ)"))
    yield n.define(
        "Proximal step",
        prose(
            f"Step along the loss alone to ${v}$, then weigh nearness to ${v}$ against the penalty."
        ),
        equation(Name(v), Name(f"{own} − {t} · ∂J₀/∂{own}"), note=prose(f"with the rate ${t}$")),
        equation(Name(own), Name(f"prox({v})"), Times((Name("argmin_θ"), cost)), relation=":="),
    )
    if penalty.pieces is None:
        slope = plus(n.plain((theta - target) / step), n.short(penalty.gradient, f"{letter}′(θ)"))
        yield n.define(
            "Optimality condition",
            prose("No closed solution was found, so the generated code searches for the minimum."),
            equation(slope, Name("0"), note=prose("at a smooth minimum")),
        )
        return
    yield _branch_solutions(penalty, penalty.pieces, n)
    if len(penalty.pieces) > 1 and not penalty.shape.may_have(Kind.CONCAVE_KINK):
        yield _closed_form(penalty, penalty.pieces, n)


def _subgradient_steps(penalty: PenaltyCalculus, n: Notation) -> Iterator[Step]:
    def is_end(left: Expr, right: Expr, value: Expr, signs: Signs) -> Condition:
        end = {NONNEGATIVE: left, NONPOSITIVE: right}.get(signs, sp.nan)
        return Condition(end - value, ZERO)

    for joint in penalty.shape.joints:
        lines = []
        name = f"∂{n.penalty_letter}"
        for case in joint.cases:
            if (
                case.behavior.kind is Kind.KINK
                and case.behavior.slopes
                and case.example is not None
            ):
                left, right = (n.plain(penalty.tidy(slope)) for slope in case.behavior.slopes)
                slopes = Implicit(
                    name, slopes_test(penalty.shape, is_end), (theta, n.plain(joint.place))
                )
                when = without_implied(joint.exists + case.when, penalty.scope)
                lines.append(Equation((left, slopes, right), ("≤", "≤"), n.when(when)))
        if lines:
            reason = "There is no derivative at $θ =$ {}: any slope between the two sides will do."
            yield n.claim("Subgradient", prose(reason, n.plain(joint.place)), *lines)


def _solves(penalty: PenaltyCalculus, value: Expr, signs: Signs, given: Clause) -> Outcome:
    """Whether the value gives back the theta whose target it is."""
    undone = substitute(value, {target: theta + step * penalty.gradient})
    return proof.equal(undone, theta, penalty.scope, given) if signs == ZERO else UNKNOWN


def _branch_solutions(penalty: PenaltyCalculus, pieces: list[Piece], n: Notation) -> Step:
    v, t = n.names[target], n.names[step]
    rows = tuple((n.plain(p.solution), n.when(between(p.low, theta, p.high))) for p in pieces)
    each = " on each branch" * (len(pieces) > 1)
    reason = f"Set the slope to zero: $θ − {v} + {t} {n.penalty_letter}′(θ) = 0${each}."
    reason += " The code keeps the best of these." * penalty.shape.may_have(Kind.CONCAVE_KINK)
    solution = Cases(rows, is_open=True) if each else rows[0][0]
    line = equation(Implicit("θ", partial(_solves, penalty)), solution)
    return n.claim("Solve" + (each or " for the minimum"), prose(reason), line)


def _minimizes(penalty: PenaltyCalculus, value: Expr, signs: Signs, given: Clause) -> Outcome:
    """Whether the proximal step's cost is strictly convex, and level at the value."""
    if signs != ZERO or penalty.pieces is None:
        return UNKNOWN
    scope, balance = penalty.scope, (target - value) / step
    stiffnesses = dict.fromkeys(piece.stiffness for piece in penalty.pieces)
    found = [proof.true(Condition(each, POSITIVE), scope, given) for each in stiffnesses]
    if target in symbols_in(value):
        slope = substitute(penalty.gradient, {theta: value})
        return weakest([*found, proof.equal(slope, balance, scope, given)])
    at_kink = (Condition(theta - value, ZERO), *given)
    for side in (0, 1):

        def encloses(left: Expr, right: Expr, slope: Expr, _: Signs, side: int = side) -> Condition:
            return Condition((slope - left, right - slope)[side], NONNEGATIVE)

        found.append(slopes_test(penalty.shape, encloses)(balance, signs, at_kink))
    return weakest(found)


def _closed_form(penalty: PenaltyCalculus, pieces: list[Piece], n: Notation) -> Step:
    def edge(piece: Piece, end: Expr | None) -> Term | None:
        return None if end is None else n.plain(penalty.tidy(piece.target_at(end)))

    def stretch(low: Term | None, high: Term | None, first: str, last: str) -> tuple[Equation]:
        v = n.plain(target)
        if low is not None and high is not None:
            return (Equation((low, v, high), (first, last)),)
        bound, relation = (high, last) if low is None else (low, {"<": ">", "≤": "≥"}[first])
        return (Equation((v, bound or v), (relation,)),)

    rows: list[tuple[Term, tuple[Equation, ...]]] = []
    for piece, following in pairwise([*pieces, pieces[-1]]):
        is_kink = piece.high is not None and not proof.equal(
            piece.slope_at(piece.high), following.slope_at(piece.high), penalty.scope
        )
        low, high = edge(piece, piece.low), edge(piece, piece.high)
        rows.append((n.plain(piece.solution), stretch(low, high, "<", "<" if is_kink else "≤")))
        if is_kink:
            rows.append((n.plain(piece.high), stretch(high, edge(following, piece.high), "≤", "≤")))
    soft = len(pieces) == 2 and pieces[0].high == 0 and pieces[0].slope == -pieces[1].slope
    reason = "Each solution holds while it stays on its branch; between them, $θ$ sits at the kink."
    if small_rate := _rate_limits(penalty, pieces):
        reason = "This needs a small enough rate. For a larger one, the code keeps the best branch."
    prox = Implicit(f"prox({n.names[target]})", partial(_minimizes, penalty))
    return n.claim(
        "Soft thresholding" if soft else "The proximal step in closed form",
        prose(reason),
        equation(prox, Cases(tuple(rows)), when=n.when(small_rate)),
    )


def _rate_limits(penalty: PenaltyCalculus, pieces: list[Piece]) -> Clause:
    """What keeps the cost of the proximal step convex."""
    region = Region(penalty.scope)
    needed = dict.fromkeys(Condition(piece.stiffness, POSITIVE) for piece in pieces)
    simple = (attempt(partial(region.simplified, each), each) for each in needed)
    return without_implied(tuple(simple), penalty.scope)
