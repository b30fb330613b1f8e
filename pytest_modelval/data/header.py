"""Finds the header of a table among titles and blank rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_modelval.data.table import check_distinct, folded
from pytest_modelval.spec.problems import GateError, suggestion
from pytest_modelval.spec.tables import Read

SEARCHED_ROWS = 200
NAMELESS = "Unnamed: "


@dataclass(frozen=True)
class FileSettings:
    """What the gate file says about one data file."""

    name: str  # as messages show it
    options: Read
    anchor: str | None = None  # a column that the header must name
    text_columns: tuple[str, ...] = ()
    plain_file: str | None = None  # its path, if pandas can read it as it is stored
    may_lack_anchor: bool = False
    keeps_empty_rows: bool = False  # those between data rows
    keeps_leading_zeros: bool = False  # by leaving their columns as text


@dataclass(frozen=True)
class Row:
    """One way to split one of a file's first rows."""

    first_line: int
    last_line: int
    cells: list[str]
    separator: str = ","

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Header:
    """A table's column names, and where they stand in its file."""

    names: list[str]
    last_line: int  # data starts after this
    separator: str

    @property
    def named_width(self) -> int:
        """The number of columns, less the nameless ones at the end."""
        return max((index + 1 for index, name in enumerate(self.names) if not name.startswith(NAMELESS)), default=0)


def find_header(rows: Sequence[Row], file: FileSettings) -> Header:
    """Return the header among a file's first rows."""
    rows = [row for row in rows if row.filled]
    if not rows:
        raise GateError(f"{file.name} holds no rows")
    if file.options.names:
        return _given_names(rows, file.options.names, file)
    named = naming(rows, file.anchor) if file.anchor else None
    row = named or (_widest(rows) if file.may_lack_anchor or not file.anchor else None)
    if row is None:
        raise GateError(
            f"{file.name} has no column `{file.anchor}`",
            suggestion(file.anchor or "", [cell.strip()[:40] for cell in _widest(rows).cells]),
            "If the file has no header, or an unusual separator, set `names` or `sep` in [dataset.read].",
        )
    if not named and sum(map(_is_number, row.cells)) > row.filled / 2 and not _counts_up(row.cells):
        raise GateError(
            f"{file.name} line {row.first_line} holds numbers, not a header", "Set `names` in [dataset.read]."
        )
    names = [" ".join(cell.split()) or f"{NAMELESS}{index}" for index, cell in enumerate(row.cells)]
    check_distinct(names, f"{file.name} line {row.first_line}")
    return Header(names, row.last_line, row.separator)


def naming(rows: Sequence[Row], anchor: str) -> Row | None:
    """The first row that names the column. A title that is only that word yields to a real header."""
    wanted = folded(anchor)
    matches = [row for row in rows if wanted in map(folded, row.cells)]
    return min(matches, key=lambda row: (row.filled < 2, row.first_line, -row.filled), default=None)


def _widest(rows: Sequence[Row]) -> Row:
    """The first row that is filled as the table's rows usually are."""
    shapes = Counter((row.separator, row.filled) for row in rows)
    if not any(filled > 1 and count > 1 for (_, filled), count in shapes.items()):
        # All but one of its columns may be empty, and the separators still stand in every row.
        widths = Counter((row.separator, len(row.cells)) for row in rows)
        full = (
            row for row in rows if row.filled > 1 and 2 * widths[row.separator, len(row.cells)] > rows[-1].last_line
        )
        if header := next(full, None):
            return header
    separator, filled = max(shapes, key=lambda shape: (shape[1] > 1 and shapes[shape] > 1, shapes[shape], shape[1]))
    return next(row for row in rows if row.separator == separator and row.filled >= max(filled - 1, min(filled, 2)))


def _given_names(rows: Sequence[Row], names: list[str], file: FileSettings) -> Header:
    check_distinct(names, "`dataset.read.names`")
    first_rows = [row for row in rows if row.first_line == rows[0].first_line]
    fitting = Counter(row.separator for row in rows if row.filled <= len(names) <= len(row.cells))
    first = max(first_rows, key=lambda row: (fitting[row.separator], len(row.cells)))
    is_header = list(map(folded, first.cells[: len(names)])) == list(map(folded, names))
    return Header(names, first.last_line if is_header else first.first_line - 1, first.separator)


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdigit()


def _counts_up(cells: list[str]) -> bool:
    """pandas heads the columns of an array 0, 1, 2."""
    return len(cells) > 1 and cells == [str(index) for index in range(len(cells))]
