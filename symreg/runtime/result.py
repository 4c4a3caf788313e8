"""What a fit returns."""

from dataclasses import dataclass, field
from typing import Any

from symreg.runtime.arrays import Array


class FitWarning(UserWarning):
    """A fit did not reach an optimum, or its optimum is not unique."""


@dataclass(frozen=True, eq=False)
class Result:
    theta: Array  # the intercept, then one coefficient a column; with classes, side by side
    lam: float | None
    objective: float
    converged: bool
    iterations: int
    optimality: float  # the largest unbalanced slope, relative to a typical row's
    message: str
    local: bool  # J is not proved convex, so a better optimum may lie elsewhere
    on_boundary: bool  # some scores are at the edge of the loss's domain, or there are `edges`
    log_likelihood: float | None = None  # the total, with all its constants
    # Each fitted parameter: a number, or its intercept and coefficients on its link's scale.
    parameters: dict[str, Any] = field(default_factory=dict)
    # Those that ran to an end of their range, each with a finite value that gives the same fit.
    edges: dict[str, Any] = field(default_factory=dict)
    own_features: tuple[str, ...] = ()  # the varied parameters whose features were not X

    @property
    def intercept(self) -> Any:
        return self.theta[0] if self.theta.ndim > 1 else float(self.theta[0])

    @property
    def coef(self) -> Array:
        return self.theta[1:]


@dataclass(frozen=True, eq=False)
class DescentResult(Result):
    history: Array = field(kw_only=True)  # J after each step
