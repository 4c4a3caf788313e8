"""That the hypothesis is a distribution function, and so that the probabilities sum to 1."""

from collections.abc import Mapping

from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.calculus.ordered.link import limit_at
from symreg.model.conditions import Condition, Signs
from symreg.model.enclosures import Undefined
from symreg.prover.cases import Clause
from symreg.prover.fuel import OutOfReach
from symreg.prover.proof import PROVED, UNKNOWN, Outcome
from symreg.prover.region import Region, by_cases
from symreg.steps.document import Step
from symreg.steps.notation import Notation
from symreg.steps.terms import Equation, Implicit, Name, equation, prose


def distribution_step(calculus: OrderedCalculus, n: Notation) -> Step:
    """For all values of the parameters if that is proved, and otherwise for their defaults."""
    model, defaults = calculus.model, calculus.binary.row.shape.at_defaults.given
    slope = Name("g′(z)", derivative(model.hypothesis, model.symbols.z))
    reason = prose("It rises from 0 to 1, so no class has a negative probability.")
    continuity = PROVED if calculus.is_continuous else UNKNOWN
    for when in dict.fromkeys([(), n.when(defaults)]):
        lines = (
            equation(slope, n.plain(0), relation="≥", when=when),
            equation(_limits("g(−∞)", {-1: 1}, calculus, n), n.plain(0), when=when),
            equation(_limits("g(∞)", {1: 1}, calculus, n), n.plain(1), when=when),
        )
        step = n.claim("A distribution function", reason, *lines, premises=(continuity,))
        if step.outcome:
            break
    return step


def total_line(calculus: OrderedCalculus, n: Notation, when: tuple[Equation, ...]) -> Equation:
    total = _limits("Σₖ P(y = k)", {1: 1, -1: -1}, calculus, n)
    return equation(total, n.plain(1), when=when)


def _limits(
    text: str, factors: Mapping[int, int], calculus: OrderedCalculus, n: Notation
) -> Implicit:
    """A sum of g's limits. `factors` has one for each sign of infinity."""
    g, z = calculus.model.hypothesis, calculus.model.symbols.z

    def total(region: Region) -> Expr:
        return sum(factor * limit_at(g, z, end, region) for end, factor in factors.items())

    def test(value: Expr, signs: Signs, given: Clause) -> Outcome:
        try:
            region = Region(n.scope).assuming(*given)
            cases = list(by_cases(region, total)) if region else []
        except OutOfReach, Undefined:
            return UNKNOWN
        is_right = (x.is_finite and case.implies(Condition(x - value, signs)) for case, x in cases)
        return PROVED if cases and all(is_right) else UNKNOWN

    return Implicit(text, test)
