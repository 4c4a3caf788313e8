"""The problems that the solvers are timed on, with an objective that no solver supplies."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np
import statsmodels.api as sm
from scipy import signal, sparse, special
from sklearn import datasets

SHAPES = {
    "small": (1_000, 20),
    "tall": (200_000, 100),
    "medium": (20_000, 500),
    "wide": (1_000, 10_000),
    "long": (20_000, 50),
    "short": (500, 50),
    "square": (3_000, 300),
    "broad": (700, 4_000),
    "flat": (200, 5_000),
}
SPARSE_SHAPES = {"sparse tall": (100_000, 2_000, 30), "sparse wide": (10_000, 50_000, 80)}
QUANTILE = 0.8

# Each loss is written so that its least possible value is 0, which makes ratios meaningful.
LOSSES = {
    "linear": lambda z, y: (z - y) ** 2 / 2,
    "logistic": lambda z, y: np.logaddexp(0, z) - y * z,
    "poisson": lambda z, y: np.exp(z) - y * z - y + special.xlogy(y, y),
    "gamma": lambda z, y: y * np.exp(-z) + z - 1 - np.log(y),
    "quantile": lambda z, y: np.maximum(QUANTILE * (y - z), (QUANTILE - 1) * (y - z)),
}
L1_RATIO = {None: 0.0, "l2": 0.0, "l1": 1.0, "elasticnet": 0.5}


@dataclass
class Case:
    loss: str
    penalty: str | None
    data: str  # a shape, or a real data set
    columns: str = ""
    order: str = "C"
    is_path: bool = False
    seed: int = 0

    @property
    def problem(self):
        return " ".join(filter(None, [self.loss, self.penalty, "path" * self.is_path]))

    @property
    def setting(self):
        return ", ".join(filter(None, [self.data, self.columns, self.order * bool(self.columns)]))

    @property
    def group(self):
        has_l1 = bool(L1_RATIO[self.penalty])
        if self.data in SPARSE_SHAPES:
            return "sparse"
        if self.is_path and self.penalty == "l1":
            return "L1 paths"
        if self.is_path or self.loss == "quantile" or (has_l1 and self.loss != "linear"):
            return "other"
        return "least squares, ridge, lasso" if self.loss == "linear" else "smooth, not quadratic"

    @property
    def is_well_scaled(self):
        return self.columns != "unscaled" and self.data not in REAL

    @cached_property
    def arrays(self):
        if self.data in REAL:
            X, y = REAL[self.data]()
            return np.ascontiguousarray(X, float), np.asarray(y, float)
        rng = np.random.default_rng([self.seed, zlib.crc32((self.problem + self.setting).encode())])
        X = (
            sparse_table(rng, *SPARSE_SHAPES[self.data])
            if self.data in SPARSE_SHAPES
            else dense_table(rng, SHAPES[self.data], self.columns)
        )
        m, n = X.shape
        coefficients = rng.normal(size=n) * (rng.random(n) < min(0.4, 50 / n if n > m else 1))
        coefficients[0] = 1  # so that there is always a signal
        z = X @ coefficients
        z = (z - z.mean()) / z.std()
        y = {
            "linear": lambda: 2 * z + 1 + rng.normal(size=m),
            "quantile": lambda: 2 * z + 1 + rng.standard_t(3, size=m),
            "logistic": lambda: rng.random(m) < special.expit(2 * z - 0.5),
            "poisson": lambda: rng.poisson(np.exp(0.6 * np.clip(z, -5, 5) + 0.5)),
            "gamma": lambda: rng.gamma(2, np.exp(0.6 * z + 1) / 2),
        }[self.loss]()
        if self.columns == "unscaled":
            X = (X + rng.normal(size=n)) * 10 ** rng.uniform(-1.5, 1.5, n)
        return X if sparse.issparse(X) else np.asarray(X, order=self.order), y.astype(float)

    @cached_property
    def strengths(self):
        """In scikit-learn's convention: the mean loss plus alpha times the elastic net."""
        X, y = self.arrays
        m, n = X.shape
        if not (ratio := L1_RATIO[self.penalty]):
            top = 0.0 if self.penalty is None else (1 if m > n or sparse.issparse(X) else 1000) / m
            return top * np.logspace(5, 0, 100) if self.is_path else np.array([top])
        pulls = (
            y - y.mean() if self.loss != "quantile" else QUANTILE - (y < np.quantile(y, QUANTILE))
        )
        top = np.abs(X.T @ pulls).max() / m / ratio
        if self.is_path:
            return top * np.logspace(0, -3 if m > n else -2, 100)
        return np.array([top / (100 if m > n else 20)])

    def objectives(self, thetas):
        X, y = self.arrays
        thetas, ratio = np.atleast_2d(thetas), L1_RATIO[self.penalty]
        coefficients = thetas[:, 1:]
        penalties = ratio * np.abs(coefficients) + (1 - ratio) / 2 * coefficients**2
        losses = LOSSES[self.loss](X @ coefficients.T + thetas[:, 0], y[:, None]).mean(axis=0)
        return losses + self.strengths * penalties.sum(axis=1)


