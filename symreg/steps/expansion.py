"""Sums and matrices, written out for a few rows and features so that they can be verified.

J is built from an unknown loss and an unknown penalty, and SymPy differentiates it entry by entry.
The number m stays a symbol, so that it is never mistaken for the 2 that it is here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr
from sympy import ImmutableMatrix as Matrix

from symreg.model.model import Model
from symreg.model.ranges import Range
from symreg.model.symbols import Column, Variable, m, theta
from symreg.model.trees import substitute
from symreg.prover.scope import Scope
from symreg.steps.meaning import Frame, Indices

ROWS, FEATURES = 2, 2  # so X is not square, and a product in the wrong order has no value


def copy_of(name: Expr, *indices: int) -> Expr:
    return type(name)(f"_{name.name}_{'_'.join(map(str, indices))}")


def _differentiated(stand_in: Expr, *arguments: int) -> Expr:
    name, _, earlier = stand_in.name.partition("/")
    return Column(f"{name}/{''.join(sorted([*earlier, *map(str, arguments)]))}")


def loss_in(*scores: int) -> Expr:
    """A stand-in for a row's loss, differentiated in these scores."""
    return _differentiated(Column("_loss"), *scores)


@dataclass(frozen=True)
class Block:
    """The coefficients of one score. An estimated parameter has only an intercept."""

    number: int
    has_features: bool = True

    @cached_property
    def feature(self) -> Expr:
        return Column(f"_x{self.number or ''}")

    @cached_property
    def coefficient(self) -> Expr:
        return Variable(f"_beta{self.number}") if self.number else theta

    @cached_property
    def penalty(self) -> tuple[Expr, ...]:
        """Stand-ins for the penalty at a coefficient, and for its two derivatives."""
        name = Column(f"_penalty{self.number}")
        return tuple(_differentiated(name, *[0] * order) for order in range(3))

    @cached_property
    def vector(self) -> Matrix:
        return Matrix(
            [copy_of(self.coefficient, j) for j in range(1 + FEATURES * self.has_features)]
        )

    @cached_property
    def design(self) -> Matrix:
        return Matrix(ROWS, len(self.vector), lambda i, j: copy_of(self.feature, i, j) if j else 1)

    def times(self, vector: Matrix) -> list[Expr]:
        return [
            sp.Add(*(x * v for x, v in zip(row, vector, strict=True)))
            for row in self.design.tolist()
        ]


def blocks_of(model: Model) -> tuple[Block, ...]:
    return MAIN, *(Block(k, link.parameter.is_by_row) for k, link in enumerate(model.links, 1))


MAIN = Block(0)  # θ, whose score is z
LOSS, PENALTY = tuple(loss_in(*[0] * order) for order in range(3)), MAIN.penalty
feature, direction = MAIN.feature, Column("_direction")  # xⱼ⁽ⁱ⁾ and vⱼ
along = Column("_along")  # vᵀx⁽ⁱ⁾
X, THETA = MAIN.design, MAIN.vector
DIRECTION = Matrix([copy_of(direction, j) for j in range(FEATURES + 1)])
SPARING = Matrix.diag(0, *[1] * FEATURES)  # D
SCORES, _ALONG = MAIN.times(THETA), MAIN.times(DIRECTION)


class _Unknown(sp.Function):
    """_Unknown(f, index, *arguments) is the function that f stands in for, at the arguments."""

    def _eval_derivative(self, variable: Expr) -> Expr:
        name, index, *arguments = self.args
        slopes = ((k, x.diff(variable)) for k, x in enumerate(arguments))
        return sp.Add(
            *(s * _Unknown(_differentiated(name, k), index, *arguments) for k, s in slopes if s)
        )


@cache
def _derivative(blocks: tuple[Block, ...], is_penalized: bool, scores: tuple[int, ...]) -> Expr:
    """J, a part of its gradient or a block of its Hessian, in unknown functions."""
    if scores:
        *earlier, last = scores
        inner, names = _derivative(blocks, is_penalized, tuple(earlier)), blocks[last].vector
        if not earlier:
            return Matrix([inner.diff(name) for name in names])
        return Matrix([[slope.diff(name) for name in names] for slope in inner])
    rows = zip(*(block.times(block.vector) for block in blocks), strict=True)
    losses = (_Unknown(loss_in(), i, *row) for i, row in enumerate(rows))
    penalties = (
        _Unknown(block.penalty[0], j, block.vector[j])
        for block in blocks * is_penalized
        for j in range(1, len(block.vector))
    )
    return sp.Add(*losses) / m + sp.Add(*penalties)


@dataclass(frozen=True, eq=False)
class Expansion(Frame):
    """Outside a sum, i and j stand for a typical row and a typical penalized coefficient."""

    model: Model

    @classmethod
    def of(cls, model: Model, scope: Scope) -> Expansion:
        symbols, definitions = model.symbols, {}
        for i, score in enumerate(SCORES):
            own = {symbols.z: score, **{name: copy_of(name, i) for name in symbols.columns}}
            definitions[copy_of(symbols.z, i)] = score
            definitions |= {copy_of(k, i): substitute(v, own) for k, v in scope.definitions.items()}
        return cls(replace(scope, definitions=definitions, domain=()), model)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return blocks_of(self.model)

    @cached_property
    def _losses(self) -> list[Expr]:
        scores = range(len(self.blocks))
        return [
            loss_in(*s) for order in range(3) for s in combinations_with_replacement(scores, order)
        ]

    @cached_property
    def if_convex(self) -> Expansion:
        """Where no curvature is negative."""
        names = [copy_of(f[2], k) for f in (LOSS, PENALTY) for k in range(max(ROWS, FEATURES + 1))]
        return replace(
            self, scope=self.scope.given(dict.fromkeys(names, Range(0, includes_low=True)))
        )

    def entry(self, value: Expr, at: Indices) -> Expr:
        i, j = at.get("i", 0), at.get("j", 1)
        copies = {name: copy_of(name, i) for name in (*self.model.symbols.all, *self._losses)}
        for block in (block for block in self.blocks if block.has_features):
            copies |= {name: copy_of(name, j) for name in (block.coefficient, *block.penalty)}
            copies[block.feature] = block.design[i, j]
        return substitute(value, {**copies, direction: DIRECTION[j], along: _ALONG[i]})

    def entries(self, index: str) -> range:
        return range(ROWS if index == "i" else FEATURES + 1)

    def summed(self, index: str) -> range:
        return range(ROWS) if index == "i" else range(1, FEATURES + 1)

    def vector(self, value: Expr, index: str = "i") -> Matrix:
        return Matrix([self.entry(value, {index: k}) for k in self.entries(index)])

    def diagonal(self, value: Expr, index: str = "i") -> Matrix:
        vector = self.vector(value, index)
        return Matrix(len(vector), len(vector), lambda j, k: vector[j] if j == k else 0)

    def derivative(
        self, scores: tuple[int, ...], known: Mapping[Expr, Expr], penalized: bool = True
    ) -> Expr:
        """Of J, in the coefficients of these scores, with formulas for the `known` stand-ins."""
        result = _derivative(self.blocks, penalized and self.model.penalty is not None, scores)
        values = {}
        for node in result.atoms(_Unknown):
            name, index, *_ = node.args
            at = {"i" if name in self._losses else "j": int(index)}
            values[node] = self.entry(known.get(name, name), at)
        return result.xreplace(values)
