"""Rough times in nanoseconds, from which the solvers choose their methods.

They were fitted to timings of NumPy with OpenBLAS on two x86-64 cores. Only their ratios matter,
and an error in one costs time, never accuracy.
"""

from typing import NamedTuple

CALLS_OF_A_STEP = 40_000
KERNEL_PER_ROW = 10
VECTORS_PER_COLUMN = 40
READ_PER_ENTRY = (0.06, 0.15)  # of a dense X that fits in the cache, and of one that does not
CACHED_ENTRIES = 3_000_000
COPY_PER_ENTRY = 0.6
GRAM_PER_PRODUCT = 0.008  # BLAS is as slow as this on a Gram matrix of a hundred more columns
SPARSE_READ_PER_ENTRY = 1.0
SPARSE_GRAM_PER_PRODUCT = 8
CALLS_OF_A_FACTOR, FACTOR_PER_COLUMN, FACTOR_PER_PRODUCT = 15_000, 1_500, 0.014
MOST_FACTORED = 5_000  # columns, or rows of wide data


class Costs(NamedTuple):
    step: float  # one evaluation of J and its gradient
    gram: float  # AᵀA, or AAᵀ if that is smaller
    sampled_row: float | None  # one row's part in a float32 Gram matrix, if there can be one


def step_cost(rows: int, size: int, read: float) -> float:
    return CALLS_OF_A_STEP + KERNEL_PER_ROW * rows + VECTORS_PER_COLUMN * size + 2 * read


def dense_costs(rows: int, size: int) -> Costs:
    read = rows * size * READ_PER_ENTRY[rows * size > CACHED_ENTRIES]
    products = GRAM_PER_PRODUCT * (min(size, rows) + 100)
    sampled_row = size * (COPY_PER_ENTRY + products / 2)
    return Costs(
        step_cost(rows, size, read), rows * size * (COPY_PER_ENTRY + products), sampled_row
    )


def sparse_costs(rows: int, size: int, entries: int) -> Costs:
    products = entries * (2.5 + entries / max(rows, size)) + min(rows, size) ** 2 / 2
    step = step_cost(rows, size, SPARSE_READ_PER_ENTRY * entries)
    return Costs(step, SPARSE_GRAM_PER_PRODUCT * products, None)


def factor_cost(size: int) -> float:
    return CALLS_OF_A_FACTOR + size * (FACTOR_PER_COLUMN + FACTOR_PER_PRODUCT * size**2)
