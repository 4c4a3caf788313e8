"""Finds points in a region, near every place where an expression may do something new."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count, pairwise

import sympy as sp
from sympy import Expr

from symreg.model.conditions import NONZERO, ZERO, Condition
from symreg.model.symbols import Variable, by_role, symbols_in, varies
from symreg.model.trees import is_undefined, nodes, size, substitute
from symreg.prover.intervals import Enclosure, decimal, value_at
from symreg.prover.region import Region, is_branch, singular_base
from symreg.prover.roots import roots
from symreg.prover.scope import SAMPLES

Witness = dict[Expr, Expr]  # an exact number for each symbol

MAX_FEATURES = 16
MAX_MOVES = 5
_POWERS = (-12, -6, -3, -1, 0, 1, 2, 3, 6, 12)
_GRID = sorted([0.0, *(k * 10.0**power for k in (1, 3, -1, -3) for power in _POWERS)])


def features(*expressions: Expr) -> list[Expr]:
    """The parts whose zeros matter: the gaps of branches, and what each function or root takes."""
    found = []
    for node in nodes(*expressions):
        if is_branch(node):
            found.append(node.as_branch().args[0])
        elif node.is_Function or singular_base(node) is not None:
            found += node.args
    return [part for part in dict.fromkeys(found) if symbols_in(part)]


class Witnesses:
    def __init__(self, region: Region, *expressions: Expr) -> None:
        self.region = region
        reduced = [region.reduce(expression) for expression in expressions]
        self.names = by_role(*reduced, *region.known, *region.solved.values())
        self.conditions = list(region.facts.conditions)
        self.conditions += [bound for name in self.names for bound in region.scope.bounds_on(name)]
        self.conditions += [
            Condition(name * (1 - name), ZERO) for name in self.names if name in region.scope.binary
        ]
        gaps = (node.as_branch().args[0] for node in nodes(*reduced) if is_branch(node))
        self.conditions += [
            Condition(gap, NONZERO) for gap in gaps if region.is_generic and varies(gap)
        ]
        parts = sorted(features(*reduced, *region.known), key=size)
        self.features = list(dict.fromkeys([*region.known, *parts[:MAX_FEATURES]]))
        self.is_thorough = len(parts) <= MAX_FEATURES

    def completed(self, point: Witness) -> Witness:
        """With the symbols that the region's equalities determine."""
        solved = {name: substitute(value, point) for name, value in self.region.solved.items()}
        return {**point, **solved}

    def typical(self) -> Iterator[Witness]:
        """The scope's samples that lie in the region or, if none does, one moved into it."""
        points = [{name: s.value_of(name) for name in self.names} for s in self.region.samples]
        points = [point for point in _distinct(points) if not self._broken(point)]
        yield from points
        starts = self.region.scope.sample_points[: SAMPLES : SAMPLES // 3] if not points else ()
        for sample in starts:
            if (point := self._moved_in({n: sample.value_of(n) for n in self.names})) is not None:
                yield point
                return

    def __iter__(self) -> Iterator[Witness]:
        return _distinct(self._all())

    def _all(self) -> Iterator[Witness]:
        typical = list(self.typical())
        yield from typical
        for start in typical[:1] + typical[1:][-1:]:
            for name in self.names:
                yield from ({**start, name: value} for value in self.along(name, start))

    def along(self, name: Expr, start: Witness) -> Iterator[Expr]:
        """Values that one symbol may take in the region, while the others stay as they are."""
        values = self._values_along(name, start, self.features)
        return (value for value in values if not self._broken({**start, name: value}))

    def _broken(self, point: Witness) -> list[Condition]:
        enclose = Enclosure.at(point, 200)
        return [condition for condition in self.conditions if not enclose.satisfies(condition)]

    def _moved_in(self, point: Witness) -> Witness | None:
        """Mend the first broken condition by moving one symbol, again and again."""
        last = None
        for _ in range(MAX_MOVES):
            if not (broken := self._broken(point)):
                return point
            best = None
            values = [condition.value for condition in self.conditions]
            for name in by_role(broken[0].value):
                for value in self._values_along(name, point, values) if name != last else ():
                    after = self._broken({**point, name: value})
                    if broken[0] not in after and (best is None or len(after) < best[0]):
                        best = len(after), name, value
                    if not after:
                        return {**point, name: value}
            if best is None:
                return None
            point, last = {**point, best[1]: best[2]}, best[1]
        return None

    def _values_along(self, name: Expr, point: Witness, parts: Sequence[Expr]) -> list[Expr]:
        """Short decimals between, beside and beyond the places where a part is zero or turns."""
        others = {key: value for key, value in point.items() if key != name}
        lines = [substitute(part, others) for part in parts if name in symbols_in(part)]
        lines += [bound.value for bound in self.region.scope.bounds_on(name)]
        marks = sorted({mark for line in dict.fromkeys(lines) for mark in self._marks(line, name)})
        marks = marks or [Fraction(0)]
        reach = 1 + marks[-1] - marks[0]
        values = []
        for low, high in pairwise([marks[0] - 3 * reach, *marks, marks[-1] + 3 * reach]):
            values.append(_shortest(low + (high - low) / 4, high - (high - low) / 4))
            for digits in (1, 2, 4, 7):
                step = min(high - low, Fraction(1)) / 10**digits
                values += [
                    _shortest(low + step / 2, low + step),
                    _shortest(high - step, high - step / 2),
                ]
        values += [] if isinstance(name, Variable) else marks
        values += [marks[0] - 1000, marks[-1] + 1000]
        if name in self.region.scope.counts:
            values = [Fraction(whole(v)) for v in values for whole in (math.floor, math.ceil)]
        plainest = sorted(dict.fromkeys(values), key=lambda v: (abs(v) > 500, v.denominator))
        return [sp.Rational(value) for value in plainest]

    def _marks(self, line: Expr, name: Expr) -> Iterator[Fraction]:
        if is_undefined(line) or name not in symbols_in(line) or size(line) > 200:
            return
        for curve in (line, line.diff(name)):
            if name not in symbols_in(curve):
                return
            is_smooth = size(curve) < 40 and not any(map(is_branch, nodes(curve)))
            places = roots(curve, name, self.region.scope) if is_smooth else []
            for place in places:
                if place.is_Rational:
                    yield Fraction(place.p, place.q)
                elif math.isfinite(value := value_at(place, {})):
                    yield Fraction(decimal(value))
            yield from () if places else _crossings(curve, name)


def _crossings(curve: Expr, name: Expr) -> Iterator[Fraction]:
    """Where it changes sign, or stops having a value, between the points of a wide grid."""

    def sign(value: float) -> frozenset[int]:
        return Enclosure.at({name: value}, 64).signs(curve)

    signs = [(value, found) for value in _GRID if len(found := sign(value)) < 2]
    for (low, first), (high, second) in pairwise(signs):
        if first != second:
            for _ in range(40):
                middle = (low + high) / 2
                low, high = (middle, high) if sign(middle) == first else (low, middle)
            yield _shortest(Fraction(low), Fraction(high))


def _shortest(low: Fraction, high: Fraction) -> Fraction:
    """The decimal with the fewest digits in a closed interval."""
    for digits in count():
        scale = 10**digits
        nearest = Fraction(round((low + high) / 2 * scale), scale)
        if low <= nearest <= high:
            return nearest
    raise AssertionError


def _distinct(points: Iterable[Witness]) -> Iterator[Witness]:
    seen = set()
    for point in points:
        if (key := tuple(point.values())) not in seen:
            seen.add(key)
            yield point
