"""Stable forms for a loss with free parameters, columns or gamma functions, in all its scores."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.conditions import Condition
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbol_of
from symreg.model.trees import elementary, is_undefined
from symreg.numerics.atoms import Atoms
from symreg.numerics.cases import cases_of
from symreg.numerics.exact import Indices
from symreg.numerics.expansion import Expansion
from symreg.numerics.probes import Probe, Probes
from symreg.numerics.reference import FLOOR, TOLERANCE, Array
from symreg.numerics.repair import Repairer
from symreg.numerics.scatter import Columns, Scatter
from symreg.numerics.shortcuts import Shortcut, Shortener, without_repeats
from symreg.numerics.stabilize import printed
from symreg.numerics.truth import Truth
from symreg.prover import branches
from symreg.prover.intervals import Enclosure, settled, to_float

Output = tuple[int, ...]  # the scores that a kernel is the derivative in

PROBES = 1_200
CHECKS = 40  # of them, at which the loss is also compared with the formula as typed


def is_likelihood(row: RowCalculus) -> bool:
    """Whether the loss needs more than a grid of probes and a search in z."""
    model = row.model
    has_gamma = elementary(model.row_loss).has(fn.LogGamma, fn.Polygamma)
    return has_gamma or any(p.mode != "fixed" for p in model.loss_parameters)


def all_outputs(count: int) -> list[Output]:
    """The loss, its slope in each of so many scores, and the upper triangle of its curvatures."""
    return [each for n in range(3) for each in combinations_with_replacement(range(count), n)]


class Likelihood:
    def __init__(self, row: RowCalculus) -> None:
        self.row, self.atoms = row, Atoms(row)
        self.outputs = all_outputs(len(self.atoms.scores))
        self.cases = cases_of(row)
        self._forms = {loss: self._derivatives(loss) for _, loss in branches.pieces(self.cases)}
        self.targets = {
            output: branches.map_pieces(lambda loss: self._forms[loss][output], self.cases)  # noqa: B023
            for output in self.outputs
        }
        inner = self.atoms.inner_symbols
        self.definitions = {name: self.atoms.written(value) for name, value in inner.items()}
        self._named = {s: (self.atoms.stems[s], form) for s, form in self.definitions.items()}
        scatter = Scatter(row, PROBES)
        columns = scatter.columns(self._centre, self._reach)
        self.truth = self._truth(columns)
        self.bench = Repairer(self.atoms, self.truth, self._named)
        self.derived, self.is_lost = self.bench.derived, self.bench.is_lost
        self.inside = self._inside()
        for name, form in self.definitions.items():
            self.bench.derived[name] = self.atoms.stems[name], self.bench.kernel(form, self.inside)
            self.bench.values.clear()
        ordinary = np.intersect1d(self.defined, np.flatnonzero(scatter.is_ordinary))
        self._shortener = Shortener(self.bench, ordinary, self.defined)
        self._shortcuts: dict[Expr, Shortcut] = {}

    def _derivatives(self, loss: Expr) -> dict[Output, Expr]:
        if is_undefined(loss):
            return dict.fromkeys(self.outputs, sp.nan)
        values: dict[Output, Expr] = {(): Expansion(self.atoms, loss).value}
        for output in self.outputs[1:]:
            values[output] = self.atoms.along(values[output[:-1]], output[-1])
        return {output: self.atoms.written(value) for output, value in values.items()}

    @property
    def _residual(self) -> Expr | None:
        return next((s for s, stem in self.atoms.stems.items() if stem == "residual"), None)

    @property
    def _reach(self) -> float:
        symbols = self.row.symbols
        return 2e6 if symbols.z - symbols.y in self.definitions.values() else 750.0

    def _centre(self, columns: Columns) -> Array:
        """The score at which a residual is zero, or else the slope."""
        z = self.row.symbols.z
        if self._residual is not None:
            return -printed(self._residual, self.row, self._named)(columns)
        scores = columns[z] + 1e-3
        slope = printed(self.targets[0,], self.row, self._named)
        for step in 64 * 0.5 ** np.arange(58):
            scores = scores - step * np.where(slope({**columns, z: scores}) > 0, 1, -1)
        return scores

    def _truth(self, columns: Columns) -> Truth:
        model, y = self.row.model, self.row.symbols.y
        points = [
            dict(zip(columns, values, strict=True))
            for values in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]
        real = (symbol_of(p) for p in model.loss_parameters if p.mode != "fixed" and not p.whole)
        rounded = {name: columns[name] != 0 for name in (self.row.symbols.z, y, *real)}
        rounded[y] &= (columns[y] != 1) | (not model.labels.is_probability)
        return Truth(Probes(points, columns, []), self.definitions, rounded)

    def _inside(self) -> Indices:
        where = np.arange(len(self.truth.probes.points))

        def holds(condition: Condition) -> NDArray[np.bool_]:
            return np.isin(
                self.truth.signs(elementary(condition.value), where), list(condition.signs)
            )

        for restriction in self.row.scope.domain:
            where = where[~np.all([holds(each) for each in restriction.violation], axis=0)]
        return where

    @cached_property
    def defined(self) -> Indices:
        return self.inside[~np.isnan(self.truth.values(self.targets[()], self.inside))]

    def where(self, output: Output) -> Indices:
        return self.defined[~np.isnan(self.truth.values(self.targets[output], self.defined))]

    def stable(self, output: Output) -> Expr:
        def visit(tree: Expr, where: Indices) -> Expr:
            if not isinstance(tree, fn.Branch):
                return self.bench.kernel(self._forms[tree][output], where)
            gap, inclusive, then, otherwise = tree.args
            holds = self.truth.signs(gap, where) >= 1 - int(inclusive)
            return fn.Branch(
                gap, inclusive, visit(then, where[holds]), visit(otherwise, where[~holds])
            )

        return without_repeats(visit(self.cases, self.defined))

    def shortcut(self, form: Expr, output: Output) -> Shortcut:
        found = self._shortener(form, self.targets[output], self.where(output))
        return self._shortcuts.setdefault(form, found)

    def measured(self, form: Expr, output: Output) -> tuple[Array, list[Probe]]:
        """The form's errors as that output, and the probes that they are at."""
        where, doubts = self.where(output), [] if output else self._doubts
        errors = self.bench.errors(form, self.targets[output], where)
        if shortcut := self._shortcuts.get(form):
            errors = np.maximum(
                errors, self._shortener.errors(shortcut, self.targets[output], where)
            )
        errors[np.isin(where, doubts)] = np.inf
        return errors, [self.truth.probes.points[index] for index in where]

    @cached_property
    def _doubts(self) -> list[int]:
        """Probes at which the rewritten loss is not the typed one. There should be none."""
        where = self.inside[:: max(1, len(self.inside) // CHECKS)]
        found = zip(
            where, self.truth.values(self.targets[()], where), self._typed(where), strict=True
        )
        return [
            i
            for i, value, typed in found
            if typed == typed
            and not math.isclose(value, typed, rel_tol=TOLERANCE, abs_tol=FLOOR)
            and value == value
        ]

    def _typed(self, where: Indices) -> Iterator[float]:
        for index in where:
            try:
                bounds = Enclosure.at(self.truth.probes.points[index], 200)(self.row.model.row_loss)
                yield to_float(bounds[0]) if settled(bounds) else np.nan
            except Undefined:
                yield np.nan
