"""Splits a loss into cases, each of which is smooth and can be rewritten on its own."""

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.symbols import RowSymbols, by_role
from symreg.model.trees import elementary, nodes, substitute
from symreg.numerics.edges import with_zero_logs
from symreg.numerics.primitives import ErfcRest
from symreg.numerics.products import factored
from symreg.prover import algebra, branches
from symreg.prover.fuel import attempt


def cases_of(row: RowCalculus) -> Expr:
    """The loss with every condition at the top, and a case for each value of a binary input."""
    z, scope = row.symbols.z, row.anywhere
    free = [link.symbol for link in row.model.links]

    def split(loss: Expr) -> Expr:
        for name in (name for name in by_role(loss) if name in scope.binary):
            return fn.Branch(name, 0, *(split(substitute(loss, {name: k})) for k in (1, 0)))
        tree = branches.lift(with_zero_logs(loss, 0, loss, z, scope, free), scope, True)
        tree = branches.map_pieces(_by_normal_tail, tree)
        return branches.map_pieces(lambda piece: _by_greater_exponential(piece, z), tree)

    loss, y = row.model.row_loss, row.symbols.y
    if row.model.labels.whole and _has_rising_factorial(loss, row.symbols):
        return fn.Branch(y, 0, split(loss), split(substitute(loss, {y: 0})))
    return split(loss)


def _has_rising_factorial(loss: Expr, symbols: RowSymbols) -> bool:
    """Γ(u + y)/Γ(u), with z in u, is best dropped for y = 0. Other counts make too many cases."""
    gammas = (node.args[0] for node in nodes(elementary(loss)) if isinstance(node, fn.LogGamma))
    moving = {x for x in gammas if x.has(symbols.z)}
    return len(moving) == 2 and any(x + symbols.y in moving for x in moving)


def _by_normal_tail(loss: Expr) -> Expr:
    """log erfc(x) falls as -x². If other terms cancel that, they do so in algebra for large x."""
    terms = sp.Add.make_args(elementary(loss))
    for term in terms:
        weight, logarithm = term.as_coeff_Mul()
        if not isinstance(logarithm, sp.log):
            continue
        scale, tail = logarithm.args[0].as_coeff_Mul()
        if not isinstance(tail, fn.Erfc):
            continue
        x, others = tail.args[0], (each for each in terms if each != term)
        rational, rest = sp.sift(others, _is_rational, True)
        parts = sp.Add(*rational), -weight * x**2
        if _term_count(sp.Add(*parts)) < sum(map(_term_count, parts)) - 1:
            lesser = weight * (sp.log(scale * sp.pi**-sp.S.Half) - sp.log(x) - ErfcRest(x))
            return fn.Branch(x - 2, 1, sp.Add(factored(sp.Add(*parts)), lesser, *rest), loss)
    return loss


def _is_rational(term: Expr) -> bool:
    return not term.has(sp.Function)


def _term_count(value: Expr) -> int:
    return attempt(lambda: len(algebra.polynomial(value)), 0)


def _by_greater_exponential(loss: Expr, z: Expr) -> Expr:
    """The log of a mixture, a·exp(u) + b·exp(v), is u + log(a + b·exp(v - u)) where u ≥ v."""
    written = elementary(loss)
    for logarithm in (n for n in nodes(written) if isinstance(n, sp.log) and n.args[0].is_Add):
        terms = [_scale_and_exponent(term) for term in logarithm.args[0].args]
        exponents = list(dict.fromkeys(exponent for _, exponent in terms))
        if len(exponents) != 2 or not all(e.has(z) and not (e / z).is_number for e in exponents):
            continue
        sides = (
            top + sp.log(sp.Add(*(a * sp.exp(u - top) for a, u in terms))) for top in exponents
        )
        gap = exponents[0] - exponents[1]
        return fn.Branch(gap, 1, *(written.xreplace({logarithm: side}) for side in sides))
    return loss


def _scale_and_exponent(term: Expr) -> tuple[Expr, Expr]:
    scale, growth = sp.sift(sp.Mul.make_args(term), lambda f: not isinstance(f, sp.exp), True)
    return sp.Mul(*scale), sp.Add(*(each.args[0] for each in growth))
