"""Gives a model that was fitted elsewhere its columns by name, and in the types that it was fitted on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from pytest_modelval.data.cells import as_text
from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.loading import check_leaks
from pytest_modelval.data.table import folded, is_numeric
from pytest_modelval.records.job import Job
from pytest_modelval.sources import categories, traits
from pytest_modelval.sources.inputs import as_documents
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import with_columns
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Model


class ColumnMatcher:
    """Works out one fitted model's features."""

    def __init__(
        self, estimator: Any, likely_names: list[str], optional_names: set[str], job: Job, model: Model, data: Dataset
    ) -> None:
        """`likely_names` apply if `estimator` has recorded no names and `data` has them all."""
        self._estimator = estimator
        self._receiver = traits.receivers(estimator)[0]
        self._library = library_of(self._receiver)
        self._job = job
        self._model = model
        self.data = data
        self.notes: list[str] = []
        features = set(data.features.values())
        self._omitted_names = {name for name in optional_names if features.isdisjoint(self._columns_like(name))}
        self._likely_names = [name for name in likely_names if name not in self._omitted_names]

    def features(self, respond: Callable[[Any], Any]) -> Any:
        """Return all rows' features. `respond` gives the model's scores for some, to try spellings with."""
        data = self.data
        if data.opaque_features is not None:
            return self._converted(data.opaque_features)
        names = input_names(self._estimator)
        if names and (optional := self._omitted_names & self._library.get_optional_names(self._receiver)):
            names = [name for name in names if name not in optional]
            self.notes.append(f"the saved model is not given its optional {listing(sorted(optional))}")
        if names is None and self._likely_names and all(map(self._columns_like, self._likely_names)):
            features = self._named_features(self._likely_names)
        else:
            features = self._unnamed_features() if names is None else self._named_features(names)
        are_by_place = names is None and list(features) != self._likely_names
        frame = self._frame(features)
        check_leaks(data, frame, features, slice(data.scored_rows[0], None), are_chosen=True)
        took_an_array = self._library.has_seen_rows(self._receiver) or data.came_as_array
        if are_by_place and (took_an_array or library_of(self._estimator).input_count(self._estimator)):
            self._check_positions(features)
        if names is None and took_an_array and all(map(is_numeric, (frame[name] for name in frame))):
            if convert := self._library.saved_converter(self._receiver, frame):
                return convert(frame)
            is_as_listed = list(features.values()) == list(data.features.values())
            matrix = (data if is_as_listed else replace(data, features=features, matrix=None)).numeric_matrix()
            if matrix is not None:
                return matrix
        frame = categories.as_fitted(
            self._estimator, frame, features, data, lambda rows: respond(self._converted(rows))
        )
        return self._converted(as_documents(frame, self._estimator))

    def _frame(self, features: dict[str, str]) -> pd.DataFrame:
        """The model settles that its categories are text, however many of them look like numbers."""
        data = self.data
        categorical = categories.known_categories(self._estimator, list(features))
        others = {name: column for name, column in features.items() if name not in categorical}
        frame = data.frame(others) if others else pd.DataFrame(index=range(len(data)))
        words = {name: data.column(features[name], "the saved model") for name in categorical}
        for name, known in categorical.items():
            if known.is_text and data.table.was_text(features[name]):
                words[name] = as_text(data.table, features[name], data.options)
        return with_columns(frame, words)[list(features)]

    def _named_features(self, names: list[str]) -> dict[str, str]:
        data = self.data
        features = {name: self._column_for(name) for name in names}
        barred = [name for name in features.values() if name not in data.features.values()]
        are_listed = self._job.dataset.features is not None or self._model.has_own_columns
        if any(name in data.bookkeeping for name in barred) or (barred and are_listed):
            raise GateError(
                f"the saved model reads {listing(barred)}, which the gate does not give it as a feature",
                "List its inputs in `features`. The target is never one.",
            )
        return features

    def _columns_like(self, name: str) -> list[str]:
        recorded = self._library.recorded_name
        columns = self.data.table.frame.columns
        return [column for column in columns if folded(recorded(column)) == folded(recorded(name))]

    def _column_for(self, name: str) -> str:
        table = self.data.table
        rewritten = self._columns_like(name)
        if len(rewritten) == 1:
            return str(rewritten[0])
        if len({folded(column) for column in rewritten}) > 1:
            raise GateError(f"the saved model's `{name}` could be any of the columns {listing(rewritten)}")
        return table.find(name, "the saved model")

    def _unnamed_features(self) -> dict[str, str]:
        """A first step of the user's own may not record its columns, where a later step has."""
        features = self.data.features
        for member in traits.held_objects(self._estimator):
            names = library_of(member).input_names(member) or []
            if sorted(names) == sorted(features):
                return {name: features[name] for name in names}
        return features

    def _check_positions(self, features: dict[str, str]) -> None:
        expected = library_of(self._estimator).input_count(self._estimator) or len(features)
        if expected != len(features):
            raise GateError(
                f"the saved model was fitted on {expected:,} columns without names, and there are {len(features):,}",
                "List its inputs, in their order, in `features`.",
            )
        are_listed = self._model.view_of(self._job.dataset).features is not None
        if not are_listed and self._job.files + self._job.test_files and len(features) > 1:
            self.notes.append(f"the saved model has no column names, and is given {listing(features)} in this order")

    def _converted(self, features: Any) -> Any:
        convert = self._library.saved_converter(self._receiver, features)
        return convert(features) if convert else features


def input_names(estimator: Any) -> list[str] | None:
    """Return the columns that a fitted model reads, if it has recorded them."""
    members = (estimator, traits.receivers(estimator)[0])
    return next(filter(None, (library_of(member).input_names(member) for member in members)), None)
