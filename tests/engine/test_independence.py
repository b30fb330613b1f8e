"""A measure does not depend on what else is asked for, or on which other models are in the file."""

import numpy as np
import pytest
import sklearn.metrics
from samples import ACCURACY, DATA, IRIS, LOGISTIC, TREE, X, by_hand, folds, labelled, validation
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pytest_modelval.records.predictions import Predictions

DRIFTING = """
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

class Shifted(LinearSVC):
    def decision_function(self, x): return super().decision_function(x) + 1e4 * self.intercept_

class WithProbabilities(LogisticRegression):
    def predict_proba(self, x): return LogisticRegression.predict_proba(self.twin_, x)
    def decision_function(self, x): return self.twin_.decision_function(x) + 1e4 * self.intercept_
    def fit(self, x, y):
        self.twin_ = LogisticRegression().fit(x, y)
        return super().fit(x, y)
"""
AUCS = '[thresholds]\nauc = 0.5\nsliced = "auc >= 0.5 where x2 > 0"'


@pytest.fixture
def frame(project):
    project.write("own.py", DRIFTING)
    project.write("data.csv", rows := labelled(300))
    return rows


def sliced_auc(rows, model, method):
    scores = cross_val_predict(model, rows[X], rows["y"], cv=folds(), method=method).reshape(len(rows), -1)[:, -1]
    return pytest.approx(roc_auc_score(rows["y"][rows["x2"] > 0], scores[rows["x2"] > 0]))


def test_a_slice_is_ranked_by_probabilities_while_each_fold_keeps_its_margins(project, frame):
    whole, sliced = project.run(DATA, '[model]\nestimator = "own:WithProbabilities"', AUCS)
    assert whole.value == pytest.approx(by_hand(frame, scoring="roc_auc"))
    assert sliced.value == sliced_auc(frame, LogisticRegression(), "predict_proba")


def test_margins_are_pooled_only_if_they_share_a_scale(project, frame):
    _, sliced = project.run(DATA, '[model]\nestimator = "sklearn.svm.LinearSVC"', AUCS)
    assert sliced.value == sliced_auc(frame, LinearSVC(), "decision_function")
    whole, sliced = project.run(DATA, '[model]\nestimator = "own:Shifted"', AUCS)
    assert (whole.outcome, sliced.outcome) == ("passed", "error")
    assert sliced.reason.startswith("the rounds' margins do not share a scale")


def test_score_time_is_one_call_of_the_models_own_predict(project, monkeypatch):
    clock = [0.0]

    def costing(seconds, function):
        def slowed(*arguments, **keywords):
            clock[0] += seconds
            return function(*arguments, **keywords)

        return slowed

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    for target, name, seconds in [
        (LogisticRegression, "predict", 1), (LogisticRegression, "predict_proba", 50), (StandardScaler, "transform", 2),
        (KMeans, "predict", 1), (sklearn.metrics, "silhouette_samples", 50),
    ]:  # fmt: skip
        monkeypatch.setattr(target, name, costing(seconds, getattr(target, name)))
    steps = '[model]\nsteps = [{{ estimator = "sklearn.preprocessing.StandardScaler" }}, {{ estimator = "sklearn.{}" }}]'.format
    for last, other in (("linear_model.LogisticRegression", "log_loss = 9"), ("cluster.KMeans", "silhouette = 0.1")):
        assert project.run(IRIS, steps(last), "[thresholds]\nscore_time = 60", other)["score_time"].value == 3


def test_a_column_that_another_model_takes_from_the_features_is_named(project):
    project.write("data.csv", labelled().assign(old=lambda rows: np.where(rows["x1"] > 0, "yes", "no")))
    models = LOGISTIC.replace("[model]", "[models.new]"), '[models.old]\npredicted = "old"\ngated = false'
    beats = '[thresholds]\naccuracy = ">= old"'
    assert project.one(DATA, *models, beats).evidence.notes == [
        "not among its features, since another model's predictions are there: old"
    ]
    assert project.one(DATA, 'ignore = ["old"]', *models, beats).evidence.notes == []


@pytest.mark.filterwarnings("ignore")
def test_only_what_the_limit_counts_is_kept(project, monkeypatch):
    project.write("data.csv", labelled(1000, range(100)))
    kept, pooled = [], Predictions.pooled

    def measuring(parts):
        kept.append(sum(values.nbytes for part in parts for values in part.outputs.values()))
        return pooled(parts)

    monkeypatch.setattr(Predictions, "pooled", measuring)
    monkeypatch.setattr("pytest_modelval.spec.limits.KEPT_BYTES", 1_000_000)
    monkeypatch.setattr("pytest_modelval.engine.scoring_plan._MOST_EXPLAINED_SCORES", 10_000)
    tables = DATA, TREE, validation(folds=2, aggregate="pooled")
    assert project.value(*tables, ACCURACY) < 0.5
    assert 0 < max(kept) <= 16_000
    loss, auc = project.run(*tables, "[thresholds]\nlog_loss = 99\nauc_macro = 0.4")
    assert (loss.outcome, auc.outcome) == ("passed", "error")
    assert auc.reason.startswith("pooling 2 rounds would hold")
