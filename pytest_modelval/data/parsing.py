"""Hands rows to pandas' fast reader in such a way that it can lose and retype nothing."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import MISSING, is_zero_padded
from pytest_modelval.data.header import NAMELESS, FileSettings, Header
from pytest_modelval.data.mapped import Text, lines_of
from pytest_modelval.data.table import Origin, Table, folded
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, counted

_SAMPLE_ROWS = 50
_WIDE = 200
_CHUNK_BYTES = 1 << 18
_LIKE_A_NUMBER = re.compile(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?")
_COMMA_NUMBER = re.compile(r"[+-]?[\d.]*\d,\d+(?:[eE][+-]?\d+)?")


def parse(content: Text, start: int, header: Header, file: FileSettings, **dialect: Any) -> tuple[pd.DataFrame, bool]:
    """The rows from byte `start` as columns of numbers or raw text, and whether decimals have commas."""
    has_spaces = content.find(b" ", start) >= 0  # looking out for them slows pandas by a third

    def read(**options: Any) -> pd.DataFrame:
        if file.plain_file:  # given a path, pandas can parse on several threads
            options |= {"skiprows": header.last_line, "compression": None}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                file.plain_file or _stream_from(content, start), header=None, names=header.names, index_col=False,
                keep_default_na=False, skipinitialspace=has_spaces, **dialect, **options,
            )  # fmt: skip

    sample = _first_cells(content, start, len(header.names), dialect)
    wanted_as_text = set(map(folded, (*file.text_columns, *file.options.text)))
    forced = {name for name in header.names if folded(name) in wanted_as_text} if wanted_as_text else set()
    text = {name for name, cells in zip(header.names, sample, strict=False) if not _may_be_numbers(cells)}
    decimal = file.options.stated_decimal
    if decimal is None:
        first_cells = itertools.chain(*sample) if header.separator == ";" else ()
        decimal = "," if any(_COMMA_NUMBER.fullmatch(cell.strip()) for cell in first_cells) else "."
    # Options by column slow pandas down, and on a wide table reading a few columns again is quicker.
    is_wide = len(header.names) > _WIDE
    text = text | forced if text and not is_wide else set()
    frame = read(
        dtype=dict.fromkeys(forced, str) if forced and not is_wide else None,
        na_values={name: [""] if name in text else MISSING for name in header.names} if text else MISSING,
        # Where the decimal mark is also the separator, fractions are left as text to be read later.
        decimal="\a" if decimal == dialect["sep"] else decimal,
    )

    def is_as_typed(name: str) -> bool:
        """Text that was read among numbers has lost words such as NA, and a column of mixed types its spelling."""
        has_lost_nothing = name in text or (name in forced and not is_wide and not frame[name].hasnans)
        return has_lost_nothing and pd.api.types.infer_dtype(frame[name]) == "string"

    not_numbers = [name for name, kind in frame.dtypes.items() if kind.kind not in "iuf" or name in forced]
    late = [name for name in not_numbers if not is_as_typed(name)]
    if late:
        frame[late] = read(usecols=late, dtype=str, na_values=[""])[late]
    if file.keeps_leading_zeros and _has_leading_zero(content, start, dialect["sep"]):
        integers = [name for name in frame.select_dtypes("number") if not (frame[name].dropna() % 1).any()]
        cells = read(usecols=integers, dtype=str, na_values=[""]) if integers else frame[[]]
        padded = [name for name in integers if is_zero_padded(cells[name])]
        frame[padded] = cells[padded]
    # pandas keeps each column as a block of its own, which makes every later step on a wide table slow.
    return frame.copy() if frame.shape[1] > _WIDE else frame, decimal == ","


def _has_leading_zero(content: Text, start: int, separator: str) -> bool:
    """Return whether any cell may start with a 0 that is followed by a digit."""
    data = np.frombuffer(content, np.uint8)
    if content[start : start + 1] == b"0" and content[start + 1 : start + 2].isdigit():
        return True
    for offset in range(start, len(data), _CHUNK_BYTES):
        chunk = data[offset : offset + _CHUNK_BYTES + 2]
        previous = chunk[:-2]
        starts_cell = (previous <= ord('"')) | (previous == separator.encode()[-1])  # whitespace or a quote
        if (starts_cell & (chunk[1:-1] == ord("0")) & (chunk[2:] - np.uint8(ord("0")) < 10)).any():
            return True
    return False


def _stream_from(content: Text, start: int) -> io.BytesIO:
    stream = io.BytesIO(content)
    stream.seek(start)
    return stream


def _first_cells(content: Text, start: int, width: int, dialect: dict[str, Any]) -> list[tuple[str, ...]]:
    """By column."""
    stream = lines_of(content, start)
    quoting = dialect.get("quoting", csv.QUOTE_MINIMAL)
    rows = csv.reader(map(bytes.decode, stream), delimiter=dialect["sep"], quoting=quoting, skipinitialspace=True)
    return list(itertools.zip_longest(*itertools.islice(rows, _SAMPLE_ROWS if width <= _WIDE else 3), fillvalue=""))


def _may_be_numbers(cells: tuple[str, ...]) -> bool:
    first = next((cell.strip() for cell in cells if cell.strip() not in MISSING), None)
    return bool(_LIKE_A_NUMBER.fullmatch(first)) if first is not None else not any(cells)


def to_table(
    frame: pd.DataFrame, decimal_commas: bool, lines: Array, header: Header, file: FileSettings, unit: str = "line"
) -> Table:
    """Return parsed rows as a table that knows each row's line."""
    if not len(frame):
        raise GateError(f"{file.name} has a header but no rows")
    empty = [name for name in header.names if name.startswith(NAMELESS) and is_blank(frame[name]).all()]
    frame = frame.drop(columns=empty) if empty else frame
    untyped = {name for name, kind in frame.dtypes.items() if kind.kind not in "iuf"}
    table = Table(frame, Origin.of(file.name, unit, lines), untyped, header.separator == ";", decimal_commas)
    _refuse_repeated_header(table)
    return table


