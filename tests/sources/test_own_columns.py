"""A model's own `features` and `ignore`."""

import joblib
import pytest
from samples import DATA, LOGISTIC, LOSS, X, labelled, loss_by_hand
from sklearn.linear_model import LogisticRegression


def model(name, keys=""):
    return LOGISTIC.replace("[model]", f"[models.{name}]") + f"\n{keys}"


@pytest.mark.parametrize(
    ("shared", "own", "seen"),
    [
        ("", 'features = ["x2", "x0"]', ["x2", "x0"]),
        ("", 'ignore = ["X1"]', ["x0", "x2"]),
        ('ignore = ["x0"]', 'features = ["x0"]', ["x0"]),
        ('ignore = ["x0"]', 'ignore = ["x1"]', ["x0", "x2"]),
        ('ignore = ["x0"]', "ignore = []", X),
        ('features = ["x0", "x1"]', 'ignore = ["x0"]', ["x1"]),
    ],
)
def test_they_replace_the_data_sets_lists_for_that_model_alone(project, frame, shared, own, seen):
    mine, other = project.run(DATA, shared, model("mine", own), model("other"), LOSS)
    assert mine.value == loss_by_hand(frame, LogisticRegression(), features=seen)
    assert mine.evidence.design.features == len(seen)
    assert other.value == project.value(DATA, shared, LOGISTIC, LOSS)


def test_a_column_that_comes_back_is_named(project, frame):
    verdict = project.one(DATA, 'ignore = ["x0"]', LOGISTIC, 'ignore = ["x1"]', LOSS)
    assert verdict.evidence.notes == ["among its features, since its own `ignore` replaces the data set's: x0"]


def test_leaks_are_looked_for_among_the_columns_that_a_model_sees(project):
    project.write("data.csv", labelled().assign(copy=lambda rows: rows["y"] == "yes"))
    assert project.one(DATA, LOGISTIC, f"features = {X}", LOSS)
    reason = project.error(DATA, 'ignore = ["copy"]', LOGISTIC, 'features = ["x0", "copy"]', LOSS)
    assert reason.startswith("the feature `copy` copies the target")


def test_a_column_that_no_model_sees_does_not_hide_a_repeated_test_file(project):
    project.write("data.csv", labelled().assign(batch="first"))
    project.write("test.csv", labelled().assign(batch="second"))
    reason = project.error(DATA, 'test = "test.csv"', LOGISTIC, f"features = {X}", LOSS)
    assert reason.startswith("the test file test.csv repeats the training rows")


def test_mistakes_name_the_models_own_key(project, frame):
    assert "which `model.features` names" in project.error(DATA, LOGISTIC, 'features = ["x9"]', LOSS)
    assert "the target is never a feature" in project.refusal(DATA, LOGISTIC, 'features = ["y"]', LOSS)
    assert (
        project.error(DATA, LOGISTIC, f"ignore = {X}", LOSS) == "data.csv has no columns left to be features of model"
    )


def test_a_saved_model_cannot_be_denied_a_column_that_it_reads(project, frame):
    joblib.dump(LogisticRegression().fit(frame[X], frame["y"]), "m.joblib")
    reason = project.error(DATA, "held_out = true", '[model]\nartifact = "m.joblib"\nignore = ["x1"]', LOSS)
    assert reason.startswith("the saved model reads x1, which the gate does not give it as a feature")


def test_a_new_list_is_not_served_from_the_cache(project, frame):
    values = set()
    for features in (["x0"], ["x1"]):
        project.gate(DATA, LOGISTIC, f"features = {features}", LOSS)
        values.add(project.pytest().entries["g::log_loss"]["value"])
    assert len(values) == 2
