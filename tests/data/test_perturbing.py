"""What each key of a perturbation does to the scored rows, as the model is given them."""

import numpy as np
import pandas as pd
import pytest
from samples import DATA, LOGISTIC, asserting, labelled, validation

AUTO = LOGISTIC + '\npreprocess = "auto"'
PARQUET = '[dataset]\npath = "data.parquet"\ntarget = "y"\nignore = ["day"]'
ROWS = np.arange(120)


@pytest.fixture
def rows(project):
    rows = labelled().assign(
        sex=np.where(ROWS % 3, "F", "M"),
        member=ROWS % 2 == 0,
        visits=(ROWS % 7).astype("int8"),
        plan=pd.Categorical(np.where(ROWS % 5, "basic", "plus")),
        small=np.float32(0.1) * (ROWS % 4).astype("float32"),
        gaps=pd.array(np.where(ROWS % 9, ROWS % 6, None), "Int64"),
        day=pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(ROWS % 3, "D"),
    )
    rows.to_parquet("data.parquet")
    project.write("data.csv", rows.drop(columns="day"))
    return rows


def changed(project, table, data=PARQUET, scheme=""):
    prepared = project.prepare(data, AUTO, scheme, "[perturbations.p]", table, asserting("agreement(p) >= 0.5"))
    return prepared.study.data.under("p").table.frame, prepared.study


def refused(project, table, data=DATA):
    return project.error(data, AUTO, "[perturbations.p]", table, asserting("agreement(p) >= 0.5"))


@pytest.mark.parametrize(
    ("table", "column", "expected", "kind"),
    [
        ('swap = { sex = ["F", "M"] }', "sex", lambda old: old.map({"F": "M", "M": "F"}), None),
        ("swap = { MEMBER = [0, 1] }", "member", lambda old: ~old, None),
        ("swap = { visits = [1, 2] }", "visits", lambda old: old.replace({1: 2, 2: 1}), None),
        ("swap = { small = [0.1, 0] }", "small", lambda old: old.mask(old < 0.15, np.float32(0.1) - old), None),
        ("swap = { gaps = [1, 2] }", "gaps", lambda old: old.replace({1: 2, 2: 1}), None),
        ("set = { member = true }", "member", lambda old: old | True, None),
        ("set = { visits = 2.5 }", "visits", lambda old: old * 0 + 2.5, "float64"),
        ('set = { plan = "gold" }', "plan", lambda old: ["gold"] * len(old), "category"),
        ('set = { day = "2024-01-02" }', "day", lambda old: [old[1]] * len(old), None),
        ("add = { visits = 3 }", "visits", lambda old: old + 3, None),
        ("add = { visits = 200 }", "visits", lambda old: old.astype(int) + 200, "float64"),
        ("add = { gaps = 1 }", "gaps", lambda old: old + 1, None),
        ("scale = { small = 2 }", "small", lambda old: old * 2, None),
    ],
)
def test_an_edit_gives_its_values_and_keeps_the_type_if_it_can(project, rows, table, column, expected, kind):
    frame, _ = changed(project, table)
    assert frame[column].tolist() == list(expected(rows[column]))
    assert str(frame[column].dtype) == (kind or str(rows[column].dtype))
    pd.testing.assert_frame_equal(frame.drop(columns=column), rows.drop(columns=column), check_dtype=False)


def test_any_column_can_be_blanked(project, rows):
    names = ["sex", "member", "visits", "plan", "small", "gaps", "day"]
    assert changed(project, f"blank = {names}")[0][names].isna().all(axis=None)


def test_columns_are_shuffled_together_and_among_the_scored_rows_alone(project, rows):
    frame, study = changed(project, 'shuffle = ["x0", "x1"]', scheme=validation(scheme="holdout", test_size=40))
    scored = study.splits[0][1]
    before, after = (table.loc[scored, ["x0", "x1"]].to_numpy().tolist() for table in (rows, frame))
    assert before != after
    assert sorted(before) == sorted(after)


