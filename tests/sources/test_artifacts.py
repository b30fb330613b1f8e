"""Models that other libraries have saved, or that `load` returns, against those libraries' own predictions."""

import sys
import zipfile
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from samples import ACCURACY, DATA, LOSS, MSE, X, labelled, measured, needing
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

pytestmark = pytest.mark.filterwarnings("ignore")
HELD_OUT = DATA + "\nheld_out = true"
FRAUD = HELD_OUT + '\npositive = "fraud"'
MOVED = ["x2", "y", "x0", "x1"]


def saved(file, keys=""):
    return f'[model]\nartifact = "{file}"\n{keys}'


def with_xgboost(x, y, objective, file="m.json", **more):
    names = {"binary": "binary:logistic", "multiclass": "multi:softprob", "poisson": "count:poisson"}
    classes = {"num_class": 3} if objective.startswith("multi") else {}
    settings = {"objective": names.get(objective, objective), **classes, **more}
    booster = xgboost.train(settings, xgboost.DMatrix(x, y, enable_categorical=True), 5)
    booster.save_model(file)
    return file, lambda rows: booster.predict(xgboost.DMatrix(rows, enable_categorical=True))


def with_ubjson(x, y, objective):
    return with_xgboost(x, y, objective, "m.ubj")


def with_lightgbm(x, y, objective):
    settings = {"objective": objective, "verbose": -1, "num_class": 3 if objective.startswith("multi") else 1}
    booster = lightgbm.train(settings | {"min_data_per_group": 5}, lightgbm.Dataset(x, y), 5)
    booster.save_model("m.txt")
    return "m.txt", booster.predict


def with_catboost(x, y, objective):
    import catboost

    kind = catboost.CatBoostRegressor if objective == "poisson" else catboost.CatBoostClassifier
    loss = {"binary": "Logloss", "multiclass": "MultiClass", "poisson": "Poisson"}[objective]
    categories = list(x.select_dtypes("category")) if isinstance(x, pd.DataFrame) else []
    model = kind(5, loss_function=loss, cat_features=categories, verbose=0, allow_writing_files=False).fit(x, y)
    model.save_model("m.cbm")
    return "m.cbm", getattr(model, "predict_proba", model.predict)


@pytest.fixture(params=[with_xgboost, with_ubjson, with_lightgbm, needing("catboost", with_catboost)])
def train(request, project):
    return request.param


def test_two_classes_by_number_with_the_positive_one_last(project, train):
    old, new = (labelled(200, ("legit", "fraud"), seed) for seed in (0, 1))
    file, predict = train(old[X], (old["y"] == "fraud").astype(int), "binary")
    project.write("data.csv", new[MOVED])
    verdict = project.one(FRAUD, saved(file), LOSS)
    assert verdict.value == pytest.approx(log_loss(new["y"] == "fraud", predict(new[X])), abs=1e-6)
    assert verdict.evidence.notes == [
        "it knows its classes by number: 0 is legit, 1 is fraud. Set `classes` if that is wrong"
    ]
    swapped = project.value(FRAUD, saved(file, 'classes = ["fraud", "legit"]'), LOSS)
    assert swapped == pytest.approx(log_loss(new["y"] == "legit", predict(new[X])), abs=1e-6)


def test_three_classes_some_of_which_the_rows_may_lack(project, train):
    old, new = (labelled(200, (0, 1, 2), seed) for seed in (0, 1))
    file, predict = train(old[X], old["y"], "multiclass")
    some = new[new["y"] > 0]
    expected = pytest.approx(log_loss(some["y"], predict(some[X]), labels=[0, 1, 2]), abs=1e-6)
    project.write("data.csv", some)
    assert project.value(HELD_OUT, saved(file), LOSS) == expected
    project.write("data.csv", some.assign(y=some["y"].map({1: "mid", 2: "high"})))
    assert project.value(HELD_OUT, saved(file, 'classes = ["low", "mid", "high"]'), LOSS) == expected
    assert project.error(HELD_OUT, saved(file), LOSS).startswith(
        "the model knows 3 classes by number, but the rows have 2"
    )


def test_values_come_through_the_link_function(project, train):
    old, new = measured(200), measured(seed=1)
    file, predict = train(old[X].to_numpy(), old["y"], "poisson")
    project.write("data.csv", new)
    expected = mean_squared_error(new["y"], predict(new[X].to_numpy()))
    assert project.value(HELD_OUT, saved(file), MSE) == pytest.approx(expected, rel=1e-6)
    assert "fitted on 3 columns without names, and there are 2" in project.error(
        HELD_OUT, saved(file, 'ignore = ["x1"]'), MSE
    )


