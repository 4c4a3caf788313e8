"""The steps that concern one row: the model, and the loss's derivatives in the score."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.trees import nodes, size
from symreg.prover import branches, proof
from symreg.prover.fuel import attempt
from symreg.steps.document import Step
from symreg.steps.meaning import Frame
from symreg.steps.notation import Notation
from symreg.steps.terms import (
    Differentiated,
    Formula,
    Name,
    Partial,
    Style,
    Term,
    Times,
    equation,
    plus,
    prose,
)


def hypothesis_step(row: RowCalculus, n: Notation) -> Step:
    hypothesis = row.model.hypothesis
    spelled = [n.plain(hypothesis)]
    if isinstance(hypothesis, fn.Sigmoid):
        spelled.append(n.plain(hypothesis.definition()))
    return n.define(
        "Hypothesis",
        prose(
            "The score $z$ is linear in the features, with $x₀ = 1$; the prediction is $h = g(z)$."
        ),
        equation(Name("z"), Name("θᵀx")),
        equation(Name("h_θ(x)"), Name("g(z)", hypothesis), *spelled),
    )


def loss_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    symbols = row.symbols
    if row.is_bernoulli:
        yield from _likelihood_steps(row, n)
        return
    loss = attempt(lambda: _with_cases_on_top(row), row.loss)
    reason = "What it costs to predict $h$ when the label is $y$."
    if not loss.has(symbols.h):
        reason = "What the score $z$ costs when the label is $y$."
    equations = [equation(Name("ℓ", row.model.row_loss), n.plain(loss))]
    if loss.has(symbols.residual):
        reason = "It depends on the score and the label only through the residual $r$."
        equations.insert(0, equation(n.plain(symbols.residual), n.plain(symbols.z - symbols.y)))
    yield n.define("Loss of one row", prose(reason), *equations)


def _with_cases_on_top(row: RowCalculus) -> Expr:
    if not row.loss.has(fn.Branch) or isinstance(row.loss, fn.Branch):
        return row.loss
    return branches.lift(row.loss, row.anywhere, keep_absolute=True)


def _likelihood_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    y, h = row.symbols.y, row.symbols.h
    probability, one, zero = h**y * (1 - h) ** (1 - y), h, 1 - h
    on_two_labels = Frame(replace(row.scope, binary=frozenset({y})))
    yield n.claim(
        "Likelihood",
        prose("Read $h$ as the probability that $y = 1$. One formula then covers both labels."),
        equation(Name("P(y = 1 | x)", one), n.plain(one)),
        equation(Name("P(y = 0 | x)", zero), n.plain(zero)),
        equation(
            Name("P(y | x)", fn.Branch(y, 0, one, zero)), n.plain(probability), frame=on_two_labels
        ),
    )
    logarithm = y * sp.log(one) + (1 - y) * sp.log(zero)
    yield n.claim(
        "Loss of one row",
        prose("The log turns the product into a sum; negate it, so that smaller is better."),
        equation(
            Name("ℓ", row.loss), Name("−log P(y | x)", -sp.log(probability)), n.plain(-logarithm)
        ),
    )


def slope_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    z, h = row.symbols.z, row.symbols.h
    slope = Partial("ℓ", "z", row.direct_gradient)
    if row.loss.has(h) or row.gradient.has(h) or row.hessian.has(h):
        yield _link_step(row, n)
    if not row.loss.has(h):
        reason = "Differentiate" + (" each case" if row.gradient.has(fn.Branch) else "")
        reason += (
            " in $r$, since $∂r/∂z = 1$." if row.loss.has(row.symbols.residual) else " in $z$."
        )
        sides = _working(row.along_z(row.loss), row.gradient, n)
        yield n.claim("Slope of the loss", prose(reason), equation(slope, *sides))
        return
    yield from _slope_in_h_steps(row, n)
    in_h, link = derivative(row.loss, h), derivative(row.model.hypothesis, z)
    direct = row.tidy(derivative(row.loss, z))
    symbolic = Times((Partial("ℓ", "h", in_h), Name("g′(z)", link)), dotted=True)
    factors = Times((n.short(row.slope_in_h, "(∂ℓ/∂h)"), n.plain(row.link_slope)), dotted=True)
    rest = n.short(direct, "ℓ_z")
    cancels = row.link_factor == 1 and row.link_slope != 1
    ending = "all but $h − y$ cancels." if cancels else "multiply the two slopes."
    yield n.claim(
        "Chain rule",
        prose(f"The score reaches the loss through $h$; {ending}")
        if direct == 0
        else prose("The score reaches the loss both through $h$ and directly."),
        equation(slope, plus(symbolic, rest), plus(factors, rest), n.plain(row.gradient)),
    )


def curvature_step(row: RowCalculus, n: Notation) -> Step:
    again = row.gradient.has(row.symbols.h) and row.link_slope != 1
    reason = "Differentiate once more" + (", again through $h$." if again else ".")
    sides = _working(row.along_z(row.gradient), row.hessian, n)
    curvature = Partial("ℓ", "z", row.direct_hessian, "z")
    return n.claim("Curvature of the loss", prose(reason), equation(curvature, *sides))


def _working(raw: Expr, result: Expr, n: Notation) -> list[Term]:
    """The derivative as it first comes out, if that helps the reader, and then tidied."""
    helpful = size(result) + 3 < size(raw) < 45 and not raw.has(fn.Branch)
    return [n.plain(raw), n.plain(result)] if helpful else [n.plain(result)]


def _link_step(row: RowCalculus, n: Notation) -> Step:
    hypothesis, z, h = row.model.hypothesis, row.symbols.z, row.symbols.h
    is_sigmoid = isinstance(hypothesis, fn.Sigmoid)
    raw = derivative(hypothesis.definition() if is_sigmoid else hypothesis, z)
    sides: list[Term] = [
        Name("g′(z)", derivative(hypothesis, z)),
        n.plain(raw if is_sigmoid and row.link_slope.has(h) else row.tidy(raw)),
    ]
    reason = "Differentiate the hypothesis."
    if row.link_slope.has(h):
        reason = "Differentiate the hypothesis, and write the result in terms of $g(z) = h$."
        if row.link_slope != h:
            sides.append(Formula(row.link_slope, Style({**n.names, h: "g(z)"})))
        sides.append(n.plain(row.link_slope))
    return n.claim("Slope of the hypothesis", prose(reason), equation(*sides))


def _slope_in_h_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    h = row.symbols.h
    terms = [term for term in sp.Add.make_args(row.loss) if term.has(h)]
    whole = Partial("ℓ", "h", derivative(row.loss, h))
    if not 2 <= len(terms) <= 4 or row.loss.has(fn.Branch):
        reason = prose("Differentiate in $h$, with the label held fixed.")
        yield n.claim("Slope in the prediction", reason, equation(whole, n.plain(row.slope_in_h)))
        return
    slopes, lines = [], []
    for term in sorted(terms, key=size):
        sign = -1 if term.could_extract_minus_sign() else 1
        slope = row.tidy(derivative(sign * term, h))
        slopes.append(sign * slope)
        lines.append(equation(Differentiated(n.plain(sign * term), n.plain(h)), n.plain(slope)))
    inner = [node for node in nodes(*terms) if node.is_Add and derivative(node, h) == -1]
    reason = prose("Differentiate in $h$.")
    if inner:
        reason = prose("Mind the sign: the inner derivative of {} is $−1$.", n.plain(inner[0]))
    yield n.claim("Each term", reason, *lines)
    total = sp.Add(*slopes)
    merged = total != row.slope_in_h and bool(proof.equal(total, row.slope_in_h, row.scope))
    yield n.claim(
        "Slope in the prediction",
        prose("Add the terms with their signs" + (", and simplify." if merged else ".")),
        equation(whole, plus(*map(n.plain, slopes)), *[n.plain(row.slope_in_h)] * merged),
    )
