"""Gives a source's columns their roles, checks them, and samples and orders the rows."""

import numpy as np
import pandas as pd

from pytest_modelval.data import leaks
from pytest_modelval.data.cells import typed
from pytest_modelval.data.dataset import Dataset, no_target
from pytest_modelval.data.held_out import check_files_differ, check_test_rows
from pytest_modelval.data.instants import read_instants
from pytest_modelval.data.labelling import fits_here, targets_to_read, with_target, without
from pytest_modelval.data.raw_rows import RawRows
from pytest_modelval.data.repeated_ids import encode_repeated_ids
from pytest_modelval.data.table import OWN_WEIGHTS, Table
from pytest_modelval.data.target import TargetReader, finite_numbers
from pytest_modelval.data.units import read_units, sorted_codes, unsampled_units
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import DatasetTable


def read_dataset(job: Job, source: RawRows, task: TargetReader, declared_classes: list[object]) -> Dataset:
    """Return the checked rows of a job. `declared_classes` are those that a model knows, which the rows may lack."""
    spec = job.dataset
    table = source.table
    named_targets = list(filter(None, map(table.lookup, source.targets)))
    targets = targets_to_read(job, source)
    if not targets and task.needs_target and (fits_here(job) or job.needs_target):
        raise no_target()
    features, bookkeeping = _choose_features(job, spec, "dataset", source, named_targets)
    data = Dataset(
        table,
        spec.read,
        task.name,
        source.training_rows,
        features,
        bookkeeping,
        targets,
        source.opaque_features,
        source.came_as_array,
        is_stratified=task.stratifies,
        training_rows_as_read=source.training_rows,
        own_features=_own_features(job, source, named_targets),
        season=job.validation.season or 1,
        notes=list(table.notes),
    )
    for name, model in job.models.items():
        if model.source.runs_a_model and not data.seen_by(name).feature_count:
            whose = f" of {name}" if model.has_own_columns else ""
            raise GateError(f"{table.name} has no columns left to be features{whose}")
    if targets:
        data = with_target(job, data, task, declared_classes)
    else:
        data.classes = task.classes_without_target(spec.positive, declared_classes)
    _read_row_roles(job, data)
    data.trusted = {table.find(name, "`dataset.trusted`") for name in spec.trusted}
    _check_answers_are_unseen(job, data, task)
    return data


def select_rows(job: Job, data: Dataset) -> Dataset:
    """Return the sample of `data` that `max_rows` asks for, in time order."""
    spec = job.dataset
    data = _sampled(job, data)
    if data.instants is not None and (np.diff(data.instants) < 0).any():
        data = data.take(np.lexsort((data.instants, np.arange(len(data)) >= data.training_rows)))
    if spec.id and fits_here(job):
        data.id_column = data.table.find(spec.id, "`dataset.id`")
        data.id_codes = encode_repeated_ids(data, data.id_column)
    return data


def _role(table: Table, name: str | None, key: str) -> str | None:
    if name is None:
        return None
    column = table.find(name, f"`dataset.{key}`")
    table.require_everywhere(column)
    return column


def _check_answers_are_unseen(job: Job, data: Dataset, task: TargetReader) -> None:
    """Each choice of features is checked once, however many models share it."""
    running = {name: model for name, model in job.models.items() if model.source.runs_a_model}
    training = {repr(model.view_of(job.dataset)): name for name, model in running.items() if model.source.trains}
    for name in training.values() if data.opaque_features is None else ():
        own = data.seen_by(name)
        are_chosen = running[name].view_of(job.dataset).features is not None
        check_leaks(own, own.frame(), own.features, slice(data.training_rows), are_chosen)
    if (running or job.checks_drift) and data.has_test_file:
        check_files_differ(job)
        for name in {repr(model.view_of(job.dataset)): name for name, model in running.items()}.values():
            check_test_rows(data.seen_by(name), job.bounds_overlap, task.fits_on_target)


