"""Builds a revision's study: its own rows, or the working tree's, under the working tree's splits."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from pytest_modelval.data.change import ChangedColumns
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.instants import read_instants
from pytest_modelval.data.labelling import fits_here, without
from pytest_modelval.data.loading import read_dataset, select_rows
from pytest_modelval.data.raw_rows import RawRows
from pytest_modelval.data.table import is_numeric
from pytest_modelval.engine.prepare import LoadedData, mark_scored_rows
from pytest_modelval.engine.study import Study
from pytest_modelval.git_comparison.mapped_splits import MappedSplits, RestrictedSplits, Timeline
from pytest_modelval.git_comparison.row_matching import UNMATCHED, RowMatch, select_label_columns
from pytest_modelval.records.job import Job, Needs
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import RowChanges
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import DatasetTable
from pytest_modelval.tasks import TASKS


@dataclass(frozen=True)
class WorkingTreeRows:
    """What the working tree sends to a revision. Rows are numbered as in its study, except in `data`."""

    table: DatasetTable
    task_name: str
    data: Dataset | None  # before sampling; None if the revision has the same rows in the same order
    sample: Array  # the position in `data` of each row of the study
    prediction_columns: list[str]
    splits: Splits
    units: Array | None
    trains_on_past: bool
    changes: dict[str, ChangedColumns | str]  # by perturbation


class Alignment(NamedTuple):
    """How a revision's rows and rounds correspond to those of the working tree's study."""

    base_rows: Array  # for each row of the working tree, the revision's row or `UNMATCHED`
    round_numbers: Array  # the working tree's, for each round of the revision


def can_adopt_rows(job: Job, base: Dataset, current: Dataset, changes: RowChanges) -> bool:
    """Return whether `current` is `base` and more rows, with every column that the revision's job uses."""
    if (
        not changes.added
        or changes.removed
        or changes.changed
        or not all(model.source.runs_a_model for model in job.models.values())
    ):
        return False
    if (base.opaque_features is None) != (current.opaque_features is None):
        return False
    table = job.dataset
    roles = filter(None, [table.weights, table.groups, *table.time_columns, *table.unit_columns])
    if not all(map(current.table.lookup, [*roles, *base.target_columns, *base.features.values()])):
        return False

    def describe_type(data: Dataset, name: str) -> tuple[bool, bool, bool]:
        column = data.table.frame[data.table.find(name, "")]
        return is_numeric(column), column.dtype.kind == "M", isinstance(column.dtype, pd.CategoricalDtype)

    return all(describe_type(base, name) == describe_type(current, name) for name in base.features.values())


def build_study_on_all_rows(
    job: Job, needs: Needs, loaded: LoadedData, rows: WorkingTreeRows
) -> tuple[Study, Alignment]:
    """Return the study in which the revision's model gets the working tree's rows, in the columns that it had."""
    assert rows.data
    base = loaded.data
    current = rows.data.take(rows.sample)
    features = list(base.features) if base.opaque_features is None else None
    table = replace(
        job.dataset,
        features=features,
        ignore=[],
        id=None,
        trusted=list(base.trusted & set(current.table.frame.columns)),
    )
    job = replace(job, dataset=table, validation=replace(job.validation, column=None), files=[], test_files=[])
    raw = RawRows(
        current.table, base.target_columns, current.training_rows, [], current.opaque_features, base.came_as_array
    )
    data = select_rows(job, read_dataset(job, raw, TASKS[loaded.task_name], loaded.declared_classes))
    base_rows = np.arange(len(data)) if data.rows_as_read is None else np.argsort(data.rows_as_read)
    all_rows = dataclasses.replace(rows, data=current, sample=np.arange(len(current)))
    return build_study(job, needs, dataclasses.replace(loaded, data=data), all_rows, RowMatch(base_rows, RowChanges()))


