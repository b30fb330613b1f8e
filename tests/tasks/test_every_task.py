"""What every task must do."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import samples
from samples import DATA, TAGS, X, asserting, labelled, measured
from sklearn import metrics
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.covariance import EllipticEnvelope
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

from pytest_modelval.spec.catalogue import METRICS
from pytest_modelval.spec.grammar import Parser
from pytest_modelval.tasks import TASKS


def plainly(metric):
    return lambda rows, truth, predicted: metric(truth, predicted)


def mean_ndcg(rows, truth, scores):
    queries = [own for own in rows.reset_index().groupby("qid").indices.values() if truth[own].any()]
    return np.mean([metrics.ndcg_score([truth[own]], [scores[own]], k=3) for own in queries])


@dataclass
class Case:
    draw: Callable[..., pd.DataFrame]
    estimator: object
    metric: str
    oracle: Callable
    space: str
    dataset: str = DATA
    targets: list[str] = field(default_factory=lambda: ["y"])

    @property
    def model(self):
        kind = type(self.estimator)
        return f'[model]\nestimator = "{kind.__module__}.{kind.__name__}"'

    def rows(self, seed=0):
        """With a slice that splits no query or series, and any days after those of the seed before."""
        rows = self.draw(seed=seed)
        if "day" in rows:
            rows["day"] += 40 * seed
        if "qid" in rows:
            rows["qid"] += "'" * seed
        return rows.assign(side=np.arange(len(rows)) % 3)

    @property
    def head(self):
        return f"{self.dataset}\nfeatures = {json.dumps(X)}"

    def truth(self, rows):
        return rows[self.targets].to_numpy().squeeze()

    def fitted(self):
        return clone(self.estimator).fit(self.rows()[X], self.truth(self.rows()))

    def expected(self, rows):
        return pytest.approx(self.oracle(rows, self.truth(rows), self.fitted().predict(rows[X])))

    def assertion(self, bound, slices=""):
        name = Parser(self.metric, METRICS).whole_subject()[1].metric
        return asserting(f"{self.metric} {'<' if METRICS[name].better == 'lower' else '>'} {bound}{slices}")


ALPHA = "alpha = [0.1, 1.0]"
CASES = {
    "classification": Case(labelled, LogisticRegression(), "accuracy", plainly(metrics.accuracy_score), "C = [0.1, 1.0]"),
    "regression": Case(partial(measured, 120), Ridge(), "r2", plainly(metrics.r2_score), ALPHA),
    "clustering": Case(partial(labelled, 400), KMeans(random_state=0), "ari", plainly(metrics.adjusted_rand_score), "n_clusters = [2, 3]"),
    "multilabel": Case(
        samples.tagged, KNeighborsClassifier(), "f1_macro", plainly(partial(metrics.f1_score, average="macro")),
        "n_neighbors = [3, 7]", samples.OF_TAGS, TAGS,
    ),
    "multioutput": Case(
        samples.two_outputs, Ridge(), "rmse", plainly(metrics.root_mean_squared_error), ALPHA, samples.OF_OUTPUTS,
        ["heat", "cool"],
    ),
    "ranking": Case(partial(samples.queried, 120), Ridge(), "ndcg(3)", mean_ndcg, ALPHA, samples.OF_QUERIES),
    "anomaly": Case(
        partial(samples.with_outliers, 400), EllipticEnvelope(random_state=0), "f1",
        lambda rows, truth, said: metrics.f1_score(truth, said == -1), "contamination = [0.05, 0.1]",
    ),
    "forecasting": Case(
        partial(samples.over_time, 18), Ridge(), "mae", plainly(metrics.mean_absolute_error), ALPHA, samples.OF_SERIES
    ),
}  # fmt: skip
LATER = 'test = "later.csv"'


@pytest.fixture(params=TASKS)
def task(request):
    return TASKS[request.param]


@pytest.fixture
def case(project, task):
    case = CASES[task.name]
    project.write("data.csv", case.rows())
    project.write("later.csv", case.rows(1))
    return case


def test_it_is_told_from_its_estimator_and_its_rows(project, task, case):
    assert project.prepare(case.head, case.model, case.assertion(0.5)).study.task is task


def test_its_outputs_all_have_a_method(task):
    assert {task.main_output, task.likelihood_output, *task.stored_outputs} <= task.methods.keys()


def test_a_fitted_model_scores_as_in_scikit_learn(project, case):
    assert project.value(case.head, LATER, case.model, case.assertion(0.5)) == case.expected(case.rows(1))


def test_so_do_a_saved_model_and_a_function(project, task, case):
    joblib.dump(case.fitted(), "m.joblib")
    project.write("serve.py", "import joblib\npredict = joblib.load('m.joblib').predict")
    for model in ('artifact = "m.joblib"', f'function = "serve:predict"\ntask = "{task.name}"'):
        if task.name == "anomaly" and "function" in model:  # ones alone could be the class 1
            project.write("serve.py", "import joblib\npredict = lambda x: joblib.load('m.joblib').predict(x) < 0")
        assert project.value(case.head, LATER, "[model]", model, case.assertion(0.5)) == case.expected(case.rows(1))


def test_so_do_given_predictions(project, task, case):
    rows = case.rows(1)
    names = [f"said_{name}" for name in case.targets]
    rows[names] = case.fitted().predict(rows[X]).reshape(len(rows), -1)
    project.write("data.csv", rows)
    model = f'[model]\npredicted = {json.dumps(names)}\ntask = "{task.name}"'
    assert project.value(case.head, model, case.assertion(0.5)) == case.expected(rows)


def test_a_slice_scores_as_its_rows_do(project, case):
    verdict = project.one(case.head, LATER, case.model, case.assertion(0.5, " by side"))
    assert [part.value for part in verdict.parts] == [case.expected(own) for _, own in case.rows(1).groupby("side")]


def test_a_model_beats_its_dummy_with_confidence(project, case):
    verdict = project.one(case.head, LATER, case.model, case.assertion("dummy with 95% confidence"))
    assert verdict.outcome == "passed", verdict.message


def test_an_interval_surrounds_the_cross_validated_score(project, case):
    verdict = project.one(case.head, case.model, case.assertion("0.5 with 95% confidence"))
    assert verdict.interval[0] < verdict.value < verdict.interval[1]


def test_a_model_that_sees_only_noise_is_worse_than_the_reference(project, case):
    rng = np.random.default_rng(9)
    for seed, name in enumerate(("data.csv", "later.csv")):
        project.write(name, case.rows(seed).assign(noise=lambda rows: rng.random(len(rows))))
    good = case.model.replace("[model]", "[models.good]") + "\ngated = false"
    blind = case.model.replace("[model]", "[models.blind]") + '\nfeatures = ["noise"]'
    if isinstance(case.estimator, KMeans):
        good += "\nparams.n_clusters = 2"
    assert project.one(case.head, LATER, good, blind, case.assertion("good ± noise")).outcome == "failed"


def test_a_baseline_is_recorded_and_the_cache_gives_the_same_score(project, case):
    text = case.assertion("baseline ± noise").replace("< ", "<= ").replace("> ", ">= ")
    project.gate(case.head, case.model, text)
    (recorded,) = project.pytest("--modelval-update").entries.values()
    project.gate(case.head, case.model, text, 'sides = "size >= 5 by side"')
    again = project.pytest().entries["g::it"]
    assert (again["outcome"], again["value"], again["cached"]) == ("passed", recorded["value"], True)


def test_a_search_has_a_metric_by_default(project, task, case):
    search = f"[model.search]\nspace = {{ {case.space} }}"
    verdict = project.one(case.head, LATER, case.model, search, case.assertion(0.5))
    assert verdict.evidence.search.metric == task.default_search_metric


def test_the_metrics_of_other_tasks_are_refused(project, task, case):
    foreign = {"mcc": "classification", "mae": "regression", "ari": "clustering", "mrr": "ranking"}
    for metric, owner in foreign.items():
        if owner not in (task.name, task.borrows_from):
            model = f'{case.model}\ntask = "{task.name}"'
            reason = project.error(case.head, model, f"[thresholds]\n{metric} = 0.5")
            assert reason.startswith(f"{metric} is a {owner} metric, but this is {task.name}")
