"""The steps that concern one row: the model, and the loss's derivatives in the score."""

from collections.abc import Iterator

import sympy as sp

from symreg.calculus import algebra, branches, proof
from symreg.calculus.notation import Notation, equation
from symreg.calculus.row import RowCalculus
from symreg.calculus.terms import Formula, Name, Partial, Step, Term, Times, plus, prose
from symreg.calculus.tidy import tidy
from symreg.calculus.work import bounded
from symreg.model import functions as fn
from symreg.model.functions import h, residual, y, z


def model_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    hypothesis = row.model.hypothesis
    spelled = [n.plain(hypothesis)]
    if isinstance(hypothesis, fn.Sigmoid):
        spelled.append(n.plain(hypothesis.definition()))
    yield n.define(
        "Hypothesis",
        prose(
            "The score $z$ is linear in the features, with $x₀ = 1$; the prediction is $h = g(z)$."
        ),
        equation(Name("z"), Name("θᵀx")),
        equation(Name("h_θ(x)"), Name("g(z)"), *spelled),
    )
    if row.is_bernoulli:
        yield from _likelihood_steps(row, n)
        return
    loss = bounded(100_000, lambda: _with_cases_on_top(row), row.loss)
    reason = "What it costs to predict $h$ when the label is $y$."
    if not loss.has(h):
        reason = "What the score $z$ costs when the label is $y$."
    equations = [equation(Name("ℓ"), n.plain(loss))]
    if loss.has(residual):
        reason = "It depends on the score and the label only through the residual $r$."
        equations.insert(0, equation(n.plain(residual), n.plain(z - y)))
    yield n.define("Loss of one row", prose(reason), *equations)


def _with_cases_on_top(row: RowCalculus) -> sp.Expr:
    if not row.loss.has(fn.Branch) or isinstance(row.loss, fn.Branch):
        return row.loss
    return branches.lift(row.loss, row.scope, keep_absolute=True)


def _likelihood_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    probability = h**y * (1 - h) ** (1 - y)
    one, zero = (probability.subs(y, label) for label in (1, 0))
    yield n.claim(
        "Likelihood",
        prose("Read $h$ as the probability that $y = 1$. One formula then covers both labels."),
        equation(Name("P(y = 1 | x)", one), n.plain(h)),
        equation(Name("P(y = 0 | x)", zero), n.plain(1 - h)),
        equation(Name("P(y | x)"), n.plain(probability)),
    )
    logarithm = sp.expand_log(sp.log(probability), force=True)
    yield n.claim(
        "Loss of one row",
        prose("The log turns the product into a sum; negate it, so that smaller is better."),
        equation(
            Name("ℓ", row.loss), Name("−log P(y | x)", -sp.log(probability)), n.plain(-logarithm)
        ),
    )


def derivative_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    slope = Partial("ℓ", "z", row.direct_gradient)
    if row.loss.has(h):
        yield _link_step(row, n)
        yield from _slope_in_h_steps(row, n)
        in_h, link = row.loss.diff(h), row.model.hypothesis.diff(z)
        direct = tidy(row.loss.diff(z), row.scope)
        symbolic = Times((Partial("ℓ", "h", in_h), Name("g′(z)", link)), dotted=True)
        factors = (n.short(n.plain(row.slope_in_h), "(∂ℓ/∂h)"), n.plain(row.link_slope))
        rest = n.short(n.plain(direct), "ℓ_z")
        cancels = row.is_canonical and row.link_slope != 1
        ending = "all but $h − y$ cancels." if cancels else "multiply the two slopes."
        yield n.claim(
            "Chain rule",
            prose(f"The score reaches the loss through $h$; {ending}")
            if direct == 0
            else prose("The score reaches the loss both through $h$ and directly."),
            equation(
                slope, plus(symbolic, rest), plus(Times(factors, True), rest), n.plain(row.gradient)
            ),
        )
    else:
        if row.gradient.has(h) or row.hessian.has(h):
            yield _link_step(row, n)
        reason = "Differentiate" + (" each case" if row.gradient.has(fn.Branch) else "")
        reason += " in $r$, since $∂r/∂z = 1$." if row.loss.has(residual) else " in $z$."
        sides = _working(row.along_z(row.loss), row.gradient, n)
        yield n.claim("Slope of the loss", prose(reason), equation(slope, *sides))
    reason = "Differentiate once more" + (
        ", again through $h$." if row.gradient.has(h) and row.link_slope != 1 else "."
    )
    curvature = Partial("ℓ", "z", row.direct_gradient.diff(z), order=2)
    sides = _working(row.along_z(row.gradient), row.hessian, n)
    yield n.claim("Curvature of the loss", prose(reason), equation(curvature, *sides))


def _working(raw: sp.Expr, result: sp.Expr, n: Notation) -> list[Term]:
    """The derivative as it first comes out, if that helps the reader, and then tidied."""
    helpful = algebra.size(result) + 3 < algebra.size(raw) < 45 and not raw.has(fn.Branch)
    return [n.plain(raw), n.plain(result)] if helpful else [n.plain(result)]


def _link_step(row: RowCalculus, n: Notation) -> Step:
    hypothesis = row.model.hypothesis
    written = hypothesis.definition() if isinstance(hypothesis, fn.Sigmoid) else hypothesis
    sides: list[Term] = [
        Name("g′(z)", hypothesis.diff(z)),
        n.plain(tidy(written.diff(z), row.scope)),
    ]
    reason = "Differentiate the hypothesis."
    if row.link_slope.has(h):
        reason = "Differentiate the hypothesis, and write the result in terms of $g(z) = h$."
        in_g = n.plain(row.link_slope)
        if row.link_slope != h:
            sides.append(Formula(in_g.value, {**n.names, h: "g(z)"}))
        if isinstance(hypothesis, fn.Sigmoid):
            sides[1] = n.plain(written.diff(z))
        sides.append(in_g)
    return n.claim("Slope of the hypothesis", prose(reason), equation(*sides))


def _slope_in_h_steps(row: RowCalculus, n: Notation) -> Iterator[Step]:
    terms = [term for term in sp.Add.make_args(row.loss) if term.has(h)]
    whole = Partial("ℓ", "h", row.loss.diff(h))
    if not 2 <= len(terms) <= 4 or row.loss.has(fn.Branch):
        reason = prose("Differentiate in $h$, with the label held fixed.")
        yield n.claim("Slope in the prediction", reason, equation(whole, n.plain(row.slope_in_h)))
        return
    slopes, lines = [], []
    for term in sorted(terms, key=algebra.size):
        sign = -1 if term.could_extract_minus_sign() else 1
        slope = tidy((sign * term).diff(h), row.scope)
        slopes.append(sign * slope)
        derivative = Partial(n.plain(sign * term), "h", (sign * term).diff(h))
        lines.append(equation(derivative, n.plain(slope)))
    inner = [node for node in fn.nodes(*terms) if node.is_Add and node.diff(h) == -1]
    reason = prose("Differentiate in $h$.")
    if inner:
        reason = prose("Mind the sign: the inner derivative of {} is $−1$.", n.plain(inner[0]))
    yield n.claim("Each term", reason, *lines)
    total = plus(*map(n.plain, slopes))
    merged = total.value != row.slope_in_h and proof.is_zero(
        total.value - row.slope_in_h, row.scope
    )
    yield n.claim(
        "Slope in the prediction",
        prose("Add the terms with their signs" + (", and simplify." if merged else ".")),
        equation(whole, total, *[n.plain(row.slope_in_h)] * merged),
    )
