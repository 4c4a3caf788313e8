"""Prints the forms of a class kernel as NumPy statements."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.numerics.classes import operations as op
from symreg.numerics.classes.helpers import helpers_for
from symreg.numerics.classes.scalars import Stable
from symreg.numerics.classes.shares import Whole, z
from symreg.numerics.classes.views import View
from symreg.numerics.graph import ATOM, COMPARISON, Graph
from symreg.numerics.primitives import Part
from symreg.numerics.program import Program
from symreg.numerics.statements import WidePrinter, fitted


@dataclass(frozen=True)
class Mending:
    """The rows that pass the test get their values from another kernel."""

    name: str
    regime: str
    summary: str
    test: Expr
    kernel: Program


def printed(outputs: Mapping[str, Expr], view: View, mendings: Sequence[Mending] = ()) -> Program:
    """It returns the outputs. Any after the third are the solver's products, in threes."""
    printer = _printer(outputs, view, mendings)
    result = _returned([printer.results[name] for name in outputs], printer.lines)
    if mendings and len(outputs) > 1:
        printer.lines.append(f"_terms = {result}")
        result = "_terms"
    return _program(printer, result, _arguments(view), mendings)


def mended(kernel: str, view: View, mendings: Sequence[Mending]) -> Program:
    """It returns the terms that another kernel gives, with more of their rows mended."""
    printer = _printer({}, view, mendings)
    printer.lines.append(fitted(f"_terms = {kernel}", _arguments(view)))
    return _program(printer, "_terms", _arguments(view), mendings)


def _arguments(view: View) -> list[str]:
    return ["z", "y", *(p.name for p in view.scalars.model.loss_parameters)]


def _printer(outputs: Mapping[str, Expr], view: View, mendings: Sequence[Mending]) -> _Printer:
    forms = {**outputs, **{f"is_{each.regime}": each.test for each in mendings}}
    graph = ClassGraph({z: "z"}, view.named)
    return _Printer(graph, graph.roots(forms), _arguments(view))


def _program(
    printer: _Printer, result: str, arguments: list[str], mendings: Sequence[Mending]
) -> Program:
    lines, helpers = printer.lines, dict(printer.graph.helpers)
    for each in mendings:
        source = each.kernel.function(each.name, (f"{a}: Any" for a in arguments), each.summary)
        helpers |= {**each.kernel.helpers, each.name: source}
        mend, test = "_mend_terms" if result == "_terms" else "_mend", f"is_{each.regime}"
        lines.append(fitted(mend, [result, printer.results[test], each.name, *arguments]))
    if lines and lines[-1].startswith(f"{result} = "):
        result = lines.pop().partition(" = ")[2]
    lines.append(f"return {result}")
    return Program(tuple(lines), helpers | helpers_for("\n".join(lines)), printer.notes)


def _returned(names: list[str], lines: list[str]) -> str:
    if len(names) < 3:
        return ", ".join(names)
    listed = [f"({', '.join(names[i : i + 3])})" for i in range(3, len(names), 3)]
    start, products = ", ".join(names[:3]), f"({', '.join(listed)}{',' * (len(listed) == 1)})"
    if len(start + products) < 80:
        return f"{start}, {products}"
    lines.append("_products = (" + "".join(f"\n        {each}," for each in listed) + "\n    )")
    return f"{start}, _products"


class ClassGraph(Graph):
    """Its first array is K x m. It does all that it can on one number a row."""

    def is_by_class(self, node: Expr) -> bool:
        if node in self.derived:
            return self.is_by_class(self.derived[node][1])
        if isinstance(node, op.Operation) and node.func not in (op.Split, op.Joined, op.Own):
            return node.is_by_class or (node.func is op.Item and node.args[1].name == "every")
        return node == self.scores[0] or any(map(self.is_by_class, node.args))

    def _lower(self, node: Expr) -> int:
        if (node.is_Add or node.is_Mul) and self.is_by_class(node):
            own, common = sp.sift(node.args, self.is_by_class, binary=True)
            if len(common) > 1 or (node.is_Mul and any(part.is_Pow for part in common)):
                node = node.func(Part(node.func(*common)), *own)
        return super()._lower(node)

    def _function(self, node: Expr) -> int:
        if isinstance(node, Stable | Whole):
            return self.lower(node.args[0])
        if not isinstance(node, op.Operation):
            return super()._function(node)
        operands = tuple(map(self.lower, node.args))
        first = ATOM if node.template.startswith("{") else COMPARISON
        needs = (first, *[COMPARISON] * (len(operands) - 1))
        return self.add(node.template, operands, ATOM, needs, node.stem)

    def roots(self, forms: Mapping[str, Expr]) -> dict[str, int]:
        self.plan(*forms.values())
        roots = {name: self.lower(form) for name, form in forms.items()}
        self._copy_what_is_shared(roots.values())
        for name, root in roots.items():
            if self.operations[root].template == op.Own.template:
                root = roots[name] = self.operations[root].operands[0]
            self.given_names.setdefault(root, name)
        self.operations = [
            each._replace(operands=()) if each.template == op.Own.template else each
            for each in self.operations
        ]
        return roots

    def _copy_what_is_shared(self, roots: Collection[int]) -> None:
        """`_set` writes into its first argument, and a caller may write into a result."""
        uses = Counter([*roots, *(i for each in self.operations for i in each.operands)])
        for index, each in enumerate(self.operations):
            if each.template in (op.Set.template, op.Own.template):
                target = self.operations[each.operands[0]]
                if not target.operands or uses[each.operands[0]] > 1:
                    copying = each.template.replace("{}", "{}.copy()", 1)
                    needs = (ATOM, *each.needs[1:])
                    self.operations[index] = each._replace(template=copying, needs=needs)


class _Printer(WidePrinter):
    """It lays out the `lines` at once, and `results` has what each output is then called."""

    def __init__(self, graph: Graph, roots: Mapping[str, int], taken: Collection[str]) -> None:
        super().__init__(graph, roots, taken)
        self.results: dict[str, str] = {}
        for name, root in roots.items():
            self.output = name
            self.results[name] = self.print(root, name)[0]

    def _stems(self, index: int) -> Iterator[str]:
        template = self.graph.operations[index].template
        for stem in super()._stems(index):
            if stem == "set":
                yield "entries"
            elif template == op.Total.template and not stem.startswith("sum_"):
                yield "sum_over_others"
            else:
                yield stem
