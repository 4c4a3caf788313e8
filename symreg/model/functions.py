"""The symbols and functions of the formula language, as SymPy objects.

SymPy's own Abs, Max, Piecewise and hyperbolic functions analyse their arguments whenever they are
built, in time that grows exponentially with nesting, and the first three differentiate to
DiracDelta or Heaviside. These stand in for them: they only know their derivative and definition.
"""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr


def symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


y, z, h, theta, lam, m = map(symbol, ("y", "z", "h", "theta", "lam", "m"))
residual = symbol("_r")  # no parameter's name starts with an underscore


class Defined(sp.Function):
    """A function of one real argument that is shorthand for an elementary expression."""

    is_real = True

    def definition(self) -> Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr:
        return standard(self)._eval_evalf(prec)


class Sigmoid(Defined):
    def definition(self) -> Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Sigmoid(-self.args[0])


class Softplus(Defined):
    def definition(self) -> Expr:
        return sp.log(1 + sp.exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sigmoid(self.args[0])


class Sinh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(self.args[0]) - sp.exp(-self.args[0])) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return Cosh(self.args[0])


class Cosh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(self.args[0]) + sp.exp(-self.args[0])) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sinh(self.args[0])


class Tanh(Defined):
    def definition(self) -> Expr:
        return (sp.exp(2 * self.args[0]) - 1) / (sp.exp(2 * self.args[0]) + 1)

    def fdiff(self, argindex: int = 1) -> Expr:
        return Cosh(self.args[0]) ** -2


class NormalPdf(Defined):
    def definition(self) -> Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self.args[0] * self


class NormalCdf(Defined):
    def definition(self) -> Expr:
        return Erfc(-self.args[0] / sp.sqrt(2)) / 2

    def fdiff(self, argindex: int = 1) -> Expr:
        return NormalPdf(self.args[0])


class Erf(Defined):
    def definition(self) -> Expr:
        return 1 - Erfc(self.args[0])

    def fdiff(self, argindex: int = 1) -> Expr:
        return 2 * sp.exp(-(self.args[0] ** 2)) / sp.sqrt(sp.pi)


class Erfc(sp.Function):
    """Unlike SymPy's, erfc(-x) stays as it is: 2 - erfc(x) would cancel for negative x."""

    is_real = True

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return sp.S.One if argument == 0 else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return -Erf(self.args[0]).fdiff()

    def _eval_evalf(self, prec: int) -> Expr:
        return standard(self)._eval_evalf(prec)


class Branch(sp.Function):
    """Branch(gap, inclusive, then, otherwise) is `then` where gap > 0, or ≥ 0 if inclusive."""

    is_real = True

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


class Branching(sp.Function):
    """Shorthand for a Branch."""

    is_real = True

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        branch = cls(*args, evaluate=False).as_branch()
        return None if isinstance(branch, Branch) and branch not in args else branch

    def as_branch(self) -> Expr:
        raise NotImplementedError

    def _eval_derivative(self, variable: sp.Symbol) -> Expr:
        return self.as_branch().diff(variable)


class Maximum(Branching):
    def as_branch(self) -> Expr:
        first, second = self.args
        return Branch(second - first, 0, second, first)


class Minimum(Branching):
    def as_branch(self) -> Expr:
        first, second = self.args
        return Branch(first - second, 0, second, first)


class Magnitude(Branching):
    def as_branch(self) -> Expr:
        return Branch(self.args[0], 1, self.args[0], -self.args[0])

    def _eval_derivative(self, variable: sp.Symbol) -> Expr:
        return Sign(self.args[0]) * self.args[0].diff(variable)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.is_even else None


class Sign(Branching):
    """The slope of Magnitude: -1 below zero and 1 from there on, so its square is always 1."""

    def as_branch(self) -> Expr:
        return Branch(self.args[0], 1, 1, -1)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        return (sp.S.One if exponent.is_even else self) if exponent.is_Integer else None


def rewrite(expression: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node from the leaves up, visiting a shared node once."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            args = tuple(map(visit, node.args))
            done[node] = rule(node if args == node.args else node.func(*args))
        return done[node]

    return visit(expression)


def own_absolute(node: Expr) -> Expr:
    """A rule for `rewrite`: SymPy writes sqrt(x**2) with its own Abs."""
    return Magnitude(*node.args) if isinstance(node, sp.Abs) else node


def substitute(expression: Expr, values: Mapping[Expr, Expr | int]) -> Expr:
    """Replace symbols, all at once."""
    exact = {name: sp.S(value) for name, value in values.items()}
    return rewrite(expression.xreplace(exact), own_absolute)


def without_residual(expression: Expr) -> Expr:
    return substitute(expression, {residual: z - y})


def nodes(*expressions: Expr) -> list[Expr]:
    """List the distinct nodes of the expressions, each after its arguments."""
    seen: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in seen:
            for argument in node.args:
                visit(argument)
            seen[node] = None

    for expression in expressions:
        visit(expression)
    return list(seen)


_STANDARD = {
    Magnitude: sp.Abs,
    Sign: sp.sign,
    Maximum: sp.Max,
    Minimum: sp.Min,
    Sinh: sp.sinh,
    Cosh: sp.cosh,
    Tanh: sp.tanh,
    Erf: sp.erf,
    Erfc: sp.erfc,
    Branch: lambda gap, inclusive, then, otherwise: sp.Piecewise(
        (then, gap >= 0 if inclusive else gap > 0), (otherwise, True)
    ),
}


def standard(expression: Expr) -> Expr:
    """Return the expression in SymPy's own functions, for use outside symreg."""

    def convert(node: Expr) -> Expr:
        if node.func in _STANDARD:
            return _STANDARD[node.func](*node.args)
        return standard(node.definition()) if isinstance(node, Defined) else node

    return rewrite(expression, convert)
