"""Makes a module standalone: what it uses of `symreg.runtime` takes the place of its imports.

The copy is set close, with no docstrings, comment lines or blank lines inside a definition. The
runtime's own files are the ones to read.
"""

import ast
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple

PACKAGE = "symreg.runtime."


class Import(NamedTuple):
    module: str
    name: str  # empty if the module itself is imported
    alias: str | None


@dataclass(frozen=True, eq=False)
class Definition:
    """A statement at the top of a module, or a method."""

    names: frozenset[str]  # a method's has a dot before it
    lines: range
    uses: frozenset[str]
    methods: tuple[Definition, ...] = ()


@dataclass(frozen=True)
class Module:
    summary: str
    lines: dict[int, str]  # those that are copied, by number
    imports: list[Import]
    definitions: list[Definition]


def standalone(source: str) -> str:
    """Each of the runtime's modules goes where the first import that needs it stood."""
    tree, lines = ast.parse(source), source.splitlines()
    imports = _imports(tree)
    uses = set(_uses(node for node in tree.body if node not in imports))
    places: dict[str, ast.stmt] = {}
    for statement, imported in imports.items():
        for name in _with_dependencies(imported):
            places.setdefault(name, statement)
    everything = [each for some in imports.values() for each in some]
    aliases = {each.alias for each in everything}  # such a name is the module's own
    offered = [each for name in places for each in _module(name).definitions]
    kept = _reachable([each for each in offered if each.names.isdisjoint(aliases)], uses)
    spelled = Counter(name for each in offered if each in kept for name in each.names)
    if twice := [name for name, count in spelled.items() if count > 1]:
        raise NameError(f"two of the runtime's modules define {twice[0]}")
    everything += [each for name in places for each in _module(name).imports]
    for statement in reversed(imports):
        sections = (_section(name, kept) for name in places if places[name] is statement)
        new = [line for section in sections for line in section]
        start = statement.lineno - 1
        if statement is next(iter(imports)):
            new = _import_lines(everything, uses) + new
        elif not lines[start - 1]:
            start -= 1
        lines[start : statement.end_lineno] = new
    return "\n".join(lines) + "\n"


