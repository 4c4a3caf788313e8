"""The stages in order. Each runs once a process for the same model."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from symreg.calculus.calculus import Calculus
from symreg.calculus.ordered.calculus import OrderedCalculus, two_classes
from symreg.model.model import Model
from symreg.model.spec import Spec
from symreg.steps.derivation import Exposition
from symreg.steps.ordered.derivation import OrderedExposition

if TYPE_CHECKING:
    from symreg.numerics.kernels import Kernels


@lru_cache(maxsize=256)
def calculus_of(spec: Spec) -> Calculus:
    return Calculus.of(Model.from_spec(spec))


@lru_cache(maxsize=256)
def exposition_of(spec: Spec) -> Any:
    if spec.labels == "ordered":
        return OrderedExposition(OrderedCalculus.of(Model.from_spec(spec)))
    return Exposition(calculus_of(spec))


def kernels_of(spec: Spec) -> Kernels:
    """A loss's kernels serve it under every penalty."""
    if spec.labels == "ordered":  # its kernels are those of the two tails
        spec = two_classes(exposition_of(spec).calculus.model.spec)
    parameters = calculus_of(spec).model.loss_parameters
    return _kernels_of(replace(spec, penalty=None, penalty_name="", parameters=parameters))


@lru_cache(maxsize=256)
def _kernels_of(spec: Spec) -> Kernels:
    from symreg.numerics.kernels import stable_kernels  # `derive` has no need of NumPy

    return stable_kernels(calculus_of(spec).row)


@lru_cache(maxsize=256)
def source_of(spec: Spec, target: str) -> str:
    from symreg.codegen.module import module_source

    return module_source(exposition_of(spec), kernels_of(spec), target)
