"""From the density of y to the loss: minus its logarithm, taken factor by factor."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import (
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    Condition,
    Restriction,
)
from symreg.model.model import Model
from symreg.model.trees import elementary
from symreg.prover import branches
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.scope import Scope


def with_loss(model: Model, scope: Scope) -> Model:
    """The model, with the log of its density as a sum, and with what each term of that needs."""
    if (density := model.density) is None:
        return model
    tree = attempt(lambda: branches.lift(density, scope, keep_absolute=True), density)
    needs = [
        restriction
        for clause, piece in branches.pieces(tree)
        for base, exponent in _factors(piece, scope)
        for restriction in _needs(base, exponent, clause)
    ]
    loss = branches.map_pieces(lambda piece: -_logarithm(piece, scope), tree)
    return replace(model, loss=loss, loss_restrictions=(*model.loss_restrictions, *needs))


def _logarithm(product: Expr, scope: Scope) -> Expr:
    if product == 0:
        return sp.nan
    return sp.Add(*(exponent * _log_of(base) for base, exponent in _factors(product, scope)))


def _log_of(base: Expr) -> Expr:
    return elementary(base).args[0] if isinstance(base, fn.Gamma | fn.Factorial) else sp.log(base)


def _factors(product: Expr, scope: Scope) -> list[tuple[Expr, Expr]]:
    """Bases that are not negative, with their exponents. Those of unknown sign stay together."""
    known, unknown, facts = [], [], branches.plain_facts(scope)
    written = product.replace(fn.NormalPdf, lambda x: fn.NormalPdf(x).definition())
    for factor in sp.Mul.make_args(written):
        base, exponent = factor.as_base_exp()
        if not exponent.is_Integer or facts.signs(base) <= NONNEGATIVE:
            known.append((base, exponent))
        elif exponent.is_even:
            known.append((base**2, exponent / 2))
        else:
            unknown.append(factor)
    return known + [sp.Mul(*unknown).as_base_exp()] * bool(unknown)


def _needs(base: Expr, exponent: Expr, clause: Clause) -> list[Restriction]:
    """As 0⁰ = 1, a base may be zero where its exponent is."""
    when = () if exponent.is_number else (Condition(exponent, NONZERO),)
    signs = [(NONNEGATIVE, ())] * bool(when) + [(POSITIVE, when)]
    return [Restriction(Condition(base, must), (*clause, *more)) for must, more in signs]
