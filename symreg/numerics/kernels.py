"""Kernels: the stable forms of a loss and its derivatives, with their measured errors."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sympy import Expr

from symreg.calculus import algebra, branches
from symreg.calculus.intervals import Point, value_at
from symreg.calculus.row import RowCalculus
from symreg.calculus.work import bounded
from symreg.model import functions as fn
from symreg.numerics import program
from symreg.numerics.probes import probes_for
from symreg.numerics.reference import TOLERANCE, Array, Reference
from symreg.numerics.stabilize import ARRAYS, Stabilizer, with_plain_logs
from symreg.numerics.tailor import Tailor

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
    hypothesis: Expr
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
        with_plain_logs(_finite_hypothesis(row)),
        stabilizer.derived,
        tuple(accuracy(*item) for item in enumerate(forms.values())),
        tuple(accuracy(*item) for item in enumerate(textbook)),
        [parameter.name for parameter in row.model.spec.parameters],
    )


def _finite_hypothesis(row: RowCalculus) -> Expr:
    """h as typed or, if that overflows on the way, in a form for each side of zero."""
    typed = row.model.hypothesis
    defaults = {fn.symbol(p.name): p.default for p in row.model.loss_parameters}
    scores = np.array([-750.0, -40.0, 40.0, 750.0])
    truth = np.array([value_at(typed, {**defaults, fn.z: score}) for score in scores])

    def is_right(form: Expr) -> bool:
        code = program.build({"h": with_plain_logs(form)}, {fn.z: "z"})
        values = code.run({"z": scores, **{k.name: np.float64(v) for k, v in defaults.items()}})
        return bool(np.allclose(values, truth, rtol=1e-10, atol=1e-300, equal_nan=True))

    def tailored() -> Expr:
        sides = (Tailor({**defaults, fn.z: far}, fn.z, True, False)(typed) for far in (29.0, -29.0))
        return fn.Branch(fn.z, 1, *sides)

    if np.isnan(truth).any() or branches.is_branched(typed, fn.z) or is_right(typed):
        return typed
    form = bounded(200_000, tailored, typed)
    return form if is_right(form) else typed
