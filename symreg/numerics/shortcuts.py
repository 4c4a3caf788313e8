"""Cheap forms for everyday rows, each with the tests that tell which rows need the complete form.

The regimes that no ordinary probe is in are left out. What remains is arranged so that little of
it is computed for each row, and is kept if it measures as accurate as it was.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.symbols import Column, Variable, symbols_in, varies
from symreg.model.trees import nodes, rebuild, rewrite
from symreg.numerics.exact import Indices
from symreg.numerics.gammas import ByCount, GammaRest, GammaStep
from symreg.numerics.graph import decays
from symreg.numerics.primitives import (
    AllOf,
    AnyOf,
    ErfcFraction,
    Erfcx,
    Holds,
    LogRatio,
    Part,
    Tail,
)
from symreg.numerics.products import factored
from symreg.numerics.reference import Array
from symreg.numerics.repair import ENOUGH, FAR, Repairer

Path = tuple[Expr, ...]  # tests that all hold

RARE = 0.015  # the share of the ordinary probes that a rare regime may hold
SHORT_STEP = sp.Rational(1, 512)  # of its start: a longer one cancels few digits
FEWEST = 12  # probes that can tell
_SLOW = (sp.exp, sp.log, sp.atan, Tail, LogRatio, Erfcx, fn.Erfc, GammaRest, GammaStep)


@dataclass(frozen=True)
class Shortcut:
    form: Expr
    exceptions: tuple[Path, ...]

    def given(self, test: Expr) -> Shortcut:
        """For the rows that pass the test."""
        gap, inclusive, is_wanted = test.args
        opposite = Holds(gap, inclusive, 1 - is_wanted)
        paths = (path for path in self.exceptions if opposite not in path)
        rest = (tuple(each for each in path if each != test) or path for path in paths)
        return Shortcut(without_repeats(self.form, (test,)), tuple(rest))


def dividing_test(shortcuts: Collection[Shortcut], row: RowCalculus) -> tuple[Expr, Expr] | None:
    """A test of the data, and its opposite, if it pays to give each side only its own rows."""
    free = [link.symbol for link in row.model.links]
    for form in (each.form for each in shortcuts if isinstance(each.form, fn.Branch)):
        gap, inclusive = form.args[:2]
        if gap.has(*row.symbols.columns) and not (varies(gap) or gap.has(*free)):
            tests = Holds(gap, inclusive, 1), Holds(gap, inclusive, 0)
            then, otherwise = ({*nodes(*(s.given(t).form for s in shortcuts))} for t in tests)
            if sum(isinstance(node, _SLOW) and varies(node) for node in then ^ otherwise) > 1:
                return tests
    return None


def any_of(exceptions: Iterable[Path]) -> Expr:
    """One test for them all. Those that differ only in their last test share the others."""
    paths = dict.fromkeys(exceptions)
    groups = defaultdict(list)
    for *shared, last in (path for path in paths if len(path) == 1 or path[-1:] not in paths):
        groups[tuple(shared)].append(last)
    return AnyOf(*(AllOf(*shared, AnyOf(*lasts)) for shared, lasts in groups.items()))


def within_reach(value: Expr, z: Expr, exceptions: Collection[Path]) -> Expr:
    """With no regime for a far score, if such rows are exceptions."""
    if (Holds(fn.Magnitude(z) - FAR, 0, 1),) not in exceptions:
        return value
    return without_repeats(value, (Holds(z - FAR, 0, 0), Holds(-z - FAR, 0, 0)))


def without_repeats(form: Expr, path: Path = ()) -> Expr:
    """With no test that one around it has decided."""
    if not form.has(fn.Branch):
        return form
    if not isinstance(form, fn.Branch):
        return rebuild(form, tuple(without_repeats(part, path) for part in form.args))
    gap, inclusive, then, otherwise = form.args
    holds, fails = Holds(gap, inclusive, 1), Holds(gap, inclusive, 0)
    is_nonzero = isinstance(-gap, fn.Magnitude) and Holds((-gap).args[0], 0, 1) in path
    if holds in path or fails in path or is_nonzero:
        return without_repeats(then if holds in path else otherwise, path)
    sides = without_repeats(then, (*path, holds)), without_repeats(otherwise, (*path, fails))
    return fn.Branch(gap, inclusive, *sides)


class Shortener:
    def __init__(self, bench: Repairer, ordinary: Indices, anywhere: Indices) -> None:
        self.bench, self.ordinary, self.anywhere = bench, ordinary, anywhere
        self._exceptions: list[Path] = []

    def __call__(self, form: Expr, target: Expr, where: Indices) -> Shortcut:
        limits = np.maximum(self.bench.errors(form, target, where), ENOUGH)
        for is_bold in (True, False):
            self._exceptions = []
            whole = without_repeats(rewrite(form, self._cheaper)) if is_bold else form
            short = self._pruned(whole, (), is_bold)
            for each in self._arrangements(short):
                found = Shortcut(each, tuple(self._exceptions))
                if (self.errors(found, target, where) <= limits).all():
                    return found
        return Shortcut(form, ())

    def _arrangements(self, form: Expr) -> Iterator[Expr]:
        """The cheapest first."""
        gathered = self._tabulated(rewrite(form, self._gathered), True)
        yield rewrite(gathered, _over_shared_divisors)
        yield gathered
        yield self._tabulated(form, False)

    def errors(self, shortcut: Shortcut, target: Expr, where: Indices) -> Array:
        """They are 0 at the probes that it does not serve."""
        is_served, errors = np.ones(len(where), bool), np.zeros(len(where))
        for path in shortcut.exceptions:
            is_served &= ~np.isin(where, self._on(path, where))
        errors[is_served] = self.bench.errors(shortcut.form, target, where[is_served])
        return errors

    def _cheaper(self, node: Expr) -> Expr:
        """A function of each row's own values, with its slow regime behind a test."""
        if not (isinstance(node, GammaStep) and varies(node.args[0])):
            return _with_one_erfcx(node)
        start, step, order = node.args
        plain = GammaRest(factored(start + step), order) - GammaRest(start, order)
        return fn.Branch(SHORT_STEP - factored(step / start), 0, node, Part(plain))

    def _on(self, path: Path, where: Indices) -> Indices:
        for gap, inclusive, is_wanted in (test.args for test in path):
            where = where[self.bench.holds(gap, inclusive, where) == bool(is_wanted)]
        return where

    def _pruned(self, form: Expr, path: Path, is_bold: bool) -> Expr:
        if not isinstance(form, fn.Branch):
            if not form.has(fn.Branch, sp.exp):
                return form
            form = rebuild(form, tuple(self._pruned(part, path, is_bold) for part in form.args))
            if not (is_bold and form.is_Mul):
                return form
            return sp.Mul(*(self._in_one_piece(factor, path) for factor in form.args))
        gap, inclusive, *sides = form.args
        tests = Holds(gap, inclusive, 1), Holds(gap, inclusive, 0)
        for test, other in zip(tests, reversed(sides), strict=True):
            if self._excepts(test, path):
                return self._pruned(other, path, is_bold)
        pairs = zip(sides, tests, strict=True)
        return fn.Branch(gap, inclusive, *(self._pruned(s, (*path, t), is_bold) for s, t in pairs))

    def _excepts(self, test: Expr, path: Path) -> bool:
        """Whether the test is rare on this path. If so, it becomes an exception."""
        times, name = (test.args[0] + FAR).as_coeff_Mul()
        if test.args[1:] == (0, 1) and abs(times) == 1 and name.is_Symbol:
            test = Holds(fn.Magnitude(name) - FAR, 0, 1)  # one test serves both ends
        if symbols_in(test) == {self.bench.z} and not len(self._on((test,), self.ordinary)):
            path = ()
        # A parameter may well run far, and then all rows would be exceptions.
        usual = self.ordinary if self.bench.atoms.has_z(test) else self.anywhere
        of_data = tuple(each for each in path if not self.bench.atoms.moves(each))
        for given in (of_data, path):
            reached = self._on(given, usual)
            if len(reached) >= FEWEST and len(self._on((test,), reached)) < RARE * len(reached):
                self._exceptions.append((*given, test))
                return True
        return False

    def _in_one_piece(self, factor: Expr, path: Path) -> Expr:
        """An exponential that is not near overflow needs no halving, and may be shared."""
        if not isinstance(factor, sp.exp) or decays(factor):
            return factor
        terms = [term.as_coeff_Mul() for term in sp.Add.make_args(factor.args[0])]
        names = [x.args[0] if isinstance(x, fn.Magnitude) else x for _, x in terms]
        if not all(isinstance(name, Variable) for name in names):
            return factor
        if not all(self._excepts(Holds(name - FAR, 0, 1), path) for name in names):
            return factor
        return sp.Mul(*(Part(sp.exp(sp.sign(times) * x)) ** abs(times) for times, x in terms))

    def _by_row(self, value: Expr) -> set[Expr]:
        """What makes the value differ from row to row."""
        return {s for s in self.bench.atoms.inputs(value) if isinstance(s, Variable | Column)}

    def _gathered(self, node: Expr) -> Expr:
        """With the factors and terms that are the same for all rows put together."""
        if not (node.is_Add or node.is_Mul) or not self._by_row(node):
            return node
        groups = defaultdict(list)
        for term in sp.Add.make_args(node):
            factors = sp.Mul.make_args(term)
            own = sp.Mul(*(factor for factor in factors if self._by_row(factor)))
            groups[own].append(sp.Mul(*(factor for factor in factors if not self._by_row(factor))))
        return sp.Add(*(_apart(sp.Add(*scales)) * own for own, scales in groups.items()))

    def _tabulated(self, node: Expr, may_regroup: bool) -> Expr:
        """With what depends on a row only through a count looked up, if it holds a remainder."""
        remainders = [each for each in nodes(node) if isinstance(each, GammaRest | GammaStep)]
        if not remainders or not self._by_row(node):
            return node
        arguments = (term for each in remainders for term in each.args[:-1])
        sums = (sp.Add(*filter(self._by_row, sp.Add.make_args(term))) for term in arguments)
        for count in dict.fromkeys(c for c in sums if self._may_be_count(c)):
            if self._only_through(count, node):
                return ByCount(node, count)
            parts = [part for part in node.args if self._only_through(count, part)]
            if may_regroup and node.is_Add and (table := sp.Add(*parts)).has(GammaRest, GammaStep):
                rest = sp.Add(*(part for part in node.args if part not in parts))
                if self._by_row(table):
                    return ByCount(table, count) + self._tabulated(rest, may_regroup)
        return rebuild(node, tuple(self._tabulated(part, may_regroup) for part in node.args))

    def _may_be_count(self, value: Expr) -> bool:
        """A table's code checks that it is one."""
        if value == self.bench.y:
            return 0 in self.bench.row.model.labels.range
        return value != 0 and self.bench.atoms.is_whole(value)

    def _only_through(self, count: Expr, value: Expr) -> bool:
        return not self._by_row(value.xreplace({count: sp.Dummy()}))


