"""Bounds, slack, references, confidence and slices."""

import numpy as np
import pandas as pd
import pytest
from samples import (
    CANCER,
    DATA,
    GIVEN,
    IRIS,
    LINEAR,
    LOGISTIC,
    STUMP,
    TREE,
    X,
    answered,
    asserting,
    folds,
    labelled,
    measured,
    validation,
)
from scipy import stats
from sklearn import model_selection as ms
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyRegressor
from sklearn.tree import DecisionTreeClassifier

CANCER_SCORES = ms.cross_validate(
    DecisionTreeClassifier(max_depth=1, random_state=0),
    *load_breast_cancer(return_X_y=True),
    cv=folds(),
    return_train_score=True,
)
SCORES = CANCER_SCORES["test_score"]
STD = SCORES.std(ddof=1)
RIVALS = '[models.new]\npredicted = "new"\n[models.old]\npredicted = "old"\ngated = false'


@pytest.mark.parametrize(
    ("text", "value", "bound", "outcome"),
    [
        ("accuracy >= 0.9", SCORES.mean(), 0.9, "failed"),
        ("accuracy >= 0.9 ± std", SCORES.mean(), 0.9 - STD, "passed"),
        ("accuracy >= 0.87 + std", SCORES.mean(), 0.87 + STD, "failed"),
        ("accuracy > 0.8 + 2 std", SCORES.mean(), 0.8 + 2 * STD, "passed"),
        ("accuracy >= 0.9 ± 2%", SCORES.mean(), 0.882, "passed"),
        ("error_rate <= 0.1 ± 0.02", 1 - SCORES.mean(), 0.12, "passed"),
        ("error_rate < 0.13 - 0.02", 1 - SCORES.mean(), 0.11, "failed"),
        ("accuracy >= 0.92 ± 3 std", SCORES.mean(), 0.88, "passed"),
        ("accuracy >= 0.96 - 9 std", SCORES.mean(), 0.94, "failed"),
        ("min(accuracy) >= 0.85", SCORES.min(), 0.85, "failed"),
        ("max(accuracy) >= 0.9", SCORES.max(), 0.9, "passed"),
        ("median(accuracy) >= 0.89", np.median(SCORES), 0.89, "passed"),
        ("std(accuracy) <= 0.02", STD, 0.02, "failed"),
        ("accuracy >= train - 0.05", SCORES.mean(), CANCER_SCORES["train_score"].mean() - 0.05, "passed"),
        (
            "accuracy >= train ± std",
            SCORES.mean(),
            CANCER_SCORES["train_score"].mean() - CANCER_SCORES["train_score"].std(ddof=1),
            "failed",
        ),
    ],
)
def test_each_form_of_bound(project, text, value, bound, outcome):
    verdict = project.one(CANCER, STUMP, asserting(text))
    assert (verdict.value, verdict.bound, verdict.outcome) == (pytest.approx(value), pytest.approx(bound), outcome)


def test_a_bare_number_follows_the_metrics_direction(project):
    results = project.run(CANCER, STUMP, '[thresholds]\naccuracy = 0.8\nerror_rate = 0.05\n"std(accuracy)" = 0.1')
    assert [(one.operator, one.outcome) for one in results] == [(">=", "passed"), ("<=", "failed"), ("<=", "passed")]


def test_ten_rounds_of_095_meet_095_and_do_not_exceed_it(project):
    project.write("data.csv", labelled(200).assign(y=[1] * 10 + [0] * 190))
    model = '[model]\nestimator = "sklearn.dummy.DummyClassifier"'
    results = project.run(
        DATA, model, '[thresholds]\na = "accuracy >= 0.95"\nb = "accuracy > 0.95"\nc = "accuracy >= 0.950000001"'
    )
    assert [one.headline for one in results] == [
        "accuracy 0.950 ± 0.000 meets >= 0.950",
        "accuracy 0.950 ± 0.000 is not above 0.950",
        "accuracy 0.950000000 ± 0.000000000 is below 0.950000001 by 0.000000001",
    ]


def test_with_one_score_std_is_its_standard_error(project):
    project.write("data.csv", answered(100, wrong=20))
    verdict = project.one(DATA, GIVEN, asserting("accuracy >= 0.83 ± std"))
    assert (verdict.std, verdict.outcome) == (pytest.approx(0.04), "passed")
    assert "standard error" in verdict.message
    errors = np.random.default_rng(0).normal(size=4000)
    project.write("data.csv", pd.DataFrame({"y": errors, "p": 0}))
    assert project.one(DATA, GIVEN, "[thresholds]\nmae = 1").std == pytest.approx(stats.sem(abs(errors)), rel=0.3)


