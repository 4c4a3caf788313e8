"""Turns a table's columns into numbers: as they are, or as indicators of their levels."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symreg.errors import InputError, suggestion
from symreg.model.ranges import Labels
from symreg.tables.reader import Table
from symreg.tables.spelling import Spellings, folded

Array = NDArray[np.float64]

MAX_LEVELS = 1_000
MAX_CELLS = 2_000_000_000
_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "inf", "-inf")
# Only these say by themselves which is 1. Alphabetical order could swap "dead" and "living".
_TRUTHS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
# An amount with a unit or a currency, a date or a time: none of them is a category.
# A band such as 18-25 is one, though.
_QUANTITY = re.compile(
    r"(?!\d+ ?- ?\d+$)[-−+(]?[$€£¥]?\s?[-−]?\d[\d\s.,'/:T-]*\s?([%$€£¥)Z]|\s[A-Za-z]{1,3})?"
)


@dataclass(frozen=True)
class Column:
    name: str
    levels: tuple[str, ...] = ()  # none for numbers; the first is the baseline, coded 0

    @property
    def terms(self) -> list[str]:
        """The names of the columns that it gives X."""
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.levels else [self.name]

    def with_baseline(self, level: str) -> Column:
        if not self.levels:
            raise InputError(
                f"column {self.name!r} holds numbers, so it has no baseline. If they are "
                "categories, name it in --categorical."
            )
        first = self.levels[self.position(level, "--baseline")]
        return Column(self.name, (first, *(each for each in self.levels if each != first)))

    def position(self, level: str, option: str) -> int:
        """Of a level that the user typed after this option. 2 will do for 2.0."""
        if (found := Spellings(self.levels).position(level)) is not None:
            return found
        equal = [k for k, each in enumerate(self.levels) if as_number(each) == as_number(level)]
        if len(equal) != 1:
            raise InputError(
                f"{option} has {level!r}, which column {self.name!r} never holds."
                f"{suggestion(level, self.levels)} It has {listed(self.levels)}."
            )
        return equal[0]


def as_number(text: str) -> float:
    """NaN if it is none."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return np.nan


def listed(levels: Sequence[str]) -> str:
    return ", ".join(repr(level[:40]) for level in levels[:6]) + ", …" * (len(levels) > 6)


def terms_of(columns: Sequence[Column]) -> list[str]:
    return [term for column in columns for term in column.terms]


