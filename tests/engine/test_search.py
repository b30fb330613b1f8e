"""Nested search, information criteria, clustering and the exact shortcut."""

import pytest
from samples import ACCURACY, CANCER, DATA, IRIS, LINEAR, LOGISTIC, MSE, TREE, X, folds, labelled, measured, validation
from sklearn import datasets, linear_model
from sklearn import model_selection as ms
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

PIPELINE = """
    [model]
    steps = [
      { estimator = "sklearn.preprocessing.StandardScaler" },
      { estimator = "sklearn.feature_selection.SelectKBest" },
      { estimator = "sklearn.svm.SVC" },
    ]
    search.validation.folds = 3
    search.space = { svc__C = [0.1, 1, 100], svc__gamma = [0.01, 0.5], selectkbest__k = [1, 3] }
"""
COUNTING = """
from sklearn.preprocessing import StandardScaler

class Counting(StandardScaler):
    def fit(self, x, y=None):
        with open("fits.log", "a") as log:
            log.write(".")
        return super().fit(x, y)
"""


def test_an_explosion_is_refused_with_its_count(project):
    huge = "search.space = { a = { min = 1, max = 1000000, step = 1 }, b = { min = 1, max = 1000000, step = 1 } }"
    message = project.refusal(IRIS, TREE, huge, ACCURACY)
    assert "this grid has 1,000,000,000,000 candidates" in message
    assert 'strategy = "random"' in message
    many = "search.space.max_depth = { min = 1, max = 5000, step = 1 }"
    assert project.error(IRIS, TREE, many, validation(scheme="loocv"), ACCURACY).startswith(
        "this file would need 3,750,150 fits"
    )


@pytest.mark.parametrize("jobs", [0, 3])
def test_a_nested_grid_equals_grid_search_inside_cross_validate(project, jobs):
    grid = {"svc__C": [0.1, 1, 100], "svc__gamma": [0.01, 0.5], "selectkbest__k": [1, 3]}
    search = ms.GridSearchCV(make_pipeline(StandardScaler(), SelectKBest(), SVC()), grid, cv=folds(3))
    expected = ms.cross_validate(search, *datasets.load_iris(return_X_y=True), cv=folds(5), return_estimator=True)
    verdict = project.one(IRIS, PIPELINE, validation(folds=5), ACCURACY, jobs=jobs)
    winners = verdict.evidence.search.winners
    assert verdict.rounds == [winner.outer for winner in winners] == list(expected["test_score"])
    assert [(winner.params, winner.inner) for winner in winners] == [
        (one.best_params_, one.best_score_) for one in expected["estimator"]
    ]


def test_a_hold_out_inside_a_hold_out_is_the_three_way_split(project):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    x_train, x_test, y_train, y_test = ms.train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    inner = ms.StratifiedShuffleSplit(1, test_size=0.25, random_state=0)
    expected = ms.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 4, 7]}, cv=inner).fit(x_train, y_train)
    model = """
        [model]
        estimator = "sklearn.neighbors.KNeighborsClassifier"
        search = { validation = { scheme = "holdout", test_size = 0.25 }, space.n_neighbors = { min = 1, max = 7, step = 3 } }
    """
    assert project.value(CANCER, model, validation(scheme="holdout"), ACCURACY, jobs=2) == expected.score(
        x_test, y_test
    )


def test_a_loss_is_minimised_and_a_failed_candidate_never_wins(project):
    project.write("data.csv", labelled())
    search = 'search = { metric = "log_loss", space.C = [-1, 1e-6, 1.0, 1] }'
    report = project.one(DATA, LOGISTIC, search, validation(folds=2), ACCURACY).evidence.search
    assert [repr(winner.params["C"]) for winner in report.winners] == ["1.0", "1.0"]
    assert [failure.partition(": The")[0] for failure in report.failures] == [
        "C=-1: fitting raised InvalidParameterError"
    ]
    assert project.error(DATA, LOGISTIC, "search.space.C = [-1, -2]", ACCURACY).startswith(
        "all 2 candidates failed in fold 1 of 10"
    )
    assert "has no parameter `c`" in project.error(DATA, LOGISTIC, "search.space.c = [1, 2]", ACCURACY)


def test_a_search_chooses_among_whole_steps_by_a_custom_metric(project):
    project.write("data.csv", measured())
    project.write("scoring.py", "def worst(y_true, y_pred): return abs(y_true - y_pred).max()")
    model = """
        [model]
        steps = [{ estimator = "sklearn.preprocessing.Binarizer" }, { estimator = "sklearn.dummy.DummyRegressor", name = "last" }]
        search.metric = "worst"
        search.space.binarizer = [{ estimator = "sklearn.preprocessing.Binarizer" }, "passthrough"]
        search.space.last = [{ estimator = "sklearn.dummy.DummyRegressor" }, { estimator = "sklearn.linear_model.LinearRegression" }]
        [metrics]
        worst = { function = "scoring:worst", better = "lower", needs = "values" }
    """
    assert project.value(DATA, model, MSE) == pytest.approx(project.value(DATA, LINEAR, MSE))


@pytest.mark.parametrize(
    ("search", "outer", "fits"),
    [('strategy = "grid"', "folds = 2", 8), ('strategy = "bayes"', 'scheme = "holdout"', 4)],
)
def test_an_unchanged_prefix_is_fitted_once_for_each_inner_split(project, search, outer, fits):
    project.write("counting.py", COUNTING)
    model = f"""
        [model]
        steps = [{{ estimator = "counting:Counting" }}, {{ estimator = "sklearn.svm.SVC" }}]
        search = {{ {search}, validation.folds = 3, space.svc__C = [0.01, 0.1, 1, 10, 100] }}
    """
    project.value(IRIS, model, "[validation]", outer, ACCURACY, jobs=2)
    assert len((project.path / "fits.log").read_text()) == fits


def test_a_step_that_works_in_place_cannot_spoil_the_next_candidate(project):
    project.write("data.csv", rows := measured().assign(x0=lambda rows: rows["x0"] + 50))
    model = '[model]\nestimator = "sklearn.linear_model.Ridge"\nparams.copy_X = false\nsearch.space.alpha = [1000, 0.1]'
    search = ms.GridSearchCV(linear_model.Ridge(), {"alpha": [1000, 0.1]}, cv=ms.KFold(5, shuffle=True, random_state=0))
    (winner,) = project.one(DATA, model, validation(scheme="training"), MSE).evidence.search.winners
    assert winner.inner == pytest.approx(search.fit(rows[X], rows["y"]).best_score_)


def test_bayesian_search_closes_in_on_integers_floats_and_categories(project):
    from benchmarks.search import GATE, MODEL

    project.write("bowl.py", MODEL)
    bayes, random = (project.one(GATE.format(strategy)) for strategy in ("bayes", "random"))
    assert bayes.value < random.value
    params = bayes.evidence.search.winners[0].params
    assert (params["kind"], type(params["depth"])) == ("b", int)