def dense_table(rng, shape, columns):
    rho = {"independent": 0.0, "correlated": 0.9, "unscaled": 0.5}[columns]
    return signal.lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=shape))


def sparse_table(rng, m, n, per_row):
    """Like words in documents: a few columns are common, and most are rare."""
    frequency = 1 / (np.arange(n) + 10.0)
    columns = rng.choice(n, m * per_row, p=frequency / frequency.sum()).astype(np.int32)
    rows = np.repeat(np.arange(m, dtype=np.int32), per_row)
    return sparse.csr_matrix((rng.exponential(per_row**-0.5, m * per_row), (rows, columns)), (m, n))


def _statsmodels(name, response, transform=lambda y: y):
    frame = getattr(sm.datasets, name).load_pandas().data
    return frame.drop(columns=response).to_numpy(), transform(frame[response].to_numpy())


def _odd_digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X, y % 2


REAL = {
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "digits": _odd_digits,
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True, scaled=False),
    "RAND health": lambda: _statsmodels("randhie", "mdvis"),
    "affairs": lambda: _statsmodels("fair", "affairs", lambda y: y > 0),
    "Engel": lambda: _statsmodels("engel", "foodexp"),
}


def all_cases(seed):
    """Each problem on each shape, with the kinds of columns and the orders taking turns."""
    kinds = cycle(["independent", "correlated", "unscaled"])
    well_scaled = cycle(["independent", "correlated"])
    orders = cycle("CFCFC")
    shapes = ["small", "tall", "medium", "wide"]
    cases = []

    def add(loss, penalty, shapes, repeats=1, is_path=False):
        for shape in shapes:
            for _ in range(repeats):
                cases.append(Case(loss, penalty, shape, next(kinds), next(orders), is_path))

    add("logistic", "l2", shapes, 3)
    add("logistic", None, shapes[:3])
    add("poisson", "l2", shapes)
    add("gamma", "l2", shapes)
    add("linear", None, shapes[:3])
    for loss, penalty in [("linear", "l2"), ("linear", "elasticnet"), ("logistic", "l1")]:
        add(loss, penalty, shapes)
    add("linear", "l1", shapes, 3)
    add("linear", "l1", shapes, is_path=True)
    add("linear", "elasticnet", shapes[::2], is_path=True)
    add("linear", "l2", shapes[::2], is_path=True)
    add("logistic", "l1", ["square", "long", "wide"], is_path=True)
    add("quantile", None, ["small", "long"], 2)
    add("quantile", "l1", ["small"])
    for loss, penalty in [
        ("logistic", "l2"),
        ("poisson", "l2"),
        ("linear", "l2"),
        ("linear", "l1"),
    ]:
        for shape in ("short", "long", "square", "broad"):
            cases.append(Case(loss, penalty, shape, next(well_scaled), next(orders)))
        next(well_scaled)
    for loss in ("linear", "logistic", "poisson"):
        for shape in ("short", "small", "long", "flat"):
            for _ in range(2):
                cases.append(Case(loss, "l1", shape, next(well_scaled), next(orders), True))
    for shape in SPARSE_SHAPES:
        pairs = [
            ("logistic", "l2"),
            ("poisson", "l2"),
            ("linear", "l2"),
            ("linear", "l1"),
            ("logistic", "l1"),
        ]
        cases += [Case(loss, penalty, shape) for loss, penalty in pairs]
    cases += [Case("logistic", "l2", name) for name in ("breast cancer", "digits")]
    cases += [Case("logistic", None, "affairs"), Case("logistic", "l1", "digits")]
    cases += [Case("poisson", None, "RAND health"), Case("gamma", None, "diabetes")]
    cases += [Case("linear", penalty, "diabetes") for penalty in (None, "l2", "l1")]
    cases += [Case("linear", "l1", "diabetes", is_path=True)]
    cases += [Case("quantile", None, name) for name in ("Engel", "diabetes")]
    for case in cases:
        case.seed = seed
    return cases
