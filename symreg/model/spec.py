"""A model as the user wrote it: plain text and numbers, read without loading SymPy."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from symreg import catalog
from symreg.errors import InputError, one_of, suggestion
from symreg.model.parameter import Parameter, number
from symreg.model.ranges import LABELS, Range

MAX_FILE_BYTES = 100_000
MAX_TEXT = 2_000
MAX_PARAMETERS = 12
MAX_FREE = 5  # of them


_FORMULAS = ("hypothesis", "loss", "density", "constant", "penalty")
_KEYS = ("name", "description", "usage", *_FORMULAS, "labels", "likelihood")


@dataclass(frozen=True)
class PenaltySpec:
    penalty: str
    name: str = "custom"
    description: str = ""
    usage: str = ""
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Spec:
    loss: str = ""
    density: str = ""  # of y, in place of a loss
    name: str = "custom"
    description: str = ""
    usage: str = ""
    hypothesis: str = "z"
    labels: str = "real"
    likelihood: str = "none"
    constant: str = ""  # what the loss leaves out of -log P(y)
    penalty: str | None = None  # a formula
    penalty_name: str = ""
    parameters: tuple[Parameter, ...] = ()

    def __post_init__(self) -> None:
        one_of("labels", self.labels, list(LABELS))
        one_of("likelihood", self.likelihood, ["none", "exact", "scaled"])
        if len(self.parameters) > MAX_PARAMETERS:
            raise InputError(f"a model may have at most {MAX_PARAMETERS} parameters.")
        if sum(p.is_free for p in self.parameters) > MAX_FREE:
            raise InputError(f"a model may estimate or vary at most {MAX_FREE} parameters.")
        modes = {p.name: p.mode for p in self.parameters}
        if "features" in modes and "vary" in modes.values():
            raise InputError("where a parameter varies, none can be called 'features'.")
        if self.constant and (self.density or self.likelihood != "exact"):
            raise InputError('a constant goes with a loss whose likelihood is "exact".')
        if self.density and self.likelihood != "exact":
            raise InputError('the likelihood of a density is "exact".')
        if LABELS[self.labels].has_classes:
            self._check_for_classes()

    def _check_for_classes(self) -> None:
        if self.labels == "ordered" and (self.constant or self.likelihood != "exact"):
            raise InputError('the likelihood of ordered classes is "exact", with no constant.')
        for p in self.parameters:
            if p.name in ("K", "classes", "cuts"):
                raise InputError(f"{p.name!r} cannot name a parameter of a model with classes.")
            if p.is_free:
                raise InputError(
                    f"a model with classes cannot estimate or vary a parameter, like {p.name}. "
                    f"Give it a value, as with --param {p.name}=1."
                )

    @property
    def formulas(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in _FORMULAS if getattr(self, key)}

    def to_table(self) -> dict[str, Any]:
        """Return the keys of a model file that defines this model without the catalog."""
        keys = (key for key in _KEYS if key != "usage")
        table: dict[str, Any] = {key: getattr(self, key) for key in keys if getattr(self, key)}
        table["parameters"] = {p.name: p.to_entry() for p in self.parameters}
        return table


def refuse_if_long(text: str, role: str) -> None:
    if len(text) > MAX_TEXT:
        raise InputError(f"the {role} has {len(text):,} characters; the limit is {MAX_TEXT:,}.")


def resolve(
    model: str | os.PathLike[str] | None = None,
    *,
    loss: str | None = None,
    density: str | None = None,
    hypothesis: str | None = None,
    labels: str | None = None,
    penalty: str | None = None,
    params: Mapping[str, float] | None = None,
    ranges: Mapping[str, str] | None = None,
    estimate: Sequence[str] | None = None,
    vary: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
) -> Spec:
    """Turn the choices that every interface offers into one Spec."""
    sources = sum(choice is not None for choice in (model, loss, density))
    if sources > 1 or not (sources or labels == "ordered"):
        raise InputError("give either a model (a catalog name or a file), a loss or a density.")
    given = {"loss": loss, "density": density, "hypothesis": hypothesis, "labels": labels}
    table: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if model is not None:
        own = {"name": Path(model).stem, **read_table(_locate(os.fspath(model)))}
        # Any distribution function suits ordered classes, since the loss follows from it.
        if table and not own.get("labels") == table.get("labels", "ordered") == "ordered":
            raise InputError("a hypothesis or labels go with a formula, not with a model.")
        table = own | table
    if penalty is not None:
        table["penalty"] = penalty
    spec = from_table(table)
    modes = _modes({"estimate": estimate, "vary": vary, "column": columns})
    parameters = _adjusted(spec.parameters, params or {}, ranges or {}, modes)
    if spec.likelihood == "scaled":
        _refuse_if_fitted_in_loss(spec, parameters)
    # A model's own penalty is part of it, and needs no mention in its title.
    added = spec.penalty_name if penalty is not None and spec.penalty else ""
    return replace(spec, parameters=parameters, penalty_name=added)


def _refuse_if_fitted_in_loss(spec: Spec, parameters: tuple[Parameter, ...]) -> None:
    """What the loss leaves out has no h in it, so a parameter of h alone may be fitted.

    This is not a check of `Spec`, so that a fit that was saved with such a parameter still opens.
    """
    names = re.findall(r"[A-Za-z]\w*", spec.loss)
    for name in (p.name for p in parameters if p.is_free and p.name in names):
        raise InputError(
            f"{name} cannot be estimated or varied: the loss of {spec.name} is a likelihood only "
            f"up to a scale, and the terms that it leaves out may depend on {name}, so the fit "
            f"would be biased. Give {name} a value, or write the whole density."
        )


def _modes(choices: Mapping[str, Sequence[str] | None]) -> dict[str, str]:
    modes: dict[str, str] = {}
    for mode, names in choices.items():
        for name in [names] if isinstance(names, str) else () if names is None else names:
            if modes.setdefault(name, mode) != mode:
                raise InputError(f"{name!r} has two modes, {modes[name]} and {mode}; choose one.")
    return modes


def _adjusted(
    parameters: tuple[Parameter, ...],
    values: Mapping[str, float],
    ranges: Mapping[str, str],
    modes: Mapping[str, str],
) -> tuple[Parameter, ...]:
    """A model's parameters, with the user's changes and additions."""
    declared = {parameter.name: parameter for parameter in parameters}
    for name in dict.fromkeys([*values, *modes, *ranges]):
        if name not in (*declared, *values, *modes):
            hint = suggestion(name, [*declared, *values, *modes]) or f" Add --param {name}=VALUE."
            raise InputError(f"{name!r} has a range, but is not a parameter.{hint}")
        if name in values and modes.get(name) == "column":
            raise InputError(f"{name!r} is a column, so it cannot have one value as well.")
        known = declared.get(name) or Parameter(name, Range().inner_point)
        value = number(name, values[name]) if name in values else None
        declared[name] = known.changed(value, ranges.get(name), modes.get(name))
    return tuple(declared.values())


def from_table(table: Mapping[str, Any]) -> Spec:
    if "loss" in table and "density" in table:
        raise InputError("a model has a loss or a density, but not both.")
    if table.get("labels") == "ordered":
        implied = {} if "density" in table else {"loss": "-log(h)"}
        table = {"hypothesis": "sigmoid(z)", "likelihood": "exact", **implied, **table}
    fields = _fields(table, _KEYS, required="density" if "density" in table else "loss")
    if "density" in fields:
        fields.setdefault("likelihood", "exact")
    formulas = (fields.get(key, "") for key in ("hypothesis", "loss", "density"))
    if any(re.search(r"\b(sum|softmax|logsumexp)\s*\(", formula) for formula in formulas):
        fields.setdefault("labels", "classes")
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
    fields["parameters"] = tuple(Parameter.from_entry(*item) for item in parameters.items())
    return fields
