"""The arrays that a fit needs, from the columns that the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symreg.errors import InputError
from symreg.model.parameter import Parameter
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec
from symreg.predictor import Inputs, names_in_mode
from symreg.tables.coding import Array, Coder, Column, terms_of
from symreg.tables.reader import Table
from symreg.tables.response import Response
from symreg.tables.roles import Roles
from symreg.tables.schema import Schema, level_advice


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    schema: Schema
    inputs: Inputs
    y: Any  # numbers, or the positions of classes
    weights: Array | None
    left_out: tuple[str, ...]  # classes whose rows have no weight


@dataclass(frozen=True)
class _Source:
    """Where a parameter's values are."""

    parameter: Parameter
    column: str
    level: str | None = None  # that stands for 1

    def learn(self, coder: Coder) -> Column:
        if not self.parameter.values.is_binary:
            return Column(self.column)
        advice = level_advice(self.parameter.name, self.column)
        return coder.learn_indicator(self.column, self.level, advice)


def read_dataset(table: Table, roles: Roles, spec: Spec) -> Dataset:
    response = table.find(roles.response)
    weights, offset = (name and table.find(name) for name in (roles.weights, roles.offset))
    sources = [_source(table, p, roles) for p in spec.parameters if p.mode == "column"]
    if offset and spec.labels == "classes":
        raise InputError("--offset is one column, but this model has a score for each class.")
    amounts = [name for name in (weights, offset) if name] + [each.column for each in sources]
    names = _feature_names(table, roles, [response, *amounts])
    varied = {
        name: _found(table, roles.varied.get(name, names)) for name in names_in_mode(spec, "vary")
    }
    every = list(dict.fromkeys(names + [name for own in varied.values() for name in own]))
    if response in every:
        raise InputError(f"{response!r} cannot be both the response and a feature.")
    for source in sources:
        if source.column == response:
            raise InputError(
                f"{response!r} cannot be both the response and {source.parameter.name}."
            )
    categorical = set(_found(table, roles.categorical))
    numeric = [name for name in [*every, response] if name not in categorical]
    coder = Coder(table, list(dict.fromkeys(numeric + amounts)))
    learnt, baselines = {name: coder.learn(name) for name in every}, roles.baselines_in(table)
    weighting, labels = _weights(coder, weights) if weights else None, LABELS[spec.labels]
    choices = response in categorical, roles.order, baselines.pop(response, None)
    labelled = Response(response, labels, *choices).read(coder, weighting)
    for name, level in baselines.items():
        if name not in learnt:
            raise InputError(f"--baseline names {name!r}, which is neither a feature nor y.")
        learnt[name] = learnt[name].with_baseline(level)
    schema = Schema(
        labelled.column,
        labels,
        [learnt[name] for name in names],
        offset,
        {source.parameter.name: source.learn(coder) for source in sources},
        {parameter: [learnt[name] for name in own] for parameter, own in varied.items()},
    )
    if len(set(terms := terms_of(schema.all_features))) < len(terms):
        raise InputError("an indicator has the same name as another column; rename that column.")
    inputs = schema.inputs(coder, spec, schema.columns)
    return Dataset(table, schema, inputs, labelled.y, weighting, labelled.left_out)


def _found(table: Table, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(map(table.find, names)))


def _source(table: Table, parameter: Parameter, roles: Roles) -> _Source:
    name = parameter.name
    text = roles.columns.get(name, name)
    try:
        return _Source(parameter, table.find(text))
    except InputError as error:
        if name not in roles.columns:
            advice = f"Write --column {name}=COLUMN, or --param {name}=VALUE if all rows are alike."
            raise InputError(f"the model needs {name} for each row. {advice} {error}") from None
        column, equals, level = text.rpartition("=")
        if not equals:
            raise
    if not parameter.values.is_binary:
        raise InputError(f"{text!r} is not a column, and only a binary parameter takes a level.")
    return _Source(parameter, table.find(column), level.strip())


def _weights(coder: Coder, name: str) -> Array:
    weights = coder.numbers(name)
    if (weights < 0).any():
        raise coder.table.error(name, int(np.argmax(weights < 0)), "a weight cannot be negative")
    return weights


def _feature_names(table: Table, roles: Roles, others: list[str]) -> list[str]:
    if roles.features is not None:
        names = _found(table, roles.features)
    elif table.unnamed not in ([], [1]):  # a first column with no name holds row labels
        raise InputError(
            f"{table.path}: column {table.unnamed[-1]} has values but no name. Name it, or choose "
            "the columns with --features."
        )
    else:
        names = [name for name in table.names if name not in others]
    excluded = _found(table, roles.exclude)
    return [name for name in names if name not in excluded]
