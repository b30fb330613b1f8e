"""Fits a user's scikit-learn Pipeline through its own `fit`, so that its semantics are the installed release's."""

import copy
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import get_routing_for_object

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.metadata import list_consumed_weight_names
from pytest_modelval.sources.route import Route
from pytest_modelval.sources.stages import Stage
from pytest_modelval.spec.tables import Model, Params


@dataclass(frozen=True)
class NativePipeline:
    """A user's Pipeline, and the keywords under which its `fit` takes the weights and groups."""

    template: Any
    routed_weight_names: list[str] | None  # None unless metadata routing delivers the weights

    def build(self, stages: list[Stage]) -> Any:
        """Return an unfitted Pipeline of `stages`."""
        pipeline = copy.copy(self.template)
        pipeline.steps = [(one.name, "passthrough" if one.template is None else one.fresh()) for one in stages]
        pipeline.memory = None  # its key omits a transformer's code, so it could return a stale fit
        return pipeline

    def get_fit_arguments(self, step_arguments: dict[str, Params], weights: Array | None) -> Params:
        """Return the keyword arguments of `Pipeline.fit`, given those of each step's `fit` by step name."""
        if self.routed_weight_names is not None:
            return dict.fromkeys(self.routed_weight_names, weights)
        return {f"{step}__{name}": value for step, own in step_arguments.items() for name, value in own.items()}


def find_native_pipeline(stages: list[Stage], routes: list[Route], model: Model) -> NativePipeline | None:
    """Return the Pipeline that `stages` came from, or None if they must be fitted one at a time."""
    pipeline = stages[0].pipeline
    last = stages[-1].template
    if traits.package_of(pipeline) != "sklearn" or model.early_stopping is not None:
        return None
    if any(library_of(member).adapts_fit_inputs(member) for member in traits.held_objects(last)):
        return None
    if not any(route.needs_routing for route in routes):
        return NativePipeline(pipeline, None)
    if model.fit_params or any(route.takes_groups for route in routes):
        return None
    names = list_consumed_weight_names(pipeline) if any(route.weights for route in routes) else []
    try:
        routed = get_routing_for_object(pipeline).route_params(caller="fit", params=dict.fromkeys(names, True))
    except UnsetMetadataPassedError:  # a step has neither requested nor declined them
        return None
    if routes[-1].weights and not routed[stages[-1].name]["fit"]:
        return None
    return NativePipeline(pipeline, names)
