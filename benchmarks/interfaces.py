"""Each interface that users call, beside what they would otherwise run."""

import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import xgboost
from sklearn._loss import HalfBinomialLoss, HalfPoissonLoss
from sklearn.linear_model import LogisticRegression

import symreg
from benchmarks.cases import Case
from benchmarks.timing import time_ratio

_LINK = "--loss '-(y*log(h) + (1-y)*log(1-h))' --labels binary "
_LINK += "--hypothesis '1 - (1 + a*exp(z))^(-1/a)' --param a=0.5"
_WELSCH = "--loss 'c^2/2*(1 - exp(-((z-y)/c)^2))' --param c=3"
COMMANDS = {
    "`--help`": "--help",
    "`list`": "list",
    "`derive logistic --penalty l2`": "derive logistic --penalty l2",
    "`generate logistic --penalty l2`": "generate logistic --penalty l2",
    "`compare linear logistic`": "compare linear logistic",
    "`check logistic`": "check logistic --gradient h-y",
    "`derive`, Welsch loss as a formula": f"derive {_WELSCH}",
    "`generate`, Welsch loss as a formula": f"generate {_WELSCH}",
    "`derive`, Aranda-Ordaz link as a formula": f"derive {_LINK}",
    "`generate`, Aranda-Ordaz link as a formula": f"generate {_LINK}",
    "`generate student_t`, three scores": "generate student_t",
    "`generate zero_inflated_negative_binomial --vary zero`, three scores": (
        "generate zero_inflated_negative_binomial --vary zero"
    ),
    "`generate focal --target xgboost`": "generate focal --target xgboost",
}
_PANDAS = (
    "import sys, pandas, statsmodels.api as sm; data = pandas.read_csv(sys.argv[1]);"
    "y = data.pop('y');"
    "sm.Logit(y, sm.add_constant(data)).fit().summary()"
)


def python(*arguments):
    return partial(
        subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def commands():
    for what, command in COMMANDS.items():
        yield time_ratio(
            what,
            python("-m", "symreg", *shlex.split(command)),
            "`import sympy`",
            python("-c", "import sympy"),
        )


def kernels(rng):
    z = rng.normal(size=1_000_000)
    for model, peer in (("logistic", HalfBinomialLoss()), ("poisson", HalfPoissonLoss())):
        y = rng.integers(2, size=len(z)).astype(float)
        ours = partial(symreg.solver(model).row_terms, z, y)
        yield time_ratio(
            f"{model} `row_terms` (ℓ, ℓ′, ℓ″), 1,000,000 rows",
            ours,
            "scikit-learn's `loss_gradient` (ℓ, ℓ′)",
            partial(peer.loss_gradient, y, z),
        )


def estimators():
    for shape in ("small", "tall"):
        X, y = Case("logistic", "l2", shape, "correlated", seed=1).arrays
        ours = symreg.sklearn.Classifier(penalty="l2", lam=1, tol=1e-6).fit(X, y)
        peer = LogisticRegression(solver="newton-cholesky", tol=1e-6)
        yield time_ratio(
            f"`Classifier.fit`, {shape}",
            partial(ours.fit, X, y),
            "`LogisticRegression`, newton-cholesky",
            partial(peer.fit, X, y),
        )


def boosting(rng):
    for rows in (1_000, 300_000):
        X = rng.normal(size=(rows, 20))
        y = (X[:, 0] + rng.logistic(size=rows) > 0).astype(float)
        data, objective = (
            xgboost.DMatrix(X, y),
            symreg.solver("logistic", target="xgboost").objective,
        )
        ours, peer = (
            partial(xgboost.train, {"base_score": 0}, data, 20, obj=objective),
            partial(xgboost.train, {"objective": "binary:logistic"}, data, 20),
        )
        yield time_ratio(
            f"XGBoost with the logistic objective, {rows:,} rows", ours, "its built-in one", peer
        )
        data, objective = (
            lightgbm.Dataset(X, y, params={"verbose": -1}),
            symreg.solver("logistic", target="lightgbm").objective,
        )
        ours, peer = (
            partial(lightgbm.train, {"objective": each, "verbose": -1}, data, 20)
            for each in (objective, "binary")
        )
        yield time_ratio(
            f"LightGBM with the logistic objective, {rows:,} rows", ours, "its built-in one", peer
        )


def data_files(folder):
    for rows in (1_000, 1_000_000):
        data, saved = folder / f"{rows}.csv", folder / "fit.json"
        columns = ", ".join(f"round(random(), 6) AS x{j}" for j in range(20))
        duckdb.sql(
            f"SELECT *, (x0 > random())::INT AS y FROM (SELECT {columns} FROM range({rows}))"
        ).write_csv(str(data))
        fit = python(
            "-m", "symreg", "fit", "logistic", "--data", data, "--response", "y", "-o", saved
        )
        yield time_ratio(
            f"`fit logistic`, CSV of {rows:,} × 20",
            fit,
            "pandas and statsmodels",
            python("-c", _PANDAS, data),
            2,
        )
        predict = python("-m", "symreg", "predict", saved, "--data", data)
        read = python("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", data)
        yield time_ratio(
            f"`predict`, CSV of {rows:,} × 20", predict, "reading it with pandas", read, 2
        )


def run():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        return [
            *commands(),
            *kernels(rng),
            *estimators(),
            *boosting(rng),
            *data_files(Path(folder)),
        ]
