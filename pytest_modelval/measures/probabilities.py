"""Metrics of predicted probabilities."""

from functools import partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer, plain_scorer
from pytest_modelval.measures.influence import MeanOf
from pytest_modelval.measures.plotting import curve_of
from pytest_modelval.measures.sample import Sample
from pytest_modelval.records.predictions import Array
from pytest_modelval.records.summary import Curve

BINS = 10


def of_truth(sample: Sample) -> Array:
    """Return the probability that each row's true class was given."""
    return sample.unweighted("p", lambda: sample.output("probabilities")[np.arange(len(sample)), sample.truth])


def _logarithms(sample: Sample) -> Array:
    def compute() -> Array:
        p = of_truth(sample)
        tiny = np.finfo(p.dtype).eps
        return np.asarray(np.log(np.clip(p, tiny, 1 - tiny), dtype=float))

    return sample.unweighted("ln p", compute)


def _surprises(sample: Sample) -> Array:
    return -_logarithms(sample)


def _lifts(sample: Sample) -> Array:
    """The gain in log score over predicting the classes' shares."""
    shares = sample.support() / sample.total
    return np.asarray(_logarithms(sample) - np.log(np.where(shares > 0, shares, 1))[sample.truth])


def _squared_shortfalls(sample: Sample) -> Array:
    return np.asarray((1.0 - of_truth(sample).astype(float)) ** 2)


def _squared_errors(sample: Sample) -> Array:
    def compute() -> Array:
        errors = sample.output("probabilities").astype(float)
        errors[np.arange(len(sample)), sample.truth] -= 1
        return np.asarray(errors[:, _leading_class(sample)] ** 2 if errors.shape[1] == 2 else (errors**2).sum(axis=1))

    return sample.unweighted("brier", compute)


def _leading_class(sample: Sample) -> int:
    return 1 if sample.classes.positive is None else sample.classes.positive


def calibration(sample: Sample) -> tuple[Array, Array, Array]:
    """For each bin: its weight, its summed probability and its summed outcome.

    With two classes the probability is the positive class's; with more, the top class's.
    """
    probabilities = sample.output("probabilities")
    if probabilities.shape[1] == 2:
        claimed = probabilities[:, _leading_class(sample)]
        happened = sample.truth == _leading_class(sample)
    else:
        claimed = probabilities.max(axis=1)
        happened = probabilities.argmax(axis=1) == sample.truth
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], claimed)
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return (
        np.bincount(bins, weights, BINS),
        np.bincount(bins, weights * claimed, BINS),
        np.bincount(bins, weights * happened, BINS),
    )


def ece(sample: Sample) -> float:
    """Return the expected calibration error."""
    _, claimed, happened = calibration(sample)
    return float(np.abs(claimed - happened).sum() / sample.total)


def _passes(sample: Sample, cutoff: float) -> Array:
    """Whether each row is right, with a probability above the cutoff."""
    return np.asarray((sample.output("probabilities").argmax(axis=1) == sample.truth) & (of_truth(sample) > cutoff))


log_score = MeanOf(_logarithms)
_MEANS = {
    "log_score": log_score,
    "log_loss": MeanOf(_surprises),
    "log_lift": MeanOf(_lifts),
    "probability_rmse": MeanOf(_squared_shortfalls, is_root=True),
    "brier": MeanOf(_squared_errors),
}


class ProbabilityMetrics(Measure):
    """Scoring rules, and calibration."""

    names = (*_MEANS, "pass_rate", "ece")

    def scorers(self, question: Question) -> list[Scorer]:
        means = _MEANS | {"pass_rate": MeanOf(partial(_passes, cutoff=question.model.cutoff or 0.0))}
        if mean := means.get(question.metric.name):
            return [plain_scorer(question, mean, influence=mean.influence)]
        return [plain_scorer(question, ece)]

    def curves(self, sample: Sample) -> list[Curve]:
        if "probabilities" not in sample.predictions.outputs or sample.truth.ndim == 2:
            return []
        weight, claimed, happened = calibration(sample)
        name = sample.classes.names[_leading_class(sample)] if len(sample.classes) == 2 else "top class"
        used = weight > 0
        return [curve_of("calibration", name, claimed[used] / weight[used], happened[used] / weight[used])]
