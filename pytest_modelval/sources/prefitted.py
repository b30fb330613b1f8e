"""What saved and loaded models share: they are scored as they are."""

import time
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array, Classes, Code, Outputs
from pytest_modelval.sources import categories, labels, traits
from pytest_modelval.sources.answers import AnswerReader
from pytest_modelval.sources.base import Attachment, FittedModel, Source
from pytest_modelval.sources.fitted import FittedEstimator
from pytest_modelval.sources.inputs import Inputs
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import Endpoint
from pytest_modelval.sources.matching import ColumnMatcher, input_names
from pytest_modelval.sources.recipe import Calling
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, Params, TaskName
from pytest_modelval.usercode.bundled_code import BundledCode
from pytest_modelval.usercode.faults import loading
from pytest_modelval.usercode.randomness import seed_globally

_METHODS = ("predict_proba", "decision_function", "predict")  # the finest first
_PROBED_ROWS = 64
_ROWS_AT_ONCE = 65_536


class Prefitted(Source):
    """A model that no round fits."""

    def __init__(
        self, job: Job, model: Model, saved_params: Params, obtained: Any, code: BundledCode, origin: str
    ) -> None:
        """`origin` starts a sentence on what was obtained, as in "model.joblib holds"."""
        super().__init__(job, model, saved_params)
        self._code = code
        wrapper = library_of(obtained)
        with loading("inspecting the model"), code.activate():
            self._optional_names = wrapper.get_optional_names(obtained)
            inner = wrapper.unwrapped(obtained)
            self._estimator = library_of(inner).unwrapped(inner)
            library = library_of(self._estimator)
            self._endpoint = library.endpoint(self._estimator) or _make_untyped_endpoint(self._estimator, model)
            self._likely_names = library.likely_names(self._estimator)
            if wrapper is not library:
                self._likely_names = wrapper.likely_names(obtained) or self._likely_names
                self.notes += wrapper.remarks(obtained)
            self.notes += library.remarks(self._estimator)
        if not (self._endpoint or any(hasattr(self._estimator, method) for method in _METHODS)):
            advice = "Write a function that predicts with it, and name that as `function`."
            raise GateError(f"{origin} a {type(obtained).__name__}, which has no `predict` method", advice)

    @abstractmethod
    def count_bytes(self) -> int:
        """Return the model's size."""

    @property
    def kind(self) -> str:
        """What reports call the model itself."""
        return self._endpoint.name.removeprefix("the ") if self._endpoint else type(self._estimator).__name__

    @property
    def estimators(self) -> list[Any]:
        return [self._estimator]

    @property
    def implied_task(self) -> TaskName | None:
        return self._endpoint.task if self._endpoint else super().implied_task

    @property
    def declared_classes(self) -> list[object]:
        return list(self.model.classes or self._own_labels)

    @property
    def _own_labels(self) -> list[Any]:
        if self._endpoint:
            return self._endpoint.labels or []
        own = getattr(self._estimator, "classes_", [])
        has_a_list_for_each_target = isinstance(own, list) and any(map(np.ndim, own))
        known = [] if has_a_list_for_each_target else np.asarray(own).tolist() or []
        takes_codes = any(library_of(member).takes_label_codes for member in traits.held_objects(self._estimator))
        return list(map(Code, known)) if takes_codes and known == list(range(len(known))) else known

    @property
    def categorical_columns(self) -> list[str]:
        """Each also with spaces for underscores, since a library may have rewritten those."""
        recorded = (library_of(member).input_names(member) for member in traits.held_objects(self._estimator))
        inputs = input_names(self._estimator) or next(filter(None, recorded), self._likely_names)
        names = categories.known_categories(self._estimator, inputs)
        return [*names, *(name.replace("_", " ") for name in names), *(name.replace("_", "-") for name in names)]

    def attach(self, attachment: Attachment) -> None:
        super().attach(attachment)
        if self._endpoint and self._endpoint.column_answers and self.data.target_parts:
            self._endpoint = replace(self._endpoint, answers=self._endpoint.column_answers, labels=None)
        self._inputs = Inputs.of(self.data, self._matched_features)
        classes = self.task.classes_predicted(self.data)
        if self._endpoint:
            reader = self._reader(self._endpoint, classes)
            self._model: FittedModel = _Called(self._endpoint, reader, self._inputs, self.count_bytes, self._code)
        elif self.model.returns:
            raise GateError(f"`returns` has no effect, since {self.kind}'s methods tell what they give", "Remove it.")
        else:
            coded = self._coded(classes)
            is_plain = traits.leaves_arguments_alone(self._estimator)
            calling = Calling(call=_call_in_parts, runs_own_code=False) if is_plain else Calling()
            if classes and coded is None:  # other orders of the classes break ties in other ways
                calling = attachment.speed_up_fitted(traits.last_step(self._estimator), calling)
            self._model = _AsItIs(
                self._estimator,
                self.task,
                classes,
                self._inputs,
                self._inputs.under,
                parts=self.data.target_parts,
                calling=replace(calling, context=self._code.activate),
                coded=coded,
                size=self.count_bytes,
            )

    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        seed_globally(self.job.model_seed)  # some models draw while they predict
        return self._model

    def fingerprint(self) -> str:
        return self._inputs.fingerprint()

    def advice(self, complaint: str) -> str:
        return self._inputs.advice(complaint)

    def _matched_features(self, data: Dataset) -> Any:
        matcher = ColumnMatcher(self._estimator, self._likely_names, self._optional_names, self.job, self.model, data)
        with loading("matching the saved model's columns"), self._code.activate():
            features = matcher.features(self._respond)
        self.notes += [note for note in matcher.notes if note not in self.notes]
        return features

    def _respond(self, features: Any) -> Any:
        if self._endpoint:
            return list(self._endpoint.answers(self._endpoint.run(features)).values())[-1]
        return getattr(self._estimator, next(name for name in _METHODS if hasattr(self._estimator, name)))(features)

    def _coded(self, classes: Classes | None) -> Array | None:
        """The labels that its classes stand for, if those are 0, 1, 2 or it does not tell."""
        own = self._own_labels
        stated = self.model.classes
        if classes is None:
            return np.array(stated) if stated and self.data.target_parts else None
        if own and own != list(range(len(own))):
            if stated:
                raise GateError(f"`classes` has no effect, since {self.kind} knows its own labels", "Remove it.")
            return None
        if own:
            order = labels.order_of_codes(len(own), stated, classes, may_be_labels=not isinstance(own[0], Code))
        else:
            order = labels.order_of_any_codes(stated, classes)
        if order is not None and own and not stated:
            self.notes.append(labels.describe_order(order))
        return order

    def _reader(self, endpoint: Endpoint, classes: Classes | None) -> AnswerReader:
        with loading(f"predicting with {endpoint.name}"), self._code.activate():
            probe = endpoint.answers(endpoint.run(self._inputs(self.data.scored_rows[:_PROBED_ROWS])))
        coded = self._coded(classes)
        order = np.array(endpoint.labels) if endpoint.labels else None  # of its columns of scores
        gives_codes = "labels" in probe and np.asarray(probe["labels"]).dtype.kind in "biuf"
        if coded is not None and (gives_codes or self.model.classes):
            order = coded
        elif order is None and classes and labels.are_codes(classes):
            order = classes.labels
        return AnswerReader(
            endpoint.name, list(probe), self.model.returns, self.task, classes, order, coded, self.data.target_parts
        )


