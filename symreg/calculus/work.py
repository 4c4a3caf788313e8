"""A bound on symbolic work, so that no formula can hang."""

import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

T = TypeVar("T")


class TooMuchWork(BaseException):
    """Not an Exception, so that SymPy's own handlers let it through."""


def bounded(calls: int, work: Callable[[], T], fallback: T) -> T:
    """Return `work()`, or `fallback` if that takes more than so many Python calls.

    Counting calls, not seconds, gives the same result on a slow machine, in any thread.
    """

    def count(frame: FrameType, event: str, argument: object) -> None:
        nonlocal calls
        calls -= 1
        # Python discards an exception that is raised while it closes a generator.
        if calls < 0 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            raise TooMuchWork

    outer = sys.gettrace()
    sys.settrace(count)
    try:
        return work()
    except (TooMuchWork, RecursionError):
        return fallback
    finally:
        sys.settrace(outer)
