"""A gate gives what a real Pipeline gives under scikit-learn's own cross-validation."""

import importlib.util
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import ACCURACY, DATA, DIABETES, IRIS, LOSS, X, folds, labelled, needing, validation
from sklearn import datasets
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, silhouette_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pytest_modelval.sources import building

pytestmark = pytest.mark.filterwarnings("ignore")
IMPORTS = """
import numpy as np, random, sklearn
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFECV, SelectKBest, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import *

def request_weights(step, alias):
    with sklearn.config_context(enable_metadata_routing=True):
        return step.set_fit_request(sample_weight=alias)
"""
SAMPLER_IMPORTS = """
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
"""


def own_module(project, code):
    """Write own.py, and import it here too."""
    imports = IMPORTS + (SAMPLER_IMPORTS if "make_sampling_pipeline" in code else "")
    spec = importlib.util.spec_from_file_location("own", project.write("own.py", imports + code))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def own(more=""):
    return f'[model]\nestimator = "own:build"\n{more}'


def losses(model, x, y, cv=None, fit_params=lambda train: {}, weights=None, groups=None):
    found = []
    for train, test in (cv or folds(3)).split(x, y, groups):
        np.random.seed(0)
        fitted = clone(model).fit(x.iloc[train], y.iloc[train], **fit_params(train))
        found.append(
            log_loss(
                y.iloc[test],
                fitted.predict_proba(x.iloc[test]),
                sample_weight=None if weights is None else weights[test],
            )
        )
    return pytest.approx(found, abs=1e-7)


def generated(seed):
    """The source of a random pipeline, and whether its data has a text column."""
    pick = np.random.default_rng(seed).choice
    has_text = seed % 2
    encoder = pick(["OneHotEncoder(sparse_output=False)", "OrdinalEncoder()"])
    text = pick(["['kind']", "make_column_selector(dtype_include=[object, 'string'])", "[3]"])
    scaler = pick(["StandardScaler()", "MinMaxScaler()", "RobustScaler()", "StandardScaler(copy=False)"])
    steps = [f"make_column_transformer(({encoder}, {text}), remainder={scaler})"] if has_text else []
    middle = [
        scaler, "StandardScaler()", "PCA(2)", "SimpleImputer()", "PolynomialFeatures(2)", "'passthrough'",
        "SelectKBest(mutual_info_classif, k=2)", "make_union(PCA(1), MinMaxScaler())", "FunctionTransformer(np.tanh)",
    ]  # fmt: skip
    steps += list(pick(middle, pick(3), replace=False))
    sampler = pick(["", "", "SMOTE(random_state=0)", "RandomUnderSampler(random_state=0)"])
    last = pick(
        [
            "LogisticRegression()", "LogisticRegression()", "KNeighborsClassifier()",
            "RandomForestClassifier(5, min_samples_leaf=5, random_state=0)",
            "HistGradientBoostingClassifier(max_iter=3)", "LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)",
            "CalibratedClassifierCV(LogisticRegression(), cv=2)",
            "GridSearchCV(LogisticRegression(), {'C': [0.1, 1]}, cv=2)",
            "VotingClassifier([('a', LogisticRegression()), ('b', KNeighborsClassifier())], voting='soft')",
        ]
    )  # fmt: skip
    maker = "make_sampling_pipeline" if sampler else "make_pipeline"
    output = pick(["", ".set_output(transform='pandas')"])
    return f"{maker}({', '.join(filter(None, [*steps, sampler, last]))}){output}", has_text


def mark_seed(seed):
    return needing("imblearn", seed) if "sampling" in generated(seed)[0] else seed


@pytest.mark.parametrize("seed", [mark_seed(seed) for seed in range(40)])
def test_generated_pipelines_equal_scikit_learns(project, seed):
    source, has_text = generated(seed)
    rows = labelled(90, [("no", "no", "yes"), (3, 1, 2), (False, True)][seed % 3], seed)
    if has_text:
        rows.insert(3, "kind", np.resize(["a", "b", "b", "c"], 90))
    rows = pd.read_csv(project.write("data.csv", rows))
    model = own_module(project, f"def build(): return {source}").build()
    verdict = project.one(DATA, own(), validation(folds=3), LOSS)
    assert verdict.rounds == losses(model, rows.drop(columns="y"), rows["y"]), (source, verdict.message)


