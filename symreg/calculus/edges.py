"""The cases of a density and their edges in y, and how much probability lies at each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

import sympy as sp
from sympy import Expr

from symreg.calculus.distribution import SIZES, Distribution, beside
from symreg.model import functions as fn
from symreg.model.conditions import Condition
from symreg.model.ranges import Labels
from symreg.model.symbols import symbols_in
from symreg.prover.cases import Clause


@dataclass(frozen=True)
class Edge:
    """Where a case ends because `limit` stops holding. With no limit, it is the case as a whole."""

    case: Clause
    limit: Condition | None = None


def edges_of(loss: Expr, y: Expr) -> list[Edge]:
    return [
        Edge(case, limit)
        for case in dict.fromkeys(_cases(loss, ()))
        for limit in (None, *(c for c in case if y in symbols_in(c.value)))
    ]


def ends_of(labels: Labels, y: Expr) -> list[Edge]:
    """The ends of a range of labels may cut mass off as well. They belong to no case."""
    ends = (labels.range.low, 1), (labels.range.high, -1)
    gaps = (side * (y - sp.Rational(end)) for end, side in ends if math.isfinite(end))
    return [Edge((), Condition.of_branch(gap, labels.whole)) for gap in gaps]


def _cases(node: Expr, path: Clause) -> Iterator[Clause]:
    """The conditions that lead to each branch that has a value."""
    if isinstance(node, fn.Branch):
        condition = Condition.of_branch(*node.args[:2])
        yield from _cases(node.args[2], (*path, condition))
        yield from _cases(node.args[3], (*path, condition.negation))
    elif node.has(fn.Branch):
        for part in (part for part in node.args if part.has(fn.Branch)):
            yield from _cases(part, path)
    elif path and node is not sp.nan:
        yield path


def log_weight(edge: Edge, at: Distribution) -> float | None:
    """Roughly the log of the probability just inside the edge, or None if no label lies there."""
    limits = [c for c in edge.case if at.y in symbols_in(c.value)]
    if not at.is_allowed or not all(at.holds(c, 0.0) for c in edge.case if c not in limits):
        return None
    weights = [
        _log_mass_near(label, side, edge.case, at)
        for limit in (limits if edge.limit is None else [edge.limit])
        for label, side, beyond in _last_labels(limit, at)
        if _is_in(edge.case, label, at)
        and (beyond in at.labels.range if edge.case else at.has_value(label))
    ]
    if not weights and edge.limit is None:
        label = at.labels.range.inner_point
        return 0.0 if _is_in(edge.case, label // 1 if at.labels.whole else label, at) else None
    return max(weights, default=None)


def _is_in(case: Clause, label: float, at: Distribution) -> bool:
    return label in at.labels.range and all(at.holds(condition, label) for condition in case)


def _last_labels(limit: Condition, at: Distribution) -> Iterator[tuple[float, int, float]]:
    """The last labels that meet it, each with the direction inwards and the first label beyond."""
    for root in at.turning_points(limit.value):
        around = (round(root) + step for step in (-1.0, 0.0, 1.0))
        labels = around if at.labels.whole else sorted((root, *beside(root)))
        for a, b in pairwise(labels):
            if at.holds(limit, a) != at.holds(limit, b):
                yield (a, -1, b) if at.holds(limit, a) else (b, 1, a)


def _log_mass_near(label: float, side: int, case: Clause, at: Distribution) -> float:
    """The largest box that fits under the density, with one side at the label."""

    def height(step: float) -> float:
        value = at.log_density(label + side * step)
        return value if value < math.inf else -math.inf

    def is_inside(step: float) -> bool:
        return _is_in(case, label + side * step, at)

    whole, first, closest = at.labels.whole, height(0), 1e-8 * abs(label) + 1e-20
    sizes = (round(s) for s in SIZES if s >= 1) if whole else (s for s in SIZES if s > closest)
    steps = takewhile(is_inside, sizes)
    if not whole and is_inside(closest) and _is_singular(*(height(k * closest) for k in (1, 2, 4))):
        # The formula ends here by itself, so nothing is cut off and any box will do.
        boxes = (min(height(a), height(b)) + math.log(b - a) for a, b in pairwise(steps))
        return max(boxes, default=-math.inf)
    far = round(SIZES[-1])
    if first == -math.inf or (is_inside(far) and height(far) >= first):  # a tail counts once
        return first
    best = first if whole else -math.inf
    for step in steps:
        if (box := min(first, height(step)) + math.log(step + whole)) < best:
            break
        best = box
    return first if best == -math.inf else best  # a case at a single label


def _is_singular(near: float, middle: float, far: float) -> bool:
    """A smooth log-density changes half as much over half the distance."""
    change = abs(near - middle)
    return max(1e-3, 1e-9 * abs(near), 0.75 * abs(middle - far)) < change < math.inf
