"""A model that ships, on a million rows, against a test that loads it, predicts and scores."""

import functools

import joblib

from benchmarks.harness import Workload, print_races, table_of

ROWS = 1_000_000
GATE = """
[dataset]
path = "{file}"
target = "y"
held_out = true
{model}
[thresholds]
accuracy = 0.6
auc = 0.6
"""
BY_HAND = """
import pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score

def test():
    rows = pd.{reader}("{file}")
    x = rows.drop(columns="y")
    {predict}
    record("accuracy", accuracy_score(rows["y"], chances > 0.5))
    record("auc", roc_auc_score(rows["y"], chances))
"""
PICKLED = '[model]\nartifact = "m.joblib"', 'import joblib; chances = joblib.load("m.joblib").predict_proba(x)[:, 1]'
SERVE = """
import joblib
model = joblib.load("m.joblib")
def predict(frame): return model.predict_proba(frame)
"""


def linear(folder, x, y):
    from sklearn.linear_model import LogisticRegression

    joblib.dump(LogisticRegression().fit(x, y), folder / "m.joblib")
    (folder / "serve.py").write_text(SERVE)


def forest(folder, x, y):
    from sklearn.ensemble import RandomForestClassifier

    joblib.dump(RandomForestClassifier(50, max_depth=8, n_jobs=-1, random_state=0).fit(x, y), folder / "m.joblib")


def booster(folder, x, y):
    import xgboost

    xgboost.XGBClassifier().fit(x, y).save_model(folder / "m.json")


def exported(folder, x, y):
    from skl2onnx import to_onnx

    forest(folder, x, y)
    model = to_onnx(joblib.load(folder / "m.joblib"), x.to_numpy("float32"), options={"zipmap": False})
    (folder / "m.onnx").write_bytes(model.SerializeToString())


def write(save, file, folder, count=ROWS):
    rows = table_of(count + 20_000, 20)
    save(folder, rows[count:].drop(columns="y"), rows["y"][count:])
    (rows[:count].to_csv if file.endswith(".csv") else rows[:count].to_parquet)(folder / file, index=False)


def workload(name, file, save, model, predict):
    reader = "read_csv" if file.endswith(".csv") else "read_parquet"
    return Workload(
        name,
        functools.partial(write, save, file),
        {"gate": GATE.format(file=file, model=model)},
        BY_HAND.format(reader=reader, file=file, predict=predict),
        target=1,
        tolerance=1e-5,
    )


WORKLOADS = [
    workload("Pickled logistic regression, CSV", "data.csv", linear, *PICKLED),
    workload("Pickled logistic regression, Parquet", "data.parquet", linear, *PICKLED),
    workload("Pickled forest, Parquet", "data.parquet", forest, *PICKLED),
    workload(
        "XGBoost's file, Parquet",
        "data.parquet",
        booster,
        '[model]\nartifact = "m.json"',
        'import xgboost; chances = xgboost.Booster(model_file="m.json").inplace_predict(x)',
    ),
    workload(
        "ONNX forest, Parquet",
        "data.parquet",
        exported,
        '[model]\nartifact = "m.onnx"',
        'import onnxruntime; session = onnxruntime.InferenceSession("m.onnx"); '
        'chances = session.run(None, {"X": x.to_numpy("float32")})[1][:, 1]',
    ),
    workload(
        "A function, in batches of 1,024, Parquet",
        "data.parquet",
        linear,
        '[model]\nfunction = "serve:predict"\nreturns = "probabilities"',
        "import numpy, serve; "
        "chances = numpy.concatenate([serve.predict(x[at : at + 1024])[:, 1] for at in range(0, len(x), 1024)])",
    ),
]


def main(names):
    print_races(WORKLOADS, names)
