"""Which derivative a formula is meant to be: of one row's loss or of J, and in what."""

import re
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.check.axes import Axis, axes_of, plain, spellings
from symreg.errors import InputError
from symreg.model.symbols import Column, lam, symbols_in, theta
from symreg.steps.expansion import MAIN, Block, feature
from symreg.steps.notation import Notation
from symreg.steps.terms import Partial, Prose, prose

other_feature = Column("_xk")
_FACTORS = {"₀": sp.S.One, "ⱼ": feature, "ₖ": other_feature}

# Left sides that name no axis, as `plain` spells them, with their indices.
_SHORTHANDS = {
    1: {"[ℓl][′']": "", "∇J": "ⱼ"},
    2: {"[ℓl](″|'')|Wᵢᵢ": "", "∇2J": "ⱼⱼ"},
}


@dataclass(frozen=True)
class Subject:
    axes: tuple[Axis, ...]  # one for each differentiation
    # For J, the coefficient on each axis: ₀ for an intercept or a lone number, ⱼ, or another, ₖ.
    indices: str = ""

    @property
    def is_row(self) -> bool:
        return not self.indices

    @property
    def factor(self) -> Expr:
        """What the chain rule adds, from the scores to the coefficients."""
        return sp.Mul(*(_FACTORS[index] for index in self.indices))

    @property
    def is_penalized(self) -> bool:
        return set(self.indices) == {"ⱼ"} and len(set(self.axes)) == 1

    @property
    def block(self) -> Block:
        """The one that `x` and `theta` stand for."""
        return next((a.block for a in self.axes if a.block and a.has_features), MAIN)

    def description(self, n: Notation) -> Prose:
        names = [
            n.vector_name(axis.block) + index if axis.block and axis.has_features and index else ""
            for axis, index in zip(self.axes, self.indices or [""] * len(self.axes), strict=True)
        ]
        first, *second = (
            name or (axis.name if axis.link else n.plain(axis.symbol))
            for name, axis in zip(names, self.axes, strict=True)
        )
        parts: Prose = (Partial("ℓ" if self.is_row else "J", first, sp.nan, *second),)
        if self.is_row:
            kind = ("slope", "curvature", "mixed derivative")[len(second) * len(set(self.axes))]
            parts += (f", the {kind} of one row's loss",)
        elif all(names) and set(self.indices) == {"₀"}:
            parts += (", for the intercept",)
        elif set(self.indices) == {"ⱼ", "ₖ"} and len(set(self.axes)) == 1:
            parts += prose(" for $j ≠ k$")
        for axis, name in dict(zip(self.axes, names, strict=True)).items():
            if axis.link and not name:
                parts += prose(f", where ${axis.name} =$ {{}}", n.plain(axis.link.inverse))
        return parts


def named(left_side: str, order: int, role: str, n: Notation) -> Subject:
    text, z = plain(left_side), axes_of(n)[0]
    for pattern, indices in _SHORTHANDS[order].items():
        if re.fullmatch(pattern, text):
            return Subject((z,) * order, indices)
    in_row = {name: (axis, "") for name, axis in spellings(n).items()}
    for top, known in (("[ℓlL]", in_row), ("J", _coefficients(n))):
        name = f"({'|'.join(map(re.escape, known))})"
        pattern = f"d{top}/d{name}" if order == 1 else f"d2{top}/d{name}(?:2|d{name})"
        if match := re.fullmatch(pattern, text):
            axes, at = zip(*(known[each or match[1]] for each in match.groups()), strict=True)
            return _checked(Subject(axes, _distinct(axes, "".join(at))), n)
    ends = "∂ℓ/∂z, ∂J/∂θⱼ, ∂J/∂θ₀ or ∇J" if order == 1 else "∂²ℓ/∂z², ∂²J/∂θⱼ², ∂²J/∂θⱼ∂θₖ or ∇²J"
    others = ", ".join(axis.option for axis in axes_of(n)[1:])
    ends += f", or the like in {others}" * bool(others)
    raise InputError(f"the {role}'s left side may be {ends}, but not {left_side.strip()!r}.")


def _coefficients(n: Notation) -> dict[str, tuple[Axis, str]]:
    found = {name: (axis, "₀") for name, axis in spellings(n).items() if axis.name != "z"}
    for axis in axes_of(n):
        for index in ("", *_FACTORS) if axis.block and axis.has_features else ():
            found[plain(n.vector_name(axis.block or MAIN) + index)] = axis, index or "ⱼ"
    return found


def _distinct(axes: tuple[Axis, ...], indices: str) -> str:
    """Two scores have features of their own."""
    return "ⱼₖ" if indices == "ⱼⱼ" and axes[0] != axes[1] else indices


def implied(axes: tuple[Axis, ...], value: Expr, is_summed: bool, n: Notation) -> Subject:
    used = symbols_in(value)
    if used.isdisjoint({feature, other_feature, theta, lam}):
        return _checked(Subject(axes, "₀" * len(axes) * is_summed), n)
    indices = "".join("ⱼ" if axis.has_features else "₀" for axis in axes)
    is_pair = indices == "ⱼⱼ" and other_feature in used
    return _checked(Subject(axes, "ⱼₖ" if is_pair else _distinct(axes, indices)), n)


def _checked(subject: Subject, n: Notation) -> Subject:
    penalty = n.model.penalty
    for axis in subject.axes * (not subject.is_row):
        if isinstance(axis.symbol, Column) and not axis.has_features:
            scores = (a for a in axes_of(n) if a.symbol == axis.symbol and a.has_features)
            hint = "".join(f", or J in the coefficients of {a.option}" for a in scores)
            raise InputError(
                f"{axis.symbol} has one value a row, so J has no slope in it. Differentiate one "
                f"row's loss{hint}."
            )
        if penalty is not None and penalty.has(axis.symbol):
            raise InputError(f"the penalty uses {axis.symbol} too; differentiate one row's loss.")
    return subject
