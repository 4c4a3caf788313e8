"""The loss's shape in its free parameters, and whether every local minimum of a fit is global."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.joints import Kind
from symreg.calculus.row import RowCalculus
from symreg.calculus.shape import Shape
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, POSITIVE, Condition, Restriction
from symreg.model.links import Link
from symreg.model.ranges import Range
from symreg.model.symbols import Variable, symbols_in
from symreg.model.trees import rewrite, size, substitute
from symreg.prover import algebra, branches, proof
from symreg.prover.fuel import attempt
from symreg.prover.normal_form import normal
from symreg.prover.scope import Scope
from symreg.prover.sign_search import signs_seen

MAX_SCORES, MAX_SIZE = 3, 150  # past which no proof of convexity is tried
scaled_score, inverse_scale = Variable("_scaled"), Variable("_inverse_scale")


def moving(scope: Scope, parameter: Expr, variable: Variable) -> Scope:
    """With a variable in the parameter's place, as the prover takes a constant to be held."""
    renamed = {parameter: variable}
    return Scope(
        {renamed.get(name, name): limits for name, limits in scope.ranges.items()},
        {renamed.get(name, name): values for name, values in scope.samples.items()},
        {name: substitute(value, renamed) for name, value in scope.definitions.items()},
        scope.binary,
        tuple(each.map(lambda value: substitute(value, renamed)) for each in scope.domain),
        scope.counts,
    )


def shape_in(row: RowCalculus, link: Link) -> Shape:
    """With z and the other parameters held."""
    variable = Variable(link.parameter.name)
    scope = moving(row.scope, link.symbol, variable)
    scope = replace(scope, domain=(*map(Restriction, scope.bounds_on(variable)), *scope.domain))
    loss = substitute(row.model.row_loss, {link.symbol: variable})
    curvature = derivative(derivative(loss, variable), variable)
    return Shape(loss, curvature, variable, scope, row.shape.parameters)


@dataclass(frozen=True, eq=False)
class Chart:
    """New variables for z and the free parameters. They turn a linear model into a linear model."""

    loss: Expr
    meanings: Mapping[Expr, Expr]  # of each variable, in z and the parameters
    scope: Scope

    def curvature(self, first: Expr, second: Expr) -> Expr:
        return derivative(derivative(self.loss, first), second)

    def minors(self) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
        """The Hessian's principal minors. It is convex if none is negative."""
        for count in range(1, len(self.meanings) + 1):
            for names in combinations(self.meanings, count):
                yield names, _determinant([[self.curvature(a, b) for b in names] for a in names])

    @cached_property
    def is_convex(self) -> bool:
        minors = [minor for _, minor in self.minors()]
        if any(-1 in signs_seen(minor, self.scope.sample_points[::3]) for minor in minors):
            return False
        return all(proof.true(Condition(minor, NONNEGATIVE), self.scope) for minor in minors)


def _determinant(rows: list[list[Expr]]) -> Expr:
    if len(rows) == 1:
        return rows[0][0]
    first, *rest = rows
    cofactors = (_determinant([row[:i] + row[i + 1 :] for row in rest]) for i in range(len(first)))
    return sp.Add(*((-1) ** i * first[i] * each for i, each in enumerate(cofactors)))


def convex_chart(row: RowCalculus, shapes: tuple[Shape, ...]) -> Chart | None:
    """Variables in which the loss is proved convex, if there are any among the usual ones."""
    links = row.model.links
    moved = {row.symbols.z, *(link.symbol for link in links)}
    limited = (symbols_in(value) for each in row.scope.domain for value in each.values)
    if len(moved) > MAX_SCORES or size(row.model.row_loss) > MAX_SIZE:
        return None
    if any(names & moved for names in limited) or row.shape.convexity.refutation:
        return None
    cases = (
        case for shape in (row.shape, *shapes) for joint in shape.joints for case in joint.cases
    )
    if any(case.behavior.kind not in (Kind.SMOOTH, Kind.EDGE, Kind.KINK) for case in cases):
        return None
    return next((chart for chart in _charts(row) if chart.is_convex), None)


def _charts(row: RowCalculus) -> Iterator[Chart]:
    """A varied parameter is linear only in its score, but an estimated one may have any scale."""
    links, z = row.model.links, row.symbols.z
    for choice in product(*map(_coordinates, links)):
        yield _chart(row, [_Coordinate(z, z, z, Range()), *choice])
    # z/σ and 1/σ: the coefficients are scaled too, which a penalty on them would not survive.
    (link, *others), scaled, scale = links, scaled_score, inverse_scale
    is_scale = link.parameter.mode == "estimate" and link.parameter.range == Range(0)
    for power in (-1, 1) if is_scale and not others and row.model.penalty is None else ():
        own = _Coordinate(scale, link.symbol**power, scale**power, Range(0))
        yield _chart(row, [_Coordinate(scaled, z * own.meaning, scaled / scale, Range()), own])


@dataclass(frozen=True)
class _Coordinate:
    variable: Expr
    meaning: Expr
    value: Expr  # of z or the parameter that it replaces
    range: Range


def _coordinates(link: Link) -> Iterator[_Coordinate]:
    if link.parameter.mode == "estimate" and link.name != "identity":
        itself = Variable(link.parameter.name)
        yield _Coordinate(itself, link.symbol, itself, link.parameter.range)
    yield _Coordinate(link.score, link.inverse, link.value, Range())


def _chart(row: RowCalculus, coordinates: list[_Coordinate]) -> Chart:
    replaced = row.symbols.z, *(link.symbol for link in row.model.links)
    values = {name: each.value for name, each in zip(replaced, coordinates, strict=True)}
    scope = replace(row.scope, definitions={}).given({c.variable: c.range for c in coordinates})
    loss = substitute(row.model.row_loss, values)
    if coordinates[0].variable != row.symbols.z:
        loss = attempt(lambda: _unscaled(loss, scope), loss)
    return Chart(loss, {c.variable: c.meaning for c in coordinates}, scope)


def _unscaled(loss: Expr, scope: Scope) -> Expr:
    """With each logarithm and power taken apart, so that the scale cancels where it can."""
    facts = branches.plain_facts(scope)

    def rule(node: Expr) -> Expr:
        if node.is_Pow and not node.exp.is_number and facts.signs(node.base) == POSITIVE:
            return sp.exp(algebra.expanded(node.exp * normal(sp.log(node.base), facts)))
        if isinstance(node, sp.log) and not node.args[0].is_Function and not node.is_number:
            return normal(node, facts)
        if isinstance(node, fn.NormalCdf | fn.Sigmoid | fn.Softplus | sp.exp):
            return node.func(algebra.expanded(node.args[0]))
        return node

    return rewrite(loss, rule)
