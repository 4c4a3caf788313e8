"""Reads y: numbers, two texts, or classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symreg.errors import InputError
from symreg.model.ranges import LABELS, Labels
from symreg.tables.coding import MAX_LEVELS, Array, Coder, Column, as_number, listed
from symreg.tables.spelling import folded

_USE_CLASSES = "For more than two classes, fit softmax, or ordinal if they have an order"


@dataclass(frozen=True, eq=False)
class Labelled:
    column: Column
    y: Any  # numbers, or the positions of classes
    left_out: tuple[str, ...] = ()  # classes whose rows have no weight


@dataclass(frozen=True)
class Response:
    """The column of y, and what the user has said of it."""

    name: str
    labels: Labels
    is_categorical: bool
    order: Sequence[str] | None
    baseline: str | None

    def __post_init__(self) -> None:
        if self.order is not None and not self.labels.has_classes:
            raise InputError("--order is for a model with classes, such as ordinal or softmax.")
        if self.baseline is not None and self.labels is LABELS["ordered"]:
            raise InputError("ordered classes have no baseline. Give their order with --order.")

    def read(self, coder: Coder, weights: Array | None) -> Labelled:
        if not self.labels.has_classes:
            return self._values(coder)
        found = self._classes(coder)
        self._refuse_if_too_many(found, weights)
        ranking = self._ranking(coder, found.column)
        if self.baseline is not None:
            first = found.column.position(self.baseline, "--baseline")
            ranking.sort(key=lambda k: k != first)
        # A row with no weight counts as absent, and so does a class that has only such rows.
        totals = np.bincount(found.y, weights)
        if self.baseline is not None and not totals[ranking[0]]:
            raise InputError(f"{self.baseline!r} cannot be the baseline: its rows have no weight.")
        if len(kept := [k for k in ranking if totals[k]]) < 2:
            among = " among the rows that have a weight" * (len(kept) < len(ranking))
            raise InputError(f"the response {self.name!r} needs two classes or more{among}.")
        return _arranged(found, kept)

    def _values(self, coder: Coder) -> Labelled:
        column = coder.learn(self.name)
        if len(column.levels) not in (0, 2):
            raise InputError(
                f"the response {self.name!r} must be numbers or two texts, but it has "
                f"{listed(column.levels)}." + f" {_USE_CLASSES}." * (len(column.levels) > 2)
            )
        column = column if self.baseline is None else column.with_baseline(self.baseline)
        hint = f". {_USE_CLASSES}" if self._looks_like_classes(coder) else ""
        return Labelled(column, coder.values(column, self.labels, "for this model it", hint))

    def _looks_like_classes(self, coder: Coder) -> bool:
        """Three whole numbers or more, where the model wants 0 and 1."""
        numbers = coder.only_numbers(self.name) if self.labels.is_probability else None
        return numbers is not None and not (numbers % 1).any() and len(np.unique(numbers)) > 2

    def _classes(self, coder: Coder) -> Labelled:
        """Sorted, each as the file spells it. Among numbers, 2 and 2.0 are one class."""
        texts, positions = coder.table.levels(self.name)
        allowed = list(filter(None, texts)) if self.is_categorical else self.order or ()
        hint = ". If that is a class, name the column in --categorical"
        coder.refuse_gaps(self.name, texts, positions, allowed, hint)
        if self.order is None and coder.has_numbers(self.name):
            coder.numbers(self.name, ". If it is a class too, list them all with --order")
        keys = np.array([folded(text or "") for text in texts])
        numbers = None if self.is_categorical else coder.only_numbers(self.name)
        if numbers is not None:
            keys = numbers[np.unique(positions, return_index=True)[1]]
            if np.abs(keys).max() >= 2**53:
                raise InputError(
                    f"the classes of {self.name!r} have more digits than a number keeps. Name the "
                    "column in --categorical."
                )
        _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
        return Labelled(Column(self.name, tuple(texts[k] or "" for k in firsts)), codes[positions])

    def _refuse_if_too_many(self, found: Labelled, weights: Array | None) -> None:
        """A price or a measurement is seldom meant as classes."""
        levels = found.column.levels
        sizes = np.maximum(np.bincount(found.y), np.bincount(found.y, weights))
        is_thin = len(levels) > 10 and np.median(sizes) <= 2
        is_measured = len(levels) > 50 and any(as_number(level) % 1 > 0 for level in levels)
        if len(levels) > MAX_LEVELS:
            advice = f"The limit is {MAX_LEVELS:,} classes."
        elif (is_thin or is_measured) and not self.is_categorical and self.order is None:
            advice = "If they are classes, name the column in --categorical."
        else:
            return
        raise InputError(
            f"the response {self.name!r} has {len(levels):,} different values in {len(found.y):,} "
            f"rows, too many for classes. For an amount, fit a model such as linear. {advice}"
        )

    def _ranking(self, coder: Coder, column: Column) -> list[int]:
        """The positions of the levels, in the order in which the model takes them."""
        if self.order is not None:
            return _typed_order(column, self.order)
        values = [as_number(level) for level in column.levels]
        if np.isfinite(values).all() and self.is_categorical:
            return np.argsort(values, kind="stable").tolist()
        if self.labels is LABELS["ordered"] and coder.only_numbers(self.name) is None:
            raise InputError(
                f"the classes of {self.name!r} are texts: {listed(column.levels)}. List them from "
                "lowest to highest, as in --order A,B,C."
            )
        return list(range(len(values)))


def _typed_order(column: Column, order: Sequence[str]) -> list[int]:
    positions = Counter(column.position(level, "--order") for level in order)
    if repeated := [column.levels[k] for k, count in positions.items() if count > 1]:
        raise InputError(f"--order has {listed(repeated)} more than once.")
    if missing := [level for k, level in enumerate(column.levels) if k not in positions]:
        raise InputError(f"--order lacks {listed(missing)}, which column {column.name!r} holds.")
    return list(positions)


def _arranged(found: Labelled, ranking: Sequence[int]) -> Labelled:
    """With only these classes, in this order. The rows of any other go to the first."""
    codes = np.zeros(len(found.column.levels), np.intp)
    codes[ranking] = np.arange(len(ranking))
    levels = found.column.levels
    column = replace(found.column, levels=tuple(levels[k] for k in ranking))
    left_out = tuple(level for k, level in enumerate(levels) if k not in ranking)
    return Labelled(column, codes[found.y], left_out)
