"""A data set's features in the form that one model takes them."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset, digest
from pytest_modelval.data.table import is_sparse
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources import traits
from pytest_modelval.sources.columns import documents, rows_of
from pytest_modelval.spec.problems import GateError, listing


@dataclass(frozen=True)
class Inputs:
    """All rows' features, from which a round takes its own."""

    features: Any
    data: Dataset
    form: Callable[[Dataset], Any]  # gives another data set's features in the same form
    column_of_row: Array | None = None  # for a kernel or distances
    _perturbed: dict[str, Inputs] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: Dataset, form: Callable[[Dataset], Any]) -> Inputs:
        """Return a data set's features in some form."""
        return cls(form(data), data, form)

    def converted(self, convert: Callable[[Any], Any]) -> Inputs:
        """Return the same features after one more conversion."""
        return replace(self, features=convert(self.features), form=lambda data: convert(self.form(data)))

    def under(self, perturbation: str) -> Inputs:
        """Return the features as a perturbation has changed them."""
        if perturbation not in self._perturbed:
            changed = self.data.under(perturbation)
            self._perturbed[perturbation] = replace(self, features=self.form(changed), data=changed)
        return self._perturbed[perturbation]

    def __call__(self, rows: Array, training_rows: Array | None = None) -> Any:
        taken = rows_of(self.features, rows)
        if self.column_of_row is None or training_rows is None:
            return taken
        return taken[:, self.column_of_row[training_rows]]

    def batches(self, rows: Array, size: int) -> Iterator[tuple[Array, Any]]:
        """Yield some rows with their features, at most `size` at a time."""
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            yield batch, self(batch)

    def fingerprint(self) -> str:
        """Return a digest of every value, and of the columns' names and types."""
        features = self.features
        if isinstance(features, pd.DataFrame):
            parts = [_digest_of(features[name]) for name in features.columns]
            return digest(list(features.columns), *parts, self.column_of_row)
        return digest(_digest_of(features), self.column_of_row)

    def advice(self, complaint: str) -> str:
        """What to change, when a model has refused these features."""
        if not isinstance(self.features, pd.DataFrame) and getattr(self.features, "ndim", 0) != 2:
            return ""
        fix = 'Set preprocess = "auto" on the model, add a step for them, or list them in `dataset.ignore`.'
        if "infinity" in complaint:
            return "Some features are infinite. Correct them, or set missing = [inf, -inf] in [dataset.read]."
        if "NaN" in complaint or "missing values" in complaint:
            return f"Some features have missing values. {fix}"
        kinds = self.features.dtypes.items() if isinstance(self.features, pd.DataFrame) else ()
        text = [name for name, kind in kinds if kind.kind not in "biuf"]
        if text and any(word in complaint.lower() for word in ("string", "dtype", "float")):
            return f"These features are not numbers: {listing(text, 5)}. {fix}"
        return ""


def inputs_for(data: Dataset, first_step: Any, as_array: bool) -> Inputs:
    """Return the features in the form that a model's first step takes."""
    if traits.is_pairwise(first_step):
        return _pairwise(data, first_step)
    return Inputs.of(data, partial(_features, first_step=first_step, as_array=as_array))


def _features(data: Dataset, first_step: Any, as_array: bool) -> Any:
    if data.opaque_features is not None:
        return data.opaque_features
    if as_array and (matrix := data.numeric_matrix()) is not None:
        return matrix
    return as_documents(data.frame(), first_step)


def as_documents(frame: pd.DataFrame, first_step: Any) -> Any:
    """Return the frame or, for a step that reads texts, its only column."""
    return documents(frame.iloc[:, 0]) if frame.shape[1] == 1 and traits.reads_documents(first_step) else frame


def _pairwise(data: Dataset, first_step: Any) -> Inputs:
    matrix = data.numeric_matrix() if data.opaque_features is None else data.opaque_features
    if matrix is None or matrix.shape[1:] != (data.training_rows_as_read,):
        raise GateError(
            f"{type(first_step).__name__} takes a kernel or distances, with a column of numbers for each training row",
            f"There are {data.training_rows_as_read:,} rows and {data.feature_count:,} features.",
        )
    column_of_row = np.arange(len(data)) if data.rows_as_read is None else data.rows_as_read
    return Inputs(matrix, data, partial(_features, first_step=None, as_array=True), column_of_row)


def _digest_of(values: Any) -> str:
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "biuf" and not is_sparse(values):
        return digest(str(values.dtype), values.shape, np.asarray(values))
    import joblib

    if isinstance(values, pd.Series):
        with contextlib.suppress(TypeError, NotImplementedError):  # cells that are lists or arrays
            codes, distinct = pd.factorize(values)
            return digest(codes, joblib.hash((values.dtype, distinct.tolist())))
    return str(joblib.hash(values, coerce_mmap=True))
