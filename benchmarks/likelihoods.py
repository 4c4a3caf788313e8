"""Fits that estimate a likelihood's parameters, each side at its default tolerance."""

import sys
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np

import symreg
from benchmarks.likelihood_cases import SIZES, all_cases
from benchmarks.likelihood_peers import python_peers, r_session, r_versions
from benchmarks.timing import best_seconds, fastest

AGREEMENT = 1e-6  # of a peer's log-likelihood with ours, relatively
LONGEST = 15.0  # seconds for one fit by a peer


def libraries():
    names = "numpy", "scipy", "statsmodels", "lifelines"
    return [*(f"{name} {version(name)}" for name in names), r_versions() or "R not installed"]


def time_peer(fit, deadline, log_likelihood):
    """Seconds, or None if it does not reach the same log-likelihood before the deadline."""
    if not (answer := fit(deadline)):
        return None
    seconds, shortfall = answer[0], (log_likelihood - answer[1]) / abs(log_likelihood)
    if shortfall < -1e-9:
        raise AssertionError(f"a peer's log-likelihood, {answer[1]}, is above {log_likelihood}")
    if not shortfall <= AGREEMENT:
        return None
    if seconds > 0.5:
        return seconds
    return min(seconds, fastest(lambda: (fit(LONGEST) or answer)[0], least=1))


def time_peers(peers, log_likelihood, before):
    """`before` has their times on the next smaller size, which say whom to try, and how soon."""
    times, best_before = {}, min(filter(None, before.values()), default=np.inf)
    for name in sorted(peers, key=lambda name: before.get(name) or np.inf):
        if best_before > 0.5 and before and (before.get(name) or np.inf) > 1.5 * best_before:
            continue
        deadline = min([LONGEST, *(seconds + 0.1 for seconds in times.values() if seconds)])
        times[name] = time_peer(peers[name], deadline, log_likelihood)
    return times


def measure(case, times_of_peers):
    X, y, columns = case.arrays
    fit = partial(symreg.solver(case.model, vary=case.vary).fit, X, y, **columns)
    if not (result := fit()).converged:
        raise AssertionError(f"{case}: {result.message}")
    seconds, times = best_seconds(fit, least=3), times_of_peers(result.log_likelihood)
    peer = min((name for name in times if times[name]), key=times.get, default=None)
    return {
        "problem": case.problem,
        "data": case.size,
        "shape": SIZES[case.size],
        "log_likelihood": result.log_likelihood,
        "seconds": seconds,
        "peer": peer,
        "peer_seconds": times.get(peer, LONGEST),
        "peers": times,
    }


def run(only="", seed=0, earlier=()):
    """`earlier` rows lend their peers' times, which is for tuning and never for publishing."""
    warnings.simplefilter("ignore")
    known = {(row["problem"], row["data"]): row["peers"] for row in earlier}
    rows, cases, latest = [], all_cases(seed), {}
    with r_session() as r_peers:

        def times_of_peers(case, log_likelihood):
            return known.get((case.problem, case.size)) or time_peers(
                python_peers(case) | r_peers(case), log_likelihood, latest.get(case.problem, {})
            )

        while cases:
            case = cases.pop(0)  # and so its data is freed
            if all(word in f"{case.problem}, {case.size}" for word in only.split("+")):
                rows.append(row := measure(case, partial(times_of_peers, case)))
                latest[case.problem] = row["peers"]
                own, ratio = 1e3 * row["seconds"], row["peer_seconds"] / row["seconds"]
                figures = f"{own:9.2f} ms {ratio:6.1f}x  {row['peer']}"
                print(f"{case.problem:45}{case.size:8}{figures}", file=sys.stderr)
    return rows
