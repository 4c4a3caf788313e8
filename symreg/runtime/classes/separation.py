"""Finds a direction along which J falls for ever, and says which classes it separates."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array, Operator, slices
from symreg.runtime.classes.design import Design
from symreg.runtime.classes.hessian import ClassHessian
from symreg.runtime.classes.objective import ClassObjective, RowHessians
from symreg.runtime.classes.preconditioner import Preconditioner
from symreg.runtime.costs import MOST_JOINT
from symreg.runtime.data import Block
from symreg.runtime.labels import describe_classes
from symreg.runtime.linear_algebra import conjugate_gradients, factorize
from symreg.runtime.objective import Point

ROUNDS = 8  # in which a direction is narrowed
FAR_CHANGE, NO_CHANGE = 1e9, 1e-7  # changes in a score, in units of a typical row's


def free_entries(objective: ClassObjective, point: Point) -> Array:
    """Those that no penalty holds: by its slope, its curvature or a kink."""
    (low, high), (_, slopes, curvatures) = objective.penalty.stretch(point.theta), point.penalty
    is_flat = np.abs(slopes) <= 1e-9 * objective.layout.scale
    return objective.layout.live & (low < high) & is_flat & ~(curvatures > 0)


def certified_condition(objective: ClassObjective, point: Point) -> float:
    """If some rows show that J rises in every direction, their Gram matrix's condition; or inf.

    Along a direction in which J falls for ever, no row's slope opposes another's. So the gradient
    cannot be small beside what the rows that slope in every class would give alone.
    """
    data, is_free = objective.data, free_entries(objective, point)
    columns = np.flatnonzero(objective.stacked(is_free).any(axis=0))
    if len(columns) > min(data.count, MOST_JOINT):
        return np.inf
    least = data.by_row(
        lambda block: np.abs(objective.terms(block, point.theta).slopes[~objective.held]).min(0)
    )
    design = Design(data, objective.classes, is_exact=True)
    gradient = objective.stacked(point.gradient * is_free)[:, columns].T * data.count
    gram, order = np.zeros((len(columns),) * 2), np.argsort(-least)
    for part in slices(
        min(data.count, 100 * len(columns)), max(2**19 // data.size, 25 * len(columns))
    ):
        rows = np.sort(order[part])
        A = design.rows_at(rows)[:, columns] * least[rows, None]
        factor, condition = factorize(gram := gram + A.T @ A)
        if condition < 1e11 and np.linalg.norm(factor @ gradient) < 0.5 and gram.diagonal().all():
            return condition
    return 0.0 if not len(columns) else np.inf


def why_no_class_optimum(
    objective: ClassObjective, point: Point, move: Array, names: Sequence[Any]
) -> str:
    """A reason, if theta or the latest move shows one."""
    ways = [objective.balanced(point.theta), move]
    faded = unfelt_ways(objective, point, ways) if point.optimality < 1e-6 else ()
    # Rounding is cut from these. Theta stays whole, as its least part may act on a huge cell.
    sizes = ((way, np.abs(way) * objective.layout.scale) for way in chain(ways[1:], faded))
    cleaned = (way * (size > NO_CHANGE * size.max()) for way, size in sizes)
    level = np.where(np.arange(len(move)) < objective.classes, np.sign(ways[0]), 0)
    every = chain([level] * (not objective.loss.is_shift_invariant), ways[:1], cleaned)
    reasons = (examine_way(objective, point, way, names) for way in every)
    return next(filter(None, reasons), "")


def unfelt_ways(objective: ClassObjective, point: Point, ways: list[Array]) -> Iterator[Array]:
    """Each direction, less its part that moves any score which still slopes or curves."""
    data, weights = objective.data, objective.data.rows.weights
    sizes = np.abs(objective.row_terms(point.theta, "slopes")) / (1 if weights is None else weights)
    sizes += np.abs(objective.row_hessians(point.theta, np.float64).own())
    is_free, is_true = free_entries(objective, point), np.arange(len(sizes))[:, None] == data.rows.y
    for way in (each * is_free for each in ways):
        is_felt = sizes > 1e-4 * sizes.mean()
        for _ in range(ROUNDS):
            if (part := unfelt_part(objective, is_felt, is_free, way)) is None:
                break
            change = data.scores(objective.stacked(part / np.abs(part * objective.units).sum()))
            if objective.loss.is_shift_invariant:
                change -= change[data.rows.y, np.arange(data.count)]
            # A score that has faded only so far, and that this would bring back, must stay too.
            is_wrong = np.where(is_true, -change, change) > NO_CHANGE
            if not (is_wrong := is_wrong & ~is_felt & ~objective.held[:, None]).any():
                yield part
                break
            is_felt |= is_wrong | (is_true & is_wrong.any(axis=0))


def unfelt_part(objective: ClassObjective, is_felt: Array, is_free: Array, way: Array) -> Any:
    """The part of a direction that leaves the marked scores as they are; None if it has none."""
    layout, felt = objective.layout, is_felt.astype(float)
    if is_felt[~objective.held].all() or not way.any():
        return None
    design = Design(objective.data, objective.classes, is_exact=True)
    mean = (-1 / np.maximum(felt.sum(axis=0), 1), felt, felt)
    hessian = ClassHessian(design, RowHessians(felt, (mean,) * objective.loss.is_shift_invariant))
    preconditioner, least = Preconditioner(design), 1e-3 * layout.size_of(way)
    first = np.abs(hessian.times(way) * is_free / layout.scale).max()
    for _ in range(12):
        target = hessian.times(way) * is_free
        if np.abs(target / layout.scale).max() <= 1e-12 * max(first, felt.mean() * least):
            break
        solve = preconditioner.for_step(hessian, 1e-6 * felt.mean() * layout.scale**2)
        system = masked(hessian.times, is_free), masked(solve, is_free), target, 1e-5
        hessian.products = 0
        way = objective.balanced(way - conjugate_gradients(*system, preconditioner.patience)[0])
        preconditioner.record(hessian.products)
        if not layout.size_of(way) > least:
            return None
    return way


def masked(operator: Operator, mask: Array) -> Operator:
    return lambda vector: operator(vector) * mask


def examine_way(objective: ClassObjective, point: Point, way: Array, names: Sequence[Any]) -> str:
    """Say why there is no optimum, if J is no higher infinitely far along this direction."""
    size = objective.data.layout.size_of(objective.stacked(way)).max()
    if not 0 < size < np.inf:
        return ""
    way = way / size
    lengths = FAR_CHANGE * objective.score_size(point.theta) * np.array([1, 1e-3])

    def total(length: float) -> float:
        def loss(block: Block) -> Any:
            z = objective.scores(block, point.theta) + length * changes(objective, block, way)
            return objective.terms_at(z, block.rows).total

        penalty = objective.penalty.terms(point.theta + length * way).values.sum()
        return objective.data.total(loss) / objective.data.count + penalty

    if not (far := total(lengths[0])) <= point.value + objective.value_rounding(point):
        return ""
    if far < min((nearer := total(lengths[1])) - 1e-3 * abs(nearer), -abs(point.value)):
        return "There is no optimum: the objective is unbounded below."
    is_rising = far > nearer + 1e-9 * (1 + abs(nearer))  # and was only higher still at the start
    return "" if is_rising else describe_way(objective, point, way, names)


def changes(objective: ClassObjective, block: Block, way: Array) -> Array:
    """In the scores; for a loss that only compares them, less the largest in each row."""
    change = block.scores(objective.stacked(way))
    if objective.loss.is_shift_invariant:
        change -= change[~objective.held].max(axis=0)
        change[objective.held] = 0
    return np.where(np.abs(change) > 10 * NO_CHANGE, change, 0)


def describe_way(objective: ClassObjective, point: Point, way: Array, names: Sequence[Any]) -> str:
    def counts(block: Block) -> tuple[Any, ...]:
        change, y = changes(objective, block, way), block.rows.y
        true, z = (y, np.arange(len(y))), objective.scores(block, point.theta)
        leads = (change[true] - change) / (10 * NO_CHANGE)
        is_behind = (leads > 1) | (z[true] > z)
        behind = np.array([np.bincount(y, each, objective.classes) for each in is_behind]).T
        lost = np.count_nonzero(leads[~objective.held] < -1)  # as a bounded loss may let rows be
        # A loss that turns flat reaches its lowest value. Any other still slopes a long way out.
        far = objective.terms_at(100 * change / (np.abs(change).max(axis=0) + 1e-300), block.rows)
        return (
            behind,
            (leads > 1).any(axis=1) & ~objective.held,
            lost,
            np.count_nonzero(far.slopes * change),
        )

    behind, falls, lost, sloping = objective.data.total(counts)
    if not sloping:
        return ""
    verdict = "There is no optimum" if objective.is_convex else "The fit found no optimum"
    verdict += separation_of(objective, behind, falls, names) if falls.any() and not lost else ""
    return f"{verdict}: {growth_along(objective, way, NO_CHANGE)}"


def describe_drift(objective: ClassObjective, step: Array) -> str:
    largest = np.abs(step * objective.layout.scale).max()
    return f"The fit found no optimum: {growth_along(objective, step, 1e-3 * largest)}"


def growth_along(objective: ClassObjective, way: Array, least: float) -> str:
    stack, layout = objective.stacked(way)[~objective.held], objective.data.layout
    sizes = np.ptp(stack, axis=0) if objective.loss.is_shift_invariant else abs(stack).max(axis=0)
    if not (columns := layout.describe(sizes * layout.scale > least)):
        return "J keeps falling as the intercepts grow without bound."
    growth = f"J keeps falling as coefficients grow without bound, in {columns}"
    return f"{growth}." + " A convex penalty gives an optimum." * objective.loss.is_likelihood


def separation_of(
    objective: ClassObjective, behind: Array, falls: Array, names: Sequence[Any]
) -> str:
    """`behind` counts, for each two classes, the rows of the first in which the second ends lower.

    `falls` marks the classes that fall for ever in some row.
    """
    rows = np.bincount(objective.data.rows.y, minlength=objective.classes)
    is_apart = (behind == rows[:, None]) | np.eye(len(rows), dtype=bool) | (rows == 0)
    is_alone = (is_apart & is_apart.T).all(axis=1) & (rows > 0)
    if (is_alone == (rows > 0)).all():
        return ", because of complete separation"
    partial = ", because of partial (quasi-complete) separation"
    if (is_alone := is_alone & falls).any():
        return f"{partial} of {describe_classes(names, is_alone, rows)} from the others"
    is_left = falls & (rows > 0)
    return f"{partial}, which rules out {describe_classes(names, is_left, rows)} for some rows"
