"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target
from pytest_modelval.records.predictions import Array, Classes, Outputs, Predictions, RowError
from pytest_modelval.records.summary import Diagnosis
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, Returned, TaskName, as_names

FEATURES = "features"  # in place of a method: the features as the last step sees them
SHOWN_ROWS = 5
Guess = Callable[[Array], dict[str, Array]]  # a dummy's outputs for some rows


@dataclass(frozen=True)
class RawOutput:
    """What one of an estimator's methods returned, with what is needed to read it."""

    values: Any
    model: str
    method: str
    rows: int
    classes: Classes | None
    own_labels: Array | None  # of its columns of scores, as the estimator knows them
    coded: Array | None  # the labels behind the codes that the estimator was given
    parts: Classes | None = None  # the target's labels or outputs, if it has a column for each
    estimator: Any = None
    beside: Mapping[Any, Any] = field(default_factory=dict)  # all that the same call returned

    @property
    def caller(self) -> str:
        """What messages call the method, or the function."""
        return f"{self.model}.{self.method}" if self.method else self.model

    def one_each(self) -> Array:
        """Return the values as a vector, if there is one for each row."""
        values = np.asarray(self.values)
        if (
            values.dtype == object
            and values.ndim == 1
            and all(isinstance(cell, list) and len(cell) == 1 for cell in values)
        ):
            values = np.array(values.tolist())  # rows of one word each
        if values.shape not in ((self.rows,), (self.rows, 1)):
            raise GateError(f"{self.caller} returned the shape {values.shape} for {self.rows:,} rows")
        return values.reshape(-1)

    def numbers(self, values: Array) -> Array:
        """Return some of the values as floats, with NaN for any that are missing."""
        if values.dtype.kind == "f":
            return values
        try:
            return np.where(pd.isna(values), np.nan, values).astype(float)
        except (TypeError, ValueError) as error:
            raise GateError(f"{self.caller} returned something other than numbers: {error}") from None

    def finite(self, numbers: Array) -> Array:
        """Return numbers that were read from this output, if none is NaN or infinite."""
        if not np.isfinite(numbers).all():
            first = tuple(np.argwhere(~np.isfinite(numbers))[0])
            raise RowError(f"{self.model} predicted {numbers[first]}", int(first[0]))
        return numbers


@dataclass(frozen=True)
class DecisionRule:
    """What decides how one model's outputs become predictions."""

    classes: Classes | None
    cutoff: float | None = None
    margins_hold_across_fits: bool = False


@dataclass(frozen=True)
class Starter:
    """What a first gate has. Its first metric is the one that best shows whether anything has been learnt."""

    estimator: str
    metrics: tuple[str, ...]
    params: str = ""  # as TOML
    metrics_of_many_classes: tuple[str, ...] = ()


