"""The interface of a source of models, and of the fitted models that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.job import Job
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.sources import traits
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.libraries.base import NORMAL
from pytest_modelval.sources.recipe import Calling, Recipe
from pytest_modelval.sources.sharing import SharedSteps
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.sources import SourceEntry
from pytest_modelval.spec.tables import Model, Params, TaskName
from pytest_modelval.tasks.base import Task


class FittedModel(ABC):
    """A model that is ready to predict."""

    @property
    @abstractmethod
    def absent(self) -> dict[str, str]:
        """The outputs that it lacks, each with the error for a metric that needs it."""

    @abstractmethod
    def features_of(self, rows: Array) -> Any:
        """Return some rows of the data set in the form that `predict` takes."""

    @abstractmethod
    def predict(self, features: Any, outputs: Collection[str], spare: Collection[str] = ()) -> Outputs:
        """Return the `outputs`, and as many of the `spare` ones as come with no error and no warning."""

    def for_training_rows(self, out_of_bag: bool) -> FittedModel:
        """Return the model that answers for exactly the rows that this one was fitted on."""
        return self

    @abstractmethod
    def under(self, perturbation: str) -> FittedModel:
        """Return the same fit, taking its features from the rows as a perturbation has changed them."""

    def seconds_to_predict(self, features: Any) -> float:
        """Time the model's own steps and its own `predict`, and nothing else."""
        raise GateError("score_time needs a model that runs here")

    def count_bytes(self) -> int:
        """Return its size as it is stored, or as it would be pickled."""
        raise GateError(
            "model_size needs the model itself, which a function does not give", "Name it as `artifact` or `load`."
        )

    def get_error_distribution(self) -> str:
        """Return the distribution of errors that its loss assumes, as `Library.get_error_distribution` names it."""
        return NORMAL

    def count_parameters(self, features: Any) -> float:
        """Return its number of free parameters, given the features that it was fitted on."""
        raise GateError("the number of parameters cannot be derived", "Set `n_parameters` on the model.")


class Family:
    """Some of a search's candidates, on one set of training rows. Here each has a fit of its own."""

    def __init__(self, fit: Callable[[Params], FittedModel]) -> None:
        self._fit = fit
        self.note = ""  # for the report, if any has been spared its fit

    def fit(self, candidate: Params) -> FittedModel:
        """Return one member's model."""
        return self._fit(candidate)


@dataclass(frozen=True)
class Attachment:
    """What a source is given once the data set has been read."""

    data: Dataset
    task: Task
    loaded: Any  # what its own `load` returned
    speed_up: Callable[[Recipe], Recipe]
    speed_up_fitted: Callable[[Any, Calling], Calling]  # given the last step of a model that was fitted elsewhere


class Source(ABC):
    """One model of a gate file. It is made before the data is read, and attached to the data afterwards."""

    facts: ClassVar[SourceEntry]
    margins_hold_across_fits = False
    predicts = True

    def __init__(self, job: Job, model: Model, saved_params: Params) -> None:
        self.job = job
        self.model = model
        self.saved_params = saved_params
        self.notes: list[str] = []  # for the report

    @property
    @abstractmethod
    def description(self) -> str:
        """What reports call it."""

    @property
    def estimators(self) -> list[Any]:
        """Its steps, if it has any."""
        return []

    @property
    def implied_task(self) -> TaskName | None:
        """Its task, where something other than its table or its estimators' tags tells."""
        return library_of(traits.last_step(self.estimators[-1])).task if self.estimators else None

    @property
    def declared_classes(self) -> list[object]:
        """The classes that it knows, which the data set may lack."""
        return []

    @property
    def categorical_columns(self) -> list[str]:
        """The columns whose spelling matters to it."""
        return []

    def load(self, data: Dataset, task: Task) -> Any:
        """Read what only this machine can reach. The result is handed to `attach` in every worker."""
        return None

    def attach(self, attachment: Attachment) -> None:
        """Take the data set, and raise if it cannot be run on that."""
        self.data = attachment.data
        self.task = attachment.task

    @abstractmethod
    def fit(self, rows: Array, candidate: Params, shared: SharedSteps | None = None) -> FittedModel:
        """Return the model for a round that trains on `rows`, with a search's parameters laid over its own."""

    def families(self, candidates: list[Params]) -> list[list[int]]:
        """Return the candidates' positions in the order to fit them in, with any that can share a fit together."""
        return [[index] for index in range(len(candidates))]

    def family(self, rows: Array, members: list[Params], shared: SharedSteps) -> Family:
        """Return one of those families, ready to be fitted on some rows."""
        return Family(partial(self.fit, rows, shared=shared))

    def check_candidate(self, candidate: Params) -> None:
        """Raise if the model cannot be built with a search's parameters."""
        return

    @property
    def candidates_share_work(self) -> bool:
        """Whether a search is faster where one worker tries all candidates on a split."""
        return False

    def fit_for_pooling(self) -> FittedModel | None:
        """Return one model to stand for all rounds where their rows are pooled, if theirs would mislead."""
        return None

    @property
    def may_predict_left_out(self) -> bool:
        """Whether `predict_left_out` is worth trying."""
        return False

    def predict_left_out(self) -> Outputs | None:
        """Return each row's outputs from a fit on all the others, if those can be had without the fits."""
        return None

    def fingerprint(self) -> str | None:
        """Return a digest of the features as it takes them, or None if its outputs are not worth storing."""
        return None

    def advice(self, complaint: str) -> str:
        """Return what to change, when the model has refused its features."""
        return ""


@dataclass(frozen=True)
class Fit:
    """A fitted model, with the rows and the time that fitting it took."""

    model: FittedModel
    rows: Array
    seconds: float
    candidate: Params = field(default_factory=dict)  # that a search chose for it
