"""Runs ruff and mypy on generated modules.

NumPy's overloads make mypy slow, and modules repeat most of each other's functions. So mypy reads
every module whole without NumPy's types, and with them each function that does something new.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
MYPY = "mypy", "--disallow-untyped-defs", "--ignore-missing-imports"
CHECKED_ALREADY = "symreg/runtime/**/*.py", "generated/**/*.py"  # by the project's own mypy run
UNTYPED_NUMPY = {
    "__init__.pyi": "def __getattr__(name: str) -> Any: ...",
    "typing.pyi": "type NDArray[T] = Any\ntype ArrayLike = Any",
}


def assert_clean(sources, folder):
    whole, distinct = folder / "whole", folder / "distinct"
    paths = (path for pattern in CHECKED_ALREADY for path in ROOT.glob(pattern))
    trees = (ast.parse(path.read_text("utf-8")) for path in paths)
    functions = [function for tree in trees for function in _functions(tree)]
    seen = {*map(_code, functions), *(use for each in functions for use in _uses(each))}
    _write(whole, sources)
    _write(distinct, [_without_repeats(source, seen) for source in sources])
    _run(whole, "ruff", "check", "--config", ROOT / "pyproject.toml")
    (whole / "numpy").mkdir()
    for name, stub in UNTYPED_NUMPY.items():
        (whole / "numpy" / name).write_text(f"from typing import Any\n{stub}")
    _run(whole, *MYPY, "--no-site-packages")
    _run(distinct, *MYPY)


def _functions(tree):
    """Those at the top level, and methods."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, ast.FunctionDef):
            yield node


def _code(function):
    statements = function.body[ast.get_docstring(function) is not None :]
    parts = function.args, function.returns or ast.Pass(), *statements
    return function.name, *map(ast.dump, parts)


def _use(node):
    """What it calls or does, and the types of the constants that it takes."""
    action = (
        ast.unparse(node.func) if isinstance(node, ast.Call) else type(getattr(node, "op", node))
    )
    constants = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.Constant))
    return action, frozenset(type(each.value) for each in constants)


def _uses(function):
    """Kernels differ mostly in the order of the same operations."""
    return {(ast.dump(function.returns or ast.Pass()), _use(node)) for node in ast.walk(function)}


def _without_repeats(source, seen):
    """A function with nothing new keeps only its signature, and what it sets on self."""
    tree = ast.parse(source)
    for function in _functions(tree):
        code, uses = _code(function), _uses(function)
        if code in seen or uses <= seen:
            stored = (n for n in ast.walk(function) if isinstance(n, ast.Attribute))
            names = (ast.unparse(n) for n in stored if isinstance(n.ctx, ast.Store))
            lines = [f"{name} = anything" for name in names if re.fullmatch(r"self\.\w+", name)]
            function.body = ast.parse("\n".join([*lines, "raise anything"])).body
        seen |= {code, *uses}
    return f"{ast.unparse(tree)}\nimport typing\nanything: typing.Any"


def _write(folder, sources):
    folder.mkdir()
    for i, source in enumerate(sources):
        (folder / f"module{i}.py").write_text(source, "utf-8")


def _run(folder, *tool):
    command = [sys.executable, "-m", *tool, "."]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
