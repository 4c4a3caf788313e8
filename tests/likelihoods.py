"""Random problems for the catalog's likelihoods, each with SciPy's own log-density.

`python tests/likelihoods.py FIRST LAST [MODEL ...]` fits those seeds, and prints each fault.
"""

import sys
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

import symreg


class Law:
    """Like SciPy's frozen distributions, which take a millisecond each to make."""

    def __init__(self, family, *shapes, **placing):
        self.family, self.shapes, self.placing = family, shapes, placing

    def __getattr__(self, name):
        method = getattr(self.family, name)
        return lambda *y, **options: method(*y, *self.shapes, **self.placing, **options)


def censored(law, y, event):
    return np.where(event == 1, law.logpdf(y), law.logsf(y))


def inflated(law, y, zero):
    return np.logaddexp(np.log1p(-zero) + law.logpmf(y), np.where(y == 0, np.log(zero), -np.inf))


def counts(z, k):
    return Law(stats.nbinom, k, k / (k + np.exp(z)))


def proportions(z, phi):
    return Law(stats.beta, phi * special.expit(z), phi * special.expit(-z))


LAWS = {
    "gaussian": lambda z, sigma: Law(stats.norm, z, sigma),
    "student_t": lambda z, sigma, nu: Law(stats.t, nu, z, sigma),
    "tobit": lambda z, sigma: Law(stats.norm, z, sigma),
    "negative_binomial": counts,
    "zero_inflated_poisson": lambda z: Law(stats.poisson, np.exp(z)),
    "zero_inflated_negative_binomial": counts,
    "beta": proportions,
    "weibull": lambda z, shape: Law(stats.weibull_min, shape, scale=np.exp(z)),
    "lognormal": lambda z, sigma: Law(stats.lognorm, sigma, scale=np.exp(z)),
}


def log_density(model, y, z, zero=None, event=None, **values):
    law = LAWS[model](z, **values)
    if zero is not None:
        return inflated(law, y, zero)
    if event is not None:
        return censored(law, y, event)
    if model == "tobit":
        return np.where(y > 0, law.logpdf(y), law.logcdf(0))
    return law.logpmf(y) if hasattr(law, "logpmf") else law.logpdf(y)


class Problem(NamedTuple):
    model: str
    vary: list
    X: np.ndarray
    y: np.ndarray
    columns: dict
    weights: np.ndarray
    offset: np.ndarray
    truth: np.ndarray  # the coefficients of every score, in a row

    @property
    def module(self):
        return symreg.solver(self.model, vary=self.vary)

    def fit(self, **options):
        rows = {"sample_weight": self.weights, "offset": self.offset}
        return self.module.fit(self.X, self.y, **self.columns, **rows, **options)

    def scores(self, flat):
        A, values = np.insert(self.X, 0, 1, axis=1), {}
        z, rest = A @ flat[: A.shape[1]] + self.offset, flat[A.shape[1] :]
        for name, link in self.module.FACTS["links"].items():
            width = A.shape[1] if name in self.vary else 1
            undo = np.exp if link == "log" else special.expit
            values[name], rest = undo(A[:, :width] @ rest[:width]), rest[width:]
        return z, values

    def log_likelihood(self, flat):
        z, values = self.scores(flat)
        return self.weights @ log_density(self.model, self.y, z, **values, **self.columns)

    def flat(self, result):
        parts = [result.theta]
        for name, value in (result.parameters | result.edges).items():
            link = np.log if self.module.FACTS["links"][name] == "log" else special.logit
            parts.append(value if name in self.vary else [link(value)])
        return np.concatenate(parts)


def draw(model, seed, rows=None, varies=None):
    rng, links = np.random.default_rng(seed), symreg.solver(model).FACTS["links"]
    rows, width = rows or int(10 ** rng.uniform(1.8, 3.3)), rng.integers(1, 5)
    vary = list(links)[:1] * int(rng.random() < 0.4 if varies is None else varies)
    scales = 10 ** rng.uniform(-3, 3, width)
    X = (rng.normal(size=(rows, width)) + rng.choice([0, 5])) * scales
    is_additive = model in ("gaussian", "student_t", "tobit")
    is_censored = model in ("weibull", "lognormal")
    unit = 10 ** rng.uniform(-8, 8) if is_additive or is_censored else 1

    def line(middle, spread):
        slopes = spread * rng.normal(size=width) / scales / width**0.5
        return np.append(middle - X.mean(axis=0) @ slopes, slopes)

    if is_additive:
        parts = [unit * line(rng.uniform(0, 3), 10 ** rng.uniform(-1, 2))]
    else:
        middle = rng.uniform(-1, 1) if model == "beta" else rng.uniform(0, 4) + np.log(unit)
        parts = [line(middle, 0.5)]
    for name in links:
        middle = {"zero": rng.uniform(-2, 1), "phi": rng.uniform(1.5, 7), "nu": rng.uniform(0, 2.5)}
        middle = middle.get(name, rng.uniform(-1, 2 if name == "k" else 1))
        middle += np.log(unit) * (is_additive and name == "sigma")
        parts.append(line(middle, 0.4) if name in vary else [middle])
    weights = rng.integers(0, 4, rows) * 1.0 if rng.random() < 0.3 else np.ones(rows)
    offset = rng.normal(size=rows) * 0.3 * unit**is_additive * (rng.random() < 0.3)
    problem = Problem(model, vary, X, None, {}, weights, offset, np.concatenate(parts))
    z, values = problem.scores(problem.truth)
    zero = values.pop("zero", 0)
    y = LAWS[model](z, **values).rvs(size=rows, random_state=rng) * (rng.random(rows) >= zero)
    y = {"tobit": np.maximum(y, 0), "beta": np.clip(y, 1e-12, 1 - 1e-12)}.get(model, y)
    if is_censored:
        limit = rng.permutation(y) * 2
        problem, y = problem._replace(columns={"event": y <= limit}), np.minimum(y, limit)
    return problem._replace(y=y)


def fault(problem):
    """What is wrong with the fit, by SciPy's likelihood and by its search from the true values."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        result = problem.fit()
        if not result.converged:
            return result.message
        # SciPy's own densities lose digits at an edge.
        own = problem.log_likelihood(flat := problem.flat(result))
        if not result.edges and not np.isclose(own, result.log_likelihood, rtol=1e-8, atol=1e-6):
            return f"a log-likelihood of {result.log_likelihood}, not {own}"
        way = np.diag(np.abs(flat - problem.truth).clip(0, np.abs(problem.truth)) + 1e-300)
        found = optimize.minimize(
            lambda move: -problem.log_likelihood(problem.truth + way @ move),
            0 * flat,
            options={"maxiter": 40},
        )
    gain = -found.fun - result.log_likelihood
    return f"SciPy gains {gain:.2g}. {result.message}" if gain > 1e-5 else ""


if __name__ == "__main__":
    first, last, *models = sys.argv[1:]
    faults = Counter()
    for model in models or LAWS:
        for seed in range(int(first), int(last)):
            if found := fault(problem := draw(model, seed)):
                print(model, seed, problem.X.shape, problem.vary, found, flush=True)
                faults[model] += 1
    print(dict(faults))
