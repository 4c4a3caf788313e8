"""Standard errors, intervals and p-values for unpenalized smooth fits, from the derived Hessian."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symreg.api import Choices, ModelName
from symreg.covariance import Array, Design, as_table, gram, inverse_of, spans, uncentred
from symreg.errors import InputError, require
from symreg.loading import load
from symreg.model.ranges import Range
from symreg.model.spec import Spec, resolve
from symreg.predictor import Inputs, Predictor, checked_columns, checked_features


class NoInference(InputError):
    """The fit has no standard errors; the message says why."""


@dataclass(frozen=True, eq=False)
class Inference:
    """Each array has the intercept first, as `theta` does.

    `joint_covariance` is that of θ and then of each parameter on its link's scale, and `positions`
    gives each parameter's slice of it. A parameter at an edge is in neither, and its errors and
    limits are NaN.
    """

    fit: Any  # the solver's result
    method: str  # where the covariance comes from
    joint_covariance: Array
    degrees_of_freedom: float  # of Student's t; inf for the normal distribution
    positions: Mapping[str, slice]
    _ranges: Mapping[str, Range]

    @property
    def theta(self) -> Array:
        return self.fit.theta

    @property
    def covariance(self) -> Array:
        """Of θ. It allows for the parameters' having been fitted too."""
        return self.joint_covariance[: len(self.theta), : len(self.theta)]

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
        return self._p_values(self.theta, self.standard_errors)

    def intervals(self, level: float = 0.95) -> Array:
        """One row for each coefficient: its lower and its upper limit."""
        return self._intervals(self.theta, self.standard_errors, level)

    @property
    def log_likelihood(self) -> float | None:
        return self.fit.log_likelihood

    @property
    def parameters(self) -> dict[str, Any]:
        """By name: a number if estimated, and coefficients on the link's scale if varied."""
        return self.fit.parameters

    @property
    def parameter_errors(self) -> dict[str, Any]:
        """Shaped like `parameters`. An estimated one's is in its own units, by the delta method."""
        errors: dict[str, Any] = self._score_errors()
        for name, value in self.parameters.items():
            if not np.ndim(value):
                errors[name] = float(errors[name][0]) * _Link(self._ranges[name]).slope(value)
        return errors

    @property
    def parameter_p_values(self) -> dict[str, Array]:
        """Of each varied parameter's coefficients."""
        errors = self._score_errors()
        varied = {name: value for name, value in self.parameters.items() if np.ndim(value)}
        return {name: self._p_values(value, errors[name]) for name, value in varied.items()}

    def parameter_intervals(self, level: float = 0.95) -> dict[str, Array]:
        """An estimated parameter's two limits, or a row of them for each coefficient if varied.

        The former are found on the link's scale and mapped back, so they stay in its range.
        """
        intervals = {}
        for name, errors in self._score_errors().items():
            value, link = self.parameters[name], _Link(self._ranges[name])
            if np.ndim(value):
                intervals[name] = self._intervals(value, errors, level)
                continue
            with np.errstate(all="ignore"):  # an edge has no finite score
                limits = self._intervals(link.score(value), errors, level)[0]
                intervals[name] = np.sort(link.value(limits))
        return intervals

    def _score_errors(self) -> dict[str, Array]:
        errors = np.sqrt(self.joint_covariance.diagonal())
        missing = {name: np.full(np.size(v), np.nan) for name, v in self.parameters.items()}
        return missing | {name: errors[place] for name, place in self.positions.items()}

    def _p_values(self, estimates: Array, errors: Array) -> Array:
        special = require("scipy.special", "special")
        with np.errstate(all="ignore"):
            return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(estimates / errors))

    def _intervals(self, estimates: Any, errors: Array, level: float) -> Array:
        if not 0 < level < 1:
            raise InputError(f"the level must be in (0, 1), not {level}.")
        special = require("scipy.special", "special")
        reach = special.stdtrit(self.degrees_of_freedom, (1 + level) / 2) * errors
        return np.column_stack([estimates - reach, estimates + reach])


@dataclass(frozen=True)
class _Link:
    """In numbers: the score is the log of the distance from each finite end, or their ratio's."""

    range: Range

    def _distances(self, value: float) -> list[float]:
        ends = self.range.low, self.range.high
        return [abs(value - end) for end in ends if math.isfinite(end)]

    def score(self, value: float) -> Any:
        logs = np.log(self._distances(value))
        return logs[0] - logs[1:].sum() if len(logs) else value

    def slope(self, value: float) -> float:
        distances = self._distances(value)
        return math.prod(distances) / (sum(distances) if len(distances) == 2 else 1)

    def value(self, score: Array) -> Array:
        low, high = self.range.low, self.range.high
        if math.isfinite(high - low):
            return low + (high - low) / (1 + np.exp(-score))
        if math.isfinite(low):
            return low + np.exp(score)
        return high - np.exp(score) if math.isfinite(high) else score


