"""The stages in order. Each runs once a process for the same model."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from symreg.calculus.calculus import Calculus
from symreg.calculus.classes.calculus import ClassCalculus
from symreg.calculus.ordered.calculus import OrderedCalculus, two_classes
from symreg.model.model import Model
from symreg.model.spec import Spec
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.derivation import Exposition
from symreg.steps.ordered.derivation import OrderedExposition

if TYPE_CHECKING:
    from symreg.numerics.classes.kernels import ClassKernels
    from symreg.numerics.kernels import Kernels


@lru_cache(maxsize=256)
def calculus_of(spec: Spec) -> Calculus | ClassCalculus | OrderedCalculus:
    model = Model.from_spec(spec)
    if spec.labels == "classes":
        return ClassCalculus.of(model)
    return OrderedCalculus.of(model) if spec.labels == "ordered" else Calculus.of(model)


@lru_cache(maxsize=256)
def exposition_of(spec: Spec) -> Exposition | ClassExposition | OrderedExposition:
    match calculus := calculus_of(spec):
        case ClassCalculus():
            return ClassExposition(calculus)
        case OrderedCalculus():
            return OrderedExposition(calculus)
    return Exposition(calculus)


def kernels_of(spec: Spec) -> Kernels | ClassKernels:
    """A loss's kernels serve it under every penalty."""
    if spec.labels == "ordered":  # its kernels are those of the two tails
        spec = two_classes(calculus_of(spec).model.spec)
    parameters = calculus_of(spec).model.loss_parameters
    return _kernels_of(replace(spec, penalty=None, penalty_name="", parameters=parameters))


@lru_cache(maxsize=256)
def _kernels_of(spec: Spec) -> Kernels | ClassKernels:
    # These are imported here, since `derive` has no need of NumPy.
    calculus = calculus_of(spec)
    if not isinstance(calculus, Calculus):
        from symreg.numerics.classes.kernels import class_kernels

        return class_kernels(calculus.model)
    from symreg.numerics.kernels import stable_kernels

    return stable_kernels(calculus.row)


@lru_cache(maxsize=256)
def source_of(spec: Spec, target: str) -> str:
    from symreg.codegen.module import module_source

    return module_source(exposition_of(spec), kernels_of(spec), target)
