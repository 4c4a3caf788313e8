"""Reads a CSV, TSV or Parquet file with DuckDB, and hands out its columns as numbers or text."""

import glob
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from symreg.errors import InputError, require, suggestion
from symreg.tables.spelling import Spellings

duckdb = require("duckdb", "data")

# What a number looks like with each decimal mark, with or without marks between thousands.
_SPELLINGS = {
    ".": r"[-+]?(\d{1,3}([, ']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?",
    ",": r"[-+]?(\d{1,3}([. ']\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?",
}
_HEADER_SEARCH = 30  # rows


@dataclass(frozen=True)
class FileOptions:
    header: bool = True
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"


class Table:
    """Rows are numbered from 1, from the first row of data. Empty rows do not count."""

    def __init__(self, path: str, options: FileOptions) -> None:
        self.path, self.decimal = path, options.decimal
        if not Path(path).is_file():
            raise InputError(f"there is no data file {path!r}.")
        self._database = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": ""}
        )
        self._database.execute("SET enable_progress_bar = false")
        is_parquet = Path(path).suffix.lower() in (".parquet", ".pq")
        try:
            if is_parquet:
                self._load_parquet()
            else:
                self._load_text(options)
        except duckdb.Error as error:
            raise InputError(f"cannot read {path}: {_cause(error)}") from None
        self._types = {row[0]: row[1] for row in self._query("DESCRIBE raw")}
        given = list(self._types) if is_parquet else self._take_header() if options.header else None
        self._drop_empty_rows()
        self._fields = self._name_fields(given)
        self._spellings = Spellings(self._fields)
        self.rows = self._query("SELECT count(*) FROM raw")[0][0]
        if not self.rows:
            raise InputError(f"{path} has no rows of data.")

    def _load_parquet(self) -> None:
        query = "CREATE TABLE raw AS FROM read_parquet(?, hive_partitioning = false)"
        self._database.execute(query, [glob.escape(str(Path(self.path).resolve()))])

    def _load_text(self, options: FileOptions) -> None:
        # Every cell comes as text, so that a typo cannot quietly change a column's type.
        settings = "header = false, all_varchar = true, comment = '', quote = '\"'"
        settings += "" if options.header else ", skip = 0"
        settings += ", delim = ?" if options.delimiter else ""
        query = f"CREATE TABLE raw AS FROM read_csv(?, hive_partitioning = false, {settings})"
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "table.csv")
            _transcode(self.path, options.encoding, copy)
            self._database.execute(query, list(filter(None, [str(copy), options.delimiter])))
        if not options.delimiter and len(self._query("DESCRIBE raw")) == 1:
            self._split_at_spaces()

    def _split_at_spaces(self) -> None:
        """Columns may be lined up with runs of spaces, which DuckDB's reader does not take."""
        cells = r"regexp_split_to_array(trim(column0), '\s+')"
        counts = self._query(f"SELECT DISTINCT len({cells}) FROM raw WHERE trim(column0) <> ''")
        if len(counts) == 1 and counts[0][0] > 1:
            columns = ", ".join(f"{cells}[{i + 1}] AS column{i}" for i in range(counts[0][0]))
            self._database.execute(f"CREATE OR REPLACE TABLE raw AS SELECT {columns} FROM raw")

    def _query(self, query: str) -> list[tuple]:
        return self._database.execute(query).fetchall()

    def _take_header(self) -> list[str]:
        """The first row that is about as full as any. A title above it is not."""
        rows = self._query(f"FROM raw LIMIT {_HEADER_SEARCH}")
        cells = [[" ".join((cell or "").split()) for cell in row] for row in rows]
        counts = [sum(map(bool, row)) for row in cells]
        if not any(counts):
            raise InputError(f"{self.path} is empty.")
        needed = max(max(counts) - 1, min(2, max(counts)))
        position = next(i for i, count in enumerate(counts) if count >= needed)
        self._database.execute(f"DELETE FROM raw WHERE rowid <= {position}")
        return cells[position]

    def _drop_empty_rows(self) -> None:
        first, *rest = (
            f"coalesce(trim({_quoted(field)}::VARCHAR), '') = ''" for field in self._types
        )
        # The CASE spares the other columns wherever the first is filled.
        self._database.execute(
            f"DELETE FROM raw WHERE CASE WHEN {first} THEN {' AND '.join(['true', *rest])} END"
        )

    def _name_fields(self, given: list[str] | None) -> dict[str, str]:
        names = given or [str(i) for i in range(1, len(self._types) + 1)]
        self.unnamed = []
        fields: dict[str, str] = {}
        for position, (name, field) in enumerate(zip(names, self._types, strict=True), 1):
            if name in fields:
                raise InputError(
                    f"{self.path} has two columns called {name!r}. Is its first row a header?"
                )
            if name:
                fields[name] = field
            elif self._query(f"SELECT count({self._text(field)}) FROM raw")[0][0]:
                self.unnamed.append(position)
        return fields

    @property
    def names(self) -> list[str]:
        return list(self._fields)

    def find(self, wanted: str) -> str:
        """A column's name as the file spells it, ignoring case, form and spacing if need be."""
        if wanted in self._fields:
            return wanted
        if (position := self._spellings.position(" ".join(wanted.split()))) is not None:
            return self.names[position]
        listed = ", ".join(name[:40] for name in self.names[:12]) + ", …" * (len(self.names) > 12)
        hint = suggestion(wanted, self.names)
        if len(self.names) == 1:
            hint = " It reads as one column: do all rows have the same number of fields?"
        raise InputError(f"{self.path} has no column {wanted!r}.{hint} Its columns are: {listed}")

    def _text(self, field: str) -> str:
        spaced = f"replace(replace({_quoted(field)}::VARCHAR, chr(160), ' '), chr(8239), ' ')"
        return f"nullif(trim({spaced}), '')"

    def numbers(self, name: str, decimal: str | None = None) -> NDArray[np.float64]:
        """The column, with NaN for each cell that is no number. `decimal` allows 1,234.5."""
        field = self._fields[name]
        value = _quoted(field)
        if decimal and self._types[field] == "VARCHAR":
            text = f"replace({self._text(field)}, '−', '-')"
            digits = f"replace(regexp_replace({text}, '[^-+0-9eE{decimal}]', '', 'g'), ',', '.')"
            value = (
                f"CASE WHEN regexp_full_match({text}, $${_SPELLINGS[decimal]}$$) THEN {digits} END"
            )
        query = f"SELECT coalesce(TRY_CAST({value} AS DOUBLE), 'NaN') AS x FROM raw"
        return self._database.execute(query).fetchnumpy()["x"]

    def levels(self, name: str) -> tuple[list[str | None], NDArray[np.intp]]:
        """The column's distinct texts, and each row's position among them. None is a gap."""
        column = (
            f"SELECT row_number() OVER () AS row, {self._text(self._fields[name])} AS text FROM raw"
        )
        self._database.execute(
            f"CREATE OR REPLACE TABLE levels AS "
            "SELECT text, row_number() OVER (ORDER BY text) - 1 AS position "
            f"FROM (SELECT DISTINCT text FROM ({column}))"
        )
        joined = f"SELECT position FROM ({column}) AS cells JOIN levels "
        joined += "ON cells.text IS NOT DISTINCT FROM levels.text ORDER BY row"
        texts = [row[0] for row in self._query("SELECT text FROM levels ORDER BY position")]
        return texts, self._database.execute(joined).fetchnumpy()["position"]

    def cell(self, name: str, index: int) -> str | None:
        query = f"SELECT {self._text(self._fields[name])} FROM raw"
        return self._query(f"{query} LIMIT 1 OFFSET {int(index)}")[0][0]

    def error(self, name: str, index: int, problem: str) -> InputError:
        cell = self.cell(name, index)
        found = "is empty" if cell is None else f"holds {cell[:60]!r}"
        return InputError(f"{self.path}: column {name!r}, row {index + 1} {found}; {problem}.")


def _transcode(path: str, encoding: str, copy: Path) -> None:
    """DuckDB lacks Windows's encodings, and takes mixed line ends only if it may cut long rows."""
    try:
        with open(path, encoding=encoding) as lines, open(copy, "w", encoding="utf-8") as output:
            output.writelines("\n" if line.isspace() else line for line in lines)
    except LookupError:
        raise InputError(f"there is no text encoding called {encoding!r}.") from None
    except UnicodeError:
        advice = "Give its encoding with --encoding, such as cp1252 or utf-16."
        raise InputError(f"cannot read {path}: it is not {encoding} text. {advice}") from None


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _cause(error: Exception) -> str:
    """DuckDB's account of what is wrong, without its advice on its own options."""
    text = str(error)
    if "sniffing" in text:
        return "its rows do not all have the same number of fields, or a quote is not closed."
    return " ".join(text.partition("Possible")[0].partition("LINE 1")[0].split())[:300]
