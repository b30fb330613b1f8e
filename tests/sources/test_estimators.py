import lightgbm
import numpy as np
import pytest
import sklearn
import xgboost
from samples import (
    ACCURACY,
    CANCER,
    DATA,
    DIABETES,
    FINAL,
    IRIS,
    LOGISTIC,
    LOSS,
    MSE,
    TREE,
    X,
    asserting,
    by_hand,
    folds,
    labelled,
    loss_by_hand,
    validation,
)
from sklearn import ensemble, metrics, preprocessing
from sklearn import model_selection as ms
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def test_every_unset_random_state_gets_the_seed(project, frame):
    model = """
        [model]
        estimator = "sklearn.ensemble.BaggingClassifier"
        params = { estimator = { estimator = "sklearn.tree.ExtraTreeClassifier" }, n_estimators = 5 }
    """
    by_seed = ensemble.BaggingClassifier(sklearn.tree.ExtraTreeClassifier(random_state=3), 5, random_state=3)
    assert project.value(DATA, model, validation(seed=3), LOSS) == loss_by_hand(frame, by_seed, cv=folds(seed=3))


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_nested_splitter_is_seeded_only_if_it_shuffles(project, frame, shuffle):
    splitter = f'{{ estimator = "sklearn.model_selection.KFold", params = {{ n_splits = 3, shuffle = {str(shuffle).lower()} }} }}'
    model = f'[model]\nestimator = "sklearn.calibration.CalibratedClassifierCV"\nparams = {{ estimator = {FINAL}, cv = {splitter} }}'
    inner = ms.KFold(3, shuffle=shuffle, random_state=0 if shuffle else None)
    assert project.value(DATA, model, LOSS) == loss_by_hand(
        frame, CalibratedClassifierCV(LogisticRegression(), cv=inner)
    )


def test_params_build_objects_tuples_and_none(project, frame):
    model = """
        [model]
        steps = [
          { estimator = "sklearn.preprocessing.MinMaxScaler", params = { feature_range = [1, 3] } },
          { estimator = "sklearn.feature_selection.SelectKBest", params = { k = 2, score_func = { object = "sklearn.feature_selection.chi2" } } },
          { estimator = "sklearn.ensemble.VotingClassifier", name = "vote", params = { voting = "soft", weights = { none = true }, estimators = [["a", FINAL]] } },
        ]
        params = { vote__a__C = 0.1 }
    """.replace("FINAL", FINAL)
    steps = (
        preprocessing.MinMaxScaler((1, 3)),
        SelectKBest(sklearn.feature_selection.chi2, k=2),
        LogisticRegression(C=0.1),
    )
    assert project.value(DATA, model, LOSS) == loss_by_hand(frame, make_pipeline(*steps))


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), (False, True)])
def test_class_weight_keys_match_the_labels(project, labels):
    project.write("data.csv", rows := labelled(labels=labels))
    weights = "params.class_weight = {{ {} = 1, {} = 10 }}".format(*(str(label).lower() for label in labels))
    expected = LogisticRegression(class_weight=dict(zip(labels, (1, 10), strict=True)))
    assert project.value(DATA, LOGISTIC, weights, LOSS) == loss_by_hand(rows, expected)


def test_steps_with_columns_replace_those_and_pass_the_rest_on(project, mixed):
    model = f"""
        [model]
        steps = [
          {{ estimator = "sklearn.impute.SimpleImputer", columns = ["X1"] }},
          {{ estimator = "sklearn.preprocessing.StandardScaler", columns = ["x1", "x2"] }},
          {{ estimator = "sklearn.feature_extraction.text.TfidfVectorizer", columns = "note" }},
          {{ estimator = "sklearn.preprocessing.OneHotEncoder", columns = ["kind"], params = {{ handle_unknown = "ignore" }} }},
          {FINAL},
        ]
    """
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["x1", "x2"]),
        (TfidfVectorizer(), "note"),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        remainder="passthrough",
    )
    assert project.value(DATA, model, LOSS) == loss_by_hand(
        mixed, make_pipeline(columns, LogisticRegression()), features=[*X, "kind", "note"]
    )


