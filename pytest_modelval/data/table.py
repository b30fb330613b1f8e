"""Rows as they were read, and where each came from."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, listing, suggestion

OWN_WEIGHTS = "{weight}"  # the column for weights that a file gives its rows outside its columns
_MOST_LISTED = 3
EXACT_INTEGERS = 2**53  # a float holds every integer below this


def folded(name: str) -> str:
    """A column name without the differences that do not count: case, padding and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True)
class Origin:
    """The file and line of each row, for messages."""

    sources: list[tuple[str, str]]  # a name, and whether its places are a "line" or a "row"
    source_of: Array
    numbers: Array

    @classmethod
    def of(cls, name: str, unit: str, numbers: Array) -> Origin:
        return cls([(name, unit)], np.zeros(len(numbers), np.int32), numbers)

    def take(self, rows: Array) -> Origin:
        """Return the origin of some of the rows."""
        return Origin(self.sources, self.source_of[rows], self.numbers[rows])

    def place(self, *rows: int | np.integer) -> str:
        """As in "churn.csv lines 212, 4077"."""
        by_source: dict[int, list[str]] = {}
        for row in rows:
            by_source.setdefault(self.source_of[row], []).append(str(self.numbers[row]))
        return "; ".join(
            f"{self.sources[source][0]} {self.sources[source][1]}{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
            for source, numbers in by_source.items()
        )

    def span(self, rows: Array) -> str:
        """As in "churn.csv lines 2 to 1025", for rows that are too many to list."""
        if len(rows) <= _MOST_LISTED:
            return self.place(*rows)
        first, last = rows.min(), rows.max()
        if self.source_of[first] != self.source_of[last]:
            return f"{len(rows):,} rows from {self.place(first)} to {self.place(last)}"
        name, unit = self.sources[self.source_of[first]]
        low, high = self.numbers[rows].min(), self.numbers[rows].max()
        whole = f"{name} {unit}s {low} to {high}"
        return whole if high - low + 1 == len(rows) else f"{len(rows):,} rows of {whole}"


@dataclass
class Table:
    """A frame of rows, with what reading them found out."""

    frame: pd.DataFrame
    origin: Origin
    untyped: set[str] = field(default_factory=set)  # text that may yet turn out to be numbers
    semicolons: bool = False
    decimal_commas: bool = False
    absent: dict[str, list[int]] = field(default_factory=dict)  # by column, the sources that lack it
    index: set[str] = field(default_factory=set)  # a frame's index: any key may name it, but it is no feature
    read_as_text: set[str] = field(default_factory=set)
    spelt: dict[str, pd.Series] = field(default_factory=dict)  # columns of identities, before they were typed
    identities: dict[str, pd.Series] = field(default_factory=dict)  # and as they were settled
    zero_padded: dict[str, pd.Series] = field(default_factory=dict)  # the text of codes that are typed as numbers
    split_lists: set[str] = field(default_factory=set)  # lists from delimited text, whose items have no type
    notes: list[str] = field(default_factory=list)  # for the report

    def __len__(self) -> int:
        return len(self.origin.numbers)

    @property
    def name(self) -> str:
        return self.origin.sources[0][0]

    @property
    def ordinary_columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.index]

    def was_text(self, column: str) -> bool:
        """Tell whether a column came from a file with no types of its own, and so may have been tidied."""
        return column in self.read_as_text

    def lookup(self, name: str) -> str | None:
        if name in self.frame.columns:
            return name
        matches = [column for column in self.frame.columns if folded(column) == folded(name)]
        if len(matches) > 1:
            raise GateError(f"`{name}` could be any of the columns {listing(matches)}", "Spell it exactly.")
        return matches[0] if matches else None

    def find(self, name: str, source: str) -> str:
        """The column that the key `source` names, in any letter case."""
        column = self.lookup(name)
        if column is None:
            raise GateError(
                f"{self.name} has no column `{name}`, which {source} names", suggestion(name, self.frame.columns)
            )
        return column

    def require_everywhere(self, column: str, rows: Array | slice = slice(None)) -> None:
        """Raise if a column is absent from a file that the rows come from."""
        for source in self.absent.get(column, ()):
            if (self.origin.source_of[rows] == source).any():
                raise GateError(
                    f"{self.origin.sources[source][0]} has no column `{column}`",
                    "Add it there, or list it in `dataset.ignore`.",
                )

    def take(self, rows: Array) -> Table:
        """Return a table of some of the rows."""
        frame = self.frame.take(rows).reset_index(drop=True)
        return replace(
            self,
            frame=frame,
            origin=self.origin.take(rows),
            untyped=set(self.untyped),
            spelt=_taken(self.spelt, rows),
            identities=_taken(self.identities, rows),
            zero_padded=_taken(self.zero_padded, rows),
        )


def _taken(columns: dict[str, pd.Series], rows: Array) -> dict[str, pd.Series]:
    return {name: column.take(rows).reset_index(drop=True) for name, column in columns.items()}


def is_numeric(column: pd.Series) -> bool:
    """Tell whether a column's type is one of numbers or of booleans."""
    return bool(column.dtype.kind in "biuf")


def is_sparse(features: object) -> bool:
    """Tell whether features are one of SciPy's sparse matrices."""
    return hasattr(features, "tocsr")


def exceeds_floats(numbers: pd.Series) -> bool:
    """Tell whether a column holds a number so large that a float cannot tell it from the next integer."""
    return bool(numbers.dtype.kind in "iuf" and numbers.abs().ge(EXACT_INTEGERS).any())


def check_distinct(names: Iterable[str], place: str) -> None:
    """Refuse column names that cannot be told apart."""
    seen = set()
    for name in names:
        if name in seen:
            raise GateError(
                f"{place} repeats the column name `{name}`",
                "Rename one, or name all columns with `names` and `skip_rows` in [dataset.read].",
            )
        seen.add(name)


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    """A table from a source whose columns have types of their own."""
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    frame = frame.set_axis([str(column).strip() for column in frame.columns], axis=1)
    check_distinct(frame.columns, name)
    for column, kind in frame.dtypes.items():
        if kind.kind == "O" or isinstance(kind, pd.ArrowDtype):
            frame[column] = _without_database_types(frame[column])
    origin = Origin.of(name, "row", np.arange(1, len(frame) + 1))
    return Table(frame, origin, index=set(frame.columns[: len(levels)]))


def _without_database_types(column: pd.Series) -> pd.Series:
    """DECIMAL, DATE and a BOOLEAN with nulls arrive as Python objects, which would be treated as categories."""
    first = column.first_valid_index()
    if first is None or not isinstance(column[first], Decimal | date | bool) or isinstance(column[first], pd.Timestamp):
        return column
    cells = column.astype(object).where(column.notna(), None)
    content = pd.api.types.infer_dtype(cells)
    if content == "boolean" and not isinstance(column.dtype, pd.CategoricalDtype):
        return cells.astype(float if cells.hasnans else bool)  # as in a delimited file
    if content == "decimal":
        numbers = cells.astype(float)
        if exceeds_floats(numbers):
            return cells.map(str, na_action="ignore")
        return numbers.astype(int) if (numbers % 1 == 0).all() else numbers
    if content in ("date", "datetime"):
        return pd.to_datetime(cells, utc=getattr(column[first], "tzinfo", None) is not None)
    return column
