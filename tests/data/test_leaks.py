import re

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import ACCURACY, DATA, LINEAR, LOGISTIC, MSE, TREE, labelled, measured
from sklearn.linear_model import LogisticRegression

from pytest_modelval.data.held_out import _is_beyond_chance

LABELLED, MEASURED = labelled(2000, ("a", "b", "c")), measured(2000)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("frame", "leak", "problem"),
    [
        (LABELLED, LABELLED["y"].map({"a": 7, "b": -1, "c": 2.5}), "copies the target"),
        (LABELLED, LABELLED["y"].str.upper() + "!", "copies the target"),
        (LABELLED, LABELLED["y"].map({"a": 1, "b": 2}), "copies the target"),
        (MEASURED, MEASURED["y"] * -1000 + 3, "copies the target"),
        (MEASURED, (MEASURED["y"] * 33.33).round(2), "copies the target"),
        (MEASURED, np.log(MEASURED["y"] + 20), "copies the target"),
        (LABELLED, np.arange(2000) + 1947, "numbers the rows"),
        (LABELLED, RNG.permutation(2000), "numbers the rows"),
        (MEASURED, np.sort(RNG.choice(5000, 2000, replace=False)), "numbers the rows"),
    ],
)
def test_a_feature_that_gives_the_answer_away_is_refused(project, frame, leak, problem):
    project.write("data.csv", frame.assign(extra=leak))
    tables = (LOGISTIC, 'preprocess = "auto"', ACCURACY) if frame is LABELLED else (LINEAR, MSE)
    assert project.error(DATA, *tables) == (
        f"the feature `extra` {problem}\nThe model would score well for the wrong reason. Take it out of the "
        'features or, if it is a true input, add trusted = ["extra"] to [dataset].'
    )
    assert project.one(DATA, 'ignore = ["extra"]', *tables).outcome == "passed"
    assert project.one(DATA, 'trusted = ["Extra"]', *tables).outcome == "passed"
    listed = project.one(DATA, 'features = ["x0", "extra"]', *tables)
    assert listed.outcome == ("passed" if problem == "numbers the rows" else "error")


def test_a_saved_model_that_reads_a_copy_of_the_target_is_refused(project):
    project.write("data.csv", rows := labelled().assign(outcome=lambda rows: 5 * (rows["y"] == "yes")))
    tables = "held_out = true", '[model]\nartifact = "m.joblib"', ACCURACY
    joblib.dump(LogisticRegression().fit(rows[["x0"]], rows["y"]), "m.joblib")
    assert project.one(DATA, *tables).outcome == "passed"
    joblib.dump(LogisticRegression().fit(rows[["x0", "outcome"]], rows["y"]), "m.joblib")
    assert project.error(DATA, *tables).startswith("the feature `outcome` copies the target")
    assert project.value(DATA, 'trusted = ["outcome"]', *tables) == 1


def test_a_saved_index_is_refused(project):
    project.write("data.csv", labelled().sample(90, random_state=0).to_csv())
    assert project.error(DATA, LOGISTIC, ACCURACY).startswith("the feature `Unnamed: 0` numbers the rows")


def test_strong_honest_features_raise_no_alarm(project):
    nearly = LABELLED["y"].map({"a": 0, "b": 1, "c": 2}).where(np.arange(2000) != 1, 9)
    project.write(
        "data.csv",
        LABELLED.assign(nearly=nearly, hour=np.arange(2000) % 24, price=RNG.choice(10**7, 2000, replace=False)),
    )
    assert project.one(DATA, TREE, ACCURACY).outcome == "passed"
    walk = RNG.normal(1, 3, 2000).cumsum()
    project.write("data.csv", pd.DataFrame({"previous": walk[:-1], "y": walk[1:]}))
    assert project.one(DATA, LINEAR, MSE).outcome == "passed"


