"""How every benchmark takes a time."""

import time


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(work, budget=0.3, least=2, most=50):
    """The fastest of as many runs as fit in the budget."""
    time.sleep(0.1)  # lets the last library's idle threads stop spinning
    times = [seconds(work)]
    while len(times) < most and (sum(times) < budget or (len(times) < least and times[0] < 1)):
        times.append(seconds(work))
    return min(times)
