"""Gives the module for a model: a committed one if there is one, and otherwise a new one."""

import importlib
import warnings
from dataclasses import replace
from functools import cache
from types import ModuleType

from symreg import catalog
from symreg.model.spec import Spec, resolve
from symreg.portable import module_from


class AccuracyWarning(UserWarning):
    """A generated kernel misses the accuracy target at some of its test points."""


def source(spec: Spec, target: str) -> str:
    from symreg import pipeline  # the committed solvers have no need of SymPy

    text = pipeline.source_of(spec, target)
    for complaint in pipeline.kernels_of(spec).complaints:
        warnings.warn(complaint, AccuracyWarning, stacklevel=3)
    return text


def _essence(spec: Spec) -> Spec:
    """Without the words that a saved fit does not keep."""
    return replace(spec, usage="", penalty_name="")


@cache
def _committed() -> dict[Spec, str]:
    return {_essence(resolve(m, penalty=p)): name for name, (m, p) in catalog.DOCUMENTED.items()}


@cache
def load(spec: Spec, target: str = "numpy") -> ModuleType:
    package = {"numpy": "symreg.generated", "textbook": "symreg.generated.textbook"}.get(target)
    if package and (committed := _committed().get(_essence(spec))):
        return importlib.import_module(f"{package}.{committed}")
    return module_from(source(spec, target))
