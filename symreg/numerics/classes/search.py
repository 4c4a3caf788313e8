"""Measures a class loss's everyday kernel, and finds others for the rows where it fails."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from symreg.calculus.scopes import scope_of
from symreg.model import functions as fn
from symreg.model.classes import ClassSum
from symreg.model.model import Model
from symreg.numerics.classes.printing import Mending, printed
from symreg.numerics.classes.programs import Programs
from symreg.numerics.classes.rare import TailoredView, TiedView, TopView
from symreg.numerics.classes.reference import ClassReference
from symreg.numerics.classes.scalars import Scalars
from symreg.numerics.classes.shares import Derivatives, log_share
from symreg.numerics.classes.views import TrueView, View, field
from symreg.numerics.kernels import NAMES
from symreg.numerics.primitives import AllOf, AnyOf, Holds
from symreg.numerics.program import Program
from symreg.numerics.reference import Array
from symreg.numerics.stabilize import SAFE, badness

_TINY, _SMALL = sp.Rational(1, 10**30), sp.Rational(1, 100)
_SUMMARIES = {
    "right": "For rows whose true class dominates. The rest is shared out among the others, as w.",
    "wrong": "For rows that a wrong class leads. The rest is shared out among the others, as w.",
    "tied": "For rows that tie near 0. Each exponential is a whole number and a small part.",
}


class Search:
    """A kind of kernel is the loss, the gradient or the hessian; or the first two, as "terms"."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.derived = Derivatives.of(model.row_loss, model.hypothesis, scope_of(model))
        self.reference, self.scalars = ClassReference(model), Scalars(model)
        self.names = [p.name for p in model.loss_parameters]
        shares = self.derived.shares
        self.letter = "h" if shares.written(model.hypothesis) == sp.exp(log_share) else "p"
        view = TrueView(shares, self.scalars, self.letter)
        total = 0 if self.derived.is_in_shares_alone else view.at(ClassSum(self.derived.slope))
        self.is_shift_invariant = total == 0
        self.everyday = self._programs(view)

    def _programs(self, view: View) -> Programs:
        return Programs(self.derived, view, self.is_shift_invariant)

    def _callable(self, code: Program) -> Callable[..., Any]:
        return lambda *given: code.run(dict(zip(["z", "y", *self.names], given, strict=True)))

    def errors(self, code: Program, kind: str) -> dict[str, Array]:
        kernel = self._callable(code)
        if kind != "terms":
            return {kind: self.reference.errors(kind, kernel)}
        return {
            name: self.reference.errors(name, lambda *given, i=i: kernel(*given)[i])
            for i, name in enumerate(NAMES[:2])
        }

    def _worst(self, programs: Programs, kind: str) -> tuple[Program, Array]:
        code = programs.kernel(kind)
        return code, np.max(list(self.errors(code, kind).values()), axis=0)

    def mendings(self, kind: str) -> list[Mending]:
        """For each regime, the narrowest test that leaves as few errors as any."""
        if self.derived.shares.exponent is None:
            return []
        _, errors = self._worst(self.everyday, kind)
        if kind == "terms":
            errors[self._loses_curvature()] = np.inf
        found = []
        for regime, tests in self._tests().items():
            marks = [self._marks(test) for test in tests]
            # A tie's kernel is long, so it is made only for a miss, and not for a near miss.
            if not (errors[marks[-1]] > (1 if regime == "tied" else SAFE)).any():
                continue
            code, complete = self._complete(regime, kind, marks[1])
            options = [errors, *(np.where(mark, complete, errors) for mark in marks)]
            if best := min(range(len(options)), key=lambda i: badness(options[i])):
                errors, name = options[best], f"_{kind}_if_{regime}"
                found.append(Mending(name, regime, _SUMMARIES[regime], tests[best - 1], code))
        return found

    def _complete(self, regime: str, kind: str, far: Any) -> tuple[Program, Array]:
        """The regime's kernel and its errors. `far` marks the probes that are deep within it."""
        given = self.derived.shares, self.scalars
        if regime == "tied":
            return self._worst(self._programs(TiedView(*given)), kind)
        found = self._worst(self._programs(TopView(*given, regime == "right")), kind)
        if (errors := np.where(far, found[1], 0)).max() <= 1:
            return found
        view = TailoredView(*given, regime == "right", self.reference.points[np.argmax(errors)])
        other = self._worst(self._programs(view), kind)
        return min(found, other, key=lambda each: badness(each[1][far]))

    def _tests(self) -> Mapping[str, Sequence[Expr]]:
        """For each kind of rare row, from the narrowest to the widest."""
        own, others = self.everyday.view.pairs[0]

        def below(value: Expr, limit: Expr, inclusive: int = 0) -> Expr:
            return Holds(limit - value, inclusive, 1)

        is_behind, is_lost = below(own, sp.S.Half, 1), below(own, _TINY)
        is_dominated = AllOf(is_behind, below(field("log_excess"), _SMALL))
        is_shared = Holds(field("log_excess") - sp.S.Half, 0, 1)
        peak = fn.Magnitude(field("peak"))
        return {
            "right": [below(others, limit) for limit in (_TINY, _SMALL, sp.S.Half)],
            "wrong": [is_lost, AnyOf(is_lost, is_dominated), is_behind],
            "tied": [AllOf(below(peak, limit), is_shared) for limit in (_SMALL, 10 * _SMALL)],
        }

    def _marks(self, test: Expr) -> Any:
        return self.reference.run(self._callable(printed({"test": test}, self.everyday.view))) > 0

    def _loses_curvature(self) -> Any:
        kernel = self._callable(self.everyday.solver_terms())

        def total(*given: Any) -> Any:
            _, _, diagonal, products = kernel(*given)
            with np.errstate(all="ignore"):
                return (diagonal + sum(sum(product) for product in products)).sum(axis=0)

        return ~np.isfinite(self.reference.run(total)) & self.reference.has_loss
