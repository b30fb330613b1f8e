import numpy as np
import pandas as pd
import pytest
from samples import (
    ACCURACY,
    CANCER,
    DATA,
    DIABETES,
    IRIS,
    LINEAR,
    LOGISTIC,
    MSE,
    TREE,
    X,
    asserting,
    by_hand,
    folds,
    labelled,
    measured,
    validation,
)
from sklearn import model_selection as ms
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

NEAREST = '[model]\nestimator = "sklearn.neighbors.KNeighborsClassifier"\nparams = { n_neighbors = 1 }'
SHUFFLED = {"shuffle": True, "random_state": 0}
SPY = """
import json
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

class Spy(RegressorMixin, BaseEstimator):
    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, x, y):
        self.trained_ = x["row"].tolist()

    def predict(self, x):
        with open("splits.jsonl", "a") as log:
            print(json.dumps([self.trained_, x["row"].tolist()]), file=log)
        return np.zeros(len(x))
"""


def splits_seen(project, frame, *tables):
    """Every fit's training rows and scored rows, as frames."""
    project.write("spy.py", SPY)
    project.write("data.csv", frame.assign(row=np.arange(len(frame))))
    project.value(DATA, 'features = ["row"]', tables[0], '[model]\nestimator = "spy:Spy"', *tables[1:], MSE)
    return [
        (frame.iloc[train], frame.iloc[test]) for train, test in pd.read_json("splits.jsonl", lines=True).to_numpy()
    ]


@pytest.mark.parametrize(
    ("keys", "splitter"),
    [
        ({}, folds()),
        ({"seed": 7, "folds": 4}, folds(4, seed=7)),
        ({"shuffle": False}, ms.StratifiedKFold(10)),
        ({"stratify": False}, ms.KFold(10, **SHUFFLED)),
        ({"folds": 3, "repeats": 4}, ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=4, random_state=0)),
        ({"scheme": "holdout"}, ms.StratifiedShuffleSplit(1, test_size=0.2, random_state=0)),
        ({"scheme": "holdout", "test_size": 50, "stratify": False}, ms.ShuffleSplit(1, test_size=50, random_state=0)),
        ({"scheme": "holdout", "shuffle": False}, [(np.arange(96), np.arange(96, 120))]),
        ({"scheme": "subsample", "rounds": 7}, ms.StratifiedShuffleSplit(7, test_size=0.2, random_state=0)),
        ({"scheme": "timeseries"}, ms.TimeSeriesSplit(5)),
        ({"scheme": "timeseries", "folds": 3, "gap": 4, "test_size": 9, "window": 30}, ms.TimeSeriesSplit(3, gap=4, test_size=9, max_train_size=30)),
        ({"scheme": "custom", "splitter": "sklearn.model_selection.ShuffleSplit"}, ms.ShuffleSplit(random_state=0)),
        ({"scheme": "training"}, [(np.arange(120), np.arange(120))]),
    ],
)  # fmt: skip
def test_rounds_equal_scikit_learns(project, keys, splitter):
    project.write("data.csv", frame := labelled())
    expected = ms.cross_val_score(LogisticRegression(), frame[X], frame["y"], cv=splitter, scoring="neg_log_loss")
    verdict = project.one(DATA, LOGISTIC, validation(**keys), "[thresholds]\nlog_loss = 9")
    assert verdict.rounds == pytest.approx(-expected, abs=1e-12)
    assert verdict.value == pytest.approx(-expected.mean(), abs=1e-12)


@pytest.mark.parametrize(
    ("keys", "splitter"),
    [
        ({"folds": 4}, ms.StratifiedGroupKFold(4, **SHUFFLED)),
        ({"folds": 4, "stratify": False}, ms.GroupKFold(4, **SHUFFLED)),
        ({"folds": 4, "stratify": False, "shuffle": False}, ms.GroupKFold(4)),
        ({"scheme": "subsample"}, ms.GroupShuffleSplit(10, test_size=0.2, random_state=0)),
        ({"scheme": "loocv"}, ms.LeaveOneGroupOut()),
    ],
)
def test_grouped_rounds_equal_scikit_learns(project, keys, splitter):
    project.write("data.csv", frame := labelled().assign(g=np.arange(120) % 12))
    expected = by_hand(frame, cv=splitter, scoring="neg_log_loss", groups=frame["g"])
    assert project.value(
        DATA, 'groups = "g"', LOGISTIC, validation(**keys), "[thresholds]\nlog_loss = 9"
    ) == pytest.approx(-expected)


