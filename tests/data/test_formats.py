"""What a format declares about its columns and files is believed."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, LINEAR, LOGISTIC, MSE, TREE, X, asserting, by_hand, labelled, measured
from sklearn.tree import DecisionTreeClassifier

ACCURACY = "[thresholds]\naccuracy = 0.1"
AUTO = 'preprocess = "auto"'


def dataset(path, more=""):
    return f'[dataset]\npath = "{path}"\ntarget = "y"\n{more}'


def test_decimals_are_numbers(project):
    project.write("data.csv", rows := measured())
    rows.map(lambda cell: Decimal(f"{cell:.4f}")).to_parquet("data.parquet")
    assert project.value(dataset("data.parquet"), LINEAR, AUTO, MSE) == project.value(
        dataset("data.csv"), LINEAR, AUTO, MSE
    )


@pytest.mark.parametrize("path", ["table", "table/*/*.parquet", "table/**"])
def test_partitions_are_columns(project, path):
    rows = labelled().assign(plan=["a b", "c/d", None] * 40)
    rows.to_parquet("table", partition_cols=["plan"])
    project.write("table/_SUCCESS", "")
    verdict = project.one(dataset(path), LOGISTIC, AUTO, asserting("size >= 1 by plan"))
    assert {part.name: part.rows for part in verdict.parts} == {
        "plan == 'a b'": 40,
        "plan == 'c/d'": 40,
        "plan is missing": 40,
    }
    assert verdict.evidence.design.features == 4


@pytest.mark.parametrize("path", ["table", "table/**/*.parquet"])
def test_what_a_writer_left_behind_is_not_data(project, path):
    rows = labelled()
    for name in ("part-0.parquet", "_temporary/0/part-0.parquet", ".staging/part-0.parquet", "_part-1.parquet"):
        project.write(f"table/{name}", rows.to_parquet())
    project.write("table/_committed_1", "{}")
    assert project.value(dataset(path), LOGISTIC, ACCURACY) == pytest.approx(by_hand(rows))
    assert project.value(dataset("table/_temporary"), LOGISTIC, ACCURACY) == pytest.approx(by_hand(rows))


def test_a_versioned_table_is_not_read_as_a_folder(project):
    project.write("table/part-0.parquet", labelled().to_parquet())
    project.write("table/_delta_log/0.json", "{}")
    assert project.error(dataset("table"), LOGISTIC, ACCURACY).startswith("table is a Delta Lake table")


def test_a_part_in_which_a_column_is_empty_does_not_change_its_type(project):
    rows = labelled().assign(day=pd.Timestamp("2024-01-01"))
    project.write("table/a.parquet", rows[:100].to_parquet())
    project.write("table/b.parquet", rows[100:].assign(x1=None, day=None).to_parquet())
    results = project.run(
        dataset("table", 'ignore = ["day"]'), TREE, ACCURACY, "dated = \"size >= 1 where day < '2025-01-01'\""
    )
    expected = rows.assign(x1=rows["x1"][:100])
    assert [verdict.value for verdict in results] == [
        pytest.approx(by_hand(expected, DecisionTreeClassifier(random_state=0))),
        100,
    ]


def arff(project, attributes, rows):
    project.write("d.arff", "@relation r\n" + "".join(f"@attribute {line}\n" for line in attributes) + "@data\n" + rows)
    return dataset("d.arff")


def test_arff_classes_are_as_declared(project):
    attributes = "p {1,2,U,NA}", "y {1,2,U,NA}"
    data = arff(project, attributes, "1,1\n2,2\n" * 20 + "1,U\nNA,NA\n")
    assert project.one(data, GIVEN, ACCURACY).evidence.confusion.labels == ["1", "2", "NA", "U"]
    arff(project, attributes, "1,1\n1,3\n")
    assert (
        project.error(data, GIVEN, ACCURACY)
        == "d.arff line 6: `3` in `y` is not among its declared values, 1, 2, U, NA"
    )


def test_a_percent_sign_in_quotes_is_no_comment(project):
    data = arff(project, ["p {'5%',x}", "y {'5%',x}"], "'5%','5%' % right\nx,'5%'\n")
    assert project.value(data, GIVEN, ACCURACY) == 0.5


@pytest.mark.parametrize(
    "rows", ["a,a,{3}\na,b\nb,b {0.5}\n", "{}, {3}\n{1 b}\n{0 b, 1 b} {0.5}\n"], ids=["dense", "sparse"]
)
def test_arff_weights_weigh_the_rows(project, rows):
    data = arff(project, ["p {a,b}", "y {a,b}"], rows)
    assert project.value(data, GIVEN, ACCURACY) == 3.5 / 4.5


@pytest.mark.parametrize(
    ("declared", "spelling"),
    [('"dd/MM/yyyy HH:mm"', "'%d/%m/%Y %H:%M'"), ("", "%Y-%m-%dT%H:%M:%S"), ("yyyyMMdd", "%Y%m%d")],
)
def test_arff_dates_are_read_in_their_declared_format(project, declared, spelling):
    rows = measured(72)
    project.write("data.csv", rows.assign(t=np.arange(72)))
    expected = project.value(dataset("data.csv", 'time = "t"'), LINEAR, MSE)
    days = [pd.Timestamp(2024, 1 + row // 12, 1 + row % 12).strftime(spelling) for row in range(72)]
    attributes = [*(f"{name} real" for name in [*X, "y"]), f"t date {declared}"]
    data = arff(project, attributes, rows.assign(t=days)[::-1].to_csv(index=False, header=False))
    assert project.value(data, 'time = "t"', LINEAR, MSE) == pytest.approx(expected)


def test_parquet_that_is_read_ahead_reads_the_same_and_its_damage_is_named(project, monkeypatch):
    labelled().to_parquet("data.parquet")
    tables = DATA.replace(".csv", ".parquet"), LOGISTIC, ACCURACY
    ordinary = project.value(*tables)
    monkeypatch.setattr("pytest_modelval.data.parquet._BYTES_WORTH_A_THREAD", 1)
    assert project.value(*tables) == ordinary
    project.write("data.parquet", b"PAR1 not really PAR1")
    assert project.error(*tables).startswith("cannot read data.parquet as Parquet")
