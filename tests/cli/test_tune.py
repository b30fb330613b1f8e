"""`modelval tune`, and the parameters that it saves."""

import json

import pytest
from samples import ACCURACY, DATA, IRIS, LOGISTIC, TREE, X, folds, labelled, validation
from sklearn import linear_model
from sklearn import model_selection as ms

from pytest_modelval.cli import main


def test_tune_saves_the_winner_and_never_opens_the_test_file(project, capsys):
    project.write("data.csv", rows := labelled())
    tables = DATA, 'test = "not_there_yet.csv"', LOGISTIC
    project.gate(*tables, 'search = { metric = "log_loss", space.C = [0.001, 0.5, 50] }', ACCURACY)
    assert main(["tune", "g.modelval.toml", "--jobs", "0"]) == 0
    assert capsys.readouterr().out.startswith("3 candidates, 15 fits\n")
    search = ms.GridSearchCV(
        linear_model.LogisticRegression(), {"C": [0.001, 0.5, 50]}, cv=folds(5), scoring="neg_log_loss"
    )
    assert (
        json.loads((project.path / "g.modelval.params.json").read_text())["params"]
        == search.fit(rows[X], rows["y"]).best_params_
    )
    project.write("not_there_yet.csv", test := labelled(seed=1))
    value = project.value(*tables, 'params_from = "g.modelval.params.json"', "[thresholds]\nlog_loss = 9")
    assert value == pytest.approx(-search.score(test[X], test["y"]))


def test_tune_leaves_a_hold_outs_test_rows_alone(project):
    project.write("data.csv", labelled())
    tables = (
        DATA,
        LOGISTIC,
        'search = { metric = "log_loss", space.C = [0.1, 1] }',
        validation(scheme="holdout"),
        ACCURACY,
    )
    (nested,) = project.one(*tables).evidence.search.winners
    main(["tune", "g.modelval.toml", "--jobs", "0", "--output", "p.json"])
    assert json.loads((project.path / "p.json").read_text())["search"]["inner_score"] == pytest.approx(nested.inner)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"format": 1, "params": {"max_depth": -1}}', "InvalidParameterError"),
        ('{"format": 2}', "Upgrade"),
        ("{", "is damaged"),
        ("[]", "no table"),
    ],
)
def test_saved_parameters_are_read_or_refused(project, content, complaint):
    project.write("p.json", content)
    assert complaint in project.error(IRIS, TREE, 'params_from = "p.json"', ACCURACY)
