"""Works out which derivative a formula over classes is meant to be."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.classes.indices import partial
from symreg.calculus.classes.row import ClassRow, delta_jk
from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.check.axes import plain
from symreg.check.claims import RowSum, for_one_row, summed_over_rows, without_row_sums
from symreg.check.classes.reading import LETTERS, Reading, read, refuse_stray_indices
from symreg.check.handwriting import sides_of
from symreg.errors import InputError
from symreg.model.conditions import Restriction
from symreg.model.indexed import TRUE, entry, free_indices, moved, relabeled
from symreg.model.letters import SUBSCRIPTS
from symreg.model.spec import refuse_if_long
from symreg.model.symbols import lam, m, theta
from symreg.steps.classes.notation import ClassNotation
from symreg.steps.expansion import feature
from symreg.steps.terms import Partial, Prose


@dataclass(frozen=True)
class Subject:
    """∂top/∂bottom, or ∂²top/∂bottom∂second, as `derive` writes it."""

    top: str
    bottom: str
    second: str = ""
    role: str = ""  # in words

    @property
    def indices(self) -> str:
        return "".join(i for i in "jk" if SUBSCRIPTS[i] in self.top + self.bottom + self.second)

    @property
    def description(self) -> Prose:
        return Partial(self.top, self.bottom, sp.nan, self.second), f", {self.role}"


SLOPE = Subject("ℓ", "zⱼ", role="the slope of one row's loss")
IN_H = Subject("ℓ", "hⱼ", role="the slope in a prediction")
JACOBIAN = Subject("hₖ", "zⱼ", role="the slope of the hypothesis")
CURVATURE = Subject("ℓ", "zⱼ", "zₖ", "for the same class and for different ones")
DIAGONAL = Subject("ℓ", "zⱼ", "zⱼ", "on the diagonal of one row's Hessian")
COEFFICIENT = Subject("J", "θᵣⱼ", role="for a coefficient other than an intercept")
INTERCEPT = Subject("J", "θ₀ⱼ", role="for an intercept")

_CLASS = f"([{''.join(LETTERS)}]?)"
# As `plain` spells them. Each group is the letter of a class, for j and then k.
_LEFT_SIDES = {
    1: {
        f"d[ℓlL]/dz{_CLASS}|∇z?[ℓlL]|[ℓl][′']": SLOPE,
        f"d[ℓlL]/d[hp]{_CLASS}": IN_H,
        f"d[hp](?=.?/dz{_CLASS}$){_CLASS}/dz.?": JACOBIAN,
        f"dJ/d(?:theta|Θ)0{_CLASS}": INTERCEPT,
        f"dJ/d(?:theta|Θ)[a-z]??{_CLASS}|∇(?:theta|Θ)?J": COEFFICIENT,
    },
    2: {
        f"d2[ℓlL]/dz([{''.join(LETTERS)}])(?:2|dz\\1)": DIAGONAL,
        f"d2[ℓlL]/dz{_CLASS}dz{_CLASS}|d2[ℓlL]/dz2|∇2[ℓlL]|[ℓl](?:″|'')": CURVATURE,
    },
}


@dataclass(frozen=True, eq=False)
class ClassClaim:
    calculus: ClassCalculus
    value: Expr  # for one row; a sum over rows stands as m times its term
    restrictions: tuple[Restriction, ...]
    subject: Subject
    remark: str = ""  # on how it was read

    @property
    def has_penalty(self) -> bool:
        return self.calculus.penalty is not None and self.subject == COEFFICIENT

    @property
    def penalty_share(self) -> Expr:
        penalty = self.calculus.penalty
        return penalty.gradient if penalty and self.has_penalty else sp.S.Zero

    @cached_property
    def truth(self) -> Expr:
        row, penalty = self.calculus.row, self.calculus.penalty
        slope = row.direct(row.loss, "j")
        known = {
            IN_H: lambda: partial(row.loss, "h", "j"),
            JACOBIAN: lambda: row.direct(entry("h", "k"), "j"),
            CURVATURE: lambda: row.direct(slope, "k"),
            DIAGONAL: lambda: row.direct(slope, "j"),
            COEFFICIENT: lambda: (
                slope * feature + (derivative(penalty.value, theta) if penalty else 0)
            ),
        }
        return known.get(self.subject, lambda: slope)()

    @cached_property
    def shown(self) -> Expr:
        """The right answer, in the derivation's own terms."""
        row = self.calculus.row
        known = {
            IN_H: lambda: moved(row.slope_in_h, {"k": "j"}),
            JACOBIAN: lambda: row.jacobian,
            CURVATURE: lambda: row.hessian,
            DIAGONAL: lambda: row.tidy(moved(row.hessian, {"k": "j"})),
            COEFFICIENT: lambda: row.gradient * feature + self.penalty_share,
        }
        return relabeled(known.get(self.subject, lambda: row.gradient)())


