"""Differentiation in index notation, and the working out of the sums that it leaves."""

from collections.abc import Callable, Collection

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.model import functions as fn
from symreg.model.indexed import (
    TRUE,
    Holder,
    Total,
    delta,
    entry,
    free_indices,
    indices_of,
    map_totals,
    moved,
    relabeled,
    total,
)
from symreg.model.symbols import Variable, by_role, variables_in, varies
from symreg.model.trees import rewrite, substitute
from symreg.prover import algebra
from symreg.prover.fuel import Fuel, attempt

MAX_TERMS = 200  # into which one sum is split

Rate = Callable[[str, str], Expr]  # how fast a vector's entry at an index moves


def along(expression: Expr, rate: Rate, taken: str = "") -> Expr:
    """The chain rule, through each entry and each sum. The rates may use the `taken` indices."""

    def visit(formula: Expr, taken: str) -> Expr:
        holder, parts = Holder(), []
        held = holder.held(formula)
        for name in (name for name in by_role(held) if isinstance(name, Variable)):
            if name in holder.meanings:
                each = relabeled(holder.meanings[name], taken)
                speed = total(visit(each.term, taken), each.index)
            else:
                speed = rate(name.name[0], indices_of(name))
            if speed != 0:
                parts.append(holder.released(derivative(held, name)) * speed)
        return sp.Add(*parts)

    return relabeled(refuse_if_large(visit(expression, taken), "loss"))


def partial(expression: Expr, vector: str, index: str) -> Expr:
    """In one entry, with every other vector held."""
    return along(expression, lambda name, at: delta(at, index) * int(name == vector), index)


def with_indicators(expression: Expr) -> Expr:
    """A case that is a polynomial, or else zero, becomes a product with 1[condition]."""

    def rule(node: Expr) -> Expr:
        if isinstance(node, fn.Branch) and all(map(is_plain, node.args[2:])):
            gap, inclusive, then, otherwise = node.args
            return otherwise + (then - otherwise) * fn.Branch(gap, inclusive, 1, 0)
        if node.is_Pow and is_indicator(node.base) and node.exp.is_positive:
            return node.base
        for step in filter(is_indicator, node.args if node.is_Mul else ()):
            bases = {factor.as_base_exp()[0] for factor in node.args if not is_fraction(factor)}
            if bases & {fn.Maximum(0, step.args[0]), fn.Maximum(step.args[0], 0)}:
                return node / step
        return node

    def is_plain(side: Expr) -> bool:
        return not varies(side) or bool(side.is_polynomial(*variables_in(side)))

    def is_fraction(factor: Expr) -> bool:
        return not factor.as_base_exp()[1].is_positive

    return rewrite(expression, rule)


def is_indicator(node: Expr) -> bool:
    return isinstance(node, fn.Branch) and node.args[2:] == (1, 0)


def collapsed(expression: Expr, kept: Collection[Expr] = (), with_label: bool = True) -> Expr:
    """Sums are split and common factors come out. Each δ picks out one term, and so may y.

    The `kept` sums are not split, so that the reader still knows them.
    """

    def of_sum(each: Total) -> Expr:
        term, index = map_totals(each.term, of_sum), each.index
        products = [term] if relabeled(each) in kept else _products(term, index)
        return sp.Add(*(of_product(product, index) for product in products))

    def of_product(product: Expr, index: str) -> Expr:
        for other in sorted(free_indices(product) - {index, TRUE}) + [TRUE] * with_label:
            if substitute(product, {delta(other, index): 0}) == 0:
                return moved(product, {index: other})
        own, common = factors_with(index, product)
        return common * total(algebra.merge_powers(own), index)

    return relabeled(map_totals(expression, of_sum))


def factors_with(index: str, product: Expr) -> tuple[Expr, Expr]:
    """The product of those that have the index, and that of the others."""
    parts = sp.sift(sp.Mul.make_args(product), lambda f: index in free_indices(f), binary=True)
    return sp.Mul(*parts[0]), sp.Mul(*parts[1])


def _products(term: Expr, index: str) -> list[Expr]:
    """The term multiplied out, but for 1 - y: a sum over the wrong classes reads best as it is."""
    fuel, mask = Fuel(MAX_TERMS), 1 - entry("y", index)

    def spread(product: Expr) -> list[Expr]:
        fuel.spend(1)
        factors = sp.Mul.make_args(product)
        for bracket in (f for f in factors if f.is_Add and f != mask and index in free_indices(f)):
            rest = sp.Mul(*(factor for factor in factors if factor != bracket))
            return [each for part in bracket.args for each in spread(rest * part)]
        return [product]

    return attempt(lambda: spread(term), [term])