def test_categories_keep_their_codes_when_the_rows_lack_some(project, train):
    def with_plan(rows):
        return rows[X].assign(plan=np.where(np.arange(len(rows)) % 5, np.where(rows["y"], "007", "b"), "c"))

    old, new = labelled(300, (0, 1)), labelled(300, (0, 1), 1).query("y == 0").assign(y=[0, 1] * 75)
    kind = pd.CategoricalDtype(["007", "b", "c"])
    file, predict = train(with_plan(old).astype({"plan": kind}), old["y"], "binary")
    rows = with_plan(new.assign(y=0))
    project.write("data.csv", rows.assign(y=new["y"]))
    expected = log_loss(new["y"], predict(rows.astype({"plan": kind})))
    assert project.value(HELD_OUT, saved(file), LOSS) == pytest.approx(expected, abs=1e-6)


def test_labels_that_start_at_one_are_not_taken_for_a_boosters_codes(project):
    rows = labelled(200, (1, 2, 3))
    file, predict = with_xgboost(rows[X], rows["y"] - 1, "multiclass")
    project.write("data.csv", rows)
    assert project.value(HELD_OUT, saved(file), LOSS) == pytest.approx(log_loss(rows["y"], predict(rows[X])), abs=1e-6)


@pytest.mark.parametrize(
    ("objective", "more"),
    [("binary:logitraw", {}), ("binary", {"booster": "gblinear"}), ("binary", {"booster": "dart"})],
)
def test_xgboosts_other_ways_to_score_two_classes(project, frame, objective, more):
    file, predict = with_xgboost(frame[X], frame["y"] == "yes", objective, **more)
    assert project.value(HELD_OUT, saved(file), "[thresholds]\nauc = 0.6") == pytest.approx(
        roc_auc_score(frame["y"], predict(frame[X]))
    )


def test_xgboosts_softmax_gives_probabilities_too(project):
    project.write("data.csv", rows := labelled(200, (0, 1, 2)))
    _, predict = with_xgboost(rows[X], rows["y"], "multiclass")
    with_xgboost(rows[X], rows["y"], "multi:softmax")
    assert project.value(HELD_OUT, saved("m.json"), LOSS) == pytest.approx(
        log_loss(rows["y"], predict(rows[X])), abs=1e-6
    )


def test_a_booster_of_numbers_must_be_told_that_they_are_probabilities(project):
    project.write("data.csv", rows := labelled(200, (0, 1)))
    file, predict = with_xgboost(rows[X], rows["y"], "reg:logistic")
    assert "Set `returns` on the model" in project.error(HELD_OUT, saved(file), ACCURACY)
    value = project.value(HELD_OUT, saved(file, 'returns = "probabilities"'), LOSS)
    assert value == pytest.approx(log_loss(rows["y"], predict(rows[X])), abs=1e-6)


def test_an_xgboost_classifier_that_stopped_early_predicts_with_its_best_rounds(project):
    old, new = labelled(200, (0, 1)), labelled(200, (0, 1), 1)
    model = xgboost.XGBClassifier(early_stopping_rounds=5, learning_rate=1)
    model.fit(old[X], old["y"], eval_set=[(new[X], new["y"])], verbose=False).save_model("m.json")
    project.write("data.csv", new)
    verdict = project.one(HELD_OUT, saved("m.json"), LOSS)
    assert verdict.value == pytest.approx(log_loss(new["y"], model.predict_proba(new[X])), abs=1e-6)
    assert "with its best" in verdict.evidence.notes[0]


