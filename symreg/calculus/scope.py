"""What is known of each symbol: its range, sample values, and the signs that follow."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp
from mpmath.libmp import mpf_sign
from sympy import Expr

from symreg.calculus import algebra
from symreg.calculus.intervals import Enclosure, Interval, Point, Undefined, interval, to_float
from symreg.calculus.work import TooMuchWork
from symreg.model import functions as fn
from symreg.model.domains import NONNEGATIVE, Labels, Range
from symreg.model.model import Model
from symreg.model.spec import Parameter

SCORES = (1.1, -0.6, 0.35, 2.7, -3.2, 4.4, -1.45, 0.07, -0.15, 9.3, -8.1, 31.0, -27.0)


def parameter_samples(parameter: Parameter) -> list[float]:
    """The default, then values toward each end of the range."""
    limits, default = parameter.range, parameter.default
    unit = abs(default) or 1.0
    values = [default]
    for end, closed, direction in (
        (limits.low, limits.includes_low, -1),
        (limits.high, limits.includes_high, 1),
    ):
        if math.isfinite(end):
            values += [end + (default - end) * share for share in (0.3, 0.001)] + [end] * closed
        elif direction * default < 0:
            values += [default * 0.3, default * 0.01, -default * 0.7]
        else:
            values += [default + direction * unit * step for step in (1.6, 24)]
    return [value for value in dict.fromkeys(values) if value in limits]


@dataclass(frozen=True, eq=False)
class Scope:
    labels: Labels
    ranges: Mapping[Expr, Range]
    samples: Mapping[Expr, tuple[float, ...]]
    definitions: Mapping[Expr, Expr]  # of h and the residual, in z
    _signs: dict[Expr, int] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, model: Model) -> "Scope":
        parameters = {fn.symbol(p.name): p for p in model.spec.parameters}
        ranges = {fn.y: model.labels.range, fn.lam: NONNEGATIVE, fn.m: Range(0)}
        ranges |= {name: p.range for name, p in parameters.items()}
        samples = {fn.y: model.labels.samples[:5], fn.lam: (1.0, 0.3), fn.m: (7.0,)}
        samples |= {name: tuple(parameter_samples(p)) for name, p in parameters.items()}
        definitions = {fn.h: model.hypothesis, fn.residual: fn.z - fn.y}
        scope = cls(model.labels, ranges, samples, definitions)
        return scope.given(fn.h, scope.bounds(model.hypothesis))

    def given(self, name: Expr, limits: Range) -> "Scope":
        return replace(self, ranges={**self.ranges, name: limits})

    def at_defaults(self, parameters: Iterable[Parameter]) -> "Scope":
        fixed = {fn.symbol(p.name): p.default for p in parameters}
        ranges = {name: Range(value, value, True, True) for name, value in fixed.items()}
        samples = {name: (value,) for name, value in fixed.items()}
        return replace(self, ranges={**self.ranges, **ranges}, samples={**self.samples, **samples})

    def in_z(self, expression: Expr) -> Expr:
        return fn.substitute(expression, self.definitions)

    def label_cases(self, expression: Expr) -> list[Expr]:
        """The expression at each value of a discrete label; otherwise itself."""
        if self.labels.discrete and expression.has(fn.y):
            return [fn.substitute(expression, {fn.y: int(v)}) for v in self.labels.samples]
        return [expression]

    def points(self, names: Iterable[Expr], count: int = 40) -> Iterator[Point]:
        """Sample points, the first half with every parameter at its default."""
        ordered = sorted(names, key=str)
        for i in range(count):
            point = {}
            for j, name in enumerate(ordered):
                values = self.samples.get(name) or self._scores(name)
                is_parameter = name in self.samples and name != fn.y
                turn = i if name in (fn.y, fn.z) else i + j + i // (j + 2)
                point[name] = values[0 if is_parameter and 2 * i < count else turn % len(values)]
            yield point

    def _scores(self, name: Expr) -> tuple[float, ...]:
        return tuple(v for v in SCORES if v in self.ranges.get(name, Range())) or SCORES

    def bounds(self, expression: Expr) -> Range:
        low, high = map(to_float, self._enclose(expression))
        return Range(low, high, True, True)

    def _enclose(self, expression: Expr) -> Interval:
        ranges = {name: self.ranges.get(name, Range()) for name in expression.free_symbols}
        try:
            return Enclosure({k: interval(r.low, r.high) for k, r in ranges.items()})(expression)
        except Undefined:
            return interval(-math.inf, math.inf)

    def sign(self, expression: Expr) -> int:
        """1 if the expression is proved never negative, -1 if never positive, 0 if not known."""
        if expression not in self._signs:
            try:
                self._signs[expression] = self.plain_sign(expression) or self._sign(expression)
            except TooMuchWork:
                self._signs[expression] = 0
        return self._signs[expression]

    def plain_sign(self, expression: Expr) -> int:
        low, high = map(mpf_sign, self._enclose(expression))
        return 1 if low >= 0 else -1 if high <= 0 else 0

    def _sign(self, expression: Expr) -> int:
        if algebra.size(expression) > 300:
            return 0
        sign = 1
        for factor in sp.Mul.make_args(algebra.factored(algebra.elementary(expression))):
            base, exponent = factor.as_base_exp()
            if exponent.is_Integer and exponent % 2:
                sign *= self.plain_sign(base) or self._sign_of_sum(base)
        return sign

    def _sign_of_sum(self, total: Expr) -> int:
        """Group the terms by each symbol in turn: intervals are tighter when it appears once."""
        if not total.is_Add:
            return 0
        names = sorted(total.free_symbols, key=str)
        groupings = (algebra.collected(total, [name]) for name in names[:4])
        return next(filter(None, map(self.plain_sign, groupings)), 0)
