"""Delimited text. A file that counting proves regular is parsed once; any other is checked row by row first."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.header import SEARCHED_ROWS, FileSettings, Header, Row, find_header, naming
from pytest_modelval.data.mapped import Text, lines_of
from pytest_modelval.data.parsing import from_rows, is_blank, parse, to_table
from pytest_modelval.data.table import Table
from pytest_modelval.spec.problems import GateError

ROW_NAMES = "row.names"

_SEPARATORS = ",;\t|"
_CHUNK = 1 << 18


class StrayQuote(GateError):
    """A quote may open a cell of several lines, or be ordinary text."""


def read_delimited(content: Text, file: FileSettings) -> Table:
    """Read a table whose cells a character separates."""
    csv.field_size_limit(2**31 - 1)
    head = list(itertools.islice(lines_of(content), file.options.skip_rows + SEARCHED_ROWS))
    header = _header([line.decode() for line in head], file)
    start = sum(map(len, head[: header.last_line]))
    first_rows = [line.decode() for line in head[header.last_line :]]
    if not _have_row_names(first_rows, header, file):
        return _read_body(content, start, header, file)
    table = _read_body(content, start, replace(header, names=[ROW_NAMES, *header.names]), file)
    table.index.add(ROW_NAMES)
    return table


def _have_row_names(lines: list[str], header: Header, file: FileSettings) -> bool:
    """R's write.table starts every row with its name, for which the header has no cell."""
    rows = [cells for cells in _reader(lines, header.separator, file) if "".join(cells).strip()]
    if len(lines) >= SEARCHED_ROWS - header.last_line:
        rows = rows[:-1]  # the last may be cut short within a cell
    if file.options.names or len(rows) < 2 or any(len(cells) != len(header.names) + 1 for cells in rows):
        return False
    names = {cells[0].strip() for cells in rows}
    # A first column of measurements is distinct too, in a file that lacks the name of its last column.
    are_names = len(names) == len(rows) and not any(re.fullmatch(r"-.*|\d*[.,]\d{2,}", name) for name in names)
    return are_names and any(cells[-1].strip() for cells in rows)


def _read_body(content: Text, start: int, header: Header, file: FileSettings) -> Table:
    regular = _read_if_regular(content, start, header, file) if header.separator != " " else None
    if regular is not None:
        return regular
    rows = _checked_rows(content[start:].decode().split("\n"), header, file)
    return from_rows(rows, header, replace(file, plain_file=None))


def _reader(lines: Iterable[str], separator: str, file: FileSettings, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quoting: Any = csv.QUOTE_NONE if file.options.quoting is False else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)


def _header(lines: list[str], file: FileSettings) -> Header:
    def splittings(separators: str, count: int) -> list[Row]:
        rows = []
        for index in range(len(lines))[file.options.skip_rows :][:count]:
            for separator in separators:
                reader = _reader(lines[index : index + 10], separator, file)
                cells: list[str] = next(reader, [])
                rows.append(Row(index + 1, index + reader.line_num, cells, separator))
        return rows

    separators = file.options.sep or _SEPARATORS
    first_rows = splittings(separators, 1)
    named = naming(first_rows, file.anchor) if file.anchor else None
    if named and named.filled > 1:
        return find_header(first_rows, file)
    rows = splittings(separators, SEARCHED_ROWS)
    if not file.options.sep and sum(row.filled > 1 for row in rows) < len(rows) / len(separators) / 2:
        rows += splittings(" ", SEARCHED_ROWS)
    return find_header(rows, file)


def _read_if_regular(content: Text, start: int, header: Header, file: FileSettings) -> Table | None:
    """pandas pads short rows and joins lines after a stray quote, both in silence. Either upsets these counts."""
    separator = header.separator.encode()
    tail = content[-_CHUNK:]
    last_text = len(content) - len(tail) + len(tail.rstrip(b" \t\n" + separator))
    end = content.find(b"\n", last_text) % (len(content) + 1)
    if end <= start:
        return None
    if content[end:].strip(b"\n"):
        content = content[:end]
        file = replace(file, plain_file=None)
    if header.last_line > 1:  # pandas may count the rows of a title in another way
        file = replace(file, plain_file=None)
    quoted = file.options.quoting is not False and content.find(b'"', start) >= 0
    line_breaks, separators = _count(content, start, end, b"\n" + separator)
    rows = line_breaks + 1
    inside_cells = separators - rows * (len(header.names) - 1)
    if inside_cells < 0 or (inside_cells and not quoted):
        return None
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    try:
        frame, decimal_commas = parse(content, start, header, file, sep=header.separator, quoting=quoting)
    except pd.errors.ParserError, pd.errors.ParserWarning, pd.errors.EmptyDataError:
        return None
    if len(frame) != rows or _may_have_blank_rows(frame):
        return None
    if quoted and inside_cells != _occurrences(frame, header.separator):
        return None
    return to_table(frame, decimal_commas, np.arange(rows) + header.last_line + 1, header, file)


def _count(content: Text, start: int, end: int, characters: bytes) -> list[int]:
    # Several times faster than bytes.count, and the chunks stay in the processor's cache.
    data = np.frombuffer(content, np.uint8)[start:end]
    chunks = [data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK)]
    return [sum(int(np.count_nonzero(chunk == character)) for chunk in chunks) for character in characters]


def _may_have_blank_rows(frame: pd.DataFrame) -> bool:
    suspects = None
    for name, _ in sorted(frame.dtypes.iloc[:50].items(), key=lambda entry: entry[1].kind not in "iuf"):
        blank = is_blank(frame[name] if suspects is None else frame[name].take(suspects))
        suspects = np.flatnonzero(blank) if suspects is None else suspects[blank]
        if not len(suspects):
            return False
    return True


def _occurrences(frame: pd.DataFrame, separator: str) -> int:
    counts = (frame[name].value_counts(sort=False) for name, kind in frame.dtypes.items() if kind.kind not in "iuf")
    return sum(word.count(separator) * rows for count in counts for word, rows in count.items())


def _checked_rows(lines: list[str], header: Header, file: FileSettings) -> Iterator[tuple[int, list[str]]]:
    lines = [line + "\n" for line in lines]
    reader = _reader(lines, header.separator, file)
    consumed = 0
    for cells in reader:
        number = header.last_line + consumed + 1
        if reader.line_num > consumed + 1 or (cells and cells[-1].endswith("\n")):
            _check_quoted_lines(lines[consumed : reader.line_num], number, header, file)
        consumed = reader.line_num
        yield number, cells


def _check_quoted_lines(lines: list[str], number: int, header: Header, file: FileSettings) -> None:
    """A cell may hold line breaks. A quote that swallows whole rows is more likely a stray one."""
    advice = "If quotes in this file are ordinary text, set quoting = false in [dataset.read]."
    try:
        list(_reader(lines, header.separator, file, strict=True))
    except csv.Error:
        raise StrayQuote(f"{file.name} line {number} opens a quote that is not properly closed", advice) from None
    width = len(header.names)
    if (
        file.options.quoting is None
        and width > 1
        and all(line.count(header.separator) >= width - 1 for line in lines if line.strip())
    ):
        raise StrayQuote(
            f"{file.name} line {number} opens a quote that swallows {len(lines)} rows",
            f"{advice} If that is one cell, set quoting = true.",
        )
