"""Sums and matrices, written out for a few rows and features so that they can be verified.

J is built from an unknown loss and an unknown penalty, and SymPy differentiates it entry by entry.
The number m stays a symbol, so that it is never mistaken for the 2 that it is here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import sympy as sp
from sympy import Expr
from sympy import ImmutableMatrix as Matrix

from symreg.model.model import Model
from symreg.model.ranges import Range
from symreg.model.symbols import Column, m, theta
from symreg.model.trees import substitute
from symreg.prover.scope import Scope
from symreg.steps.meaning import Frame, Indices

ROWS, FEATURES = 2, 2  # so X is not square, and a product in the wrong order has no value

# Stand-ins for a function and its two derivatives: ℓ at a row, and the penalty at a coefficient.
LOSS = tuple(Column(f"_loss{order}") for order in range(3))
PENALTY = tuple(Column(f"_penalty{order}") for order in range(3))
feature, direction = Column("_x"), Column("_direction")  # xⱼ⁽ⁱ⁾ and vⱼ
along = Column("_along")  # vᵀx⁽ⁱ⁾


def _copy(name: Expr, *indices: int) -> Expr:
    return type(name)(f"_{name.name}_{'_'.join(map(str, indices))}")


X = Matrix(ROWS, FEATURES + 1, lambda i, j: _copy(feature, i, j) if j else 1)
THETA = Matrix([_copy(theta, j) for j in range(FEATURES + 1)])
DIRECTION = Matrix([_copy(direction, j) for j in range(FEATURES + 1)])
SPARING = Matrix.diag(0, *[1] * FEATURES)  # D
SCORES, _ALONG = (
    [sp.Add(*(X[i, j] * vector[j] for j in range(FEATURES + 1))) for i in range(ROWS)]
    for vector in (THETA, DIRECTION)
)


class _Unknown(sp.Function):
    """_Unknown(x, f, f′, f″) is f at x."""

    def _eval_derivative(self, variable: Expr) -> Expr:
        x, _, *derivatives = self.args
        return x.diff(variable) * _Unknown(x, *derivatives)


@cache
def _derivatives(is_penalized: bool) -> tuple[Expr, Matrix, Matrix]:
    """J, its gradient and its Hessian, in the stand-ins."""
    losses = (_Unknown(z, *(_copy(f, i) for f in LOSS)) for i, z in enumerate(SCORES))
    penalties = (
        _Unknown(THETA[j], *(_copy(f, j) for f in PENALTY)) for j in range(1, FEATURES + 1)
    )
    objective = sp.Add(*losses) / m + (sp.Add(*penalties) if is_penalized else 0)
    gradient = [objective.diff(name) for name in THETA]
    hessian = [[slope.diff(name) for name in THETA] for slope in gradient]
    results = objective, Matrix(gradient), Matrix(hessian)
    named = {node: node.args[1] for result in results for node in result.atoms(_Unknown)}
    objective, gradient, hessian = (result.xreplace(named) for result in results)
    return objective, gradient, hessian


@dataclass(frozen=True, eq=False)
class Expansion(Frame):
    """Outside a sum, i and j stand for a typical row and a typical penalized coefficient."""

    model: Model

    @classmethod
    def of(cls, model: Model, scope: Scope) -> "Expansion":
        symbols, definitions = model.symbols, {}
        for i, score in enumerate(SCORES):
            own = {symbols.z: score, **{name: _copy(name, i) for name in symbols.columns}}
            definitions[_copy(symbols.z, i)] = score
            definitions |= {_copy(k, i): substitute(v, own) for k, v in scope.definitions.items()}
        return cls(replace(scope, definitions=definitions, domain=()), model)

    @cached_property
    def if_convex(self) -> "Expansion":
        """Where no curvature is negative."""
        names = [_copy(f[2], k) for f in (LOSS, PENALTY) for k in range(max(ROWS, FEATURES + 1))]
        return replace(
            self, scope=self.scope.given(dict.fromkeys(names, Range(0, includes_low=True)))
        )

    def entry(self, value: Expr, at: Indices) -> Expr:
        i, j = at.get("i", 0), at.get("j", 1)
        copies = {name: _copy(name, i) for name in (*self.model.symbols.all, *LOSS)}
        copies |= {name: _copy(name, j) for name in (theta, direction, *PENALTY)}
        return substitute(value, {**copies, feature: X[i, j], along: _ALONG[i]})

    def entries(self, index: str) -> range:
        return range(ROWS if index == "i" else FEATURES + 1)

    def summed(self, index: str) -> range:
        return range(ROWS) if index == "i" else range(1, FEATURES + 1)

    def vector(self, value: Expr, index: str = "i") -> Matrix:
        return Matrix([self.entry(value, {index: k}) for k in self.entries(index)])

    def diagonal(self, value: Expr, index: str = "i") -> Matrix:
        vector = self.vector(value, index)
        return Matrix(len(vector), len(vector), lambda j, k: vector[j] if j == k else 0)

    def derivative(self, order: int, known: Mapping[Expr, Expr], penalized: bool = True) -> Expr:
        """J, its gradient or its Hessian, with formulas for the stand-ins that are `known`."""
        values: dict[Expr, Expr] = {}
        for name, formula in known.items():
            index = "i" if name in LOSS else "j"
            values |= {_copy(name, k): self.entry(formula, {index: k}) for k in self.entries(index)}
        return _derivatives(penalized and self.model.penalty is not None)[order].xreplace(values)
