"""What the templates of a solver with one score a class are filled with."""

from typing import Any

from symreg.codegen import interface, layout
from symreg.codegen.context import Function, Writer
from symreg.codegen.docstrings import docstring, formula_lines
from symreg.codegen.header import fact_lines, header_of, measured
from symreg.codegen.parameters import Signature
from symreg.numerics.classes.kernels import ClassKernels
from symreg.steps.classes.derivation import ClassExposition

ALLOWANCE = "Σₖ |zₖ ∂f/∂zₖ|"
_TERMS = [
    "The losses, the slopes and the curvature, with the classes first and the rows last.",
]
_CURVATURE = [
    "∂²ℓ/∂zⱼ∂zₖ = δⱼₖ diagonalⱼ + Σ factor leftⱼ rightₖ, over the products (factor, left, right)"
]


def context(exposition: ClassExposition, kernels: ClassKernels) -> dict[str, Any]:
    calculus, lifted = exposition.calculus, exposition.lifted
    model, definitions = calculus.model, list(exposition.definitions)
    writer = Writer(model)
    loss = Signature.of(model.loss_parameters, model.row_loss)
    loss_facts = {
        "names": loss.passed and 'FACTS["loss_parameters"]',
        "is_shift_invariant": calculus.is_shift_invariant,
        "is_likelihood": calculus.is_likelihood,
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
        ("_row_hessian", "∂²ℓ/∂zⱼ∂zₖ, as K x K x m.", kernels.hessian, labelled),
        ("_hypothesis", docstring(hypothesis), kernels.hypothesis, scores),
        ("_log_hypothesis", "log h, even where h underflows.", kernels.log_hypothesis, scores),
    ]
    return [
        Function(name, summary, "Any", writer.keep(code), arrays)
        for name, summary, code, arrays in parts
    ]
