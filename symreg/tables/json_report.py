"""What `symreg fit --format json` prints."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from symreg.loading import load
from symreg.model.spec import Spec
from symreg.predictor import cuts_of
from symreg.tables.dataset import Dataset
from symreg.tables.fitting import Fitted
from symreg.tables.saved import by_term


def as_json(spec: Spec, data: Dataset, fitted: Fitted) -> str:
    result, inference, schema = fitted.result, fitted.inference, data.schema

    def by_parameter(figures: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: by_term(schema.varied[name], v) if name in schema.varied else np.array(v).tolist()
            for name, v in figures.items()
        }

    def by_name(
        of_theta: Any, of_parameters: Mapping[str, Any], of_cuts: Any = None
    ) -> dict[str, Any]:
        figures = by_term(schema.features, of_theta, schema.scored_classes)
        if result.parameters:
            figures["parameters"] = by_parameter(of_parameters)
        if schema.cut_names and of_cuts is not None:
            figures["cuts"] = dict(zip(schema.cut_names, of_cuts.tolist(), strict=True))
        return figures

    coded = *schema.columns.values(), schema.response, *schema.all_features
    content = {
        "model": spec.to_table(),
        "minimized": load(spec).FACTS["objective"],
        "rows": len(data.y),
        "levels": {column.name: column.levels for column in coded if column.levels},
        **by_name(result.theta, result.parameters, cuts_of(result)),
        "parameters": by_parameter(result.parameters),
        "edges": by_parameter(result.edges),
        **{key: getattr(result, key) for key in ("lam", "objective", "log_likelihood")},
        **{key: getattr(result, key) for key in ("converged", "iterations", "optimality")},
        **{key: getattr(result, key) for key in ("local", "on_boundary", "message")},
    }
    if schema.classes:
        content["classes"] = schema.classes
        content["baseline"] = None if fitted.baseline is None else schema.classes[fitted.baseline]
    if inference:
        content["inference"] = {
            "method": inference.method,
            "standard_errors": by_name(
                inference.standard_errors, inference.parameter_errors, inference.cut_errors
            ),
            "p_values": by_name(inference.p_values, inference.parameter_p_values),
            "intervals": by_name(
                inference.intervals(), inference.parameter_intervals(), inference.cut_intervals()
            ),
        }
    if validation := fitted.validation:
        content["validation"] = {
            "lams": validation.lams.tolist(),
            "losses": validation.mean_losses.tolist(),
        }
    return json.dumps(_finite(content), indent=2, ensure_ascii=False) + "\n"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
