"""What the solver's templates are filled with."""

import json
import math
from typing import Any

from symreg.calculus.calculus import Calculus
from symreg.codegen import layout
from symreg.codegen.context import Writer
from symreg.codegen.header import domain_text, header, objective_lines, update_rule
from symreg.codegen.parameters import keyword, literal, names_in_descent, optional_keyword
from symreg.codegen.plan import Plan
from symreg.model.model import Model
from symreg.model.parameter import Parameter
from symreg.model.ranges import UNIT
from symreg.steps.derivation import Exposition

_EXPORTS = ["FACTS", "DescentResult", "FitWarning", "Result", "fit", "gradient", "gradient_descent"]
_EXPORTS += ["hessian", "objective", "predict"]
_EXPORTS += ["row_gradient", "row_hessian", "row_loss", "row_terms"]
_FEATURES = "features: Mapping[str, Any] | None = None"


def context(exposition: Exposition, writer: Writer) -> dict[str, Any]:
    calculus, plan = exposition.calculus, Plan(exposition.calculus)
    model, row, penalty = calculus.model, calculus.row, calculus.penalty
    loss, aids, code = writer.loss(), writer.aids(), penalty and writer.penalty(penalty)
    parameters, lam = model.parameters, ["lam"] if penalty else []
    names = lam + [p.name for p in parameters]
    in_descent = names_in_descent(names)
    given = {aid.name.removeprefix("_"): aid.name for aid in aids}
    given.pop("constant", None)
    loss_facts = {
        "names": loss.passed and 'FACTS["loss_parameters"]',
        "check_rows": given.pop("is_impossible", None) and "RefuseRows(_is_impossible)",
        **given,
        "log_likelihood": plan.log_likelihood,
        "domain": bool(row.scope.domain) and 'FACTS["domain"]',
        "is_quadratic": row.is_quadratic,
        "is_residual": plan.is_residual,
        "is_branched": row.is_branched,
    }
    exports = _EXPORTS + ["path", "prox"] * bool(penalty)
    exports += ["predict_parameters", "row_derivatives"] * bool(model.links)
    features = [_FEATURES] * any(p.mode == "vary" for p in parameters)
    penalty_facts = {
        "places": code and code.kinks and "_penalty_kinks",
        "is_convex": penalty and penalty.shape.convexity.always,
        "is_coercive": penalty and plan.is_coercive,
    }
    return {
        "header": header(exposition, writer.kernels, "Solver"),
        "exports": [f'"{name}"' for name in sorted(exports, key=_export_order)],
        "objective": objective_lines(exposition),
        "facts": _facts(exposition),
        "plan": plan,
        "loss": loss,
        "aids": aids + (writer.joint() if model.links else []),
        "joint": _joint(calculus, bool(features)) if model.links else None,
        "prediction": _prediction(model, features),
        "loss_facts": [f"{name}={value}" for name, value in loss_facts.items() if value],
        "penalty": code,
        "penalty_facts": [f"{name}={value}" for name, value in penalty_facts.items() if value],
        "convex": _convexity(calculus),
        "keywords": [f"{name}: float" for name in lam] + [*map(_keyword, parameters), *features],
        "passed": [f"{name}={name}" for name in names],
        "descent": {
            "keywords": [f"{name}: float" for name in lam]
            + [*map(_keyword, parameters, in_descent[len(lam) :], strict=True), *features],
            "passed": [f"{name}={own}" for name, own in zip(names, in_descent, strict=True)],
            "rule": update_rule(exposition, proximal=bool(code and code.kinks)),
        },
    }


def _export_order(name: str) -> tuple[bool, str]:
    return not name.isupper(), name


def _keyword(parameter: Parameter, name: str | None = None) -> str:
    """Where a function may find the parameter for itself."""
    return (optional_keyword if parameter.is_free else keyword)(parameter, name)


def _prediction(model: Model, features: list[str]) -> dict[str, list[str]]:
    """`predict` takes every parameter, but has no need of a column that h does not use."""
    used, parameters = model.parameters_in(model.hypothesis), model.loss_parameters
    idle = [p for p in parameters if p.mode == "column" and p not in used]
    values = {p.name: literal(p.default) if p in idle else p.name for p in parameters}
    if model.links and model.penalty is not None:
        values = {"lam": "0.0"} | {p.name: literal(p.default) for p in model.parameters} | values
    return {
        "keywords": [
            *((optional_keyword if p in idle else _keyword)(p) for p in parameters),
            *features,
        ],
        "passed": [f"{name}={value}" for name, value in values.items()],
    }


def _joint(calculus: Calculus, has_features: bool) -> dict[str, Any]:
    model, free = calculus.model, []
    for link in model.links:
        p, limits = link.parameter, link.parameter.range
        ends = [literal(limits.low), literal(limits.high)]
        ends = ends[::-1] if limits.low == -math.inf and limits.high < math.inf else ends
        fields = [f'"{p.name}"', str(model.loss_parameters.index(p)), literal(p.default)]
        fields += [f"({', '.join(ends)})", f"_value_of_{p.name}", f"_score_of_{p.name}"]
        free.append(fields + ["varies=True"] * p.is_by_row + ["is_start=True"] * p.is_start)
    return {
        "free": free,
        "features": "features" if has_features else "None",
        "keywords": [_FEATURES] * has_features,
        "is_convex": calculus.joint.is_convex,
        "is_rugged": not calculus.joint.is_convex
        and any(
            link.name == "identity" or model.hypothesis.has(link.symbol) for link in model.links
        ),
    }


def _facts(exposition: Exposition) -> dict[str, Any]:
    row, model = exposition.calculus.row, exposition.calculus.model
    return {
        "domain": layout.string(domain_text(exposition)),
        "likelihood": f'"{row.likelihood}"',
        "loss_parameters": _listed([p.name for p in model.loss_parameters]),
        "modes": _listed({p.name: p.mode for p in model.loss_parameters}),
        "links": _listed({link.parameter.name: link.name for link in model.links}),
        "predictors": _listed([p.name for p in model.parameters_in(model.hypothesis)]),
        "penalized": exposition.calculus.penalty is not None,
        "probability": row.scope.ranges[row.symbols.h].joined_with(UNIT) == UNIT,
        "quadratic": row.is_quadratic,
        "smooth": row.shape.is_smooth or exposition.calculus.joint.is_smooth,
        "steep": bool(row.shape.joints) and row.shape.at_defaults.is_steep,
    }


def _listed(items: Any) -> str:
    text = json.dumps(items)
    return text if len(text) < 72 else json.dumps(items, indent=4).replace("\n", "\n    ")


def _convexity(calculus: Calculus) -> str:
    """Code that says if J is proved convex for the `values` of the parameters."""
    verdicts = [part.shape.convexity for part in (calculus.row, calculus.penalty) if part]
    if all(verdict.always for verdict in verdicts) or not all(v.is_proved for v in verdicts):
        return str(all(verdict.is_proved for verdict in verdicts))
    defaults = {p.name: p.default for p in calculus.model.parameters if p.mode == "fixed"}
    return f"values.items() >= {json.dumps(defaults)}.items()"
