"""What `symreg fit` prints."""

import json
import math
from types import ModuleType
from typing import Any

from symreg.model.spec import Spec
from symreg.tables.dataset import Dataset
from symreg.tables.fitting import FitOptions, Fitted


def as_json(module: ModuleType, spec: Spec, data: Dataset, fitted: Fitted) -> str:
    result, inference = fitted.result, fitted.inference

    def by_term(values: Any) -> dict[str, Any]:
        return {
            "intercept": values[0],
            "coefficients": dict(zip(data.terms, values[1:], strict=True)),
        }

    content = {
        "model": spec.to_table(),
        "minimized": module.FACTS["objective"],
        "rows": len(data.y),
        "levels": {c.name: c.levels for c in (data.response, *data.features) if c.levels},
        **by_term(result.theta.tolist()),
        **{key: getattr(result, key) for key in ("lam", "objective", "converged", "iterations")},
        **{key: getattr(result, key) for key in ("optimality", "local", "on_boundary", "message")},
    }
    if inference:
        content["inference"] = {
            "method": inference.method,
            "standard_errors": by_term(inference.standard_errors.tolist()),
            "p_values": by_term(inference.p_values.tolist()),
            "intervals": by_term(inference.intervals().tolist()),
        }
    if validation := fitted.validation:
        content["validation"] = {
            "lams": validation.lams.tolist(),
            "losses": validation.losses.mean(axis=0).tolist(),
        }
    return json.dumps(_finite(content), indent=2, ensure_ascii=False) + "\n"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(
    module: ModuleType, spec: Spec, data: Dataset, fitted: Fitted, options: FitOptions
) -> str:
    result, inference = fitted.result, fitted.inference
    lines = [f"Minimized over {len(data.y):,} rows, with y = {data.response.name}:"]
    lines += [f"  {line}" for line in module.FACTS["objective"].split("\n")]
    settings = [f"{p.name} = {p.default:g}" for p in spec.parameters]
    if result.lam is not None:
        settings.append(
            f"λ = {result.lam:.6g}"
            + f", chosen by {options.folds}-fold cross-validation" * bool(options.folds)
        )
    lines += ["  " + "; ".join(settings)] * bool(settings)
    lines += ["  Rows are weighted, and m is the sum of the weights."] * (data.weights is not None)
    lines += [f"  The column {data.offset_name} is added to z."] * (data.offset is not None)
    lines += [
        "  Columns were standardized; coefficients are in the original units."
    ] * options.standardize
    if levels := data.response.levels:
        lines.append(f"  {data.response.name} is coded {levels[0]} = 0, {levels[1]} = 1.")
    lines += [f"  {c.name} has the baseline {c.levels[0]}." for c in data.features if c.levels]
    columns = {
        "": ["(intercept)", *data.terms],
        "coefficient": [f"{v + 0:.6g}" for v in result.theta],
    }
    if inference:
        low, high = inference.intervals().T
        figures = {"std. error": inference.standard_errors, "95% low": low, "95% high": high}
        columns |= {name: [f"{v:.4g}" for v in values] for name, values in figures.items()}
        columns["p-value"] = [f"{p:.3g}" for p in inference.p_values]
    header, *rows = _aligned(columns)
    lines += ["", header, *rows[0 if options.fit_intercept else 1 :], ""]
    if inference:
        lines.append(f"Standard errors are from {inference.method}.")
    elif result.converged:
        lines.append(fitted.no_inference[0].upper() + fitted.no_inference[1:])
    state = "Converged" if result.converged else "NOT converged"
    count = f"{result.iterations} iteration" + "s" * (result.iterations != 1)
    lines.append(f"{state} after {count}: J = {result.objective:.10g}. {result.message}")
    return "".join("".join(c if c.isprintable() else " " for c in line) + "\n" for line in lines)


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        padded.append([cell.rjust(width) if name else cell.ljust(width) for cell in (name, *cells)])
    return ["  ".join(row) for row in zip(*padded, strict=True)]