def _over_shared_divisors(node: Expr) -> Expr:
    """a/d + b/d as (a + b)/d."""
    if not node.is_Add:
        return node
    groups = defaultdict(list)
    for term in node.args:
        below, above = sp.sift(sp.Mul.make_args(term), _is_divisor, True)
        groups[sp.Mul(*below)].append(sp.Mul(*above))
    return sp.Add(*(sp.Add(*terms) * divisor for divisor, terms in groups.items()))


def _is_divisor(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _apart(scale: Expr) -> Expr:
    """A number that is computed before it meets the rows. Its sign stays in sight."""
    sign = -1 if scale.as_coeff_Mul()[0] < 0 else 1
    size = sign * scale
    is_split = size.is_Add or any(f.as_base_exp()[1].is_negative for f in sp.Mul.make_args(size))
    return sign * Part(size) if is_split and (size.is_Add or size.is_Mul) else scale


def _with_one_erfcx(node: Expr) -> Expr:
    """erfc and its kin, from erfcx(|x|). Each of them costs as much as fifty products."""
    if isinstance(node, ErfcFraction) and node.args[1] == 1:
        x = node.args[0]
        return fn.Branch(x - 4, 0, node, Part(1 / (sp.sqrt(sp.pi) * _with_one_erfcx(Erfcx(x))) - x))
    if not isinstance(node, Erfcx | fn.Erfc) or isinstance(node.args[0], fn.Magnitude):
        return node
    x = node.args[0]
    name = -x if x.could_extract_minus_sign() else x
    scaled, decay = Erfcx(fn.Magnitude(name)), Part(sp.exp(-(name**2)))
    sides = (scaled, 2 / decay - scaled)
    sides = sides if isinstance(node, Erfcx) else (scaled * decay, 2 - scaled * decay)
    return fn.Branch(name, 1, *(sides if name == x else reversed(sides)))
