"""What is known of a model, in words."""

from collections.abc import Iterator

from symreg.calculus.calculus import Calculus
from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.joint_shape import scaled_score
from symreg.calculus.joints import BREAKS, KINKS, Joint, Kind
from symreg.calculus.row import RowCalculus
from symreg.calculus.shape import Shape
from symreg.model.conditions import ZERO, Condition, Restriction
from symreg.model.functions import FractionalPart
from symreg.model.links import Link
from symreg.model.parameter import Parameter
from symreg.model.symbols import Column, symbol_of, varies
from symreg.prover.cases import Clause, describe
from symreg.prover.intervals import Enclosure, decimal
from symreg.prover.proof import Status
from symreg.steps.conditions import for_whole_numbers
from symreg.steps.notation import Notation
from symreg.steps.terms import Prose, conjunction, inline, joined, prose

Facts = dict[str, Prose]

MAX_PARTS = 80  # words and formulas, past which the conditions on the parameters are no help
NOT_KNOWN = "unknown: neither a proof nor a counterexample was found"


def loss_facts(calculus: Calculus, n: Notation) -> Facts:
    row, shapes = calculus.row, calculus.joint.shapes
    broken = [_continuity(s, n) for s in (row.shape, *shapes) if not s.is_continuous]
    rough = [found for shape in (row.shape, *shapes) if (found := kinks(shape, n)) != ("none",)]
    return {
        "Labels": prose(f"$y$ must be {row.model.labels.wanted}"),
        "Domain": domain(row.shape, n),
        "Continuous": joined(list(dict.fromkeys(broken)), "; ") or _continuity(row.shape, n),
        "Convex loss": _loss_convexity(calculus, n),
        **({"Local minima": _local_minima(calculus)} if shapes else {}),
        "Kinks": joined(list(dict.fromkeys(rough)), "; ") or ("none",),
        "Curvature bound": _curvature_bound(row, n),
        "Canonical link": link_verdict(row, n),
    }


def _loss_convexity(calculus: Calculus, n: Notation) -> Prose:
    """What is not convex in z is not convex at all, but the converse needs a proof of its own."""
    shape, chart = calculus.row.shape, calculus.joint.convex_chart
    if not calculus.joint.links or not shape.convexity.is_proved:
        return _convexity(shape, n)
    if chart is not None and scaled_score not in chart.meanings:
        return "yes, proved, jointly in ", *n.listed(chart.meanings.values())
    parameters = n.listed(link.symbol for link in calculus.joint.links)
    return *prose("in $z$, with "), *parameters, " held: ", *_convexity(shape, n)


def _curvature_bound(row: RowCalculus, n: Notation) -> Prose:
    if row.model.links:
        return ("not sought, as there are several scores",)
    bound = row.curvature_bound
    return ("none found",) if bound is None else prose("$ℓ″ ≤$ {}", n.plain(bound))


def _local_minima(calculus: Calculus) -> Prose:
    penalty = calculus.penalty
    if calculus.joint.is_convex and (penalty is None or penalty.shape.convexity.always):
        return ("each is global, over all the scores: proved",)
    return ("not proved to be global, so a fit may end at one that is only local",)


def penalty_facts(calculus: Calculus | ClassCalculus, n: Notation) -> Facts:
    if calculus.penalty is None:
        return {}
    shape = calculus.penalty.shape
    restricted = {"Penalty's domain": domain(shape, n)} if shape.scope.domain else {}
    return {
        **restricted,
        "Convex penalty": _convexity(shape, n),
        "Penalty's kinks": kinks(shape, n),
    }


def parameter_facts(calculus: Calculus | ClassCalculus, n: Notation) -> Facts:
    parameters = calculus.model.spec.parameters
    each = [prose(_setting(p), n.plain(symbol_of(p))) for p in parameters]
    return {"Parameters": joined(each, "; ")} if parameters else {}


def _setting(p: Parameter) -> str:
    def number(text: object) -> str:
        return f"${text}$".replace("inf", "∞").replace("-", "−")

    if p.mode == "column":
        return f"{{}} is a column, {p.values.wanted if p.whole else 'in ' + number(p.range)}"
    if p.mode == "fixed":
        return f"{{}} {number(f'= {p.default:g}')} in {number(p.range)}"
    verb = "varies by row" if p.is_by_row else "is estimated"
    return f"{{}} {verb} in {number(p.range)}, with the {Link.of(p).name} link"


def domain(shape: Shape, n: Notation) -> Prose:
    whole = shape.scope.counts | shape.scope.binary
    restrictions = [
        Restriction(for_whole_numbers(r.must, whole), r.when) for r in shape.scope.domain
    ]
    always = tuple(r.must for r in restrictions if not r.when)
    parts = [
        inline(line) for line in n.when(tuple(sorted(always, key=lambda c: not varies(c.value))))
    ]
    for restriction in (r for r in restrictions if r.when):
        condition = conjunction(n.when(restriction.when), "if")
        parts.append((*n.either([(restriction.must,)]), " ", *condition))
    if shape.is_restricted:
        return joined(parts, "; ")
    return "every ", n.plain(shape.variable), *([", given ", *joined(parts, "; ")] if parts else [])


