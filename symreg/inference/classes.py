"""The covariance of θ where each class has a score of its own."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from symreg.inference.covariance import (
    BLOCK_ROWS,
    INVERSE_HESSIAN,
    SANDWICH,
    Array,
    Design,
    NoInference,
    inverse_of,
)
from symreg.inference.result import Inference
from symreg.inference.sample import Sample
from symreg.predictor import Predictor

MOST_COEFFICIENTS = 3_000  # their covariance takes 72 MB, and some seconds to find
BLOCK_ENTRIES = 2_000_000  # of the rows' K × K curvatures, at one time


def has_baseline(module: ModuleType) -> bool:
    """Whether the data settle only the differences between the classes' coefficients."""
    return module.FACTS.get("shift_invariant", False) and not module.FACTS["penalized"]


def class_inference(
    module: ModuleType, fit: Any, sample: Sample, baseline: int | None
) -> Inference:
    """By default the baseline, if one is needed, is the first class that has rows."""
    size, count = fit.theta.shape
    if fit.theta.size > MOST_COEFFICIENTS:
        raise NoInference(
            f"with {fit.theta.size:,} coefficients in {count:,} classes the fit has no standard "
            f"errors: their covariance is formed only for up to {MOST_COEFFICIENTS:,}."
        )
    has_rows = sample.has_rows(count)
    # An empty class whose score ran to -inf is held there, which leaves the limiting model.
    is_left_out = ~has_rows & fit.on_boundary
    if baseline is None and has_baseline(module):
        baseline = int(np.argmax(has_rows))
    free = [k for k in range(count) if k != baseline and not is_left_out[k]]
    design = Design(sample.inputs.X, sample.has_intercept)
    is_likelihood = module.FACTS["likelihood"] == "exact"
    hessian, spread = np.zeros((2, size, size, count, count))
    for X, part, z, values in _blocks(Predictor.of(module, fit), sample, design):
        _add_gram(hessian, X, part.weights, module.row_hessian(z, part.y, **values))
        if not is_likelihood:
            slopes = module.row_gradient(z, part.y, **values)
            _add_gram(spread, X, part.weights, slopes[:, :, None] * slopes[:, None])
    places = (np.flatnonzero(design.used)[:, None] * count + free).ravel()
    covariance = inverse_of(_as_matrix(hessian, places))
    if not is_likelihood:
        covariance = covariance @ _as_matrix(spread, places) @ covariance
    covariance = _of_theta(covariance, design, places, is_left_out)
    method = INVERSE_HESSIAN if is_likelihood else SANDWICH
    return Inference(fit, method, covariance, np.inf, baseline)


def _blocks(predictor: Predictor, sample: Sample, design: Design) -> Iterator[tuple[Any, ...]]:
    """A few rows at a time: their centred X, themselves, their scores and their parameters."""
    size, count = predictor.theta.shape
    length = min(BLOCK_ROWS, 1 + BLOCK_ENTRIES // (count * max(count, size)))
    for start in range(0, len(sample.y), length):
        part = sample.take(rows := slice(start, start + length))
        z, values = predictor.scores(part.inputs), predictor.row_values(part.inputs)
        yield design.block(rows), part, z, values


def _add_gram(total: Array, X: Any, weights: Array, terms: Array) -> None:
    """Add Xᵀ diag(weights · terms[:, a, b]) X to total[:, :, a, b], at least where a ≤ b."""
    size, count = total.shape[1:3]
    if size <= count:  # for many classes, one product with every pair of columns is quicker
        X = X.toarray() if hasattr(X, "tocsr") else X
        pairs = X[:, :, None] * (X * weights[:, None])[:, None]
        total += np.tensordot(pairs, terms, axes=(0, 0))
        return
    for a in range(count):
        later = terms[:, a, a:] * weights[:, None]
        if hasattr(X, "tocsr"):
            products = np.dstack([(X.T @ (X * each[:, None])).toarray() for each in later.T])
        else:
            products = np.tensordot(X, X[:, :, None] * later[:, None], axes=(0, 0))
        total[:, :, a, a:] += products


def _as_matrix(total: Array, places: Any) -> Array:
    """For the coefficients at these places of `theta.ravel()`."""
    whole = np.triu(total) + np.triu(total, 1).swapaxes(2, 3)
    return whole.swapaxes(1, 2).reshape(len(total) * total.shape[2], -1)[np.ix_(places, places)]


def _of_theta(covariance: Array, design: Design, places: Any, is_left_out: Any) -> Array:
    """For the caller's columns and every class: 0 for what was held, NaN for a class left out."""
    size, count = design.size, len(is_left_out)
    square = np.zeros((size * count,) * 2)
    square[np.ix_(places, places)] = covariance
    blocks = square.reshape(size, count, size, count)  # a view
    for view in (blocks, blocks.transpose(2, 3, 0, 1)):
        view[0] -= np.tensordot(design.centre, view[1:], axes=1)
    blocks[:, is_left_out] = blocks[..., is_left_out] = np.nan
    return square