@pytest.mark.parametrize(
    "rows",
    [
        LABELLED,
        LABELLED.sample(frac=1, random_state=0),
        LABELLED[:300],
        pd.concat([LABELLED, labelled(3000, ("a", "b", "c"), 1)]),
    ],
)
def test_a_test_file_that_repeats_training_is_refused(project, rows):
    project.write("data.csv", LABELLED)
    project.write("test.csv", rows)
    assert project.error(DATA, 'test = "test.csv"', TREE, ACCURACY).startswith(
        "the test file test.csv repeats the training rows"
    )


def test_a_few_repeats_beyond_chance_are_refused_unless_a_threshold_bounds_them(project):
    project.write("data.csv", train := labelled(200))
    project.write("test.csv", pd.concat([labelled(90, seed=1), train[:10]]))
    tables = DATA, 'test = "test.csv"', TREE, ACCURACY
    assert project.error(*tables) == (
        "the test file test.csv repeats the training rows\n10 of 100 test rows also occur in training, first test.csv "
        "line 92, where 0% of the training rows repeat each other. Give rows that the model has not seen, or say how "
        'many may repeat with a threshold such as overlap = "<= 0.1".'
    )
    assert [verdict.outcome for verdict in project.run(*tables, "overlap = 0.05")] == ["passed", "failed"]
    for no_bound in ("{ assert = 0.05, xfail = 'known' }", "{ assert = 0.05, skip = 'later' }", "'>= 0.05'"):
        assert project.run(*tables, f"overlap = {no_bound}")["accuracy"].outcome == "error"


def test_random_splits_of_coarse_data_are_seldom_refused():
    def is_refused(values, seed):
        keys = np.random.default_rng(seed).integers(values, size=400)
        copies = np.bincount(keys[:300], minlength=values)
        return _is_beyond_chance(copies[keys[300:]] > 0, copies[keys[:300]] > 1)

    assert (
        np.mean([is_refused(values, seed) for values in (30, 300, 1000, 5000, 50_000) for seed in range(200)]) < 0.005
    )


def test_a_test_file_among_the_training_files_is_refused(project):
    project.write("rows/train.csv", labelled(2000))
    project.write("rows/test.csv", labelled(20, seed=1))
    data = '[dataset]\npath = "rows"\ntest = "rows/test.csv"\ntarget = "y"'
    for verdict in project.run(data, TREE, ACCURACY, "overlap = 0.99"):
        assert verdict.headline == "the test file rows/test.csv is among the training files"


@pytest.mark.parametrize(("start", "outcome"), [(-100, "error"), (70.5, "error"), (80, "passed")])
def test_a_test_file_must_come_after_the_training_rows(project, start, outcome):
    project.write("data.csv", measured().assign(t=np.arange(80)))
    project.write("test.csv", measured(seed=1).assign(t=np.arange(80) + start))
    verdict = project.one(DATA, 'test = "test.csv"\ntime = "t"', LINEAR, MSE)
    assert verdict.outcome == outcome
    assert outcome == "passed" or verdict.headline == "the test row at test.csv line 2 is earlier than data.csv line 81"


def test_rows_that_repeat_by_nature_are_measured_not_refused(project):
    coarse = [frame.assign(x0=frame["x0"].round(), x1=0, x2=0) for frame in (labelled(400), labelled(100, seed=1))]
    project.write("data.csv", coarse[0])
    project.write("test.csv", coarse[1].assign(x1=[5] * 10 + [0] * 90))
    expected = coarse[1]["x0"][10:].isin(coarse[0]["x0"]).sum() / 100
    assert project.value(DATA, 'test = "test.csv"', TREE, "[thresholds]\noverlap = 0.1") == expected


@pytest.mark.parametrize(
    ("labels", "start"),
    [
        (("n", "y"), "the test file has labels that training lacks: `n`, `y`"),
        (("no.", "yes."), "test.csv line 2: `yes.` and `yes` in `y` differ only in how they are typed"),
    ],
)
def test_test_labels_that_training_lacks_are_refused(project, labels, start):
    project.write("data.csv", labelled())
    project.write("test.csv", labelled(20, labels, seed=1))
    assert project.error(DATA, 'test = "test.csv"', TREE, ACCURACY).startswith(start)


