"""What the templates of a model with one score a class are filled with."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from symreg.codegen import interface, layout
from symreg.codegen.context import Function, Statements, Writer
from symreg.codegen.docstrings import docstring, formula_lines
from symreg.codegen.header import fact_lines, header_of, measured, notation_header
from symreg.codegen.parameters import Signature
from symreg.codegen.textbook import Textbook
from symreg.errors import InputError
from symreg.numerics.classes.kernels import ClassKernels
from symreg.numerics.kernels import NAMES
from symreg.numerics.program import Program
from symreg.steps.classes.derivation import ClassExposition
from symreg.steps.classes.row_steps import curvature_step
from symreg.steps.terms import Equation, Name, equation

ALLOWANCE = "Σₖ |zₖ ∂f/∂zₖ|"
_LAYOUT = [
    "θ and z have a column for each class.",
    "In formulas y is one-hot, and in code it is the number of each row's class, from 0.",
]
_TERMS = [
    "The losses, the slopes and the curvature, with the classes first and the rows last.",
]
_CAREFUL = "With every digit of a slope that vanishes where scores tie at 0. No fit needs those."
_CURVATURE = [
    "∂²ℓ/∂zⱼ∂zₖ = δⱼₖ diagonalⱼ + Σ factor leftⱼ rightₖ, over the products (factor, left, right)"
]


def context(exposition: ClassExposition, kernels: ClassKernels, target: str) -> dict[str, Any]:
    if target != "numpy":
        raise InputError(
            f"the {target} target takes one score a row, and this model has one for each class. "
            "Use the numpy target."
        )
    calculus, lifted = exposition.calculus, exposition.lifted
    model, definitions = calculus.model, list(exposition.definitions)
    writer = Writer(model)
    loss = Signature.of(model.loss_parameters, model.row_loss)
    loss_facts = {
        "names": loss.passed and 'FACTS["loss_parameters"]',
        "is_shift_invariant": calculus.is_shift_invariant,
        "is_likelihood": calculus.is_likelihood,
        "has_kinks": kernels.is_branched and not calculus.is_smooth,
    }
    facts = {
        "domain": layout.string(domain_text(exposition)),
        "likelihood": '"exact"' if calculus.is_likelihood else '"none"',
        "probability": calculus.is_probability,
        "quadratic": False,
        "shift_invariant": calculus.is_shift_invariant,
        "smooth": calculus.is_smooth,
        "steep": False,
    }
    convexity = interface.Convexity(calculus.is_convex, calculus.is_convex_at_defaults)
    shared = interface.context(writer, calculus.penalty, convexity, lifted.update_equations, facts)
    blocks = [
        [*definitions, exposition.slope_equation],
        [lifted.objective_equation, lifted.gradient_equation],
    ]
    has_kinks = bool(shared["penalty"] and shared["penalty"].kinks)
    title = f"Solver for {model.title}."
    return shared | {
        "family": "classes",
        "header": header_of(title, model, blocks, measured(kernels, ALLOWANCE)),
        "objective": fact_lines([*definitions, lifted.objective_equation]),
        "kernels": _functions(exposition, kernels, writer),
        "helpers": writer.helpers,
        "loss": loss,
        "row_loss": "_careful_loss" if kernels.careful_terms else "_loss",
        "loss_facts": interface.settings(loss_facts),
        "solver": "ProximalClassNewton" if has_kinks else "smooth_solver",
    }


def domain_text(exposition: ClassExposition) -> str:
    is_restricted = exposition.calculus.is_restricted
    return "wherever its formula has a value" if is_restricted else "every z"


def _functions(
    exposition: ClassExposition, kernels: ClassKernels, writer: Writer
) -> list[Function]:
    hypothesis, loss, *_ = map(formula_lines, exposition.definitions)
    terms = docstring(_TERMS, [*loss, *formula_lines(exposition.slope_equation), *_CURVATURE])
    labelled, scores = ("z: Array", "y: Any"), ("z: Array",)
    parts = [
        ("_row_terms", terms, kernels.terms, labelled),
        ("_careful_terms", _CAREFUL, kernels.careful_terms, labelled),
        ("_row_hessian", "∂²ℓ/∂zⱼ∂zₖ, as K x K x m.", kernels.hessian, labelled),
        ("_hypothesis", docstring(hypothesis), kernels.hypothesis, scores),
        ("_log_hypothesis", "log h, even where h underflows.", kernels.log_hypothesis, scores),
    ]
    return [
        Function(name, summary, "Any", writer.keep(code), arrays)
        for name, summary, code, arrays in parts
        if code
    ]


class ClassTextbook(Textbook):
    def __init__(self, exposition: ClassExposition, kernels: ClassKernels) -> None:
        super().__init__(exposition, Writer(exposition.calculus.model))
        self.kernels = kernels

    def loss_context(self) -> dict[str, Any]:
        exposition, kernels = self.exposition, self.kernels
        curvature = curvature_step(exposition.calculus.row, exposition.notation, True)
        lines = exposition.definitions[1], exposition.slope_equation, curvature.equations[0]
        bodies = (self._rows_first(kernels.program(name), "[_which]") for name in NAMES)
        return {
            "header": notation_header(exposition, kernels, _LAYOUT),
            "hypothesis": self._rows_first(kernels.hypothesis),
            "kernels": [
                Function(f"row_{name}", docstring(formula_lines(line)), "Array", body)
                for name, line, body in zip(NAMES, lines, bodies, strict=True)
            ],
        }

    def equations(self) -> dict[str, Sequence[Equation]]:
        lifted, definitions = self.exposition.lifted, self.exposition.definitions
        *named, gradient = lifted.matrix_gradient_step().equations[1:]
        weights = equation(Name("Wⱼₖ"), Name("diag(∂²ℓ/∂zⱼ∂zₖ)"))
        hessian, *penalty = lifted.hessian_step(self.exposition.calculus.is_smooth).equations
        return {
            "predict": definitions[:1],
            "objective": [lifted.objective_equation, *lifted.named_penalty(0)],
            "gradient": [gradient, *named, *lifted.named_penalty(1)],
            "hessian": [hessian, weights, *penalty],
        }

    def _rows_first(self, code: Program, index: str = "") -> Statements:
        *body, last = code.statements
        result = last.removeprefix("return ")
        if isinstance(ast.parse(result, mode="eval").body, ast.BinOp):
            result = f"({result})"
        return self._body(replace(code, statements=(*body, f"return {result}.T{index}")))
