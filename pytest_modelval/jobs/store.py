"""One job's use of stored predictions."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pytest_modelval.jobs.cache import Cache, StoredPredictions
from pytest_modelval.jobs.keys import CodeInputs, JobInputs
from pytest_modelval.records.job import Job
from pytest_modelval.records.orders import Plan
from pytest_modelval.records.work import ModelWarning


class PredictionStore:
    """Finds and keeps each model's predictions, and tells which of them another file is busy making."""

    def __init__(self, cache: Cache, job: Job, inputs: JobInputs, plan: Plan, reads: bool, claims: set[str]) -> None:
        """`claims` is shared by the run's jobs, and holds the keys of the predictions that are being made."""
        self._cache = cache
        self._job = job
        self._inputs = inputs
        self._claims = claims
        plans = {name: model.storage for name, model in plan.models.items() if model.storage}
        self._keys = {
            name: inputs.predictions_key(name, storage.fingerprint, plan.loader_output)
            for name, storage in plans.items()
            if name in job.models and cache.has_room_for(storage.size)
        }
        self._readable = {name for name in self._keys if reads and plans[name].suffices}

    def keeps(self, name: str) -> bool:
        """Whether a model's predictions are wanted."""
        return name in self._keys

    def find(self, name: str) -> StoredPredictions | None:
        """Return a model's stored predictions, if they may stand in for its fits."""
        return self._cache.predictions(self._keys[name]) if name in self._readable else None

    def is_awaited(self, name: str) -> bool:
        """Whether another file is making predictions that would serve a model."""
        return name in self._readable and self._keys[name] in self._claims

    @contextmanager
    def claiming(self, names: Iterable[str]) -> Iterator[None]:
        """Within this, other files wait for these models' predictions."""
        keys = {self._keys[name] for name in names if name in self._keys} - self._claims
        self._claims.update(keys)
        try:
            yield
        finally:
            self._claims.difference_update(keys)

    def keep(self, name: str, files: list[str], code_read: CodeInputs, warnings: list[ModelWarning]) -> None:
        """Store a model's predictions, unless some are missing or a file changed while they were made."""
        if all(map(os.path.exists, files)) and self._inputs.are_unchanged():
            own_code = self._inputs.select_code_inputs(code_read) if name in self._job.own_code_models else CodeInputs()
            self._cache.keep_predictions(self._keys[name], files, own_code, warnings)
