"""Checks numerically that a likelihood totals 1 over the labels, whatever a fit may choose."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, permutations, product

from sympy import Expr

from symreg.calculus.distribution import Distribution
from symreg.calculus.quadrature import UNKNOWN, Mass
from symreg.calculus.row import RowCalculus
from symreg.model.parameter import Parameter
from symreg.model.ranges import LABELS, Labels, Range
from symreg.model.symbols import symbol_of
from symreg.prover.proof import Status

Point = Mapping[Expr, float]

PRECISION = 1e-6  # a total with a larger error counts as unknown
AGREEMENT = 1e-5  # totals that differ by less are the same
SCORES = (0.35, 1.1, -0.6, 2.3, -1.9)
UNBOUNDED = (0.6, 0.3, 0.85, 2.7, 4.3, -0.4)  # for a parameter with no range


@dataclass(frozen=True)
class Censoring:
    """Where the formula is the probability of a whole tail, and not the density at y."""

    below: bool = False
    above: bool = False
    flag: Expr | None = None  # a binary column; with none, the outermost cases are the tails
    includes_limit: bool = False


@dataclass(frozen=True, eq=False)
class Total:
    """Checked if it is the same at every point that was tried, and refuted if it moves."""

    status: Status
    found: tuple[tuple[Point, float], ...] = ()  # the first is the base
    moves_with: Expr | None = None  # unless it is refuted, a fixed parameter or a column
    censoring: Censoring = Censoring()

    @property
    def value(self) -> float:
        return self.found[0][1] if self.found else math.nan

    @property
    def is_one(self) -> bool:
        return (
            self.status is not Status.REFUTED and self.moves_with is None and _same(self.value, 1)
        )


def total_of(row: RowCalculus, labels: Labels) -> Total:
    """A column may have only some of the values that its range allows, so any that fit will do."""
    parameters = row.model.loss_parameters
    columns = [p for p in parameters if p.mode == "column"]
    flags = [symbol_of(p) for p in columns if p.values.is_binary]
    others = [p for p in columns if not p.values.is_binary]
    fixed = {symbol_of(p): p.default for p in parameters if p.mode == "fixed"}
    check, failed = _Check(row, labels), []
    for values in _column_values(others, labels.whole):
        total = check.by_flags(fixed | values, flags)
        if total.found and total.status is not Status.REFUTED:
            return total
        failed.append(total)
    for name in (symbol_of(p) for p in others if 0 in p.range and 1 in p.range and not p.whole):
        total = check.by_flags(fixed | values, [*flags, name])  # it may be meant as a flag
        if total.found and total.status is not Status.REFUTED:
            return total if total.censoring.flag == name else Total(Status.UNKNOWN)
    return next((total for total in failed if total.found), failed[0])


def lacks_constants(row: RowCalculus) -> bool:
    """Whether a loss is found not to be all of -log P(y). Its labels may be counts or amounts."""
    labels, is_found = row.model.labels, False
    limits = labels.range.shared_with(LABELS["count"].range)
    counts = replace(labels, range=limits or labels.range, whole=True)
    for each in dict.fromkeys((counts, labels) if 0 in labels.range else (labels, counts)):
        total = total_of(row, each)
        if total.is_one:
            return False
        is_found |= bool(total.found) and (each == labels or labels.range.low == 0)
    return is_found


def _column_values(columns: Sequence[Parameter], whole_first: bool) -> Iterator[dict[Expr, float]]:
    """Distinct values in several orders, since one column may have to lie below another."""
    seen = []
    for whole in (whole_first, not whole_first):
        for ranks in islice(permutations(range(len(columns))), 6):
            values = {}
            for p, rank in zip(columns, ranks, strict=True):
                value = 5.0 + 3 * rank if whole or p.whole else 0.9 - 0.5 / (1 + rank)
                values[symbol_of(p)] = value if value in p.range else _inside(p.range, rank - 0.6)
            if values not in seen:
                seen.append(values)
                yield values


def _inside(limits: Range, score: float) -> float:
    low, high, step = limits.low, limits.high, float(f"{math.exp(score):.2g}")
    if math.isfinite(high - low):
        return low + (high - low) * round(step / (1 + step), 2)
    return low + step if math.isfinite(low) else high - step


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=AGREEMENT)


@dataclass(frozen=True, eq=False)
class _Check:
    row: RowCalculus
    labels: Labels
    distributions: dict[frozenset[tuple[Expr, float]], Distribution] = field(default_factory=dict)

    def distribution(self, point: Point) -> Distribution:
        model = self.row.model
        loss, domain = model.row_loss + (model.constant or 0), self.row.scope.domain
        new = Distribution(loss, domain, model.symbols.y, self.labels, point)
        return self.distributions.setdefault(frozenset(point.items()), new)

    def total(self, censoring: Censoring, point: Point) -> float:
        """NaN if it is not known, or if the formula has no value there."""
        if not self.distribution(point).is_allowed:
            return math.nan
        mass = (self._flagged if censoring.flag is not None else self._limited)(censoring, point)
        is_known = mass.value > 0 and mass.error <= PRECISION * mass.value
        return mass.value if is_known else math.nan

    def _limited(self, censoring: Censoring, point: Point) -> Mass:
        """A case that holds beyond a limit counts once, as only the limit itself is recorded."""
        at, within, tails = self.distribution(point), self.labels.range, 0.0
        if (censoring.below or censoring.above) and not at.changes_of_case:
            return UNKNOWN
        if censoring.below:
            limit = at.changes_of_case[0][0]
            within, tails = replace(within, low=limit, includes_low=False), at.at(limit)
        if censoring.above:
            limit = at.changes_of_case[-1][1]
            within, tails = replace(within, high=limit, includes_high=False), tails + at.at(limit)
        return at.mass(within) + Mass(tails)

    def _flagged(self, censoring: Censoring, point: Point) -> Mass:
        """The mass on one side of a label, and what the censored case gives for the other side."""
        censored = self.distribution(point)
        observed = self.distribution({**point, censoring.flag: 1 - point[censoring.flag]})
        limit, is_left_over = observed.typical, not censoring.includes_limit
        if censoring.above:
            within = replace(self.labels.range, high=limit, includes_high=is_left_over)
        else:
            within = replace(self.labels.range, low=limit, includes_low=is_left_over)
        return observed.mass(within) + Mass(censored.at(limit)) if observed.is_allowed else UNKNOWN

    def by_flags(self, held: Point, flags: Sequence[Expr]) -> Total:
        """Each value of the flags must give a density, or be one of a censored pair."""
        cases = list(islice(product((1.0, 0.0), repeat=len(flags)), 16))
        points = {case: {**held, **dict(zip(flags, case, strict=True))} for case in cases}
        totals: dict[tuple[float, ...], Total] = {}
        for case, (i, flag) in product(reversed(cases), enumerate(flags)):
            other = (*case[:i], 1 - case[i], *case[i + 1 :])
            if case not in totals and (paired := self.paired(points[case], flag)) is not None:
                totals[case] = totals[other] = paired
        is_censored = bool(totals)
        # Flags for different kinds of censoring are never set together.
        for case in (c for c in cases if c not in totals and not (is_censored and sum(c) > 1)):
            totals[case] = self.alone(points[case])
        return _together(list(totals.values()), flags)

    def paired(self, held: Point, flag: Expr) -> Total | None:
        for above, includes_limit in product((True, False), (False, True)[: 1 + self.labels.whole]):
            censoring = Censoring(not above, above, flag, includes_limit)
            base = self.base(partial(self.total, censoring), held)
            if base is not None and _same(self.total(censoring, base), 1):
                return self.around(base, censoring)
        return None

    def alone(self, held: Point) -> Total:
        """Under the reading that gives 1, or else the first that gives a finite total."""
        totals = []
        for below, above in product((False, True), repeat=2):
            censoring = Censoring(below, above)
            if (base := self.base(partial(self.total, censoring), held)) is not None:
                totals.append(self.around(base, censoring))
                if totals[-1].is_one or not self.distribution(base).changes_of_case:
                    break
            elif not totals:
                return Total(Status.UNKNOWN)
        return min(
            totals, key=lambda t: (not t.is_one, t.status is Status.REFUTED, t.value > 1e300)
        )

    def choices(self) -> dict[Expr, tuple[float, ...]]:
        """Values for all that a fit moves. None is round, as those hide mistakes."""
        found: dict[Expr, tuple[float, ...]] = {self.row.symbols.z: SCORES}
        for link in self.row.model.links:
            p = link.parameter
            inside = tuple(_inside(p.range, score) for score in (0.4, -0.6, 1.3))
            start = (p.default,) * (p.is_start or p.default > 5)
            found[link.symbol] = (UNBOUNDED if p.range == Range() else inside) + start
        return found

    def unbounded(self) -> list[Expr]:
        return [link.symbol for link in self.row.model.links if link.parameter.range == Range()]

    def base(self, total: Callable[[Point], float], held: Point) -> Point | None:
        """A point whose total is known. With a parameter that has no range, 1 is looked for."""
        choices, generator = self.choices(), random.Random(0)
        first = {name: values[0] for name, values in choices.items()}
        drawn = ({n: generator.choice(values) for n, values in choices.items()} for _ in range(40))
        points = ({**point, **held} for point in chain([first], drawn))
        allowed = islice((p for p in points if self.distribution(p).is_allowed), 6)
        known = []
        for point in (p for p in allowed if not math.isnan(total(p))):
            if not self.unbounded() or _same(total(point), 1):
                return point
            known.append(point)
        return min(known, key=lambda point: total(point) == math.inf, default=None)

    def around(self, base: Point, censoring: Censoring) -> Total:
        """Move one thing at a time."""
        first = base, self.total(censoring, base)
        found, status = [first], Status.CHECKED
        if first[1] == math.inf:
            return Total(Status.REFUTED, (first,), None, censoring)
        for name, values in self.choices().items():
            points = ({**base, name: value} for value in values if value != base[name])
            known = [(p, t) for p in points if not math.isnan(t := self.total(censoring, p))]
            agreeing = [each for each in known if _same(each[1], first[1])]
            # With no range, some of the values that were tried may never have been meant.
            if agreeing != known and not (agreeing and name in self.unbounded()):
                return Total(Status.REFUTED, (first, *known), name, censoring)
            status = status if known and agreeing == known else Status.UNKNOWN
            found += agreeing
        for name, value in self.nearby(base):
            total = self.total(censoring, point := {**base, name: value})
            if not math.isnan(total) and not _same(total, first[1]):
                return Total(status, (*found, (point, total)), name, censoring)
            found += [(point, total)] * (not math.isnan(total))
        return Total(status, tuple(found), None, censoring)

    def nearby(self, base: Point) -> Iterator[tuple[Expr, float]]:
        """Another value for each fixed parameter and column."""
        for p in self.row.model.loss_parameters:
            value = base[name := symbol_of(p)]
            if not p.is_free and not (p.mode == "column" and value in (0, 1)):
                is_whole = (p.whole or self.labels.whole) and value % 1 == 0
                steps = (1, -1) if is_whole else (0.07 * value or 0.07, -0.07 * value or -0.07)
                yield from islice(((name, value + s) for s in steps if value + s in p.range), 1)


def _together(totals: Sequence[Total], flags: Sequence[Expr]) -> Total:
    for total in totals:
        if total.status is Status.REFUTED:
            return total
    first = next((total for total in totals if total.censoring.flag is not None), totals[0])
    found = tuple(each for total in dict.fromkeys(totals) for each in total.found)
    differ = any(not _same(value, found[0][1]) for _, value in found)
    moved = next(
        chain((t.moves_with for t in totals if t.moves_with is not None), flags if differ else ()),
        None,
    )
    is_checked = all(total.status is Status.CHECKED for total in totals)
    return Total(Status.CHECKED if is_checked else Status.UNKNOWN, found, moved, first.censoring)
