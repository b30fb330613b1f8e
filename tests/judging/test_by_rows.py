"""Limits that come from each row's influence: fixed predictions, paired rounds and heavy tails."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, LINEAR, X, answered, asserting, folds, labelled, measured, validation
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

RIVALS = '[models.new]\npredicted = "new"\n[models.old]\npredicted = "old"\ngated = false'
FITTED_RIVALS = """
    [models.new]
    estimator = "sklearn.linear_model.LogisticRegression"
    [models.old]
    estimator = "sklearn.neighbors.KNeighborsClassifier"
    gated = false
"""


def discordant(wins, losses, rows=400):
    y = np.arange(rows) % 2
    position = np.arange(rows)
    both_wrong = position >= rows - 60
    new_wrong = both_wrong | ((position >= wins) & (position < wins + losses))
    return pd.DataFrame({"y": y, "new": y ^ new_wrong, "old": y ^ (both_wrong | (position < wins))})


def test_two_aucs_are_compared_as_delong_does(project):
    rng = np.random.default_rng(0)
    y = (rng.random(900) < 0.3).astype(int)
    shared = rng.normal(size=900)
    rows = pd.DataFrame({"y": y, "new": (y + shared).round(1), "old": (y + shared + rng.normal(size=900)).round(1)})
    project.write("data.csv", rows)
    new, old = (
        np.sign(np.subtract.outer(*(rows[name][y == side].to_numpy() for side in (1, 0)))) / 2
        for name in ("new", "old")
    )
    gain = new - old
    error = np.hypot(stats.sem(gain.mean(axis=1)), stats.sem(gain.mean(axis=0)))
    verdict = project.one(DATA, RIVALS.replace("predicted", "ranking"), asserting("auc > old with 95% confidence"))
    assert verdict.value - verdict.interval[0] == pytest.approx(stats.norm.ppf(0.95) * error, rel=0.005)


@pytest.mark.parametrize(
    ("wins", "losses"), [(3, 0), (4, 0), (5, 0), (6, 1), (7, 1), (12, 5), (13, 5), (40, 25), (39, 26)]
)
def test_one_accuracy_is_better_than_another_when_mcnemar_says_so(project, wins, losses):
    project.write("data.csv", discordant(wins, losses))
    is_shown = stats.binomtest(wins, wins + losses, alternative="greater").pvalue < 0.05
    assert bool(project.one(DATA, RIVALS, asserting("accuracy > old with 95% confidence"))) == is_shown


@pytest.mark.parametrize("metric", ["f1", "mcc", "balanced_accuracy", "recall_macro"])
def test_three_wins_show_nothing_in_any_metric_of_labels(project, metric):
    check = asserting(f"{metric} > old with 95% confidence")
    project.write("data.csv", discordant(3, 0))
    assert project.one(DATA, RIVALS, check).outcome == "failed"
    project.write("data.csv", discordant(9, 0))
    assert project.one(DATA, RIVALS, check).outcome == "passed"


@pytest.mark.parametrize("text", ["rmse <= 2 with 95% confidence", "mae <= old ± noise", "own <= old ± noise"])
@pytest.mark.parametrize("groups", ["", 'groups = "site"'])
def test_with_fixed_predictions_the_seed_does_not_matter(project, text, groups):
    rows = measured(300).assign(new=lambda rows: rows["y"] + rows["x0"], old=lambda rows: rows["y"] + rows["x1"])
    project.write("data.csv", rows.assign(site=np.arange(300) % 30))
    own = '[metrics.own]\nfunction = "sklearn.metrics:mean_absolute_error"\nbetter = "lower"\nneeds = "values"'
    first, second = (project.one(DATA, groups, RIVALS, own, validation(seed=seed), asserting(text)) for seed in (0, 7))
    assert first.interval is not None
    assert first.interval == second.interval


def test_nor_does_it_against_a_baseline_file(project):
    check = asserting("accuracy > baseline with 95% confidence")
    files = []
    for seed in (0, 7):
        Path("g.modelval.baseline.json").unlink(missing_ok=True)
        project.write("data.csv", answered(400, wrong=60))
        project.gate(DATA, GIVEN, validation(seed=seed), check)
        project.pytest("--modelval-update")
        files.append(json.loads(Path("g.modelval.baseline.json").read_text())["models"]["model"]["accuracy"]["scores"])
    assert files[0] == files[1]
    project.write("data.csv", answered(400, wrong=57))
    verdict = project.one(DATA, GIVEN, validation(seed=3), check)
    assert (verdict.outcome, "; paired " in verdict.deciding.facts[0].text) == ("failed", True)


@pytest.mark.parametrize("keys", [{}, {"aggregate": "pooled"}])
def test_paired_rounds_go_by_each_rows_difference_and_beat_the_corrected_t(project, keys):
    project.write("data.csv", rows := labelled(600))
    new, old = (
        cross_val_predict(model, rows[X], rows["y"], cv=folds()) == rows["y"]
        for model in (LogisticRegression(), KNeighborsClassifier())
    )
    differences = new.astype(float) - old
    verdict = project.one(DATA, FITTED_RIVALS, validation(**keys), asserting("accuracy >= old ± noise"))
    slack = old.mean() - verdict.bound
    assert slack == pytest.approx(1.25 * stats.t.ppf(0.99, 599) * stats.sem(differences), rel=0.02)
    assert slack < 0.75 * stats.t.ppf(0.99, 9) * stats.sem(differences) * (1 + 10 / 9) ** 0.5


def test_rounds_in_time_keep_the_corrected_t_since_their_rows_are_not_independent(project):
    project.write("data.csv", labelled(600))
    verdict = project.one(DATA, FITTED_RIVALS, validation(scheme="timeseries"), asserting("brier <= old ± noise"))
    assert verdict.deciding.facts[0].text.endswith("paired corrected t")


def upper_limits(project, errors, metric):
    """One limit for each row of errors."""
    sample = np.repeat(np.arange(len(errors)), errors.shape[1])
    project.write("data.csv", pd.DataFrame({"y": errors.ravel(), "p": 0.0, "sample": sample}))
    verdict = project.one(
        DATA, GIVEN, validation(min_slice=10), asserting(f"{metric} <= 1 with 95% confidence by sample")
    )
    return np.array([part.interval[1] for part in verdict.parts])


@pytest.mark.parametrize(("metric", "truth"), [("rmse", 3**0.5), ("mse", 3), ("mae", 2 * 3**0.5 / np.pi)])
def test_a_limit_on_a_loss_holds_under_heavy_tails(project, metric, truth):
    errors = np.random.default_rng(0).standard_t(3, (500, 80))
    assert np.mean(upper_limits(project, errors, metric) < truth) <= 0.07


@pytest.mark.parametrize("rows", [10, 20, 30])
def test_so_it_does_on_a_few_rows_that_may_hold_none_of_the_tail(project, rows):
    errors = np.random.default_rng(1).lognormal(size=(400, rows)) - np.exp(0.5)
    assert np.mean(upper_limits(project, errors, "mse") < (np.e - 1) * np.e) <= 0.07


def test_and_stays_tight_for_normal_errors(project):
    errors = np.random.default_rng(0).normal(size=(40, 1000))
    assert np.median(upper_limits(project, errors, "rmse") / np.sqrt((errors**2).mean(axis=1))) < 1.05


@pytest.mark.parametrize("scheme", ["kfold", "bootstrap", "timeseries", "loocv"])
def test_one_huge_error_widens_only_the_worse_limit(project, scheme):
    rows = measured(200)
    rows.loc[190, "y"] += 30
    project.write("data.csv", rows)
    verdict = project.one(DATA, LINEAR, validation(scheme=scheme), asserting("rmse <= 9 with 95% confidence"))
    assert "allowing for a larger error than any seen" in " ".join(verdict.message.split())
    assert verdict.interval[1] - verdict.value > 2 * (verdict.value - verdict.interval[0])


def test_a_median_is_not_moved_by_one_wild_row(project):
    errors = np.random.default_rng(0).normal(size=(1, 400))
    (calm,) = upper_limits(project, errors, "median_ae")
    errors[0, np.abs(errors).argmax()] = 1e9
    assert upper_limits(project, errors, "median_ae") == pytest.approx([calm], rel=0.06)
