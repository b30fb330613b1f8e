"""Rows that are no ordinary cases: totals, empty rows, and repeats of an id."""

import re

import numpy as np
import pandas as pd
import pytest
from samples import ACCURACY, DATA, GIVEN, LOGISTIC, X, asserting, labelled, measured, validation
from sklearn.metrics import r2_score

import pytest_modelval
from pytest_modelval.data.files import read_files
from pytest_modelval.data.table import from_frame
from pytest_modelval.data.totals import drop_totals_row
from pytest_modelval.records.job import DataFile
from pytest_modelval.spec.tables import Read

R2 = "[thresholds]\nr2 = 0.9"


def make_stores():
    rows = measured(60)
    return pd.DataFrame({"store": np.arange(60) + 100, "p": (rows["y"] + rows["x1"]).round(2), "y": rows["y"].round(2)})


def add_totals(rows, position=-1, **cells):
    totals = pd.DataFrame([rows[["p", "y"]].sum().to_dict() | cells])
    return pd.concat([rows.astype({"store": object}), totals][:: 1 if position else -1], ignore_index=True)


@pytest.mark.parametrize("position", [0, -1])
@pytest.mark.parametrize("label", ["Total", "Yhteensä", None])
@pytest.mark.parametrize("file", ["data.csv", "data.xlsx", "data.jsonl"])
def test_totals_row_is_dropped_and_noted(project, file, label, position):
    rows = add_totals(stores := make_stores(), position, store=label)
    write = {"csv": rows.to_csv, "xlsx": rows.to_excel}.get(file.partition(".")[2])
    write(file, index=False) if write else rows.to_json(file, orient="records", lines=True)
    verdict = project.one(f'[dataset]\npath = "{file}"\ntarget = "y"\nid = "store"', GIVEN, R2)
    assert verdict.value == pytest.approx(r2_score(stores["y"], stores["p"]))
    assert verdict.evidence.notes[0].startswith(f"1 totals row dropped: {file} ")


def test_totals_row_of_formatted_numbers_is_dropped(project):
    rows = add_totals(stores := make_stores(), store="All")
    project.write(
        "data.csv", rows.assign(**{name: rows[name].map(lambda value: f"${value * 100:,.2f}") for name in "py"})
    )
    assert project.value(DATA, GIVEN, R2) == pytest.approx(r2_score(stores["y"], stores["p"]))


def test_totals_row_of_a_loader_is_dropped(project):
    stores = make_stores()
    (verdict,) = pytest_modelval.run(
        {
            "dataset": {"frame": add_totals(stores), "target": "y"},
            "model": {"predicted": "p"},
            "thresholds": {"r2": 0.9},
        }
    )
    assert verdict.value == pytest.approx(r2_score(stores["y"], stores["p"]))


def test_row_with_some_totals_is_dropped_only_if_labelled(project):
    stores = make_stores()
    project.write("data.csv", add_totals(stores, store="Grand total", p=stores["p"].mean()))
    assert project.value(DATA, GIVEN, R2) == pytest.approx(r2_score(stores["y"], stores["p"]))
    project.write("data.csv", add_totals(stores, store=999))
    assert project.error(DATA, GIVEN, R2).startswith("data.csv line 62 holds the sum of the other rows in p, y")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.choice([-1, 1], size),
        lambda rng, size: (rng.random(size) < 0.05) * 1,
        lambda rng, size: rng.poisson(0.1, size),
        lambda rng, size: rng.normal(size=size).round(1),
        lambda rng, size: rng.lognormal(0, 3, size).round(2),
        lambda rng, size: np.zeros(size),
    ],
    ids=["signs", "rare flags", "sparse counts", "centered", "heavy tail", "zeros"],
)
@pytest.mark.parametrize("column_count", [1, 3])
def test_ordinary_rows_are_not_taken_for_totals(draw, column_count):
    rng = np.random.default_rng(0)
    for row_count in rng.integers(20, 60, 40):
        table = from_frame(pd.DataFrame(draw(rng, (row_count, column_count))), "rows")
        assert len(drop_totals_row(table, Read())) == row_count


