"""A function that predicts: a serving handler, a PyTorch module, a call to a service."""

import asyncio
import inspect
import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.loading import check_leaks
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array, Outputs, RowError
from pytest_modelval.sources import labels
from pytest_modelval.sources.answers import AnswerReader
from pytest_modelval.sources.base import Attachment, FittedModel, Source
from pytest_modelval.sources.inputs import Inputs, inputs_for
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec import sources
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, Params
from pytest_modelval.tasks.base import FEATURES
from pytest_modelval.usercode.deadline import within_timeout
from pytest_modelval.usercode.faults import blaming, loading
from pytest_modelval.usercode.network import tracing_connections
from pytest_modelval.usercode.objects import arguments_for, import_object
from pytest_modelval.usercode.progress import News, tell
from pytest_modelval.usercode.randomness import seed_globally

BATCH_SIZE = 1024
_SECONDS_A_BATCH = 300.0  # a service that never answers must not hold CI until its own limit


class Function(Source):
    """It is given batches of the scored rows, and no row twice."""

    facts = sources.FUNCTION
    margins_hold_across_fits = True

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        super().__init__(job, model, saved_params)
        self._path = path = model.function or ""
        seed_globally(job.model_seed)
        with tracing_connections():
            self._function = import_object(path)
            if not callable(self._function):
                advice = "Name it as `load`, if it is a fitted model."
                raise GateError(f"{path} is a {type(self._function).__name__}, which cannot be called", advice)
            with loading(f"reading the `params` of {path}"):
                self._arguments = arguments_for(path, self._function, model.params)

    @property
    def description(self) -> str:
        return f"function {self._path}"

    @property
    def declared_classes(self) -> list[object]:
        return list(self.model.classes or ())

    def attach(self, attachment: Attachment) -> None:
        super().attach(attachment)
        data = self.data
        self._inputs = inputs_for(data, None, as_array=data.came_as_array)
        if data.opaque_features is None:
            check_leaks(data, data.frame(), data.features, slice(data.scored_rows[0], None), are_chosen=True)
        self._model = _Batched(self, self._reader(), self._inputs, self.model.batch_size or BATCH_SIZE)

    def _reader(self) -> AnswerReader:
        classes = self.task.classes_predicted(self.data)
        parts = self.data.target_parts
        coded = labels.order_of_any_codes(self.model.classes, classes) if classes else None
        coded = np.array(self.model.classes) if parts and self.model.classes else coded
        stated = coded if self.model.classes else None
        return AnswerReader(self._path, [None], self.model.returns, self.task, classes, stated, coded, parts)

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        seed_globally(self.job.model_seed)
        return self._model

    def fingerprint(self) -> str:
        return self._inputs.fingerprint()

    def call(self, features: Any) -> Any:
        """Return what the function says about some rows."""
        answer = self._function(features, **self._arguments)
        if inspect.iscoroutine(answer):
            answer = asyncio.run(answer)
        return list(answer) if isinstance(answer, Iterator) else answer

    @contextmanager
    def calling(self, rows: Array) -> Iterator[None]:
        """Within this, a fault or a hang is an error that names the rows."""
        activity = f"{self._path}, on {self.data.table.origin.span(rows)},"
        with within_timeout(activity, unless_set=_SECONDS_A_BATCH), blaming(activity), tracing_connections():
            yield


class _Batched(FittedModel):
    """Its "features" are the rows' numbers, by which it remembers what the function has said."""

    def __init__(self, source: Function, reader: AnswerReader, inputs: Inputs, batch_size: int) -> None:
        self._source = source
        self._data: Dataset = source.data
        self._reader = reader
        self._inputs = inputs
        self._batch_size = batch_size
        self._is_known = np.zeros(len(self._data), bool)
        self._known: dict[str, Array] = {}
        self._notes: dict[str, None] = {}
        self._perturbed: dict[str, _Batched] = {}
        self._clean: _Batched | None = None  # under a perturbation, it answers for the unchanged rows
        self._is_unchanged = np.zeros(0, bool)

    @property
    def absent(self) -> dict[str, str]:
        return self._reader.absent

    def features_of(self, rows: Array) -> Array:
        return rows

    def predict(self, features: Array, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        rows = features
        if not outputs:
            return Outputs(absent=self.absent)
        if self._clean and len(unchanged := rows[self._is_unchanged[rows]]):
            self._remember(unchanged, self._clean.predict(unchanged, [self._reader.task.main_output]))
        new = np.sort(pd.unique(rows[~self._is_known[rows]]))
        tell(News(batches_ahead=math.ceil(len(new) / self._batch_size)))
        for batch, given in self._inputs.batches(new, self._batch_size):
            self._remember(batch, self._ask(batch, given))
        values = {output: known[rows] for output, known in self._known.items()}
        said = Outputs(values, self.absent, notes=tuple(self._notes))
        needs_features = any(self._reader.task.methods[output] == FEATURES for output in outputs)
        return self._reader.with_features(said, outputs, self._inputs(rows)) if needs_features else said

    def under(self, perturbation: str) -> FittedModel:
        if perturbation not in self._perturbed:
            model = _Batched(self._source, self._reader, self._inputs.under(perturbation), self._batch_size)
            model._clean = self
            model._is_unchanged = ~self._data.change(perturbation).changed
            self._perturbed[perturbation] = model
        return self._perturbed[perturbation]

    def seconds_to_predict(self, features: Array) -> float:
        seconds = 0.0
        for rows, given in self._inputs.batches(features, self._batch_size):
            with self._source.calling(rows):
                started = time.perf_counter()
                answer = self._source.call(given)
                seconds += time.perf_counter() - started
            self._read(answer, rows)  # a quick refusal is no prediction
        return seconds

    def _ask(self, rows: Array, given: Any) -> Outputs:
        tell(News(started=1))
        with self._source.calling(rows):
            answer = self._source.call(given)
        return self._read(answer, rows)

    def _read(self, answer: Any, rows: Array) -> Outputs:
        origin = self._data.table.origin
        try:
            with blaming(f"reading what {self._reader.name} returned"):
                return self._reader.read({None: answer}, len(rows))
        except RowError as error:
            problem = f"{error} for {origin.place(rows[error.position])}"
            raise GateError(problem, f"The batch was {origin.span(rows)}.") from None
        except GateError as error:
            problem, _, advice = str(error).partition("\n")
            raise GateError(f"{problem}, on {origin.span(rows)}", advice) from None

    def _remember(self, rows: Array, outputs: Outputs) -> None:
        for output, values in outputs.values.items():
            kind = values.dtype if values.dtype.kind in "biuf" else np.dtype(object)
            if output not in self._known:
                self._known[output] = np.zeros((len(self._data), *values.shape[1:]), kind)
            known = self._known[output]
            known = self._known[output] = known.astype(np.result_type(known.dtype, kind), copy=False)
            known[rows] = values
        self._is_known[rows] = True
        self._notes |= dict.fromkeys(outputs.notes)
