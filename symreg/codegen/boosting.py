"""What the boosting templates are filled with."""

from typing import Any

from symreg.codegen.context import ScalarWriter
from symreg.codegen.header import header
from symreg.codegen.parameters import refuse_modes
from symreg.codegen.plan import Plan
from symreg.errors import InputError
from symreg.steps.derivation import Exposition

LIBRARIES = {"xgboost": "XGBoost", "lightgbm": "LightGBM"}

_NOTES = {
    "exact": "The Hessian is the derived one, which is positive.",
    "secant": (
        "The Hessian is a SUBSTITUTE, since the true one can be zero, negative or vanishingly "
        "small. It is the slope over the residual, as in reweighted least squares. If it is small, "
        "gradients and Hessians are scaled up alike."
    ),
    "bounded": (
        "The Hessian is a SUBSTITUTE, since the true one can be zero, negative or vanishingly "
        "small. It is the true curvature, raised where needed so that no row asks for a step of "
        "more than 2 (twice the labels' spread, if the score is in their units)."
    ),
}


_HELD = "The trees do not estimate {}: it has the value that PARAMETERS gives it."


def context(exposition: Exposition, writer: ScalarWriter, target: str) -> dict[str, Any]:
    calculus = exposition.calculus
    if calculus.penalty is not None:
        raise InputError(
            f"a penalty acts on coefficients, and trees have none. Leave it out, and set "
            f"{LIBRARIES[target]}'s own reg_lambda or reg_alpha."
        )
    refuse_modes(calculus.model, ["vary", "column"], target)
    plan = Plan(calculus)
    hessian = _hessian_kind(plan)
    name = "".join(c if c.isascii() and c.isalnum() else "_" for c in calculus.model.spec.name)
    held = [_HELD.format(link.parameter.name) for link in calculus.model.links]
    return {
        "header": header(
            exposition, writer.kernels, f"{LIBRARIES[target]} objective", _NOTES[hessian], *held
        ),
        "target": target,
        "aids": [],
        "loss": writer.loss(separately=("loss", "gradient")),
        "hessian": hessian,
        "names": {p.name: p.default for p in calculus.model.loss_parameters},
        "may_run_away": plan.may_run_away,
        "score_is_label": calculus.model.hypothesis == calculus.model.symbols.z
        and not calculus.model.labels.is_probability,
        "metric_name": f"{name[:40]}_loss",
    }


def _hessian_kind(plan: Plan) -> str:
    row = plan.calculus.row
    if row.is_quadratic or (row.link_factor == 1 and row.curvature_bound is not None):
        return "exact"
    return "secant" if plan.is_residual else "bounded"
