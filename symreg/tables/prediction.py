"""Predictions of a saved fit, as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from symreg.loading import load
from symreg.predictor import Inputs, Predictor, deciding_parameters
from symreg.tables.coding import Coder, as_number
from symreg.tables.reader import Table
from symreg.tables.saved import SavedFit
from symreg.tables.schema import Schema


def predictions_csv(saved: SavedFit, table: Table) -> str:
    module, schema = load(saved.spec), saved.schema
    needed = deciding_parameters(module) if schema.response.levels else module.FACTS["predictors"]
    coder = Coder(table, [table.find(name) for name in schema.numeric_names(needed)])
    inputs = schema.inputs(coder, saved.spec, needed)
    predictor = Predictor(module, saved.theta, saved.parameters, saved.cuts)
    columns = (_by_class if schema.classes else _single)(predictor, inputs, schema)
    for name, values in predictor.free_values(inputs).items():
        if name in schema.varied:
            columns[f"parameter {name}" if name in columns else name] = values.tolist()
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return output.getvalue()


def _single(predictor: Predictor, inputs: Inputs, schema: Schema) -> dict[str, list[Any]]:
    columns = {"prediction": predictor.predictions(inputs).tolist()}
    if schema.response.levels:
        is_second = predictor.margins(inputs, predictor.threshold()) > 0
        columns["class"] = _named(is_second, schema.response.levels)
    return columns


def _by_class(predictor: Predictor, inputs: Inputs, schema: Schema) -> dict[str, list[Any]]:
    """A heading starts with a letter, so no spreadsheet takes it for a number or a formula."""
    letter = "P" if predictor.module.FACTS["probability"] else "h"
    headings = (f"{letter}({name})" for name in schema.classes)
    columns = dict(zip(headings, predictor.predictions(inputs).T.tolist(), strict=True))
    return columns | {"class": _named(predictor.merits(inputs).argmax(axis=1), schema.classes)}


def _named(codes: Any, levels: Sequence[str]) -> list[str]:
    texts = [_as_text(level) for level in levels]
    return [texts[code] for code in codes.tolist()]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless it is a plain number."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula and not np.isfinite(as_number(cell)) else cell
