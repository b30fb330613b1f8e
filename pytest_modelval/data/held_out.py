"""Checks that a test file holds rows that the model has not seen, and could not have."""

import os

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.leaks import row_keys
from pytest_modelval.data.target import check_test_labels
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError, shown_path

_CHANCE = 0.001  # of refusing a test file that was drawn as the training rows were


def check_files_differ(job: Job) -> None:
    """Refuse a test file that `path` takes in too."""
    training = {_inode(file.path) for file in job.files}
    for file in job.test_files:
        if _inode(file.path) in training:
            raise GateError(
                f"the test file {shown_path(file.path, job.folder)} is among the training files",
                'Narrow `dataset.path`, or use scheme = "training" without `test`.',
            )


def _inode(path: str) -> object:
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def check_test_rows(data: Dataset, may_repeat: bool, learns_classes: bool) -> None:
    """Refuse unknown labels, rows from the training period, and more training rows than chance explains."""
    table = data.table
    training_rows = data.training_rows
    if learns_classes and data.strata is not None and data.classes is not None:
        check_test_labels(table, data.strata, data.classes, training_rows)
    if data.instants is not None:
        earliest = training_rows + int(data.instants[training_rows:].argmin())
        latest = int(data.instants[:training_rows].argmax())
        if data.instants[earliest] < data.instants[latest]:
            raise GateError(
                f"the test row at {table.origin.place(earliest)} is earlier than {table.origin.place(latest)}",
                "The model would be trained on the future of the rows that score it. Give a later test file, "
                "or move the column from `time` to `ignore`.",
            )
    if not may_repeat:
        _check_repeats(data)


def _check_repeats(data: Dataset) -> None:
    table = data.table
    columns = [name for name in [*data.features.values(), *data.target_columns] if name not in table.absent]
    if not columns:
        return
    keys = row_keys(table.frame[columns])
    training = keys[: data.training_rows]
    test = keys[data.training_rows :]
    copies = np.bincount(training, minlength=keys.max() + 1)
    # Data with few distinct rows repeats by nature, so the training rows' own repeats set the standard.
    repeated = copies[test] > 0
    natural = copies[training] > 1
    same_rows = len(test) == len(training) and (np.sort(test) == np.sort(training)).all()
    holds_training = np.isin(training, test).mean() - natural.mean() > 0.9
    if same_rows or holds_training or _is_beyond_chance(repeated, natural):
        first = data.training_rows + int(repeated.argmax())
        name = table.origin.sources[table.origin.source_of[first]][0]
        raise GateError(
            f"the test file {name} repeats the training rows",
            f"{repeated.sum():,} of {len(test):,} test rows also occur in training, first {table.origin.place(first)}, "
            f"where {natural.mean():.0%} of the training rows repeat each other. Give rows that the model has not "
            'seen, or say how many may repeat with a threshold such as overlap = "<= 0.1".',
        )


def _is_beyond_chance(repeated: Array, natural: Array) -> bool:
    """Fisher's exact test, for an excess too large to come from a small shift between two large files."""
    excess = repeated.mean() - natural.mean()
    if excess <= min(0.25 * natural.mean(), 0.1):
        return False
    from scipy.stats import hypergeom

    rows = len(repeated) + len(natural)
    repeats = repeated.sum() + natural.sum()
    return bool(excess > 0.5 or hypergeom.sf(repeated.sum() - 1, rows, repeats, len(repeated)) < _CHANCE)