def test_text_reaches_the_users_steps_as_text_and_only_then_becomes_categories(project):
    project.write("data.csv", rows := labelled().assign(kind=lambda rows: np.where(rows["x1"] > 0, "A", "b")))
    module = own_module(
        project,
        "def lower(x): return x.assign(kind=x['kind'].str.lower() + '!') if x['kind'].dtype != 'category' else 1 / 0\n"
        "def build(): return make_pipeline(FunctionTransformer(lower), HistGradientBoostingClassifier(max_iter=5))",
    )
    expected = losses(module.build()[-1], rows[[*X, "kind"]].astype({"kind": "category"}), rows["y"])
    assert project.one(DATA, own(), validation(folds=3), LOSS).rounds == expected


def test_a_search_around_a_text_pipeline_gets_documents(project):
    rows = labelled().assign(note=lambda rows: np.where(rows["x0"] > 0.5, "fine day", "poor day"))
    project.write("data.csv", rows[["note", "y"]])
    pipeline = "make_pipeline(TfidfVectorizer(), LogisticRegression())"
    module = own_module(project, f"def build(): return GridSearchCV({pipeline}, {{'logisticregression__C': [1, 9]}})")
    assert project.one(DATA, own(), validation(folds=3), LOSS).rounds == losses(module.build(), rows["note"], rows["y"])


def generate_weighted_pipeline(seed):
    """Return a pipeline's source, and the keywords under which its own `fit` takes the weights."""
    pick = np.random.default_rng(seed).choice
    is_routed = seed % 3 > 0
    requests = set()

    def wrap(source):
        request = pick(["True", "False", "'w'"]) if is_routed else None
        requests.add(request)
        return f"request_weights({source}, {request})" if request else source

    makers = [
        lambda: wrap("StandardScaler()"),
        lambda: wrap("KBinsDiscretizer(3, encode='onehot-dense', quantile_method='averaged_inverted_cdf')"),
        lambda: f"make_column_transformer(({wrap('StandardScaler()')}, [0, 1]))",
        lambda: f"make_pipeline({wrap('StandardScaler()')}, MinMaxScaler())",
        lambda: "PolynomialFeatures(2)",
    ]
    steps = [makers[index]() for index in pick(len(makers), 1 + pick(2), replace=False)]
    last = pick(["LogisticRegression(C=0.05)", "RandomForestClassifier(3, max_depth=2, random_state=0)"])
    source = f"make_pipeline({', '.join(steps)}, {wrap(last)})"
    keywords = [name for request, name in (("True", "sample_weight"), ("'w'", "w")) if request in requests]
    return source, keywords if is_routed else [f"{last.partition('(')[0].lower()}__sample_weight"], is_routed


@pytest.mark.parametrize("is_native", [True, False], ids=["native", "stepwise"])
@pytest.mark.parametrize("seed", range(18))
def test_generated_weighted_pipelines_match_pipeline_fit(project, monkeypatch, seed, is_native):
    if not is_native:
        monkeypatch.setattr(building, "find_native_pipeline", lambda *_: None)
    source, keywords, is_routed = generate_weighted_pipeline(seed)
    check_weighted_pipeline(project, source, is_routed, keywords)


@pytest.mark.parametrize(
    ("model", "routing", "keywords"),
    [
        ("make_pipeline(request_weights(StandardScaler(), True), KNeighborsClassifier())", True, ["sample_weight"]),
        ("GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {})", False, ["logisticregression__sample_weight"]),
    ],
)  # fmt: skip
def test_weights_reach_the_steps_that_can_take_them(project, model, routing, keywords):
    check_weighted_pipeline(project, model, routing, keywords)


def check_weighted_pipeline(project, source, is_routed, keywords):
    project.write("data.csv", rows := labelled().assign(w=lambda rows: np.where(rows["x0"] > 1, 9.0, 1.0)))
    module, weights = own_module(project, f"def build(): return {source}"), rows["w"].to_numpy()
    with sklearn.config_context(enable_metadata_routing=is_routed):
        expected = losses(
            module.build(), rows[X], rows["y"], None, lambda train: dict.fromkeys(keywords, weights[train]), weights
        )
    verdict = project.one(DATA, 'weights = "w"', own(), validation(folds=3), LOSS)
    assert verdict.rounds == expected, (source, verdict.message)


