"""What a model over classes says of its entries."""

from dataclasses import replace
from itertools import combinations

from symreg.calculus.scopes import scope_of
from symreg.model.classes import K
from symreg.model.indexed import (
    BOUND,
    DIGITS,
    INDICES,
    TRUE,
    delta,
    entry,
    indexed,
)
from symreg.model.model import Model
from symreg.model.ranges import UNIT, Range
from symreg.prover.classes import ClassProver
from symreg.prover.scope import SCORES


def class_prover(model: Model) -> ClassProver:
    """With the range that the hypothesis gives to each entry of h, and no domain yet."""
    base = scope_of(replace(model, hypothesis=model.symbols.z))
    deltas = {delta(*pair) for pair in combinations(f"j{TRUE}{BOUND}", 2)}
    scores = {entry("z", digit): SCORES[k:] + SCORES[:k] for k, digit in enumerate(DIGITS)}
    scope = replace(
        base.given({K: Range(2, includes_low=True), **dict.fromkeys(deltas, UNIT)}),
        samples={
            **base.samples,
            **scores,
            K: (3.0, 2.0, 10.0),
            **dict.fromkeys(deltas, (1.0, 0.0)),
        },
        definitions={},
        binary=base.binary | deltas,
    )
    hypothesis = indexed(model.hypothesis)
    limits = ClassProver(scope, hypothesis).range_of(hypothesis)
    return ClassProver(scope.given({entry("h", index): limits for index in INDICES}), hypothesis)
