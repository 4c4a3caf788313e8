"""Lifts the branches of an expression to its top, so that each piece is smooth."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NEGATIVE, POSITIVE, ZERO, Condition
from symreg.model.symbols import variables_in, varies
from symreg.model.trees import nodes, rewrite, size, substitute
from symreg.prover import algebra
from symreg.prover.cases import Clause
from symreg.prover.fuel import Fuel
from symreg.prover.region import is_branch
from symreg.prover.scope import Scope
from symreg.prover.signs import Facts

MAX_PIECES = 64
MAX_WORK = 30_000  # nodes, over all the pieces


@lru_cache(maxsize=100)
def plain_facts(scope: Scope) -> Facts:
    return Facts(scope, {})


def plain_sign(expression: Expr, scope: Scope) -> int:
    """1 if the expression is plainly never negative, -1 if never positive, and otherwise 0."""
    signs = plain_facts(scope).signs(expression)
    return 0 if not signs else 1 if -1 not in signs else -1 if 1 not in signs else 0


@lru_cache(maxsize=500)
def lift(expression: Expr, scope: Scope, keep_absolute: bool = False) -> Expr:
    """Return nested Branch nodes that have no branch in their gaps or their leaves."""
    kept = (fn.Magnitude, fn.Sign) if keep_absolute else ()
    splits, work = Fuel(MAX_PIECES), Fuel(MAX_WORK)

    def visit(current: Expr) -> Expr:
        found = _first_branch(current, kept)
        if found is None:
            return current
        gap, inclusive, *_ = found.as_branch().args
        key = _primitive(gap, scope)
        splits.spend(1)
        work.spend(len(nodes(current)))
        signs, wanted = plain_facts(scope).signs(key), Condition.of_branch(key, inclusive).signs
        if not signs & wanted or signs <= wanted:
            return visit(_decide(current, key, inclusive, bool(signs & wanted), scope))
        sides = (_decide(current, key, inclusive, holds, scope) for holds in (True, False))
        return fn.Branch(key, inclusive, *map(visit, sides))

    return visit(expression)


def pieces(tree: Expr) -> Iterator[tuple[Clause, Expr]]:
    """Yield each leaf of a lifted expression, after the conditions that lead to it."""
    if not isinstance(tree, fn.Branch):
        yield (), tree
        return
    gap, inclusive, then, otherwise = tree.args
    test = Condition.of_branch(gap, inclusive)
    for condition, side in ((test, then), (test.negation, otherwise)):
        for conditions, leaf in pieces(side):
            yield (condition, *conditions), leaf


def map_pieces(function: Callable[[Expr], Expr], tree: Expr) -> Expr:
    if not isinstance(tree, fn.Branch):
        return function(tree)
    return fn.Branch(*tree.args[:2], *(map_pieces(function, side) for side in tree.args[2:]))


def by_label(expression: Expr, label: Expr) -> Expr:
    """Split on a label that is 0 or 1."""
    return fn.Branch(label, 0, *(substitute(expression, {label: value}) for value in (1, 0)))


def is_branched(expression: Expr, variable: Expr) -> bool:
    """Whether some condition in the expression depends on the variable."""
    return any(is_branch(n) and n.as_branch().args[0].has(variable) for n in nodes(expression))


def _first_branch(expression: Expr, kept: tuple[type, ...]) -> Expr | None:
    """The outermost branch, unless its own condition holds another."""
    for node in reversed(nodes(expression)):
        if is_branch(node) and not isinstance(node, kept):
            inner = _first_branch(node.as_branch().args[0], kept)
            return node if inner is None else inner
    return None


@lru_cache(maxsize=2_000)
def _primitive(gap: Expr, scope: Scope) -> Expr:
    """Drop the positive constants from a gap, so that one condition has one spelling."""
    if size(gap) > 60 or not varies(gap):
        return gap
    constant, varying = algebra.combine(gap).as_independent(*variables_in(gap), as_Add=False)
    signs = plain_facts(scope).signs(constant)
    if varying == 1 or signs not in (POSITIVE, NEGATIVE):
        return gap
    key = min(signs) * varying.as_content_primitive()[1]
    return key if size(key) < size(gap) + 3 * (constant not in (1, -1)) else gap


def _decide(expression: Expr, key: Expr, inclusive: Expr, holds: bool, scope: Scope) -> Expr:
    """Resolve every branch whose condition follows from whether `key` is positive."""
    test = Condition.of_branch(key, inclusive)
    signs = (test if holds else test.negation).signs

    def resolve(node: Expr) -> Expr:
        if not is_branch(node):
            return node
        gap, own_inclusive, then, otherwise = node.as_branch().args
        own = Condition.of_branch(_primitive(gap, scope), own_inclusive)
        own = own if own.value == key else own.mirrored
        if own.value != key:
            return node
        # Where the two sides meet there anyway, the boundary may join either.
        is_continuous = isinstance(node, fn.Magnitude | fn.Maximum | fn.Minimum)
        left = signs - ZERO if is_continuous else signs
        return then if left <= own.signs else node if left & own.signs else otherwise

    return rewrite(expression, resolve)