@pytest.mark.parametrize(("rows", "wrong"), [(30, 0), (200, 17)])
def test_one_proportion_gets_the_exact_interval(project, rows, wrong):
    project.write("data.csv", answered(rows, wrong))
    exact = stats.binomtest(rows - wrong, rows).proportion_ci(0.9, "exact")
    assert project.one(DATA, GIVEN, asserting("accuracy >= 0.9 with 95% confidence")).interval == pytest.approx(exact)


def test_when_confidence_fails_the_report_gives_the_rows_needed(project):
    project.write("data.csv", answered(30, wrong=0))
    assert project.one(DATA, GIVEN, asserting("accuracy >= 0.9 with 95% confidence")).outcome == "passed"
    verdict = project.one(DATA, GIVEN, asserting("accuracy >= 0.95 with 95% confidence"))
    assert verdict.headline == "accuracy 1.000 may be below 0.950: its 95% limit is 0.905"
    assert "rows needed     about 59 that score as these 30 do" in verdict.message


def test_a_rate_rests_on_the_rows_that_it_is_a_share_of(project):
    project.write("data.csv", pd.DataFrame({"y": [1] * 10 + [0] * 990}).assign(p=lambda rows: rows["y"]))
    assert project.one(DATA, GIVEN, asserting("recall >= 0.9 with 95% confidence")).interval[0] == pytest.approx(
        0.05**0.1
    )


@pytest.mark.parametrize(("repeats", "factor"), [(1, 1 / 10 + 1 / 9), (3, 1 / 10 + 1 / 9)])
def test_rounds_get_the_corrected_t_which_repeats_do_not_narrow(project, repeats, factor):
    project.write("data.csv", measured(200))
    verdict = project.one(DATA, LINEAR, validation(repeats=repeats), asserting("mse <= 9 with 95% confidence"))
    margin = stats.t.ppf(0.95, 10 * repeats - 1) * np.std(verdict.rounds, ddof=1) * factor**0.5
    assert verdict.interval[0] == pytest.approx(verdict.value - margin)


def test_no_spread_is_never_certainty(project):
    project.write("data.csv", labelled(40).assign(x0=lambda rows: rows["x0"] + 99 * (rows["y"] == "yes")))
    accuracy, auc = project.run(
        DATA,
        TREE,
        validation(repeats=5),
        '[thresholds]\naccuracy = ">= 0.95 with 95% confidence"\nauc = ">= 0.95 with 95% confidence"',
    )
    assert (accuracy.outcome, accuracy.interval[0]) == ("failed", pytest.approx(0.05 ** (1 / 40)))
    assert auc.headline == "auc has no interval: its scores do not vary, or are undefined without some rows"


def test_noise_is_paired_so_a_small_consistent_drop_fails(project):
    old, new = answered(2000, wrong=400), answered(2000, wrong=430)
    project.write("data.csv", old.rename(columns={"p": "old"}).assign(new=new["p"]))
    verdict = project.one(DATA, RIVALS, asserting("accuracy >= old ± noise"))
    assert verdict.outcome == "failed"
    assert "newly wrong     30 rows (0 newly right): data.csv lines 402, 403" in verdict.message
    assert "four times in five" in verdict.message
    project.write("data.csv", old.rename(columns={"p": "old"}).assign(new=answered(2000, wrong=402)["p"]))
    assert project.one(DATA, RIVALS, asserting("accuracy >= old ± noise")).headline.endswith("with its slack")


def test_one_wild_prediction_cannot_excuse_itself(project):
    rows = measured(1000).assign(old=lambda rows: rows["y"] + rows["x0"])
    project.write("data.csv", rows.assign(new=rows["old"].where(rows.index != 5, 1e6)))
    verdict = project.one(DATA, RIVALS, asserting("rmse <= old ± noise"))
    assert verdict.outcome == "failed"
    assert verdict.bound < 1.3


