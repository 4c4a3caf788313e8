"""R's glmnet as a peer. R holds the data and times each fit itself, so no transfer is counted."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.cases import L1_RATIO

FAMILIES = {"linear": "gaussian", "logistic": "binomial", "poisson": "poisson"}


@cache
def version():
    """None, with a notice, if R or glmnet is missing."""
    if shutil.which("Rscript"):
        query = ["Rscript", "-e", "cat(format(packageVersion('glmnet')))"]
        if found := subprocess.run(query, capture_output=True, text=True).stdout:
            return found
    print("glmnet is skipped: it needs R, and Debian's r-cran-glmnet.", file=sys.stderr)
    return None


def solves(case):
    is_dense = isinstance(case.arrays[0], np.ndarray)
    return bool(L1_RATIO[case.penalty]) and case.loss in FAMILIES and is_dense and bool(version())


@contextmanager
def session(case):
    """Gives a function from a tolerance to the thetas and the seconds that they took."""
    (X, y), ratio = case.arrays, L1_RATIO[case.penalty]
    # For least squares glmnet scales y, which divides its squared penalty by y's spread.
    total = ratio + (1 - ratio) * (y.std() if case.loss == "linear" else 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in {"X": X.T, "y": y, "lambda": case.strengths * total}.items():
            values.tofile(folder / file)
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", script, folder, FAMILIES[case.loss], repr(float(ratio / total))]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

            def solve(tol):
                print(1e-3 * tol, file=process.stdin, flush=True)  # it bounds squared changes
                seconds = float(process.stdout.readline())
                return np.fromfile(folder / "thetas").reshape(-1, X.shape[1] + 1), seconds

            process.stdout.readline()
            try:
                yield solve
            finally:
                process.kill()
