"""`agreement` and `max_difference`."""

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import DATA, LINEAR, LOGISTIC, X, folds, labelled, measured, validation
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

BOTH = '[thresholds]\n"agreement(old)" = 1\n"max_difference(old)" = 1e-5'
UNLABELLED = '[dataset]\npath = "data.csv"\nheld_out = true'


def pair(model, old='features = ["x0"]'):
    return model.replace("[model]", "[models.new]"), model.replace("[model]", "[models.old]"), old, "gated = false"


def named(**keys):
    return f"[models.new]\n{keys['new']}\n[models.old]\n{keys['old']}\ngated = false"


@pytest.mark.parametrize("jobs", [0, 2])
def test_they_are_scored_once_on_the_pooled_rows(project, frame, jobs):
    new, old = (
        cross_val_predict(LogisticRegression(), frame[x], frame["y"], cv=folds(), method="predict_proba")
        for x in (X, ["x0"])
    )
    same, close = project.run(DATA, *pair(LOGISTIC), BOTH, jobs=jobs)
    assert same.rounds == [pytest.approx((new.argmax(1) == old.argmax(1)).mean())]
    assert close.rounds == [pytest.approx(np.abs(new - old).max())]


def test_rows_are_matched_when_one_model_is_solved_at_once_and_one_round_by_round(project):
    project.write("data.csv", rows := measured(30).assign(site=np.arange(30) % 7, p=np.arange(30.0)))
    new = cross_val_predict(LinearRegression(), rows[X], rows["y"], cv=LeaveOneOut())
    tables = named(new=LINEAR.partition("\n")[2], old='predicted = "p"')
    value = project.value(
        DATA, f"features = {X}", tables, validation(scheme="loocv"), '[thresholds]\n"max_difference(old)" = 1'
    )
    assert value == pytest.approx(np.abs(new - rows["p"]).max())
    grouped = project.one(
        DATA,
        f'features = {X}\ngroups = "site"',
        tables,
        validation(scheme="loocv"),
        '[thresholds]\n"max_difference(old)" = 1',
    )
    new = cross_val_predict(LinearRegression(), rows[X], rows["y"], groups=rows["site"], cv=LeaveOneGroupOut())
    assert grouped.value == pytest.approx(np.abs(new - rows["p"]).max())


def test_a_failure_lists_the_rows_that_differ_most(project):
    project.write("data.csv", pd.DataFrame({"a": [0.9, 0.4, 0.2, 0.7, 0.6], "b": [0.9, 0.6, 0.9, 0.7, 0.61]}))
    tables = named(new='probabilities = { fraud = "a" }', old='probabilities = { fraud = "b" }')
    same, close = project.run(UNLABELLED, 'positive = "fraud"', tables, BOTH)
    assert (
        same.message
        == """\
agreement(old) 0.600 is below 1.000 by 0.400

  g.modelval.toml:11   "agreement(old)" = 1
  given predictions `a`, all rows scored once, seed 0, 5 rows

  widest of 2 that differ       here    old  probability gap
  data.csv line 4          not fraud  fraud            0.700
  data.csv line 3          not fraud  fraud            0.200"""
    )
    assert close.exhibit.headings == ["differs most", "class", "here", "old", "by"]
    assert close.exhibit.rows == [
        ["data.csv line 4", "fraud", "0.200", "0.900", "0.700"],
        ["data.csv line 3", "fraud", "0.400", "0.600", "0.200"],
        ["data.csv line 6", "fraud", "0.600", "0.610", "0.0100"],
    ]


def test_with_no_target_the_classes_are_the_models_own(project):
    rows = labelled(labels=("legit", "fraud"))
    new = LogisticRegression().fit(rows[X], rows["y"] == "fraud")
    old = LogisticRegression(C=0.01).fit(rows[X], rows["y"])
    joblib.dump(new, "new.joblib")
    joblib.dump(old, "old.joblib")
    project.write("data.csv", rows[X])
    same, close = project.run(
        UNLABELLED, 'positive = "fraud"', named(new='artifact = "new.joblib"', old='artifact = "old.joblib"'), BOTH
    )
    assert same.value == (new.predict(rows[X]) == (old.predict(rows[X]) == "fraud")).mean()
    assert close.value == pytest.approx(
        np.abs(new.predict_proba(rows[X])[:, 1] - old.predict_proba(rows[X])[:, 0]).max()
    )


