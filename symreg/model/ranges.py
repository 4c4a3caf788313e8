"""The values that labels and parameters may take."""

import math
import re
from dataclasses import dataclass
from typing import Any

from symreg.errors import InputError


@dataclass(frozen=True)
class Range:
    low: float = -math.inf
    high: float = math.inf
    includes_low: bool = False
    includes_high: bool = False

    @classmethod
    def parse(cls, text: str) -> Range:
        """Read an interval such as "(0, 1]" or "[0, inf)"."""
        typed = text.replace("∞", "inf").replace("−", "-") if isinstance(text, str) else ""
        match = re.fullmatch(r"\s*([\[(])([^,]+),([^,]+)([\])])\s*", typed)
        try:
            low, high = (float(match[2]), float(match[3])) if match else (math.nan, math.nan)
        except ValueError:
            low = high = math.nan
        if not match or not low < high:
            raise InputError(
                f'{text!r} is not a range. Write one as "(0, 1)" or "[0, inf)", lower end first, '
                "or name a domain such as binary or count."
            )
        return cls(
            low, high, match[1] == "[" and low > -math.inf, match[4] == "]" and high < math.inf
        )

    def __contains__(self, value: float) -> bool:
        above = value >= self.low if self.includes_low else value > self.low
        return above and (value <= self.high if self.includes_high else value < self.high)

    @property
    def inner_point(self) -> float:
        low = self.low if self.low > -math.inf else min(self.high - 2, 0)
        return (low + (self.high if self.high < math.inf else low + 2)) / 2

    def shared_with(self, other: Range) -> Range | None:
        low, high = max(self.low, other.low), min(self.high, other.high)
        ends = (end in self and end in other for end in (low, high))
        return Range(low, high, *ends) if low < high else None

    def joined_with(self, other: Range) -> Range:
        """The smallest range that holds both."""
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Range(low, high, *(end in self or end in other for end in (low, high)))

    def __str__(self) -> str:
        opening, closing = "(["[self.includes_low], ")]"[self.includes_high]
        return f"{opening}{self.low:.15g}, {self.high:.15g}{closing}"


@dataclass(frozen=True)
class Labels:
    name: str
    range: Range
    wanted: str  # completes "y must be ..."
    samples: tuple[float, ...]  # typical values first, then the edges
    whole: bool = False  # only whole numbers

    def outside(self, y: Any) -> Any:
        """Whether a label, or each of an array of them, is not allowed."""
        limits = self.range
        below = y < limits.low if limits.includes_low else y <= limits.low
        above = y > limits.high if limits.includes_high else y >= limits.high
        return below | above | (y % 1 != 0) if self.whole else below | above

    @property
    def has_classes(self) -> bool:
        return self.name in ("classes", "ordered")

    @property
    def is_binary(self) -> bool:
        return self.whole and self.is_probability

    @property
    def is_probability(self) -> bool:
        return self.range == UNIT


UNIT = Range(0, 1, True, True)

LABELS = {
    labels.name: labels
    for labels in (
        Labels("real", Range(), "a finite number", (3.0, -0.7, 0.0, 1.0, -40.0, 1e-6, 1e6)),
        Labels("binary", UNIT, "0 or 1", (1.0, 0.0), whole=True),
        Labels("unit", UNIT, "0 or 1, or a proportion between them", (0.3, 1.0, 0.0)),
        Labels(
            "nonnegative", Range(0, includes_low=True), "0 or more", (3.0, 0.4, 0.0, 1.0, 1e-6, 1e6)
        ),
        Labels("positive", Range(0), "more than 0", (3.0, 0.4, 1.0, 1e-6, 1e6)),
        Labels("proportion", Range(0, 1), "more than 0 and less than 1", (0.3, 0.8, 1e-6, 0.999)),
        Labels(
            "count",
            Range(0, includes_low=True),
            "a whole number, 0 or more",
            (3.0, 0.0, 1.0, 40.0, 1e6),
            whole=True,
        ),
        # In a formula, such a y is one entry of the row's one-hot vector.
        Labels("classes", UNIT, "one of K classes", (1.0, 0.0), whole=True),
        Labels("ordered", UNIT, "one of K classes, in order", (1.0, 0.0), whole=True),
    )
}
