"""A view singles out one or two classes of each row, and treats all the others alike.

A sum over classes is then their terms, and a sum over the others. With the dominant class singled
out, what would cancel in floats cancels in algebra.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.classes import K, outer_sums
from symreg.model.symbols import Variable, constant
from symreg.model.trees import rewrite
from symreg.numerics.classes import operations as op
from symreg.numerics.classes.pairs import Pair, ShareAlgebra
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
    log_share: Expr
    places: Expr | None = None

    @property
    def entries(self) -> dict[Expr, Expr | int]:
        return {z: self.score, y: self.label, log_share: self.log_share}


@dataclass(eq=False)
class View:
    shares: Shares
    parameters: frozenset[Expr]
    letter: str = "p"  # for a share, in code
    named: dict[Expr, tuple[str, Expr]] = field(default_factory=dict)
    singled: list[Class] = field(default_factory=list)
    logs: dict[Expr, Expr] = field(default_factory=dict)  # of each share
    pairs: list[Pair] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.named[K] = "K", op.Count(z)
        self.true = self.name("true", op.Places(y))
        self.other = Class("other", z, 0, sp.nan)
        self.entries: set[Expr] = {z}  # the symbols that have a value for each class
        self.sums: dict[Expr, Expr] = {}  # over the others, where they are known
        self.log_total: Expr = sp.nan
        self.second: dict[Expr, Expr] = {}

    # ---- Names

    def name(self, text: str, definition: Expr, symbol: Expr | None = None) -> Expr:
        symbol = Variable(f"_{text}") if symbol is None else symbol
        self.named[symbol] = text, definition
        return symbol

    def share(self, text: str, value: Expr, logarithm: Expr | None = None) -> Expr:
        symbol = self.name(text, value, sp.Symbol(f"_{text}", positive=True))
        logarithm = sp.log(symbol) if logarithm is None else logarithm
        self.logs[symbol] = self.name(f"log_{text}", logarithm)
        return symbol

    def single_out(self, text: str, places: Expr, label: int, log: Expr = sp.nan) -> None:
        self.singled.append(
            Class(text, self.name(f"z_{text}", op.Pick(z, places)), label, log, places)
        )

    def shares_of(self, exponents: Expr, letter: str, places: Expr) -> tuple[Expr, Pair, Expr]:
        """Each class's share, the pair of the class at `places`, and the log of the sum."""
        shares = self.name("shares", op.SharesOf(exponents, places))
        part = lambda text: op.Item(shares, constant(text))  # noqa: E731
        gaps = Part(exponents - part("peak"))
        every = self.share(letter, part("every"), gaps - part("log_excess"))
        own = self.share(f"{letter}_true", part("own"), part("log_own"))
        others = self.share(f"{letter}_others", part("others"))
        self.entries |= {every, self.logs[every]}
        return every, (own, others), Part(part("peak") + part("log_excess"))

    def exponents(self) -> Expr:
        """The K x m array of a, which may hold y and sums of its own."""
        plain = by_true_class(Shares(None), self.parameters)
        self.named |= plain.named
        return plain.vector(self.shares.exponent)

    # ---- Values

    @cached_property
    def algebra(self) -> ShareAlgebra:
        for entry in sorted(self.entries, key=str):
            twin = entry.func(f"_{entry.name}_k") if entry not in self.logs else None
            twin = sp.Symbol(f"{entry.name}_k", positive=True) if twin is None else twin
            text = entry.name.lstrip("_")
            self.second[entry] = self.name(f"{text}_k", op.Across(entry), twin)
        self.logs |= {
            self.second[s]: self.second[self.logs[s]] for s in self.logs if s in self.second
        }
        return ShareAlgebra(self.pairs, self.logs, self.parameters)

    def at(self, expression: Expr, where: Class | None = None) -> Expr:
        """Its entry at one class, or its value if it is one number a row."""
        sums = {each: self._sum(each) for each in outer_sums(expression)}
        values = sums | (where.entries if where else {})
        return self.algebra.tidy(with_entries(expression, values))

    def _sum(self, total: Expr) -> Expr:
        if total == self.shares.log_total:
            return self.log_total
        term = total.args[0]
        own = (self.at(term, each) for each in self.singled)
        return self.algebra.tidy(sp.Add(*own, self.over_others(self.at(term, self.other))))

    def over_others(self, term: Expr) -> Expr:
        known = {sp.S.One: K - len(self.singled), **self.sums}
        terms = self._by_entries(term).items()
        return sp.Add(*(common * known.get(own, Others(own)) for own, common in terms))

    def _by_entries(self, expression: Expr) -> dict[Expr, Expr]:
        """A sum's terms, as what differs among the classes and what does not."""
        if not self._is_by_class(expression):
            return {sp.S.One: expression}
        groups: dict[Expr, list[Expr]] = defaultdict(list)
        written = attempt(partial(algebra.expanded, expression), expression)
        for term in sp.Add.make_args(written):
            own, common = sp.sift(sp.Mul.make_args(term), self._is_by_class, binary=True)
            groups[sp.Mul(*own)].append(sp.Mul(*common))
        return {own: self.algebra.tidy(sp.Add(*common)) for own, common in groups.items()}

    def _is_by_class(self, node: Expr) -> bool:
        if node.is_Symbol:
            return node in self.entries or node in self.second.values()
        return not isinstance(node, Others) and any(map(self._is_by_class, node.args))

    def for_second(self, entry: Expr) -> Expr:
        """The same entry, at the second class of a pair."""
        return entry.xreplace({each: each for each in entry.atoms(Others)} | self.second)

    # ---- Code

    def code(self, value: Expr) -> Expr:
        """Ready to print, with as little as possible done for each class."""
        if self._is_by_class(value) and any(f.is_Add for f in sp.Mul.make_args(value)):
            value = algebra.map_sums(self._grouped, value)
        return with_plain_logs(rewrite(value, self._printable))

    def _grouped(self, total: Expr) -> Expr:
        terms = (common * own for own, common in self._by_entries(total).items())
        return algebra.pull_common(sp.Add(*terms))

    def _printable(self, node: Expr) -> Expr:
        if isinstance(node, Others):
            return op.Total(self.array(node.args[0], [sp.S.Zero] * len(self.singled), False))
        # A root of a share may be far from 0 where the share has underflowed.
        if node.is_Pow and node.base in self.logs and not node.exp.is_Integer:
            is_computed = self.named[self.logs[node.base]][1] == sp.log(node.base)
            return node if is_computed else sp.exp(node.exp * self.logs[node.base])
        return node

    def array(self, entry: Expr, own: list[Expr], may_share: bool = True) -> Expr:
        """K x m, from the code for the others' entry and for those of the singled classes."""
        array = entry if self._is_by_class(entry) else op.Spread(entry, z)
        for each, value in zip(self.singled, own, strict=True):
            array = op.Set(array, each.places, value)
        return array

    def vector(self, expression: Expr) -> Expr:
        return self.joined(
            self.at(expression, self.other), [self.at(expression, each) for each in self.singled]
        )

    def joined(self, entry: Expr, own: list[Expr]) -> Expr:
        if self.holds_true_class(entry, own):
            return self.code(entry) if self._is_by_class(entry) else op.Spread(self.code(entry), z)
        return self.array(self.code(entry), list(map(self.code, own)))

    def holds_true_class(self, entry: Expr, own: list[Expr]) -> bool:
        """Whether the formula for the others gives the true class's entry too."""
        return False


