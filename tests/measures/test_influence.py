"""Each row's influence, against really leaving the row out."""

import numpy as np
import pytest
from test_formulas import sample_of

from pytest_modelval.measures import scorers_for
from pytest_modelval.measures.base import Question
from pytest_modelval.spec.catalogue import AVERAGES, METRICS
from pytest_modelval.spec.grammar import Parser
from pytest_modelval.spec.schemes import KFOLD
from pytest_modelval.spec.tables import Model
from pytest_modelval.tasks import TASKS

ROWS = 600
ARGUMENTS = {"positive": "(2)", "share": "(0.7)", "whole": "(2)", "quantile": "(0.3)", "power": "(1.5)", None: ""}
BY_BLOCKS = {"ece", "recall_at_precision", "precision_at_recall", "max_error", "recall_at_specificity", "ks", "lift"}
WITHOUT_AVERAGES = {"calibration_slope", "calibration_intercept", "net_benefit"}
TEXTS = [
    form
    for metric in METRICS.values()
    if metric.task in ("classification", "regression")
    and metric.needs_target
    and metric.name not in {*BY_BLOCKS, "median_ae"}
    for argument in [ARGUMENTS[metric.argument]]
    for form in (
        [f"{metric.name}{argument}[1]", *(f"{metric.name}_{average}{argument}" for average in AVERAGES[:3])][
            : 1 if metric.name in WITHOUT_AVERAGES else None
        ]
        if metric.per_class
        else [metric.name + argument]
    )
]


def drawn(task, is_weighted):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, ROWS) / 3 if is_weighted else None
    if task == "regression":
        truth = rng.normal(10, 2, ROWS)
        values = truth + rng.normal(0.3, 1, ROWS)
        intervals = values[:, np.newaxis] + np.outer(rng.random(ROWS), [-2, 2])
        return sample_of(task, truth, weights, values=values, intervals=intervals)
    truth = rng.choice(3, ROWS, p=[0.5, 0.3, 0.2])
    votes = rng.integers(1, 9, (ROWS, 3)) + 3 * np.eye(3)[truth]
    shares = votes / votes.sum(axis=1, keepdims=True)
    return sample_of(task, truth, weights, 3, labels=shares.argmax(axis=1), probabilities=shares, ranking=shares)


def scorer_of(text, sample):
    name = Parser(text, METRICS).whole_subject()[1]
    (scorer,) = scorers_for(Question(name, METRICS[name.metric], sample.data, TASKS[sample.data.task], Model(), KFOLD))
    return scorer


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("text", TEXTS)
def test_it_is_what_leaving_the_row_out_changes(text, is_weighted):
    metric = METRICS[Parser(text, METRICS).whole_subject()[1].metric]
    sample = drawn(metric.task, is_weighted)
    scorer = scorer_of(text, sample)
    changes = np.array([scorer(sample) - scorer(sample.keeping(np.arange(ROWS) != row)) for row in range(60)])
    assert np.linalg.norm(scorer.influence(sample)[:60] - changes) < 0.04 * np.linalg.norm(changes) + 1e-12


def test_the_medians_gives_its_asymptotic_standard_error():
    errors = np.random.default_rng(0).uniform(0, 1, 40_000)
    sample = sample_of("regression", errors, None, values=np.zeros(len(errors)))
    assert np.linalg.norm(scorer_of("median_ae", sample).influence(sample)) == pytest.approx(0.5 / 200, rel=0.1)
