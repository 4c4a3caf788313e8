"""A derivation's results in SymPy's own terms, for use outside symreg."""

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.calculus.calculus import Calculus
from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.classes.row import ClassRow
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.model.classes import K
from symreg.model.indexed import (
    TRUE,
    Total,
    entry,
    indices_of,
    map_parts,
    relabeled,
    total,
)
from symreg.model.symbols import constant
from symreg.model.trees import standard, substitute

COUNT = sp.Symbol("K", integer=True, positive=True)


@dataclass(frozen=True)
class Results:
    hypothesis: Expr
    loss: Expr
    scores: dict[str, Expr]
    slopes: dict[str, Expr]
    curvatures: dict[tuple[str, str], Expr]


def results_of(calculus: Calculus | ClassCalculus | OrderedCalculus) -> Results:
    if isinstance(calculus, ClassCalculus):
        row = calculus.row
        values = entry("h", "j"), row.loss, entry("z", "j"), row.gradient, row.hessian
        h, loss, z, slope, curvature = (_over_classes(row, v) for v in values)
        return Results(h, loss, {"z": z}, {"z": slope}, {("z", "z"): curvature})
    model = calculus.model
    if isinstance(calculus, OrderedCalculus):
        loss, slopes, curvatures = calculus.loss, calculus.slopes, calculus.curvatures
        scores = {name: sp.Symbol(name) for name in slopes}
        written_out = standard
    else:
        scores = {"z": model.symbols.z} | {k.parameter.name: k.inverse for k in model.links}
        loss, names = model.row_loss, list(scores)
        slopes = dict(zip(names, calculus.joint.slopes, strict=True))
        curvatures = {(names[j], names[k]): v for (j, k), v in calculus.joint.curvatures.items()}
        written_out = calculus.row.scope.written_out

    def each(values: dict[Any, Expr]) -> dict[Any, Expr]:
        return {key: standard(written_out(value)) for key, value in values.items()}

    curvatures = curvatures | {(second, first): v for (first, second), v in curvatures.items()}
    return Results(
        standard(model.hypothesis), standard(loss), each(scores), each(slopes), each(curvatures)
    )


def _over_classes(row: ClassRow, value: Expr) -> Expr:
    """The true class's score becomes the sum of y·z, and no sum runs over j or k."""
    true_score = total(entry("y", "k") * entry("z", "k"), "k")
    written = substitute(row.anywhere.written_out(value), {entry("z", TRUE): true_score})
    return _with_sums(relabeled(written, "jk"))


def _with_sums(value: Expr) -> Expr:
    def index(letter: str) -> Expr:
        return sp.Symbol(letter, integer=True)

    def held(part: Expr) -> Expr:
        if isinstance(part, Total):
            meaning = sp.Sum(_with_sums(part.term), (index(part.index), 0, COUNT - 1))
        elif not (indices := indices_of(part)):
            return part
        elif part.name[0] == "δ":
            meaning = sp.KroneckerDelta(*map(index, indices))
        else:
            meaning = sp.IndexedBase(part.name[0], real=True)[index(indices[-1])]
        meanings[name := constant(f"_part{len(meanings)}")] = meaning
        return name

    meanings = {K: COUNT}
    return standard(map_parts(value, held)).xreplace(meanings)
