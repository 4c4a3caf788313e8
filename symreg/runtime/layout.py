"""What each entry of theta means, and its units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symreg.runtime.arrays import Array

INTERCEPTS, COEFFICIENTS = np.s_[..., :1], np.s_[..., 1:]


class Layout(NamedTuple):
    """Solvers work on the design A = [0, X] + shift, whose columns are centred."""

    shift: Array  # its first entry is 1 if there is an intercept
    scale: Array  # the size of a column's typical entry in A; 1 for a column of zeros
    live: Array  # whether the column is anything but zeros
    names: Sequence[Any]  # of X's columns

    @classmethod
    def of(cls, shift: Array, spread: Array, names: Sequence[Any]) -> Layout:
        scale = spread + (spread == 0)
        if not np.abs(np.log10(scale)).max() < 140:
            raise FloatingPointError("rescale X: a column's spread is beyond 1e-140 to 1e140")
        return cls(shift, scale, spread != 0, names)

    @property
    def has_intercept(self) -> bool:
        return bool(self.live[0])

    def constant(self, score: float) -> Array:
        """The theta that gives every row this score, or zero if there is no intercept."""
        theta = np.zeros(len(self.scale))
        theta[INTERCEPTS] = score if self.has_intercept else 0
        return theta

    def centred(self, theta: Array, sign: int = 1) -> Array:
        """From X's own coordinates to A's, or with a negative sign, back."""
        result = theta * self.live
        result[INTERCEPTS] -= sign * (theta[COEFFICIENTS] @ self.shift[COEFFICIENTS])[..., None]
        return result

    def size_of(self, theta: Array) -> Any:
        """The sum of the sizes of a typical score's terms, which sets its rounding error."""
        return np.abs(theta) @ self.scale

    def select(self, entries: Array) -> Layout:
        return Layout(self.shift[entries], self.scale[entries], self.live[entries], names=())

    def describe(self, chosen: Array) -> str:
        """The columns whose entries are marked, in words; empty if there are none."""
        columns = np.flatnonzero(chosen[COEFFICIENTS]).tolist()
        return listing("column", "columns", [spelled(self.names[each]) for each in columns])


def spelled(name: Any) -> str:
    return repr(str(name)) if isinstance(name, str) else str(name)


def listing(singular: str, plural: str, names: list[str]) -> str:
    if len(names) < 2:
        return "".join(f"{singular} {name}" for name in names)
    *first, last = names if len(names) <= 12 else [*names[:10], f"{len(names) - 10} more"]
    return f"{plural} {', '.join(first)} and {last}"