def _make_untyped_endpoint(estimator: Any, model: Model) -> Endpoint | None:
    """Return an endpoint for a model that has only `predict`, if `model.returns` states what that returns."""
    methods = [method for method in _METHODS if hasattr(estimator, method)]
    if model.returns is None or methods != ["predict"]:
        return None
    return Endpoint(type(estimator).__name__, estimator.predict, lambda answer: {None: answer})


def _call_in_parts(estimator: Any, method: str, features: Any) -> Any:
    """A library copies its input, and fresh memory for a million rows costs more than many a prediction."""
    rows = features.shape[0]
    if rows <= _ROWS_AT_ONCE:
        return getattr(estimator, method)(features)
    parts = (features[start : start + _ROWS_AT_ONCE] for start in range(0, rows, _ROWS_AT_ONCE))
    return np.concatenate([getattr(estimator, method)(part) for part in parts])


@dataclass(frozen=True, kw_only=True)
class _AsItIs(FittedEstimator):
    size: Callable[[], int]

    def count_bytes(self) -> int:
        return self.size()

    def for_training_rows(self, out_of_bag: bool) -> FittedModel:
        return self  # whichever rows those were, they are not a round's


@dataclass(frozen=True)
class _Called(FittedModel):
    endpoint: Endpoint
    reader: AnswerReader
    inputs: Inputs
    size: Callable[[], int]
    code: BundledCode

    def count_bytes(self) -> int:
        return self.size()

    @property
    def absent(self) -> dict[str, str]:
        return self.reader.absent

    def features_of(self, rows: Array) -> Any:
        return self.inputs(rows)

    def under(self, perturbation: str) -> FittedModel:
        return replace(self, inputs=self.inputs.under(perturbation))

    def predict(self, features: Any, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        if not outputs:
            return Outputs(absent=self.absent)
        with self.code.activate():
            answers = self.endpoint.answers(self.endpoint.run(features))
        return self.reader.with_features(self.reader.read(answers, features.shape[0]), outputs, features)

    def seconds_to_predict(self, features: Any) -> float:
        with self.code.activate():
            started = time.perf_counter()
            self.endpoint.run(features)
            return time.perf_counter() - started
