"""The sources. Each is imported on first use, so that given predictions do not wait for scikit-learn."""

import pkgutil

from pytest_modelval.records.job import Job
from pytest_modelval.sources.base import Source
from pytest_modelval.spec import sources
from pytest_modelval.spec.tables import Model, Params

CLASSES = {
    sources.ESTIMATOR: "pytest_modelval.sources.estimator:Estimator",
    sources.SAVED: "pytest_modelval.sources.saved:Saved",
    sources.LOADED: "pytest_modelval.sources.loaded:Loaded",
    sources.FUNCTION: "pytest_modelval.sources.function:Function",
    sources.GIVEN: "pytest_modelval.sources.given:Given",
    sources.DUMMY: "pytest_modelval.sources.dummy:Dummy",
}


def make_source(job: Job, model: Model, saved_params: Params) -> Source:
    """Import, build or load the model that a table names."""
    source: Source = pkgutil.resolve_name(CLASSES[model.source])(job, model, saved_params)
    return source
