"""scikit-learn estimators over the generated solvers."""

from collections.abc import Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any, Self

import numpy as np

from symreg.api import ModelName
from symreg.decision import decision_threshold
from symreg.errors import InputError, require
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec, resolve
from symreg.named import NamedColumns

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402

_TINY = 1_000  # entries of X


class _Estimator(BaseEstimator):
    _default_model: str

    def __init__(
        self,
        model: ModelName = None,
        *,
        loss: str | None = None,
        hypothesis: str | None = None,
        labels: str | None = None,
        penalty: str | None = None,
        lam: float = 0.01,
        params: Mapping[str, float] | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        max_iter: int = 2000,
    ) -> None:
        self.model = model
        self.loss = loss
        self.hypothesis = hypothesis
        self.labels = labels
        self.penalty = penalty
        self.lam = lam
        self.params = params
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _spec(self) -> Spec:
        """Values of declared parameters go to the solver, so a search over them derives once."""
        model = self._default_model if self.model is None and self.loss is None else self.model
        choices: dict[str, Any] = {
            key: getattr(self, key) for key in ("loss", "hypothesis", "labels", "penalty")
        }
        spec = resolve(model, **choices)
        declared = {parameter.name for parameter in spec.parameters}
        new = {name: value for name, value in (self.params or {}).items() if name not in declared}
        return resolve(model, **choices, params=new) if new else spec

    def _fit(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Self:
        self.spec_ = self._spec()
        options = dict(self.params or {}) | ({"lam": self.lam} if self.spec_.penalty else {})
        if sample_weight is not None and np.asarray(sample_weight).ndim != 1:
            raise ValueError("sample_weight must be one-dimensional")
        if X.shape[0] * X.shape[1] <= _TINY and offset is None:
            X, y, sample_weight = _canonical(X, y, sample_weight)
        if hasattr(self, "feature_names_in_") and isinstance(X, np.ndarray):
            X = NamedColumns(X, self.feature_names_in_)
        result = self._module.fit(
            X,
            y,
            sample_weight=sample_weight,
            offset=offset,
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            **options,
        )
        self.theta_, self.objective_ = result.theta, result.objective
        self.converged_, self.n_iter_ = result.converged, max(result.iterations, 1)
        return self

    @property
    def _module(self) -> ModuleType:
        return load(self.spec_)  # a module cannot be pickled, but its Spec can

    def _checked(self, X: Any, *y: Any, **options: Any) -> Any:
        # The solver finds a NaN in a pass over X that it makes anyway.
        return validation.validate_data(
            self, X, *y, accept_sparse=("csr", "csc"), ensure_all_finite=False, **options
        )

    @property
    def _loss_parameters(self) -> dict[str, float]:
        names = self._module.FACTS["loss_parameters"]
        return {name: value for name, value in (self.params or {}).items() if name in names}

    def _predictions(self, X: Any, offset: Any = None) -> Any:
        return self._module.predict(self.theta_, X, offset=offset, **self._loss_parameters)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(RegressorMixin, _Estimator):
    """Any loss and penalty as a regressor; least squares by default. It predicts h.

    It takes the choices of `symreg.solver`, the penalty's strength `lam`, and the options of a
    generated `fit`. Once fitted it has `coef_`, `intercept_`, `objective_` and `converged_`.
    """

    _default_model = "linear"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        X, y = self._checked(X, y, y_numeric=True)
        self._fit(X, y, sample_weight, offset)
        self.intercept_, self.coef_ = float(self.theta_[0]), self.theta_[1:]
        return self

    def predict(self, X: Any, offset: Any = None) -> Any:
        validation.check_is_fitted(self)
        return self._predictions(self._checked(X, reset=False), offset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(InputError):  # bad settings are for `fit` to report
            spec = self._spec()
            tags.target_tags.positive_only = LABELS[spec.labels].range.low == 0
            # The mean is what R² rewards, and only a likelihood is sure to aim for it.
            tags.regressor_tags.poor_score = spec.likelihood == "none"
        return tags


class Classifier(ClassifierMixin, _Estimator):
    """Any loss for labels 0 and 1 as a classifier of two classes; logistic by default.

    It takes what `Regressor` does. It has `predict_proba` if h lies between 0 and 1.
    """

    _default_model = "logistic"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._checked(X, y)
        self.classes_ = np.unique(y)
        multiclass.check_classification_targets(self.classes_ if len(self.classes_) <= 2 else y)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes."
            )
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs two classes, but y has only one class.")
        self._fit(X, (y == self.classes_[1]).astype(float), sample_weight, None)
        self.intercept_, self.coef_ = self.theta_[:1], self.theta_[None, 1:]
        self.threshold_ = decision_threshold(self._module, **self._loss_parameters)
        return self

    def decision_function(self, X: Any) -> Any:
        """The score, less the score at which both classes cost the same."""
        validation.check_is_fitted(self)
        X = self._checked(X, reset=False)
        validation.assert_all_finite(X)
        return X @ self.theta_[1:] + (self.theta_[0] - self.threshold_)

    def predict(self, X: Any) -> Any:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    @available_if(
        lambda self: load(getattr(self, "spec_", None) or self._spec()).FACTS["probability"]
    )
    def predict_proba(self, X: Any) -> Any:
        validation.check_is_fitted(self)
        probability = self._predictions(self._checked(X, reset=False))
        return np.column_stack([1 - probability, probability])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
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
