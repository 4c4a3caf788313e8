"""Rewrites an expression, by exact identities, into a form that is accurate near one point.

The rules look only at which quantities are small, large or cancelling there:

- every function is written with exp, log, powers, erfc and atan, so all spellings agree;
- each sum gives up its dominant exponential, and a product merges its exponentials;
- a logarithm or power of a product is split, and a logarithm near 1 becomes log1p;
- a sum that cancels goes over one denominator, and its functions are peeled until it does not.
"""

import math
from decimal import Decimal
from fractions import Fraction
from functools import partial

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.enclosures import Interval, Real, Undefined
from symreg.model.trees import elementary, own_absolutes, rewrite, size, substitute
from symreg.numerics.exact import gamma_rests, gamma_step, precision
from symreg.numerics.gammas import GammaRest, GammaStep
from symreg.numerics.primitives import ATAN, ERF, ErfcFraction, Erfcx, Tail, expm1, log1p
from symreg.prover import algebra
from symreg.prover.algebra import Atom, join, split
from symreg.prover.fuel import Fuel, attempt
from symreg.prover.intervals import Enclosure, Point
from symreg.prover.normal_form import prime_log

# All of these are base-2 logarithms of magnitudes.
CANCELLATION = 3.0  # a sum cancels when it is this far below its largest term
SMALL = -1.5
MAX_PEELS = 6
MAX_PEELED_SIZE = 1_500
FUEL = 12_000  # nodes of sums, for one form


class _Estimates(Enclosure):
    def _evaluate(self, node: Expr) -> Interval:
        if isinstance(node, Tail) and _log2(_representative(self(node.args[0]))) < -30:
            return self(node.near_zero())
        if isinstance(node, GammaRest | GammaStep):
            return (_remainder(node, *(_representative(self(x)) for x in node.args[:-1])),) * 2
        return super()._evaluate(node)


def _remainder(node: Expr, *arguments: Real) -> Real:
    x, *step = (Decimal(mp.to_str(each, 60)) for each in arguments)
    order = int(node.args[-1])
    with precision(60):
        value = gamma_step(x, step[0], order) if step else gamma_rests(x)[order]
    if not value.is_finite():
        raise Undefined
    return mp.from_str(str(value), 200)


def _representative(bounds: Interval) -> Real:
    return bounds[1] if bounds[0] in (mp.fzero, mp.fninf) else bounds[0]


def _log2(number: Real) -> float:
    _, mantissa, exponent, _ = number
    if not mantissa:
        return -math.inf if number == mp.fzero else math.inf
    return math.log2(mantissa) + max(-1e300, min(1e300, exponent))


