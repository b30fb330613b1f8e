"""How often rows that have not drifted fail a threshold on drift, and how often rows that have are caught."""

from collections import Counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

import pytest_modelval
from benchmarks.harness import chosen, print_row

DATA_SETS = 400
TRAINING_ROWS = 1_000
BATCHES = (20, 50, 100, 300, 1_000)
THRESHOLDS = ("psi[*] <= 0.1", "missing[*] <= train + 0.02", "drift_auc <= 0.55", "prediction_psi <= 0.1")


def rows_of(count, rng, has_drifted=False):
    """Ten columns of the usual kinds. Drift moves one by a deviation, and triples another's gaps."""
    rarity = 1 / np.arange(1, 41)
    rows = pd.DataFrame({f"x{index}": rng.normal(size=count) for index in range(4)}).assign(
        skewed=rng.lognormal(size=count),
        visits=rng.poisson(1.5, count),
        flag=rng.random(count) < 0.03,
        gaps=np.where(rng.random(count) < (0.3 if has_drifted else 0.1), np.nan, rng.normal(size=count)),
        plan=rng.choice(["a", "b", "c"], count, p=[0.7, 0.25, 0.05]),
        town=rng.choice([f"town {index}" for index in range(40)], count, p=rarity / rarity.sum()),
    )
    rows["x0"] += has_drifted
    return rows.assign(y=rows["x0"] + rng.normal(size=count) > 0)


def outcomes(batch, seed, has_drifted):
    """Each threshold's outcome."""
    rng = np.random.default_rng([seed, batch])
    gate = {
        "dataset": {"frame": rows_of(TRAINING_ROWS, rng), "test": rows_of(batch, rng, has_drifted), "target": "y"},
        "model": {"estimator": RandomForestClassifier(20), "preprocess": "auto"},
        "thresholds": dict(enumerate(THRESHOLDS)),
    }
    return [verdict.outcome for verdict in pytest_modelval.run(gate, jobs=0)]


def main(names):
    print_row("Threshold", "Rows", "No drift: failed", "not judged", "Drift: failed", "passed", heading=True)
    tallies = {}
    for batch in (batch for batch in BATCHES if chosen(names, str(batch))):
        for has_drifted, count in ((False, DATA_SETS), (True, DATA_SETS // 4)):
            runs = Parallel(n_jobs=-1)(delayed(outcomes)(batch, seed, has_drifted) for seed in range(count))
            for threshold, own in zip(THRESHOLDS, zip(*runs, strict=True), strict=True):
                shown = ("failed", "passed") if has_drifted else ("failed", "error")
                shares = [f"{Counter(own)[outcome] / count:.1%}" for outcome in shown]
                tallies.setdefault(threshold, {}).setdefault(batch, []).extend(shares)
    for threshold, by_batch in tallies.items():
        for batch, shares in by_batch.items():
            print_row(f"`{threshold}`", f"{batch:,}", *shares)
