"""Sums over rows, written out for one row of each of four classes so that they can be verified.

J is built from an unknown loss of a row's two ends, and SymPy differentiates it.
"""

from dataclasses import dataclass
from functools import cache

import sympy as sp
from sympy import Expr
from sympy import ImmutableMatrix as Matrix

from symreg.model.symbols import Column, Variable, m, theta
from symreg.steps.expansion import PENALTY, feature
from symreg.steps.meaning import Frame, Indices

CLASSES, FEATURES, TYPICAL = 4, 2, 1  # the typical cut is the middle one

CUTS = tuple(Variable(f"_cut_{k}") for k in range(CLASSES - 1))
THETA = Matrix([Variable(f"_coefficient_{j}") for j in range(FEATURES)])
X = Matrix(CLASSES, FEATURES, lambda i, j: Column(f"_feature_{i}_{j}"))
IS_BELOW, IS_ABOVE = Column("_is_below"), Column("_is_above")  # the row's class, beside the cut


def loss_in(ends: str) -> Expr:
    """A stand-in for a row's loss, differentiated in z or in the ends a and b."""
    return Column(f"_loss/{''.join(sorted(ends))}")


class _Loss(sp.Function):
    """_Loss(stand-in, row, a, b). An end that the row's class lacks is a constant."""

    def _eval_derivative(self, variable: Expr) -> Expr:
        name, row, *ends = self.args
        taken = name.name.partition("/")[2]
        slopes = zip("ab", (end.diff(variable) for end in ends), strict=True)
        return sp.Add(*(s * _Loss(loss_in(taken + end), row, *ends) for end, s in slopes))


def _of_row(ends: str, row: int) -> Expr:
    if "z" in ends:  # raising z lowers both ends
        return -sp.Add(*(_of_row(ends.replace("z", end, 1), row) for end in "ab"))
    is_absent = ("a" in ends and row == 0) or ("b" in ends and row == CLASSES - 1)
    return sp.S.Zero if is_absent else Column(f"{loss_in(ends).name}_{row}")


@cache
def mean_loss(*variables: Expr) -> Expr:
    """Or its derivative in these."""
    scores = X * THETA
    ends = [(0, *(cut - z for cut in CUTS), 0)[i : i + 2] for i, z in enumerate(scores)]
    total = sp.Add(*(_Loss(loss_in(""), i, *pair) for i, pair in enumerate(ends))) / m
    for variable in variables:
        total = total.diff(variable)
    nodes = ((node, *node.args[:2]) for node in total.atoms(_Loss))
    return total.xreplace({n: _of_row(name.name.partition("/")[2], i) for n, name, i in nodes})


@dataclass(frozen=True, eq=False)
class OrderedExpansion(Frame):
    """Outside a sum, j and k stand for a typical coefficient and a typical cut."""

    def entry(self, value: Expr, at: Indices) -> Expr:
        i, j = at.get("i", 0), at.get("j", 0)
        copies: dict[Expr, Expr] = {name: Column(f"{name.name}_{j}") for name in PENALTY}
        copies |= {IS_BELOW: sp.S(int(i == TYPICAL)), IS_ABOVE: sp.S(int(i == TYPICAL + 1))}
        copies |= {theta: THETA[j], feature: X[i, j]}
        orders = ("", *"abz", "aa", "ab", "bb", "az", "bz", "zz")
        return value.xreplace(copies | {loss_in(ends): _of_row(ends, i) for ends in orders})

    def entries(self, index: str) -> range:
        return range(CLASSES if index == "i" else FEATURES)

    def summed(self, index: str) -> range:
        return self.entries(index)

    def vector(self, value: Expr, index: str) -> Matrix:
        return Matrix([self.entry(value, {index: k}) for k in self.entries(index)])

    def diagonal(self, value: Expr, index: str) -> Matrix:
        return Matrix(sp.diag(*self.vector(value, index)))
