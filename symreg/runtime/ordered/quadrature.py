"""Integrals over an interval a row, for differences that would cancel."""

from collections.abc import Callable

import numpy as np

from symreg.runtime.arrays import Array

# Lobatto's nodes include the ends, so no kink can hide beyond the outermost.
_LEGENDRE = np.polynomial.Legendre.basis(7)
_NODES = np.r_[-1, _LEGENDRE.deriv().roots().real, 1]
SHARES, WEIGHTS = (_NODES + 1) / 2, 1 / (56 * _LEGENDRE(_NODES) ** 2)


def integrals(function: Callable[[Array, Array], Array], start: Array, width: Array) -> Array:
    """`function` takes points and their rows, and gives a stack. Intervals are halved as needed."""

    def rule(start: Array, width: Array, rows: Array) -> Array:
        points = start[:, None] + width[:, None] * SHARES
        values = function(points.ravel(), rows.repeat(len(SHARES)))
        return values.reshape(-1, *points.shape) @ WEIGHTS * width

    rows = np.arange(count := len(start))
    whole = rule(start, width, rows)
    total, size = np.zeros(whole.shape), np.zeros(whole.shape)
    for depth in range(60):
        left, right = (rule(start + side * width / 2, width / 2, rows) for side in (0, 1))
        size[:, rows] = np.maximum(size[:, rows], np.abs(left) + np.abs(right))
        is_open = (np.abs(left + right - whole) > 3e-14 * size[:, rows] + 1e-305).any(axis=0)
        is_open &= depth < 59 and len(rows) < 32 * count  # rounding noise would never settle
        np.add.at(total.T, rows[~is_open], (left + right).T[~is_open])
        if not is_open.any():
            break
        start, width, rows = start[is_open], width[is_open] / 2, np.tile(rows[is_open], 2)
        start, width = np.append(start, start + width), np.tile(width, 2)
        whole = np.hstack([left[:, is_open], right[:, is_open]])
    return total