def build_study(
    job: Job, needs: Needs, loaded: LoadedData, rows: WorkingTreeRows, match: RowMatch
) -> tuple[Study, Alignment]:
    """Return the study in which the revision's model gets its own rows."""
    data = loaded.data
    base_rows = match.base_rows[rows.sample]
    is_own = _select_own_rows(job, data, rows, match)
    is_kept = is_own.copy()
    is_kept[base_rows[base_rows != UNMATCHED]] = True
    new_numbers = np.append(np.cumsum(is_kept) - 1, UNMATCHED)
    base_rows = new_numbers[base_rows]
    data = dataclasses.replace(data) if is_kept.all() else without(job, data, ~is_kept)
    if rows.data:
        _adopt_classes(job, data, rows.data)
    restricted = RestrictedSplits.create(rows.splits, base_rows != UNMATCHED)
    splits = rows.splits
    if not np.array_equal(base_rows, np.arange(len(data))):
        identities = None if match.base_identities is None else match.base_identities[is_kept]
        splits = _map_splits(job, data, rows, restricted, base_rows, np.flatnonzero(is_own[is_kept]), identities)
        if not any(model.source.runs_a_model for model in job.models.values()):
            data.predicted_rows = splits.scored_rows(len(data))
    mark_scored_rows(job, data, TASKS[loaded.task_name], splits)
    current_rows = np.zeros(len(data), int)  # a row that only the revision has is never scored
    current_rows[base_rows[base_rows != UNMATCHED]] = np.flatnonzero(base_rows != UNMATCHED)
    data.changes = {name: _map_change(name, change, data, current_rows, match) for name, change in rows.changes.items()}
    units = None if rows.units is None else rows.units[current_rows]
    return Study(job, needs, loaded.task_name, data, splits, units, {}), Alignment(base_rows, restricted.round_numbers)


def _select_own_rows(job: Job, data: Dataset, rows: WorkingTreeRows, match: RowMatch) -> Array:
    """Return a mask of the rows that only the revision has and that it may train on."""
    is_own = (np.arange(len(data)) < data.training_rows) & fits_here(job)
    is_own[match.base_rows[match.base_rows != UNMATCHED]] = False
    current = rows.data
    if current is None:
        return is_own
    if len(rows.sample) < len(current):  # at the rate of `max_rows`
        rate = np.count_nonzero(rows.sample < current.training_rows) / current.training_rows
        is_own &= np.random.default_rng(job.validation.seed).random(len(data)) < rate
    if current.classes and data.classes and data.target is not None and data.target_parts is None:
        is_own &= np.array([current.classes.find(label) is not None for label in data.classes.labels.tolist()])[
            data.target
        ]
    return np.asarray(is_own)


def _adopt_classes(job: Job, data: Dataset, current: Dataset) -> None:
    """Recode the target of `data`, so that both sides' outputs have the same columns."""
    own, classes = data.classes, current.classes
    if not (own and classes):
        return
    positive = None if own.positive is None else classes.find(own.labels[own.positive])
    if positive != classes.positive and any(model.cutoff is not None for model in job.models.values()):
        raise GateError("its `cutoff` is for another positive class than the working tree's")
    if own.names == classes.names:
        return
    data.classes = dataclasses.replace(classes, positive=positive, has_known_order=own.has_known_order)
    if data.target is not None and data.target_parts:
        data.target = select_label_columns(data.target, own.names, classes.names)
        data.target_parts = data.classes
    elif data.target is not None:
        data.target = np.array([classes.find(label) or 0 for label in own.labels.tolist()])[data.target]


def _map_splits(
    job: Job,
    data: Dataset,
    rows: WorkingTreeRows,
    inner: RestrictedSplits,
    base_rows: Array,
    own_rows: Array,
    identities: Array | None,
) -> MappedSplits:
    validation = job.validation
    group_column = data.table.lookup(rows.table.groups or "")
    current_groups = pd.factorize(data.identity(group_column, ""))[0] if group_column else None
    instants = data.instants
    time_columns = [column for name in rows.table.time_columns if (column := data.table.lookup(name))]
    if instants is None and time_columns:
        instants = read_instants(data.table, time_columns, data.options)
    elif instants is None and rows.trains_on_past:
        instants = np.arange(len(data))
    return MappedSplits(
        description=inner.description,
        rounds=inner.rounds,
        inner=inner,
        base_rows=base_rows,
        own_rows=own_rows,
        units=[codes for codes in (identities, data.groups, current_groups) if codes is not None and len(own_rows)],
        timeline=None
        if instants is None
        else Timeline(instants, rows.trains_on_past, validation.gap or 0, validation.window),
        scores_training_rows=np.array_equal(*rows.splits[0]),
    )


def _map_change(
    name: str, change: ChangedColumns | str, data: Dataset, current_rows: Array, match: RowMatch
) -> ChangedColumns | str:
    """Return the working tree's perturbation for the revision's rows, if they have the same values to replace."""
    if isinstance(change, str):
        return change
    columns = {}
    for column, values in change.columns.items():
        own_column = data.table.lookup(column)
        if own_column is None or column in match.changed_columns:
            return f"its rows have other values in `{column}`, so the perturbation {name} does not apply"
        columns[own_column] = values.take(current_rows).reset_index(drop=True)
    return ChangedColumns(columns, change.changed[current_rows])
