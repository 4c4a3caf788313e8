"""Time to a relative suboptimality of 1e-8, each side at its loosest sufficient tolerance."""

from functools import partial

import numpy as np

from benchmarks import glmnet
from benchmarks.cases import Case, all_cases
from benchmarks.peers import ours, peers
from benchmarks.timing import LONGEST, best_seconds, run_cases, time_to_target, timed

LARGE = 500_000  # entries of X, from which a time is also given in passes over it


def warm_up(case):
    """Let Numba compile for this problem and layout of X."""
    tiny = Case(case.loss, case.penalty, case.data)
    X, y = case.arrays
    part = X[:200, :10]
    tiny.arrays = (part if hasattr(X, "tocsr") else part.copy(order=case.order), y[:200])
    for name, solve in peers(tiny).items():
        if "skglm" in name:
            solve(1e-6)


def time_peers(case, optimum):
    times = {}
    if glmnet.solves(case):
        with glmnet.session(case) as solve:
            times["glmnet"] = time_to_target(case, solve, optimum, LONGEST)
    warm_up(case)
    for name, peer in peers(case).items():
        best = min(filter(None, times.values()), default=LONGEST)
        times[name] = time_to_target(case, timed(peer), optimum, min(LONGEST, 2 * best + 0.1))
    return times


def measure(case, known_peers=None):
    X, solve = case.arrays[0], ours(case)
    optimum = case.objectives(solve(1e-12))
    times = known_peers or time_peers(case, optimum)
    one_pass = partial(X.dot, np.ones(X.shape[1]))
    return {
        "well_scaled": case.is_well_scaled,
        "seconds": time_to_target(case, timed(solve), optimum, 60),
        "pass_seconds": best_seconds(one_pass, 0.05) if X.size >= LARGE else None,
        "peers": times,
    }


def run(only="", seed=0, earlier=()):
    return run_cases(all_cases(seed), measure, only, earlier)
