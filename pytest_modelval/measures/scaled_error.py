"""The mean absolute scaled error, by which series of any size count alike."""

import numpy as np

from pytest_modelval.measures.base import Measure, Question, RowValues, Scorer
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.regression import residuals
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.tasks.forecasting import SCALED_ERRORS
from pytest_modelval.tasks.history import history_of


class ScaledError(Measure):
    """Each round has its own scales, from its training rows alone."""

    names = ("mase",)

    def scorers(self, question: Question) -> list[Scorer]:
        scheme = question.scheme
        if question.data.instants is None and not scheme.is_chronological:
            raise GateError("mase needs the rows' order in time", "Set `time` in [dataset].")
        if not scheme.has_separate_training_rows:
            advice = (
                'Give the history as `dataset.path` and the forecasts as `dataset.test`, or set scheme = "holdout".'
            )
            raise GateError("mase is scaled by earlier rows, and all rows are scored", advice)
        errors = RowValues(SCALED_ERRORS, _scaled)
        mean = MeanOf(_counted_errors)
        return [Scorer(question.metric, mean, frozenset({"values"}), errors, influence=mean.influence)]


def _scaled(sample: Sample, training_rows: Array) -> Array:
    history = history_of(sample.data)
    scales = history.seasonal_changes(sample.data.known_target, training_rows)
    return np.asarray(
        np.abs(residuals(sample)) / np.where(scales > 0, scales, np.nan)[history.series[sample.predictions.rows]]
    )


def _counted_errors(sample: Sample) -> Array:
    errors = sample.output(SCALED_ERRORS)
    has_no_scale = np.isnan(errors)
    advice = "Leave such series out with `where`, or use `wape`."
    sample.refuse(has_no_scale, "the series is new, or has not changed over any season of its training rows", advice)
    return np.where(has_no_scale, 0.0, errors)
