"""Detectors of anomalies, whichever way their library scores."""

import joblib
import numpy as np
import pytest
from samples import DATA, GIVEN, X, asserting, validation, with_outliers
from skl2onnx import to_onnx
from sklearn.ensemble import IsolationForest
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

pytestmark = pytest.mark.filterwarnings("ignore")
BOTH = "[thresholds]\nauc = 0.5\nrecall = 0.1"
FOREST = '[model]\nestimator = "sklearn.ensemble.IsolationForest"\nparams = { n_estimators = 20 }'
TEST = 'test = "test.csv"'


@pytest.fixture
def rows(project):
    project.write("data.csv", with_outliers())
    project.write("test.csv", later := with_outliers(seed=1))
    return later


def values(project, *tables):
    return [verdict.value for verdict in project.run(DATA, TEST, *tables, BOTH)]


@pytest.mark.parametrize(
    ("usual", "odd", "keys"),
    [(0, 1, ""), (1, -1, ""), (False, True, ""), ("fine", "attack", 'positive = "attack"'), (1, 0, "positive = 0")],
)
def test_an_isolation_forest_ranks_anomalies_first_however_they_are_labelled(project, usual, odd, keys):
    training, later = with_outliers(), with_outliers(seed=1)
    for name, own in (("data.csv", training), ("test.csv", later)):
        project.write(name, own.assign(y=np.where(own["y"], odd, usual)))
    forest = IsolationForest(n_estimators=20, random_state=0).fit(training[X])
    expected = (
        roc_auc_score(later["y"], -forest.score_samples(later[X])),
        recall_score(later["y"], forest.predict(later[X]) < 0),
    )
    assert values(project, keys, FOREST) == pytest.approx(expected)
    assert expected[0] > 0.9


@pytest.mark.needs("pyod")
def test_pyod_training_scores_exclude_each_row_from_its_own_neighbors(project):
    from pyod.models.knn import KNN

    project.write("data.csv", rows := with_outliers())
    detector = KNN(n_neighbors=1).fit(rows[X].to_numpy())
    expected = roc_auc_score(rows["y"], detector.decision_scores_), recall_score(rows["y"], detector.labels_)
    model = '[model]\nestimator = "pyod.models.knn.KNN"\nparams.n_neighbors = 1'
    assert [one.value for one in project.run(DATA, model, validation(scheme="training"), BOTH)] == pytest.approx(
        expected
    )
    assert expected[0] > 0.8


@pytest.mark.parametrize("novelty", ["true", "false"])
def test_local_outlier_factor_training_scores_match_fit_predict(project, novelty):
    project.write("data.csv", rows := with_outliers())
    labels = (detector := LocalOutlierFactor(2)).fit_predict(rows[X])
    expected = roc_auc_score(rows["y"], -detector.negative_outlier_factor_), recall_score(rows["y"], labels < 0)
    model = f'[model]\nestimator = "sklearn.neighbors.LocalOutlierFactor"\nparams = {{ n_neighbors = 2, novelty = {novelty} }}'
    assert [one.value for one in project.run(DATA, model, validation(scheme="training"), BOTH)] == pytest.approx(
        expected
    )


@pytest.mark.needs("pyod")
def test_pyods_signs_are_the_opposite(project, rows):
    from pyod.models.knn import KNN

    detector = KNN().fit(with_outliers()[X].to_numpy())
    x = rows[X].to_numpy()
    expected = pytest.approx(
        [roc_auc_score(rows["y"], detector.decision_function(x)), recall_score(rows["y"], detector.predict(x))]
    )
    assert values(project, '[model]\nestimator = "pyod.models.knn.KNN"') == expected
    joblib.dump(detector, "m.joblib")
    assert values(project, '[model]\nartifact = "m.joblib"') == expected
    steps = '{ estimator = "sklearn.preprocessing.FunctionTransformer" }, { estimator = "pyod.models.knn.KNN" }'
    assert values(project, f"[model]\nsteps = [{steps}]") == expected


@pytest.mark.needs("onnxruntime")
def test_an_exported_forest_scores_as_the_original(project, rows):
    x = with_outliers()[X].to_numpy("float32")
    forest = IsolationForest(n_estimators=5, random_state=0).fit(x)
    project.write("m.onnx", to_onnx(forest, x[:1], target_opset={"": 17, "ai.onnx.ml": 3}).SerializeToString())
    joblib.dump(forest, "m.joblib")
    exported = values(project, '[model]\nartifact = "m.onnx"\ntask = "anomaly"')
    assert exported == pytest.approx(values(project, '[model]\nartifact = "m.joblib"'), abs=0.002)


def test_a_density_has_scores_and_no_labels(project, rows):
    model = '[model]\nestimator = "sklearn.mixture.GaussianMixture"\ntask = "anomaly"'
    auc, recall = project.run(DATA, TEST, model, BOTH)
    assert auc.value > 0.9
    assert recall.reason.startswith("GaussianMixture gives no labels for new rows")


def test_the_local_outlier_factor_needs_novelty_for_new_rows(project, rows):
    model = '[model]\nestimator = "sklearn.neighbors.LocalOutlierFactor"'
    assert "needs novelty = true" in project.error(DATA, TEST, model, asserting("auc > 0.5"))
    assert values(project, model, "params.novelty = true")[0] > 0.9
    assert project.value(DATA, model, validation(scheme="training"), asserting("auc > 0.5")) > 0.9


def test_fit_never_sees_the_labels_and_folds_are_stratified(project, rows):
    project.write(
        "spy.py",
        """
        from sklearn.ensemble import IsolationForest
        class Spy(IsolationForest):
            def fit(self, x, y=None):
                assert y is None
                return super().fit(x)
        """,
    )
    model = '[model]\nestimator = "spy:Spy"\nparams = { n_estimators = 2, contamination = 0.5 }'
    verdict = project.one(DATA, model, validation(folds=4), asserting("auc > 0.5"))
    assert verdict.outcome == "passed", verdict.message
    assert "stratified 4-fold" in verdict.message


def test_a_detectors_given_answers_keep_their_meaning(project, rows):
    project.write("data.csv", rows.assign(p=np.where(rows["y"], -1, 1)))
    assert project.value(DATA, GIVEN, 'task = "anomaly"', asserting("f1 > 0.5")) == 1
