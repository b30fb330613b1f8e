"""Models whose inputs or outputs depart from scikit-learn's conventions, compared with their own libraries."""

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from samples import DATA, LOSS, MSE, X, labelled, measured, validation
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

HELD_OUT = DATA + "\nheld_out = true"
SAVED = '[model]\nartifact = "model.bin"'
CATBOOST = {"iterations": 10, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def make_flagged_rows():
    rows = labelled(200, (0, 1))
    return rows.assign(flag=(rows["y"] == 1) ^ (np.arange(200) % 7 == 0))


def write_rows(project, name, rows):
    if name.endswith(".csv"):
        project.write(name, rows)
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pandas(rows).replace_schema_metadata(), name)
    return f'[dataset]\npath = "{name}"\ntarget = "y"'


def compute_logistic_gradients(y_true, raw_scores):
    probabilities = expit(raw_scores) if raw_scores.ndim == 1 else softmax(raw_scores, axis=1)
    targets = y_true if raw_scores.ndim == 1 else np.eye(raw_scores.shape[1])[y_true.astype(int)]
    return probabilities - targets, probabilities * (1 - probabilities)


@pytest.mark.needs("catboost")
@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
@pytest.mark.parametrize(("fitted_as", "stored_as"), [(bool, bool), (bool, int), (int, bool), (str, bool)])
def test_saved_catboost_gets_boolean_categories_as_in_training(project, file, fitted_as, stored_as):
    from catboost import CatBoostClassifier

    rows = make_flagged_rows()
    features = rows[["x2", "flag"]].astype({"flag": fitted_as})
    model = CatBoostClassifier(cat_features=["flag"], **CATBOOST).fit(features, rows["y"])
    model.save_model("model.bin")
    dataset = write_rows(project, file, rows.astype({"flag": stored_as}))
    expected = log_loss(rows["y"], model.predict_proba(features))
    assert project.value(dataset, "held_out = true", SAVED, LOSS) == pytest.approx(expected)


@pytest.mark.needs("catboost")
def test_catboost_uncertainty_loss_is_scored_on_its_mean(project):
    from catboost import CatBoostRegressor

    project.write("data.csv", rows := measured())
    model = CatBoostRegressor(loss_function="RMSEWithUncertainty", **CATBOOST).fit(rows[X], rows["y"])
    model.save_model("model.bin")
    expected = pytest.approx(mean_squared_error(rows["y"], model.predict(rows[X])[:, 0]))
    assert project.value(HELD_OUT, SAVED, MSE) == expected
    assert project.value(DATA, SAVED, "refit = true", validation(scheme="training"), MSE) == expected


@pytest.mark.parametrize(
    "model",
    [
        'estimator = "xgboost.XGBClassifier"\nparams = { n_estimators = 3, enable_categorical = true }',
        'estimator = "sklearn.linear_model.LogisticRegression"\npreprocess = "auto"',
    ],
    ids=["xgboost", "auto"],
)
def test_nullable_parquet_boolean_matches_csv(project, model):
    rows = make_flagged_rows().astype({"flag": object})
    rows.loc[::5, "flag"] = None
    from_csv, from_parquet = (
        project.value(write_rows(project, name, rows), "[model]", model, validation(folds=3), LOSS)
        for name in ("data.csv", "data.parquet")
    )
    assert from_parquet == from_csv


@pytest.mark.parametrize("file", ["data.csv", "data.parquet"])
def test_saved_encoder_gets_nullable_booleans_as_in_training(project, file):
    rows = make_flagged_rows().astype({"flag": object})
    rows.loc[::5, "flag"] = None
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["flag"]))
    joblib.dump(model := make_pipeline(encoder, LogisticRegression()).fit(rows[["flag"]], rows["y"]), "model.bin")
    value = project.value(write_rows(project, file, rows), "held_out = true", SAVED, LOSS)
    assert value == pytest.approx(log_loss(rows["y"], model.predict_proba(rows[["flag"]])))


@pytest.mark.filterwarnings("error:Cannot compute class probabilities")
@pytest.mark.parametrize("labels", [("no", "yes"), (3, 5, 9)])
def test_lightgbm_custom_objective_gives_labels_and_margins(project, labels):
    project.write("data.csv", rows := labelled(150, labels))
    model = LGBMClassifier(n_estimators=5, objective=compute_logistic_gradients, verbose=-1, n_jobs=1)
    joblib.dump(model.fit(rows[X], rows["y"]), "model.bin")
    scores = model.predict(rows[X], raw_score=True)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    expected_auc = np.mean([roc_auc_score(rows["y"] == label, scores[:, index]) for index, label in enumerate(labels)])
    thresholds = "[thresholds]\naccuracy = 0.1\nauc_macro = 0.1\nlog_loss = 9"
    for tables in ((HELD_OUT, SAVED), (DATA, SAVED, "refit = true", validation(scheme="training"))):
        accuracy, auc, loss = project.run(*tables, thresholds)
        assert accuracy.value == np.mean(np.array(labels)[scores.argmax(axis=1)] == rows["y"])
        assert auc.value == pytest.approx(expected_auc)
        assert loss.outcome == "error"


@pytest.mark.parametrize("interface", ["formula", "frame", "array"])
def test_statsmodels_results_get_their_columns_and_constant(project, interface):
    import statsmodels.api as sm

    rows = labelled(200, (0, 1))
    project.write("data.csv", rows[X if interface == "array" else X[::-1]].assign(y=rows["y"]))
    design = sm.add_constant(rows[X].to_numpy() if interface == "array" else rows[X])
    model = (
        sm.Logit.from_formula("y ~ x0 + x1 + x2", rows)
        if interface == "formula"
        else sm.Logit(rows["y"].to_numpy(), design)
    )
    results = model.fit(disp=0)
    results.save("model.bin")
    assert 'set returns = "probabilities"' in project.error(HELD_OUT, SAVED, LOSS)
    value = project.value(HELD_OUT, SAVED, 'returns = "probabilities"', LOSS)
    assert value == pytest.approx(log_loss(rows["y"], results.predict()))


def test_returns_describes_any_model_that_has_only_predict(project):
    project.write("data.csv", rows := labelled(200, (0, 1)))
    project.write(
        "own.py", "import scipy.special\nclass Net:\n    def predict(self, x): return scipy.special.expit(x['x0'])"
    )
    value = project.value(HELD_OUT, '[model]\nload = "own:Net"\nreturns = "probabilities"', LOSS)
    assert value == pytest.approx(log_loss(rows["y"], expit(rows["x0"])))


@pytest.mark.parametrize(("excess", "outcome"), [(1e-7, "passed"), (1e-6, "passed"), (1e-5, "error")])
def test_given_probability_is_clipped_only_within_rounding(project, excess, outcome):
    project.write("data.csv", pd.DataFrame({"y": [0, 1, 1], "p": [-excess, 1 + excess, 0.5]}))
    verdict = project.one(DATA, '[model]\nprobabilities = { 1 = "p" }', "[thresholds]\nbrier = 0.2")
    assert (verdict.outcome, verdict.value) == (outcome, pytest.approx(0.25 / 3) if outcome == "passed" else None)
