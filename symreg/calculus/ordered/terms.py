"""The loss of a class and its derivatives, for any distribution function g.

A row's class runs from a = (the cut below) − z to b = (the cut above) − z. What a function does at
each end is a symbol here, and a rule gives each symbol's derivative in terms of the next.
"""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise

import sympy as sp
from sympy import Expr

from symreg.model.symbols import Variable

Rules = Mapping[Expr, Expr]


def _with_derivatives(stem: str) -> tuple[Expr, ...]:
    return tuple(Variable(stem + ending) for ending in ("", "_slope", "_curvature"))


LOWER, UPPER = _with_derivatives("lower"), _with_derivatives("upper")  # g, at a and at b
# Minus the log of the tail that holds the class: at the end that is near the median, at the far
# end, and the second less the first.
NEAR, FAR, GAP = map(_with_derivatives, ("near", "far", "gap"))
ODDS = Variable("odds")  # the probability beyond the far end, over that of the class


def along(expression: Expr, rules: Rules) -> Expr:
    """The chain rule."""
    return sp.Add(*(expression.diff(name) * slope for name, slope in rules.items()))


def moving(values: tuple[Expr, ...], rate: int = 1) -> dict[Expr, Expr]:
    """The rules for a function whose argument moves at this rate."""
    return {value: rate * slope for value, slope in pairwise(values)}


def _derivatives(slopes: Mapping[str, Expr], rules: Mapping[str, Rules]) -> dict[str, Expr]:
    """The slopes, and then the upper triangle of the curvatures."""
    names = list(rules)
    return {f"in_{name}": slopes[name] for name in names} | {
        f"in_{first}_{second}": along(slopes[second], rules[first])
        for k, first in enumerate(names)
        for second in names[k:]
    }


@cache
def direct_terms() -> dict[str, Expr]:
    """In the two ends, from g itself."""
    loss, rules = -sp.log(UPPER[0] - LOWER[0]), {"lower": moving(LOWER), "upper": moving(UPPER)}
    slopes = {name: along(loss, each) for name, each in rules.items()}
    return {"loss": loss, **_derivatives(slopes, rules)}


@cache
def odds_of_gap() -> Expr:
    beyond, tail = sp.exp(-NEAR[0] - GAP[0]), sp.exp(-NEAR[0])
    return sp.cancel(sp.expand(beyond) / sp.expand(tail - beyond))


@cache
def tail_terms() -> dict[str, Expr]:
    """In z and the two ends. The class has 1/(1 + odds) of its tail, so nothing underflows."""
    undone = {GAP[0]: sp.log(1 + 1 / ODDS)}
    rate = sp.factor(odds_of_gap().diff(GAP[0]).subs(undone))  # of the odds, in the gap
    rules = {
        "z": moving(NEAR, -1) | moving(FAR, -1) | moving(GAP, -1),
        "near": moving(NEAR) | {GAP[0]: -NEAR[1]},
        "far": moving(FAR) | {GAP[0]: FAR[1]},
    }
    rules = {name: each | {ODDS: rate * each[GAP[0]]} for name, each in rules.items()}
    loss = NEAR[0] + sp.log(1 + ODDS)
    slopes = {name: sp.factor(along(loss, each)) for name, each in rules.items()}
    return {"loss": loss, **_derivatives(slopes, rules)}
