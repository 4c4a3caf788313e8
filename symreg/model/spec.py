"""A model as the user wrote it: plain text and numbers, read without loading SymPy."""

import keyword
import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from symreg import catalog
from symreg.errors import InputError, one_of, suggestion
from symreg.model.ranges import LABELS, Range

MAX_FILE_BYTES = 100_000
MAX_TEXT = 2_000
MAX_PARAMETERS = 12

# Parameters become keyword arguments, so they cannot share a name with another argument.
RESERVED_NAMES = frozenset(
    {"y", "z", "h", "theta", "lam", "m", "pi", "np", "special", "X", "lams", "count", "offset"}
    | {"sample_weight", "fit_intercept", "tol", "max_iter", "start", "step", "score", "PARAMETERS"}
    | set(keyword.kwlist)
)


@dataclass(frozen=True)
class Parameter:
    name: str
    default: float
    range: Range = Range()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,29}", self.name):
            raise InputError(
                f"{self.name!r} cannot name a parameter: use up to 30 ASCII letters, digits and "
                "underscores, starting with a letter."
            )
        if self.name in RESERVED_NAMES:
            raise InputError(
                f"{self.name!r} cannot name a parameter: it already has a meaning in formulas or "
                "in generated code."
            )
        if self.default not in self.range:
            raise InputError(f"{self.name} must be in {self.range}, not {self.default:g}.")


@dataclass(frozen=True)
class PenaltySpec:
    penalty: str
    name: str = "custom"
    description: str = ""
    usage: str = ""
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Spec:
    loss: str
    name: str = "custom"
    description: str = ""
    usage: str = ""
    hypothesis: str = "z"
    labels: str = "real"
    likelihood: str = "none"
    penalty: str | None = None  # a formula
    penalty_name: str = ""
    parameters: tuple[Parameter, ...] = ()

    def __post_init__(self) -> None:
        one_of("labels", self.labels, list(LABELS))
        one_of("likelihood", self.likelihood, ["none", "exact", "scaled"])
        if len(self.parameters) > MAX_PARAMETERS:
            raise InputError(f"a model may have at most {MAX_PARAMETERS} parameters.")

    def to_table(self) -> dict[str, Any]:
        """Return the keys of a model file that defines this model without the catalog."""
        keys = ("name", "description", "hypothesis", "loss", "labels", "likelihood", "penalty")
        table: dict[str, Any] = {key: getattr(self, key) for key in keys if getattr(self, key)}
        table["parameters"] = {
            p.name: {"default": p.default, "range": str(p.range)} for p in self.parameters
        }
        return table


def refuse_if_long(text: str, role: str) -> None:
    if len(text) > MAX_TEXT:
        raise InputError(f"the {role} has {len(text):,} characters; the limit is {MAX_TEXT:,}.")


def resolve(
    model: str | os.PathLike[str] | None = None,
    *,
    loss: str | None = None,
    hypothesis: str | None = None,
    labels: str | None = None,
    penalty: str | None = None,
    params: Mapping[str, float] | None = None,
    ranges: Mapping[str, str] | None = None,
) -> Spec:
    """Turn the choices that every interface offers into one Spec."""
    if (model is None) == (loss is None):
        raise InputError("give either a model (a catalog name or a file) or a loss formula.")
    if model is not None:
        if hypothesis is not None or labels is not None:
            raise InputError("a hypothesis or labels go with a loss formula, not with a model.")
        table = read_table(_locate(os.fspath(model)))
        table.setdefault("name", Path(model).stem)
    else:
        given = {"loss": loss, "hypothesis": hypothesis, "labels": labels}
        table = {key: value for key, value in given.items() if value is not None}
    if penalty is not None:
        table["penalty"] = penalty
    spec = from_table(table)
    declared = {parameter.name: parameter for parameter in spec.parameters}
    params, ranges = params or {}, ranges or {}
    for name in dict.fromkeys([*params, *ranges]):
        known = declared.get(name)
        if known is None and name not in params:
            hint = suggestion(name, [*declared, *params]) or f" Add --param {name}=VALUE."
            raise InputError(f"{name!r} has a range, but is not a parameter.{hint}")
        limits = Range.parse(ranges[name]) if name in ranges else known.range if known else Range()
        value = known.default if known and name not in params else _number(name, params[name])
        declared[name] = Parameter(name, value, limits)
    # A model's own penalty is part of it, and needs no mention in its title.
    added = spec.penalty_name if penalty is not None and spec.penalty else ""
    return replace(spec, parameters=tuple(declared.values()), penalty_name=added)


