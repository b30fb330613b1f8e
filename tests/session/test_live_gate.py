"""`run()` on a dict, with live frames, models and functions."""

import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xgboost
from samples import LOGISTIC, X, labelled, loss_by_hand
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from pytest_modelval import GateError, run
from pytest_modelval.session.live_gate import LiveGate

ROWS, LATER = labelled(), labelled(60, seed=1)
FRAME = {"frame": ROWS, "target": "y"}
LOSS = {"log_loss": 9}


def value(dataset=FRAME, thresholds=LOSS, jobs=None, **tables):
    (verdict,) = run({"dataset": dataset, "thresholds": thresholds, **tables}, jobs=jobs)
    assert verdict.outcome != "error", verdict.message
    return verdict.value


def refusal(**tables):
    with pytest.raises(GateError) as raised:
        run({"dataset": FRAME, "model": {"estimator": LogisticRegression()}, "thresholds": LOSS} | tables)
    return str(raised.value)


@pytest.mark.parametrize(
    "dataset",
    [
        FRAME,
        {"frame": pa.Table.from_pandas(ROWS), "target": "y"},
        {"frame": (ROWS[X], ROWS["y"])},
        {"frame": (ROWS[X].to_numpy(), ROWS["y"].tolist())},
    ],
    ids=["pandas", "to_pandas", "frame and series", "array and list"],
)
def test_any_frame_and_an_unfitted_model_are_left_as_they_were(dataset):
    model, before = make_pipeline(StandardScaler(copy=False), LogisticRegression()), ROWS.copy()
    assert value(dataset, model={"estimator": model}) == loss_by_hand(ROWS, model)
    assert ROWS.equals(before)
    assert (hasattr(model[-1], "coef_"), model[-1].random_state) == (False, None)


def test_a_fitted_model_is_scored_as_it_is_on_rows_that_it_has_not_seen():
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(ROWS[X], ROWS["y"])
    expected = pytest.approx(log_loss(LATER["y"], model.predict_proba(LATER[X])))
    assert value({"frame": LATER, "target": "y", "held_out": True}, model={"estimator": model}) == expected
    assert value(FRAME | {"test": LATER}, model={"estimator": model}) == expected
    assert (
        value(
            {"frame": (ROWS[X], ROWS["y"]), "test": (LATER[X], LATER["y"])}, model={"estimator": model, "refit": True}
        )
        == expected
    )
    assert value(model={"estimator": model, "refit": True}) == loss_by_hand(ROWS, model)
    assert (
        refusal(model={"estimator": model})
        == """\
error: a fitted model may have been trained on these rows
  model.estimator = <Pipeline>
        ^^^^^^^^^
help: give `dataset.test`, or set `dataset.held_out = true` if it saw none of them, or set `refit = true`"""
    )


def test_a_booster_a_closure_and_a_metric_may_be_live():
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(ROWS[X], ROWS["y"] == "yes"), 3)
    lock, batches = threading.Lock(), []

    def served(frame):
        with lock:
            batches.append(len(frame))
        return booster.inplace_predict(frame)

    gate = {
        "dataset": {"frame": LATER, "target": "y", "positive": "yes", "held_out": True},
        "models": {
            "served": {"function": served, "returns": "probabilities", "batch_size": 50},
            "own": {"estimator": booster, "gated": False},
        },
        "metrics": {
            "mean_chance": {
                "function": lambda truth, chance: chance.mean(),
                "better": "higher",
                "needs": "probabilities",
            }
        },
        "thresholds": {"max_difference(own)": 1e-6, "mean_chance": 0.1},
    }
    results = run(gate)
    assert results, results
    assert (batches, results[1].value) == ([50, 10], pytest.approx(booster.inplace_predict(LATER[X]).mean()))
    with pytest.raises(GateError, match="<served> cannot be handed to workers"):
        run(gate, jobs=1)


