"""The steps about shape: kinks and subgradients, convexity, and the proximal step."""

from collections.abc import Iterator
from itertools import pairwise

import sympy as sp
from sympy import Expr

from symreg.calculus import shape
from symreg.calculus.notation import Notation, equation
from symreg.calculus.penalty import PenaltyCalculus, Piece, step, target
from symreg.calculus.proof import Status
from symreg.calculus.row import RowCalculus
from symreg.calculus.terms import Cases, Equation, Name, Prose, Step, Term, Times, plus, prose
from symreg.calculus.tidy import tidy
from symreg.model import functions as fn
from symreg.model.functions import theta


def kink_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    lines = [
        equation(
            Name("ℓ′(z⁺) − ℓ′(z⁻)"),
            n.plain(tidy(kink.jump, row.scope)),
            note=prose("at $z =$ {}", n.plain(kink.location)),
        )
        for kink in row.kinks
        if kink.location is not None and kink.continuous and kink.jump is not sp.nan
    ]
    if lines:
        reason = "The slope jumps here; any value between its two sides stands in for it."
        yield n.claim("Kinks", prose(reason), *lines)


def convexity_step(
    row: RowCalculus, penalty: PenaltyCalculus | None, letter: str, n: Notation
) -> Iterator[Step]:
    verdicts = [("loss", row.convexity)]
    verdicts += [("penalty", penalty.convexity)] if penalty else []
    if all(verdict.verdict == "proved" for _, verdict in verdicts):
        reason = "No curvature is negative"
        reason += " and no slope jumps down" if row.kinks or (penalty and penalty.kinks) else ""
        reason += ", so $J$ is convex"
        narrow = any(verdict.at_defaults for _, verdict in verdicts)
        reason += " at the parameters' defaults." if narrow else ": every local minimum is global."
        curvature = n.short(n.plain(row.hessian), "ℓ″")
        named = (curvature,) if isinstance(curvature, Name) else (Name("ℓ″"), curvature)
        yield Step(
            "Convexity",
            prose(reason),
            (
                Equation((*named, Name("0")), "=≥"[len(named) == 1], last_relation="≥"),
                Equation((Name("vᵀ∇²J v"), Name("0")), "≥", prose("for every $v$")),
            ),
            Status.PROVED,
        )
    for part, verdict in verdicts:
        if verdict.point is not None:
            where = prose("at ") + n.at(verdict.point)
            name = "ℓ" if part == "loss" else letter
            line = Equation((Name(f"{name}″"), Name("−∞")), "=", where)
            cause = "Its slope falls, or its value jumps, at one point"
            if verdict.curvature is not None:
                value = Name(f"{verdict.curvature:.6g}".replace("-", "−"))
                line = Equation((Name(f"{name}″"), value, Name("0")), "=", where, "<")
                cause = "Its curvature is negative here"
            reason = f"{cause}, so $J$ may have minima that are only local."
            yield Step(f"The {part} is not convex", prose(reason), (line,), Status.CHECKED)


def describe_convexity(verdict: shape.Convexity, n: Notation) -> Prose:
    if verdict.point is not None:
        return prose("no: refuted at ") + n.at(verdict.point)
    if verdict.verdict == "unknown":
        return prose("unknown: neither a proof nor a counterexample was found")
    return prose("yes, proved" + " at the parameters' defaults" * verdict.at_defaults)


def describe_kinks(kinks: list[shape.Joint], variable: Expr, n: Notation) -> Prose:
    places = list(dict.fromkeys(kink.location for kink in kinks))
    if None in places:
        return prose("possibly, at places that have no closed form")
    terms = [term for place in places for term in (n.plain(variable), n.plain(place))]
    return prose(", ".join("{} $=$ {}" for _ in places) or "none", *terms)


