"""Rows from files, a built-in set or a loader, before their columns have roles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text, is_zero_padded
from pytest_modelval.data.files import apply_options, read_files
from pytest_modelval.data.identities import keep_spellings
from pytest_modelval.data.lists import are_lists_of_tags, read_written_lists
from pytest_modelval.data.markers import check_missing_markers
from pytest_modelval.data.stacking import stacked
from pytest_modelval.data.table import Table, folded, from_frame, is_numeric, is_sparse
from pytest_modelval.data.totals import drop_totals_row
from pytest_modelval.records.job import DataFile, Job
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read, as_names
from pytest_modelval.usercode.deadline import within_timeout
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.file_trace import loading_data
from pytest_modelval.usercode.live import is_live
from pytest_modelval.usercode.objects import argument, import_object


@dataclass
class RawRows:
    """The rows as their source gave them, training rows first."""

    table: Table
    targets: list[str]
    training_rows: int  # any rows after these come from the test file
    training_columns: list[str]
    opaque_features: Any = None  # a loader's X, if it is no table: sparse, images, a list of texts
    came_as_array: bool = False
    fingerprint: str = ""  # of a loader's output


def read_raw_rows(job: Job, target_names_things: bool, categorical: Sequence[str], fingerprint_loader: bool) -> RawRows:
    """Read all rows of a job: those for training, then any from the test file."""
    spec = job.dataset
    source = None
    if spec.builtin:
        from sklearn import datasets

        source = _from_python(getattr(datasets, f"load_{spec.builtin}")(), spec.builtin, spec.targets)
        source.came_as_array = False
    elif spec.loader:
        source = _call_loader(job, spec.loader, fingerprint_loader)
    if source and spec.test and source.opaque_features is not None:
        raise GateError("a test file needs named columns to match, and the loader returned none")
    targets = source.targets if source else spec.targets
    target = next(iter(targets), None)
    is_one_class = target_names_things and len(targets) < 2 and not spec.query
    identities = (*_identity_columns(job, target, is_one_class), *categorical)
    loaded = []
    if source:
        is_table = source.opaque_features is None and not spec.builtin
        loaded.append(drop_totals_row(source.table, spec.read) if is_table else source.table)
    training_parts = len(loaded) + len(job.files)
    if spec.test and is_live(spec.test):
        loaded.append(_live_test_rows(spec.test, targets))
    read = partial(read_table, job.files + job.test_files, job.folder, spec.read, targets)
    table, parts = read(identities, loaded, job.checks_drift)
    if not loaded and spec.id and _may_have_merged_ids(table, job):
        table, parts = read((*identities, spec.id), loaded, job.checks_drift)
    training = parts[:training_parts] or parts
    columns = dict.fromkeys(name for part in training for name in part.ordinary_columns)
    whole = RawRows(table, targets, sum(map(len, training)), list(columns))
    if source is None:
        return whole
    return replace(source, table=table, training_rows=whole.training_rows, training_columns=whole.training_columns)


def _may_have_merged_ids(table: Table, job: Job) -> bool:
    """Return whether ids repeat as numbers, as 7 and 007 would, in a job that checks for repeated ids."""
    column = table.lookup(job.dataset.id or "")
    if column is None or job.dataset.time or not any(model.source.trains for model in job.models.values()):
        return False
    ids = table.frame[column].iloc[: np.searchsorted(table.origin.source_of, len(job.files))]
    return is_numeric(ids) and not ids.dropna().is_unique


def read_table(
    files: Sequence[DataFile],
    folder: str,
    options: Read,
    targets: list[str],
    identities: tuple[str, ...],
    loaded: Sequence[Table] = (),
    keeps_leading_zeros: bool = False,
) -> tuple[Table, list[Table]]:
    """Return the rows that are already `loaded` and those of the files as one table, and that table's parts."""
    target = next(iter(targets), None)
    tables = read_files(files, folder, options, target, identities, loaded, keeps_leading_zeros)
    if target and target in identities and folded(target) not in map(folded, options.lists):
        check_missing_markers(tables, files, folder, options, target)
    parts = [*loaded, *tables]
    table = stacked(parts)
    keep_spellings(table, identities, options)
    if len(targets) > 1:  # indicators may be declared as text, as ARFF's nominal attributes are
        columns = filter(None, map(table.lookup, targets))
        table.untyped.update(name for name in columns if pd.api.types.infer_dtype(table.frame[name]) == "string")
    apply_options(table, options)
    if keeps_leading_zeros:
        padded = (name for name in table.untyped if is_zero_padded(table.frame[name]))
        table.zero_padded = {name: as_text(table, name, options) for name in padded}
    if column := target and table.lookup(target):
        read_written_lists(table, column, options)
    return table, parts