@pytest.mark.parametrize(
    ("content", "keeps", "lines"),
    [
        ("a,b\n,\n1,2\n,\n\n , \n3,4\n,\n", True, [3, 4, 6, 7]),
        ("a,b\n,\n1,2\n,\n\n , \n3,4\n,\n", False, [3, 7]),
        ('a\n1\n""\n\n3\n\n', True, [2, 3, 4, 5]),
    ],
)
def test_empty_rows_count_only_between_data_rows_of_a_batch(tmp_path, content, keeps, lines):
    (tmp_path / "rows.csv").write_text(content)
    (table,) = read_files(
        [DataFile(str(tmp_path / "rows.csv"), may_have_empty_rows=keeps)], str(tmp_path), Read(), None
    )
    assert table.origin.numbers.tolist() == lines
    assert table.frame["a"].isna().sum() == len(lines) - 2


@pytest.mark.parametrize("dataset", [DATA + '\ntest = "batch.csv"', '[dataset]\npath = "batch.csv"'])
def test_rows_of_only_separators_are_missing_in_a_batch(project, dataset):
    project.write("data.csv", labelled().to_csv(index=False).replace("\n", "\n,,,\n", 9))
    project.write("batch.csv", labelled(seed=1)[X].mask(np.repeat(np.arange(120) % 4 == 1, 3).reshape(-1, 3)))
    assert project.value(dataset, asserting("missing[*] <= 0.05")) == 0.25


def test_rows_with_no_true_or_predicted_tag_are_scored(project):
    project.write("data.csv", "y,p\n" + "a|b,a\n,\n,\nb,b\n" * 5)
    assert project.value(DATA, 'read.lists = { y = "|", p = "|" }', GIVEN, ACCURACY) == 0.75


def write_joined_rows(project, **columns):
    rows = labelled(60).assign(customer=[f"C{index}" for index in range(60)])
    project.write("data.csv", rows.loc[rows.index.repeat(2)].assign(**columns))
    return DATA + '\nid = "customer"'


@pytest.mark.parametrize("scheme", ["kfold", "holdout", "loocv", "bootstrap", "subsample", "oob"])
def test_id_on_both_sides_of_a_split_is_an_error(project, scheme):
    forest = '[model]\nestimator = "sklearn.ensemble.RandomForestClassifier"'
    reason = project.error(write_joined_rows(project), forest, validation(scheme=scheme), ACCURACY)
    assert re.match(
        r"the customer C\d+ is repeated, and is both trained on and scored\nIt is at data.csv lines \d+, \d+", reason
    )


def test_id_on_both_sides_of_an_inner_split_is_an_error(project):
    project.write("test.csv", labelled(seed=1).assign(customer="new"))
    tables = write_joined_rows(project), 'test = "test.csv"', LOGISTIC
    assert project.one(*tables, ACCURACY).outcome == "passed"
    assert "is repeated" in project.error(*tables, "search.space.C = [1, 2]", ACCURACY)


@pytest.mark.parametrize(
    ("keys", "columns", "is_refused"),
    [
        ('groups = "customer"', {}, False),
        ('groups = "site"', {"site": np.arange(120) // 20}, False),
        ('groups = "site"', {"site": np.arange(120) % 6}, True),
        ('groups = "site"', {"site": np.arange(120) // 20, "customer": np.arange(120) % 20}, False),
        ('time = "day"', {"day": np.arange(120)}, False),
        ("", {"customer": [f"{index // 2:0{3 + index % 2}}" for index in range(120)]}, False),
        ("", {"customer": [None] * 60 + list(range(60))}, False),
    ],
    ids=["is the group", "within groups", "across groups", "restarts by group", "time", "leading zeros", "blank"],
)
def test_groups_and_time_account_for_repeated_ids(project, keys, columns, is_refused):
    verdict = project.one(write_joined_rows(project, **columns), keys, LOGISTIC, validation(folds=3), ACCURACY)
    assert verdict.outcome == ("error" if is_refused else "passed"), verdict.message
