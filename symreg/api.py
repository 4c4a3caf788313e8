"""The Python interface. Each function takes the same choices as the command line."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from symreg import loading
from symreg.errors import InputError, one_of
from symreg.loading import AccuracyWarning
from symreg.model.choices import FORMATS, TARGETS
from symreg.model.spec import Spec, resolve

if TYPE_CHECKING:
    from symreg.published import Results
    from symreg.steps.document import Document, Step

__all__ = ["AccuracyWarning", "Derivation", "Verdict", "derive", "generate", "solver"]

ModelName = str | os.PathLike[str] | None


class Choices(TypedDict, total=False):
    loss: str | None
    density: str | None
    hypothesis: str | None
    labels: str | None
    penalty: str | None
    params: Mapping[str, float] | None
    ranges: Mapping[str, str] | None
    estimate: Sequence[str] | None
    vary: Sequence[str] | None
    columns: Sequence[str] | None


def derive(model: ModelName = None, **choices: Unpack[Choices]) -> Derivation:
    """Derive a model, and verify each step.

    `model` is a catalog name or the path of a model file. Without one, give the formula `loss` or
    `density`, and perhaps `hypothesis` and `labels`. `penalty` is a name or a formula. `params`
    maps each parameter to its value, and `ranges` to an interval such as "(0, inf)". `estimate`,
    `vary` and `columns` list the parameters that have those modes.
    """
    return derivation_of(resolve(model, **choices))


def generate(model: ModelName = None, *, target: str = "numpy", **choices: Unpack[Choices]) -> str:
    """Return the source of a standalone module: a solver, textbook code, or a boosting loss."""
    return loading.source(resolve(model, **choices), one_of("target", target, TARGETS))


def solver(
    model: ModelName = None, *, target: str = "numpy", **choices: Unpack[Choices]
) -> ModuleType:
    """Return the module that `generate` writes, loaded."""
    return loading.load(resolve(model, **choices), one_of("target", target, TARGETS))


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `symreg check` says. It is true if the formula is right, and prints as its text."""

    right: bool
    status: str  # proved, checked, unknown or refuted
    text: str

    def __bool__(self) -> bool:
        return self.right

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Derivation:
    """A model's verified steps. It typesets itself in a notebook, and prints as text.

    Its expressions use SymPy's own functions, and real symbols named as in formulas. With classes,
    z and y are real `IndexedBase`s, and each `Sum` runs from 0 to K - 1. The hypothesis and the
    gradient are then entry j, and the Hessian entry (j, k), for integer symbols j, k and K.
    """

    spec: Spec
    _calculus: Any
    _document: Document

    @property
    def steps(self) -> tuple[Step, ...]:
        """Each has a `title`, and a `status` of definition, proved, checked or unknown."""
        return self._document.steps

    @cached_property
    def _results(self) -> Results:
        from symreg.published import results_of

        return results_of(self._calculus)

    @property
    def hypothesis(self) -> Any:
        """h, in z."""
        return self._results.hypothesis

    @property
    def loss(self) -> Any:
        """One row's loss, in z and y; for ordered classes, in z and cuts `lower` and `upper`."""
        return self._results.loss

    @property
    def gradient(self) -> Any:
        """Its derivative in z."""
        return self._results.slopes["z"]

    @property
    def hessian(self) -> Any:
        """Its second derivative in z."""
        return self._results.curvatures["z", "z"]

    @property
    def scores(self) -> dict[str, Any]:
        """z, and under each estimated or varied parameter's name its score, such as log(sigma)."""
        return dict(self._results.scores)

    @property
    def slopes(self) -> dict[str, Any]:
        """The loss's derivative in each of the `scores`, under the same name."""
        return dict(self._results.slopes)

    @property
    def curvatures(self) -> dict[tuple[str, str], Any]:
        """Its second derivative in each pair of the `scores`, in either order."""
        return dict(self._results.curvatures)

    @property
    def penalty(self) -> Any:
        """One coefficient's penalty, in theta, lam and m; None if there is none."""
        from symreg.model.trees import standard

        penalty = self._calculus.model.penalty
        return None if penalty is None else standard(penalty)

    def check_gradient(self, formula: str, wrt: str = "z") -> Verdict:
        """Judge a slope worked out by hand: in z, in a parameter, or in a score like "log(k)"."""
        return verdict_on(self.spec, formula, 1, wrt)

    def check_hessian(self, formula: str, wrt: str = "z") -> Verdict:
        """Judge a second derivative. For a mixed one, `wrt` has two names, as in "z,log(k)"."""
        return verdict_on(self.spec, formula, 2, wrt)

    def render(self, format: str = "text", color: bool = False) -> str:
        """The derivation as text, latex, markdown, html or json."""
        if one_of("format", format, FORMATS) == "html":
            from symreg.pages.standalone import standalone_page

            return standalone_page(self.spec)
        from symreg.render import render

        return render(self._document, format, color)

    def __repr__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("markdown")


def verdict_on(spec: Spec, formula: str, order: int, wrt: str) -> Verdict:
    from symreg.check import verdict
    from symreg.check.classes import verdict as over_classes
    from symreg.pipeline import exposition_of
    from symreg.render.text import TEXT
    from symreg.steps.classes.derivation import ClassExposition
    from symreg.steps.ordered.derivation import OrderedExposition

    exposition = exposition_of(spec)
    if isinstance(exposition, OrderedExposition):
        raise InputError(
            "a derivative cannot be checked with ordered classes, whose loss depends on the cuts "
            "as well as on z. Compare yours with the derivation."
        )
    if isinstance(exposition, ClassExposition):
        found = over_classes.check(exposition, formula, order, wrt)
    else:
        found = verdict.check(exposition, formula, order, wrt)
    return Verdict(found.right, str(found.status), "\n  ".join(map(TEXT.words, found.lines)))


@cache
def derivation_of(spec: Spec) -> Derivation:
    from symreg.pipeline import exposition_of

    exposition = exposition_of(spec)
    return Derivation(spec, exposition.calculus, exposition.document)
