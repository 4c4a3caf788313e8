"""What the user says that each column of a table is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from symreg.errors import InputError
from symreg.tables.reader import Table


@dataclass(frozen=True)
class Roles:
    response: str
    features: Sequence[str] | None = None  # by default, every column with no other role
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    offset: str | None = None
    # By parameter. By default a column goes by its own name, and a varied one has z's features.
    columns: Mapping[str, str] = field(default_factory=dict)
    varied: Mapping[str, Sequence[str]] = field(default_factory=dict)
    order: Sequence[str] | None = None  # of the response's classes
    baselines: Sequence[str] = ()  # each is COLUMN=LEVEL

    def baselines_in(self, table: Table) -> dict[str, str]:
        """Each level, by its column's name in the table."""
        levels: dict[str, str] = {}
        for column, level in (_column_and_level(table, text) for text in self.baselines):
            if levels.setdefault(column, level) != level:
                raise InputError(f"--baseline gives {column!r} two levels; choose one.")
        return levels


def _column_and_level(table: Table, text: str) -> tuple[str, str]:
    """Either may hold an equals sign, as in age=>=65."""
    splits = [(text[:k], text[k + 1 :].strip()) for k, letter in enumerate(text) if letter == "="]
    if not splits:
        raise InputError(f"write --baseline COLUMN=LEVEL, not {text!r}.")
    column, level = next((each for each in splits[::-1] if each[0] in table.names), splits[0])
    return table.find(column), level
