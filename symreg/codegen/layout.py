"""Line breaks for the signatures and calls whose length depends on a model's parameters."""

import textwrap
from collections.abc import Sequence

WIDTH = 100


def define(name: str, arguments: Sequence[str], returns: str, indent: int = 0) -> str:
    return _bracketed(f"def {name}(", arguments, f") -> {returns}:", indent)


def signature(name: str, arguments: Sequence[str], returns: str) -> str:
    return packed(f"def {name}(", arguments, f") -> {returns}:")


def packed(start: str, items: Sequence[str], end: str, indent: int = 0) -> str:
    """As few lines as will hold the items, aligned after `start` where that leaves room."""
    pieces = [f"{item}," for item in items[:-1]] + [items[-1] + end]
    margin = indent + len(start)
    if margin + max(map(len, pieces)) > WIDTH:
        return _bracketed(start, items, end, indent)
    lines = [" " * indent + start + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + 1 + len(piece) <= WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(" " * margin + piece)
    return "\n".join(lines).lstrip()


def call(start: str, arguments: Sequence[str], indent: int = 4, tuple: bool = False) -> str:
    return _bracketed(f"{start}(", arguments, ")", indent, comma=tuple and len(arguments) == 1)


def method(maker: str, settings: Sequence[str], name: str, arguments: Sequence[str]) -> str:
    """The statement that returns maker(settings).name(arguments)."""
    first, last = f"return {maker}({', '.join(settings)}).{name}", "_made"
    if len(first) < WIDTH - 20:
        return call(first, arguments)
    return f"{call(f'{last} = {maker}', settings)}\n    {call(f'return {last}.{name}', arguments)}"


def string(text: str, indent: int = 4) -> str:
    """A literal for text that holds no quote and no backslash."""
    lines = textwrap.wrap(text, WIDTH - 20 - indent, drop_whitespace=False)
    rows = "".join(f'\n{" " * (indent + 4)}"{line}"' for line in lines)
    return f'"{text}"' if len(lines) == 1 else f"({rows}\n{' ' * indent})"


def _bracketed(start: str, items: Sequence[str], end: str, indent: int, comma: bool = False) -> str:
    joined, margin = ", ".join(items) + "," * comma, " " * indent
    if indent + len(start + joined + end) <= WIDTH:
        return start + joined + end
    rows = [joined] if indent + 4 + len(joined) <= WIDTH else [f"{item}," for item in items]
    return start + "".join(f"\n{margin}    {row}" for row in rows) + f"\n{margin}{end}"
