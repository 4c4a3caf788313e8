"""Fits a generated solver to a data set: standardizing, cross-validation and standard errors."""

import warnings
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from symreg.errors import InputError, require
from symreg.inference import Inference, NoInference, inference_for
from symreg.named import NamedColumns
from symreg.tables.coding import Array
from symreg.tables.dataset import Dataset


@dataclass(frozen=True)
class FitOptions:
    lam: float | None = None
    folds: int | None = None
    standardize: bool = False
    fit_intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 2000


@dataclass(frozen=True, eq=False)
class Validation:
    lams: Array
    coefficients: Array  # one row for each λ, on all the data
    losses: Array  # one row for each fold: the mean loss on the rows held out

    @property
    def best(self) -> int:
        return int(np.argmin(np.nan_to_num(self.losses.mean(axis=0), nan=np.inf)))


@dataclass(frozen=True, eq=False)
class Fitted:
    result: Any  # the solver's, with theta in the original units
    validation: Validation | None
    inference: Inference | None
    no_inference: str  # why not
    warning: str


def fit_dataset(module: ModuleType, data: Dataset, options: FitOptions) -> Fitted:
    scale = _spreads(data) if options.standardize else np.ones(data.X.shape[1])
    X = data.X / scale if options.standardize else data.X
    settings = {
        "fit_intercept": options.fit_intercept,
        "tol": options.tol,
        "max_iter": options.max_iter,
    }
    rows = {"sample_weight": data.weights, "offset": data.offset}
    validation, strength = None, {} if options.lam is None else {"lam": options.lam}
    with warnings.catch_warnings(record=True, action="always") as caught:
        if options.folds is not None:
            path = module.path(NamedColumns(X, data.terms), data.y, **rows, **settings)
            lams = np.array([fit.lam for fit in path])
            losses = _held_out_losses(module, replace(data, X=X), lams, options.folds, settings)
            validation = Validation(lams, np.array([fit.coef for fit in path]), losses)
            result = path[validation.best]
        else:
            result = module.fit(NamedColumns(X, data.terms), data.y, **strength, **rows, **settings)
    result = replace(result, theta=result.theta / np.append(1, scale))
    warning = result.message * any(str(each.message) == result.message for each in caught)
    try:
        inference = inference_for(
            module, result, data.X, data.y, data.weights, data.offset, options.fit_intercept
        )
    except NoInference as reason:
        return Fitted(result, validation, None, str(reason), warning)
    return Fitted(result, validation, inference, "", warning)


def _spreads(data: Dataset) -> Array:
    def spread(column: Array) -> float:
        if column.min() == column.max():
            return 1.0
        deviations = column - np.average(column, weights=data.weights)
        return float(np.average(deviations**2, weights=data.weights) ** 0.5) or 1.0

    if data.weights is not None and not data.weights.any():
        raise InputError("the weights must not be all zero.")
    return np.array([spread(column) for column in data.X.T])


def _held_out_losses(
    module: ModuleType, data: Dataset, lams: Array, count: int, settings: dict[str, Any]
) -> Array:
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    offset = np.zeros(len(data.y)) if data.offset is None else data.offset
    usable = np.flatnonzero(weights)
    if not 2 <= count <= len(usable):
        raise InputError(
            f"--cv takes from 2 folds to one for each row ({len(usable)}), not {count}."
        )
    # Dealing shuffled rows in the order of their labels gives every fold its share of each class.
    shuffled = np.random.default_rng(0).permutation(usable)
    dealt = shuffled[np.argsort(data.y[shuffled], kind="stable")]
    losses = []
    for fold in require("tqdm", "data").trange(
        count, desc="cross-validation", unit="fold", disable=None, leave=False
    ):
        held = np.sort(dealt[fold::count])
        kept = np.setdiff1d(usable, held, assume_unique=True)
        rows = {
            "sample_weight": None if data.weights is None else weights[kept],
            "offset": None if data.offset is None else offset[kept],
        }
        # Only the ranking of the λs is used, and that needs few digits.
        path = module.path(
            data.X[kept],
            data.y[kept],
            lams,
            **rows,
            **{**settings, "tol": max(settings["tol"], 1e-6)},
        )
        X, y = data.X[held], data.y[held]
        scores = (X @ fit.coef + fit.intercept + offset[held] for fit in path)
        losses.append([np.average(module.row_loss(z, y), weights=weights[held]) for z in scores])
    return np.array(losses)
