"""Fills the templates of each target."""

import json
from functools import cache
from typing import Any

import jinja2

from symreg.calculus.derivation import Calculus
from symreg.codegen import boosting, layout
from symreg.codegen.context import Writer, keyword, wrong_labels
from symreg.codegen.header import header, objective_lines, update_rule
from symreg.codegen.plan import Plan
from symreg.model import functions as fn
from symreg.numerics.kernels import Kernels

_DESCENT_ARGUMENTS = ("alpha", "iterations")


@cache
def environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symreg.templates", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # each template is rendered about once, so optimizing it costs more
    )
    environment.globals.update(define=layout.define, call=layout.call)
    return environment


def module_source(calculus: Calculus, kernels: Kernels, target: str) -> str:
    writer, labels = Writer(calculus, kernels), calculus.model.labels
    if target == "numpy":
        template, context = "numpy.py.jinja", _solver_context(calculus, writer)
    else:
        template, context = "boosting.py.jinja", boosting.context(calculus, writer, target)
    return (
        environment()
        .get_template(template)
        .render(
            **context,
            labels={"wrong": wrong_labels(labels), "wanted": labels.wanted},
            helpers=writer.helpers,
            needs_scipy=writer.needs_scipy,
        )
    )


def _solver_context(calculus: Calculus, writer: Writer) -> dict[str, Any]:
    model, row, penalty, plan = calculus.model, calculus.row, calculus.penalty, Plan.of(calculus)
    loss, code = writer.loss(), penalty and writer.penalty(penalty)
    lam = ["lam"] if penalty else []
    parameters = list(dict.fromkeys(model.loss_parameters + model.penalty_parameters))
    names = [p.name for p in parameters]
    # gradient_descent has arguments of its own that a parameter, such as focal's alpha, may share.
    in_descent = [f"loss_{name}" if name in _DESCENT_ARGUMENTS else name for name in names]
    verdicts = [part.convexity for part in (calculus.row, penalty) if part]
    convex = str(all(verdict.verdict == "proved" for verdict in verdicts))
    if convex == "True" and not all(verdict.always for verdict in verdicts):
        convex = f"[{', '.join(names)}] == {[p.default for p in parameters]}"
    return {
        "header": header(calculus, writer.kernels, "Solver"),
        "solver": plan,
        "objective": objective_lines(calculus),
        "facts": {
            "likelihood": f'"{row.likelihood}"',
            "loss_parameters": json.dumps([p.name for p in model.loss_parameters]),
            "penalized": penalty is not None,
            "probability": row.scope.plain_sign(fn.h * (1 - fn.h)) > 0,
            "quadratic": row.is_quadratic,
            "smooth": not row.kinks,
        },
        "loss": loss,
        "penalty": code,
        "convex": convex,
        "keywords": [f"{name}: float" for name in lam] + [keyword(p) for p in parameters],
        "all_names": lam + names,
        "all_arguments": [f"{name}: float" for name in lam + names],
        "descent": {
            "keywords": list(map(keyword, parameters, in_descent)),
            "names": lam + in_descent,
            "rule": update_rule(calculus, proximal=bool(code and code.has_kinks)),
        },
    }
