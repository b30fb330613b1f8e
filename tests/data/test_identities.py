"""Labels, groups, slices and times neither merge nor part on their way in."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import ACCURACY, DATA, GIVEN, LINEAR, LOGISTIC, MSE, answered, asserting, by_hand, labelled, measured
from sklearn.model_selection import GroupKFold

LONG = 10**20


def sizes(project, text, *dataset):
    verdict = project.one(*dataset or [DATA], GIVEN, "[validation]\nmin_slice = 1", asserting(text))
    assert verdict.outcome == "passed", verdict.message
    return {part.name: part.rows for part in verdict.parts}


@pytest.mark.parametrize(
    "pair",
    [("345.1", "345.10"), ("7", "007"), ("1e3", "1000"), (str(LONG), str(LONG + 1)), (str(2**53), str(2**53 + 1))],
)
def test_labels_that_are_one_float_stay_two_classes(project, pair):
    first, second = pair
    project.write("data.csv", "y,p\n" + f"{first},{first}\n" * 3 + f"{second},{first}\n")
    assert project.value(DATA, GIVEN, ACCURACY) == 0.75
    project.write("data.csv", "key,y\n" + "".join(f"{row},{label}\n" for row, label in enumerate(pair * 2)))
    project.write(
        "said.csv", "key,p\n" + "".join(f"{row},{label}\n" for row, label in enumerate([*pair, first, first]))
    )
    assert project.value(DATA, 'id = "key"', GIVEN, 'predictions = "said.csv"', ACCURACY) == 0.75


def test_a_prediction_next_to_a_long_label_is_wrong(project):
    project.write("data.csv", f"y,p\n{2**53},{2**53 + 1}\n5,5\n")
    assert project.value(DATA, GIVEN, ACCURACY) == 0.5


def test_predictions_may_be_spelt_as_floats_but_not_in_two_ways(project):
    project.write("data.csv", "y,p\n1,1.0\n0,0.0\n1,0.0\n0,0.0\n")
    assert project.value(DATA, GIVEN, ACCURACY) == 0.75
    project.write("data.csv", "y,p\n345.1,345.1\n345.1,345.10\n2,2\n")
    assert project.error(DATA, GIVEN, ACCURACY).startswith("data.csv line 3 predicts `345.10`, and other rows `345.1`")


def test_whole_numbers_in_two_formats_are_one_across_files_and_a_doubt_within_one(project):
    project.write("parts/a.csv", "y,p\n1,1\n0,1\n")
    project.write("parts/b.csv", "y,p\n1.0,1\n0.0,0\n")
    data = '[dataset]\npath = "parts"\ntarget = "y"'
    assert project.value(data, GIVEN, ACCURACY) == 0.75
    project.write("parts/b.csv", "y,p\n1.0,1.0\n0.0,0.0\n")
    assert project.value(data, GIVEN, ACCURACY) == 0.75
    project.write("data.csv", "y,p\n1,1\n0,1\n1.0,1\n")
    assert project.error(DATA, GIVEN, ACCURACY) == (
        "data.csv line 4: `1.0` in `y` may or may not be the `1` of data.csv line 2\n"
        'Spell it one way or, if they are two values, set text = ["y"] in [dataset.read].'
    )


@pytest.mark.parametrize("start", [LONG, 2**60])
def test_long_account_numbers_are_separate_groups(project, start):
    rows = labelled().assign(g=[start + row % 12 for row in range(120)])
    project.write("data.csv", rows)
    expected = by_hand(rows, cv=GroupKFold(4, shuffle=True, random_state=0), groups=rows["g"])
    assert project.value(
        DATA, 'groups = "g"', LOGISTIC, "[validation]\nfolds = 4\nstratify = false", ACCURACY
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("train", "test", "complaint"),
    [
        (["00001", "00002"], ["00001", "A0099"], "the training and test files share the group at test.csv line 2"),
        (
            ["00001", "00002"],
            ["1", "7"],
            "test.csv line 2: `1` in `g` may or may not be the `00001` of data.csv line 2",
        ),
        (["00001", "B"], ["1", "7"], "test.csv line 2: `1` in `g` may or may not be"),
        (["1", "B"], ["1.0", "7.0"], "the training and test files share the group"),
    ],
)
def test_a_group_is_recognised_in_both_files(project, train, test, complaint):
    project.write("data.csv", labelled().assign(g=train * 60))
    project.write("test.csv", labelled(seed=1).assign(g=test * 60))
    assert project.error(DATA, 'test = "test.csv"\ngroups = "g"', LOGISTIC, ACCURACY).startswith(complaint)


def test_a_group_is_recognised_across_formats(project):
    labelled().assign(g=["1", "B"] * 60).to_parquet("data.parquet")
    labelled(seed=1).assign(g=[1, 7] * 60).to_parquet("test.parquet")
    data = '[dataset]\npath = "data.parquet"\ntarget = "y"\ntest = "test.parquet"\ngroups = "g"'
    assert "share the group" in project.error(data, LOGISTIC, ACCURACY)


def test_a_feature_that_is_text_in_one_file_keeps_its_spelling_in_the_other(project):
    def rows(seed, codes):
        return labelled(seed=seed).assign(zip=lambda frame: frame["y"].map(codes).mask(frame.index % 9 == 0, "03"))

    train = rows(0, {"no": "01", "yes": "02"})
    project.write(
        "data.csv", train.assign(zip=train["zip"].mask(train.index < 30, "AB" + (train.index % 10).astype(str)))
    )
    project.write("test.csv", rows(1, {"no": "01", "yes": "02"}))
    tables = DATA, 'test = "test.csv"', LOGISTIC, 'preprocess = "auto"', "[thresholds]\nlog_loss = 9"
    assert project.value(*tables) == project.value(DATA, 'read.text = ["zip"]', *tables[1:])


def test_slices_keep_their_spellings_and_a_bare_number_does_not_choose_between_them(project):
    project.write("data.csv", answered(9, 0, month=["2015.1"] * 2 + ["2015.10"] * 3 + ["2015.2"] * 3 + ["NA"]))
    assert sizes(project, "size >= 1 by month") == {
        "month == '2015.1'": 2, "month == '2015.10'": 3, "month == '2015.2'": 3, "month is missing": 1,
    }  # fmt: skip
    assert sizes(project, "size >= 1 where month == '2015.10'") == {"month == '2015.10'": 3}
    assert project.error(DATA, GIVEN, asserting("size >= 1 where month == 2015.10")) == (
        "`month` holds text, so its values go in quotes\nWrite '2015.1' or '2015.10'."
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_long_integers_stay_apart_in_slices_though_one_is_missing(project, suffix):
    accounts = [2**60, 2**60 + 1, 2**60 + 1, None]
    rows = answered(4, 0, account=pd.array(accounts, "Int64"))
    if suffix == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table(rows.to_dict("list")), "data.parquet")
    else:
        lines = "\n".join(json.dumps({"y": 1, "p": 1, "account": account}) for account in accounts)
        project.write(f"data.{suffix}", rows if suffix == "csv" else lines)
    data = DATA.replace("csv", suffix)
    assert list(sizes(project, "size >= 1 by account", data).values()) == [1, 2, 1]
    assert list(sizes(project, f"size >= 1 where account == {2**60 + 1}", data).values()) == [2]


def test_a_sliced_feature_still_reaches_the_model_as_numbers(project):
    rows = labelled().assign(dose=["1.5", "1.50", "2"] * 40)
    project.write("data.csv", rows)
    whole, sliced = project.run(DATA, LOGISTIC, ACCURACY, 'each = "accuracy >= 0.1 by dose"')
    assert whole.value == pytest.approx(by_hand(rows.astype({"dose": float}), features=["x0", "x1", "x2", "dose"]))
    assert len(sliced.parts) == 3


@pytest.mark.parametrize(
    ("spell", "option"),
    [
        (lambda year, month: f"{year}.{month}", ""),
        (lambda year, month: f"{year}.{month:02}", ""),
        (lambda year, month: f"{year}.{month}", 'read.time_format = "%Y.%m"'),
        (lambda year, month: f"{month:02}{year}", 'read.time_format = "%m%Y"'),
        (lambda year, month: str(LONG + year * 12 + month), ""),
    ],
)
def test_months_keep_their_order(project, spell, option):
    rows = measured(72)
    project.write("data.csv", rows.assign(t=np.arange(72)))
    expected = project.value(DATA, 'time = "t"', LINEAR, MSE)
    project.write("data.csv", rows.assign(t=[spell(2015 + row // 12, row % 12 + 1) for row in range(72)])[::-1])
    assert project.value(DATA, 'time = "t"', option, LINEAR, MSE) == pytest.approx(expected)


def test_a_month_that_could_be_a_fraction_is_asked_about(project):
    project.write("data.csv", measured().assign(t=["2015.2", "2015.11", "2016.3", "2016.12"] * 20))
    assert "`2016.12` in `t` could be a month or a fraction" in project.error(DATA, 'time = "t"', LINEAR, MSE)


@pytest.mark.parametrize("marker", ["NA", "NULL"])
def test_a_label_that_marks_missing_numbers_is_a_doubt(project, marker):
    rows = labelled().astype({"x1": object})
    rows.loc[::6, "y"] = rows.loc[4, "x1"] = marker
    project.write("data.csv", rows)
    tables = LOGISTIC, 'preprocess = "auto"', ACCURACY
    assert project.error(DATA, *tables) == (
        f"data.csv line 2: `{marker}` in the target `y` may be a class, but in `x1` it marks a missing number\n"
        f'In [dataset.read], set missing = ["{marker}"], or text = ["y"] if it is a class.'
    )
    assert len(project.one(DATA, 'read.text = ["y"]', *tables).evidence.confusion.labels) == 3
    dropped = project.one(DATA, f'read.missing = ["{marker}"]\nmissing_target = "drop"', *tables)
    assert dropped.evidence.confusion.labels == ["no", "yes"]
    rows.loc[4, "x1"] = ""
    project.write("data.csv", rows)
    assert len(project.one(DATA, *tables).evidence.confusion.labels) == 3


def test_a_wide_file_keeps_labels_apart_as_a_narrow_one_does(project):
    padding = {f"x{index}": 0.5 for index in range(300)}
    labels = ["345.1", "345.10", "007"] * 4
    project.write("data.csv", pd.DataFrame({"y": labels, "p": [*labels[:-1], "345.1"], "note": "NA", **padding}))
    verdict = project.one(DATA, GIVEN, ACCURACY)
    assert (verdict.value, verdict.evidence.confusion.labels) == (11 / 12, ["007", "345.1", "345.10"])
