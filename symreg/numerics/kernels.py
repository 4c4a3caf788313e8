"""Kernels: the stable forms of a loss and its derivatives, with their measured errors."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sympy import Expr

from symreg.calculus import algebra
from symreg.calculus.intervals import Point
from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.numerics import program
from symreg.numerics.probes import probes_for
from symreg.numerics.reference import TOLERANCE, Array, Reference
from symreg.numerics.stabilize import ARRAYS, Stabilizer

NAMES = ("loss", "gradient", "hessian")


@dataclass(frozen=True)
class Accuracy:
    """Errors are relative to |f| + |z·∂f/∂z| + |y·∂f/∂y|, and at most 1e-13 is accurate."""

    name: str
    points: int
    failures: int
    worst: float
    worst_point: Point

    @classmethod
    def of(cls, name: str, errors: Array, points: Sequence[Point]) -> "Accuracy":
        if not len(errors):
            return cls(name, 0, 0, 0.0, {})
        worst = int(np.argmax(errors))
        return cls(name, len(errors), int((errors > 1).sum()), float(errors[worst]) * TOLERANCE, points[worst])

    def complaint(self) -> str:
        place = ", ".join(f"{k} = {v:.6g}" for k, v in sorted(self.worst_point.items(), key=str))
        size = "wholly wrong" if math.isinf(self.worst) else f"off by {self.worst:.1e}"
        return f"row_{self.name} is inaccurate at {self.failures} of {self.points} test points; at worst it is {size}, at {place}."


@dataclass(frozen=True, eq=False)
class Kernels:
    forms: dict[str, Expr]
    derived: dict[Expr, tuple[str, Expr]]
    accuracy: tuple[Accuracy, ...]
    textbook_accuracy: tuple[Accuracy, ...]  # of the formulas as derived, on the same points
    taken: Collection[str]

    def program(self, *names: str) -> program.Program:
        return program.build({n: self.forms[n] for n in names}, ARRAYS, self.derived, self.taken)

    @property
    def complaints(self) -> list[str]:
        return [accuracy.complaint() for accuracy in self.accuracy if accuracy.failures]


def stable_kernels(row: RowCalculus) -> Kernels:
    textbook = [row.scope.in_z(value) for value in (row.loss, row.gradient, row.hessian)]
    # Measuring costs a visit to each node at each probe, so a huge formula gets fewer probes.
    nodes = len(fn.nodes(*textbook))
    reference = Reference(row, probes_for(row, budget=max(60, min(1_200, 100_000 // nodes))))
    stabilizer = Stabilizer(row, reference)
    if sum(map(algebra.size, textbook)) > 3_000:
        stabilizer.attempts = 4
    forms = {name: stabilizer.kernel(textbook[order], order) for order, name in enumerate(NAMES)}

    def accuracy(order: int, form: Expr) -> Accuracy:
        where = np.flatnonzero(~np.isnan(reference.values[order]))
        points = [reference.probes.points[index] for index in where]
        return Accuracy.of(NAMES[order], stabilizer.errors(form, order, where), points)

    return Kernels(
        forms,
        stabilizer.derived,
        tuple(accuracy(*item) for item in enumerate(forms.values())),
        tuple(accuracy(*item) for item in enumerate(textbook)),
        [parameter.name for parameter in row.model.spec.parameters],
    )
