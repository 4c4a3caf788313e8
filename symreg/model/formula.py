"""Reads a formula into a SymPy expression. The text is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import NoReturn

import sympy as sp
from sympy import Expr

from symreg.errors import InputError, suggestion
from symreg.model import functions as fn
from symreg.model.classes import CLASS_CALLS
from symreg.model.conditions import NONNEGATIVE, NONZERO, POSITIVE, Condition, Restriction
from symreg.model.spec import refuse_if_long
from symreg.model.symbols import varies
from symreg.model.trees import own_absolutes, power, standard

MAX_DEPTH = 24
MAX_NODES = 400
MAX_EXPONENT = 100
MAX_DIGITS = 100  # of a constant's numerator or denominator

Choice = Callable[[Expr, Expr], Expr]  # a condition: it takes the values for true and for false

_OTHER_SPELLINGS = {"ln": "log", "expit": "sigmoid", "arctan": "atan", "psi": "digamma"}
_OTHER_SPELLINGS |= {"gammaln": "lgamma", "loggamma": "lgamma", "betaln": "lbeta", "beta": "lbeta"}
_ARITIES = dict.fromkeys(("min", "max"), (2, MAX_NODES, "two or more arguments"))
_ARITIES["lbeta"] = 2, 2, "two arguments"
_POLES = {traits.name: traits.pole for traits in fn.TRAITS.values()} | {"lbeta": 0}


@dataclass(frozen=True)
class Parsed:
    """SymPy turns exp(log(x)) into x at once, so what the text needs to have a value is kept."""

    value: Expr
    restrictions: tuple[Restriction, ...]  # those of inner parts come first


def parse(
    text: str,
    names: Mapping[str, Expr],
    role: str,
    calls: Mapping[str, Callable[[Expr], Expr]] | None = None,
) -> Parsed:
    """Parse `text`, which may use `names` and further `calls`. Errors call it by its `role`."""
    refuse_if_long(text, role)
    return _Parser(text, names, role, calls or {}).parse()


@dataclass
class _Logarithm:
    """Its argument may be zero where one of the factors that multiply it is."""

    argument: Expr
    path: tuple[Condition, ...]
    factors: list[Expr]

    def restrictions(self) -> Iterator[Restriction]:
        nonzero = tuple(Condition(f, NONZERO) for f in self.factors if not f.is_Rational or f == 0)
        if nonzero:
            yield Restriction(Condition(self.argument, NONNEGATIVE), self.path)
        yield Restriction(Condition(self.argument, POSITIVE), self.path + nonzero)


class _Parser:
    def __init__(
        self,
        text: str,
        names: Mapping[str, Expr],
        role: str,
        calls: Mapping[str, Callable[[Expr], Expr]],
    ) -> None:
        self.text = re.sub(r"\s", " ", text).strip()
        self.names = {**names, "pi": sp.pi}
        self.role = role
        self.calls = {**fn.CALLS, **calls}
        self.calls["sqrt"] = lambda x: self.power(x, sp.S.Half)
        self.calls["log1p"] = lambda x: sp.log(1 + x)
        self.count = 0
        self.path: tuple[Condition, ...] = ()  # what leads to the part that is being read
        self.needs: list[Restriction | _Logarithm] = []
        # For each part, the logarithms in it that only sums and products have been made of.
        self.exposed: dict[ast.expr, list[_Logarithm]] = {}
        # Python gives ^ the wrong precedence for a power, so it is replaced before parsing.
        self.source = self.text.replace("^", "**")
        self.column = [i for i, c in enumerate(self.text) for _ in range(1 + (c == "^"))]
        self.column.append(len(self.text))

    def parse(self) -> Parsed:
        if not self.text:
            raise InputError(f"the {self.role} is empty.")
        if word := re.search(r"\blambda\b", self.source):
            self.refuse("'lambda' is a Python keyword; a penalty's λ is written lam", *word.span())
        if odd := re.search(r"[^ -~]|[#\\'\"]", self.source):
            self.refuse(f"{odd[0]!r} is not part of the formula language", *odd.span())
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.source, mode="eval")
        except SyntaxError as error:
            start = error.offset - 1 if error.offset else len(self.source)
            self.refuse(error.msg.partition(". Perhaps")[0], start, start + 1)
        except RecursionError, MemoryError:
            raise InputError(f"the {self.role} nests deeper than {MAX_DEPTH} levels.") from None
        value = self.value(tree.body, 0)
        needs = (n.restrictions() if isinstance(n, _Logarithm) else [n] for n in self.needs)
        return Parsed(value, tuple(dict.fromkeys(each for some in needs for each in some)))

    def require(self, must: Condition, *when: Condition) -> None:
        self.needs.append(Restriction(must, self.path + when))

    def expose(self, node: ast.expr, *parts: ast.expr) -> None:
        self.exposed[node] = [each for part in parts for each in self.exposed.get(part, ())]

    @contextmanager
    def given(self, *choices: Choice) -> Iterator[None]:
        """Read a part that is evaluated only where all of the conditions are true."""
        outer = self.path
        self.path += tuple(Condition(choose(sp.S.One, sp.S.Zero), POSITIVE) for choose in choices)
        yield
        self.path = outer

    def refuse(self, problem: str, start: int, end: int) -> NoReturn:
        first, last = (self.column[min(i, len(self.source))] for i in (start, end))
        left = max(0, first - 40)
        shown = "".join(c if c.isprintable() else "?" for c in self.text[left : left + 90])
        marks = " " * (first - left) + "^" * max(1, min(last, left + 90) - first)
        raise InputError(f"in the {self.role}, column {first + 1}: {problem}\n  {shown}\n  {marks}")

    def refuse_node(self, problem: str, node: ast.expr) -> NoReturn:
        self.refuse(problem, node.col_offset, node.end_col_offset or node.col_offset)

    def enter(self, node: ast.expr, depth: int) -> None:
        self.count += 1
        if depth > MAX_DEPTH:
            self.refuse_node(f"it nests deeper than {MAX_DEPTH} levels", node)
        if self.count > MAX_NODES:
            self.refuse_node(f"it has more than {MAX_NODES} operations, names and numbers", node)

    def value(self, node: ast.expr, depth: int) -> Expr:
        self.enter(node, depth)
        result = self.build(node, depth + 1)
        if result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
            self.refuse_node("this has no real value", node)
        too_long = any(max(abs(c.p), c.q) > 10**MAX_DIGITS for c in result.atoms(sp.Rational))
        if too_long or any(_is_huge_power(power) for power in result.atoms(sp.Pow)):
            self.refuse_constant(node)
        if not result.free_symbols and not result.is_Rational:
            number = standard(result).evalf(20)
            if not number.is_real:
                self.refuse_node("this has no real value", node)
            if number != 0 and not 10.0**-MAX_DIGITS <= abs(number) <= 10.0**MAX_DIGITS:
                self.refuse_constant(node)
        return own_absolutes(result)

    def refuse_constant(self, node: ast.expr) -> NoReturn:
        self.refuse_node(
            f"a constant may have at most {MAX_DIGITS} digits, and an exponent may be at most "
            f"{MAX_EXPONENT}",
            node,
        )

    def build(self, node: ast.expr, depth: int) -> Expr:
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return self.number(node, number)
            case ast.Name(id=name):
                return self.name(node, name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                inner = self.value(operand, depth)
                self.expose(node, operand)
                return -inner if isinstance(sign, ast.USub) else inner
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow()):
                return self.arithmetic(node, depth)
            case ast.Call():
                return self.call(node, depth)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                choose = self.condition(test, depth)
                with self.given(choose):
                    then = self.value(body, depth)
                with self.given(_negation(choose)):
                    otherwise = self.value(orelse, depth)
                self.expose(node, body, orelse)
                return choose(then, otherwise)
            case ast.Compare() | ast.BoolOp():
                self.refuse_node("a comparison belongs in `a if condition else b`", node)
        self.refuse_node("this is not arithmetic", node)

    def number(self, node: ast.expr, number: float) -> Expr:
        if isinstance(number, int):
            return sp.Integer(number)
        typed = self.source[node.col_offset : node.end_col_offset]
        if abs(float(typed.lower().partition("e")[2] or 0)) > 2 * MAX_DIGITS:
            self.refuse_constant(node)
        return sp.Rational(Fraction(typed))

    def name(self, node: ast.expr, name: str) -> Expr:
        if self.names.get(name) is sp.nan:  # a name for having no value
            self.require(Condition(sp.S.Zero, POSITIVE))
            return sp.S.Zero
        if name in self.names:
            return self.names[name]
        if name in self.calls:
            advice = f"write {name}(...), or declare a parameter of that name"
            self.refuse_node(f"{name} is a function: {advice}", node)
        self.refuse_node(
            f"unknown name {name!r}.{suggestion(name, self.names)} It may use "
            f"{', '.join(self.names)}; declare a parameter with --param {name}=VALUE, "
            f"--estimate {name} or --column {name}",
            node,
        )

    def arithmetic(self, node: ast.BinOp, depth: int) -> Expr:
        # A long sum or product is flat to its reader, so its left spine does not count as nesting.
        flat = isinstance(node.left, ast.BinOp) and not isinstance(node.op, ast.Pow)
        if flat and sum(isinstance(part, ast.BinOp) for part in ast.walk(node)) > MAX_NODES // 2:
            self.refuse_node(f"it has more than {MAX_NODES} operations, names and numbers", node)
        left, right = self.value(node.left, depth - flat), self.value(node.right, depth)
        match node.op:
            case ast.Add() | ast.Sub():
                self.expose(node, node.left, node.right)
                return left + right if isinstance(node.op, ast.Add) else left - right
            case ast.Mult():
                for part, other in ((node.left, right), (node.right, left)):
                    for logarithm in self.exposed.get(part, ()):
                        logarithm.factors.append(other)
                self.expose(node, node.left, node.right)
                return left * right
            case ast.Div():
                self.expose(node, node.left)
                return left * self.power(right, sp.S.NegativeOne)
        if any(term.is_Number and abs(term) > MAX_EXPONENT for term in sp.Add.make_args(right)):
            self.refuse_constant(node)
        return self.power(left, right)

    def power(self, base: Expr, exponent: Expr) -> Expr:
        if not exponent.is_Integer and not (base.is_Rational and base >= 0):
            # An exponent that moves with the score is whole only at scattered points.
            fixed = not exponent.is_number and not varies(exponent)
            when = [Condition(fn.FractionalPart(exponent), NONZERO)] * fixed
            self.require(Condition(base, NONNEGATIVE), *when)
        if not (base.is_Rational and base != 0) and not (exponent.is_Rational and exponent >= 0):
            when = [] if exponent.is_Rational else [Condition(-exponent, POSITIVE)]
            self.require(Condition(base, NONZERO), *when)
        return power(base, exponent)

    def call(self, node: ast.Call, depth: int) -> Expr:
        if not isinstance(node.func, ast.Name):
            self.refuse_node("only a function's name can be called; a product needs *", node.func)
        name = node.func.id
        if name in self.names:
            fault = "a parameter here, which hides the function" * (name in self.calls)
            problem = f"{name} is {fault or 'not a function'}; a product is {name}*(...)"
            self.refuse_node(problem, node.func)
        if name not in self.calls and name in CLASS_CALLS:
            problem = (
                f'{name} runs over classes, in a loss or hypothesis whose labels are "classes"'
            )
            self.refuse_node(problem, node.func)
        if name not in self.calls:
            hint = suggestion(_OTHER_SPELLINGS.get(name, name), self.calls)
            self.refuse_node(f"unknown function {name!r}.{hint}", node.func)
        fewest, most, wanted = _ARITIES.get(name, (1, 1, "one argument"))
        if node.keywords or not fewest <= len(node.args) <= most:
            self.refuse_node(f"{name} takes {wanted}", node)
        depth += max(0, len(node.args) - 2)
        arguments = [self.value(argument, depth) for argument in node.args]
        if name == "exp" and arguments[0].has(sp.log):
            self.check_hidden_power(arguments[0], node)
        if name in ("log", "log1p"):
            logarithm = _Logarithm(arguments[0] + int(name == "log1p"), self.path, [])
            self.needs.append(logarithm)
            self.exposed[node] = [logarithm]
        for argument in arguments if (pole := _POLES.get(name)) is not None else ():
            self.require(Condition(argument - pole, POSITIVE))
        return self.calls[name](*arguments)

    def check_hidden_power(self, exponent: Expr, node: ast.expr) -> None:
        """SymPy turns exp(n*log(x)) into x**n at once."""
        for term in sp.Add.make_args(exponent):
            if term.has(sp.log) and abs(term.as_coeff_Mul()[0]) > MAX_EXPONENT:
                self.refuse_constant(node)

    def condition(self, node: ast.expr, depth: int) -> Choice:
        self.enter(node, depth)
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negation(self.condition(operand, depth + 1))
            case ast.BoolOp(op=operator, values=values):
                # Each operand is read only where those before it leave the answer open.
                is_or = isinstance(operator, ast.Or)
                parts: list[Choice] = []
                for value in values:
                    with self.given(*parts):
                        part = self.condition(value, depth + len(values))
                    parts.append(_negation(part) if is_or else part)
                return _negation(_conjunction(parts)) if is_or else _conjunction(parts)
            case ast.Compare(left=left, ops=operators, comparators=others):
                last = self.value(left, depth + len(others))
                links: list[Choice] = []
                for relation, other in zip(operators, others, strict=True):
                    with self.given(*links):
                        side = self.value(other, depth + len(others))
                    links.append(self.comparison(node, relation, last - side))
                    last = side
                return _conjunction(links)
        self.refuse_node("a condition compares two values, as in z > 0", node)

    def comparison(self, node: ast.expr, operator: ast.cmpop, gap: Expr) -> Choice:
        match operator:
            case ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE():
                gap = gap if isinstance(operator, ast.Gt | ast.GtE) else -gap
                inclusive = int(isinstance(operator, ast.GtE | ast.LtE))
                return lambda then, otherwise: fn.Branch(gap, inclusive, then, otherwise)
            case ast.Eq() | ast.NotEq() if not varies(gap):
                equal = partial(fn.if_zero, gap)
                return equal if isinstance(operator, ast.Eq) else _negation(equal)
        self.refuse_node("compare with <, <=, > or >= (== and != suit y and parameters)", node)


def _negation(condition: Choice) -> Choice:
    return lambda then, otherwise: condition(otherwise, then)


def _conjunction(conditions: list[Choice]) -> Choice:
    return lambda then, otherwise: reduce(
        lambda inner, condition: condition(inner, otherwise), reversed(conditions), then
    )


def _is_huge_power(power: Expr) -> bool:
    return bool(power.exp.is_Number and abs(power.exp) > MAX_EXPONENT)
