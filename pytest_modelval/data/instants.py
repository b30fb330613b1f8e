"""Reads a time column, in any spelling that has one meaning."""

import re
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.identities import identity
from pytest_modelval.data.table import Table
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read

_ADVICE = 'Set `time_format` in [dataset.read], for example "%d/%m/%Y" or "%m/%d/%Y %H:%M".'
_NUMERIC_DATE = r"^(\d{1,2})[./ -]+(\d{1,2})[./ -]+(\d{4}|\d{2})\b"
_DOTTED_CLOCK = re.compile(r"(?<=\d )(\d{1,2})\.(\d\d)(?:\.(\d\d))?$")
_WEEKS = 53


class NotADate(GateError):
    """A cell cannot be read as a date in any way."""


def read_instants(table: Table, names: list[str], options: Read) -> Array:
    """Return each row's rank among the distinct instants."""
    for name in names:
        missing = np.flatnonzero(identity(table, name, options).isna())
        if len(missing):
            raise GateError(f"{table.origin.place(missing[0])} has no time in `{name}`")
    is_typed = table.frame[names[0]].dtype.kind == "M"
    if is_typed or not options.time_format:
        ordinals = {name: _ordinals(table, name, options) for name in names}
        if all(column is not None for column in ordinals.values()):
            return np.asarray(pd.DataFrame(ordinals).groupby(names, sort=True).ngroup())
    parts = [as_text(table, name, options).fillna("").astype(str) for name in names]
    text = parts[0] if len(parts) == 1 else parts[0] + " " + parts[1]
    moments = read_moments(table, text.rename("` and `".join(names)), options.time_format)
    return np.asarray(pd.factorize(moments, sort=True)[0])


def _ordinals(table: Table, name: str, options: Read) -> pd.Series | None:
    """The column as values that sort in time order, if it holds numbers or typed times."""
    values = identity(table, name, options)
    if name not in table.spelt:
        return values if values.dtype.kind in "iufMm" else None
    if not re.fullmatch(r"[\s\d.,+-]+", str(table.spelt[name].iloc[0])):
        return values if values.dtype.kind in "iuf" else None
    if values.dtype.kind in "iu":
        return values
    words = as_text(table, name, options).astype(str)
    periods = _periods(table, words, options)
    if periods is not None:
        return periods
    if values.dtype.kind == "f":
        return values
    if not words.str.fullmatch(r"-?\d+(?:\.\d+)?").all():
        return None
    exact = words.astype(object).map(Decimal)
    if exact.nunique() < words.nunique():
        raise GateError(f"`{name}` spells one number in two ways, so its times have no order", _ADVICE)
    return exact


def _periods(table: Table, words: pd.Series, options: Read) -> pd.Series | None:
    """Months and weeks written as 2015.9 and 2015.10, which as fractions are out of order."""
    if not words.str.fullmatch(r"\d+\.[1-9]\d?").all():
        return None
    fields = words.str.split(".", expand=True).astype(int)
    year = fields[0]
    period = fields[1]
    if period.max() < 10 or period.min() >= 10 or period.max() > _WEEKS:
        return None
    if (period % 10 == 0).any():  # nothing writes 0.9 beside 0.10
        return year * 100 + period
    if period.max() <= 12 and not options.stated_decimal:
        row = int(period.argmax())
        raise GateError(
            f"{table.origin.place(row)}: `{words.iloc[row]}` in `{words.name}` could be a month or a fraction",
            'In [dataset.read], set time_format = "%Y.%m", or decimal = ".".',
        )
    return None


def read_moments(table: Table, column: pd.Series, time_format: str | None) -> pd.Series:
    """Read a column of dates as UTC timestamps. A missing value stays missing."""
    codes, words = pd.factorize(column)

    def place(index: int | np.integer) -> str:
        return f"{table.origin.place(int(np.argmax(codes == index)))}: `{words[index]}` in `{column.name}`"

    text = pd.Series(words).astype(str)
    if time_format:
        moments = parse_times(text, time_format)
    else:
        text = text.str.replace(_DOTTED_CLOCK, lambda clock: ":".join(filter(None, clock.groups())), regex=True)
        day_first = _is_day_first(text)
        if day_first is None:
            first = int(text.str.match(_NUMERIC_DATE).to_numpy(bool).argmax())
            raise GateError(f"{place(first)} could have its day or its month first", _ADVICE)
        moments = _parse_freely(text, day_first)
    unread = np.flatnonzero(moments.isna())
    if len(unread):
        raise NotADate(f"{place(unread[0])} is not a date", _ADVICE)
    return moments.reindex(codes).reset_index(drop=True)


def parse_times(text: pd.Series, time_format: str, day_first: bool = False) -> pd.Series:
    """Parse text in one format as UTC timestamps. What does not fit becomes missing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return pd.to_datetime(text, format=time_format, dayfirst=day_first, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise GateError(f"`time_format` is not valid: {error}") from None


def _parse_freely(text: pd.Series, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        guess = pd.tseries.api.guess_datetime_format(text.iloc[0], dayfirst=day_first)
    # A year that comes first is always followed by the month.
    year_first = text.str.match(r"\d{4}").to_numpy(bool)
    uniform = parse_times(text, "ISO8601" if year_first[0] or not guess else guess)
    if uniform.notna().all():
        return uniform
    parts = [parse_times(text[year_first], "mixed"), parse_times(text[~year_first], "mixed", day_first)]
    moments = pd.concat([part.dt.as_unit("us") for part in parts]).sort_index()
    # Without a year, pandas would supply one: a bare "10:30" or "March" is no instant.
    return moments.where(text.str.contains(r"\d{4}|\w+\W+\w+[^\w:]+\d\d"))


def _is_day_first(text: pd.Series) -> bool | None:
    """None if the dates do not settle it."""
    fields = text.str.extract(_NUMERIC_DATE).dropna()
    first, second, last = (fields[index].astype(int).to_numpy() for index in range(3))
    if (first == second).all():
        return False
    days_first = bool((first > 12).any())
    months_first = bool((second > 12).any())
    if days_first == months_first:
        return None
    if days_first and ((last >= 1) & (last <= 31)).all():
        # 24/01/05 might start with its year. Rows that are in order when read day first settle that.
        steps = np.diff(last * 10_000 + second * 100 + first)
        return True if (steps >= 0).all() or (steps <= 0).all() else None
    return days_first
