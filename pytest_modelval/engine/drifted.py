"""Finds the features that have drifted most, to explain a score on a test file or a later period."""

import contextlib

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.engine.study import Study
from pytest_modelval.measures.columns import comparable
from pytest_modelval.measures.histograms import Histogram, histogram_of
from pytest_modelval.measures.two_sets import FEWEST_ROWS, RISK, at_most
from pytest_modelval.records.summary import DriftedColumn
from pytest_modelval.spec.problems import GateError

# It is done before any bound is known, so it looks at this much.
_ROWS = 5_000  # of each set
_LATEST_ROUNDS = 5
_COLUMNS = 200
_NAMED = 3
_LEAST_PSI = 0.1


def drifted_columns(study: Study, data: Dataset) -> list[DriftedColumn]:
    """Return the few features of `data` whose index is highest, and beyond chance."""
    if not (study.sets_can_differ and (data.has_test_file or data.instants is not None)):
        return []
    columns = list(data.features.values())[:_COLUMNS]
    rounds = range(study.splits.rounds)[-_LATEST_ROUNDS:]
    found = [entry for number in rounds for entry in _of_round(study, data, columns, number)]
    risk = RISK / max(1, len(found))
    drifted: dict[str, DriftedColumn] = {}
    for histogram, remark in sorted(found, key=lambda entry: -entry[0].psi()):
        psi = histogram.psi()
        if psi < _LEAST_PSI or len(drifted) == _NAMED:
            break
        if histogram.name not in drifted and psi > histogram.psi_by_chance(risk):
            drifted[histogram.name] = DriftedColumn(histogram.name, psi, remark)
    return list(drifted.values())


def _of_round(study: Study, data: Dataset, columns: list[str], number: int) -> list[tuple[Histogram, str]]:
    split = study.splits[number]
    if min(map(len, split)) < FEWEST_ROWS:
        return []
    training, scored = (at_most(_ROWS, rows) for rows in split)
    sample = data.take(np.concatenate([training, scored]))
    remarks = [f"in {study.round_name(number)}"] * (study.splits.rounds > 1)
    remarks += ["on a sample"] * (len(sample) < sum(map(len, split)))
    remarks += [f"of the first {_COLUMNS} features"] * (len(data.features) > _COLUMNS)
    found = []
    for column in columns:
        with contextlib.suppress(GateError):
            histogram = histogram_of(comparable(sample, column), slice(len(training)), slice(len(training), None))
            found.append((histogram, ", ".join(remarks)))
    return found
