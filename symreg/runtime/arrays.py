"""Names that the whole runtime shares."""

from collections.abc import Callable, Iterable, Iterator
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


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)


def at_rows(values: Iterable[Any], rows: Any) -> list[Any]:
    """Each array's entries in these rows. A number stands for all rows."""
    return [value[rows] if is_array(value) else value for value in values]


@np.errstate(all="ignore")  # a case that is not chosen may overflow
def apply_kernel(kernel: Kernel, outputs: int, z: Array, *arguments: Any) -> Array:
    """The kernel's outputs, each shaped like z, from a few rows at a time."""
    flat = [np.broadcast_to(v, z.shape).reshape(-1) if is_array(v) else v for v in (z, *arguments)]
    results = np.empty((outputs, z.size))
    for rows in slices(z.size, CACHED_ROWS // 2):
        values = kernel(*at_rows(flat, rows))
        for result, value in zip(results, values if outputs > 1 else [values], strict=True):
            result[rows] = value
    return results.reshape(z.shape if outputs == 1 else (outputs, *z.shape))


def typical(values: Array) -> float:
    """The median size of some of the values that are not zero, so a huge one does not count."""
    sizes = np.abs(values[:: len(values) // 256 + 1])
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0
