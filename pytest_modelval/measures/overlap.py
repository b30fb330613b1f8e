"""How many scored rows have the same features as a training row."""

from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, RowValues, Scorer
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError


class Overlap(Measure):
    """It needs no prediction, and takes no account of weights."""

    names = ("overlap",)

    def scorers(self, question: Question) -> list[Scorer]:
        if not question.scheme.has_separate_training_rows:
            raise GateError(
                "overlap needs separate training rows to compare with", "Give `dataset.test`, or another scheme."
            )
        repeats = RowValues("repeats", partial(_repeats, question.data.feature_keys))
        return [Scorer(question.metric, _share, frozenset(), repeats)]


def _repeats(keys: Array, sample: Sample, training_rows: Array) -> Array:
    return np.isin(keys[sample.predictions.rows], keys[training_rows])


def _share(sample: Sample) -> float:
    repeats = sample.output("repeats")
    return float((repeats if sample.kept is None else repeats[sample.kept]).mean())
