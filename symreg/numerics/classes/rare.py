"""Views for the rows that the everyday one does not serve."""

from functools import partial

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable, symbols_in
from symreg.model.trees import nodes, substitute
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.scalars import Scalars
from symreg.numerics.classes.shares import Shares, z
from symreg.numerics.classes.views import Class, Others, View, field
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part, expm1
from symreg.numerics.probes import Probe
from symreg.numerics.tailor import CANCELLATION, Tailor
from symreg.prover import algebra
from symreg.prover.fuel import OutOfReach, attempt


class TopView(View):
    """For rows that one class dominates: the true one, or else the best of the wrong ones.

    The rest is shared out afresh, so that nothing underflows with its share of the whole.
    """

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

    def __init__(self, shares: Shares, scalars: Scalars, is_true: bool, point: Probe) -> None:
        super().__init__(shares, scalars, is_true)
        self.point = {name: point[name] for name in scalars.parameters} | {self.lead: 29.0}

    def arranged(self, value: Expr) -> Expr:
        value = super().arranged(value)
        (p, q), hidden = self.pairs[0], [n for n in nodes(value) if isinstance(n, Opaque)]
        masks = {node: Variable(f"_part{i}") for i, node in enumerate(hidden)}
        in_lead = {name: self.named[name][1] for name in (p, q, self.logs[p], self.logs[q])}

        def tailored(total: Expr) -> Expr:
            written = substitute(total.xreplace(masks), in_lead)
            free = sorted(symbols_in(written) - self.point.keys(), key=str)
            point = {name: 0.61 / (1 + 0.37 * i) for i, name in enumerate(free)} | self.point
            tailor = Tailor(point, self.lead, False, False)
            try:
                if tailor.cancellation(written) <= CANCELLATION:
                    return total
                return tailor(written).xreplace({name: node for node, name in masks.items()})
            except OutOfReach, Undefined:
                return total

        return algebra.map_sums(tailored, value)


class TiedView(View):
    """For rows whose highest scores are all near 0, where rounding them excuses no error.

    A result may vanish at the tie. So each exponential is 1 or 0, and a small part. The whole
    numbers then cancel exactly, and leave the small parts.
    """

    may_balance = False

    def __init__(self, shares: Shares, scalars: Scalars) -> None:
        super().__init__(shares, scalars)
        a = self.exponents()
        gaps = a - self.name("peak", op.Largest(a))
        e = self.by_class(self.share("e", sp.exp(Variable("_log_e")), gaps), "e")
        gaps, true = self.logs[e], self.true
        tied = self.by_class(self.name("tied", fn.Branch(gaps + 1, 0, 1, 0)), "tied")
        small = self.name("small", fn.Branch(gaps + 1, 0, expm1(gaps), e))
        self.by_class(small, "small")
        own = self.share("e_true", op.Pick(e, true), op.Pick(gaps, true))
        self.total = self.share("total", op.Total(e))
        self.single_out("true", true, 1, self.logs[own] - self.logs[self.total])
        self.other = Class("other", z, 0, gaps - self.logs[self.total])
        self.log_total = Variable("_peak") + self.logs[self.total]
        self.parts = {  # the whole and the small part of each exponential
            e: (tied, small),
            self.second[e]: (self.second[tied], self.second[small]),
            own: tuple(self.name(f"{n.name[1:]}_true", op.Pick(n, true)) for n in (tied, small)),
        }
        self.e, self.own = e, own

    def arranged(self, value: Expr) -> Expr:
        def split(total: Expr) -> Expr:
            total = total.xreplace({self.total: self.own + Others(self.e)})
            product = attempt(partial(algebra.combine, total), total)
            return algebra.map_sums(lambda each: attempt(partial(self._split, each), each), product)

        return sp.Mul(*(split(f) if f.is_Add else f for f in sp.Mul.make_args(value)))

    def _split(self, total: Expr) -> Expr:
        """As its value at the tie, and the change from that."""
        (tied, small), sums = self.parts[self.e], {}
        for each in total.atoms(Others):
            base, power = each.args[0].as_base_exp()
            if base == self.e and power.is_Integer and power > 0:
                change = fn.Branch(tied, 0, expm1(power * self.logs[self.e]), self.e**power)
                sums[each] = Others(tied), Others(small if power == 1 else change)
        parts = self.parts | sums
        kept = {n: n for n in nodes(total) if n.is_Function or (n.is_Pow and not n.exp.is_Integer)}
        level = total.xreplace(kept | {name: whole for name, (whole, _) in parts.items()})
        full = total.xreplace(kept | {name: sp.Add(*both) for name, both in parts.items()})
        return Part(level) + Part(algebra.expanded(full - level))
