"""Ordered classes, against R and statsmodels, each side at its default tolerance."""

import math
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
from scipy import signal
from statsmodels.miscmodels.ordinal_model import OrderedModel

import symreg
from benchmarks.likelihood_cases import SIZES
from benchmarks.likelihoods import LONGEST, time_peers
from benchmarks.timing import best_seconds, within

LINKS = {"logit": "sigmoid(z)", "probit": "normal_cdf(z)"}
CLASSES = {"small": (3, 7, 20), "medium": (3, 20), "large": (3, 20)}


def r_versions():
    query = "for (p in c('MASS', 'ordinal')) cat(p, format(packageVersion(p)), '\\n')"
    found = shutil.which("Rscript") and subprocess.run(
        ["Rscript", "-e", query], capture_output=True
    )
    return found.stdout.decode().split(" \n")[:2] if found and not found.returncode else []


def libraries():
    names = "numpy", "scipy", "statsmodels"
    return [*(f"{name} {version(name)}" for name in names), *(r_versions() or ["R not installed"])]


def simulate(link, size, classes, seed):
    """Correlated columns, and classes of unequal sizes."""
    rows, columns = SIZES[size]
    rng = np.random.default_rng([seed, rows, classes, list(LINKS).index(link)])
    X = np.ascontiguousarray(signal.lfilter([0.75**0.5], [1, -0.5], rng.normal(size=SIZES[size])))
    hidden = X @ rng.normal(size=columns) / columns**0.5
    hidden += (rng.logistic if link == "logit" else rng.normal)(size=rows)
    shares = np.cumsum(rng.uniform(0.3, 1, classes))
    return X, np.searchsorted(np.quantile(hidden, shares[:-1] / shares[-1]), hidden)


def python_peers(link, X, y):
    def fit(method):
        model = OrderedModel(y, X, distr=link)
        return model.fit(method=method, maxiter=1000, disp=0, skip_hessian=True).llf

    return {f"statsmodels {m}": partial(within, partial(fit, m)) for m in ("bfgs", "lbfgs")}


def r_peers(stack, link, X, y):
    """They time their own fits, in a process that lasts as long as the stack."""
    command, pipe = ["Rscript", Path(__file__).with_name("ordinal.R")], subprocess.PIPE
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
    stack.callback(process.kill)
    X.T.tofile(Path(folder, "X"))
    y.astype(float).tofile(Path(folder, "y"))

    def fit(peer, deadline):
        print(peer, link, folder, deadline, sep="\t", file=process.stdin, flush=True)
        seconds, log_likelihood = map(float, process.stdout.readline().split())
        return None if math.isnan(seconds) else (seconds, log_likelihood)

    return {f"R's {peer}": partial(fit, peer) for peer in ("clm", "polr")}


def run(only="", seed=0, earlier=()):
    """`earlier` rows lend their peers' times, which is for tuning and never for publishing."""
    warnings.simplefilter("ignore")
    known = {(row["problem"], row["data"]): row["peers"] for row in earlier}
    rows, latest = [], {}
    if not (has_r := bool(r_versions())):
        print("R is skipped: it needs Rscript, with MASS and ordinal.", file=sys.stderr)
    for size, link, classes in ((s, *c) for s in CLASSES for c in product(LINKS, CLASSES[s])):
        problem = f"ordinal, {link}, {classes} classes"
        if not all(word in f"{problem}, {size}" for word in only.split("+")):
            continue
        X, y = simulate(link, size, classes, seed)
        fit = partial(symreg.solver("ordinal", hypothesis=LINKS[link]).fit, X, y)
        if not (result := fit()).converged:
            raise AssertionError(f"{problem}, {size}: {result.message}")
        seconds, times = best_seconds(fit, least=3), known.get((problem, size))
        with ExitStack() as stack:
            peers = r_peers(stack, link, X, y) if has_r and not times else {}
            peers |= python_peers(link, X, y)
            times = times or time_peers(peers, result.log_likelihood, latest.get(problem, {}))
        latest[problem] = times
        peer = min((name for name in times if times[name]), key=times.get, default=None)
        row = {"problem": problem, "data": size, "shape": SIZES[size]}
        row |= {"log_likelihood": result.log_likelihood, "seconds": seconds, "peer": peer}
        rows.append(row := row | {"peer_seconds": times.get(peer, LONGEST), "peers": times})
        figures = f"{1e3 * seconds:9.2f} ms {row['peer_seconds'] / seconds:6.1f}x  {peer}"
        print(f"{problem:45}{size:8}{figures}", file=sys.stderr)
    return rows
