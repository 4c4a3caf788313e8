"""Writes an expression as a product of the simplest parts that decide its sign."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NEGATIVE, POSITIVE, ZERO, Signs
from symreg.model.symbols import by_role, symbols_in
from symreg.model.trees import elementary, nodes, rebuild, size
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.signs import Facts, of_power, of_product, same_sign_as

MAX_SIZE = 300
MAX_DEPTH = 8


@dataclass(frozen=True)
class Factor:
    base: Expr
    outcomes: tuple[Signs, Signs, Signs] = (NEGATIVE, ZERO, POSITIVE)  # for each sign of the base

    def signs(self, of_base: Signs) -> Signs:
        return frozenset().union(*(self.outcomes[sign + 1] for sign in of_base))

    def times(self, other: Factor) -> Factor:
        """The product with another factor that has the same base."""
        low, zero, high = map(of_product, zip(self.outcomes, other.outcomes, strict=True))
        return Factor(self.base, (low, zero, high))

    def through(self, outer: Callable[[int], Signs]) -> Factor:
        """The factor, after a function that sends each sign to some others."""
        low, zero, high = (frozenset().union(*map(outer, signs)) for signs in self.outcomes)
        return Factor(self.base, (low, zero, high))


def sign_factors(expression: Expr, facts: Facts, subject: Expr | None = None) -> list[Factor]:
    """Wherever the expression has a value, its sign is the product of theirs.

    Each is solved for the `subject` as far as it can be: by default, for its leading symbol.
    """
    found = attempt(lambda: list(_Factoring(facts, subject).of(expression)), [Factor(expression)])
    by_base: dict[Expr, Factor] = {}
    for factor in found:
        earlier = by_base.get(factor.base)
        by_base[factor.base] = factor.times(earlier) if earlier else factor
    return list(by_base.values())


@dataclass(frozen=True)
class _Factoring:
    facts: Facts
    subject: Expr | None

    def of(self, node: Expr, depth: int = MAX_DEPTH) -> Iterator[Factor]:
        if len(known := self.facts.signs(node)) == 1:
            yield Factor(sp.S(min(known)))
        elif node.is_Mul and not self._may_excuse_a_logarithm(node):
            for part in node.args:
                yield from self.of(part, depth)
        elif node.is_Pow or isinstance(node, fn.Magnitude):
            yield from self._of_power(node, depth)
        elif depth and (simpler := self._simpler(node)) is not None:
            yield from self.of(simpler, depth - 1)
        elif node.is_Add and _reads_backward(node):
            yield Factor(-node.primitive()[1], (POSITIVE, ZERO, NEGATIVE))
        else:
            yield Factor(node.primitive()[1] if node.is_Add else node)

    def _may_excuse_a_logarithm(self, product: Expr) -> bool:
        """Whether it may be 0·log 0 somewhere, which has a value though its factors do not."""
        arguments = (node.args[0] for node in nodes(product) if isinstance(node, sp.log))
        return any(0 in self.facts.signs(argument) for argument in arguments) and any(
            0 in self.facts.signs(part) and not isinstance(part, sp.log) for part in product.args
        )

    def _of_power(self, node: Expr, depth: int) -> Iterator[Factor]:
        base, exponent = node.args if node.is_Pow else (node.args[0], sp.S(2))
        exponents = self.facts.signs(exponent)
        parts = list(self.of(base, depth))
        if not exponent.is_Integer:
            # The root of a product is not the product of the roots, if two signs are in doubt.
            unsure = [part for part in parts if not part.base.is_Integer]
            fixed = of_product(p.signs(self.facts.signs(p.base)) for p in parts if p not in unsure)
            parts = [Factor(base)]
            if len(unsure) == 1:
                parts = [unsure[0].through(lambda sign: of_product([frozenset({sign}), fixed]))]
        for part in parts:
            yield part.through(lambda sign: of_power(sign, exponent, exponents))

    def _simpler(self, node: Expr) -> Expr | None:
        """An expression with the same sign."""
        if (alike := same_sign_as(node)) is not None:
            return alike
        if not node.is_Add or size(node) > MAX_SIZE:
            return None
        if (difference := _of_arguments(node)) is not None:
            return difference
        for form in dict.fromkeys((node, elementary(node))):
            product = algebra.factored(form)
            if not product.is_Add and not self._gains_a_pole(form, product):
                scale, rest = product.as_coeff_Mul()
                if not rest.is_Add:
                    return product
                product = sp.sign(scale) * rest
            if product.is_Add and (isolated := self._isolated(product)) is not None:
                return isolated
            if product.is_Add and size(product) < size(node):
                return product
        return None

    def _gains_a_pole(self, total: Expr, product: Expr) -> bool:
        """Factoring takes x**(p - 1) as x**p/x, which has no value at zero."""
        signs = self.facts.signs
        bases = {node.base for node in nodes(total) if node.is_Pow and not node.exp.is_Rational}
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(product))
        return any(base in bases and 0 in signs(base) and -1 in signs(e) for base, e in powers)

    def _isolated(self, total: Expr) -> Expr | None:
        """If the subject is only in f(u), then f(u) - c has the sign of u - f⁻¹(c)."""
        for name in by_role(total)[:1] if self.subject is None else [self.subject]:
            for part, (scale, rest) in algebra.linear_forms(total).items():
                is_alone = name not in symbols_in(scale) | symbols_in(rest)
                if part.is_Symbol or not is_alone or name not in symbols_in(part):
                    continue
                if (direction := self.facts.signs(scale)) in (POSITIVE, NEGATIVE):
                    difference = self._undone(part, algebra.combine(-rest / scale))
                    return None if difference is None else min(direction) * difference
        return None

    def _undone(self, part: Expr, level: Expr) -> Expr | None:
        signs = self.facts.signs
        if inverse := fn.traits_of(part).inverse:
            is_reached = signs(level) == POSITIVE or isinstance(part, sp.log)
            return part.args[0] - inverse(level) if is_reached else None
        if not part.is_Pow or signs(level) != POSITIVE:
            return None
        base, exponent = part.args
        if not symbols_in(base) and signs(base) == POSITIVE:
            return exponent * sp.log(base) - sp.log(level)
        is_root = exponent.is_Rational and not exponent.is_Integer
        is_monotone = signs(exponent) in (POSITIVE, NEGATIVE) and (is_root or -1 not in signs(base))
        if not is_monotone or (symbols_in(exponent) and level != 1):
            return None
        return min(signs(exponent)) * (base - rebuild(part, (level, 1 / exponent)))


@lru_cache(maxsize=5_000)
def _reads_backward(total: Expr) -> bool:
    """Whether the term with the leading symbol is subtracted, as in y - z."""
    names = by_role(total)
    terms = [term for term in total.args if not names or names[0] in symbols_in(term)]
    leading = max(terms, key=lambda term: term.as_coeff_Mul()[1].sort_key())
    return bool(leading.as_coeff_Mul()[0] < 0)


def _of_arguments(total: Expr) -> Expr | None:
    """f(u) - f(v) has the sign of u - v, if f rises."""
    if len(total.args) != 2:
        return None
    (a, first), (b, second) = (term.as_coeff_Mul() for term in total.args)
    ends = fn.traits_of(first).ends
    if not ends or first.func != second.func or a != -b:
        return None
    return (1 if (a > 0) == (ends[0] < ends[1]) else -1) * (first.args[0] - second.args[0])
