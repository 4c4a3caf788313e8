"""How every benchmark takes a time."""

import signal
import sys
import time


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


def ratio_row(what, against, ratio):
    print(f"{ratio:7.2f}  {what}  /  {against}", file=sys.stderr)
    return {"what": what, "against": against, "ratio": round(ratio, 3)}


def time_ratio(what, work, against, baseline, rounds=3):
    """The two take turns, so that both meet the same load on the machine."""
    pairs = [(best_seconds(work, 0.1, 1), best_seconds(baseline, 0.1, 1)) for _ in range(rounds)]
    first, second = map(min, zip(*pairs, strict=True))
    return ratio_row(what, against, first / second)
