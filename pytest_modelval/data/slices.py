"""The rows that `where` means."""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.instants import NotADate, read_moments
from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import Array, label_text
from pytest_modelval.spec.assertion import Condition, Value, quoted_column, quoted_value
from pytest_modelval.spec.problems import GateError, listing, suggestion

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_DAY = r"\d{4}-\d\d-\d\d"
_OFFSET = r"\d:\d\d(?:[.,]\d+)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$"


def matching(data: Dataset, conditions: tuple[Condition, ...]) -> Array:
    """Return a mask of the rows that meet every condition. A missing value meets none."""
    mask = np.ones(len(data), bool)
    for condition in conditions:
        read = data.column if condition.is_about_order else data.identity
        column = read(condition.column, "`where`")
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = pd.Series(np.asarray(column), name=column.name)
        present = column.notna().to_numpy()
        mask &= present
        try:
            if present.any():
                mask &= _meets(data, column, condition)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise GateError(f"`{condition}` cannot be tested on a column of {column.dtype}: {error}") from None
    return mask


def _meets(data: Dataset, column: pd.Series, condition: Condition) -> Array:
    if column.dtype.kind == "M":
        return _compared(column, condition, [_moment(condition, value, column.dt.tz) for value in condition.values])
    if is_numeric(column):
        return _compared(column, condition, [_number(column, condition, value) for value in condition.values])
    words = column.astype(object).map(label_text, na_action="ignore") if column.dtype == object else column
    distinct = words.dropna().unique().tolist()
    if condition.is_about_order:
        return _meets_in_order(data, words, condition, distinct)
    if all(re.match(_DAY, str(value)) for value in condition.values):
        try:
            return _meets_as_moments(data, words, condition)
        except NotADate:
            pass  # text that only starts like a date
    return _compared(words, condition, [_word(condition, value, distinct) for value in condition.values])


def _compared(column: pd.Series, condition: Condition, values: list[Any]) -> Array:
    if condition.is_about_order:
        result = _COMPARISONS[condition.operator](column, values[0])
        return np.asarray(result.to_numpy(bool, na_value=False))
    return np.asarray(column.isin(values).to_numpy(bool) != (condition.operator == "!="))


def _number(column: pd.Series, condition: Condition, value: Value) -> Any:
    if isinstance(value, str):
        raise GateError(
            f"`{condition.column}` holds numbers, but is compared with the text {quoted_value(value)}",
            "Drop the quotes, or list the column in `dataset.read.text`.",
        )
    kind = column.dtype.kind
    if kind == "b":
        return bool(value) if value in (0, 1) else value
    if kind == "f":
        # 0.1 in a float32 column is not the double 0.1.
        return np.dtype(f"f{column.dtype.itemsize}").type(value)
    return int(value) if float(value).is_integer() else value


def _word(condition: Condition, value: Value, distinct: list[str]) -> str:
    name = condition.column
    word = label_text(value)
    if isinstance(value, float):
        spellings = [other for other in distinct if re.fullmatch(r"-?\d+\.?\d*", other) and float(other) == value]
        if spellings and spellings != [word]:
            choices = listing(map(quoted_value, sorted(spellings)), separator=" or ")
            raise GateError(f"`{name}` holds text, so its values go in quotes", f"Write {choices}.")
    if word not in distinct:
        raise GateError(f"no row has {quoted_value(value)} in `{name}`", suggestion(word, distinct))
    return word


def _meets_in_order(data: Dataset, words: pd.Series, condition: Condition, distinct: list[str]) -> Array:
    """Text has an order only if it is dates, or periods such as 2024-06 or the season 2023-24."""
    bound = condition.values[0]
    meaningless = GateError(f"`{condition.column}` holds text, so `{condition}` has no meaning", "Use ==, != or in.")
    if not (isinstance(bound, str) and re.match(r"\d{4}", bound)):
        raise meaningless
    if all(re.fullmatch(r"\d{4}-\d\d", word) for word in [bound, *distinct]):
        return _compared(words.fillna(""), condition, [bound])
    return _meets_as_moments(data, words, condition)


def _meets_as_moments(data: Dataset, words: pd.Series, condition: Condition) -> Array:
    try:
        moments = read_moments(data.table, words, data.options.time_format)
    except NotADate:
        if not data.options.time_format:
            raise
        moments = read_moments(data.table, words, None)  # the format is another column's
    offsets = pd.Series(words.dropna().unique()).astype(str).str.extract(_OFFSET)[0].dropna().unique()
    zones = [pd.Timestamp(f"2000-01-01 00:00 {offset}").tzinfo for offset in offsets] or [None]
    moments = moments if len(offsets) else moments.dt.tz_localize(None)
    first, *others = (
        _compared(moments, condition, [_moment(condition, value, zone) for value in condition.values]) for zone in zones
    )
    if any((other != first).any() for other in others):
        raise GateError(
            f"`{condition.column}` holds times in several zones, so `{condition}` is ambiguous",
            "Add an offset, as in '2024-12-31 12:00+01:00'.",
        )
    return first


def _moment(condition: Condition, value: Value, zone: Any) -> pd.Timestamp:
    name = condition.column
    moment = pd.to_datetime(str(value), format="ISO8601", errors="coerce")
    if pd.isna(moment):
        raise GateError(f"`{name}` holds dates, and {quoted_value(value)} is not one", "Write it as '2024-12-31'.")
    if moment.tzinfo and zone is None:
        raise GateError(f"the times in `{name}` have no zone, but {quoted_value(value)} has one", "Leave it out.")
    if moment.tzinfo:
        return moment.tz_convert(zone)
    local = moment.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if pd.isna(local):
        raise GateError(f"the clocks in `{name}` change at {quoted_value(value)}", "Add an offset, such as +01:00.")
    return local


def equality(column: str, value: object) -> str:
    """Return the condition that a column has a value, as an assertion would write it."""
    return f"{quoted_column(column)} == {quoted_value(value if isinstance(value, bool | int | float) else str(value))}"
