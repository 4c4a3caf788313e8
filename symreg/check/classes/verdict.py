"""What `symreg check` says of a derivative over classes."""

from collections.abc import Iterator
from dataclasses import replace

from sympy import Expr

from symreg.calculus.classes.indices import collapsed
from symreg.calculus.shape import default_conditions
from symreg.check.classes.claims import ClassClaim, readings
from symreg.check.classes.slips import likely_slip
from symreg.check.verdict import Verdict, headline
from symreg.errors import InputError
from symreg.model.conditions import NONZERO, ZERO, Condition, Restriction
from symreg.model.indexed import DIGITS, TRUE, free_indices, moved, outer_totals, relabeled
from symreg.model.symbols import theta, varies
from symreg.model.trees import nodes
from symreg.prover.cases import Clause
from symreg.prover.classes import TRIES
from symreg.prover.proof import PROVED, RIGHT, UNKNOWN, Outcome, Status, weakest
from symreg.prover.region import is_branch
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.classes.notation import ClassNotation
from symreg.steps.terms import Number, Prose, prose


def check(exposition: ClassExposition, text: str, order: int, wrt: str = "z") -> Verdict:
    if set(wrt.replace(" ", "").split(",")) != {"z"}:
        raise InputError("with classes, a derivative is taken in the scores: leave out --wrt.")
    role, n = "gradient" if order == 1 else "Hessian", exposition.notation
    n = replace(n, more_names={theta: n.coefficient()})
    judged = [(claim, _judge(claim)) for claim in readings(exposition.calculus, n, text, order)]
    claim, outcome = next((each for each in judged if each[1].status in RIGHT), judged[0])
    included = ", the penalty included" * claim.has_penalty
    for_all = ", for every $K$" * (outcome.status is Status.PROVED)
    lines = [
        headline(role, outcome.status, " at a few values of $K$"),
        ("Checked as ", *claim.subject.description, *prose(f"{for_all}{included}{claim.remark}.")),
    ]
    if claim.calculus.penalty and claim.subject.top == "ℓ" and order == 1:
        lines.append(
            prose("The penalty is no part of that. To include it, write $∇J$ with x and theta.")
        )
    if outcome.status is Status.REFUTED:
        lines += _explanation(claim, outcome, n)
    if outcome.status not in RIGHT:
        mean = "the mean over rows of " * (claim.subject.top == "J")
        lines.append(prose(f"The right {role} is {mean}{{}}", n.plain(claim.shown)))
    return Verdict(outcome.status, tuple(lines))


def _judge(claim: ClassClaim, given: Clause = ()) -> Outcome:
    """It must also have a value wherever the loss has one."""
    prover = claim.calculus.row.prover
    outcome = prover.equal(claim.value, claim.truth, given)
    if outcome.status is not Status.PROVED and _cases_on_sums(claim.value) - _cases_on_sums(
        claim.shown
    ):
        # A sum may pass a threshold only with more classes than were tested.
        is_equal = Condition(claim.value - claim.truth, ZERO)
        found = prover.counterexample(is_equal, given, TRIES, count=len(DIGITS))
        outcome = weakest([outcome, UNKNOWN if found is None else found])
    if outcome.status is Status.REFUTED:
        return outcome
    return weakest([outcome, *(_is_met(claim, each, given) for each in claim.restrictions)])


def _cases_on_sums(value: Expr) -> set[Expr]:
    """The sums that decide a branch, but for those that only pick out the true class."""
    gaps = (node.as_branch().args[0] for node in nodes(value) if is_branch(node))
    return {relabeled(each) for gap in gaps for each in outer_totals(collapsed(gap))}


def _is_met(claim: ClassClaim, restriction: Restriction, given: Clause) -> Outcome:
    prover = claim.calculus.row.prover
    on_parameters = tuple(c for c in restriction.when if _is_on_parameters(c.value))
    if restriction in prover.domain or _is_shared(restriction.must, claim.shown):
        return PROVED
    if any(prover.proves(each.negation, given) for each in on_parameters):  # it never applies
        return PROVED
    if prover.proves(restriction.must, given + on_parameters):
        return PROVED
    found = prover.true(restriction.must, given + on_parameters)
    if found.status is not Status.REFUTED or found.witness is None:
        return found
    # Its other conditions may excuse the point, or the right formula may have no value there.
    is_excused = on_parameters != restriction.when
    point = prover.completed(found.witness, claim.shown, claim.value)
    if is_excused or prover.number_at(claim.shown, point) is None:
        return UNKNOWN
    return Outcome(Status.REFUTED, point)


def _is_on_parameters(value: Expr) -> bool:
    return not varies(value) and not free_indices(value) and not outer_totals(value)


def _is_shared(must: Condition, shown: Expr) -> bool:
    """Whether it is a division that the derivation's own formula has too."""

    def in_j(value: Expr) -> Expr:
        return moved(value, dict.fromkeys(free_indices(value) - {TRUE}, "j"))

    divisors = {in_j(n.base) for n in nodes(shown) if n.is_Pow and n.exp.is_negative}
    return must.signs == NONZERO and not divisors.isdisjoint({in_j(must.value), -in_j(must.value)})


def _explanation(claim: ClassClaim, outcome: Outcome, n: ClassNotation) -> Iterator[Prose]:
    prover, model = claim.calculus.row.prover, claim.calculus.model
    used = model.parameters_in(claim.truth, prover.written_out(claim.value))
    defaults = default_conditions(tuple(p for p in used if not p.is_by_row))
    at_defaults = _judge(claim, defaults) if defaults else outcome
    shown = at_defaults if at_defaults.status is Status.REFUTED else outcome
    assert shown.witness is not None
    point = prover.completed(shown.witness, claim.shown, claim.value)
    yours, right = (
        found and Number.rounded(found, 12)
        for found in (prover.number_at(value, point) for value in (claim.value, claim.shown))
    )
    start: Prose = ("At ", *n.witness(point), ", yours is ")
    if shown.difference is None:
        yield *start, "undefined."
        return
    if yours == right and (gap := prover.number_at(claim.value - claim.truth, point)):
        yield *start, "off by ", Number.rounded(gap, 3), "."
    else:
        yield (
            *start,
            yours or "undefined",
            *((" and the right value is ", right) if right else ()),
            ".",
        )
    if at_defaults.status in RIGHT:
        yield ("It is right at the parameters' defaults.",)
    if slip := likely_slip(claim, n):
        yield "Likely slip: ", *slip
