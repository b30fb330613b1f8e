"""The reference that has learnt nothing from the features."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources.base import FittedModel, Source
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec import sources
from pytest_modelval.spec.tables import Params
from pytest_modelval.tasks.base import Guess, Task


class Dummy(Source):
    """Each task says what its dummy predicts."""

    facts = sources.DUMMY

    @property
    def description(self) -> str:
        return "dummy"

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        return _Guessing(self.task.dummy(self.data, rows, self.job.validation.facts.is_chronological), self.task)

    def fit_for_pooling(self) -> FittedModel | None:
        # A dummy refitted in each round leans away from the rows that it scores, and anything would beat it.
        if self.job.validation.facts.is_chronological or self.task.has_horizons:
            return None
        return self.fit(np.arange(self.data.training_rows), {})


@dataclass(frozen=True)
class _Guessing(FittedModel):
    """Its "features" are the rows' numbers."""

    guess: Guess
    task: Task

    @cached_property
    def absent(self) -> dict[str, str]:
        given = self.guess(np.arange(0))
        return {output: f"the dummy gives no {output}" for output in self.task.methods if output not in given}

    def features_of(self, rows: Array) -> Array:
        return rows

    def under(self, perturbation: str) -> FittedModel:
        return self

    def predict(self, features: Array, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        return Outputs(self.guess(features), self.absent)
