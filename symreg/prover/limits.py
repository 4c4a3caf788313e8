"""One-sided limits, from leading terms. SymPy's `limit` has no bound on its time."""

from typing import NamedTuple

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NONZERO, POSITIVE, ZERO, Condition
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable, symbols_in
from symreg.model.trees import elementary, is_undefined, nodes, rebuild, size, substitute
from symreg.prover import algebra
from symreg.prover.fuel import OutOfReach
from symreg.prover.region import Region, resolve, singular_base

MAX_DERIVATIVES = 8  # that may be taken to find a term that does not cancel
INFINITE = (sp.oo, -sp.oo)

_t = Variable("_small")  # it falls to zero


class _Leading(NamedTuple):
    """coefficient · t**order · log(1/t)**logs. An infinite order stands for an exponential."""

    coefficient: Expr  # not zero
    order: Expr = sp.S.Zero
    logs: Expr = sp.S.Zero


class Approach:
    """Expressions as a variable nears a place, which may be infinite, from one side."""

    def __init__(self, variable: Expr, place: Expr, side: int, region: Region) -> None:
        self.variable, self.side, self.region = variable, side, region
        self.near = -side / _t if place in INFINITE else place + side * _t

    def holds(self, condition: Condition) -> bool:
        return self._holds(condition.map(self._in_t))

    def limit(self, expression: Expr) -> Expr:
        """It may be infinite. Raises Undefined if the expression has no value on the way."""
        return self._limit(self._smooth(self._in_t(expression)))

    def slope(self, expression: Expr) -> Expr:
        """The limit of its derivative, at a finite place."""
        return self._limit(self.side * self._smooth(self._in_t(expression)).diff(_t))

    def _in_t(self, expression: Expr) -> Expr:
        return self.region.reduce(substitute(elementary(expression), {self.variable: self.near}))

    def _smooth(self, expression: Expr) -> Expr:
        if is_undefined(result := resolve(expression, self._holds)):
            raise Undefined
        return result

    def _holds(self, condition: Condition) -> bool:
        if _t not in symbols_in(condition.value):
            return self.region.holds(condition)
        value = self._smooth(condition.value)
        known = self.region.facts.signs(value)
        if known and (known <= condition.signs or not known & condition.signs):
            return known <= condition.signs
        leading = self._leading(value, MAX_DERIVATIVES)
        return self.region.holds(
            Condition(leading.coefficient if leading else sp.S.Zero, condition.signs)
        )

    def _is_regular(self, expression: Expr) -> bool:
        """Whether it is analytic at t = 0, so that its value there is its limit."""
        bases = (base for base in map(singular_base, nodes(expression)) if base is not None)
        starts = (substitute(base, {_t: 0}) for base in bases if _t in symbols_in(base))
        return all(self.region.holds(Condition(start, NONZERO)) for start in starts)

    def _limit(self, node: Expr) -> Expr:
        self.region.fuel.spend(size(node))
        if self._is_regular(node):
            if is_undefined(value := self.region.resolve(substitute(node, {_t: 0}))):
                raise Undefined
            return value
        if node.is_Add or node.is_Mul or (node.is_Function and not isinstance(node, sp.log)):
            parts = tuple(map(self._limit, node.args))
            if not any(part in INFINITE for part in parts):
                return rebuild(node, parts)
            if node.is_Function:
                return _ends(node)[parts[0] is sp.oo]
        return self._limit_of(self._leading(node, MAX_DERIVATIVES))

    def _limit_of(self, leading: _Leading | None) -> Expr:
        if leading is None or (growth := self._compare(leading, _Leading(sp.S.One))) < 0:
            return sp.S.Zero
        return self.region.sign(leading.coefficient) * sp.oo if growth else leading.coefficient

    def _compare(self, a: _Leading, b: _Leading) -> int:
        """1 if the first outgrows the second, -1 if it is outgrown, and 0 if they keep in step."""
        if a.order in INFINITE or b.order in INFINITE:
            if a.order == b.order:
                raise OutOfReach
            return 1 if a.order is -sp.oo or b.order is sp.oo else -1
        return self.region.sign(b.order - a.order) or self.region.sign(a.logs - b.logs)

    def _leading(self, node: Expr, derivatives: int) -> _Leading | None:
        """None if the expression is zero."""
        self.region.fuel.spend(size(node))
        if node == _t:
            return _Leading(sp.S.One, sp.S.One)
        if _t not in symbols_in(node):
            return _Leading(node) if self.region.holds(Condition(node, NONZERO)) else None
        if node.is_Mul:
            return self._of_product(node, derivatives)
        if node.is_Pow:
            return self._of_power(node, derivatives)
        if self._is_regular(node):
            return self._leading(self._limit(node), 0) or self._from_slope(node, derivatives)
        if node.is_Add:
            return self._of_sum(node, derivatives)
        return self._of_function(node, derivatives)

    def _from_slope(self, node: Expr, derivatives: int) -> _Leading | None:
        """L'Hôpital's rule, for an expression whose limit is zero."""
        if self.region.signs(node) == ZERO:
            return None
        if not derivatives or size(node) > 400:
            raise OutOfReach
        slope = self._leading(node.diff(_t), derivatives - 1)
        if slope is None or slope.order is sp.oo:
            return slope
        if slope.order is -sp.oo or not self.region.holds(Condition(slope.order + 1, POSITIVE)):
            raise OutOfReach
        return _Leading(slope.coefficient / (slope.order + 1), slope.order + 1, slope.logs)

    def _of_product(self, node: Expr, derivatives: int) -> _Leading | None:
        if (merged := algebra.merge_powers(node)) != node and not merged.is_Mul:
            return self._leading(merged, derivatives)
        parts = [self._leading(factor, derivatives) for factor in merged.args]
        if None in parts:
            return None
        coefficients, orders, logs = zip(*filter(None, parts), strict=True)
        if sp.oo in orders and -sp.oo in orders:
            raise OutOfReach
        order = next((each for each in orders if each in INFINITE), sp.Add(*orders))
        return _Leading(sp.Mul(*coefficients), order, sp.Add(*logs))

    def _of_power(self, node: Expr, derivatives: int) -> _Leading | None:
        base, exponent = node.args
        if _t in symbols_in(exponent):
            return self._leading(sp.exp(exponent * sp.log(base), evaluate=False), derivatives)
        leading = self._leading(base, derivatives)
        if leading is None:
            raise OutOfReach  # `resolve` has worked out every power of zero that it could see
        if is_undefined(coefficient := rebuild(node, (leading.coefficient, exponent))):
            raise Undefined
        if leading.order in INFINITE:
            direction = self.region.sign(exponent)
            return _Leading(coefficient, direction * leading.order if direction else sp.S.Zero)
        return _Leading(coefficient, leading.order * exponent, leading.logs * exponent)

    def _of_sum(self, node: Expr, derivatives: int) -> _Leading | None:
        parts = [part for term in node.args if (part := self._leading(term, derivatives))]
        largest: list[_Leading] = []
        for part in sorted(parts, key=lambda part: part.order in INFINITE):
            order = self._compare(part, largest[0]) if largest else 1
            largest = [part] if order > 0 else [*largest, part] if order == 0 else largest
        total = sp.Add(*(part.coefficient for part in largest))
        if not largest or self.region.holds(Condition(total, NONZERO)):
            return largest[0]._replace(coefficient=total) if largest else None
        if self._compare(largest[0], _Leading(sp.S.One)) <= 0:
            return self._from_slope(node, derivatives)
        if (quotient := algebra.combine(node)).is_Add or not derivatives:
            raise OutOfReach
        return self._leading(quotient, derivatives - 1)

    def _of_function(self, node: Expr, derivatives: int) -> _Leading | None:
        argument = self._leading(node.args[0], derivatives)
        inner = self._limit_of(argument)
        if isinstance(node, sp.log) and (inner == 0 or inner in INFINITE):
            if (
                argument is None
                or argument.order in INFINITE
                or not self.region.sign(argument.order)
            ):
                raise OutOfReach
            return _Leading(-argument.order, logs=sp.S.One)
        value = _ends(node)[inner is sp.oo] if inner in INFINITE else rebuild(node, (inner,))
        if is_undefined(value):
            raise Undefined
        if argument and inner in INFINITE and value in (0, sp.oo):
            # An exponential beats every power, if its argument grows as fast as one.
            if argument.order not in INFINITE and not self.region.sign(argument.order):
                raise OutOfReach
            return _Leading(sp.S.One, sp.oo if value == 0 else -sp.oo)
        return self._leading(value, 0) or self._from_slope(node, derivatives)


def _ends(node: Expr) -> tuple[Expr, Expr]:
    if (ends := fn.traits_of(node).ends) is None:
        raise OutOfReach
    return ends
