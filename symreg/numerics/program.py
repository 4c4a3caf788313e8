"""Prints expressions as NumPy statements that compute each shared part once."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.errors import require
from symreg.model import functions as fn
from symreg.model.symbols import Variable, by_role, symbols_in
from symreg.model.trees import nodes, size
from symreg.numerics import gammas
from symreg.numerics.gammas import ByCount, GammaRest, GammaStep
from symreg.numerics.primitives import ErfcFraction, Excess, LogRatio, Part, Tail

COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(6)
LONGEST = 72  # characters of an expression, past which its parts get names
ROOM = 93  # characters of a name and its expression together, in an indented line of 100

# What a temporary is for, by the pattern of its name.
_NOTES = {
    "decay": "at most 1, so it cannot overflow",
    "half_exp": "a factor twice over, as its square alone might overflow",
    "if_{0}": "1 where true and 0 where false, to pick each row's form",
}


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
        namespace: dict[str, Any] = {"np": np, "Array": np.ndarray}
        if self.needs_scipy:
            namespace["special"] = require("scipy.special", "special")
        body = "".join(f"    {statement}\n" for statement in self.statements)
        function = f"def kernel({', '.join(arguments)}):\n{body}"
        for source in (*self.helpers.values(), function):
            exec(_compiled(source), namespace)
        with np.errstate(all="ignore"):
            return namespace["kernel"](**arguments)


@lru_cache(maxsize=200)
def _compiled(source: str) -> Any:
    return compile(source, "<kernel>", "exec")


class _Operation(NamedTuple):
    template: str
    operands: tuple[int, ...] = ()
    binding: int = ATOM
    needs: tuple[int, ...] = ()  # how tightly each operand must bind to go without brackets
    name: str = ""  # a pattern over the operands' names
    is_constant: bool = False


def build(
    outputs: Mapping[str, Expr],
    arrays: Mapping[Expr, str],
    derived: Mapping[Expr, tuple[str, Expr]] | None = None,
    taken: Collection[str] = (),
) -> Program:
    """Print the outputs, each as an array shaped like the first of the `arrays`.

    Other symbols are scalars, printed by their own names, unless `derived` names and defines them.
    """
    graph = _Graph(arrays, derived or {})
    graph.plan(*outputs.values())
    first = next(iter(arrays))
    roots = {}
    for name, value in outputs.items():
        roots[name] = graph.lower(value)
        if first not in graph.inputs(value):
            roots[name] = graph.call(
                "np.full", graph.text(f"{arrays[first]}.shape"), roots[name], dtype=True
            )
    printer = _Printer(graph, roots, taken)
    return Program(tuple(printer.statements()), graph.helpers, printer.notes)


class _Graph:
    """Lowers expressions to single operations, in the order that they will be rounded."""

    def __init__(
        self, arrays: Mapping[Expr, str], derived: Mapping[Expr, tuple[str, Expr]]
    ) -> None:
        self.arrays, self.derived = arrays, derived
        self.scores = (next(iter(arrays)), *derived)
        self.operations: list[_Operation] = []
        self.helpers: dict[str, str] = {}
        self.given_names: dict[int, str] = {}
        self._indices: dict[_Operation, int] = {}
        self._lowered: dict[Expr, int] = {}
        self._orders: dict[tuple[Expr, ...], int] = {}
        self._beside: dict[Expr, list[Expr]] = {}  # what else the tables of each count depend on

    def plan(self, *outputs: Expr) -> None:
        """One call gives all the orders of a remainder that any output needs."""
        for node in nodes(*outputs):
            if node in self.derived:
                self.plan(self.derived[node][1])
            elif isinstance(node, ByCount):
                value, count = node.args
                others = [*self._beside.get(count, ()), *symbols_in(value) - symbols_in(count)]
                self._beside[count] = by_role(*others)
            elif isinstance(node, fn.Polygamma):
                self.plan(gammas.stirling(node))
            elif isinstance(node, GammaRest | GammaStep):
                key, order = node.args[:-1], int(node.args[-1])
                self._orders[key] = max(self._orders.get(key, 0), order + 1)

    def inputs(self, node: Expr) -> frozenset[Expr]:
        return frozenset().union(
            *(
                self.inputs(self.derived[name][1]) if name in self.derived else {name}
                for name in symbols_in(node)
            )
        )

    def helper(self, function: str, *operands: int, name: str = "") -> int:
        self.helpers |= gammas.HELPERS[function]
        return self.call(function, *operands, name=name)

    def item(self, operand: int, index: int, name: str) -> int:
        return self.add(f"{{}}[{index}]", (operand,), ATOM, (ATOM,), name)

    def add(self, *fields: Any) -> int:
        operation = _Operation(*fields)
        parts = [self.operations[index] for index in operation.operands]
        if all(part.is_constant for part in parts) and (
            parts or not operation.template.isidentifier()
        ):
            operation = operation._replace(is_constant=True)
        if operation not in self._indices:
            self._indices[operation] = len(self.operations)
            self.operations.append(operation)
        return self._indices[operation]

    def text(self, text: str) -> int:
        is_name = text.isidentifier()
        name = text.lstrip("_") if is_name else {"1": "one", "2": "two"}.get(text, "")
        return self.add(text, (), UNARY if text[0] == "-" else ATOM, (), name)

    def call(self, function: str, *operands: int, name: str = "", dtype: bool = False) -> int:
        holes = ", ".join(["{}"] * len(operands) + ["np.float64"] * dtype)
        name = name or function.rpartition(".")[2].lstrip("_") + "_{0}"
        return self.add(f"{function}({holes})", operands, ATOM, (COMPARISON,) * len(operands), name)

    def binary(self, sign: str, left: int, right: int, name: str = "") -> int:
        binding = SUM if sign in "+-" else PRODUCT
        word = {"+": "plus", "-": "minus", "*": "times", "/": "over"}[sign]
        return self.add(
            f"{{}} {sign} {{}}",
            (left, right),
            binding,
            (binding, binding + 1),
            name or f"{{0}}_{word}_{{1}}",
        )

    def negated(self, operand: int) -> int:
        return self.add("-{}", (operand,), UNARY, (POWER,), "minus_{0}")

    def lower(self, node: Expr) -> int:
        if node not in self._lowered:
            self._lowered[node] = self._lower(node)
        return self._lowered[node]

    def _lower(self, node: Expr) -> int:
        if node in self.derived:
            name, definition = self.derived[node]
            self.given_names[index := self.lower(definition)] = name
            return index
        if node.is_Symbol:
            return self.text(self.arrays.get(node, node.name))
        if node.is_Rational:
            return self.text(
                str(node) if node.is_Integer and abs(node) < 2**31 else repr(float(node))
            )
        if not node.args:
            return self.text(
                {sp.pi: "np.pi", sp.E: "np.e", sp.oo: "np.inf", -sp.oo: "-np.inf"}.get(
                    node, "np.nan"
                )
            )
        if node.is_Add:
            return self._sum(node)
        if node.is_Mul or (node.is_Pow and node.exp.is_Rational and node.exp < 0):
            return self._product(node)
        if node.is_Pow:
            return self._power(*node.args)
        return self._function(node)

    def _sum(self, node: Expr) -> int:
        # The terms without the score go first: 1 - y is exact, but 1 - tiny - y is not.
        fixed, _ = node.as_independent(*self.scores, as_Add=True)
        varying = [term for term in node.args if term.has(*self.scores)]
        terms = [fixed, *varying] if varying and fixed.is_Add else list(node.args)
        terms.sort(key=lambda term: (_is_negative(term), size(term), term.sort_key()))
        total = self.lower(terms[0])
        for term in terms[1:]:
            sign = "-" if _is_negative(term) else "+"
            total = self.binary(sign, total, self.lower(-term if sign == "-" else term))
        return total

    def _product(self, node: Expr) -> int:
        coefficient, rest = node.as_coeff_Mul()
        factors = sorted(
            sp.Mul.make_args(rest),
            key=lambda f: (f.has(*self.scores), f.has(*self.arrays), f.sort_key()),
        )
        below = [f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp < 0]
        # c·exp(u) can be finite where exp(u) is not, so the factor goes in as two halves.
        growing = [
            f for f in factors if isinstance(f, sp.exp) and f.has(*self.scores) and not decays(f)
        ]
        halved = growing if len(factors) > 1 or abs(coefficient) < 1 else []
        top = [self.lower(f) for f in factors if f not in below and f not in halved]
        if abs(coefficient) != 1 or not top:
            top.insert(0, self.lower(coefficient))
        elif coefficient == -1:
            top[0] = self.negated(top[0])
        times: Callable[[int, int], int] = lambda a, b: self.binary("*", a, b)  # noqa: E731
        result = reduce(times, top)
        if below:
            bottom = reduce(times, (self.lower(f.base**-f.exp) for f in below))
            result = self.binary("/", result, bottom)
        for factor in halved:  # the cap keeps a factor of zero from meeting an infinity
            capped = self.call("np.minimum", self.lower(factor.args[0] / 2), self.text("709.0"))
            half = self.call("np.exp", capped, name="half_exp")
            result = times(times(result, half), half)
        return result

    def _power(self, base: Expr, exponent: Expr) -> int:
        if exponent is sp.S.Half:
            return self.call("np.sqrt", self.lower(base))
        if not base.free_symbols or not exponent.is_Integer:
            return self.call(
                "np.power", self.lower(base), self.lower(exponent), name="power_of_{0}"
            )
        if 2 < exponent < 9:  # NumPy's power is slow for all but a square
            half = self.lower(sp.Pow(base, exponent // 2))
            even = self.add("{} ** 2", (half,), POWER, (ATOM,), "{0}_squared")
            return self.binary("*", even, self.lower(base)) if exponent % 2 else even
        name = "{0}_squared" if exponent == 2 else "power_of_{0}"
        return self.add(f"{{}} ** {exponent}", (self.lower(base),), POWER, (ATOM,), name)

    def _function(self, node: Expr) -> int:
        if isinstance(node, fn.Branch):
            return self._branch(*node.args)
        if isinstance(node, Part):
            return self.lower(node.args[0])
        if isinstance(node, LogRatio):
            top, bottom, difference = map(self.lower, node.args)
            least = self.call("np.minimum", top, bottom, name="lesser")
            growth = self.binary("/", self.call("np.abs", difference), least, "growth")
            return self.call(
                "np.copysign", self.call("np.log1p", growth), difference, name="log_ratio"
            )
        if isinstance(node, fn.LogGamma):
            return self.helper("_log_gamma", self.lower(node.args[0]))
        if isinstance(node, fn.Polygamma):
            return self.lower(gammas.stirling(node))
        if isinstance(node, GammaRest | GammaStep):
            return self._remainder(node)
        if isinstance(node, ByCount):
            return self._by_count(*node.args)
        if isinstance(node, Tail) and node.args[2] == 0:
            return self.call(node.parts[1].code.removesuffix("(x)"), self.lower(node.args[0]))
        if isinstance(node, Tail | ErfcFraction | Excess):
            self.helpers[node.helper] = node.source()
            arguments = node.args[:1] if isinstance(node, Tail) else node.args
            return self.call(node.helper, *map(self.lower, arguments))
        if isinstance(node, sp.exp):
            return self.call("np.exp", self.lower(node.args[0]), name="decay" * decays(node))
        if isinstance(node, fn.Sign):  # adding 0.0 turns -0.0 into 0.0
            operand = self.binary("+", self.lower(node.args[0]), self.text("0.0"))
            return self.call("np.copysign", self.text("1.0"), operand, name="sign")
        traits = fn.traits_of(node)
        if "{}" in traits.code:
            operands = (self.lower(node.args[0]),)
            return self.add(traits.code, operands, ATOM, (COMPARISON,), traits.notation + "_{0}")
        if traits.code:
            return self.call(traits.code, *map(self.lower, node.args))
        index = self.lower(node.definition())
        self.operations[index] = self.operations[index]._replace(name=traits.name)
        return index

    def _remainder(self, node: Expr) -> int:
        *arguments, order = node.args
        if order >= gammas.ORDERS - isinstance(node, GammaStep):
            return self.text("np.nan")
        kind = "rest" if isinstance(node, GammaRest) else "step"
        orders = self.text(str(self._orders.get(tuple(arguments), order + 1)))
        operands = map(self.lower, reversed(arguments))
        whole = self.helper(f"_gamma_{kind}", *operands, orders, name=f"{kind}s")
        return self.item(whole, int(order), f"{kind}_{order}")

    def _by_count(self, value: Expr, count: Expr) -> int:
        """The value is computed for each distinct count, and then looked up for each row."""
        key = Variable(f"_count{self.lower(count)}")
        others = self._beside[count]
        table = self.helper("_distinct", *map(self.lower, (count, *others)), name="distinct")
        self._lowered[key] = self.item(table, 0, "counts")
        self.plan(inner := value.xreplace({count: key}))
        for node in (n for n in nodes(value) if isinstance(n, GammaRest | GammaStep)):
            self._orders[node.xreplace({count: key}).args[:-1]] = self._orders[node.args[:-1]]
        return self.helper("_look_up", self.lower(inner), self.item(table, 1, "places"))

    def _branch(self, gap: Expr, inclusive: Expr, then: Expr, otherwise: Expr) -> int:
        relation = ">=" if inclusive else ">"
        if inclusive and isinstance(-gap, fn.Magnitude):
            gap, relation = (-gap).args[0], "=="
        left = sp.Add(*(term for term in sp.Add.make_args(gap) if not _is_negative(term)))
        right = left - gap
        if not left.has(*self.arrays, *self.scores) and right.has(*self.arrays, *self.scores):
            left, right, relation = right, left, relation.replace(">", "<")
        word = {">": "above", "<": "below", "=": "is"}[relation[0]]
        name = (
            f"{{0}}_{word}_{{1}}"
            if right != 0
            else "{0}_" + {"above": "positive", "below": "negative", "is": "zero"}[word]
        )
        sides = (self.lower(left), self.lower(right))
        test = self.add(f"{{}} {relation} {{}}", sides, COMPARISON, (SUM, SUM), name)
        values = self.lower(then), self.lower(otherwise)
        if not (gap.has(*self.scores) and _is_bounded(then) and _is_bounded(otherwise)):
            return self.call("np.where", test, *values, name="chosen")
        # Weights of 0 and 1 choose exactly between finite values, several times faster than where.
        weight = self.add("1.0 * {}", (test,), PRODUCT, (ATOM,), "if_{0}")
        other = self.add("1 - {}", (weight,), SUM, (ATOM,), "otherwise")
        choices = zip((weight, other), values, (then, otherwise), strict=True)
        parts = [
            w if exact == 1 else self.binary("*", w, v, "part_{0}" if w == weight else "other_part")
            for w, v, exact in choices
            if exact != 0
        ]
        return reduce(lambda a, b: self.binary("+", a, b), parts)


def decays(exponential: Expr) -> bool:
    """Whether exp's argument is plainly never positive, as -|z| and -z²/2 are."""
    coefficient, rest = exponential.args[0].as_coeff_Mul()
    return bool(coefficient < 0) and all(
        isinstance(f, fn.Magnitude | sp.exp) or (f.is_Pow and f.exp.is_even)
        for f in sp.Mul.make_args(rest)
    )