class TrueView(View):
    """For everyday rows. The arrays of shares are right at the true class too."""

    natural: dict[Expr, Expr]

    def holds_true_class(self, entry: Expr, own: list[Expr]) -> bool:
        kept = {each: each for each in entry.atoms(Others)}
        return bool(entry.xreplace(kept | self.natural) == own[0])


def by_true_class(shares: Shares, parameters: frozenset[Expr], letter: str = "p") -> TrueView:
    view = TrueView(shares, parameters)
    if shares.exponent is None:
        view.single_out("true", view.true, 1)
        view.natural = {z: view.singled[0].score}
        return view
    every, (own, others), log_total = view.shares_of(view.exponents(), letter, view.true)
    view.single_out("true", view.true, 1, view.logs[own])
    view.other = Class("other", z, 0, view.logs[every])
    view.log_total = view.name("log_total", log_total)
    view.pairs.append((own, others))
    view.sums[every] = others
    view.natural = {z: view.singled[0].score, every: own, view.logs[every]: view.logs[own]}
    return view


def by_top_class(shares: Shares, parameters: frozenset[Expr], is_true: bool) -> View:
    """For rows that one class dominates: the true one, or else the best of the wrong ones.

    The rest is shared out afresh, so that nothing underflows with its share of the whole.
    """
    view = View(shares, parameters)
    a, top = view.exponents(), view.true
    if not is_true:
        top = view.name("top", op.Places(op.Leader(op.Set(a, view.true, -sp.oo))))
    rest = view.name("rest", op.Set(a, top, -sp.oo))
    every, (own, others), log_rest = view.shares_of(rest, "w", view.true)
    lead = view.name("lead", op.Pick(a, top) - log_rest)
    p = view.share("p_top", fn.Sigmoid(lead), -fn.Softplus(-lead))
    q = view.share("p_rest", fn.Sigmoid(-lead), -fn.Softplus(lead))
    view.single_out("top", top, int(is_true), view.logs[p])
    view.other = Class("other", z, 0, view.logs[q] + view.logs[every])
    view.pairs.append((p, q))
    view.sums[every] = sp.S.One if is_true else others
    if not is_true:
        view.single_out("true", view.true, 1, view.logs[q] + view.logs[own])
        view.pairs.append((own, others))
    view.log_total = view.at(shares.exponent, view.singled[0]) - view.logs[p]
    return view
