"""Forecasts: a regression on later rows of one series, or of many."""

import math

import numpy as np
from msgspec.structs import replace

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.predictions import Array, Predictions, RowError
from pytest_modelval.records.summary import Diagnosis, Exhibit
from pytest_modelval.spec.problems import counted
from pytest_modelval.spec.tables import Model, TaskName
from pytest_modelval.tasks.base import Guess, Starter, largest
from pytest_modelval.tasks.history import history_of
from pytest_modelval.tasks.regression import Regression, errors_of

SCALED_ERRORS = "scaled errors"
_MOST_HORIZONS_SHOWN = 8


class Forecasting(Regression):
    """Its dummy repeats each series' last season."""

    name: TaskName = "forecasting"
    borrows_from = "regression"
    has_horizons = True
    estimator_types = ()
    starter = Starter("sklearn.linear_model.Ridge", ("mase", "mae"))

    def check_model(self, model: Model, data: Dataset, a_metric_reads_cutoff: bool) -> None:
        super().check_model(model, data, a_metric_reads_cutoff)
        history_of(data)

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        def repeated(scored: Array) -> dict[str, Array]:
            earlier = history_of(data).last_season(rows, scored)
            if (earlier < 0).any():
                season = counted(data.season, "training row")
                raise RowError(f"the dummy lacks the last {season} of the series", int(earlier.argmin()))
            return {"values": data.known_target[earlier]}

        return repeated

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        diagnosis = super().diagnose(data, predictions)
        errors = errors_of(data, predictions)
        if errors is None:
            return diagnosis
        rows = predictions.rows
        figures = {"mae": np.abs(errors), "bias": errors}
        scaled = predictions.outputs.get(SCALED_ERRORS)
        if scaled is not None and np.isfinite(scaled).all():
            figures = {"mase": scaled} | figures
        tables = []
        if data.series is not None and data.series.any():
            tables.append(_worst_series(data, rows, data.series[rows], figures))
        if data.horizons is not None and np.ptp(data.horizons[rows]):
            tables.append(_by_horizon(data, rows, data.horizons[rows], figures))
        return replace(diagnosis, tables=tables)


def _means(data: Dataset, rows: Array, codes: Array, figures: dict[str, Array]) -> dict[str, Array]:
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    totals = np.bincount(codes, weights)
    return {name: np.bincount(codes, own * weights) / np.where(totals, totals, 1) for name, own in figures.items()}


def _table(heading: str, names: dict[int, str], codes: Array, means: dict[str, Array]) -> Exhibit:
    counts = np.bincount(codes)
    writers = {name: formatter(float(np.abs(own[list(names)]).max())) for name, own in means.items()}
    rows = [
        [name, f"{counts[code]:,}", *(writers[figure](float(own[code])) for figure, own in means.items())]
        for code, name in names.items()
    ]
    return Exhibit([heading, "rows", *means], rows)


def _worst_series(data: Dataset, rows: Array, series: Array, figures: dict[str, Array]) -> Exhibit:
    means = _means(data, rows, series, figures)
    present = np.flatnonzero(np.bincount(series))
    worst = present[largest(next(iter(means.values()))[present])].tolist()
    return _table(
        "worst series", {code: data.unit_name(rows[np.argmax(series == code)]) for code in worst}, series, means
    )


def _by_horizon(data: Dataset, rows: Array, horizons: Array, figures: dict[str, Array]) -> Exhibit:
    first, last = int(horizons.min()), int(horizons.max())
    step = math.ceil((last - first + 1) / _MOST_HORIZONS_SHOWN)
    codes = (horizons - first) // step
    starts = {code: first + code * step for code in np.flatnonzero(np.bincount(codes)).tolist()}
    spans = {code: dict.fromkeys([start, min(start + step - 1, last)]) for code, start in starts.items()}
    names = {code: " to ".join(map(str, ends)) for code, ends in spans.items()}
    return _table("horizon", names, codes, _means(data, rows, codes, figures))
