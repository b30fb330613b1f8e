"""Other shapes of data and gate, where the gate should at least be no slower than by hand."""

import numpy as np
from scipy import sparse

from benchmarks.harness import Workload, print_races, table_of, writes
from benchmarks.speed import DATA, IMPORTS, LOGISTIC, given_scores, thresholds

FIVE = "[validation]\nfolds = 5\n"
ACCURACY = '{"accuracy": "accuracy"}'


def sparse_data(folder):
    x = sparse.random(50_000, 100_000, density=3e-4, format="csr", random_state=np.random.default_rng(0))
    sparse.save_npz(folder / "x.npz", x, compressed=False)
    np.save(folder / "y.npy", (x @ np.random.default_rng(1).normal(size=100_000) > 0).astype(int))
    source = 'import numpy, scipy.sparse\ndef load(): return scipy.sparse.load_npz("x.npz"), numpy.load("y.npy")\n'
    (folder / "source.py").write_text(source)


def mixed_columns(rows=100_000):
    rng, frame = np.random.default_rng(0), table_of(rows, 8)
    return frame.assign(**{f"c{index}": rng.choice([f"kind {code}" for code in range(6)], rows) for index in range(8)})


WORKLOADS = [
    Workload(
        "Wide: 500 rows × 10,000 features",
        writes(lambda: table_of(500, 10_000)),
        {"gate": DATA + LOGISTIC + FIVE + thresholds("accuracy")},
        IMPORTS + f"def test(): validate(LOGISTIC, *load(), folds(5), {ACCURACY})",
    ),
    Workload(
        "Tall: a million rows × 10 features",
        writes(lambda: table_of(1_000_000, 10)),
        {"gate": DATA + LOGISTIC + FIVE + thresholds("accuracy", "auc")},
        IMPORTS + "def test(): validate(LOGISTIC, *load(), folds(5), BOTH)",
        tolerance=1e-5,
    ),
    Workload(
        "Sparse: 50,000 × 100,000, from a loader",
        sparse_data,
        {
            "gate": '[dataset]\nloader = "source:load"\n'
            '[model]\nestimator = "sklearn.linear_model.LogisticRegression"\n' + thresholds("accuracy", "auc")
        },
        IMPORTS + "import source\ndef test(): validate(LogisticRegression(), *source.load(), folds(10), BOTH)",
        tolerance=1e-4,
    ),
    Workload(
        "Mixed columns, 100,000 rows",
        writes(mixed_columns),
        {
            "gate": DATA
            + '[model]\nestimator = "sklearn.linear_model.LogisticRegression"\npreprocess = "auto"\n'
            + thresholds("accuracy", "auc")
        },
        IMPORTS
        + """
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

def test():
    frame = pd.read_csv("data.csv")
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), [f"x{index}" for index in range(8)]),
        (OneHotEncoder(handle_unknown="ignore"), [f"c{index}" for index in range(8)]),
    )
    validate(make_pipeline(encode, LogisticRegression()), frame.drop(columns="y"), frame["y"], folds(10), BOTH)
""",
        tolerance=1e-4,
    ),
    Workload(
        "Boosting, one hold-out of 200,000 rows",
        writes(lambda: table_of(200_000, 30)),
        {
            "gate": DATA
            + '[model]\nestimator = "sklearn.ensemble.HistGradientBoostingClassifier"\n'
            + '[validation]\nscheme = "holdout"\n'
            + thresholds("accuracy", "auc")
        },
        IMPORTS
        + """
from sklearn.ensemble import HistGradientBoostingClassifier

def test():
    split = ms.StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
    validate(HistGradientBoostingClassifier(random_state=0), *load(), split, BOTH)
""",
    ),
    Workload(
        "200 classes, 40,000 rows",
        writes(
            lambda: table_of(40_000, 30).assign(
                y=np.arange(40_000) % 200, x0=lambda frame: frame["x0"] + frame["y"] / 4
            )
        ),
        {
            "gate": DATA
            + '[model]\nestimator = "sklearn.naive_bayes.GaussianNB"\n'
            + FIVE
            + "[thresholds]\nf1_macro = 0.001\nauc_macro = 0.1\n"
        },
        IMPORTS
        + "from sklearn.naive_bayes import GaussianNB\n"
        + 'def test(): validate(GaussianNB(), *load(), folds(5), {"f1_macro": "f1_macro", "auc_macro": "roc_auc_ovr"})',
    ),
    Workload(
        "2,000 slices of 200,000 given predictions",
        writes(lambda: given_scores(200_000).assign(shop=np.arange(200_000) % 2000)),
        {
            "gate": DATA
            + '[model]\nprobabilities = { 1 = "p" }\n[thresholds]\nauc = ">= 0.1 by shop"\nf1 = ">= 0.01 by shop"\n'
        },
        """
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

def test():
    shops = [rows for _, rows in pd.read_csv("data.csv").groupby("shop")]
    record("auc", min(roc_auc_score(rows["y"], rows["p"]) for rows in shops))
    record("f1", min(f1_score(rows["y"], rows["p"] > 0.5) for rows in shops))
""",
    ),
    Workload(
        "200 thresholds",
        writes(lambda: table_of(2000, 20)),
        {
            "gate": DATA
            + LOGISTIC
            + "[thresholds]\n"
            + "".join(f't{index} = "fbeta({index / 50}) >= 0.1"\n' for index in range(1, 201))
        },
        IMPORTS
        + """
from sklearn.metrics import fbeta_score, make_scorer

def test():
    scorers = {f"t{index}": make_scorer(fbeta_score, beta=index / 50) for index in range(1, 201)}
    validate(LOGISTIC, *load(), folds(10), scorers)
""",
    ),
]


def main(names):
    print_races(WORKLOADS, names)
