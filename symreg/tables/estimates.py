"""The tables of a report: coefficients, cuts and parameters, with their errors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from symreg.model.parameter import Parameter
from symreg.model.spec import Spec
from symreg.tables.coding import Column, terms_of
from symreg.tables.fitting import Fitted
from symreg.tables.schema import Schema

Row = list[str]

_DIGITS = {"coefficient": 6, "estimate": 6, "cut": 6, "p-value": 3}  # the others have 4


def estimate_lines(
    spec: Spec, schema: Schema, fitted: Fitted, has_intercept: bool
) -> Iterator[str]:
    first = 0 if has_intercept and not schema.cut_names else 1  # cuts take an intercept's place
    tables = [[header, *rows[first:]] for header, *rows in _theta_tables(schema, fitted)]
    tables += [*_cut_tables(schema, fitted), *_parameter_tables(spec, schema, fitted)]
    return _aligned([table for table in tables if len(table) > 1] or tables)


def _theta_tables(schema: Schema, fitted: Fitted) -> Iterator[list[Row]]:
    """One, or one for each class that has coefficients of its own."""
    columns, labels = {"coefficient": fitted.result.theta}, _labels(schema.features)
    if found := fitted.inference:
        columns |= _spread(found.standard_errors, found.intervals())
        columns |= {"z": found.statistics} if schema.classes else {}
        columns["p-value"] = found.p_values
    if not schema.scored_classes:
        yield _table("", labels, columns)
    for k, name in enumerate(schema.scored_classes):
        if k != fitted.baseline:
            own = {heading: figures[:, k] for heading, figures in columns.items()}
            yield _table(f"{schema.response.name}={name}", labels, own)


def _cut_tables(schema: Schema, fitted: Fitted) -> Iterator[list[Row]]:
    if schema.cut_names:
        found = fitted.inference
        spread = _spread(found.cut_errors, found.cut_intervals()) if found else {}
        yield _table("", schema.cut_names, {"cut": fitted.result.cuts, **spread})


def _parameter_tables(spec: Spec, schema: Schema, fitted: Fitted) -> Iterator[list[Row]]:
    values, found = fitted.result.parameters, fitted.inference
    for p in (p for p in spec.parameters if p.name in schema.varied):
        columns = {"coefficient": values[p.name]}
        if found:
            columns |= _spread(found.parameter_errors[p.name], found.parameter_intervals()[p.name])
            columns["p-value"] = found.parameter_p_values[p.name]
        yield _table(_score_name(p), _labels(schema.varied[p.name]), columns)
    if names := [name for name in values if name not in schema.varied]:
        labels = [name + " (at its edge)" * (name in fitted.result.edges) for name in names]
        columns = {"estimate": [values[name] for name in names]}
        if found:
            figures = found.parameter_errors, found.parameter_intervals()
            columns |= _spread(*(np.array([each[name] for name in names]) for each in figures))
        yield _table("", labels, columns)


def _spread(errors: Any, intervals: Any) -> dict[str, Any]:
    return {"std. error": errors, "95% low": intervals[..., 0], "95% high": intervals[..., 1]}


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


def _table(title: str, labels: list[str], columns: dict[str, Any]) -> list[Row]:
    cells = [
        [
            "" if math.isnan(value) else f"{value + 0:.{_DIGITS.get(heading, 4)}g}"
            for value in column
        ]
        for heading, column in columns.items()
    ]
    return [[title, *columns], *map(list, zip(labels, *cells, strict=True))]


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
