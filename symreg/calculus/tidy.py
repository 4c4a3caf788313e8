"""Chooses the form of an expression that a textbook would print."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import Column, RowSymbols, Variable, by_role, variables_in, varies
from symreg.model.trees import is_undefined, nodes, rewrite, size, substitute
from symreg.prover import algebra, branches
from symreg.prover.fuel import Fuel, attempt
from symreg.prover.scope import Scope

MAX_SIZE = 600
FUEL = 12_000  # nodes, over all the forms that are tried


@lru_cache(maxsize=1_000)
def tidy(expression: Expr, scope: Scope) -> Expr:
    """The shortest of a few equal forms, with any cases at the top."""
    fuel = Fuel(FUEL)

    def tidied() -> Expr:
        tree = branches.lift(expression, scope, keep_absolute=True)
        return branches.map_pieces(lambda piece: _tidy_piece(piece, scope, fuel), tree)

    if size(expression) > MAX_SIZE:
        return expression
    return attempt(tidied, expression)


def tidy_product(factor: Expr, expression: Expr, scope: Scope) -> Expr:
    """As `tidy`, for a derivative in a parameter: a sum of logs and ψ's with rational weights."""

    def piece(rest: Expr) -> Expr:
        if is_undefined(rest) or size(rest) > MAX_SIZE:
            return rest if is_undefined(rest) else factor * rest
        forms = [tidy(factor * rest, scope)]
        for is_weight in (_is_rational, _has_no_logarithm):
            forms.append(_by_functions(factor * rest, is_weight, scope))
            forms.append(factor * _by_functions(rest, is_weight, scope))
        return min((_oriented(rewrite(form, _as_squares), scope) for form in forms), key=length)

    def tidied() -> Expr:
        return branches.map_pieces(piece, branches.lift(expression, scope, keep_absolute=True))

    return attempt(tidied, factor * expression)


def _by_functions(expression: Expr, is_weight: Callable[[Expr], bool], scope: Scope) -> Expr:
    """One term for each product of functions, with its coefficient tidied."""
    groups: dict[Expr, list[Expr]] = defaultdict(list)
    for term in _spread(expression, Fuel(FUEL)):
        rest, functions = sp.sift(sp.Mul.make_args(term), is_weight, binary=True)
        groups[sp.Mul(*functions)].append(sp.Mul(*rest))
    terms = (_oriented(key * tidy(sp.Add(*group), scope), scope) for key, group in groups.items())
    return algebra.pull_common(sp.Add(*terms))


def _is_rational(expression: Expr) -> bool:
    return not any(n.is_Function or (n.is_Pow and not n.exp.is_Integer) for n in nodes(expression))


def _has_no_logarithm(expression: Expr) -> bool:
    return not expression.has(sp.log, fn.Polygamma)


def _as_squares(node: Expr) -> Expr:
    """A rule for `rewrite`: (a - b)(a + b) becomes a² - b²."""
    for a, b in combinations((f for f in node.args if f.is_Add) if node.is_Mul else (), 2):
        if len(a.args) == len(b.args) == 2 and len((both := algebra.expanded(a * b)).args) == 2:
            return sp.Mul(both, *(factor for factor in node.args if factor not in (a, b)))
    return node


def _spread(expression: Expr, fuel: Fuel) -> list[Expr]:
    """Its terms, with each product multiplied out but for brackets that are polynomials."""
    if expression.is_Add:
        return [each for term in expression.args for each in _spread(term, fuel)]
    factors = sp.Mul.make_args(expression)
    sums = [f for f in factors if f.is_Add and not f.is_polynomial()]
    if not sums:
        return [expression]
    fuel.spend(size(expression))
    rest = sp.Mul(*(factor for factor in factors if factor != sums[0]))
    return [each for term in sums[0].args for each in _spread(rest * term, fuel)]


def _tidy_piece(expression: Expr, scope: Scope, fuel: Fuel) -> Expr:
    if is_undefined(expression):
        return sp.nan
    variables = variables_in(expression)
    columns = [name for name in by_role(expression) if isinstance(name, Column)]
    fuel.spend(size(expression))

    def regroup(total: Expr) -> Expr:
        functions = [node for node in nodes(total) if node.is_Function]
        names = sorted(total.free_symbols, key=str)
        groupings = [variables, variables + columns, *([name] for name in names)]
        forms = [total]
        for grouping in (groupings + [functions] * bool(functions)) * (2 < len(total.args) < 40):
            fuel.spend(size(total))
            terms = sp.Add.make_args(algebra.collected(total, grouping))
            forms.append(sp.Add(*(_oriented(term, scope) for term in terms)))
        return min(forms, key=length)

    as_given = [algebra.join(*algebra.split(term)) for term in sp.Add.make_args(expression)]
    factored = algebra.factored(expression)
    termwise = [_oriented(algebra.factored(term), scope) for term in as_given]
    forms = [
        algebra.map_sums(regroup, _oriented(factored, scope)),
        algebra.pull_common(sp.Add(*as_given)),
        algebra.pull_common(sp.Add(*termwise)),
    ]
    is_short = size(expression) < 40 and expression.is_polynomial()
    for y in (name for name in columns if name in scope.binary and is_short):
        # As y² = y, the line through the values at the two labels is the same function.
        one, zero = (substitute(expression, {y: label}) for label in (1, 0))
        forms.append(algebra.factored(algebra.expanded(zero + (one - zero) * y)))
    return min((_oriented(rewrite(form, _shorten), scope) for form in forms), key=length)


def length(expression: Expr) -> int:
    """Roughly the ink that the expression takes. A variable counts twice, to favour grouping."""
    if not expression.args:
        return int(expression not in (1, -1)) + isinstance(expression, Variable | Column)
    return sum(map(length, expression.args)) + len(expression.args) * expression.is_Add + 1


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
    if sign := branches.plain_sign(total, scope):
        return sign < 0
    if all(term.could_extract_minus_sign() and not term.is_Add for term in total.args):
        return True
    adds_the_label = any(isinstance(term, Column) for term in total.args)
    return adds_the_label and varies(total) and len(total.args) == 2


def in_residual(expression: Expr, symbols: RowSymbols) -> Expr | None:
    """The expression in r = z - y, if it depends on z and y in no other way."""
    y = symbols.y
    shifted = substitute(expression, {symbols.z: symbols.residual + y})
    if shifted.has(y) and size(shifted) < 200:
        shifted = attempt(lambda: _cancel_within(shifted, y), shifted)
    return None if shifted.has(y) else shifted


def _cancel_within(expression: Expr, name: Expr) -> Expr:
    def rule(node: Expr) -> Expr:
        combined = algebra.combine(node) if node.is_Add and node.has(name) else node
        return node if combined.has(name) else combined

    return rewrite(expression, rule)
