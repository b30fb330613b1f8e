"""Fits a recipe's steps on the rows of one round."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import joblib
import numpy as np
from sklearn import config_context

from pytest_modelval.records.predictions import Array
from pytest_modelval.schemes import make_splits
from pytest_modelval.schemes.base import Population
from pytest_modelval.sources import labels, out_of_bag, refitting, traits
from pytest_modelval.sources.building import converter_for
from pytest_modelval.sources.fitted import FittedEstimator
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import in_turn
from pytest_modelval.sources.native_pipeline import NativePipeline
from pytest_modelval.sources.prefix import Prefix, TrainingRows, Transform
from pytest_modelval.sources.rankers import by_query, takes_queries
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.sources.route import Route
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.schemes import HOLDOUT
from pytest_modelval.spec.tables import Params, Splitting
from pytest_modelval.usercode.objects import argument


class Training:
    """One fit of one recipe."""

    def __init__(self, recipe: Recipe, rows: Array, split_seed: int) -> None:
        self._recipe = recipe
        self._data = recipe.data
        self._rows, self._stopping_rows = _set_aside(recipe, rows, split_seed)
        self._queries = self._stopping_queries = None
        if takes_queries(recipe.templates[-1], self._data):
            self._rows, self._queries = by_query(self._data, self._rows)
            if self._stopping_rows is not None:
                self._stopping_rows, self._stopping_queries = by_query(self._data, self._stopping_rows)
        self._inputs: Callable[[Array], Any] = partial(recipe.inputs, training_rows=self._rows)

    def run(self, shared: SharedSteps | None = None, keys: Sequence[str] = ()) -> FittedEstimator:
        """Fit every step. `keys` tell `shared` what has shaped the features before each step."""
        recipe = self._recipe
        parts = self._data.target_parts
        with recipe.calling.context():
            if recipe.native_pipeline:
                prefix, estimator = self._fit_native_pipeline(recipe.native_pipeline)
                transform, coded, target = prefix.transform, None, prefix.rows.labels
            else:
                prefix = self._fit_prefix(shared, list(keys))
                estimator, transform, coded, target = self._fit_last(prefix)
        return FittedEstimator(
            estimator=estimator,
            task=recipe.task,
            classes=recipe.task.classes_predicted(self._data),
            inputs=partial(shared.features_of, self._inputs) if shared else self._inputs,
            inputs_under=lambda name: partial(recipe.inputs.under(name), training_rows=self._rows),
            transform=transform,
            calling=recipe.calling,
            training_labels=partial(self._labels, self._rows),
            coded=coded,
            earlier_steps=prefix.steps,
            is_fitted_on_all_rows=self._stopping_rows is None and not any(one.is_sampler for one in recipe.stages),
            target=target,
            parts=parts if parts is None or parts.has_known_order else replace(parts, has_known_order=True),
        )

    def _labels(self, rows: Array) -> Array | None:
        return self._data.labels(rows) if self._recipe.task.fits_on_target else None

    def _fit_native_pipeline(self, native: NativePipeline) -> tuple[Prefix, Any]:
        """Return the fitted transformers and the fitted last step."""
        stages = self._recipe.stages
        rows = self._no_steps(is_shared=False).rows
        pipeline = native.build(stages)
        step_arguments = {stage.name: self._fit_params(index, rows) for index, stage in enumerate(stages)}
        with self._checking(pipeline.steps[-1][1]):
            pipeline.fit(rows.features, rows.labels, **native.get_fit_arguments(step_arguments, rows.weights))
        *transformers, estimator = (step for _, step in pipeline.steps if not isinstance(step, str))
        transform = partial(reduce, lambda features, step: step.transform(features), transformers)
        return Prefix(rows, transform, steps=tuple(transformers)), estimator

    def _fit_prefix(self, shared: SharedSteps | None, keys: list[str]) -> Prefix:
        stages = self._recipe.stages
        resumed = shared.resume(keys) if shared else None
        prefix, done = resumed or (self._no_steps(is_shared=shared is not None), 0)
        if shared and not resumed:
            shared.keep(keys[0], prefix)
        for index in range(done, len(stages) - 1):
            keeps_names = any(later.columns for later in stages[index + 1 :])
            with _routing(self._recipe.routes[index]):
                prefix = prefix.then(stages[index], partial(self._fit_params, index), keeps_names)
            if shared:
                shared.keep(keys[index + 1], prefix)
        return prefix

    def _no_steps(self, is_shared: bool) -> Prefix:
        data = self._data
        rows = self._rows
        groups = None if data.groups is None else data.groups[rows]
        training = TrainingRows(self._inputs(rows), self._labels(rows), data.weights_of(rows), groups)
        return Prefix(training, lambda features: features, is_shared)

    def _fit_params(self, index: int, rows: TrainingRows) -> Params:
        names = [stage.name for stage in self._recipe.stages]
        own = {}
        for key, value in self._recipe.model.fit_params.items():
            step, _, name = key.partition("__")
            owner, name = (names.index(step), name) if name and step in names else (len(names) - 1, key)
            if owner == index:
                own[name] = argument(value)
        return own | self._recipe.routes[index].arguments(rows.weights, rows.groups)

    def _fit_last(self, prefix: Prefix) -> tuple[Any, Transform, Array | None, Array | None]:
        recipe = self._recipe
        estimator = recipe.stages[-1].fresh()
        training, transform = prefix.whole()
        features = training.features
        target = training.labels
        coded = None
        if convert := converter_for(recipe.converts, features):
            features = convert(features)
            transform = in_turn(transform, convert) or transform
        if recipe.code_order is not None and target is not None:
            coded = recipe.code_order[np.isin(recipe.code_order, target)]
            target = labels.encoded(target, coded)
        arguments = self._stopping_arguments(estimator, transform, coded)
        arguments |= self._fit_params(len(recipe.stages) - 1, training)
        if self._queries is not None:
            if features.shape[0] != len(self._queries):
                raise GateError("a ranker takes each row's query, but an earlier sampler changes the rows")
            library = library_of(estimator)
            arguments = library.query_arguments(estimator, self._queries, self._stopping_queries, arguments)
        with self._checking(estimator):
            if target is None:
                estimator.fit(features, **arguments)
            else:
                estimator.fit(features, _target_for(estimator, features, target), **arguments)
        return estimator, transform, coded, target

    @contextlib.contextmanager
    def _checking(self, estimator: Any) -> Iterator[None]:
        recipe = self._recipe
        stage = self._recipe.stages[-1]
        earlier_fit = joblib.hash(vars(estimator)) if stage.must_keep_its_fit else None
        with ExitStack() as checks:
            checks.enter_context(_routing(recipe.routes[-1]))
            for library in recipe.libraries:
                checks.enter_context(library.checking_fit())
            if recipe.scheme.scores_out_of_bag:
                checks.enter_context(out_of_bag.checking_every_row_is_left_out())
            yield
        if earlier_fit and earlier_fit != joblib.hash(vars(estimator)):
            raise refitting.would_be_refitted(recipe.model.estimator or stage.name, stage.template)

    def _stopping_arguments(self, estimator: Any, transform: Transform, coded: Array | None) -> Params:
        rows = self._stopping_rows
        if rows is None:
            return {}
        target = self._labels(rows)
        if coded is not None and target is not None:
            is_known = np.isin(target, coded)
            rows = rows[is_known]
            target = labels.encoded(target[is_known], coded)
        features = transform(self._inputs(rows))
        if target is not None:
            target = _target_for(estimator, features, target)
        return library_of(estimator).stopping_arguments(estimator, features, target, self._data.weights_of(rows))


def _set_aside(recipe: Recipe, rows: Array, seed: int) -> tuple[Array, Array | None]:
    """The rows to fit on, and those for early stopping."""
    if recipe.model.early_stopping is None:
        return rows, None
    shuffle = False if recipe.scheme.is_chronological else None
    table = Splitting.under(HOLDOUT, test_size=recipe.model.early_stopping, shuffle=shuffle)
    kept, aside = make_splits(Population(recipe.data, rows, table, seed))[0]
    return rows[kept], rows[aside]


def _target_for(estimator: Any, features: Any, target: Array) -> Array:
    predictor = estimator.estimator if traits.is_search(estimator) else estimator
    return library_of(predictor).target_for(predictor, features, target)


def _routing(route: Route) -> AbstractContextManager[None]:
    context: AbstractContextManager[None] = nullcontext()
    if route.needs_routing:
        context = config_context(enable_metadata_routing=True)
    return context
