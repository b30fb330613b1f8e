"""Each revision loads its own rows, and the two sides are compared on those that they share."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from revision_samples import NO_WORSE, assert_not_judged
from samples import DATA, LINEAR, LOGISTIC, X, folds, labelled, measured, validation
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score
from sklearn.model_selection import GroupKFold

from pytest_modelval.records.summary import RowChanges

ROWS = labelled(400).assign(key=[f"c{index:03}" for index in range(400)])
KEYED = DATA + '\nid = "key"'
UNKEYED = DATA + '\nignore = ["key"]'
IDENTICAL = "the predictions are identical to those of main"


@pytest.fixture
def compare(project, repo):
    """Return a function that commits `old` rows to main, and returns the verdict for `new` rows."""

    def compare_rows(old, new, *parts):
        project.write("data.csv", old)
        project.gate(*(parts or (KEYED, LOGISTIC, NO_WORSE)))
        repo.branch()
        project.write("data.csv", new)
        return repo.compare()

    return compare_rows


def compute_aucs(old, new):
    """Return the mean AUC of each side, trained on its own rows and scored on the shared ones."""
    scores = []
    for _, test in folds(3).split(new, new["y"]):
        keys = new["key"].iloc[test]
        shared = keys[keys.isin(old["key"])]
        for rows in (old, new):
            training, scored = rows[~rows["key"].isin(keys)], rows[rows["key"].isin(shared)]
            model = LogisticRegression().fit(training[X], training["y"])
            scores.append(roc_auc_score(scored["y"], model.decision_function(scored[X])))
    return pytest.approx((np.mean(scores[::2]), np.mean(scores[1::2])))


@pytest.mark.parametrize(
    ("new", "changes", "outcome"),
    [
        (ROWS[ROWS["x2"].abs() < 2], RowChanges(0, int((ROWS["x2"].abs() >= 2).sum()), 0), "passed"),
        (ROWS.assign(x0=ROWS["x0"].to_numpy()[::-1]), RowChanges(0, 0, 400), "failed"),
        (pd.concat([ROWS[50:], labelled(80, seed=1).assign(key=range(80))]), RowChanges(80, 50, 0), "passed"),
    ],
    ids=["filtered", "misaligned column", "rolling window"],
)
def test_each_side_trains_on_its_own_rows(compare, new, changes, outcome):
    verdict = compare(ROWS, new)
    assert (verdict.outcome, verdict.row_changes) == (outcome, changes), verdict.message
    assert (verdict.deciding.reference, verdict.value) == compute_aucs(ROWS, new.astype({"key": str}))
    assert (
        f"rows since main: {changes.added} added, {changes.removed} removed, {changes.changed} changed"
        in verdict.notes[0]
    )


@pytest.mark.parametrize("dataset", [KEYED, UNKEYED], ids=["by id", "by content"])
def test_order_of_rows_and_columns_does_not_matter(compare, dataset):
    forest = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 5 }'
    verdict = compare(ROWS, ROWS.sample(frac=1, random_state=0)[["key", "y", *X]], dataset, forest, NO_WORSE)
    assert (verdict.row_changes, verdict.notes) == (RowChanges(), [IDENTICAL])


def test_rows_without_id_are_matched_by_content_or_position(project, repo, compare):
    rows = ROWS.drop(columns="key")
    assert compare(rows, rows[20:], DATA, LOGISTIC, NO_WORSE).row_changes == RowChanges(0, 20, 0)
    project.write("data.csv", rows.assign(x0=0.0))
    assert repo.compare().outcome == "failed"
    project.write("data.csv", rows.assign(x0=rows["x0"].mask(rows.index < 150, 0.0))[1:])
    assert_not_judged(repo.compare(), "cannot be matched", 'id = "customer_id"')


def test_id_that_only_the_working_tree_declares_matches_the_rows(project, repo, compare):
    compare(ROWS, ROWS.assign(x0=0.0)[1:], UNKEYED, LOGISTIC, NO_WORSE)
    project.gate(KEYED, LOGISTIC, NO_WORSE)
    assert repo.compare().row_changes == RowChanges(0, 1, 399)


def test_added_rows_with_flipped_labels_fail(compare):
    flipped = ROWS.assign(y=ROWS["y"].where(ROWS.index < 150, ROWS["y"].map({"yes": "no", "no": "yes"})))
    verdict = compare(ROWS[:150], flipped)
    assert (verdict.outcome, "fitted without the added rows" in verdict.headline) == ("failed", True)
    assert (verdict.deciding.reference, verdict.value) == compute_aucs(ROWS[:150], flipped)


def test_added_rows_of_a_loader_reach_the_revisions_model(project, repo):
    loader = "from sklearn.datasets import load_breast_cancer\nfrom scipy.sparse import csr_matrix\ndef load():\n    x, y = load_breast_cancer(return_X_y=True)\n    return csr_matrix(x[:{0}, 4:9]), y[:{0}]"
    project.write("rows.py", loader.format(400))
    project.gate('[dataset]\nloader = "rows:load"', LOGISTIC, NO_WORSE)
    repo.branch()
    project.write("rows.py", loader.format(500))
    verdict = repo.compare()
    assert (verdict.outcome, verdict.row_changes, verdict.notes[-1]) == ("passed", RowChanges(100, 0, 0), IDENTICAL)


@pytest.mark.parametrize(
    ("new", "expected_text"),
    [
        (
            ROWS.assign(y=ROWS["y"].mask(ROWS.index < 30, "no")),
            f"the target differs in {(ROWS['y'][:30] == 'yes').sum()} of 400 shared rows",
        ),
        (ROWS[:199], "under half of its rows remain: 199 of 400"),
    ],
)
def test_other_targets_or_too_few_rows_are_not_judged(compare, new, expected_text):
    assert_not_judged(compare(ROWS, new), expected_text, "accept = { reason")


def test_weights_may_be_rescaled_but_not_moved(project, repo, compare):
    rows = ROWS.assign(w=np.where(ROWS["y"] == "yes", 2.0, 1.0))
    assert (
        compare(rows, rows.assign(w=rows["w"] * 3 + 0.1), KEYED, 'weights = "w"', LOGISTIC, NO_WORSE).outcome
        == "passed"
    )
    project.write("data.csv", rows.assign(w=np.where(ROWS["x0"] > 1, 1.0, 0.1)))
    assert_not_judged(repo.compare(), "the weights differ")


def test_removed_rows_of_a_scored_group_are_not_trained_on(compare):
    old = measured(120).assign(key=range(120), site=np.arange(120) // 10)
    new = old[old["key"] % 5 > 0]
    verdict = compare(
        old,
        new,
        KEYED,
        'groups = "site"',
        LINEAR,
        validation(folds=3, shuffle=False),
        '[thresholds]\nmae = "<= baseline + 1"',
    )
    errors = []
    for _, test in GroupKFold(3).split(new, groups=new["site"]):
        scored = new.iloc[test]
        training = old[~old["site"].isin(scored["site"])]
        errors.append(
            mean_absolute_error(scored["y"], LinearRegression().fit(training[X], training["y"]).predict(scored[X]))
        )
    assert verdict.deciding.reference == pytest.approx(np.mean(errors))


def test_removed_rows_of_the_future_are_not_trained_on(compare):
    old = measured(100).assign(day=range(100))
    new = old[old["day"] % 4 > 0]
    verdict = compare(
        old,
        new,
        DATA,
        'time = "day"',
        LINEAR,
        validation(folds=2, test_size=10),
        '[thresholds]\nmae = "<= baseline + 1"',
    )
    errors = []
    for scored in (new[-20:-10], new[-10:]):
        training = old[old["day"] < scored["day"].min()]
        errors.append(
            mean_absolute_error(scored["y"], LinearRegression().fit(training[X], training["y"]).predict(scored[X]))
        )
    assert verdict.deciding.reference == pytest.approx(np.mean(errors))


def test_removed_duplicates_do_not_leak_into_the_revisions_fit(compare):
    rows = ROWS.drop(columns="key")
    neighbor = '[model]\nestimator = "sklearn.neighbors.KNeighborsClassifier"\nparams = { n_neighbors = 1 }'
    verdict = compare(pd.concat([rows, rows[:300]]), rows, DATA, neighbor, NO_WORSE)
    assert (verdict.outcome, verdict.deciding.reference) == ("passed", pytest.approx(verdict.value))


def test_out_of_bag_predictions_come_from_the_revisions_own_bags(compare):
    forest = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"\nparams = { n_estimators = 40 }'
    verdict = compare(
        ROWS, ROWS[:350], KEYED, forest, validation(scheme="oob"), '[thresholds]\nauc = ">= baseline - 0.1"'
    )
    model = RandomForestClassifier(40, oob_score=True, random_state=0).fit(ROWS[X], ROWS["y"])
    assert verdict.deciding.reference == pytest.approx(
        roc_auc_score(ROWS["y"][:350], model.oob_decision_function_[:350, 1])
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"scheme": "loocv"},
        {"scheme": "bootstrap", "rounds": 5},
        {"scheme": "bootstrap", "rounds": 5, "estimate": "optimism"},
        {"scheme": "subsample", "rounds": 3},
        {"scheme": "holdout"},
        {"scheme": "training"},
        {"folds": 3, "repeats": 2},
    ],
    ids=lambda keys: keys.get("estimate") or keys.get("scheme", "repeated"),
)
@pytest.mark.parametrize("kept", [slice(5, None), slice(None)], ids=["partly shared", "grown"])
def test_every_scheme_catches_a_broken_column_or_bad_new_targets(compare, keys, kept):
    rows = measured(120).assign(key=range(120))
    new = rows.assign(x0=0.0)[kept] if kept.start else rows.assign(y=rows["y"].mask(rows["key"] >= 80, 0.0))
    verdict = compare(rows[:80], new, KEYED, LINEAR, validation(**keys), '[thresholds]\nmae = "<= baseline + 0.2"')
    assert verdict.outcome == "failed", verdict.message
    assert verdict.deciding.reference < 1.1


def test_new_class_leaves_the_revisions_columns_aligned(compare):
    rows = labelled(300, ("b", "c", "a")).assign(key=range(300))
    old = rows[rows["y"] != "a"]
    verdict = compare(
        old,
        rows.drop(old.index[0]),
        KEYED,
        LOGISTIC,
        validation(scheme="training"),
        '[thresholds]\nlog_loss = "<= baseline"',
    )
    model = LogisticRegression().fit(old[X], old["y"])
    assert (verdict.outcome, verdict.deciding.reference) == (
        "failed",
        pytest.approx(log_loss(old["y"][1:], model.predict_proba(old[X][1:]))),
    )


def test_sampled_rows_are_matched_before_sampling(compare):
    verdict = compare(ROWS, ROWS[3:].assign(x0=0.0), KEYED, "max_rows = 150", LOGISTIC, NO_WORSE)
    assert (verdict.outcome, verdict.row_changes, verdict.deciding.rows) == ("failed", RowChanges(0, 3, 397), 150)


def test_given_predictions_are_compared_on_the_shared_rows(compare):
    verdict = compare(
        ROWS[:300], ROWS, KEYED, 'positive = "yes"\n[model]\nranking = "x0"', '[thresholds]\nauc = ">= baseline"'
    )
    assert (verdict.value, verdict.notes[-1]) == (
        pytest.approx(roc_auc_score(ROWS["y"][:300], ROWS["x0"][:300])),
        IDENTICAL,
    )


def test_new_test_file_is_not_judged(project, repo):
    project.write("data.csv", ROWS[:300])
    project.write("test.csv", ROWS[300:350])
    project.gate(KEYED, 'test = "test.csv"', LOGISTIC, '[thresholds]\nauc = ">= baseline"')
    repo.branch()
    project.write("test.csv", ROWS[350:])
    assert_not_judged(repo.compare(), "none of the rows that are scored")


def test_criterion_of_the_fit_is_not_compared_across_other_rows(compare):
    rows = measured().assign(key=range(80))
    assert_not_judged(
        compare(rows, rows[10:], KEYED, LINEAR, '[thresholds]\naic = "<= baseline"'), "own rows, which differ"
    )


def test_perturbation_follows_the_matched_rows(compare):
    threshold = '[perturbations.flat]\nshuffle = ["x0"]\n[thresholds]\nit = "auc >= baseline under flat"'
    verdict = compare(ROWS, ROWS[::-1], KEYED, LOGISTIC, threshold)
    assert verdict.deciding.reference == pytest.approx(verdict.value)
    assert verdict.value < 0.7


def test_conversion_to_parquet_changes_no_row(project, repo):
    rows = ROWS.drop(columns="key").assign(day=pd.date_range("2026-01-01", periods=400), kind="a")
    project.write("data.csv", rows)
    project.gate(DATA, f"features = {X}", LOGISTIC, NO_WORSE)
    repo.branch()
    rows[::-1].astype({"x0": "float32", "kind": "category"}).to_parquet("data.parquet", index=False)
    project.gate(DATA.replace(".csv", ".parquet"), f"features = {X}", LOGISTIC, NO_WORSE)
    repo.commit()
    assert repo.compare().row_changes == RowChanges()


def test_every_report_has_the_row_changes(project, repo, compare):
    import openpyxl

    compare(ROWS, ROWS[7:])
    result = repo.pytest("--modelval-markdown=r.md", "--modelval-html=r.html", "--modelval-xlsx=r.xlsx")
    assert result.entries["g::auc"]["row_changes"] == {"added": 0, "removed": 7, "changed": 0}
    workbook = str([list(sheet.values) for sheet in openpyxl.load_workbook("r.xlsx")])
    for text in (result.text, workbook, *((project.path / name).read_text("utf-8") for name in ("r.md", "r.html"))):
        assert "0 added, 7 removed, 0 changed" in text


@pytest.mark.parametrize(
    ("name", "assertion", "data_file"),
    [
        ("multilabel", "f1_micro >= baseline - 0.05", "reports.csv"),
        ("outputs", "r2 >= baseline - 0.05", "buildings.csv"),
        ("ranking", "ndcg(5) >= baseline - 0.05", "searches.csv"),
        ("forecasts", "mase <= baseline + 0.05", "sales.csv"),
        ("anomalies", "auc >= baseline - 0.05", "readings.csv"),
    ],
)
def test_every_task_is_compared_when_rows_are_added_or_removed(project, repo, name, assertion, data_file):
    shutil.copytree(Path(__file__).parents[2] / "examples" / "data", "data")
    text = (Path(__file__).parents[2] / "examples" / f"{name}.modelval.toml").read_text("utf-8")
    project.gate(text.partition("[thresholds]")[0], f'[thresholds]\nit = "{assertion}"')
    repo.branch()
    path = Path("data", data_file)
    header, *lines = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join([header, *lines[30:]]), "utf-8")
    fewer = repo.compare()
    repo.commit()
    path.write_text("".join([header, *lines]), "utf-8")
    grown = repo.compare(against="HEAD")
    assert [(one.outcome, one.row_changes) for one in (fewer, grown)] == [
        ("passed", RowChanges(0, 30)),
        ("passed", RowChanges(30)),
    ]
    assert grown.deciding.reference == pytest.approx(grown.value)
