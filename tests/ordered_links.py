"""Distribution functions for ordered classes, with an oracle that shares no code with symreg."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from scipy import stats

import symreg


class Link(NamedTuple):
    formula: str
    below: Callable  # g and 1 − g, in mpmath, each with no cancellation
    above: Callable
    distribution: Any  # SciPy's
    is_convex: bool = True
    params: dict | None = None

    @property
    def choices(self):
        ranges = dict.fromkeys(self.params or (), "(0, inf)")
        return {"hypothesis": self.formula, "params": self.params, "ranges": ranges}

    def solver(self, **more):
        return symreg.solver("ordinal", **self.choices, **more)


def symmetric(formula, below, *rest):
    return Link(formula, below, lambda t: below(-t), *rest)


def gumbel(t):
    return mp.exp(-mp.exp(t))


def gumbel_rest(t):
    return -mp.expm1(-mp.exp(t)) if t < 12 else 1 - gumbel(t)


LINKS = {
    "logit": symmetric("sigmoid(z)", lambda t: 1 / (1 + mp.exp(-t)), stats.logistic()),
    "probit": symmetric("normal_cdf(z)", mp.ncdf, stats.norm()),
    "cloglog": Link("1 - exp(-exp(z))", gumbel_rest, gumbel, stats.gumbel_l()),
    "loglog": Link(
        "exp(-exp(-z))", lambda t: gumbel(-t), lambda t: gumbel_rest(-t), stats.gumbel_r()
    ),
    "cauchit": symmetric(
        "1/2 + atan(z)/pi", lambda t: mp.atan2(1, -t) / mp.pi, stats.cauchy(), False
    ),
    "laplace": symmetric(
        "exp(z)/2 if z < 0 else 1 - exp(-z)/2",
        lambda t: mp.exp(t) / 2 if t < 0 else 1 - mp.exp(-t) / 2,
        stats.laplace(),
    ),
    "tanh": symmetric(
        "(1 + tanh(z))/2", lambda t: 1 / (1 + mp.exp(-2 * t)), stats.logistic(scale=0.5)
    ),
    "aranda_ordaz": Link(
        "1 - (1 + a*exp(z))^(-1/a)",
        lambda t: -mp.expm1(-2 * mp.log1p(mp.exp(t) / 2)),
        lambda t: (1 + mp.exp(t) / 2) ** -2,
        stats.make_distribution(stats.genlogistic)(c=2.0) * -1 + np.log(2),
        params={"a": 0.5},
    ),
}


def true_loss(link, z, lower, upper):
    a, b = lower - z, upper - z
    if a == -mp.inf or b == mp.inf:
        own, rest = (link.below(b), link.above(b)) if b < mp.inf else (link.above(a), link.below(a))
        return -mp.log(own) if own < 0.5 else -mp.log1p(-rest)
    if a < 0 < b and (rest := link.below(a) + link.above(b)) < 0.5:
        return -mp.log1p(-rest)
    return -mp.log(link.below(b) - link.below(a) if b < 0 else link.above(a) - link.above(b))


def excesses(link, computed, point, digits=400):
    """The error of the loss, each slope and each curvature, as a multiple of what is allowed."""
    losses, slopes, curvatures = computed
    wanted = {(): losses} | {(j,): slopes[j] for j in range(3)}
    wanted |= {(j, k): curvatures[j, k] for j in range(3) for k in range(j, 3)}
    with mp.workdps(digits):
        at, known = [mp.mpf(float(v)) for v in point], {}
        step = mp.mpf(10) ** -25 / (1 + (abs(at[0]) > 30) * mp.mpf(10) ** (digits // 40))

        def derivative(scores, moves=(0, 0, 0)):
            if not scores:
                if moves not in known:
                    moved = (v + k * step for v, k in zip(at, moves, strict=True))
                    known[moves] = true_loss(link, *moved)
                return known[moves]
            sides = (tuple(k + s * (j == scores[0]) for j, k in enumerate(moves)) for s in (1, -1))
            after, before = (derivative(scores[1:], side) for side in sides)
            return (after - before) / (2 * step)

        found = {}
        for scores, value in wanted.items():
            true = derivative(scores)
            moved = sum(
                abs(v * derivative((*scores, j))) for j, v in enumerate(at) if mp.isfinite(v)
            )
            allowed = 1e-13 * (abs(true) + moved) + mp.mpf(1e-300)
            error = 0 if float(true) == value else abs(float(value) - true) / allowed
            found[scores] = float(error) if error == error else np.inf
        return found


def simulate(link, rows, columns, classes, seed=0, signal=1.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    distribution = link.distribution
    quantile = getattr(distribution, "ppf", None) or distribution.icdf
    hidden = X @ rng.normal(size=columns) * signal / max(columns, 1) ** 0.5
    hidden += quantile(rng.uniform(size=rows))
    return X, np.argsort(np.argsort(hidden)) * classes // rows


def gradients(link, result, X, y, weights=None, offset=0):
    """Of the mean loss, in the coefficients and in the cuts."""
    distribution, cuts = link.distribution, np.r_[-np.inf, result.cuts, np.inf]
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    a, b = cuts[[y, y + 1]] - (X @ result.coef + offset)
    above = getattr(distribution, "sf", None) or distribution.ccdf
    with np.errstate(all="ignore"):
        shares = np.where(a > 0, above(a) - above(b), distribution.cdf(b) - distribution.cdf(a))
        lower, upper = (np.nan_to_num(distribution.pdf(end)) * weights / shares for end in (a, b))
    in_cuts = np.bincount(y, lower, len(cuts) - 1)[1:] - np.bincount(y, upper, len(cuts) - 1)[:-1]
    return X.T @ (upper - lower), in_cuts
