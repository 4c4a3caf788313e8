"""The regressor."""

from contextlib import suppress
from typing import Any, Self

from sklearn.base import RegressorMixin

from symreg.errors import InputError
from symreg.model.ranges import LABELS
from symreg.predictor import Inputs
from symreg.sklearn.base import Estimator


class Regressor(RegressorMixin, Estimator):
    """Any loss and penalty as a regressor; least squares by default. It predicts h.

    It takes the choices of `symreg.solver`, the penalty's strength `lam`, and the options of a
    generated `fit`. `vary` may map each name to some columns of X. Once fitted it has `coef_`,
    `intercept_`, `parameters_`, `edges_`, `log_likelihood_`, `objective_` and `converged_`.
    """

    _default_model = "linear"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        features: Any = None,
        **columns: Any,
    ) -> Self:
        if LABELS[(spec := self._spec()).labels].has_classes:
            raise InputError(f"the {spec.name} model predicts classes: use Classifier for it.")
        X, y = self._checked(X, y, y_numeric=True)
        self._fit(spec, Inputs(X, offset, columns, features), y, sample_weight)
        self.intercept_, self.coef_ = float(self.theta_[0]), self.theta_[1:]
        return self

    def predict(self, X: Any, offset: Any = None, *, features: Any = None, **columns: Any) -> Any:
        given = Inputs(X, offset, columns, features)
        inputs = self._new_rows(given, lambda module: module.FACTS["predictors"])
        return self._predictor.predictions(inputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(InputError):  # bad settings are for `fit` to report
            spec = self._spec()
            tags.target_tags.positive_only = LABELS[spec.labels].range.low == 0
            # The mean is what R² rewards, and only a likelihood is sure to aim for it.
            tags.regressor_tags.poor_score = spec.likelihood == "none"
        return tags
