"""Other libraries' fits. Each maps a deadline to seconds and a log-likelihood."""

import math
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path

import lifelines
import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.miscmodels.tmodel import TLinearModel
from statsmodels.othermod.betareg import BetaModel

from benchmarks.timing import within

R_PEERS = {
    "negative_binomial": "MASS",
    "tobit": "survival",
    "weibull": "survival",
    "lognormal": "survival",
    "zero_inflated_poisson": "pscl",
    "zero_inflated_negative_binomial": "pscl",
}
_LIFELINES = {"weibull": lifelines.WeibullAFTFitter, "lognormal": lifelines.LogNormalAFTFitter}


@cache
def r_versions():
    """None, with a notice, if R or one of its packages is missing."""
    packages = sorted(set(R_PEERS.values()))
    if shutil.which("Rscript"):
        versions = ", ".join(f"paste('{name}', packageVersion('{name}'))" for name in packages)
        query = ["Rscript", "-e", f"cat({versions}, sep = ', ')"]
        if found := subprocess.run(query, capture_output=True, text=True).stdout:
            return found
    print(f"R is skipped: it needs Rscript, with {', '.join(packages)}.", file=sys.stderr)
    return None


@contextmanager
def r_session():
    """Gives a function from a case to its peers in R, which times its own fits."""
    if not r_versions():
        yield lambda case: {}
        return
    command, pipe = ["Rscript", Path(__file__).with_name("likelihoods.R")], subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process,
    ):

        def fit(case, deadline):
            request = case.model, bool(case.vary), folder, deadline
            print(*request, sep="\t", file=process.stdin, flush=True)
            seconds, log_likelihood = map(float, process.stdout.readline().split())
            return None if math.isnan(seconds) else (seconds, log_likelihood)

        def peers(case):
            if case.model not in R_PEERS:
                return {}
            X, y, columns = case.arrays
            for name, values in {"X": X.T, "y": y, **columns}.items():
                values.tofile(Path(folder, name))
            return {f"R's {R_PEERS[case.model]}": partial(fit, case)}

        try:
            yield peers
        finally:
            process.kill()


def python_peers(case):
    return {name: partial(within, work) for name, work in _python_fits(case).items()}


def _python_fits(case):
    X, y, columns = case.arrays
    if case.model in _LIFELINES:
        frame, fitter = (
            pd.DataFrame(X).add_prefix("x").assign(y=y, **columns),
            _LIFELINES[case.model],
        )
        return {"lifelines": lambda: fitter().fit(frame, "y", "event").log_likelihood_}
    A = sm.add_constant(X)
    zero = {"exog_infl": A if case.vary else np.ones((len(y), 1))}
    model = {
        "negative_binomial": sm.NegativeBinomial,
        "zero_inflated_poisson": partial(sm.ZeroInflatedPoisson, **zero),
        "zero_inflated_negative_binomial": partial(sm.ZeroInflatedNegativeBinomialP, **zero),
        "beta": BetaModel,
        "student_t": TLinearModel,
    }.get(case.model)

    def fit(method):
        with redirect_stdout(None):  # TLinearModel prints as it starts
            return model(y, A).fit(method=method, maxiter=1000, disp=0, skip_hessian=True).llf

    methods = ("bfgs", "lbfgs", "newton") if model else ()
    return {f"statsmodels {method}": partial(fit, method) for method in methods}
