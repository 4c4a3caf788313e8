"""Which columns of a table a model reads, and how they become its arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from symreg.model.ranges import Labels
from symreg.model.spec import Spec
from symreg.predictor import Inputs
from symreg.tables.coding import Coder, Column, terms_of


@dataclass(frozen=True)
class Schema:
    response: Column
    labels: Labels
    features: list[Column]
    offset: str | None
    columns: Mapping[str, Column] = field(default_factory=dict)  # by parameter
    varied: Mapping[str, list[Column]] = field(default_factory=dict)  # each one's features

    @property
    def terms(self) -> list[str]:
        return terms_of(self.features)

    @property
    def classes(self) -> tuple[str, ...]:
        """In the solver's order. A model for 0 and 1 has none, whatever y's texts."""
        return self.response.levels if self.labels.has_classes else ()

    @property
    def scored_classes(self) -> tuple[str, ...]:
        """Those of θ's columns, if each class has a score of its own."""
        return self.classes if self.labels.name == "classes" else ()

    @property
    def cut_names(self) -> list[str]:
        ordered = self.classes if self.labels.name == "ordered" else ()
        return [f"{below}|{above}" for below, above in pairwise(ordered)]

    @property
    def keywords(self) -> dict[str, Any]:
        """For a solver's `fit` and `path`."""
        return {"classes": list(self.classes)} if self.classes else {}

    @property
    def all_features(self) -> list[Column]:
        """Of any score."""
        own = [column for features in self.varied.values() for column in features]
        return list(dict.fromkeys(self.features + own))

    def numeric_names(self, needed: Collection[str]) -> list[str]:
        """The columns from which `inputs` reads numbers."""
        used = self.all_features + [c for name, c in self.columns.items() if name in needed]
        names = [column.name for column in used if not column.levels]
        return [*names, self.offset] if self.offset else names

    def inputs(self, coder: Coder, spec: Spec, needed: Collection[str]) -> Inputs:
        """Of the parameters that are columns, only the `needed` are read."""
        columns = {}
        for p in spec.parameters:
            if p.name in self.columns and p.name in needed:
                column = self.columns[p.name]
                hint = f". {level_advice(p.name, column.name)[:-1]}" * p.values.is_binary
                columns[p.name] = coder.values(column, p.values, p.name, hint)
        offset = coder.numbers(coder.table.find(self.offset)) if self.offset else None
        own = {
            name: coder.matrix(each) for name, each in self.varied.items() if each != self.features
        }
        return Inputs(coder.matrix(self.features), offset, columns, own)


def level_advice(parameter: str, column: str) -> str:
    return f"To say which value means 1, write --column {parameter}={column}=VALUE."
