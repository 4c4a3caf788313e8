"""Where a formula has a value, and whether that is one interval."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.model import functions as fn
from symreg.model.conditions import (
    ANY,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Condition,
    Restriction,
)
from symreg.model.enclosures import Undefined
from symreg.model.symbols import Column, symbols_in, varies
from symreg.model.trees import is_undefined, substitute
from symreg.prover import branches, inequalities
from symreg.prover.cases import Clause, without_implied
from symreg.prover.factors import sign_factors
from symreg.prover.fuel import OutOfReach, attempt
from symreg.prover.region import Region, by_cases
from symreg.prover.scope import Scope

Domain = tuple[Restriction, ...]

MAX_CLAUSES = 16  # into which the conditions that lead to one restriction are spread


def domain_of(restrictions: Iterable[Restriction], scope: Scope) -> Domain:
    """The same set, with no restriction that always holds, and the rest solved if they can be."""
    found = _simplified_in_turn(restrictions, scope)
    # What a later part asks of the parameters may settle an earlier one.
    fixed = [
        r for r in found if not r.when and not varies(r.must.value) and r.must.value.is_polynomial()
    ]
    return _simplified_in_turn([*fixed, *found], scope) if 0 < len(fixed) < len(found) else found


def _simplified_in_turn(restrictions: Iterable[Restriction], scope: Scope) -> Domain:
    region: Region = Region(scope)
    kept: list[Restriction] = []
    for typed in dict.fromkeys(each.map(scope.written_out) for each in restrictions):
        for restriction in _spread(typed, scope):
            try:
                found = _by_label(restriction, region)
                always = (each.must for each in found if not each.when)
                region = region.assuming(*always) or region
            except OutOfReach:
                found = [restriction]
            kept += found
    return _without_repeats(kept, scope)


def for_every_label(domain: Domain, label: Expr, scope: Scope) -> Iterator[Restriction]:
    """A likelihood's h may touch the end of its range for some labels, but pass it for none."""
    ends = (Condition(label, NONZERO), Condition(1 - label, NONZERO))
    typical = Region(scope).assuming(*ends) or Region(scope)
    for restriction in domain:
        must = attempt(partial(typical.simplified, restriction.must), restriction.must)
        is_a_range = varies(must.value) and not must.value.has(Column) and must.signs != NONZERO
        if is_a_range and not any(varies(condition.value) for condition in restriction.when):
            when = tuple(c for c in restriction.when if not c.value.has(Column))
            yield Restriction(Condition(must.value, must.signs | ZERO), when)


def unconditional(domain: Domain) -> Clause:
    return tuple(restriction.must for restriction in domain if not restriction.when)


def limits_variables(domain: Domain) -> bool:
    return any(varies(value) for restriction in domain for value in restriction.values)


def _spread(restriction: Restriction, scope: Scope) -> Iterator[Restriction]:
    """One for each case. The parser gives an `if`'s condition as a branch of 1 and 0."""

    def clauses(condition: Condition) -> list[Clause]:
        leaves = list(islice(branches.pieces(condition.value), 4 * MAX_CLAUSES + 1))
        if len(leaves) > 4 * MAX_CLAUSES or not all(leaf in (0, 1) for _, leaf in leaves):
            return [(condition,)]
        return [clause for clause, leaf in leaves if leaf in condition.signs]

    must = restriction.must
    tree = attempt(lambda: branches.lift(must.value, scope, keep_absolute=True), must.value)
    options = product(branches.pieces(tree), *map(clauses, restriction.when))
    choices = list(islice(options, MAX_CLAUSES + 1))
    if len(choices) > MAX_CLAUSES:
        yield restriction
        return
    for (own, leaf), *when in choices:
        if not is_undefined(leaf):  # otherwise an earlier restriction has ruled the case out
            yield Restriction(Condition(leaf, must.signs), sum(when, ()) + own)


def _by_label(restriction: Restriction, region: Region) -> list[Restriction]:
    names = region.scope.binary & frozenset().union(*map(symbols_in, restriction.values))
    whole = _simplified(restriction, region)
    if not names or not whole:
        return whole
    y = min(names, key=str)
    one, zero = (
        _by_label(restriction.map(partial(substitute, values={y: label})), region)
        for label in (1, 0)
    )
    return [each for each in one if each in zero] + [
        Restriction(each.must, (Condition(y, signs), *each.when))
        for own, other, signs in ((one, zero, POSITIVE), (zero, one, ZERO))
        for each in own
        if each not in other
    ]


def _simplified(restriction: Restriction, region: Region) -> list[Restriction]:
    when: Clause = ()
    for condition in restriction.when:
        # A factor that has no value itself excuses nothing.
        if not is_undefined(condition.value) and not _always(condition, region):
            simple = _shortest(condition, region)
            if (narrower := region.assuming(simple)) is None:
                return []
            when, region = (*when, simple), narrower
    found = []
    for must in (*_nonzero_factors(restriction.must, region), restriction.must):
        if _always(must, region):
            continue
        if (narrower := region.assuming(must)) is None:  # so the conditions must not all hold
            return [Restriction(when[-1].negation, when[:-1]) if when else restriction]
        simple = _shortest(must, region)
        found.append(_joined(simple, when, region.scope))
        region = narrower
    return found


