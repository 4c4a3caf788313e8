"""Dependent columns: they are named, and the smallest of the solutions is chosen."""

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.data import Data, Weigh, unweighted
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.linear_algebra import decompose, row_space
from symreg.runtime.objective import Objective, Point


def evenly(data: Data) -> Weigh:
    """Weights under which a row of huge cells does not make its columns look alike."""
    return lambda block: (block.mapped(np.abs).scores(1 / data.layout.scale) + data.size) ** -2


def refuse_swamped_columns(objective: Objective, point: Point) -> None:
    """Huge cells in the same rows of several columns can leave float64 no digits for the rest."""
    is_huge = np.abs(point.loss.gradient) > 1e6 * point.loss.slope * objective.layout.scale
    part = objective.data.select(np.union1d(0, np.flatnonzero(is_huge)))
    weighs = evenly(part), unweighted
    true, seen = ((decompose(part, part.gram_root(weigh))[1] > 1e-12).sum() for weigh in weighs)
    if seen < true:
        cause = f"huge cells in the same rows of {objective.layout.describe(is_huge)}"
        raise FloatingPointError(f"{cause} swamp all the others. Are they codes for gaps?")


def smallest_solution(data: Data, theta: Array) -> tuple[Array, str]:
    """The smallest coefficients that give the same scores, and a complaint if others do too."""
    layout, involved = data.layout, ~data.layout.live
    live, missing = np.flatnonzero(layout.live), int(involved[COEFFICIENTS].sum())
    if not data.costs.can_decompose:
        missing = max(missing, data.size - 1 + layout.has_intercept - data.count)
        complaint = f"X is rank deficient: at least {missing} of its columns depend on the others"
        return theta, f"{complaint}, so this is one of many solutions." if missing else ""

    if space := row_space(data, evenly(data)):
        lengths, _, vectors = space
        missing, theta = missing + len(live) - len(vectors), theta.copy()
        involved = involved | ((vectors**2).sum(axis=0) < 1 - 1e-9)
        shrunk = shrink(theta[..., live].T, lengths[live], vectors[:, live], live > 0)
        theta[..., live] = shrunk.T
    complaint = (
        f"X is rank deficient: {missing} of its columns depend on the others, so this is the "
        f"smallest of many solutions. The dependence involves {layout.describe(involved)}."
    )
    return theta, complaint if missing else ""


def shrink(theta: Array, lengths: Array, vectors: Array, counted: Array) -> Array:
    """Minimize the norm of theta[counted], keeping vectors @ (lengths * theta) as it is.

    Several thetas may stand side by side, as columns.
    """
    if len(theta) > 2 * len(vectors):  # wide: project on the rows, and let the intercept follow
        rows = vectors * lengths
        if not counted[0]:
            rows = (np.linalg.qr(rows[:, :1], mode="complete")[0][:, 1:].T @ rows)[:, 1:]
        order = np.argsort(-lengths[counted])  # QR is accurate in each row if the largest lead
        basis = np.linalg.qr(rows.T[order])[0][np.argsort(order)]
        change = np.zeros(theta.shape)
        change[counted] = basis @ (basis.T @ theta[counted]) - theta[counted]
        if not counted[0]:
            first = vectors[:, 0]
            change[0] = -first @ (vectors * lengths @ change) / (first @ first * lengths[0])
        return theta + change
    projector = np.eye(len(theta)) - vectors.T @ vectors
    null = np.zeros((len(theta) - len(vectors), len(theta)))
    for direction in null:
        pivot = int(np.argmax(projector.diagonal()))
        column = projector[pivot] / projector[pivot, pivot] ** 0.5
        projector -= np.outer(column, column)
        # Exact zeros stop unrelated columns, perhaps in very different units, from mixing.
        direction[:] = np.where(np.abs(column) > 1e-11, column, 0) / lengths
        direction /= np.linalg.norm(direction[counted])
    seen = null[:, counted]
    normal = seen @ seen.T + 1e-14 * np.eye(len(null))
    for _ in range(2):
        theta = theta - null.T @ np.linalg.solve(normal, seen @ theta[counted])
    return theta
