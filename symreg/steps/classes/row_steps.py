"""The steps that concern one row over classes: the model, and its derivatives in the scores."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.convexity import rank_one
from symreg.calculus.classes.indices import collapsed, partial, with_indicators
from symreg.calculus.classes.row import ClassRow, diagonal_and_cross, h_j, y_j, z_j
from symreg.model.indexed import TRUE, entry, free_indices, outer_totals, total
from symreg.model.trees import size
from symreg.steps.classes.notation import ClassNotation, over_classes
from symreg.steps.document import Step
from symreg.steps.notation import is_long
from symreg.steps.terms import (
    Diagonal,
    Differentiated,
    Equation,
    Minus,
    Name,
    Partial,
    Product,
    Term,
    Times,
    Transposed,
    equation,
    plus,
    prose,
    times,
)

h_k, h_t, y_k = entry("h", "k"), entry("h", TRUE), entry("y", "k")
MAX_WORKING = 60  # the size of an intermediate form that is still worth showing


def model_steps(row: ClassRow, n: ClassNotation) -> Iterator[Step]:
    yield n.define(
        "Hypothesis",
        prose(
            "Each of the $K$ classes has its own coefficients $θⱼ$ and score $zⱼ$, with $x₀ = 1$."
        ),
        equation(Name("zⱼ"), Name("θⱼᵀx")),
        equation(n.plain(h_j), n.plain(row.hypothesis)),
    )
    yield n.define(
        "Labels",
        prose("$y$ is one-hot: $yₖ$ is $1$ for the true class, $k = t$, and $0$ for the others."),
        equation(n.plain(total(y_k, "k")), n.plain(1)),
    )
    if row.is_probability:
        whole = total(h_k, "k")
        yield n.claim(
            "Probabilities",
            prose("The predictions are positive, and add up to $1$."),
            equation(n.plain(h_j), n.plain(0), relation=">"),
            equation(n.plain(whole), n.plain(row.anywhere.written_out(whole)), n.plain(1)),
        )
    yield from _likelihood_steps(row, n) if row.is_likelihood else [_loss_step(row, n)]


def _likelihood_steps(row: ClassRow, n: ClassNotation) -> Iterator[Step]:
    product = Product(n.plain(h_k**y_k), "k")
    yield n.claim(
        "Likelihood",
        prose("Read $hₖ$ as the probability of class $k$. The exponents pick out the true class."),
        equation(Name("P(y | x)", h_t), product, n.plain(h_t)),
    )
    yield n.claim(
        "Loss of one row",
        prose("The log turns the product into a sum; negate it, so that smaller is better."),
        equation(
            Name("ℓ", row.loss),
            Name("−log P(y | x)", -sp.log(n.frame.value(product))),
            n.plain(-total(y_k * sp.log(h_k), "k")),
            n.plain(row.loss),
        ),
    )


def _loss_step(row: ClassRow, n: ClassNotation) -> Step:
    what = "it costs to predict $h$" if row.has_h else "the scores $z$ cost"
    short = row.worked_out(row.loss)
    forms = [row.loss, *[short] * (size(short) < size(row.loss))]
    line = equation(Name("ℓ", row.loss), *map(n.plain, forms))
    return n.define("Loss of one row", prose(f"What {what} when the label is $y$."), line)


def slope_steps(row: ClassRow, n: ClassNotation) -> Iterator[Step]:
    slope = Partial("ℓ", "zⱼ", row.direct(row.loss, "j"))
    if row.has_h or row.gradient.has(h_j):
        yield _jacobian_step(row, n)
    if not row.has_h:
        reason = (
            "Differentiate in $zⱼ$. From a sum over the classes, only the terms with $zⱼ$ count."
        )
        inner = [
            each for each in row.typed_sums if each != row.loss and not outer_totals(each.term)
        ]
        lines = [_slope_of_sum(row, each, n) for each in inner if not (row.loss / each).is_number]
        yield n.claim(
            "Slope of the loss", prose(reason), *lines, equation(slope, n.plain(row.gradient))
        )
        return
    in_h = Partial("ℓ", "hₖ", partial(row.loss, "h", "k"))
    yield n.claim(
        "Slope in the prediction",
        prose("Differentiate in $hₖ$, with the other predictions and the label held fixed."),
        equation(in_h, n.plain(row.slope_in_h)),
    )
    yield _chain_step(row, n, slope, in_h)


def _slope_of_sum(row: ClassRow, each: Expr, n: ClassNotation) -> Equation:
    slope = with_indicators(collapsed(row.direct(each, "j"), row.typed_sums))
    return equation(Differentiated(n.plain(each), n.plain(z_j)), n.plain(row.tidy(slope)))


def _jacobian(row: ClassRow) -> Partial:
    return Partial("hₖ", "zⱼ", row.direct(h_k, "j"))


def _jacobian_step(row: ClassRow, n: ClassNotation) -> Step:
    sums, jacobian = outer_totals(row.hypothesis), _jacobian(row)
    raw = collapsed(jacobian.value, row.typed_sums)
    reason = "Write $δⱼₖ$ for $1$ if $j = k$, and $0$ if not. "
    reason += "Every score moves the sum, so it moves" if sums else "A score moves only its own"
    reason += " every prediction." if sums else " prediction."
    forms = [raw] * (size(row.jacobian) < size(raw) < MAX_WORKING) + [row.jacobian]
    lines = [_slope_of_sum(row, each, n) for each in sums]
    return n.claim(
        "Slope of the hypothesis", prose(reason), *lines, equation(jacobian, *map(n.plain, forms))
    )


def _chain_step(row: ClassRow, n: ClassNotation, slope: Partial, name: Partial) -> Step:
    in_h = row.slope_in_h
    direct = row.tidy(row.worked_out(partial(row.loss, "z", "j")))
    factors: list[tuple[Term, Term]] = [(name, _jacobian(row))]
    factors += [(n.plain(in_h), n.plain(row.jacobian))] * (not is_long(in_h * row.jacobian, 45))
    sides: list[Term] = [plus(over_classes(Times(pair, True)), n.plain(direct)) for pair in factors]
    # The sum as it stands once δ has picked out its term, and before y has.
    picked = collapsed(total(in_h * row.jacobian, "k"), row.typed_sums, with_label=False) + direct
    has_steps = size(row.gradient) < size(picked) < MAX_WORKING
    reason = "The score reaches the loss through each $hₖ$" + ", and directly" * (direct != 0)
    reason += ". In the sum, $δⱼₖ$ picks out $k = j$"
    if row.gradient == h_j - y_j and picked.has(total(y_k, "k")):
        reason += "; and since $y$ adds up to $1$, all but $hⱼ − yⱼ$ cancels"
    elif TRUE in free_indices(row.gradient.xreplace({y_j: 0})):
        reason += ", and $yₖ$ picks out $k = t$"
    line = equation(slope, *sides, *[n.plain(picked)] * has_steps, n.plain(row.gradient))
    return n.claim("Chain rule", prose(reason + "."), line)


def curvature_step(row: ClassRow, n: ClassNotation, is_smooth: bool) -> Step:
    """It rests on the slope, which it differentiates."""
    value = row.direct(row.gradient, "k")
    note = prose("" if is_smooth else "away from kinks")
    lines = [equation(Partial("ℓ", "zⱼ", value, "zₖ"), n.plain(row.hessian), note=note)]
    if (matrix := _as_matrix(row, n)) is not None:
        lines.append(equation(Name("∇²ℓ", value), matrix))
    reason = "Differentiate once more, in $zₖ$."
    if not row.has_h and not row.gradient.has(h_j):
        reason += " Write $δⱼₖ$ for $1$ if $j = k$, and $0$ if not."
    return n.claim("Curvature of the loss", prose(reason), *lines)


def _as_matrix(row: ClassRow, n: ClassNotation) -> Term | None:
    """If it is a diagonal, plus a short vector times its transpose."""
    diagonal, cross = map(row.tidy, diagonal_and_cross(row.hessian))
    found = rank_one(row, cross) if cross != 0 else None
    if found is None or found[1] == 1 or is_long(diagonal * sp.Mul(*found), 20):
        return None
    scale, vector = found[0], n.vector(found[1])
    is_subtracted = scale.could_extract_minus_sign()
    outer = times(n.plain(-scale if is_subtracted else scale), vector, Transposed(vector))
    first = Diagonal(n.vector(diagonal)) if diagonal != 0 else None
    return plus(first, Minus(outer) if is_subtracted else outer)