@pytest.mark.parametrize("train", [with_xgboost, with_lightgbm])
def test_a_text_model_survives_windows_line_endings_and_a_byte_order_mark(project, frame, train):
    file, _ = train(frame[X], frame["y"] == "yes", "binary")
    expected = project.value(HELD_OUT, saved(file), LOSS)
    content = Path(file).read_bytes()
    project.write("model.bin", b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert project.value(HELD_OUT, saved("model.bin"), LOSS, jobs=1) == expected
    project.write("model.bin", content[: len(content) // 3])
    assert "model.bin" in project.error(HELD_OUT, saved("model.bin"), LOSS, jobs=1)


def test_a_missing_library_is_named_with_its_extra(project, frame, train, monkeypatch):
    file, _ = train(frame[X], (frame["y"] == "yes").astype(int), "binary")
    library = {"m.txt": "lightgbm", "m.cbm": "catboost"}.get(file, "xgboost")
    monkeypatch.setitem(sys.modules, library, None)
    assert project.error(HELD_OUT, saved(file), LOSS).startswith(
        f"loading {file} needs the `{library}` extra\npip install"
    )


@pytest.mark.parametrize(
    ("file", "content", "what"),
    [
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"),
        ("m.joblib", b"", "an empty file"),
        ("m.h5", b"\x89HDF\r\n", "a Keras or HDF5 model"),
        ("m.safetensors", b'\x10\x00\x00\x00\x00\x00\x00\x00{"w":1}', "a safetensors file of weights"),
        ("m.pmml", b'<?xml version="1.0"?>\n<PMML version="4.4">', "a PMML model"),
        ("m.json", b'[\n  { "nodeid": 0 }]', "an XGBoost dump, which cannot be loaded"),
        ("m.json", b'{"weights": [1, 2]}', "JSON that no known library has saved"),
        ("m.rds", b"\x1f\x8b\x08", "an R object"),
        ("m.csv", b"id,p\n1,0.5\n", "a table"),
        ("m/saved_model.pb", b"\x08\x01", "a TensorFlow SavedModel"),
        ("m/notes.txt", b"hello", "a folder with no MLmodel file"),
    ],
)
def test_anything_else_is_named_for_what_it_seems(project, frame, file, content, what):
    project.write(file, content)
    place = file.partition("/")[0]
    problem, advice = project.error(HELD_OUT, saved(place), LOSS).splitlines()
    assert (problem, bool(advice)) == (f"{place} seems to be {what}", True)


def test_a_keras_archive_is_named(project, frame):
    with zipfile.ZipFile("m.keras", "w") as archive:
        archive.writestr("model.weights.h5", "")
    assert project.error(HELD_OUT, saved("m.keras"), LOSS).startswith("m.keras seems to be a Keras model")


def test_a_pickle_is_one_whatever_its_name(project, frame):
    joblib.dump(model := LogisticRegression().fit(frame[X], frame["y"] == "yes"), "m.json")
    assert project.value(HELD_OUT, saved("m.json"), LOSS) == pytest.approx(
        log_loss(frame["y"], model.predict_proba(frame[X]))
    )


REGISTRY = """
import lightgbm, pandas as pd, xgboost
from sklearn.linear_model import LogisticRegression

old = pd.read_csv("old.csv")
x, y = old.drop(columns="y"), old["y"]

def linear(strength=1.0): return LogisticRegression(C=strength).fit(x, y)
def boosted(): return xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(x, y == "yes"), 3)
def light(): return lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, y == "yes"), 3)
def cat():
    import catboost
    return catboost.train(catboost.Pool(x, y), dict(loss_function="Logloss", iterations=3, verbose=0, allow_writing_files=False))
def path(): return "model.joblib"
ready = linear()
"""


@pytest.fixture
def registry(project):
    project.write("old.csv", labelled(seed=1))
    project.write("data.csv", labelled()[MOVED])
    project.write("registry.py", REGISTRY)
    exec(REGISTRY, names := {})
    return names


@pytest.mark.needs("catboost")
def test_load_may_return_a_plain_catboost_model(project, registry):
    rows = labelled()
    expected = log_loss(rows["y"], registry["cat"]().predict(rows[X], prediction_type="Probability"))
    assert project.value(HELD_OUT, '[model]\nload = "registry:cat"', LOSS) == pytest.approx(expected)


def test_load_is_called_with_params_and_its_model_is_scored_as_it_is(project, registry):
    rows = labelled()
    expected = {
        'linear"\nparams = { strength = 0.01 } #': registry["linear"](0.01).predict_proba(rows[X]),
        "ready": registry["ready"].predict_proba(rows[X]),
        "boosted": registry["boosted"]().inplace_predict(rows[X]),
        "light": registry["light"]().predict(rows[X]),
    }
    for name, chances in expected.items():
        value = project.value(HELD_OUT, f'[model]\nload = "registry:{name}"', LOSS)
        assert value == pytest.approx(log_loss(rows["y"], chances), abs=1e-6)


def test_load_with_refit_judges_the_recipe(project, registry):
    refitted = project.value(DATA, '[model]\nload = "registry:linear"\nrefit = true', LOSS)
    assert refitted == project.value(DATA, '[model]\nestimator = "sklearn.linear_model.LogisticRegression"', LOSS)


def test_mistakes_with_load(project, registry):
    assert "a fitted model may have been trained on these rows" in project.refusal(
        DATA, '[model]\nload = "registry:linear"', LOSS
    )
    assert project.error(HELD_OUT, '[model]\nload = "registry:path"', LOSS).startswith(
        "registry:path gave a str, which has no `predict`"
    )
    for keys, problem in (
        ('classes = ["no", "yes"]', "knows its own labels"),
        ('returns = "labels"', "methods tell what they give"),
    ):
        assert problem in project.error(HELD_OUT, f'[model]\nload = "registry:linear"\n{keys}', LOSS)
