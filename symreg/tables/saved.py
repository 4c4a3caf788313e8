"""A saved fit: versioned JSON with the model's definition and the coding of its columns."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symreg.errors import InputError
from symreg.model.spec import Spec, from_table
from symreg.tables.coding import Column

FORMAT = "symreg-fit"
VERSION = 1


@dataclass(frozen=True)
class SavedFit:
    spec: Spec
    lam: float | None
    response: Column
    features: list[Column]
    offset: str | None
    theta: list[float]

    def to_json(self) -> str:
        terms = [term for column in self.features for term in column.terms]
        content = {
            "format": FORMAT,
            "version": VERSION,
            "model": self.spec.to_table(),
            "lam": self.lam,
            "response": vars(self.response),
            "features": [vars(column) for column in self.features],
            "offset": self.offset,
            "intercept": self.theta[0],
            "coefficients": dict(zip(terms, self.theta[1:], strict=True)),
        }
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def read(cls, path: str) -> "SavedFit":
        try:
            content = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a saved fit: it is not JSON ({error}).") from None
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise InputError(f"{path} is not a saved fit. `symreg fit -o FILE` writes one.")
        if content.get("version") != VERSION:
            raise InputError(
                f"{path} has format version {content.get('version')!r}, and this symreg reads "
                f"version {VERSION}. Upgrade symreg."
            )
        try:
            features = [_column(entry) for entry in content["features"]]
            terms = [term for column in features for term in column.terms]
            theta = [
                float(content["intercept"]),
                *(float(content["coefficients"][t]) for t in terms),
            ]
            if not all(map(math.isfinite, theta)) or not isinstance(content["offset"], str | None):
                raise ValueError("a coefficient or the offset is not valid")
            spec = from_table(content["model"])
            return cls(
                spec,
                content["lam"],
                _column(content["response"]),
                features,
                content["offset"],
                theta,
            )
        except KeyError as error:
            raise InputError(f"{path} is damaged: it lacks {error}.") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from None


def _column(entry: Any) -> Column:
    if not all(isinstance(text, str) for text in (entry["name"], *entry["levels"])):
        raise ValueError("a column's name and levels must be text")
    return Column(entry["name"], tuple(entry["levels"]))
