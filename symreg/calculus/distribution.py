"""The distribution of y at one value of the scores, parameters and columns: where its mass lies."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby, pairwise

import sympy as sp
from sympy import Expr

from symreg.calculus.domain import Domain
from symreg.calculus.floats import Floats, Function, exp
from symreg.calculus.quadrature import NOTHING, REACH, UNKNOWN, Mass, boundary, integral
from symreg.model import functions as fn
from symreg.model.conditions import Condition
from symreg.model.ranges import Labels, Range
from symreg.model.symbols import symbols_in
from symreg.model.trees import nodes
from symreg.prover.intervals import value_at

TERMS = 150  # of a sum, past its last landmark; an integral gives the rest
MAX_TERMS = 5_000
SIZES = [2.1**k for k in range(-37, 38)]
_GRID = [*SIZES, *(-size for size in SIZES), *(1 - size for size in SIZES[:37:3])]


@dataclass(frozen=True, eq=False)
class Distribution:
    loss: Expr  # minus the log of the density
    domain: Domain
    y: Expr
    labels: Labels
    point: Mapping[Expr, float]
    _integrals: dict[tuple[float, float], Mass] = field(default_factory=dict)

    @cached_property
    def _floats(self) -> Floats:
        return Floats(self.y, self.point)

    @cached_property
    def log_density(self) -> Function:
        return self._floats(-self.loss)

    def holds(self, condition: Condition, y: float) -> bool:
        value = self._floats(condition.value)(y)
        return not math.isnan(value) and (value > 0) - (value < 0) in condition.signs

    @cached_property
    def is_allowed(self) -> bool:
        """Whether the point has what the formula needs for some labels, as h > 0 for y > 0."""
        return not any(
            all(self.holds(c, 0.0) for c in each.violation if self.y not in symbols_in(c.value))
            for each in self.domain
            if symbols_in(each.must.value) and self.y not in symbols_in(each.must.value)
        )

    def has_value(self, y: float) -> bool:
        return not any(all(self.holds(c, y) for c in each.violation) for each in self.domain)

    def at(self, y: float) -> float:
        return exp(self.log_density(y)) if self.has_value(y) else 0.0

    def _case(self, y: float) -> Expr:
        """The formula that applies at y."""

        def chosen(node: Expr) -> Expr:
            while isinstance(node, fn.Branch):
                node = node.args[2 if self._floats.test(node)(y) else 3]
            return node

        return sp.Tuple(*map(chosen, self._outer_branches))

    @cached_property
    def _outer_branches(self) -> list[Expr]:
        found = [node for node in nodes(self.loss) if isinstance(node, fn.Branch)]
        return [node for node in found if not any(node in other.args[2:] for other in found)]

    @cached_property
    def _landmarks(self) -> list[float]:
        """Wherever a case, a kink, a pole or a peak may be: where a part of the formula is zero."""
        limits = self.labels.range
        found = [end for end in (limits.low, limits.high) if math.isfinite(end)] or [0.0]
        needs = [value for each in self.domain for value in each.values]
        inner = (n.args[0] for n in nodes(self.loss, *needs) if n.is_Pow or n.is_Function)
        for part in dict.fromkeys([*inner, *needs]):
            if self.y in symbols_in(part):
                for root in _roots(self._floats(part), self._grid(found)):
                    found += [root] * all(not math.isclose(root, x, rel_tol=1e-9) for x in found)
        return sorted({*found, *_peak(self.log_density, self._grid(found), found)})

    def _grid(self, landmarks: list[float]) -> list[float]:
        near = (x for mark in landmarks for x in (mark, *beside(mark)))
        limits = self.labels.range
        return sorted({x for x in (*_GRID, *near) if limits.low <= x <= limits.high})

    @cached_property
    def changes_of_case(self) -> list[tuple[float, float]]:
        """The last label before each change from one case to another, and the first one after."""
        found = []
        for mark in self._landmarks if self._outer_branches else ():
            around = (round(mark) + step for step in (-1.0, 0.0, 1.0))
            labels = around if self.labels.whole else sorted((mark, *beside(mark, 1e-14)))
            inside = (y for y in labels if y in self.labels.range)
            found += [(a, b) for a, b in pairwise(inside) if self._case(a) != self._case(b)]
        return sorted(set(found))

    def turning_points(self, gap: Expr) -> list[float]:
        return turning_points(gap, self._floats)

    def typical(self, cuts: Sequence[float]) -> list[float]:
        """For each stretch between the cuts that has mass, a label near which much of it lies."""
        marks = sorted({*self._landmarks, *cuts})
        middles = [(a + b) / 2 for a, b in pairwise(marks)]
        near = [mark + size for mark in marks for size in _GRID[:150:2] if abs(size) < 1e6]
        labels = {float(round(y)) if self.labels.whole else y for y in middles + near}

        def weight(y: float) -> float:
            room = y if self.labels.whole else min(abs(y - mark) for mark in marks)
            return height if math.isfinite(height := self.at(y) * room) else 0.0

        inside = sorted(y for y in labels if y in self.labels.range)
        best = [max(ys, key=weight) for _, ys in groupby(inside, partial(bisect, sorted(cuts)))]
        return [y for y in best if weight(y) > 0] or best[:1]

    @cached_property
    def is_spoiled(self) -> bool:
        """Whether rounding shows where the mass lies, as it does after dividing by 1 - Φ(8)."""
        (label,) = self.typical(())
        exact = -value_at(self.loss, {**self.point, self.y: label})
        return abs(exact - self.log_density(label)) > 1e-6

    def mass(self, within: Range) -> Mass:
        """An integral with the cases that hold at a single label, or a sum."""
        if self.labels.whole:
            return self._sum(within)
        singles = (y for y in self._landmarks if y in within and self._is_single(y))
        return self._integral(within.low, within.high) + Mass(sum(map(self.at, singles)))

    def _is_single(self, y: float) -> bool:
        sides = [x for x in beside(y) if x in self.labels.range]
        return all(
            self._case(x) != self._case(y)
            and not math.isclose(self.at(x), self.at(y), rel_tol=1e-5)
            for x in sides
        )

    def _integral(self, low: float, high: float) -> Mass:
        inner = (y for y in self._landmarks if low < y < high and not _is_near(y, low, high))
        marks = [low, *inner, high]
        for ends in pairwise(marks):
            if ends not in self._integrals:
                self._integrals[ends] = self._between(*ends)
        return sum((self._integrals[ends] for ends in pairwise(marks)), NOTHING)

    def _between(self, low: float, high: float) -> Mass:
        inside = Range(low, high).inner_point
        if low >= high or _is_near(low, high) or not self.has_value(inside):
            return NOTHING
        mass = integral(self.log_density, self._inward(low, high), self._inward(high, low))
        if mass.value < math.inf:
            return mass
        return Mass(math.inf) if self._diverges(low, 1) or self._diverges(high, -1) else UNKNOWN

    def _inward(self, end: float, other: float) -> float:
        """The next float if the end is in another case, whose value would pass for a peak."""
        if end == 0 or math.isinf(end):
            return end
        inner = math.nextafter(end, other)
        return end if self._case(inner) == self._case(end) else inner

    def _diverges(self, end: float, side: int) -> bool:
        """Whether the density is at least 1/distance, far past where floats can follow it."""
        digits = (30, 100, 200)
        if math.isinf(end):
            places = [sp.Integer(-side * 10**k) for k in digits]
        else:
            digits = (-8, -10, -12) if end else (-30, -100, -200)
            places = [sp.Rational(end) + side * sp.Integer(10) ** k for k in digits]
        heights = [
            k * math.log(10) - value_at(self.loss, {**self.point, self.y: place})
            for k, place in zip(digits, places, strict=True)
        ]
        return all(b >= a - 1e-9 > -math.inf for a, b in pairwise(heights))

    def _sum(self, within: Range) -> Mass:
        first = math.floor(within.low) + (math.floor(within.low) not in within)
        last = round(max(first, *(y for y in self._landmarks if y < REACH / 10))) + TERMS
        if last - first > MAX_TERMS and within.high > first + MAX_TERMS:
            return UNKNOWN
        labels = range(first, int(min(last, within.high)) + 1)
        terms = [self.at(float(y)) for y in labels if y in within]
        if not math.isfinite(total := sum(terms)):
            return self._sum_before_overflow(terms)
        if within.high <= last or (terms[-1] <= 1e-30 * total and self.at(4.0 * last) <= terms[-1]):
            return Mass(total)
        slope = self.at(last + 1.0) - terms[-1]  # Euler and Maclaurin's correction
        rest = self._integral(last + 0.5, within.high)
        return Mass(total + slope / 24, abs(slope) * abs(slope / (terms[-1] or 1)) ** 2) + rest

    def _sum_before_overflow(self, terms: list[float]) -> Mass:
        if self.labels.range.high == math.inf and self._diverges(math.inf, -1):
            return Mass(math.inf)
        usable = terms[: next((i for i, t in enumerate(terms) if not math.isfinite(t)), 0)]
        return Mass(sum(usable), 1e6 * usable[-1]) if len(usable) > 20 else UNKNOWN


def turning_points(gap: Expr, floats: Floats) -> list[float]:
    """Where a part of it is zero, which includes wherever it changes sign or touches zero."""
    found: list[float] = []
    inner = (node.args[0] for node in nodes(gap) if node.is_Pow or node.is_Function)
    for part in dict.fromkeys([*inner, gap]):
        if floats.variable in symbols_in(part):
            roots = _roots(floats(part), sorted({*_GRID, *found}))
            # Rounded, so that an equality holds there.
            found += [float(f"{root:.14g}") if abs(root) > 1e-30 else 0.0 for root in roots]
    return sorted(set(found))


def beside(y: float, share: float = 1e-11) -> tuple[float, float]:
    step = share * abs(y) or 1e-30
    return y - step, y + step


def _is_near(y: float, *others: float) -> bool:
    return any(math.isclose(y, other, rel_tol=1e-12) for other in others)


def _roots(function: Function, grid: list[float]) -> list[float]:
    signed = [(x, value > 0) for x in grid if abs(value := function(x)) > 0]
    return [
        boundary(lambda x: function(x) >= 0, *((a, b) if is_positive else (b, a)))
        for (a, is_positive), (b, stays) in pairwise(signed)
        if is_positive != stays
    ][:8]


def _peak(function: Function, grid: list[float], known: list[float]) -> list[float]:
    """The place of the highest value, unless that is known already or is at an end."""

    def height(x: float) -> float:
        return value if math.isfinite(value := function(x)) else -math.inf

    heights = list(map(height, grid))
    best = heights.index(max(heights))
    if not 0 < best < len(grid) - 1 or any(
        abs(grid[best] - x) <= 1e-9 * (1 + abs(x)) for x in known
    ):
        return []
    low, high = grid[best - 1], grid[best + 1]
    for _ in range(45):
        a, b = low + 0.4 * (high - low), high - 0.4 * (high - low)
        low, high = (a, high) if height(a) < height(b) else (low, b)
    return [] if any(math.isclose(low, x, rel_tol=1e-6) for x in known) else [low]
