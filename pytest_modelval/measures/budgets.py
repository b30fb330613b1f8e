"""What a model costs to serve: the time for one row, and its size. Both are of one fit on all rows."""

import math
import time
from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.deadline import within_timeout

_WARM_UP_CALLS = 10
_FEWEST_CALLS = 20
_MOST_CALLS = 2_000
_SECONDS_ENOUGH = 1.0


class Budgets(Measure):
    """Each is taken on the model itself, with no shortcut."""

    names = ("latency", "model_size")

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        if not question.model.source.runs_a_model:
            raise GateError(f"{name.metric} needs a model that runs here")
        formula = _size if name.argument is None else partial(_latency, quantile=name.argument)
        return [Scorer(question.metric, formula, frozenset())]


def _size(sample: Sample) -> float:
    assert sample.fit
    return float(sample.fit.model.count_bytes())


def _latency(sample: Sample, quantile: float) -> float:
    # With twice as many calls as the quantile needs, the slowest alone does not decide it.
    needed = max(_FEWEST_CALLS, math.ceil(round(2 / (1 - quantile), 6)))
    seconds: list[float] = sample.unweighted("latencies", list)  # which other quantiles share
    rows = np.random.default_rng(0).permutation(sample.data.scored_rows)  # the same row again might be remembered
    if not seconds:
        for call in range(_WARM_UP_CALLS):
            _time_one(sample, rows[-1 - call % len(rows)])
    enough_at = time.monotonic() + (0 if seconds else _SECONDS_ENOUGH)
    while len(seconds) < needed or (len(seconds) < _MOST_CALLS and time.monotonic() < enough_at):
        seconds.append(_time_one(sample, rows[len(seconds) % len(rows)]))
    sample.notes.add(f"of {len(seconds):,} calls on one row each")
    return float(np.quantile(seconds, quantile, method="inverted_cdf"))


def _time_one(sample: Sample, row: int) -> float:
    assert sample.fit
    model = sample.fit.model
    features = model.features_of(np.array([row]))
    with within_timeout("predicting one row"):
        return model.seconds_to_predict(features)
