"""Losses over classes, and their kernels against mpmath at points that the generator never saw.

`python tests/class_losses.py POINTS [NAME ...]` tries so many for each of those losses, or for all
of them, and prints each fault. The oracle shares no code with symreg: Python runs the typed
formula on arrays of mpmath numbers, and derivatives are differences.
"""

import sys
import warnings
import zlib
from functools import cache

import mpmath as mp
import numpy as np
import oracle

import symreg
from symreg.model.spec import resolve


def loss(formula, hypothesis="softmax(z)", **parameters):
    """Each parameter is its value and its range."""
    return {
        "loss": formula,
        "hypothesis": hypothesis,
        "labels": "classes",
        "params": {name: value for name, (value, _) in parameters.items()},
        "ranges": {name: limits for name, (_, limits) in parameters.items()},
    }


CROSS_ENTROPY, BOTH_WAYS = "-sum(y*log(h))", "-sum(y*log(h) + (1 - y)*log(1 - h))"
WEIGHT = 0.1, "[0, inf)"
LOSSES = {
    "softmax": {"model": "softmax"},
    **{
        f"focal {gamma}": {"model": "softmax_focal", "params": {"gamma": gamma}}
        for gamma in (0, 0.5, 2, 5)
    },
    "brier": loss("sum((h - y)^2)"),
    "smoothing": loss("-sum(((1 - e)*y + e/K)*log(h))", e=(0.1, "[0, 1)")),
    "logsumexp": loss("log(sum(exp(z))) - sum(y*z)"),
    "log of a sum": loss("-log(sum(y*h))"),
    "density": {"density": "sum(y*h)", "hypothesis": "softmax(z)"},
    "temperature": loss(CROSS_ENTROPY, "softmax(z/T)", T=(2, "(0, inf)")),
    "poly": loss(f"{CROSS_ENTROPY} + e*(1 - sum(y*h))", e=(1, "[-1, inf)")),
    "poly at -1": loss(f"{CROSS_ENTROPY} + e*(1 - sum(y*h))", e=(-1, "[-1, inf)")),
    "generalized": loss("(1 - sum(y*h)^q)/q", q=(0.7, "(0, 1]")),
    "entropy": loss(f"{CROSS_ENTROPY} + b*sum(h*log(h))", b=WEIGHT),
    "z-loss": loss(f"{CROSS_ENTROPY} + b*logsumexp(z)^2", b=WEIGHT),
    "squeezed": loss(f"{CROSS_ENTROPY} + b*sum(z^2)", b=WEIGHT),
    "sigmoids": loss(BOTH_WAYS, "sigmoid(z)"),
    "softpluses": loss("sum(softplus(z) - y*z)", "sigmoid(z)"),
    "both ways": loss(BOTH_WAYS),
    "squared hinge": loss("sum((1 - y)*max(0, 1 + z - sum(y*z))^2)", "z"),
    "spherical": loss("-sum(y*h)/sqrt(sum(h^2))"),
    "spherical from 0": loss("1 - sum(y*h)/sqrt(sum(h^2))"),
    "column": loss("-w*sum(y*log(h))") | {"columns": ["w"]},
    "absolute": loss("sum(abs(h - y))"),
    "hellinger": loss("sum((sqrt(h) - sqrt(y))^2)"),
    "margin": loss("log(sum(exp(z + c*(1 - y)))) - sum(y*z)", c=(1, "[0, inf)")),
    "exponential": loss("sum((1 - y)*exp(z - sum(y*z)))"),
    "log of odds": loss("log(1 + sum((1 - y)*exp(z - sum(y*z))))"),
    "pairwise": loss("sum((1 - y)*log(1 + exp(z - sum(y*z))))", "z"),
    "shared sigmoids": loss(CROSS_ENTROPY, "sigmoid(z)/sum(sigmoid(z))"),
    "taylor": loss(CROSS_ENTROPY, "(1 + z + z^2/2)/sum(1 + z + z^2/2)"),
    "dice": loss("1 - 2*sum(y*h)/(sum(h^2) + sum(y^2))"),
    "smoothed focal": loss("-sum((0.9*y + 0.1/K)*(1 - h)^2*log(h))"),
    "padded log": loss("-sum(y*log(h + 0.001))"),
    "label noise": loss("-log(sum(y*(0.9*h + 0.1/K)))"),
    "reciprocal": loss("sum(y/h)"),
    "power of gaps": loss("sum((1 - y)*abs(z - sum(y*z))^1.5)", "z"),
    "poisson": loss("sum(h - y*log(h))", "exp(z)"),
}

