"""Bounds on symbolic work, so that no formula can hang.

Work is counted where it is asked for, never by time and never behind a cache that outlives the
task. So a task gives the same answer whatever ran before it, and whatever watches it run.
"""

from collections.abc import Callable


class OutOfReach(Exception):
    """The answer needs more work than is allowed, or a method that the prover lacks."""


class Fuel:
    def __init__(self, units: int) -> None:
        self.left = units

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise OutOfReach


def attempt[T](work: Callable[[], T], fallback: T) -> T:
    try:
        return work()
    except OutOfReach:
        return fallback
