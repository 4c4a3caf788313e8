"""Reads a formula into a SymPy expression. The text is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import NoReturn

import sympy as sp
from sympy import Expr

from symreg.errors import InputError, suggestion
from symreg.model import functions as fn
from symreg.model.spec import MAX_TEXT

MAX_DEPTH = 24
MAX_NODES = 400
MAX_EXPONENT = 100
MAX_DIGITS = 100  # of a constant's numerator or denominator

Condition = Callable[[Expr, Expr], Expr]  # takes the values for true and for false


def _sign(argument: Expr) -> Expr:
    if argument.has(fn.z, fn.h, fn.theta):
        return fn.Sign(argument)
    return fn.Branch(argument, 0, 1, fn.Branch(-argument, 0, -1, 0))


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "exp": sp.exp,
    "log": sp.log,
    "log1p": lambda x: sp.log(1 + x),
    "expm1": lambda x: sp.exp(x) - 1,
    "sqrt": sp.sqrt,
    "abs": fn.Magnitude,
    "sign": _sign,
    "min": lambda *args: reduce(fn.Minimum, args),
    "max": lambda *args: reduce(fn.Maximum, args),
    "sinh": fn.Sinh,
    "cosh": fn.Cosh,
    "tanh": fn.Tanh,
    "atan": sp.atan,
    "sigmoid": fn.Sigmoid,
    "softplus": fn.Softplus,
    "erf": fn.Erf,
    "erfc": fn.Erfc,
    "normal_cdf": fn.NormalCdf,
}
_OTHER_SPELLINGS = {"ln": "log", "expit": "sigmoid", "arctan": "atan"}


def parse(text: str, names: Mapping[str, Expr], role: str) -> Expr:
    """Parse `text`, which may use `names`. Errors call it by its `role`, such as "loss"."""
    if len(text) > MAX_TEXT:
        raise InputError(f"the {role} has {len(text):,} characters; the limit is {MAX_TEXT:,}.")
    return _Parser(text, names, role).parse()


class _Parser:
    def __init__(self, text: str, names: Mapping[str, Expr], role: str) -> None:
        self.text = re.sub(r"\s", " ", text).strip()
        self.names = {**names, "pi": sp.pi}
        self.role = role
        self.count = 0
        # Python gives ^ the wrong precedence for a power, so it is replaced before parsing.
        self.source = self.text.replace("^", "**")
        self.column = [i for i, c in enumerate(self.text) for _ in range(1 + (c == "^"))]
        self.column.append(len(self.text))

    def parse(self) -> Expr:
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
        except (RecursionError, MemoryError):
            raise InputError(f"the {self.role} nests deeper than {MAX_DEPTH} levels.") from None
        return self.value(tree.body, 0)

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
            number = fn.standard(result).evalf(20)
            if not number.is_real:
                self.refuse_node("this has no real value", node)
            if number != 0 and not 10.0**-MAX_DIGITS <= abs(number) <= 10.0**MAX_DIGITS:
                self.refuse_constant(node)
        return fn.rewrite(result, fn.own_absolute)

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
                return -inner if isinstance(sign, ast.USub) else inner
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow()):
                return self.arithmetic(node, depth)
            case ast.Call():
                return self.call(node, depth)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                choose = self.condition(test, depth)
                return choose(self.value(body, depth), self.value(orelse, depth))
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
        if name in self.names:
            return self.names[name]
        if name in FUNCTIONS:
            self.refuse_node(f"{name} is a function: write {name}(...)", node)
        self.refuse_node(
            f"unknown name {name!r}.{suggestion(name, self.names)} It may use "
            f"{', '.join(self.names)}; declare a parameter with --param {name}=VALUE",
            node,
        )

    def arithmetic(self, node: ast.BinOp, depth: int) -> Expr:
        # A long sum or product is flat to its reader, so its left spine does not count as nesting.
        flat = isinstance(node.left, ast.BinOp) and not isinstance(node.op, ast.Pow)
        if flat and sum(isinstance(part, ast.BinOp) for part in ast.walk(node)) > MAX_NODES // 2:
            self.refuse_node(f"it has more than {MAX_NODES} operations, names and numbers", node)
        left, right = self.value(node.left, depth - flat), self.value(node.right, depth)
        match node.op:
            case ast.Add():
                return left + right
            case ast.Sub():
                return left - right
            case ast.Mult():
                return left * right
            case ast.Div():
                return left / right
        if any(term.is_Number and abs(term) > MAX_EXPONENT for term in sp.Add.make_args(right)):
            self.refuse_constant(node)
        return left**right

    def call(self, node: ast.Call, depth: int) -> Expr:
        if not isinstance(node.func, ast.Name):
            self.refuse_node("only a function's name can be called; a product needs *", node.func)
        name = node.func.id
        if name in self.names:
            self.refuse_node(f"{name} is not a function; a product is {name}*(...)", node.func)
        if name not in FUNCTIONS:
            hint = suggestion(_OTHER_SPELLINGS.get(name, name), FUNCTIONS)
            self.refuse_node(f"unknown function {name!r}.{hint}", node.func)
        variadic = name in ("min", "max")
        if node.keywords or (len(node.args) < 2 if variadic else len(node.args) != 1):
            wanted = "two or more arguments" if variadic else "one argument"
            self.refuse_node(f"{name} takes {wanted}", node)
        depth += max(0, len(node.args) - 2)
        arguments = [self.value(argument, depth) for argument in node.args]
        if name == "exp" and arguments[0].has(sp.log):
            self.check_hidden_power(arguments[0], node)
        return FUNCTIONS[name](*arguments)

    def check_hidden_power(self, exponent: Expr, node: ast.expr) -> None:
        """SymPy turns exp(n*log(x)) into x**n at once."""
        for term in sp.Add.make_args(exponent):
            if term.has(sp.log) and abs(term.as_coeff_Mul()[0]) > MAX_EXPONENT:
                self.refuse_constant(node)

    def condition(self, node: ast.expr, depth: int) -> Condition:
        self.enter(node, depth)
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negation(self.condition(operand, depth + 1))
            case ast.BoolOp(op=operator, values=values):
                parts = [self.condition(value, depth + len(values)) for value in values]
                if isinstance(operator, ast.And):
                    return _conjunction(parts)
                return _negation(_conjunction([_negation(part) for part in parts]))
            case ast.Compare(left=left, ops=operators, comparators=others):
                sides = [self.value(side, depth + len(others)) for side in (left, *others)]
                pairs = zip(operators, sides, sides[1:], strict=False)
                return _conjunction([self.comparison(node, op, a - b) for op, a, b in pairs])
        self.refuse_node("a condition compares two values, as in z > 0", node)

    def comparison(self, node: ast.expr, operator: ast.cmpop, gap: Expr) -> Condition:
        match operator:
            case ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE():
                gap = gap if isinstance(operator, ast.Gt | ast.GtE) else -gap
                inclusive = int(isinstance(operator, ast.GtE | ast.LtE))
                return lambda then, otherwise: fn.Branch(gap, inclusive, then, otherwise)
            case ast.Eq() | ast.NotEq() if not gap.has(fn.z, fn.h, fn.theta):

                def equal(then: Expr, otherwise: Expr) -> Expr:
                    return fn.Branch(-fn.Magnitude(gap), 1, then, otherwise)

                return equal if isinstance(operator, ast.Eq) else _negation(equal)
        self.refuse_node("compare with <, <=, > or >= (== and != suit y and parameters)", node)


def _negation(condition: Condition) -> Condition:
    return lambda then, otherwise: condition(otherwise, then)


def _conjunction(conditions: list[Condition]) -> Condition:
    return lambda then, otherwise: reduce(
        lambda inner, condition: condition(inner, otherwise), reversed(conditions), then
    )


def _is_huge_power(power: Expr) -> bool:
    return bool(power.exp.is_Number and abs(power.exp) > MAX_EXPONENT)
