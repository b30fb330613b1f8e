"""Losses for counts, amounts and other targets whose errors grow with their size."""

from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, plain_scorer
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array

_POWERS = {"poisson_deviance": 1.0, "gamma_deviance": 2.0}


class Deviances(Measure):
    """Each is undefined outside its own range, as in scikit-learn."""

    names = (*_POWERS, "tweedie_deviance", "rmsle")

    def scorers(self, question: Question) -> list[Scorer]:
        name = question.name
        power = _POWERS.get(name.metric, name.argument)
        mean = MeanOf(_squared_log_errors, is_root=True) if power is None else MeanOf(partial(_deviances, power=power))
        return [plain_scorer(question, mean, influence=mean.influence)]


def _squared_log_errors(sample: Sample) -> Array:
    truth, values = _within(sample, -1, is_truth_open=True)
    return np.asarray((np.log1p(truth) - np.log1p(values)) ** 2)


def _deviances(sample: Sample, power: float) -> Array:
    if power == 0:
        return np.asarray((sample.truth - sample.output("values")) ** 2)
    truth, values = _within(sample, 0, is_truth_open=power >= 2, bounds_truth=power > 0)
    if power == 1:
        return np.asarray(2 * (truth * np.log(np.where(truth > 0, truth, 1) / values) - truth + values))
    if power == 2:
        return np.asarray(2 * (np.log(values / truth) + truth / values - 1))
    saturated = np.maximum(truth, 0) ** (2 - power) / ((1 - power) * (2 - power))
    fitted = truth * values ** (1 - power) / (1 - power) - values ** (2 - power) / (2 - power)
    return np.asarray(2 * (saturated - fitted))


def _within(sample: Sample, floor: float, is_truth_open: bool, bounds_truth: bool = True) -> tuple[Array, Array]:
    """The target and the predictions, with 1 in place of any that has no weight and lies out of range."""
    truth = sample.truth
    values = sample.output("values")
    is_low = (truth <= floor if is_truth_open else truth < floor) & bounds_truth
    sample.refuse(is_low, f"the target is {floor} or less" if is_truth_open else f"the target is below {floor}")
    sample.refuse(values <= floor, f"the prediction is {floor} or less")
    return np.where(is_low, 1.0, truth), np.where(values <= floor, 1.0, values)
