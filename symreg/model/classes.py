"""Formulas over classes. There z, h and y each stand for one entry of a vector."""

from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.model.symbols import Column, Variable, constant

K = constant("K")  # the number of classes
ENTRIES = frozenset({Variable("z"), Variable("h"), Column("y")})


class ClassSum(sp.Function):
    """The sum over the classes. Inside it, z, h and y are the entries of the class being added."""

    is_real = True

    @classmethod
    def eval(cls, term: Expr) -> Expr | None:
        return None if is_entrywise(term) else K * term

    def _eval_derivative(self, parameter: Expr) -> Expr:
        if parameter in ENTRIES:
            raise TypeError("a sum over classes has a gradient, and no derivative in one entry")
        return ClassSum(self.args[0].diff(parameter))


@lru_cache(maxsize=20_000)
def is_entrywise(expression: Expr) -> bool:
    """Whether it has an entry for each class, and is not one number a row."""
    is_open = not isinstance(expression, ClassSum) and any(map(is_entrywise, expression.args))
    return is_open or expression in ENTRIES


def outer_sums(expression: Expr) -> list[Expr]:
    """The sums that are not inside another."""
    if isinstance(expression, ClassSum):
        return [expression]
    return list(dict.fromkeys(each for part in expression.args for each in outer_sums(part)))


CLASS_CALLS = {
    "sum": ClassSum,
    "softmax": lambda scores: sp.exp(scores) / ClassSum(sp.exp(scores)),
    "logsumexp": lambda scores: sp.log(ClassSum(sp.exp(scores))),
}
