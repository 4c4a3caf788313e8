"""Labels that number classes from 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.layout import listing, spelled

MOST_CLASSES = 5_000


def class_numbers(y: Array, count: int = MOST_CLASSES) -> Array:
    """Finite labels as integers below `count`."""
    if (wrong := (y < 0) | (y >= count) | (y != np.floor(y))).any():
        row = int(np.argmax(wrong))
        wanted = f"a class's number, from 0 to {count - 1}"
        raise ValueError(f"y must be {wanted}, but row {row} is {y.flat[row]:g}")
    return y.astype(np.intp)


def class_names(classes: Any, y: Array) -> Sequence[Any]:
    """`classes` is their number, or their names; or None, if the last is y's largest."""
    classes = int(y.max()) + 1 if classes is None else classes
    names = range(classes) if isinstance(classes, int | np.integer) else list(classes)
    if not 2 <= len(names) <= MOST_CLASSES:
        raise ValueError(f"there must be from 2 to {MOST_CLASSES:,} classes, not {len(names):,}")
    class_numbers(y, len(names))
    return names


def describe_classes(names: Sequence[Any], chosen: Array, rows: Array | None = None) -> str:
    """The marked classes, in words. With their counts of `rows`, it points out those with one."""
    is_single = chosen & (rows == 1)
    marked = np.flatnonzero(chosen).tolist()
    words = [spelled(names[k]) + " (one row)" * bool(is_single[k]) for k in marked]
    return listing("class", "classes", words)


def require_two_classes(names: Sequence[Any], is_present: Array) -> None:
    if np.count_nonzero(is_present) < 2:
        only = describe_classes(names, is_present)
        raise ValueError(f"y must have two classes or more, but it has only {only}")


def empty_notice(names: Sequence[Any], is_empty: Array) -> str:
    empty = describe_classes(names, is_empty)
    return empty and f"No row has {empty}, so the fit rules that out and fits the others."
