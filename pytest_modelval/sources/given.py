"""Predictions made elsewhere."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns, joined
from pytest_modelval.records.predictions import Array, ColumnKey, Outputs
from pytest_modelval.sources.base import Attachment, FittedModel, Source
from pytest_modelval.sources.inputs import inputs_for
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec import sources
from pytest_modelval.spec.problems import GateError, listing, shown_path
from pytest_modelval.spec.tables import Params
from pytest_modelval.tasks.base import FEATURES, Task


class Given(Source):
    """Its "features" are the predictions themselves, which it only has to hand back."""

    facts = sources.GIVEN
    margins_hold_across_fits = True

    @property
    def description(self) -> str:
        if self.model.predictions:
            return f"given predictions in {shown_path(self.model.predictions, self.job.folder)}"
        return f"given predictions {listing((f'`{name}`' for name in self.model.given_columns), 3)}"

    @property
    def declared_classes(self) -> list[object]:
        return [*(self.model.classes or ()), *map(ColumnKey, self.model.probabilities or ())]

    def load(self, data: Dataset, task: Task) -> tuple[Outputs, list[str]]:
        if self.model.classes and not data.target_parts:
            raise GateError("`classes` has no effect, since given predictions spell their labels", "Remove it.")
        table = joined(self.job, self.model, data, task.target_names_things) if self.model.predictions else data.table
        columns = GivenColumns(table, data)
        return task.read_given(columns, self.model), columns.notes

    def attach(self, attachment: Attachment) -> None:
        super().attach(attachment)
        outputs, self.notes = attachment.loaded
        self._model = _LookUp(outputs, self.data, self.task)

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        return self._model


@dataclass(frozen=True)
class _GivenRows:
    values: dict[str, Array]
    features: Callable[[], Any]  # read only if a metric needs them


@dataclass(frozen=True)
class _LookUp(FittedModel):
    given: Outputs
    data: Dataset
    task: Task

    @property
    def absent(self) -> dict[str, str]:
        return {output: why for output, why in self.given.absent.items() if self.task.methods[output] != FEATURES}

    def features_of(self, rows: Array) -> _GivenRows:
        is_every_row = len(rows) == len(self.data) and bool((np.diff(rows) == 1).all())
        values = {output: column if is_every_row else column[rows] for output, column in self.given.values.items()}
        return _GivenRows(values, lambda: inputs_for(self.data, None, as_array=True)(rows))

    def under(self, perturbation: str) -> FittedModel:
        raise GateError(
            "given predictions cannot be perturbed", "Name the model itself, or a `function` that calls it."
        )

    def predict(self, features: _GivenRows, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        values = dict(features.values)
        failed = {}
        for output in outputs:
            try:
                if self.task.methods[output] == FEATURES:
                    values[output] = features.features()
            except GateError as error:
                failed[output] = error
        return Outputs(values, self.absent, failed)
