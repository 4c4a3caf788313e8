"""Operations across the classes of a K x m array, and the code that they call."""

from collections import Counter
from collections.abc import Collection, Mapping

import sympy as sp
from sympy import Expr

from symreg.numerics.classes.scalars import Stable
from symreg.numerics.classes.shares import z
from symreg.numerics.gammas import Opaque
from symreg.numerics.graph import ATOM, COMPARISON, Graph
from symreg.numerics.primitives import Part
from symreg.numerics.program import Program
from symreg.numerics.statements import WidePrinter


class Operation(Opaque):
    template = ""
    stem = ""  # of a name for the result
    is_by_class = False  # the result has an entry for each class


def _operation(name: str, template: str, stem: str, is_by_class: bool = False) -> type[Operation]:
    traits = {"template": template, "stem": stem, "is_by_class": is_by_class}
    return type(name, (Operation,), traits)


Count = _operation("Count", "len({})", "K")
Places = _operation("Places", "_places({})", "places")  # of one class a row, in the flat array
Pick = _operation("Pick", "{}.take({})", "{0}_{1}")
Set = _operation("Set", "_set({}, {}, {})", "{0}", True)
Spread = _operation("Spread", "np.full({1}.shape, {0}, np.float64)", "{0}", True)
Fill = _operation("Fill", "np.full({1}.shape[1], {0}, np.float64)", "{0}")
Total = _operation("Total", "{}.sum(axis=0)", "sum_{0}")
Largest = _operation("Largest", "{}.max(axis=0)", "largest_{0}")
Leader = _operation("Leader", "{}.argmax(axis=0)", "leader")
Across = _operation("Across", "{}[:, None]", "{0}_k", True)  # for the second class of a pair
Item = _operation("Item", "{}.{}", "{1}")
Pairs = _operation("Pairs", "_pairs({}, {})", "pairs", True)
WithDiagonal = _operation("WithDiagonal", "_with_diagonal({}, {})", "pairs", True)
WithClass = _operation("WithClass", "_with_class({}, {}, {})", "pairs", True)
Balanced = _operation("Balanced", "_balanced({})", "hessian", True)
SharesOf = _operation("SharesOf", "_shares({}, {})", "shares")

HELPERS = {
    "_places": '''def _places(classes: Any) -> Any:
    """Where one class of each row lies, in a flattened K x m array."""
    return classes * len(classes) + np.arange(len(classes))
''',
    "_set": """def _set(entries: Any, places: Any, values: Any) -> Any:
    entries.put(places, values)
    return entries
""",
    "_pairs": """def _pairs(entries: Any, z: Array) -> Any:
    return np.array(np.broadcast_to(entries, (len(z), *z.shape)), np.float64)
""",
    "_with_diagonal": """def _with_diagonal(pairs: Any, diagonal: Any) -> Any:
    np.einsum("kki->ki", pairs)[:] = diagonal
    return pairs
""",
    "_with_class": '''def _with_class(pairs: Any, places: Any, entries: Any) -> Any:
    """Fill in the pairs that hold one class of each row."""
    classes, rows = np.divmod(places, len(places))
    pairs[:, classes, rows] = pairs.swapaxes(0, 1)[:, classes, rows] = entries
    return pairs
''',
    "_balanced": '''def _balanced(pairs: Any) -> Any:
    """A shift of all the scores changes no slope, so the diagonal is minus the sum of the rest."""
    diagonal = np.einsum("kki->ki", pairs)
    diagonal[:] = 0.0
    diagonal -= pairs.sum(axis=0)
    return pairs
''',
    "_shares": '''class _Shares(NamedTuple):
    """Of the sum of exp(a) over the classes. One class of each row is singled out."""

    every: Array  # exp(a) / sum
    own: Array  # that class's share
    others: Array  # 1 - own, added up from the other shares
    log_own: Array
    peak: Array  # the largest a
    log_excess: Array  # log(sum) - peak


def _shares(a: Array, places: Any) -> _Shares:
    """With the peak taken out no term overflows, and log1p keeps the digits of the small ones."""
    peak = a.max(axis=0)
    terms = a - peak
    gap = terms.take(places)
    own = np.exp(terms, out=terms).take(places)
    terms.put(places, 0.0)
    others = terms.sum(axis=0)
    terms.put(places, own)
    scale = 1 / (own + others)
    terms *= scale
    log_excess = np.log1p(own - 1 + others)
    return _Shares(terms, own * scale, others * scale, gap - log_excess, peak, log_excess)
''',
}


class ClassGraph(Graph):
    """Its first array is K x m. It does all that it can on one number a row."""

    def is_by_class(self, node: Expr) -> bool:
        if node in self.derived:
            return self.is_by_class(self.derived[node][1])
        if isinstance(node, Operation):
            return node.is_by_class or (node.func is Item and node.args[1].name == "every")
        return node == self.scores[0] or any(map(self.is_by_class, node.args))

    def _lower(self, node: Expr) -> int:
        if (node.is_Add or node.is_Mul) and self.is_by_class(node):
            own, common = sp.sift(node.args, self.is_by_class, binary=True)
            if len(common) > 1 or (node.is_Mul and any(part.is_Pow for part in common)):
                node = node.func(Part(node.func(*common)), *own)
        return super()._lower(node)

    def _function(self, node: Expr) -> int:
        if isinstance(node, Stable):
            return self.lower(node.args[0])
        if not isinstance(node, Operation):
            return super()._function(node)
        operands = tuple(map(self.lower, node.args))
        if (helper := node.template.partition("(")[0]) in HELPERS:
            self.helpers[helper] = HELPERS[helper]
        first = ATOM if node.template.startswith("{") else COMPARISON
        needs = (first, *[COMPARISON] * (len(operands) - 1))
        return self.add(node.template, operands, ATOM, needs, node.stem)

    def copy_what_is_shared(self, roots: Collection[int]) -> None:
        """`_set` writes into its first argument."""
        uses = Counter([*roots, *(i for each in self.operations for i in each.operands)])
        for index, operation in enumerate(self.operations):
            if operation.template == Set.template:
                target = self.operations[operation.operands[0]]
                is_view = not target.operands or target.template == Item.template
                if is_view or uses[operation.operands[0]] > 1:
                    needs = (ATOM, *operation.needs[1:])
                    copying = operation._replace(template="_set({}.copy(), {}, {})", needs=needs)
                    self.operations[index] = copying


def lines_for(
    outputs: Mapping[str, Expr], named: Mapping[Expr, tuple[str, Expr]], taken: Collection[str]
) -> tuple[Program, dict[str, str]]:
    """Statements that compute the outputs, with no `return`, and the name that each is given."""
    graph = ClassGraph({z: "z"}, named)
    graph.plan(*outputs.values())
    roots = {name: graph.lower(value) for name, value in outputs.items()}
    graph.copy_what_is_shared(list(roots.values()))
    printer = WidePrinter(graph, roots, taken)
    names = {}
    for name, root in roots.items():
        printer.output = name
        names[name] = printer.print(root, name)[0]
    return Program(tuple(printer.lines), graph.helpers, printer.notes), names
