"""Finds the slices on which a model is most wrong."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pytest_modelval.data import slices
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.table import is_numeric
from pytest_modelval.engine.study import Study
from pytest_modelval.records.predictions import Array, Predictions
from pytest_modelval.spec.assertion import quoted_column
from pytest_modelval.spec.problems import GateError

Test = Callable[[pd.Series], Array]

# The search looks at this much, so that it costs little beside the fits.
_SCREENED_ROWS = 20_000
_SCREENED_COLUMNS = 50
_MOST_WORDS = 30
_MOST_NUMBERS = 10
_SUSPECTS = 8


@dataclass(frozen=True)
class _Cut:
    column: str
    condition: str
    test: Test
    screened: Array  # its result on the screened rows


class Suspect(NamedTuple):
    """Some of the rows that were searched."""

    column: str
    condition: str
    positions: Array


def suspect_slices(study: Study, predictions: Predictions, losses: Array, skipped: Iterable[str]) -> list[Suspect]:
    """Return the few slices whose loss is furthest above the mean, for their size, in all but the `skipped` columns."""
    data = study.data
    rows = predictions.rows
    fewest = study.job.validation.min_slice
    if len(rows) < 2 * fewest:
        return []
    stride = len(rows) // _SCREENED_ROWS + 1
    screened = rows[::stride]
    excess = losses[::stride] - losses[::stride].mean()
    found = []
    for name in _searched_columns(study, skipped):
        for cut in _cuts(data, name, screened):
            size = np.count_nonzero(cut.screened)
            total = excess[cut.screened].sum()
            if fewest <= size <= len(screened) - fewest and total > 0:
                found.append((total / np.sqrt(size), cut))
    found.sort(key=lambda entry: -entry[0])
    worst = [cut for _, cut in found[: _SUSPECTS if stride == 1 else 2]]
    return [
        Suspect(cut.column, cut.condition, np.flatnonzero(cut.test(_values(data, cut.column, rows)))) for cut in worst
    ]


def _searched_columns(study: Study, skipped: Iterable[str]) -> list[str]:
    table = study.data.table
    asked = set()
    for name in skipped:
        with contextlib.suppress(GateError):
            asked.add(table.lookup(name))
    excluded = study.data.bookkeeping | asked | table.absent.keys()
    kinds = {name: kind for name, kind in table.frame.dtypes.items() if name not in excluded}
    return sorted(kinds, key=lambda name: kinds[name].kind == "f")[:_SCREENED_COLUMNS]


def _values(data: Dataset, name: str, rows: Array) -> pd.Series:
    column = data.column(name, "a slice").take(rows)
    return column.astype(float) if column.dtype.kind in "iuf" else column


def _cuts(data: Dataset, name: str, rows: Array) -> list[_Cut]:
    """A column's values if it has few, or else its lowest and highest quarters."""
    try:
        if not is_numeric(data.table.frame[name]) and data.table.frame[name].take(rows[:500]).nunique() > _MOST_WORDS:
            return []
        values = _values(data, name, rows)
        codes, distinct = pd.factorize(values)
    except TypeError, NotImplementedError:  # cells that are lists or arrays
        return []
    is_text = values.dtype != float
    if len(distinct) <= (_MOST_WORDS if is_text else _MOST_NUMBERS):
        return [
            _Cut(name, slices.equality(name, value), partial(_equals, value), codes == code)
            for code, value in enumerate(distinct.tolist())
        ]
    if is_text:
        return []
    ordered = np.sort(values.to_numpy()[codes >= 0])
    low, high = (float(f"{ordered[len(ordered) * quarter // 4]:.4g}") for quarter in (1, 3))
    tests: dict[str, Test] = {
        f"<= {low:.15g}": lambda cells: cells.to_numpy() <= low,
        f">= {high:.15g}": lambda cells: cells.to_numpy() >= high,
    }
    return [_Cut(name, f"{quoted_column(name)} {text}", test, test(values)) for text, test in tests.items()]


def _equals(value: object, cells: pd.Series) -> Array:
    return np.asarray(cells.isin([value]))
