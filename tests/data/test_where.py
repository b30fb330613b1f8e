"""`where` compares each column in its own type."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, answered, asserting

HOURS = pd.date_range("2024-06-13", periods=48, freq="h")


def size(project, condition, data=DATA):
    return project.value(data, GIVEN, "[validation]\nmin_slice = 1", asserting(f"size >= 1 where {condition}"))


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:%S+02:00", "%Y-%m-%dT%H:%M:%S.%fZ"],
)
def test_times_compare_as_instants_however_they_are_spelt(project, spelling):
    project.write("data.csv", answered(48, 0, t=HOURS.strftime(spelling)))
    assert size(project, "t >= '2024-06-13 12:00'") == 36
    assert size(project, "t <= '2024-06-13T12:00:00'") == 13
    assert size(project, "t != '2024-06-14'") == 47


def test_zones_are_honoured_and_never_guessed(project):
    project.write("data.csv", answered(2, 0, t=["2024-06-01T13:00+02:00", "2024-06-01T09:00-04:00"]))
    assert size(project, "t >= '2024-06-01 12:00Z'") == 1
    assert size(project, "t >= '2024-05-01'") == 2
    assert "in several zones" in project.error(DATA, GIVEN, asserting("size >= 1 where t >= '2024-06-01 12:00'"))
    project.write("data.csv", answered(48, 0, t=HOURS))
    assert "have no zone" in project.error(DATA, GIVEN, asserting("size >= 1 where t >= '2024-06-01 12:00Z'"))


def database_rows():
    days = [datetime.date(2024, 6, day) for day in range(1, 11)]
    prices = [Decimal(f"{number}.10") for number in range(9)]
    return answered(10, 0, day=days, price=[*prices, None], narrow=np.float32([0.1, 0.2] * 5))


@pytest.mark.parametrize("source", ["parquet", "arrow", "loader"])
def test_dates_and_decimals_of_a_database_compare_as_dates_and_numbers(project, source):
    rows, data = database_rows(), DATA.replace("csv", "parquet")
    rows.to_parquet("data.parquet")
    if source == "arrow":
        pd.read_parquet("data.parquet", dtype_backend="pyarrow").to_parquet("data.parquet")
    if source == "loader":
        project.write("source.py", "import pandas\ndef load(): return pandas.read_parquet('data.parquet')")
        data = '[dataset]\nloader = "source:load"\ntarget = "y"'
    conditions = (
        "day >= '2024-06-08'",
        "day == '2024-06-08'",
        "price > 2.5",
        "price == 3.1",
        "narrow == 0.1",
        "narrow <= 0.1",
    )
    assert [size(project, condition, data) for condition in conditions] == [3, 1, 6, 1, 5, 5]


def test_two_spellings_of_one_condition_are_both_judged(project):
    project.write("data.csv", answered(100, 20, member=[True, False] * 50))
    results = project.run(
        DATA, GIVEN, '[thresholds]\na = "accuracy >= 0.5 where member == true"\nb = "accuracy >= 0.5 where member == 1"'
    )
    assert [verdict.value for verdict in results] == [0.8, 0.8]


@pytest.mark.parametrize("condition", ["span > 3", "t >= '2024-06-01 12:00Z'", "t > 3", "tags == 'a'", "tags > 'a'"])
def test_a_bad_condition_errs_only_its_own_threshold(project, condition):
    answered(48, 0, t=HOURS, span=HOURS - HOURS[0], tags=[["a"], ["b", "c"]] * 24).to_parquet("data.parquet")
    data = DATA.replace("csv", "parquet")
    results = project.run(
        data, GIVEN, asserting(f"accuracy >= 0.5 where {condition}"), "accuracy = 0.5", 'by = "size >= 1 by tags"'
    )
    assert [verdict.outcome for verdict in results] == ["error", "passed", "error"]
    assert not any("pytest_modelval/" in verdict.message for verdict in results)
