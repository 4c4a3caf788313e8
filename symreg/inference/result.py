"""The figures that follow from a fit and its covariance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symreg.errors import InputError, require
from symreg.inference.covariance import Array
from symreg.model.ranges import Range
from symreg.predictor import cuts_of


@dataclass(frozen=True, eq=False)
class Inference:
    """Each array has the intercept first, as `theta` does.

    `joint_covariance` is that of θ and then of each parameter on its link's scale, and `positions`
    gives each parameter's slice of it. A parameter at an edge is in neither, and its errors and
    limits are NaN. With a score for each class, the arrays have a column for each, and covariances
    are in the order of `theta.ravel()`. The cuts of ordered classes come last.
    """

    fit: Any  # the solver's result
    method: str  # where the covariance comes from
    joint_covariance: Array
    degrees_of_freedom: float  # of Student's t; inf for the normal distribution
    baseline: int | None  # the class from which the others are measured
    positions: Mapping[str, slice] = field(default_factory=dict)
    _ranges: Mapping[str, Range] = field(default_factory=dict)

    @property
    def theta(self) -> Array:
        """If a class is the `baseline`, each class's column is less that one's."""
        return against(self.fit.theta, self.baseline)

    @property
    def covariance(self) -> Array:
        """Of θ. It allows for the parameters' having been fitted too."""
        return self.joint_covariance[: self.theta.size, : self.theta.size]

    @property
    def standard_errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal()).reshape(self.theta.shape)

    @property
    def statistics(self) -> Array:
        with np.errstate(all="ignore"):  # a perfect fit has no error
            return self.theta / self.standard_errors

    @property
    def p_values(self) -> Array:
        """Two-sided, against a coefficient of zero."""
        return self._p_values(self.theta, self.standard_errors)

    def intervals(self, level: float = 0.95) -> Array:
        """Each coefficient's lower and upper limit, on the last axis."""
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

    @property
    def cuts(self) -> Array:
        """Between ordered classes. Any other model has none, so this is empty."""
        return np.empty(0) if (cuts := cuts_of(self.fit)) is None else cuts

    @property
    def cut_errors(self) -> Array:
        """NaN for a cut that an empty class puts at infinity."""
        variances = self.joint_covariance.diagonal()
        return np.sqrt(variances[len(variances) - len(self.cuts) :])

    def cut_intervals(self, level: float = 0.95) -> Array:
        """One row for each cut: its lower and its upper limit."""
        return self._intervals(self.cuts, self.cut_errors, level)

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
        return np.stack([estimates - reach, estimates + reach], axis=-1)


def against(theta: Array, baseline: int | None) -> Array:
    """Each class's coefficients less the baseline's, if there is one."""
    return theta if baseline is None else theta - theta[:, [baseline]]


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