@pytest.mark.needs("imblearn")
def test_samplers_touch_only_training_rows(project):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline as make_sampling_pipeline

    project.write("data.csv", rows := labelled(200, ("no", "no", "no", "yes")))
    model = f'[model]\nsteps = [{{ estimator = "imblearn.over_sampling.SMOTE" }}, {FINAL}]'
    assert project.value(DATA, model, LOSS) == loss_by_hand(
        rows, make_sampling_pipeline(SMOTE(random_state=0), LogisticRegression())
    )


def test_xgboost_takes_text_labels(project):
    project.write("data.csv", rows := labelled(labels=("x", "b", "m")))
    coded = rows.assign(y=rows["y"].map({"b": 0, "m": 1, "x": 2}))
    model = '[model]\nestimator = "xgboost.XGBClassifier"\nparams = { n_estimators = 5, n_jobs = 1 }'
    expected = by_hand(
        coded,
        xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
        scoring=metrics.make_scorer(metrics.recall_score, labels=[2], average="macro"),
    )
    assert project.value(DATA, model, asserting("recall[x] >= 0.1")) == pytest.approx(expected)
    assert "did you mean `n_estimators`?" in project.error(DATA, model.replace("n_estimators", "n_estimator"), ACCURACY)
    assert 'does not use the parameters "trees"' in project.error(DATA, model.replace("n_jobs", "trees"), ACCURACY)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_early_stopping_sets_training_rows_aside(project, library):
    train, test = labelled(400, (0, 1)), labelled(100, (0, 1), seed=1)
    project.write("data.csv", train)
    project.write("test.csv", test)
    kept, aside = ms.train_test_split(train, test_size=0.25, stratify=train["y"], random_state=0)
    if library == "xgboost":
        model = 'estimator = "xgboost.XGBClassifier"\nparams = { early_stopping_rounds = 3, n_jobs = 1 }'
        expected = xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1).fit(
            kept[X], kept["y"], eval_set=[(aside[X], aside["y"])]
        )
    else:
        model = 'estimator = "lightgbm.LGBMClassifier"\nparams = { verbose = -1, n_jobs = 1 }\n'
        model += 'fit_params.callbacks = [{ estimator = "lightgbm.early_stopping", params = { stopping_rounds = 3 } }]'
        expected = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
        expected.fit(kept[X], kept["y"], eval_set=[(aside[X], aside["y"])], callbacks=[lightgbm.early_stopping(3)])
    value = project.value(DATA, 'test = "test.csv"', "[model]\nearly_stopping = 0.25", model, LOSS)
    assert value == pytest.approx(metrics.log_loss(test["y"], expected.predict_proba(test[X])), abs=1e-6)


OWN = """
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

def build(strength=1.0):
    return make_pipeline(StandardScaler(), LogisticRegression(C=strength))

instance = build(0.01)

class Rule:
    "No base class, no get_params, and it reads columns by name."
    def __init__(self, answers=("no", "yes")): self.answers = np.array(answers)
    def fit(self, x, y): self.cut = x["x0"].median()
    def predict(self, x): return self.answers[(x["x0"] > self.cut).to_numpy(int)]

class Coin(Rule):
    def predict(self, x): return np.random.choice(self.answers, len(x))

class Broken(Rule):
    def fit(self, x, y): explode(x)

def explode(x):
    raise KeyError("boom")

class Drawn(Rule):
    def __init__(self): super().__init__(); self.cut = np.random.normal()
    def fit(self, x, y): pass

class Careless(Rule):
    def predict_proba(self, x): return np.full((len(x), 2), np.nan)
"""


def own(name, more=""):
    return f'[model]\nestimator = "own:{name}"\n{more}'


