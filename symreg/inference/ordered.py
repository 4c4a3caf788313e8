"""The covariance of θ and of the cuts between ordered classes."""

from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from symreg.errors import require
from symreg.inference.covariance import INVERSE_HESSIAN, Array, Design, gram, inverse_of
from symreg.inference.result import Inference
from symreg.inference.sample import Sample
from symreg.predictor import Predictor


def ordered_inference(module: ModuleType, fit: Any, sample: Sample) -> Inference:
    """Such a model is always a likelihood. An empty class is left out, so its two cuts are one."""
    has_rows = sample.has_rows(len(fit.cuts) + 1)
    ranks, count = np.cumsum(has_rows) - 1, int(has_rows.sum())
    y, weights = ranks[sample.y.astype(np.intp)], sample.weights
    predictor = replace(Predictor.of(module, fit), cuts=fit.cuts[np.flatnonzero(has_rows)[:-1]])
    z, values = predictor.scores(sample.inputs), predictor.row_values(sample.inputs)
    curvatures = module.row_derivatives(z, y, **values)[2]

    # A row's two cuts are scores too: each is linear in the indicators of the row's class.
    sparse = require("scipy.sparse", "special")
    indicators = Design(sparse.eye_array(count, format="csr")[y], has_intercept=False)
    designs = [features := Design(sample.inputs.X), indicators, indicators]
    width = features.size - 1
    # From θ and the cuts to those designs' coefficients, of which no intercept is used.
    below_and_above = np.vstack([np.eye(count, count - 1, shift) for shift in (-1, 0)])
    ties = sparse.block_diag([sparse.eye_array(width + 1, width, k=-1), below_and_above], "csr")
    covariance = inverse_of(ties.T @ gram(designs, weights * curvatures) @ ties)
    undo = _undo(features.centre, ranks[:-1], count)
    return Inference(
        fit, INVERSE_HESSIAN, undo @ covariance @ undo.T, degrees_of_freedom=np.inf, baseline=None
    )


def _undo(centre: Array, ranks: Any, count: int) -> Array:
    """The map to θ and all the cuts, from the coefficients and finite cuts of centred columns."""
    width = len(centre)
    cuts = np.column_stack(
        [np.tile(centre, (len(ranks), 1)), ranks[:, None] == np.arange(count - 1)]
    )
    cuts[(ranks < 0) | (ranks == count - 1)] = np.nan
    return np.vstack([np.eye(width + 1, width + count - 1, -1), cuts])
