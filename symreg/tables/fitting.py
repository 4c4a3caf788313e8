"""Fits a generated solver to a data set: standardizing, cross-validation and standard errors."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symreg.errors import InputError
from symreg.inference import Inference, NoInference, inference_for
from symreg.inference.classes import has_baseline
from symreg.inference.result import against
from symreg.inference.sample import Sample
from symreg.loading import load
from symreg.model.spec import Spec
from symreg.named import NamedColumns
from symreg.predictor import Inputs
from symreg.tables.coding import Array, terms_of
from symreg.tables.dataset import Dataset
from symreg.tables.validation import Validation, validate


@dataclass(frozen=True)
class FitOptions:
    lam: float | None = None
    folds: int | None = None
    standardize: bool = False
    fit_intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 2000


@dataclass(frozen=True, eq=False)
class Fitted:
    result: Any  # the solver's, with its coefficients in the original units
    baseline: int | None  # the class from whose coefficients the others' are measured
    validation: Validation | None
    inference: Inference | None
    no_inference: str  # why not
    warning: str


def fit_dataset(spec: Spec, data: Dataset, options: FitOptions) -> Fitted:
    module, spreads = load(spec), _Spreads(data) if options.standardize else None
    scaled = replace(data, inputs=spreads.divide(data.inputs)) if spreads else data
    settings = {
        "fit_intercept": options.fit_intercept,
        "tol": options.tol,
        "max_iter": options.max_iter,
        **data.schema.keywords,
    }
    named = _named(scaled)
    keywords = {"sample_weight": data.weights, **named.keywords, **settings}
    validation, strength = None, {} if options.lam is None else {"lam": options.lam}
    with warnings.catch_warnings(record=True, action="always") as caught, _rows_of_file(data):
        if options.folds is not None:
            path = module.path(named.X, data.y, **keywords)
            validation = validate(module, scaled, path, options.folds, settings)
            result = path[validation.best]
        else:
            result = module.fit(named.X, data.y, **strength, **keywords)
    result = spreads.restore(result) if spreads else result
    warning = result.message * any(str(each.message) == result.message for each in caught)
    baseline = 0 if has_baseline(module) else None
    result = replace(result, theta=against(result.theta, baseline))
    sample = Sample.of(data.inputs, data.y, data.weights, options.fit_intercept)
    try:
        inference = inference_for(spec, result, sample, baseline)
    except NoInference as reason:
        return Fitted(result, baseline, validation, None, str(reason), warning)
    return Fitted(result, baseline, validation, inference, "", warning)


@contextmanager
def _rows_of_file(data: Dataset) -> Iterator[None]:
    """A solver counts rows from 0, and calls a column by its parameter's name."""
    try:
        yield
    except ValueError as error:
        if not (found := re.match(r"row (\d+) (has .*)", str(error))):
            raise
        sources = [f"{name} is the column {c.name!r}" for name, c in data.schema.columns.items()]
        problem = f"the row {found[2]}" + f" ({', '.join(sources)})" * bool(sources)
        raise data.table.error(data.schema.response.name, int(found[1]), problem) from None


def _named(data: Dataset) -> Inputs:
    inputs, varied = data.inputs, data.schema.varied
    features = {
        name: NamedColumns(Z, terms_of(varied[name])) for name, Z in inputs.features.items()
    }
    return replace(inputs, X=NamedColumns(inputs.X, data.schema.terms), features=features)


class _Spreads:
    """The standard deviation of every feature of every score."""

    def __init__(self, data: Dataset) -> None:
        if data.weights is not None and not data.weights.any():
            raise InputError("the weights must not be all zero.")

        def of(X: Array) -> Array:
            return np.array([_spread(column, data.weights) for column in X.T])

        self.of_z, own = of(data.inputs.X), data.inputs.features
        self.varied = {n: of(own[n]) if n in own else self.of_z for n in data.schema.varied}

    def divide(self, inputs: Inputs) -> Inputs:
        features = {name: Z / self.varied[name] for name, Z in inputs.features.items()}
        return replace(inputs, X=inputs.X / self.of_z, features=features)

    def restore(self, result: Any) -> Any:
        parameters, edges = (
            {
                name: value / np.append(1, self.varied[name]) if name in self.varied else value
                for name, value in by_name.items()
            }
            for by_name in (result.parameters, result.edges)
        )
        theta = (result.theta.T / np.append(1, self.of_z)).T
        return replace(result, theta=theta, parameters=parameters, edges=edges)


def _spread(column: Array, weights: Array | None) -> float:
    if column.min() == column.max():
        return 1.0
    deviations = column - np.average(column, weights=weights)
    return float(np.average(deviations**2, weights=weights) ** 0.5) or 1.0
