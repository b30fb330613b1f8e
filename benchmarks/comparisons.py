"""How often `± noise` is red for an equal model and green for a worse one, on few rows and across slices."""

import itertools
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pytest_modelval
from benchmarks.against import commit_all
from benchmarks.harness import chosen, print_row

DATA_SETS = int(os.environ.get("DATA_SETS", 1000))
ACCURACY = "accuracy >= old ± noise"
TOLERANT = "accuracy >= old - 0.02 ± noise"
DISPARITY = "disparity(accuracy) <= old ± noise by slice"
RATIO = "ratio(accuracy) >= old ± noise by slice"

# The title, the assertion, the rows, the share of rows on which both models have the same luck, and each slice's error
# rate for the old model, for an equally good one and for a worse one.
CASES = [
    ("50 rows", ACCURACY, 50, 0, [0.06], [0.06], [0.18]),
    ("50 rows, 20% errors", ACCURACY, 50, 0, [0.2], [0.2], [0.45]),
    ("100 rows", ACCURACY, 100, 0, [0.06], [0.06], [0.18]),
    ("150 rows", ACCURACY, 150, 0, [0.06], [0.06], [0.18]),
    ("150 rows, similar models", ACCURACY, 150, 0.6, [0.06], [0.06], [0.18]),
    ("`- 0.02 ± noise`, truly 0.02 worse", TOLERANT, 1000, 0.6, [0.1], [0.12], [0.16]),
    ("`by`, 4 slices of 50", f"{ACCURACY} by slice", 200, 0, [0.1] * 4, [0.1] * 4, [0.1, 0.1, 0.1, 0.4]),
    ("`disparity`, 2 slices of 75", DISPARITY, 150, 0, [0.1, 0.2], [0.1, 0.2], [0.1, 0.5]),
    ("`disparity`, 2 slices of 500", DISPARITY, 1000, 0.9, [0.1, 0.2], [0.1, 0.2], [0.1, 0.28]),
    ("`disparity`, the slices change places", DISPARITY, 1000, 0.9, [0.1, 0.2], [0.2, 0.1], [0.3, 0.1]),
    ("`disparity`, 6 equal slices of 150", DISPARITY, 900, 0, [0.2] * 6, [0.2] * 6, [0.2] * 5 + [0.45]),
    ("`ratio`, 2 slices of 500", RATIO, 1000, 0.9, [0.1, 0.2], [0.1, 0.2], [0.1, 0.28]),
]


def judge_data_set(case, seed):
    """Return the outcomes of the equal and of the worse model."""
    _, assertion, row_count, shared, *error_rates = case
    rng = np.random.default_rng(seed)
    slices = np.arange(row_count) % len(error_rates[0])
    frame = pd.DataFrame({"y": rng.integers(2, size=row_count), "slice": slices})
    common, is_shared = rng.random(row_count), rng.random(row_count) < shared
    for name, rates in zip(("old", "equal", "worse"), error_rates, strict=True):
        frame[name] = frame["y"] ^ (np.where(is_shared, common, rng.random(row_count)) < np.array(rates)[slices])
    gate = {
        "dataset": {"frame": frame, "target": "y"},
        "models": {name: {"predicted": name, "gated": name != "old"} for name in ("equal", "worse", "old")},
        "thresholds": {"no_worse": assertion},
    }
    return [verdict.outcome for verdict in pytest_modelval.run(gate, jobs=0)]


PARTLY_SHARED = "5-fold, 400 rows of which 320 are shared"
GATE = """
[dataset]
id = "key"
target = "y"
[validation]
folds = 5
[thresholds]
no_worse = "accuracy >= baseline ± noise"
"""
MODEL = '[models.{0}]\nestimator = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"\nfeatures = ["{0}"]\n'
CASES_PER_GATE = 50


def judge_partly_shared_rows(seeds):
    """Return the outcomes against a revision with 80 other rows. Accuracy is 0.8, or 0.66 for the worse model."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)

        def write_side(rows, *models):
            for seed in seeds:
                rng = np.random.default_rng(seed)
                y = rng.integers(2, size=480)
                gaps = {"old": 1.68, "equal": 1.68, "worse": 0.82}
                frame = pd.DataFrame({column: rng.normal(size=480) + gap * y for column, gap in gaps.items()})
                frame.assign(y=y, key=range(480))[rows].to_csv(directory / f"{seed}.csv", index=False)
            cases = (f'[cases.s{seed}]\ndataset.path = "{seed}.csv"\n' for seed in seeds)
            (directory / "g.modelval.toml").write_text("".join([GATE, *map(MODEL.format, models), *cases]), "utf-8")

        write_side(slice(400), "old")
        commit_all(directory)
        write_side(slice(80, None), "old", "equal", "worse")
        outcomes = [
            verdict.outcome for verdict in pytest_modelval.run(directory / "g.modelval.toml", against="main", jobs=1)
        ]
    return list(itertools.batched(outcomes, 3, strict=True))


def print_rates(title, runs):
    counts = map(Counter, zip(*runs, strict=True))
    print_row(title, *(f"{one[outcome] / len(runs):.1%}" for one in counts for outcome in ("failed", "error")))


def main(names):
    print_row("Comparison", "Equal: failed", "inconclusive", "Worse: failed", "inconclusive", heading=True)
    for case in CASES:
        if chosen(names, case[0]):
            print_rates(case[0], Parallel(-1)(delayed(judge_data_set)(case, seed) for seed in range(DATA_SETS)))
    if chosen(names, PARTLY_SHARED):
        batches = Parallel(-1)(
            map(delayed(judge_partly_shared_rows), itertools.batched(range(DATA_SETS), CASES_PER_GATE, strict=False))
        )
        runs = list(itertools.chain.from_iterable(batches))
        print_rates(PARTLY_SHARED, [(equal, worse) for _, equal, worse in runs])
        print_rates("The same, with an unchanged model", [(same, worse) for same, _, worse in runs])
