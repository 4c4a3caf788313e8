"""Where a fit with no penalty begins: one least-squares fit, stretched."""

import numpy as np

from symreg.runtime.arrays import Array, is_array
from symreg.runtime.linear_algebra import factorize
from symreg.runtime.objective import Point
from symreg.runtime.ordered.design import curvature_in_z
from symreg.runtime.ordered.objective import OrderedObjective

QUARTILES = 1.349  # standard deviations between them, in a bell curve
MOST_EXPLAINED = 0.9


def stretched_start(objective: OrderedObjective, constant: Array, dtype: type) -> Point | None:
    """None if rows of one class differ in more than X, or if the constant fit is no worse.

    At the constant fit a slope depends only on the class, so a scoring step is least squares.
    That fit takes all the hidden score's variance for noise. If the step explains a share of it,
    then the cuts and the coefficients are too small by the root of the share that is left.
    """
    data, rows, link = objective.data, objective.data.rows, objective.link
    if rows.offset is not None or any(map(is_array, rows.parameters)):
        return None
    places, absent = data.find_ends(np.arange(data.cuts + 1))
    terms = np.array(link.direct_terms(constant.take(places), absent, rows.parameters))
    shares = np.bincount(rows.y, rows.weights) / data.count
    slopes = (terms[1] + terms[2]) / (shares @ curvature_in_z(terms[3:]))
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    matrix = data.table.gram(lambda block: weights[block.place], dtype)
    factor, condition = factorize(matrix)
    if not condition < 1e4:
        return None
    whitened = factor @ data.table.correlate(slopes[rows.y] * weights)
    explained = whitened @ whitened / data.count**2 * (QUARTILES / link.survey.spread) ** 2
    median, step = link.survey.median, whitened @ factor / data.count
    theta = data.from_table(constant[: data.cuts] - median, step)
    theta /= (1 - min(explained, MOST_EXPLAINED)) ** 0.5
    theta[: data.cuts] += median
    point = objective.at(theta)
    is_better = point.is_finite and point.value < shares @ terms[0]
    return point if is_better and point.violations.max() < np.inf else None
