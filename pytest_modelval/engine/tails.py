"""How much worse one unseen row could make a score."""

import contextlib
import math

import numpy as np

from pytest_modelval.measures.base import Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError

_MOST_ROWS_TRIED = 30
_ROWS_TO_SHOW_A_TAIL = 72
_MOST_PRESUMED = 1.3  # the least that keeps false passes under 7% on 20 lognormal errors
_MOST_PULL = 0.8  # standard errors


def tail_of(scorer: Scorer, sample: Sample, influence: Array | None, distinct: Array) -> float:
    """Return how much worse one unseen row could make a score. `distinct` has one position for each row."""
    if influence is not None:
        each_row = _of_distinct_rows(sample, influence, distinct)
        if scorer.pull is None:
            return unseen_harm(scorer.metric.worse * each_row, len(distinct))
        # Capped, so that a robust metric stays robust.
        pulls = _of_distinct_rows(sample, scorer.pull(sample), distinct)
        return min(unseen_harm(pulls, len(distinct)), float(np.linalg.norm(each_row)) * _MOST_PULL)
    if scorer.wrongness is None:
        return 0.0
    with contextlib.suppress(GateError):
        return _tail_by_trial(scorer, Sample(sample.data, sample.predictions.take(distinct)))
    return 0.0


def _of_distinct_rows(sample: Sample, values: Array, distinct: Array) -> Array:
    rows = sample.predictions.rows
    return values if len(distinct) == len(rows) else np.bincount(rows, values)[rows[distinct]]


def _tail_by_trial(scorer: Scorer, sample: Sample) -> float:
    """For a formula that is not known: the most wrong rows are added, one at a time, to the others."""
    assert scorer.wrongness
    count = min(math.isqrt(len(sample)), _MOST_ROWS_TRIED) + 1
    if count >= len(sample):
        return 0.0
    suspects = np.argsort(scorer.wrongness(sample))[-count:]
    others = np.ones(len(sample), bool)
    others[suspects] = False
    without = scorer(sample.keeping(others))
    positions = np.arange(len(sample))
    changes = np.array([scorer(sample.keeping(others | (positions == one))) - without for one in suspects])
    return unseen_harm(scorer.metric.worse * changes, len(sample), count - 1)


def unseen_harm(harms: Array, rows: int, count: int | None = None) -> float:
    """Return the largest harm seen, times exp(2h) - 1, where h is Hill's estimate of the tail from the top `count`."""
    harmful = harms[harms > 0]
    count = min(count or math.isqrt(len(harms)), len(harmful) - 1)
    if count < 1:
        return float(harmful.sum()) * math.expm1(2)
    top = np.partition(harmful, -count - 1)[-count - 1 :]
    seen = min(1.0, float(np.log(top[1:] / top[0]).mean()))
    # A few rows may hold nothing of the tail, and then cannot show that it is light.
    presumed = min(_MOST_PRESUMED, 2 * (1 - rows / _ROWS_TO_SHOW_A_TAIL))
    return float(top.max()) * math.expm1(2 * max(seen, presumed))
