"""Long division, so that h/(1 - h) and 1/(1 - h) - 1 become the same sum of products."""

from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction

import sympy as sp
from sympy import Expr

from symreg.model.trees import rewrite
from symreg.prover import algebra
from symreg.prover.algebra import Atom, Monomial, Polynomial
from symreg.prover.fuel import Fuel

MAX_DIVISIONS = 1_000


def divided_out(expression: Expr, is_unknown: Callable[[Atom], bool]) -> Polynomial:
    """No product is left that has both a denominator and that denominator's leading term."""
    pending = algebra.polynomial(rewrite(expression, _with_plain_denominator))
    done: Polynomial = defaultdict(Fraction)
    fuel = Fuel(MAX_DIVISIONS)
    while pending:
        following: Polynomial = defaultdict(Fraction)
        for monomial, coefficient in pending.items():
            if (parts := _divided(monomial, is_unknown)) is None:
                done[monomial] += coefficient
                continue
            fuel.spend(1)
            for scale, part in parts:
                following[part] += coefficient * scale
        pending = {monomial: c for monomial, c in following.items() if c}
    return {monomial: c for monomial, c in done.items() if c}


def _with_plain_denominator(node: Expr) -> Expr:
    if not (node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp < 0):
        return node
    factors = []
    for factor in sp.Mul.make_args(algebra.factored(node.base)):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_Integer and base.could_extract_minus_sign():
            factors += [sp.S.NegativeOne ** (power * node.exp), (-base) ** (power * node.exp)]
        else:
            factors.append(factor**node.exp)
    return sp.Mul(*factors)


def _divided(
    monomial: Monomial, is_unknown: Callable[[Atom], bool]
) -> list[tuple[Fraction, Monomial]] | None:
    """The same product, with a leading term written as its denominator less the other terms."""
    powers = dict(monomial)

    def degree(term: Expr) -> tuple[Fraction, object]:
        own = (power for atom, power in algebra.split(term)[1] if is_unknown(atom))
        return sum(own, Fraction()), sp.default_sort_key(term)

    below = [a for a, p in monomial if a[0].is_Add and a[1] == 1 and p <= -1 and is_unknown(a)]
    for atom in sorted(below, key=sp.default_sort_key):
        *others, leading = sorted(atom[0].args, key=degree)
        scale, lead = algebra.split(leading)
        if lead and all(is_unknown(a) and 0 < p <= powers.get(a, 0) for a, p in lead):
            rest = algebra.times(monomial, algebra.inverse(lead))
            lower = (algebra.split(-term) for term in others)
            terms = [(Fraction(1), frozenset({(atom, Fraction(1))})), *lower]
            return [(c / scale, algebra.times(rest, part)) for c, part in terms]
    return None
