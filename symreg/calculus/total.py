"""Checks numerically that a likelihood totals 1 over the labels, whatever a fit may choose."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, permutations, product

from sympy import Expr

from symreg.calculus.probes import Point, Probes
from symreg.calculus.quadrature import NOTHING, UNKNOWN, Mass
from symreg.calculus.row import RowCalculus
from symreg.model.parameter import Parameter
from symreg.model.ranges import LABELS, Labels, Range
from symreg.model.symbols import symbol_of
from symreg.prover.proof import Status

Levels = Mapping[Expr, tuple[float, ...]]  # the values to try of columns that choose a case

BINARY = (1.0, 0.0)
MAX_SETTINGS = 32  # of those columns
PRECISION = 1e-6  # a total with a larger error counts as unknown
AGREEMENT = 1e-5  # totals that differ by less are the same
SCORES = (0.35, 1.1, -0.6, 2.3, -1.9)
UNBOUNDED = (0.6, 0.3, 0.85, 2.7, 4.3, -0.4)  # for a parameter with no range


@dataclass(frozen=True)
class Censoring:
    """Where the formula is the probability of a whole tail, and not the density at y."""

    below: bool = False
    above: bool = False
    flag: Expr | None = None  # a column; with none, the outermost cases are the tails
    includes_limit: bool = False
    observed: float = 1.0  # the value of the flag that gives the density

    def uncensored(self, point: Point) -> Point:
        return point if self.flag is None else {**point, self.flag: self.observed}


@dataclass(frozen=True, eq=False)
class Total:
    """Checked if it is the same at every point that was tried, and refuted if it moves."""

    status: Status
    found: tuple[tuple[Point, float], ...] = ()  # the first is the base
    moves_with: Expr | None = None  # unless it is refuted, a fixed parameter or a column
    censoring: Censoring = Censoring()
    is_partial: bool = False  # some case or limit held no real mass at any of the points

    @property
    def value(self) -> float:
        return self.found[0][1] if self.found else math.nan

    @property
    def is_infinite(self) -> bool:
        return any(value == math.inf for _, value in self.found)

    @property
    def is_one(self) -> bool:
        return (
            self.status is not Status.REFUTED and self.moves_with is None and _same(self.value, 1)
        )


def total_of(row: RowCalculus, labels: Labels) -> Total:
    """A column may have only some of the values that its range allows, so any that fit will do."""
    parameters = row.model.loss_parameters
    columns = [p for p in parameters if p.mode == "column"]
    flags = {symbol_of(p): BINARY for p in columns if p.values.is_binary}
    others = [p for p in columns if not p.values.is_binary]
    fixed = {symbol_of(p): p.default for p in parameters if p.mode == "fixed"}
    check, failed = _Check(row, labels, Probes(row, labels)), []
    for values in _column_values(others, labels.whole):
        held = fixed | values | dict.fromkeys(flags, 1.0)
        levels = {symbol_of(p): check.probes.levels(symbol_of(p), p.values, held) for p in others}
        total = check.by_flags(held, flags | {n: v for n, v in levels.items() if len(v) > 1})
        if total.found and total.status is not Status.REFUTED and not total.is_partial:
            return total
        failed.append(total)
    if unfinished := [total for total in failed if total.is_partial]:
        return unfinished[0]
    for name in (symbol_of(p) for p in others if 0 in p.range and 1 in p.range and not p.whole):
        total = check.by_flags(held, flags | {name: BINARY})  # it may be meant as a flag
        if total.found and total.status is not Status.REFUTED and not total.is_partial:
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
    """A short number, as messages show it."""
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
    probes: Probes

    def total(self, censoring: Censoring, point: Point) -> float:
        """NaN if it is not known, or if the formula has no value there."""
        if not self.probes.distribution(point).is_allowed:
            return math.nan
        mass = (self._flagged if censoring.flag is not None else self._limited)(censoring, point)
        is_known = mass.value > 0 and mass.error <= PRECISION * mass.value
        if is_known and PRECISION < abs(mass.value - 1) < math.inf:
            is_known = not self.probes.distribution(censoring.uncensored(point)).is_spoiled
        return mass.value if is_known else math.nan

    def _limited(self, censoring: Censoring, point: Point) -> Mass:
        """A case that holds beyond a limit counts once, as only the limit itself is recorded."""
        at, within, limits = self.probes.distribution(point), self.labels.range, []
        if (censoring.below or censoring.above) and not at.changes_of_case:
            return UNKNOWN
        if censoring.below:
            limits.append(at.changes_of_case[0][0])
            within = replace(within, low=limits[-1], includes_low=False)
        if censoring.above:
            limits.append(at.changes_of_case[-1][1])
            within = replace(within, high=limits[-1], includes_high=False)
        rest = at.mass(within)
        # Neither a case that is zero, nor the only one that is not, is a tail.
        if not all(map(at.has_value, limits)) or (len(limits) == 1 and rest == NOTHING):
            return UNKNOWN
        return rest + Mass(sum(map(at.at, limits)))

    def _flagged(self, censoring: Censoring, point: Point) -> Mass:
        """The mass on one side of a label, and what the censored case gives for the other side."""
        censored = self.probes.distribution(point)
        observed = self.probes.distribution(censoring.uncensored(point))
        if not observed.is_allowed:
            return UNKNOWN

        def split_at(limit: float) -> Mass:
            is_left_over = not censoring.includes_limit
            if censoring.above:
                within = replace(self.labels.range, high=limit, includes_high=is_left_over)
            else:
                within = replace(self.labels.range, low=limit, includes_low=is_left_over)
            return observed.mass(within) + Mass(censored.at(limit))

        cuts = [after for at in (observed, censored) for _, after in at.changes_of_case]
        return max(map(split_at, observed.typical(cuts)), key=lambda mass: abs(mass.value - 1))

    def by_flags(self, held: Point, levels: Levels) -> Total:
        """Each setting of the flags must give a density, or be one of a censored pair."""
        settings = islice(product(*levels.values()), MAX_SETTINGS)
        points = [{**held, **dict(zip(levels, values, strict=True))} for values in settings]
        totals: list[Total] = []
        settled: list[Point] = []
        for point, flag in product(reversed(points), levels):
            for observed in (value for value in levels[flag] if value != point[flag]):
                if point not in settled and (total := self.paired(point, flag, observed)):
                    totals.append(total)
                    settled += [point, total.censoring.uncensored(point)]
        binary = [flag for flag, values in levels.items() if values is BINARY]
        for point in (point for point in points if point not in settled):
            # Flags for different kinds of censoring are never set together.
            if not (settled and sum(point[flag] for flag in binary) > 1):
                totals.append(self.alone(point))
        if len(binary) < len(levels):  # a code that no case is written for has no total
            totals = [total for total in totals if total.found] or totals
        total = _together(totals, list(levels))
        tried = [q for t in totals for p, _ in t.found for q in (p, t.censoring.uncensored(p))]
        if total.status is Status.REFUTED or not tried or self.probes.covers(tried):
            return total
        return replace(total, status=Status.UNKNOWN, is_partial=True)

    def paired(self, held: Point, flag: Expr, observed: float) -> Total | None:
        for above, includes_limit in product((True, False), (False, True)[: 1 + self.labels.whole]):
            censoring = Censoring(not above, above, flag, includes_limit, observed)
            base = self.base(partial(self.total, censoring), held)
            if base is not None and _same(self.total(censoring, base), 1):
                return self.around(base, censoring)
        return None

    def alone(self, held: Point) -> Total:
        """Under the reading that gives 1, or else the first that gives finite totals."""
        totals = []
        for below, above in product((False, True), repeat=2):
            censoring = Censoring(below, above)
            if (base := self.base(partial(self.total, censoring), held)) is not None:
                totals.append(total := self.around(base, censoring))
                if total.is_one and total.status is Status.CHECKED:
                    return total
                if not self.probes.distribution(base).changes_of_case:
                    break
            elif not totals:
                return Total(Status.UNKNOWN)
        return min(totals, key=lambda t: (not t.is_one, t.status is Status.REFUTED, t.is_infinite))

    def choices(self) -> dict[Expr, tuple[float, ...]]:
        """Values for all that a fit moves. None is round, as those hide mistakes."""
        found: dict[Expr, tuple[float, ...]] = {self.row.symbols.z: SCORES}
        for link in self.row.model.links:
            p = link.parameter
            inside = tuple(_inside(p.range, score) for score in (0.4, -0.6, 1.3))
            # At a huge value the formula as typed cancels, and its total means nothing.
            start = (p.default,) * ((p.is_start or p.default > 5) and p.default < 1e6)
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
        allowed = islice((p for p in points if self.probes.distribution(p).is_allowed), 6)
        known, tried = [], []
        for point in allowed:
            tried.append(point)
            if not math.isnan(value := total(point)):
                if not self.unbounded() or _same(value, 1):
                    return point
                known.append(point)
        if tried and not known:  # all the mass may lie beyond a far limit
            far = self.probes.further(tried[0], tried)
            return next((point for point in far if not math.isnan(total(point))), None)
        return min(known, key=lambda point: total(point) == math.inf, default=None)

    def around(self, base: Point, censoring: Censoring) -> Total:
        """Move one thing at a time."""
        first = base, self.total(censoring, base)
        found, status = [first], Status.CHECKED
        if first[1] == math.inf:
            return Total(Status.REFUTED, (first,), None, censoring)
        for name, values in self.choices().items():
            if base[name] not in values:  # the base is far out, where the usual values give nothing
                values = (*values, *(base[name] + step for step in (0.3, -0.3)))
                values = tuple(value for value in values if value in self.probes.free[name])
            points = ({**base, name: value} for value in values if value != base[name])
            known = [(p, t) for p in points if not math.isnan(t := self.total(censoring, p))]
            agreeing = [each for each in known if _same(each[1], first[1])]
            # With no range, some of the values that were tried may never have been meant.
            if agreeing != known and not (agreeing and name in self.unbounded()):
                return Total(Status.REFUTED, (first, *known), name, censoring)
            status = status if known and agreeing == known else Status.UNKNOWN
            found += agreeing
        for name, point in self.further(base, censoring, [p for p, _ in found]):
            if math.isnan(total := self.total(censoring, point)):
                continue  # if that leaves a case out, the total is marked as partial
            found.append((point, total))
            if not _same(total, first[1]):
                return Total(Status.REFUTED, (first, found[-1]), name, censoring)
        for name, value in self.nearby(base):
            total = self.total(censoring, point := {**base, name: value})
            if not math.isnan(total) and not _same(total, first[1]):
                return Total(status, (*found, (point, total)), name, censoring)
            found += [(point, total)] * (not math.isnan(total))
        return Total(status, tuple(found), None, censoring)

    def further(
        self, base: Point, censoring: Censoring, tried: list[Point]
    ) -> Iterator[tuple[Expr, Point]]:
        """Points in the cases and at the limits that lie far from the base, with what was moved."""
        held = {} if censoring.flag is None else {censoring.flag: base[censoring.flag]}
        views = [tried] + [[censoring.uncensored(point) for point in tried]] * bool(held)
        choices = self.choices()
        for point in ({**p, **held} for view in views for p in self.probes.further(view[0], view)):
            yield next(name for name in choices if point[name] != base[name]), point
            for name, values in choices.items():
                if point[name] == base[name] and name not in self.unbounded():
                    yield name, {**point, name: next(v for v in values if v != base[name])}

    def nearby(self, base: Point) -> Iterator[tuple[Expr, float]]:
        """Another value for each column in the same case, and for each fixed parameter in each."""
        for p in (p for p in self.row.model.loss_parameters if not p.is_free):
            value = base[name := symbol_of(p)]
            is_whole = (p.whole or self.labels.whole) and value % 1 == 0
            steps = (1, -1) if is_whole else (0.07 * value or 0.07, -0.07 * value or -0.07)
            others = [value + step for step in steps if value + step in p.range]
            if p.mode == "fixed":
                others = [*others[:1], *self.probes.levels(name, p.values, base)[1:]]
                yield from ((name, other) for other in others)
            elif value not in BINARY:
                setting = self.probes.setting(base)
                alike = (v for v in others if self.probes.setting({**base, name: v}) == setting)
                yield from ((name, other) for other in islice(alike, 1))


def _together(totals: Sequence[Total], flags: Sequence[Expr]) -> Total:
    for total in totals:
        if total.status is Status.REFUTED:
            return total
    first = next((total for total in totals if total.censoring.flag is not None), totals[0])
    found = tuple(each for total in totals for each in total.found)
    differ = any(not _same(value, found[0][1]) for _, value in found)
    moved = next(
        chain((t.moves_with for t in totals if t.moves_with is not None), flags if differ else ()),
        None,
    )
    is_checked = all(total.status is Status.CHECKED for total in totals)
    return Total(Status.CHECKED if is_checked else Status.UNKNOWN, found, moved, first.censoring)
