"""Searches, text and leave-one-out, where a gate makes fewer fits than scikit-learn does."""

import numpy as np
import pandas as pd

from benchmarks.harness import Workload, print_races, table_of, writes

GATE = """
[dataset]
path = "data.csv"
target = "y"
[model]
steps = [{steps}]
{more}
[thresholds]
accuracy = 0.3
"""
BY_HAND = """
import pandas as pd
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
{imports}

def folds(count):
    return StratifiedKFold(count, shuffle=True, random_state=0)

def test():
    rows = pd.read_csv("data.csv")
    x, y = rows.drop(columns="y").to_numpy().squeeze(), rows["y"].to_numpy()
    steps = [{steps}]
    model = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    record("accuracy", {score})
"""
SCALER = "sklearn.preprocessing.StandardScaler", {}
NEIGHBOURS = "sklearn.neighbors.KNeighborsClassifier", {}
TEN_SIZES = list(range(20, 201, 20))


def workload(name, frame, steps, more, score, target):
    def toml(params):
        return ", ".join(
            f"{key} = {list(value) if isinstance(value, tuple) else value!r}" for key, value in params.items()
        )

    in_gate = ", ".join(f'{{ estimator = "{path}", params = {{ {toml(params)} }} }}' for path, params in steps)
    imports = "\n".join(f"import {path.rpartition('.')[0]}" for path, _ in steps)
    by_hand = BY_HAND.format(
        imports=imports, steps=", ".join(f"{path}(**{params})" for path, params in steps), score=score
    )
    return Workload(name, writes(frame), {"gate": GATE.format(steps=in_gate, more=more)}, by_hand, target)


def nested(name, rows, steps, space, target):
    prefix = steps[-1][0].rpartition(".")[2].lower() + "__"
    named = {prefix + key: values for key, values in space.items()}
    more = "search.validation.folds = 3\n" + "".join(
        f"search.space.{key} = {values}\n" for key, values in named.items()
    )
    search = f"GridSearchCV(model, {named if len(steps) > 1 else space}, cv=folds(3))"
    score = f"cross_val_score({search}, x, y, cv=folds(4), n_jobs=N_JOBS).mean()"
    return workload(name, lambda: table_of(rows, 12, 3), steps, more + "[validation]\nfolds = 4", score, target)


def left_out(name, rows, steps, target):
    score = "(cross_val_predict(model, x, y, cv=LeaveOneOut(), n_jobs=N_JOBS) == y).mean()"
    return workload(name, lambda: table_of(rows, 12, 3), steps, '[validation]\nscheme = "loocv"', score, target)


def texts(rows=14_000):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("aeioubdklmnprst"), rng.integers(3, 9))) for _ in range(5000)])
    y = rng.integers(2, size=rows)
    return pd.DataFrame({"text": [" ".join(words[(rng.zipf(1.2, 20) + label) % len(words)]) for label in y], "y": y})


def boosted(name, rows, path, params, length="n_estimators"):
    space = {length: TEN_SIZES, "max_depth": [2, 4]}
    return nested(
        f"Ten lengths × two depths, {name}, {rows:,} rows", rows, [(path, params | {"random_state": 0})], space, 3
    )


WORKLOADS = [
    nested(
        "Ten forest sizes × two leaf sizes, 1,000 rows",
        1000,
        [("sklearn.ensemble.RandomForestClassifier", {"random_state": 0})],
        {"n_estimators": list(range(10, 101, 10)), "min_samples_leaf": [1, 5]},
        3,
    ),
    boosted("XGBoost", 2000, "xgboost.XGBClassifier", {"n_jobs": 1}),
    boosted("LightGBM", 2000, "lightgbm.LGBMClassifier", {"n_jobs": 1, "verbose": -1}),
    boosted("histograms", 2000, "sklearn.ensemble.HistGradientBoostingClassifier", {}, "max_iter"),
    boosted("gradient boosting", 300, "sklearn.ensemble.GradientBoostingClassifier", {"max_features": 3}),
    nested(
        "Twenty `n_neighbors` behind a scaler, 10,000 rows",
        10_000,
        [SCALER, NEIGHBOURS],
        {"n_neighbors": list(range(1, 21))},
        4,
    ),
    workload(
        "10-fold character n-gram TF-IDF, 14,000 texts",
        texts,
        [
            (
                "sklearn.feature_extraction.text.TfidfVectorizer",
                {"analyzer": "char_wb", "ngram_range": (2, 4), "min_df": 2},
            ),
            ("sklearn.linear_model.LogisticRegression", {}),
        ],
        "",
        "cross_val_score(model, x, y, cv=folds(10), n_jobs=N_JOBS).mean()",
        2.5,
    ),
    left_out("LOOCV, scaler and nearest neighbours, 9,000 rows", 9000, [SCALER, NEIGHBOURS], 6),
    left_out("LOOCV, Gaussian naive Bayes, 9,000 rows", 9000, [("sklearn.naive_bayes.GaussianNB", {})], 6),
    left_out(
        "LOOCV, linear discriminant, 5,500 rows",
        5500,
        [("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", {})],
        8,
    ),
]


def main(names):
    print_races(WORKLOADS, names)