def _identity_columns(job: Job, target: str | None, target_names_things: bool) -> tuple[str, ...]:
    """The columns whose spelling matters: 007 is not 7, nor 345.10 345.1."""
    spec = job.dataset
    models = job.models.values()
    names = [spec.groups, *spec.unit_columns, *spec.time_columns, *job.matched_columns, job.validation.column]
    names += [model.search.validation.column for model in models if model.search]
    if any(model.predictions for model in models):
        names.append(spec.id)
    if target_names_things:
        names += [target, *(name for model in models for name in as_names(model.predicted))]
    return tuple(filter(None, names))


def _live_test_rows(name: str, targets: list[str]) -> Table:
    with blaming(f"reading {name}"):
        rows = _from_python(import_object(name), name, targets)
    if rows.opaque_features is not None:
        raise GateError(f"{name} needs named columns to match, and has none")
    return rows.table


def _call_loader(job: Job, path: str, fingerprint: bool) -> RawRows:
    import joblib

    with loading_data():
        loader = import_object(path)
    arguments = {name: argument(value) for name, value in job.dataset.params.items()}
    with blaming(f"the loader {path}"):
        with within_timeout(f"the loader {path}"), loading_data():
            output = loader(**arguments) if callable(loader) or not is_live(path) else loader
        digest = joblib.hash(output, "sha1") if fingerprint else ""
        source = _from_python(output, path, job.dataset.targets)
    source.fingerprint = digest
    return source


def _from_python(output: Any, name: str, targets: list[str]) -> RawRows:
    names = None
    if isinstance(output, dict) and "data" in output:
        names = output.get("feature_names")
        output = (output["data"], output.get("target"))
    features, labels = output if isinstance(output, tuple) and len(output) == 2 else (output, None)
    if hasattr(features, "to_pandas"):
        features = features.to_pandas()
    opaque = None
    came_as_array = not isinstance(features, pd.DataFrame)
    if came_as_array:
        features, opaque = _from_array(features, names, name)
    table = from_frame(features, name)
    if not len(table):
        raise GateError(f"{name} returned no rows")
    if labels is not None:
        targets = _add_targets(table, labels, targets)
    return RawRows(table, targets, len(table), table.ordinary_columns, opaque, came_as_array)


def _from_array(features: Any, names: Any, name: str) -> tuple[pd.DataFrame, Any]:
    if is_sparse(features):
        features = features.tocsr()
    elif isinstance(features, list | pd.Series):
        are_rows = len(features) and isinstance(next(iter(features)), list | tuple | np.ndarray)
        features = np.array(features, dtype=None if are_rows else object)
    elif not isinstance(features, np.ndarray) or not features.ndim:
        raise GateError(
            f"{name} returned a {type(features).__name__}", "A loader returns a DataFrame, (X, y) or a Bunch."
        )
    if not isinstance(features, np.ndarray) or features.ndim != 2:
        return pd.DataFrame(index=range(features.shape[0])), features
    if names is None or len(names) != features.shape[1]:
        names = [f"x{index}" for index in range(features.shape[1])]
    return pd.DataFrame(features, columns=list(names), copy=False).infer_objects(), None


def _add_targets(table: Table, labels: Any, stated: list[str]) -> list[str]:
    columns = _as_columns(labels)
    if len(columns) != len(table) or len(stated) not in (0, columns.shape[1]):
        named = f", and `dataset.target` names {len(stated)}" if len(columns) == len(table) else ""
        shape = columns.shape[:1] if columns.shape[1] == 1 else columns.shape
        raise GateError(f"{table.name} returned {len(table):,} rows, but a y of shape {shape}{named}")
    if taken := next(filter(table.lookup, stated), None):
        raise GateError(
            f"{table.name} returns its own y, but `dataset.target` names the column `{taken}`", "Remove `target`."
        )
    names = []
    for name in stated or (["target"] if columns.shape[1] == 1 else map(str, columns.columns)):
        while table.lookup(name):
            name += "_"
        names.append(name)
    table.frame = pd.concat([table.frame, columns.set_axis(names, axis=1).infer_objects()], axis=1)
    return names


def _as_columns(labels: Any) -> pd.DataFrame:
    """A column for each target. Lists of tags, as opposed to rows of numbers, are one column."""
    if isinstance(labels, pd.DataFrame):
        return labels.reset_index(drop=True)
    if isinstance(labels, list) and are_lists_of_tags(labels):
        return pd.Series(labels, dtype=object).to_frame()
    values = np.asarray(labels.toarray() if is_sparse(labels) else labels)
    if values.ndim not in (1, 2):
        raise GateError(f"a y of shape {values.shape} is no table of targets")
    return pd.DataFrame(values)
