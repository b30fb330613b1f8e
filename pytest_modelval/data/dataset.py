"""The rows that a gate runs on, with each column in its role."""

import hashlib
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.cells import as_text, typed
from pytest_modelval.data.change import ChangedColumns
from pytest_modelval.data.identities import identity
from pytest_modelval.data.leaks import row_keys
from pytest_modelval.data.table import Table, is_numeric, is_sparse
from pytest_modelval.records.predictions import Array, Classes, label_text
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Read

_COPIED_CELLS = 1 << 17
_SAFE_MAGNITUDE = 1e30


@dataclass
class Dataset:
    """A table with its features, target, groups, times and weights picked out."""

    table: Table
    options: Read
    task: str  # for messages
    training_rows: int  # any rows after these come from the test file
    features: dict[str, str]  # the model's name for each feature, and its column
    bookkeeping: set[str]  # columns that describe no case: the target, ids, folds, predictions
    target_columns: list[str] = field(default_factory=list)
    opaque_features: Any = None
    came_as_array: bool = False
    target: Array | None = None  # class codes, or numbers, or a matrix
    target_parts: Classes | None = None  # what the columns of that matrix are
    has_scored_labels: bool = True  # if not, the test rows' part of `target` is padding that nothing may read
    dropped_unlabelled: bool = False
    predicted_rows: Array | None = None  # those that given predictions must cover, if not `scored_rows`
    classes: Classes | None = None
    is_stratified: bool = False
    groups: Array | None = None
    instants: Array | None = None
    queries: Array | None = None
    series: Array | None = None
    unit_columns: list[str] = field(default_factory=list)  # which name those
    season: int = 1
    horizons: Array | None = None  # for each scored row, the instants since its round's training ended
    weights: Array | None = None
    id_column: str | None = None
    id_codes: Array | None = None  # only if an id is repeated and a model is fitted
    left_out_ids: Array | None = None  # of rows that were dropped or not sampled
    matrix: Array | None = None  # the features as one array, if a model can use that
    rows_as_read: Array | None = None  # each row's first position, if any have been dropped or moved
    training_rows_as_read: int = 0
    trusted: set[str] = field(default_factory=set)  # columns that no leak check may refuse
    notes: list[str] = field(default_factory=list)
    own_features: dict[str, dict[str, str]] = field(default_factory=dict)  # of the models that choose theirs
    changes: dict[str, ChangedColumns | str] = field(default_factory=dict)  # by perturbation, or why it has none

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_test_file(self) -> bool:
        return self.training_rows < len(self)

    @property
    def scored_rows(self) -> Array:
        """The rows that any round might score."""
        return np.arange(self.training_rows if self.has_test_file else 0, len(self))

    @property
    def feature_count(self) -> int:
        return len(self.features) if self.opaque_features is None else math.prod(self.opaque_features.shape[1:])

    @property
    def known_target(self) -> Array:
        """The target, for what cannot do without one."""
        if self.target is None:
            raise no_target()
        return self.target

    @property
    def strata(self) -> Array | None:
        """Each row's class, where splits and samples should keep the classes' shares."""
        return self.target if self.is_stratified else None

    def seen_by(self, model: str) -> Dataset:
        """Return the same rows with one model's features."""
        features = self.own_features.get(model)
        return self if features is None else replace(self, features=features, matrix=None, own_features={})

    def change(self, perturbation: str) -> ChangedColumns:
        """Return what a perturbation has changed, or raise the reason why it could not."""
        change = self.changes[perturbation]
        if isinstance(change, str):
            raise GateError(change)
        return change

    def under(self, perturbation: str) -> Dataset:
        """Return the copy of the scored rows that a perturbation has changed. No leak check refuses it."""
        table = self.change(perturbation).applied_to(self.table, self.options)
        return replace(self, table=table, matrix=None, changes={}, trusted=set(table.frame.columns))

    def weights_of(self, rows: Array) -> Array | None:
        """Return some rows' weights, if the rows have any."""
        return None if self.weights is None else self.weights[rows]

    def labels(self, rows: Array) -> Array | None:
        """Return some rows' target as the file has it: labels, and not their codes."""
        if self.target is None:
            return None
        target = self.target[rows]
        if target.ndim == 2:
            return target.astype(int) if target.dtype == bool else target
        return target if self.classes is None else self.classes.labels.take(target)

    def unit_name(self, row: int | np.integer) -> str:
        """Return what the file calls a row's query or series."""
        return ", ".join(label_text(self.identity(name, "").iloc[row]) for name in self.unit_columns)

    def column(self, name: str, source: str) -> pd.Series:
        """Any column, typed. One that mixes words with numbers is taken as text."""
        name = self.table.find(name, source)
        self.table.require_everywhere(name, self.scored_rows)
        try:
            return typed(self.table, name, self.options)
        except GateError:
            return as_text(self.table, name, self.options)

    def identity(self, name: str, source: str) -> pd.Series:
        """Return a column whose values name things, such as groups or slices."""
        name = self.table.find(name, source)
        self.table.require_everywhere(name, self.scored_rows)
        return identity(self.table, name, self.options)

    def frame(self, features: dict[str, str] | None = None) -> pd.DataFrame:
        """Return the features, or the given ones, under the model's names for them."""
        features = features or self.features
        for name in features.values():
            self.table.require_everywhere(name)
            if name in self.table.untyped:
                typed(self.table, name, self.options)
        return self.table.frame[list(features.values())].set_axis(list(features), axis=1)

    def numeric_matrix(self) -> Array | None:
        """The features in row order, which makes taking a round's rows one fast copy."""
        if self.matrix is None and self.opaque_features is None:
            frame = self.frame()
            kinds = set(frame.dtypes)
            if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
                return None
            self.matrix = np.empty(frame.shape, np.result_type(*kinds))
            step = max(256, _COPIED_CELLS // frame.shape[1])
            for start in range(0, len(frame), step):
                self.matrix[start : start + step] = frame.iloc[start : start + step].to_numpy(self.matrix.dtype)
        return self.matrix

    @cached_property
    def has_moderate_numbers(self) -> bool:
        """Whether the features, perturbed or not, are numbers that stay finite even as float32, as trees take them."""
        changes = (change for change in self.changes.values() if isinstance(change, ChangedColumns))
        changed = [column for change in changes for column in change.columns.values()]
        matrix = self.numeric_matrix()
        if matrix is None or not all(map(is_numeric, changed)):
            return False
        arrays = [matrix, *(column.to_numpy(float, na_value=np.nan) for column in changed)]
        return all(values.min() > -_SAFE_MAGNITUDE and values.max() < _SAFE_MAGNITUDE for values in arrays)

    @cached_property
    def remembered(self) -> dict[Hashable, Any]:
        """What measures have worked out about its columns, for other measures to share."""
        return {}

    @cached_property
    def feature_keys(self) -> Array:
        """Rows with equal features get equal keys."""
        opaque = self.opaque_features
        if opaque is None:
            return row_keys(self.frame())
        return np.asarray(pd.factorize(hash_opaque_rows(opaque))[0])

    def fingerprint(self) -> str:
        """Of the features, so that a report can tell when they differ from a baseline's."""
        import joblib

        if self.opaque_features is not None:
            return str(joblib.hash(self.opaque_features)[:16])
        if not self.features:
            return ""
        frame = self.frame()
        try:
            return digest(pd.util.hash_pandas_object(frame, index=False).to_numpy(), list(frame.columns))
        except TypeError:  # cells that are lists or arrays
            return str(joblib.hash(frame)[:16])

    def take(self, rows: Array) -> Dataset:
        """Return a data set of some of the rows."""
        arrays = ("opaque_features", "target", "groups", "instants", "queries", "series", "weights", "id_codes")
        taken = {name: getattr(self, name)[rows] for name in arrays if getattr(self, name) is not None}
        training_rows = int((rows < self.training_rows).sum())
        as_read = rows if self.rows_as_read is None else self.rows_as_read[rows]
        return replace(self, table=self.table.take(rows), training_rows=training_rows, rows_as_read=as_read, **taken)


def hash_opaque_rows(features: Any) -> Array:
    """Return a digest of each row of `features`, a sparse matrix or an array."""
    if is_sparse(features):
        features = features.sorted_indices()
        spans = zip(features.indptr[:-1], features.indptr[1:], strict=True)
        rows = [features.indices[start:end].tobytes() + features.data[start:end].tobytes() for start, end in spans]
    else:
        rows = [repr(row).encode() if features.dtype == object else row.tobytes() for row in features]
    return np.array([hashlib.sha1(row).hexdigest() for row in rows], object)


def no_target() -> GateError:
    """Return the error for something that needs a target, where none is named."""
    return GateError("no target is named", "Set `target` in [dataset] to the column that the model predicts.")


def digest(*parts: object) -> str:
    """Return a short digest of some arrays and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return hasher.hexdigest()[:16]
