"""The data of a fit in several scores, read from a caller's arguments."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symreg.runtime.arrays import Array
from symreg.runtime.checks import checked_table, is_sparse, require_finite
from symreg.runtime.data import Data, Rows
from symreg.runtime.joint.design import JointData
from symreg.runtime.joint.free import Free, JointLoss
from symreg.runtime.joint.objective import JointObjective
from symreg.runtime.model import Given, Model, names_of, read, rows_of
from symreg.runtime.objective import Objective


def checked_features(features: Any, free: Sequence[Free]) -> Mapping[str, Any]:
    varied = [p.name for p in free if p.varies]
    if features is not None and not isinstance(features, Mapping):
        raise ValueError(f'features maps a parameter to its table, as in {{"{varied[0]}": Z}}')
    for name in (name for name in features or () if name not in varied):
        raise ValueError(f"features has {name!r}, but only {' and '.join(varied)} can vary")
    return features or {}


def own_table(name: str, given: Any, count: int) -> Any:
    try:
        require_finite(table := checked_table(given))
    except ValueError as error:
        raise ValueError(str(error).replace("X", f"features[{name!r}]", 1)) from None
    if table.shape[0] != count:
        raise ValueError(f"features[{name!r}] has {table.shape[0]} rows, but X has {count}")
    return table


class Problem:
    """Features of a parameter's own are set beside X, in a copy, so that one table serves all."""

    def __init__(
        self, model: Model, loss: JointLoss, given: Given, features: Any, intercept: bool
    ) -> None:
        X, self.kept, self.rows = rows_of(model.loss, given)
        self.model, self.intercept, first = model, intercept, (X, names_of(given[0], X))
        self.tables, distinct, columns = [first], [first], [np.arange(X.shape[1]) + 1]
        for p in loss.fitted:
            self.tables.append(first)
            columns.append(columns[0][: None if p.varies else 0])
            if (own := features.get(p.name)) is not None and own is not given[0]:
                table, width = own_table(p.name, own, X.shape[0]), sum(len(n) for _, n in distinct)
                self.tables[-1], columns[-1] = (
                    (table, names_of(own, table)),
                    np.arange(table.shape[1]),
                )
                columns[-1] += width + 1
                distinct.append(self.tables[-1])
        by_parameter = zip(loss.fitted, self.tables[1:], strict=True)
        self.own_features = tuple(p.name for p, table in by_parameter if table is not first)
        names = [name for _, some in distinct for name in some] if distinct[1:] else first[1]
        # A parameter has an intercept even if z has none, so the column of ones stays.
        whole = side_by_side([table for table, _ in distinct])
        table = read(whole, self.kept, self.rows, intercept or None, names)
        self.objective = JointObjective(
            JointData.of(table, columns, intercept), model.on(table), loss
        )

    def table_of(self, score: int, rows: Rows | None = None) -> Data:
        """One score's features alone."""
        (X, names), intercept = self.tables[score], bool(score or self.intercept)
        return read(X, self.kept, rows or self.rows.take(slice(None)), intercept, names)

    def in_z(self, objective: JointObjective, theta: Array) -> Objective:
        """J in z alone, with the parameters as this theta has them."""
        data, given, scores = objective.data, self.rows, list(theta[: objective.data.scores])
        for score in data.by_row[1:]:
            scores[score] = data.table.scores(data.stacked(theta)[score])
        parameters = objective.joint.parameters(scores, given.parameters)
        rows = Rows(given.y, given.weights, given.offset, *parameters)
        rows.m = given.m
        return self.model.on(self.table_of(0, rows)).at_strength(objective.penalty.lam)

    def part_in_z(self, single: Objective, theta: Array) -> Array:
        """The entries of z, in the coordinates of J in z alone."""
        data = self.objective.data
        return single.layout.centred(data.centred(theta, -1)[data.entries[0]])

    def with_z(self, single: Objective, theta: Array, part: Array) -> Array:
        data = self.objective.data
        (whole := data.centred(theta, -1))[data.entries[0]] = single.layout.centred(part, -1)
        return data.centred(whole)


def side_by_side(tables: list[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    if not any(map(is_sparse, tables)):
        return np.hstack(tables, dtype=float)
    sparse = importlib.import_module("scipy.sparse")  # which the caller has, having made one
    return sparse.hstack([sparse.csr_array(table) for table in tables], "csr")
