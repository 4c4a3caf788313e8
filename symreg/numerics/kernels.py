"""Kernels: the stable forms of a loss and its derivatives, with their measured errors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.calculus.row import RowCalculus
from symreg.model import functions as fn
from symreg.model.enclosures import Undefined
from symreg.model.symbols import symbol_of
from symreg.model.trees import nodes, size
from symreg.numerics.dispatch import by_case, with_fallback
from symreg.numerics.edges import infinite_outside, with_limits, with_zero_logs
from symreg.numerics.gammas import ByCount
from symreg.numerics.likelihood import Likelihood, Output, all_outputs, is_likelihood
from symreg.numerics.probes import Probe, probes_for
from symreg.numerics.program import Program, build
from symreg.numerics.reference import TOLERANCE, Array, Reference
from symreg.numerics.shortcuts import Path, Shortcut, any_of, dividing_test, within_reach
from symreg.numerics.stabilize import MAX_ATTEMPTS, Stabilizer, arrays_of, with_plain_logs
from symreg.numerics.statements import WidePrinter
from symreg.numerics.tailor import Tailor
from symreg.prover import branches
from symreg.prover.fuel import OutOfReach
from symreg.prover.intervals import value_at

NAMES = ("loss", "gradient", "hessian")


@dataclass(frozen=True)
class Accuracy:
    """Errors are relative to |f| + |z·∂f/∂z| + |y·∂f/∂y|, and at most 1e-13 is accurate."""

    name: str
    points: int
    failures: int
    worst: float
    worst_point: Probe

    @classmethod
    def of(cls, name: str, errors: Array, points: Sequence[Probe]) -> Accuracy:
        if not len(errors):
            return cls(name, 0, 0, 0.0, {})
        worst = int(np.argmax(errors))
        return cls(
            name,
            len(errors),
            int((errors > 1).sum()),
            float(errors[worst]) * TOLERANCE,
            points[worst],
        )

    def complaint(self) -> str:
        place = ", ".join(f"{k} = {v:.6g}" for k, v in sorted(self.worst_point.items(), key=str))
        size = "wholly wrong" if math.isinf(self.worst) else f"off by {self.worst:.1e}"
        count = f"{self.failures} of {self.points} test points"
        kernel = f"row_{self.name}" if self.name in NAMES else f"row_derivatives' {self.name}"
        return f"{kernel} is inaccurate at {count}; at worst it is {size}, at {place}."


@dataclass(frozen=True, eq=False)
class Kernels:
    textbook: dict[str, Expr]  # as derived, in z
    stable: dict[str, Expr]  # in every score
    shortcuts: dict[str, Shortcut]  # a likelihood has one for each stable form
    hypothesis: Expr
    _search: Stabilizer | Likelihood

    def program(self, *names: str) -> Program:
        """The code for some of the stable forms in z, or for all three."""
        names = names or NAMES
        if not self.shortcuts:
            return self._print({name: self.stable[name] for name in names})
        return self._short({name: self.shortcuts[name] for name in names}, NAMES, "_rare_terms")

    def joint_program(self) -> Program:
        """The loss, its slope in each score, and its curvature in each pair of them."""
        every, fallback = list(self.stable), "_rare_joint_terms"
        if (tests := dividing_test(self.shortcuts.values(), self._search.row)) is None:
            return self._short(self.shortcuts, every, fallback)
        cases = ({name: s.given(test) for name, s in self.shortcuts.items()} for test in tests)
        sides = [self._short(case, every, fallback, False) for case in cases]
        test = self._print({"passes": tests[0]}, False)
        return by_case(test, sides, "_joint_terms", self._arguments)

    def _short(
        self, shortcuts: dict[str, Shortcut], every: Sequence[str], fallback: str, fill: bool = True
    ) -> Program:
        """The rows that a shortcut does not serve go to a helper, which gives `every` output."""
        forms = {name: shortcut.form for name, shortcut in shortcuts.items()}
        exceptions = [path for shortcut in shortcuts.values() for path in shortcut.exceptions]
        if not exceptions:
            return self._print(forms, fill)
        complete = self._print({name: self.stable[name] for name in every})
        wanted = [every.index(name) for name in shortcuts]
        everyday = self._print({"is_rare": any_of(exceptions), **forms}, fill, exceptions)
        return with_fallback(everyday, complete, fallback, self._arguments, wanted)

    @property
    def _arguments(self) -> list[str]:
        row = self._search.row
        return [row.symbols.z.name, "y", *(p.name for p in row.model.loss_parameters)]

    def constant_program(self) -> Program:
        """What the loss leaves out of -log P(y), shaped like y."""
        row = self._search.row
        constant, y = row.model.constant or sp.S.Zero, row.symbols.y
        form = with_plain_logs(constant)
        form = ByCount(form, y) if form.has(fn.LogGamma) and form.has(y) else form
        taken = [parameter.name for parameter in row.model.spec.parameters]
        return build({"constant": form}, {c: c.name for c in row.symbols.columns}, taken=taken)

    def textbook_program(self) -> Program:
        return self._print(self.textbook)

    def _print(
        self, forms: dict[str, Expr], fill: bool = True, exceptions: Sequence[Path] = ()
    ) -> Program:
        row, derived = self._search.row, self._search.derived
        taken = [parameter.name for parameter in row.model.spec.parameters]
        if not self.shortcuts:
            return build(forms, arrays_of(row), derived, taken)
        z = row.symbols.z
        derived = {s: (stem, within_reach(v, z, exceptions)) for s, (stem, v) in derived.items()}
        if row.model.hypothesis != z:
            derived[row.symbols.h] = "h", row.model.hypothesis
        return build(forms, arrays_of(row), derived, taken, WidePrinter, fill)

    @cached_property
    def accuracy(self) -> tuple[Accuracy, ...]:
        """Of the three kernels in z, and then of the others."""
        return tuple(self._measure({name: self.stable[name] for name in (*NAMES, *self.stable)}))

    @cached_property
    def textbook_accuracy(self) -> tuple[Accuracy, ...]:
        return tuple(self._measure(self.textbook))

    def _measure(self, forms: dict[str, Expr]) -> Iterator[Accuracy]:
        outputs = outputs_of(self._search.row)
        for name, form in forms.items():
            yield Accuracy.of(name, *self._search.measured(form, outputs[name]))

    @property
    def complaints(self) -> list[str]:
        return [accuracy.complaint() for accuracy in self.accuracy if accuracy.failures]


def outputs_of(row: RowCalculus) -> dict[str, Output]:
    """What the joint kernel returns, by name."""
    scores = ["z", *(link.parameter.name for link in row.model.links)]

    def name(output: Output) -> str:
        parts = dict.fromkeys(scores[score] for score in output)
        kind = ("slope", "curvature")[len(output) - 1]
        return "_".join([kind, *parts]) if any(output) else NAMES[len(output)]

    return {name(output): output for output in all_outputs(len(scores))}


def stable_kernels(row: RowCalculus) -> Kernels:
    derived = [row.scope.written_out(value) for value in (row.loss, row.gradient, row.hessian)]
    search: Stabilizer | Likelihood
    if is_likelihood(row):
        search = Likelihood(row)
        stable = {name: search.stable(output) for name, output in outputs_of(row).items()}
    else:
        search, stable = _in_one_score(row, derived)
    for order, name in enumerate(NAMES[1:], 1):
        is_lost = partial(search.is_lost, stable[name])
        stable[name] = with_limits(stable[name], derived[order], row.shape, is_lost)
    stable["loss"] = infinite_outside(stable["loss"], row.symbols.z, row.scope)
    hypothesis = with_plain_logs(_finite_hypothesis(row))
    shortcuts = {}
    if isinstance(search, Likelihood):
        shortcuts = {name: search.shortcut(stable[name], o) for name, o in outputs_of(row).items()}
    return Kernels(dict(zip(NAMES, derived, strict=True)), stable, shortcuts, hypothesis, search)


def _in_one_score(row: RowCalculus, derived: list[Expr]) -> tuple[Stabilizer, dict[str, Expr]]:
    # Measuring costs a visit to each node at each probe, so a huge formula gets fewer probes.
    budget = max(60, min(1_200, 60_000 // len(nodes(*derived))))
    attempts = MAX_ATTEMPTS if sum(map(size, derived)) <= 3_000 else 4
    stabilizer = Stabilizer(row, Reference(row, probes_for(row, budget)), attempts)
    loss, z, stable = row.model.row_loss, row.symbols.z, {}
    for order, name in enumerate(NAMES):
        complete = with_zero_logs(derived[order], order, loss, z, row.anywhere)
        stable[name] = stabilizer.kernel(complete, order)
    return stabilizer, stable


def _finite_hypothesis(row: RowCalculus) -> Expr:
    """h as typed or, if that overflows on the way, in a form for each side of zero."""
    typed, z = row.model.hypothesis, row.symbols.z
    defaults = {symbol_of(p): p.default for p in row.model.loss_parameters}
    scores = np.array([-750.0, -40.0, 40.0, 750.0])
    truth = np.array([value_at(typed, {**defaults, z: score}) for score in scores])

    def is_right(form: Expr) -> bool:
        code = build({"h": with_plain_logs(form)}, {z: "z"})
        values = code.run({"z": scores, **{k.name: np.float64(v) for k, v in defaults.items()}})
        return bool(np.allclose(values, truth, rtol=1e-10, atol=1e-300, equal_nan=True))

    def tailored() -> Expr:
        sides = (Tailor({**defaults, z: far}, z, True, False)(typed) for far in (29.0, -29.0))
        return fn.Branch(z, 1, *sides)

    if np.isnan(truth).any() or branches.is_branched(typed, z) or is_right(typed):
        return typed
    try:
        form = tailored()
    except OutOfReach, Undefined:
        return typed
    return form if is_right(form) else typed