_SCALAR = oracle.FUNCTIONS | {"max": max, "min": min}
_NAMES = {
    name: np.vectorize(value, otypes=[object]) if callable(value) and name != "pi" else value
    for name, value in _SCALAR.items()
}
_NAMES |= {
    "mpf": mp.mpf,
    "sum": np.sum,
    "softmax": lambda z: _NAMES["exp"](z) / np.sum(_NAMES["exp"](z)),
    "logsumexp": lambda z: mp.log(np.sum(_NAMES["exp"](z))),
}


def _run(formula, **values):
    return eval(oracle.compiled(formula), _NAMES | values)


class Truth:
    """The loss at one row, and any of its derivatives."""

    def __init__(self, spec, z, y, parameters):
        self.spec, self.z = spec, z
        self.given = {name: mp.mpf(value) for name, value in parameters.items()}
        self.given |= {"K": len(z), "y": np.array([mp.mpf(int(k == y)) for k in range(len(z))])}
        # With these, the noise in a third difference is far below the least term that matters.
        self.digits = 150 + int(min(np.ptp(z) + np.abs(z).max(), 1_500) * 2)
        self._moved = cache(self._loss)

    def _loss(self, steps):
        z = np.array([mp.mpf(v) + n * self._step for v, n in zip(self.z, steps, strict=True)])
        values = self.given | {"z": z, "h": _run(self.spec.hypothesis, z=z, **self.given)}
        formula = self.spec.loss or f"-log({self.spec.density})"
        return np.asarray(_run(formula, **values)).item()

    def __call__(self, *classes, steps=None):
        steps = steps or (0,) * len(self.z)
        with mp.workdps(self.digits):
            self._step = mp.mpf(2) ** -100
            if not classes:
                return self._moved(steps)
            moves = (tuple(n + s * (k == classes[0]) for k, n in enumerate(steps)) for s in (1, -1))
            after, before = (self(*classes[1:], steps=move) for move in moves)
            return (after - before) / (2 * self._step)

    def allows(self, classes, computed):
        """Whether a float is accurate, as docs/reference/accuracy.md defines that."""
        truth = self(*classes)
        if computed == float(truth):
            return True
        error, allowed = abs(computed - truth), 1e-13 * abs(truth) + mp.mpf("1e-300")
        allowed += abs(self()) * mp.mpf(10) ** (65 - self.digits)  # the oracle's own rounding
        for k in (k for k, score in enumerate(self.z) if score and not error <= allowed):
            allowed += 1e-13 * abs(self.z[k] * self(k, *classes))
        is_lost_in_the_step = computed == 0 and abs(truth) < 1e-55 and not self.z.any()
        return error <= allowed or is_lost_in_the_step


def random_scores(rng):
    """At any scale, and often with a tie, a zero, or one class far from the rest."""
    z = rng.normal(size=rng.choice([2, 3, 3, 4, 6])) * rng.choice(
        [1e-12, 1e-4, 0.03, 1, 3, 15, 200]
    )
    if rng.random() < 0.5:
        z[rng.integers(len(z))] += rng.choice([-1, 1]) * rng.choice([3, 6, 20, 40, 100, 750])
    if rng.random() < 0.2:
        z[rng.integers(len(z))] = rng.choice([0, *z])
    return z.clip(-750, 750)


def faults(name, points, **values):
    rng, spec = np.random.default_rng(zlib.crc32(name.encode())), resolve(**LOSSES[name])
    module = symreg.solver(**LOSSES[name])
    for _ in range(points):
        z = random_scores(rng)
        given = {p.name: rng.uniform(0, 3) if p.is_by_row else p.default for p in spec.parameters}
        given |= values
        y, j, k = rng.integers(len(z), size=3)
        y, top = rng.choice([y, z.argmax()]), z.argmax()
        truth, terms = Truth(spec, z, y, given), module.row_terms(z, y, **given)
        for classes in dict.fromkeys([(), (y,), (top,), (j,), (j, k), (y, j), (top, top), (k, k)]):
            if not truth.allows(classes, computed := terms[len(classes)][classes]):
                place = f"z = {z.tolist()}, y = {y}, in {list(map(int, classes))}"
                yield f"{name}: {place}: {computed}, not {float(truth(*classes))}"


if __name__ == "__main__":
    warnings.simplefilter("always")
    for each in sys.argv[2:] or LOSSES:
        print(*faults(each, int(sys.argv[1])), f"{each}: done", sep="\n", flush=True)
