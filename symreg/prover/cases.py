"""Describes some of the cases of a split in as few conditions as it can."""

from collections.abc import Sequence

from sympy import Expr

from symreg.model.conditions import ANY, Condition, Signs
from symreg.prover.fuel import Fuel, attempt
from symreg.prover.region import Region
from symreg.prover.scope import Scope

Clause = tuple[Condition, ...]  # all of them hold
_Table = dict[Expr, Signs]


def describe(
    chosen: Sequence[Clause], others: Sequence[Clause], scope: Scope, common: Clause = ()
) -> tuple[Clause, ...]:
    """Clauses of which one holds in each chosen case, and none in any of the others.

    The cases divide the part of the scope where the `common` conditions hold.
    """
    wanted, unwanted = list(map(_table, chosen)), list(map(_table, others))
    widened: list[_Table] = []
    for table in wanted:
        if not any(_within(table, earlier) for earlier in widened):
            widened.append(_widened(table, wanted, unwanted))
    kept = [a for a in widened if not any(a != b and _within(a, b) for b in widened)]
    clauses = (_clause(_table(common + _clause(table))) for table in kept)
    return tuple(dict.fromkeys(without_implied(clause, scope) for clause in clauses))


def without_implied(clause: Clause, scope: Scope, given: Clause = ()) -> Clause:
    def follows(condition: Condition, rest: Clause) -> bool:
        region = Region(scope, Fuel(3_000)).assuming(*given, *rest)
        return region is not None and region.implies(condition)

    for condition in clause:
        rest = tuple(other for other in clause if other is not condition)
        if attempt(lambda: follows(condition, rest), False):  # noqa: B023 (called at once)
            clause = rest
    return clause


def _table(clause: Clause) -> _Table:
    table: _Table = {}
    for condition in clause:
        table[condition.value] = table.get(condition.value, ANY) & condition.signs
    return table


def _clause(table: _Table) -> Clause:
    return tuple(Condition(value, signs) for value, signs in table.items() if signs != ANY)


def _within(inner: _Table, outer: _Table) -> bool:
    return all(inner.get(value, ANY) <= signs for value, signs in outer.items())


def _widened(table: _Table, wanted: list[_Table], unwanted: list[_Table]) -> _Table:
    def is_safe(trial: _Table) -> bool:
        return all(any(not trial.get(v, ANY) & s for v, s in other.items()) for other in unwanted)

    for value in reversed(list(table)):
        for signs in (ANY, *(other[value] for other in wanted if value in other)):
            if is_safe(trial := {**table, value: table[value] | signs}):
                table = trial
    return table