def from_table(table: Mapping[str, Any]) -> Spec:
    keys = ("name", "description", "usage", "hypothesis", "loss", "labels", "likelihood", "penalty")
    fields = _fields(table, keys, required="loss")
    if fields.setdefault("penalty", "none") == "none":
        del fields["penalty"]
        return Spec(**fields)
    penalty = load_penalty(fields["penalty"])
    own = {parameter.name for parameter in fields["parameters"]}
    fields["parameters"] += tuple(p for p in penalty.parameters if p.name not in own)
    return Spec(**{**fields, "penalty": penalty.penalty}, penalty_name=penalty.name)


def load_penalty(name_or_formula: str) -> PenaltySpec:
    if name_or_formula in catalog.PENALTIES:
        table = read_table(catalog.PENALTIES[name_or_formula])
        keys = ("name", "description", "usage", "penalty")
        return PenaltySpec(**_fields(table, keys, required="penalty"))
    if re.fullmatch(r"[\w]+(-net)?", name_or_formula):
        raise InputError(
            f"unknown penalty {name_or_formula!r}.{suggestion(name_or_formula, catalog.PENALTIES)}"
            f" The catalog has {', '.join(catalog.PENALTIES)}; a formula uses lam and theta."
        )
    return PenaltySpec(name_or_formula)


def read_table(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a model file may be ({MAX_FILE_BYTES:,} bytes).")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _locate(model: str) -> Path:
    if model in catalog.MODELS:
        return catalog.MODELS[model]
    if os.path.isfile(model):
        return Path(model)
    if model.lower().endswith(".toml"):
        raise InputError(f"there is no model file {model!r}.")
    hint = suggestion(model, catalog.MODELS)
    if not hint and re.search(r"[-+*^(]", model):
        hint = " A formula is given as the loss (--loss)."
    raise InputError(f"unknown model {model!r}.{hint} `symreg list` shows the catalog.")


def _fields(table: Mapping[str, Any], keys: tuple[str, ...], required: str) -> dict[str, Any]:
    fields = dict(table)
    parameters = fields.pop("parameters", {})
    for key, value in fields.items():
        one_of("key", key, [*keys, "parameters"])
        if not isinstance(value, str):
            raise InputError(f"{key} must be a string, not {value!r}.")
        if len(value) > MAX_TEXT:
            raise InputError(f"{key} has {len(value):,} characters; the limit is {MAX_TEXT:,}.")
    if required not in fields:
        raise InputError(f"the key {required!r} is missing.")
    if not isinstance(parameters, Mapping):
        raise InputError("parameters must be a table: start it with [parameters].")
    fields["parameters"] = tuple(_parameter(name, entry) for name, entry in parameters.items())
    return fields


def _parameter(name: str, entry: Any) -> Parameter:
    if not isinstance(entry, Mapping):
        return Parameter(name, _number(name, entry))
    for key in entry:
        one_of(f"key of the parameter {name}:", key, ["default", "range"])
    if "default" not in entry:
        raise InputError(f"the parameter {name!r} needs a default.")
    limits = Range.parse(str(entry.get("range", Range())))
    return Parameter(name, _number(name, entry["default"]), limits)


def _number(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"the parameter {name!r} must be a finite number, not {value!r}.")
    return number
