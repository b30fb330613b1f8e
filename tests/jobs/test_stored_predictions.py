"""Stored predictions save fits, and give what a fresh run gives to the last bit."""

from pathlib import Path

import pandas as pd
import pytest
from samples import DATA, IRIS, LOGISTIC, TREE, labelled, measured, validation
from sklearn.metrics import pairwise_distances

ENTRIES = Path(".pytest_cache/d/modelval")
COUNTED = """
    import warnings
    from sklearn.linear_model import LogisticRegression

    class Counted(LogisticRegression):
        def fit(self, X, y):
            with open("fits.log", "a") as log:
                print(self.C, file=log)
            return super().fit(X, y)

    class Noisy(Counted):
        def fit(self, X, y):
            warnings.warn("from the fit")
            return super().fit(X, y)

        def predict_proba(self, X):
            warnings.warn("from the probabilities")
            return super().predict_proba(X)
"""
ROWS = DATA + '\npositive = "yes"\nignore = ["site"]'
CACHED = "[cache]\ndepends_on = []"
THREE_FOLDS = validation(folds=3)


def counted(name="model", strength=1.0, kind="Counted"):
    return f'[{name}]\nestimator = "counted:{kind}"\nparams = {{ C = {strength} }}'


def asking(*assertions):
    return "[thresholds]\n" + "\n".join(f'"t{number}" = "{text}"' for number, text in enumerate(assertions))


def fits(project, *arguments):
    """The strength of each model that a run fits."""
    log = project.write("fits.log", "")
    result = project.pytest(*arguments)
    assert result.outcomes
    assert "error" not in result.outcomes.values(), result.text
    return sorted(map(float, log.read_text().split()))


def figures(result):
    entries = [dict(entry, cached=None, duration=None) for entry in result.entries.values()]
    return entries, result.report["models"]


def served_as_fresh(project, *arguments):
    served = project.pytest(*arguments)
    assert "error" not in served.outcomes.values(), served.text
    assert figures(served) == figures(project.pytest("-p", "no:cacheprovider"))
    return [entry["cached"] for entry in served.entries.values()]


@pytest.fixture
def sites(project):
    project.write("data.csv", labelled().assign(site=["north", "south", "east"] * 40))
    project.write("counted.py", COUNTED)


def test_a_new_metric_slice_interval_reference_or_cutoff_costs_no_fit(project, sites):
    project.gate(ROWS, counted(), THREE_FOLDS, CACHED, asking("accuracy >= 0.5"))
    assert fits(project) == [1, 1, 1]
    more = asking(
        "log_loss <= 0.1", "roc_auc >= 0.5 with 90% confidence", "f1 >= 0.99 by site", "accuracy > dummy + 0.1"
    )
    project.gate(ROWS, counted(), THREE_FOLDS, CACHED, more)
    assert fits(project) == []
    pooled = validation(folds=3, aggregate="pooled", min_slice=5)
    project.gate(ROWS, counted() + "\ncutoff = 0.3", pooled, CACHED, more)
    assert fits(project) == []
    assert fits(project, "--modelval-no-cache") == [1, 1, 1]


def test_changing_one_of_three_models_refits_one(project, sites):
    others = [counted("models.a", 1), counted("models.b", 2), THREE_FOLDS, CACHED, asking("accuracy >= 0.5")]
    project.gate(ROWS, counted("models.c", 3), *others)
    assert len(fits(project)) == 9
    project.gate(ROWS, counted("models.c", 4), *others)
    assert fits(project) == [4, 4, 4]


def test_files_that_share_a_model_share_its_fits_within_one_run(project, sites):
    project.gate(ROWS, counted("models.a", 1), counted("models.b", 2), THREE_FOLDS, CACHED, asking("accuracy >= 0.5"))
    for name, first, second in (("h", 2, 1), ("i", 1, 3)):
        models = counted("models.x", first), counted("models.y", second)
        project.gate(ROWS, *models, THREE_FOLDS, CACHED, asking("log_loss <= 9"), name=name)
    assert fits(project) == [1, 1, 1, 2, 2, 2, 3, 3, 3]


@pytest.mark.parametrize(
    "change",
    [
        ("gate", "folds = 3", "folds = 3\nseed = 1"),
        ("gate", "folds = 3", "folds = 3\ntimeout = 600"),
        ("gate", '"site"]', '"site", "x2"]'),
        ("gate", 'ignore = ["site"]', 'groups = "site"'),
        ("gate", "C = 1.0", "C = 1.0, tol = 0.1"),
        ("data.csv", "north", "south"),
        ("counted.py", "self.C,", "self.C + 0,"),
        ("notes.txt", "1", "2"),
    ],
    ids=lambda change: change[2].replace("\n", " "),
)
def test_whatever_could_change_a_fit_is_a_miss(project, sites, change):
    project.write("notes.txt", "1")
    gate = project.gate(ROWS, counted(), THREE_FOLDS, '[cache]\ndepends_on = ["*.txt"]', asking("accuracy >= 0.5"))
    fits(project)
    name, old, new = change
    path = gate if name == "gate" else Path(name)
    path.write_text(path.read_text().replace(old, new, 1))
    assert len(fits(project)) == 3


