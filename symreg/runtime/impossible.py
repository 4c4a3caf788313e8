"""Rows that are outside the loss's domain whatever their scores, as 5 successes in 3 trials are."""

import numpy as np

from symreg.runtime.arrays import Kernel, is_array
from symreg.runtime.data import Rows
from symreg.runtime.loss import Loss


class RefuseRows:
    def __init__(self, is_impossible: Kernel) -> None:
        self.is_impossible = is_impossible

    def __call__(self, loss: Loss, rows: Rows) -> None:
        marks = self.is_impossible(rows.y, *rows.parameters)
        for row in np.flatnonzero(marks if rows.weights is None else marks * rows.weights)[:1]:
            named = zip(("y", *loss.names), (rows.y, *rows.parameters), strict=True)
            cells = " and ".join(f"{name} = {v[row]:g}" for name, v in named if is_array(v))
            raise ValueError(f"row {row} has {cells}, but the loss's domain is {loss.domain}")
