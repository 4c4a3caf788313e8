"""What a derivative is taken in: z, a parameter itself, or its score on the link's scale."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.errors import InputError, suggestion
from symreg.model.letters import GREEK
from symreg.model.links import Link
from symreg.model.parameter import Parameter
from symreg.model.ranges import Range
from symreg.model.symbols import Variable
from symreg.model.trees import substitute
from symreg.steps.expansion import MAIN, Block, blocks_of
from symreg.steps.notation import Notation

_PLAIN = str.maketrans("₀₁₂₃₄₅₆₇₈₉ⱼₖ²φ", "0123456789jk2ϕ")
_NAMED_LINKS = {("log", 0, Range().high), ("logit", 0, 1)}  # those with no shift or scale


@dataclass(frozen=True)
class Axis:
    symbol: Expr  # z, theta or a parameter
    name: str = ""  # as it is printed
    option: str = ""  # as --wrt takes it
    link: Link | None = None  # if it is the parameter's score
    block: Block | None = None  # the coefficients that make it, if a fit moves it

    @property
    def variable(self) -> Expr:
        """The prover takes a parameter to be held, so a variable stands in for it."""
        return Variable(self.symbol.name)

    @property
    def pace(self) -> Expr:
        """The symbol's slope along the axis."""
        return self.link.slope if self.link else sp.S.One

    @property
    def has_features(self) -> bool:
        return self.block is not None and self.block.has_features

    def slope_of(self, function: Expr) -> Expr:
        pace = substitute(self.pace, {self.symbol: self.variable})
        return refuse_if_large(pace * derivative(function, self.variable), "loss")


def axes_of(n: Notation) -> list[Axis]:
    """z comes first, and each parameter before its score."""
    model = n.model
    blocks = {link.parameter: b for link, b in zip(model.links, blocks_of(model)[1:], strict=True)}
    parameters = model.parameters_in(model.row_loss)
    return [
        Axis(model.symbols.z, "z", "z", block=MAIN),
        *(axis for p in parameters if not p.whole for axis in _of_parameter(p, blocks.get(p), n)),
    ]


def _of_parameter(parameter: Parameter, block: Block | None, n: Notation) -> Iterator[Axis]:
    link, name = Link.of(parameter), parameter.name
    if link.name == "identity":
        yield Axis(link.symbol, GREEK.get(name, name), name, block=block)
        return
    yield Axis(link.symbol, GREEK.get(name, name), name)
    is_named = (link.name, parameter.range.low, parameter.range.high) in _NAMED_LINKS
    score = n.score_name(block.number) if block else n.score_name(1)[0]
    yield Axis(link.symbol, score, f"{link.name if is_named else 'link'}({name})", link, block)


def plain(text: str) -> str:
    """One spelling for what is written in many ways: ∂η₁, d eta_1 and d(eta1)."""
    text = re.sub(r"[\s_(){}^ᵀ]|\*\*", "", text).translate(_PLAIN)
    for name, letter in GREEK.items():
        text = text.replace(letter, name)
    return text.replace("∂", "d")


def _link_formulas(link: Link) -> Iterator[str]:
    """The log of the distance from the end of a range, written out: log(nu - 2)."""
    name, limits = link.parameter.name, link.parameter.range
    if math.isfinite(limits.low) and math.isinf(limits.high):
        yield f"log({name}{-limits.low:+.15g})"
    elif math.isinf(limits.low) and math.isfinite(limits.high):
        yield f"log({limits.high:.15g}-{name})" if limits.high else f"log(-{name})"


def spellings(n: Notation) -> dict[str, Axis]:
    """A parameter keeps its name, even if that has another meaning here."""
    found, axes = {}, axes_of(n)
    for axis in axes:
        if axis.link or axis.block:
            found[plain(f"link({axis.symbol.name})")] = axis
        if axis.block:
            found[plain(n.score_name(axis.block.number))] = axis
        if axis.link:
            found |= {plain(text): axis for text in _link_formulas(axis.link)}
    return found | {plain(axis.option): axis for axis in sorted(axes, key=lambda a: not a.link)}


def named_axes(wrt: str, order: int, n: Notation) -> tuple[Axis, ...]:
    """From a name or, for a mixed second derivative, from two with a comma between them."""
    names, known = wrt.split(","), spellings(n)
    if len(names) > order:
        wanted = "one name" if order == 1 else "one name or two"
        raise InputError(f"a {('gradient', 'Hessian')[order - 1]} is taken in {wanted}: {wrt!r}.")
    options = [axis.option for axis in axes_of(n)]
    for name in (name.strip() for name in names if plain(name) not in known):
        raise InputError(
            f"the loss has no derivative in {name!r}.{suggestion(name, options)} It has one in "
            f"{', '.join(options)}."
        )
    return tuple(known[plain(name)] for name in names) * (order // len(names))
