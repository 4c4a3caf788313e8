"""Finds the points at which each case of a density, and each of its edges, holds real mass."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sympy import Expr

from symreg.calculus.distribution import Distribution, turning_points
from symreg.calculus.edges import Edge, edges_of, ends_of, log_weight
from symreg.calculus.floats import Floats
from symreg.calculus.row import RowCalculus
from symreg.model.conditions import Condition
from symreg.model.ranges import Labels, Range
from symreg.model.symbols import symbol_of, symbols_in

Point = Mapping[Expr, float]
_Key = frozenset[tuple[Expr, float]]

# Logs of probabilities: what a search aims at, what needs no search, and the least that counts.
AMPLE, ENOUGH, LEAST = math.log(0.1), math.log(0.02), math.log(1e-3)
_SCORES = [sign * 0.7 * 1.9**k for k in range(44) for sign in (1, -1)]
_MAX_LINKED_SCORE = 30  # of a parameter with a range


def _value_of(limits: Range, score: float) -> float:
    """The value in a range that a score stands for."""
    low, high = limits.low, limits.high
    if limits == Range():
        return score
    step = math.exp(max(-_MAX_LINKED_SCORE, min(score, _MAX_LINKED_SCORE)))
    if math.isfinite(high - low):
        return low + (high - low) * step / (1 + step)
    return low + step if math.isfinite(low) else high - step


@dataclass(frozen=True, eq=False)
class Probes:
    row: RowCalculus
    labels: Labels
    _distributions: dict[_Key, Distribution] = field(default_factory=dict)
    _weights: dict[tuple[Edge, _Key], float | None] = field(default_factory=dict)

    @cached_property
    def _loss(self) -> Expr:
        return self.row.model.row_loss + (self.row.model.constant or 0)

    @cached_property
    def edges(self) -> list[Edge]:
        return edges_of(self._loss, self.row.symbols.y)

    @cached_property
    def free(self) -> dict[Expr, Range]:
        """All that a fit moves."""
        links = self.row.model.links
        return {self.row.symbols.z: Range()} | {k.symbol: k.parameter.range for k in links}

    @cached_property
    def _switches(self) -> list[Condition]:
        """The conditions on columns and fixed parameters alone."""
        moving = {self.row.symbols.y, *self.free}
        found = (c for edge in self.edges for c in edge.case)
        return [c for c in dict.fromkeys(found) if moving.isdisjoint(symbols_in(c.value))]

    def distribution(self, point: Point) -> Distribution:
        new = Distribution(
            self._loss, self.row.scope.domain, self.row.symbols.y, self.labels, point
        )
        return self._distributions.setdefault(frozenset(point.items()), new)

    def _holds(self, condition: Condition, point: Point) -> bool:
        return self.distribution(point).holds(condition, 0.0)

    def _weight(self, edge: Edge, point: Point) -> float | None:
        if (key := (edge, frozenset(point.items()))) not in self._weights:
            self._weights[key] = log_weight(edge, self.distribution(point))
        return self._weights[key]

    def _reaches(self, edge: Edge, point: Point, least: float) -> bool:
        return (weight := self._weight(edge, point)) is not None and weight >= least

    def setting(self, point: Point) -> tuple[bool, ...]:
        """Which cases the columns and fixed parameters select."""
        return tuple(self._holds(condition, point) for condition in self._switches)

    def levels(self, name: Expr, values: Labels, point: Point) -> tuple[float, ...]:
        """One value of a column or fixed parameter for each setting, its present value first."""
        found = {self.setting(point): point[name]}
        for condition in self._switches:
            for value in _either_side(condition, name, point, values.whole):
                if not values.outside(value):
                    found.setdefault(self.setting({**point, name: value}), value)
        return tuple(found.values())

    def covers(self, points: Sequence[Point]) -> bool:
        """Whether each case holds real mass at some point, as does each edge among the labels."""
        fixed = {symbol_of(p) for p in self.row.model.loss_parameters if p.mode == "fixed"}
        for edge in self.edges:
            settled = (c for c in edge.case if symbols_in(c.value) <= fixed)
            if not all(self._holds(condition, points[0]) for condition in settled):
                continue
            exists = edge.limit is None or any(self._reaches(edge, p, -math.inf) for p in points)
            if exists and not any(self._reaches(edge, point, LEAST) for point in points):
                return False
        return True

    def further(self, base: Point, tried: Sequence[Point]) -> Iterator[Point]:
        """A point for each edge that those tried leave out. Only what a fit moves is moved."""
        tried = [base, *tried]
        for edge in (*self.edges, *ends_of(self.labels, self.row.symbols.y)):
            if any(self._reaches(edge, point, ENOUGH) for point in tried):
                continue
            start = self._entered(edge, base)
            if start is not None and (point := self._weighted(edge, start)) not in tried:
                tried.append(point)
                yield point

    def _entered(self, edge: Edge, point: Point) -> Point | None:
        """A point that meets the conditions of the case that are not on y."""
        needs = [c for c in edge.case if self.row.symbols.y not in symbols_in(c.value)]
        for count, condition in enumerate(needs, 1):
            if self._holds(condition, point):
                continue
            moved = (
                {**point, name: value}
                for name, limits in self.free.items()
                for each in needs[:count]
                for value in _either_side(each, name, point, False)
                if value in limits
            )
            allowed = (p for p in moved if self.distribution(p).is_allowed)
            fitting = (p for p in allowed if all(self._holds(c, p) for c in needs[:count]))
            if (found := next(fitting, None)) is None:
                return None
            point = found
        return point

    def _weighted(self, edge: Edge, start: Point) -> Point:
        """Move the first thing that brings mass to the edge, or else the one that brings most."""

        def weight(point: Point) -> float:
            return -math.inf if (found := self._weight(edge, point)) is None else found

        used = {name for condition in edge.case for name in symbols_in(condition.value)}
        if self._weight(edge, start) is None and used.isdisjoint(self.free):
            return start
        best = start
        for name, limits in self.free.items():
            if weight(best) >= ENOUGH:
                break
            # With no range, a far value of a parameter may never have been meant.
            if limits != Range() or name in (self.row.symbols.z, *used):
                best = max(best, _along(weight, start, name, limits), key=weight)
        return best


def _either_side(condition: Condition, name: Expr, point: Point, whole: bool) -> Iterator[float]:
    """Values of `name` around each place where the condition may change, and at that place."""
    roots = turning_points(condition.value, Floats(name, point))
    for root in roots:
        room = min((abs(root - other) for other in roots if other != root), default=math.inf)
        step = min(0.37 * room, 0.13 * abs(root) or 0.37)
        if whole:
            yield from (round(root) + shift for shift in (0.0, 1.0, -1.0))
        else:
            yield from (root + step, root - step, root, root + step / 99, root - step / 99)


def _along(weight: Callable[[Point], float], start: Point, name: Expr, limits: Range) -> Point:
    """The nearest value of `name` with ample weight, or else the best that is found."""

    def moved(score: float) -> Point:
        return {**start, name: _value_of(limits, score)}

    def height(score: float) -> float:
        return weight(moved(score))

    score = next((s for s in _SCORES if height(s) >= AMPLE), None)
    if score is None:
        return moved(_climbed(height))
    # Come back towards the edge, where both of its sides hold mass.
    light = score / 1.9
    for _ in range(50):
        if height(score) < AMPLE + 1 or height(light) >= AMPLE:
            break
        middle = (light + score) / 2
        if height(middle) > height(score) - 0.5:  # a plateau, which may end where floats underflow
            break
        light, score = (light, middle) if height(middle) >= AMPLE else (middle, score)
    return moved(score)


def _climbed(height: Callable[[float], float]) -> float:
    """A peak may be far narrower than the gaps between the scores."""
    best = max(_SCORES, key=height)
    low, high = sorted((best / 1.9 if abs(best) > 1 else -best, best * 1.9))
    for _ in range(60):
        a, b = low + 0.4 * (high - low), high - 0.4 * (high - low)
        best = max(best, a, b, key=height)
        if height(best) >= AMPLE or height(a) == height(b):
            break
        low, high = (a, high) if height(a) < height(b) else (low, b)
    return best
