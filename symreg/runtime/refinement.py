"""Iterative refinement of least squares, with residuals in twice the precision."""

import numpy as np

from symreg.runtime.arrays import EPSILON, Array, slices
from symreg.runtime.dense import DenseData
from symreg.runtime.layout import COEFFICIENTS
from symreg.runtime.objective import Factored, Objective


def refine(objective: Objective, theta: Array, hessian: Factored, tol: float) -> Array:
    """Correct theta, in X's own coordinates, until it is the exact solution rounded."""
    data, layout, condition = objective.data, objective.layout, hessian.condition
    is_cheap = data.count * data.size <= (5_000 if condition > 1e3 else 400)
    is_dense_and_tall = isinstance(data, DenseData) and data.size <= data.count + 1
    if not (is_dense_and_tall and (is_cheap or condition * EPSILON > tol)):
        return theta
    zeros = np.zeros(data.count)
    _, slopes, weights = objective.loss.all_terms(zeros, data.rows.y, *data.rows.parameters)
    targets = -np.divide(slopes, weights, out=zeros, where=weights != 0)
    weights = weights if data.rows.weights is None else weights * data.rows.weights
    previous = np.inf
    for _ in range(8):
        gradient = exact_gradient(objective, theta, targets, weights) / data.count
        gradient[COEFFICIENTS] += layout.shift[COEFFICIENTS] * gradient[0]
        gradient += objective.penalty.terms(theta).slopes
        step = hessian.solve(gradient * layout.live)
        if not (size := layout.size_of(step)) < previous / 2:
            break
        step = layout.centred(step, -1)
        theta, previous = theta - step, size
        if (np.abs(step) <= 1e-13 * np.abs(theta)).all():
            break
    return theta


def exact_gradient(objective: Objective, theta: Array, targets: Array, weights: Array) -> Array:
    data, offset = objective.data, objective.data.rows.offset
    assert isinstance(data, DenseData)
    total, error = np.zeros(data.size), np.zeros(data.size)
    for rows in slices(data.count, max(8, 2**14 // data.size)):
        X = data.uncentred(rows)
        columns = np.vstack([np.full(len(X), float(data.layout.has_intercept)), X.T])
        products, errors = exact_product(columns, theta[:, None])
        others = [-targets[rows]] + ([] if offset is None else [offset[rows]])
        residuals, leftover = exact_sum(np.vstack([products, *others]))
        leftover += errors.sum(axis=0)
        residuals, errors = exact_product(residuals, weights[rows])
        leftover = leftover * weights[rows] + errors
        products, errors = exact_product(columns, residuals)
        total, small = exact_sum(np.vstack([total, products.T]))
        error += small + errors.sum(axis=1) + columns @ leftover
    return total + error


def exact_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product and its exact error, by Dekker's split into halves of 26 bits."""
    a_high, b_high = ((scaled := 134217729.0 * x) - (scaled - x) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def exact_sum(terms: Array) -> tuple[Array, Array]:
    """Sums down the columns, as a large part and a small. Parts on a common grid add exactly."""
    grid = np.ldexp(1.0, np.frexp(np.abs(terms).max(axis=0) * (len(terms) + 2))[1])
    coarse = (terms + grid) - grid
    large, small = coarse.sum(axis=0), (terms - coarse).sum(axis=0)
    total = large + small
    return total, small - (total - large)
