"""Builds the recipe for each set of a model's parameters, in the plain way."""

from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.sources import labels, out_of_bag, traits
from pytest_modelval.sources.auto import AutoPreprocessor, auto_columns
from pytest_modelval.sources.inputs import Inputs, inputs_for
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import Converter
from pytest_modelval.sources.metadata import routes_for
from pytest_modelval.sources.native_pipeline import find_native_pipeline
from pytest_modelval.sources.rankers import takes_queries
from pytest_modelval.sources.recipe import Calling, Recipe
from pytest_modelval.sources.stages import Stage
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.schemes import SchemeEntry
from pytest_modelval.spec.tables import Model
from pytest_modelval.tasks.base import Task


class RecipeBuilder:
    """Candidates that take the same form of features share one `Inputs`, which then identifies that form."""

    def __init__(self, data: Dataset, task: Task, model: Model, scheme: SchemeEntry) -> None:
        self._data = data
        self._task = task
        self._model = model
        self._scheme = scheme
        self._inputs: dict[tuple[object, ...], Inputs] = {}

    def build(self, stages: list[Stage]) -> Recipe:
        """Check some steps against the data, and settle how each is given its arguments."""
        data = self._data
        model = self._model
        last = stages[-1].template
        templates = [stage.template for stage in stages if stage.template is not None]
        code_order = self._match_labels(templates)
        wants_names = bool(model.preprocess or any(stage.columns for stage in stages))
        ignore_names = all(traits.ignores_names(template, set(data.features)) for template in templates)
        is_library_only = ignore_names and not (wants_names or model.fit_params)
        # With no step before it, the last one's features can be converted once for all rounds.
        is_alone = len(templates) == 1 and not wants_names
        inputs = self._inputs_for(None if wants_names else templates[0], wants_names, converted=is_alone)
        if model.preprocess:
            stages = [self._auto_stage(stages, inputs), *stages]
        if self._scheme.scores_out_of_bag:
            out_of_bag.ask_for_oob(stages)
        routes = routes_for([stage.template for stage in stages], data.weights is not None, data.groups is not None)
        return Recipe(
            data=data,
            task=self._task,
            model=model,
            scheme=self._scheme,
            stages=stages,
            inputs=inputs,
            is_library_only=is_library_only,
            code_order=code_order,
            routes=routes,
            libraries=set(map(library_of, traits.held_objects(last))),
            converts=[] if is_alone else traits.receivers(last),
            calling=Calling(runs_own_code=not is_library_only),
            native_pipeline=None if takes_queries(last, data) else find_native_pipeline(stages, routes, model),
        )

    def _match_labels(self, templates: list[Any]) -> Array | None:
        classes = self._task.classes_predicted(self._data) if self._task.fits_on_target else None
        code_order = labels.code_order(templates[-1], classes, stops_early=self._model.early_stopping is not None)
        for template in templates:
            labels.match_label_keys(template, classes, code_order if template is templates[-1] else None)
        return code_order

    def _inputs_for(self, first_step: Any, wants_names: bool, converted: bool) -> Inputs:
        as_array = self._data.came_as_array and not wants_names
        form: tuple[object, ...] = (traits.reads_documents(first_step), traits.is_pairwise(first_step), as_array)
        if form not in self._inputs:
            self._inputs[form] = inputs_for(self._data, first_step, as_array)
        inputs = self._inputs[form]
        convert = converter_for(traits.receivers(first_step), inputs.features) if converted else None
        if convert is None:
            return inputs
        example = convert(inputs(np.arange(1)))
        form += (repr(dict(example.dtypes) if isinstance(example, pd.DataFrame) else example.dtype),)
        if form not in self._inputs:
            self._inputs[form] = inputs.converted(convert)
        return self._inputs[form]

    def _auto_stage(self, stages: list[Stage], inputs: Inputs) -> Stage:
        if not isinstance(inputs.features, pd.DataFrame):
            raise GateError('preprocess = "auto" needs a table of features, and the loader returned none')
        claimed = [name for stage in stages for name in stage.column_names]
        columns = auto_columns(self._data, inputs.features, claimed)
        receiver = next(stage.template for stage in stages if stage.template is not None and not stage.columns)
        template = AutoPreprocessor(traits.accepts_sparse(receiver)) if columns else None
        return Stage("preprocess = auto", template, columns if claimed else None, is_automatic=True)


def converter_for(receivers: list[Any], features: Any) -> Converter | None:
    """Return the first converter that any of them asks for. Members of a committee are all given the same features."""
    converters = (library_of(receiver).feature_converter(receiver, features) for receiver in receivers)
    return next(filter(None, converters), None)
