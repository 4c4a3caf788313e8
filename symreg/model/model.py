"""A Model: the formulas of a Spec as SymPy expressions, with the symbols that they are in."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from symreg.errors import InputError, suggestion
from symreg.model.classes import CLASS_CALLS, ClassSum, K, is_entrywise
from symreg.model.conditions import Restriction
from symreg.model.formula import Parsed, parse
from symreg.model.links import Link
from symreg.model.parameter import Parameter
from symreg.model.ranges import LABELS, Labels
from symreg.model.spec import Spec
from symreg.model.symbols import Column, RowSymbols, Variable, lam, m, symbol_of, symbols_in, theta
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
    density: Expr | None  # if the loss is minus its log
    constant: Expr | None  # in y: what the loss leaves out of -log P(y)

    @classmethod
    def from_spec(cls, spec: Spec) -> Model:
        parameters = symbols_of(spec)
        columns = (Column("y"), *(p for p in parameters.values() if isinstance(p, Column)))
        symbols = RowSymbols((Variable("z"),), columns, Variable("h"), Variable("_r"))
        scores = {score.name: score for score in symbols.scores}
        is_vector = spec.labels == "classes"
        constants, calls = ({**parameters, "K": K}, CLASS_CALLS) if is_vector else (parameters, {})
        hypothesis = parse(spec.hypothesis, {**scores, **constants}, "hypothesis", calls)
        names = {name.name: name for name in (symbols.y, *symbols.scores, symbols.h)}
        role = "density" if spec.density else "loss"
        calls = CLASS_CALLS if spec.labels == "ordered" else calls
        typed = parse(spec.density or spec.loss, {**names, **constants}, role, calls)
        penalty = None if spec.penalty is None else _parse_penalty(spec, parameters)
        if not hypothesis.value.has(symbols.z):
            raise InputError("the hypothesis does not depend on z.")
        if is_vector:
            _check_shapes(hypothesis.value, typed.value, role)
        if spec.labels == "ordered":
            _check_likelihood(typed.value, symbols, role)
        inherited = hypothesis.restrictions if typed.value.has(symbols.h) else ()
        given = {p.name: symbol_of(p) for p in spec.parameters if not p.is_free} | {"y": symbols.y}
        model = cls(
            spec,
            symbols,
            hypothesis.value,
            -sp.log(typed.value, evaluate=False) if spec.density else typed.value,
            penalty and penalty.value,
            inherited + typed.restrictions,
            penalty.restrictions if penalty else (),
            typed.value if spec.density else None,
            parse(spec.constant, given, "constant").value if spec.constant else None,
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
        """Of every mode, in the order that kernels take them."""
        formulas = (self.loss, self.hypothesis, self.constant)
        return self.parameters_in(*(formula for formula in formulas if formula is not None))

    @cached_property
    def links(self) -> tuple[Link, ...]:
        """One for each score after z."""
        return tuple(Link.of(p) for p in self.loss_parameters if p.is_free)

    @cached_property
    def penalty_parameters(self) -> tuple[Parameter, ...]:
        return () if self.penalty is None else self.parameters_in(self.penalty)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The loss's, and then any that only the penalty has."""
        return tuple(dict.fromkeys(self.loss_parameters + self.penalty_parameters))

    def parameters_in(self, *formulas: Expr) -> tuple[Parameter, ...]:
        names = frozenset().union(*map(symbols_in, formulas))
        return tuple(p for p in self.spec.parameters if symbol_of(p) in names)


def symbols_of(spec: Spec) -> dict[str, Symbol]:
    return {parameter.name: symbol_of(parameter) for parameter in spec.parameters}


def _check_shapes(hypothesis: Expr, loss: Expr, role: str) -> None:
    if not is_entrywise(hypothesis):
        raise InputError("the hypothesis must have one entry a class, as softmax(z) has.")
    if is_entrywise(loss):
        raise InputError(
            f"the {role} must be one number a row, but it has an entry for each class. Put z, h "
            "and y inside sum(...), as in -sum(y*log(h))."
        )


def _check_likelihood(typed: Expr, symbols: RowSymbols, role: str) -> None:
    """Ordered classes have one loss. It may be spelled for the row's class, or for all of them."""
    y, h = symbols.y, symbols.h
    densities = (h, h**y, ClassSum(y * h))
    losses = (*(-sp.log(each) for each in densities), -y * sp.log(h))
    losses += (-ClassSum(y * sp.log(h)), ClassSum(-y * sp.log(h)))
    if typed not in (densities if role == "density" else losses):
        raise InputError(
            f"ordered classes are fitted by their likelihood, -sum(y*log(h)), and take no other "
            f"{role}. Leave it out, and choose the distribution function with the hypothesis."
        )


def _parse_penalty(spec: Spec, parameters: dict[str, Symbol]) -> Parsed:
    names = {"theta": theta, "lam": lam, "m": m, **parameters}
    penalty = parse(spec.penalty or "", names, "penalty")
    if not penalty.value.has(theta) or not penalty.value.has(lam):
        raise InputError("a penalty must depend on both theta and its strength, lam.")
    for p in spec.parameters:
        if p.mode != "fixed" and penalty.value.has(symbol_of(p)):
            raise InputError(
                f"the penalty uses {p.name}, so that must be fixed: give it a value. To choose "
                "among values, cross-validate."
            )
    return penalty