@pytest.mark.parametrize("jobs", [None, 2])
def test_parameters_steps_searches_and_splitters_take_python_values(jobs):
    scaling = [("scaled", MinMaxScaler((0, 9)), ["x0"])]
    steps = [
        {
            "estimator": "sklearn.compose.ColumnTransformer",
            "params": {"transformers": scaling, "remainder": StandardScaler()},
        },
        {"estimator": KNeighborsClassifier, "name": "k", "params": {"n_jobs": None, "p": np.int64(1)}},
    ]
    search = {"space": {"k__n_neighbors": np.arange(5, 30, 10)}, "metric": "log_loss"}
    splitter = KFold(3, shuffle=True)
    got = value(
        model={"steps": steps, "search": search}, validation={"scheme": "custom", "splitter": splitter}, jobs=jobs
    )
    pipeline = make_pipeline(
        make_column_transformer((MinMaxScaler((0, 9)), ["x0"]), remainder=StandardScaler()), KNeighborsClassifier(p=1)
    )
    inner = StratifiedKFold(5, shuffle=True, random_state=0)
    tuned = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": [5, 15, 25]}, scoring="neg_log_loss", cv=inner)
    assert got == loss_by_hand(ROWS, tuned, cv=KFold(3, shuffle=True, random_state=0))
    assert splitter.random_state is None


def test_a_live_function_meets_its_module_as_the_test_has_left_it(project, pytester, monkeypatch):
    project.write("settings_of_mine.py", "ANSWER = 'no'")
    pytester.syspathinsert()
    monkeypatch.setattr("settings_of_mine.ANSWER", "yes")
    model = {"function": lambda frame: [__import__("settings_of_mine").ANSWER] * len(frame)}
    assert value(FRAME | {"held_out": True, "positive": "yes"}, {"recall": 0.5}, model=model) == 1


def test_only_a_large_gate_of_library_objects_goes_to_workers():
    class Mine(LogisticRegression):
        pass

    def goes(rows, model):
        gate = LiveGate({"dataset": {"frame": rows, "target": "y"}, "model": {"estimator": model}, "thresholds": LOSS})
        return gate.is_worth_workers(gate.specs({}))

    large = labelled(20_000)
    assert [goes(large, LogisticRegression()), goes(ROWS, LogisticRegression()), goes(large, Mine())] == [
        True,
        False,
        False,
    ]


def test_a_dict_may_extend_a_file_and_name_files(project):
    project.write("data.csv", ROWS)
    project.write("shared.toml", f"{LOGISTIC}\n[validation]\nfolds = 3")
    tables = {"extends": "shared.toml", "thresholds": LOSS}
    from_file, from_frame = (
        run(tables | {"dataset": {"target": "y", **rows}}, jobs=0)[0]
        for rows in ({"path": Path("data.csv")}, {"frame": ROWS})
    )
    assert from_file.rounds == from_frame.rounds
    assert len(from_file.rounds) == 3


def test_mistakes_point_at_their_keys():
    assert (
        refusal(validation={"fold": 3}, thresholds={"it": "acuracy >= 0.5"})
        == """\
error: unknown key `fold`
  validation.fold = 3
             ^^^^
help: did you mean `folds`?

error: unknown metric `acuracy`
  thresholds.it = 'acuracy >= 0.5'
                   ^^^^^^^
help: did you mean `accuracy`?"""
    )
    assert refusal(thresholds={"auc": ">= baseline"}).startswith(
        "error: a dict has no baseline file and no git history"
    )
    assert "both name the data" in refusal(dataset=FRAME | {"builtin": "iris"})
    with pytest.raises(GateError, match="`against` needs a gate file"):
        run({}, against="main")


def test_results_show_as_a_table_in_which_text_stays_text():
    rows = ROWS.assign(y=ROWS["y"].replace("yes", "<b>"))
    results = run(
        {
            "dataset": {"frame": rows, "target": "y"},
            "model": {"estimator": LogisticRegression()},
            "thresholds": {"a<b": "accuracy >= 0.99", "auc": 0.6},
        }
    )
    page = results._repr_html_()
    assert '<td style="text-align: left">❌ failed</td><td style="text-align: left">a&lt;b</td><td>0.' in page
    assert (page.count("<tr>"), page.count("<details"), "<b>" in page) == (3, 1, False)
    assert "  thresholds.a<b = 'accuracy >= 0.99'\n" in repr(results)
    assert "<frame> rows " in repr(results)
