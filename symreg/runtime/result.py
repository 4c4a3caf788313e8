"""What a fit returns."""

from dataclasses import dataclass

from symreg.runtime.arrays import Array


class FitWarning(UserWarning):
    """A fit did not reach an optimum, or its optimum is not unique."""


@dataclass(frozen=True, eq=False)
class Result:
    theta: Array  # the intercept, then one coefficient a column
    lam: float | None
    objective: float
    converged: bool
    iterations: int
    optimality: float  # the largest unbalanced slope, relative to a typical row's
    message: str
    local: bool  # J is not proved convex, so a better optimum may lie elsewhere
    on_boundary: bool  # some scores are at the edge of the loss's domain

    @property
    def intercept(self) -> float:
        return float(self.theta[0])

    @property
    def coef(self) -> Array:
        return self.theta[1:]


@dataclass(frozen=True, eq=False)
class DescentResult(Result):
    history: Array  # J after each step
