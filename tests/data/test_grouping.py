"""`by` with several columns, and with `bins`."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, GIVEN, answered, asserting, validation


@pytest.fixture
def people(project):
    rng = np.random.default_rng(0)
    rows = answered(600, wrong=0, sex=rng.choice(["F", "M"], 600), region=rng.choice(["north", "south"], 600))
    rows = rows.assign(age=rng.integers(18, 90, 600), income=rng.lognormal(size=600).round(6))
    rows["p"] = rows["y"].where(rng.random(600) > 0.2, 1 - rows["y"])
    project.write("data.csv", rows)
    return rows


def parts(project, by, data=DATA):
    verdict = project.one(data, GIVEN, validation(min_slice=1), asserting(f"accuracy >= 0.01 by {by}"))
    assert verdict.outcome == "passed", verdict.message
    return verdict.parts


def sizes(project, by, data=DATA):
    return {part.name: part.rows for part in parts(project, by, data)}


def accuracies(rows, *keys):
    return pytest.approx(list((rows["y"] == rows["p"]).groupby(list(keys), observed=True).mean()))


def test_crossed_columns_give_each_combination(project, people):
    found = parts(project, "sex, region")
    assert [part.value for part in found] == accuracies(people, people["sex"], people["region"])
    assert found[1].name == "sex == 'F' and region == 'south'"


def test_only_combinations_that_occur_are_slices_and_a_missing_value_is_one(project):
    project.write("data.csv", answered(6, wrong=0, a=list("xxxyyy"), b=[1, 1, 2, 2, None, None]))
    assert sizes(project, "a, b") == {
        "a == 'x' and b == 1": 2,
        "a == 'x' and b == 2": 1,
        "a == 'y' and b == 2": 1,
        "a == 'y' and b is missing": 2,
    }


def test_an_edge_belongs_to_the_bin_above(project, people):
    found = parts(project, "bins(age, [40, 65]), sex")
    bands = pd.cut(people["age"], [0, 40, 65, 200], right=False)
    assert [part.value for part in found] == accuracies(people, bands, people["sex"])
    assert [part.name.partition(" and")[0] for part in found[::2]] == ["age < 40", "40 <= age < 65", "age >= 65"]


def test_a_count_gives_quantiles(project, people):
    found = parts(project, "bins(income, 4)")
    assert [part.value for part in found] == accuracies(people, pd.qcut(people["income"], 4))
    assert len(found[0].name) <= len("income < 0.1234")  # the values have six decimals


def test_equal_values_stay_together_and_the_rest_is_not_lost_among_them(project):
    project.write("data.csv", answered(100, wrong=0, claims=[0] * 90 + [1, 2, 3, 4, 5, 6, 7, 8, 9, None]))
    assert sizes(project, "bins(claims, 4)") == {"claims < 1": 90, "claims >= 1": 9, "claims is missing": 1}


def test_an_edge_meets_a_float32_as_it_is_written(project):
    answered(4, wrong=0, rate=np.float32([0.6, 0.7, 0.7, 0.8])).to_parquet("data.parquet")
    data = DATA.replace("csv", "parquet")
    assert sizes(project, "bins(rate, [0.7])", data) == sizes(project, "bins(rate, 2)", data)
    assert sizes(project, "bins(rate, 2)", data) == {"rate < 0.7": 1, "rate >= 0.7": 3}


@pytest.mark.parametrize(
    ("by", "complaint"),
    [
        ("bins(age, 1)", "a whole number from 2"),
        ("bins(age, 2.5)", "a whole number from 2"),
        ("bins(age)", "bins(age, 4) makes quarters"),
        ("bins(age, [65, 40])", "each edge must be above the one before"),
        ("bins(age, [])", "expected a number"),
        ("sex, Sex", "names `Sex` twice"),
        ("sex,", "expected a column"),
    ],
)
def test_a_malformed_slicer_is_refused(project, by, complaint):
    assert complaint in project.refusal(DATA, GIVEN, asserting(f"accuracy >= 0.5 by {by}"))


@pytest.mark.parametrize(
    ("by", "headline"),
    [
        ("bins(word, 2)", "`bins` divides numbers, but `word` holds text"),
        ("bins(same, 2)", "`same` has fewer than two different values, so `bins` cannot divide the rows by it"),
        ("a, b", "a, b occur in over 10,000 combinations, which is the limit for `by`"),
    ],
)
def test_rows_that_cannot_be_divided_so_are_an_error(project, by, headline):
    numbers = np.arange(10_100)
    project.write("data.csv", answered(10_100, wrong=0, word="x", same=1, a=numbers // 100, b=numbers % 100))
    assert project.error(DATA, GIVEN, asserting(f"accuracy >= 0.5 by {by}")).partition("\n")[0] == headline