def _continuity(shape: Shape, n: Notation) -> Prose:
    if shape.is_continuous:
        return ("yes, on its domain" if shape.scope.domain else "yes",)
    if shape.at_defaults.is_continuous:
        return joined([("yes, at the parameters' defaults",), *breaks(shape, n)], "; ")
    is_shown = any(
        case.behavior.kind in BREAKS and case.example is not None
        for joint in shape.joints
        for case in joint.cases
    )
    return ("no: ", *joined(breaks(shape, n), "; ")) if is_shown else ("unknown",)


def breaks(shape: Shape, n: Notation) -> list[Prose]:
    poles = _places(shape, n, (Kind.POLE,), "a pole at ")
    return [*poles, *_places(shape, n, (Kind.JUMP,), "a jump at ")]


def _convexity(shape: Shape, n: Notation) -> Prose:
    verdict = shape.convexity
    if verdict.refutation is None:
        proved = "yes, proved" + " at the parameters' defaults" * bool(verdict.given)
        return (proved if verdict.is_proved else NOT_KNOWN,)
    causes = {Kind.POLE: ", a pole", Kind.JUMP: ", a jump", Kind.HOLE: ", a gap in its domain"}
    cause = causes.get(verdict.refutation.cause or Kind.SMOOTH, "")
    return "no: refuted at ", *n.at(verdict.refutation.point), *filter(None, [cause])


def kinks(shape: Shape, n: Notation) -> Prose:
    parts = [*_places(shape, n, KINKS), *_places(shape, n, (Kind.JUMP,), "a jump at ")]
    doubts = list(_places(shape, n, (Kind.UNKNOWN,)))
    for joint in (joint for joint in shape.joints if joint.place is None):
        where = () if joint.equation is None else n.either([(Condition(joint.equation, ZERO),)])
        doubts.append(("possibly where ", *where) if where else ("unknown",))
    parts = list(dict.fromkeys(parts + doubts))
    if shape.parameters and sum(map(len, parts)) > MAX_PARTS:
        return "at the parameters' defaults, ", *kinks(shape.at_defaults, n)
    if parts and shape.parameters and shape.at_defaults.is_smooth:
        parts.insert(0, _none_at_defaults(shape, n))
    has_words = any(isinstance(each, str) and each.strip() for part in parts for each in part)
    return joined(parts, "; " if has_words else ", ") or ("none",)


def _none_at_defaults(shape: Shape, n: Notation) -> Prose:
    """With the widest condition on the parameters that is known to rule kinks out."""
    rough = [joint for joint in shape.joints if joint.may_be(*KINKS, Kind.JUMP, Kind.UNKNOWN)]
    defaults = Enclosure.at({symbol_of(p): decimal(p.default) for p in shape.parameters})
    if len(rough) == 1 and not rough[0].exists:
        for clause in _clauses(rough[0], (Kind.SMOOTH,), shape):
            if all(not c.value.has(Column) and defaults.satisfies(c) for c in clause):
                is_wordy = any(c.value.has(FractionalPart) for c in clause)
                return "none if " if is_wordy else "none for ", *n.either([clause])
    return ("none at the parameters' defaults",)


def _clauses(joint: Joint, kinds: tuple[Kind, ...], shape: Shape) -> tuple[Clause, ...]:
    chosen = [case.when for case in joint.cases if case.behavior.kind in kinds]
    others = [case.when for case in joint.cases if case.behavior.kind not in kinds]
    return describe(chosen, others, shape.scope, joint.exists)


def _places(shape: Shape, n: Notation, kinds: tuple[Kind, ...], lead: str = "") -> Iterator[Prose]:
    """Each place where one of these happens, with its conditions but for those on a class label."""
    for joint in shape.joints:
        if joint.place is None or not joint.may_be(*kinds):
            continue
        is_shown = any(c.behavior.kind in kinds and c.example is not None for c in joint.cases)
        clauses = dict.fromkeys(
            tuple(c for c in clause if c.value not in shape.scope.binary)
            for clause in _clauses(joint, kinds, shape)
        )
        start = lead if is_shown else f"possibly {lead or 'at '}"
        place = prose(start + "{} $=$ {}", n.plain(shape.variable), n.plain(joint.place))
        yield place if () in clauses else (*place, " if ", *n.either(list(clauses)))


def link_verdict(row: RowCalculus, n: Notation) -> Prose:
    status, factor = row.canonical.status, row.link_factor
    if status is Status.PROVED:
        return prose("yes, $∂ℓ/∂z = h − y$, so the gradient has the form of linear regression's")
    if status is not Status.REFUTED:
        return (NOT_KNOWN,)
    if row.is_scaled_canonical:
        slope = n.plain(row.without_residual(row.gradient))
        return prose("yes, up to a scale: $∂ℓ/∂z =$ {}", slope)
    if factor is None:
        return ("no",)
    return prose("no, $∂ℓ/∂z$ is $h − y$ times the extra factor {}", n.plain(factor))
