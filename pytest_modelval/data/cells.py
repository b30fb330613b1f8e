"""Decides whether a column of text holds numbers, booleans or words, and never guesses."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pytest_modelval.data.table import Table
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read

Role = Literal["feature", "target"]

MISSING = ("", "?", "NA", "N/A", "n/a", "na", "NaN", "nan", "-nan", "NULL", "null", "None", "none", "#N/A", "<NA>")
_FOLDED_MISSING = {marker.casefold() for marker in MISSING}
UNCOMPUTED_FORMULA = "#UNCOMPUTED!"  # stands for a spreadsheet formula that has no stored value
_SPREADSHEET_ERRORS = {
    "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!",
    "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!", "#ERROR!", "#GETTING_DATA", UNCOMPUTED_FORMULA,
}  # fmt: skip
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_SAMPLE = 2000
_FEWEST_CODES = 10
_MOST_LEVELS = 12
_QUANTITY = re.compile(r"[<>~≤≥≈]?=?\s*[+-]?[\d.,]*\d(?:\s+\S+|[a-zµ°/*]*)")
_UNITS = re.compile(r"^([+-]?)[$€£¥]\s?|\s?[$€£¥%]$")
_PLAIN_FORMS = {ord("−"): "-"} | {0xFEE0 + ord(letter): letter for letter in "0123456789+-.,"}  # full width
_SPACES = "' ’\u00a0\u202f"


class AmbiguousNumber(GateError):
    """A comma or a point in a number could mark a fraction, or thousands."""


class StrayWord(GateError):
    """A column of numbers holds some words."""

    def __init__(self, column: str, place: str, words: list[str]) -> None:
        self.column = column
        self.words = words
        word = words[0][:40]
        super().__init__(
            f"{place}: `{word}` in column `{column}` is not a number",
            f'The rest of the column holds numbers. Correct the cell, or in [dataset.read] set missing = ["{word}"], '
            f'or text = ["{column}"] if the column is text.',
        )


class SpreadsheetError(StrayWord):
    """A cell holds a spreadsheet's error value, or a formula with no stored value."""

    def __init__(self, column: str, place: str, words: list[str]) -> None:
        self.column = column
        self.words = words
        problem = f"{place}: `{words[0]}` in column `{column}` is not a number or text, but a spreadsheet error"
        advice = f'Correct the cell, or in [dataset.read] set missing = ["{words[0]}"].'
        if words[0] == UNCOMPUTED_FORMULA:
            self.words = []  # it is not a marker of a missing value
            problem = f"{place}: the formula in column `{column}` has no stored value"
            advice = (
                "Recalculate and save the workbook in a spreadsheet program, or export values in place of formulas."
            )
        GateError.__init__(self, problem, advice)


class _MixedNotations(Exception):
    """Every cell of a column is a number, but its files differ in their decimal marks."""


@dataclass(frozen=True)
class _Notation:
    decimal: str
    grouping: str

    def pattern(self) -> re.Pattern[str]:
        point = re.escape(self.decimal)
        group = f"[{re.escape(self.grouping)}]"
        plain = rf"(?:\d+(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
        grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:{point}\d*)?"
        return re.compile(rf"[+-]?(?:{plain}|{grouped}|inf|infinity)", re.IGNORECASE | re.ASCII)

    def read(self, words: list[str]) -> Array:
        """Each word's number, or NaN."""
        matches = self.pattern().fullmatch
        table = str.maketrans({self.decimal: "."} | dict.fromkeys(self.grouping, ""))
        bare = list(map(_bare, words))
        digits = [word.translate(table) if matches(word) else "nan" for word in bare]
        numbers = pd.to_numeric(pd.Series(digits, dtype=object), errors="coerce").to_numpy()
        if numbers.dtype == object:  # integers too long for 64 bits
            numbers = numbers.astype(float)
        percentages = np.array([word.endswith("%") for word in words], bool)
        return np.asarray(np.where(percentages, numbers / 100, numbers) if percentages.any() else numbers)


def _bare(word: str) -> str:
    """Without a unit, and with the minus that accounts write as (1.5) or 1.5- in its usual place."""
    if not word.isascii():
        word = word.translate(_PLAIN_FORMS)
    if word.endswith("-") or word[0] + word[-1] == "()":
        word = "-" + word.removeprefix("(")[:-1]
    return _UNITS.sub(r"\1", word)