def test_a_percentage_of_a_negative_reference_is_of_its_size(project):
    project.write("data.csv", pd.DataFrame({"y": [-1, 1] * 20, "old": 0.1**0.5, "new": 0.5**0.5}))
    verdict = project.one(DATA, RIVALS, asserting("r2 >= old + 10%"))
    assert (verdict.value, verdict.bound, verdict.outcome) == (pytest.approx(-0.5), pytest.approx(-0.09), "failed")


def test_the_dummy_is_fitted_on_training_rows_but_constant_when_pooled(project):
    project.write("data.csv", rows := measured())
    by_fold = -ms.cross_val_score(
        DummyRegressor(),
        rows[X],
        rows["y"],
        cv=ms.KFold(10, shuffle=True, random_state=0),
        scoring="neg_mean_squared_error",
    )
    check = asserting("mse < dummy")
    assert project.one(DATA, LINEAR, check).bound == pytest.approx(by_fold.mean())
    assert project.one(DATA, LINEAR, validation(aggregate="pooled"), check).bound == pytest.approx(
        rows["y"].var(ddof=0)
    )
    last_value = validation(scheme="timeseries", folds=20, test_size=1, aggregate="pooled")
    assert project.one(DATA, LINEAR, last_value, check).bound == pytest.approx((rows["y"].diff()[-20:] ** 2).mean())
    assert project.one(IRIS, TREE, validation(scheme="loocv"), asserting("accuracy > dummy")).bound == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ([TREE, validation(scheme="training"), asserting("accuracy >= train - 0.1")], "could not fail"),
        ([TREE, asserting("recall[2] >= dummy")], "recall[2] >= dummy cannot fail, since that comes to 0"),
        ([TREE, asserting("accuracy >= dummy - 0.5")], "cannot fail"),
        ([TREE, asserting("mcc >= dummy + 10%")], "which is zero"),
        ([TREE, asserting("overlap <= train")], "could not fail"),
        ([TREE.replace("[model]", "[models.a]"), asserting("accuracy >= a")], "a is compared with itself"),
        (
            [
                TREE.replace("[model]", "[models.a]"),
                '[models.b]\nestimator = "no.Such"\ngated = false',
                asserting("accuracy >= b"),
            ],
            "the reference b has no score",
        ),
    ],
)
def test_a_comparison_that_judges_nothing_is_an_error(project, tables, complaint):
    assert complaint in project.error(IRIS, *tables)


def test_a_brier_bound_that_two_classes_cannot_miss_is_an_error(project):
    assert "cannot fail" in project.error(CANCER, STUMP, "[thresholds]\nbrier = 1")
    assert project.one(IRIS, STUMP, "[thresholds]\nbrier = 1").outcome == "passed"


def test_fitted_and_given_models_share_splits_and_are_ranked(project):
    rows = labelled().assign(p=lambda rows: np.where(rows["x0"] > 2, "yes", "no"))
    project.write("data.csv", rows)
    results = project.run(
        DATA,
        '[models.given]\npredicted = "p"',
        LOGISTIC.replace("[model]", "[models.fitted]"),
        "[thresholds]\naccuracy = 0.7",
    )
    assert results["given::accuracy"].rounds == pytest.approx(
        [(rows["p"] == rows["y"])[test].mean() for _, test in folds().split(rows, rows["y"])]
    )
    assert results["fitted::accuracy"].evidence.design.features == 3
    assert repr(results).splitlines()[-3:] == [
        "g.modelval.toml ranked on accuracy",
        "  1.  fitted  0.783",
        "  2.  given   0.608",
    ]


