"""Sums over rows, and inverses, for the covariance of the coefficients of several scores."""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symreg.errors import InputError, require

Array = NDArray[np.float64]

BLOCK_ROWS = 8192
INVERSE_HESSIAN, SANDWICH = "the inverse Hessian", "the sandwich estimate (HC0)"


class NoInference(InputError):
    """The fit has no standard errors; the message says why."""


class Design:
    """One score's columns, dense or sparse. Centring them keeps a Hessian well conditioned."""

    def __init__(self, X: Any, has_intercept: bool = True) -> None:
        self.X, self.size = X, X.shape[1] + 1
        self.centre = np.asarray(X.mean(axis=0)).ravel() * has_intercept
        if hasattr(X, "tocsr"):  # centring fills a column, and only a full one can need it
            self.centre *= np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2
        self.used = np.arange(self.size) >= (0 if has_intercept else 1)

    def block(self, rows: slice) -> Any:
        """Centred, after a column of ones."""
        X = self.X[rows]
        if not hasattr(X, "tocsr"):
            return np.insert(X - self.centre, 0, 1, axis=1)
        sparse = require("scipy.sparse", "special")
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        return sparse.hstack([ones, X - ones @ sparse.csr_array(self.centre[None])], format="csr")


def as_table(X: Any) -> Any:
    """Floats on two axes: an array, or a sparse one by rows."""
    if hasattr(X, "tocsr"):
        return require("scipy.sparse", "special").csr_array(X, dtype=float)
    table = np.asarray(X, float)
    return table[:, None] if table.ndim == 1 else table


def spans(designs: Sequence[Design]) -> list[slice]:
    """Where each score's coefficients lie among them all."""
    return [slice(*ends) for ends in pairwise(accumulate((d.size for d in designs), initial=0))]


def gram(designs: Sequence[Design], weights: Array) -> Array:
    """The matrix whose block (a, b) is Xₐᵀ diag(weights[a, b]) X_b, for the fitted coefficients."""
    places = spans(designs)
    total = np.zeros((places[-1].stop,) * 2)
    for start in range(0, weights.shape[-1], BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        blocks = [design.block(rows) for design in designs]
        for a, b in combinations_with_replacement(range(len(designs)), 2):
            product = blocks[a].T @ (blocks[b] * weights[a, b, rows, None])
            total[places[a], places[b]] += (
                product.toarray() if hasattr(product, "tocsr") else product
            )
    used = np.concatenate([design.used for design in designs])
    return (np.triu(total) + np.triu(total, 1).T)[np.ix_(used, used)]


def uncentred(designs: Sequence[Design], covariance: Array) -> Array:
    """For the caller's columns, with zeros for an intercept that was held."""
    places = spans(designs)
    undo = np.eye(places[-1].stop)
    for design, place in zip(designs, places, strict=True):
        undo[place.start, place.start + 1 : place.stop] = -design.centre
    undo = undo[:, np.concatenate([design.used for design in designs])]
    return undo @ covariance @ undo.T


def inverse_of(hessian: Array) -> Array:
    """It must be safely positive definite."""
    unit = np.sqrt(np.abs(hessian.diagonal()))
    if unit.all() and np.isfinite(hessian).all():
        values, vectors = np.linalg.eigh(hessian / np.outer(unit, unit))
        if values[0] > 1e-12 * values[-1]:
            return (vectors / values) @ vectors.T / np.outer(unit, unit)
    raise NoInference("the Hessian is singular, or too nearly so to give standard errors.")