def test_a_users_factory_instance_and_class(project, frame):
    project.write("own.py", OWN)
    expected = loss_by_hand(frame, make_pipeline(preprocessing.StandardScaler(), LogisticRegression(C=0.01)))
    assert project.value(DATA, own("build", "params.strength = 0.01"), LOSS) == expected
    assert project.value(DATA, own("build", "params.logisticregression__C = 0.01"), LOSS) == expected
    assert project.value(DATA, own("instance"), LOSS) == expected
    rule = [
        ((frame["x0"][test] > frame["x0"][train].median()) == (frame["y"][test] == "yes")).mean()
        for train, test in folds().split(frame, frame["y"])
    ]
    assert project.one(DATA, own("Rule"), ACCURACY).rounds == pytest.approx(rule)


@pytest.mark.parametrize("name", ["Coin", "Drawn"])
def test_unseeded_code_gives_one_result_with_any_number_of_workers(project, frame, name):
    project.write("own.py", OWN)
    before = np.random.get_state()[1].copy()
    assert len({tuple(project.one(DATA, own(name), ACCURACY, jobs=jobs).rounds) for jobs in (0, 1, 3)}) == 1
    assert (np.random.get_state()[1] == before).all()


def test_a_fit_that_raises_shows_the_users_frames_and_none_of_ours(project, frame):
    project.write("own.py", OWN)
    assert project.error(DATA, own("Broken"), ACCURACY) == (
        "fold 1 of 10 raised KeyError: 'boom'\n"
        "  own.py:22 in fit\n    def fit(self, x, y): explode(x)\n"
        '  own.py:25 in explode\n    raise KeyError("boom")'
    )


def test_bad_predictions_are_errors(project, frame):
    project.write("own.py", OWN)
    assert project.error(DATA, own("Rule", "params.answers = [0, 1]"), ACCURACY).startswith("Rule gave the label `")
    accuracy, loss = project.run(DATA, own("Careless"), ACCURACY, "log_loss = 9")
    assert (accuracy.outcome, loss.outcome) == ("passed", "error")
    assert loss.reason.startswith("Careless predicted nan for data.csv line")


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ([IRIS, '[model]\nestimator = "sklearn.svm.SVM"', ACCURACY], "`sklearn.svm` has no `SVM`\ndid you mean"),
        ([IRIS, '[model]\nestimator = "nowhere:Model"', ACCURACY], "there is no module `nowhere`"),
        ([IRIS, '[model]\nestimator = "SVC"', ACCURACY], "is not an import path"),
        ([IRIS, '[model]\nestimator = "sklearn.preprocessing.StandardScaler"', ACCURACY], "has no `predict` method"),
        ([IRIS, TREE, "params.max_dept = 1", ACCURACY], "did you mean `max_depth`?"),
        ([IRIS, TREE, "params.max_depth = -1", ACCURACY], "fold 1 of 10 raised InvalidParameterError"),
        ([DIABETES, "positive = 1", '[model]\nestimator = "sklearn.svm.SVR"', MSE], "but this is regression"),
        ([IRIS, TREE, MSE], "mse is a regression metric, but this is classification"),
        ([IRIS, TREE, "[thresholds]\nf1 = 0.5"], "Choose f1_macro, f1_micro, f1_weighted"),
        ([IRIS, TREE, asserting("recall[3] >= 0.5")], "names `3`, which is no class"),
        ([IRIS, TREE, asserting("top_k_accuracy(3) >= 0.5")], "cannot fail with 3 classes"),
        ([IRIS, TREE, "cutoff = 0.3", ACCURACY], "affects only pass_rate"),
        ([IRIS, 'ignore = ["sepal"]', TREE, ACCURACY], "iris has no column `sepal`"),
        ([DIABETES, '[model]\nestimator = "sklearn.linear_model.Ridge"\ncutoff = 0.3', MSE], "is for classification"),
        (
            [
                CANCER,
                'weights = "mean area"',
                '[model]\nestimator = "sklearn.neighbors.KNeighborsClassifier"',
                ACCURACY,
            ],
            "takes no `sample_weight`",
        ),
    ],
)
def test_a_model_that_cannot_be_judged_says_why(project, tables, complaint):
    assert complaint in project.error(*tables)
