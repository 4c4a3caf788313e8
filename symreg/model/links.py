"""Links: each gives a parameter that a fit finds a score of its own, free of bounds."""

import math
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.model.functions import Sigmoid
from symreg.model.parameter import Parameter
from symreg.model.symbols import Variable, symbol_of


@dataclass(frozen=True)
class Link:
    parameter: Parameter
    name: str  # identity, log or logit
    score: Variable
    value: Expr  # the parameter, in its score
    inverse: Expr  # the score, in the parameter
    slope: Expr  # of the value, in the parameter

    @classmethod
    def of(cls, parameter: Parameter) -> Link:
        p, score = symbol_of(parameter), Variable(f"_score_{parameter.name}")
        ends = parameter.range.low, parameter.range.high
        low, high = (sp.Rational(repr(end)) if math.isfinite(end) else None for end in ends)
        if low is not None and high is not None:
            value, odds = low + (high - low) * Sigmoid(score), (p - low) / (high - p)
            slope = sp.Mul(1 / (high - low), p - low, high - p)
            return cls(parameter, "logit", score, value, sp.log(odds), slope)
        if low is not None:
            return cls(parameter, "log", score, low + sp.exp(score), sp.log(p - low), p - low)
        if high is not None:
            return cls(parameter, "log", score, high - sp.exp(score), sp.log(high - p), p - high)
        return cls(parameter, "identity", score, score, p, sp.S.One)

    @property
    def symbol(self) -> Expr:
        return symbol_of(self.parameter)
