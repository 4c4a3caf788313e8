"""A saved fit: versioned JSON with the model's definition and the coding of its columns."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from symreg.errors import InputError
from symreg.model.parameter import Parameter
from symreg.model.ranges import LABELS
from symreg.model.spec import Spec, from_table
from symreg.predictor import names_in_mode
from symreg.tables.coding import Array, Column, terms_of
from symreg.tables.schema import Schema

FORMAT = "symreg-fit"
# Version 2 added "columns" and "parameters", and version 3 classes.
VERSION = 3

_SCORE_KEYS = "intercept", "coefficients"
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


@dataclass(frozen=True, eq=False)
class SavedFit:
    spec: Spec
    lam: float | None
    schema: Schema
    theta: Array
    parameters: Mapping[str, Any]  # those that were fitted; all finite
    cuts: Array | None

    def to_json(self) -> str:
        schema = self.schema
        content = {
            "format": FORMAT,
            "version": VERSION,
            "model": self.spec.to_table(),
            "lam": self.lam,
            "response": vars(schema.response),
            "offset": schema.offset,
            "columns": {name: vars(column) for name, column in schema.columns.items()},
            **_score_entry(schema.features, self.theta, schema.scored_classes),
            **({} if self.cuts is None else {"cuts": self.cuts.tolist()}),
            "parameters": {
                name: _score_entry(schema.varied[name], value) if name in schema.varied else value
                for name, value in self.parameters.items()
            },
        }
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def read(cls, path: str) -> SavedFit:
        try:
            content = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a saved fit: it is not JSON ({error}).") from None
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise InputError(f"{path} is not a saved fit. `symreg fit -o FILE` writes one.")
        version = content.get("version")
        if isinstance(version, int) and version > VERSION:
            raise InputError(
                f"{path} has format version {version}, and this symreg reads up to version "
                f"{VERSION}. Upgrade symreg."
            )
        try:
            if version not in range(1, VERSION + 1):
                raise InputError("it has no valid version.")
            return cls._from_content(content)
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> SavedFit:
        spec = from_table(_item(content, "model", dict))
        labels, features = LABELS[spec.labels], _features(content)
        response = _classes(content) if labels.has_classes else _one_column(content, "response")
        varied: dict[str, list[Column]] = {}
        parameters: dict[str, Any] = {}
        for p in (p for p in spec.parameters if p.is_free):
            entries = _item(content, "parameters", dict)
            if p.mode == "vary":
                varied[p.name] = _features(entry := _item(entries, p.name, dict))
                parameters[p.name] = _coefficients(entry, varied[p.name])
            else:
                parameters[p.name] = _estimate(entries, p)
        columns = {
            name: _one_column(_item(content, "columns", dict), name)
            for name in names_in_mode(spec, "column")
        }
        offset = None if _item(content, "offset") is None else _item(content, "offset", str)
        schema = Schema(response, labels, features, offset, columns, varied)
        if offset is not None and schema.scored_classes:
            raise InputError("a model with a score for each class cannot have an offset.")
        theta = _coefficients(content, features, schema.scored_classes)
        cuts = _cuts(content, len(schema.cut_names)) if schema.cut_names else None
        return cls(spec, _item(content, "lam"), schema, theta, parameters, cuts)


def by_term(
    features: Sequence[Column], values: Array, classes: Sequence[str] = ()
) -> dict[str, Any]:
    """A score's coefficients, or a figure for each; by class, if each has a column of `values`."""
    if classes:
        scores = {name: by_term(features, values[:, k]) for k, name in enumerate(classes)}
        return {key: {name: scores[name][key] for name in classes} for key in _SCORE_KEYS}
    intercept, *rest = values.tolist()
    return {
        "intercept": intercept,
        "coefficients": dict(zip(terms_of(features), rest, strict=True)),
    }


def _score_entry(
    features: Sequence[Column], values: Array, classes: Sequence[str] = ()
) -> dict[str, Any]:
    return {"features": [vars(column) for column in features], **by_term(features, values, classes)}


def _features(entry: Any) -> list[Column]:
    return [_column(each) for each in _item(entry, "features", list)]


def _coefficients(entry: Any, features: Sequence[Column], classes: Sequence[str] = ()) -> Array:
    """The reverse of `by_term`."""
    if classes:
        parts = {key: _item(entry, key, dict) for key in _SCORE_KEYS}
        if any(part.keys() != set(classes) for part in parts.values()):
            raise InputError("its coefficients do not match its classes.")
        scores = ({key: part[name] for key, part in parts.items()} for name in classes)
        return np.column_stack([_coefficients(score, features) for score in scores])
    terms, coefficients = terms_of(features), _item(entry, "coefficients", dict)
    values = [_number(entry, "intercept"), *(_number(coefficients, term) for term in terms)]
    if sorted(terms) != sorted(coefficients):
        raise InputError("its coefficients do not match its features.")
    return np.array(values)


def _classes(content: Any) -> Column:
    response = _column(_item(content, "response"))
    if not len(set(response.levels)) == len(response.levels) > 1:
        raise InputError("its response must have two classes or more, all different.")
    return response


def _cuts(content: Any, count: int) -> Array:
    cuts = np.array([_number({"cuts": each}, "cuts") for each in _item(content, "cuts", list)])
    if len(cuts) != count or (np.diff(cuts) < 0).any():
        raise InputError(f"it must have {count} cuts, in increasing order.")
    return cuts


def _estimate(entries: Any, parameter: Parameter) -> float:
    if parameter.values.outside(value := _number(entries, parameter.name)):
        raise InputError(f"{parameter.name} must be {parameter.values.wanted}, not {value:g}.")
    return value


def _one_column(entry: Any, key: str) -> Column:
    """One that gives a single number for each row."""
    if len((column := _column(_item(entry, key))).levels) not in (0, 2):
        raise InputError(f"{key!r} must have two levels or none.")
    return column


def _column(entry: Any) -> Column:
    name, levels = _item(entry, "name", str), _item(entry, "levels", list)
    if not all(isinstance(level, str) for level in levels):
        raise InputError(f"the levels of {name!r} must be text.")
    return Column(name, tuple(levels))


def _number(entry: Any, key: str) -> float:
    value = _item(entry, key)
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise InputError(f"{key!r} must be a finite number.")
    return float(value)


def _item(entry: Any, key: str, kind: type = object) -> Any:
    if not isinstance(entry, dict) or key not in entry:
        raise InputError(f"it lacks {key!r}.")
    if not isinstance(entry[key], kind):
        raise InputError(f"{key!r} must be {_KINDS[kind]}.")
    return entry[key]
