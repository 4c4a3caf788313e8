"""How every benchmark takes a time."""

import signal
import sys
import time
import warnings
from functools import partial

import numpy as np

TARGET = 1e-8  # relative suboptimality
TOLERANCES = 10.0 ** -np.arange(2, 14)
LONGEST = 12.0  # seconds for one fit by a peer


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class GaveUp(BaseException):
    """No library's `except Exception` can swallow it."""


def _give_up(*_):
    raise GaveUp


def within(work, deadline):
    """The seconds that it took and its result, or None if the deadline came first."""
    signal.signal(signal.SIGALRM, _give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, deadline)
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result
    except GaveUp, SystemError:  # Numba reports an interruption as a SystemError
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def fastest(take_time, budget=0.3, least=2, most=50):
    """The least of as many times as fit in the budget."""
    time.sleep(0.1)  # lets the last library's idle threads stop spinning
    times = [take_time()]
    while len(times) < most and (sum(times) < budget or (len(times) < least and times[0] < 1)):
        times.append(take_time())
    return min(times)


def best_seconds(work, budget=0.3, least=2):
    return fastest(lambda: seconds(work), budget, least)


def timed(solve):
    def run(tol):
        start = time.perf_counter()
        return solve(tol), time.perf_counter() - start

    return run


def time_to_target(case, solve, optimum, deadline):
    """Seconds, or None if no tolerance gets there before the deadline."""
    previous = None
    for tol in TOLERANCES:
        if not (answer := within(partial(solve, tol), deadline)):
            return None
        thetas, elapsed = answer[1]
        if len(np.atleast_2d(thetas)) < len(optimum):
            return None
        excesses = case.objectives(thetas) / optimum - 1
        if excesses.min() < -TARGET / 10:
            raise AssertionError(f"the reference optimum of {case} is not the lowest")
        if excesses.max() <= TARGET:
            return elapsed if elapsed > 1.5 else min(elapsed, fastest(lambda t=tol: solve(t)[1]))
        if excesses.max() == previous and tol < 1e-8:
            return None
        previous = excesses.max()
    return None


def run_cases(cases, measure, only, earlier):
    """`earlier` rows lend their peers' times, which is for tuning and never for publishing."""
    warnings.simplefilter("ignore")
    rows, known = [], {(row["problem"], row["data"]): row["peers"] for row in earlier}
    while cases:
        case = cases.pop(0)  # and so its data is freed
        if all(word in f"{case.problem}, {case.setting}, {case.group}" for word in only.split("+")):
            row = {"group": case.group, "problem": case.problem, "data": case.setting}
            row |= measure(case, known.get((case.problem, case.setting)))
            times, own = row["peers"], row["seconds"] or np.nan
            peer = min((name for name in times if times[name]), key=times.get, default=None)
            rows.append(row := row | {"peer": peer, "peer_seconds": times.get(peer, LONGEST)})
            figures = f"{1e3 * own:9.2f} ms {row['peer_seconds'] / own:6.1f}x  {peer}"
            print(f"{case.problem:28}{case.setting:26}{figures}", file=sys.stderr)
    return rows


def ratio_row(what, against, ratio):
    print(f"{ratio:7.2f}  {what}  /  {against}", file=sys.stderr)
    return {"what": what, "against": against, "ratio": round(ratio, 3)}


def time_ratio(what, work, against, baseline, rounds=3):
    """The two take turns, so that both meet the same load on the machine."""
    pairs = [(best_seconds(work, 0.1, 1), best_seconds(baseline, 0.1, 1)) for _ in range(rounds)]
    first, second = map(min, zip(*pairs, strict=True))
    return ratio_row(what, against, first / second)
