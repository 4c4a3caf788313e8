"""What `symreg fit` prints."""

from collections.abc import Iterator, Sequence

import numpy as np

from symreg.loading import load
from symreg.model.spec import Spec
from symreg.tables.coding import Column
from symreg.tables.dataset import Dataset
from symreg.tables.estimates import estimate_lines
from symreg.tables.fitting import FitOptions, Fitted


def as_text(spec: Spec, data: Dataset, fitted: Fitted, options: FitOptions) -> str:
    result, inference, schema = fitted.result, fitted.inference, data.schema
    lines = [f"Minimized over {len(data.y):,} rows, with y = {schema.response.name}:"]
    lines += [f"  {line}" for line in _setting(spec, data, fitted, options)]
    lines += ["", *estimate_lines(spec, schema, fitted, options.fit_intercept)]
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


def _setting(spec: Spec, data: Dataset, fitted: Fitted, options: FitOptions) -> Iterator[str]:
    schema = data.schema
    yield from load(spec).FACTS["objective"].split("\n")
    values = [f"{p.name} = {p.default:g}" for p in spec.parameters if p.mode == "fixed"]
    if (lam := fitted.result.lam) is not None:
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
    if schema.classes:
        yield from _class_lines(data, fitted.baseline)
    elif schema.response.levels:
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


def _class_lines(data: Dataset, baseline: int | None) -> Iterator[str]:
    schema = data.schema
    name, classes = schema.response.name, schema.classes
    between = " < " if schema.cut_names else ", "
    yield f"{name} has {len(classes):,} classes: {_names(classes, between)}."
    if data.left_out:
        yield f"Left out, since their rows have no weight: {_names(data.left_out)}."
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    rows, totals = (np.bincount(data.y, each) for each in (weights > 0, weights))
    if lone := [classes[k] for k in np.flatnonzero((rows == 1) & (totals <= 1))]:  # often a typo
        yield f"Seen in only one row: {_names(lone)}."
    if baseline is not None:
        yield (
            f"The baseline class is {classes[baseline]}: its coefficients are 0, and the others' "
            "are measured from them."
        )
    elif schema.scored_classes:
        yield "No class is a baseline: each has coefficients of its own."


def _names(classes: Sequence[str], between: str = ", ") -> str:
    shown = classes if len(classes) <= 20 else (*classes[:10], "…", classes[-1])
    return between.join(f'"{name}"' if between in name else name for name in shown)
