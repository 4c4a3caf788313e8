"""The steps from the density of y to the loss."""

import math
from collections.abc import Iterator
from operator import neg

import sympy as sp
from mpmath import libmp as mp
from sympy import Expr

from symreg.calculus.joint import JointCalculus
from symreg.calculus.total import AGREEMENT, Total
from symreg.model import functions as fn
from symreg.model.conditions import Signs
from symreg.model.model import Model
from symreg.model.symbols import symbol_of
from symreg.prover import branches
from symreg.prover.cases import Clause
from symreg.prover.fuel import attempt
from symreg.prover.intervals import decimal
from symreg.prover.proof import Outcome, Status
from symreg.steps.document import Step
from symreg.steps.notation import Notation
from symreg.steps.terms import Equation, Implicit, Name, Number, Prose, equation, prose


def density_steps(joint: JointCalculus, n: Notation) -> Iterator[Step]:
    row, model = joint.row, joint.row.model
    density = attempt(lambda: branches.lift(model.density, row.anywhere, True), model.density)
    what = "probability" if model.labels.whole else "density"
    yield n.define(
        "Likelihood",
        prose(f"The model gives each label $y$ this {what}."),
        equation(Name("P(y | x)", model.density), n.plain(density)),
    )
    yield _total_step(joint.total, model, n)
    logarithm = branches.map_pieces(sp.log, density)
    yield n.claim(
        "Log of the likelihood",
        prose("The log turns each factor into a term, and each exponent into a factor."),
        equation(Name("log P(y | x)", logarithm), n.plain(branches.map_pieces(neg, model.loss))),
    )
    symbols = row.symbols
    residual = equation(n.plain(symbols.residual), n.plain(symbols.z - symbols.y))
    yield n.claim(
        "Loss of one row",
        prose("Negate it, so that smaller is better."),
        *[residual] * row.loss.has(symbols.residual),
        equation(Name("ℓ", model.row_loss), Name("−log P(y | x)", -logarithm), n.plain(row.loss)),
    )


def _total_step(total: Total, model: Model, n: Notation) -> Step:
    def test(shown: Expr, signs: Signs, given: Clause) -> Outcome:
        agrees = not total.found or math.isclose(shown, total.value, rel_tol=2 * AGREEMENT)
        return Outcome(total.status if agrees else Status.REFUTED)

    name = "∑_y P(y | x)" if model.labels.whole else "∫ P(y | x) dy"
    if _has_atoms(model):
        name = "∫ dP(y | x)"
    if total.censoring.flag is not None:
        name = "P(Y ≤ y | x) + P(Y > y | x)"
    is_one = not total.found or math.isclose(total.value, 1, rel_tol=AGREEMENT)
    value = Number("1") if is_one else Number.rounded(mp.from_float(total.value))
    held = [symbol_of(p) for p in model.loss_parameters if not p.is_free]
    at = {name: decimal(total.found[0][0][name]) for name in held if total.moves_with is not None}
    line = Equation((Implicit(name, test), value), ("=" if is_one else "≈",), n.point(at))
    return n.claim("Total probability", _verdict(total, n) + _reading(total, model, n), line)


def _verdict(total: Total, n: Notation) -> Prose:
    if total.is_partial:
        return prose(
            "A fit is biased if this moves with a score. Some case or limit of the formula had no "
            "real probability at any point that was tried, so it is not checked."
        )
    if total.status is not Status.CHECKED:
        return prose(
            "A fit is biased if this moves with a score. Numerical integration could not settle "
            "that for every value that was tried; check each parameter's range."
        )
    start = f"Computed numerically at {len(total.found)} points. It moves with no score"
    if total.is_one:
        return prose(f"{start}.")
    fault = "is not $1$" if total.moves_with is None else "depends on {}"
    names = [] if total.moves_with is None else [n.plain(total.moves_with)]
    return prose(f"{start}, but it {fault}, so fits report no log-likelihood.", *names)


def _reading(total: Total, model: Model, n: Notation) -> Prose:
    censoring = total.censoring
    if censoring.flag is not None:
        return prose(
            " One value of {} gives the density, and any other its mass on one side of $y$.",
            n.plain(censoring.flag),
        )
    if censoring.below or censoring.above:
        return prose(" A case that holds beyond a limit counts once, as the mass of that tail.")
    return prose(" Any case that holds at a single $y$ adds its mass." * _has_atoms(model))


def _has_atoms(model: Model) -> bool:
    """Whether a density may put mass on single labels."""
    has_cases = model.loss.has(fn.Branch) and branches.is_branched(model.loss, model.symbols.y)
    return has_cases and not model.labels.whole
