"""Standard errors, intervals and p-values for unpenalized smooth fits, from the derived Hessian."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symreg.api import Choices, ModelName, solver
from symreg.errors import InputError, require

Array = NDArray[np.float64]


class NoInference(InputError):
    """The fit has no standard errors; the message says why."""


@dataclass(frozen=True, eq=False)
class Inference:
    """Each array has the intercept first, as `theta` does."""

    fit: Any  # the solver's result
    method: str  # where the covariance comes from
    covariance: Array
    degrees_of_freedom: float  # of Student's t; inf for the normal distribution

    @property
    def theta(self) -> Array:
        return self.fit.theta

    @property
    def standard_errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    @property
    def statistics(self) -> Array:
        with np.errstate(all="ignore"):  # a perfect fit has no error
            return self.theta / self.standard_errors

    @property
    def p_values(self) -> Array:
        """Two-sided, against a coefficient of zero."""
        special = require("scipy.special", "special")
        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.statistics))

    def intervals(self, level: float = 0.95) -> Array:
        """One row for each coefficient: its lower and its upper limit."""
        if not 0 < level < 1:
            raise InputError(f"the level must be in (0, 1), not {level}.")
        special = require("scipy.special", "special")
        reach = special.stdtrit(self.degrees_of_freedom, (1 + level) / 2) * self.standard_errors
        return np.column_stack([self.theta - reach, self.theta + reach])


def infer(
    model: ModelName = None,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    fit_intercept: bool = True,
    **choices: Unpack[Choices],
) -> Inference:
    """Fit an unpenalized smooth model to dense X, and estimate the coefficients' covariance.

    A weight counts as that many repeated rows.
    """
    module = solver(model, **choices)
    _require_suitable(module)
    data = {"sample_weight": sample_weight, "offset": offset, "fit_intercept": fit_intercept}
    return inference_for(
        module, module.fit(X, y, **data), X, y, sample_weight, offset, fit_intercept
    )


def _require_suitable(module: ModuleType) -> None:
    if module.FACTS["penalized"]:
        raise NoInference("a penalty biases the coefficients, so they get no standard errors.")
    if not module.FACTS["smooth"]:
        raise NoInference("a loss with kinks has no Hessian to give standard errors.")
    if module.FACTS["steep"]:
        raise NoInference(
            "the loss curves so sharply near a point that its Hessian is mostly noise."
        )


def inference_for(
    module: ModuleType, fit: Any, X: Any, y: Any, sample_weight: Any, offset: Any, intercept: bool
) -> Inference:
    _require_suitable(module)
    if not fit.converged:
        raise NoInference("a fit that did not converge has no standard errors.")
    if fit.on_boundary:
        raise NoInference("an optimum on the boundary of the loss's domain has no standard errors.")
    if hasattr(X, "tocsr"):
        raise NoInference("standard errors need a dense X.")
    y = np.asarray(y, float).reshape(-1)
    X = np.asarray(X, float).reshape(len(y), -1)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float).ravel()
    z = X @ fit.coef + fit.intercept + (0 if offset is None else np.ravel(offset))
    _, slopes, curvatures = (np.where(weights > 0, term, 0) for term in module.row_terms(z, y))
    spare = weights.sum() - X.shape[1] - intercept
    if spare <= 0:
        raise NoInference("standard errors need more rows (or total weight) than coefficients.")
    # Centred columns keep the Hessian well conditioned; `undo` returns to the original ones.
    centre = X.mean(axis=0) * intercept
    undo = np.eye(len(fit.theta))
    undo[0, 1:] = -centre
    used = slice(0 if intercept else 1, None)
    inverse = _inverse(_gram(X, centre, weights * curvatures)[used, used])
    kind, degrees = module.FACTS["likelihood"], np.inf
    method = "the inverse Hessian"
    if kind == "scaled":
        expected = module.row_hessian(z, module.predict(fit.theta, X, offset=offset))
        inverse = inverse * (weights @ (slopes**2 / expected) / spare)
        method += ", times the Pearson estimate of dispersion"
        degrees = spare if module.FACTS["quadratic"] else np.inf
    elif kind == "none":
        inverse = inverse @ _gram(X, centre, weights * slopes**2)[used, used] @ inverse
        method = "the sandwich estimate (HC0)"
    return Inference(fit, method, undo[:, used] @ inverse @ undo[:, used].T, float(degrees))


def _gram(X: Array, centre: Array, weights: Array) -> Array:
    total = np.zeros((X.shape[1] + 1,) * 2)
    for start in range(0, len(X), 8192):
        rows = slice(start, start + 8192)
        block = np.insert(X[rows] - centre, 0, 1, axis=1)
        total += (block.T * weights[rows]) @ block
    return total


def _inverse(hessian: Array) -> Array:
    unit = np.sqrt(np.abs(hessian.diagonal()))
    if unit.all() and np.isfinite(unit).all():
        values, vectors = np.linalg.eigh(hessian / np.outer(unit, unit))
        if values[0] > 1e-12 * values[-1]:
            return (vectors / values) @ vectors.T / np.outer(unit, unit)
    raise NoInference("the Hessian is singular, or too nearly so to give standard errors.")
