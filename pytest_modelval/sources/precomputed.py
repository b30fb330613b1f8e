"""Describes a model whose outputs have already been computed."""

import pkgutil

from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.base import FittedModel, Source
from pytest_modelval.sources.registry import CLASSES
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, Params


class Precomputed(Source):
    """It has the properties of the source that its table names, and imports none of the user's code."""

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        super().__init__(job, model, saved_params)
        self.margins_hold_across_fits = pkgutil.resolve_name(CLASSES[model.source]).margins_hold_across_fits

    @property
    def description(self) -> str:
        return self.model.source.name

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        raise GateError("this metric needs the fitted model, and only its predictions are available")
