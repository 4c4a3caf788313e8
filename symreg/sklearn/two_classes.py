"""1 − h and h for a model of two classes, and their logarithms, accurate in both tails."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from symreg.loading import load
from symreg.model.spec import Spec, resolve
from symreg.predictor import Inputs, Predictor

_LEAST = np.finfo(float).smallest_subnormal


def probabilities(spec: Spec, predictor: Predictor, inputs: Inputs) -> Any:
    """One that underflows is rounded up, so that 0 always means impossible."""
    h = predictor.predictions(inputs)
    both = np.column_stack([1 - h, h])
    if (is_rounded := (h > 1 - 1e-6) | (h == 0)).any():
        logs = log_probabilities(spec, predictor, inputs, is_rounded)
        both[is_rounded] = np.maximum(np.exp(logs), _LEAST * np.isfinite(logs))
    return both


def log_probabilities(spec: Spec, predictor: Predictor, inputs: Inputs, rows: Any = ...) -> Any:
    """They are minus the cross-entropy of h at each label, and that has stable kernels."""
    names, z = tuple(predictor.module.FACTS["predictors"]), predictor.scores(inputs)
    used = {name: value for name, value in predictor.parameters.items() if name in names}
    known = {p.name: p.default for p in spec.parameters}
    known |= replace(predictor, parameters=used).row_values(inputs)
    values = {name: np.broadcast_to(np.ravel(known[name]), len(z))[rows] for name in names}
    row_loss = load(_cross_entropy(spec, names)).row_loss
    return -np.column_stack([row_loss(z[rows], label, **values) for label in (0, 1)])


@cache
def _cross_entropy(spec: Spec, names: tuple[str, ...]) -> Spec:
    """The model with this h, whose parameters are `names`, and the logistic model's loss."""
    logistic = resolve("logistic")
    if spec.loss == logistic.loss and not names:
        return spec
    parameters = tuple(replace(p, mode="column") for p in spec.parameters if p.name in names)
    return replace(logistic, hypothesis=spec.hypothesis, parameters=parameters)