def test_predefined_folds_train_on_minus_one_and_never_score_it(project):
    project.write("data.csv", frame := labelled().assign(fold=np.arange(120) % 4 - 1))
    value = project.value(DATA, LOGISTIC, validation(scheme="predefined", column="fold"), ACCURACY)
    assert value == pytest.approx(by_hand(frame, cv=ms.PredefinedSplit(frame["fold"])))


def test_a_test_file_is_matched_by_column_name(project):
    train, test = labelled(), labelled(50, seed=1)
    project.write("data.csv", train)
    project.write("test.csv", test[["y", "x2", "x0", "x1"]].rename(columns=str.upper).assign(extra="ignored"))
    expected = LogisticRegression().fit(train[X], train["y"]).score(test[X], test["y"])
    assert project.value(DATA, 'test = "test.csv"', LOGISTIC, ACCURACY) == expected


def test_leave_one_out_reproduces_the_published_figure_for_iris(project):
    # R's MASS::lda with CV = TRUE misclassifies three of the 150 flowers.
    model = '[model]\nestimator = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"'
    assert project.value(IRIS, model, validation(scheme="loocv"), "[thresholds]\nerrors = 5") == 3


def test_leave_one_out_is_pooled_and_has_no_rounds(project):
    project.write("data.csv", frame := measured(12))
    predicted = ms.cross_val_predict(KNeighborsRegressor(), frame[X], frame["y"], cv=ms.LeaveOneOut())
    tables = DATA, '[model]\nestimator = "sklearn.neighbors.KNeighborsRegressor"', validation(scheme="loocv")
    assert project.value(*tables, "[thresholds]\nr2 = 0.1") == pytest.approx(r2_score(frame["y"], predicted))
    assert "no min, max or median" in project.error(*tables, asserting("max(mse) <= 99"))


def test_pooling_scores_once_and_counts_each_row_once(project):
    project.write("data.csv", frame := labelled(labels=(0, 1)))
    predicted = ms.cross_val_predict(LogisticRegression(), frame[X], frame["y"], cv=folds())
    pooled = project.value(DATA, LOGISTIC, validation(aggregate="pooled"), "[thresholds]\nf1 = 0.1")
    assert pooled == pytest.approx(f1_score(frame["y"], predicted))
    tp, fn, size = project.run(
        DATA, LOGISTIC, validation(aggregate="pooled", repeats=3), "[thresholds]\ntp = 1\nfn = 1\nsize = 1"
    )
    assert (tp.value + fn.value, size.value) == pytest.approx((60, 120))


def test_an_undefined_round_is_an_error_on_that_item_alone(project):
    project.write("data.csv", labelled(20).assign(y=[1, 1] + [0] * 18))
    recall, accuracy = project.run(DATA, NEAREST, validation(folds=5), "[thresholds]\nrecall = 0.3\naccuracy = 0.5")
    assert (recall.outcome, accuracy.outcome) == ("error", "passed")
    assert recall.reason == (
        "recall is undefined in 3 of 5 rounds\nIn fold 3 of 5, 0 of 4 rows are `1`.\n"
        'Set aggregate = "pooled" in [validation] to score all held-out rows together, or use fewer folds.'
    )


def test_out_of_bag_equals_the_ensembles_own(project):
    model = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\nparams = {{ n_estimators = {} }}'
    expected = (
        RandomForestClassifier(30, oob_score=True, random_state=0).fit(*load_breast_cancer(return_X_y=True)).oob_score_
    )
    assert project.value(CANCER, model.format(30), validation(scheme="oob"), ACCURACY) == expected
    too_few = model.format(3).replace("Classifier", "Regressor")
    assert "no out-of-bag prediction" in project.error(DIABETES, too_few, validation(scheme="oob"), MSE)
    assert "has no out-of-bag estimate" in project.error(IRIS, TREE, validation(scheme="oob"), ACCURACY)


@pytest.mark.parametrize("estimate", ["oob", ".632", ".632+"])
def test_bootstrap_estimates_follow_efron_and_tibshirani(project, estimate):
    frame = labelled(100).assign(y=np.random.default_rng(1).integers(2, size=100))
    project.write("data.csv", frame)
    x, y, wrong = frame[X].to_numpy(), frame["y"].to_numpy(), np.full((30, 100), np.nan)
    for number in range(30):
        bag = np.random.default_rng([0, number]).integers(100, size=100)
        out = np.setdiff1d(np.arange(100), bag)
        wrong[number, out] = KNeighborsClassifier(1).fit(x[bag], y[bag]).predict(x[out]) != y[out]
    left_out, chance = np.nanmean(wrong, axis=0).mean(), np.mean(y[:, None] != y)
    overfitting = min(left_out, chance) / chance  # the apparent error of 1-NN is 0
    expected = {
        "oob": np.nanmean(wrong, axis=1).mean(),
        ".632": 0.632 * left_out,
        ".632+": 0.632 * left_out + min(left_out, chance) * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting),
    }
    scheme = validation(scheme="bootstrap", rounds=30, estimate=estimate)
    assert project.value(DATA, NEAREST, scheme, ACCURACY) == pytest.approx(1 - expected[estimate])


