"""What `symreg check` says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from sympy import Expr

from symreg.calculus.shape import default_conditions
from symreg.check.claims import Claim, readings
from symreg.check.judge import Finding, judge
from symreg.check.slips import likely_slip
from symreg.check.subject import other_feature
from symreg.model.conditions import ZERO, Condition
from symreg.model.parameter import Parameter
from symreg.model.ranges import Range
from symreg.model.symbols import constant, theta
from symreg.prover.branches import plain_facts
from symreg.prover.cases import Clause
from symreg.prover.intervals import number_at
from symreg.prover.proof import RIGHT, Status
from symreg.prover.scope import Scope
from symreg.steps.derivation import Exposition
from symreg.steps.expansion import feature
from symreg.steps.notation import Notation
from symreg.steps.terms import Number, Prose, prose

_CUTS = (-1.0, 0.0, 1.0, 2.0)  # where a parameter's range most often ends


@dataclass(frozen=True)
class Verdict:
    status: Status
    lines: tuple[Prose, ...]

    @property
    def right(self) -> bool:
        return self.status in RIGHT


def headline(role: str, status: Status, tested_at: str = "") -> Prose:
    said = {
        Status.PROVED: "is right: proved symbolically",
        Status.CHECKED: f"is right: checked to 60 digits{tested_at}, though not proved",
        Status.UNKNOWN: "could be neither confirmed nor refuted",
        Status.REFUTED: "is wrong",
    }
    return prose(f"The {role} {said[status]}.")


def check(exposition: Exposition, text: str, order: int, wrt: str = "z") -> Verdict:
    """Check a first or second derivative: of one row's loss, or of J in a coefficient."""
    role, n = "gradient" if order == 1 else "Hessian", exposition.notation
    judged = [(claim, judge(claim)) for claim in readings(exposition.calculus, n, text, order, wrt)]
    claim, finding = next((each for each in judged if each[1].outcome.status in RIGHT), judged[0])
    subject, own = claim.subject, n.names[claim.subject.block.feature]
    names = {feature: own, other_feature: "xₖ", theta: n.vector_name(subject.block) + "ⱼ"}
    n = replace(n, more_names=names)
    status = finding.outcome.status
    included = prose(" for $j ≥ 1$, the penalty included" * claim.has_penalty + f"{claim.remark}.")
    lines = [headline(role, status), ("Checked as ", *subject.description(n), *included)]
    if claim.calculus.penalty and subject.is_row and all(a.name == "z" for a in subject.axes):
        lines.append(
            prose("The penalty is no part of that. To include it, write $∂J/∂θⱼ$ with x and theta.")
        )
    if status is Status.REFUTED:
        lines += _explanation(claim, finding, n)
    if status not in RIGHT:
        mean = "" if subject.is_row else "the mean over rows of "
        lines.append(prose(f"The right {role} is {mean}{{}}", n.plain(claim.shown)))
    return Verdict(status, tuple(lines))


def _explanation(claim: Claim, finding: Finding, n: Notation) -> Iterator[Prose]:
    used = claim.calculus.model.parameters_in(claim.truth, claim.written_out(claim.value))
    parameters = tuple(p for p in used if not p.is_by_row)
    defaults = default_conditions(parameters)
    at_defaults = judge(claim, defaults) if defaults else finding
    yield _evidence(claim, at_defaults if at_defaults.outcome.witness else finding, n)
    if finding.broken:
        facts = plain_facts(claim.scope)
        where = (
            replace(c, signs=c.signs & facts.signs(c.value) or c.signs)
            for c in finding.broken.violation
        )
        yield "Yours is undefined where ", *n.either([tuple(where)]), "."
    elif finding.is_isolated:
        yield ("Apart from such single points, it is right.",)
    elif finding.outcome.doubts and len(finding.outcome.doubts) < 4:
        yield "Every error lies where ", *n.either(finding.outcome.doubts), "."
    if claim.calculus.model.spec.labels == "unit" and not finding.is_isolated:
        y = claim.calculus.model.symbols.y
        if all(judge(claim, (Condition(y - k, ZERO),)).outcome.status in RIGHT for k in (0, 1)):
            yield ("It is right for labels of 0 and 1, but this model allows proportions too.",)
            return
    if at_defaults.outcome.status in RIGHT:
        ranges = next((each for each in _narrower_ranges(parameters) if _is_right(claim, each)), {})
        flags = " ".join(f'--range {name}="{limits}"' for name, limits in ranges.items())
        if flags:
            yield (f"It is right with {flags.replace(', ', ',')}.",)
            return
        if any(p.is_free for p in parameters):
            yield "It is right where ", *n.either([defaults]), ", but a fit does not stay there."
        else:
            yield ("It is right at the parameters' defaults.",)
    if not finding.broken and (slip := likely_slip(claim, n)):
        yield "Likely slip: ", *slip


def _evidence(claim: Claim, finding: Finding, n: Notation) -> Prose:
    point, difference = finding.outcome.witness, finding.outcome.difference
    assert point is not None

    def number(value: Expr, digits: int = 12) -> Number | None:
        found = number_at(value, point)
        return None if found is None else Number.rounded(found, digits)

    yours = None if finding.broken else number(claim.written_out(claim.value))
    right = None if finding.is_isolated else number(claim.written_out(claim.shown))
    start: Prose = ("At ", *n.at(point), ", yours ") if point else ("Yours ",)
    if yours == right and difference is not None and (gap := number(difference, 3)):
        return *start, "is off by ", gap, "."
    if finding.is_isolated:
        return *start, "jumps to ", yours or "no value", ", but the derivative does not jump."
    contrast: Prose = (" and the right value is ", right) if right else ()
    return *start, "is ", yours or "undefined", *contrast, "."


def _narrower_ranges(parameters: tuple[Parameter, ...]) -> Iterator[dict[str, Range]]:
    """Intervals around the defaults: for each parameter alone, widest first, and then for all."""

    def around(parameter: Parameter) -> list[Range]:
        whole = parameter.range
        lows = [whole.low, *(cut for cut in _CUTS if whole.low <= cut < parameter.default)]
        highs = [
            whole.high,
            *(cut for cut in reversed(_CUTS) if parameter.default < cut <= whole.high),
        ]
        options = (Range(low, high) for high, low in product(highs, lows))
        ordered = sorted(dict.fromkeys(options), key=lambda r: (r.low == -1, math.isfinite(r.high)))
        return [limits for limits in ordered if limits != whole and parameter.default in limits]

    for parameter in parameters[:4]:
        yield from ({parameter.name: limits} for limits in around(parameter)[:6])
    positive = {p.name: Range(0) for p in parameters if p.default > 0 and p.range == Range()}
    yield from [positive] if len(positive) > 1 else []


def _is_right(claim: Claim, ranges: dict[str, Range]) -> bool:
    scope = Scope({constant(name): limits for name, limits in ranges.items()})
    given: Clause = tuple(bound for name in scope.ranges for bound in scope.bounds_on(name))
    return judge(claim, given).outcome.status in RIGHT
