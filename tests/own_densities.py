"""Densities and curves from outside the catalog, whose likelihoods have poor local optima.

`python tests/own_densities.py FIRST LAST [NAME ...]` fits those seeds, and prints each fault.
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

import symreg

POSITIVE, NORMAL = "(0, inf)", "normal_pdf((y - h)/s)/s"


class Family(NamedTuple):
    model: dict
    law: Callable  # SciPy's, from z and the parameters
    truth: Callable  # from the unit of y: the intercept, the slope and each parameter


class Mixture(NamedTuple):
    z: np.ndarray
    d: float
    s: float
    w: float

    def logpdf(self, y):
        first, second = (stats.norm.logpdf(y, self.z + shift, self.s) for shift in (0, self.d))
        return np.logaddexp(np.log1p(-self.w) + first, np.log(self.w) + second)

    def rvs(self, size, random_state):
        return random_state.normal(self.z + self.d * (random_state.random(size) < self.w), self.s)


def model_of(density, hypothesis="z", labels="real", **ranges):
    limited = {name: text for name, text in ranges.items() if text}
    formulas = {"density": density, "hypothesis": hypothesis, "labels": labels}
    return {**formulas, "estimate": list(ranges), "ranges": limited}


FAMILIES = {
    "shifted mixture": Family(
        model_of(
            "(1 - w)*normal_pdf((y - z)/s)/s + w*normal_pdf((y - z - d)/s)/s",
            d="",
            s=POSITIVE,
            w="(0, 1)",
        ),
        Mixture,
        lambda unit: (3 * unit, unit, 5 * unit, unit, 0.3),
    ),
    "growth": Family(
        model_of(NORMAL, "a*sigmoid(z)", a=POSITIVE, s=POSITIVE),
        lambda z, a, s: stats.norm(a * special.expit(z), s),
        lambda unit: (0.3, 2, 190 * unit, 20 * unit),
    ),
    "dose and response": Family(
        model_of(NORMAL, "a + (b - a)*sigmoid(z)", a="", b="", s=POSITIVE),
        lambda z, a, b, s: stats.norm(a + (b - a) * special.expit(z), s),
        lambda unit: (-0.5, 3, 40 * unit, 100 * unit, 5 * unit),
    ),
    "decay": Family(
        model_of(NORMAL, "c + exp(z)", c="", s=POSITIVE),
        lambda z, c, s: stats.norm(c + np.exp(z), s),
        lambda unit: (np.log(unit), -1, -20 * unit, 0.2 * unit),
    ),
    "plateau": Family(
        model_of(NORMAL, "min(z, a)", a="", s=POSITIVE),
        lambda z, a, s: stats.norm(np.minimum(z, a), s),
        lambda unit: (100 * unit, 40 * unit, 110 * unit, 10 * unit),
    ),
    "bump": Family(
        model_of(NORMAL, "b + a*exp(-z^2)", a="", b="", s=POSITIVE),
        lambda z, a, b, s: stats.norm(b + a * np.exp(-(z**2)), s),
        lambda unit: (0.8, 2, -130 * unit, 9 * unit, 24 * unit),
    ),
    "rise and fall": Family(
        model_of(NORMAL, "a*(exp(-z) - exp(-k*z))", a=POSITIVE, k=POSITIVE, s=POSITIVE),
        lambda z, a, k, s: stats.norm(a * (np.exp(-z) - np.exp(-k * z)), s),
        lambda unit: (1.5, 0.4, 10 * unit, 3, 0.2 * unit),
    ),
    "ex-Gaussian": Family(
        model_of(
            "r*exp(r*(z - y) + (r*s)^2/2)*normal_cdf((y - z)/s - r*s)", r=POSITIVE, s=POSITIVE
        ),
        lambda z, r, s: stats.exponnorm(1 / (r * s), z, s),
        lambda unit: (4 * unit, 0.3 * unit, 1 / unit, 0.5 * unit),
    ),
    "generalized normal": Family(
        model_of("b*exp(-abs((y - z)/s)^b)/(2*s*gamma(1/b))", b=POSITIVE, s=POSITIVE),
        lambda z, b, s: stats.gennorm(b, z, s),
        lambda unit: (unit, unit, 3, unit),
    ),
    "Gompertz": Family(
        model_of("h*exp(b*y - h*(exp(b*y) - 1)/b)", "exp(z)", "positive", b=POSITIVE),
        lambda z, b: stats.gompertz(np.exp(z) / b, scale=1 / b),
        lambda unit: (np.log(0.02 / unit), 0.5, 1 / unit),
    ),
    "Lomax": Family(
        model_of("a/h*(1 + y/h)^(-a - 1)", "exp(z)", "positive", a=POSITIVE),
        lambda z, a: stats.lomax(a, scale=np.exp(z)),
        lambda unit: (np.log(unit), 0.5, 1.5),
    ),
}


def fault(name, seed):
    """What is wrong with a fit, by SciPy's search from the true values."""
    family, rng = FAMILIES[name], np.random.default_rng(seed)
    truth = np.array(family.truth(10.0 ** [-6, -3, 0, 2, 6][seed % 5]))
    x = rng.normal(size=rng.choice([101, 400, 1500]))

    def law(values):
        return family.law(values[0] + values[1] * x, *values[2:])

    y = law(truth).rvs(size=len(x), random_state=rng)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        result = symreg.solver(**family.model).fit(10 * x + 50, y)
        found = optimize.minimize(lambda share: -law(share * truth).logpdf(y).sum(), 1 + 0 * truth)
    gain = -found.fun - result.log_likelihood
    is_right = result.converged and not gain > 1e-5
    return "" if is_right else f"SciPy gains {gain:.2g}. {result.message}"


if __name__ == "__main__":
    first, last, *names = sys.argv[1:]
    for name in names or FAMILIES:
        for seed in range(int(first), int(last)):
            try:
                found = fault(name, seed)
            except ValueError as error:
                found = str(error)
            if found:
                print(name, seed, found, flush=True)
