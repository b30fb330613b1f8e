"""Weka's ARFF, dense or sparse, with the types and weights that it declares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.header import FileSettings, Header
from pytest_modelval.data.instants import parse_times
from pytest_modelval.data.parsing import from_rows
from pytest_modelval.data.table import OWN_WEIGHTS, Table, check_distinct, folded
from pytest_modelval.spec.problems import GateError, listing

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A quote opens only at the start of a value: it's is one word.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_WEIGHT = re.compile(r"(?<=\S)[\s,]*\{\s*([\d.eE+-]+)\s*\}$")
_NUMERIC = ("numeric", "real", "integer")
# From Java's SimpleDateFormat to strptime.
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d", "DDD": "%j",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f", "a": "%p",
    "EEEE": "%A", "EEE": "%a", "E": "%a", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z",
}  # fmt: skip

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # as it is declared

    @property
    def levels(self) -> list[str]:
        """A nominal attribute's values; none for any other."""
        if not self.kind.startswith("{"):
            return []
        listed = self.kind.strip("{} \t")
        return _cells(listed) if "," in listed else _words(listed)

    def is_a(self, *kinds: str) -> bool:
        return self.kind.lower().startswith(kinds)


def read_arff(text: str, file: FileSettings) -> Table:
    """Read an ARFF file. Weights in braces become the rows' weights."""
    lines = _without_comments(text)
    attributes = _read_attributes(lines, file)
    names = [attribute.name for attribute in attributes]
    declared_text = [attribute for attribute in attributes if not attribute.is_a(*_NUMERIC)]
    as_typed = replace(file, text_columns=(*file.text_columns, *(one.name for one in declared_text)))
    weights: dict[int, float] = {}
    table = from_rows(_rows(lines, attributes, weights, file), Header(names, 0, ","), as_typed)
    for attribute in declared_text:
        _apply_declaration(table, attribute, file)
    if weights:
        table.frame[OWN_WEIGHTS] = [weights.get(line, 1.0) for line in table.origin.numbers.tolist()]
        table.index.add(OWN_WEIGHTS)
    return table


def _without_comments(text: str) -> Lines:
    for number, line in enumerate(text.split("\n"), 1):
        if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
            line = kept[0]
        if line.strip():
            yield number, line.strip()


def _read_attributes(lines: Lines, file: FileSettings) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            check_distinct([attribute.name for attribute in attributes], file.name)
            return attributes
        if match := _ATTRIBUTE.match(line):
            attributes.append(_Attribute(_unquoted(match[1]), match[2]))
            if not attributes[-1].is_a(*_NUMERIC, "string", "date", "{"):
                raise GateError(f"{file.name} line {number} declares the type `{match[2]}`, which cannot be read")
    raise GateError(f"{file.name} has no @data line, so it is not ARFF")


def _rows(
    lines: Lines, attributes: list[_Attribute], weights: dict[int, float], file: FileSettings
) -> Iterator[tuple[int, list[str]]]:
    """Each line's cells. Its weight, if it has one, is left in `weights`."""
    defaults = [next(iter(attribute.levels), "0") for attribute in attributes]
    for number, line in lines:
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            weights[number] = float(pd.to_numeric(weight[1], errors="coerce"))
            line = line[: weight.start()]
        if line.startswith("{"):
            yield number, _sparse_cells(line, defaults, f"{file.name} line {number}")
            continue
        cells = _cells(line)
        if len(cells) < len(attributes):  # tabs and spaces separate values too
            cells = max(cells, _words(line), key=len)
        yield number, cells


def _sparse_cells(line: str, defaults: list[str], place: str) -> list[str]:
    cells = list(defaults)
    words = _words(line.strip("{} \t"))
    entries = [entry.split(maxsplit=1) for entry in _CELL.findall(line.strip("{} \t")) if entry.strip()]
    pairs = [(entry[0], _unquoted(entry[-1].strip())) for entry in entries]
    if "," not in line and len(words) % 2 == 0:
        pairs = list(zip(words[::2], words[1::2], strict=True))
    for index, value in pairs:
        if not index.isdecimal() or int(index) >= len(cells):
            raise GateError(f"{place}: `{index} {value}` names no attribute")
        cells[int(index)] = value
    return cells


def _apply_declaration(table: Table, attribute: _Attribute, file: FileSettings) -> None:
    """Nominal features are categories even if they look like numbers. Such a target keeps its numbers."""
    name = attribute.name
    levels = attribute.levels
    column = as_text(table, name, file.options)
    if attribute.is_a("date"):
        column = _dates(table, column, attribute)
    elif levels:
        declared = [level.strip() for level in levels]
        _refuse_first(table, column, ~column.isin(declared), f"is not among its declared values, {listing(levels)}")
    may_be_numbers = attribute.is_a("string") or all(re.fullmatch(r"[-+\d.]+|(?i:true|false)", one) for one in levels)
    if folded(name) == folded(file.anchor or "") and may_be_numbers and not attribute.is_a("date"):
        return
    table.frame[name] = column if attribute.is_a("date") else column.astype(object).infer_objects()
    table.untyped.discard(name)


def _dates(table: Table, column: pd.Series, attribute: _Attribute) -> pd.Series:
    pattern = _unquoted(attribute.kind[len("date") :].strip())

    def translated(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0].strip("'") or "'"
        if match[0] not in _DATE_FIELDS:
            raise GateError(f"{table.name}: `{match[0]}` in the date format of `{attribute.name}` cannot be read")
        return _DATE_FIELDS[match[0]]

    time_format = re.sub(r"'[^']*'|([A-Za-z])\1*", translated, pattern) or "ISO8601"
    moments = parse_times(column, time_format)
    _refuse_first(table, column, moments.isna(), f"is not a date in the format {pattern or 'ISO 8601'}")
    return moments if "%z" in time_format.lower() else moments.dt.tz_localize(None)


def _refuse_first(table: Table, column: pd.Series, flawed: pd.Series, problem: str) -> None:
    rows = np.flatnonzero(flawed & column.notna())
    if len(rows):
        raise GateError(f"{table.origin.place(rows[0])}: `{column.iloc[rows[0]]}` in `{column.name}` {problem}")


def _cells(line: str) -> list[str]:
    return [_unquoted(cell.strip()) for cell in _CELL.findall(line)]


def _words(line: str) -> list[str]:
    return [_unquoted(word) for word in _WORD.findall(line)]


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), cell[1:-1])
    return "" if cell == "?" else cell
