"""What a fit of ordered classes returns."""

from dataclasses import dataclass, field

from symreg.runtime.arrays import Array
from symreg.runtime.result import DescentResult, Result


@dataclass(frozen=True, eq=False)
class OrderedResult(Result):
    cuts: Array = field(kw_only=True)  # P(y ≤ k) = g(cuts[k] − z); theta's intercept is 0


@dataclass(frozen=True, eq=False)
class OrderedDescentResult(OrderedResult, DescentResult):
    pass
