"""Chooses the form of an expression that a textbook would print."""

from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.calculus import algebra, branches
from symreg.calculus.scope import Scope
from symreg.calculus.work import bounded
from symreg.model import functions as fn


@lru_cache(maxsize=1_000)
def tidy(expression: Expr, scope: Scope) -> Expr:
    """The shortest of a few equal forms, with any cases at the top."""
    if algebra.size(expression) > 600:
        return expression

    def attempt() -> Expr:
        tree = branches.lift(expression, scope, keep_absolute=True)
        return branches.map_pieces(lambda piece: _tidy_piece(piece, scope), tree)

    return bounded(500_000, attempt, expression)


def _tidy_piece(expression: Expr, scope: Scope) -> Expr:
    def regroup(total: Expr) -> Expr:
        functions = [node for node in fn.nodes(total) if node.is_Function]
        names = sorted(total.free_symbols, key=str)
        groupings = [branches.VARIABLES, (*branches.VARIABLES, fn.y), *([name] for name in names)]
        forms = [total]
        for grouping in (groupings + [functions] * bool(functions)) * (2 < len(total.args) < 40):
            terms = sp.Add.make_args(algebra.collected(total, grouping))
            forms.append(sp.Add(*(_oriented(term, scope) for term in terms)))
        return min(forms, key=_length)

    as_given = [algebra.join(*algebra.split(term)) for term in sp.Add.make_args(expression)]
    factored = algebra.factored(expression)
    termwise = [_oriented(algebra.factored(term), scope) for term in as_given]
    forms = [
        algebra.map_sums(regroup, _oriented(factored, scope)),
        algebra.pull_common(sp.Add(*as_given)),
        algebra.pull_common(sp.Add(*termwise)),
    ]
    is_short = algebra.size(expression) < 40
    if scope.labels.discrete and is_short and expression.has(fn.y) and expression.is_polynomial():
        # As y² = y, the line through the values at the two labels is the same function.
        one, zero = (fn.substitute(expression, {fn.y: label}) for label in (1, 0))
        forms.append(algebra.factored(sp.expand(zero + (one - zero) * fn.y)))
    return min((_oriented(fn.rewrite(form, _shorten), scope) for form in forms), key=_length)


def _length(expression: Expr) -> int:
    """Roughly the ink that the expression takes. A variable counts twice, to favour grouping."""
    if not expression.args:
        return int(expression not in (1, -1)) + (expression in (*branches.VARIABLES, fn.y))
    return sum(map(_length, expression.args)) + len(expression.args) * expression.is_Add + 1


def _shorten(node: Expr) -> Expr:
    if isinstance(node, sp.log) and node.args[0].is_Pow and node.args[0].exp == -1:
        return -sp.log(node.args[0].base)
    for factor in node.args if node.is_Mul else ():
        if isinstance(factor, fn.Sign | fn.Sinh):
            x = factor.args[0]
            products = {
                (fn.Sign(x), fn.Magnitude(x)): x,
                (fn.Sign(x), x): fn.Magnitude(x),
                (fn.Sinh(x), 1 / fn.Cosh(x)): fn.Tanh(x),
            }
            for (first, second), shorter in products.items():
                if first == factor and second in node.args:
                    return node / first / second * shorter
    return node


def _oriented(product: Expr, scope: Scope) -> Expr:
    """Turn each bracket so that it reads h - y, or is positive, as 1 - h is."""
    coefficient, monomial = algebra.split(product)
    turned = []
    for (base, unit), power in monomial:
        if base.is_Add and unit == 1 and power.denominator == 1 and _reads_backward(base, scope):
            base, coefficient = -base, coefficient * (-1) ** int(power % 2)
        turned.append(((base, unit), power))
    return algebra.join(coefficient, algebra.times(turned))


def _reads_backward(total: Expr, scope: Scope) -> bool:
    if sign := scope.plain_sign(total):
        return sign < 0
    return bool(total.coeff(fn.y) == 1 and total.has(fn.h, fn.z) and len(total.args) == 2)


def in_residual(expression: Expr) -> Expr | None:
    """The expression in r = z - y, if it depends on z and y in no other way."""
    shifted = fn.substitute(expression, {fn.z: fn.residual + fn.y})
    if shifted.has(fn.y) and algebra.size(shifted) < 200:
        shifted = bounded(100_000, lambda: _cancel_within(shifted, fn.y), shifted)
    return None if shifted.has(fn.y) else shifted


def _cancel_within(expression: Expr, name: Expr) -> Expr:
    def rule(node: Expr) -> Expr:
        combined = algebra.combine(node) if node.is_Add and node.has(name) else node
        return node if combined.has(name) else combined

    return fn.rewrite(expression, rule)