def infer(
    model: ModelName = None,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    features: Mapping[str, Any] | None = None,
    fit_intercept: bool = True,
    tol: float = 1e-9,
    max_iter: int = 2000,
    start: Any = None,
    **choices: Any,
) -> Inference:
    """Fit an unpenalized smooth model, and estimate the covariance of all that is fitted.

    It takes the choices of `solver`. A column's values are a keyword, as in `event=died`, and
    `features` maps a varied parameter to its own X. A weight counts as that many repeated rows.
    `tol`, `max_iter` and `start` are those of a solver's `fit`, so `start` may be its result.
    """
    given = {key: choices.pop(key) for key in list(choices) if key not in Choices.__annotations__}
    if isinstance(choices.get("columns"), Mapping):
        given |= choices["columns"]
    if isinstance(choices.get("vary"), Mapping):
        raise InputError("vary is a list of names. Give their own columns in features.")
    spec = resolve(model, **choices)
    inputs = Inputs(X, offset, checked_columns(spec, given), checked_features(spec, features))
    module = load(spec)
    _require_suitable(module)
    options = {"sample_weight": sample_weight, "fit_intercept": fit_intercept}
    fit = module.fit(X, y, tol=tol, max_iter=max_iter, start=start, **options, **inputs.keywords)
    return inference_for(spec, fit, inputs, y, sample_weight, fit_intercept)


def _require_suitable(module: ModuleType) -> None:
    if module.FACTS["penalized"]:
        raise NoInference("a penalty biases the coefficients, so they get no standard errors.")
    if not module.FACTS["smooth"]:
        raise NoInference("a loss with kinks has no Hessian to give standard errors.")
    if module.FACTS["steep"]:
        raise NoInference(
            "the loss curves so sharply near a point that its Hessian is mostly noise."
        )


def _require_regular(fit: Any) -> None:
    if not fit.converged:
        raise NoInference("a fit that did not converge has no standard errors.")
    for name in fit.edges:
        if np.ndim(value := fit.parameters[name]) and np.isfinite(value).all():
            raise NoInference(
                f"with {name} at its edge on some rows only, the fit has no standard errors."
            )
    if fit.on_boundary and (not fit.edges or "boundary of the domain" in fit.message):
        raise NoInference("an optimum on the boundary of the loss's domain has no standard errors.")


def inference_for(
    spec: Spec, fit: Any, inputs: Inputs, y: Any, sample_weight: Any, intercept: bool
) -> Inference:
    _require_suitable(module := load(spec))
    _require_regular(fit)
    y, inputs = np.asarray(y, float).reshape(-1), _as_arrays(inputs)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float).ravel()
    if not weights.all():
        kept = np.flatnonzero(weights)
        y, inputs, weights = y[kept], inputs.take(kept), weights[kept]
    spare = weights.sum() - inputs.X.shape[1] - intercept
    if spare <= 0:
        raise NoInference("standard errors need more rows (or total weight) than coefficients.")
    # A parameter at its edge is held there, which leaves the limiting model.
    free = [name for name in module.FACTS["links"] if name not in fit.edges]
    designs = [Design(inputs.X, intercept)]
    for name in free:
        is_varied, no_columns = np.ndim(fit.parameters[name]), np.empty((len(y), 0))
        designs.append(Design(inputs.features.get(name, inputs.X) if is_varied else no_columns))
    predictor = Predictor.of(module, fit)
    z, values = predictor.scores(inputs), predictor.row_values(inputs)
    slopes, curvatures = _derivatives(module, z, y, values, free)
    inverse = inverse_of(gram(designs, weights * curvatures))
    if inverse is None:
        raise NoInference("the Hessian is singular, or too nearly so to give standard errors.")
    kind, degrees = module.FACTS["likelihood"], np.inf
    method = "the inverse Hessian"
    if kind == "scaled" and not fit.parameters:  # it is a likelihood only in z
        expected = module.row_hessian(z, predictor.predictions(inputs), **values)
        inverse = inverse * (weights @ (slopes[0] ** 2 / expected) / spare)
        method += ", times the Pearson estimate of dispersion"
        degrees = spare if module.FACTS["quadratic"] else np.inf
    elif kind != "exact":
        inverse = inverse @ gram(designs, weights * slopes * slopes[:, None]) @ inverse
        method = "the sandwich estimate (HC0)"
    positions = dict(zip(free, spans(designs)[1:], strict=True))
    ranges = {parameter.name: parameter.range for parameter in spec.parameters}
    return Inference(fit, method, uncentred(designs, inverse), float(degrees), positions, ranges)


def _as_arrays(inputs: Inputs) -> Inputs:
    X = as_table(inputs.X)
    offset = None if inputs.offset is None else np.asarray(inputs.offset, float).ravel()
    columns = {
        name: np.broadcast_to(np.asarray(values, float).ravel(), X.shape[0])
        for name, values in inputs.columns.items()
    }
    return Inputs(X, offset, columns, {name: as_table(Z) for name, Z in inputs.features.items()})


def _derivatives(
    module: ModuleType, z: Array, y: Array, values: dict[str, Any], free: list[str]
) -> tuple[Array, Array]:
    """Each row's slopes and curvatures, in z and in the scores of `free`."""
    if not free:
        _, slopes, curvatures = module.row_terms(z, y, **values)
        return slopes[None], curvatures[None, None]
    _, slopes, curvatures = module.row_derivatives(z, y, **values)
    scores = [0, *(1 + list(module.FACTS["links"]).index(name) for name in free)]
    return slopes[scores], curvatures[np.ix_(scores, scores)]
