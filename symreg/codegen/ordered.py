"""What the template for ordered classes is filled with."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import jinja2
from sympy import Expr

from symreg.calculus.derivatives import derivative
from symreg.calculus.ordered import terms
from symreg.calculus.ordered.calculus import OrderedCalculus
from symreg.calculus.shape import Shape
from symreg.codegen import layout
from symreg.codegen.context import Function, Writer
from symreg.codegen.header import _ORIGIN, Header, _lines, _text, _warnings
from symreg.codegen.inline import standalone
from symreg.codegen.parameters import keyword, names_in_descent
from symreg.codegen.plan import Plan, _grows
from symreg.codegen.solver import _export_order, _listed, _prediction
from symreg.errors import InputError
from symreg.model import functions as fn
from symreg.numerics import program
from symreg.numerics.kernels import Kernels
from symreg.numerics.stabilize import with_plain_logs
from symreg.steps.ordered.derivation import OrderedExposition
from symreg.steps.terms import Equation, Name, equation

_EXPORTS = ["FACTS", "DescentResult", "FitWarning", "Result", "fit", "gradient", "gradient_descent"]
_EXPORTS += ["OrderedDescentResult", "OrderedResult", "hessian", "objective", "predict"]
_EXPORTS += ["predict_log", "row_derivatives", "row_gradient", "row_hessian", "row_loss"]
_EXPORTS += ["row_terms"]


def source(
    environment: jinja2.Environment, exposition: OrderedExposition, kernels: Kernels, target: str
) -> str:
    if target != "numpy":
        raise InputError(
            f"the {target} target has no place for the cuts of ordered classes. Use the numpy target."
        )
    writer = Writer(exposition.calculus.binary, kernels)
    filled = environment.get_template("ordered.py.jinja")
    return standalone(filled.render(_context(exposition, writer), helpers=writer.helpers))


def _context(exposition: OrderedExposition, writer: Writer) -> dict[str, Any]:
    calculus, model = exposition.calculus, exposition.calculus.model
    penalty, plan, lam = calculus.penalty, Plan(calculus.binary), ["lam"] * bool(calculus.penalty)
    code, names = penalty and writer.penalty(penalty), lam + [p.name for p in model.parameters]
    in_descent, strength = names_in_descent(names), [f"{name}: float" for name in lam]
    shapes = [calculus.density_shape, *([penalty.shape] if penalty else [])]
    penalty_facts = {
        "places": code and code.kinks and "_penalty_kinks",
        "is_convex": penalty and penalty.shape.convexity.always,
        "is_coercive": penalty and _grows(calculus.binary),
    }
    exports = sorted(_EXPORTS + ["path", "prox"] * bool(penalty), key=_export_order)
    return {
        "header": _header(exposition, writer.kernels),
        "exports": [f'"{name}"' for name in exports],
        "objective": _lines([*_definitions(exposition), exposition.objective_equation], 0, 88),
        "facts": _facts(calculus),
        "loss": writer.loss(()),
        "link": _link_terms(calculus, writer),
        "combinations": list(_combinations(writer)),
        "prediction": _prediction(model, []),
        "plan": plan,
        "penalty": code,
        "penalty_facts": [f"{name}={value}" for name, value in penalty_facts.items() if value],
        "convex": [_convexity(calculus, shapes[:1]), _convexity(calculus, shapes)],
        "keywords": strength + [keyword(p) for p in model.parameters],
        "passed": [f"{name}={name}" for name in names],
        "descent": {
            "keywords": strength + [*map(keyword, model.parameters, in_descent[len(lam) :])],
            "passed": [f"{name}={own}" for name, own in zip(names, in_descent, strict=True)],
            "rule": _lines(list(exposition.lifted.update_equations), 0, 92),
        },
    }


def _link_terms(calculus: OrderedCalculus, writer: Writer) -> tuple[str, ...]:
    """A polynomial in g costs next to nothing, but other forms in g fail where it rounds to 1."""
    row, (g, *slopes) = calculus.binary.row, calculus.link
    z, h = row.symbols.z, row.symbols.h
    if not all(slope.is_polynomial(h) for slope in slopes):
        slopes = [first := row.tidy(derivative(g, z)), row.tidy(derivative(first, z))]
    forms = (with_plain_logs(form.xreplace({h: g})) for form in (g, *slopes))
    return writer._print(dict(zip(("value", "slope", "curvature"), forms, strict=True)), {z: "z"})


def _combinations(writer: Writer) -> Iterator[Function]:
    def function(name: str, summary: str, forms: dict[str, Expr], *inputs: Expr) -> Function:
        arrays = {each: each.name for each in inputs}
        code = program.build(forms, arrays, taken=list(arrays.values()))
        writer.programs.append(code)
        arguments = tuple(f"{each}: Array" for each in arrays.values())
        return Function(name, summary, "tuple[Array, ...]", code.statements, arguments, False)

    summary = "The loss of a class and its derivatives in both ends, from g at each."
    yield function("_from_link", summary, terms.direct_terms(), *terms.LOWER, *terms.UPPER)
    # With no odds, the far end may have overflowed.
    odds, forms = terms.ODDS, terms.tail_terms()
    guarded = {k: fn.Branch(odds, 0, form, form.subs(odds, 0)) for k, form in forms.items()}
    value = with_plain_logs(terms.odds_of_gap())
    forms = {k: with_plain_logs(form).xreplace({odds: value}) for k, form in guarded.items()}
    summary = "The same in z too, from the tail at each end and the gap between the two."
    yield function("_from_tails", summary, forms, *terms.NEAR, *terms.FAR[1:], *terms.GAP)


def _definitions(exposition: OrderedExposition) -> list[Equation]:
    n, penalty = exposition.notation, exposition.calculus.model.penalty
    named = [] if penalty is None else [equation(Name(f"{n.penalty_letter}(θ)"), n.plain(penalty))]
    return [*exposition.row.definitions, *named]


def _header(exposition: OrderedExposition, kernels: Kernels) -> Header:
    model, lifted = exposition.calculus.model, exposition.lifted
    worst = ", ".join(f"{accuracy.name} {accuracy.worst:.0e}" for accuracy in kernels.accuracy)
    prose = [
        "The classes are 0 to K − 1, and P(y ≤ k) = g(cuts[k] − z). The cuts take the place of the "
        "intercept, so theta[0] is 0 in a result.",
        f"Worst error of −log g and −log(1 − g) against mpmath, over {kernels.accuracy[0].points} "
        f"points: {worst}. Errors are relative to |f| + |z ∂f/∂z|, and up to 1e-13 counts as "
        "accurate.",
        *_warnings(kernels),
        _ORIGIN,
    ]
    paragraphs = [
        _text(model.spec.description),
        "\n".join(_lines(_definitions(exposition))),
        "\n".join(_lines([lifted.objective_equation, *lifted.gradient_equations])),
        *map(_text, prose),
    ]
    return Header(_text(f"Solver for {model.title}."), [p for p in paragraphs if p])


def _facts(calculus: OrderedCalculus) -> dict[str, Any]:
    model = calculus.model
    return {
        "domain": layout.string("every z"),
        "labels": '"ordered"',
        "likelihood": '"exact"',
        "loss_parameters": _listed([p.name for p in model.loss_parameters]),
        "modes": _listed({p.name: p.mode for p in model.loss_parameters}),
        "links": "{}",
        "predictors": _listed([p.name for p in model.loss_parameters]),
        "penalized": calculus.penalty is not None,
        "probability": True,
        "quadratic": False,
        "smooth": calculus.binary.row.shape.is_smooth,
        "steep": False,
    }


def _convexity(calculus: OrderedCalculus, shapes: Sequence[Shape]) -> str:
    verdicts = [shape.convexity for shape in shapes]
    if all(verdict.always for verdict in verdicts) or not all(v.is_proved for v in verdicts):
        return str(all(verdict.is_proved for verdict in verdicts))
    defaults = {p.name: p.default for p in calculus.model.parameters if p.mode == "fixed"}
    return f"values.items() >= {json.dumps(defaults)}.items()"
