"""The interface of a measure."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Protocol

import numpy as np
from msgspec import structs

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.measures.influence import Influence
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.predictions import Array, Classes
from pytest_modelval.records.summary import Curve, Exhibit
from pytest_modelval.schemes.splits import Splits
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError, counted, listing
from pytest_modelval.spec.schemes import SchemeEntry
from pytest_modelval.spec.tables import CustomMetric, Model
from pytest_modelval.tasks.base import Task

Formula = Callable[[Sample], float]


@dataclass(frozen=True)
class Question:
    """One measure, as a threshold or a search writes it, asked of one model on one data set."""

    name: MeasureName
    metric: Metric
    data: Dataset
    task: Task
    model: Model
    scheme: SchemeEntry
    custom: CustomMetric | None = None
    splits: Splits | None = None  # if a round's two sets of rows can differ by more than chance

    @property
    def classes(self) -> Classes:
        """The data set's classes, or its labels or outputs, for a measure of one of them."""
        classes = self.data.classes or self.data.target_parts
        assert classes
        return classes


@dataclass(frozen=True)
class RowValues:
    """A value for each row that can only be observed in the row's own round."""

    kind: str
    observe: Callable[[Sample, Array], Array] = field(compare=False)  # from its sample and its training rows


@dataclass(frozen=True)
class Scorer:
    """A formula, with what it requires of a model."""

    metric: Metric
    formula: Formula
    kinds: frozenset[str]  # of prediction
    row_values: RowValues | None = None  # if it has these, they are pooled in place of the predictions
    label: str | None = None  # under [*]
    code: int | None = None
    ceiling: Formula | None = None  # for a count of rows, the most that it could be
    influence: Influence | None = None  # of each row; without it, whole blocks of rows are left out in turn
    pull: Influence | None = None  # for a metric that large errors move only through the fit: their size
    wrongness: Callable[[Sample], Array] | None = None  # without `influence`: which rows may move it most
    exhibit: Callable[[Sample], Exhibit | None] | None = None  # for a failure
    chance: Formula | None = None  # for drift, the most that as many rows reach when nothing has drifted

    def __call__(self, sample: Sample) -> float:
        if not sample.total:
            raise Undefined(f"all {len(sample):,} rows have weight 0")
        value = self.formula(sample)
        if not math.isfinite(value):
            raise Undefined(f"its value is {value}")
        return value

    def trials(self, sample: Sample, share_of_row: Array | None = None) -> float | None:
        """Return how many rows' worth of evidence a proportion rests on. Unequal weights make that fewer."""
        is_an_average = self.metric.per_class and self.code is None
        if self.metric.share_of is None or is_an_average:
            return None
        included = self._rows_in_denominator(sample)
        if sample.weights is None and share_of_row is None:
            return float(len(sample) if included is None else np.count_nonzero(included))
        chosen = slice(None) if included is None else included
        shares = (np.ones(len(sample)) if share_of_row is None else share_of_row)[chosen]
        if sample.weights is None:
            return float(shares.sum())
        weights = sample.weights[chosen]
        return float((shares @ weights) ** 2 / (shares @ weights**2))

    def basis(self, sample: Sample) -> int | None:
        """Return how many distinct rows it rests on, if not on all: those of a denominator, or of its class."""
        if self.code is None or not (self.metric.per_class and self.metric.needs_target):
            return None
        if self.metric.share_of:
            included = self._rows_in_denominator(sample)
        else:
            included = sample.has(self.code) if self.label is not None else None
        return None if included is None else int(np.count_nonzero(np.bincount(sample.predictions.rows[included])))

    @property
    def has_basis_in_predictions(self) -> bool:
        """Whether those rows depend on what was predicted."""
        return self.metric.share_of in ("selected", "rejected")

    def _rows_in_denominator(self, sample: Sample) -> Array | None:
        base = self.metric.share_of
        if base == "all":
            return None
        assert self.code is not None
        if base in ("positives", "negatives"):
            return np.asarray(sample.has(self.code) == (base == "positives"))
        return np.asarray(sample.is_given(self.code) == (base == "selected"))