def test_noise_is_in_each_columns_deviations_and_follows_the_seed(project):
    project.write("data.csv", rows := labelled(4000).assign(x1=lambda frame: frame["x1"] * 1000))
    table = "jitter = { x0 = 0.1, x1 = 0.5 }"
    first, again, other = (changed(project, table, DATA, validation(seed=seed))[0] for seed in (1, 1, 2))
    noise = (first[["x0", "x1"]] - rows[["x0", "x1"]]) / rows[["x0", "x1"]].std()
    assert noise.std().tolist() == pytest.approx([0.1, 0.5], rel=0.05)
    assert abs(noise.corr().iloc[0, 1]) < 0.05
    assert first.equals(again)
    assert not first.equals(other)


def test_a_function_runs_after_the_keys_and_may_reorder_its_rows(project, rows, pytester):
    project.write(
        "edit.py", "def negated(frame, column):\n assert 'y' not in frame\n frame[column] *= -1\n return frame[::-1]"
    )
    pytester.syspathinsert()
    frame, study = changed(project, 'add = { x0 = 1 }\nfunction = "edit:negated"\nparams = { column = "x0" }')
    assert frame["x0"].tolist() == pytest.approx(-(rows["x0"] + 1))
    assert study.data.table.frame["x0"].equals(rows["x0"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('swap = { sex = ["F", "m"] }', "cannot swap `sex`: no row has 'm' there\nIts values are M, F."),
        ("swap = { member = [2, 3] }", "cannot swap `member`: it holds true and false, and not 2"),
        ('set = { x0 = "high" }', "cannot set `x0`: it holds no text such as 'high'\nDrop the quotes."),
        ("add = { sex = 1 }", "cannot add `sex`: it holds no numbers"),
        ("add = { x0 = 1, x1 = 0 }", "changes no scored row in `x1`, so it would test nothing"),
        ('set = { y = "no" }', "changes `y`, which is the target"),
    ],
)
def test_an_edit_that_cannot_be_meant_is_an_error(project, rows, table, message):
    assert refused(project, table) == f"the perturbation p {message}"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frame", "the perturbation p changes no scored row, so it would test nothing"),
        ("frame['x0']", "edit:f returned a Series"),
        ("frame[1:]", "edit:f returned 119 rows for 120"),
        ("frame.assign(X0=1)", "edit:f returned other columns than it was given: X0"),
        ("frame.set_index('x0', drop=False)", "edit:f returned rows with another index, so they cannot be matched"),
        ("1 / 0", "the perturbation edit:f raised ZeroDivisionError: division by zero"),
    ],
)
def test_a_function_must_return_the_same_rows_and_columns(project, rows, body, message):
    project.write("edit.py", f"def f(frame): return {body}")
    assert refused(project, 'function = "edit:f"').partition("\n")[0] == message


@pytest.mark.parametrize(
    ("table", "assertion", "message"),
    [
        ("[perturbations.p]", "agreement(p) >= 0.5", "this perturbation changes nothing"),
        ("[perturbations.p]\nadd = { x0 = 1 }\nscale = { X0 = 2 }", "rises(p) <= 0", "`add` changes `X0` too"),
        ("[perturbations.p]\nadd = { x0 = nan }", "rises(p) <= 0", "`add` takes a finite number"),
        ("[perturbations.p]\nswap = { x0 = [1] }", "rises(p) <= 0", "a list of 2 items"),
        ('[perturbations.clean]\nblank = ["x0"]', "auc >= 0.5", "`clean` is already a reference"),
        ('[perturbations.outage]\nblank = ["x0"]', "auc >= 0.5 under outrage", "did you mean `outage`?"),
        ("", "rises(more) <= 0", "`more` is no perturbation of this file"),
        ("", "auc >= clean - 0.1", "without a perturbation, `clean` is the score itself"),
        ('[perturbations.p]\nblank = ["x0"]', "rises(p) <= 0 under p", "`rises(p)` already names a perturbation"),
        ('[perturbations.p]\nblank = ["x0"]', "fit_time <= 1 under p", "so it takes no `under`"),
        ('[perturbations.p]\nblank = ["x0"]', "auc >= 0.5 by a under p", "`with`, `under`, `by` and `where`"),
    ],
)
def test_a_malformed_perturbation_is_refused_before_anything_runs(project, table, assertion, message):
    assert message in project.refusal(DATA, LOGISTIC, table, asserting(assertion))
