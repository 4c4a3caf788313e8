"""Where a loss over classes is smooth: it is wherever each formula that it is built from is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import ClassRow
from symreg.calculus.derivatives import derivative
from symreg.calculus.domain import domain_of, limits_variables
from symreg.calculus.joints import Kind
from symreg.calculus.shape import Shape
from symreg.model.conditions import NONNEGATIVE, NONZERO, Condition
from symreg.model.indexed import Holder, entry, moved
from symreg.model.ranges import Range
from symreg.model.symbols import symbols_in, variables_in, varies
from symreg.model.trees import nodes
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.region import Region, is_branch, singular_base
from symreg.prover.scope import Scope


@dataclass(frozen=True, eq=False)
class Parts:
    """Each sum is held as a variable, and the formula for its term k is a part of its own."""

    row: ClassRow
    given: Clause = ()

    @cached_property
    def holder(self) -> Holder:
        return Holder()

    @cached_property
    def formulas(self) -> dict[Expr | None, Expr]:
        """Under the variable that each gives a value to. The loss is under None."""
        row, holder = self.row, self.holder
        found: dict[Expr | None, Expr] = {None: holder.held(row.loss)}
        if row.has_h:
            found[entry("h", "k")] = holder.held(moved(row.hypothesis, {"j": "k"}))
        while pending := [name for name in holder.meanings if name not in found]:
            for name in pending:
                each = holder.meanings[name]
                found[name] = holder.held(moved(each.term, {each.index: "k"}))
        return found

    @cached_property
    def scope(self) -> Scope:
        """With the domain, and the range of each sum that something may be singular in."""
        row, meanings = self.row, self.holder.meanings
        parts = [n for n in nodes(*self.formulas.values()) if singular_base(n) or is_branch(n)]
        domain = [restriction.map(self.holder.held) for restriction in row.prover.domain]
        wanted = symbols_in(sp.Tuple(*parts))
        ranges = {
            k: row.anywhere.range_of(v, self.given) for k, v in meanings.items() if k in wanted
        }
        scope = row.scope.given(ranges)
        applies = (
            r for r in domain if not self.given or _may_hold(scope, self.given + r.violation)
        )
        return replace(scope, domain=domain_of(applies, scope))

    @cached_property
    def shapes(self) -> dict[Expr | None, list[Shape]]:
        """Of each part in each of its variables, unless it is plainly smooth in that one."""

        def of(formula: Expr) -> Iterator[Shape]:
            for variable in variables_in(formula):
                shape = Shape(formula, sp.nan, variable, self.scope, (), self.given)
                yield from [shape] * bool(shape.joints)

        return {name: list(of(formula)) for name, formula in self.formulas.items()}

    @property
    def every_shape(self) -> list[Shape]:
        return [shape for shapes in self.shapes.values() for shape in shapes]

    @property
    def is_restricted(self) -> bool:
        return limits_variables(self.scope.domain)

    @property
    def is_continuous(self) -> bool:
        return all(shape.is_continuous for shape in self.every_shape)

    @property
    def is_smooth(self) -> bool:
        return all(shape.is_smooth and not self.touches_an_end(shape) for shape in self.every_shape)

    def touches_an_end(self, shape: Shape) -> bool:
        """Whether an edge may be just the least value of a sum, where √Σz² has its kink."""
        limits = self.scope.ranges.get(shape.variable, Range())
        is_closed = limits.includes_low or limits.includes_high
        is_inner = shape.variable in self.formulas
        return shape.may_have(Kind.EDGE) and (
            is_closed or (is_inner and not self._has_a_convex_domain())
        )

    @property
    def bends_up(self) -> bool:
        """Whether the domain is convex, and no slope jumps down or breaks off inside it."""
        allowed = (Kind.SMOOTH, Kind.EDGE, Kind.KINK)
        for name, shapes in self.shapes.items():
            for shape in shapes:
                kinds = {case.behavior.kind for joint in shape.joints for case in joint.cases}
                if self.touches_an_end(shape) or not kinds.issubset(allowed):
                    return False
                if Kind.KINK in kinds and not self._raises_the_loss(name):
                    return False
        return self._has_a_convex_domain()

    def _raises_the_loss(self, name: Expr | None) -> bool:
        """Whether each part that uses this one grows with it, and so on up to the loss."""
        if name is None:
            return True
        users = {key: part for key, part in self.formulas.items() if name in symbols_in(part)}
        return all(
            self._is_nonnegative(derivative(part, name)) and self._raises_the_loss(key)
            for key, part in users.items()
        )

    def _is_nonnegative(self, value: Expr) -> bool:
        claim = Condition(self.holder.released(value), NONNEGATIVE)
        return self.row.anywhere.proves(claim, self.given)

    def _has_a_convex_domain(self) -> bool:
        """Whether it is made of half-spaces."""

        def is_affine(value: Expr) -> bool:
            slope = self.row.direct(self.holder.released(value), "j")
            return not varies(slope) and not any(map(is_branch, nodes(value)))

        return all(
            not any(varies(condition.value) for condition in r.when)
            and (not varies(r.must.value) or (r.must.signs != NONZERO and is_affine(r.must.value)))
            for r in self.scope.domain
        )


def _may_hold(scope: Scope, conditions: Clause) -> bool:
    return attempt(lambda: Region(scope).assuming(*conditions) is not None, True)
