"""Class kernels: stable code for a loss over classes, with its measured errors."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symreg.model import functions as fn
from symreg.model.model import Model
from symreg.numerics.classes.printing import Mending, mended
from symreg.numerics.classes.programs import prediction
from symreg.numerics.classes.search import Search
from symreg.numerics.kernels import NAMES, Accuracy
from symreg.numerics.program import Program


@dataclass(frozen=True, eq=False)
class ClassKernels:
    """Each takes z as K x m, and y as the number of each row's class."""

    _search: Search

    @cached_property
    def terms(self) -> Program:
        """The losses, the slopes, and the curvature as a diagonal and some products."""
        return self._search.everyday.solver_terms([m for m in self._mendings if m.regime != "tied"])

    @cached_property
    def careful_terms(self) -> Program | None:
        """`_row_terms`, with more digits in a slope that vanishes at a tie. No fit needs them."""
        ties = [each for each in self._mendings if each.regime == "tied"]
        return mended("_row_terms", self._search.everyday.view, ties) if ties else None

    @cached_property
    def _mendings(self) -> list[Mending]:
        return self._search.mendings("terms")

    @cached_property
    def hessian(self) -> Program:
        return self.program("hessian")

    def program(self, name: str) -> Program:
        """The loss, the gradient or the Hessian, alone."""
        return self._search.everyday.kernel(name, self._search.mendings(name))

    @cached_property
    def hypothesis(self) -> Program:
        search = self._search
        return prediction(search.model.hypothesis, search.scalars, search.letter)

    @cached_property
    def log_hypothesis(self) -> Program:
        search = self._search
        return prediction(sp.log(search.model.hypothesis), search.scalars, search.letter)

    @property
    def is_branched(self) -> bool:
        """|h - y| is not, since a share is known to lie between 0 and 1."""
        loss = self._search.everyday.view.at(self._search.derived.loss)
        return bool(loss.has(fn.Branch, fn.Branching))

    @cached_property
    def accuracy(self) -> tuple[Accuracy, ...]:
        search = self._search
        terms = search.everyday.solver_terms(self._mendings)
        errors = search.errors(terms, "terms") | search.errors(self.hessian, "hessian")
        return tuple(Accuracy.of(name, errors[name], search.reference.points) for name in NAMES)

    @property
    def complaints(self) -> list[str]:
        return [accuracy.complaint() for accuracy in self.accuracy if accuracy.failures]


def class_kernels(model: Model) -> ClassKernels:
    return ClassKernels(Search(model))
