"""What every solver's templates are filled with, whatever its labels are."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from symreg.calculus.penalty import PenaltyCalculus
from symreg.codegen.context import Writer
from symreg.codegen.header import update_rule
from symreg.codegen.parameters import keyword, literal, names_in_descent, optional_keyword
from symreg.codegen.plan import is_coercive
from symreg.model.model import Model
from symreg.model.parameter import Parameter
from symreg.steps.terms import Equation

_EXPORTS = ["FACTS", "DescentResult", "FitWarning", "Result", "fit", "gradient", "gradient_descent"]
_EXPORTS += ["hessian", "objective", "row_gradient", "row_hessian", "row_loss", "row_terms"]
_PREDICTIONS = {"predict": "The prediction h for each row of X."}
_CLASS_PREDICTIONS = {
    "predict": "The prediction for each row of X and each class.",
    "predict_log": "The log of `predict`, which stays accurate where that underflows.",
}


class Convexity(NamedTuple):
    """What is proved of a loss."""

    always: bool
    at_defaults: bool


def context(
    writer: Writer,
    penalty: PenaltyCalculus | None,
    convexity: Convexity,
    updates: Sequence[Equation],
    facts: Mapping[str, Any],
    exports: Sequence[str] = (),
) -> dict[str, Any]:
    """`facts` and `exports` are those that the model alone does not give."""
    model, code = writer.model, penalty and writer.penalty(penalty)
    parameters, lam = model.parameters, ["lam"] if penalty else []
    names, features = lam + [p.name for p in parameters], features_of(model)
    in_descent, strength = names_in_descent(names), [f"{name}: float" for name in lam]
    predictions = _CLASS_PREDICTIONS if model.labels.has_classes else _PREDICTIONS
    exports = [*_EXPORTS, *exports, *predictions, *["path", "prox"] * bool(penalty)]
    has_kinks = bool(code and code.kinks)
    penalty_facts = {
        "places": has_kinks and "_penalty_kinks",
        "is_convex": penalty and penalty.shape.convexity.always,
        "is_coercive": penalty and convexity.always and is_coercive(penalty),
    }
    return {
        "exports": [f'"{name}"' for name in sorted(exports, key=lambda n: (not n.isupper(), n))],
        "facts": dict(sorted({**_facts(model), **facts}.items())),
        "joint": None,
        "predictions": predictions,
        "prediction": _prediction(model),
        "penalty": code,
        "penalty_class": "KinkedPenalty" if has_kinks else "SmoothPenalty",
        "penalty_facts": settings(penalty_facts),
        "convex": _convexity(model, convexity, penalty),
        "keywords": [*strength, *map(_keyword, parameters), *features],
        "passed": [f"{name}={name}" for name in names],
        "descent": {
            "keywords": [
                *strength,
                *map(_keyword, parameters, in_descent[len(lam) :], strict=True),
                *features,
            ],
            "passed": [f"{name}={own}" for name, own in zip(names, in_descent, strict=True)],
            "rule": update_rule(updates, penalty if has_kinks else None),
        },
    }


def settings(facts: Mapping[str, Any]) -> list[str]:
    """As keyword arguments, but for those that are false."""
    return [f"{name}={value}" for name, value in facts.items() if value]


def features_of(model: Model) -> list[str]:
    is_varied = any(p.mode == "vary" for p in model.parameters)
    return ["features: Mapping[str, Any] | None = None"] * is_varied


def _keyword(parameter: Parameter, name: str | None = None) -> str:
    """Where a function may find the parameter for itself."""
    return (optional_keyword if parameter.is_free else keyword)(parameter, name)


def _prediction(model: Model) -> dict[str, list[str]]:
    """`predict` takes every parameter, but has no need of a column that h does not use."""
    used, parameters = model.parameters_in(model.hypothesis), model.loss_parameters
    idle = [p for p in parameters if p.mode == "column" and p not in used]
    values = {p.name: literal(p.default) if p in idle else p.name for p in parameters}
    if model.links and model.penalty is not None:
        values = {"lam": "0.0"} | {p.name: literal(p.default) for p in model.parameters} | values
    return {
        "keywords": [
            *((optional_keyword if p in idle else _keyword)(p) for p in parameters),
            *features_of(model),
        ],
        "passed": [f"{name}={value}" for name, value in values.items()],
    }


def _facts(model: Model) -> dict[str, Any]:
    return {
        "labels": f'"{model.spec.labels}"',
        "loss_parameters": _listed([p.name for p in model.loss_parameters]),
        "modes": _listed({p.name: p.mode for p in model.loss_parameters}),
        "links": _listed({link.parameter.name: link.name for link in model.links}),
        "predictors": _listed([p.name for p in model.parameters_in(model.hypothesis)]),
        "penalized": model.penalty is not None,
    }


def _listed(items: Any) -> str:
    text = json.dumps(items)
    return text if len(text) < 72 else json.dumps(items, indent=4).replace("\n", "\n    ")


def _convexity(model: Model, loss: Convexity, penalty: PenaltyCalculus | None) -> str:
    """Code that says if J is proved convex for the `values` of the parameters."""
    always, at_defaults = loss
    if penalty:
        always &= penalty.shape.convexity.always
        at_defaults &= penalty.shape.convexity.is_proved
    if always or not at_defaults:
        return str(at_defaults)
    defaults = {p.name: p.default for p in model.parameters if p.mode == "fixed"}
    return f"values.items() >= {json.dumps(defaults)}.items()"
