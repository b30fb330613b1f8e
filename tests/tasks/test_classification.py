"""The positive class, cutoffs, margins and absent classes."""

import pytest
from samples import DATA, LOGISTIC, LOSS, X, by_hand, folds, labelled, validation
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC


def test_the_positive_class_is_never_guessed(project):
    project.write("data.csv", rows := labelled(labels=(1, 2)))
    f1, auc = project.run(DATA, LOGISTIC, "[thresholds]\nf1 = 0.1\nauc = 0.5")
    assert f1.reason == "f1 needs to know which class is positive\nSet `positive` in [dataset] to one of 1, 2."
    assert auc.value == pytest.approx(by_hand(rows, scoring="roc_auc"))
    value = project.value(DATA, "positive = 1", LOGISTIC, "[thresholds]\naverage_precision = 0.1")
    assert value == pytest.approx(by_hand(rows.assign(y=rows["y"] == 1), scoring="average_precision"))


def test_a_cutoff_applies_to_the_positive_class(project, frame):
    predicted = (
        ms.cross_val_predict(LogisticRegression(), frame[X], frame["y"], cv=folds(), method="predict_proba")[:, 0] > 0.2
    )
    value = project.value(
        DATA, 'positive = "no"', LOGISTIC, "cutoff = 0.2", validation(aggregate="pooled"), "[thresholds]\nfp = 1"
    )
    assert value == (predicted & (frame["y"] == "yes")).sum()


def test_a_margin_ranks_but_is_no_probability(project, frame):
    auc, loss = project.run(
        DATA, '[model]\nestimator = "sklearn.svm.LinearSVC"', "[thresholds]\nauc = 0.5\nlog_loss = 1"
    )
    assert auc.value == pytest.approx(by_hand(frame, LinearSVC(), scoring="roc_auc"))
    assert (loss.outcome, loss.headline) == ("error", "LinearSVC gives no probabilities")


def test_a_class_missing_from_a_fold_gets_probability_zero(project):
    rows = labelled(40, ("b", "c")).assign(y=lambda rows: ["a", *rows["y"][1:]])
    project.write("data.csv", rows)
    with pytest.warns(RuntimeWarning):
        expected = ms.cross_val_predict(
            LogisticRegression(), rows[X], rows["y"], cv=ms.LeaveOneOut(), method="predict_proba"
        )
    assert project.value(DATA, LOGISTIC, validation(scheme="loocv"), LOSS) == pytest.approx(
        metrics.log_loss(rows["y"], expected)
    )
