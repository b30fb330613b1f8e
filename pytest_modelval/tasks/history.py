"""Each series' rows in time order, from which its last season and its usual change are taken."""

from dataclasses import dataclass

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError


@dataclass(frozen=True)
class History:
    """All rows, laid out series after series. A season is counted in a series' own rows."""

    series: Array  # of each row
    order: Array  # the row at each place
    places: Array  # of each row
    season: int

    def seasonal_changes(self, target: Array, training_rows: Array) -> Array:
        """Return each series' mean absolute change over a season, or NaN if no two training rows are so far apart."""
        is_known = np.zeros(len(self.order), bool)
        is_known[self.places[training_rows]] = True
        series = self.series[self.order]
        now, then = slice(self.season, None), slice(None, -self.season)
        pairs = np.flatnonzero(is_known[now] & is_known[then] & (series[now] == series[then]))
        changes = np.abs(target[self.order[pairs + self.season]] - target[self.order[pairs]])
        totals, counts = (np.bincount(series[pairs], own, series[-1] + 1) for own in (changes, None))
        return np.asarray(totals / np.where(counts > 0, counts, np.nan))

    def last_season(self, training_rows: Array, rows: Array) -> Array:
        """Return, for each row, the training row at the same point of its series' last season, or -1."""
        last = np.full(self.series.max() + 1, -1)
        np.maximum.at(last, self.series[training_rows], self.places[training_rows])
        ends = last[self.series[rows]]
        places = ends - self.season + 1 + (self.places[rows] - ends - 1) % self.season
        found = self.order[np.maximum(places, 0)]
        is_known = np.zeros(len(self.order), bool)
        is_known[training_rows] = True
        is_valid = (places >= 0) & is_known[found] & (self.series[found] == self.series[rows])
        return np.asarray(np.where(is_valid, found, -1))


def history_of(data: Dataset) -> History:
    """Return the history of rows that are in time order, or raise if a series has two at one instant."""
    if History not in data.remembered:
        series = np.zeros(len(data), int) if data.series is None else data.series
        order = np.argsort(series.astype(np.min_scalar_type(series.max())), kind="stable")
        places = np.empty(len(order), int)
        places[order] = np.arange(len(order))
        if data.instants is not None:
            _check_one_row_an_instant(data, order, series[order], data.instants[order])
        data.remembered[History] = History(series, order, places, data.season)
    history: History = data.remembered[History]
    return history


def _check_one_row_an_instant(data: Dataset, order: Array, series: Array, instants: Array) -> None:
    repeats = np.flatnonzero((np.diff(series) == 0) & (np.diff(instants) <= 0))
    if len(repeats):
        rows = order[repeats[0] : repeats[0] + 2]
        whose = f" of the series {data.unit_name(rows[0])}" if data.unit_columns else ""
        raise GateError(
            f"{data.table.origin.place(*rows)} are two rows{whose} at one instant",
            "List in `dataset.series` every column that tells one series from another.",
        )
