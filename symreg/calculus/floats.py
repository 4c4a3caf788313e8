"""Formulas as plain functions of one float: far quicker than intervals, but with no guarantee."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import symbols_in
from symreg.prover.intervals import value_at

Function = Callable[[float], float]


def exp(x: float) -> float:
    return math.inf if x > 709 else math.exp(x)


def _log(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf if x == 0 else math.nan


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return -math.inf if base < 0 and exponent % 2 else math.inf
    except ValueError:
        return math.inf if base == 0 else math.nan


def _times(a: float, b: float) -> float:
    return a and b and a * b  # as 0·log 0 = 0


_FUNCTIONS: dict[type, Function] = {
    sp.exp: exp,
    sp.log: _log,
    sp.atan: math.atan,
    fn.Erfc: math.erfc,
    fn.LogGamma: lambda x: math.nan if not x > 0 else math.lgamma(x) if x < 1e300 else math.inf,
    fn.Magnitude: abs,
    fn.Tanh: math.tanh,
}


class Floats:
    """Expressions as functions of `variable`, with every other symbol at a point."""

    def __init__(self, variable: Expr, point: Mapping[Expr, float]) -> None:
        self.variable, self.point = variable, point
        self.known: dict[Expr, Function] = {variable: float}

    def __call__(self, node: Expr) -> Function:
        if node not in self.known:
            function = self._build(node)
            if self.variable not in symbols_in(node):
                value = function(0.0)
                function = lambda _: value  # noqa: E731
            self.known[node] = function
        return self.known[node]

    def _build(self, node: Expr) -> Function:
        if not node.args:
            return lambda _: self.point[node] if node.is_Symbol else _number(node)
        if node.is_Add or node.is_Mul:
            held, moving = sp.sift(node.args, lambda a: self.variable not in symbols_in(a), True)
            operation = operator.add if node.is_Add else _times
            fixed = reduce(operation, (self(part)(0.0) for part in held), float(node.is_Mul))
            if not moving:
                return lambda _: fixed
            rest = reduce(partial(_combined, operation), map(self, moving))
            return (lambda x: operation(fixed, rest(x))) if held else rest
        if node.is_Pow:
            return _combined(_power, *map(self, node.args))
        if outer := _FUNCTIONS.get(node.func):
            inner = self(node.args[0])
            return lambda x: outer(inner(x))
        if isinstance(node, fn.Defined):
            return self(node.definition())
        if isinstance(node, fn.Branch | fn.Branching):
            branch = node.as_branch()
            holds, (then, otherwise) = self.test(branch), map(self, branch.args[2:])
            return lambda x: then(x) if holds(x) else otherwise(x)
        argument, call = self(node.args[0]), node.func(self.variable)
        return lambda x: value_at(call, {self.variable: argument(x)})

    def test(self, branch: Expr) -> Callable[[float], bool]:
        gap = self(branch.args[0])
        return (lambda x: gap(x) >= 0) if branch.args[1] else (lambda x: gap(x) > 0)


def _number(atom: Expr) -> float:
    return -math.inf if atom is sp.zoo else float(atom)


def _combined(operation: Callable[[float, float], float], a: Function, b: Function) -> Function:
    return lambda x: operation(a(x), b(x))
