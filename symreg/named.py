"""Lends an array the names of its columns, which a solver then uses in its messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class NamedColumns:
    values: Any
    columns: Sequence[str]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.values, dtype, copy=copy)
