"""Walks and rewrites expressions, visiting a shared part once."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.symbols import constant, symbols_in

# SymPy writes log 0 as zoo. Here every other missing value is nan.
LOG_OF_ZERO = sp.zoo
MAX_WORKED_EXPONENT = 1_000  # its numerator or denominator


def nodes(*expressions: Expr) -> list[Expr]:
    """List the distinct nodes of the expressions, each after its arguments."""
    seen: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in seen:
            for argument in node.args:
                visit(argument)
            seen[node] = None

    for expression in expressions:
        visit(expression)
    return list(seen)


@lru_cache(maxsize=20_000)
def size(expression: Expr) -> int:
    """The number of nodes when the expression is written out."""
    return 1 + sum(map(size, expression.args))


def is_undefined(expression: Expr) -> bool:
    return expression is sp.nan or expression is LOG_OF_ZERO


def is_polynomial_step(node: Expr) -> bool:
    """Whether it only adds and multiplies, so that log 0 may pass through it to meet a zero."""
    return bool(
        node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp > 0)
    )


def rebuild(node: Expr, args: tuple[Expr, ...]) -> Expr:
    """The node with other arguments, in real arithmetic where 0·log 0 = 0."""
    if args == node.args:
        return node
    if any(map(is_undefined, args[:1] if isinstance(node, fn.Branch) else args)):
        if sp.nan in args or not is_polynomial_step(node):
            return sp.nan
        return sp.S.Zero if node.is_Mul and sp.S.Zero in args else LOG_OF_ZERO
    if node.is_Pow and args[0].is_Number and args[1].is_Number:
        base, exponent = args
        if (base < 0 and not exponent.is_Integer) or (base == 0 and exponent < 0):
            return sp.nan
    if isinstance(node, sp.exp) and args[0].has(sp.log):
        terms = (term.as_coeff_Mul() for term in sp.Add.make_args(args[0]))
        args = (sp.Add(*((_held(c) if rest.has(sp.log) else c) * rest for c, rest in terms)),)
    if isinstance(node, sp.exp):
        args = (_held_if_huge(args[0]),)
    result = power(*args) if node.is_Pow else node.func(*args)
    if (node.is_Pow or isinstance(node, sp.log)) and result is not LOG_OF_ZERO:
        return sp.nan if result.has(sp.I, sp.zoo) else own_absolutes(result)
    return sp.nan if node.is_Pow else result


def power(base: Expr, exponent: Expr) -> Expr:
    """base**exponent, left as it is if SymPy would work out a number of very many digits."""
    has_digits = any(f.is_number and f not in (0, 1, -1) for f in sp.Mul.make_args(base))
    return own_absolutes(base ** (_held(_held_if_huge(exponent)) if has_digits else exponent))


def _held_if_huge(exponent: Expr) -> Expr:
    if symbols_in(exponent) or exponent.is_Rational or isinstance(exponent, fn.Held):
        return exponent
    value = exponent.evalf(5)
    is_huge = abs(value) > MAX_WORKED_EXPONENT if value.is_Number else exponent.has(fn.Held)
    return fn.Held(exponent) if is_huge else exponent


def _held(number: Expr) -> Expr:
    is_long = number.is_Rational and max(abs(number.p), number.q) > MAX_WORKED_EXPONENT
    return fn.Held(number) if is_long else number


def own_absolutes(expression: Expr) -> Expr:
    """SymPy writes sqrt(x**2) with its own Abs."""
    if not expression.has(sp.Abs):
        return expression
    return expression.replace(sp.Abs, fn.Magnitude)


def rewrite(expression: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node from the leaves up."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rule(rebuild(node, tuple(map(visit, node.args))))
        return done[node]

    return visit(expression)


def substitute(expression: Expr, values: Mapping[Expr, Expr | int]) -> Expr:
    """Replace symbols, all at once."""
    done = {name: sp.S(value) for name, value in values.items()}

    def visit(node: Expr) -> Expr:
        if node not in done:
            untouched = symbols_in(node).isdisjoint(values)
            done[node] = node if untouched else rebuild(node, tuple(map(visit, node.args)))
        return done[node]

    return visit(expression)


@lru_cache(maxsize=2_000)
def elementary(expression: Expr) -> Expr:
    """Write out every shorthand, so that all spellings of a function become the same."""
    return rewrite(expression, lambda n: n.definition() if isinstance(n, fn.Defined) else n)


def standard(expression: Expr) -> Expr:
    """The expression in SymPy's own functions and symbols, for use outside symreg."""
    if expression.is_Symbol:
        return constant(expression.name)
    if isinstance(expression, fn.Defined) and not fn.traits_of(expression).standard:
        return standard(expression.definition())
    build = fn.traits_of(expression).standard or expression.func
    return build(*map(standard, expression.args)) if expression.args else expression
