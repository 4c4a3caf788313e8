"""Signs that take calculus: an expression that starts from zero and only rises is positive."""

from collections.abc import Iterator
from functools import partial

import sympy as sp
from sympy import Expr

from symreg.model.conditions import ANY, NEGATIVE, NONZERO, POSITIVE, Condition, Signs
from symreg.model.enclosures import Undefined
from symreg.model.functions import FractionalPart
from symreg.model.ranges import UNIT
from symreg.model.symbols import by_role, symbols_in, variables_in
from symreg.model.trees import elementary, nodes, size, substitute
from symreg.prover import algebra
from symreg.prover.factors import sign_factors
from symreg.prover.fuel import OutOfReach
from symreg.prover.limits import INFINITE, Approach
from symreg.prover.normal_form import normal
from symreg.prover.region import Region, Undecided, is_branch, singular_base
from symreg.prover.sign_search import signs_seen
from symreg.prover.signs import of_product, of_sum

MAX_SIZE = 120
MAX_DERIVATIVES = 3


def proves(condition: Condition, region: Region) -> bool:
    """Whether the condition holds wherever its value is defined. The region is never split."""
    if region.implies(condition):
        return True
    value = region.reduce(condition.value)
    if signs_seen(value, region.samples) - condition.signs:
        return False
    if condition.signs != NONZERO and (ends := _at_both_ends(value, region)):
        return all(proves(Condition(end, condition.signs), region) for end in ends)
    forms = dict.fromkeys((_centred(value, region), value, normal(value, region.facts)))
    return any(_signs(form, region, MAX_DERIVATIVES) <= condition.signs for form in forms)


def _centred(value: Expr, region: Region) -> Expr:
    """With a free variable shifted, if that makes it much simpler. Its signs are the same."""
    for name in variables_in(value):
        if region.scope.bounds_on(name) or any(name in symbols_in(key) for key in region.known):
            continue
        for total in (node for node in nodes(value) if node.is_Add and size(node) < 12):
            for sign in (sign for sign in (1, -1) if sign * name in total.args):
                offset = sign * total - name
                if name not in symbols_in(offset):
                    shifted = substitute(value, {name: name - offset})
                    if symbols_in(shifted) < symbols_in(value) or size(shifted) < 0.7 * size(value):
                        return shifted
    return value


def _at_both_ends(value: Expr, region: Region) -> list[Expr]:
    """What is linear in a label from 0 to 1 lies between its values at those two."""
    for name in by_role(value):
        is_free = not any(name in symbols_in(known) for known in region.known)
        is_share = is_free and region.scope.ranges.get(name) == UNIT
        if is_share and value.is_polynomial(name) and name not in symbols_in(value.diff(name)):
            return [substitute(value, {name: end}) for end in (0, 1)]
    return []


def is_unbroken(expression: Expr, variable: Expr, region: Region) -> bool:
    """Whether it is smooth in the variable throughout the region."""
    for node in nodes(expression):
        base, is_stepped = singular_base(node), isinstance(node, FractionalPart)
        if variable in symbols_in(node) and (base is not None or is_branch(node) or is_stepped):
            may_be_negative = node.is_Pow and node.exp.is_Integer
            allowed = (POSITIVE, NEGATIVE) if may_be_negative else (POSITIVE,)
            if base is None or region.signs(base) not in allowed:
                return False
    return True


def _signs(expression: Expr, region: Region, derivatives: int) -> Signs:
    known = region.signs(expression)
    if len(known) < 2 or not derivatives:
        return known
    factors = sign_factors(expression, region.facts)
    matter = [f for f in factors if len(f.signs(region.signs(f.base)) - {0}) > 1] or factors
    return known & of_product(
        f.signs(_of_base(f.base, region, derivatives) if f in matter else region.signs(f.base))
        for f in factors
    )


def _of_base(total: Expr, region: Region, derivatives: int) -> Signs:
    known = region.signs(total)
    seen = signs_seen(total, region.samples)
    if len(known) < 2 or known <= seen or seen >= NONZERO or size(total) > MAX_SIZE:
        return known
    for variable in by_role(total)[:1]:
        for form in _rescaled(elementary(total), variable):
            for bound in _routes(form, variable, region, derivatives):
                try:
                    known &= bound()
                except OutOfReach, Undecided, Undefined:
                    region.fuel.spend(0)
                if not known >= NONZERO:
                    return known
    return known


def _rescaled(total: Expr, variable: Expr) -> list[Expr]:
    """The sum over each of its exponentials, one of which may give it a simpler slope."""
    terms = sp.Add.make_args(total)
    growths = {
        sp.Mul(*(f for f in sp.Mul.make_args(t) if isinstance(f, sp.exp) and f.has(variable)))
        for t in terms
    }
    ordered = sorted(growths, key=sp.default_sort_key)[:3]
    return [sp.Add(*(algebra.merge_powers(term / growth) for term in terms)) for growth in ordered]


def _routes(
    total: Expr, variable: Expr, region: Region, derivatives: int
) -> Iterator[partial[Signs]]:
    """Ways to reach each point of the region from a place where the sign may be plain."""
    free = region.forgetting(variable)
    start = partial(_from_place, total, variable, region=free, derivatives=derivatives)
    for condition in (*region.facts.conditions, *region.scope.bounds_on(variable)):
        if len(sides := condition.signs - {0}) == 1 and (
            ray := _ray(condition.value, variable, free)
        ):
            place, direction = ray
            yield partial(start, place, direction * min(sides), closed=0 in condition.signs)
    yield partial(start, -sp.oo, 1, closed=False)
    yield partial(start, sp.oo, -1, closed=False)

    def both_ways(place: Expr) -> Signs:
        left = start(place, -1, closed=True)
        return ANY if left >= NONZERO else left | start(place, 1, closed=True)

    arguments = (node.args[0] for node in nodes(total) if node.is_Function)
    rays = (_ray(argument, variable, free) for argument in (*arguments, variable))
    for place in list(dict.fromkeys(ray[0] for ray in rays if ray))[:2]:
        yield partial(both_ways, place)


def _ray(value: Expr, variable: Expr, region: Region) -> tuple[Expr, int] | None:
    """Where a linear expression is zero, and the side on which it is positive."""
    if variable not in symbols_in(value) or any(map(is_branch, nodes(value))):
        return None
    slope = value.diff(variable)
    if variable in symbols_in(slope) or region.signs(slope) not in (POSITIVE, NEGATIVE):
        return None
    return -substitute(value, {variable: 0}) / slope, min(region.signs(slope))


def _from_place(
    total: Expr,
    variable: Expr,
    place: Expr,
    side: int,
    closed: bool,
    region: Region,
    derivatives: int,
) -> Signs:
    """The mean value theorem, on all of one side of the place."""
    is_far = place in INFINITE
    if is_far and region.scope.bounds_on(variable):
        return ANY
    ray = region if is_far else region.assuming(Condition(side * (variable - place), POSITIVE))
    if ray is None or not is_unbroken(total, variable, ray):
        return ANY
    slope = total.diff(variable)
    if signs_seen(slope, ray.samples) >= NONZERO:
        return ANY
    start = Approach(variable, place, side, region).limit(total)
    if start in INFINITE or (first := region.signs(start)) >= NONZERO:
        return ANY
    change = of_product([_signs(slope, ray, derivatives - 1), frozenset({side})])
    return of_sum([first, change]) | (first if closed else frozenset())