class Task(ABC):
    """What a target is, how a model's outputs become predictions, and what explains a miss."""

    name: TaskName
    needs_target = True
    target_names_things = True
    stratifies = False
    fits_on_target = True
    has_632 = True
    has_likelihood = True
    has_horizons = False
    numbers_its_answers = False  # each fit in its own way, so that two cannot be compared row by row
    borrows_from: ClassVar[TaskName | None] = None  # the task whose metrics it takes too
    estimator_types: ClassVar[tuple[str, ...]] = ()  # as scikit-learn's tags give them
    default_search_metric: ClassVar[str]
    starter: ClassVar[Starter | None] = None
    # Each output, with the estimator's method that gives it. The first is what `predict` gives.
    methods: ClassVar[dict[str, str]]
    # By method, the attribute in which an estimator keeps the same for the rows that it was fitted on.
    out_of_bag_attributes: ClassVar[dict[str, str]] = {}
    training_attributes: ClassVar[dict[str, str]] = {}
    # By the word that `returns` has for it, each output that a function may give. The first is the default.
    returned: ClassVar[dict[Returned, str]]
    stored_outputs: ClassVar[tuple[str, ...]]  # kept in the cache even if nothing asks for them
    likelihood_output: ClassVar[str]
    confidence_outputs: ClassVar[tuple[str, ...]] = ()  # any of which tells how sure a miss was
    curve_kinds: ClassVar[tuple[str, ...]] = ()

    @property
    def main_output(self) -> str:
        """The output of `predict`."""
        return next(iter(self.methods))

    def takes(self, metric: Metric) -> bool:
        """Tell whether a metric has a meaning here."""
        return metric.task in (None, self.name, self.borrows_from)

    def classes_predicted(self, data: Dataset) -> Classes | None:
        """Return the classes of which a model gives each row one, if it does."""
        return None

    def offers(self, estimator: Any, method: str) -> bool:
        """Tell whether an estimator has a method, with the meaning that it has here."""
        return hasattr(estimator, method)

    @abstractmethod
    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        """Return the target's columns, which have no missing value, in the form that measures take."""

    def classes_without_target(self, positive: object, declared: list[object]) -> Classes | None:
        """Return the classes that predictions are aligned with, when only the models tell any."""
        return None

    def check_model(self, model: Model, data: Dataset, a_metric_reads_cutoff: bool) -> None:
        """Raise if a model's settings make no sense for these rows."""
        if model.cutoff is not None:
            raise GateError(f"`cutoff` is for classification, but this is {self.name}")

    @abstractmethod
    def read_output(self, output: str, raw: RawOutput) -> Any:
        """Check what an estimator's method returned, and return it in the output's own form."""

    def read_returned(self, output: str, raw: RawOutput) -> Outputs:
        """As `read_output`, for what a function has returned, whose form is looser."""
        return Outputs({output: self.read_output(output, raw)})

    def read_given(self, columns: GivenColumns, model: Model) -> Outputs:
        """Return the outputs for all rows, from predictions made elsewhere."""
        self.refuse_keys(model, "probabilities", "ranking", "lower")
        absent = {output: f"this metric needs a model's own {output}" for output in list(self.methods)[1:]}
        return Outputs({self.main_output: self.read_predicted(columns, as_names(model.predicted))}, absent)

    def refuse_keys(self, model: Model, *keys: str) -> None:
        """Raise if a model gives a kind of prediction that has no meaning here."""
        for key in (key for key in keys if getattr(model, key)):
            raise GateError(
                f"`{key}` is for {'regression' if key == 'lower' else 'classification'}, but this is {self.name}"
            )

    @abstractmethod
    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        """Return the main output, from the columns that `predicted` names."""

    def absence(self, output: str, model: str) -> str:
        """Return the error for a metric that needs an output which a model lacks."""
        return f"{model} has no `{self.methods[output]}` method"

    @abstractmethod
    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        """Return a model that has learnt nothing from these rows' features."""

    def width(self, kind: str, data: Dataset) -> int:
        """Return how many numbers an output or a kind of prediction has for each row."""
        return 1

    def outputs_for(self, kind: str, rule: DecisionRule) -> tuple[str, ...]:
        """Return the outputs that a kind of prediction can be made from, the best first."""
        return (kind,)

    def choose_output(self, kind: str, absent: Mapping[str, str], rule: DecisionRule) -> str:
        """Return the best output for a kind of prediction that a model has or, if it has none, the best of all."""
        outputs = self.outputs_for(kind, rule)
        return next((output for output in outputs if output not in absent), outputs[0])

    def predictions(
        self, rows: Array, kinds: Collection[str], outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> Predictions:
        """Make the kinds of prediction that are asked for. One that cannot be made fails only what needs it."""
        made: dict[str, Array] = {}
        lacking: dict[str, str] = {}
        for kind in kinds:
            output = self.choose_output(kind, outputs.absent, rule)
            if output not in outputs.values:
                lacking[kind] = outputs.absent.get(output) or str(outputs.failed[output])
                continue
            try:
                made |= self.convert(kind, output, outputs, rule, round_number)
            except GateError as error:
                lacking[kind] = str(error)
        return Predictions(rows, made, lacking)

    def convert(
        self, kind: str, output: str, outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> dict[str, Any]:
        """Return one kind of prediction, with whatever must travel beside it."""
        return {kind: outputs.values[output]}

    def kinds_to_explain(self, asked: Collection[str], rule: DecisionRule) -> set[str]:
        """Return the kinds of prediction that an explanation needs, beside those that are asked for."""
        return {self.main_output}

    def completed(self, predictions: Predictions) -> Predictions:
        """Return predictions with their main output, where the others imply one that will do for explaining."""
        return predictions

    def row_losses(self, data: Dataset, predictions: Predictions) -> Array | None:
        """Return how wrong each row is, or None if these predictions do not tell."""
        return None

    def find_unanswered(self, data: Dataset, predictions: Predictions) -> Array | None:
        """Return a mask of the predictions that are no class, such as `ERROR`, or None if there can be none."""
        return None

    def no_information_loss(self, data: Dataset, predictions: Predictions) -> float:
        """Return the mean loss over all pairings of targets with predictions."""
        raise GateError(f"{self.name} has no .632+ estimate")

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        """Return where these predictions are wrong."""
        return Diagnosis()

    def describe_worsening(self, places: str, worse: int, better: int) -> str:
        """Return a line about the rows whose loss is higher than under another model."""
        return f"the error grew most at {places}"


def estimator_type(estimator: Any) -> str | None:
    """Return what an estimator's tags say that it is."""
    try:
        kind = estimator.__sklearn_tags__().estimator_type
    except AttributeError, TypeError:
        kind = None
    return kind or getattr(type(estimator), "_estimator_type", None)


def constantly(**outputs: Any) -> Guess:
    """Return a dummy that says the same of every row."""
    return lambda rows: {name: np.broadcast_to(one, (len(rows), *np.shape(one))) for name, one in outputs.items()}


def only(names: list[str]) -> str:
    """Return the one column that `predicted` names."""
    if len(names) != 1:
        raise GateError(f"`predicted` names {len(names)} columns, but there is one target")
    return names[0]


def check_no_positive(positive: object, task: TaskName) -> None:
    """Raise if a positive class is named where there is none."""
    if positive is not None:
        raise GateError(f"`positive` names a class, but this is {task}", "Remove it, or use a classifier.")


def largest(values: Array) -> Array:
    """Return the positions of the few largest values, largest first."""
    if len(values) <= SHOWN_ROWS:
        return np.argsort(-values, kind="stable")
    contenders = np.flatnonzero(values >= np.partition(values, -SHOWN_ROWS)[-SHOWN_ROWS])
    return contenders[np.argsort(-values[contenders], kind="stable")[:SHOWN_ROWS]]
