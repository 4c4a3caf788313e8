"""The part of a loss's domain that the data alone can break."""

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.conditions import Condition
from symreg.model.symbols import symbols_in


def impossible_rows(row: RowCalculus) -> Expr:
    """1 where no score can give a row a loss, and otherwise 0."""
    fitted = {*row.symbols.variables, *(link.symbol for link in row.model.links)}
    result = sp.S.Zero
    for restriction in row.scope.domain:
        names = frozenset().union(*map(symbols_in, restriction.values))
        if names.isdisjoint(fitted) and not names.isdisjoint(row.symbols.columns):
            broken = sp.S.One
            for condition in reversed(restriction.violation):
                broken = _if(condition, broken)
            result = fn.Maximum(result, broken) if result != 0 else broken
    return result


def _if(condition: Condition, then: Expr) -> Expr:
    below, at, above = (then if sign in condition.signs else sp.S.Zero for sign in (-1, 0, 1))
    return fn.Branch(condition.value, 0, above, fn.Branch(condition.value, 1, at, below))
