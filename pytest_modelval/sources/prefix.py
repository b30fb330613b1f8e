"""Fits the steps before the last one at a time, so that a search can reuse those that it does not change."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources.columns import Blocks, assembled, named, stays_sparse
from pytest_modelval.sources.stages import Stage
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Params

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class TrainingRows:
    """What a step is fitted on."""

    features: Any
    labels: Array | None
    weights: Array | None
    groups: Array | None

    def copy(self) -> TrainingRows:
        return TrainingRows(*map(copy_of, (self.features, self.labels, self.weights, self.groups)))


@dataclass
class Prefix:
    """The training rows after some steps, and how to bring other features to the same point."""

    rows: TrainingRows
    transform: Transform
    is_shared: bool = False
    steps: tuple[Any, ...] = ()  # the fitted ones that other rows pass through

    def training_rows(self) -> TrainingRows:
        # A step may work in place, on any of its arguments, and that must not reach the next candidate.
        return self.rows.copy() if self.is_shared else self.rows

    def applier(self) -> Transform:
        """Holds on to the fitted steps but, unless it is shared, not to the training rows."""
        return self._shared_transform if self.is_shared else self.transform

    @cached_property
    def _shared_transform(self) -> Transform:
        once = remembering(self.transform)
        return lambda features: copy_of(once(features))

    def whole(self) -> tuple[TrainingRows, Transform]:
        """The training rows with one frame or matrix of features, and the function that gives others' likewise."""
        apply = self.applier()
        rows = self.training_rows()
        if not isinstance(rows.features, Blocks):
            return rows, apply
        sparse = stays_sparse(rows.features)
        return replace(rows, features=assembled(rows.features, sparse)), lambda new: assembled(apply(new), sparse)

    def then(self, stage: Stage, fit_params: Callable[[TrainingRows], Params], keeps_names: bool) -> Prefix:
        """Fit one more step."""
        if stage.template is None:
            return self
        step = stage.fresh()
        if stage.is_sampler:
            return self._resampled(step, fit_params)
        if stage.columns is not None:
            return self._on_columns(step, stage, fit_params)
        rows, apply = self.whole()
        output = _fit_transform(step, rows.features, rows.labels, fit_params(rows))
        if not keeps_names:
            return self._with(step, rows, output, lambda new: step.transform(apply(new)))

        def transform(new: Any) -> Any:
            given = apply(new)
            return named(step.transform(given), step, given)

        return self._with(step, rows, named(output, step, rows.features), transform)

    def _with(self, step: Any, rows: TrainingRows, features: Any, transform: Transform) -> Prefix:
        return Prefix(replace(rows, features=features), transform, self.is_shared, (*self.steps, step))

    def _on_columns(self, step: Any, stage: Stage, fit_params: Callable[[TrainingRows], Params]) -> Prefix:
        apply = self.applier()
        rows = self.training_rows()

        def replaced(features: Any, transform: Transform) -> Blocks:
            chosen, others = Blocks.of(features).select(stage.columns or [])
            output = transform(chosen)
            if stage.is_automatic:  # it comes first, even where a stateless step has run already
                return Blocks((output, *others.done), others.rest)
            return others.adding(named(output, step, chosen))

        output = replaced(rows.features, lambda chosen: _fit_transform(step, chosen, rows.labels, fit_params(rows)))
        return self._with(step, rows, output, lambda new: replaced(apply(new), step.transform))

    def _resampled(self, sampler: Any, fit_params: Callable[[TrainingRows], Params]) -> Prefix:
        rows, apply = self.whole()
        features, labels = sampler.fit_resample(rows.features, rows.labels, **fit_params(rows))
        kept = getattr(sampler, "sample_indices_", None)
        if rows.weights is not None and kept is None:
            raise GateError(
                f"{type(sampler).__name__} makes new rows, which would have no weights", "Remove one of the two."
            )
        weights, groups = (None if own is None or kept is None else own[kept] for own in (rows.weights, rows.groups))
        features = features.reset_index(drop=True) if hasattr(features, "reset_index") else features
        return Prefix(TrainingRows(features, np.asarray(labels), weights, groups), apply, self.is_shared, self.steps)


def _fit_transform(step: Any, features: Any, labels: Array | None, fit_params: Params) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(features, labels, **fit_params)
    step.fit(features, labels, **fit_params)
    return step.transform(features)


def copy_of(value: Any) -> Any:
    """Return a copy of features or labels, whatever holds them."""
    if isinstance(value, np.ndarray):
        return value.copy(order="K")  # a solver's sums depend on the layout
    return value.copy() if hasattr(value, "copy") and not isinstance(value, list) else copy.deepcopy(value)


def remembering(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that gives one object for one argument, told by its identity."""
    results: dict[int, tuple[Any, Any]] = {}

    def remembered(argument: Any) -> Any:
        if id(argument) not in results:
            results[id(argument)] = argument, function(argument)
        return results[id(argument)][1]

    return remembered
