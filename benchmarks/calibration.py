"""How often the gate's own verdicts are wrong, on simulated data whose truth is known.

A scheme's truth is the mean of its estimate over all simulated data sets.
"""

import os
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from benchmarks.harness import chosen, print_row
from benchmarks.simulated import run_gate

DATA_SETS = int(os.environ.get("DATA_SETS", 1000))
HARMED_SETS = DATA_SETS // 5  # on which the worse models run too
HARMS = (0.5, 0.8, 1.2, 2, 6)
GROUPED = 'groups = "group"\nparams.grouped = true'
HOLDOUT = 'scheme = "holdout"'
BOOTSTRAP = 'scheme = "bootstrap"\nrounds = 50'
POOLED = 'aggregate = "pooled"'
CUSTOM = 'scheme = "custom"\nsplitter = "sklearn.model_selection.ShuffleSplit"'
QUERIES = 'loader = "benchmarks.simulated:queries"\nquery = "query"'
TAGS = 'loader = "benchmarks.simulated:tags"\ntarget = ["y0", "y1", "y2", "y3"]'
SERIES = 'loader = "benchmarks.simulated:series"\ntime = "day"\nseries = "series"'
SHOCKED = f"{SERIES}\nparams.shocks = 2"
ALL_ROWS = 'scheme = "training"'

# The title, more [dataset] keys, [validation], the metric and the model.
CASES = [
    ("fixed predictions", "", ALL_ROWS, "accuracy", "Fixed"),
    ("fixed predictions, AUC", "", ALL_ROWS, "auc", "Fixed"),
    ("hold-out", "", HOLDOUT, "accuracy", "Midpoint"),
    ("hold-out, AUC", "", HOLDOUT, "auc", "Midpoint"),
    ("hold-out, F1", "", HOLDOUT, "f1", "Midpoint"),
    ("hold-out, RMSE", "", HOLDOUT, "rmse", "Line"),
    ("hold-out, RMSE, heavy tails", 'params.errors = "Student\'s t"', HOLDOUT, "rmse", "Line"),
    ("10-fold", "", "", "accuracy", "Midpoint"),
    ("10-fold, hardly any signal", "params.signal = 0.1", "", "accuracy", "Midpoint"),
    ("10-fold, 1-NN", "", "", "accuracy", "Nearest"),
    ("10-fold, a torn stump", "", "", "accuracy", "Torn"),
    ("10-fold, AUC", "", "", "auc", "Midpoint"),
    ("10-fold, RMSE", "", "", "rmse", "Line"),
    ("5-fold × 5", "", "folds = 5\nrepeats = 5", "accuracy", "Midpoint"),
    ("5-fold × 5, a torn stump", "", "folds = 5\nrepeats = 5", "accuracy", "Torn"),
    ("subsample", "", 'scheme = "subsample"', "accuracy", "Midpoint"),
    ("subsample, 1-NN", "", 'scheme = "subsample"', "accuracy", "Nearest"),
    ("bootstrap", "", BOOTSTRAP, "accuracy", "Midpoint"),
    ("bootstrap, 1-NN", "", BOOTSTRAP, "accuracy", "Nearest"),
    ("bootstrap .632+", "", BOOTSTRAP + '\nestimate = ".632+"', "accuracy", "Midpoint"),
    ("bootstrap, optimism, AUC", "", BOOTSTRAP + '\nestimate = "optimism"', "auc", "Midpoint"),
    ("LOOCV", "", 'scheme = "loocv"', "accuracy", "Midpoint"),
    ("LOOCV, a stump", "", 'scheme = "loocv"', "accuracy", "Stump"),
    ("pooled 10-fold, F1", "", POOLED, "f1", "Midpoint"),
    ("grouped 5-fold", GROUPED, "folds = 5\nstratify = false", "accuracy", "Midpoint"),
    ("grouped hold-out", GROUPED, HOLDOUT, "accuracy", "Midpoint"),
    ("leave one group out", GROUPED, 'scheme = "loocv"', "accuracy", "Midpoint"),
    ("predefined", "", 'scheme = "predefined"\ncolumn = "fold"', "accuracy", "Midpoint"),
    ("time series", "params.drift = true", 'scheme = "timeseries"', "rmse", "Line"),
    ("pooled time series", "params.drift = true", f'scheme = "timeseries"\n{POOLED}', "rmse", "Line"),
    ("out of bag", "", 'scheme = "oob"', "accuracy", "Bagged"),
    ("custom splitter", "", CUSTOM, "accuracy", "Midpoint"),
    ("training", "", ALL_ROWS, "accuracy", "Midpoint"),
    ("a slice under 10-fold", "", "", "accuracy where fold <= 1", "Midpoint"),
    ("ranking, 80 queries, NDCG", QUERIES, ALL_ROWS, "ndcg(3)", "Line"),
    ("ranking, 5-fold, MRR", QUERIES, "folds = 5", "mrr", "Line"),
    ("multilabel, hold-out, micro F1", TAGS, HOLDOUT, "f1_micro", "Tagger"),
    ("multilabel, 5-fold, macro F1", TAGS, "folds = 5", "f1_macro", "Tagger"),
    ("forecasts of 20 series, hold-out, MASE", SERIES, HOLDOUT, "mase", "Line"),
    ("forecasts with shared shocks, 10 days, MAE", SHOCKED, f"{HOLDOUT}\ntest_size = 0.5", "mae", "Line"),
    ("forecasts with shared shocks, 4 days, MAE", SHOCKED, HOLDOUT, "mae", "Line"),
    ("forecasts of 20 series, 3 folds, MASE", SERIES, 'scheme = "timeseries"\nfolds = 3', "mase", "Line"),
]


