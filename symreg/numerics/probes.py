"""The points at which kernels are measured."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.calculus.tidy import in_residual
from symreg.model.symbols import constant, symbol_of
from symreg.model.trees import elementary, nodes, size
from symreg.prover import branches
from symreg.prover.fuel import attempt
from symreg.prover.intervals import value_at
from symreg.prover.roots import roots

_NEAR = (1e-12, 1e-8, 1e-5, 1e-3, 0.01, 0.04, 0.11, 0.23, 0.4, 0.7)
_FAR = (1.2, 1.9, 3.1, 5.0, 7.7, 12.0, 19.0, 29.0, 40.0, 70.0, 150.0, 370.0, 700.0, 711.0, 750.0)
SCORES = (0.0, *(sign * k for k in (*_NEAR, *_FAR) for sign in (1, -1)))
RESIDUALS = (*SCORES, *(sign * k for k in (3e3, 4e4, 1e6) for sign in (1, -1)))
_OFFSETS = (
    0.0,
    *(sign * k for k in (1e-12, 1e-7, 1e-4, 0.01, 0.15, 0.6) for sign in (1, -1)),
)
_EXPONENTS = tuple(sign * k for k in (0.3, 1.5, 9.0, 360.0, 709.9, 730.0) for sign in (1, -1))


Probe = dict[Expr, float]


@dataclass(frozen=True, eq=False)
class Probes:
    points: list[Probe]
    columns: dict[Expr, NDArray[np.float64]]
    anchors: list[Expr]  # scores near which something in the loss vanishes


def probes_for(row: RowCalculus, budget: int) -> Probes:
    """About `budget` points at most; those at the default parameters come first."""
    loss, z, y = row.model.row_loss, row.symbols.z, row.symbols.y
    anchors: list[Expr] = attempt(lambda: _anchors(row), [])
    exponents = [node.args[0] for node in nodes(elementary(loss)) if isinstance(node, sp.exp)]
    level = constant("_level")
    scaled = [e for e in exponents if e.has(z) and e not in (z, -z)][:3]
    landmarks = [root for e in scaled if size(e) < 30 for root in roots(e - level, z, row.anywhere)]
    labels = row.model.labels.samples if loss.has(y) else row.model.labels.samples[:1]
    by_residual = in_residual(loss, row.symbols) is not None
    if by_residual:  # its size alone matters, and the tolerance is tightest at the smallest y
        labels = (min(labels, key=abs), labels[0])

    def scores(given: Probe) -> Iterator[float]:
        yield from (given[y] + r for r in RESIDUALS) if by_residual else SCORES
        places = (value_at(anchor, given) for anchor in anchors if anchor != y or not by_residual)
        near = [place + offset for place in places for offset in _OFFSETS]
        near += [value_at(mark, {**given, level: u}) for mark in landmarks[:2] for u in _EXPONENTS]
        yield from (score for score in near if abs(score) <= (1e6 if by_residual else 750))

    rows = []
    for i, setting in enumerate(_settings(row)):
        if by_residual or len(labels) <= 2:
            chosen, stride = labels[: 1 if by_residual and i else 2], 1
        else:
            chosen, stride = (labels, 1) if i == 0 else (labels, len(labels) // 2 | 1)
        for j, label in enumerate(chosen):
            given = {**setting, y: label}
            rows += [
                {**given, z: score}
                for score in list(dict.fromkeys(scores(given)))[(i + j) % stride :: stride]
            ]
    if len(rows) > budget:
        rows = [rows[i] for i in sorted(np.random.default_rng(0).permutation(len(rows))[:budget])]
    columns = {name: np.array([point[name] for point in rows]) for name in rows[0]}
    return Probes(list(rows), columns, anchors)


def _settings(row: RowCalculus) -> Iterator[dict[Expr, float]]:
    """The defaults, each parameter varied alone, and the first two varied together."""
    samples = {
        name: row.scope.samples[name] for name in (symbol_of(p) for p in row.model.loss_parameters)
    }
    defaults = {name: values[0] for name, values in samples.items()}
    yield defaults
    for name, values in samples.items():
        yield from ({**defaults, name: value} for value in values[1:])
    if len(samples) > 1:
        (first, these), (second, those) = list(samples.items())[:2]
        for a, b in product(these[1:][-1:], those[1::3]):
            yield {**defaults, first: a, second: b}


def _anchors(row: RowCalculus) -> list[Expr]:
    """Where the slope, a branch's gap or an exponent is zero."""
    gradient, z = row.scope.written_out(row.gradient), row.symbols.z
    found = [joint.place for joint in row.shape.joints if joint.place is not None]
    exponents = [node.args[0] for node in nodes(elementary(gradient)) if isinstance(node, sp.exp)]
    for value in (gradient, *exponents):
        for case in row.scope.label_cases(value) if size(value) < 150 else []:
            for _, piece in branches.pieces(branches.lift(case, row.anywhere)):
                found += roots(piece, z, row.anywhere)
    point = next(row.scope.points(row.scope.samples.keys() - {z}))
    usable = (a for a in dict.fromkeys(found) if a != 0 and math.isfinite(value_at(a, point)))
    return sorted(usable, key=size)[:4]