def _joined(must: Condition, when: Clause, scope: Scope) -> Restriction:
    """With as few conditions as will do: z > 0 if z ≠ 0 is just z ≥ 0."""
    for condition in (each for each in when if each.value == must.value):
        must = Condition(must.value, must.signs | condition.negation.signs)
    others = tuple(each for each in when if each.value != must.value)
    return Restriction(must, without_implied(others, scope, given=(must.negation,)))


def _always(condition: Condition, region: Region) -> bool:
    def on_piece(case: Region) -> bool:
        piece = case.resolve(condition.value)
        return is_undefined(piece) or inequalities.proves(Condition(piece, condition.signs), case)

    if is_undefined(region.reduce(condition.value)):
        return False
    if not condition.value.has(fn.Branch, fn.Branching):
        return inequalities.proves(condition, region)
    return region.implies(condition) or all(holds for _, holds in by_cases(region, on_piece))


def _shortest(condition: Condition, region: Region) -> Condition:
    simple = region.simplified(condition)
    return Condition(simple.value, simple.signs & region.signs(simple.value))


def _nonzero_factors(must: Condition, region: Region) -> Iterator[Condition]:
    """y·z > 0 with y ≥ 0 is two plainer conditions: y ≠ 0, and then z > 0."""
    for factor in (
        sign_factors(region.reduce(must.value), region.facts) if 0 not in must.signs else ()
    ):
        signs = factor.signs(region.signs(factor.base))
        if 0 in signs and (must.signs == NONZERO or not signs >= NONZERO):
            allowed = frozenset(s for s in ANY if factor.signs(frozenset({s})) != ZERO)
            yield Condition(factor.base, allowed)


def _without_repeats(kept: Sequence[Restriction], scope: Scope) -> Domain:
    def covers(a: Restriction, b: Restriction) -> bool:
        is_stricter = a.must.value == b.must.value and a.must.signs <= b.must.signs
        return a != b and is_stricter and set(a.when) <= set(b.when)

    distinct = [b for b in dict.fromkeys(kept) if not any(covers(a, b) for a in kept)]
    # Only a polynomial has a value without the others, so only it can stand in for one.
    plain = tuple(c for c in unconditional(tuple(distinct)) if c.value.is_polynomial())
    implied = set(plain) - set(without_implied(plain, scope))
    return tuple(each for each in distinct if each.when or each.must not in implied)


def is_interval(variable: Expr, region: Region) -> bool:
    """Whether the domain is proved to be connected, for each label and value of the parameters."""
    for restriction in region.scope.domain:
        if not _keeps_an_interval(restriction.map(region.reduce), variable, region):
            return False
        if not restriction.when:
            region = region.assuming(restriction.must) or region
    return True


def _keeps_an_interval(restriction: Restriction, variable: Expr, region: Region) -> bool:
    """Given that the region is an interval, whether the restriction cuts off only its ends."""

    def is_broken(case: Region) -> bool:
        try:
            return all(map(case.holds, restriction.violation))
        except Undefined:
            return True

    def cuts_off_rays() -> bool:
        for case, broken in by_cases(replace(region, conditions=()), is_broken):
            moving = [c for c in case.conditions if variable in symbols_in(c.value)]
            fixed = region.assuming(*(c for c in case.conditions if c not in moving)) or region
            if broken and {_side(c, variable, fixed) for c in moving} not in ({1}, {-1}, set()):
                return False
        return True

    def is_concave() -> bool:
        must = restriction.must if -1 not in restriction.must.signs else restriction.must.mirrored
        if -1 in must.signs or any(varies(condition.value) for condition in restriction.when):
            return False
        curvature = derivative(derivative(must.value, variable), variable)
        return inequalities.is_unbroken(must.value, variable, region) and inequalities.proves(
            Condition(curvature, NONPOSITIVE), region
        )

    if not any(map(varies, restriction.values)):
        return True
    return attempt(is_concave, False) or attempt(cuts_off_rays, False)


def _side(condition: Condition, variable: Expr, region: Region) -> int:
    """1 if the condition holds from some point rightward, -1 if leftward, and 0 if not known."""
    value = region.reduce(condition.value)
    if not inequalities.is_unbroken(value, variable, region):
        return 0
    possible = sorted(region.signs(value))
    flags = [sign in condition.signs for sign in possible]
    toward = 1 if flags == sorted(flags) else -1 if flags == sorted(flags, reverse=True) else 0
    for direction in (1, -1):
        slope = Condition(sp.S(direction) * derivative(value, variable), NONNEGATIVE)
        if inequalities.proves(slope, region):
            return toward * direction
    return 0
