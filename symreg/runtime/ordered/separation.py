"""Separation: a direction whose scores put all the classes in order, so that J has no minimum."""

from collections.abc import Iterable, Iterator

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.costs import MOST_JOINT
from symreg.runtime.objective import Point
from symreg.runtime.ordered.design import OrderedData
from symreg.runtime.ordered.objective import OrderedObjective

TIED = 1e-8  # a change in a score, in units of a typical row's


def why_separated(objective: OrderedObjective, point: Point, ways: Iterable[Array]) -> str:
    """Why there is no optimum, if one of these directions shows it."""
    if objective.penalty.is_coercive:
        return ""
    return next(filter(None, (_examine(objective, point, way) for way in ways)), "")


def _examine(objective: OrderedObjective, point: Point, way: Array) -> str:
    data, layout = objective.data, objective.data.table.layout
    whole = data.in_table(way) / layout.size_of(data.in_table(way))
    way = np.where(np.abs(whole) * layout.scale > 10 * TIED, whole, 0)
    margins = _margins(objective, way)
    if margins is None and (way != whole).any():  # beside a huge cell, a tiny entry counts
        margins = _margins(objective, way := whole)
    if margins is None:
        return ""
    far = point.theta + 1e12 * objective.score_size(point.theta) * data.from_table(0 * margins, way)
    rise = objective.penalty.terms(far).values.sum() - point.penalty.values.sum()
    is_complete = margins.min() > TIED
    if not rise <= is_complete * point.loss.value + objective.value_rounding(point):
        return ""
    ranks = np.argsort(np.argsort(-np.abs(way) * layout.scale))
    for part in (way * (ranks < count) for count in range(1, min(len(way), 9) * is_complete)):
        if (fewer := _margins(objective, part)) is not None and fewer.min() > TIED:
            way = part
            break
    verdict = "There is no optimum" if objective.is_convex else "The fit found no optimum"
    kind = "complete" if is_complete else "partial (quasi-complete)"
    growth = f"J keeps falling as coefficients grow without bound, in {layout.describe(way != 0)}"
    return f"{verdict}, because of {kind} separation: {growth}. A convex penalty gives an optimum."


def _margins(objective: OrderedObjective, way: Array) -> Array | None:
    """Between each class's scores and the next one's; None if any overlap, or all are equal."""
    data = objective.data
    lowest, highest = np.full(data.cuts + 1, np.inf), np.full(data.cuts + 1, -np.inf)
    scores = data.table.scores(way)
    np.minimum.at(lowest, data.rows.y, scores)
    np.maximum.at(highest, data.rows.y, scores)
    margins = lowest[1:] - highest[:-1]
    return margins if margins.min() >= -TIED and highest[-1] - lowest[0] > 1e3 * TIED else None


def faded_ways(objective: OrderedObjective, point: Point, step: Array) -> Iterator[Array]:
    """The step; then it and theta, less their parts that move any end which still has a slope."""

    yield step
    data, y = objective.data, objective.data.rows.y
    # A penalty holds a coefficient that is at zero, so that one must not move.
    is_free = data.layout.live & ((point.theta != 0) | (not objective.penalty.is_active))
    entries = np.union1d(np.arange(data.cuts), np.flatnonzero(is_free))
    for share in (1e-4, 1e-7) if len(entries) <= MOST_JOINT else ():
        sizes = np.abs(objective.row_terms(point.theta, "slopes"))
        weights = 1 if data.rows.weights is None else data.rows.weights
        is_held = sizes > share * point.loss.slope * weights
        if is_held.sum() == np.count_nonzero(y) + np.count_nonzero(y < data.cuts):
            return
        null = _null_space(data if len(entries) == data.size else data.select(entries), is_held)
        scale = data.layout.scale[entries]
        for way in (step, point.theta):
            part = np.zeros(data.size)
            part[entries] = null @ (way[entries] * scale @ null) / scale
            yield part


def _null_space(data: OrderedData, is_held: Array) -> Array:
    """The directions that move none of these ends, with each column in its own unit."""
    curvatures, scale = is_held[[0, 0, 1]] * np.array([[1.0], [0], [1]]), data.layout.scale
    gram = data.gram(lambda block: curvatures[:, block.place]) / scale / scale[:, None]
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, values < 1e-13 * max(values[-1], 1)]
