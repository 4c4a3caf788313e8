"""Exact algebra on shares, where a share p and the sum q of the other shares are both at hand.

A polynomial in p is written in p and q so that every term has the same degree: 1 + εp becomes
q + (1 + ε)p. That is Bernstein's form, and it keeps its digits as either p or q goes to 0.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import floor

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K
from symreg.model.symbols import symbols_in
from symreg.model.trees import is_polynomial_step, rebuild
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part, log1p
from symreg.prover import algebra
from symreg.prover.algebra import Monomial, join
from symreg.prover.fuel import attempt

Pair = tuple[Expr, Expr]  # p and q


@dataclass(frozen=True, eq=False)
class ShareAlgebra:
    pairs: Sequence[Pair]
    logs: dict[Expr, Expr]  # of every share, and of every q
    constants: frozenset[Expr]  # the parameters

    def tidy(self, expression: Expr) -> Expr:
        done: dict[Expr, Expr] = {}

        def inside(node: Expr) -> Expr:
            """Tidy the arguments of its functions."""
            if node not in done:
                done[node] = self._node(node, inside, whole)
            return done[node]

        def whole(node: Expr) -> Expr:
            ready = inside(node)
            return attempt(partial(self._over_one_denominator, ready), ready)

        return whole(expression)

    def _node(
        self, node: Expr, inside: Callable[[Expr], Expr], whole: Callable[[Expr], Expr]
    ) -> Expr:
        if isinstance(node, Opaque):
            return node
        if not self._has_shares(node):  # multiplied out, (z - zₜ)² would cancel
            is_whole = node.is_Add and not self._is_constant(node)
            return Part(node) if is_whole else node
        if is_polynomial_step(node):
            return rebuild(node, tuple(map(inside, node.args)))
        if isinstance(node, sp.log):
            return self._logarithm(whole(node.args[0]), whole(node.args[0] - 1))
        if isinstance(node, sp.exp):
            return self._exponential(inside(node.args[0]))
        node = rebuild(node, tuple(map(whole, node.args)))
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
        return log1p(less_one) if is_small else sp.log(value)

    def _over_one_denominator(self, expression: Expr) -> Expr:
        if not self._has_shares(expression):
            return expression
        return algebra.map_sums(self._collected, algebra.combine(expression))

    def _collected(self, expression: Expr) -> Expr:
        """A sum with one term for each product of its other parts."""
        if not self._has_shares(expression):
            return expression
        groups: dict[Monomial, list[Expr]] = defaultdict(list)
        for monomial, scale in algebra.polynomial(expression).items():
            other = algebra.times(*map(self._other_part, monomial))
            groups[other].append(join(scale, algebra.times(monomial, algebra.inverse(other))))
        terms = (self._balanced(sp.Add(*some)) * join(1, key) for key, some in groups.items())
        return with_lowest_powers_out(sp.Add(*terms))

    def _other_part(self, factor: tuple[algebra.Atom, Fraction]) -> Monomial:
        """What is neither a constant nor a whole power of a p or a q."""
        (base, unit), power = factor
        if unit == 1 and any(base in pair for pair in self.pairs):
            power -= floor(power)
        is_constant = self._is_constant(base) and self._is_constant(unit)
        return frozenset() if is_constant else frozenset({((base, unit), power)})

    def _balanced(self, polynomial: Expr) -> Expr:
        def reduced(total: Expr) -> Expr:
            return algebra.factored(total.xreplace({q: 1 - p for p, q in self.pairs}))

        product = algebra.map_sums(reduced, algebra.combine(polynomial))
        return algebra.map_sums(self._homogeneous, product)

    def _homogeneous(self, total: Expr) -> Expr:
        for p, q in (pair for pair in self.pairs if total.has(pair[0])):
            terms = [(term, sp.degree(term, p)) for term in algebra.expanded(total).args]
            degree = max(own for _, own in terms)
            total = sp.Add(*(term * (p + q) ** (degree - own) for term, own in terms))
        return algebra.collected(total, [share for pair in self.pairs for share in pair])


def with_lowest_powers_out(total: Expr) -> Expr:
    """Take out of a sum what divides all its terms, and multiply nothing out."""
    if not total.is_Add:
        return total
    terms = [algebra.split(term) for term in total.args]
    tables = [dict(monomial) for _, monomial in terms]
    shared = [atom for atom in tables[0] if all(atom in table for table in tables)]
    lowest = algebra.times((atom, min(table[atom] for table in tables)) for atom in shared)
    rest = (join(scale, algebra.times(m, algebra.inverse(lowest))) for scale, m in terms)
    return join(1, lowest) * sp.Add(*rest)