@pytest.mark.parametrize(
    ("keys", "last", "is_native"),
    [
        ("", "LogisticRegression()", True),
        ("search.space.logisticregression__C = [1, 2]", "LogisticRegression()", False),
        ("", "HistGradientBoostingClassifier()", False),
    ],
)
def test_plain_pipeline_is_fitted_by_its_own_fit(project, monkeypatch, keys, last, is_native):
    project.write("data.csv", labelled())
    module = own_module(project, f"def build(): return make_pipeline(MinMaxScaler(), {last}, memory='cache')")
    monkeypatch.setitem(sys.modules, "own", module)
    source = project.prepare(DATA, own(keys), LOSS).experiments["model"].source
    assert (source.recipe({}).native_pipeline is not None) == is_native
    source.fit(np.arange(100), {})
    assert not (project.path / "cache").exists()


def test_factory_pipeline_exposes_its_last_step(project):
    project.write("data.csv", rows := labelled().assign(x2=lambda rows: rows["x2"] * 1000))
    scaled = StandardScaler().fit_transform(rows[X])
    own_module(
        project, "from sklearn.cluster import KMeans\ndef build(): return make_pipeline(StandardScaler(), KMeans(2))"
    )
    value = project.value(DATA, own(), validation(scheme="training"), "[thresholds]\nsilhouette = 0.1")
    assert value == pytest.approx(silhouette_score(scaled, KMeans(2, random_state=0).fit_predict(scaled)))
    own_module(project, "def build(): return make_pipeline(StandardScaler(), RandomForestClassifier(30))")
    forest = RandomForestClassifier(30, oob_score=True, random_state=0).fit(scaled, rows["y"])
    assert project.value(DATA, own(), validation(scheme="oob"), ACCURACY) == pytest.approx(forest.oob_score_)
    own_module(project, "def build(): return make_pipeline(StandardScaler(), LogisticRegression())")
    loss = log_loss(rows["y"], LogisticRegression().fit(scaled, rows["y"]).predict_proba(scaled), normalize=False)
    assert project.value(DATA, own(), "[thresholds]\naic = 1e9") == pytest.approx(8 + 2 * loss)
    own_module(
        project,
        "def build(): return make_pipeline(StandardScaler(), LGBMClassifier(verbose=-1, early_stopping_round=2))",
    )
    assert project.one(DATA, own("early_stopping = 0.2"), validation(folds=2), ACCURACY).outcome == "passed"


