"""The steps about shape: kinks, and convexity or the evidence against it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.joint_shape import scaled_score
from symreg.calculus.joints import Behavior, Kind, behavior_at
from symreg.calculus.shape import Refutation, Shape, reach
from symreg.calculus.tidy import tidy
from symreg.model.conditions import ZERO, Condition, Signs
from symreg.model.enclosures import Undefined
from symreg.model.symbols import m, symbols_in, theta
from symreg.prover import branches
from symreg.prover.cases import Clause, describe
from symreg.prover.fuel import OutOfReach
from symreg.prover.intervals import number_at
from symreg.prover.proof import PROVED, UNKNOWN, Outcome
from symreg.prover.region import Region, by_cases
from symreg.prover.witnesses import Witness
from symreg.steps.conditions import term_for
from symreg.steps.document import Step
from symreg.steps.expansion import DIRECTION, LOSS, PENALTY, along, direction
from symreg.steps.meaning import Frame
from symreg.steps.notation import Notation, is_long
from symreg.steps.objective_steps import ObjectiveSteps
from symreg.steps.terms import (
    Equation,
    Implicit,
    Name,
    Number,
    Partial,
    Sum,
    Term,
    Times,
    Transposed,
    equation,
    plus,
    prose,
    times,
)


def slopes_test(
    shape: Shape, claim: Callable[[Expr, Expr, Expr, Signs], Condition]
) -> Callable[[Expr, Signs, Clause], Outcome]:
    """A test of what `claim` makes of the slopes on both sides of the place that a line names."""

    def test(value: Expr, signs: Signs, given: Clause) -> Outcome:
        at, *rest = given
        place = shape.variable - at.value
        if at.signs != ZERO or shape.variable in symbols_in(place):
            return UNKNOWN

        def holds(case: Region) -> bool:
            behavior: Behavior = behavior_at(shape.function, shape.variable, place, case)
            return behavior.slopes is not None and case.holds(claim(*behavior.slopes, value, signs))

        try:
            region = shape.region().assuming(*rest)
            verdicts = [verdict for _, verdict in by_cases(region, holds)] if region else []
        except OutOfReach, Undefined:
            return UNKNOWN
        return PROVED if verdicts and all(verdicts) else UNKNOWN

    return test


def kink_steps(shape: Shape, n: Notation) -> Iterator[Step]:
    test = slopes_test(
        shape, lambda left, right, jump, signs: Condition(right - left - jump, signs)
    )
    lines = []
    for joint in shape.joints:
        jumps: dict[Expr, list[Clause]] = {}
        for case in joint.cases:
            if case.behavior.kind in (Kind.KINK, Kind.CONCAVE_KINK) and case.example is not None:
                assert case.behavior.slopes is not None
                left, right = case.behavior.slopes
                jumps.setdefault(tidy(right - left, shape.scope), []).append(case.when)
        for jump, chosen in jumps.items():
            others = [case.when for case in joint.cases if case.when not in chosen]
            for clause in describe(chosen, others, shape.scope, joint.exists):
                at = Equation((n.plain(shape.variable), n.plain(joint.place)), ("=",))
                when = at, *n.when(clause)
                lines.append(equation(Implicit("ℓ′(z⁺) − ℓ′(z⁻)", test), n.plain(jump), when=when))
    if lines:
        reason = "The slope jumps here; any value between its two sides stands in for it."
        yield n.claim("Kinks", prose(reason), *dict.fromkeys(lines))


def convexity_steps(lifted: ObjectiveSteps) -> Iterator[Step]:
    n, row, penalty = lifted.n, lifted.row, lifted.penalty
    parts = [("loss", "ℓ", row.shape)]
    parts += [("penalty", n.penalty_letter, penalty.shape)] if penalty else []
    for part, letter, shape in parts:
        if (refutation := shape.convexity.refutation) is not None:
            yield refutation_step(f"The {part} is not convex", letter, shape, refutation, n)
    if not all(shape.convexity.is_proved for _, _, shape in parts):
        return
    lines = [not_negative(letter, shape, n) for _, letter, shape in parts]
    shapes = [shape.at_defaults if shape.convexity.given else shape for _, _, shape in parts]
    reason = "No curvature is negative"
    reason += " and no slope jumps down" * any(not shape.is_smooth for shape in shapes)
    reason += ", on a domain that is one interval" * any(shape.is_restricted for shape in shapes)
    is_narrow = any(shape.given for shape in shapes)
    title, ending = "Convexity", ": every local minimum is global."
    reason += ", so $J$ is convex"
    if row.model.links:
        title, ending = "Convexity in z alone", "."
        reason += " in $θ$ while the other scores are held"
    reason += " at the parameters' defaults." if is_narrow else ending
    premises = tuple(Outcome(shape.convexity.status) for shape in shapes)
    yield n.claim(title, prose(reason), *lines, _quadratic_form(lifted), premises=premises)


def joint_convexity_steps(calculus: Calculus, n: Notation) -> Iterator[Step]:
    chart, penalty = calculus.joint.convex_chart, calculus.penalty
    if chart is None or (penalty and not penalty.shape.convexity.always):
        return
    meanings = {new: old for new, old in chart.meanings.items() if new != old}
    as_before = Frame(replace(n.scope, definitions={**n.scope.definitions, **meanings}))
    new = [equation(*map(n.plain, pair), frame=as_before) for pair in meanings.items()]
    lines = []
    if scaled_score in meanings:
        loss = branches.map_pieces(lambda piece: tidy(piece, chart.scope), chart.loss)
        lines = [*new, equation(Name("ℓ", n.model.row_loss), n.plain(loss), frame=as_before)]
    for names, minor in chart.minors():
        first, note = n.plain(names[0]), prose("")
        left: Term = (
            Partial("ℓ", first, minor, first) if len(names) == 1 else Name("det ∇²ℓ", minor)
        )
        if 1 < len(names) < len(chart.meanings):
            note = prose("in {} and {}", *map(n.plain, names))
        shown = tidy(minor, chart.scope)
        sides = (left, n.plain(0)) if is_long(shown) else (left, n.plain(shown), n.plain(0))
        relations: tuple[str, ...] = ("=", "≥")[3 - len(sides) :]
        if shown == 0:
            sides, relations = (left, n.plain(0)), ("=",)
        lines.append(Equation(sides, relations, note=note, frame=Frame(chart.scope)))
    reason = (
        "In ",
        *n.listed(chart.meanings),
        *prose(
            " no principal minor of the Hessian is negative, so the loss is convex. The model is "
            "linear in these too, so every local minimum of $J$ is global."
        ),
    )
    yield n.claim("Convexity in all the scores", reason, *lines)


def not_negative(letter: str, shape: Shape, n: Notation) -> Equation:
    """A long curvature has been written out before, so its name will do."""
    shown = [] if is_long(shape.curvature) else [n.plain(shape.curvature)]
    sides: tuple[Term, ...] = (Name(f"{letter}″", shape.curvature), *shown, n.plain(0))
    relations = (*["="] * len(shown), "≥")
    return Equation(sides, relations, n.when(shape.convexity.given), frame=Frame(shape.scope))


def _quadratic_form(lifted: ObjectiveSteps) -> Equation:
    n, frame = lifted.n, lifted.expansion.if_convex
    letter = n.names[direction].removesuffix("ⱼ")
    v = Name(letter, DIRECTION)
    rows = Sum(times(Name("ℓ″(z⁽ⁱ⁾, y⁽ⁱ⁾)", LOSS[2]), n.plain(along**2)))
    curvature = Name(lifted.penalty_name(2, "θⱼ"), PENALTY[2])
    coefficients = Sum(times(curvature, n.plain(direction**2)), "j") if lifted.penalty else None
    total = plus(times(n.plain(1 / m), rows), coefficients)
    hessian = lifted.in_theta(2, frame.derivative((0, 0), {}))
    if isinstance(hessian, Name):
        hessian = replace(hessian, text=f"({hessian.text})")
    form = Times((Transposed(v), hessian, v))
    note = prose(f"for every ${letter}$")
    return Equation((form, total, n.plain(0)), ("=", "≥"), note=note, frame=frame)


_CAUSES = {
    None: "Its curvature is negative here",
    Kind.POLE: "It has a pole at {}",
    Kind.JUMP: "Its value jumps at {}",
    Kind.CONCAVE_KINK: "Its slope jumps down at {}",
    Kind.CUSP: "Its slope is infinite at {}",
    Kind.HOLE: "It has no value at {}, but has one on each side",
}


def refutation_step(title: str, letter: str, shape: Shape, found: Refutation, n: Notation) -> Step:
    variable, function = shape.variable, shape.function
    name = n.plain(variable)

    def line(label: str, value: Expr, point: Witness, is_negative: bool = True) -> Equation:
        number = number_at(shape.scope.written_out(value), point)
        sides = Name(label, value), Number.rounded(number), n.plain(0)
        return Equation(sides[: 2 + is_negative], ("≈", "<")[: 1 + is_negative], n.point(point))

    x = "θ" if variable == theta else variable.name
    if found.cause is None:
        lines = [line(f"{letter}″", shape.curvature, found.point)]
    elif found.cause is Kind.HOLE:
        ends = ({**found.point, variable: score} for score in found.scores[::2])
        lines = [line(f"{letter}({x})", function, point, is_negative=False) for point in ends]
    else:
        d, (_, middle, right) = n.names[reach], found.scores
        label = f"{letter}({x} − {d}) − 2{letter}({x}) + {letter}({x} + {d})"
        value = shape.second_difference
        lines = [line(label, value, {**found.point, variable: middle, reach: right - middle})]
    reason = _CAUSES[found.cause] + ", so $J$ may have minima that are only local."
    place = found.point.get(variable, variable)
    said = prose(reason.replace("{}", "{} $=$ {}"), name, term_for(place, n.style))
    return replace(n.claim(title, said, *lines), frame=Frame(shape.scope))
