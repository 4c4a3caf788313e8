"""Why gradients coincide: each loss is A(z) - y·z for its own A, and predicts h = A′(z)."""

from dataclasses import dataclass

from sympy import Expr

from symreg.calculus.classes.row import h_j, y_j
from symreg.calculus.derivatives import derivative
from symreg.calculus.family import Family, family_of
from symreg.model.indexed import entry, total
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.derivation import Exposition
from symreg.steps.document import Step
from symreg.steps.notation import Notation
from symreg.steps.terms import Minus, Name, Partial, Term, equation, plus, prose, times

_POSITIONS = ("first", "second")


@dataclass(frozen=True)
class Explanation:
    summary: str
    steps: tuple[Step, ...]
    families: tuple[Family, ...]


@dataclass(frozen=True)
class _Terms:
    """One model's, in its own notation."""

    of_loss: tuple[Term, Term, Term]  # ℓ and its two derivatives
    of_partition: tuple[Term, Term]  # the two derivatives of A
    mean: Expr  # A′, in z
    curvature: Expr  # ℓ″
    h: Expr
    y: Expr
    pairing: Expr  # y·z


def explanation(*sides: Exposition | ClassExposition) -> Explanation | None:
    """If both losses have that form."""
    families = tuple(filter(None, (family_of(side.calculus.row) for side in sides)))
    if len(families) < len(sides):
        return None
    steps = []
    for side, family, position in zip(sides, families, _POSITIONS, strict=True):
        if isinstance(side, ClassExposition):
            terms = _class_terms(side, family)
        else:
            terms = _single_terms(side, family)
        steps.append(_step(position, family, terms, side.notation))
    return Explanation(_summary(*families), tuple(steps), families)


def _summary(first: Family, second: Family) -> str:
    said = "Each loss is A(z) − y·z, apart from terms free of z"
    if first.scale != 1 or second.scale != 1:
        scales = "a scale that they share" if first.scale == second.scale else "a scale of its own"
        said += f" and {scales}"
    pairs = zip(_POSITIONS, (first, second), strict=True)
    if apart := [position for position, family in pairs if not family.predicts_the_mean]:
        which = "either" if len(apart) == 2 else f"the {apart[0]}"
        return f"{said}, so A′(z) − y gives each slope. But h is not shown to be A′(z) in {which}."
    return f"{said}, and each predicts h = A′(z): that is where h − y comes from."


def _single_terms(side: Exposition, family: Family) -> _Terms:
    row = side.calculus.row
    y, z = row.symbols.y, row.symbols.z
    mean = derivative(family.partition, z)
    variance = derivative(mean, z)
    names = Name("ℓ", row.model.row_loss), Name("ℓ′", row.direct_gradient)
    return _Terms(
        (*names, Name("ℓ″", row.direct_hessian)),
        (Name("A′(z)", mean), Name("A″(z)", variance)),
        row.tidy(mean),
        row.hessian,
        row.symbols.h,
        y,
        y * z,
    )


def _class_terms(side: ClassExposition, family: Family) -> _Terms:
    row = side.calculus.row
    mean, slope = (row.direct(value, "j") for value in (family.partition, row.loss))
    variance, curvature = row.direct(mean, "k"), row.direct(slope, "k")
    return _Terms(
        (Name("ℓ", row.loss), Partial("ℓ", "zⱼ", slope), Partial("ℓ", "zⱼ", curvature, "zₖ")),
        (Partial("A", "zⱼ", mean), Partial("A", "zⱼ", variance, "zₖ")),
        row.tidy(row.worked_out(mean)),
        row.hessian,
        h_j,
        y_j,
        total(entry("y", "k") * entry("z", "k"), "k"),
    )


def _step(position: str, family: Family, terms: _Terms, n: Notation) -> Step:
    def scaled(term: Term) -> Term:
        return Minus(term) if family.scale == -1 else times(n.plain(family.scale), term)

    (loss, slope, curvature), (mean, variance) = terms.of_loss, terms.of_partition
    partition, h = Name("A(z)", family.partition), [terms.h] * family.predicts_the_mean
    form = scaled(plus(partition, Minus(n.plain(terms.pairing))))
    error = scaled(plus(mean, Minus(n.plain(terms.y))))
    reason = "The label enters only through $y·z$, so the slope is $A′$ less the label. "
    if family.predicts_the_mean:
        reason += "And $A′$ is just what the model predicts."
    else:
        reason += "With $A′$ as its hypothesis, the model would have $h − y$ there."
    return n.claim(
        f"The {position} loss is A(z) − y·z" + ", up to a scale" * (family.scale != 1),
        prose(reason),
        equation(partition, n.plain(family.partition)),
        equation(loss, plus(form, n.plain(family.rest))),
        equation(mean, *map(n.plain, (terms.mean, *h))),
        equation(slope, error, *(n.plain(family.scale * (each - terms.y)) for each in h)),
        equation(curvature, scaled(variance), n.plain(terms.curvature)),
    )
