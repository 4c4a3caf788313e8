"""Applies a fit to rows, with its parameters: fixed, estimated, varied, or taken from columns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

import numpy as np

from symreg.decision import decision_threshold, lean, merits, ranks_by_score
from symreg.errors import InputError, suggestion
from symreg.model.spec import Spec


@dataclass(frozen=True, eq=False)
class Inputs:
    """What is known of some rows, besides y."""

    X: Any
    offset: Any = None
    columns: Mapping[str, Any] = field(default_factory=dict)  # by parameter
    features: Mapping[str, Any] = field(default_factory=dict)  # of those that do not vary with X

    @property
    def keywords(self) -> dict[str, Any]:
        """As a solver's functions take them."""
        return {"offset": self.offset, **self.columns, **self.features_keyword}

    @property
    def features_keyword(self) -> dict[str, Any]:
        """A solver has it only if something varies."""
        return {"features": dict(self.features)} if self.features else {}

    def take(self, rows: Any) -> Inputs:
        columns, features = (
            {name: values[rows] for name, values in by_name.items()}
            for by_name in (self.columns, self.features)
        )
        offset = None if self.offset is None else self.offset[rows]
        return Inputs(self.X[rows], offset, columns, features)


@dataclass(frozen=True, eq=False)
class Predictor:
    module: ModuleType
    theta: Any
    parameters: Mapping[str, Any]  # a number, or a varied one's coefficients; all finite
    cuts: Any = None  # between ordered classes

    @classmethod
    def of(cls, module: ModuleType, result: Any) -> Self:
        return cls(module, result.theta, finite_parameters(result), cuts_of(result))

    def scores(self, inputs: Inputs) -> Any:
        z = inputs.X @ self.theta[1:] + self.theta[0]
        return z if inputs.offset is None else z + np.reshape(inputs.offset, (-1, *z.shape[1:]))

    def predictions(self, inputs: Inputs) -> Any:
        """h. With classes, it has a column for each."""
        return self._apply(self.module.predict, inputs)

    def log_predictions(self, inputs: Inputs) -> Any:
        """Only a model with classes has these."""
        return self._apply(self.module.predict_log, inputs)

    def _apply(self, predict: Callable[..., Any], inputs: Inputs) -> Any:
        used = {k: v for k, v in self.parameters.items() if k in self.module.FACTS["predictors"]}
        return predict(self.theta, inputs.X, **used, **self._cuts_keyword, **inputs.keywords)

    @property
    def _cuts_keyword(self) -> dict[str, Any]:
        return {} if self.cuts is None else {"cuts": self.cuts}

    def free_values(self, inputs: Inputs) -> dict[str, Any]:
        """Each estimated parameter's value, and each varied one's for every row."""
        if not (names := self.module.FACTS["links"]):
            return {}
        free = {name: value for name, value in self.parameters.items() if name in names}
        return self.module.predict_parameters(free, inputs.X, **inputs.features_keyword)

    def row_values(self, inputs: Inputs) -> dict[str, Any]:
        """The keywords of the solver's `row_loss` and its kin."""
        return {
            **self.parameters,
            **self.free_values(inputs),
            **inputs.columns,
            **self._cuts_keyword,
        }

    def threshold(self) -> float | None:
        """The score that divides two classes, or None if that differs from row to row."""
        values = self._deciding_values()
        return None if values is None else decision_threshold(self.module, **values)

    def _deciding_values(self) -> dict[str, Any] | None:
        """None if they differ from row to row."""
        modes, names = self.module.FACTS["modes"], deciding_parameters(self.module)
        if any(modes[name] in ("vary", "column") for name in names):
            return None
        return {name: value for name, value in self.parameters.items() if name in names}

    def margins(self, inputs: Inputs, threshold: float | None) -> Any:
        """Positive where the second of two classes is the better guess."""
        if threshold is not None:
            return self.scores(inputs) - threshold
        if self.module.FACTS["probability"]:
            return self.predictions(inputs) - 0.5
        return lean(self.module, self.scores(inputs), **self.row_values(inputs))

    def merits(self, inputs: Inputs) -> Any:
        """For a model with classes: m × K, and highest at each row's best guess.

        These are the scores if there is one a class, and they rank the classes as the model does.
        """
        values = self._deciding_values() if self.theta.ndim == 2 else None
        if values is not None and ranks_by_score(self.module, self.theta.shape[1], **values):
            return self.scores(inputs)
        if self.cuts is not None or self.module.FACTS["probability"]:
            return self.log_predictions(inputs)
        return merits(self.module, self.scores(inputs), **self.row_values(inputs))


def cuts_of(result: Any) -> Any:
    """None unless the classes are ordered."""
    return getattr(result, "cuts", None)


def finite_parameters(result: Any) -> dict[str, Any]:
    """With a stand-in for each that is at an edge."""
    return {**result.parameters, **result.edges}


def deciding_parameters(module: ModuleType) -> list[str]:
    """Those on which the choice between classes depends."""
    return module.FACTS["predictors" if module.FACTS["probability"] else "loss_parameters"]


def names_in_mode(spec: Spec, mode: str) -> list[str]:
    return [parameter.name for parameter in spec.parameters if parameter.mode == mode]


def checked_columns(
    spec: Spec, given: Mapping[str, Any], needed: Collection[str] | None = None
) -> dict[str, Any]:
    """A caller's values for the model's columns. By default, all of them are needed."""
    names = names_in_mode(spec, "column")
    for name in given:
        if name not in names:
            is_parameter = any(parameter.name == name for parameter in spec.parameters)
            hint = " Give its value in params." if is_parameter else suggestion(name, names)
            raise InputError(f"{name!r} is neither an argument nor a column of the model.{hint}")
    for name in names:
        if given.get(name) is None and (needed is None or name in needed):
            raise InputError(f"{name} is a column of the model: pass its values as {name}=.")
    return dict(given)


def checked_features(spec: Spec, features: Any) -> dict[str, Any]:
    """A caller's features by parameter. One table serves every parameter that varies."""
    varied = names_in_mode(spec, "vary")
    if features is None:
        return {}
    if not varied:
        raise InputError("features are for a varied parameter, and none is named in vary.")
    by_name = dict(features) if isinstance(features, Mapping) else dict.fromkeys(varied, features)
    for name in by_name:
        if name not in varied:
            raise InputError(f"{name!r} has features, but does not vary.{suggestion(name, varied)}")
    return {name: Z for name, Z in by_name.items() if Z is not None}