class Measure(ABC):
    """Some metrics that share their inputs and their arithmetic."""

    names: ClassVar[Collection[str]]

    @abstractmethod
    def scorers(self, question: Question) -> list[Scorer]:
        """Return one scorer, or one for each class under [*]. Raise if the question has no answer."""

    def takes_over(self, question: Question) -> bool:
        """Tell whether, for rows of this shape, it answers in place of the family that names the metric."""
        return False

    def doubt_about_pooling(self, sample: Sample) -> str | None:
        """Return why these rows of several fits cannot be scored together, if they cannot."""
        return None

    def curves(self, sample: Sample) -> list[Curve]:
        """Return what a report can plot, if the sample has the predictions for it."""
        return []


def plain_scorer(
    question: Question, formula: Formula, ceiling: Formula | None = None, influence: Influence | None = None
) -> Scorer:
    """Return the scorer of a formula that takes the kind of prediction that its metric's entry names."""
    return Scorer(question.metric, formula, frozenset({question.metric.needs}), ceiling=ceiling, influence=influence)


def per_class_scorers(
    question: Question,
    formula: Callable[..., float],
    ceiling: Callable[..., float] | None = None,
    influence: Callable[..., Array] | None = None,
) -> list[Scorer]:
    """Return a scorer for each class that a question means. The formulas take `measure` and `code`."""
    name = question.name
    return [
        Scorer(
            question.metric,
            partial(formula, measure=name, code=code),
            frozenset({question.metric.needs}),
            label=question.classes.names[code] if name.every_class and code is not None else None,
            code=code,
            ceiling=partial(ceiling, measure=name, code=code) if ceiling else None,
            influence=partial(influence, measure=name, code=code) if influence else None,
        )
        for code in class_codes(question)
    ]


class Smooth(Protocol):
    """A formula that knows each row's influence on it."""

    def __call__(self, sample: Sample) -> float:
        """Return its value."""

    def influence(self, sample: Sample) -> Array:
        """Return each row's influence."""


def single_class_scorers(question: Question, kind: str, formula_for: Callable[[int], Smooth]) -> list[Scorer]:
    """Return a scorer for each class that a question means, for a measure that has no averages."""
    scorers = []
    for code in single_classes(question):
        formula = formula_for(code)
        label = question.classes.names[code] if question.name.every_class else None
        scorers.append(Scorer(question.metric, formula, frozenset({kind}), None, label, code, None, formula.influence))
    return scorers


def single_classes(question: Question) -> list[int]:
    """Return the classes that a question means, or raise if it means an average."""
    name = question.name
    if name.average or (_has_no_positive(question) and not name.names_a_part):
        example = structs.replace(name, average=None, label=question.classes.names[-1])
        raise GateError(f"{name} must follow one {question.classes.noun}", f"Name it, as in {example}.")
    return [code for code in class_codes(question) if code is not None]


def _has_no_positive(question: Question) -> bool:
    return len(question.classes) > 2 or question.data.target_parts is not None


def class_codes(question: Question) -> list[int | None]:
    """Return the classes that a question means, or None alone for an average."""
    measure = question.name
    classes = question.classes
    if measure.average == "samples" and question.data.target_parts is None:
        raise GateError(f"{measure} is a mean over each row's labels, but a row has one class", "Use another average.")
    if measure.average:
        return [None]
    if measure.every_class:
        return list(range(len(classes)))
    if measure.label is not None:
        return [classes.named(measure.label, str(measure))]
    if _has_no_positive(question):
        name = measure.metric
        argument = str(measure).removeprefix(measure.metric)
        averages = ", ".join(f"{name}_{average}{argument}" for average in ("macro", "micro", "weighted"))
        raise GateError(
            f"{measure} is ambiguous with {counted(len(classes), classes.noun)}",
            f"Choose {averages}, {measure}[*] for every {classes.noun}, or one {classes.noun}: "
            f"{listing((f'{measure}[{label}]' for label in classes.names), 3)}.",
        )
    if question.metric.is_symmetric and classes.positive is None:
        return [len(classes) - 1]
    return [classes.positive_for(str(measure))]
