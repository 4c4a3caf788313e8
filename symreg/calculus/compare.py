"""Sets two derivations side by side, and decides whether their gradients coincide."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from symreg.calculus import proof
from symreg.calculus.derivation import Calculus
from symreg.calculus.notation import Notation, equation
from symreg.calculus.scope import Scope
from symreg.calculus.terms import Document, Name, Partial, Prose, Section, Step, Table, prose
from symreg.calculus.tidy import tidy
from symreg.model import functions as fn
from symreg.model.functions import h, y, z


@dataclass(frozen=True)
class Comparison:
    document: Document
    coincide: bool


def compare(first: Calculus, second: Calculus) -> Comparison:
    n = _shared_notation(first, second)
    slopes = _in_h(first), _in_h(second)
    outcome = proof.verify(*slopes, n.scope)
    pairs = [slopes]
    reason = "Both give the same $∂ℓ/∂z$ in terms of $h$; only $h$ itself may differ."
    in_z = first.row.direct_gradient, second.row.direct_gradient
    if isinstance(outcome, proof.Counterexample) and not proof.counterexample(*in_z, n.scope):
        outcome, pairs = proof.verify(*in_z, n.scope), [in_z]
        reason = "Written out in $z$, both give the same $∂ℓ/∂z$."
    penalties = _penalty_slope(first), _penalty_slope(second)
    same_penalty = not proof.counterexample(*penalties, n.scope)
    same_loss = not isinstance(outcome, proof.Counterexample)
    steps = [_own_slope(first, "First"), _own_slope(second, "Second")]
    if isinstance(outcome, proof.Counterexample):
        steps.append(_difference(slopes[0], slopes[1], outcome, n))
    if not same_penalty:
        lines = (
            equation(Name(label), n.plain(p))
            for label, p in zip(("p₁′", "p₂′"), penalties, strict=True)
        )
        steps.append(
            n.claim(
                "The penalties differ", prose("Each adds its own slope to the gradient."), *lines
            )
        )
    if same_loss and same_penalty:
        if first.row.is_canonical and second.row.is_canonical:
            reason = "Both links are canonical: $(∂ℓ/∂h)·g′ = h − y$ for each. Only $h$ differs."
        shared = [*pairs, penalties]
        gradient = replace(first.lifted.gradient_equation, holds_always=False)
        steps += [
            n.claim("The gradients coincide", prose(reason), gradient, because=shared),
            n.claim(
                "So do the updates",
                prose("The update uses nothing but the gradient."),
                *first.lifted.update_equations,
                because=shared,
            ),
        ]
    coincide = same_loss and same_penalty
    verdict = (
        "The gradients and updates coincide in terms of h." if coincide else "The gradients differ."
    )
    title = f"{first.model.title} and {second.model.title}"
    sections = (Section("Why" if coincide else "How they differ", tuple(steps)),)
    return Comparison(Document(title, verdict, sections, _table(first, second)), coincide)


def _shared_notation(first: Calculus, second: Calculus) -> Notation:
    """A scope where h is a free symbol, unless it is shared or a slope also mentions z."""
    one, other = first.row.scope, second.row.scope
    alike = first.model.hypothesis == second.model.hypothesis
    tied = [calculus.row.scope for calculus in (first, second) if _in_h(calculus).has(z)]
    definitions = one.definitions if alike else tied[0].definitions if len(tied) == 1 else {}
    samples = {**other.samples, **one.samples, h: (0.3, 0.8, 0.55, 2.5, 7.0, -1.5)}
    labels = min(one.labels, other.labels, key=lambda labels: len(labels.samples))
    samples[y] = labels.samples[:5]
    scope = Scope(labels, {**other.ranges, **one.ranges}, samples, definitions)
    return Notation(first.model, scope)


def _in_h(calculus: Calculus) -> Expr:
    identity = calculus.model.hypothesis == z
    return fn.substitute(calculus.row.gradient, {fn.residual: h - y, z: h} if identity else {})


def _penalty_slope(calculus: Calculus) -> Expr:
    return calculus.penalty.gradient if calculus.penalty else sp.S.Zero


def _own_slope(calculus: Calculus, position: str) -> Step:
    n = calculus.notation
    slope = equation(Partial("ℓ", "z", calculus.row.direct_gradient), n.plain(_in_h(calculus)))
    reason = prose("Canonical link: ") + calculus.link_verdict + (".",)
    return n.claim(f"{position} model", reason, slope)


def _difference(first: Expr, second: Expr, found: proof.Counterexample, n: Notation) -> Step:
    values = prose("At ") + n.at(found.point)
    values += prose(f" they are ${found.left:.6g}$ and ${found.right:.6g}$.".replace("-", "−"))
    if first.has(fn.Branch) or second.has(fn.Branch):
        gap = equation(Name("ℓ₂′ − ℓ₁′", second - first), n.plain(tidy(second - first, n.scope)))
        return n.claim("The gradients differ", values, gap)
    ratio = equation(
        Name("ℓ₂′/ℓ₁′", second / first),
        n.plain(tidy(second / first, n.scope)),
        note=prose("the extra factor"),
    )
    return n.claim("The gradients differ", values, ratio)


def _table(first: Calculus, second: Calculus) -> Table:
    def column(calculus: Calculus) -> dict[str, Prose]:
        row, n = calculus.row, calculus.notation
        values = {"h = g(z)": calculus.model.hypothesis, "ℓ": row.loss}
        if row.loss.has(h):
            values |= {"∂ℓ/∂h": row.slope_in_h, "g′(z)": row.link_slope}
        values |= {"∂ℓ/∂z": row.gradient, "∂²ℓ/∂z²": row.hessian}
        if calculus.penalty:
            values["p(θ)"] = calculus.penalty.value
        return {label: (n.plain(fn.without_residual(value)),) for label, value in values.items()}

    columns = column(first), column(second)
    order = ("h = g(z)", "ℓ", "∂ℓ/∂h", "g′(z)", "∂ℓ/∂z", "∂²ℓ/∂z²", "p(θ)")
    rows = (
        ((Name(label),), *(cells.get(label, ("none",)) for cells in columns))
        for label in order
        if any(label in cells for cells in columns)
    )
    return Table(("", first.model.title, second.model.title), tuple(rows))
