"""Time to a relative suboptimality of 1e-8, each side at its loosest sufficient tolerance."""

import sys
import warnings
from functools import partial

import numpy as np

from benchmarks import glmnet
from benchmarks.cases import Case, all_cases
from benchmarks.peers import ours, peers
from benchmarks.timing import LONGEST, best_seconds, time_to_target, timed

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
    peer = min((name for name in times if times[name]), key=times.get, default=None)
    one_pass = partial(X.dot, np.ones(X.shape[1]))
    return {
        "group": case.group,
        "well_scaled": case.is_well_scaled,
        "problem": case.problem,
        "data": case.setting,
        "seconds": time_to_target(case, timed(solve), optimum, 60),
        "pass_seconds": best_seconds(one_pass, 0.05) if X.size >= LARGE else None,
        "peer": peer,
        "peer_seconds": times.get(peer, LONGEST),
        "peers": times,
    }


def run(only="", seed=0, earlier=()):
    """`earlier` rows lend their peers' times, which is for tuning and never for publishing."""
    warnings.simplefilter("ignore")
    known = {(row["problem"], row["data"]): row["peers"] for row in earlier}
    rows, cases = [], all_cases(seed)
    while cases:
        case = cases.pop(0)  # and so its data is freed
        if all(word in f"{case.problem}, {case.setting}, {case.group}" for word in only.split("+")):
            rows.append(row := measure(case, known.get((case.problem, case.setting))))
            ratio = row["peer_seconds"] / (row["seconds"] or np.inf)
            own = 1e3 * (row["seconds"] or np.nan)
            print(
                f"{row['problem']:24}{row['data']:26}{own:9.2f} ms {ratio:6.1f}x  {row['peer']}",
                file=sys.stderr,
            )
    return rows
