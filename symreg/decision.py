"""Where a model of two classes changes its mind."""

from types import ModuleType

import numpy as np


def decision_threshold(module: ModuleType, **parameters: float) -> float:
    """The score at which h is ½ or, if h is no probability, at which both labels cost the same."""
    low, high = -50.0, 50.0
    for _ in range(12):
        z = np.linspace(low, high, 33)
        if module.FACTS["probability"]:
            lean = module.predict([0, 1], z, **parameters) - 0.5
        else:
            lean = module.row_loss(z, 0, **parameters) - module.row_loss(z, 1, **parameters)
        crossings = np.flatnonzero((lean[:-1] < 0) & (lean[1:] >= 0))
        if not len(crossings):
            break
        low, high = z[crossings[0]], z[crossings[0] + 1]
        if lean[crossings[0] + 1] == 0:
            return float(high)
    return float(low + high) / 2
