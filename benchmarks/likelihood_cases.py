"""Simulated data for the likelihoods whose parameters are estimated."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import signal, special

SIZES = {"small": (1_000, 10), "medium": (50_000, 30), "large": (200_000, 30)}
MODELS = (
    ("negative_binomial", ()),
    ("tobit", ()),
    ("weibull", ()),
    ("lognormal", ()),
    ("zero_inflated_poisson", ()),
    ("zero_inflated_poisson", ("zero",)),
    ("zero_inflated_negative_binomial", ()),
    ("zero_inflated_negative_binomial", ("zero",)),
    ("beta", ()),
    ("student_t", ()),
)


@dataclass
class Case:
    model: str
    vary: tuple[str, ...]
    size: str
    seed: int

    @property
    def problem(self):
        return self.model + "".join(f" --vary {name}" for name in self.vary)

    @cached_property
    def arrays(self):
        """X, y, and the model's columns by name. Neighbouring features correlate at 0.5."""
        rng = np.random.default_rng([self.seed, zlib.crc32((self.problem + self.size).encode())])
        m, n = SIZES[self.size]
        X = signal.lfilter([0.75**0.5], [1, -0.5], rng.normal(size=(m, n)))
        z, other = (score / score.std() for score in (X @ rng.normal(size=(n, 2))).T)
        mean, share = np.exp(1 + 0.6 * z), special.expit(0.7 * z)
        zero = special.expit(-1 + 0.8 * other * bool(self.vary))

        def overdispersed():
            return rng.poisson(mean * rng.gamma(2, 1 / 2, m))

        y = {
            "negative_binomial": overdispersed,
            "tobit": lambda: np.maximum(1 + 2 * z + 1.5 * rng.normal(size=m), 0),
            "weibull": lambda: mean * rng.weibull(1.5, m),
            "lognormal": lambda: mean * rng.lognormal(0, 0.8, m),
            "zero_inflated_poisson": lambda: rng.poisson(mean) * (rng.random(m) > zero),
            "zero_inflated_negative_binomial": lambda: overdispersed() * (rng.random(m) > zero),
            "beta": lambda: rng.beta(15 * share, 15 * (1 - share)),
            "student_t": lambda: 1 + 2 * z + 1.5 * rng.standard_t(5, m),
        }[self.model]().astype(float)
        if self.model not in ("weibull", "lognormal"):
            return X, y, {}
        followed = rng.exponential(8, m)
        return X, np.minimum(y, followed), {"event": (y <= followed).astype(float)}


def all_cases(seed):
    return [Case(model, vary, size, seed) for model, vary in MODELS for size in SIZES]
