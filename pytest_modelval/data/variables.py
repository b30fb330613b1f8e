"""A column as numbers or as categories, so that two sets of its rows can be compared."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import MISSING, is_missing_marker, typed
from pytest_modelval.data.content import Content, unsuitable
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.instants import NotADate, read_moments
from pytest_modelval.data.table import folded
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.problems import GateError

_SECOND = pd.Timedelta(seconds=1)
_EPOCH = pd.Timestamp(0, tz="UTC")
_UNAMBIGUOUS_MARKERS = ("null", "nan", "<na>", "#n/a")


@dataclass(frozen=True)
class Variable:
    """One value a row: a number with NaN for a gap, or a category's code with -1."""

    name: str
    values: Array
    categories: list[str] | None = None
    holds_dates: bool = False  # as seconds since 1970
    content: Content | None = None  # what it holds, if that has no distribution to compare
    problem: str = ""  # why only its gaps could be read

    def gaps_in(self, values: Array) -> Array:
        """Return a mask of the missing ones among some of its values."""
        return np.isnan(values) if self.categories is None else values < 0


def variable_of(data: Dataset, column: str, counts_markers: bool = False) -> Variable:
    """Return a column that every file must have. With `counts_markers`, text such as NULL is a missing value."""
    key = Variable, column, counts_markers
    if key not in data.remembered:
        data.table.require_everywhere(column)
        if counts_markers:
            data.remembered[key] = _mask_markers(data, variable_of(data, column))
        elif (codes := data.table.zero_padded.get(column)) is not None:
            data.remembered[key] = _read(data, column, codes.mask(codes.isin(MISSING)))
        else:
            data.remembered[key] = _read(data, column, typed(data.table, column, data.options))
    variable: Variable = data.remembered[key]
    return variable


def _mask_markers(data: Dataset, variable: Variable) -> Variable:
    """`NA` may be a category, so it is masked only if just one of the training and test files has it."""
    if variable.categories is None or folded(variable.name) in map(folded, data.options.text):
        return variable
    markers = []
    for code, word in enumerate(variable.categories):
        if is_missing_marker(word):
            sides = np.split(variable.values == code, [data.training_rows])
            if word.casefold() in _UNAMBIGUOUS_MARKERS or (data.has_test_file and not all(map(np.any, sides))):
                markers.append(code)
    return (
        replace(variable, values=np.where(np.isin(variable.values, markers), -1, variable.values))
        if markers
        else variable
    )


def _read(data: Dataset, name: str, cells: pd.Series) -> Variable:
    if cells.dtype.kind in "iuf":
        is_plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "f"
        return Variable(name, cells.to_numpy() if is_plain else cells.to_numpy(float, na_value=np.nan))
    if cells.dtype.kind == "m":
        return Variable(name, (cells / _SECOND).to_numpy(float, na_value=np.nan))
    if cells.dtype.kind == "M":
        return _of_dates(name, pd.to_datetime(cells, utc=True))
    content = unsuitable(cells)
    if content is Content.OBJECTS:
        return Variable(name, -cells.isna().to_numpy(np.int8), ["any value"], problem=f"`{name}` holds {content}")
    codes, distinct = pd.factorize(cells)
    categories = [label_text(value) for value in distinct.tolist()]
    if blanks := [code for code, word in enumerate(categories) if not word.strip()]:
        codes = np.where(np.isin(codes, blanks), -1, codes)  # as they would be in a file of text
    if content is Content.DATES:
        try:
            return _of_dates(name, _moments(data, cells.where(codes >= 0)))
        except NotADate:
            content = None  # times of day, or versions
        except GateError as error:
            return Variable(name, codes, categories, problem=str(error))
    are_mostly_distinct = 2 * len(categories) > np.count_nonzero(codes >= 0)
    return Variable(name, codes, categories, content=content if are_mostly_distinct else None)


def _moments(data: Dataset, cells: pd.Series) -> pd.Series:
    if data.options.time_format:
        with contextlib.suppress(NotADate):  # the format may be another column's
            return read_moments(data.table, cells, data.options.time_format)
    return read_moments(data.table, cells, None)


def _of_dates(name: str, moments: pd.Series) -> Variable:
    seconds = (moments.dt.as_unit("us") - _EPOCH.as_unit("us")) / _SECOND
    return Variable(name, seconds.to_numpy(float, na_value=np.nan), holds_dates=True)
