"""Stands where a model would, for checks of the data alone."""

from collections.abc import Collection
from typing import Any

from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources.base import FittedModel, Source
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.tables import Params


class NoModel(Source):
    """It learns and predicts nothing, so no row can make it fail."""

    predicts = False

    @property
    def description(self) -> str:
        return "the data alone"

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        return _Silent(dict.fromkeys(self.task.methods, "there is no model"))


class _Silent(FittedModel):
    def __init__(self, absent: dict[str, str]) -> None:
        self._absent = absent

    @property
    def absent(self) -> dict[str, str]:
        return self._absent

    def features_of(self, rows: Array) -> None:
        return None

    def predict(self, features: Any, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        return Outputs(absent=self._absent)

    def under(self, perturbation: str) -> FittedModel:
        return self