class Coder:
    def __init__(self, table: Table, names: list[str]) -> None:
        """`names` are the columns that may hold numbers. They share one decimal mark."""
        self.table = table
        self._numbers = {name: table.numbers(name) for name in names}
        unread = [name for name, values in self._numbers.items() if np.isnan(values).any()]
        unread = [
            n
            for n in unread
            if re.search(r"\d", table.cell(n, int(np.argmax(np.isnan(self._numbers[n])))) or "")
        ]
        decimal = table.decimal or self._decimal_mark(unread)
        for name in names if decimal == "," else unread:
            self._numbers[name] = table.numbers(name, decimal)

    def _decimal_mark(self, names: list[str]) -> str:
        """The mark under which more cells are numbers. If it makes no odds, 1,234 is ambiguous."""
        readings = {mark: [self.table.numbers(name, mark) for name in names] for mark in ".,"}
        point, comma = (sum(int(np.isfinite(v).sum()) for v in readings[mark]) for mark in ".,")
        for name, first, second in zip(names, readings["."], readings[","], strict=True):
            differ = np.abs(first - second) > 0
            if point == comma and differ.any():
                problem = "that could be two numbers. Give the decimal mark with --decimal"
                raise self.table.error(name, int(np.argmax(differ)), problem)
        return "," if comma > point else "."

    def numbers(self, name: str, hint: str = "") -> Array:
        values = self._numbers[name]
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values)))
            is_gap = folded(self.table.cell(name, row) or "") in _GAPS
            raise self.table.error(name, row, "it must be a finite number" + hint * (not is_gap))
        return values

    def has_numbers(self, name: str) -> bool:
        """A column is text only if none of its cells is a number."""
        return name in self._numbers and not np.isnan(self._numbers[name]).all()

    def only_numbers(self, name: str) -> Array | None:
        """None unless every cell is one."""
        return self._numbers[name] if np.isfinite(self._numbers.get(name, np.nan)).all() else None

    def refuse_gaps(
        self,
        name: str,
        texts: Sequence[str | None],
        positions: Any,
        allowed: Collection[str] = (),
        hint: str = "",
    ) -> None:
        """`allowed` are texts that look like gaps but are not."""
        gaps = set(_GAPS) - set(map(folded, filter(None, allowed)))
        if (is_gap := np.take([folded(text or "") in gaps for text in texts], positions)).any():
            row = int(np.argmax(is_gap))
            raise self.table.error(
                name, row, "it must have a value" + hint * bool(texts[positions[row]])
            )

    def learn(self, name: str) -> Column:
        if self.has_numbers(name):
            self.numbers(name, ". If the column holds categories, name it in --categorical")
            return Column(name)
        texts, positions = self.table.levels(name)
        levels = {folded(text): text for text in reversed(texts) if text is not None}
        if not levels:
            raise self.table.error(name, 0, "the whole column is empty")
        if name in self._numbers:
            quantities = [bool(text and _QUANTITY.fullmatch(text)) for text in texts]
            if np.mean(np.take(quantities, positions)) > 0.5:
                problem = "write plain numbers, or name the column in --categorical"
                raise self.table.error(
                    name, int(np.argmax(np.take(quantities, positions))), problem
                )
        if len(levels) > MAX_LEVELS or len(levels) == self.table.rows > 2:
            raise InputError(
                f"column {name!r} has {len(levels):,} texts in {self.table.rows:,} rows, like "
                f"an identifier (the limit is {MAX_LEVELS:,} levels). Leave it out with --exclude."
            )
        return Column(name, tuple(levels[key] for key in sorted(levels)))

    def learn_indicator(self, name: str, one: str | None, advice: str) -> Column:
        """A column for 0 and 1. `one` is the level that means 1, where the texts leave a doubt."""
        if one is None and self.has_numbers(name):
            return Column(name)
        texts, positions = self.table.levels(name)
        self.refuse_gaps(name, texts, positions)
        levels = {folded(text): text for text in reversed(texts) if text}
        for pair in _TRUTHS if one is None else ():
            if set(levels) <= set(pair):
                return Column(name, tuple(levels.get(word, word) for word in pair))
        shown = listed(sorted(levels.values()))
        if len(levels) > 2:
            raise InputError(f"column {name!r} must hold two values at most, but has {shown}.")
        if one is None:
            raise InputError(f"column {name!r} holds {shown}. {advice}")
        if (chosen := levels.pop(folded(one), None)) is None:
            raise InputError(f"column {name!r} never holds {one!r}; it has {shown}.")
        return Column(name, (next(iter(levels.values()), f"not {chosen}"), chosen))

    def values(self, column: Column, allowed: Labels, subject: str, hint: str = "") -> Array:
        """One number for each row: the cell's own, or its level's."""
        name = self.table.find(column.name)
        values = self.codes(column).astype(float) if column.levels else self.numbers(name)
        if (wrong := allowed.outside(values)).any():
            problem = f"{subject} must be {allowed.wanted}{hint}"
            raise self.table.error(name, int(np.argmax(wrong)), problem)
        return values

    def codes(self, column: Column) -> NDArray[np.intp]:
        """Each row's level, however it is spelt."""
        name = self.table.find(column.name)
        texts, positions = self.table.levels(name)
        found = map(Spellings(column.levels).position, (text or "" for text in texts))
        codes = np.array([-1 if code is None else code for code in found])[positions]
        if (codes < 0).any():
            shown = ", ".join(column.levels[:8]) + ", …" * (len(column.levels) > 8)
            raise self.table.error(name, int(np.argmin(codes)), f"its levels are {shown}")
        return codes

    def matrix(self, columns: Sequence[Column]) -> Array:
        width = sum(len(column.terms) for column in columns)
        if width * self.table.rows > MAX_CELLS:
            raise InputError(f"X would have {width:,} columns and more than {MAX_CELLS:,} cells.")
        X, start = np.zeros((self.table.rows, width), order="F"), 0
        for column in columns:
            if column.levels:
                codes = self.codes(column)
                rows = np.flatnonzero(codes)
                X[rows, start + codes[rows] - 1] = 1
            else:
                X[:, start] = self.numbers(self.table.find(column.name))
            start += len(column.terms)
        return X
