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
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, rewrite, size
from symreg.prover import algebra, branches
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.scope import Scope

_SIMPLE_POWERS = (1, -1, sp.S.Half, -sp.S.Half)


def with_loss(model: Model, scope: Scope) -> Model:
    """The model, with the log of its density as a sum, and with what each term of that needs."""
    if model.density is None:
        return replace(model, loss=rewrite(model.loss, _with_short_argument))
    density = rewrite(model.density, _with_short_argument)
    tree = attempt(lambda: branches.lift(density, scope, keep_absolute=True), density)
    needs = [
        restriction
        for clause, piece in branches.pieces(tree)
        for base, exponent in _factors(piece, scope)
        for restriction in _needs(base, exponent, clause, model)
    ]
    loss = branches.map_pieces(lambda piece: -_logarithm(piece, scope), tree)
    restrictions = *model.loss_restrictions, *needs
    return replace(
        model, loss=loss, density=rewrite(density, _with_gammas), loss_restrictions=restrictions
    )


def _with_short_argument(node: Expr) -> Expr:
    """The beta function of h·φ and (1 - h)·φ has Γ(φ) in it."""
    if fn.traits_of(node).pole is None or size(argument := node.args[0]) > 40:
        return node
    expanded = attempt(lambda: algebra.expanded(argument), argument)
    return node.func(expanded) if symbols_in(expanded) < symbols_in(argument) else node


def _with_gammas(node: Expr) -> Expr:
    """exp(lbeta(a, b)) is a ratio of Γ's."""
    terms = (
        [t.as_coeff_Mul() for t in sp.Add.make_args(node.args[0])]
        if isinstance(node, sp.exp)
        else []
    )
    if not terms or not all(abs(k) == 1 and isinstance(f, fn.LogGamma) for k, f in terms):
        return node
    return sp.Mul(*(fn.Gamma(f.args[0]) ** k for k, f in terms))


def _logarithm(product: Expr, scope: Scope) -> Expr:
    if product == 0:
        return sp.nan
    factors = _factors(product, scope)
    numbers = [(base, power) for base, power in factors if base is sp.pi or base.is_Rational]
    numbers = [(base, power) for base, power in numbers if base > 0 and power in _SIMPLE_POWERS]
    terms = (_log_of_power(base, power) for base, power in factors if (base, power) not in numbers)
    return sp.Add(*terms, _log_of_number(sp.Mul(*(base**power for base, power in numbers))))


def _log_of_number(number: Expr) -> Expr:
    """As one term: SymPy holds 1/√(2π) as √2/(2√π)."""
    has_roots = any(not power.exp.is_Integer for power in number.atoms(sp.Pow))
    exponent = (2 if has_roots else 1) * (1 if number >= 1 else -1)
    return sp.log(number**exponent) / exponent


def _log_of_power(base: Expr, exponent: Expr) -> Expr:
    is_negated = all(term.could_extract_minus_sign() for term in sp.Add.make_args(exponent))
    return -(-exponent * _log_of(base)) if is_negated else exponent * _log_of(base)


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


def _needs(base: Expr, exponent: Expr, clause: Clause, model: Model) -> list[Restriction]:
    """As 0⁰ = 1, a base may be zero where its exponent is, unless a fit moves that exponent."""
    used = symbols_in(exponent)
    is_moved = bool(used) and used <= {link.symbol for link in model.links}
    when = () if exponent.is_number or is_moved else (Condition(exponent, NONZERO),)
    signs = [(NONNEGATIVE, ())] * bool(when) + [(POSITIVE, when)]
    return [Restriction(Condition(base, must), (*clause, *more)) for must, more in signs]
