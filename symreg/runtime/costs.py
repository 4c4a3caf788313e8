"""Rough times in nanoseconds, from which the solvers choose their methods.

They were fitted to timings of NumPy with OpenBLAS on two x86-64 cores. Only their ratios matter,
and an error in one costs time, never accuracy.
"""

from typing import NamedTuple

STEP_CALLS, STEP_PER_ROW, STEP_PER_COLUMN = 45_000, 10, 40
READ_CACHED, READ_UNCACHED, READ_SPARSE, COPY = 0.06, 0.14, 1.0, 0.5  # for each entry
MULTIPLY, MULTIPLY_SPARSE = 0.009, 8  # for each product in a Gram matrix
FACTOR_CALLS, FACTOR_PER_COLUMN, FACTOR_PER_PRODUCT = 10_000, 800, 0.025
JOINT_CALLS, JOINT_PER_ROW = 150_000, 50  # more for a step in several scores
CLASS_READ, CLASS_MULTIPLY, CLASS_PER_SCORE = 0.4, 0.03, 1.0  # in a product, with classes
DIRECT_CLASS_STEP = 1_000_000  # up to which a fit with classes forms its Hessian for each step
USUAL_PRODUCTS = 60  # with the Hessian, in such a fit
MOST_JOINT = 3_000  # entries of a factored Hessian in several scores
CACHED_ENTRIES = 3_000_000
MOST_FACTORED = 5_000  # columns, or rows of wide data


class Costs(NamedTuple):
    step: float  # one evaluation of J and its gradient
    gram: float  # AᵀA, or AAᵀ if that is smaller
    rough_row: float | None  # a row's part in a float32 Gram matrix; None if no row may be dense
    can_decompose: bool = True  # sparse data with more than 3,000 columns cannot

    @classmethod
    def of(cls, rows: int, size: int, stored: int | None = None) -> Costs:
        """`stored` counts the entries of a sparse X."""
        calls, narrow = STEP_CALLS + STEP_PER_ROW * rows + STEP_PER_COLUMN * size, min(rows, size)
        if stored is not None:
            gram = MULTIPLY_SPARSE * (stored * (2.5 + stored / max(rows, size)) + narrow**2 / 2)
            return cls(calls + 2 * READ_SPARSE * stored, gram, None, size <= 3_000)
        read = READ_CACHED if rows * size <= CACHED_ENTRIES else READ_UNCACHED
        row = size * MULTIPLY * (narrow + min(narrow, 100))  # BLAS is slower on a narrow matrix
        step, copy = calls + 2 * read * rows * size, size * COPY
        return cls(step, rows * (row + copy), row / 2 + copy)


def product_cost(costs: Costs, rows: int, size: int, classes: int) -> float:
    """A float32 product with the Hessian of a loss with classes."""
    if costs.rough_row:
        reading = rows * size * (CLASS_READ + CLASS_MULTIPLY * classes)
    else:
        reading = (costs.step - STEP_PER_ROW * rows) * (2 + classes / 6)
    return STEP_CALLS + reading + CLASS_PER_SCORE * classes * (rows + 2 * size)


def matrix_cost(rows: int, size: int) -> float:
    """To form a float32 Gram matrix, and factor it."""
    return STEP_CALLS + rows * size * (MULTIPLY * size + 4 * COPY) + factor_cost(size)


def factor_cost(size: int) -> float:
    return FACTOR_CALLS + size * (FACTOR_PER_COLUMN + FACTOR_PER_PRODUCT * size**2)
