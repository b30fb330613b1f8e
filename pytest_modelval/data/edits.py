"""The built-in ways to perturb a column: one for each key of a perturbation's table."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.table import is_numeric
from pytest_modelval.records.predictions import label_text
from pytest_modelval.spec.assertion import quoted_value
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Cell

_VALUES_LISTED = 6


@dataclass(frozen=True)
class Editor:
    """One column, of which each edit returns the scored rows."""

    whole: pd.Series
    scored: pd.Series
    was_text: bool  # in its file, where "007" is a number's spelling
    seed: int

    def set(self, value: Cell) -> pd.Series:
        """Give every row one value."""
        return _filled(self.scored, pd.Series(True, self.scored.index), self._cell(value))

    def add(self, number: float) -> pd.Series:
        """Add a number to each value."""
        return self._computed(lambda values: values + number)

    def scale(self, number: float) -> pd.Series:
        """Multiply each value by a number."""
        return self._computed(lambda values: values * number)

    def swap(self, values: list[Cell]) -> pd.Series:
        """Exchange two values, both of which must occur."""
        first, second = map(self._cell, values)
        for value, cell in zip(values, (first, second), strict=True):
            if not _equal(self.whole, cell).any():
                present = listing(map(label_text, self.whole.dropna().unique().tolist()), _VALUES_LISTED)
                raise GateError(f"no row has {quoted_value(value)} there", f"Its values are {present}.")
        half_done = _filled(self.scored, _equal(self.scored, first), second)
        return _filled(half_done, _equal(self.scored, second), first)

    def blank(self, _: None) -> pd.Series:
        """Make every value missing. Whole numbers and booleans become floats, as a file's do."""
        column = self.scored
        holds_no_gaps = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu"
        return (column.astype(float) if holds_no_gaps else column).mask(np.ones(len(column), bool))

    def shuffle(self, _: None) -> pd.Series:
        """Permute the values. Every column gets the same order, so indicators of one category stay together."""
        order = np.random.default_rng(self.seed).permutation(len(self.scored))
        return self.scored.take(order).reset_index(drop=True)

    def jitter(self, deviations: float) -> pd.Series:
        """Add normal noise, which is each column's own."""
        generator = np.random.default_rng([self.seed, zlib.crc32(str(self.whole.name).encode(errors="replace"))])
        noise = generator.normal(0, deviations, len(self.scored))
        return self._computed(lambda values: values + noise * values[np.isfinite(values)].std(ddof=0))

    def _computed(self, formula: Callable[[pd.Series], pd.Series]) -> pd.Series:
        column = self.scored
        if column.dtype.kind not in "iuf":
            raise GateError("it holds no numbers")
        values = formula(pd.Series(column.to_numpy(float, na_value=np.nan)))
        if column.dtype.kind == "f":
            return values.astype(column.dtype)
        # A model may insist on the type that it was fitted on.
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", column.dtype))
        present = values.dropna()
        fits = ((present % 1 == 0) & present.between(limits.min, limits.max)).all()
        return values.astype(column.dtype) if fits else values

    def _cell(self, value: Cell) -> Any:
        """A value of the gate file, as this column would hold it."""
        column = self.whole
        if column.dtype.kind == "M":
            return self._moment(value)
        if not is_numeric(column):
            known = {label_text(cell): cell for cell in column.dropna().unique().tolist()}
            has_text = all(isinstance(cell, str) for cell in known.values())
            return known.get(label_text(value), label_text(value) if has_text else value)
        number = pd.to_numeric(value, errors="coerce") if isinstance(value, str) and self.was_text else value
        if isinstance(number, str) or pd.isna(number):
            raise GateError(f"it holds no text such as {quoted_value(value)}", "Drop the quotes.")
        if column.dtype.kind == "b":
            if number not in (0, 1):
                raise GateError(f"it holds true and false, and not {quoted_value(value)}")
            return bool(number)
        if column.dtype.kind == "f":
            return np.dtype(f"f{column.dtype.itemsize}").type(number)
        return int(number) if number % 1 == 0 else number

    def _moment(self, value: Cell) -> pd.Timestamp:
        moment = pd.to_datetime(str(value), format="ISO8601", errors="coerce")
        if pd.isna(moment):
            raise GateError(f"it holds dates, and {quoted_value(value)} is not one", 'Write it as "2024-12-31".')
        zone = self.whole.dt.tz
        return moment.tz_convert(zone) if moment.tzinfo and zone else moment.tz_localize(zone)


def _equal(column: pd.Series, cell: Any) -> pd.Series:
    return (column == cell).fillna(False).astype(bool)


def _filled(column: pd.Series, chosen: pd.Series, cell: Any) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and cell not in column.cat.categories:
        column = column.cat.add_categories([cell])
    elif column.dtype.kind in "iu" and isinstance(cell, float):
        column = column.astype(float)
    return column.mask(chosen, cell)
