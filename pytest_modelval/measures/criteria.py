"""The log-likelihood of a fit on its own rows, and the information criteria built on it."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.probabilities import log_score
from pytest_modelval.measures.regression import rss
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.sources.libraries.base import NORMAL
from pytest_modelval.spec.problems import GateError
from pytest_modelval.usercode.faults import blaming


class InformationCriteria(Measure):
    """Each task names the output that its likelihood comes from."""

    names = ("log_likelihood", "aic", "bic")

    def scorers(self, question: Question) -> list[Scorer]:
        if not question.model.source.trains:
            raise GateError(f"{question.metric.name} needs a model that is fitted here")
        if not question.task.has_likelihood:
            raise GateError(f"{question.metric.name} needs a likelihood, which {question.task.name} does not have")
        formula = partial(_criterion, question=question)
        return [Scorer(question.metric, formula, frozenset({question.task.likelihood_output}))]


def _criterion(sample: Sample, question: Question) -> float:
    name = question.metric.name
    count_parameters = cache(partial(_count_parameters, sample, question))
    output = question.task.likelihood_output
    likelihood = (
        _compute_regression_likelihood(sample, count_parameters) if output == "values" else _LIKELIHOODS[output](sample)
    )
    if name == "log_likelihood":
        return likelihood
    penalty = 2 if name == "aic" else math.log(len(sample.counted(sample.predictions.rows)))
    return penalty * count_parameters() - 2 * likelihood


def _count_parameters(sample: Sample, question: Question) -> float:
    if question.model.n_parameters is not None:
        return question.model.n_parameters
    assert sample.fit
    model = sample.fit.model
    with blaming(f"measuring {question.metric.name}"):
        return model.count_parameters(model.features_of(sample.predictions.rows))


def _compute_regression_likelihood(sample: Sample, count_parameters: Callable[[], float]) -> float:
    """Return the log-likelihood under the distribution that the model's loss assumes."""
    assert sample.fit
    distribution = sample.fit.model.get_error_distribution()
    if distribution == NORMAL:
        return _of_normal_errors(sample)
    if distribution not in ("poisson", "gamma"):
        raise GateError(
            f"the model's loss is {distribution}, and a likelihood is known only for normal, Poisson and gamma errors",
            "Bound a held-out loss or deviance instead.",
        )
    from scipy.special import gammaln, xlogy

    weights = sample.counted(np.ones(len(sample)) if sample.weights is None else sample.weights)
    actual, expected = sample.counted(sample.truth), sample.counted(sample.output("values"))
    with np.errstate(all="ignore"):
        if distribution == "poisson":
            terms = weights * (xlogy(actual, expected) - expected - gammaln(actual + 1))
        else:  # as in statsmodels, the dispersion is Pearson's estimate and is not counted as a parameter
            ratio = actual / expected
            shape = weights * (len(weights) - count_parameters()) / (weights @ (ratio - 1) ** 2)
            terms = shape * (np.log(shape * ratio) - ratio) - gammaln(shape) - np.log(actual)
    if not np.isfinite(terms).all():
        raise Undefined(
            f"the {distribution} likelihood is undefined for {np.count_nonzero(~np.isfinite(terms)):,} rows"
        )
    return float(terms.sum())


def _of_normal_errors(sample: Sample) -> float:
    """With weights as precisions, as R's logLik has it."""
    weights = sample.counted(np.ones(len(sample)) if sample.weights is None else sample.weights)
    variance = rss(sample) / len(weights)
    if variance <= 1e-24 * float(np.mean(sample.truth**2)):
        raise Undefined(f"the likelihood is undefined: the model fits all {len(sample):,} rows exactly")
    return float(np.log(weights).sum() - len(weights) * (math.log(2 * math.pi * variance) + 1)) / 2


_LIKELIHOODS: dict[str, Callable[[Sample], float]] = {
    "probabilities": lambda sample: log_score(sample) * sample.total,
    "densities": lambda sample: sample.sum(sample.output("densities")),
}
