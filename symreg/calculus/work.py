"""A bound on symbolic work, so that no formula can hang."""

import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

T = TypeVar("T")


class TooMuchWork(BaseException):
    """Not an Exception, so that SymPy's own handlers let it through."""


class Allowance:
    """So many Python calls. Unlike seconds, they give the same result on any machine."""

    def __init__(self, calls: int) -> None:
        self.calls = calls

    def spend(self, most: int, work: Callable[[], T], fallback: T) -> T:
        """Return `work()`, or `fallback` if it needs more than `most` calls or than are left."""
        left = granted = min(most, self.calls)

        def count(frame: FrameType, event: str, argument: object) -> None:
            nonlocal left
            left -= 1
            # Python discards an exception that is raised while it closes a generator.
            if left < 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
                raise TooMuchWork

        outer = sys.gettrace()
        sys.settrace(count)
        try:
            return work()
        except (TooMuchWork, RecursionError):
            return fallback
        finally:
            sys.settrace(outer)
            self.calls -= granted - left


def bounded(calls: int, work: Callable[[], T], fallback: T) -> T:
    return Allowance(calls).spend(calls, work, fallback)
