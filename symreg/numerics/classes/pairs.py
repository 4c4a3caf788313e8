"""Exact algebra on shares, where a share p and the sum q of the other shares are both at hand.

A polynomial in p is written in p and q so that every term has the same degree: 1 + εp becomes
q + (1 + ε)p. That is Bernstein's form, and it keeps its digits as either p or q goes to 0.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from math import floor

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.symbols import symbols_in
from symreg.model.trees import is_polynomial_step, rebuild, size
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part, log1p
from symreg.prover import algebra
from symreg.prover.algebra import Monomial, join
from symreg.prover.fuel import Fuel, attempt

FUEL = 80_000  # nodes of sums, for one view; past that they stay as they are, which is exact too

Pair = tuple[Expr, Expr]  # p and q


@dataclass(frozen=True, eq=False)
class ShareAlgebra:
    pairs: Sequence[Pair]
    logs: dict[Expr, Expr]  # of every share, and of every q
    constants: frozenset[Expr]  # the parameters
    is_careful: bool  # it may spend a second logarithm
    joins: bool  # it puts each sum over one denominator, and not only if that is shorter
    _fuel: Fuel = field(default_factory=lambda: Fuel(FUEL))
    _done: dict[Expr, Expr] = field(default_factory=dict)

    def tidy(self, expression: Expr) -> Expr:
        if expression not in self._done:
            ready = self._inside(expression)
            self._done[expression] = attempt(partial(self._shortest, ready), ready)
        return self._done[expression]

    def _inside(self, node: Expr) -> Expr:
        """With its functions tidied, and its own sums and products as they were."""
        if isinstance(node, Opaque):
            return node
        if not self._has_shares(node):  # multiplied out, (z - zₜ)² would cancel
            is_whole = node.is_Add and not self._is_constant(node)
            return Part(node) if is_whole else node
        if is_polynomial_step(node):
            return rebuild(node, tuple(map(self._inside, node.args)))
        if isinstance(node, sp.log) and isinstance(node.args[0], fn.Branch | fn.Branching):
            gap, inclusive, *sides = node.args[0].as_branch().args
            return self._inside(
                fn.Branch(gap, inclusive, *(rebuild(node, (side,)) for side in sides))
            )
        if isinstance(node, sp.log):
            return self._logarithm(self.tidy(node.args[0]), self.tidy(node.args[0] - 1))
        if isinstance(node, sp.exp):
            return self._exponential(self._inside(node.args[0]))
        node = rebuild(node, tuple(map(self.tidy, node.args)))
        if isinstance(node, fn.Branch | fn.Branching):  # shares are positive
            gap, _, then, otherwise = node.as_branch().args
            return then if gap.is_positive else otherwise if gap.is_negative else node
        return node

    def _has_shares(self, node: Expr) -> bool:
        return not symbols_in(node).isdisjoint((*self.logs, *self.logs.values()))

    def _is_constant(self, node: Expr) -> bool:
        return symbols_in(node) <= self.constants | {K}

    def _exponential(self, exponent: Expr) -> Expr:
        """exp(n·log p) is pⁿ."""
        terms = attempt(partial(algebra.expanded, exponent), exponent)
        powers = {share: terms.coeff(log) for share, log in self.logs.items()}
        if not all(map(self._is_constant, powers.values())):
            return sp.exp(exponent)
        rest = terms.xreplace(dict.fromkeys(self.logs.values(), sp.S.Zero))
        if any(map(self._has_shares, (rest, *terms.atoms(sp.Function)))):
            return sp.exp(exponent)
        return sp.Mul(sp.exp(rest), *(share**power for share, power in powers.items()))

    def _logarithm(self, value: Expr, less_one: Expr) -> Expr:
        factors = [factor.as_base_exp() for factor in sp.Mul.make_args(value)]
        shares, others = sp.sift(factors, lambda factor: factor[0] in self.logs, binary=True)
        if shares:
            rest = sp.Mul(*(base**power for base, power in others))
            return sp.Add(*(power * self.logs[base] for base, power in shares), sp.log(rest))
        # Where value - 1 is a multiple of a share, it is small whenever that share is.
        is_small = any(f.as_base_exp()[0] in self.logs for f in sp.Mul.make_args(less_one))
        if is_small or not self.is_careful:
            return log1p(less_one) if is_small else sp.log(value)
        return fn.Branch(value - sp.S.Half, 0, log1p(less_one), sp.log(value))

    def _shortest(self, expression: Expr) -> Expr:
        if not self._has_shares(expression):
            return expression
        apart = algebra.map_sums(self._collected, expression)
        joined = attempt(lambda: algebra.map_sums(self._collected, algebra.combine(apart)), apart)
        # A share may underflow, so a sum that does not divide by one is kept that way.
        is_shorter = size(joined) < size(apart) and self._divisors(joined) <= self._divisors(apart)
        return joined if self.joins or is_shorter else apart

    def _divisors(self, product: Expr) -> set[Expr]:
        factors = (factor.as_base_exp() for factor in sp.Mul.make_args(product))
        return {base for base, power in factors if base in self.logs and power.is_negative}

    def _collected(self, expression: Expr) -> Expr:
        """A sum with one term for each product of its other parts."""
        if not self._has_shares(expression):
            return expression
        self._fuel.spend(size(expression))
        groups: dict[Monomial, list[Expr]] = defaultdict(list)
        for monomial, scale in algebra.polynomial(expression).items():
            other = algebra.times(*map(self._other_part, monomial))
            groups[other].append(join(scale, algebra.times(monomial, algebra.inverse(other))))
        terms = (
            self._bernstein(sp.Add(*some), self.pairs) * join(1, key)
            for key, some in groups.items()
        )
        return with_lowest_powers_out(sp.Add(*terms))

    def _other_part(self, factor: tuple[algebra.Atom, Fraction]) -> Monomial:
        """What is neither a constant nor a whole power of a p or a q."""
        (base, unit), power = factor
        if unit == 1 and any(base in pair for pair in self.pairs):
            power -= floor(power)
        is_constant = self._is_constant(base) and self._is_constant(unit)
        return frozenset() if is_constant else frozenset({((base, unit), power)})

    def _bernstein(self, polynomial: Expr, pairs: Sequence[Pair]) -> Expr:
        def reduced(total: Expr) -> Expr:
            self._fuel.spend(10 * size(total))  # factoring is the slow part
            return algebra.factored(total.xreplace({q: 1 - p for p, q in pairs}))

        product = algebra.map_sums(reduced, algebra.combine(polynomial))
        return algebra.map_sums(partial(self._homogeneous, pairs=pairs), product)

    def _homogeneous(self, total: Expr, pairs: Sequence[Pair]) -> Expr:
        """In the first pair, with each coefficient in the other pairs at its own least degree."""
        if not any(total.has(p) for p, _ in pairs):
            return total
        (p, q), *others = pairs
        terms = [(term, sp.degree(term, p)) for term in sp.Add.make_args(algebra.expanded(total))]
        degree = max(own for _, own in terms)
        total = algebra.expanded(sp.Add(*(term * (p + q) ** (degree - own) for term, own in terms)))
        groups = sp.sift(sp.Add.make_args(total), lambda term: sp.degree(term, p))
        powers = {p**i * q ** (degree - i): sp.Add(*some) for i, some in groups.items()}
        return sp.Add(
            *(power * self._bernstein(part / power, others) for power, part in powers.items())
        )


def with_lowest_powers_out(total: Expr) -> Expr:
    """Take out of a sum what divides all its terms, and multiply nothing out."""
    if not total.is_Add:
        return total
    terms = [algebra.split(term) for term in total.args]
    tables = [dict(monomial) for _, monomial in terms]
    shared = {atom for atom, _ in frozenset.intersection(*(monomial for _, monomial in terms))}
    # Taking 1/p out of pᵃ/p + 1 would divide by a number that may underflow.
    atoms = {atom for table in tables for atom in table if atom[0].is_Symbol}
    mixed = {base for base, unit in atoms - shared if unit != 1}
    shared |= {atom for atom in atoms if atom[0] not in mixed}
    lowest = algebra.times((a, min(table.get(a, Fraction()) for table in tables)) for a in shared)
    rest = (join(scale, algebra.times(m, algebra.inverse(lowest))) for scale, m in terms)
    return join(1, lowest) * sp.Add(*rest)