class Judged(NamedTuple):
    """One data set's results. Scores and limits are signed so that higher is better."""

    value: float
    limit: float
    is_alarm: bool
    slack: float
    slack_by_rounds: float  # what the corrected t would give, as it does against a baseline file
    drops: list[float]  # of each worse model
    catches: list[bool]


def judge(case, seed):
    _, dataset, validation, subject, model = case
    metric, _, where = subject.partition(" ")
    is_loss = metric in ("rmse", "mae", "mase")
    operator = "<=" if is_loss else ">="
    harms = HARMS if seed < HARMED_SETS else ()
    estimator = f'estimator = "benchmarks.simulated:{model}"'
    worse = "\n".join(f"worse{index} = {{ {estimator}, params.harm = {harm} }}" for index, harm in enumerate(harms))
    tables = f"""
        [models]
        new = {{ {estimator} }}
        old = {{ {estimator}, params.feature = 1, gated = false }}
        {worse}
        [thresholds]
        sure = "{metric} {operator} 0.5 with 95% confidence {where}"
        same = "{metric} {operator} old ± noise {where}"
    """
    sure, same, *others = run_gate(seed, is_loss, dataset, validation, tables)
    harmed = others[1::2]
    if sure.interval is None or any(one.margin is None for one in (same, *harmed)):
        return None
    sign = -1 if is_loss else 1
    return Judged(
        sign * sure.value,
        sign * sure.interval[is_loss],
        same.is_red,
        abs(same.bound - same.deciding.reference),
        corrected_t(same),
        [sign * (same.value - one.value) for one in harmed],
        [one.outcome == "failed" for one in harmed],
    )


def corrected_t(verdict):
    differences = np.array(verdict.deciding.differences)
    if not len(differences):
        return np.nan
    design = verdict.evidence.design
    factor = 1 / min(len(differences), design.rows / design.test_rows) + design.test_to_train
    return stats.t.ppf(0.99, len(differences) - 1) * differences.std(ddof=1) * factor**0.5


def drop_caught(runs):
    """The true drop at which four worse models in five fail, between the harms that were tried."""
    harmed = [run for run in runs if run.drops]
    drops = [0, *np.mean([run.drops for run in harmed], axis=0)]
    rates = np.maximum.accumulate([0, *np.mean([run.catches for run in harmed], axis=0)])
    return f"{np.interp(0.8, rates, drops):.3f}" if rates[-1] >= 0.8 else f"over {max(drops):.3f}"


def main(names):
    titles = "False pass at 95%", "False alarm of `± noise`", "Its slack over the corrected t's", "Drop caught"
    print_row("Scheme", *titles, "Not judged", heading=True)
    for case in CASES:
        if not chosen(names, case[0]):
            continue
        runs = list(filter(None, Parallel(-1)(delayed(judge)(case, seed) for seed in range(DATA_SETS))))
        truth = np.mean([run.value for run in runs])
        narrowing = sum(run.slack for run in runs) / sum(run.slack_by_rounds for run in runs)
        print_row(
            case[0],
            f"{sum(run.limit >= truth for run in runs) / DATA_SETS:.1%}",
            f"{sum(run.is_alarm for run in runs) / DATA_SETS:.1%}",
            "" if np.isnan(narrowing) else f"{narrowing:.2f}",
            drop_caught(runs),
            DATA_SETS - len(runs),
        )
