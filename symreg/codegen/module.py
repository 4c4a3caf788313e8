"""Fills the templates of each target."""

import json
from functools import cache
from typing import Any

import jinja2

from symreg.codegen import boosting, layout, textbook
from symreg.codegen.context import Writer, keyword, wrong_labels
from symreg.codegen.header import domain_text, header, objective_lines, update_rule
from symreg.codegen.parameters import names_in_descent
from symreg.codegen.plan import Plan
from symreg.model.ranges import UNIT
from symreg.model.symbols import Column
from symreg.numerics.edges import score_bounds
from symreg.numerics.kernels import Kernels
from symreg.steps.derivation import Exposition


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


def module_source(exposition: Exposition, kernels: Kernels, target: str) -> str:
    writer, labels = Writer(exposition.calculus, kernels), exposition.calculus.model.labels
    if target == "textbook":
        return textbook.source(environment(), exposition, writer)
    if target == "numpy":
        template, context = "numpy.py.jinja", _solver_context(exposition, writer)
    else:
        template, context = "boosting.py.jinja", boosting.context(exposition, writer, target)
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


def _solver_context(exposition: Exposition, writer: Writer) -> dict[str, Any]:
    calculus = exposition.calculus
    model, row, penalty, plan = calculus.model, calculus.row, calculus.penalty, Plan.of(calculus)
    loss, code = writer.loss(), penalty and writer.penalty(penalty)
    lam = ["lam"] if penalty else []
    parameters = list(dict.fromkeys(model.loss_parameters + model.penalty_parameters))
    names = [p.name for p in parameters]
    in_descent = names_in_descent(names)
    verdicts = [part.shape.convexity for part in (calculus.row, penalty) if part]
    convex = str(all(verdict.is_proved for verdict in verdicts))
    if convex == "True" and not all(verdict.always for verdict in verdicts):
        convex = f"[{', '.join(names)}] == {[p.default for p in parameters]}"
    return {
        "header": header(exposition, writer.kernels, "Solver"),
        "solver": plan,
        "objective": objective_lines(exposition),
        "facts": {
            "domain": layout.string(domain_text(exposition)),
            "likelihood": f'"{row.likelihood}"',
            "loss_parameters": json.dumps([p.name for p in model.loss_parameters]),
            "penalized": penalty is not None,
            "probability": row.scope.ranges[row.symbols.h].joined_with(UNIT) == UNIT,
            "quadratic": row.is_quadratic,
            "smooth": row.shape.is_smooth or row.shape.at_defaults.is_smooth,
            "steep": bool(row.shape.joints) and row.shape.at_defaults.is_steep,
        },
        "loss": loss,
        "has_domain": bool(row.scope.domain),
        "limits_scores": any(
            all(c.value.has(Column) for c in each.when)
            for each in score_bounds(row.symbols.z, row.scope)
        ),
        "penalty": code,
        "convex": convex,
        "keywords": [f"{name}: float" for name in lam] + [keyword(p) for p in parameters],
        "all_names": lam + names,
        "all_arguments": [f"{name}: float" for name in lam + names],
        "descent": {
            "keywords": list(map(keyword, parameters, in_descent)),
            "names": lam + in_descent,
            "rule": update_rule(exposition, proximal=bool(code and code.has_kinks)),
        },
    }
