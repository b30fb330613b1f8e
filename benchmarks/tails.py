"""How often a confidence limit on an unbounded loss passes falsely, when a few errors are huge.

A loss's truth is the worse of two: its value on millions of rows, and the mean of the scheme's own estimate.
"""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.calibration import BOOTSTRAP, CUSTOM, DATA_SETS, GROUPED, HOLDOUT, POOLED
from benchmarks.harness import chosen, print_row
from benchmarks.simulated import run_gate

HEAVY = ("Student's t", "lognormal")
VARIANCES = {"Student's t": 12, "lognormal": 4 * (np.e - 1) * np.e}
LOSSES = ("rmse", "mse", "rss", "mae", "median_ae", "mape", "pinball(0.9)", "r2", "own_rmse")
OWN = '[metrics.own_rmse]\nfunction = "benchmarks.simulated:own_rmse"\nbetter = "lower"\nneeds = "values"'

# The title, more [dataset] keys, and [validation].
CASES = [
    ("hold-out", "", HOLDOUT),
    ("10-fold", "", ""),
    ("5-fold × 5", "", "folds = 5\nrepeats = 5"),
    ("pooled 10-fold", "", POOLED),
    ("subsample", "", 'scheme = "subsample"'),
    ("bootstrap", "", BOOTSTRAP),
    ("bootstrap .632+", "", BOOTSTRAP + '\nestimate = ".632+"'),
    ("LOOCV", "", 'scheme = "loocv"'),
    ("grouped 5-fold", GROUPED, "folds = 5"),
    ("predefined", "", 'scheme = "predefined"\ncolumn = "fold"'),
    ("time series", "params.drift = true", 'scheme = "timeseries"'),
    ("pooled time series", "params.drift = true", f'scheme = "timeseries"\n{POOLED}'),
    ("out of bag", "", 'scheme = "oob"'),
    ("custom splitter", "", CUSTOM),
    ("training", "", 'scheme = "training"'),
    *((f"hold-out of {rows} rows", "", f"{HOLDOUT}\ntest_size = {rows}") for rows in (10, 20, 30, 50)),
]


def limits(case, errors, seed):
    """For each loss that the scheme can judge, its estimate and its limit, signed so that higher is worse."""
    _, dataset, validation = case
    thresholds = "\n".join(f'"{loss}" = "{">=" if loss == "r2" else "<="} 0.5 with 95% confidence"' for loss in LOSSES)
    tables = f'[model]\nestimator = "benchmarks.simulated:Line"\n{OWN}\n[thresholds]\n{thresholds}'
    results = run_gate(seed, True, f'{dataset}\nparams.errors = "{errors}"', validation, tables)
    return {
        one.name: (-one.value, -one.interval[0]) if one.name == "r2" else (one.value, one.interval[1])
        for one in results
        if one.interval
    }


def at_large(case, errors):
    """The losses whose mean over small samples falls short of their value on all rows."""
    variance = VARIANCES[errors] + (GROUPED in case[1])
    mse = 1 + variance / (1 - 0.6**2 if "drift" in case[1] else 1)  # the feature that the model lacks adds 1
    return {"mse": mse, "rmse": mse**0.5, "own_rmse": mse**0.5, "r2": -1 / (mse + 1)}


def worst_loss(case, errors):
    runs = Parallel(-1)(delayed(limits)(case, errors, seed) for seed in range(DATA_SETS))
    rates = {}
    for loss in runs[0]:
        values, bounds = np.array([run[loss] for run in runs if loss in run]).T
        truth = max(values.mean(), at_large(case, errors).get(loss, -np.inf))
        rates[loss] = np.count_nonzero(bounds <= truth) / DATA_SETS
    return rates


def main(names):
    print_row("Scheme", *(f"{title}, {errors}" for errors in HEAVY for title in ("RMSE", "Worst")), heading=True)
    for case in CASES:
        if not chosen(names, case[0]):
            continue
        cells = []
        for errors in HEAVY:
            rates = worst_loss(case, errors)
            worst = max(rates, key=rates.get)
            cells += [f"{rates['rmse']:.1%}" if "rmse" in rates else "", f"{rates[worst]:.1%} (`{worst}`)"]
        print_row(case[0], *cells)
