"""Sums of logarithms, regrouped so that each coefficient multiplies the log of one ratio.

y·log y - y·log h becomes y·log(y/h), which can be computed from y - h where the two are close.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import sympy as sp
from sympy import Expr

from symreg.model.symbols import symbols_in
from symreg.model.trees import size
from symreg.prover import algebra

Ratio = dict[Expr, int]  # the power of each factor

MAX_POWER = 4


def grouped(logs: Mapping[Expr, Expr], preferred: Sequence[Expr]) -> list[tuple[Expr, Ratio]]:
    """Σ coefficient·log(factor) as Σ weight·log(ratio), with `preferred` weights where they do."""

    def lopsided(terms: list[tuple[Expr, Ratio]]) -> int:
        return sum(not w.is_number and min(r.values()) * max(r.values()) > 0 for w, r in terms)

    options = dict.fromkeys(
        tuple(dict.fromkeys([*first, *preferred])) for first in ([], [sp.S.One])
    )
    return min((list(_in_weights(logs, option)) for option in options), key=lopsided)


def _in_weights(
    logs: Mapping[Expr, Expr], preferred: Sequence[Expr]
) -> Iterator[tuple[Expr, Ratio]]:
    weights = list(dict.fromkeys([*preferred, *sorted(logs.values(), key=size)]))
    reduced, pivots = _matrix(weights).rref()
    for row, pivot in enumerate(pivots):
        shares = {factor: reduced[row, weights.index(c)] for factor, c in logs.items()}
        shares = {factor: share for factor, share in shares.items() if share}
        for group in _related(shares) if weights[pivot].is_number else [shares] * bool(shares):
            unit = sp.gcd(list(group.values())) if len(group) > 1 else next(iter(group.values()))
            powers = {factor: int(share / unit) for factor, share in group.items()}
            may_cancel = (
                min(powers.values()) < 0 < max(powers.values()) or not weights[pivot].is_number
            )
            if may_cancel and max(map(abs, powers.values())) <= MAX_POWER:
                sign = 1 if powers[max(powers, key=sp.default_sort_key)] > 0 else -1
                yield sign * unit * weights[pivot], {f: sign * n for f, n in powers.items()}
            else:
                yield from ((share * weights[pivot], {f: 1}) for f, share in group.items())


def _matrix(weights: Sequence[Expr]) -> sp.Matrix:
    """A column for each weight: its coefficients as a polynomial, over a common denominator."""
    products = [algebra.split(weight) for weight in weights]
    below: dict[algebra.Atom, Fraction] = {}
    for atom, power in (item for _, monomial in products for item in monomial):
        below[atom] = max(below.get(atom, Fraction()), -power)
    columns = [
        algebra.polynomial(algebra.join(c, algebra.times(monomial, below.items())))
        for c, monomial in products
    ]
    monomials = dict.fromkeys(monomial for column in columns for monomial in column)
    return sp.Matrix([[sp.Rational(column.get(m, 0)) for column in columns] for m in monomials])


def _related(shares: Mapping[Expr, Expr]) -> list[dict[Expr, Expr]]:
    """Groups of logarithms that might cancel: they share symbols, and are equally large."""
    groups: list[dict[Expr, Expr]] = []
    for factor, share in shares.items():
        near = [
            group
            for group in groups
            if any(
                symbols_in(factor) & symbols_in(f) and abs(s) == abs(share)
                for f, s in group.items()
            )
        ]
        joined = {f: s for group in near for f, s in group.items()} | {factor: share}
        groups = [*(group for group in groups if group not in near), joined]
    numbers = [group for group in groups if not any(map(symbols_in, group))]
    others = [group for group in groups if group not in numbers]
    if len(others) == 1:  # as in log(erfc(x)/2)
        return [{f: s for group in groups for f, s in group.items()}]
    return groups
