"""What the regressor and the classifier share: settings, checks, and the call of the solver."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import validation

from symreg.api import ModelName
from symreg.errors import InputError, suggestion
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec, resolve
from symreg.named import NamedColumns
from symreg.predictor import (
    Inputs,
    Predictor,
    checked_columns,
    checked_features,
    cuts_of,
    names_in_mode,
)

_TINY = 1_000  # entries of X
_FORMULA_CHOICES = ("loss", "density", "hypothesis", "labels", "penalty")
_PARAMETER_CHOICES = ("params", "ranges", "estimate", "vary", "columns")


class _Features(BaseEstimator):
    """Keeps the names and the count of one parameter's features, as an estimator does X's."""


class Estimator(BaseEstimator):
    _default_model: str
    _cuts: Any = None

    def __init__(
        self,
        model: ModelName = None,
        *,
        loss: str | None = None,
        density: str | None = None,
        hypothesis: str | None = None,
        labels: str | None = None,
        penalty: str | None = None,
        lam: float = 0.01,
        params: Mapping[str, float] | None = None,
        ranges: Mapping[str, str] | None = None,
        estimate: Sequence[str] | None = None,
        vary: Sequence[str] | Mapping[str, Sequence[str | int] | None] | None = None,
        columns: Sequence[str] | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        max_iter: int = 2000,
    ) -> None:
        self.model = model
        self.loss = loss
        self.density = density
        self.hypothesis = hypothesis
        self.labels = labels
        self.penalty = penalty
        self.lam = lam
        self.params = params
        self.ranges = ranges
        self.estimate = estimate
        self.vary = vary
        self.columns = columns
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _spec(self, default: str | None = None) -> Spec:
        """Values of declared parameters go to the solver, so a search over them derives once."""
        model = (default or self._default_model) if self._is_default else self.model
        formulas = {key: getattr(self, key) for key in _FORMULA_CHOICES}
        spec = resolve(model, **formulas, **{key: getattr(self, key) for key in _PARAMETER_CHOICES})
        usual = {p.name: p.default for p in resolve(model, **formulas).parameters}
        parameters = (
            replace(p, default=usual[p.name])
            if p.mode == "fixed" and p.name in usual and not p.values.outside(usual[p.name])
            else p
            for p in spec.parameters
        )
        return replace(spec, parameters=tuple(parameters))

    @property
    def _is_default(self) -> bool:
        is_unnamed = all(choice is None for choice in (self.model, self.loss, self.density))
        return is_unnamed and self.labels != "ordered"  # those need no loss

    def _fit(self, spec: Spec, inputs: Inputs, y: Any, sample_weight: Any, **options: Any) -> None:
        self.spec_, labels = spec, LABELS[spec.labels]
        fixed = {k: v for k, v in (self.params or {}).items() if k in names_in_mode(spec, "fixed")}
        if sample_weight is not None and np.asarray(sample_weight).ndim != 1:
            raise ValueError("sample_weight must be one-dimensional")
        X, is_plain = (
            inputs.X,
            inputs.offset is None and not inputs.columns and inputs.features is None,
        )
        # A label that the solver will refuse must keep its row's number.
        if (
            X.shape[0] * X.shape[1] <= _TINY
            and is_plain
            and (labels.has_classes or not labels.outside(y).any())
        ):
            X, y, sample_weight = _canonical(X, y, sample_weight)
        inputs = self._completed(replace(inputs, X=X), None)
        if hasattr(self, "feature_names_in_") and isinstance(X, np.ndarray):
            X = NamedColumns(X, self.feature_names_in_)
        result = self._module.fit(
            X,
            y,
            sample_weight=sample_weight,
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            **options,
            **fixed,
            **inputs.keywords,
            **({"lam": self.lam} if spec.penalty else {}),
        )
        self.theta_, self.objective_ = result.theta, result.objective
        self.converged_, self.n_iter_ = result.converged, max(result.iterations, 1)
        self.parameters_, self.edges_ = result.parameters, result.edges
        self.log_likelihood_, self._cuts = result.log_likelihood, cuts_of(result)
        self._fixed = {k: v for k, v in fixed.items() if k in self._module.FACTS["loss_parameters"]}

    @property
    def _module(self) -> ModuleType:
        return load(self.spec_)  # a module cannot be pickled, but its Spec can

    @property
    def _predictor(self) -> Predictor:
        parameters = self._fixed | self.parameters_ | self.edges_
        return Predictor(self._module, self.theta_, parameters, self._cuts)

    def _checked(self, X: Any, *y: Any, **options: Any) -> Any:
        # The solver finds a NaN in a pass over X that it makes anyway.
        return validation.validate_data(
            self, X, *y, accept_sparse=("csr", "csc"), ensure_all_finite=False, **options
        )

    def _completed(self, given: Inputs, needed: Sequence[str] | None) -> Inputs:
        """Checked, and with the features that `vary` picks from X. A fit needs every parameter."""
        features = checked_features(self.spec_, given.features)
        if needed is None:
            self._own_features = {name: _Features() for name in features}
        for name in self._own_features:
            if name not in features and name in (needed or ()):
                raise InputError(f"{name} was fitted on features of its own: pass features= again.")
        for name, Z in features.items():
            if np.shape(Z)[:1] != given.X.shape[:1]:
                raise InputError(
                    f"the features of {name} must have X's {given.X.shape[0]} rows. scikit-learn "
                    "does not split a dictionary into folds: pass one table as features, or name "
                    "columns of X in vary."
                )
        picked = {}
        for name, chosen in self.vary.items() if isinstance(self.vary, Mapping) else ():
            if chosen is not None and name in features:
                raise InputError(f"{name} has features in vary, so it cannot be given others.")
            if chosen is not None:
                keys = [chosen] if isinstance(chosen, str | int) else chosen
                picked[name] = given.X[:, [self._position(key) for key in keys]]
        for name, Z in features.items():
            self._check_names(name, Z, reset=needed is None)
        columns = checked_columns(self.spec_, given.columns, needed)
        return Inputs(given.X, given.offset, columns, features | picked)

    def _check_names(self, name: str, Z: Any, reset: bool) -> None:
        """A parameter that was fitted with no features of its own has X's."""
        fitted = self._own_features.get(name, self)
        try:
            validation.validate_data(fitted, Z, reset=reset, skip_check_array=True)
        except ValueError as error:
            raise InputError(f"the features of {name} differ from the fit's. {error}") from None

    def _position(self, column: str | int) -> int:
        names = list(getattr(self, "feature_names_in_", ()))
        if column in names:
            return names.index(column)
        is_position = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if is_position and -self.n_features_in_ <= column < self.n_features_in_:
            return int(column)
        hint = suggestion(str(column), names) if names else " Give positions, counted from 0."
        raise InputError(f"vary names {column!r}, which is not a column of X.{hint}")

    def _new_rows(self, given: Inputs, needed: Callable[[ModuleType], Sequence[str]]) -> Inputs:
        validation.check_is_fitted(self)
        X = self._checked(given.X, reset=False)
        return self._completed(replace(given, X=X), needed(self._module))

    def predict_parameters(self, X: Any, *, features: Any = None) -> dict[str, Any]:
        """Each estimated parameter's value, and each varied one's for every row."""
        given = Inputs(X, features=features)
        inputs = self._new_rows(given, lambda module: list(module.FACTS["links"]))
        return self._predictor.free_values(inputs)

    def get_metadata_routing(self) -> Any:
        """A column is always asked for, since no fit can do without it."""
        request = super().get_metadata_routing()
        with suppress(InputError):
            for name in names_in_mode(self._spec(), "column"):
                request.fit.add_request(param=name, alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _canonical(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """Sort the rows and merge equal ones.

    Tiny data often has many optima or none. This way, which one a fit reaches does not depend
    on the order of rows, or on whether a row is repeated or weighted.
    """
    table = np.column_stack([X.toarray() if hasattr(X, "toarray") else X, y]).astype(float)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    if (
        len(weights) != len(y)
        or not np.isfinite(table).all()
        or not (weights >= 0).all()
        or not weights.any()
    ):
        return X, y, sample_weight  # the solver names what is wrong
    rows, positions = np.unique(table[weights > 0], axis=0, return_inverse=True)
    return rows[:, :-1], rows[:, -1], np.bincount(positions.ravel(), weights[weights > 0])
