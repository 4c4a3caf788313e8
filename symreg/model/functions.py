"""The functions of the formula language. All that any stage knows of one stands beside its class.

SymPy's own Abs, Max, Piecewise and hyperbolic functions analyse their arguments whenever they are
built, in time that grows exponentially with nesting, and the first three differentiate to
DiracDelta or Heaviside. These stand in for them.
"""

import types
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import sympy as sp
from sympy import Expr

from symreg.model import enclosures
from symreg.model.enclosures import Interval
from symreg.model.symbols import varies


@dataclass(frozen=True)
class Traits:
    notation: str = ""
    name: str = ""  # in formulas
    in_models: bool = True  # otherwise it arises only in derivatives
    bare: bool = False  # written log h, with no brackets
    code: str = ""  # NumPy's or SciPy's function; without one, the code is the definition
    standard: Callable[..., Expr] | None = None  # SymPy's own equivalent
    enclosure: Callable[[Interval, int], Interval] | None = None  # by default, the definition's
    ends: tuple[Expr, Expr] | None = None  # its limits on the left and right, if strictly monotone
    inverse: Callable[[Expr], Expr] | None = None
    pole: int | None = None  # it has a value only to the right of this


TRAITS: dict[type, Traits] = {}


def function[T: type](notation: str = "", **traits: Any) -> Callable[[T], T]:
    def register(kind: T) -> T:
        TRAITS[kind] = Traits(notation, **traits)
        return kind

    return register


def traits_of(node: Expr) -> Traits:
    return TRAITS.get(node.func, _NO_TRAITS)


_NO_TRAITS = Traits()
_ZERO, _ONE = sp.S.Zero, sp.S.One

function(
    "exp", name="exp", code="np.exp", enclosure=enclosures.exp, ends=(_ZERO, sp.oo), inverse=sp.log
)(sp.exp)
function(
    "log",
    name="log",
    bare=True,
    code="np.log",
    enclosure=enclosures.log,
    ends=(-sp.oo, sp.oo),
    inverse=sp.exp,
)(sp.log)
function(
    "arctan", name="atan", code="np.arctan", enclosure=enclosures.atan, ends=(-sp.pi / 2, sp.pi / 2)
)(sp.atan)


class _Own(sp.Function):
    is_real = True

    def _eval_evalf(self, prec: int) -> None:
        # Otherwise SymPy would evaluate each nested call afresh whenever it builds a sum.
        return None


@function(
    "erfc",
    name="erfc",
    code="special.erfc",
    standard=sp.erfc,
    enclosure=enclosures.erfc,
    ends=(sp.S(2), _ZERO),
)
class Erfc(_Own):
    """Unlike SymPy's, erfc(-x) stays as it is: 2 - erfc(x) would cancel for negative x."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return _ONE if argument == 0 else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.erfc(self.args[0], evaluate=False).fdiff()


@function(
    "log Γ",
    name="lgamma",
    code="special.gammaln",
    standard=sp.loggamma,
    enclosure=enclosures.log_gamma,
    pole=0,
)
class LogGamma(_Own):
    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return _ZERO if argument in (1, 2) else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return polygamma(0)(self.args[0])


class Polygamma(_Own):
    """A derivative of log Γ. Each order is a class of its own, so that it has one argument."""

    order: int

    def fdiff(self, argindex: int = 1) -> Expr:
        return polygamma(self.order + 1)(self.args[0])


@cache
def polygamma(order: int) -> type[Polygamma]:
    register = function(
        "ψ" + "".join("₀₁₂₃₄₅₆₇₈₉"[int(digit)] for digit in str(order)) * bool(order),
        name={0: "digamma", 1: "trigamma"}.get(order, ""),
        in_models=order == 0,
        code=f"special.polygamma({order}, {{}})",
        standard=partial(sp.polygamma, order),
        enclosure=partial(enclosures.polygamma, order),
        pole=0,
    )
    kind = types.new_class(f"Polygamma{order}", (Polygamma,), {}, lambda ns: ns.update(order=order))
    return register(kind)


Digamma, Trigamma = polygamma(0), polygamma(1)


@function("frac", code="np.mod({}, 1)", standard=sp.frac, enclosure=enclosures.fractional_part)
class FractionalPart(_Own):
    """Only conditions use it: a negative number has a power only if the exponent's is zero."""

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        number, rest = argument.as_coeff_Add()
        if rest == 0 or number != number % 1:
            return number % 1 if rest == 0 else cls(rest + number % 1)
        return None

    def fdiff(self, argindex: int = 1) -> Expr:
        return _ONE


