"""What kernels do at the edge of a loss's domain, and beyond it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.joints import KINKS, Kind
from symreg.calculus.shape import Shape
from symreg.model import functions as fn
from symreg.model.conditions import NEGATIVE, NONZERO, POSITIVE, ZERO, Condition, Restriction
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbols_in, varies
from symreg.model.trees import nodes, rewrite
from symreg.prover.fuel import OutOfReach, attempt
from symreg.prover.limits import Approach
from symreg.prover.region import Region, Undecided
from symreg.prover.roots import roots
from symreg.prover.scope import Scope


def with_zero_logs(
    form: Expr, order: int, function: Expr, variable: Expr, scope: Scope, free: Sequence[Expr] = ()
) -> Expr:
    """A form of the function or a derivative, with a case of its own for each 0·log 0.

    A factor that holds a `free` parameter gets none, since the term has a slope in that.
    """
    for factor, argument in dict.fromkeys(_excuses(function, scope)):
        if factor.has(*free) or (order and (varies(factor) or not varies(argument))):
            continue

        def drop(node: Expr, factor: Expr = factor) -> Expr:
            return sp.S.Zero if node.is_Mul and factor in node.args and node.has(sp.log) else node

        rest = rewrite(function, drop)
        for _ in range(order):
            rest = derivative(rest, variable)
        form = fn.if_zero(factor, rest, form)
    return form


def _excuses(function: Expr, scope: Scope) -> Iterator[tuple[Expr, Expr]]:
    """Each factor that may be zero, with the argument of a logarithm beside it that may be too."""
    region = Region(scope)

    def may_vanish(value: Expr) -> bool:
        return 0 in attempt(lambda: region.signs(value), ZERO)

    for product in (node for node in nodes(function) if node.is_Mul):
        for logarithm in (node for node in nodes(product) if isinstance(node, sp.log)):
            argument = logarithm.args[0]
            for factor in product.args if may_vanish(argument) else ():
                if not factor.has(sp.log) and may_vanish(factor):
                    yield factor, argument


def with_limits(form: Expr, exact: Expr, shape: Shape, is_lost: Callable[[Expr], bool]) -> Expr:
    """A derivative's form, with its limit from the right at each joint where it is 0/0."""
    for place in dict.fromkeys(j.place for j in shape.joints if j.may_be(Kind.SMOOTH, *KINKS)):
        if is_lost(place):
            with suppress(OutOfReach, Undecided, Undefined):
                limit = Approach(shape.variable, place, 1, shape.region()).limit(exact)
                form = fn.if_zero(shape.variable - place, limit, form)
    return form


def infinite_outside(loss: Expr, score: Expr, scope: Scope) -> Expr:
    """The loss, made infinite beyond each bound that its domain puts on the score.

    A formula may well have a value there, as log-binomial's has for a label of 1. A restriction
    with no known edge is left to the formula: rounding in its value could shut out good scores.
    """
    bounds = list(_score_bounds(score, scope))
    always = {each.must.value for each in bounds if not each.when}
    for bound in bounds:
        if not bound.when or bound.must.value not in always:
            beyond = Condition(bound.must.value, NEGATIVE if 1 in bound.must.signs else POSITIVE)
            inside, loss = loss, sp.oo
            for condition in (beyond, *bound.when):
                loss = _if(condition, loss, inside)
    return loss


def edge_places(score: Expr, scope: Scope) -> list[Expr]:
    """The scores at which the domain may end. Which of them does can differ from row to row."""
    bounds = _score_bounds(score, scope)
    return list(dict.fromkeys(place for places in bounds.values() for place in places))


def _score_bounds(score: Expr, scope: Scope) -> dict[Restriction, list[Expr]]:
    one_sided = (
        each
        for each in scope.domain
        if score in symbols_in(each.must.value)
        and len(each.must.signs - ZERO) == 1
        and not any(varies(condition.value) for condition in each.when)
    )
    return {each: places for each in one_sided if (places := roots(each.must.value, score, scope))}


def _if(condition: Condition, then: Expr, otherwise: Expr) -> Expr:
    if condition.signs in (ZERO, NONZERO):
        sides = (then, otherwise) if condition.signs == ZERO else (otherwise, then)
        return fn.if_zero(condition.value, *sides)
    gap = condition.value if 1 in condition.signs else -condition.value
    return fn.Branch(gap, int(0 in condition.signs), then, otherwise)
