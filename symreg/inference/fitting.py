"""Makes a fit, says whether it can have standard errors, and chooses how they are found."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symreg.api import Choices, ModelName
from symreg.errors import InputError
from symreg.inference.classes import class_inference, has_baseline
from symreg.inference.covariance import NoInference
from symreg.inference.ordered import ordered_inference
from symreg.inference.result import Inference
from symreg.inference.sample import Sample
from symreg.inference.scores import score_inference
from symreg.loading import load
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec, resolve
from symreg.predictor import Inputs, checked_columns, checked_features, names_in_mode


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

    A model with classes takes `classes` as `fit` does. If only the differences between their scores
    matter, `baseline` is the number of the class that the others are measured from; by default,
    the first that has rows.
    """
    given = {key: choices.pop(key) for key in list(choices) if key not in Choices.__annotations__}
    if isinstance(choices.get("columns"), Mapping):
        given |= choices["columns"]
    if isinstance(choices.get("vary"), Mapping):
        raise InputError("vary is a list of names. Give their own columns in features.")
    spec = resolve(model, **choices)
    has_classes, columns = LABELS[spec.labels].has_classes, names_in_mode(spec, "column")
    options = {"classes": given.pop("classes", None)} if has_classes else {}
    baseline = (
        None if "baseline" in columns else given.pop("baseline", None)
    )  # a column may have this name
    inputs = Inputs(X, offset, checked_columns(spec, given), checked_features(spec, features))
    module = load(spec)
    _require_suitable(module)
    options |= {"sample_weight": sample_weight, "fit_intercept": fit_intercept}
    fit = module.fit(X, y, tol=tol, max_iter=max_iter, start=start, **options, **inputs.keywords)
    sample = Sample.of(inputs, y, sample_weight, fit_intercept)
    if baseline is not None:
        _check_baseline(baseline, module, sample)
    return inference_for(spec, fit, sample, baseline)


def _check_baseline(baseline: Any, module: ModuleType, sample: Sample) -> None:
    if not has_baseline(module):
        raise InputError(
            "this model has no baseline class: it has one score, or the data settle each."
        )
    if not isinstance(baseline, int | np.integer) or baseline not in sample.y:
        raise InputError(f"baseline must be the number of a class that has rows, not {baseline!r}.")


def _require_suitable(module: ModuleType) -> None:
    if module.FACTS["penalized"]:
        raise NoInference("a penalty biases the coefficients, so they get no standard errors.")
    if not module.FACTS["smooth"]:
        raise NoInference("a loss with kinks has no Hessian to give standard errors.")
    if module.FACTS["steep"]:
        raise NoInference(
            "the loss curves so sharply near a point that its Hessian is mostly noise."
        )


def _require_regular(spec: Spec, fit: Any, sample: Sample) -> None:
    if not fit.converged:
        raise NoInference(f"a fit that did not converge has no standard errors. {fit.message}")
    for name in fit.edges:
        if np.ndim(value := fit.parameters[name]) and np.isfinite(value).all():
            raise NoInference(
                f"with {name} at its edge on some rows only, the fit has no standard errors."
            )
    # An edge or an empty class leaves a limiting model, which does have them.
    has_limit = fit.edges or LABELS[spec.labels].has_classes
    if fit.on_boundary and (not has_limit or "boundary of the domain" in fit.message):
        raise NoInference("an optimum on the boundary of the loss's domain has no standard errors.")
    if sample.spare <= 0:
        raise NoInference("standard errors need more rows (or total weight) than coefficients.")


def inference_for(spec: Spec, fit: Any, sample: Sample, baseline: int | None = None) -> Inference:
    _require_suitable(module := load(spec))
    _require_regular(spec, fit, sample)
    if spec.labels == "classes":
        return class_inference(module, fit, sample, baseline)
    if spec.labels == "ordered":
        return ordered_inference(module, fit, sample)
    return score_inference(spec, fit, sample)