def _is_bounded(value: Expr) -> bool:
    """Whether the value is finite whatever the score is."""
    if value.is_Add or value.is_Mul:
        return all(map(_is_bounded, value.args))
    if isinstance(value, sp.exp):
        return decays(value)
    return bool(value.is_Rational or (value.is_Symbol and not isinstance(value, Variable)))


def _is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


class _Printer:
    def __init__(self, graph: _Graph, roots: Mapping[str, int], taken: Collection[str]) -> None:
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
        return [*self.lines, f"return {', '.join(results)}"]

    def print(self, index: int, wanted: str = "") -> tuple[str, int]:
        operation = self.graph.operations[index]
        if index in self.names:
            return self.names[index], ATOM
        if not operation.operands:
            return operation.template, operation.binding
        parts = [self.print(operand) for operand in operation.operands]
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

    def _roles(self, operation: _Operation, position: int) -> tuple[str, ...]:
        """Names for an operand that say what it is to the operation, the best first."""
        if operation.template.startswith("np.where") and position > 0:
            test = self.describe(operation.operands[0])
            full = f"{self.output}_{('if', 'unless')[position - 1]}_{test}"
            short = f"{self.output}_{('if', 'else')[position - 1]}"
            return (full, short) if len(full) <= 23 and "_case" not in test else (short,)
        if operation.template == "{} / {}":
            return (("numerator", "denominator")[position],)
        return ()

    def _filled(self, operation: _Operation, parts: list[tuple[str, int]]) -> str:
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
        if made != "chosen" and len(made) <= (28 if operation.name == "if_{0}" else 19):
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
        stem = next((s for s in stems if len(s + text) + 2 <= ROOM), min(stems, key=len))
        options = (stem if k == 1 else f"{stem}_{k}" for k in range(1, len(self.taken) + 3))
        name = self.names[index] = next(option for option in options if option not in self.taken)
        self.taken.add(name)
        self.lines.append(f"{name} = {text}")
        if note := _NOTES.get(self.graph.operations[index].name):
            self.notes[self.lines[-1]] = note
        return name
