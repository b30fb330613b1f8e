"""Searches over sizes choose and score as GridSearchCV does, from fewer fits."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from samples import DATA, X, labelled, measured, validation
from sklearn import ensemble, neighbors
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from xgboost import XGBClassifier, XGBRegressor

import pytest_modelval
from pytest_modelval.engine.search import Tuner

pytestmark = pytest.mark.filterwarnings("ignore")
SIZES = [4, 1, 9]
LIGHT = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5, "subsample": 0.7, "subsample_freq": 1}
# The estimator, the parameter of its size, and whether one fit can serve.
CASES = {
    "forest": (ensemble.RandomForestClassifier(max_samples=0.8), "n_estimators", True),
    "forest of values": (ensemble.ExtraTreesRegressor(), "n_estimators", True),
    "boosting": (ensemble.GradientBoostingClassifier(subsample=0.6), "n_estimators", True),
    "boosting that stops": (ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.7), "n_estimators", True),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_features=0.5, min_samples_leaf=5), "max_iter", True),
    "xgboost": (XGBClassifier(subsample=0.6, n_jobs=1), "n_estimators", True),
    "xgboost's dart": (XGBRegressor(booster="dart", rate_drop=0.5, n_jobs=1), "n_estimators", False),
    "lightgbm": (LGBMClassifier(**LIGHT), "n_estimators", True),
    "lightgbm's dart": (LGBMRegressor(boosting="dart", skip_drop=0, **LIGHT), "n_estimators", False),
    "lightgbm, overruled": (LGBMRegressor(num_trees=6, **LIGHT), "n_estimators", False),
    "neighbours": (neighbors.KNeighborsClassifier(), "n_neighbors", True),
    "weighted neighbours": (neighbors.KNeighborsRegressor(weights="distance"), "n_neighbors", True),
}
SCORINGS = {"accuracy": "accuracy", "auc": "roc_auc", "r2": "r2"}


@pytest.fixture
def trials(monkeypatch):
    found, choose = [], Tuner.winner
    monkeypatch.setattr(Tuner, "winner", lambda self, number, own: found.extend(own) or choose(self, number, own))
    return found


def searched(rows, estimator, space, metric, trials):
    """Whether the report names the shortcut, after comparing each candidate's scores with scikit-learn's."""
    trials.clear()
    if hasattr(estimator, "random_state"):
        estimator.set_params(random_state=0)
    search = {"space": space, "metric": metric, "validation": {"folds": 3}}
    gate = {"dataset": {"frame": rows, "target": "y"}, "model": {"estimator": estimator, "search": search}}
    (verdict,) = pytest_modelval.run(
        gate | {"validation": {"scheme": "training"}, "thresholds": {metric: 0.01}}, jobs=0
    )
    cv = (StratifiedKFold if is_classifier(estimator) else KFold)(3, shuffle=True, random_state=0)
    theirs = GridSearchCV(estimator, space, cv=cv, scoring=SCORINGS[metric]).fit(rows[X], rows["y"])
    means = [np.mean(trial.scores) if trial.scores else np.nan for trial in trials]
    assert means == pytest.approx(theirs.cv_results_["mean_test_score"], abs=1e-6, nan_ok=True)
    return any(note.startswith("exact shortcut: one fit serves") for note in verdict.evidence.notes)


@pytest.mark.parametrize("name", CASES)
def test_each_candidate_scores_as_its_own_fit_does(name, trials):
    estimator, parameter, is_exact = CASES[name]
    rows, metrics = (labelled(90, (0, 1)), ["accuracy", "auc"]) if is_classifier(estimator) else (measured(), ["r2"])
    for metric in metrics:
        assert searched(rows, estimator, {parameter: SIZES}, metric, trials) == is_exact


def test_only_candidates_that_agree_in_all_else_share_a_fit(trials):
    rows = labelled(90, (0, 1)).assign(x0=lambda own: own["x0"].mask(own.index % 7 == 0))
    space = {"n_estimators": [2, 0, 5], "max_depth": [1, 4]}
    assert searched(rows, ensemble.RandomForestClassifier(), space, "accuracy", trials)


def test_neighbours_that_tie_are_left_to_scikit_learn(trials):
    rows = labelled(90, (0, 1)).round()
    assert not searched(rows, neighbors.KNeighborsClassifier(), {"n_neighbors": SIZES}, "accuracy", trials)


def test_too_many_neighbours_fail_only_their_own_candidate(trials):
    searched(labelled(90, (0, 1)), neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 3, 80]}, "accuracy", trials)
    assert [trial.error is None for trial in trials] == [True, True, False]


FACTORY = """
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

def build(trees=3):
    return make_pipeline(PCA({components}), RandomForestClassifier(trees))
"""


@pytest.mark.parametrize(("components", "is_shared"), [("2", True), ("min(trees, 3)", False)])
def test_a_factorys_parameter_shares_a_fit_only_if_it_changes_nothing_else(project, frame, components, is_shared):
    project.write("models.py", FACTORY.format(components=components))
    search = 'search = { strategy = "random", trials = 3, space.trees = [1, 2, 3] }\npreprocess = "auto"'
    verdict = project.one(
        DATA, '[model]\nestimator = "models:build"', search, validation(folds=2), "[thresholds]\nauc = 0.5"
    )
    assert verdict.evidence.notes == ["exact shortcut: one fit serves every `n_estimators` in the search"] * is_shared
