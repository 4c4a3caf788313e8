"""Writes a loss in the logs of shares, and differentiates it in that form.

If a formula has the sum S = Σ exp(a), then exp(a)/S is each class's share of it. A share and its
log can be computed where exp(a) and S overflow. From here on the entry h stands for that log.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.differential import (
    Differential,
    Jacobian,
    partial_derivative,
    summed,
)
from symreg.calculus.derivatives import derivative
from symreg.model.classes import ClassSum, K, is_entrywise, outer_sums
from symreg.model.symbols import Column, Variable
from symreg.model.trees import nodes, rebuild, rewrite
from symreg.numerics.gammas import Opaque
from symreg.prover import algebra
from symreg.prover.fuel import attempt
from symreg.prover.region import Region
from symreg.prover.scope import Scope

z, y, log_share = Variable("z"), Column("y"), Variable("h")
_log_total = Variable("_log_total")


class Whole(Opaque):
    """Its argument, which algebra must not take apart, nor its derivatives."""

    def _eval_derivative(self, variable: Expr) -> Expr:
        slope = derivative(self.args[0], variable)
        return slope if slope == 0 else Whole(slope)


def with_entries(expression: Expr, values: Mapping[Expr, Expr | int]) -> Expr:
    """Replace parts that stand outside all sums. Here 0·log 0 is 0."""
    if y in values and len(values) > 1:  # what y switches off may have no value at this class
        rest = {name: value for name, value in values.items() if name != y}
        return with_entries(with_entries(expression, {y: values[y]}), rest)
    done = {each: each for each in outer_sums(expression)}
    done |= {name: sp.S(value) for name, value in values.items()}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rebuild(node, tuple(map(visit, node.args)))
        return done[node]

    return visit(expression)


@dataclass(frozen=True)
class Shares:
    exponent: Expr | None  # a, if there is such a sum

    @classmethod
    def of(cls, formula: Expr, scope: Scope) -> Shares:
        """Those of the innermost sum that the formula divides by, or takes the log of."""
        parts = nodes(_plain(formula))
        users = (n for n in parts if isinstance(n, sp.log) or (n.is_Pow and not n.exp.is_positive))
        terms = (total.args[0] for user in users for total in outer_sums(user.args[0]))
        exponents = (_exponent_of(term, scope) for term in terms)
        return cls(next((a for a in exponents if a is not None and a.has(z)), None))

    @cached_property
    def log_total(self) -> Expr | None:
        """log S, as a - log share at the true class."""
        return None if self.exponent is None else ClassSum(y * (self.exponent - log_share))

    def written(self, formula: Expr) -> Expr:
        if self.exponent is None:
            return _plain(formula)
        form = rewrite(formula, lambda node: _rule(self._in_shares(node)))
        return self._without_total(form).xreplace({_log_total: self.log_total})

    def _in_shares(self, node: Expr) -> Expr:
        """exp(n·a + b) is exp(n·log share)·exp(n·log S + b)."""
        if isinstance(self.exponent, sp.log):
            is_term = node == self.exponent.args[0]
            return sp.exp(log_share) * sp.exp(_log_total) if is_term else node
        if not isinstance(node, sp.exp) or (times := self._multiple(node.args[0])) is None:
            return node
        rest = _expanded(node.args[0] + times * (_log_total - self.exponent))
        if partial_derivative(rest, z) != 0:
            return node
        return sp.Mul(sp.exp(times * log_share), *map(sp.exp, sp.Add.make_args(rest)))

    def _multiple(self, exponent: Expr) -> Expr | None:
        ratio = partial_derivative(exponent, z) / partial_derivative(self.exponent, z)
        return None if ratio == 0 or is_entrywise(ratio) else ratio

    def _without_total(self, form: Expr) -> Expr:
        """In log S - Σ y·a, write a as log share + log S, so that log S cancels in algebra."""
        if not form.has(_log_total) or (times := self._multiple(z)) is None:
            return form
        score = times * (log_share + _log_total) + _expanded(z - times * self.exponent)

        def rule(node: Expr) -> Expr:
            if isinstance(node, ClassSum) and node.has(_log_total):
                return rewrite(summed(_expanded(node.args[0])), _rule)
            if isinstance(node, sp.exp):
                return sp.Mul(*map(sp.exp, sp.Add.make_args(_expanded(node.args[0]))))
            return _expanded(node) if node.is_Add and node.has(_log_total) else node

        other = rewrite(form.xreplace({z: score}), rule)
        return other if other.count(_log_total) < form.count(_log_total) else form

    @cached_property
    def differential(self) -> Differential:
        if self.exponent is None:
            return Differential(z)
        own, share = Differential(z).jacobian(self.exponent), sp.exp(log_share)
        if own.diagonal.has(z) and not own.products:  # apart, σ and 1/softplus may overflow
            own = Jacobian(Whole(own.diagonal))
        others = (summed(share * left) * right for left, right in own.products)
        total = rewrite(sp.Add(share * own.diagonal, *others), _known_sum)  # the gradient of log S
        products = (*own.products, (sp.S.NegativeOne, total))
        return Differential(z, {log_share: Jacobian(own.diagonal, products)})


@dataclass(frozen=True)
class Derivatives:
    shares: Shares
    loss: Expr
    slope: Expr
    curvature: Jacobian

    @classmethod
    def of(cls, row_loss: Expr, hypothesis: Expr, scope: Scope) -> Derivatives:
        shares = Shares.of(row_loss, scope)
        if shares.exponent is None and row_loss.has(*outer_sums(hypothesis)):  # as 1/h does
            shares = Shares.of(hypothesis, scope)
        loss = shares.written(row_loss)
        slope = rewrite(shares.differential.gradient(loss), _known_sum)
        second = shares.differential.jacobian(slope)
        pairs = tuple(tuple(rewrite(v, _known_sum) for v in pair) for pair in second.products)
        return cls(shares, loss, slope, Jacobian(rewrite(second.diagonal, _known_sum), pairs))

    @property
    def is_in_shares_alone(self) -> bool:
        """The loss sees only shares, and a shift of all the scores leaves those alone."""
        if (exponent := self.shares.exponent) is None or self.loss.has(z):
            return False
        return not partial_derivative(exponent, z).has(z, y) and not exponent.has(ClassSum)


def _plain(formula: Expr) -> Expr:
    return rewrite(formula, _rule)


def _rule(node: Expr) -> Expr:
    if isinstance(node, sp.log):  # log(c·exp(x)) = log c + x
        factors = sp.Mul.make_args(node.args[0])
        growing, others = sp.sift(factors, lambda f: isinstance(f, sp.exp), binary=True)
        return sp.Add(*(f.args[0] for f in growing), sp.log(sp.Mul(*others))) if growing else node
    if not isinstance(node, ClassSum):
        return node
    own, common = sp.sift(sp.Mul.make_args(node.args[0]), is_entrywise, binary=True)
    term = sp.Mul(*own)
    if term.has(y) and with_entries(term, {y: 0}) == 0:  # only the true class counts
        true = {entry: ClassSum(y * entry) for entry in (z, log_share)}
        return sp.Mul(*common) * with_entries(term, {y: 1, **true})
    return sp.Mul(*common) * _known_sum(ClassSum(term))


def _known_sum(node: Expr) -> Expr:
    """Shares add up to 1, and y is one-hot."""
    if not isinstance(node, ClassSum):
        return node
    if (term := node.args[0]) == sp.exp(log_share):
        return sp.S.One
    if is_entrywise(with_entries(term, {y: sp.Dummy()})):
        return node
    total = with_entries(term, {y: 1}) + (K - 1) * with_entries(term, {y: 0})
    return attempt(lambda: algebra.factored(total), total)


def _exponent_of(term: Expr, scope: Scope) -> Expr | None:
    """That of the term's exponential factors. A term that is positive is exp of its own log."""
    if powers := [f.args[0] for f in sp.Mul.make_args(term) if isinstance(f, sp.exp)]:
        return sp.Add(*filter(is_entrywise, sp.Add.make_args(sp.Add(*powers))))
    if term.has(ClassSum) or attempt(lambda: Region(scope).signs(term), None) != {1}:
        return None
    return sp.log(term, evaluate=False)


def _expanded(expression: Expr) -> Expr:
    return attempt(lambda: algebra.expanded(expression), expression)