@function(code="np.float64", standard=lambda number: number, enclosure=lambda bounds, bits: bounds)
class Held(_Own):
    """An exponent that SymPy must not see as a number: it would work the power out in digits."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return _ONE


class Defined(_Own):
    """Shorthand for an expression in the functions above.

    Its `fdiff` only gives the derivative a short form: it is proved from the definition before use.
    """

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        at_zero = cls(*args, evaluate=False).definition() if args == (0,) else None
        return at_zero if at_zero is not None and at_zero.is_Rational else None

    def definition(self) -> Expr:
        raise NotImplementedError


@function("σ", name="sigmoid", ends=(_ZERO, _ONE))
class Sigmoid(Defined):
    def definition(self) -> Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Sigmoid(-self.args[0])


@function("softplus", name="softplus", code="np.logaddexp({}, 0)", ends=(_ZERO, sp.oo))
class Softplus(Defined):
    def definition(self) -> Expr:
        return sp.log(1 + sp.exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sigmoid(self.args[0])


@function("sinh", name="sinh", bare=True, code="np.sinh", standard=sp.sinh, ends=(-sp.oo, sp.oo))
class Sinh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(self.args[0]) - sp.exp(-self.args[0])) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return Cosh(self.args[0])


@function("cosh", name="cosh", bare=True, code="np.cosh", standard=sp.cosh)
class Cosh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(self.args[0]) + sp.exp(-self.args[0])) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sinh(self.args[0])


@function("tanh", name="tanh", bare=True, code="np.tanh", standard=sp.tanh, ends=(-_ONE, _ONE))
class Tanh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(2 * self.args[0]) - 1) / (sp.exp(2 * self.args[0]) + 1)

    def fdiff(self, argindex: int = 1) -> Expr:
        return Cosh(self.args[0]) ** -2


@function("Γ", name="gamma", standard=sp.gamma, pole=0)
class Gamma(Defined):
    def definition(self) -> Expr:
        return sp.exp(LogGamma(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Digamma(self.args[0])


@function("!", name="factorial", standard=sp.factorial, pole=-1)
class Factorial(Defined):
    def definition(self) -> Expr:
        return sp.exp(LogGamma(self.args[0] + 1))

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Digamma(self.args[0] + 1)


@function("φ", name="normal_pdf")
class NormalPdf(Defined):
    def definition(self) -> Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self.args[0] * self


@function("Φ", name="normal_cdf", code="special.ndtr", ends=(_ZERO, _ONE))
class NormalCdf(Defined):
    def definition(self) -> Expr:
        return Erfc(-self.args[0] / sp.sqrt(2)) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return NormalPdf(self.args[0])


@function("erf", name="erf", code="special.erf", standard=sp.erf, ends=(-_ONE, _ONE))
class Erf(Defined):
    def definition(self) -> Expr:
        return 1 - Erfc(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return 2 * sp.exp(-(self.args[0] ** 2)) / sp.sqrt(sp.pi)


@function(
    standard=lambda gap, inclusive, then, otherwise: sp.Piecewise(
        (then, gap >= 0 if inclusive else gap > 0), (otherwise, True)
    )
)
class Branch(_Own):
    """Branch(gap, inclusive, then, otherwise) is `then` where gap > 0, or ≥ 0 if inclusive."""

    @classmethod
    def eval(cls, gap: Expr, inclusive: Expr, then: Expr, otherwise: Expr) -> Expr | None:
        if gap.is_Number and gap is not sp.nan:
            return then if gap > 0 or (inclusive and gap == 0) else otherwise
        return then if then == otherwise else None

    def as_branch(self) -> Expr:
        return self

    def _eval_derivative(self, variable: sp.Symbol) -> Expr:
        gap, inclusive, then, otherwise = self.args
        return Branch(gap, inclusive, then.diff(variable), otherwise.diff(variable))


class Branching(_Own):
    """Shorthand for a Branch."""

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        branch = cls(*args, evaluate=False).as_branch()
        return None if isinstance(branch, Branch) and branch not in args else branch

    def as_branch(self) -> Expr:
        raise NotImplementedError

    def _eval_derivative(self, variable: sp.Symbol) -> Expr:
        return self.as_branch().diff(variable)


@function("max", name="max", code="np.maximum", standard=sp.Max)
class Maximum(Branching):
    def as_branch(self) -> Expr:
        first, second = self.args
        return Branch(second - first, 0, second, first)


@function("min", name="min", code="np.minimum", standard=sp.Min)
class Minimum(Branching):
    def as_branch(self) -> Expr:
        first, second = self.args
        return Branch(first - second, 0, second, first)


@function("abs", name="abs", code="np.abs", standard=sp.Abs, enclosure=enclosures.absolute)
class Magnitude(Branching):
    def as_branch(self) -> Expr:
        return Branch(self.args[0], 1, self.args[0], -self.args[0])

    def _eval_derivative(self, variable: sp.Symbol) -> Expr:
        return Sign(self.args[0]) * self.args[0].diff(variable)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.is_even else None


@function("sign", standard=sp.sign)
class Sign(Branching):
    """The slope of Magnitude: -1 below zero and 1 from there on, so its square is always 1."""

    def as_branch(self) -> Expr:
        return Branch(self.args[0], 1, 1, -1)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return (_ONE if exponent.is_even else self) if exponent.is_Integer else None


def if_zero(value: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Branch(-Magnitude(value), 1, then, otherwise)


def _sign(argument: Expr) -> Expr:
    return (
        Sign(argument) if varies(argument) else Branch(argument, 0, 1, Branch(-argument, 0, -1, 0))
    )


def _of_many(kind: type) -> Callable[..., Expr]:
    return lambda first, *others: reduce(kind, others, first) if others else kind(first)


# What a formula may call. The parser itself writes sqrt as a power, and log1p as a logarithm.
CALLS: dict[str, Callable[..., Expr]] = {
    **{
        traits.name: _of_many(kind)
        for kind, traits in TRAITS.items()
        if traits.name and traits.in_models
    },
    "expm1": lambda x: sp.exp(x) - 1,
    "sign": _sign,
    "lbeta": lambda a, b: LogGamma(a) + LogGamma(b) - LogGamma(a + b),
}
FUNCTION_NAMES = tuple(sorted([*CALLS, "sqrt", "log1p"]))
