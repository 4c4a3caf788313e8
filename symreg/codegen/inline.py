"""Makes a module standalone: what it uses of `symreg.runtime` takes the place of its imports."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import resources

PACKAGE = "symreg.runtime."

Import = tuple[str, str, str | None]  # a module, the name that it gives or "", and an alias


@dataclass(frozen=True, eq=False)
class Definition:
    """A statement at the top of a module, or a method."""

    names: frozenset[str]
    lines: range  # with the comments above it
    uses: frozenset[str]  # names, and attributes with their dots
    methods: tuple["Definition", ...] = ()


@dataclass(frozen=True)
class Module:
    lines: list[str]
    summary: str
    imports: list[Import]
    definitions: list[Definition]


def standalone(source: str) -> str:
    tree, lines = ast.parse(source), source.splitlines()
    statements = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    uses = set(_uses(node for node in tree.body if node not in statements))
    imports = {node: list(_imports(node)) for node in statements}
    order: dict[str, ast.stmt] = {}
    for node in statements:
        for name in _with_dependencies(name for name, _, _ in imports[node]):
            order.setdefault(name, node)
    kept = _reachable([_module(name) for name in order], uses)
    replacements: dict[ast.stmt, list[str]] = {node: [] for node in statements}
    needed = [each for node in statements for each in imports[node]]
    for name, node in order.items():
        replacements[node] += _section(_module(name), kept)
        needed += _module(name).imports
    replacements[statements[0]][:0] = _import_lines(needed, uses)
    for node in reversed(statements):
        start = node.lineno - 1 - (node is not statements[0] and not lines[node.lineno - 2])
        lines[start : node.end_lineno] = replacements[node]
    return "\n".join(lines).replace("\n\n\n\n", "\n\n\n") + "\n"


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Import]:
    for alias in node.names:
        is_plain = isinstance(node, ast.Import)
        yield (
            (alias.name, "", alias.asname) if is_plain else (node.module, alias.name, alias.asname)
        )


def _with_dependencies(names: Iterable[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        if name.startswith(PACKAGE):
            yield from _closure(name)


@cache
def _closure(name: str) -> tuple[str, ...]:
    """The runtime's modules that this one needs, each after those that it needs, and then itself."""
    return (*dict.fromkeys(_with_dependencies(each[0] for each in _module(name).imports)), name)


@cache
def _module(name: str) -> Module:
    path = resources.files(PACKAGE[:-1]) / f"{name.removeprefix(PACKAGE)}.py"
    text = path.read_text("utf-8")
    tree, lines = ast.parse(text), text.splitlines()
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    return Module(
        lines,
        ast.get_docstring(tree) or "",
        [each for node in imports for each in _imports(node)],
        [_definition(node, lines) for node in tree.body[1:] if node not in imports],
    )


def _definition(node: ast.stmt, lines: list[str]) -> Definition:
    start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    span = range(start, node.end_lineno or start)
    if isinstance(node, ast.ClassDef):
        body = (
            () if node.decorator_list else node.body
        )  # a dataclass is for callers, so stays whole
        optional = [n for n in body if isinstance(n, ast.FunctionDef) and n.name[:2] != "__"]
        rest = [n for n in ast.iter_child_nodes(node) if n not in optional]
        methods = tuple(_definition(method, lines) for method in optional)
        return Definition(frozenset([node.name]), span, frozenset(_uses(rest)), methods)
    if isinstance(node, ast.FunctionDef):
        name = "." * bool(node.col_offset) + node.name
        return Definition(frozenset([name]), span, frozenset(_uses([node])))
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return Definition(frozenset(name.id for name in names), span, frozenset(_uses([node])))


def _uses(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The global names that they read, and the attributes."""
    for root in nodes:
        parts = list(ast.walk(root))
        names = [part for part in parts if isinstance(part, ast.Name)]
        own = {part.arg for part in parts if isinstance(part, ast.arg)}
        own |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        yield from (name.id for name in names if name.id not in own)
        yield from (f".{part.attr}" for part in parts if isinstance(part, ast.Attribute))


def _reachable(modules: list[Module], uses: set[str]) -> set[Definition]:
    """It adds what they use to `uses`. A method stays if any code names such an attribute."""
    kept: set[Definition] = set()
    waiting = [definition for module in modules for definition in module.definitions]
    while found := [each for each in waiting if not each.names.isdisjoint(uses)]:
        kept.update(found)
        waiting = [each for each in waiting if each not in kept]
        for definition in found:
            uses |= definition.uses
            waiting += definition.methods
    return kept


def _section(module: Module, kept: set[Definition]) -> list[str]:
    body: list[str] = []
    previous = None
    for definition in (each for each in module.definitions if each in kept):
        dropped = (method.lines for method in definition.methods if method not in kept)
        gone = {line for lines in dropped for line in range(lines.start - 1, lines.stop)}
        text = [module.lines[line] for line in definition.lines if line not in gone]
        is_block = any(line.startswith(("def ", "class ")) for line in text)
        body += [""] * (2 if is_block or previous else 1 if previous is None else 0) + text
        previous = is_block
    title, *more = module.summary.splitlines()
    heading = [f"# ---- {title.removesuffix('.')}", *(f"# {line}".rstrip() for line in more)]
    return ["", "", *heading, *body] if body else []


def _import_lines(imports: list[Import], uses: set[str]) -> list[str]:
    """Those from outside the runtime that are used, in isort's order."""
    names: dict[tuple[bool, bool, str], set[str]] = defaultdict(set)
    for module, name, alias in imports:
        if not module.startswith(PACKAGE) and (alias or name or module) in uses:
            is_foreign = module.partition(".")[0] not in sys.stdlib_module_names
            names[is_foreign, bool(name), module].add(
                (name or module) + f" as {alias}" * bool(alias)
            )
    groups: tuple[list[str], list[str]] = [], []
    for (is_foreign, is_from, module), some in sorted(names.items()):
        listed = ", ".join(
            sorted(some, key=lambda name: (not name.isupper(), name[0].islower(), name.lower()))
        )
        groups[is_foreign].append(
            f"from {module} import {listed}" if is_from else f"import {listed}"
        )
    return [*groups[0], *[""] * bool(groups[0]), *groups[1]]
