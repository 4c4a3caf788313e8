"""Integrals of a positive function that is smooth between two ends, with an estimate of the error.

Each half is integrated in the log of the distance from its end. There a narrow peak at the end is
an ordinary bump, and a singularity or a heavy tail is an exponential whose rest is known.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from symreg.calculus.floats import Function, exp

TOLERANCE = 1e-8
MAX_SPLITS = 60
REACH = 1e12  # farther out, rounding spoils differences such as lgamma(y + a) - lgamma(y)
CLOSEST = 1e-10  # to an end, relative to its size
CLOSEST_TO_ZERO = 1e-30

# The positive nodes of the eight-point Gauss-Legendre rule, with their weights.
_RULE = (
    (0.1834346424956498, 0.3626837833783620),
    (0.5255324099163290, 0.3137066458778873),
    (0.7966664774136267, 0.2223810344533745),
    (0.9602898564975363, 0.1012285362903763),
)
_MARKS = (-32, -16, -8, -4, -2, 0, 2, 4, 8, 16)


@dataclass(frozen=True)
class Mass:
    value: float
    error: float = 0.0

    def __add__(self, other: Mass) -> Mass:
        return Mass(self.value + other.value, self.error + other.error)


NOTHING, UNKNOWN = Mass(0.0), Mass(0.0, math.inf)


def integral(log_of: Function, low: float, high: float) -> Mass:
    """Of exp(log_of). At least one end is finite."""
    half = (high - low) / 2
    ends = ((end, side) for end, side in ((low, 1), (high, -1)) if math.isfinite(end))
    return sum((_from_end(log_of, end, side, half) for end, side in ends), NOTHING)


def boundary(is_inside: Callable[[float], bool], inside: float, outside: float) -> float:
    """The last float that is inside, by bisection."""
    for _ in range(120):
        if (middle := (inside + outside) / 2) in (inside, outside):
            break
        inside, outside = (middle, outside) if is_inside(middle) else (inside, middle)
    return inside


def _from_end(log_of: Function, end: float, side: int, length: float) -> Mass:
    def log_height(u: float) -> float:
        return log_of(end + side * math.exp(u)) + u

    def is_usable(u: float) -> bool:
        return math.isfinite(log_height(u))

    closest = CLOSEST * abs(end) or CLOSEST_TO_ZERO * min(length, 1)
    first = math.log(min(closest, length / 100))
    last = math.log(length if length < math.inf else REACH * max(1, abs(end)))
    centre = last if length < math.inf else 0
    marks = [first, *(centre + u for u in _MARKS if first < centre + u < last), last]
    usable = [i for i, u in enumerate(marks) if is_usable(u)]
    if not usable:
        return NOTHING if all(log_height(u) == -math.inf for u in marks) else UNKNOWN
    # Where floats overflow, the rest is extrapolated.
    i, j = usable[0], usable[-1]
    start = boundary(is_usable, marks[i], marks[i - 1]) if i else first
    stop = last if marks[j] == last else boundary(is_usable, marks[j], marks[j + 1])
    mass = _adaptive(lambda u: exp(log_height(u)), sorted({start, *marks[i : j + 1], stop}))
    mass += _rest(log_height, start, -1)
    if length == math.inf or stop < last:
        mass += _rest(log_height, stop, 1)
    # A peak at the end itself may be too narrow for floats to show.
    unseen = closest * abs(exp(log_of(end)) - exp(log_of(end + side * closest)))
    return mass + Mass(0.0, unseen if math.isfinite(unseen) else 0.0)


def _rest(log_height: Function, edge: float, direction: int) -> Mass:
    """What lies beyond the edge, if the function goes on as a power of the distance."""
    outer, middle, inner = (log_height(edge - direction * step) for step in (0, 1, 2))
    height, rate, earlier = exp(outer), middle - outer, inner - middle
    if rate > 1e-4 and earlier > 1e-4:
        return Mass(height / rate, 10 * abs(height / rate - height / earlier))
    grows = rate < 1e-9 and rate <= earlier + 1e-3 * abs(earlier) + 1e-9
    return Mass(math.inf) if grows and height > 1e-13 else Mass(0.0, 1e6 * height)


def _adaptive(function: Function, marks: list[float]) -> Mass:
    def rule(a: float, b: float) -> float:
        middle, half = (a + b) / 2, (b - a) / 2
        pairs = (w * (function(middle - half * x) + function(middle + half * x)) for x, w in _RULE)
        return half * sum(pairs)

    def panel(a: float, b: float, whole: float) -> tuple[float, float, float, float, float]:
        left, right = rule(a, (a + b) / 2), rule((a + b) / 2, b)
        return -abs(left + right - whole), a, b, left, right

    panels = sorted(panel(a, b, rule(a, b)) for a, b in pairwise(marks))
    for _ in range(MAX_SPLITS):
        mass = Mass(sum(p[3] + p[4] for p in panels), -sum(p[0] for p in panels))
        if not mass.error > TOLERANCE * mass.value + 1e-30:
            break
        _, a, b, left, right = heapq.heappop(panels)
        heapq.heappush(panels, panel(a, (a + b) / 2, left))
        heapq.heappush(panels, panel((a + b) / 2, b, right))
    return mass if math.isfinite(mass.value + mass.error) else UNKNOWN
