"""Lays a graph of operations out as statements, and names their temporaries."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from symreg.numerics.graph import ATOM, COMPARISON, PRODUCT, SUM, Graph, Operation

WIDTH = 100
LONGEST = 72  # characters of an expression, past which its parts get names
ROOM = 93  # characters of a name and its expression together, in an indented line of 100

_CALL, _EXTREME = re.compile(r"np\.\w+\("), re.compile(r"np\.m(in|ax)imum\(")

# What a temporary is for, by the pattern of its name.
_NOTES = {
    "decay": "at most 1, so it cannot overflow",
    "half_exp": "a factor twice over, as its square alone might overflow",
    "if_{0}": "1 where true and 0 where false, to pick each row's form",
}


def fitted(start: str, items: Iterable[str], end: str = "", indent: int = 4) -> str:
    """A call or, after a space, a tuple, in as few lines as will hold it."""
    joined, margin = ", ".join(items), " " * indent
    line = start + (joined if start.endswith(" ") else f"({joined})") + end
    if indent + len(line) <= WIDTH:
        return line
    rows = textwrap.indent(textwrap.fill(joined, WIDTH - indent - 4), margin + "    ")
    return f"{start}(\n{rows}\n{margin}){end}"


class Printer:
    longest_stem = 19

    def __init__(self, graph: Graph, roots: Mapping[str, int], taken: Collection[str]) -> None:
        self.graph, self.roots = graph, roots
        self.uses = Counter(operand for op in graph.operations for operand in op.operands)
        self.uses.update(roots.values())
        self.taken = {*taken, *(op.template for op in graph.operations), "np", "special"}
        self.names: dict[int, str] = {}
        self.lines: list[str] = []
        self.notes: dict[str, str] = {}
        self.output = ""

    def statements(self) -> list[str]:
        results = []
        for output, root in self.roots.items():
            self.output = output
            text, _ = self.print(root, self.output if len(self.roots) > 1 else "")
            results.append(text)
        return [*self.lines, self._last(results)]

    def _last(self, results: list[str]) -> str:
        return f"return {', '.join(results)}"

    def print(self, index: int, wanted: str = "") -> tuple[str, int]:
        operation = self.graph.operations[index]
        if index in self.names:
            return self.names[index], ATOM
        if not operation.operands:
            return operation.template, operation.binding
        parts = [self._operand(operation, i) for i in range(len(operation.operands))]
        while len(text := self._filled(operation, parts)) > LONGEST:
            longest = max(
                range(len(parts)), key=lambda i: len(parts[i][0]) * (not parts[i][0].isidentifier())
            )
            if parts[longest][0].isidentifier() or len(parts[longest][0]) < 8:
                break
            roles = self._roles(operation, longest)
            parts[longest] = self.bind(operation.operands[longest], parts[longest][0], *roles), ATOM
        if (
            wanted
            or (self.uses[index] > 1 and not operation.is_constant)
            or index in self.graph.given_names
        ):
            return self.bind(index, text, wanted if self.uses[index] == 1 else ""), ATOM
        return text, operation.binding

    def _operand(self, operation: Operation, position: int) -> tuple[str, int]:
        index = operation.operands[position]
        text, binding = self.print(index)
        # mypy tries each overload of the inner call under each of the outer: seconds for one line.
        calls = operation.template, text
        if all(map(_CALL.search, calls)) and any(map(_EXTREME.search, calls)):
            return self.bind(index, text), ATOM
        return text, binding

    def _roles(self, operation: Operation, position: int) -> tuple[str, ...]:
        """Names for an operand that say what it is to the operation, the best first."""
        if operation.template.startswith("np.where") and position > 0:
            test = self.describe(operation.operands[0])
            full = f"{self.output}_{('if', 'unless')[position - 1]}_{test}"
            short = f"{self.output}_{('if', 'else')[position - 1]}"
            return (full, short) if len(full) <= 23 and "_case" not in test else (short,)
        if operation.template == "{} / {}":
            return (("numerator", "denominator")[position],)
        return ()

    def _filled(self, operation: Operation, parts: list[tuple[str, int]]) -> str:
        pairs = zip(parts, operation.needs, strict=True)
        return operation.template.format(*(t if b >= need else f"({t})" for (t, b), need in pairs))

    def describe(self, index: int, depth: int = 3) -> str:
        operation = self.graph.operations[index]
        if known := self.names.get(index) or self.graph.given_names.get(index):
            return known
        if not depth and operation.operands:
            return "?"
        return (
            operation.name.format(*(self.describe(i, depth - 1) for i in operation.operands)) or "?"
        )

    def _stems(self, index: int) -> Iterator[str]:
        """Names for a value: by how it is made, by its leading factor, and by its kind."""
        operation = self.graph.operations[index]
        made = self.describe(index)
        if made != "chosen" and len(made) <= (
            28 if operation.name == "if_{0}" else self.longest_stem
        ):
            yield made
        if operation.template == "{} * {}":
            factors = (self.names.get(operand, "") for operand in operation.operands)
            yield from (f"{name}_term" for name in factors if 0 < len(name) <= 12)
        kinds = {SUM: "sum", PRODUCT: "term", COMPARISON: "case"}
        call = re.match(r"(?:\w+\.|_)?([a-z]\w*)\(", operation.template)
        kind = call[1].replace("where", "cases") if call else kinds.get(operation.binding, "factor")
        yield "in_first_case" if operation.name == "if_{0}" else f"{self.output}_{kind}"

    def bind(self, index: int, text: str, *wanted: str) -> str:
        stems = [stem for stem in (*wanted, *self._stems(index)) if stem and "?" not in stem]
        # Two characters are kept for a suffix.
        stem = next(
            (s for s in stems if len(s + text.partition("\n")[0]) + 2 <= ROOM), min(stems, key=len)
        )
        options = (stem if k == 1 else f"{stem}_{k}" for k in range(1, len(self.taken) + 3))
        name = self.names[index] = next(option for option in options if option not in self.taken)
        self.taken.add(name)
        self.lines.append(f"{name} = {text}")
        if note := _NOTES.get(self.graph.operations[index].name):
            self.notes[self.lines[-1]] = note
        return name


class WidePrinter(Printer):
    """For kernels with many parts: a long sum takes a line a term, and names tell parts' roles."""

    longest_stem = 24

    def __init__(self, graph: Graph, roots: Mapping[str, int], taken: Collection[str]) -> None:
        super().__init__(graph, roots, taken)
        self.hints: dict[int, tuple[str, ...]] = {}
        self.users = {i: user for user in reversed(graph.operations) for i in user.operands}
        for name, definition in graph.derived.values():
            if definition in graph.lowered:
                graph.given_names[graph.lowered[definition]] = name

    def _last(self, results: list[str]) -> str:
        return fitted("return ", results)

    def _operand(self, operation: Operation, position: int) -> tuple[str, int]:
        self.hints.setdefault(operation.operands[position], self._roles(operation, position))
        return super()._operand(operation, position)

    def print(self, index: int, wanted: str = "") -> tuple[str, int]:
        if index in self.names or len(terms := self._terms(index)) < 3:
            return super().print(index, wanted)
        lines = []
        for sign, term in terms:
            text, binding = self.print(term)
            lines.append(sign + (text if binding >= SUM + bool(sign) else f"({text})"))
        text, is_shared = " ".join(lines), self.uses[index] > 1
        if len(text) > LONGEST:
            text = "(" + "".join(f"\n        {line}" for line in lines) + "\n    )"
        elif not (wanted or is_shared or index in self.graph.given_names):
            return text, SUM
        return self.bind(
            index, text, *(() if is_shared else (wanted, *self.hints.get(index, ())))
        ), ATOM

    def _terms(self, index: int) -> list[tuple[str, int]]:
        """Those of a sum, each after its sign."""
        operation = self.graph.operations[index]
        if operation.template not in ("{} + {}", "{} - {}"):
            return [("", index)]
        left, right = operation.operands
        is_own = self.uses[left] == 1 and left not in self.graph.given_names
        return [*(self._terms(left) if is_own else [("", left)]), (operation.template[3:5], right)]

    def _stems(self, index: int) -> Iterator[str]:
        made = self.describe(index)
        if made != "chosen" and len(made) <= self.longest_stem:
            yield made
        operation, user = self.graph.operations[index], self.users.get(index)
        if operation.template.startswith("_"):
            yield operation.template[1:].partition("(")[0].replace("look_up", "by_count")
        if user is not None and user.template == "{} / {}":
            yield ("numerator", "denominator")[user.operands.index(index)]
        elif user is not None and user.template.startswith("np.minimum"):
            yield "side"
        elif user is not None and user.template.startswith(("np.abs", "np.copysign")):
            yield "difference"
        if operation.template == "{} / {}" and self.uses[index] > 1:
            yield "ratio"
        yield from (stem for stem in super()._stems(index) if "_term_term" not in stem)