def test_632_is_refused_for_other_metrics(project):
    scheme = validation(scheme="bootstrap", rounds=5, estimate=".632")
    assert "defined for accuracy, error_rate and mse" in project.error(
        IRIS, TREE, scheme, "[thresholds]\nf1_macro = 0.5"
    )


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "subsample", "loocv", "bootstrap"])
def test_no_group_and_no_instant_straddles_a_split(project, scheme):
    frame = measured(120).assign(g=np.arange(120) // 2, t=(np.arange(120) + 1) // 2 + np.arange(120) // 10 * 99)
    for train, test in splits_seen(project, frame, 'groups = "g"\ntime = "t"', validation(scheme=scheme)):
        assert set(train["g"]).isdisjoint(test["g"])
        assert set(train["t"]).isdisjoint(test["t"])


@pytest.mark.parametrize("keys", [{}, {"gap": 1, "window": 4}, {"scheme": "holdout"}])
def test_time_orders_the_rows_and_sizes_count_instants(project, keys):
    days = pd.Series(pd.date_range("2024-01-20", periods=30).repeat(3)).sample(frac=1, random_state=0)
    frame = measured(90).assign(day=days.dt.strftime("%d/%m/%Y").to_numpy(), true_day=days.to_numpy())
    for train, test in splits_seen(project, frame, 'time = "day"', validation(**keys)):
        assert (test["true_day"].min() - train["true_day"].max()).days == 1 + keys.get("gap", 0)
        assert len(train) == 12 if "window" in keys else train["true_day"].min() == days.min()


@pytest.mark.parametrize(
    ("dataset", "outer"),
    [("", "bootstrap"), ('groups = "g"', "kfold"), ('time = "t"', "timeseries"), ("", "timeseries")],
)
def test_inner_splits_keep_copies_groups_and_time_apart(project, dataset, outer):
    frame = measured(120).assign(g=np.arange(120) % 20, t=np.arange(120) // 2)
    scheme = validation(scheme=outer, **{"rounds" if outer == "bootstrap" else "folds": 3})
    seen = splits_seen(project, frame, dataset, 'search = { metric = "mse", space.setting = [1, 2] }', scheme)
    assert len(seen) == 3 * (2 * 5 + 1)
    for train, test in seen:
        assert set(train.index).isdisjoint(test.index)
        assert "groups" not in dataset or set(train["g"]).isdisjoint(test["g"])
        assert outer != "timeseries" or train.index.max() < test.index.min()


def test_given_splits_that_share_a_group_are_refused(project):
    project.write("data.csv", labelled().assign(g=np.arange(120) % 7, fold=np.arange(120) % 2))
    reason = project.error(DATA, 'groups = "g"', LOGISTIC, validation(scheme="predefined", column="fold"), ACCURACY)
    assert reason.startswith("the folds in `fold` share the group at data.csv line 2")


def test_weights_reach_the_fit_and_the_score(project):
    project.write("data.csv", frame := measured().assign(w=np.arange(80) % 5))
    scores = []
    for train, test in ms.KFold(10, **SHUFFLED).split(frame):
        train, test = frame.iloc[train], frame.iloc[test]
        model = LinearRegression().fit(train[X], train["y"], train["w"])
        scores.append(model.score(test[X], test["y"], test["w"]))
    assert project.value(DATA, 'weights = "w"', LINEAR, "[thresholds]\nr2 = 0.1") == pytest.approx(np.mean(scores))


def test_max_rows_is_a_seeded_stratified_sample(project):
    first, again, other = (project.one(IRIS, "max_rows = 60", TREE, ACCURACY, seed=seed) for seed in (0, 0, 1))
    assert first.rounds == again.rounds != other.rounds
    assert [sum(row) for row in first.evidence.confusion.counts] == [20, 20, 20]
    assert first.evidence.notes == ["a sample of 60 of 150 rows"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"folds": 200}, "200 folds need more than 150 rows"),
        ({"scheme": "holdout", "test_size": 150}, "150 rows cannot be split for holdout"),
        ({"scheme": "timeseries", "folds": 150}, "150 instants are too few"),
    ],
)
def test_impossible_sizes_are_errors(project, keys, complaint):
    assert complaint in project.error(IRIS, TREE, validation(**keys), ACCURACY)
