"""A view singles out one or two classes of each row, and treats all the others alike.

A sum over classes is then their terms, and a sum over the others. With the dominant class singled
out, what would cancel in floats cancels in algebra.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import sympy as sp
from sympy import Expr

from symreg.model.classes import K, outer_sums
from symreg.model.symbols import Variable, constant
from symreg.model.trees import rewrite
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.pairs import Pair, ShareAlgebra, with_lowest_powers_out
from symreg.numerics.classes.scalars import Scalars, Score
from symreg.numerics.classes.shares import Shares, log_share, with_entries, y, z
from symreg.numerics.gammas import Opaque
from symreg.numerics.primitives import Part
from symreg.numerics.stabilize import with_plain_logs
from symreg.prover import algebra
from symreg.prover.fuel import attempt


class Others(Opaque):
    """The sum over the classes that are not singled out."""


@dataclass(frozen=True)
class Class:
    """What the entries are at one class, or at any of the others."""

    name: str
    score: Expr
    label: int
    log_share: Expr = sp.nan
    places: Expr | None = None

    @property
    def entries(self) -> dict[Expr, Expr | int]:
        return {z: self.score, y: self.label, log_share: self.log_share}


class View:
    """This one singles out no class, so it suits only a formula without y."""

    is_careful = joins = False  # as in ShareAlgebra
    may_balance = True  # a Hessian's diagonal may be found from its other entries

    def __init__(self, shares: Shares, scalars: Scalars) -> None:
        self.shares, self.scalars = shares, scalars
        self.named: dict[Expr, tuple[str, Expr]] = {K: ("K", op.Count(z))}
        self.true = self.name("true", op.Places(y))
        self.singled: list[Class] = []
        self.other = Class("other", z, 0)
        self.log_total: Expr = sp.nan
        self.logs: dict[Expr, Expr] = {}  # of each share
        self.pairs: list[Pair] = []
        self.sums: dict[Expr, Expr] = {}  # over the others, where they are known
        self.second: dict[Expr, Expr] = {}  # each array, at the second class of a pair
        self.natural: dict[Expr, Expr] = {}  # what each array holds at the true class, if it does
        self.by_class(z, "z")

    # ---- Names

    def name(self, text: str, definition: Expr, role: Callable[[str], Expr] = Variable) -> Expr:
        symbol = role(f"_{text}")
        self.named[symbol] = text, definition
        return symbol

    def share(self, text: str, value: Expr, logarithm: Expr | None = None) -> Expr:
        symbol = self.name(text, value, partial(sp.Symbol, positive=True))
        logarithm = sp.log(symbol) if logarithm is None else logarithm
        self.logs[symbol] = self.name(f"log_{text}", logarithm)
        return symbol

    def by_class(self, array: Expr, text: str) -> Expr:
        """Declare that a symbol has a value for each class."""
        if array in self.logs:
            log = self.by_class(self.logs[array], f"log_{text}")
            self.second[array] = self.share(f"{text}_k", op.Across(array), op.Across(log))
        else:
            role = Score if array == z else Variable
            self.second[array] = self.name(f"{text}_k", op.Across(array), role)
        return array

    def single_out(self, text: str, places: Expr, label: int, log: Expr = sp.nan) -> None:
        score = self.name(f"z_{text}", op.Pick(z, places), Score)
        self.singled.append(Class(text, score, label, log, places))

    def shares_of(self, exponents: Expr, letter: str) -> tuple[Expr, Pair]:
        """Each class's share, and the pair of the true class."""
        self.name("shares", op.SharesOf(exponents, self.true))
        logs = Part(exponents - field("peak")) - field("log_excess")
        every = self.by_class(self.share(letter, field("every"), logs), letter)
        own = self.share(f"{letter}_true", field("own"), field("log_own"))
        return every, (own, self.share(f"{letter}_others", field("others")))

    def exponents(self) -> Expr:
        """The K x m array of a, which may hold y and sums of its own."""
        a = self.shares.exponent
        assert a is not None
        plain = (TrueView if a.has(y) else View)(Shares(None), self.scalars)
        self.named = plain.named | self.named
        return z if a == z else self.name("exponents", plain.vector(a))

    # ---- Values

    @cached_property
    def algebra(self) -> ShareAlgebra:
        return ShareAlgebra(
            self.pairs, self.logs, self.scalars.parameters, self.is_careful, self.joins
        )

    def at(self, expression: Expr, where: Class | None = None) -> Expr:
        """Its entry at one class, or its value if it is one number a row."""
        sums = {each: self._sum(each) for each in outer_sums(expression)}
        value = with_entries(expression, sums | (where.entries if where else {}))
        return self.algebra.tidy(value)

    def _sum(self, total: Expr) -> Expr:
        if total == self.shares.log_total:
            return self.log_total
        term, known = total.args[0], {sp.S.One: K - len(self.singled), **self.sums}
        parts = self._by_entries(self.at(term, self.other)).items()
        others = (common * known.get(own, Others(own)) for own, common in parts)
        return self.algebra.tidy(sp.Add(*(self.at(term, each) for each in self.singled), *others))

    def _by_entries(self, expression: Expr) -> dict[Expr, Expr]:
        """A sum's terms, as what differs among the classes and what does not."""
        if not self.is_by_class(expression):
            return {sp.S.One: expression}
        groups: dict[Expr, list[Expr]] = defaultdict(list)
        written = attempt(partial(algebra.expanded, expression), expression)
        for term in sp.Add.make_args(written):
            own, common = sp.sift(sp.Mul.make_args(term), self.is_by_class, binary=True)
            groups[sp.Mul(*own)].append(sp.Mul(*common))
        return {own: self.algebra.tidy(sp.Add(*common)) for own, common in groups.items()}

    def is_by_class(self, node: Expr) -> bool:
        if node.is_Symbol:
            return node in self.second or node in self.second.values()
        return not isinstance(node, Others | op.Total) and any(map(self.is_by_class, node.args))

    # ---- Code

    def code(self, value: Expr) -> Expr:
        """Ready to print."""
        form = rewrite(self.scalars.stabilized(self.arranged(value)), algebra.merge_powers)
        form = with_plain_logs(rewrite(form, self._printable))
        return rewrite(form, self._kept_whole)

    def arranged(self, value: Expr) -> Expr:
        """With as little as possible done for each class."""

        def grouped(total: Expr) -> Expr:
            terms = (common * own for own, common in self._by_entries(total).items())
            return with_lowest_powers_out(sp.Add(*terms))

        return algebra.map_sums(grouped, value)

    def _printable(self, node: Expr) -> Expr:
        if isinstance(node, Others):
            return op.Total(self.array(node.args[0], [sp.S.Zero] * len(self.singled)))
        # A root of a share may be far from 0 where the share has underflowed.
        if node.is_Pow and node.base in self.logs and not node.exp.is_Integer:
            is_computed = self.named[self.logs[node.base]][1] == sp.log(node.base)
            return node if is_computed else sp.exp(node.exp * self.logs[node.base])
        return node

    def _kept_whole(self, node: Expr) -> Expr:
        """The printer halves an exponential that may overflow, which a share's power does not."""
        return Part(node) if isinstance(node, sp.exp) and node.has(*self.logs.values()) else node

    def array(self, entry: Expr, own: Sequence[Expr]) -> Expr:
        """K x m, from the code for the others' entry and for those of the singled classes."""
        array = entry if self.is_by_class(entry) else op.Spread(entry, z)
        for each, value in zip(self.singled, own, strict=False):
            array = op.Set(array, each.places, value)
        return array

    def vector(self, expression: Expr) -> Expr:
        entry, *own = (self.at(expression, each) for each in (self.other, *self.singled))
        if self.natural and outside_sums(entry, self.natural) == own[0]:
            own = []  # the formula for the others gives the true class's entry too
        return self.array(self.code(entry), list(map(self.code, own)))


class TrueView(View):
    """For everyday rows. It needs no search for a row's largest share."""

    def __init__(self, shares: Shares, scalars: Scalars, letter: str = "p") -> None:
        super().__init__(shares, scalars)
        if shares.exponent is None:
            self.single_out("true", self.true, 1)
        else:
            self.every, (own, others) = self.shares_of(self.exponents(), letter)
            self.single_out("true", self.true, 1, self.logs[own])
            self.other = Class("other", z, 0, self.logs[self.every])
            self.log_total = self.name("log_total", field("peak") + field("log_excess"), Score)
            self.pairs.append((own, others))
            self.sums[self.every] = others
            self.natural = {self.every: own, self.logs[self.every]: self.logs[own]}
        self.natural[z] = self.singled[0].score


def field(name: str) -> Expr:
    """Of what `_shares` returns."""
    return op.Item(Variable("_shares"), constant(name))


def outside_sums(entry: Expr, values: dict[Expr, Expr]) -> Expr:
    return entry.xreplace({each: each for each in entry.atoms(Others)} | values)
