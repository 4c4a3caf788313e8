"""A parameter: its name, its values, and who chooses among them."""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from symreg.errors import InputError, one_of
from symreg.model.ranges import LABELS, Labels, Range

MODES = ("fixed", "estimate", "vary", "column")

# Parameters become keyword arguments, so they cannot share a name with another argument.
RESERVED_NAMES = frozenset(
    {"y", "z", "h", "theta", "lam", "m", "pi", "np", "special", "X", "lams", "count", "offset"}
    | {"sample_weight", "fit_intercept", "tol", "max_iter", "start", "step", "score", "PARAMETERS"}
    | set(keyword.kwlist)
)


@dataclass(frozen=True)
class Parameter:
    name: str
    default: float  # for a column, only a typical value
    range: Range = Range()  # noqa: RUF009 (frozen)
    mode: str = "fixed"
    whole: bool = False  # only whole numbers
    is_start: bool = False  # the user chose the default, for a fit to begin from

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
        one_of(f"mode of the parameter {self.name}:", self.mode, MODES)
        if self.values.outside(self.default):
            raise InputError(f"{self.name} must be {self.values.wanted}, not {self.default:g}.")
        if self.is_free and self.whole:
            raise InputError(f"{self.name} takes only whole numbers, so no fit can estimate it.")
        if self.is_free and self.default in (self.range.low, self.range.high):
            raise InputError(f"{self.name} cannot start at {self.default:g}, an end of its range.")

    @classmethod
    def of(cls, name: str, value: Any, limits: str, mode: str) -> Parameter:
        """`limits` is an interval or a label domain. With no value, a typical one stands in."""
        domain = LABELS.get(limits) if isinstance(limits, str) else None
        if domain and domain.has_classes:
            raise InputError(f"only y can be {limits!r}, and not the parameter {name!r}.")
        interval = domain.range if domain else Range.parse(limits)
        if value is None and mode == "fixed":
            raise InputError(f"the parameter {name!r} needs a default.")
        whole = bool(domain and domain.whole)
        if value is None:
            value = domain.samples[0] if domain and whole else interval.inner_point
        return cls(name, number(name, value), interval, mode, whole)

    @classmethod
    def from_entry(cls, name: str, entry: Any) -> Parameter:
        """From a model file."""
        if not isinstance(entry, Mapping):
            return cls(name, number(name, entry))
        for key in entry:
            one_of(f"key of the parameter {name}:", key, ["default", "range", "mode"])
        limits, mode = str(entry.get("range", Range())), str(entry.get("mode", "fixed"))
        return cls.of(name, entry.get("default"), limits, mode)

    def to_entry(self) -> dict[str, Any]:
        entry = {"default": self.default, "range": self.limits, "mode": self.mode}
        left_out = {"fixed": "mode", "column": "default"}.get(self.mode)
        return {key: value for key, value in entry.items() if key != left_out}

    def changed(self, value: Any, limits: str | None, mode: str | None) -> Parameter:
        """A value fixes it, unless a mode comes with the value."""
        is_given = value is not None
        mode = mode or ("fixed" if is_given else self.mode)
        bare = Parameter.of(self.name, None, limits or self.limits, "column")
        is_inside = bare.range.low < self.default < bare.range.high
        kept = self.default if mode == "fixed" or (is_inside and not bare.whole) else bare.default
        default = number(self.name, value) if is_given else kept
        return replace(bare, default=default, mode=mode, is_start=is_given and mode != "fixed")

    @property
    def is_free(self) -> bool:
        """Whether a fit finds it."""
        return self.mode in ("estimate", "vary")

    @property
    def is_by_row(self) -> bool:
        return self.mode in ("vary", "column")

    @property
    def values(self) -> Labels:
        """Those that it may take."""
        named = (d for d in LABELS.values() if d.whole and d.range == self.range)
        return next(named) if self.whole else Labels("", self.range, f"in {self.range}", ())

    @property
    def limits(self) -> str:
        """Its range, as a user would write it."""
        return self.values.name or str(self.range)


def number(name: str, value: Any) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        result = math.nan
    if not math.isfinite(result):
        raise InputError(f"the parameter {name!r} must be a finite number, not {value!r}.")
    return result
