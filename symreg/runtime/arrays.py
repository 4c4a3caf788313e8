"""Names that the whole runtime shares."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Operator = Callable[[Array], Array]
Kernel = Callable[..., Any]

EPSILON = 2.0**-52
CACHED_ROWS = 16_384  # so many rows of a kernel's temporaries stay in the cache


def slices(total: int, length: int) -> Iterator[slice]:
    return (slice(start, start + length) for start in range(0, total, length))


@np.errstate(all="ignore")  # a case that is not chosen may overflow
def apply_kernel(kernel: Kernel, outputs: int, z: Array, y: Array, *parameters: float) -> Array:
    """The kernel's outputs, each shaped like z, from a few rows at a time."""
    scores, labels, results = z.reshape(-1), y.reshape(-1), np.empty((outputs, z.size))
    for rows in slices(z.size, CACHED_ROWS // 2):
        values = kernel(scores[rows], labels[rows], *parameters)
        for result, value in zip(results, values if outputs > 1 else [values], strict=True):
            result[rows] = value
    return results.reshape(z.shape if outputs == 1 else (outputs, *z.shape))


def typical(values: Array) -> float:
    """The median size of some of the values that are not zero, so a huge one does not count."""
    sizes = np.abs(values[:: len(values) // 256 + 1])
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0