def proximal_steps(penalty: PenaltyCalculus, letter: str, n: Notation) -> Iterator[Step]:
    v, t = n.names[target], n.names[step]
    for kink in penalty.kinks:
        if slopes := penalty.one_sided_slopes(kink.location):
            left, right = (n.plain(tidy(slope, penalty.scope)) for slope in slopes)
            yield n.claim(
                "Subgradient",
                prose(
                    "There is no derivative at $θ =$ {}: any slope between the two sides will do.",
                    n.plain(kink.location),
                ),
                Equation(
                    (left, Times((Name(f"∂{letter}"), n.plain(kink.location)), called=True), right),
                    "≤",
                    last_relation="≤",
                    holds_always=False,
                ),
                because=[(slopes[1] - slopes[0], kink.jump)],
            )
    yield n.define(
        "Proximal step",
        prose(
            f"Step along the loss alone to ${v}$, then weigh nearness to ${v}$ against the penalty."
        ),
        equation(Name(v), Name(f"θⱼ − {t} · ∂J₀/∂θⱼ"), note=prose(f"with the rate ${t}$")),
        equation(Name("θⱼ"), Name(f"prox({v})"), _minimizer(penalty, letter, n), relation=":="),
    )
    if penalty.pieces is None:
        yield n.define(
            "Optimality condition",
            prose("It has no closed solution here, so the generated code solves it numerically."),
            equation(
                plus(
                    n.plain((theta - target) / step),
                    n.short(n.plain(penalty.gradient), f"{letter}′(θ)"),
                ),
                Name("0"),
            ),
        )
        return
    yield _branch_solutions(penalty.pieces, letter, n)
    if len(penalty.pieces) > 1:
        yield _closed_form(penalty, penalty.pieces, n)


def _minimizer(penalty: PenaltyCalculus, letter: str, n: Notation) -> Term:
    distance = n.plain((theta - target) ** 2 / (2 * step))
    return Times(
        (Name("argmin_θ"), plus(distance, n.short(n.plain(penalty.value), f"{letter}(θ)")))
    )


def _between(low: Expr | None, name: Expr, high: Expr | None, n: Notation, sign: str) -> Prose:
    if low is None or high is None:
        end, relation = (high, sign) if low is None else (low, {"<": ">", "≤": "≥"}[sign])
        return () if end is None else prose(f"{{}} ${relation}$ {{}}", n.plain(name), n.plain(end))
    return prose(f"{{}} ${sign}$ {{}} ${sign}$ {{}}", n.plain(low), n.plain(name), n.plain(high))


def _branch_solutions(pieces: list[Piece], letter: str, n: Notation) -> Step:
    v, t = n.names[target], n.names[step]
    lines = [
        equation(
            Name("θ"), n.plain(piece.solution), note=_between(piece.low, theta, piece.high, n, "<")
        )
        for piece in pieces
    ]
    each = " on each branch" * (len(pieces) > 1)
    return n.claim(
        "Solve" + (each or " for the minimum"),
        prose(f"Set the slope to zero: $θ − {v} + {t} {letter}′(θ) = 0${each}."),
        *lines,
        because=[(piece.target_at(piece.solution), target) for piece in pieces],
    )


def _closed_form(penalty: PenaltyCalculus, pieces: list[Piece], n: Notation) -> Step:
    def edge(piece: Piece, end: Expr | None) -> Expr | None:
        return None if end is None else tidy(piece.target_at(end), penalty.scope)

    rows: list[tuple[Term, Prose]] = []
    meets = []
    for piece, following in pairwise([*pieces, None]):
        assert piece is not None
        low, high = edge(piece, piece.low), edge(piece, piece.high)
        rows.append((n.plain(piece.solution), _between(low, target, high, n, "<")))
        meets += [(fn.substitute(piece.solution, {target: high}), piece.high)] if following else []
        if following and any(kink.location == piece.high for kink in penalty.kinks):
            stuck = _between(high, target, edge(following, following.low), n, "≤")
            rows.append((n.plain(piece.high), stuck))
    soft = len(pieces) == 2 and pieces[0].high == 0 and pieces[0].slope == -pieces[1].slope
    reason = "Each solution holds while it stays on its branch; between them, $θ$ sits at the kink."
    if penalty.convexity.verdict != "proved":
        reason = "For a small enough rate. For a larger one, the code keeps the best branch."
    return n.claim(
        "Soft thresholding" if soft else "The proximal step in closed form",
        prose(reason),
        equation(Name(f"prox({n.names[target]})"), Cases(tuple(rows))),
        because=meets,
    )