def is_blank(column: pd.Series) -> Array:
    """Tell, for each cell, whether it is empty or only spaces."""
    blank = column.isna() if column.dtype.kind in "iuf" else column.isna() | column.astype(str).str.isspace()
    return np.asarray(blank, bool)


def _refuse_repeated_header(table: Table) -> None:
    names = [name for name in table.frame.columns if not name.startswith(NAMELESS)]
    if not table.untyped.issuperset(names) or len(names) < 2:
        return
    repeats = np.ones(len(table), bool)
    for name in names[:3]:
        repeats &= np.asarray(table.frame[name].astype(str).str.strip() == name, bool)
    if repeats.any():
        row = int(repeats.argmax())
        above = table.frame.iloc[row - 1].dropna()
        title = (
            f", under the title `{above.iloc[0]}` on line {table.origin.numbers[row - 1]}" if len(above) == 1 else ""
        )
        raise GateError(
            f"{table.origin.place(row)} repeats the header{title}",
            "Remove it, or keep the parts in separate files and name them with a glob.",
        )


def from_rows(rows: Iterable[tuple[int, list[str]]], header: Header, file: FileSettings, unit: str = "line") -> Table:
    """Return a table from numbered rows of cells, which must fit the header unless they are empty."""
    width = len(header.names)
    named_width = header.named_width
    clean = io.StringIO()
    lines: list[int] = []
    writer = csv.writer(clean, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
    empty_lines: list[int] = []  # since the last data row
    for line, cells in rows:
        if not "".join(cells).strip():
            if file.keeps_empty_rows and lines and max(len(cells), 1) >= named_width:
                empty_lines.append(line)
            continue
        writer.writerows([[""] * width] * len(empty_lines))
        lines += empty_lines
        empty_lines.clear()
        if len(cells) != width:
            if len(cells) < named_width or "".join(cells[width:]).strip():
                raise _ragged(f"{file.name} {unit} {line}", cells, header)
            cells = (cells + [""] * width)[:width]
        writer.writerow(cells)
        lines.append(line)
    if not lines:
        raise GateError(f"{file.name} has a header but no rows")
    frame, decimal_commas = parse(clean.getvalue().encode(), 0, header, file, sep="\t")
    return to_table(frame, decimal_commas, np.array(lines), header, file, unit)


def _ragged(place: str, cells: list[str], header: Header) -> GateError:
    problem = f"{place} has {counted(len(cells), 'cell')}, but there are {counted(header.named_width, 'column')}"
    if len(cells) > header.named_width:
        return GateError(
            problem, "Quote any cell that holds the separator, or check `sep` and `quoting` in [dataset.read]."
        )
    return GateError(
        problem,
        f"It ends before `{header.names[len(cells)]}`. Complete or remove it, or check `sep`, `quoting` and "
        "`skip_rows` in [dataset.read].",
    )
