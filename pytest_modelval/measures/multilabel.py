"""Metrics of rows that have any number of labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, per_class_scorers, plain_scorer
from pytest_modelval.measures.counts import Counts, counts, counts_of_rows, marks
from pytest_modelval.measures.influence import MeanOf, RatioOf
from pytest_modelval.measures.labels import RATES, most_possible, per_class, shares_of
from pytest_modelval.measures.ranking import OF_CURVE
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.assertion import MeasureName
from pytest_modelval.spec.problems import GateError

_ONE_OF_EACH = Counts(*np.eye(5)[:, :4])  # a hit, a false positive, a miss and a true negative
_IS_POSITIVE = np.array([1.0, 0.0, 1.0, 0.0])


def _wrong_labels(sample: Sample) -> Array:
    c = counts_of_rows(sample)
    return np.asarray(c.fp + c.fn)


_OF_WHOLE_ROWS: dict[str, Callable[[Sample], Array]] = {
    "accuracy": lambda sample: _wrong_labels(sample) == 0,
    "error_rate": lambda sample: _wrong_labels(sample) > 0,
    "hamming_loss": lambda sample: _wrong_labels(sample) / len(sample.classes),
}


class MultilabelMetrics(Measure):
    """One label's counts go through the same formulas as one class's. A row is right only if all its labels are."""

    names = ()

    def takes_over(self, question: Question) -> bool:
        metric = question.metric
        has_labels = question.data.target_parts is not None and question.data.classes is not None
        is_of_curve = question.name.average == "samples" and metric.name in OF_CURVE
        return has_labels and not metric.is_custom and (metric.needs == "labels" or is_of_curve)

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        if name.average == "samples":
            if question.metric.additive:
                raise GateError(f"{name.metric} is a count, and has no mean over rows", f"Use {name.metric}_micro.")
            mean = RatioOf(partial(_of_rows, name, 0), partial(_of_rows, name, 1), "no row has a score of its own")
            return [plain_scorer(question, mean, influence=mean.influence)]
        if question.metric.per_class:
            return per_class_scorers(
                question, per_class, most_possible if question.metric.additive else None, _influence
            )
        if name.metric in _OF_WHOLE_ROWS:
            share = MeanOf(_OF_WHOLE_ROWS[name.metric])
            return [plain_scorer(question, share, influence=share.influence)]
        scorer = plain_scorer(
            question, lambda sample: sample.sum(_wrong_labels(sample) > 0), lambda sample: sample.total
        )
        return [replace(scorer, influence=lambda sample: _weighed(sample, (_wrong_labels(sample) > 0) * 1.0))]


def _weighed(sample: Sample, values: Array) -> Array:
    return values if sample.weights is None else np.asarray(values * sample.weights)


def _of_rows(name: MeasureName, side: int, sample: Sample) -> Array:
    """Each row's own score, or a mask of the rows that have one."""
    score = _by_curves if name.metric in OF_CURVE else _by_counts
    values, is_scored = sample.unweighted(name, lambda: score(sample, name))
    if left_out := np.count_nonzero(~is_scored):
        sample.notes.add(f"rows for which it is 0/0 are left out: {left_out:,} of {len(sample):,}")
    return (values, is_scored)[side]


def _by_counts(sample: Sample, name: MeasureName) -> tuple[Array, Array]:
    """As in scikit-learn, 0/0 is 0. But a row that is wholly right is left out, and not held against the model."""
    above, below = RATES[name.metric][0](counts_of_rows(sample), name.argument or 1.0)
    return above / np.where(below > 0, below, 1), (below > 0) | (_wrong_labels(sample) > 0)


def _by_curves(sample: Sample, name: MeasureName) -> tuple[Array, Array]:
    scores = sample.output("ranking")
    order = np.argsort(-scores, axis=1)
    ordered = np.take_along_axis(scores, order, axis=1)
    tp = np.take_along_axis(sample.truth, order, axis=1).cumsum(axis=1)
    fp = np.arange(1, scores.shape[1] + 1) - tp
    ends_a_tie = np.column_stack([ordered[:, 1:] != ordered[:, :-1], np.ones(len(sample), bool)])
    is_scored = (tp[:, -1] > 0) & ((fp[:, -1] > 0) | (name.metric == "average_precision"))
    values = np.zeros(len(sample))
    for row in np.flatnonzero(is_scored).tolist():
        values[row] = OF_CURVE[name.metric](tp[row, ends_a_tie[row]], fp[row, ends_a_tie[row]], name.argument or 0.0)
    return values, is_scored


def _influence(sample: Sample, measure: MeasureName, code: int | None) -> Array:
    """A row adds one count to each label: a true negative, unless it has a mark there."""
    slopes = _slopes(sample, measure, code)
    rows, labels, kinds = marks(sample)
    unmarked = np.append(slopes[:-1, -1], 0.0)
    return _weighed(sample, unmarked.sum() + np.bincount(rows, slopes[labels, kinds] - unmarked[labels], len(sample)))


def _slopes(sample: Sample, measure: MeasureName, code: int | None) -> Array:
    """For each label, how the score moves with one more count of each kind."""
    c = counts(sample)
    is_micro = code is None and measure.average == "micro"
    if measure.metric in RATES:
        formula = RATES[measure.metric][0]
        above, below = formula(c, measure.argument or 1.0)
        more_above, more_below = formula(_ONE_OF_EACH, measure.argument or 1.0)
        if is_micro:
            above, below = (np.full(len(above), own.sum()) for own in (above, below))
        below = np.where(below > 0, below, np.inf)[:, np.newaxis]
        values = above[:, np.newaxis] / below
        slopes = (more_above - values * more_below) / below
    else:
        values = getattr(c, measure.metric)[:, np.newaxis]
        slopes = np.tile(getattr(_ONE_OF_EACH, measure.metric), (len(values), 1))
    if is_micro:
        return np.asarray(slopes)
    shares = np.arange(len(slopes)) == code if code is not None else shares_of(sample, measure)
    if code is None and measure.average == "weighted":  # a label that a row has also adds to that label's share
        shift = (values - per_class(sample, measure, None)) * _IS_POSITIVE
        return np.asarray((slopes * shares[:, np.newaxis] + shift) / shares.sum())
    return np.asarray(slopes * shares[:, np.newaxis] / shares.sum())
