"""What is known of a loss over classes, in words."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.classes.parts import Parts
from symreg.calculus.classes.row import h_j, y_j
from symreg.calculus.shape import Shape
from symreg.model.indexed import entry, free_indices, total
from symreg.model.symbols import symbols_in, varies
from symreg.prover.proof import Status
from symreg.steps import facts
from symreg.steps.classes.notation import ClassNotation
from symreg.steps.facts import NOT_KNOWN, Facts
from symreg.steps.terms import Formula, Prose, joined, prose


def loss_facts(calculus: ClassCalculus, n: ClassNotation) -> Facts:
    return {
        "Labels": prose("$y$ must be one of $K$ classes"),
        "Probabilities": _probabilities(calculus, n),
        "Domain": domain(calculus, n),
        "Continuous": _continuity(calculus, n),
        "Convex loss": _convexity(calculus, n),
        "Kinks": _kinks(calculus, n),
        "Shift invariant": _said(calculus.shift_invariance.status),
        "Canonical link": link_verdict(calculus, n),
    }


def _said(status: Status) -> Prose:
    words = {Status.PROVED: "yes, proved", Status.CHECKED: "yes, checked", Status.REFUTED: "no"}
    return (words.get(status, NOT_KNOWN),)


def _probabilities(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    if calculus.is_probability:
        return prose("yes: $h$ is positive, and adds up to $1$")
    if calculus.row.sums_to_one:
        return prose("$h$ adds up to $1$, but is not proved to be positive")
    whole = calculus.row.prover.equal(total(entry("h", "k"), "k"), sp.S.One)
    is_refuted = whole.status is Status.REFUTED
    return prose("no: $h$ does not add up to $1$") if is_refuted else (NOT_KNOWN,)


def _released(parts: Parts, said: Prose) -> Prose:
    """With each sum back in the place of its symbol."""
    return tuple(
        replace(each, value=parts.row.worked_out(parts.holder.released(each.value)))
        if isinstance(each, Formula)
        else each
        for each in said
    )


def domain(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    parts = calculus.parts
    whole = Shape(calculus.row.loss, sp.nan, calculus.model.symbols.z, parts.scope, ())
    said = _released(parts, facts.domain(whole, n))
    has_entries = any(isinstance(p, Formula) and "k" in free_indices(p.value) for p in said)
    return *prose("for each class $k$, " * has_entries), *said


def _continuity(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    if calculus.parts.is_continuous:
        return ("yes, on its domain" if calculus.parts.scope.domain else "yes",)
    if calculus.parts_at_defaults.is_continuous:
        return ("yes, at the parameters' defaults",)
    parts = calculus.parts_at_defaults
    breaks = [each for shape in _distinct(parts) for each in facts.breaks(shape, n)]
    if not breaks:
        return ("unknown",)
    return "not proved: a part of the formula has ", *_released(parts, joined(breaks, "; "))


def _convexity(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    verdict = calculus.convexity
    if verdict.chord is not None:
        return *prose(f"no: refuted at $K = {verdict.chord.count}$, "), *n.at(verdict.chord.point)
    proved = "yes, proved" + " at the parameters' defaults" * bool(verdict.given)
    return (proved if calculus.is_convex_at_defaults else NOT_KNOWN,)


def _kinks(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    """Another part may make up for one, so a part's kink is not claimed for the whole."""
    if calculus.is_smooth:
        return ("none",)
    parts = calculus.parts_at_defaults
    if parts.is_smooth:
        return ("none at the parameters' defaults",)
    places = [facts.kinks(shape, n) for shape in _distinct(parts) if not shape.is_smooth]
    for shape in filter(parts.touches_an_end, parts.every_shape):
        ends = (joint.place for joint in shape.joints if joint.place is not None)
        places += [
            prose("possibly at {} $=$ {}", n.plain(shape.variable), n.plain(e)) for e in ends
        ]
    lead = "at the parameters' defaults, " * bool(parts.given) + "in a part of the formula: "
    return lead, *_released(parts, joined(list(dict.fromkeys(places)), "; "))


def _distinct(parts: Parts) -> Iterator[Shape]:
    """A joint between two variables is told in only one of them."""
    for shapes in parts.shapes.values():
        told: set[sp.Expr] = set()
        for shape in sorted(shapes, key=lambda s: s.variable in parts.holder.meanings):
            if not all(j.place is not None and symbols_in(j.place) & told for j in shape.joints):
                yield shape
            told.add(shape.variable)


def link_verdict(calculus: ClassCalculus, n: ClassNotation) -> Prose:
    row = calculus.row
    if row.canonical.status is Status.PROVED:
        return prose("yes, $∂ℓ/∂zⱼ = hⱼ − yⱼ$, so the gradient has the form of linear regression's")
    if row.canonical.status is not Status.REFUTED:
        return (NOT_KNOWN,)
    factor = row.tidy(row.gradient / (h_j - y_j))
    if factor.has(y_j):
        return ("no",)
    if not varies(factor):
        return prose("yes, up to a scale: $∂ℓ/∂zⱼ =$ {}", n.plain(row.gradient))
    return prose("no, $∂ℓ/∂zⱼ$ is $hⱼ − yⱼ$ times the extra factor {}", n.plain(factor))