class Tailor:
    def __init__(self, point: Point, variable: Expr, eager: bool, extreme: bool) -> None:
        """An eager tailor multiplies out every sum, and not only those that cancel at the point.

        An extreme one also guards against parts that leave the range of floats.
        """
        self.extreme = extreme
        self.estimates = _Estimates.at(point, 300)
        self.variable = variable
        self.eager = eager
        self.fuel = Fuel(FUEL)

    def __call__(self, expression: Expr) -> Expr:
        written = elementary(expression)
        absolute = written.atoms(fn.Magnitude, fn.Sign)
        hidden = written.xreplace(dict.fromkeys(absolute, sp.Dummy()))
        plain = all(not node.args[0].atoms(sp.Function) for node in absolute)
        self.keep_absolute = plain and not hidden.has(self.variable)
        return rewrite(own_absolutes(rewrite(written, self._rule)), _merge_powers)

    def magnitude(self, value: Expr) -> float:
        return _log2(_representative(self.estimates(value)))

    def sign(self, value: Expr) -> int:
        return -1 if mp.mpf_sign(_representative(self.estimates(value))) < 0 else 1

    def _rule(self, node: Expr) -> Expr:
        if node.is_Add:
            return self.add(node)
        if node.is_Pow and not node.exp.is_Integer:
            return self.power(node.base, node.exp)
        if isinstance(node, sp.exp) and node.args[0].is_polynomial(self.variable):
            return sp.exp(algebra.expanded(node.args[0]))
        if isinstance(node, sp.log):
            return self.logarithm(node.args[0])
        if isinstance(node, fn.Erfc):
            return self.erfc(node.args[0])
        if isinstance(node, sp.atan) and self.magnitude(node.args[0]) > 1:
            return self.sign(node.args[0]) * sp.pi / 2 - sp.atan(1 / node.args[0])
        if isinstance(node, fn.Magnitude | fn.Sign) and not self.keep_absolute:
            sign = self.sign(node.args[0])
            return sp.S(sign) if isinstance(node, fn.Sign) else sign * node.args[0]
        return node

    def cancellation(self, value: Expr) -> float:
        """The bits lost in the worst sum among the factors of `value`."""
        sums = [
            base for base, _ in (f.as_base_exp() for f in sp.Mul.make_args(value)) if base.is_Add
        ]
        lost = (
            max(map(self.magnitude, s.args)) - self.magnitude(s)
            for s in sums
            if s.has(self.variable)
        )
        return max((bits for bits in lost if not math.isnan(bits)), default=0.0)

    def add(self, total: Expr) -> Expr:
        if not total.is_Add or not total.has(self.variable):
            return total
        self.fuel.spend(size(total))
        if self.cancellation(total) > CANCELLATION:
            total = self._resolve(total)
        elif self.eager:
            total = algebra.map_sums(self._collected, algebra.combine(total))
        return algebra.map_sums(self._without_growth, total)

    def _collected(self, total: Expr) -> Expr:
        self.fuel.spend(size(total))
        return algebra.collected(total, [self.variable]) if total.has(self.variable) else total

    def _resolve(self, total: Expr) -> Expr:
        current = first = algebra.factored(total)
        for _ in range(MAX_PEELS):
            if self.cancellation(current) <= CANCELLATION:
                return algebra.map_sums(self._collected, current)
            peeled = attempt(partial(algebra.map_sums, self._peel_sum, current), current)
            previous, current = current, peeled
            if current == previous or size(current) > MAX_PEELED_SIZE:
                break
        # A true zero of the sum is near, and rounding the inputs matters as much as it does.
        return algebra.map_sums(self._collected, first) if self.eager else total

    def _without_growth(self, total: Expr) -> Expr:
        dominant = max(total.args, key=self.magnitude)
        growth = [
            item
            for item in split(dominant)[1]
            if item[0][0] is sp.E and (self.extreme or item[0][1].has(self.variable))
        ]
        if not growth or abs(self.magnitude(join(1, growth))) < 1:
            return total
        terms = (
            join(c, algebra.times(m, algebra.inverse(growth))) for c, m in map(split, total.args)
        )
        return join(1, growth) * sp.Add(*terms)

    def _peel_sum(self, total: Expr) -> Expr:
        if self.cancellation(total) <= CANCELLATION:
            return total
        terms = list(algebra.polynomial(total).items())
        steps: dict[Atom, Fraction] = {}
        for atom, power in (item for monomial, _ in terms for item in monomial):
            steps[atom] = _gcd(steps.get(atom, power), power)
        peeled = {atom: self._peel(*atom, sp.Rational(step)) for atom, step in steps.items()}
        products = (
            sp.Mul(sp.Rational(c), *(peeled[atom] ** int(p / steps[atom]) for atom, p in monomial))
            for monomial, c in terms
        )
        self.fuel.spend(size(peeled_sum := sp.Add(*products)))
        return algebra.combine(peeled_sum)

    def _peel(self, base: Expr, unit: Expr, step: Expr) -> Expr:
        """base**(unit·step) as its leading part plus a remainder, if the remainder is small."""
        exponent = unit * step
        if not (base.has(self.variable) or exponent.has(self.variable)):
            return base**exponent
        if exponent.is_Integer:
            return self._peel_function(base) ** exponent
        if base is sp.E:
            small = self.magnitude(exponent) < SMALL
            return 1 + self._series(expm1(exponent)) if small else base**exponent
        leading = self._leading(base)
        if leading is not None and exponent is sp.S.Half:
            root = self.power(leading, exponent)
            return root + self.add(base - leading) / (root + base**exponent)
        if leading is not None:
            logarithm = self._series(log1p(self.add(base - leading) / leading))
            return self.power(leading, exponent) * (1 + self._series(expm1(exponent * logarithm)))
        if self.magnitude(exponent * sp.log(base)) < SMALL:
            return 1 + expm1(exponent * self.logarithm(base))
        return base**exponent

    def _peel_function(self, node: Expr) -> Expr:
        if not node.is_Function:
            return node
        x = node.args[0]
        if isinstance(node, Erfcx | ErfcFraction):
            return node.peeled() if self.magnitude(x) > 1 else node
        if self.magnitude(x) < SMALL:
            if isinstance(node, Tail):
                return node.peeled()
            if isinstance(node, sp.atan):
                return Tail(x, ATAN, 0).peeled()
            if isinstance(node, fn.Erfc):
                return 1 - 2 / sp.sqrt(sp.pi) * x * Tail(x, ERF, 1)
        if isinstance(node, sp.log) or node == log1p(x):
            whole = x if isinstance(node, sp.log) else 1 + x
            if (leading := self._leading(whole)) is not None:
                return self.logarithm(leading) + self._series(
                    log1p(self.add(whole - leading) / leading)
                )
        return node

    def _leading(self, value: Expr) -> Expr | None:
        """A simpler expression that is close to `value` at the point."""
        options = [substitute(value, {self.variable: 0})]
        options += [max(value.args, key=self.magnitude)] if value.is_Add else []
        usable = [o for o in options if o not in (0, value) and not o.has(sp.nan, sp.zoo)]
        gaps = {option: self.magnitude(value / option - 1) for option in usable}
        return min((o for o in gaps if gaps[o] < SMALL), key=gaps.__getitem__, default=None)

    def _series(self, whole: Expr) -> Expr:
        """Where x may underflow, f(x) becomes x·(f(x)/x), so that x can cancel in algebra."""
        if self.extreme and isinstance(whole, Tail) and self.magnitude(whole.args[0]) < -20:
            return whole.args[0] * Tail(whole.args[0], whole.args[1], 1)
        return whole

    def _positive_factors(self, value: Expr) -> list[tuple[Expr, Expr]]:
        coefficient, monomial = split(value)
        factors = [(sp.Rational(abs(coefficient)), sp.S.One)]
        for (base, unit), power in sorted(monomial, key=sp.default_sort_key):
            factors.append((self.sign(base) * base, unit * sp.Rational(power)))
        return factors

    def power(self, base: Expr, exponent: Expr) -> Expr:
        if exponent.has(self.variable) or (self.extreme and exponent.free_symbols):
            return sp.exp(exponent * self.logarithm(base))
        return sp.Mul(*(b ** (e * exponent) for b, e in self._positive_factors(base)))

    def logarithm(self, value: Expr) -> Expr:
        if not value.has(self.variable):
            return sp.Add(*(e * prime_log(b) for b, e in self._positive_factors(value)))
        parts = sp.Add(*(e * self._log_of_factor(b) for b, e in self._positive_factors(value)))
        if self.cancellation(parts) > CANCELLATION and self.magnitude(value - 1) < SMALL:
            return self._series(log1p(self.add(value - 1)))
        return parts

    def _log_of_factor(self, factor: Expr) -> Expr:
        if not factor.has(self.variable):
            return prime_log(factor)
        if self.magnitude(factor - 1) < SMALL:
            return self._series(log1p(self.add(factor - 1)))
        if factor.is_Add and sp.S.One in factor.args and self.magnitude(factor) > -1:
            return log1p(factor - 1)
        return sp.log(factor)

    def erfc(self, x: Expr) -> Expr:
        if self.magnitude(x) < SMALL:
            return fn.Erfc(x)
        if self.sign(x) < 0:
            return self.add(2 - self.erfc(-x))
        return self._rule(sp.exp(-(x**2))) * Erfcx(x)


def _gcd(a: Fraction, b: Fraction) -> Fraction:
    denominator = math.lcm(a.denominator, b.denominator)
    return Fraction(math.gcd(int(a * denominator), int(b * denominator)), denominator)


def _merge_powers(node: Expr) -> Expr:
    return join(*split(node)) if node.is_Mul or isinstance(node, sp.exp) else node
