"""What the solver's templates are filled with."""

import json
from typing import Any

from symreg.calculus.calculus import Calculus
from symreg.codegen import layout
from symreg.codegen.context import Writer, keyword
from symreg.codegen.header import domain_text, header, objective_lines, update_rule
from symreg.codegen.parameters import names_in_descent
from symreg.codegen.plan import Plan
from symreg.model.ranges import UNIT
from symreg.steps.derivation import Exposition

_EXPORTS = ["FACTS", "DescentResult", "FitWarning", "Result", "fit", "gradient", "gradient_descent"]
_EXPORTS += ["hessian", "objective", "path", "predict", "prox"]
_EXPORTS += ["row_gradient", "row_hessian", "row_loss", "row_terms"]


def context(exposition: Exposition, writer: Writer) -> dict[str, Any]:
    calculus, plan = exposition.calculus, Plan(exposition.calculus)
    model, row, penalty = calculus.model, calculus.row, calculus.penalty
    loss, aids, code = writer.loss(), writer.aids(), penalty and writer.penalty(penalty)
    parameters, lam = model.parameters, ["lam"] if penalty else []
    names = lam + [p.name for p in parameters]
    in_descent = names_in_descent(names)
    loss_facts = {aid.name.removeprefix("_"): aid.name for aid in aids} | {
        "domain": bool(row.scope.domain) and 'FACTS["domain"]',
        "is_quadratic": row.is_quadratic,
        "is_residual": plan.is_residual,
        "is_branched": row.is_branched,
    }
    penalty_facts = {
        "places": code and code.kinks and "_penalty_kinks",
        "is_convex": penalty and penalty.shape.convexity.always,
        "is_coercive": penalty and plan.is_coercive,
    }
    return {
        "header": header(exposition, writer.kernels, "Solver"),
        "exports": [f'"{name}"' for name in _EXPORTS if penalty or name not in ("path", "prox")],
        "objective": objective_lines(exposition),
        "facts": _facts(exposition),
        "plan": plan,
        "loss": loss,
        "aids": aids,
        "loss_facts": [f"{name}={value}" for name, value in loss_facts.items() if value],
        "penalty": code,
        "penalty_facts": [f"{name}={value}" for name, value in penalty_facts.items() if value],
        "convex": _convexity(calculus),
        "keywords": [f"{name}: float" for name in lam] + [keyword(p) for p in parameters],
        "passed": [f"{name}={name}" for name in names],
        "descent": {
            "keywords": [f"{name}: float" for name in lam]
            + list(map(keyword, parameters, in_descent[len(lam) :])),
            "passed": [f"{name}={own}" for name, own in zip(names, in_descent, strict=True)],
            "rule": update_rule(exposition, proximal=bool(code and code.kinks)),
        },
    }


def _facts(exposition: Exposition) -> dict[str, Any]:
    row = exposition.calculus.row
    return {
        "domain": layout.string(domain_text(exposition)),
        "likelihood": f'"{row.likelihood}"',
        "loss_parameters": json.dumps([p.name for p in row.model.loss_parameters]),
        "penalized": exposition.calculus.penalty is not None,
        "probability": row.scope.ranges[row.symbols.h].joined_with(UNIT) == UNIT,
        "quadratic": row.is_quadratic,
        "smooth": row.shape.is_smooth or row.shape.at_defaults.is_smooth,
        "steep": bool(row.shape.joints) and row.shape.at_defaults.is_steep,
    }


def _convexity(calculus: Calculus) -> str:
    """Code that says if J is proved convex for the `values` of the parameters."""
    verdicts = [part.shape.convexity for part in (calculus.row, calculus.penalty) if part]
    if all(verdict.always for verdict in verdicts) or not all(v.is_proved for v in verdicts):
        return str(all(verdict.is_proved for verdict in verdicts))
    defaults = {p.name: p.default for p in calculus.model.parameters}
    return f"values.items() >= {json.dumps(defaults)}.items()"