def typed(table: Table, name: str, options: Read, role: Role = "feature") -> pd.Series:
    """The column as numbers, booleans or text. The table keeps the result."""
    if name in table.untyped:
        plain = _plain_numbers(table, name, options)
        table.frame[name] = _infer(table, name, options, role) if plain is None else plain
        table.untyped.discard(name)
    return table.frame[name]


def as_text(table: Table, name: str, options: Read) -> pd.Series:
    """The column as it was typed, without padding."""
    return _Words.of(table.spelt.get(name, table.frame[name]), _markers(options)).text()


def is_zero_padded(column: pd.Series) -> bool:
    """Return whether a column of text holds only digits, with a leading zero in some cell, as in 02000."""
    first = column.first_valid_index()
    if first is None or not (str(column[first]).strip().isdigit() or is_missing_marker(str(column[first]).strip())):
        return False
    words = [word for word in (str(cell).strip() for cell in column.dropna().unique()) if not is_missing_marker(word)]
    return all(map(str.isdigit, words)) and any(word[0] == "0" and len(word) > 1 for word in words)


def are_booleans(words: Collection[str]) -> bool:
    """Return whether `words` are true and false, some of which may be written as 1 and 0."""
    return all(word.casefold() in _BOOLEANS for word in words) and any(map(str.isalpha, words))


def is_missing_marker(word: str) -> bool:
    """Tell whether a word stands for a missing value when it is among numbers."""
    return word.casefold() in _FOLDED_MISSING


def mask_missing_numbers(table: Table, options: Read) -> None:
    """Blank the numbers that `read.missing` lists."""
    markers = pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna().tolist()
    for name in table.frame.select_dtypes("number") if markers else ():
        table.frame[name] = table.frame[name].mask(table.frame[name].isin(markers))


@dataclass
class _Words:
    """A column of text as its distinct words, without padding. None stands for a missing value."""

    column: pd.Series
    codes: Array  # each row's word; pandas gives a missing row -1, which finds the last
    cleaned: list[str | None]
    as_stored: list[object]

    @classmethod
    def of(cls, column: pd.Series, markers: set[str]) -> _Words:
        codes, distinct = pd.factorize(column)
        stored = distinct.tolist()
        words = [(word if isinstance(word, str) else label_text(word)).strip() for word in stored]
        words = [word if word.isascii() else unicodedata.normalize("NFC", word) for word in words]
        return cls(column, codes, [*(None if word in markers else word for word in words), None], stored)

    def text(self) -> pd.Series:
        if self.cleaned[:-1] == self.as_stored:
            return self.column
        values = pd.Series([np.nan if word is None else word for word in self.cleaned], name=self.column.name)
        return values.take(self.codes).reset_index(drop=True)


def _markers(options: Read) -> set[str]:
    return {"", *map(label_text, options.missing)}


def _plain_numbers(table: Table, name: str, options: Read) -> pd.Series | None:
    """The column if every cell is digits, which needs no look at each word. Columns of ids have very many."""
    has_points = not (table.decimal_commas or options.stated_decimal == ",")
    pattern = r"-?[0-9]{1,18}" + (r"(?:\.[0-9]+)?" if has_points else "")
    column = table.frame[name]
    if options.missing or not len(column) or not re.fullmatch(pattern, str(column.iloc[0])):
        return None
    codes, distinct = pd.factorize(column)
    if codes.min() < 0 or not distinct.astype(str).str.fullmatch(pattern).all():
        return None
    return pd.Series(np.asarray(pd.to_numeric(distinct))[codes])


def _infer(table: Table, name: str, options: Read, role: str) -> pd.Series:
    distinct = _Words.of(table.frame[name], _markers(options) | ({"?"} if role == "target" else set()))
    codes = distinct.codes
    words = distinct.cleaned
    present = [index for index, word in enumerate(words) if word and not is_missing_marker(word)]
    candidates = [words[index] or "" for index in present]
    if not present and role == "target":
        return distinct.text()
    column = _Column(table, name, codes, present, candidates)
    if errors := _SPREADSHEET_ERRORS.intersection(candidates):
        is_error = np.array([word in errors for word in candidates])
        raise SpreadsheetError(name, column.place_of(is_error), [word for word in candidates if word in errors])
    if are_booleans(candidates):
        numbers = np.array([_BOOLEANS[word.casefold()] for word in candidates])
    else:
        rows_each = np.bincount(codes + 1, minlength=len(words))[1:][present]
        try:
            found = _numbers(column, rows_each, options)
        except _MixedNotations:
            return _infer_by_file(table, name, options, role)
        if found is None:
            return distinct.text()
        numbers = found
    values = np.zeros(len(words), numbers.dtype)
    values[present] = numbers
    is_missing = np.ones(len(words), bool)
    is_missing[present] = np.isin(numbers, [marker for marker in options.missing if not isinstance(marker, str)])
    missing_rows = is_missing[codes]
    return pd.Series(np.where(missing_rows, np.nan, values[codes]) if missing_rows.any() else values[codes])


