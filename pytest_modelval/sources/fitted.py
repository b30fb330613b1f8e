"""Asks a fitted estimator for its outputs."""

import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array, Classes, Outputs
from pytest_modelval.sources import traits
from pytest_modelval.sources.base import FittedModel
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import MethodOverride
from pytest_modelval.sources.pickled_size import pickled_size
from pytest_modelval.sources.prefix import copy_of
from pytest_modelval.sources.recipe import Calling
from pytest_modelval.spec.problems import GateError
from pytest_modelval.tasks.base import FEATURES, RawOutput, Task
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.randomness import RandomState


def _no_labels() -> None:
    return None


def _unchanged(features: Any) -> Any:
    return features


@dataclass(frozen=True)
class FittedEstimator(FittedModel):
    """The last step of a pipeline, with the fitted steps before it."""

    estimator: Any
    task: Task
    classes: Classes | None
    inputs: Callable[[Array], Any]
    inputs_under: Callable[[str], Callable[[Array], Any]]  # by perturbation
    transform: Callable[[Any], Any] = _unchanged
    calling: Calling = field(default_factory=Calling)
    training_labels: Callable[[], Array | None] = _no_labels
    coded: Array | None = None  # the labels behind the codes that the estimator was given
    # By method, the outputs that were stored while fitting. With `only_stored`, no method is called.
    stored_outputs: dict[str, Any] = field(default_factory=dict)
    only_stored: bool = False
    earlier_steps: tuple[Any, ...] = ()
    is_fitted_on_all_rows: bool = True  # false if a sampler or early stopping changed the round's training rows
    target: Array | None = None  # as the last step was given it
    parts: Classes | None = None  # the target's labels or outputs, if it has a column for each

    @property
    def name(self) -> str:
        """What messages call it."""
        return type(self.estimator).__name__

    @cached_property
    def absent(self) -> dict[str, str]:
        lacking = (output for output, method in self.task.methods.items() if not self._has(method))
        return {output: self.task.absence(output, self.name) for output in lacking}

    def features_of(self, rows: Array) -> Any:
        return self.inputs(rows)

    def predict(self, features: Any, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        values: dict[str, Any] = {}
        failed: dict[str, GateError] = {}
        wanted = [output for output in self.task.methods if output in {*outputs, *spare} and output not in self.absent]
        if not wanted:
            return Outputs(absent=self.absent)
        rows = features.shape[0]
        with self.calling.context():
            transformed = self.transform(features)
            # Each output draws the same numbers, whichever others were asked for.
            random_state = RandomState.now() if self.calling.runs_own_code else None
            for output in reversed(wanted):  # the main one last, since another may imply it
                own = transformed
                if random_state and len(wanted) > 1:
                    random_state.restore()
                    own = copy_of(transformed)  # nor may one method's work in place reach the next
                read = partial(self._read, output, own, rows, values)
                if output not in outputs:
                    if not _reads_quietly(read):
                        values.pop(output, None)
                elif output == self.task.main_output:
                    read()
                elif error := _read_or_blame(read):
                    failed[output] = error
        gives_features = any(self.task.methods[output] == FEATURES for output in values)
        takes_distances = gives_features and traits.is_pairwise(self.estimator)
        return Outputs(values, self.absent, failed, takes_distances=takes_distances)

    def under(self, perturbation: str) -> FittedModel:
        return replace(self, inputs=self.inputs_under(perturbation))

    def for_training_rows(self, out_of_bag: bool) -> FittedModel:
        estimator = self.estimator
        attributes = self.task.out_of_bag_attributes if out_of_bag else self.task.training_attributes
        stored = {
            method: getattr(estimator, name)
            for method, name in attributes.items()
            if hasattr(estimator, name) and (out_of_bag or not self._has(method))
        }
        is_every_row = not out_of_bag and self.is_fitted_on_all_rows
        stored |= library_of(estimator).get_training_outputs(estimator) if is_every_row else {}
        return replace(self, stored_outputs=stored, only_stored=out_of_bag)

    def seconds_to_predict(self, features: Any) -> float:
        method = next((name for name in self.task.methods.values() if hasattr(self.estimator, name)), None)
        if method is None:
            raise GateError(f"{self.name} predicts nothing for new rows, so it cannot be timed")
        with self.calling.context():
            started = time.perf_counter()
            getattr(self.estimator, method)(self.transform(features))
            return time.perf_counter() - started

    def count_bytes(self) -> int:
        from sklearn.pipeline import make_pipeline

        with self.calling.context():
            return pickled_size(
                make_pipeline(*self.earlier_steps, self.estimator) if self.earlier_steps else self.estimator
            )

    def get_error_distribution(self) -> str:
        predictors = traits.find_predictors(self.estimator)
        distributions = {library_of(predictor).get_error_distribution(predictor) for predictor in predictors}
        return " and ".join(sorted(distributions))

    def count_parameters(self, features: Any) -> float:
        count = library_of(self.estimator).count_parameters(self.estimator, self.transform(features))
        if count is None:
            problem = f"the number of parameters of {self.name} cannot be derived"
            raise GateError(problem, "Set `n_parameters` on the model.")
        return count

    def _has(self, method: str) -> bool:
        if method == FEATURES or method in self.stored_outputs:
            return True
        if method in self._overrides:
            return self._overrides[method] is not None
        return not self.only_stored and self.task.offers(self.estimator, method)

    @cached_property
    def _overrides(self) -> dict[str, MethodOverride | None]:
        last = traits.last_step(self.estimator)
        return library_of(last).get_method_overrides(last)

    def _read(self, output: str, features: Any, rows: int, values: dict[str, Any]) -> None:
        implied = self.calling.implied_by(output, values)
        if implied is not None:
            values[output] = implied
            return
        method = self.task.methods[output]
        if method == FEATURES:
            answer = features
        elif method in self.stored_outputs:
            answer = self.stored_outputs[method]
        elif override := self._overrides.get(method):
            answer = override(self.estimator, features)
        else:
            answer = self.calling.call(self.estimator, method, features)
            last = traits.last_step(self.estimator)
            answer = library_of(last).conventional(last, method, answer)
        raw = RawOutput(
            answer, self.name, method, rows, self.classes, self._own_labels, self.coded, self.parts, self.estimator
        )
        values[output] = _in_one_block(self.task.read_output(output, raw))

    @cached_property
    def _own_labels(self) -> Array | None:
        if self.classes is None:
            return None
        if hasattr(self.estimator, "classes_"):
            return np.asarray(self.estimator.classes_)
        if self.coded is not None:
            return np.arange(len(self.coded))
        labels = self.training_labels()
        return None if labels is None else np.unique(labels)


def _read_or_blame(read: Callable[[], None]) -> GateError | None:
    """An output that is unusable fails only the thresholds that need it."""
    try:
        with blaming("predicting"):
            read()
    except GateError as error:
        return error
    return None


def _reads_quietly(read: Callable[[], None]) -> bool:
    """Nothing asks for this output, so nothing about it may show. One that warns is left for when it is asked."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            read()
        except Exception, SystemExit:
            return False
    return not caught


def _in_one_block(values: Any) -> Any:
    """The last bit of a sum depends on how an array lies in memory, so it is laid out as a stored one will be."""
    return np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values
