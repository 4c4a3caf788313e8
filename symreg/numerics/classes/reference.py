"""The points at which class kernels are measured, and the true values there.

The typed formula is written out for four kinds of class: the true one, two wrong ones, and any
number of copies of a third. It is differentiated in that form, so the truth owes nothing to the
calculus of sums, or to any rewriting.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.scopes import scope_of
from symreg.model.classes import ClassSum, K
from symreg.model.model import Model
from symreg.model.symbols import Variable, constant, symbol_of
from symreg.model.trees import rewrite
from symreg.numerics.classes.shares import with_entries, y, z
from symreg.numerics.probes import Probe, Probes
from symreg.numerics.reference import Array
from symreg.numerics.truth import Truth

DIGITS = (48, 130, 400, 1100)
SCORES = tuple(Variable(name) for name in ("z[y]", "z[j]", "z[k]", "z[others]"))
_COPIES = (sp.S.One, sp.S.One, constant("_second"), constant("_copies"))

# The classes that each measured entry is in. The true one is 0.
ENTRIES: dict[str, list[tuple[int, ...]]] = {
    "loss": [()],
    "gradient": [(0,), (1,)],
    "hessian": [(0, 0), (0, 1), (1, 1), (1, 2)],
}

_LEADS = (0.0, 1e-7, 0.3, 1.7, 3.9, 5.2, 8.5, 19.0, 40.0, 88.0, 370.0, 730.0)
_SIZES = (3, 4, 3, 12, 2)
_SHIFTS = (0.0, 0.0, 0.6, 0.0, -2.3, 0.0, 31.0)


def _rows() -> Iterator[tuple[float, ...]]:
    """One class leads by each amount, with the others level, spread a little, or far apart."""
    for lead, top in product(_LEADS, range(3)):
        for gaps in ((0, 0, 0), (0, -0.8, -1.9), (-0.7, 0, 0.4), (-26, 0, -33), (0, -45, -21)):
            yield *gaps[:top], lead, *gaps[top:]
    yield from product((750.0, -750.0), (750.0, -750.0), (750.0, -750.0), (-750.0,))
    yield from ((-far, 0.3, -0.4, 0.1) for far in (12.0, 80.0, 740.0))
    yield from ((0.3, -far, -0.4, 0.1) for far in (12.0, 80.0, 740.0))


def _probes(model: Model) -> Probes:
    """Every row at the parameters' defaults, and some of them at each other value."""
    samples = scope_of(model).samples
    defaults = {name: samples[name][0] for name in map(symbol_of, model.loss_parameters)}
    moved = [{**defaults, name: value} for name in defaults for value in samples[name][1:]]
    rows, points = list(dict.fromkeys(_rows())), list[Probe]()
    stride = max(3, len(moved) // 2) | 1
    for i, setting in enumerate([defaults, *moved]):
        for j, row in list(enumerate(rows))[i % stride * bool(i) :: stride if i else 1]:
            size, shift = _SIZES[(i + j + j // 5) % 5], _SHIFTS[j % 7] * (max(map(abs, row)) < 700)
            counts = dict(zip((K, *_COPIES[2:]), (size, size > 2, max(size - 3, 0)), strict=True))
            scores = {name: score + shift for name, score in zip(SCORES, row, strict=True)}
            points.append({k: float(v) for k, v in (setting | counts | scores).items()})
    return Probes(points, {name: np.array([p[name] for p in points]) for name in points[0]}, [])


def _written_out(node: Expr) -> Expr:
    if not isinstance(node, ClassSum):
        return node
    terms = (with_entries(node.args[0], {z: s, y: int(s == SCORES[0])}) for s in SCORES)
    return sp.Add(*(copies * term for copies, term in zip(_COPIES, terms, strict=True)))


class ClassReference:
    def __init__(self, model: Model) -> None:
        self.probes = _probes(model)
        self.parameters = [symbol_of(p) for p in model.loss_parameters]
        columns = self.probes.columns
        real = [symbol_of(p) for p in model.loss_parameters if p.is_by_row and not p.whole]
        rounded = {name: columns[name] != 0 for name in (*SCORES, *real)}
        self.truth = Truth(self.probes, {}, rounded, DIGITS, may_cancel_to_zero=True)
        self.targets: dict[tuple[int, ...], Expr] = {(): rewrite(model.row_loss, _written_out)}
        for entry in (*ENTRIES["gradient"], *ENTRIES["hessian"]):
            self.targets[entry] = derivative(self.targets[entry[:-1]], SCORES[entry[-1]])
        self.everywhere = np.arange(len(self.probes.points))
        self.has_loss = ~np.isnan(self.truth.values(self.targets[()], self.everywhere))

    def run(self, kernel: Callable[..., Array], entry: tuple[int, ...] = ()) -> Array:
        """One entry of what the kernel gives, at every probe. The last class is the true one."""
        columns, values = self.probes.columns, np.zeros(len(self.everywhere))
        for size in set(_SIZES):
            rows = np.flatnonzero(columns[K] == size)
            scores = [columns[SCORES[min(k, 3)]][rows] for k in reversed(range(size))]
            given = (columns[name][rows] for name in self.parameters)
            if max(entry, default=0) < size:
                result = kernel(np.array(scores), np.full(len(rows), size - 1), *given)
                values[rows] = result[tuple(size - 1 - k for k in entry)]
        return values

    def errors(self, name: str, kernel: Callable[..., Any]) -> Array:
        """At each probe, the worst error in the loss, gradient or Hessian, in tolerances."""
        worst = np.zeros(len(self.everywhere))
        for entry in ENTRIES[name]:
            exists = self.probes.columns[K] > max(entry, default=0)
            where = np.flatnonzero(exists & self.has_loss)
            errors = self.truth.errors(self.targets[entry], self.run(kernel, entry)[where], where)
            worst[where] = np.maximum(worst[where], errors)
        return worst

    @property
    def points(self) -> list[Probe]:
        """As a complaint shows them."""
        hidden = [{*_COPIES, *SCORES[int(point[K]) :]} for point in self.probes.points]
        pairs = zip(self.probes.points, hidden, strict=True)
        return [{k: v for k, v in point.items() if k not in idle} for point, idle in pairs]
