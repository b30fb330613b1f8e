"""The workloads that have targets."""

import numpy as np
import pandas as pd

from benchmarks.harness import Workload, print_races, table_of, writes

DATA = '[dataset]\npath = "data.csv"\ntarget = "y"\n'
SCALED = """[model]
steps = [{{ estimator = "sklearn.preprocessing.StandardScaler" }}, {{ estimator = "sklearn.linear_model.{}" }}]
"""
LOGISTIC, RIDGE = SCALED.format("LogisticRegression"), SCALED.format("Ridge")
EIGHT = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced_accuracy", "precision": "precision", "recall": "recall",
    "f1": "f1", "auc": "roc_auc", "average_precision": "average_precision", "mcc": "matthews_corrcoef",
}  # fmt: skip

IMPORTS = """
import numpy as np, pandas as pd
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

def load(path="data.csv"):
    frame = pd.read_csv(path)
    return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

def folds(count):
    return ms.StratifiedKFold(count, shuffle=True, random_state=0)

def validate(model, x, y, cv, scoring, prefix=""):
    scores = ms.cross_validate(model, x, y, cv=cv, scoring=scoring, n_jobs=N_JOBS)
    for name in scoring:
        record(prefix + name, scores["test_" + name].mean())

LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
BOTH = {"accuracy": "accuracy", "auc": "roc_auc"}
"""


def thresholds(*names):
    return "[thresholds]\n" + "".join(f"{name} = 0.1\n" for name in names)


def short_texts(rows=5000):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnoprstuw"), rng.integers(3, 9))) for _ in range(8000)])
    labels, common = rng.integers(2, size=rows), 1 / np.arange(5, 8005)
    leaning = [common * rng.lognormal(0, 0.6, 8000) for _ in range(2)]
    texts = [
        " ".join(rng.choice(words, rng.integers(6, 28), p=leaning[label] / leaning[label].sum())) for label in labels
    ]
    return pd.DataFrame({"text": texts, "y": labels})


def given_scores(rows=1_000_000):
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.3).astype(int)
    return pd.DataFrame({"y": y, "p": 1 / (1 + np.exp(1.5 - 2 * y - rng.normal(size=rows)))}).round(7)


def twenty_files(folder):
    for index in range(20):
        table_of(400 + 20 * index, 12, seed=index).to_csv(folder / f"data{index}.csv", index=False)


WORKLOADS = [
    Workload(
        "10-fold, 500 rows",
        writes(lambda: table_of(500, 20)),
        {"gate": DATA + LOGISTIC + thresholds("accuracy", "auc")},
        IMPORTS + "def test(): validate(LOGISTIC, *load(), folds(10), BOTH)",
        target=1.2,
    ),
    Workload(
        "Forest, 20,000 rows, 5-fold",
        writes(lambda: table_of(20_000, 20)),
        {
            "gate": DATA
            + '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\n[validation]\nfolds = 5\n'
            + thresholds("accuracy", "auc")
        },
        IMPORTS
        + "from sklearn.ensemble import RandomForestClassifier\n"
        + "def test(): validate(RandomForestClassifier(random_state=0), *load(), folds(5), BOTH)",
        target=1.2,
        tolerance=1e-5,
    ),
    Workload(
        "1,000 bootstrap rounds, 8 metrics",
        writes(lambda: table_of(500, 20)),
        {"gate": DATA + LOGISTIC + '[validation]\nscheme = "bootstrap"\nrounds = 1000\n' + thresholds(*EIGHT)},
        IMPORTS
        + f"""
def test():
    x, y = load()
    bags = (np.random.default_rng([0, number]).integers(len(y), size=len(y)) for number in range(1000))
    validate(LOGISTIC, x, y, ((bag, np.setdiff1d(np.arange(len(y)), bag)) for bag in bags), {EIGHT})
""",
        target=5,
    ),
    Workload(
        "LOOCV, scaler and logistic regression, 2,000 rows",
        writes(lambda: table_of(2000, 20)),
        {"gate": DATA + LOGISTIC + '[validation]\nscheme = "loocv"\n' + thresholds("accuracy")},
        IMPORTS
        + """
def test():
    x, y = load()
    record("accuracy", np.mean(ms.cross_val_predict(LOGISTIC, x, y, cv=ms.LeaveOneOut(), n_jobs=N_JOBS) == y))
""",
        target=2,
    ),
    Workload(
        "LOOCV, scaler and ridge, 10,000 rows",
        writes(lambda: table_of(10_000, 20, classes=0)),
        {"gate": DATA + RIDGE + '[validation]\nscheme = "loocv"\n[thresholds]\nmse = 9\n'},
        IMPORTS
        + """
def test():
    x, y = load()
    model = make_pipeline(StandardScaler(), Ridge())
    record("mse", np.mean((ms.cross_val_predict(model, x, y, cv=ms.LeaveOneOut(), n_jobs=N_JOBS) - y) ** 2))
""",
        target=15,
        tolerance=1e-10,
    ),
    Workload(
        "Nested text search, 5,000 texts, 12 values, 5 × 3-fold",
        writes(short_texts),
        {
            "gate": DATA
            + """
[model]
steps = [
  { estimator = "sklearn.feature_extraction.text.TfidfVectorizer", columns = "text" },
  { estimator = "sklearn.naive_bayes.MultinomialNB" },
]
search.validation.folds = 3
search.space.multinomialnb__alpha = { min = 0.1, max = 1.2, step = 0.1 }
[validation]
folds = 5
"""
            + thresholds("accuracy")
        },
        IMPORTS
        + """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB

def test(tmp_path):
    frame = pd.read_csv("data.csv")
    model = make_pipeline(TfidfVectorizer(), MultinomialNB(), memory=str(tmp_path))
    search = ms.GridSearchCV(model, {"multinomialnb__alpha": np.arange(1, 13) / 10}, cv=folds(3), n_jobs=N_JOBS)
    record("accuracy", ms.cross_val_score(search, frame["text"].tolist(), frame["y"].to_numpy(), cv=folds(5)).mean())
""",
        target=3,
    ),
    Workload(
        "20 gate files",
        twenty_files,
        {
            f"g{index}": DATA.replace("data.csv", f"data{index}.csv") + LOGISTIC + thresholds("accuracy", "f1", "auc")
            for index in range(20)
        },
        IMPORTS
        + """
import pytest

@pytest.mark.parametrize("index", range(20))
def test(index):
    validate(LOGISTIC, *load(f"data{index}.csv"), folds(10), BOTH | {"f1": "f1"}, f"g{index}::")
""",
        target=2.5,
    ),
    Workload(
        "Confidence limits, a million given predictions",
        writes(given_scores),
        {
            "gate": DATA
            + '[model]\nprobabilities = { 1 = "p" }\n[thresholds]\n'
            + "".join(f'{name} = ">= 0.1 with 95% confidence"\n' for name in ("auc", "f1", "accuracy"))
        },
        """
import numpy as np, pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

def resampled(y, p, seed):
    rows = np.random.default_rng(seed).integers(len(y), size=len(y))
    y, p = y[rows], p[rows]
    return roc_auc_score(y, p), f1_score(y, p > 0.5), accuracy_score(y, p > 0.5)

def test():
    frame = pd.read_csv("data.csv")
    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    scores = Parallel(N_JOBS)(delayed(resampled)(y, p, seed) for seed in range(200))
    for name, limit in zip(("auc", "f1", "accuracy"), np.quantile(scores, 0.05, axis=0)):
        record(name, limit)
""",
        target=20,
        tolerance=5e-4,
    ),
]


def main(names):
    print_races(WORKLOADS, names)
