"""Lowers expressions to a graph of NumPy operations, in which each shared part occurs once."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import Variable, by_role, symbols_in
from symreg.model.trees import nodes, size
from symreg.numerics import gammas
from symreg.numerics.gammas import ByCount, GammaRest, GammaStep
from symreg.numerics.primitives import (
    AllOf,
    AnyOf,
    ErfcFraction,
    Excess,
    Holds,
    LogRatio,
    Part,
    Tail,
)

COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(6)


class Operation(NamedTuple):
    template: str
    operands: tuple[int, ...] = ()
    binding: int = ATOM
    needs: tuple[int, ...] = ()  # how tightly each operand must bind to go without brackets
    name: str = ""  # a pattern over the operands' names
    is_constant: bool = False


class Graph:
    """Lowers expressions to single operations, in the order that they will be rounded."""

    def __init__(
        self, arrays: Mapping[Expr, str], derived: Mapping[Expr, tuple[str, Expr]]
    ) -> None:
        self.arrays, self.derived = arrays, derived
        self.scores = (next(iter(arrays)), *derived)
        self.operations: list[Operation] = []
        self.helpers: dict[str, str] = {}
        self.given_names: dict[int, str] = {}
        self._indices: dict[Operation, int] = {}
        self.lowered: dict[Expr, int] = {}
        self._orders: dict[Expr, int] = {}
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
                start, order = node.args[0], int(node.args[-1])
                self._orders[start] = max(self._orders.get(start, 0), order + 1)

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
        operation = Operation(*fields)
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
        if node not in self.lowered:
            self.lowered[node] = self._lower(node)
        return self.lowered[node]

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
        if isinstance(node, AnyOf | AllOf):
            return reduce(partial(self._logical, node), map(self.lower, node.args))
        if isinstance(node, Holds):
            gap, inclusive, is_wanted = node.args
            test = self._test(gap, inclusive)
            return test if is_wanted else self.call("np.logical_not", test, name="not_{0}")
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
        start, order = node.args[0], int(node.args[-1])
        if order >= gammas.ORDERS - isinstance(node, GammaStep):
            return self.text("np.nan")
        orders = self.text(str(self._orders.get(start, order + 1)))
        x = self.lower(start)
        rests = self.helper("_gamma_rest", x, orders, name="rests_at_{0}")
        kind = ("value", "slope", "bend", "third")[order]
        if isinstance(node, GammaRest):
            return self.item(rests, order, f"{{0}}_{kind}")
        steps = self.helper("_gamma_step", self.lower(node.args[1]), x, rests, name="steps")
        return self.item(steps, order, f"{{0}}_{kind}")

    def _by_count(self, value: Expr, count: Expr) -> int:
        """The value is computed for each distinct count, and then looked up for each row."""
        key = Variable(f"_count{self.lower(count)}")
        others = self._beside[count]
        table = self.helper("_distinct", *map(self.lower, (count, *others)), name="distinct")
        self.lowered[key] = self.item(table, 0, "counts")
        self.plan(inner := value.xreplace({count: key}))
        for start in (n.args[0] for n in nodes(value) if isinstance(n, GammaRest | GammaStep)):
            self._orders[start.xreplace({count: key})] = self._orders[start]
        return self.helper("_look_up", self.lower(inner), self.item(table, 1, "places"))

    def _logical(self, node: Expr, left: int, right: int) -> int:
        sign, word = ("|", "or") if isinstance(node, AnyOf) else ("&", "and")
        is_chain = self.operations[left].template == (template := f"{{}} {sign} {{}}")
        needs = (COMPARISON if is_chain else ATOM, ATOM)
        return self.add(template, (left, right), COMPARISON, needs, f"{{0}}_{word}_{{1}}")

    def _test(self, gap: Expr, inclusive: Expr) -> int:
        relation = ">=" if inclusive else ">"
        if inclusive and isinstance(-gap, fn.Magnitude):
            gap, relation = (-gap).args[0], "=="
        left = sp.Add(*(term for term in sp.Add.make_args(gap) if not _is_negative(term)))
        right = left - gap
        by_row = (*self.arrays, *self.scores)
        if left.is_number or (right.has(*by_row) and not left.has(*by_row)):
            left, right, relation = right, left, relation.replace(">", "<")
        if right == 0 and len(left.args) == 2 and (number := left.as_coeff_Add()[0]):
            left, right = left - number, -number
        word = {">": "above", "<": "below", "=": "is"}[relation[0]]
        name = (
            f"{{0}}_{word}_{{1}}"
            if right != 0
            else "{0}_" + {"above": "positive", "below": "negative", "is": "zero"}[word]
        )
        if right.is_Integer and right not in (0, 1, 2):
            name = f"{{0}}_{word}_{right}".replace("-", "minus_")
        sides = (self.lower(left), self.lower(right))
        return self.add(f"{{}} {relation} {{}}", sides, COMPARISON, (SUM, SUM), name)

    def _branch(self, gap: Expr, inclusive: Expr, then: Expr, otherwise: Expr) -> int:
        test = self._test(gap, inclusive)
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
