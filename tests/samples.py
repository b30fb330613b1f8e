"""Synthetic data, and the pieces that most test gates are made of."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

DATA = '[dataset]\npath = "data.csv"\ntarget = "y"'
IRIS = '[dataset]\nbuiltin = "iris"'
CANCER = '[dataset]\nbuiltin = "breast_cancer"'
DIABETES = '[dataset]\nbuiltin = "diabetes"'
LOGISTIC = '[model]\nestimator = "sklearn.linear_model.LogisticRegression"'
LINEAR = '[model]\nestimator = "sklearn.linear_model.LinearRegression"'
TREE = '[model]\nestimator = "sklearn.tree.DecisionTreeClassifier"'
STUMP = TREE + "\nparams = { max_depth = 1 }"
GIVEN = '[model]\npredicted = "p"'
ACCURACY = "[thresholds]\naccuracy = 0.5"
MSE = "[thresholds]\nmse = 1e6"
LOSS = "[thresholds]\nlog_loss = 9"
FINAL = '{ estimator = "sklearn.linear_model.LogisticRegression" }'
X = ["x0", "x1", "x2"]


def validation(**keys):
    return "[validation]\n" + "\n".join(
        f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}" for key, value in keys.items()
    )


def needing(module, *values, **options):
    """Return a test parameter with the `needs` mark."""
    return pytest.param(*values, marks=pytest.mark.needs(module), **options)


def asserting(text):
    return f'[thresholds]\nit = "{text}"'


def labelled(rows=120, labels=("no", "yes"), seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % len(labels))
    x = (rng.normal(size=(rows, 3)) + np.outer(codes, [1.2, 0.5, 0])).round(4)
    return pd.DataFrame(x, columns=X).assign(y=np.array(labels)[codes])


def measured(rows=80, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)).round(4)
    return pd.DataFrame(x, columns=X).assign(y=(x @ [2, -1, 0.5] + 10 + rng.normal(size=rows)).round(4))


def answered(rows, wrong, **columns):
    """Alternating labels, of which the first `wrong` are predicted wrongly."""
    y = np.arange(rows) % 2
    return pd.DataFrame({"y": y, "p": np.where(np.arange(rows) < wrong, 1 - y, y), **columns})


def folds(count=10, seed=0):
    return StratifiedKFold(count, shuffle=True, random_state=seed)


def by_hand(frame, model=None, cv=None, scoring=None, features=X, **options):
    model = LogisticRegression() if model is None else model
    return cross_val_score(model, frame[features], frame["y"], cv=cv or folds(), scoring=scoring, **options).mean()


def loss_by_hand(frame, model, **options):
    return pytest.approx(-by_hand(frame, model, scoring="neg_log_loss", **options), abs=1e-9)


TAGS = ["bug", "docs", "ui"]
OF_TAGS = '[dataset]\npath = "data.csv"\ntarget = ["bug", "docs", "ui"]'
OF_OUTPUTS = '[dataset]\npath = "data.csv"\ntarget = ["heat", "cool"]'
OF_QUERIES = DATA + '\nquery = "qid"'
OF_SERIES = DATA + '\ntime = "day"\nseries = "shop"'


def tagged(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)).round(4)
    return pd.DataFrame(x, columns=X).assign(
        **dict(zip(TAGS, (x + rng.normal(0, 0.6, x.shape) > 0.4).T * 1, strict=True))
    )


def two_outputs(rows=90, seed=0):
    frame = measured(rows, seed).rename(columns={"y": "heat"})
    return frame.assign(cool=(5 * frame["x2"] + np.random.default_rng(seed + 1).normal(0, 3, rows)).round(4))


def queried(queries=45, size=8, seed=0):
    """The rows of the queries are interleaved, and relevance is 0 to 2."""
    rows = measured(queries * size, seed)
    return rows.assign(y=np.digitize(rows["y"], [11, 13]), qid=[f"q{row % queries}" for row in range(len(rows))])


def with_outliers(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    is_odd = rng.permutation(np.arange(rows) % 10 == 0)
    x = rng.normal(size=(rows, 3)) * np.where(is_odd, 4, 1)[:, np.newaxis]
    return pd.DataFrame(x.round(4), columns=X).assign(y=is_odd * 1)


def over_time(shops=6, days=40, seed=0):
    """Day after day, with each shop's sales on a scale of its own."""
    rows = measured(shops * days, seed)
    day, shop = np.divmod(np.arange(len(rows)), shops)
    return rows.assign(y=(rows["y"] * (1 + shop / 100)).round(4), day=day, shop=[f"shop {one}" for one in shop])


def worded(rows=90, seed=0):
    """Short texts with many rare words, some blank and some repeated."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    words = np.array([f"{start}{middle}{end}" for start in "bDkmÉ" for middle in "aeiou" for end in ("n", "st", "ck")])
    texts = [" ".join(words[(rng.zipf(1.3, rng.integers(9)) + 3 * label) % len(words)]) for label in y]
    return pd.DataFrame({"text": texts, "y": y})
