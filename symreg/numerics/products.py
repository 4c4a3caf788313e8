"""The coefficients of a kernel: in factors for algebra, and arranged for floats."""

from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import variables_in
from symreg.model.trees import nodes, rewrite, size
from symreg.numerics.gammas import GammaRest, GammaStep
from symreg.numerics.primitives import EXPM1, LOG1P, LogRatio, Part, Tail, expm1, log1p
from symreg.numerics.stabilize import with_plain_logs
from symreg.prover import algebra
from symreg.prover.fuel import attempt


@lru_cache(maxsize=5_000)
def factored(expression: Expr) -> Expr:
    """Each sum has one spelling, whatever its sign."""
    coefficient, monomial = algebra.split(attempt(lambda: algebra.factored(expression), expression))
    turned = []
    for (base, unit), power in monomial:
        if base.is_Add and unit == 1 and power.denominator == 1 and _is_backward(base):
            base, coefficient = -base, coefficient * (-1) ** int(power % 2)
        turned.append(((base, unit), power))
    return algebra.join(coefficient, algebra.times(turned))


def _is_backward(total: Expr) -> bool:
    number, rest = total.as_coeff_Add()
    if number and rest.as_coeff_Mul()[1].is_Symbol:
        return bool(number < 0)
    return bool(max(total.args, key=lambda t: t.as_coeff_Mul()[1].sort_key()).as_coeff_Mul()[0] < 0)


@lru_cache(maxsize=5_000)
def arranged(product: Expr, is_inside: bool) -> Expr:
    """Multiplied out if that is shorter. Otherwise its sums are grouped by what varies."""

    def collected(total: Expr) -> Expr:
        return algebra.collected(total, variables_in(total)) if variables_in(total) else total

    forms = [attempt(lambda: algebra.map_sums(collected, product), product)]
    if size(product) < 40:
        forms.insert(0, attempt(lambda: algebra.pull_common(algebra.expanded(product)), product))
    form = min(map(with_plain_logs, forms), key=size)
    if is_inside:
        return _held(form)
    return sp.Add(*(_held(t) if _has_inner_exp(t) else t for t in sp.Add.make_args(form)))


def _has_inner_exp(product: Expr) -> bool:
    return any(f.has(sp.exp) and not isinstance(f, sp.exp) for f in sp.Mul.make_args(product))


def _held(form: Expr) -> Expr:
    """Powers of one exponential, which is computed once. `scaled` serves where they overflow."""

    def rule(node: Expr) -> Expr:
        if not isinstance(node, sp.exp):
            return node
        times, name = node.args[0].as_coeff_Mul()
        if not (times.is_Integer and name.is_Symbol):
            return node
        return Part(sp.exp(sp.sign(times) * name)) ** abs(times)

    return rewrite(form, rule)


def exponents_in(form: Expr) -> list[Expr]:
    """The symbols v for which some multiple of v is an exponent."""
    found = (node.args[0] for node in nodes(form) if isinstance(node, sp.exp) or _is(node, EXPM1))
    terms = (term.as_coeff_Mul()[1] for exponent in found for term in sp.Add.make_args(exponent))
    return [term for term in dict.fromkeys(terms) if term.is_Symbol]


def _is(node: Expr, series: int) -> bool:
    return isinstance(node, Tail) and node.args[1:] == (series, 0)


def _for_huge_argument(remainder: Expr) -> Expr:
    """The first terms of Stirling's series, which have every digit from 1e8 on."""
    x, order = remainder.args[0], int(remainder.args[-1])
    term = (-1) ** order / (12 * x)
    if isinstance(remainder, GammaRest):
        return {0: sp.log(2 * sp.pi * x) / 2, 1: sp.S.Half}.get(order, 0) + term
    step = remainder.args[1]
    return (0 if order else log1p(step / x) / 2) - term * step / (x + step)


def scaled(form: Expr, name: Expr, side: int) -> Expr:
    """A form for large side·name: each sum gives up its greatest power of exp(name)."""

    def degree(product: Expr) -> Expr:
        return side * sp.Rational(dict(algebra.split(product)[1]).get((sp.E, name), 0))

    def without(product: Expr, power: Expr) -> Expr:
        return algebra.merge_powers(product * sp.exp(-side * power * name)) if power else product

    def logarithm(value: Expr) -> Expr:
        return side * degree(value) * name + sp.log(without(value, degree(value)))

    def rule(node: Expr) -> Expr:
        if isinstance(node, Part) and name in exponents_in(node):
            return node.args[0]
        if isinstance(node, Part) and isinstance(node.args[0], sp.exp):
            return node.args[0]
        if node.is_Add and (top := max(map(degree, node.args))):
            return sp.exp(side * top * name) * sp.Add(*(without(t, top) for t in node.args))
        if isinstance(node, sp.log) and degree(node.args[0]):
            return logarithm(node.args[0])
        if _is(node, LOG1P) and degree(node.args[0]) > 0:
            return logarithm(rule(1 + node.args[0]))
        if _is(node, EXPM1) and degree(sp.exp(node.args[0])) > 0:
            return -sp.exp(node.args[0]) * expm1(-node.args[0])
        if isinstance(node, GammaRest | GammaStep) and degree(node.args[0]) > 0:
            return rewrite(_for_huge_argument(node), rule)
        if isinstance(node, LogRatio):
            top, bottom, _ = node.args
            if degree(top) != degree(bottom):
                return logarithm(top / bottom)
            return LogRatio(*(without(part, degree(top)) for part in node.args))
        return node

    def shared(node: Expr) -> Expr:
        if isinstance(node, sp.exp):  # both sides then compute the same exponential
            return sp.exp(node.args[0].xreplace({name: side * fn.Magnitude(name)}))
        return algebra.merge_powers(node)

    return rewrite(rewrite(form, rule), shared)
