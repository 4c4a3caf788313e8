"""Functions that stay accurate where their definitions cancel, with the NumPy code for each.

Each can be `peeled`: written exactly as its leading term plus a smaller remainder, which is
another of these functions. Peeling lets a sum's leading terms cancel in algebra, not in floats.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import sympy as sp
from sympy import Expr, Rational

from symreg.model import functions as fn
from symreg.numerics.gammas import Opaque

SERIES_RADIUS = 0.25


@dataclass(frozen=True)
class Series:
    name: str
    function: Callable[[Expr], Expr]
    coefficient: Callable[[int], Expr]
    code: str  # the function, of x

    def next_order(self, order: int) -> int:
        return next(k for k in count(order + 1) if self.coefficient(k) != 0)


def _odd(coefficient: Callable[[int], Expr]) -> Callable[[int], Expr]:
    return lambda k: (-1) ** (k // 2) * coefficient(k) if k % 2 else sp.S.Zero


SERIES = (
    Series("expm1", lambda x: sp.exp(x) - 1, lambda k: 1 / sp.factorial(k), "np.expm1(x)"),
    Series("log1p", lambda x: sp.log(1 + x), lambda k: Rational((-1) ** (k + 1), k), "np.log1p(x)"),
    Series("atan", sp.atan, _odd(lambda k: Rational(1, k)), "np.arctan(x)"),
    Series(
        "erf",
        lambda x: sp.sqrt(sp.pi) / 2 * fn.Erf(x),
        _odd(lambda k: 1 / (k * sp.factorial(k // 2))),
        "np.sqrt(np.pi) / 2 * special.erf(x)",
    ),
)
EXPM1, LOG1P, ATAN, ERF = range(4)


class Tail(fn.Defined):
    """Tail(x, series, k) is the series from its term in x**k on, divided by x**k.

    With k = 0 it is the whole function, such as log1p(x).
    """

    @classmethod
    def eval(cls, x: Expr, series: Expr, order: Expr) -> Expr | None:
        if x == 0:
            return SERIES[series].coefficient(int(order)) if order else sp.S.Zero
        return None

    @property
    def parts(self) -> tuple[Expr, Series, int]:
        return self.args[0], SERIES[self.args[1]], int(self.args[2])

    def definition(self) -> Expr:
        x, series, order = self.parts
        head = sum(series.coefficient(k) * x**k for k in range(1, order))
        return (series.function(x) - head) / x**order

    def near_zero(self) -> Expr:
        x, series, order = self.parts
        return sum(
            series.coefficient(k) * x ** (k - order) for k in range(max(order, 1), order + 4)
        )

    def peeled(self) -> Expr:
        x, series, order = self.parts
        leading = max(order, 1)
        following = series.next_order(leading)
        rest = x ** (following - leading) * Tail(x, self.args[1], following)
        return x ** (leading - order) * (series.coefficient(leading) + rest)

    @property
    def helper(self) -> str:
        _, series, order = self.parts
        return f"_{series.name}_tail{order}"

    def source(self) -> str:
        _, series, order = self.parts
        coefficients = []
        for k in count(order):
            coefficient = series.coefficient(k)
            size = abs(float(coefficient / series.coefficient(order))) * SERIES_RADIUS ** (
                k - order
            )
            if 0 < size < 1e-17:
                break
            coefficients.append(str(coefficient).replace("/", "\0/\0"))
        direct = series.code
        for k in (k for k in range(1, order) if series.coefficient(k)):
            scale = series.coefficient(k)
            term = ("x" if k == 1 else f"x**{k}") + f" / {scale.q}" * (scale.q != 1)
            direct += f" {'+' if scale < 0 else '-'} {term}"
        direct = f"({direct}) / x**{order}" if order > 1 else f"{direct} / x"
        listed = ", ".join(reversed(coefficients))
        rows = textwrap.fill(listed + ",", 96, initial_indent=" " * 8, subsequent_indent=" " * 8)
        return _TAIL.format(
            name=self.helper, direct=direct, rows=rows.replace("\0", " "), radius=SERIES_RADIUS
        )


_TAIL = '''def {name}(x: Array) -> Array:
    """A remainder that cancels near 0, where its power series takes over."""
    series = (
{rows}
    )
    direct = {direct}
    return np.where(np.abs(x) < {radius}, np.polyval(series, x), direct)
'''


@fn.function(code="special.erfcx")
class Erfcx(fn.Defined):
    """exp(x²)·erfc(x), which neither underflows nor overflows for positive x."""

    def definition(self) -> Expr:
        return sp.exp(self.args[0] ** 2) * fn.Erfc(self.args[0])

    def peeled(self) -> Expr:
        return 1 / (sp.sqrt(sp.pi) * (self.args[0] + ErfcFraction(self.args[0], 1)))


class ErfcFraction(fn.Defined):
    """What remains of erfc's continued fraction from level n on: (n/2)/(x + the next level)."""

    helper = "_erfc_fraction"

    def definition(self) -> Expr:
        x, level = self.args
        above = (
            sp.sqrt(sp.pi) * Erfcx(x)
            if level == 1
            else ErfcFraction(x, level - 1) * 2 / (level - 1)
        )
        return 1 / above - x

    def peeled(self) -> Expr:
        x, level = self.args
        return level / 2 / (x + ErfcFraction(x, level + 1))

    def source(self) -> str:
        return _FRACTION


