"""The largest curvature of a loss."""

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.tidy import tidy
from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, Condition
from symreg.model.symbols import variables_in, varies
from symreg.model.trees import elementary, is_undefined, nodes, size, substitute
from symreg.prover import branches, proof
from symreg.prover.region import singular_base
from symreg.prover.roots import roots
from symreg.prover.scope import Scope

MAX_CANDIDATES = 6


def curvature_bound(curvature: Expr, scope: Scope) -> Expr | None:
    """One of its peaks, if that is proved to be the largest."""
    leaves = [case for _, leaf in branches.pieces(curvature) for case in scope.label_cases(leaf)]
    peaks = dict.fromkeys(peak for leaf in leaves for peak in _peaks(leaf, scope))
    candidates = [peak for peak in peaks if _always_has_a_value(peak, scope)][:MAX_CANDIDATES]
    if len(candidates) == 2 and not any(map(varies, leaves)):
        candidates.append(fn.Maximum(*candidates))
    for candidate in candidates:
        if proof.true(Condition(candidate - curvature, NONNEGATIVE), scope):
            return candidate if isinstance(candidate, fn.Maximum) else tidy(candidate, scope)
    return None


def _peaks(leaf: Expr, scope: Scope) -> list[Expr]:
    variables = variables_in(leaf)
    if not variables:
        return [leaf]
    if len(variables) > 1 or size(leaf) >= 40:
        return []
    (name,) = variables
    places = [sp.S.Zero] if name not in scope.ranges or 0 in scope.ranges[name] else []
    if not branches.is_branched(leaf, name):
        places += roots(derivative(leaf, name), name, scope)
    return [substitute(elementary(leaf), {name: place}) for place in places]


def _always_has_a_value(bound: Expr, scope: Scope) -> bool:
    facts = branches.plain_facts(scope)
    for node in nodes(bound):
        if (base := singular_base(node)) is not None:
            is_division = node.is_Pow and node.exp.is_Integer
            if facts.signs(base) & ({0} if is_division else {0, -1}):
                return False
    return not is_undefined(bound)
