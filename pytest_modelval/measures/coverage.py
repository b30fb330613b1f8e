"""Whether prediction intervals hold the truth, and how wide they are."""

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.numbers import formatter
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Exhibit
from pytest_modelval.tasks.base import largest

_INTERVALS = "intervals"


class IntervalMetrics(Measure):
    """Wide intervals cover anything, so a gate should bound both."""

    names = ("coverage", "interval_width")

    def scorers(self, question: Question) -> list[Scorer]:
        is_coverage = question.metric.name == "coverage"
        mean = MeanOf((lambda sample: _distances(sample) <= 0) if is_coverage else _widths)
        exhibit = _furthest if is_coverage else _widest
        return [Scorer(question.metric, mean, frozenset({_INTERVALS}), influence=mean.influence, exhibit=exhibit)]


def _widths(sample: Sample) -> Array:
    return np.asarray(np.diff(sample.output(_INTERVALS))[:, 0])


def _distances(sample: Sample) -> Array:
    """How far outside its interval each row lies."""
    lower, upper = sample.output(_INTERVALS).T
    return np.asarray(np.maximum(lower - sample.truth, sample.truth - upper))


def _furthest(sample: Sample) -> Exhibit | None:
    distances = _distances(sample)
    outside = np.flatnonzero(distances > 0)
    below = np.count_nonzero(sample.truth < sample.output(_INTERVALS)[:, 0])
    heading = f"furthest of {below:,} below and {len(outside) - below:,} above"
    return _listed(sample, heading, outside[largest(distances[outside])]) if len(outside) else None


def _widest(sample: Sample) -> Exhibit:
    return _listed(sample, "widest", largest(_widths(sample)))


def _listed(sample: Sample, heading: str, positions: Array) -> Exhibit:
    rows = []
    for at in positions:
        figures = [float(sample.truth[at]), *sample.output(_INTERVALS)[at].tolist()]
        rows.append([sample.data.table.origin.place(sample.predictions.rows[at]), *map(formatter(*figures), figures)])
    return Exhibit([heading, "true", "lower", "upper"], rows)
