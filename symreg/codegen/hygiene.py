"""Keeps a template's own names apart from a user's parameters, which may be called anything.

A parameter goes into the template marked. Where it would hide another name, that name gives way.
"""

import ast
import re
from collections.abc import Collection

_MARK = "ǂ"  # a letter to Python, but not one that a parameter's name may hold


def marked(name: str) -> str:
    return _MARK + name


def with_marks(code: str, names: Collection[str]) -> str:
    """Code in which these names can only mean the parameters."""
    return re.sub(r"(?<![\w.])\w+", lambda m: marked(m[0]) if m[0] in names else m[0], code)


def resolved(source: str) -> str:
    """Without the marks. A hidden local is renamed, and a hidden global gets an alias."""
    lines = [line.encode() for line in source.split("\n")]  # ast counts columns in bytes
    aliases = {}
    for function in (n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef)):
        arguments = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
        names = [n for each in function.body for n in ast.walk(each) if isinstance(n, ast.Name)]
        hidden = [name for name in names if marked(name.id) in arguments]
        local = {name.id for name in hidden if isinstance(name.ctx, ast.Store)}
        for name in sorted(hidden, key=lambda name: -name.col_offset):
            line, column = lines[name.lineno - 1], name.col_offset
            lines[name.lineno - 1] = line[:column] + b"_" + line[column:]
            if name.id not in local:
                aliases[name.id] = f"_{name.id} = {name.id}  # a parameter hides this name\n"
    text = b"\n".join(lines).decode()
    text = re.sub(f"{_MARK}(?=[A-Za-z])", "", text)
    return text + "\n\n" * bool(aliases) + "".join(aliases.values())