def readings(calculus: ClassCalculus, n: ClassNotation, text: str, order: int) -> list[ClassClaim]:
    """The ways to take the text, the most literal first."""
    role, by_row = "gradient" if order == 1 else "Hessian", (*n.row_symbols, feature)
    refuse_if_long(text, role)
    # The = of an indicator such as 1{j = k} does not part two sides.
    *earlier, last = sides_of(re.sub(r"([\[{(] ?\w ?)=( ?\w ?[\]})])", r"\1==\2", text))
    reading = read(last, calculus.row, role)
    value = refuse_if_large(for_one_row(reading.parsed.value, by_row, role), role)
    is_summed = reading.parsed.value.has(RowSum)
    subject, letters = _named(earlier[0], order, role) if earlier else (None, "")
    subject = subject or _implied(value, order, is_summed)
    _refuse_what_has_no_meaning(subject, calculus.row, value, is_summed, role)
    refuse_stray_indices(
        earlier[0] if earlier and subject == COEFFICIENT else "", last, reading, role
    )
    value = _in_j_and_k(value, subject, letters, reading, role)
    restrictions = tuple(each.map(without_row_sums) for each in reading.parsed.restrictions)
    remark = "; of the chain, only the last side" * (len(earlier) > 1)
    claim = ClassClaim(calculus, value, restrictions, subject, remark)
    if subject == CURVATURE and len(letters) < 2 and "k" not in free_indices(value):
        diagonal = replace(claim, value=delta_jk * value, remark=f"; yours as a diagonal{remark}")
        return [diagonal] if "j" in free_indices(value) else [claim, diagonal]
    if subject == JACOBIAN and (len(letters) < 2 or reading.is_vector):
        # Nothing says which index is the score's, and a Jacobian is laid out in both ways.
        other = relabeled(moved(value, {"j": "k", "k": "j"}))
        return [claim, replace(claim, value=other, remark=f"; yours transposed{remark}")]
    if is_summed or subject.top != "J":
        return [claim]
    claims = [replace(claim, remark=f", with the mean over the rows implied{remark}")]
    if value.has(m):
        summed = summed_over_rows(value, by_row)
        claims += [
            replace(claim, value=summed, remark=f", with the sum over the rows implied{remark}")
        ]
    return claims


def _named(left_side: str, order: int, role: str) -> tuple[Subject, str]:
    lowered = {subscript: letter for letter, subscript in SUBSCRIPTS.items()}
    text = plain(left_side.replace("⁽ⁱ⁾", "").translate(str.maketrans(lowered))).replace(",", "")
    for pattern, subject in _LEFT_SIDES[order].items():
        if match := re.fullmatch(pattern, text):
            return subject, "".join(LETTERS[letter] for letter in match.groups() if letter)
    ends = ("∂ℓ/∂zⱼ, ∂ℓ/∂hⱼ, ∂hₖ/∂zⱼ, ∂J/∂θᵣⱼ, ∂J/∂θ₀ⱼ or ∇J", "∂²ℓ/∂zⱼ∂zₖ, ∂²ℓ/∂zⱼ² or ∇²ℓ")
    raise InputError(
        f"with classes, the {role}'s left side may be {ends[order - 1]}, but not "
        f"{left_side.strip()!r}."
    )


def _implied(value: Expr, order: int, is_summed: bool) -> Subject:
    if order == 2:
        return CURVATURE
    if value.has(feature, theta, lam):
        return COEFFICIENT
    if is_summed:
        return INTERCEPT
    return JACOBIAN if len(free_indices(value) - {TRUE}) == 2 else SLOPE


def _refuse_what_has_no_meaning(
    subject: Subject, row: ClassRow, value: Expr, is_summed: bool, role: str
) -> None:
    if subject.top != "J" and (is_summed or value.has(feature, theta, lam)):
        raise InputError(
            f"with classes, this {role} is checked for one row's loss, so it has no x, theta, lam "
            "or sum over rows."
        )
    if subject == IN_H and not row.has_h:
        raise InputError("the loss is written in z, so it has no slope in h.")


def _in_j_and_k(value: Expr, subject: Subject, letters: str, reading: Reading, role: str) -> Expr:
    """The left side's letters or, without them, the formula's own in their order."""
    used = sorted(free_indices(value) - {TRUE})
    if TRUE in letters:
        raise InputError(f"write the {role} for any class j: yⱼ is 1 if that is the true class.")
    if reading.is_vector and letters:
        value = moved(value, dict(zip("jk", letters, strict=False)))
        used = sorted(free_indices(value) - {TRUE})
    named = list(dict.fromkeys(letters)) if len(letters) >= len(subject.indices) else used
    if subject == JACOBIAN and len(set(letters)) == 1 and len(letters) == 2:
        raise InputError("write the slope of hₖ in zⱼ for any two classes, with δⱼₖ.")
    if len(named) > len(subject.indices) or not set(used) <= set(named):
        raise InputError(
            f"the {role} has more class indices than its derivative. Sum over the others, as in "
            "sum_l(h_l)."
        )
    return relabeled(moved(value, dict(zip(named, subject.indices, strict=False))))
