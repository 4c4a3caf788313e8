"""What `symreg fit` prints."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symreg.inference import Inference
from symreg.loading import load
from symreg.model.parameter import Parameter
from symreg.model.spec import Spec
from symreg.tables.coding import Column, terms_of
from symreg.tables.dataset import Dataset
from symreg.tables.fitting import FitOptions, Fitted
from symreg.tables.saved import by_term
from symreg.tables.schema import Schema

Row = list[str]


def as_json(spec: Spec, data: Dataset, fitted: Fitted) -> str:
    result, inference, schema = fitted.result, fitted.inference, data.schema

    def by_parameter(figures: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: by_term(schema.varied[name], v) if name in schema.varied else np.array(v).tolist()
            for name, v in figures.items()
        }

    def with_parameters(of_theta: Any, figures: Mapping[str, Any]) -> dict[str, Any]:
        more = {"parameters": by_parameter(figures)} if result.parameters else {}
        return by_term(schema.features, of_theta) | more

    coded = *schema.columns.values(), schema.response, *schema.all_features
    content = {
        "model": spec.to_table(),
        "minimized": load(spec).FACTS["objective"],
        "rows": len(data.y),
        "levels": {column.name: column.levels for column in coded if column.levels},
        **by_term(schema.features, result.theta),
        "parameters": by_parameter(result.parameters),
        "edges": by_parameter(result.edges),
        **{key: getattr(result, key) for key in ("lam", "objective", "log_likelihood")},
        **{key: getattr(result, key) for key in ("converged", "iterations", "optimality")},
        **{key: getattr(result, key) for key in ("local", "on_boundary", "message")},
    }
    if inference:
        content["inference"] = {
            "method": inference.method,
            "standard_errors": with_parameters(
                inference.standard_errors, inference.parameter_errors
            ),
            "p_values": with_parameters(inference.p_values, inference.parameter_p_values),
            "intervals": with_parameters(inference.intervals(), inference.parameter_intervals()),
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


def as_text(spec: Spec, data: Dataset, fitted: Fitted, options: FitOptions) -> str:
    result, inference, schema = fitted.result, fitted.inference, data.schema
    lines = [f"Minimized over {len(data.y):,} rows, with y = {schema.response.name}:"]
    lines += [f"  {line}" for line in _setting(spec, data, result.lam, options)]
    header, *rows = _theta_rows(schema, fitted)
    tables = [[header, *rows[0 if options.fit_intercept else 1 :]]]
    lines += ["", *_aligned([*tables, *_parameter_tables(spec, schema, fitted)])]
    if inference:
        limiting = f", with {' and '.join(result.edges)} held at the edge" * bool(result.edges)
        lines.append(f"Standard errors are from {inference.method}{limiting}.")
    elif result.converged:
        lines.append(fitted.no_inference[0].upper() + fitted.no_inference[1:])
    if result.log_likelihood is not None:
        lines.append(f"The log-likelihood is {result.log_likelihood:.10g}.")
    state = "Converged" if result.converged else "NOT converged"
    count = f"{result.iterations} iteration" + "s" * (result.iterations != 1)
    lines.append(f"{state} after {count}: J = {result.objective:.10g}. {result.message}")
    return "".join("".join(c if c.isprintable() else " " for c in line) + "\n" for line in lines)


def _setting(spec: Spec, data: Dataset, lam: float | None, options: FitOptions) -> Iterator[str]:
    schema = data.schema
    yield from load(spec).FACTS["objective"].split("\n")
    values = [f"{p.name} = {p.default:g}" for p in spec.parameters if p.mode == "fixed"]
    if lam is not None:
        chosen = f", chosen by {options.folds}-fold cross-validation" * bool(options.folds)
        values.append(f"λ = {lam:.6g}{chosen}")
    if values:
        yield "; ".join(values)
    if data.weights is not None:
        yield "Rows are weighted, and m is the sum of the weights."
    if schema.offset:
        yield f"The column {schema.offset} is added to z."
    if options.standardize:
        yield "Columns were standardized; coefficients are in the original units."
    if schema.response.levels:
        yield f"{schema.response.name} is {_coding(schema.response)}."
    for name, column in schema.columns.items():
        yield f"{name} is the column {column.name}" + (
            f", {_coding(column)}." if column.levels else "."
        )
    yield from (
        f"{c.name} has the baseline {c.levels[0]}." for c in schema.all_features if c.levels
    )


def _coding(column: Column) -> str:
    return f"coded {column.levels[0]} = 0, {column.levels[1]} = 1"


def _theta_rows(schema: Schema, fitted: Fitted) -> list[Row]:
    found = fitted.inference
    figures = (found.standard_errors, *found.intervals().T, found.p_values) if found else ()
    return _table("", "coefficient", _labels(schema.features), fitted.result.theta, *figures)


def _parameter_tables(spec: Spec, schema: Schema, fitted: Fitted) -> Iterator[list[Row]]:
    values, found = fitted.result.parameters, fitted.inference
    for p in spec.parameters:
        if p.name in schema.varied:
            figures = [*_figures(found, p.name), found.parameter_p_values[p.name]] if found else []
            labels = _labels(schema.varied[p.name])
            yield _table(_score_name(p), "coefficient", labels, values[p.name], *figures)
    if names := [name for name in values if name not in schema.varied]:
        labels = [name + " (at its edge)" * (name in fitted.result.edges) for name in names]
        columns = zip(*(_figures(found, name) for name in names), strict=True) if found else ()
        yield _table("", "estimate", labels, [values[name] for name in names], *columns)


def _figures(inference: Inference, name: str) -> tuple[Any, ...]:
    return inference.parameter_errors[name], *inference.parameter_intervals()[name].T


def _labels(features: Sequence[Column]) -> list[str]:
    return ["(intercept)", *terms_of(features)]


def _score_name(parameter: Parameter) -> str:
    """The function of a varied parameter that is linear in its features."""
    name, low, high = parameter.name, parameter.range.low, parameter.range.high
    above = f"{name} {'−' if low > 0 else '+'} {abs(low):g}" if low else name
    below = f"{high:g} − {name}" if high else f"−{name}"
    if (low, high) == (0, 1):
        return f"logit({name})"
    if math.isfinite(high - low):
        return f"log({above}) − log({below})"
    if math.isfinite(low) or math.isfinite(high):
        return f"log({above if math.isfinite(low) else below})"
    return name


def _table(title: str, heading: str, labels: list[str], *columns: Any) -> list[Row]:
    headings = [heading, "std. error", "95% low", "95% high", "p-value"][: len(columns)]
    digits = 6, 4, 4, 4, 3
    cells = [
        ["" if math.isnan(value) else f"{value + 0:.{count}g}" for value in column]
        for column, count in zip(columns, digits, strict=False)
    ]
    return [[title, *headings], *map(list, zip(labels, *cells, strict=True))]


def _aligned(tables: list[list[Row]]) -> Iterator[str]:
    """They share their columns' widths, and an empty line follows each."""
    rows = [row for table in tables for row in table]
    widths = [max(len(row[j]) for row in rows if j < len(row)) for j in range(len(rows[0]))]
    for table in tables:
        for label, *cells in table:
            yield "  ".join(
                [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=False)]
            ).rstrip()
        yield ""
