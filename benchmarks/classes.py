"""Softmax against each of scikit-learn's solvers, timed as the solvers for one score are."""

from functools import partial
from importlib.metadata import version

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

import symreg
from benchmarks.cases import L1_RATIO
from benchmarks.class_cases import REAL, all_cases
from benchmarks.timing import LONGEST, best_seconds, run_cases, time_to_target, timed

THREADS = ThreadpoolController()


def libraries():
    return [f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")]


def ours(case):
    (X, y), module = case.arrays, symreg.solver("softmax", penalty=case.penalty)
    lam = case.strength * (len(y) if case.penalty == "l2" else 1)
    options = {"lam": lam} if case.penalty else {}
    return lambda tol: module.fit(X, y, tol=tol, **options).theta.ravel()


def peers(case, deadline=LONGEST):
    """The likely fastest come first, so that the rest can be given up on sooner."""
    (X, y), ratio = case.arrays, L1_RATIO[case.penalty]
    size = X.shape[1] * case.classes
    direct = ["newton-cholesky"] * (not ratio and size <= 3_000)
    direct += ["newton-cd-gram"] * (size <= 3_000)
    iterative = ["newton-cd", "saga"] if ratio else ["newton-cg", "lbfgs", "sag", "saga"]

    def peer(solver):
        def solve(tol):
            # Nothing can interrupt sag. It could not take more passes than these by the deadline.
            limit = 1 + int(1e9 * deadline / (X.size * case.classes)) if "sag" in solver else 10_000
            options = {"alpha": case.strength * len(y), "l1_ratio": ratio, "random_state": 0}
            model = LogisticRegression(solver=solver, tol=tol, max_iter=limit, **options).fit(X, y)
            return np.vstack([model.intercept_, model.coef_.T]).ravel()

        return solve

    is_ill_conditioned = case.columns == "unscaled" or case.data in REAL
    names = direct + iterative if is_ill_conditioned else iterative + direct
    found = {name: peer(name) for name in names}
    if "lbfgs" in found:  # the threads of NumPy's BLAS and of SciPy's get in each other's way
        found["lbfgs, one thread"] = partial(on_one_thread, found["lbfgs"])
    return found


def on_one_thread(solve, tol):
    with THREADS.limit(limits=1):
        return solve(tol)


def time_peers(case, optimum):
    times = {}
    for name in peers(case):
        best = min(filter(None, times.values()), default=LONGEST)
        deadline = min(LONGEST, 1.2 * best + 0.05)
        times[name] = time_to_target(case, timed(peers(case, deadline)[name]), optimum, deadline)
    return times


def measure(case, known_peers=None):
    solve = ours(case)
    optimum = case.objectives(solve(1e-12))
    times = known_peers or time_peers(case, optimum)
    return {
        "seconds": time_to_target(case, timed(solve), optimum, 60),
        "default_seconds": best_seconds(lambda: solve(1e-9)),
        "peers": times,
    }


def run(only="", seed=0, earlier=()):
    return run_cases(all_cases(seed), measure, only, earlier)
