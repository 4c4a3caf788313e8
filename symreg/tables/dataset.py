"""The arrays that a fit needs, from the columns that the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symreg.errors import InputError
from symreg.model.ranges import Labels
from symreg.tables.coding import Array, Coder, Column
from symreg.tables.reader import Table


@dataclass(frozen=True)
class Roles:
    response: str
    features: Sequence[str] | None = None  # by default, every column with no other role
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    offset: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    response: Column
    features: list[Column]
    offset_name: str | None
    X: Array
    y: Array
    weights: Array | None
    offset: Array | None

    @property
    def terms(self) -> list[str]:
        return [term for column in self.features for term in column.terms]


def read_dataset(table: Table, roles: Roles, labels: Labels) -> Dataset:
    response = table.find(roles.response)
    weights, offset = (name and table.find(name) for name in (roles.weights, roles.offset))
    others = [name for name in (response, weights, offset) if name]
    names = _feature_names(table, roles, others)
    categorical = set(map(table.find, roles.categorical))
    coder = Coder(
        table,
        [
            name
            for name in dict.fromkeys(names + others)
            if name not in categorical or name in others[1:]
        ],
    )
    features = [coder.learn(name) for name in names]
    coded = coder.learn(response)
    if len(coded.levels) not in (0, 2):
        shown = ", ".join(map(repr, coded.levels[:5]))
        raise InputError(
            f"the response {response!r} must be numbers or two texts, but it has {shown}."
        )
    y = coder.codes(coded).astype(float) if coded.levels else coder.numbers(response)
    if (wrong := labels.outside(y)).any():
        raise table.error(
            response, int(np.argmax(wrong)), f"for this model it must be {labels.wanted}"
        )
    weighting = coder.numbers(weights) if weights else None
    if weights and weighting is not None and (weighting < 0).any():
        raise table.error(weights, int(np.argmax(weighting < 0)), "a weight cannot be negative")
    shift = coder.numbers(offset) if offset else None
    data = Dataset(coded, features, offset, coder.matrix(features), y, weighting, shift)
    if len(set(data.terms)) < len(data.terms):
        raise InputError("an indicator has the same name as another column; rename that column.")
    return data


def _feature_names(table: Table, roles: Roles, others: list[str]) -> list[str]:
    if roles.features is not None:
        names = list(dict.fromkeys(map(table.find, roles.features)))
        if others[0] in names:
            raise InputError(f"{others[0]!r} cannot be both the response and a feature.")
    elif table.unnamed not in ([], [1]):  # a first column with no name holds row labels
        raise InputError(
            f"{table.path}: column {table.unnamed[-1]} has values but no name. Name it, or choose "
            "the columns with --features."
        )
    else:
        names = [name for name in table.names if name not in others]
    excluded = set(map(table.find, roles.exclude))
    return [name for name in names if name not in excluded]
