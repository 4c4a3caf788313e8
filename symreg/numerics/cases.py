"""Splits a loss into cases, each of which is smooth and can be rewritten on its own."""

import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.symbols import by_role
from symreg.model.trees import elementary, nodes, substitute
from symreg.numerics.edges import with_zero_logs
from symreg.prover import branches


def cases_of(row: RowCalculus) -> Expr:
    """The loss with every condition at the top, and a case for each value of a binary input."""
    z, scope = row.symbols.z, row.anywhere
    free = [link.symbol for link in row.model.links]

    def split(loss: Expr) -> Expr:
        for name in (name for name in by_role(loss) if name in scope.binary):
            return fn.Branch(name, 0, *(split(substitute(loss, {name: k})) for k in (1, 0)))
        tree = branches.lift(with_zero_logs(loss, 0, loss, z, scope, free), scope, True)
        return branches.map_pieces(lambda piece: _by_greater_exponential(piece, z), tree)

    return split(row.model.row_loss)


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
