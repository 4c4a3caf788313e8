"""Solves the equations that have a short closed form. SymPy's `solve` has no bound on its time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, POSITIVE, ZERO, Condition
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, nodes, own_absolutes, power, rebuild, size
from symreg.prover import algebra
from symreg.prover.factors import sign_factors
from symreg.prover.fuel import Fuel, OutOfReach, attempt
from symreg.prover.normal_form import normal
from symreg.prover.region import Region, by_cases, is_branch
from symreg.prover.scope import Scope

MAX_EQUATIONS = 24  # to which one may be reduced


def zeros(expression: Expr, variable: Expr, region: Region) -> list[Expr]:
    """Every isolated real zero of a smooth expression, and perhaps places where it has no value.

    Raises OutOfReach if they have no closed form.
    """
    return list(dict.fromkeys(_Solver(variable, region, Fuel(MAX_EQUATIONS)).zeros(expression)))


def roots(expression: Expr, variable: Expr, scope: Scope) -> list[Expr]:
    """Zeros that it has for some values of the other symbols. There may be more."""

    def search() -> list[Expr]:
        region = Region(Scope(scope.ranges, scope.samples), Fuel(5_000))
        cases = by_cases(region, lambda case: zeros(expression, variable, case))
        return list(dict.fromkeys(root for case, some in cases if not case.solved for root in some))

    return attempt(search, [])


@dataclass(frozen=True)
class _Solver:
    variable: Expr
    region: Region
    equations: Fuel

    def zeros(self, expression: Expr) -> Iterator[Expr]:
        region = self.region
        self.equations.spend(1)
        region.fuel.spend(5 * size(expression))
        for factor in sign_factors(region.reduce(expression), region.facts, self.variable):
            if self.variable in symbols_in(factor.base) and 0 in region.signs(factor.base):
                with suppress(Undefined):
                    found = self._of_factor(factor.base)
                    yield from (root for root in found if not root.has(sp.nan, sp.zoo, sp.I))

    def _of_factor(self, total: Expr) -> Iterator[Expr]:
        """Solve a sum that is linear or quadratic in some power of a single atom."""
        if any(is_branch(node) and node.has(self.variable) for node in nodes(total)):
            raise OutOfReach
        if total.is_Mul:  # it may be 0·log 0, so it was not taken apart
            yield from (root for part in total.args for root in self.zeros(part))
            return
        table = algebra.in_each_atom(elementary(total))
        atoms = [atom for atom in table if algebra.holds(atom, self.variable)]
        if len(atoms) != 1 or min(table[atoms[0]]) < 0:
            product = algebra.factored(normal(total, self.region.facts))
            if product == total or product.has(fn.Magnitude):
                raise OutOfReach
            yield from self.zeros(product)
            return
        (base, unit), coefficients = atoms[0], table[atoms[0]]
        step = min(degree for degree in coefficients if degree)
        if not set(coefficients) <= {0, step, 2 * step}:
            raise OutOfReach
        c, b, a = (coefficients.get(k * step, sp.S.Zero) for k in range(3))
        for value in self._of_quadratic(a, b, c):
            yield from self._of_power(base, unit * sp.Rational(step), algebra.combine(value))

    def _of_quadratic(self, a: Expr, b: Expr, c: Expr) -> list[Expr]:
        holds = self.region.holds
        if holds(Condition(a, ZERO)):
            return [] if holds(Condition(b, ZERO)) else [-c / b]
        discriminant = algebra.factored(b**2 - 4 * a * c)
        if not holds(Condition(discriminant, NONNEGATIVE)):
            return []
        radical = _root(discriminant, sp.S(2))
        return [(-b - radical) / (2 * a), (-b + radical) / (2 * a)]

    def _of_power(self, base: Expr, exponent: Expr, value: Expr) -> Iterator[Expr]:
        """Solve base**exponent = value."""
        holds = self.region.holds
        if self.variable in symbols_in(exponent):
            if self.variable in symbols_in(base) or not holds(Condition(base, POSITIVE)):
                raise OutOfReach
            if holds(Condition(value, POSITIVE)):
                yield from self.zeros(exponent * sp.log(base) - sp.log(value))
            return
        for target in self._bases(base, exponent, value):
            if base == self.variable:
                yield target
            elif base.is_Add or base.is_Mul or base.is_Pow:
                yield from self.zeros(base - target)
            elif isinstance(base, sp.log):
                yield from self.zeros(base.args[0] - sp.exp(target))
            elif base.is_Function and rebuild(base, (sp.S.Zero,)) == target:
                yield from self.zeros(base.args[0])  # every elementary function is monotone
            elif 0 in self.region.signs(base - target):
                raise OutOfReach

    def _bases(self, base: Expr, exponent: Expr, value: Expr) -> list[Expr]:
        """The real numbers whose power is the value."""
        region = self.region
        if exponent == 1:
            return [value]
        if not exponent.is_Rational:
            if region.holds(Condition(exponent, ZERO)):
                return []
            may_be_negative = not region.implies(Condition(base, NONNEGATIVE))
            if may_be_negative and region.holds(Condition(fn.FractionalPart(exponent), ZERO)):
                raise OutOfReach
        is_odd = exponent.is_Integer and exponent.is_odd
        if (sign := region.sign(value)) <= 0:
            return [sp.S.Zero] if sign == 0 else [-_root(-value, exponent)] if is_odd else []
        root = _root(value, exponent)
        return [root, -root] if exponent.is_Integer and not is_odd else [root]


def _root(value: Expr, degree: Expr) -> Expr:
    """A root of a value that is not negative, up to its sign if the degree is even."""
    if not (degree.is_Integer and degree.is_even):
        return power(value, 1 / degree)
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(value)]
    whole = [base ** (k / degree) for base, k in factors if (k / degree).is_Integer]
    rest = [base**k for base, k in factors if not (k / degree).is_Integer]
    return own_absolutes(sp.Mul(*whole) * sp.Mul(*rest) ** (1 / degree))
