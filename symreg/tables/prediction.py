"""Predictions of a saved fit, as CSV."""

import csv
import io

from symreg.decision import decision_threshold
from symreg.loading import load
from symreg.tables.coding import Coder
from symreg.tables.reader import Table
from symreg.tables.saved import SavedFit


def predictions_csv(saved: SavedFit, table: Table) -> str:
    numeric = [column.name for column in saved.features if not column.levels]
    coder = Coder(
        table, [table.find(name) for name in numeric + [saved.offset or ""] * bool(saved.offset)]
    )
    X = coder.matrix(saved.features)
    offset = coder.numbers(table.find(saved.offset)) if saved.offset else None
    module = load(saved.spec)
    columns = {"prediction": module.predict(saved.theta, X, offset=offset).tolist()}
    if saved.response.levels:
        scores = X @ saved.theta[1:] + saved.theta[0] + (0 if offset is None else offset)
        texts = [_as_text(level) for level in saved.response.levels]
        columns["class"] = [
            texts[is_second] for is_second in (scores > decision_threshold(module)).tolist()
        ]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return output.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
