"""Lifts the branches of an expression to its top, so that each piece is smooth."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from sympy import Expr

from symreg.calculus import algebra
from symreg.calculus.scope import Scope
from symreg.calculus.work import TooMuchWork
from symreg.model import functions as fn

MAX_PIECES = 64
VARIABLES = (fn.z, fn.h, fn.residual, fn.theta)

Condition = tuple[Expr, bool]  # a gap, and whether it may be zero as well as positive


@lru_cache(maxsize=500)
def lift(expression: Expr, scope: Scope, keep_absolute: bool = False) -> Expr:
    """Return nested Branch nodes that have no branch in their gaps or their leaves."""
    kept = (fn.Magnitude, fn.Sign) if keep_absolute else ()
    splits = 0

    def visit(current: Expr) -> Expr:
        nonlocal splits
        found = _first_branch(current, kept)
        if found is None:
            return current
        gap, inclusive, *_ = found.as_branch().args
        key = _primitive(gap, scope)
        if splits == MAX_PIECES:
            raise TooMuchWork
        splits += 1
        sides = (_decide(current, key, inclusive, holds, scope) for holds in (True, False))
        return fn.Branch(key, inclusive, *map(visit, sides))

    return visit(expression)


def pieces(tree: Expr) -> Iterator[tuple[tuple[Condition, ...], Expr]]:
    """Yield each leaf of a lifted expression, after the conditions that lead to it."""
    if not isinstance(tree, fn.Branch):
        yield (), tree
        return
    gap, inclusive, then, otherwise = tree.args
    for condition, side in (((gap, bool(inclusive)), then), ((-gap, not inclusive), otherwise)):
        for conditions, leaf in pieces(side):
            yield (condition, *conditions), leaf


def map_pieces(function: Callable[[Expr], Expr], tree: Expr) -> Expr:
    if not isinstance(tree, fn.Branch):
        return function(tree)
    return fn.Branch(*tree.args[:2], *(map_pieces(function, side) for side in tree.args[2:]))


def by_label(expression: Expr) -> Expr:
    """Split on a label that is 0 or 1."""
    return fn.Branch(fn.y, 0, *(fn.substitute(expression, {fn.y: label}) for label in (1, 0)))


def _first_branch(expression: Expr, kept: tuple[type, ...]) -> Expr | None:
    """The outermost branch, unless its own condition holds another."""
    for node in reversed(fn.nodes(expression)):
        if is_branch(node) and not isinstance(node, kept):
            inner = _first_branch(node.as_branch().args[0], kept)
            return node if inner is None else inner
    return None


@lru_cache(maxsize=2_000)
def _primitive(gap: Expr, scope: Scope) -> Expr:
    """Drop the positive constants from a gap, so that one condition has one spelling."""
    if algebra.size(gap) > 60 or not gap.has(*VARIABLES):
        return gap
    constant, varying = algebra.combine(gap).as_independent(*VARIABLES, as_Add=False)
    names = constant.free_symbols
    may_vanish = any(name not in scope.ranges or _closed(scope, name) for name in names)
    if varying == 1 or constant in (1, -1) or may_vanish or not scope.plain_sign(constant):
        return gap
    key = scope.plain_sign(constant) * varying.as_content_primitive()[1]
    return key if algebra.size(key) <= algebra.size(gap) + 2 else gap


def _closed(scope: Scope, name: Expr) -> bool:
    return scope.ranges[name].includes_low or scope.ranges[name].includes_high


def _decide(expression: Expr, key: Expr, inclusive: Expr, holds: bool, scope: Scope) -> Expr:
    """Resolve every branch whose condition follows from whether `key` is positive."""
    # A boundary in z is a single point, so it joins one side. One in y is a case of its own.
    sharp = not key.has(*VARIABLES)
    excludes_zero = bool(inclusive) != holds

    def resolve(node: Expr) -> Expr:
        if not is_branch(node):
            return fn.own_absolute(node)
        branch = node.as_branch()
        if not isinstance(branch, fn.Branch):
            return branch
        gap, own_inclusive, then, otherwise = branch.args
        own = _primitive(gap, scope)
        if own != key and own != -key:
            return node
        outcome = holds == (own == key)
        if sharp and not excludes_zero and bool(own_inclusive) != outcome:
            return node
        return then if outcome else otherwise

    return fn.rewrite(expression, resolve)


def is_branch(node: Expr) -> bool:
    return isinstance(node, fn.Branch | fn.Branching)


def is_branched(expression: Expr, variable: Expr) -> bool:
    """Whether some condition in the expression depends on the variable."""
    branches = expression.atoms(fn.Branch, fn.Branching)
    return any(node.as_branch().args[0].has(variable) for node in branches)
