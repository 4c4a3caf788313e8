"""A Model: the formulas of a Spec as SymPy expressions, with the symbols that they are in."""

from dataclasses import dataclass
from functools import cached_property

from sympy import Expr, Symbol

from symreg.errors import InputError, suggestion
from symreg.model.conditions import Restriction
from symreg.model.formula import Parsed, parse
from symreg.model.functions import FUNCTION_NAMES
from symreg.model.ranges import LABELS, Labels
from symreg.model.spec import Parameter, Spec
from symreg.model.symbols import Column, RowSymbols, Variable, constant, lam, m, symbols_in, theta
from symreg.model.trees import substitute


@dataclass(frozen=True)
class Model:
    spec: Spec
    symbols: RowSymbols
    hypothesis: Expr  # in z
    loss: Expr  # in y, z and h
    penalty: Expr | None  # in theta, lam and m
    # What the formulas need in order to have a value, as they were typed.
    loss_restrictions: tuple[Restriction, ...]
    penalty_restrictions: tuple[Restriction, ...]

    @classmethod
    def from_spec(cls, spec: Spec) -> "Model":
        symbols = RowSymbols((Variable("z"),), (Column("y"),), Variable("h"), Variable("_r"))
        parameters = symbols_of(spec)
        scores = {score.name: score for score in symbols.scores}
        hypothesis = parse(spec.hypothesis, {**scores, **parameters}, "hypothesis")
        names = {name.name: name for name in (*symbols.columns, *symbols.scores, symbols.h)}
        loss = parse(spec.loss, {**names, **parameters}, "loss")
        penalty = None if spec.penalty is None else _parse_penalty(spec.penalty, parameters)
        if not hypothesis.value.has(symbols.z):
            raise InputError("the hypothesis does not depend on z.")
        inherited = hypothesis.restrictions if loss.value.has(symbols.h) else ()
        model = cls(
            spec,
            symbols,
            hypothesis.value,
            loss.value,
            penalty and penalty.value,
            inherited + loss.restrictions,
            penalty.restrictions if penalty else (),
        )
        used = {p.name for p in model.parameters}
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
        return substitute(self.loss, {self.symbols.h: self.hypothesis})

    @cached_property
    def loss_parameters(self) -> tuple[Parameter, ...]:
        return self.parameters_in(self.loss, self.hypothesis)

    @cached_property
    def penalty_parameters(self) -> tuple[Parameter, ...]:
        return () if self.penalty is None else self.parameters_in(self.penalty)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The loss's, and then any that only the penalty has."""
        return tuple(dict.fromkeys(self.loss_parameters + self.penalty_parameters))

    def parameters_in(self, *formulas: Expr) -> tuple[Parameter, ...]:
        names = frozenset().union(*map(symbols_in, formulas))
        return tuple(p for p in self.spec.parameters if constant(p.name) in names)


def symbols_of(spec: Spec) -> dict[str, Symbol]:
    for parameter in spec.parameters:
        if parameter.name in FUNCTION_NAMES:
            raise InputError(f"{parameter.name!r} cannot name a parameter: it is a function.")
    return {parameter.name: constant(parameter.name) for parameter in spec.parameters}


def _parse_penalty(text: str, parameters: dict[str, Symbol]) -> Parsed:
    penalty = parse(text, {"theta": theta, "lam": lam, "m": m, **parameters}, "penalty")
    if not penalty.value.has(theta) or not penalty.value.has(lam):
        raise InputError("a penalty must depend on both theta and its strength, lam.")
    return penalty
