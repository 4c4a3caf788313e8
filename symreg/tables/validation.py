"""Cross-validation of a path."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from symreg.errors import InputError, require
from symreg.predictor import Inputs, Predictor, finite_parameters
from symreg.tables.coding import Array, terms_of
from symreg.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Validation:
    lams: Array
    terms: list[str]  # of z (for each class, if it has its own), and then of each varied parameter
    coefficients: Array  # one row for each λ, on all the data
    losses: Array  # one row for each fold: the mean loss on the rows held out
    weights: Array  # the total of each fold's rows

    @property
    def mean_losses(self) -> Array:
        return np.average(self.losses, axis=0, weights=self.weights)

    @property
    def best(self) -> int:
        return int(np.argmin(np.nan_to_num(self.mean_losses, nan=np.inf)))

    @property
    def is_still_falling(self) -> bool:
        """At the smallest λ, so that one beyond the grid might do better."""
        return 0 < self.best == len(self.lams) - 1


def validate(
    module: ModuleType, data: Dataset, path: list[Any], count: int, settings: dict[str, Any]
) -> Validation:
    lams, varied = np.array([fit.lam for fit in path]), data.schema.varied
    terms = data.schema.terms
    terms = [f"{name}: {term}" for term in terms for name in data.schema.scored_classes] or terms
    own = [f"{name}: {term}" for name in varied for term in terms_of(varied[name])]
    coefficients = [
        np.concatenate([fit.coef.ravel(), *(finite_parameters(fit)[name][1:] for name in varied)])
        for fit in path
    ]
    losses = _held_out_losses(module, data, lams, count, settings)
    return Validation(lams, terms + own, np.array(coefficients), *losses)


def _held_out_losses(
    module: ModuleType, data: Dataset, lams: Array, count: int, settings: dict[str, Any]
) -> tuple[Array, Array]:
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    tested = usable = np.flatnonzero(weights)
    if data.schema.classes:  # with its only row held out, a class is impossible at every λ
        tested = usable[np.bincount(data.y[usable])[data.y[usable]] > 1]
    if not 2 <= count <= len(tested):
        raise InputError(
            f"--cv takes from 2 folds to one for each row ({len(tested)}), not {count}."
        )
    # Dealing shuffled rows in the order of their labels gives every fold its share of each class.
    shuffled = np.random.default_rng(0).permutation(tested)
    dealt = shuffled[np.argsort(data.y[shuffled], kind="stable")]
    # Only the ranking of the λs is used, and that needs few digits.
    settings = {**settings, "tol": max(settings["tol"], 1e-6)}
    losses, totals = [], []
    for fold in require("tqdm", "data").trange(
        count, desc="cross-validation", unit="fold", disable=None, leave=False
    ):
        held = np.sort(dealt[fold::count])
        kept = np.setdiff1d(usable, held, assume_unique=True)
        inputs, weighting = data.inputs.take(kept), None if data.weights is None else weights[kept]
        path = module.path(
            inputs.X, data.y[kept], lams, sample_weight=weighting, **inputs.keywords, **settings
        )
        rows = data.inputs.take(held), data.y[held], weights[held]
        losses.append([_mean_loss(Predictor.of(module, fit), *rows) for fit in path])
        totals.append(weights[held].sum())
    return np.array(losses), np.array(totals)


def _mean_loss(predictor: Predictor, inputs: Inputs, y: Array, weights: Array) -> float:
    losses = predictor.module.row_loss(predictor.scores(inputs), y, **predictor.row_values(inputs))
    return np.average(losses, weights=weights)
