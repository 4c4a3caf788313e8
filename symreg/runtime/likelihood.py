"""The log-likelihood of all the rows, from their mean loss."""

import math

from symreg.runtime.arrays import Kernel, apply_kernel
from symreg.runtime.data import Rows


def exact_likelihood(rows: Rows, mean_loss: float) -> float:
    return -rows.m * mean_loss


def normal_likelihood(rows: Rows, mean_loss: float) -> float:
    """For half the squared error, at the variance that makes it largest."""
    return -rows.m / 2 * (math.log(4 * math.pi * mean_loss) + 1) if mean_loss > 0 else math.inf


class CompletedLikelihood:
    """For a loss that leaves out a term in y. A path works that out once."""

    def __init__(self, constant: Kernel) -> None:
        self.constant, self.mean = constant, math.nan

    def __call__(self, rows: Rows, mean_loss: float) -> float:
        if math.isnan(self.mean):
            terms = apply_kernel(self.constant, 1, rows.y, *rows.parameters)
            self.mean = (terms if rows.weights is None else terms * rows.weights).mean()
        return exact_likelihood(rows, mean_loss + float(self.mean))