@pytest.fixture
def regions(project):
    region = ["south"] * 90 + ["north"] * 200 + ["isles"] * 10
    days = pd.date_range("2024-01-01", periods=300).strftime("%Y-%m-%d")
    project.write(
        "data.csv",
        answered(300, wrong=27, region=region, age=np.arange(300) // 3, day=days, member=np.arange(300) < 54),
    )


@pytest.mark.parametrize(
    ("text", "value", "outcome"),
    [
        ("accuracy >= 0.8 by region", 0.7, "failed"),
        ("accuracy >= 0.6 by REGION", 0.7, "passed"),
        ("accuracy >= 0.8 where region == 'north'", 1, "passed"),
        ("accuracy >= 0.8 where region != 'north' and age >= 3", 73 / 91, "passed"),
        ("accuracy >= 0.8 where region in ['south', 'isles']", 0.73, "failed"),
        ("accuracy >= 0.8 where member == true", 0.5, "failed"),
        ("accuracy >= 0.8 where day < '2024-02-24'", 0.5, "failed"),
        ("accuracy >= 0.8 by region where age >= 9", 1, "passed"),
        ("disparity(accuracy) <= 0.1 by region", 0.3, "failed"),
        ("disparity(accuracy) <= 0.35 with 95% confidence by region", 0.3, "failed"),
        ("recall[*] >= 0.91", 136 / 150, "failed"),
        ("recall[*] >= 0.6 by region", 31 / 45, "passed"),
    ],
)
def test_slices(project, regions, text, value, outcome):
    verdict = project.one(DATA, GIVEN, validation(small_slices="ignore"), asserting(text))
    assert (verdict.value, verdict.outcome) == (pytest.approx(value), outcome)
    assert ("region == 'isles'" in str(verdict.notes)) == ("by region" in text.lower())


@pytest.mark.parametrize(
    ("text", "small", "start"),
    [
        ("accuracy >= 0.5 by region", "error", "region == 'isles' has 10 held-out rows, too few to judge"),
        ("accuracy >= 0.5 where age > 200", "error", "age > 200 has 0 held-out rows"),
        (
            "accuracy >= 0.5 where region == 'isles'",
            "ignore",
            "region == 'isles' has 10 held-out rows, too few to judge, and no slice is left",
        ),
        ("accuracy >= 0.5 where region != 'nort'", "error", "no row has 'nort' in `region`\ndid you mean `north`?"),
        ("accuracy >= 0.5 where region > 'n'", "error", "`region` holds text"),
        ("accuracy >= 0.5 where age == '3'", "error", "`age` holds numbers"),
        ("accuracy >= 0.5 by regoin", "error", "data.csv has no column `regoin`"),
        ("recall >= 0.5 by y", "error", "recall where y == 0 is undefined: 0 of 150 rows are `1`"),
        ("disparity(accuracy) <= 0.5 by region where age > 30", "ignore", "disparity(accuracy) has only one slice"),
    ],
)
def test_a_slice_that_cannot_be_judged_is_no_pass(project, regions, text, small, start):
    assert project.error(DATA, GIVEN, validation(small_slices=small), asserting(text)).startswith(start)


def test_a_row_held_out_many_times_counts_once_towards_a_slice(project):
    project.write("data.csv", labelled().assign(few=np.arange(120) < 20))
    assert "has 20 held-out rows" in project.error(
        DATA, LOGISTIC, validation(repeats=5), asserting("accuracy >= 0.1 by few")
    )


def test_a_slice_that_no_round_held_out_is_not_passed_over(project):
    project.write("data.csv", labelled(400).assign(era=np.where(np.arange(400) < 50, "early", "late")))
    tables = DATA, 'ignore = ["era"]', LOGISTIC, validation(scheme="holdout", shuffle=False)
    assert project.error(*tables, asserting("accuracy >= 0.1 by era")).startswith("era == 'early' has 0 held-out rows")


def test_a_failure_names_the_weakest_slice_that_was_not_asked_about(project):
    project.write(
        "data.csv",
        answered(300, wrong=40, shop=np.where(np.arange(300) < 50, "new", "old"), side=np.arange(300) // 150),
    )
    plain, sliced = project.run(DATA, GIVEN, '[thresholds]\naccuracy = 0.99\nsides = "accuracy >= 0.99 by side"')
    assert "weakest slice   shop == 'new': 0.200 on 50 rows" in plain.message
    assert "weakest slice   shop == 'new'" in sliced.message


def test_a_threshold_has_its_own_min_slice(project, regions):
    thresholds = """
        [thresholds]
        usual = "accuracy >= 0.5 by region"
        lower = { assert = "accuracy >= 0.5 by region", min_slice = 10 }
        higher = { assert = "accuracy >= 0.5 where region == 'south'", min_slice = 91 }
    """
    usual, lower, higher = project.run(DATA, GIVEN, thresholds)
    assert (usual.outcome, lower.outcome) == ("error", "passed")
    assert higher.reason == (
        "region == 'south' has 90 held-out rows, too few to judge\n"
        'A slice needs 91. Lower `min_slice` on this threshold, or set small_slices = "ignore" in [validation].'
    )
    unsliced = "[thresholds]\naccuracy = { assert = 0.5, min_slice = 5 }"
    assert "this threshold has no `by` or `where`" in project.refusal(DATA, GIVEN, unsliced)
