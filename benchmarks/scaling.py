"""Memory beside the size of X, and time as the rows grow tenfold."""

import tracemalloc
from functools import partial

import numpy as np

import symreg
from benchmarks.timing import ratio_row, time_ratio

MODELS = [
    ("linear", None),
    ("linear", "l1"),
    ("logistic", "l2"),
    ("logistic", "l1"),
    ("quantile", None),
]


def run():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 100))
    z = X[:, :20].sum(axis=1) / 3 + rng.logistic(size=len(X))
    rows = []
    for model, penalty in MODELS:
        name, y = " ".join(filter(None, [model, penalty])), z > 0 if model == "logistic" else z
        fit = partial(
            symreg.solver(model, penalty=penalty).fit, **({"lam": 0.01} if penalty else {})
        )
        whole, tenth = partial(fit, X, y), partial(fit, X[:100_000], y[:100_000])
        tracemalloc.start()
        whole()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            ratio_row(
                f"{name}: peak allocation, vectors included",
                "the size of X, 1,000,000 × 100",
                peak / X.nbytes,
            )
        )
        rows.append(
            time_ratio(f"{name}: time on 1,000,000 rows", whole, "time on 100,000", tenth, rounds=1)
        )
    return rows
