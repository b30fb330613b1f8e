"""Every library's estimators work as scikit-learn's do: the same battery for each, and then each one's own ways."""

import os
import pkgutil

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from samples import ACCURACY, DATA, X, by_hand, folds, labelled, measured, needing, validation
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier

from pytest_modelval.sources.libraries import LIBRARIES

pytestmark = pytest.mark.filterwarnings("ignore")
LOSS = "[thresholds]\nlog_loss = 0.69"
THREE = validation(folds=3)
NETS = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, hidden=4, outputs=2, last=lambda: nn.Softmax(-1)):
        super().__init__(nn.Linear(3, hidden), nn.Dropout(0.1), nn.Linear(hidden, outputs), last())

def column(): return Net(outputs=1, last=nn.Identity)
def vector(): return Net(outputs=1, last=lambda: nn.Flatten(0))
"""
# For each library: an estimator that draws random numbers, a parameter to search, and a misspelling.
MODELS = {
    "sklearn": ("sklearn.ensemble.HistGradientBoostingClassifier", "max_iter = 10, max_features = 0.5", "max_depth", "max_dept"),
    "xgboost": ("xgboost.XGBClassifier", "n_estimators = 5, subsample = 0.5, verbosity = 0", "max_depth", "max_bins_"),
    "lightgbm": ("lightgbm.LGBMClassifier", "n_estimators = 10, colsample_bytree = 0.5, verbose = -1", "max_depth", "min_data_in_laef"),
    "catboost": ("catboost.CatBoostClassifier", "iterations = 10, verbose = 0", "depth", "dpeth"),
    "skorch": ("skorch.NeuralNetClassifier", 'module.object = "nets:Net", lr = 0.5, verbose = 0', "module__hidden", "module__hiden"),
}  # fmt: skip


def test_the_battery_covers_every_library():
    """One that is for a single task is tested with that task."""
    assert MODELS.keys() == {library.package for library in LIBRARIES if library.has_estimators and not library.task}


@pytest.fixture(params=[needing(name, name) for name in MODELS])
def library(request, project):
    project.write("nets.py", NETS)
    project.write("data.csv", labelled(180))
    return request.param


def model(library, more=""):
    path, params = MODELS[library][:2]
    return f'[model]\nestimator = "{path}"\nparams = {{ {params}, {more} }}'.replace(",  }", " }")


def test_the_seed_alone_decides_the_result_and_nothing_is_left_behind(project, library, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # where libraries keep their own configuration
    project.write("test.csv", labelled(seed=1))
    tables = DATA, 'test = "test.csv"', model(library), LOSS
    here, in_a_worker, reseeded = project.one(*tables), project.one(*tables, jobs=1), project.one(*tables, seed=1)
    assert here.outcome == "passed", here.message
    assert here.value == in_a_worker.value != reseeded.value
    assert sorted(os.listdir()) == ["data.csv", "g.modelval.toml", "nets.py", "test.csv"]


def test_any_labels_and_column_names_give_the_same_result(project, library):
    expected = project.value(DATA, model(library), THREE, LOSS)
    project.write("data.csv", labelled(180, (3, 7)).set_axis(["a [mg/dl]", "b:c <1", 'd, "e"', "y"], axis=1))
    assert project.value(DATA, model(library), THREE, LOSS) == pytest.approx(expected)


def test_a_parameter_that_is_unset_can_be_searched(project, library):
    name = MODELS[library][2]
    searched = project.value(DATA, model(library), f"search.space.{name} = [2]", THREE, LOSS)
    assert searched == project.value(DATA, model(library, f"{name} = 2"), THREE, LOSS)


def test_a_misspelt_parameter_is_an_error(project, library):
    name = MODELS[library][3]
    for tables in ([model(library, f"{name} = 2")], [model(library), f"search.space.{name} = [2]"]):
        assert name.removeprefix("module__") in project.error(DATA, *tables, THREE, LOSS)


def test_rows_can_be_set_aside_for_early_stopping(project, library):
    stops = "early_stopping = true" if library == "sklearn" else ""
    assert project.one(DATA, model(library, stops), "early_stopping = 0.2", THREE, "[thresholds]\naccuracy = 0.6")


def test_a_misspelling_in_the_users_own_search_is_an_error(project):
    project.write("data.csv", labelled())
    search = 'params = { estimator.estimator = "lightgbm.LGBMClassifier", param_grid.num_laeves = [3] }'
    reason = project.error(DATA, '[model]\nestimator = "sklearn.model_selection.GridSearchCV"', search, LOSS)
    assert reason == "LightGBM has no parameter `num_laeves`\ndid you mean `num_leaves`?"


def test_scale_pos_weight_weighs_the_positive_class(project):
    project.write("data.csv", rows := labelled(200, ("legit",) * 4 + ("fraud",)))
    booster = '[model]\nestimator = "xgboost.XGBClassifier"\nparams = { n_estimators = 5, max_depth = 1, scale_pos_weight = 8 }'
    coded = rows.assign(y=(rows["y"] == "fraud").astype(int))
    expected = by_hand(coded, XGBClassifier(n_estimators=5, max_depth=1, scale_pos_weight=8), scoring="recall")
    assert project.value(DATA, 'positive = "fraud"', booster, "[thresholds]\nrecall = 0.5") == pytest.approx(expected)
    assert project.error(DATA, booster, ACCURACY).startswith("`scale_pos_weight` needs to know which class is positive")


@pytest.mark.needs("catboost")
def test_catboost_takes_categories_with_gaps_and_its_own_name_for_the_seed(project):
    from catboost import CatBoostClassifier

    rows = labelled().assign(kind=lambda rows: np.where(rows["x0"] > 1, "a", None), code=[1, 2, None] * 40)
    project.write("data.csv", rows)
    filled = rows.assign(kind=rows["kind"].fillna(""), code=["1", "2", ""] * 40)
    expected = []
    for train, test in folds(3).split(rows, rows["y"]):
        booster = CatBoostClassifier(
            10, verbose=0, random_seed=5, cat_features=["kind", "code"], allow_writing_files=False
        )
        booster.fit(filled.drop(columns="y").iloc[train], rows["y"][train])
        expected.append(log_loss(rows["y"][test], booster.predict_proba(filled.drop(columns="y").iloc[test])))
    settings = model("catboost", 'random_seed = 5, cat_features = ["kind", "code"]')
    assert project.one(DATA, settings, THREE, LOSS).rounds == pytest.approx(expected)


@pytest.mark.parametrize("shape", ["column", "vector"])
@pytest.mark.needs("skorch")
def test_a_skorch_net_learns_a_regression_whichever_shape_it_returns(project, shape):
    project.write("nets.py", NETS)
    project.write("data.csv", measured(300))
    params = f'params = {{ module.estimator = "nets:{shape}", lr = 0.02, batch_size = 32, verbose = 0 }}'
    assert (
        project.value(DATA, '[model]\nestimator = "skorch.NeuralNetRegressor"', params, THREE, "[thresholds]\nr2 = 0.1")
        > 0.6
    )


@pytest.mark.needs("skorch")
def test_weights_drawn_as_pytorch_is_first_imported_are_seeded(project):
    project.write("data.csv", labelled())
    project.write("nets.py", NETS + "import skorch\nnet = skorch.NeuralNetClassifier(Net(), max_epochs=1, verbose=0)")
    assert len({project.value(DATA, '[model]\nestimator = "nets:net"', THREE, LOSS, jobs=jobs) for jobs in (1, 2)}) == 1


def as_category(frame):
    return frame.astype({"home plan": "category"})


def encoded(*first):
    words = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="blank"), OneHotEncoder(handle_unknown="ignore")
    )
    return make_pipeline(
        *first, make_column_transformer((words, ["home plan"]), remainder="passthrough"), LogisticRegression()
    )


SAVED = {
    "encoder": (encoded, None),
    "encoder in a search": (lambda: GridSearchCV(encoded(), {}), None),
    "encoder behind own code": (lambda: encoded(FunctionTransformer(pd.DataFrame.copy)), None),
    "histogram boosting": (lambda: HistGradientBoostingClassifier(max_iter=5), as_category),
    "lightgbm": (lambda: LGBMClassifier(n_estimators=5, verbose=-1, min_data_per_group=5), as_category),
    "xgboost": (lambda: XGBClassifier(n_estimators=5, enable_categorical=True), as_category),
    "catboost": (
        lambda: pkgutil.resolve_name("catboost.CatBoostClassifier")(
            5, verbose=0, cat_features=["home plan"], allow_writing_files=False
        ),
        None,
    ),
}
SPELLINGS = {
    "plain": ["a", "b", "c"],
    "padded": [" a", " b", " c"],
    "zeros": ["01", "02", "03"],
    "none": ["a", "b", "None"],
}


@pytest.mark.parametrize(
    ("kind", "spelling"),
    [
        needing("catboost", kind, spelling) if kind == "catboost" else (kind, spelling)
        for kind in SAVED
        for spelling in SPELLINGS
        if (kind, spelling) != ("catboost", "none")  # CatBoost cannot be fitted on a missing category
    ],
)
def test_a_saved_model_gets_its_columns_by_name_and_as_it_knows_them(project, kind, spelling):
    make, cast = SAVED[kind]

    def as_its_owner_reads(seed):
        rows = labelled(240, (0, 1), seed)
        rows["home plan"] = np.array(SPELLINGS[spelling])[np.where(np.arange(240) % 5, 2 * rows["y"], 1)]
        columns = ["home plan", "x2", "y", "x0", "x1"] if seed else [*X, "home plan", "y"]
        rows = pd.read_csv(project.write("data.csv", rows[columns]), dtype={"home plan": str})
        return (cast or pd.DataFrame)(rows[[*X, "home plan"]]), rows["y"]

    joblib.dump(fitted := make().fit(*as_its_owner_reads(0)), "m.joblib")
    x, y = as_its_owner_reads(1)
    value = project.value(DATA, "held_out = true", '[model]\nartifact = "m.joblib"', LOSS)
    assert value == pytest.approx(log_loss(y, fitted.predict_proba(x)), abs=1e-6)


def test_categories_that_reading_would_merge_are_refused(project):
    rows = labelled().assign(**{"home plan": ["a", " a", "b"] * 40})
    joblib.dump(encoded().fit(rows.drop(columns="y"), rows["y"]), "m.joblib")
    project.write("data.csv", rows)
    reason = project.error(DATA, "held_out = true", '[model]\nartifact = "m.joblib"', LOSS)
    assert reason.startswith("the saved model knows ' a', 'a' in `home plan`")


def test_a_saved_model_without_names_says_which_columns_it_was_given(project):
    project.write("data.csv", rows := labelled())
    joblib.dump(LogisticRegression().fit(rows[X].to_numpy(), rows["y"]), "m.joblib")
    tables = "held_out = true", '[model]\nartifact = "m.joblib"', LOSS
    assert project.one(DATA, *tables).evidence.notes == [
        "the saved model has no column names, and is given x0, x1, x2 in this order"
    ]
    assert project.error(DATA, 'ignore = ["x2"]', *tables).startswith(
        "the saved model was fitted on 3 columns without names, and there are 2"
    )