def test_frozen_pipeline_that_selects_columns_by_name_gets_a_frame(project):
    project.write("data.csv", labelled())
    project.write("test.csv", test := labelled(seed=1))
    module = own_module(
        project,
        "import pandas\nfrom sklearn.frozen import FrozenEstimator\n"
        "def build():\n"
        "    rows = pandas.read_csv('data.csv')\n"
        "    model = make_pipeline(make_column_transformer((StandardScaler(), ['x1', 'x0'])), LogisticRegression())\n"
        "    return FrozenEstimator(model.fit(rows.drop(columns='y'), rows['y']))",
    )
    expected = log_loss(test["y"], module.build().predict_proba(test[X]))
    assert project.value(DATA, 'test = "test.csv"', own(), LOSS) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        "GridSearchCV(LogisticRegression(), {'C': [0.01, 0.1, 1]}, cv=GroupKFold(3))",
        "make_pipeline(StandardScaler(), CalibratedClassifierCV(LogisticRegression(), cv=GroupKFold(3)))",
        pytest.param(
            "make_pipeline(RFECV(LogisticRegression(), cv=GroupKFold(3)), LogisticRegression())",
            marks=pytest.mark.above_floors,  # a Pipeline routes groups to RFECV from scikit-learn 1.9.1 on
        ),
    ],
)
def test_groups_reach_the_users_own_splitters(project, model):
    project.write("data.csv", rows := labelled().assign(g=np.arange(120) % 10))
    module, groups = own_module(project, f"def build(): return {model}"), rows["g"].to_numpy()
    outer = ms.GroupKFold(3, shuffle=True, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        expected = losses(
            module.build(), rows[X], rows["y"], outer, lambda train: {"groups": groups[train]}, groups=groups
        )
    assert project.one(DATA, 'groups = "g"', own(), validation(folds=3, stratify=False), LOSS).rounds == expected


def test_a_kernel_is_cut_by_rows_and_columns_also_in_a_search_and_after_dropped_rows(project):
    project.write("data.csv", rows := labelled())
    load = "def load():\n    import pandas\n    rows = pandas.read_csv('data.csv'); x = rows.iloc[:, :3].to_numpy()\n    return x @ x.T, rows['y'].mask(rows.index < 9)"
    project.write("own.py", load)
    x, y = rows[X].to_numpy()[9:], rows["y"][9:]
    search = ms.GridSearchCV(SVC(kernel="precomputed"), {"C": [0.001, 1]}, cv=folds(5))
    model = '[model]\nestimator = "sklearn.svm.SVC"\nparams.kernel = "precomputed"\nsearch.space.C = [0.001, 1]'
    verdict = project.one('[dataset]\nloader = "own:load"\nmissing_target = "drop"', model, ACCURACY)
    assert verdict.rounds == pytest.approx(ms.cross_val_score(search, x @ x.T, y, cv=folds()))
    assert project.error(DATA, model, ACCURACY).startswith("SVC takes a kernel or distances")


def test_a_search_whose_parameter_removes_a_step_picks_grid_searchs_winner(project):
    module = own_module(
        project,
        "def build(scale=True): return make_pipeline(*[StandardScaler()] * scale, PCA(), LogisticRegression(max_iter=999))",
    )
    x, y = datasets.load_iris(return_X_y=True)
    search = ms.GridSearchCV(module.build(False), {"pca__n_components": [1, 4]}, cv=folds(5))
    model = own("search.space = { scale = false, pca__n_components = [1, 4] }")
    assert project.one(IRIS, model, validation(folds=3), ACCURACY).rounds == pytest.approx(
        ms.cross_val_score(search, x, y, cv=folds(3))
    )


IN_PLACE = """
class InPlace(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0): self.alpha = alpha
    def fit(self, x, y):
        self.mean_ = y.mean()
        y -= self.mean_
        self.ridge_ = Ridge(self.alpha, fit_intercept=False).fit(x, y)
        return self
    def predict(self, x): return self.ridge_.predict(x) + self.mean_

class Noise(TransformerMixin, BaseEstimator):
    def fit(self, x, y): self.shift_ = np.random.normal(); return self
    def transform(self, x): return x

class Drawing(InPlace):
    def fit(self, x, y): return super().fit(x, y + 50 * np.random.normal(size=len(y)))

def build(): return InPlace()
def drawing(): return make_pipeline(Noise(), Drawing())
"""


def test_one_candidates_work_in_place_does_not_reach_the_next(project):
    module, (x, y) = own_module(project, IN_PLACE), datasets.load_diabetes(return_X_y=True)
    splits = ms.KFold(5, shuffle=True, random_state=0)
    expected = ms.cross_val_score(ms.GridSearchCV(module.build(), {"alpha": [100, 0.01]}, cv=splits), x, y, cv=splits)
    verdict = project.one(
        DIABETES, own("search.space.alpha = [100, 0.01]"), validation(folds=5), "[thresholds]\nr2 = 0.1"
    )
    assert verdict.rounds == pytest.approx(expected)


def test_a_candidate_draws_the_same_numbers_whichever_came_before_it(project):
    own_module(project, IN_PLACE)

    def inner_scores(alphas):
        model = f'[model]\nestimator = "own:drawing"\nsearch.space.drawing__alpha = {alphas}'
        verdict = project.one(DIABETES, model, validation(folds=2), "[thresholds]\nr2 = 0.1")
        return [winner.inner for winner in verdict.evidence.search.winners]

    assert inner_scores([1000, 0.01]) == inner_scores([0.01])


def test_the_order_of_a_set_does_not_change_between_runs(project):
    project.write("data.csv", labelled())
    own_module(
        project,
        "def pick(x): return x[list(set(x.columns))[:1]]\ndef build(): return make_pipeline(FunctionTransformer(pick), LogisticRegression())",
    )
    assert len({project.value(DATA, own(), LOSS, jobs=1) for _ in range(3)}) == 1
