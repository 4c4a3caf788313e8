"""A Model: the formulas of a Spec as SymPy expressions, with the domain of each symbol."""

from dataclasses import dataclass
from functools import cached_property

from sympy import Expr, Symbol

from symreg.errors import InputError, suggestion
from symreg.model import functions as fn
from symreg.model.domains import LABELS, Labels
from symreg.model.formula import parse
from symreg.model.spec import Parameter, Spec


@dataclass(frozen=True)
class Model:
    spec: Spec
    hypothesis: Expr  # in z
    loss: Expr  # in y, z and h
    penalty: Expr | None  # in theta, lam and m

    @classmethod
    def from_spec(cls, spec: Spec) -> "Model":
        parameters = symbols_of(spec)
        hypothesis = parse(spec.hypothesis, {"z": fn.z, **parameters}, "hypothesis")
        loss = parse(spec.loss, {"y": fn.y, "z": fn.z, "h": fn.h, **parameters}, "loss")
        penalty = None
        if spec.penalty is not None:
            names = {"theta": fn.theta, "lam": fn.lam, "m": fn.m, **parameters}
            penalty = parse(spec.penalty, names, "penalty")
            if not penalty.has(fn.theta) or not penalty.has(fn.lam):
                raise InputError("a penalty must depend on both theta and its strength, lam.")
        if not hypothesis.has(fn.z):
            raise InputError("the hypothesis does not depend on z.")
        model = cls(spec, hypothesis, loss, penalty)
        used = {p.name for p in model.loss_parameters + model.penalty_parameters}
        for name in parameters:
            if name not in used:
                raise InputError(f"no formula uses the parameter {name!r}.{suggestion(name, used)}")
        return model

    @property
    def labels(self) -> Labels:
        return LABELS[self.spec.labels]

    @property
    def title(self) -> str:
        name = " ".join(self.spec.name.split())
        added = self.spec.penalty_name
        return f"{name}, with the {added} penalty" if added else name

    @cached_property
    def row_loss(self) -> Expr:
        """The loss with the hypothesis written out: a function of y and z."""
        return fn.substitute(self.loss, {fn.h: self.hypothesis})

    @cached_property
    def loss_parameters(self) -> tuple[Parameter, ...]:
        return self._parameters_in(self.loss.free_symbols | self.hypothesis.free_symbols)

    @cached_property
    def penalty_parameters(self) -> tuple[Parameter, ...]:
        return () if self.penalty is None else self._parameters_in(self.penalty.free_symbols)

    def _parameters_in(self, symbols: set[Symbol]) -> tuple[Parameter, ...]:
        return tuple(p for p in self.spec.parameters if fn.symbol(p.name) in symbols)


def symbols_of(spec: Spec) -> dict[str, Symbol]:
    return {parameter.name: fn.symbol(parameter.name) for parameter in spec.parameters}
