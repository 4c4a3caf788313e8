"""The symbols of formulas. A symbol's class gives its role, so no stage has to know its name."""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.model.parameter import Parameter


class _Role(sp.Symbol):
    def __new__(cls, name: str) -> _Role:
        return super().__new__(cls, name, real=True)

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, bool]]:
        return (self.name,), {}

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return sp.Symbol.class_key()  # so that all symbols sort together, by name


class Variable(_Role):
    """What a fit moves: a score, a coefficient, or something that follows from them."""


class Column(_Role):
    """It has one value a row: data, or a parameter that varies."""


def constant(name: str) -> sp.Symbol:
    """The same for every row, as a parameter is. No parameter's name starts with an underscore."""
    return sp.Symbol(name, real=True)


def symbol_of(parameter: Parameter) -> sp.Symbol:
    """It is held, like any constant, while a derivative is taken in the score."""
    return Column(parameter.name) if parameter.is_by_row else constant(parameter.name)


# What a penalty is written in.
theta, lam, m = Variable("theta"), constant("lam"), constant("m")


@dataclass(frozen=True)
class RowSymbols:
    """What one row's loss is written in, besides the parameters."""

    scores: tuple[Variable, ...]
    columns: tuple[Column, ...]  # the label comes first
    h: Variable
    residual: Variable

    @property
    def z(self) -> Variable:
        """The score that the hypothesis takes."""
        return self.scores[0]

    @property
    def y(self) -> Column:
        return self.columns[0]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return *self.scores, self.h, self.residual

    @property
    def all(self) -> tuple[sp.Symbol, ...]:
        return *self.variables, *self.columns


@lru_cache(maxsize=20_000)
def symbols_in(expression: Expr) -> frozenset[Expr]:
    """SymPy's `free_symbols`, which walks the whole tree each time, with a memory."""
    if expression.is_Symbol:
        return frozenset({expression})
    return frozenset().union(*map(symbols_in, expression.args))


def varies(expression: Expr) -> bool:
    return any(isinstance(name, Variable) for name in symbols_in(expression))


def by_role(*expressions: Expr) -> list[Expr]:
    """The symbols of the expressions: variables, then columns, then constants."""
    names = frozenset().union(*map(symbols_in, expressions))
    return sorted(
        names, key=lambda s: (not isinstance(s, Variable), not isinstance(s, Column), s.name)
    )


def variables_in(expression: Expr) -> list[Expr]:
    return [name for name in by_role(expression) if isinstance(name, Variable)]
