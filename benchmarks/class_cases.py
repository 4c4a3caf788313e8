"""The softmax problems that are timed, with an objective that no solver supplies."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from sklearn import datasets

from benchmarks.cases import L1_RATIO, dense_table, sparse_table

SHAPES = {
    "small": (1_000, 20),
    "long": (20_000, 50),
    "tall": (100_000, 100),
    "square": (3_000, 300),
    "broad": (700, 4_000),
}
SPARSE_SHAPES = {"sparse tall": (30_000, 2_000, 30), "sparse wide": (8_000, 20_000, 80)}
REAL = {"iris": datasets.load_iris, "wine": datasets.load_wine, "digits": datasets.load_digits}


@dataclass
class Case:
    penalty: str | None
    classes: int
    data: str  # a shape, or a real data set
    columns: str = ""
    signal: float = 2.0  # the spread of the true scores
    seed: int = 0

    @property
    def problem(self):
        return " ".join(filter(None, ["softmax", self.penalty])) + f", K = {self.classes}"

    @property
    def setting(self):
        return ", ".join(filter(None, [self.data, self.columns, "sharp" * (self.signal > 2)]))

    @property
    def group(self):
        return "sparse" if self.data in SPARSE_SHAPES else "dense"

    @cached_property
    def arrays(self):
        if self.data in REAL:
            return REAL[self.data](return_X_y=True)
        rng = np.random.default_rng([self.seed, zlib.crc32((self.problem + self.setting).encode())])
        if self.data in SPARSE_SHAPES:
            X = sparse_table(rng, *SPARSE_SHAPES[self.data])
        else:
            X = dense_table(rng, SHAPES[self.data], self.columns)
        (m, n), K = X.shape, self.classes
        z = X @ (rng.normal(size=(n, K)) * (rng.random((n, K)) < 0.4))
        z = self.signal * (z - z.mean(axis=0)) / z.std() + 0.5 * rng.normal(size=K)
        y = np.argmax(z + rng.gumbel(size=(m, K)), axis=1)
        y[:K] = range(K)  # so that no class is empty
        if self.columns == "unscaled":
            X = (X + rng.normal(size=n)) * 10 ** rng.uniform(-1.5, 1.5, n)
        return X, y

    @cached_property
    def strength(self):
        """On the mean loss. For l2 it is scikit-learn's default."""
        X, y = self.arrays
        if not (ratio := L1_RATIO[self.penalty]):
            return bool(self.penalty) / len(y)
        labels = np.eye(self.classes)[y]
        return np.abs(X.T @ (labels - labels.mean(axis=0))).max() / len(y) / ratio / 30

    def objectives(self, thetas):
        (X, y), ratio = self.arrays, L1_RATIO[self.penalty]
        theta = np.reshape(thetas, (-1, self.classes))
        logs = special.log_softmax(X @ theta[1:] + theta[0], axis=1)[np.arange(len(y)), y]
        penalty = ratio * np.abs(theta[1:]) + (1 - ratio) / 2 * theta[1:] ** 2
        return np.array([self.strength * penalty.sum() - logs.mean()])


def all_cases(seed):
    cases = [
        Case("l2", 3, "small", "independent"),
        Case("l2", 5, "small", "correlated"),
        Case("l2", 10, "small", "unscaled"),
        Case("l2", 3, "long", "correlated"),
        Case("l2", 10, "long", "independent"),
        Case("l2", 10, "long", "correlated", signal=6),
        Case("l2", 6, "long", "unscaled"),
        Case("l2", 30, "long", "independent"),
        Case("l2", 100, "long", "independent"),
        Case("l2", 4, "tall", "independent"),
        Case("l2", 8, "tall", "correlated"),
        Case("l2", 5, "square", "independent"),
        Case("l2", 20, "square", "correlated"),
        Case("l2", 100, "square", "independent"),
        Case("l2", 3, "broad", "correlated"),
        Case("l2", 10, "broad", "independent"),
        Case(None, 4, "small", "independent"),
        Case(None, 7, "long", "correlated"),
        Case("l1", 5, "small", "correlated"),
        Case("l1", 10, "long", "independent"),
        Case("elasticnet", 5, "square", "correlated"),
        Case("l2", 3, "sparse tall"),
        Case("l2", 10, "sparse tall"),
        Case("l2", 100, "sparse tall"),
        Case("l2", 5, "sparse wide"),
        Case("l2", 30, "sparse wide"),
        Case("l1", 5, "sparse tall"),
        Case("l1", 10, "sparse wide"),
        Case("l2", 3, "iris"),
        Case("l2", 3, "wine"),
        Case("l2", 10, "digits"),
        Case("l1", 10, "digits"),
    ]
    for case in cases:
        case.seed = seed
    return cases