def _own_features(job: Job, source: RawRows, targets: list[str]) -> dict[str, dict[str, str]]:
    choosy = {name: model for name, model in job.models.items() if model.has_own_columns}
    if choosy and source.opaque_features is not None:
        raise GateError("a model's `features` and `ignore` need named columns, and the loader returned none")
    return {
        name: _choose_features(job, model.view_of(job.dataset), name, source, targets)[0]
        for name, model in choosy.items()
    }


def _choose_features(
    job: Job, spec: DatasetTable, owner: str, source: RawRows, targets: list[str]
) -> tuple[dict[str, str], set[str]]:
    """The features, and the columns that describe no case. `owner` names the table that has the lists."""
    table = source.table
    splittings = [job.validation, *(model.search.validation for model in job.models.values() if model.search)]
    folds = [table.find(splitting.column, "`validation.column`") for splitting in splittings if splitting.column]
    given = [name for model in job.models.values() for name in model.dataset_columns]
    ids = table.find(spec.id, "`dataset.id`") if spec.id else None
    columns = [*targets, ids, _role(table, spec.weights, "weights"), *folds, *map(table.lookup, given)]
    bookkeeping = {column for column in columns if column}
    ignored = {table.find(name, f"`{owner}.ignore`") for name in spec.ignore}
    if spec.features is None:
        others = {_role(table, spec.groups, "groups"), *(_role(table, name, "time") for name in spec.time_columns)}
        excluded = bookkeeping | ignored | others | set(map(table.lookup, spec.unit_columns))
        return {name: name for name in source.training_columns if name not in excluded}, bookkeeping
    features = {name: table.find(name, f"`{owner}.features`") for name in spec.features}
    for name, column in features.items():
        if column in targets or column in ignored:
            raise GateError(
                f"`{owner}.features` lists `{name}`, which is " + ("the target" if column in targets else "ignored")
            )
    return features, bookkeeping


def _read_row_roles(job: Job, data: Dataset) -> None:
    spec = job.dataset
    table = data.table
    name = _role(table, spec.weights, "weights")
    if OWN_WEIGHTS in table.index:
        if name:
            raise GateError("the file weighs its own rows, so `dataset.weights` would weigh them twice", "Remove it.")
        name = OWN_WEIGHTS
        for source in table.absent.pop(name, ()):
            table.frame.loc[table.origin.source_of == source, name] = 1.0
        data.bookkeeping.add(name)
        data.notes.append("the rows have the weights that the file gives them")
    if name:
        data.weights = finite_numbers(table, typed(table, name, spec.read), "a weight")
        if data.weights.min() < 0:
            raise GateError(f"{table.origin.place(int(data.weights.argmin()))} has a negative weight in `{name}`")
    if name := _role(table, spec.groups, "groups"):
        data.groups = sorted_codes(data, name, "`dataset.groups`")
    read_units(data, spec)
    if spec.time_columns:
        data.instants = read_instants(
            table, [table.find(name, "`dataset.time`") for name in spec.time_columns], spec.read
        )


def check_leaks(data: Dataset, frame: pd.DataFrame, features: dict[str, str], rows: slice, are_chosen: bool) -> None:
    """Refuse a feature that gives the answer away in these rows, unless it is trusted."""
    suspects = frame[[name for name, column in features.items() if column not in data.trusted]]
    target = None if data.target is None else data.target[rows]
    leaks.check_features(suspects.iloc[rows], target, data.classes is None, are_chosen)


def _sampled(job: Job, data: Dataset) -> Dataset:
    size = job.dataset.max_rows
    if size is None or size >= data.training_rows:
        return data
    units = data.series if data.queries is None else data.queries
    seed = job.validation.seed
    unused = _unsampled_rows(data, size, seed) if units is None else unsampled_units(data, units, size, seed)
    data.notes.append(f"a sample of {np.count_nonzero(~unused[: data.training_rows]):,} of {data.training_rows:,} rows")
    return without(job, data, unused)


def _unsampled_rows(data: Dataset, size: int, seed: int) -> Array:
    from sklearn.utils import resample

    rows = np.arange(data.training_rows)
    strata = None if data.strata is None else data.strata[rows]
    unused = np.arange(len(data)) < data.training_rows
    unused[resample(rows, replace=False, n_samples=size, random_state=seed, stratify=strata)] = False
    return unused
