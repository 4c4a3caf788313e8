"""log(1 − h) and log h for a model of two classes, accurate in both tails."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from symreg.loading import load
from symreg.model.spec import Spec, resolve
from symreg.predictor import Inputs, Predictor


def log_probabilities(spec: Spec, predictor: Predictor, inputs: Inputs) -> Any:
    """They are minus the cross-entropy of h at each label, and that has stable kernels."""
    names = tuple(predictor.module.FACTS["predictors"])
    module = load(_cross_entropy(spec, names))
    used = {name: value for name, value in predictor.parameters.items() if name in names}
    known = {p.name: p.default for p in spec.parameters}
    known |= replace(predictor, parameters=used).row_values(inputs)
    values = {name: known[name] for name in module.FACTS["loss_parameters"]}
    z = predictor.scores(inputs)
    return -np.column_stack([module.row_loss(z, label, **values) for label in (0, 1)])


@cache
def _cross_entropy(spec: Spec, names: tuple[str, ...]) -> Spec:
    """The model with this h, whose parameters are `names`, and the logistic model's loss."""
    logistic = resolve("logistic")
    if spec.loss == logistic.loss and not names:
        return spec
    parameters = tuple(replace(p, mode="column") for p in spec.parameters if p.name in names)
    return replace(logistic, hypothesis=spec.hypothesis, parameters=parameters)
