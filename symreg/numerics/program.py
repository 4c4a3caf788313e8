"""Prints expressions as NumPy statements that compute each shared part once."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from symreg.errors import require
from symreg.numerics.graph import Graph
from symreg.numerics.primitives import AnyOf
from symreg.numerics.statements import Printer, fitted


@dataclass(frozen=True)
class Program:
    statements: tuple[str, ...]  # the last one returns the outputs
    helpers: Mapping[str, str]  # the source of each function that they call, by name
    notes: Mapping[str, str]  # why a statement is there, for those that are not plain

    @property
    def needs_scipy(self) -> bool:
        return any("special." in text for text in (*self.statements, *self.helpers.values()))

    def run(self, arguments: Mapping[str, Any]) -> Any:
        """Run the very code that a module would hold. Of the user's text it has only names."""
        namespace = dict(_namespace(tuple(self.helpers.values()), self.needs_scipy))
        exec(self.function("kernel", arguments), namespace)
        with np.errstate(all="ignore"):
            return namespace["kernel"](**arguments)

    def function(self, name: str, arguments: Iterable[str], summary: str = "") -> str:
        first = fitted(f"def {name}", arguments, " -> Any:", 0)
        lines = [f'"""{summary}"""'] * bool(summary) + list(self.statements)
        return first + "".join(f"\n    {line}" for line in lines) + "\n"


@lru_cache(maxsize=50)
def _namespace(helpers: tuple[str, ...], needs_scipy: bool) -> dict[str, Any]:
    namespace: dict[str, Any] = {"np": np, "Array": np.ndarray, "Any": Any}
    namespace["NamedTuple"] = NamedTuple
    if needs_scipy:
        namespace["special"] = require("scipy.special", "special")
    for source in helpers:
        exec(_compiled(source), namespace)
    return namespace


@lru_cache(maxsize=200)
def _compiled(source: str) -> Any:
    return compile(source, "<helper>", "exec")


def build(
    outputs: Mapping[str, Expr],
    arrays: Mapping[Expr, str],
    derived: Mapping[Expr, tuple[str, Expr]] | None = None,
    taken: Collection[str] = (),
    layout: type[Printer] = Printer,
    is_filled: bool = True,
) -> Program:
    """Print the outputs, each as an array shaped like the first of the `arrays`.

    Other symbols are scalars, printed by their own names, unless `derived` names and defines them.
    If not `is_filled`, an output that does not depend on that array keeps its own shape.
    """
    graph = Graph(arrays, derived or {})
    graph.plan(*outputs.values())
    first = next(iter(arrays))
    roots = {}
    for name, value in outputs.items():
        roots[name] = graph.lower(value)
        if is_filled and first not in graph.inputs(value) and not isinstance(value, AnyOf):
            roots[name] = graph.call(
                "np.full", graph.text(f"{arrays[first]}.shape"), roots[name], dtype=True
            )
    printer = layout(graph, roots, taken)
    return Program(tuple(printer.statements()), graph.helpers, printer.notes)
