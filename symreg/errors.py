"""The error for bad input, and the messages that several stages share."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known name, or nothing if none is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def one_of(what: str, value: str, known: Collection[str]) -> str:
    if value not in known:
        choices = ", ".join(known)
        raise InputError(
            f"unknown {what} {value!r}.{suggestion(value, known)} Choose from {choices}."
        )
    return value


class MissingExtraError(ImportError):
    """A feature needs a library that the base install leaves out."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}. In the folder of symreg's source, run: "
            f'pip install ".[{extra}]"'
        ) from error
