"""Seeded random probes, for a loss with too many inputs for a grid."""

import math
from collections.abc import Callable

import numpy as np
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model.ranges import Labels, Range
from symreg.model.symbols import symbol_of
from symreg.numerics.reference import Array

Columns = dict[Expr, Array]

ORDINARY = 0.15  # the share of the probes, the first ones, that are like everyday data
CORNERS = 0.1  # as many more, the last ones, have a score whose exponential is out of range


class Scatter:
    def __init__(self, row: RowCalculus, count: int) -> None:
        self.row, self.count, self.random = row, count, np.random.default_rng(0)
        self.is_ordinary = np.arange(count) < ORDINARY * count

    def columns(self, centre: Callable[[Columns], Array], reach: float) -> Columns:
        """Many scores are near `centre`, where the row is fitted well. None is beyond `reach`."""
        model, z, y = self.row.model, self.row.symbols.z, self.row.symbols.y
        columns = {
            symbol_of(p): self._parameter(p.default, p.range)
            for p in model.loss_parameters
            if p.is_free
        }
        units = self._mixed(*columns.values(), 1.0)
        labels = self._data(model.labels)
        in_units = self._mixed(labels, labels, self._signs() * units * self._powers(-1, 1))
        with np.errstate(all="ignore"):
            columns[y] = np.where(
                model.labels.outside(in_units) | self.is_ordinary | (units > 1e6), labels, in_units
            )
        for p in (p for p in model.loss_parameters if not p.is_free):
            if p.mode == "fixed":
                values = self._or_ordinary(
                    p.default, self._mixed(*self.row.scope.samples[symbol_of(p)])
                )
            else:  # such as the number of trials, which is y or more
                alone = self._data(p.values)
                values = self._mixed(alone, columns[y], columns[y] + alone, columns[y] + alone)
                values = np.where(p.values.outside(values), alone, values)
            columns[symbol_of(p)] = values
        middle = np.nan_to_num(centre({**columns, z: np.zeros(self.count)}), posinf=0, neginf=0)
        widths = self._mixed(units, units, 1 / units, 1 / np.sqrt(np.abs(units)))
        offsets = self._mixed(self._sizes(), self._powers(-12, 1), widths * self._powers(-1.5, 1.5))
        offsets = self._mixed(*[offsets] * 7, self._powers(2, 6))
        near, anywhere = middle + self._signs() * offsets, self._signs() * self._sizes()
        scores = self._mixed(np.where(np.abs(near) <= reach, near, anywhere), anywhere)
        scores = self._mixed(*[scores] * 24, middle)
        usual = np.where(np.abs(middle) < 20, middle, 0) + self._uniform(-2, 2)
        usual = np.where(middle < -20, self._uniform(-4, 4), usual)  # as for a count of zero
        return self._with_corners({**columns, z: self._or_ordinary(usual, scores)})

    def _with_corners(self, columns: Columns) -> Columns:
        """Chance alone seldom brings a far score, a label of 0 and a far parameter together."""
        z, y = self.row.symbols.z, self.row.symbols.y
        labels = self._mixed(columns[y], 0.0) if 0 in self.row.model.labels.range else columns[y]
        corners = {**columns, z: self._signs() * self._uniform(710, 750), y: labels}
        count = int(CORNERS * self.count)
        return {name: np.append(columns[name], corners[name][-count:]) for name in columns}

    def _uniform(self, low: float, high: float) -> Array:
        return self.random.uniform(low, high, self.count)

    def _powers(self, low: float, high: float) -> Array:
        return np.asarray(10 ** self._uniform(low, high))

    def _signs(self) -> Array:
        return self._mixed(-1.0, 1.0)

    def _mixed(self, *options: Array | float) -> Array:
        table = np.array([np.broadcast_to(option, self.count) for option in options], float)
        return np.asarray(
            table[self.random.integers(len(options), size=self.count), np.arange(self.count)]
        )

    def _or_ordinary(self, ordinary: Array | float, other: Array) -> Array:
        return np.where(self.is_ordinary, ordinary, other)

    def _sizes(self) -> Array:
        ends = self._mixed(0.0, 0.0, 711.0, 750.0, self._uniform(690, 750), self._uniform(350, 380))
        middle = self._powers(-1, 2.1)
        return self._mixed(
            self._powers(-12, 0), middle, middle, middle, self._uniform(40, 750), ends
        )

    def _steps(self, low: float, high: float, count: float = 9.7) -> Array:
        """Powers of ten, few enough that the reference can reuse its gamma functions."""
        return np.asarray(10 ** (np.round(self._uniform(low, high) * count) / count))

    def _parameter(self, default: float, limits: Range) -> Array:
        low, high, mild = limits.low, limits.high, self._steps(-0.5, 0.7)
        if math.isfinite(low) and math.isfinite(high):
            usual = mild * (default - low) / (high - default)
            odds = self._or_ordinary(usual, self._mixed(self._steps(-2, 2), self._steps(-12, 12)))
            return np.asarray(low + (high - low) * odds / (1 + odds))
        if math.isfinite(low) or math.isfinite(high):
            end = low if math.isfinite(low) else high
            wide = self._mixed(self._steps(-1.5, 2.5), self._steps(-6, 6), self._steps(-6, 12))
            return np.asarray(end + (default - end) * self._or_ordinary(mild, wide))
        wide = self._signs() * self._mixed(self._steps(-1, 1), self._steps(-8, 3))
        return self._or_ordinary((default or 0.3) * mild, wide)

    def _data(self, domain: Labels) -> Array:
        limits = domain.range
        if domain.is_binary:
            return self._mixed(0.0, 1.0)
        few, many = np.floor(self._powers(0, 1.3)), np.floor(self._steps(0, 6, 7.1))
        if domain.whole:
            return self._or_ordinary(
                self._mixed(0.0, few, few, few**2), self._mixed(0.0, 0.0, 1.0, few, few, many, many)
            )
        usual, wide = (
            self._steps(-1, 1, 7.1),
            self._mixed(self._steps(-2, 2, 7.1), self._steps(-6, 6, 7.1)),
        )
        sizes = self._or_ordinary(usual, wide)
        if math.isfinite(limits.low) and math.isfinite(limits.high):
            values = limits.low + (limits.high - limits.low) * sizes / (1 + sizes)
        else:
            sizes = self._mixed(sizes, sizes, self._or_ordinary(few, self._mixed(1.0, few, many)))
            values = limits.low + sizes if math.isfinite(limits.low) else limits.high - sizes
            values = values if np.isfinite(values).all() else self._signs() * sizes
        ends = [end for end in dict.fromkeys((limits.low, limits.high, 0.0)) if end in limits]
        return self._mixed(values, values, values, *ends)
