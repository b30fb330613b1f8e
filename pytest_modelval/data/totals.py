"""Finds a first or last row that holds the totals of the other rows."""

import contextlib
import re

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import typed
from pytest_modelval.data.table import Table, exceeds_floats, is_numeric
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Read

_MIN_ROW_COUNT = 4
_SAMPLE_SIZE = 100
_MAX_TEXT_COLUMNS = 50  # that are parsed for formatted numbers
_MIN_TERMS_FOR_PARTIAL_MATCH = 10
_TOLERANCE = 1e-3  # relative to the total: a spreadsheet adds the values before it rounds them
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?\d[\d.,'’\s]*[$€£¥%]?[)-]?")
_TOTAL_LABEL = re.compile(r"\W*((grand|sub)\W*)?(totals?|sum|all|overall|gesamt|summe)\b", re.IGNORECASE)


def drop_totals_row(table: Table, options: Read) -> Table:
    """Return `table` without a totals row. Raise if only some numbers of an unlabelled row are totals."""
    if len(table) < _MIN_ROW_COUNT:
        return table
    step = len(table) // _SAMPLE_SIZE + 1
    sample = _select_numbers(table, np.r_[0, 1 : len(table) - 1 : step, len(table) - 1], options)
    for row in (len(table) - 1, 0):
        matching, other = _compare_with_sums(table, sample, row, options)
        if not matching:
            continue
        location = table.origin.place(row)
        if other and not any(_TOTAL_LABEL.match(cell) for cell in table.frame.iloc[row] if isinstance(cell, str)):
            raise GateError(
                f"{location} holds the sum of the other rows in {listing(matching, 5)}, so it may be a totals row",
                "Remove it or, if it is an ordinary row, move it away from the first and last positions.",
            )
        return _drop_row(table, row, f"1 totals row dropped: {location} is the sum of the other rows")
    return table


def _select_numbers(table: Table, rows: Array, options: Read) -> pd.DataFrame:
    """Return the columns of numbers, with any that are still text, at `rows`."""
    frame = table.frame.take(rows)
    texts = [name for name in frame.columns if name in table.untyped][:_MAX_TEXT_COLUMNS]
    cells = frame[texts].to_numpy(object)
    parsed = {}
    for name, first, last in zip(texts, cells[0], cells[-1], strict=True):
        if any(_FORMATTED_NUMBER.fullmatch(str(cell).strip()) for cell in (first, last)):
            parsed[name] = _parse_column(table, name, rows, options)
    numbers = frame.select_dtypes("number", exclude="timedelta")
    return pd.concat([numbers, pd.DataFrame(parsed, frame.index)], axis=1) if parsed else numbers


def _parse_column(table: Table, name: str, rows: Array, options: Read) -> Array:
    """Return a column at `rows` as floats, which are all NaN if it holds anything else. `table` is not changed."""
    column = Table(table.frame[[name]], table.origin, table.untyped & {name}, table.semicolons, table.decimal_commas)
    with contextlib.suppress(GateError):
        if is_numeric(values := typed(column.take(rows), name, options)):
            return np.asarray(values.to_numpy(float, na_value=np.nan))
    return np.full(len(rows), np.nan)


def _compare_with_sums(table: Table, sample: pd.DataFrame, row: int, options: Read) -> tuple[list[str], list[str]]:
    """Return the columns in which `row` is the sum of the others, and its other columns of numbers.

    The first list is empty if chance could explain the matches.
    """
    values = sample.to_numpy(float, na_value=np.nan)
    candidate = values[-1 if row else 0]
    is_outlier = np.abs(candidate) > np.nan_to_num(np.abs(values[1:-1])).max(axis=0)
    filled = [index for index in np.flatnonzero(np.isfinite(candidate)) if candidate[index] or values[:, index].any()]
    matching: dict[str, Array] = {}
    other: list[str] = []
    for index in sorted(filled, key=lambda index: not is_outlier[index]):
        name = sample.columns[index]
        terms = None
        if is_outlier[index] or not other:  # after one mismatch, only an outlier can still be evidence
            terms = _get_terms_if_total(_read_column(table, name, options), row)
        if terms is None:
            other.append(name)
        else:
            matching[name] = terms
    if other:
        is_evident = any(
            len(terms) >= _MIN_TERMS_FOR_PARTIAL_MATCH and _is_sum_an_outlier(terms) for terms in matching.values()
        )
    else:
        is_evident = (
            any(map(_is_sum_an_outlier, matching.values()))
            or sum(len(set(terms)) > 2 for terms in matching.values()) > 1
        )
    return list(matching) if is_evident else [], other


def _read_column(table: Table, name: str, options: Read) -> Array:
    if name in table.untyped:
        return _parse_column(table, name, np.arange(len(table)), options)
    return np.asarray(table.frame[name].to_numpy(float, na_value=np.nan))


def _get_terms_if_total(values: Array, row: int) -> Array | None:
    """Return the nonzero values of the other rows, if `values[row]` is their sum."""
    others = values[:-1] if row else values[1:]
    with np.errstate(invalid="ignore", over="ignore"):
        is_total = abs(np.nansum(others) - values[row]) <= _TOLERANCE * abs(values[row])
    return others[np.nan_to_num(others) != 0] if is_total else None


def _is_sum_an_outlier(terms: Array) -> bool:
    """Return whether the sum of `terms` is too large to be one more value like them."""
    return bool(len(terms) > 2 and abs(terms.sum()) >= 2 * np.abs(terms).max())


def _drop_row(table: Table, row: int, note: str) -> Table:
    blank = [name for name, cell in table.frame.iloc[row].items() if isinstance(cell, float) and np.isnan(cell)]
    remaining = table.take(np.delete(np.arange(len(table)), row))
    for name in blank:  # the blank cell had turned a column of integers into floats
        column = remaining.frame[name]
        if column.dtype == float and (column % 1 == 0).all() and not exceeds_floats(column):
            remaining.frame[name] = column.astype(int)
    remaining.notes = [*table.notes, note]
    return remaining
