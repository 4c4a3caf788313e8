"""What is known of each symbol: its range, sample values, and perhaps a definition."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.model.conditions import NONNEGATIVE, POSITIVE, Condition, Restriction
from symreg.model.ranges import Range
from symreg.model.symbols import Column, Variable
from symreg.model.trees import substitute
from symreg.prover.intervals import Enclosure, decimal

SCORES = (1.1, -0.6, 0.35, 2.7, -3.2, 4.4, -1.45, 0.07, -0.15, 9.3, -8.1, 31.0, -27.0)
SAMPLES = 40


def samples_around(default: float, limits: Range) -> tuple[float, ...]:
    """The default, then values toward each end of the range."""
    unit = abs(default) or 1.0
    values = []
    for end, closed, direction in (
        (limits.low, limits.includes_low, -1),
        (limits.high, limits.includes_high, 1),
    ):
        if math.isfinite(end):
            values += [end + (default - end) * share for share in (0.3, 0.001)] + [end] * closed
        elif direction * default < 0:
            values += [default * 0.3, default * 0.01, -default * 0.7]
        else:
            values += [default + direction * unit * step for step in (1.6, 24)]
    rounded = (float(f"{value:.12g}") for value in values)
    return tuple(value for value in dict.fromkeys((default, *rounded)) if value in limits)


@dataclass(frozen=True, eq=False)
class Scope:
    ranges: Mapping[Expr, Range] = field(default_factory=dict)
    samples: Mapping[Expr, tuple[float, ...]] = field(default_factory=dict)  # the default first
    definitions: Mapping[Expr, Expr] = field(default_factory=dict)  # as of h, in the score
    binary: frozenset[Expr] = frozenset()  # the symbols that are 0 or 1
    domain: tuple[Restriction, ...] = ()
    counts: frozenset[Expr] = frozenset()  # the other symbols that are whole numbers

    def given(self, ranges: Mapping[Expr, Range]) -> Scope:
        return replace(self, ranges={**self.ranges, **ranges})

    def written_out(self, expression: Expr) -> Expr:
        return substitute(expression, self.definitions)

    def label_cases(self, expression: Expr) -> list[Expr]:
        """The expression at 1 and then at 0 for each binary symbol in it."""
        cases = [expression]
        for name in sorted(self.binary & expression.free_symbols, key=str):
            cases = [substitute(case, {name: value}) for case in cases for value in (1, 0)]
        return cases

    def bounds_on(self, name: Expr) -> list[Condition]:
        limits = self.ranges.get(name, Range())
        ends = ((limits.low, 1, limits.includes_low), (limits.high, -1, limits.includes_high))
        return [
            Condition(side * (name - decimal(end)), NONNEGATIVE if closed else POSITIVE)
            for end, side, closed in ends
            if math.isfinite(end)
        ]

    def sample(self, name: Expr, index: int, count: int = SAMPLES) -> float:
        """Its value at one of `count` points. In the first half, each constant has its default."""
        values = self.samples.get(name) or self._scores(name)
        if name in self.samples and not isinstance(name, Variable | Column) and 2 * index < count:
            return values[0]
        # The symbols with samples of their own step together; the others each go their own way.
        in_step = name in self.samples and isinstance(name, Variable | Column)
        lag = 0 if in_step else zlib.crc32(name.name.encode()) % 11 + 1
        return values[(index + lag + (index // (lag % 4 + 2) if lag else 0)) % len(values)]

    def points(self, names: Iterable[Expr], count: int = SAMPLES) -> Iterator[dict[Expr, float]]:
        ordered = sorted(names, key=str)
        return ({name: self.sample(name, i, count) for name in ordered} for i in range(count))

    def exact_points(self, names: Iterable[Expr]) -> Iterator[dict[Expr, Expr]]:
        return ({k: decimal(v) for k, v in point.items()} for point in self.points(names))

    @cached_property
    def sample_points(self) -> list[Sample]:
        return [Sample(self, index) for index in range(SAMPLES)]

    def _scores(self, name: Expr) -> tuple[float, ...]:
        limits = self.ranges.get(name, Range())
        return tuple(v for v in SCORES if v in limits) or samples_around(limits.inner_point, limits)


class Sample(Enclosure):
    """One of a scope's points. It has an exact value for any symbol."""

    def __init__(self, scope: Scope, index: int) -> None:
        super().__init__({})
        self.scope, self.index = scope, index

    def value_of(self, name: Expr) -> sp.Rational:
        return decimal(self.scope.sample(name, self.index))
