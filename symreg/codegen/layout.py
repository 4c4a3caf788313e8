"""Line breaks for the signatures and calls whose length depends on a model's parameters."""

from collections.abc import Sequence

WIDTH = 100


def define(name: str, arguments: Sequence[str], returns: str, indent: int = 0) -> str:
    return _bracketed(f"def {name}(", arguments, f") -> {returns}:", indent)


def call(start: str, arguments: Sequence[str], indent: int = 4, tuple: bool = False) -> str:
    return _bracketed(f"{start}(", arguments, ")", indent, comma=tuple and len(arguments) == 1)


def _bracketed(start: str, items: Sequence[str], end: str, indent: int, comma: bool = False) -> str:
    joined, margin = ", ".join(items) + "," * comma, " " * indent
    if indent + len(start + joined + end) <= WIDTH:
        return start + joined + end
    rows = [joined] if indent + 4 + len(joined) <= WIDTH else [f"{item}," for item in items]
    return start + "".join(f"\n{margin}    {row}" for row in rows) + f"\n{margin}{end}"
