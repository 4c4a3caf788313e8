"""Writes a loss, by exact identities, so that what is large in it cancels in algebra.

- The gamma functions become Stirling's leading terms and remainders.
- Logarithms are split into those of factors, and then regrouped into those of ratios.
- The argument of an exponential or another function becomes a symbol of its own.

The result is in the symbols of `Atoms`, which can differentiate it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr

from symreg.model import functions as fn
from symreg.model.conditions import NONNEGATIVE, NONPOSITIVE
from symreg.model.symbols import symbols_in
from symreg.model.trees import elementary, nodes, size
from symreg.numerics import logarithms
from symreg.numerics.atoms import Atoms
from symreg.numerics.gammas import GammaRest, stirling
from symreg.numerics.primitives import ErfcRest
from symreg.numerics.products import factored
from symreg.prover import algebra
from symreg.prover.fuel import attempt

Logs = dict[Expr, Expr]  # the coefficient of each factor's logarithm; that of E is the rest

_GAMMAS = (fn.LogGamma, fn.Polygamma)


class Expansion:
    def __init__(self, atoms: Atoms, loss: Expr) -> None:
        self.atoms, self.z = atoms, atoms.row.symbols.z
        self.log_z = sp.exp(self.z)  # the factor whose logarithm is z
        self.arguments: list[Expr] = []  # of the gamma functions
        self.typed: list[Expr] = []  # coefficients of logarithms, as they were written
        self.shifts: dict[Expr, Logs] = {}  # for each symbol z + c, its c
        self.value = self._joined(self._in_inner_symbols(self._logs(elementary(loss))))
        atoms.pair(self.arguments)

    def _value(self, node: Expr) -> Expr:
        if not node.args:
            return node
        logs = self._logs(node)
        if not self._is_linear(logs) or len(logs) == 1:
            return self._joined(logs)
        slope = logs.pop(self.log_z)
        offset = {factor: factored(c / slope) for factor, c in logs.items()}
        if any(symbols_in(c) & symbols_in(slope) for c in offset.values()):
            return self._joined({**logs, self.log_z: slope})
        # A parameter's own term stays outside the symbol, where others can cancel it.
        outside = self._free_terms(offset.get(sp.E, sp.S.Zero))
        if outside != 0:
            offset[sp.E] = factored(offset[sp.E] - outside)
        shift = self.atoms.inner(self.z + self._joined(offset), "residual")
        self.shifts[shift] = offset
        return slope * (shift + outside)

    def _free_terms(self, value: Expr) -> Expr:
        """Those that a fit moves, if the label is in another."""
        y = self.atoms.row.symbols.y
        terms = sp.Add.make_args(attempt(lambda: algebra.expanded(value), value))
        free = sp.Add(*filter(self.atoms.moves, terms))
        return free if value.has(y) and not free.has(y) else sp.S.Zero

    def _is_linear(self, logs: Logs) -> bool:
        others = [factor for factor in logs if factor != self.log_z]
        return self.log_z in logs and not any(map(self.atoms.has_z, (*others, *logs.values())))

    def _in_inner_symbols(self, logs: Logs) -> Logs:
        """A bare z is written in the symbol that the functions take, so that the two can cancel."""
        if len(self.shifts) != 1:
            return logs
        ((shift, offset),) = self.shifts.items()
        if self.log_z in logs and not any(c.has(self.z) for c in logs.values()):
            slope = logs.pop(self.log_z)
            logs = _total([logs, {sp.E: slope * shift}, _scaled(offset, -slope)])
        for name, definition in self.atoms.inner_symbols.items():
            scale = definition / shift
            if not self.atoms.has_z(scale) and 0 not in self.atoms.signs(scale) and name != shift:
                return {factor: c.xreplace({shift: name / scale}) for factor, c in logs.items()}
        return logs

    def _logs(self, node: Expr) -> Logs:
        if node == self.z:
            return {self.log_z: sp.S.One}
        if node.is_Add:
            return _total(map(self._logs, node.args))
        if isinstance(node, sp.log):
            return self._log_of(node.args[0])
        if isinstance(node, _GAMMAS) and symbols_in(node):
            return self._gamma(node)
        if node.is_Mul:
            linear = [factor for factor in node.args if self._has_logs(factor)]
            if len(linear) == 1:
                weight = self._product(f for f in node.args if f not in linear)
                self.typed += [factored(weight)] * isinstance(linear[0], sp.log)
                return _scaled(self._logs(linear[0]), weight)
        return {sp.E: self._product(sp.Mul.make_args(node))}

    def _has_logs(self, node: Expr) -> bool:
        if node.is_Add or node.is_Mul:
            is_residual = (
                node.is_Add and node.is_polynomial() and node.has(self.atoms.row.symbols.y)
            )
            return not is_residual and any(map(self._has_logs, node.args))
        return node == self.z or (isinstance(node, (sp.log, *_GAMMAS)) and bool(symbols_in(node)))

    def _product(self, factors: Iterable[Expr]) -> Expr:
        values, exponents = [], []
        for factor in factors:
            base, exponent = factor.as_base_exp()
            if (not symbols_in(factor) and not factor.has(*_GAMMAS)) or (
                base is sp.E and (exponent / self.z).is_Rational
            ):
                values.append(factor)
            elif base is sp.E:
                exponents.append(exponent)
            elif exponent.is_Rational:
                values.append(self._factor(base) ** exponent)
            elif self._may_vanish(base):
                values.append(self.atoms.base(self._value(base)) ** self._value(exponent))
            else:
                exponents.append(exponent * sp.log(base, evaluate=False))
        if exponents:
            values.append(sp.exp(self.atoms.argument(self._value(sp.Add(*exponents)))))
        return sp.Mul(*values)

    def _may_vanish(self, base: Expr) -> bool:
        """Not counting a zero at which the loss's domain ends."""
        signs = self.atoms.signs(base)
        return 0 in signs and (signs <= NONNEGATIVE or not self.atoms.moves(base))

    def _factor(self, node: Expr) -> Expr:
        if node.is_Symbol or not node.args:
            return node
        if isinstance(node, _GAMMAS):
            return self._joined(self._gamma(node))
        if node.is_Add or isinstance(node, sp.log):
            return self._value(node)
        if isinstance(node, GammaRest):
            return self.atoms.rest(*node.args)
        if isinstance(node, ErfcRest):
            return self.atoms.erfc_rest(factored(self._value(node.args[0])))
        if isinstance(node, fn.Erfc | sp.atan):
            return node.func(self.atoms.inner(self._value(node.args[0]), "argument"))
        return (
            self._value(node)
            if node.is_Mul or node.is_Pow
            else node.func(*map(self._value, node.args))
        )

    def _gamma(self, node: Expr) -> Logs:
        x = self._value(node.args[0])
        less = factored(x - 1)
        is_factorial = sp.S.One in sp.Add.make_args(node.args[0]) and (
            self.atoms.signs(less) <= NONNEGATIVE or self.atoms.is_whole(less)
        )
        x, name = less if is_factorial else factored(x), sp.Dummy()
        self.arguments.append(x)
        form = stirling(node.func(name), is_factorial)
        rests = {r: self.atoms.rest(x, r.args[1]) for r in nodes(form) if isinstance(r, GammaRest)}
        rest, weight = (form.xreplace({sp.log(name): n, **rests}) for n in (sp.S.Zero, sp.S.One))
        weight = sp.expand(weight - rest).xreplace({name: x})
        return _total([{sp.E: rest.xreplace({name: x})}, _scaled(self._log_of_value(x), weight)])

    def _log_of(self, node: Expr) -> Logs:
        parts, others = [], []
        for factor in sp.Mul.make_args(node):
            base, exponent = factor.as_base_exp()
            if base is sp.E:
                parts.append(self._logs(exponent))
            elif not exponent.is_Rational:
                parts.append(self._logs(exponent * sp.log(base, evaluate=False)))
            else:
                others.append(factor)
        return _total([*parts, self._log_of_value(factored(self._product(others)))])

    def _log_of_value(self, value: Expr) -> Logs:
        return _total(self._log_of_factor(*pair) for pair in self._positive_factors(value))

    def _log_of_factor(self, base: Expr, exponent: Expr) -> Logs:
        times, name = exponent.as_coeff_Mul()
        if base is sp.E and name.is_Symbol:
            return {sp.exp(name): times}
        if base.is_Rational:
            return {sp.S(prime): n * exponent for prime, n in sp.factorrat(base).items()}
        return {base: exponent}

    def _positive_factors(self, value: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Those of unknown sign stay together."""
        coefficient, monomial = algebra.split(value)
        unknown = [sp.S.One if coefficient > 0 else sp.S.NegativeOne]
        yield sp.Rational(abs(coefficient)), sp.S.One
        for (base, unit), power in sorted(monomial, key=sp.default_sort_key):
            exponent, signs = unit * sp.Rational(power), self.atoms.signs(base)
            if signs <= NONNEGATIVE or not exponent.is_Integer:
                yield base, exponent
            elif signs <= NONPOSITIVE:
                unknown.append(sp.S.NegativeOne**exponent)
                yield -base, exponent
            else:
                unknown.append(base**exponent)
        base, exponent = (rest := sp.Mul(*unknown)).as_base_exp()
        if rest != 1:
            yield (base, exponent) if exponent == -1 else (rest, sp.S.One)

    def _joined(self, logs: Logs) -> Expr:
        logs = {factor: c if factor is sp.E else factored(c) for factor, c in logs.items()}
        terms = [logs.pop(sp.E, sp.S.Zero)]
        logs = {factor: c for factor, c in logs.items() if c != 0}
        others = [factor for factor in logs if factor != self.log_z]
        if self.log_z in logs and not any(
            x.has(self.log_z, 1 / self.log_z) for x in (*terms, *others, *logs.values())
        ):
            terms.append(logs.pop(self.log_z) * self.z)
        for weight, ratio in logarithms.grouped(logs, self._weights()) if logs else ():
            is_minor = weight.is_number and self.arguments
            terms.append(weight * self.atoms.log(ratio) * (self.atoms.minor if is_minor else 1))
        return self.atoms.gathered(sp.Add(*terms))

    def _weights(self) -> list[Expr]:
        """The gamma functions' arguments that are not sums of others, then the typed ones."""
        arguments = sorted(dict.fromkeys(self.arguments), key=size)
        sums = [factored(a + b) for a, b in combinations_with_replacement(arguments, 2)]
        least = [x for x in arguments if x not in sums]
        return [*[sp.S.One] * bool(least), *least, *sorted(self.typed, key=size)]


def _scaled(logs: Logs, weight: Expr) -> Logs:
    return {factor: weight * coefficient for factor, coefficient in logs.items()}


def _total(parts: Iterable[Logs]) -> Logs:
    terms = defaultdict(list)
    for factor, coefficient in (item for part in parts for item in part.items()):
        terms[factor].append(coefficient)
    return {factor: sp.Add(*coefficients) for factor, coefficients in terms.items()}
