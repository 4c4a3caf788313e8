"""Finds out, by running it, what goes wrong when a formula is computed as it was derived."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import by_role
from symreg.model.trees import size
from symreg.numerics.kernels import Accuracy
from symreg.numerics.program import build
from symreg.prover.intervals import value_at

LARGEST = 400  # nodes of a formula, past which no cause is sought


@dataclass(frozen=True)
class Hazard:
    point: dict[Expr, float]
    computed: float
    exact: float
    part: Expr  # the innermost one to go wrong
    fault: str  # what that part does, such as "cancels"


def hazard(formula: Expr, accuracy: Accuracy) -> Hazard | None:
    """A plainly wrong value near the worst test point, with as few digits as keep it wrong."""
    if not accuracy.failures or not formula.free_symbols or size(formula) > LARGEST:
        return None
    for digits in (2, 4, 8, 17):
        point = {s: float(f"{accuracy.worst_point[s]:.{digits}g}") for s in by_role(formula)}
        if found := _Trial(point).hazard(formula):
            return found
    return None


class _Trial:
    def __init__(self, point: dict[Expr, float]) -> None:
        self.point = point
        self.computed = cache(self._computed)
        self.exact = cache(lambda part: value_at(part, point))

    def _computed(self, part: Expr) -> float:
        names = {symbol: symbol.name for symbol in self.point}
        values = {symbol.name: np.array([value]) for symbol, value in self.point.items()}
        return float(build({"value": part}, names).run(values)[0])

    def is_wrong(self, part: Expr) -> bool:
        return not math.isclose(self.computed(part), self.exact(part), rel_tol=0.01)

    def is_out_of_range(self, part: Expr) -> bool:
        value = self.computed(part)
        return math.isinf(value) or (value == 0 and not part.is_Add and part.is_nonzero is True)

    def hazard(self, formula: Expr) -> Hazard | None:
        if math.isnan(self.exact(formula)) or not self.is_wrong(formula):
            return None
        values = self.computed(formula), self.exact(formula)
        return Hazard(self.point, *values, *self.cause(formula))

    def cause(self, part: Expr) -> tuple[Expr, str]:
        if isinstance(part, fn.Branch):
            gap, inclusive, then, otherwise = part.args
            return self.cause(then if self.exact(fn.Branch(gap, inclusive, 1, 0)) else otherwise)
        inner = [each for each in part.args if each.args]
        for each in inner:
            if self.is_wrong(each) or self.is_out_of_range(each):
                return self.cause(each)
        if math.isnan(self.exact(part)):
            return part, "has no value"
        if isinstance(part, sp.log) and self.computed(part.args[0]) in (0, 1):
            return part.args[0], f"rounds to {self.computed(part.args[0]):g}"
        value = self.computed(part)
        if math.isinf(value):
            return part, "overflows"
        if part.is_Add and math.isfinite(value):
            return part, "cancels"
        return part, "rounds to 0" if value == 0 else "is lost to rounding"
