"""The value of a printed term."""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.model.conditions import Condition
from symreg.prover import proof
from symreg.prover.cases import Clause
from symreg.prover.proof import Outcome
from symreg.prover.scope import Scope
from symreg.steps.terms import (
    Differentiated,
    Formula,
    Minus,
    Name,
    Number,
    Partial,
    Plus,
    Sum,
    Term,
    Times,
    Transposed,
)

Indices = dict[str, int]


class NoValue(Exception):
    """The term is mere notation."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Gives terms about one row, or one coefficient, their values."""

    scope: Scope

    def value(self, term: Term, at: Indices | None = None) -> Expr:
        """A scalar or a matrix. Raises SymPy's ShapeError if shapes do not fit."""
        at = at or {}
        match term:
            case Formula(over=index) if index:
                entries = (self.entry(term.value, {**at, index: k}) for k in self.entries(index))
                return sp.ImmutableMatrix(list(entries))
            case Formula() | Number() | Partial() | Name() if term.value is not None:
                return term.value if term.value.is_Matrix else self.entry(term.value, at)
            case Differentiated(term=inner, variable=variable):
                return derivative(self.value(inner, at), variable.value)
            case Transposed(term=inner):
                if not (value := self.value(inner, at)).is_Matrix:
                    raise sp.ShapeError
                return value.T
            case Minus(term=inner):
                return -self.value(inner, at)
            case Plus(terms=terms):
                values = [self.value(part, at) for part in terms]
                if len({value.is_Matrix for value in values}) > 1:
                    raise sp.ShapeError
                return reduce(add, values)
            case Times(factors=factors):
                product = reduce(mul, (self.value(part, at) for part in factors))
                return product[0] if product.is_Matrix and product.shape == (1, 1) else product
            case Sum(body=body, index=index):
                return sp.Add(*(self.value(body, {**at, index: k}) for k in self.summed(index)))
        raise NoValue

    def equal(self, left: Expr, right: Expr, given: Clause) -> Outcome:
        return proof.equal(left, right, self.scope, given)

    def true(self, claim: Condition, given: Clause) -> Outcome:
        return proof.true(claim, self.scope, given)

    def entry(self, value: Expr, at: Indices) -> Expr:
        return value

    def entries(self, index: str) -> range:
        raise NoValue

    def summed(self, index: str) -> range:
        raise NoValue
