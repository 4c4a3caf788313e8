"""Writes conditions as people do: z > y, and not z - y > 0."""

from decimal import Context

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import ANY, NONZERO, RELATIONS, ZERO, Condition, flipped
from symreg.model.symbols import by_role, symbols_in, varies
from symreg.prover.cases import Clause
from symreg.steps.terms import Equation, Formula, Number, Style, Term

_RELATION_OF = {signs: relation for relation, signs in RELATIONS.items()}


def written(clause: Clause, style: Style) -> tuple[Equation, ...]:
    """Two bounds on one thing become a chain, as in 0 < p ≤ 1."""
    lines: list[Equation] = []
    for line in (_one(condition, style) for condition in clause if condition.signs != ANY):
        for i, earlier in enumerate(lines):
            if (chain := _chained(earlier, line) or _chained(line, earlier)) is not None:
                lines[i] = chain
                break
        else:
            lines.append(line)
    return tuple(lines)


def for_whole_numbers(condition: Condition, whole: frozenset[Expr]) -> Condition:
    """Between whole numbers, n > y - 1 is n ≥ y."""
    shift, rest = condition.value.as_coeff_Add()
    terms = rest.as_coefficients_dict()
    is_whole = all(name in whole and factor.is_Integer for name, factor in terms.items())
    if is_whole and shift in (1, -1) and condition.signs == {int(shift)}:
        return Condition(rest, condition.signs | ZERO)
    return condition


def _chained(lower: Equation, upper: Equation) -> Equation | None:
    if lower.relations not in ((">",), ("≥",)) or upper.relations not in (("<",), ("≤",)):
        return None
    if lower.sides[0] != upper.sides[0]:
        return None
    mirrored = _RELATION_OF[flipped(RELATIONS[lower.relations[0]])]
    return Equation((lower.sides[1], *upper.sides), (mirrored, *upper.relations))


def _one(condition: Condition, style: Style) -> Equation:
    value, signs = condition.value, condition.signs
    if isinstance(-value, fn.Magnitude):
        value, signs = -value, flipped(signs)
    # Formulas may compare only labels and parameters with = and ≠.
    if isinstance(value, fn.Magnitude) and len(signs - {-1}) == 1 and not varies(value):
        value, signs = value.args[0], ZERO if 0 in signs else NONZERO
    if value in style.binary and len(signs - {-1}) == 1:
        value, signs = value - max(signs), ZERO
    left, right = _sides(value)
    if left.could_extract_minus_sign() and not left.is_Add:
        left, right, signs = -left, -right, flipped(signs)
    scale, rest = left.as_coeff_Mul()
    left, right = (rest, right / scale) if rest.is_Symbol else (left, right)
    return Equation((Formula(left, style), term_for(right, style)), (_RELATION_OF[signs],))


def _sides(value: Expr) -> tuple[Expr, Expr]:
    """The leading symbol's term alone on the left or, if it has several, the added terms."""
    terms, names = sp.Add.make_args(value), by_role(value)
    leading = [term for term in terms if names and names[0] in symbols_in(term)]
    added = [term for term in terms if not term.could_extract_minus_sign()]
    is_a_total = len(added) == len(terms) and not any(t.as_coeff_Mul()[1].is_Atom for t in terms)
    left = sp.Add(*(leading if len(leading) == 1 and not is_a_total else added or terms))
    return left, left - value


def term_for(value: Expr, style: Style) -> Term:
    """A number as a decimal, if it is one."""
    is_decimal = value.is_Rational and pow(10, value.q.bit_length(), value.q) == 0
    if not is_decimal or value.is_Integer or value.q > 10**200:
        return Formula(value, style)
    return Number(f"{Context(prec=1_000).divide(value.p, value.q):g}")
