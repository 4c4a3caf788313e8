"""Sets two derivations side by side, and decides whether their gradients coincide."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.shape import default_conditions
from symreg.errors import InputError
from symreg.model.model import Model
from symreg.prover import proof
from symreg.prover.proof import RIGHT, Status
from symreg.steps import facts
from symreg.steps.classes import matching as over_classes
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.classes.facts import link_verdict
from symreg.steps.derivation import Exposition
from symreg.steps.document import Document, Section, Step, Table
from symreg.steps.family_steps import Explanation, explanation
from symreg.steps.matching import (
    Match,
    difference_step,
    in_terms_of_h,
    match_losses,
    match_scores,
    shared_scope,
)
from symreg.steps.ordered.derivation import OrderedExposition
from symreg.steps.terms import Name, Partial, Prose, equation, prose

Side = Exposition | ClassExposition


@dataclass(frozen=True)
class Comparison:
    document: Document
    coincide: bool  # false if it is not known


def compare(first: Side | OrderedExposition, second: Side | OrderedExposition) -> Comparison:
    first, second = _with_one_slope(first), _with_one_slope(second)
    one, other = first.calculus, second.calculus
    _refuse_what_cannot_be_compared(one.model, other.model)
    contrast: Callable[[], Step]
    if isinstance(one, Calculus) and isinstance(other, Calculus):
        shared = shared_scope(one.row.anywhere, other.row.anywhere)
        loss, reason = match_losses(one.row, other.row, shared)
        contrast = partial(difference_step, "The gradients differ", "ℓ", loss, one.model)
    else:
        shared = shared_scope(*map(over_classes.scope_of, (one, other)))
        loss, reason, contrast = over_classes.match_losses(one, other, shared)
    own, others = (c.penalty.gradient if c.penalty else sp.S.Zero for c in (one, other))
    domain = tuple(r for c in (one, other) if c.penalty for r in c.penalty.scope.domain)
    penalty = Match.of(own, others, replace(shared, domain=domain))
    steps = [_own_slope(first, "First"), _own_slope(second, "Second")]
    status = proof.weakest([loss.outcome, penalty.outcome]).status
    if loss.outcome.status is Status.REFUTED:
        steps.append(contrast())
    if penalty.outcome.status is Status.REFUTED:
        steps.append(difference_step("The penalties differ", "p", penalty, one.model))
    apart = _fitted_by_one(one.model, other.model)
    in_scores = {}
    if status in RIGHT and not apart and isinstance(one, Calculus) and isinstance(other, Calculus):
        in_scores = match_scores(one, other, shared)
    for name, match in in_scores.items():
        if match.outcome.status is Status.REFUTED:
            steps.append(
                difference_step(f"The slopes in the score of {name} differ", "", match, one.model)
            )
    outcomes = (loss.outcome, penalty.outcome, *(match.outcome for match in in_scores.values()))
    status = proof.weakest(outcomes).status
    if status in RIGHT:
        if one.model.labels.has_classes != other.model.labels.has_classes:
            reason += " With classes, it holds for each class's own score."
        elif one.model.labels != other.model.labels:
            reason += " This is for the labels that both allow."
        given = {"premises": outcomes, "rests_on": tuple(steps)}
        shown = [first, *[second] * (type(first) is not type(second))]
        steps += _agreement(shown, reason, given, in_theta_alone=bool(apart))
    verdict, heading = {
        Status.REFUTED: ("The gradients differ.", "How they differ"),
        Status.UNKNOWN: ("It is unknown whether the gradients coincide.", "What is known"),
    }.get(
        status, (f"The gradients and updates coincide in terms of {loss.terms}.", "What they share")
    )
    if apart and status in RIGHT:
        verdict = (
            f"The gradients in θ coincide in terms of {loss.terms}, but the fits differ: the "
            f"models do not fit {', '.join(apart)} in the same way."
        )
    if loss.outcome.status is Status.REFUTED:
        verdict += _note_on_defaults(loss, one.model, other.model)
    title = f"{one.model.title} and {other.model.title}"
    why = explanation(first, second)
    sections = [Section(heading, tuple(steps))]
    if why is not None:
        verdict += f" {why.summary}"
        sections.append(Section("Why", why.steps))
    document = Document(title, verdict, tuple(sections), _table(first, second, why))
    return Comparison(document, status in RIGHT and not apart)


def _note_on_defaults(loss: Match, one: Model, other: Model) -> str:
    """Slopes are compared for every value of a parameter, and may agree at the one that was set."""
    fixed = tuple(p for model in (one, other) for p in model.loss_parameters if p.mode == "fixed")
    values = sorted({f"{p.name} = {p.default:.15g}" for p in fixed})
    is_settled = len(values) == len({p.name for p in fixed})
    if not fixed or not is_settled or not loss.is_proved_given(default_conditions(fixed)):
        return ""
    return f" But the losses have the same slope at {', '.join(values)}."


def _agreement(
    shown: list[Side], reason: str, given: dict[str, Any], in_theta_alone: bool
) -> Iterator[Step]:
    first, n = shown[0], shown[0].notation
    slopes = [side.lifted.gradient_equation for side in shown]
    updates = [line for side in shown for line in side.lifted.update_equations]
    if in_theta_alone:
        yield n.claim("The gradients in θ coincide", prose(reason), *slopes, **given)
        return
    if isinstance(first, Exposition) and (others := first.lifted.expansion.blocks[1:]):
        reason += " They have the same slope in each other score, too."
        slopes += [line for block in others for line in first.blocks.gradient_equations(block)]
        updates += [line for block in others for line in first.blocks.update_equations(block)]
    yield n.claim("The gradients coincide", prose(reason), *slopes, **given)
    reason = "The update uses nothing but the gradient."
    yield n.claim("So do the updates", prose(reason), *updates, **given)


def _with_one_slope(side: Side | OrderedExposition) -> Side:
    if isinstance(side, OrderedExposition):
        raise InputError(
            f"{side.calculus.model.title} has ordered classes, whose loss depends on the cuts as "
            "well as on z, so it cannot be compared. Its derivation gives each slope."
        )
    return side


def _refuse_what_cannot_be_compared(one: Model, other: Model) -> None:
    for p, q in product(one.loss_parameters, other.loss_parameters):
        if p.name == q.name and p.is_by_row != q.is_by_row:
            raise InputError(
                f"{p.name} has one value a row in only one of the models, so they cannot be "
                "compared. Give it one mode, or two names."
            )


def _fitted_by_one(one: Model, other: Model) -> list[str]:
    """The parameters that only one model fits, or that the two fit with different links."""
    own, others = ({(k.parameter.name, k.value) for k in model.links} for model in (one, other))
    return sorted({name for name, _ in own ^ others})


def _own_slope(side: Side, position: str) -> Step:
    if isinstance(side, ClassExposition):
        slope, verdict = side.slope_equation, link_verdict(side.calculus, side.notation)
    else:
        row, n = side.calculus.row, side.notation
        slope = equation(Partial("ℓ", "z", row.direct_gradient), n.plain(in_terms_of_h(row)))
        verdict = facts.link_verdict(row, n)
    return side.notation.claim(f"{position} model", ("Canonical link: ", *verdict, "."), slope)


def _column(side: Side) -> dict[str | Expr, Expr]:
    """By a row's label, or by the parameter whose slope it gives."""
    penalty = side.calculus.penalty
    values: dict[str | Expr, Expr] = {"p(θ)": penalty.value} if penalty else {}
    if isinstance(side, ClassExposition):
        own = side.calculus.row
        values |= {"h = g(z)": own.hypothesis, "ℓ": own.loss}
        values |= {"∂ℓ/∂h": own.slope_in_h, "g′(z)": own.jacobian} if own.has_h else {}
        return values | {"∂ℓ/∂z": own.gradient, "∂²ℓ/∂z²": own.hessian}
    row, joint = side.calculus.row, side.calculus.joint
    values |= {"h = g(z)": row.model.hypothesis, "ℓ": row.loss}
    if row.loss.has(row.symbols.h):
        values |= {"∂ℓ/∂h": row.slope_in_h, "g′(z)": row.link_slope}
    values |= {"∂ℓ/∂z": row.gradient, "∂²ℓ/∂z²": row.hessian}
    values |= {k.symbol: joint.tidy(joint.in_parameter(row.loss, k.symbol)) for k in joint.links}
    return {label: row.without_residual(value) for label, value in values.items()}


def _table(first: Side, second: Side, why: Explanation | None) -> Table:
    def heading(label: str | Expr) -> Prose:
        is_text = isinstance(label, str)
        return (Name(label),) if is_text else (Name("∂ℓ/∂"), first.notation.plain(label))

    def cell(k: int, label: str | Expr) -> Prose:
        return (sides[k].notation.plain(columns[k][label]),) if label in columns[k] else ("none",)

    sides, columns = (first, second), (_column(first), _column(second))
    for column, family in zip(columns, why.families if why else (), strict=False):
        column["A(z)"] = family.partition
    fitted = dict.fromkeys(k.symbol for side in sides for k in side.calculus.model.links)
    order = ("h = g(z)", "ℓ", "A(z)", "∂ℓ/∂h", "g′(z)", "∂ℓ/∂z", "∂²ℓ/∂z²", *fitted, "p(θ)")
    shown = (label for label in order if any(label in column for column in columns))
    rows = tuple((heading(label), cell(0, label), cell(1, label)) for label in shown)
    return Table(("", first.calculus.model.title, second.calculus.model.title), rows)