@pytest.mark.parametrize("target", ["", 'target = "y"'])
def test_two_answers_that_are_no_class_agree_only_if_they_are_the_same(project, target):
    project.write("data.csv", pd.DataFrame({"y": list("abab"), "x": 1, "p": ["a", "b", "unsure", "unsure"]}))
    project.write("serve.py", "def predict(frame): return ['a', 'a', 'unsure', 'other']")
    tables = named(new='function = "serve:predict"', old='predicted = "p"')
    assert project.value(UNLABELLED, target, tables, '[thresholds]\n"agreement(old)" = 1') == 0.5


def test_values_need_no_target(project):
    project.write("data.csv", pd.DataFrame({"x": [1.0, 2.0, 3.0]}))
    project.write("serve.py", "def new(frame): return frame['x'] ** 2\ndef old(frame): return frame['x']")
    tables = named(new='function = "serve:new"', old='function = "serve:old"')
    assert project.value(UNLABELLED, tables, '[thresholds]\n"max_difference(old)" = 1') == 6
    assert project.run(UNLABELLED, tables, '[thresholds]\n"max_difference(old)" = 1\nmae = 1')[1].reason.startswith(
        "no target is named"
    )


def test_slices_weights_and_confidence(project):
    rows = pd.DataFrame(
        {"a": ["x"] * 100, "b": ["x"] * 90 + ["z"] * 10, "site": ["n"] * 50 + ["s"] * 50, "w": [1] * 95 + [3] * 5}
    )
    project.write("data.csv", rows)
    tables = named(new='predicted = "a"', old='predicted = "b"')
    sliced, sure = project.run(
        UNLABELLED,
        tables,
        '[thresholds]\ns = "agreement(old) >= 0.9 by site"\nc = "agreement(old) >= 0.8 with 95% confidence"',
    )
    assert [part.value for part in sliced.parts] == [1, 0.8]
    assert sliced.exhibit.rows[0] == ["data.csv line 92", "x", "z"]
    assert sure.interval[0] == pytest.approx(0.83628, abs=1e-5)  # Clopper and Pearson's, for 90 of 100
    assert project.value(UNLABELLED, 'weights = "w"', tables, '[thresholds]\n"agreement(old)" = 1') == pytest.approx(
        90 / 110
    )


def test_a_new_comparison_is_served_from_stored_predictions(project, frame):
    project.gate(DATA, *pair(LOGISTIC), '[thresholds]\naccuracy = ">= old - 0.5"')
    project.pytest()
    expected = [one.value for one in project.run(DATA, *pair(LOGISTIC), BOTH)]
    entries = project.pytest("--modelval-html=r.html").entries.values()
    assert [(entry["value"], entry["cached"]) for entry in entries] == [
        (pytest.approx(value), True) for value in expected
    ]
    assert "differs most" in (project.path / "r.html").read_text()


def test_what_cannot_be_compared_is_not_judged(project, frame):
    broken = project.run(DATA, *pair(LOGISTIC, "params = { C = -1 }"), BOTH)
    assert all(one.reason.startswith("old has no predictions: fold 1 of 10 raised") for one in broken)
    gated = project.run(DATA, *pair(LOGISTIC)[:-1], BOTH)["old::agreement(old)"]
    assert gated.reason.startswith("old is compared with itself")
    margins = project.run(DATA, named(new=LOGISTIC.partition("\n")[2], old='estimator = "sklearn.svm.LinearSVC"'), BOTH)
    assert (margins[0].outcome != "error", margins[1].headline) == (True, "for old, LinearSVC gives no probabilities")


@pytest.mark.parametrize(
    ("assertion", "problem"),
    [
        ("agreement >= 1", "expected the name of another model"),
        ("agreement(olf) >= 1", "`olf` is no model or perturbation of this file"),
        ("agreement(baseline) >= 1", "name it in a [models.NAME] table"),
        ("min(agreement(old)) >= 1", "is scored once on the pooled rows"),
        ("max_difference(old) <= 1 with 95% confidence", "has no interval"),
    ],
)
def test_mistakes_in_the_assertion(project, assertion, problem):
    assert problem in project.refusal(DATA, *pair(LOGISTIC), f'[thresholds]\nit = "{assertion}"')
