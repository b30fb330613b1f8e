"""Joins the tables of several files into one, in which each column has one type."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pytest_modelval.data.table import Origin, Table, check_distinct, exceeds_floats, folded, is_numeric
from pytest_modelval.records.predictions import label_text
from pytest_modelval.usercode.threads import in_threads

_CELLS_AT_ONCE = 4_000_000
_SAMPLE_SIZE = 100_000
_PRECISION_SAMPLE_SIZE = 500
_TEXT_PRECISION = 1e-14  # relative: R and spreadsheets write 15 significant digits


def stacked(tables: Sequence[Table]) -> Table:
    """Return the tables' rows in order, with columns matched by name. The tables are used up."""
    if len(tables) == 1:
        return tables[0]
    _match_names(tables)
    names = list(dict.fromkeys(name for table in tables for name in table.frame.columns))
    untyped = {name for name in names if _unify_types(tables, name)}
    return Table(
        _joined([table.frame for table in tables], names),
        _stacked_origins([table.origin for table in tables]),
        untyped,
        semicolons=all(table.semicolons for table in tables),
        decimal_commas=any(table.decimal_commas for table in tables),
        absent=_absences(tables, names),
        index={name for table in tables for name in table.index},
        notes=[note for table in tables for note in table.notes],
    )


def _joined(frames: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Copying long columns is bound by fresh memory, which several threads obtain faster."""

    def of(some: list[str]) -> pd.DataFrame:
        parts = [frame[[name for name in some if name in frame.columns]] for frame in frames]
        return pd.concat(parts, ignore_index=True).infer_objects()[some]

    rows = sum(map(len, frames))
    size = max(1, _CELLS_AT_ONCE // max(1, rows))
    batches = [names[start : start + size] for start in range(0, len(names), size)]
    joined = in_threads(of, batches, rows * len(names))
    return joined[0] if len(joined) == 1 else pd.concat(joined, axis=1)


def _match_names(tables: Sequence[Table]) -> None:
    """Give each column the spelling that it first had."""
    known: set[str] = set()
    first_spelling: dict[str, str] = {}
    for table in tables:
        columns = table.frame.columns
        names = {name: name if name in known else first_spelling.get(folded(name), name) for name in columns}
        check_distinct(names.values(), table.name)
        table.frame.columns = list(names.values())
        table.untyped = {names[name] for name in table.untyped}
        table.index = {names[name] for name in table.index}
        for name in names.values():
            known.add(name)
            first_spelling.setdefault(folded(name), name)


def _unify_types(tables: Sequence[Table], name: str) -> bool:
    """Bring a column to one type in all tables, and tell whether that is text that may yet be numbers."""
    holders = [table for table in tables if name in table.frame.columns]
    _match_float_precision(holders, name)
    if len({(table.frame[name].dtype, name in table.untyped) for table in holders}) == 1:
        return name in holders[0].untyped
    filled = [table for table in holders if table.frame[name].notna().any()] or holders
    columns = [table.frame[name] for table in filled]
    are_numbers = all(map(is_numeric, columns))
    if are_numbers and not any(map(exceeds_floats, columns)):
        _retype_empty(holders, name, float)
        for table in filled:
            if table.frame[name].dtype.kind == "b":  # beside numbers, pandas would keep these as objects
                table.frame[name] = table.frame[name].astype(float)
        return False
    if len({column.dtype for column in columns}) == 1 and columns[0].dtype.kind in "Mm":
        _retype_empty(holders, name, columns[0].dtype)
        return False
    if all(column.dtype.kind == "M" and column.dt.tz is None for column in columns):
        return False
    is_declared_text = any(name not in table.untyped and not is_numeric(table.frame[name]) for table in filled)
    for table in holders:
        words = table.frame[name].astype(object).map(label_text, na_action="ignore")
        table.frame[name] = words.astype(object)
    return not is_declared_text


def _match_float_precision(tables: Sequence[Table], name: str) -> None:
    """Where one table has a column in float32, give its values the float64 values of the others that round to them."""
    floats = [table for table in tables if table.frame[name].dtype.kind == "f"]
    if len(floats) < 2:
        return
    are_narrow = [_has_float32_values(table.frame[name]) for table in floats]
    if all(are_narrow) or not any(are_narrow):
        return
    wide = pd.concat([table.frame[name] for table, narrow in zip(floats, are_narrow, strict=True) if not narrow])
    counts = wide.iloc[:: len(wide) // _SAMPLE_SIZE + 1].value_counts()
    # Rounding matters only where values are compared for equality, or with the range.
    exact = np.array([*counts.index[counts > 1], wide.min(), wide.max()], float)
    with np.errstate(over="ignore"):
        rounded, first = np.unique(exact.astype(np.float32), return_index=True)
    for table in itertools.compress(floats, are_narrow):
        values = table.frame[name].to_numpy(float, na_value=np.nan)
        with np.errstate(over="ignore"):
            matches = pd.Index(rounded).get_indexer(values.astype(np.float32))
        table.frame[name] = np.where(matches < 0, values, exact[first][matches])


def _has_float32_values(column: pd.Series) -> bool:
    """Return whether a column is float32, or has fractions that were widened from float32."""
    if column.dtype.itemsize <= 4:
        return True
    values = column.iloc[:_PRECISION_SAMPLE_SIZE].to_numpy(float, na_value=0.0)
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.allclose(values, values.astype(np.float32), _TEXT_PRECISION, 0) and (values * 1024 % 1).any())


def _retype_empty(tables: Sequence[Table], name: str, kind: object) -> None:
    for table in tables:
        if table.frame[name].isna().all():
            table.frame[name] = pd.Series(np.nan, table.frame.index).astype(object).astype(kind)


def _stacked_origins(origins: Sequence[Origin]) -> Origin:
    sources = [source for origin in origins for source in origin.sources]
    source_of = np.repeat(np.arange(len(origins), dtype=np.int32), [len(origin.numbers) for origin in origins])
    return Origin(sources, source_of, np.concatenate([origin.numbers for origin in origins]))


def _absences(tables: Sequence[Table], names: list[str]) -> dict[str, list[int]]:
    absent: dict[str, list[int]] = {}
    for number, table in enumerate(tables):
        for name in set(names).difference(table.frame.columns):
            absent.setdefault(name, []).append(number)
    return absent
