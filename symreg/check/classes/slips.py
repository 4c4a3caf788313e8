"""Tries to undo each common mistake in a derivative over classes."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.row import delta_jk, h_j, y_j, z_j
from symreg.check.classes.claims import COEFFICIENT, INTERCEPT, SLOPE, ClassClaim
from symreg.check.slips import Repairs, repairs_of_the_mean, repairs_of_the_penalty, sign_flips
from symreg.model.indexed import TRUE, free_indices, moved, with_vector
from symreg.model.symbols import varies
from symreg.model.trees import is_undefined, size, substitute
from symreg.steps.classes.notation import ClassNotation
from symreg.steps.expansion import feature
from symreg.steps.terms import Partial, Prose, prose

Mistakes = Iterator[tuple[Expr, Prose]]  # each as it would come out


def likely_slip(claim: ClassClaim, n: ClassNotation) -> Prose | None:
    def trials() -> Iterator[tuple[Expr, Expr, Prose]]:
        yield -claim.value, claim.shown, prose("the sign is flipped.")
        yield from ((claim.value, wrong, slip) for wrong, slip in _mistakes(claim, n))
        yield from ((value, claim.shown, slip) for value, slip in _repairs(claim, n))
        yield from _in_one_case(claim)
        yield from ((value, claim.shown, slip) for value, slip in _missing_parts(claim, n))

    proves = claim.calculus.row.anywhere.proves_equal
    defined = (each for each in trials() if not is_undefined(each[0] - each[1]))
    return next((slip for left, right, slip in defined if proves(left, right)), None)


def _mistakes(claim: ClassClaim, n: ClassNotation) -> Mistakes:
    row = claim.calculus.row
    if claim.subject in (SLOPE, COEFFICIENT, INTERCEPT) and row.has_h:
        factor = feature if claim.subject == COEFFICIENT else sp.S.One
        in_h, own = moved(row.slope_in_h, {"k": "j"}), moved(row.jacobian, {"k": "j"})
        jacobian = Partial("hₖ", "zⱼ", row.jacobian), n.plain(row.jacobian)
        stopped = "it stops at $∂ℓ/∂hⱼ$. The chain rule needs {} $=$ {} too."
        yield in_h * factor + claim.penalty_share, prose(stopped, *jacobian)
        alone = (
            "it has only the term $k = j$ of the chain rule. But $zⱼ$ moves every $hₖ$: {} $=$ {}."
        )
        yield in_h * own * factor + claim.penalty_share, prose(alone, *jacobian)
    if claim.subject.indices == "jk":
        cross = row.tidy(substitute(claim.shown, {delta_jk: 0}))
        diagonal = delta_jk * moved(claim.shown, {"k": "j"})
        yield (
            diagonal,
            prose("that is only the diagonal. For $j ≠ k$ the entry is {}.", n.plain(cross)),
        )


def _in_one_case(claim: ClassClaim) -> Iterator[tuple[Expr, Expr, Prose]]:
    """The formula may be right for some classes only."""
    both = claim.value, claim.shown
    if claim.subject.indices == "jk":
        cases = ((delta_jk, "j ≠ k", "j = k", {"k": "j"}, "δⱼₖ"),)
    else:
        cases = ((y_j, "yⱼ = 0", "yⱼ = 1", {"j": TRUE}, "yⱼ"),)
    for indicator, apart, same, naming, name in cases:
        slip = "it is right only where ${}$. The indicator $" + name + "$ covers both cases."
        first, second = (substitute(value, {indicator: 0}) for value in both)
        yield first, second, prose(slip.format(apart))
        first, second = (moved(value, naming) for value in both)
        yield first, second, prose(slip.format(same))


def _repairs(claim: ClassClaim, n: ClassNotation) -> Repairs:
    row, claimed = claim.calculus.row, claim.value
    if claim.has_penalty:
        yield from repairs_of_the_penalty(claimed, claim.penalty_share, n)
    if claim.subject.top == "J":
        yield from repairs_of_the_mean(claimed, Partial("zⱼ", n.coefficient(), feature), n)
    ratio = row.tidy(claimed / claim.shown) if claimed != 0 and claim.shown != 0 else sp.S.One
    if not varies(ratio) and not free_indices(ratio) and ratio != 1:
        slip = prose("a constant factor: yours is {} times the right one.", n.plain(ratio))
        yield claimed / ratio, slip
    yield from sign_flips(claimed, n)
    if claimed.has(z_j) and not claimed.has(h_j) and row.hypothesis != z_j:
        yield with_vector(claimed, "z", h_j), prose("it has the score $z$ in place of $h$.")


def _missing_parts(claim: ClassClaim, n: ClassNotation) -> Repairs:
    row, claimed = claim.calculus.row, claim.value
    factor = row.tidy(claim.shown / claimed) if claimed != 0 else sp.S.One
    if size(factor) < size(claim.shown) and not factor.has(y_j, delta_jk):
        yield claimed * factor, prose("the factor {} is missing.", n.plain(factor))
    if size(gap := row.tidy(claim.shown - claimed)) <= size(claim.shown):
        yield claimed + gap, prose("a term is missing: add {}.", n.plain(gap))
