"""Reads the target's columns, where they are needed, and drops or refuses the rows that lack them."""

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text, typed
from pytest_modelval.data.dataset import Dataset, no_target
from pytest_modelval.data.identities import identity
from pytest_modelval.data.lists import check_are_no_lists, holds_lists
from pytest_modelval.data.raw_rows import RawRows
from pytest_modelval.data.target import TargetReader
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, counted


def fits_here(job: Job) -> bool:
    """Tell whether any of a job's models is trained by it."""
    return any(model.source.trains for model in job.models.values())


def targets_to_read(job: Job, source: RawRows) -> list[str]:
    """Return the target's columns. New rows seldom have labels yet, and need none unless a threshold uses them."""
    table = source.table
    has_only_new_rows = job.dataset.test and source.training_rows == len(table)
    if not job.needs_target and has_only_new_rows and None in map(table.lookup, source.targets):
        return []
    columns = [table.find(name, "`dataset.target`") for name in source.targets]
    if job.needs_target or fits_here(job):
        for column in columns:
            table.require_everywhere(column, slice(None if job.needs_target else source.training_rows))
        return columns
    cells = (
        table.frame[name] if holds_lists(table.frame[name]) else as_text(table, name, job.dataset.read)
        for name in columns
    )
    return columns if job.models and not any(column.hasnans for column in cells) else []


def target_cells(job: Job, source: RawRows, are_typed: bool) -> pd.DataFrame:
    """Return the target's columns, if there are any to read, for working out the task."""
    columns = targets_to_read(job, source)
    if are_typed and not columns and job.needs_target:
        raise no_target()
    for name in columns if are_typed else ():
        typed(source.table, name, job.dataset.read, "target")
    return source.table.frame[columns]


def with_target(job: Job, data: Dataset, task: TargetReader, declared_classes: list[object]) -> Dataset:
    """Return the rows with their target read."""
    names = data.target_columns
    if task.target_names_things:
        data.table.frame[names[0]] = identity(data.table, names[0], data.options, "target")
        data.table.spelt.pop(names[0], None)
    gaps = {name: typed(data.table, name, data.options, "target").isna().to_numpy() for name in names}
    missing = np.logical_or.reduce(list(gaps.values()))
    if not job.needs_target and missing[data.training_rows :].any():
        data.has_scored_labels = False
        missing[data.training_rows :] = False
    if missing.any():
        data = _without_unlabelled(job, data, missing, next(name for name in names if gaps[name][missing.argmax()]))

    columns = data.table.frame[names]
    labelled = columns if data.has_scored_labels else columns.iloc[: data.training_rows].infer_objects()
    values, data.classes, data.target_parts = task.read_targets(
        data.table, labelled, job.dataset.positive, declared_classes
    )
    data.target = values if data.has_scored_labels else values.take(np.arange(len(data)), axis=0, mode="clip")
    if task.target_names_things and data.classes:
        check_are_no_lists(names[0], data.classes.names, data.options)
    return data


def _without_unlabelled(job: Job, data: Dataset, missing: Array, target: str) -> Dataset:
    if job.dataset.missing_target == "error" or missing.all():
        others = f", nor do {counted(int(missing.sum()) - 1, 'other row')}" if missing.sum() > 1 else ""
        raise GateError(
            f"{data.table.origin.place(int(missing.argmax()))} has no value for the target `{target}`{others}",
            'Fill it in, or set missing_target = "drop" in [dataset].',
        )
    had_test_file = data.has_test_file
    data = without(job, data, missing)
    if had_test_file != data.has_test_file or not data.training_rows:
        raise GateError(f"one of the training and test files has no value at all for the target `{target}`")
    data.notes.append(f"{counted(int(missing.sum()), 'row')} with no target dropped")
    data.dropped_unlabelled = True
    return data


def without(job: Job, data: Dataset, unwanted: Array) -> Dataset:
    """Return the other rows. A file of predictions may still have the ids of those that go."""
    if job.dataset.id and any(model.predictions for model in job.models.values()):
        column = data.table.find(job.dataset.id, "`dataset.id`")
        ids = as_text(data.table, column, data.options).to_numpy(object)[unwanted]
        data.left_out_ids = ids if data.left_out_ids is None else np.concatenate([data.left_out_ids, ids])
    return data.take(np.flatnonzero(~unwanted))
