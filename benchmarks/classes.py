"""Softmax against each of scikit-learn's solvers, timed as the solvers for one score are."""

import sys
import warnings
from importlib.metadata import version

import numpy as np
from sklearn.linear_model import LogisticRegression

import symreg
from benchmarks.cases import L1_RATIO
from benchmarks.class_cases import all_cases
from benchmarks.timing import LONGEST, best_seconds, time_to_target, timed


def libraries():
    return [f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")]


def ours(case):
    (X, y), module = case.arrays, symreg.solver("softmax", penalty=case.penalty)
    lam = case.strength * (len(y) if case.penalty == "l2" else 1)
    options = {"lam": lam} if case.penalty else {}
    return lambda tol: module.fit(X, y, tol=tol, **options).theta.ravel()


def peers(case):
    """The likely fastest come first, so that the rest can be given up on sooner."""
    (X, y), ratio = case.arrays, L1_RATIO[case.penalty]
    size = X.shape[1] * case.classes
    direct = ["newton-cholesky"] * (not ratio and size <= 3_000)
    direct += ["newton-cd-gram"] * (size <= 3_000)
    iterative = ["newton-cd", "saga"] if ratio else ["newton-cg", "lbfgs", "sag", "saga"]

    def peer(solver):
        def solve(tol):
            # Nothing can interrupt sag, so it has a limit of its own.
            limit = max(100, int(1e9 // (X.size * case.classes))) if "sag" in solver else 10_000
            options = {"alpha": case.strength * len(y), "l1_ratio": ratio, "random_state": 0}
            model = LogisticRegression(solver=solver, tol=tol, max_iter=limit, **options).fit(X, y)
            return np.vstack([model.intercept_, model.coef_.T]).ravel()

        return solve

    names = direct + iterative if size <= 1_000 else iterative + direct
    return {f"scikit-learn {name}": peer(name) for name in names}


def time_peers(case, optimum):
    times = {}
    for name, peer in peers(case).items():
        best = min(filter(None, times.values()), default=LONGEST)
        times[name] = time_to_target(case, timed(peer), optimum, min(LONGEST, 1.5 * best + 0.05))
    return times


def measure(case, known_peers=None):
    solve = ours(case)
    optimum = case.objectives(solve(1e-12))
    times = known_peers or time_peers(case, optimum)
    peer = min((name for name in times if times[name]), key=times.get, default=None)
    return {
        "group": case.group,
        "problem": case.problem,
        "data": case.setting,
        "seconds": time_to_target(case, timed(solve), optimum, 60),
        "default_seconds": best_seconds(lambda: solve(1e-9)),
        "peer": peer,
        "peer_seconds": times.get(peer, LONGEST),
        "peers": times,
    }


def run(only="", seed=0, earlier=()):
    warnings.simplefilter("ignore")
    known = {(row["problem"], row["data"]): row["peers"] for row in earlier}
    rows, cases = [], all_cases(seed)
    while cases:
        case = cases.pop(0)  # and so its data is freed
        if all(word in f"{case.problem}, {case.setting}" for word in only.split("+")):
            rows.append(row := measure(case, known.get((case.problem, case.setting))))
            own = row["seconds"] or np.nan
            figures = f"{1e3 * own:9.2f} ms {row['peer_seconds'] / own:6.1f}x  {row['peer']}"
            print(f"{row['problem']:28}{row['data']:26}{figures}", file=sys.stderr)
    return rows
