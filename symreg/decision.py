"""How a model chooses between classes."""

from types import ModuleType
from typing import Any

import numpy as np


@np.errstate(invalid="ignore")  # outside the domain both labels cost infinitely much
def lean(module: ModuleType, z: Any, /, **values: Any) -> Any:
    """How far h is above ½ or, if h is no probability, how much less the label 1 costs than 0."""
    if module.FACTS["probability"]:
        return module.predict([0, 1], z, **values) - 0.5
    return module.row_loss(z, 0, **values) - module.row_loss(z, 1, **values)


def decision_threshold(module: ModuleType, /, **values: float) -> float:
    """The score at which the model leans to neither class."""
    low, high = -50.0, 50.0
    for _ in range(12):
        z = np.linspace(low, high, 33)
        leans = lean(module, z, **values)
        crossings = np.flatnonzero((leans[:-1] < 0) & (leans[1:] >= 0))
        if not len(crossings):
            break
        low, high = z[crossings[0]], z[crossings[0] + 1]
        if leans[crossings[0] + 1] == 0:
            return float(high)
    return float(low + high) / 2


def merits(module: ModuleType, z: Any, /, **values: Any) -> Any:
    """From a score for each class: log h or, if h is no probability, minus each label's cost."""
    rows, count = z.shape
    if module.FACTS["probability"]:
        return module.predict_log(np.zeros((1, count)), np.empty((rows, 0)), offset=z, **values)
    return -np.column_stack([module.row_loss(z, np.full(rows, k), **values) for k in range(count)])


def ranks_by_score(module: ModuleType, count: int, /, **values: float) -> bool:
    """Whether, on some trial rows of `count` scores, the higher score is the better guess."""
    centres, reaches = np.array([[0, 0, 0, -6, 6], [0.1, 1, 9, 2, 2]])[..., None]
    rises = np.diff(merits(module, centres + reaches * np.linspace(-1, 1, count), **values))
    return bool((rises >= 0).all() and rises.any())
