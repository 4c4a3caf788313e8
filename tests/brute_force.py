"""What a formula really does, found by evaluating it with mpmath. It shares no code with symreg."""

import ast
import operator
from itertools import pairwise

from mpmath import MPContext

mp = MPContext()
mp.dps = 130
NEAR, NEARER = mp.ldexp(1, -64), mp.ldexp(1, -128)


class NoValue(Exception):
    pass


class Unsure(Exception):
    """The digits have run out."""


def _exp(x):
    if abs(x) > 60:
        raise Unsure
    return mp.exp(x)


def _tail(function, limit):
    def guarded(x):
        if abs(x) > limit:
            raise Unsure
        return function(x)

    return guarded


SMOOTH = {
    "exp": _exp,
    "sinh": _tail(mp.sinh, 60),
    "cosh": _tail(mp.cosh, 60),
    "tanh": _tail(mp.tanh, 30),
    "erf": _tail(mp.erf, 8),
    "erfc": _tail(mp.erfc, 8),
    "atan": mp.atan,
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "softplus": lambda x: mp.log(1 + _exp(x)),
}
ORDER = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}


class Function:
    """A formula. After each call, `signs` has the sign of all that it branched on or divided by."""

    def __init__(self, text, hypothesis="z"):
        self.tree, self.hypothesis = (
            ast.parse(each.replace("^", "**"), mode="eval").body for each in (text, hypothesis)
        )

    def __call__(self, **values):
        self.values = {name: mp.mpf(value) for name, value in values.items()} | {"pi": +mp.pi}
        self.signs = []
        if "z" in values:
            self.values["h"] = self.finite(self.hypothesis)
        return self.finite(self.tree)

    def note(self, gap):
        self.signs.append(mp.sign(gap))
        return gap

    def finite(self, node):
        if not mp.isfinite(value := self.value(node)):
            raise NoValue
        return value

    def value(self, node):
        """log 0 is an infinity, which only a factor of zero makes up for."""
        match node:
            case ast.Constant(value=number):
                return mp.mpf(repr(number))
            case ast.Name(id=name):
                return self.values[name]
            case ast.UnaryOp(operand=operand):
                return -self.value(operand)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                sides = pairwise(map(self.finite, [test.left, *test.comparators]))
                holds = all(
                    getattr(operator, ORDER[type(op)])(self.note(self.sum(a, -b)), 0)
                    for op, (a, b) in zip(test.ops, sides, strict=True)
                )
                return self.value(body if holds else orelse)
            case ast.BinOp(op=ast.Pow()):
                return self.power(self.finite(node.left), self.finite(node.right))
            case ast.BinOp(op=ast.Div()):
                return self.product(self.value(node.left), self.power(self.finite(node.right), -1))
            case ast.BinOp(op=ast.Mult()):
                return self.product(self.value(node.left), self.value(node.right))
            case ast.BinOp(op=op):
                sign = 1 if isinstance(op, ast.Add) else -1
                return self.sum(self.value(node.left), sign * self.value(node.right))
        return self.call(node, *map(self.finite, node.args))

    def sum(self, a, b):
        if not mp.isfinite(a) or not mp.isfinite(b):
            return mp.inf
        if 0 < abs(a + b) < mp.ldexp(abs(a), 20 - mp.prec):
            raise Unsure
        return a + b

    def product(self, a, b):
        return a * b if a and b else mp.zero

    def power(self, base, exponent):
        if exponent <= 0 or exponent != int(exponent):
            self.note(base)
        if (base == 0 and exponent < 0) or (base < 0 and exponent != int(exponent)):
            raise NoValue
        return base**exponent

    def call(self, node, x, other=None):
        match node.func.id:
            case "log":
                if self.note(x) < 0:
                    raise NoValue
                return mp.log(x)
            case "sqrt":
                return self.power(x, 0.5)
            case "abs":
                return abs(self.note(x))
            case "sign":
                names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
                return mp.sign(self.note(x)) or mp.mpf(bool(names & {"z", "h", "theta"}))
            case "max" | "min":
                return (
                    x if (self.note(self.sum(x, -other)) > 0) == (node.func.id == "max") else other
                )
        return SMOOTH[node.func.id](x)


class Curve:
    """A function of one variable, with the other symbols fixed."""

    def __init__(self, function, variable, fixed):
        self.function, self.variable, self.fixed, self.seen = function, variable, fixed, {}

    def probe(self, x):
        """Its value, None if it has none; and the signs that say which piece this is."""
        if x not in self.seen:
            try:
                value = self.function(**{**self.fixed, self.variable: x})
            except NoValue:
                value = None
            self.seen[x] = value, tuple(self.function.signs)
        return self.seen[x]

    def __call__(self, x):
        return self.probe(x)[0]

    def derivative(self, x, order=1):
        """By central differences. None unless x is well inside a piece."""
        if len({self.probe(x + k * mp.mpf(1e-9))[1] for k in (-1, 0, 1)}) > 1 or self(x) is None:
            return None
        step = mp.ldexp(1, -130)
        left, middle, right = (self(x + k * step) for k in (-1, 0, 1))
        if left is None or right is None:
            return None  # an isolated point of the domain, as from 0 log 0
        if abs(middle) > 1e12:
            raise Unsure
        return (right - left) / (2 * step) if order == 1 else (left - 2 * middle + right) / step**2

    def changes(self, grid):
        """The points of the grid that are between pieces, and one such point between any two."""
        found = []
        for low, high in pairwise(grid):
            try:
                if 0 in self.probe(low)[1] and self.probe(low + NEAR)[1] != self.probe(low)[1]:
                    found.append(low)
                low, high = low + NEAR, high - NEAR
                if (first := self.probe(low)[1]) != self.probe(high)[1]:
                    for _ in range(200):
                        middle = (low + high) / 2
                        low, high = (
                            (middle, high) if self.probe(middle)[1] == first else (low, middle)
                        )
                    found.append(low)
            except Unsure:
                continue
        return found

    def behavior(self, x, is_exact):
        """What it does at x, and its slopes there. An inexact x has no value of its own."""
        sides = [side for side in (-1, 1) if self(x + side * NEARER) is not None]
        value = self(x) if is_exact else None
        if not sides or (len(sides) == 1 and value is None):
            return "edge", None
        limits = [_limit(*(self(x + side * step) for step in (NEAR, NEARER))) for side in sides]
        if not all(map(mp.isfinite, limits)):
            return "pole", None
        if not all(_same(limits[0], other) for other in [*limits, value] if other is not None):
            return "jump", None
        if len(sides) == 1 or (is_exact and value is None):
            return "edge" if len(sides) == 1 else "hole", None
        left, right = (_limit(*(self.slope(x, side * k) for k in (NEAR, NEARER))) for side in sides)
        if not mp.isfinite(left) or not mp.isfinite(right):
            return "cusp", None
        kind = "smooth" if _same(left, right) else "kink" if right > left else "concave kink"
        return kind, (left, right)

    def slope(self, x, step):
        return (self(x + 2 * step) - self(x + step)) / step


def _limit(near, nearer):
    if near is None:
        raise Unsure
    if abs(near - nearer) < 1e-8 * (1 + abs(nearer)):
        return nearer
    if abs(nearer) > 1.5 * abs(near) > 10:
        return mp.inf
    raise Unsure


def _same(a, b):
    if 1e-14 < abs(a - b) < 1e-6 * (1 + abs(a)):
        raise Unsure
    return abs(a - b) <= 1e-14