_FRACTION = '''def _erfc_fraction(x: Array, level: int) -> Array:
    """The continued fraction of erfc(x) from `level` on: (level/2) / (x + the next level)."""
    rest = np.array(1 / (np.sqrt(np.pi) * special.erfcx(x)) - x)
    for above in range(1, level):
        rest = np.array(above / 2 / rest - x)
    far = x >= 2  # there the subtractions cancel, and the fraction itself converges
    distant, fraction = np.asarray(x)[far], np.zeros(1)
    for depth in range(level + 68, level - 1, -1) if distant.size else ():
        fraction = depth / 2 / (distant + fraction)
    rest[far] = fraction
    return rest
'''


class ErfcRest(Opaque):
    """What log erfc(x) lacks of -x² - log(√π·x), for x > 0. It falls as 1/(2x²)."""


def log1p(x: Expr) -> Expr:
    return Tail(x, LOG1P, 0)


def expm1(x: Expr) -> Expr:
    return Tail(x, EXPM1, 0)


class Part(fn.Defined):
    """Its argument, computed on its own: no product or sum around it is merged with it."""

    def definition(self) -> Expr:
        return self.args[0]


class LogRatio(fn.Defined):
    """LogRatio(a, b, a - b) is log(a/b), which the difference keeps accurate where a is near b."""

    def definition(self) -> Expr:
        return sp.log(self.args[0] / self.args[1])


class Excess(fn.Defined):
    """Excess(w, log(1 + w)) is the first less the second."""

    helper = "_excess"

    def definition(self) -> Expr:
        return self.args[0] - self.args[1]

    def source(self) -> str:
        return _EXCESS


_EXCESS = '''def _excess(w: Array, logarithm: Array) -> Array:
    """w - log(1 + w). Near 0 that cancels, and a series in w / (2 + w) takes over."""
    ratio = w / (2 + w)
    square = ratio * ratio
    series = square * (2 / 13)
    for odd in (11, 9, 7, 5, 3):
        series += 2 / odd
        series *= square
    return np.where(square < 1 / 225, ratio * (w - series), w - logarithm)
'''


class Holds(Opaque):
    """Holds(gap, inclusive, 1) is the test of a Branch, and with 0 for the 1 it is the opposite."""


class AllOf(Opaque):
    """Whether all of these tests hold."""


class AnyOf(Opaque):
    """Whether any does."""
