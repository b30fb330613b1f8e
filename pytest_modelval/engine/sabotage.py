"""Bad models that `modelval audit` puts in place of the gated ones."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources.base import Attachment, FittedModel, Source
from pytest_modelval.sources.registry import make_source
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.tables import Model, Params


def sabotaged(source: Source, job: Job) -> Source:
    """Return what stands in for a source in this job. References stay sound, so thresholds keep their meaning."""
    if job.sabotage is None or not source.model.gated:
        return source
    if job.sabotage == "dummy":
        return make_source(job, Model(), {})
    return _Shuffled(source)


class _Shuffled(Source):
    """A model that trains gets shuffled labels. Any other gives each row another row's prediction."""

    def __init__(self, sound: Source) -> None:
        super().__init__(sound.job, sound.model, sound.saved_params)
        self._sound = sound
        self.margins_hold_across_fits = sound.margins_hold_across_fits

    @property
    def description(self) -> str:
        return f"{self._sound.description}, shuffled"

    def attach(self, attachment: Attachment) -> None:
        super().attach(attachment)
        data = attachment.data
        generator = np.random.default_rng(self.job.model_seed)
        first_scored = int(data.scored_rows[0])
        self._other_rows = np.concatenate(
            [generator.permutation(first_scored), generator.permutation(data.scored_rows)]
        )
        if self.model.source.trains and data.target is not None:
            data = replace(data, target=data.target[self._other_rows])
        self._sound.attach(replace(attachment, data=data))

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        model = self._sound.fit(rows, candidate, shared)
        return model if self.model.source.trains else _Mismatched(model, self._other_rows)


@dataclass(frozen=True)
class _Mismatched(FittedModel):
    sound: FittedModel
    other_rows: Array

    @property
    def absent(self) -> dict[str, str]:
        return self.sound.absent

    def features_of(self, rows: Array) -> Any:
        return self.sound.features_of(self.other_rows[rows])

    def under(self, perturbation: str) -> FittedModel:
        return replace(self, sound=self.sound.under(perturbation))

    def predict(self, features: Any, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        return self.sound.predict(features, outputs, spare)

    def seconds_to_predict(self, features: Any) -> float:
        return self.sound.seconds_to_predict(features)

    def count_bytes(self) -> int:
        return self.sound.count_bytes()
