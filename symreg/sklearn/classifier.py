"""The classifier, for two classes or more."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import validation
from sklearn.utils.metaestimators import available_if

from symreg.api import ModelName
from symreg.errors import InputError
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec
from symreg.predictor import Inputs, deciding_parameters
from symreg.sklearn.base import Estimator
from symreg.sklearn.labels import class_order, classes_of, declared_order, row_weights
from symreg.sklearn.two_classes import log_probabilities, probabilities


def _has_classes(spec: Spec) -> bool:
    return LABELS[spec.labels].has_classes


def _has_probabilities(classifier: Classifier) -> bool:
    return load(getattr(classifier, "spec_", None) or classifier._spec()).FACTS["probability"]


class Classifier(ClassifierMixin, Estimator):
    """Any loss for classes as a classifier; by default logistic for two, and softmax for more.

    It takes what `Regressor` does, scikit-learn's `class_weight`, and for ordered classes `order`:
    the labels from lowest to highest. `classes_` is sorted, and gives the columns of every output.
    An ordered fit also has `order_`, and the `cuts_` between its neighbours. There are
    `predict_proba` and `predict_log_proba` if h is a probability.
    """

    _default_model = "logistic"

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
        class_weight: Mapping[Any, float] | str | None = None,
        order: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(
            model,
            loss=loss,
            density=density,
            hypothesis=hypothesis,
            labels=labels,
            penalty=penalty,
            lam=lam,
            params=params,
            ranges=ranges,
            estimate=estimate,
            vary=vary,
            columns=columns,
            fit_intercept=fit_intercept,
            tol=tol,
            max_iter=max_iter,
        )
        self.class_weight = class_weight
        self.order = order

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, features: Any = None, **columns: Any
    ) -> Self:
        order = declared_order(y) if self.order is None else self.order
        X, y = self._checked(X, y)
        self.classes_, codes = classes_of(y)
        spec = self._spec("softmax" if len(self.classes_) > 2 else None)
        if self.order is not None and spec.labels != "ordered":
            raise InputError('order is for ordered classes, as in Classifier("ordinal").')
        weights = row_weights(self.class_weight, self.classes_, codes, sample_weight)
        inputs = Inputs(X, None, columns, features)
        for name in ("threshold_", "order_", "cuts_"):  # an earlier fit may be of another kind
            self.__dict__.pop(name, None)
        if spec.labels == "ordered":
            self.order_ = self.classes_[positions := class_order(self.classes_, order)]
            ranks = np.argsort(positions)
            self._fit(spec, inputs, ranks[codes], weights, classes=self.order_.tolist())
            self.cuts_ = self._cuts
        elif spec.labels == "classes":
            self._fit(spec, inputs, codes, weights, classes=self.classes_.tolist())
        elif len(self.classes_) == 2:
            self._fit(spec, inputs, codes.astype(float), weights)
            self.threshold_ = self._predictor.threshold()
        else:
            raise InputError(
                f"Only binary classification is supported by the {spec.name} model, and y has "
                f"{len(self.classes_)} classes. Use a model for classes, like softmax or ordinal."
            )
        by_score = np.atleast_2d(self.theta_.T)
        self.intercept_, self.coef_ = by_score[:, 0], by_score[:, 1:]
        return self

    def decision_function(self, X: Any, *, features: Any = None, **columns: Any) -> Any:
        """For two classes, a number that is positive where the second is the better guess.

        For more, a number for each class, highest at the best guess. Where it can be, that is the
        score; otherwise it is log h, or minus the loss that the class would give.
        """
        inputs = self._new_rows(Inputs(X, None, columns, features), deciding_parameters)
        validation.assert_all_finite(inputs.X)
        if not _has_classes(self.spec_):
            return self._predictor.margins(inputs, self.threshold_)
        merits = self._sorted(self._predictor.merits(inputs))
        return merits[:, 1] - merits[:, 0] if len(self.classes_) == 2 else merits

    def predict(self, X: Any, *, features: Any = None, **columns: Any) -> Any:
        decisions = self.decision_function(X, features=features, **columns)
        best = decisions.argmax(axis=1) if decisions.ndim == 2 else (decisions > 0).astype(int)
        return self.classes_[best]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, *, features: Any = None, **columns: Any) -> Any:
        inputs = self._new_rows(Inputs(X, None, columns, features), deciding_parameters)
        if _has_classes(self.spec_):
            return self._sorted(self._predictor.predictions(inputs))
        return probabilities(self.spec_, self._predictor, inputs)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any, *, features: Any = None, **columns: Any) -> Any:
        """These keep their digits where a probability rounds to 0 or to 1."""
        inputs = self._new_rows(Inputs(X, None, columns, features), deciding_parameters)
        validation.assert_all_finite(inputs.X)
        if _has_classes(self.spec_):
            return self._sorted(self._predictor.log_predictions(inputs))
        return log_probabilities(self.spec_, self._predictor, inputs)

    def _sorted(self, by_class: Any) -> Any:
        """From the solver's order to that of `classes_`, which scikit-learn's scorers assume."""
        return by_class[:, np.argsort(self.order_)] if hasattr(self, "order_") else by_class

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(InputError):  # bad settings are for `fit` to report
            spec = self._spec()
            tags.classifier_tags.multi_class = self._is_default or _has_classes(spec)
            # One score cannot tell apart classes that do not lie along a line.
            tags.classifier_tags.poor_score = spec.labels == "ordered"
        return tags
