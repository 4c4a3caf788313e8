"""What a model says of its symbols."""

import math

import sympy as sp
from sympy import Expr

from symreg.model.conditions import Signs
from symreg.model.model import Model
from symreg.model.ranges import Range
from symreg.model.symbols import lam, m, symbol_of, theta
from symreg.prover.fuel import attempt
from symreg.prover.region import Region
from symreg.prover.scope import SCORES, Scope, samples_around


def scope_of(model: Model) -> Scope:
    """With no domain yet. A penalty's facts are for λ > 0, since at 0 there is no penalty."""
    symbols, labels = model.symbols, model.labels
    parameters = {symbol_of(p): p for p in model.spec.parameters}
    ranges = {symbols.y: labels.range, lam: Range(0), m: Range(0)}
    ranges |= {name: p.range for name, p in parameters.items()}
    samples = {symbols.y: labels.samples[:5], lam: (1.0, 0.3), m: (7.0,)}
    samples |= dict.fromkeys((symbols.z, symbols.residual, theta), SCORES)
    samples |= {name: samples_around(p.default, p.range) for name, p in parameters.items()}
    definitions = {symbols.h: model.hypothesis, symbols.residual: symbols.z - symbols.y}
    samples |= {name: p.values.samples[:4] for name, p in parameters.items() if p.whole}
    domains = {symbols.y: labels} | {name: p.values for name, p in parameters.items()}
    binary = frozenset(name for name, domain in domains.items() if domain.is_binary)
    counts = frozenset(name for name, domain in domains.items() if domain.whole) - binary
    scope = Scope(ranges, samples, definitions, binary, counts=counts)
    return scope.given({symbols.h: attempt(lambda: _range_of(model.hypothesis, scope), Range())})


def _range_of(hypothesis: Expr, scope: Scope) -> Range:
    """Whether it is positive, and whether it is a probability."""
    region = Region(scope)

    def end(value: Expr, place: float, beyond: float) -> tuple[float, bool]:
        signs: Signs = region.signs(value)
        return (beyond, False) if -1 in signs else (place, 0 in signs)

    low, includes_low = end(hypothesis, 0, -math.inf)
    high, includes_high = end(sp.S.One - hypothesis, 1, math.inf)
    return Range(low, high, includes_low, includes_high)
