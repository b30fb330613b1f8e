"""Saved models."""

import pickle

import joblib
import pytest
import sklearn
import skops.io
from samples import ACCURACY, DATA, X, by_hand, labelled, validation
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.mark.parametrize("name", ["m.joblib", "m.pkl", "m.skops"])
def test_a_saved_model_is_scored_as_it_is(project, frame, name):
    other = labelled(seed=1)
    model = ensemble.ExtraTreesClassifier(5, random_state=0).fit(other[X], other["y"])
    {"m.joblib": joblib.dump, "m.skops": skops.io.dump}.get(
        name, lambda model, _: project.write(name, pickle.dumps(model))
    )(model, name)
    project.write("data.csv", frame[["x2", "y", "x1", "x0"]].assign(unused="word"))
    saved = f'[model]\nartifact = "{name}"'
    assert project.value(DATA, "held_out = true", saved, ACCURACY) == model.score(frame[X], frame["y"])
    project.write("data.csv", frame)
    assert project.value(DATA, saved, "refit = true", ACCURACY) == pytest.approx(by_hand(frame, model))
    assert "resampling would not validate it" in project.refusal(
        DATA, "held_out = true", saved, validation(scheme="kfold"), ACCURACY
    )


def test_a_saved_model_from_another_version_is_refused(project, frame):
    content = pickle.dumps(LogisticRegression().fit(frame[X], frame["y"]))
    other = "0" + sklearn.__version__[1:]
    project.write("m.pkl", content.replace(sklearn.__version__.encode(), other.encode()))
    tables = DATA, "held_out = true", '[model]\nartifact = "m.pkl"', ACCURACY
    assert project.error(*tables).startswith(
        f"m.pkl was saved with scikit-learn {other}, but this is {sklearn.__version__}"
    )
    project.write("m.pkl", content[:50])
    assert project.error(*tables).startswith("loading m.pkl raised")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_saved_pipeline_predicts_the_same_in_parts_and_may_work_in_place(project, monkeypatch, in_place):
    monkeypatch.setattr("pytest_modelval.sources.prefitted._ROWS_AT_ONCE", 50)
    project.write("data.csv", rows := labelled())
    x = rows[X].to_numpy()
    model = make_pipeline(StandardScaler(copy=not in_place), ensemble.RandomForestClassifier(4, random_state=0)).fit(
        x.copy(), rows["y"]
    )
    joblib.dump(model, "m.joblib")
    results = project.run(
        DATA, "held_out = true", '[model]\nartifact = "m.joblib"', "[thresholds]\naccuracy = 0.5\nlog_loss = 9"
    )
    assert [one.value for one in results] == pytest.approx(
        [model.score(x.copy(), rows["y"]), log_loss(rows["y"], model.predict_proba(x.copy()))]
    )
