"""Regions, where some conditions hold, and reasoning by cases.

Code that needs to know whether a condition holds just asks its region. If the answer depends on
the point, `by_cases` splits the region and runs the code again on each part.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import ANY, NONZERO, POSITIVE, ZERO, Condition, Restriction, Signs
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Variable, by_role, symbols_in, variables_in, varies
from symreg.model.trees import is_undefined, nodes, rebuild, size, substitute
from symreg.prover import algebra
from symreg.prover.factors import Factor, sign_factors
from symreg.prover.fuel import Fuel, OutOfReach, attempt
from symreg.prover.normal_form import vanishes
from symreg.prover.scope import Sample, Scope
from symreg.prover.sign_search import SignSearch, signs_seen
from symreg.prover.signs import Facts, of_product

FUEL = 60_000  # for one task, in nodes examined
MAX_CASES = 100


class Undecided(Exception):
    """The answer differs between these conditions, exactly one of which holds at each point."""

    def __init__(self, alternatives: Iterable[Condition]) -> None:
        self.alternatives = tuple(alternatives)


def is_branch(node: Expr) -> bool:
    return isinstance(node, fn.Branch | fn.Branching)


def singular_base(node: Expr) -> Expr | None:
    """What a logarithm, a root, a division or Γ takes: the node is smooth unless that is zero."""
    if (pole := fn.traits_of(node).pole) is not None:
        return node.args[0] - pole
    is_plain_power = node.is_Pow and node.exp.is_Integer and node.exp > 0
    is_singular = isinstance(node, sp.log) or (node.is_Pow and not is_plain_power)
    return node.args[0] if is_singular else None


def resolve(expression: Expr, holds: Callable[[Condition], bool]) -> Expr:
    """Take one side of each branch, and work out each power or logarithm of zero."""
    done: dict[Expr, Expr] = {}

    def settle(node: Expr) -> Expr:
        if is_branch(node):
            gap, inclusive, then, otherwise = node.as_branch().args
            return visit(then if holds(Condition.of_branch(gap, inclusive)) else otherwise)
        args = tuple(map(visit, node.args))
        if singular_base(node) is not None and not any(map(is_undefined, args)):
            if node.is_Pow and not holds(Condition(args[0], NONZERO)):
                if holds(Condition(args[1], POSITIVE)):
                    return sp.S.Zero
                return sp.S.One if holds(Condition(args[1], ZERO)) else sp.nan
            args = args if node.is_Pow or holds(Condition(args[0], NONZERO)) else (sp.S.Zero,)
        rebuilt = rebuild(node, args)
        return visit(rebuilt) if rebuilt != node and rebuilt.has(fn.Magnitude) else rebuilt

    def visit(node: Expr) -> Expr:
        if node not in done:
            try:
                done[node] = settle(node)
            except Undefined:
                done[node] = sp.nan
        return done[node]

    return visit(expression)


@dataclass(frozen=True, eq=False)
class Region:
    scope: Scope
    fuel: Fuel = field(default_factory=lambda: Fuel(FUEL))
    # Whether to leave out the isolated values of the variables at which branches meet.
    is_generic: bool = False
    conditions: tuple[Condition, ...] = ()  # as they were assumed
    known: Mapping[Expr, Signs] = field(default_factory=dict)  # the same, simplified
    solved: Mapping[Expr, Expr] = field(default_factory=dict)  # what equalities say of symbols

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.scope, self.known)

    @cached_property
    def samples(self) -> list[Sample]:
        conditions = self.facts.conditions
        return [s for s in self.scope.sample_points if all(map(s.satisfies, conditions))]

    @cached_property
    def _signs(self) -> dict[Expr, Signs]:
        return {}

    def reduce(self, expression: Expr) -> Expr:
        return substitute(expression, self.solved) if self.solved else expression

    def signs(self, expression: Expr) -> Signs:
        if expression not in self._signs:
            reduced = self.reduce(expression)
            signs = SignSearch(self.facts, self.samples, self.fuel).signs(reduced)
            if len(signs) > 1 and 0 in signs and not signs_seen(reduced, self.samples) - ZERO:
                self.fuel.spend(size(reduced))
                signs = ZERO if vanishes(reduced, self.facts) else signs
            self._signs[expression] = signs
        return self._signs[expression]

    def implies(self, condition: Condition) -> bool:
        return self.signs(condition.value) <= condition.signs

    def simplified(self, condition: Condition) -> Condition:
        """The same condition on its one factor of unknown sign, if it has just one."""
        value = self.reduce(condition.value)
        factors = sign_factors(value, self.facts)
        signs = [factor.signs(self.signs(factor.base)) for factor in factors]
        unsure = [i for i, each in enumerate(signs) if len(each) != 1]
        if len(unsure) != 1:
            return Condition(value, condition.signs)
        factor, rest = factors[unsure[0]], of_product(s for s in signs if len(s) == 1)
        outcomes = {s: of_product([factor.signs(frozenset({s})), rest]) for s in ANY}
        if any(each & condition.signs and each - condition.signs for each in outcomes.values()):
            return Condition(value, condition.signs)
        return Condition(factor.base, frozenset(s for s in ANY if outcomes[s] & condition.signs))

    def assuming(self, *conditions: Condition) -> Region | None:
        """The part where the conditions hold too; None if there is certainly no such point."""
        region: Region | None = self
        for condition in conditions:
            region = region and region._narrowed(condition)
        return region and replace(region, conditions=self.conditions + conditions)

    def _narrowed(self, condition: Condition) -> Region | None:
        if not self.signs(condition.value) & condition.signs:
            return None
        simple = self.simplified(condition)
        value, signs = simple.value, simple.signs & self.signs(simple.value)
        if not signs or not symbols_in(value):
            return self if signs else None
        if value in self.scope.binary and len(signs) == 1:
            return self._with_solution(value, sp.S(min(signs)))
        if signs == ZERO and (solution := attempt(lambda: self._solution(value), None)):
            return self._with_solution(*solution)
        region = replace(self, known={**self.known, value: signs})
        if not region.samples and (region._contradicts_itself(value) or region._skips(value)):
            return None
        return region

    def _skips(self, newest: Expr) -> bool:
        """Whether the linear conditions on a count leave it no whole value, as 0 < y < 1 does."""
        name, *others = by_role(newest)
        if others or name not in self.scope.counts:
            return False
        alone = [c for c in self.facts.conditions if symbols_in(c.value) == {name}]
        ends = {
            c: root
            for c in alone + self.scope.bounds_on(name)
            if (root := _root(c.value, name)) is not None
        }
        nearby = {root.floor() + step for root in ends.values() for step in (-1, 0, 1)}
        return bool(ends) and not any(
            all(sp.sign(c.value.xreplace({name: count})) in c.signs for c in ends)
            for count in nearby
        )

    def _contradicts_itself(self, newest: Expr) -> bool:
        """Whether the newest condition, with the others, rules out an earlier one."""
        for value, signs in self.known.items():
            if value != newest and symbols_in(value) & symbols_in(newest):
                others = replace(self, known={k: s for k, s in self.known.items() if k != value})
                if not others.signs(value) & signs:
                    return True
        return False

    def _solution(self, value: Expr) -> tuple[Expr, Expr] | None:
        forms = algebra.linear_forms(value)
        for name in (name for name in by_role(value) if name in forms):
            scale, rest = forms[name]
            if name not in symbols_in(scale) | symbols_in(rest) and 0 not in self.signs(scale):
                return name, algebra.combine(-rest / scale)
        return None

    def _with_solution(self, name: Expr, value: Expr) -> Region | None:
        if name in self.scope.counts and value.is_Rational and not value.is_Integer:
            return None
        solved = {key: substitute(known, {name: value}) for key, known in self.solved.items()}
        kept = {key: signs for key, signs in self.known.items() if name not in symbols_in(key)}
        moved = [each for each in self.facts.conditions if each.value not in kept]
        moved += self.scope.bounds_on(name)
        moved += [Condition(name * (1 - name), ZERO)] * (name in self.scope.binary)
        return replace(self, known=kept, solved={**solved, name: value}).assuming(*moved)

    def forgetting(self, name: Expr) -> Region:
        """With nothing known about a symbol but its range."""
        kept = {key: signs for key, signs in self.known.items() if name not in symbols_in(key)}
        return replace(self, known=kept)

    def holds(self, condition: Condition) -> bool:
        """Raises Undefined if its value is, and Undecided if the answer depends on the point."""
        value = self._with_labels_known(condition.value)
        signs = self.facts.signs(value)
        if not signs & condition.signs or signs <= condition.signs:
            return self._verdict(signs, condition)
        self.fuel.spend(size(value))
        factors = sign_factors(value, self.facts)
        for factor in factors:
            if any(map(is_branch, nodes(factor.base))):
                resolved = self.resolve(factor.base)
                if resolved != factor.base:
                    return self.holds(Condition(self.resolve(value), condition.signs))
        possible = [self._possible(factor.base) for factor in factors]
        signs &= of_product(f.signs(each) for f, each in zip(factors, possible, strict=True))
        if signs & condition.signs and signs - condition.signs:
            signs &= self.signs(value)
        if signs & condition.signs and signs - condition.signs:
            whole = Condition(value, condition.signs)
            parts = self._alternatives(factors, possible, condition.signs)
            raise Undecided(parts or (whole, whole.negation))
        return self._verdict(signs, condition)

    @staticmethod
    def _verdict(signs: Signs, condition: Condition) -> bool:
        if not signs:
            raise Undefined
        return signs <= condition.signs

    def _with_labels_known(self, expression: Expr) -> Expr:
        value = self.reduce(expression)
        for name in sorted(self.scope.binary & symbols_in(value), key=str):
            raise Undecided(Condition(name, signs) for signs in (POSITIVE, ZERO))
        return value

    def _possible(self, base: Expr) -> Signs:
        signs = self.signs(base)
        if not self.is_generic or len(signs) < 2 or 0 not in signs or not varies(base):
            return signs
        # Its zeros are isolated, unless it is zero for every value of the variables.
        variables = variables_in(base)
        terms = sp.Add.make_args(attempt(lambda: algebra.collected(base, variables), base))
        scales = [term.as_independent(*variables, as_Add=False)[0] for term in terms]
        if all(0 in self.facts.signs(scale) for scale in scales):
            self.holds(Condition(min(scales, key=sp.default_sort_key), NONZERO))
        samples = self.scope.sample_points
        # A root may hide a branch, on one side of which it cancels the rest.
        has_root = any(node.is_Pow and not node.exp.is_Integer for node in nodes(base))
        is_flat = has_root and sum(0 in sample.signs(base) for sample in samples) > 3
        return signs - ZERO if signs_seen(base, samples) - ZERO and not is_flat else signs

    @staticmethod
    def _alternatives(
        factors: list[Factor], possible: list[Signs], wanted: Signs
    ) -> list[Condition]:
        """Split on the first factor in doubt, keeping together the signs that act alike."""
        outcomes = [factor.signs(signs) for factor, signs in zip(factors, possible, strict=True)]
        for i, (factor, signs) in enumerate(zip(factors, possible, strict=True)):
            others = sorted(of_product(outcomes[:i] + outcomes[i + 1 :]))
            groups: dict[tuple[frozenset[bool], ...], set[int]] = {}
            for sign in sorted(signs, reverse=True):
                own = factor.signs(frozenset({sign}))
                effect = tuple(frozenset(s * other in wanted for s in own) for other in others)
                groups.setdefault(effect, set()).add(sign)
            if len(groups) > 1:
                return [Condition(factor.base, frozenset(group)) for group in groups.values()]
        return []

    def sign(self, expression: Expr) -> int:
        if self.holds(Condition(expression, POSITIVE)):
            return 1
        return 0 if self.holds(Condition(expression, ZERO)) else -1

    def resolve(self, expression: Expr) -> Expr:
        """The smooth expression that it is in this region; nan if it has no value here."""
        self.fuel.spend(len(nodes(expression)))
        result = resolve(self._with_labels_known(expression), self.holds)
        return sp.nan if is_undefined(result) else result


def _root(line: Expr, name: Expr) -> Expr | None:
    """Of a rational multiple of the symbol, plus a rational number."""
    rest, term = line.as_coeff_Add()
    slope, symbol = term.as_coeff_Mul()
    return -rest / slope if symbol == name else None


def respects(restrictions: Iterable[Restriction], holds: Callable[[Condition], bool]) -> bool:
    try:
        return not any(all(map(holds, restriction.violation)) for restriction in restrictions)
    except Undefined:
        return False


def by_cases[T](region: Region, work: Callable[[Region], T]) -> Iterator[tuple[Region, T]]:
    """Run `work` on parts of the region that cover it, and on each of which it has one answer."""
    pending, splits = [region], 0
    while pending:
        case = pending.pop()
        try:
            yield case, work(case)
        except Undecided as question:
            if (splits := splits + 1) > MAX_CASES or _was_asked(question.alternatives, case):
                raise OutOfReach from None
            parts = (case.assuming(each) for each in reversed(question.alternatives))
            pending += [part for part in parts if part and not _is_boundary(part)]


def _was_asked(alternatives: Sequence[Condition], case: Region) -> bool:
    return any(each in case.conditions for each in alternatives)


def _is_boundary(region: Region) -> bool:
    return region.is_generic and any(isinstance(name, Variable) for name in region.solved)


def domain_cases[T](region: Region, work: Callable[[Region], T]) -> Iterator[tuple[Region, T]]:
    """As `by_cases`, on the part of the region that is in its scope's domain."""
    for case, inside in by_cases(region, lambda case: respects(region.scope.domain, case.holds)):
        yield from by_cases(case, work) if inside else ()
