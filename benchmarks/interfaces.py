"""Each kind of gate, small and large, through pytest and through `run()` in a script."""

from dataclasses import replace
from functools import partial

from benchmarks import drift, shipped
from benchmarks.harness import Workload, chosen, gate_command, laid_out, medians, print_row, timed

SIZES = (2_000, 300_000)
FITTED = """
[dataset]
path = "data.parquet"
target = "y"
[model]
estimator = "sklearn.linear_model.LogisticRegression"
[validation]
folds = 5
"""
FITTED_BY_HAND = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

def test():
    rows = pd.read_parquet("data.parquet")
    x, y = rows.drop(columns="y").to_numpy(), rows["y"].to_numpy()
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
"""
SLICES = """
    said = cross_val_predict(LogisticRegression(), x, y, cv=folds)
    bins = rows.groupby([pd.qcut(rows["x0"], 4), pd.qcut(rows["x1"], 2)]).indices
    scores = [accuracy_score(y[own], said[own]) for own in bins.values()]
    assert min(scores) > 0.5 and min(scores) / max(scores) > 0.5
"""
PERTURBED = """
    for train, test in folds.split(x, y):
        model = LogisticRegression().fit(x[train], y[train])
        changed = x[test] + np.eye(x.shape[1])[0] / 10
        assert accuracy_score(model.predict(x[test]), model.predict(changed)) > 0.5
"""
PARITY = """
[dataset]
path = "data.parquet"
target = "y"
held_out = true
[models]
export.artifact = "m.onnx"
original = { artifact = "m.joblib", gated = false }
[thresholds]
same = "agreement(original) >= 0.99"
"""
PARITY_BY_HAND = """
import joblib, onnxruntime, pandas as pd

def test():
    x = pd.read_parquet("data.parquet").drop(columns="y")
    said = onnxruntime.InferenceSession("m.onnx").run(None, {"X": x.to_numpy("float32")})[0]
    assert (said == joblib.load("m.joblib").predict(x)).mean() >= 0.99
"""
SCRIPT = "import pytest_modelval; assert pytest_modelval.run('gate.modelval.toml')"


def workloads(rows):
    def writing(save):
        return partial(shipped.write, save, "data.parquet", count=rows)

    def two_files(folder):
        for seed, file in enumerate(("old.parquet", "new.parquet")):
            drift.table(rows, 15, 5, seed).to_parquet(folder / file)

    for saved in shipped.WORKLOADS[1:]:
        yield replace(
            saved, name=saved.name.removesuffix(", Parquet"), write_data=partial(saved.write_data, count=rows)
        )
    yield Workload("An export's parity", writing(shipped.exported), {"gate": PARITY}, PARITY_BY_HAND)
    slices = "[thresholds]\n" + "\n".join(
        f'{name} = "{subject} > 0.5 by bins(x0, 4), bins(x1, 2)"'
        for name, subject in (("a", "accuracy"), ("b", "ratio(accuracy)"))
    )
    yield Workload("Crossed slices", writing(shipped.linear), {"gate": FITTED + slices}, FITTED_BY_HAND + SLICES)
    perturbed = '[perturbations.more]\nadd.x0 = 0.1\n[thresholds]\nsteady = "agreement(more) > 0.5"'
    yield Workload("A perturbation", writing(shipped.linear), {"gate": FITTED + perturbed}, FITTED_BY_HAND + PERTURBED)
    yield Workload("Checks of the data", two_files, {"gate": drift.GATE}, drift.BY_HAND)


def ratios(workload):
    with laid_out(workload) as folder:
        commands = (
            gate_command("--cache-clear"),
            ["-m", "pytest", "-q", "by_hand.py"],
            ["-c", SCRIPT],
            ["-c", "import by_hand; by_hand.test()"],
        )
        gate, test, called, script = medians(*(partial(timed, one, folder, N_JOBS="1") for one in commands), repeats=3)
    return [f"{ours:.2f} s, {theirs / ours:.2f}×" for ours, theirs in ((gate, test), (called, script))]


def main(names):
    print_row("Gate", *(f"{rows:,} rows, {way}" for rows in SIZES for way in ("pytest", "`run()`")), heading=True)
    for sized in zip(*map(workloads, SIZES), strict=True):
        if chosen(names, sized[0].name):
            print_row(sized[0].name, *(cell for workload in sized for cell in ratios(workload)))
