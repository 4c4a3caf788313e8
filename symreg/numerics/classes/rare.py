"""Views for the rows that the everyday one does not serve."""

from functools import partial

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable, symbols_in
from symreg.model.trees import is_polynomial_step, nodes, substitute
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.scalars import Scalars
from symreg.numerics.classes.shares import Shares, z
from symreg.numerics.classes.views import Class, Others, View, field
from symreg.numerics.primitives import Part, expm1
from symreg.numerics.probes import Probe
from symreg.numerics.tailor import CANCELLATION, Tailor
from symreg.prover import algebra
from symreg.prover.fuel import OutOfReach, attempt


class TopView(View):
    """For rows that one class dominates: the true one, or else the best of the wrong ones.

    The rest is shared out afresh, so that nothing underflows with its share of the whole.
    """

    is_careful = True

    def __init__(self, shares: Shares, scalars: Scalars, is_true: bool) -> None:
        super().__init__(shares, scalars)
        a, top = self.exponents(), self.true
        if not is_true:
            top = self.name("top", op.Places(op.Leader(op.Set(a, self.true, -sp.oo))))
        every, (own, others) = self.shares_of(self.name("rest", op.Set(a, top, -sp.oo)), "w")
        lead = Part(op.Pick(a, top) - field("peak")) - field("log_excess")
        self.lead = lead = self.name("lead", lead)  # the top class's log odds
        p = self.share("p_top", fn.Sigmoid(lead), -fn.Softplus(-lead))
        q = self.share("p_rest", fn.Sigmoid(-lead), -fn.Softplus(lead))
        self.single_out("top", top, int(is_true), self.logs[p])
        self.other = Class("other", z, 0, self.logs[q] + self.logs[every])
        self.pairs.append((p, q))
        self.sums[every] = sp.S.One if is_true else others
        if not is_true:
            self.single_out("true", self.true, 1, self.logs[q] + self.logs[own])
            self.pairs.append((own, others))
        self.log_total = self.at(shares.exponent, self.singled[0]) - self.logs[p]


class TailoredView(TopView):
    """Where functions still cancel as the lead grows, their leading terms are peeled off."""

    joins = True

    def __init__(self, shares: Shares, scalars: Scalars, is_true: bool, point: Probe) -> None:
        super().__init__(shares, scalars, is_true)
        self.point = {name: point[name] for name in scalars.parameters} | {self.lead: 29.0}
        # At a special value of a parameter, such as -1, only its distance from there is a symbol.
        self.special = {
            name: (sp.Integer(value), Variable(f"_beyond_{name}"))
            for name in scalars.parameters
            if (value := point[name]) and value == round(value)
        }
        self.point |= {distance: 1e-3 for _, distance in self.special.values()}

    def arranged(self, value: Expr) -> Expr:
        return algebra.map_sums(self._tailored, super().arranged(value))

    def _tailored(self, total: Expr) -> Expr:
        sums = [node for node in nodes(total) if isinstance(node, Others)]
        masks = {node: Variable(f"_sum{i}") for i, node in enumerate(sums)}
        meanings = {name: node for node, name in masks.items()}
        meanings |= {step: Part(name - start) for name, (start, step) in self.special.items()}
        top = [*self.pairs[0], *(self.logs[share] for share in self.pairs[0])]
        values = {name: self.named[name][1] for name in top}
        values |= {name: start + step for name, (start, step) in self.special.items()}
        written = substitute(total.xreplace(masks), values)
        free = sorted(symbols_in(written) - self.point.keys(), key=str)
        point = {name: 0.61 / (1 + 0.37 * i) for i, name in enumerate(free)} | self.point
        tailor = Tailor(point, self.lead, False, False)
        try:
            parts = (node for node in nodes(written) if node.is_Add)
            cancels = any(tailor.cancellation(part) > CANCELLATION for part in parts)
            return tailor(written).xreplace(meanings) if cancels else total
        except OutOfReach, Undefined:
            return total


class TiedView(View):
    """For rows whose highest scores are all near 0, where rounding them excuses no error.

    A result may vanish at the tie. So each exponential is split into 1 or 0, and a small part.
    """

    may_balance = False
    joins = True

    def __init__(self, shares: Shares, scalars: Scalars) -> None:
        super().__init__(shares, scalars)
        a, true = self.exponents(), self.true
        peak = self.name("peak", op.Largest(a))
        self.e = e = self.share("e", sp.exp(Variable("_log_e")), a - peak)
        gaps = self.logs[self.by_class(e, "e")]
        own = self.share("e_true", op.Pick(e, true), op.Pick(gaps, true))
        others = self.sums[e] = self.share("e_others", op.Total(op.Set(e, true, 0)))
        self.single_out("true", true, 1, self.logs[own] - sp.log(own + others))
        self.other = Class("other", z, 0, gaps - sp.log(own + others))
        self.log_total = peak + sp.log(own + others)
        self.tied = self.by_class(self.name("tied", fn.Branch(gaps + 1, 0, 1, 0)), "tied")
        parts = self.tied, self.by_class(self.name("small", self._small(1)), "small")
        splits = {
            e: parts,
            self.second[e]: tuple(map(op.Across, parts)),
            own: tuple(op.Pick(part, true) for part in parts),
            others: tuple(op.Total(op.Set(part, true, 0)) for part in parts),
        }
        self.splits = {
            whole: self.name(f"split_{self.named[whole][0]}", op.Split(*both))
            for whole, both in splits.items()
        }
        for name in scalars.parameters:
            parts = op.Nearest(name), name - op.Nearest(name)
            self.splits[name] = self.name(f"{name}_in_parts", op.Split(*parts))

    def _small(self, power: Expr | int) -> Expr:
        gaps = self.logs[self.e]
        return fn.Branch(gaps + 1, 0, expm1(power * gaps), self.e**power)

    def arranged(self, value: Expr) -> Expr:
        def joined(total: Expr) -> Expr:
            form = self._split(total)
            return total if form == total else op.Joined(form)

        product = attempt(partial(algebra.combine, value), value)
        return algebra.map_sums(joined, product)

    def is_by_class(self, node: Expr) -> bool:
        splits = (self.splits[each] for each in (self.e, self.second[self.e]))
        return node in splits or super().is_by_class(node)

    def _split(self, node: Expr) -> Expr:
        """Only where they are added and multiplied."""
        if is_polynomial_step(node):
            return node.func(*map(self._split, node.args))
        base, power = (node.args[0] if isinstance(node, Others) else sp.S.One).as_base_exp()
        if base == self.e and power.is_Integer and power > 0:
            return op.Split(Others(self.tied), Others(self._small(power)))
        return self.splits.get(node, node)