def _imports(tree: ast.Module) -> dict[ast.stmt, list[Import]]:
    found: dict[ast.stmt, list[Import]] = {}
    for node in tree.body:
        if isinstance(node, ast.Import):
            found[node] = [Import(each.name, "", each.asname) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            found[node] = [Import(node.module or "", each.name, each.asname) for each in node.names]
    return found


def _with_dependencies(imports: Iterable[Import]) -> Iterator[str]:
    for name in dict.fromkeys(each.module for each in imports):
        if name.startswith(PACKAGE):
            yield from _closure(name)


@cache
def _closure(name: str) -> tuple[str, ...]:
    """The runtime's modules that this one needs, each after those that it needs; then itself."""
    return (*dict.fromkeys(_with_dependencies(_module(name).imports)), name)


@cache
def _module(name: str) -> Module:
    package, _, stem = name.rpartition(".")
    text = (resources.files(package) / f"{stem}.py").read_text("utf-8")
    tree, lines = ast.parse(text), text.splitlines()
    imports, prose = _imports(tree), set(_docstring_lines(tree.body))
    imported = [each for some in imports.values() for each in some]
    definitions = [_definition(node) for node in tree.body[1:] if node not in imports]
    owners = {each.name: each.module for each in imported if each.module.startswith(PACKAGE)}
    owners |= {own: name for each in definitions for own in each.names}
    return Module(
        (ast.get_docstring(tree) or "").splitlines()[0],
        {n: line for n, line in enumerate(lines) if n not in prose and line.strip()[:1] not in "#"},
        imported,
        [_qualified(each, owners) for each in definitions],
    )


def _qualified(definition: Definition, owners: Mapping[str, str]) -> Definition:
    """It uses only the function that it imports, though another module has one of that name."""

    def full(names: frozenset[str]) -> frozenset[str]:
        return frozenset(f"{owners[name]}.{name}" if name in owners else name for name in names)

    methods = tuple(_qualified(method, owners) for method in definition.methods)
    names = definition.names | full(definition.names)
    return Definition(names, definition.lines, full(definition.uses), methods)


def _docstring_lines(body: list[ast.stmt]) -> Iterator[int]:
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            if ast.get_docstring(node) and len(node.body) > 1:
                yield from range(node.body[0].lineno - 1, node.body[0].end_lineno or 0)
            yield from _docstring_lines(node.body)


def _definition(node: ast.stmt) -> Definition:
    start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
    span = range(start, node.end_lineno or start)
    if isinstance(node, ast.ClassDef):
        body = () if node.decorator_list else node.body  # callers get a dataclass, so it is whole
        optional = [n for n in body if isinstance(n, ast.FunctionDef) and n.name[:2] != "__"]
        rest = [n for n in ast.iter_child_nodes(node) if n not in optional]
        methods = tuple(_definition(method) for method in optional)
        return Definition(frozenset([node.name]), span, frozenset(_uses(rest)), methods)
    if isinstance(node, ast.FunctionDef):
        name = "." * bool(node.col_offset) + node.name
        return Definition(frozenset([name]), span, frozenset(_uses([node])))
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return Definition(frozenset(name.id for name in names), span, frozenset(_uses([node])))


def _uses(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The global names that they read, and the attributes of anything but NumPy."""
    for root in nodes:
        read, own = set[str](), set[str]()
        for part in ast.walk(root):
            if isinstance(part, ast.Name):
                (own if isinstance(part.ctx, ast.Store) else read).add(part.id)
            elif isinstance(part, ast.arg):
                own.add(part.arg)
            elif isinstance(part, ast.Attribute) and not _is_numpy(part.value):
                yield f".{part.attr}"
        yield from read - own


def _is_numpy(node: ast.expr) -> bool:
    return (
        _is_numpy(node.value)
        if isinstance(node, ast.Attribute)
        else getattr(node, "id", "") == "np"
    )


def _reachable(waiting: list[Definition], uses: set[str]) -> set[Definition]:
    """It adds what they use to `uses`. A method stays if any code names such an attribute."""
    kept: set[Definition] = set()
    while found := [each for each in waiting if not each.names.isdisjoint(uses)]:
        kept.update(found)
        waiting = [each for each in waiting if each not in kept]
        for definition in found:
            uses |= definition.uses
            waiting += definition.methods
    return kept


def _section(name: str, kept: set[Definition]) -> list[str]:
    module, body, was_block = _module(name), list[str](), False
    for definition in (each for each in module.definitions if each in kept):
        gone = {n for method in definition.methods if method not in kept for n in method.lines}
        text = [module.lines[n] for n in definition.lines if n in module.lines and n not in gone]
        is_block = any(line.startswith(("def ", "class ")) for line in text)
        body += [""] * (bool(body) and (is_block or was_block)) + text
        was_block = is_block
    return ["", f"# {module.summary}", *body] if body else []


def _import_lines(imports: list[Import], uses: set[str]) -> list[str]:
    """Those from outside the runtime that are used, in isort's order."""
    names: dict[tuple[bool, bool, str, str], set[str]] = defaultdict(set)
    for module, name, alias in imports:
        if not module.startswith(PACKAGE) and (alias or name or module) in uses:
            is_foreign = module.partition(".")[0] not in sys.stdlib_module_names
            spelled = (name or module) + f" as {alias}" * bool(alias)
            names[is_foreign, bool(name), module, alias or ""].add(spelled)
    groups: tuple[list[str], list[str]] = [], []
    for (is_foreign, is_from, module, _), some in sorted(names.items()):
        listed = ", ".join(sorted(some, key=lambda name: (name[0].islower(), name.lower())))
        groups[is_foreign].append(f"from {module} " * is_from + f"import {listed}")
    return [*groups[0], *[""] * bool(groups[0]), *groups[1]]