FITTED = """
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from lightgbm import LGBMClassifier

rows = pd.read_csv("data.csv")
tree = DecisionTreeClassifier(random_state=0).fit(rows.drop(columns="y").to_numpy(), rows["y"])
frozen = FrozenEstimator(tree)
nested = CalibratedClassifierCV(frozen)

class Wrapper:
    def __init__(self): self.inner = tree
    def fit(self, x, y): pass
    def predict(self, x): return self.inner.predict(x)

wrapped = Wrapper()
half_fitted = make_pipeline(StandardScaler().fit(rows.drop(columns="y")), DecisionTreeClassifier())
booster = LGBMClassifier(n_estimators=2, verbose=-1).fit(rows.drop(columns="y"), rows["y"])

def registry(): return tree

class Mode:
    def fit(self, x, y): self.mode_, self.rows_ = y[0], len(y); return self
    def predict(self, x): return [self.mode_] * len(x)

mode = Mode().fit(None, ["no"])
"""


def test_a_fitted_model_is_truly_refitted_or_refused(project):
    project.write("data.csv", labelled())
    project.write("fitted.py", FITTED)
    refitted = project.value(DATA, '[model]\nestimator = "fitted:tree"\nrefit = true', ACCURACY)
    assert refitted == project.value(DATA, TREE, ACCURACY) < 0.9
    for name in ("frozen", "nested", "wrapped", "Wrapper"):
        assert "would not be refitted" in project.error(DATA, f'[model]\nestimator = "fitted:{name}"', ACCURACY)


@pytest.mark.parametrize("name", ["tree", "registry", "half_fitted", "booster", "mode"])
def test_a_fitted_model_is_not_refitted_unasked(project, name):
    project.write("data.csv", labelled())
    project.write("fitted.py", FITTED)
    tables = DATA, "held_out = true", f'[model]\nestimator = "fitted:{name}"'
    headline, advice = project.error(*tables, ACCURACY).splitlines()
    assert re.fullmatch(rf"fitted:{name} gives an already fitted \w+, which would be fitted afresh", headline)
    assert advice == (
        "The gate would then judge its recipe, and not this model. If that is meant, set refit = true on the model. "
        "To judge it as it is, name it as `load`, or save it and name it as `artifact`."
    )
    assert project.one(*tables, "refit = true", ACCURACY).outcome == "passed"


CALIBRATED = '[model]\nestimator = "sklearn.calibration.CalibratedClassifierCV"\n'
STEPS = '[model]\nsteps = [{ estimator = "sklearn.tree.DecisionTreeClassifier", name = "last" }]\n'


@pytest.mark.parametrize(
    "model",
    [
        CALIBRATED + 'params.estimator.object = "fitted:frozen"',
        CALIBRATED + 'search.space.estimator = [{ estimator = "sklearn.svm.SVC" }, { object = "fitted:frozen" }]',
        STEPS + 'params.last.object = "fitted:frozen"',
        '[model]\nestimator = "fitted:half_fitted"\nrefit = true\nparams.decisiontreeclassifier.object = "fitted:frozen"',
        '[model]\nsteps = [{ estimator = "sklearn.preprocessing.FunctionTransformer", params.func.object = "fitted:tree.predict_proba" }, { estimator = "sklearn.svm.SVC" }]',
        '[model]\nestimator = "lightgbm.LGBMClassifier"\nfit_params.init_model.object = "fitted:booster"',
    ],
)
def test_a_frozen_model_is_refused_however_it_arrives(project, model):
    project.write("data.csv", labelled())
    project.write("fitted.py", FITTED)
    assert "would not be refitted" in project.error(DATA, model, ACCURACY)