def _infer_by_file(table: Table, name: str, options: Read, role: str) -> pd.Series:
    only_column = Table(table.frame[[name]], table.origin, semicolons=table.semicolons)
    only_column = replace(only_column, decimal_commas=True)  # so that 1.234 alone is ambiguous
    file_rows = [np.flatnonzero(table.origin.source_of == source) for source in np.unique(table.origin.source_of)]
    parts = [_infer(only_column.take(rows), name, options, role).set_axis(rows) for rows in file_rows]
    return pd.concat(parts).sort_index().reset_index(drop=True)


@dataclass
class _Column:
    table: Table
    name: str
    codes: Array
    present: list[int]
    words: list[str]

    def place_of(self, suspects: Array) -> str:
        """Where the first of some words first stands."""
        code = self.present[int(suspects.argmax())]
        return self.table.origin.place(int(np.argmax(self.codes == code)))


def _numbers(column: _Column, rows_each: Array, options: Read) -> Array | None:
    """The words' numbers, or None if the column is text."""
    words = column.words
    notations = _notations(options)
    probe = words[:: len(words) // _SAMPLE + 1]
    if words and all(np.isnan(notation.read(probe)).all() for notation in notations):
        return None
    readings = [notation.read(words) for notation in notations]
    whole = [reading for reading in readings if not np.isnan(reading).any()]
    if len(whole) == 2 and (whole[0] != whole[1]).any():
        has_commas = any("," in word for word in words)
        if has_commas and column.table.semicolons:
            return whole[1]
        if has_commas or column.table.decimal_commas:
            differing = whole[0] != whole[1]
            raise AmbiguousNumber(
                f"{column.place_of(differing)}: `{words[differing.argmax()]}` in column `{column.name}` "
                "may be a fraction or thousands",
                "Set `decimal` or `thousands` in [dataset.read].",
            )
    if len(readings) == 2 and _may_differ_by_file(column, *readings):
        raise _MixedNotations
    if whole:
        return whole[0]
    strays = min((np.isnan(reading) for reading in readings), key=lambda stray: rows_each[stray].sum())
    mostly_numbers = rows_each[strays].sum() < rows_each.sum() / 2 or (~strays).sum() >= max(10, 4 * int(strays.sum()))
    if mostly_numbers and not _are_codes(words, strays, rows_each) and not _are_levels(words, strays, rows_each):
        raise StrayWord(column.name, column.place_of(strays), [words[at] for at in np.flatnonzero(strays)])
    return None


def _may_differ_by_file(column: _Column, with_points: Array, with_commas: Array) -> bool:
    """Return whether some files may have decimal points and others decimal commas, given the words read both ways."""
    needs_commas, needs_points = np.isnan(with_points), np.isnan(with_commas)
    if not needs_commas.any() or (needs_commas & needs_points).any() or not np.ptp(column.table.origin.source_of):
        return False
    is_ambiguous = ~needs_commas & (with_points != with_commas)
    return bool(needs_points.any() or (is_ambiguous.any() and not column.table.semicolons))


def _are_codes(words: list[str], strays: Array, rows_each: Array) -> bool:
    """Many different words, as among ticket numbers. Quantities such as `<0.5` and `12 kg` are numbers gone wrong."""
    codes = [at for at in np.flatnonzero(strays) if not _QUANTITY.fullmatch(words[at])]
    return len(codes) >= _FEWEST_CODES and bool(rows_each[codes].sum() >= 0.05 * rows_each.sum())


def _are_levels(words: list[str], strays: Array, rows_each: Array) -> bool:
    """A few values that all recur, as do 2, 4 and 5more. A dash or a spreadsheet's error is no level."""
    are_names = all(re.match(r"[<>]?=?\s*\w", words[at]) for at in np.flatnonzero(strays))
    all_recur = rows_each[strays].min() >= max(3, 0.02 * rows_each.sum())
    return len(words) <= _MOST_LEVELS and are_names and bool(all_recur)


def _notations(options: Read) -> list[_Notation]:
    return [
        _Notation(mark, options.thousands or other + _SPACES)
        for mark, other in ((".", ","), (",", "."))
        if options.stated_decimal in (None, mark)
    ]