def test_what_needs_the_fitted_model_fits(project, sites):
    project.gate(ROWS, counted(), THREE_FOLDS, CACHED, asking("accuracy >= 0.5"))
    fits(project)
    project.gate(ROWS, counted(), THREE_FOLDS, CACHED, asking("accuracy >= train - 0.2"))
    assert len(fits(project)) == 3
    project.gate(ROWS, counted() + "\nn_parameters = 4", THREE_FOLDS, CACHED, asking("log_loss <= 9", "aic <= 999"))
    assert len(fits(project)) == 1


def test_own_code_with_no_depends_on_is_never_stored(project, sites):
    project.gate(ROWS, counted(), THREE_FOLDS, asking("accuracy >= 0.5"))
    assert fits(project) == fits(project) == [1, 1, 1]
    assert not list(ENTRIES.glob("*"))


SEARCHED = TREE + "\n[model.search]\nspace = { max_depth = [1, 3] }"
RIDGE = '[dataset]\npath = "values.csv"\ntarget = "y"\n[model]\nestimator = "sklearn.linear_model.Ridge"'
CLUSTERS = '[model]\nestimator = "sklearn.cluster.KMeans"\nparams = { n_clusters = 3 }'
DISTANCES = """
    [dataset]
    path = "distances.csv"
    [model]
    estimator = "sklearn.cluster.AgglomerativeClustering"
    params = { metric = "precomputed", linkage = "average" }
"""


@pytest.mark.parametrize(
    ("parts", "first", "then"),
    [
        ((IRIS, LOGISTIC), "accuracy >= 0.5", ["log_loss <= 0.01", "auc_macro >= 0.5", "recall[2] >= 1"]),
        ((IRIS, '[model]\nestimator = "sklearn.svm.SVC"'), "accuracy >= 0.5", ["balanced_accuracy >= 0.999"]),
        ((IRIS, SEARCHED, THREE_FOLDS), "accuracy >= 0.5", ["f1_macro >= 0.999", "min(accuracy) >= 0.5"]),
        ((RIDGE, validation(scheme="bootstrap", rounds=40)), "r2 >= 0", ["mae <= 0.01", "rmse < dummy"]),
        ((IRIS, CLUSTERS, THREE_FOLDS), "adjusted_rand >= 0.1", ["silhouette >= 0.9"]),
        (
            (DISTANCES, validation(scheme="training")),
            "silhouette >= 0",
            ["silhouette >= 0.99", "silhouette >= 0 where to0 > 0"],
        ),
    ],
    ids=["probabilities", "margins", "search", "bootstrap", "clusters", "distances"],
)
def test_what_is_served_equals_a_fresh_run(project, parts, first, then):
    project.write("values.csv", measured())
    project.write("distances.csv", pd.DataFrame(pairwise_distances(measured(40))).add_prefix("to"))
    project.gate(*parts, asking(first))
    project.pytest("--modelval-jobs=1")
    project.gate(*parts, asking(*then))
    assert all(served_as_fresh(project))


def test_an_edited_metric_of_ones_own_is_measured_again_on_the_stored_predictions(project):
    metric = '[metrics.mine]\nfunction = "scoring:mine"\nbetter = "higher"\nneeds = "labels"'
    project.gate(IRIS, TREE, THREE_FOLDS, CACHED, metric, asking("mine >= 0"))
    project.write("scoring.py", "def mine(*_): return 1")
    project.pytest()
    project.write("scoring.py", "import numpy\ndef mine(*_): return numpy.random.rand()")
    assert served_as_fresh(project) == [True]


def test_warnings_are_those_of_a_fresh_run(project, sites):
    def served(*assertions):
        project.gate(ROWS, counted(kind="Noisy"), THREE_FOLDS, CACHED, asking(*assertions))
        return all(served_as_fresh(project))

    assert not served("accuracy >= 0.5")
    assert served("balanced_accuracy >= 0.5")
    assert "from the fit" in project.pytest().text
    assert not served("log_loss <= 9")
    assert not served("f1_macro >= 0.5")


def test_damaged_predictions_are_fitted_again(project, sites):
    def fits_for(metric):
        project.gate(ROWS, counted(), THREE_FOLDS, CACHED, asking(f"{metric} >= 0.1"))
        return len(fits(project))

    fits_for("accuracy")
    (entry,) = (entry for entry in ENTRIES.iterdir() if b"probabilities" in entry.read_bytes())
    whole = entry.read_bytes()
    flipped = whole[:-200] + bytes([whole[-200] ^ 1]) + whole[-199:]
    for metric, damaged in (("f1_macro", flipped), ("mcc", whole[:-1]), ("balanced_accuracy", whole[:20])):
        entry.write_bytes(damaged)
        assert fits_for(metric) == 3
    assert fits_for("roc_auc") == 0


def test_the_budget_bounds_the_cache(project):
    project.write("data.csv", labelled(8000))
    project.gate(DATA, TREE + "\nparams = { max_depth = 1 }", THREE_FOLDS, asking("accuracy >= 0.5"))
    for seed in range(5):
        project.pytest("--modelval-cache-size=1", f"--modelval-seed={seed}")
    project.pytester.makeini("[pytest]\nmodelval_cache_size = 1")
    project.pytest("--modelval-seed=5")
    assert 500_000 < sum(entry.stat().st_size for entry in ENTRIES.iterdir()) <= 1_000_000
    assert project.pytest("--modelval-cache-size=0").ret == 0
    assert not list(ENTRIES.iterdir())
