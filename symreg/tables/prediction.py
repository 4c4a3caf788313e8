"""Predictions of a saved fit, as CSV."""

import csv
import io

from symreg.loading import load
from symreg.predictor import Predictor, deciding_parameters
from symreg.tables.coding import Coder
from symreg.tables.reader import Table
from symreg.tables.saved import SavedFit


def predictions_csv(saved: SavedFit, table: Table) -> str:
    module, schema = load(saved.spec), saved.schema
    needed = deciding_parameters(module) if schema.response.levels else module.FACTS["predictors"]
    coder = Coder(table, [table.find(name) for name in schema.numeric_names(needed)])
    inputs = schema.inputs(coder, saved.spec, needed)
    predictor = Predictor(module, saved.theta, saved.parameters)
    columns = {"prediction": predictor.predictions(inputs).tolist()}
    if schema.response.levels:
        texts = [_as_text(level) for level in schema.response.levels]
        is_second = predictor.margins(inputs, predictor.threshold()) > 0
        columns["class"] = [texts[each] for each in is_second.tolist()]
    for name, values in predictor.free_values(inputs).items():
        if name in schema.varied:
            columns[f"parameter {name}" if name in columns else name] = values.tolist()
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return output.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
