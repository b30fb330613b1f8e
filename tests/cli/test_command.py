import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import CANCER, DATA, LOGISTIC, STUMP, labelled, measured

import pytest_modelval
from pytest_modelval.cli import main


def init(*arguments, target="y"):
    assert main(["init", "data.csv", "--target", target, "--jobs", "0", *arguments]) == 0
    assert pytest_modelval.run("data.modelval.toml", jobs=0)
    assert not [name for name in os.listdir() if name.startswith(".")]
    return Path("data.modelval.toml").read_text("utf-8")


def test_init_writes_a_commented_gate_that_passes(project):
    rows = labelled(300, ("stayed", "stayed", "left")).assign(
        row=np.arange(300), customer=[f"c{index}" for index in range(300)], day="2024-05-01",
        plan=np.resize(["a", "b", None], 300), copy=lambda rows: rows["y"] == "left",
    )  # fmt: skip
    project.write(
        "data.csv", rows.assign(y=rows["y"].mask(rows.index < 2), x2=rows["x2"].mask(rows.index % 50 == 7, -999))
    )
    assert init(target="Y") == GATE


GATE = """\
[dataset]
path = "data.csv"
target = "y"
positive = "left"  # the class that f1 and recall are about
ignore = [
  "customer",  # holds ids
  "day",  # holds dates
  "copy",  # copies the target
  "row",  # numbers the rows
]
# time = "day"  # to train only on the past
missing_target = "drop"  # 2 rows have none
read.missing = [
  -999,  # lies far from every other value: check that it means missing
]

[model]
# A starting point. Name your own, as in "my_package.models:build".
estimator = "sklearn.linear_model.LogisticRegression"
params = { max_iter = 1000 }
preprocess = "auto"  # impute, scale and one-hot encode, inside each fold

[validation]
scheme = "kfold"
folds = 10

[thresholds]
# Each bound is as bad as chance alone could make today's score look (99%).
auc = ">= 0.75"  # measured 0.871
accuracy = ">= 0.69"  # measured 0.812
f1 = ">= 0.52"  # measured 0.703
beats_guessing = "auc > dummy with 95% confidence"
# To catch slow decay too, enable this and run `pytest --modelval-update`:
# no_regression = "auc >= baseline ± noise"
"""


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (measured(300), 'estimator = "sklearn.linear_model.Ridge"'),
        (measured(15), 'aggregate = "pooled"'),
        (labelled(200, (3, 5, 9)), "f1_macro = "),
        (labelled(200).assign(y=[1] * 4 + [0] * 196), 'aggregate = "pooled"'),
        (labelled(100).assign(x0=0.5, x1=0.5), "cannot yet be told from a guess"),
        (labelled(100).assign(x0=lambda rows: rows["x0"] + 50 * (rows["y"] == "yes")), "A perfect score is suspect"),
        (
            pd.DataFrame(
                {"y": ["a", "b"] * 50, "t": [f"case {n} is {'odd' if n % 2 else 'even'}" for n in range(100)]}
            ),
            "TfidfVectorizer",
        ),
    ],
)
def test_init_adapts_to_the_data(project, rows, expected):
    project.write("data.csv", rows)
    assert expected in init()


ROWS = labelled(100)
DOUBTS = {
    "ticket codes": (ROWS.assign(ticket=[f"PC {row}" if row % 4 == 0 else row * 7 for row in range(100)]), '"ticket",  # holds ids'),
    "two spellings": (ROWS.assign(kind=["Low Fat", "Regular", "Low Fat", "low fat"] * 25), '"kind",  # keeps `low fat` apart from `Low Fat`'),
    "a stray word": (ROWS.assign(x1=["pending", *ROWS["x1"][1:]]), '"pending",  # is no number, unlike the rest of `x1`'),
    "a stray word that is a category too": (ROWS.assign(x1=["no", *ROWS["x1"][1:]]), '"x1",  # mixes numbers with words such as `no`'),
    "a stray word in the target": (measured(100).assign(y=lambda rows: ["n.a.", *rows["y"][1:]]), 'missing_target = "drop"'),
    "a label in two spellings": (ROWS.assign(y=["Yes", *ROWS["y"][1:]]), '"Yes",  # may be a slip for `yes`'),
    "na": (ROWS.assign(y=["NA", *ROWS["y"][1:]], x1=[*ROWS["x1"][1:], "NA"]), '"NA",  # marks missing numbers here'),
    "infinity": (ROWS.assign(x1=[np.inf, *ROWS["x1"][1:]]), "inf,  # is in `x1`"),
    "thousands": (ROWS.assign(pay=["1,234", "2,500"] * 50), '"pay",  # may hold fractions or thousands'),
    "a stray quote": (ROWS.assign(z="a").to_csv(index=False).replace(",a\n", ',"a\n', 1), "read.quoting = false  # data.csv line 2 opens"),
    "codes as labels": (labelled(100, ("345.1", "345.10")), 'positive = "345.1"'),
}  # fmt: skip


@pytest.mark.parametrize("doubt", DOUBTS)
def test_init_settles_each_doubt_and_says_how(project, doubt):
    content, comment = DOUBTS[doubt]
    project.write("data.csv", content)
    assert comment in init()


def test_init_with_a_test_file_writes_checks_of_drift_too(project):
    project.write("data.csv", labelled(1000))
    project.write("new.csv", labelled(600, seed=1))
    assert init("--test", "new.csv").partition("[thresholds]\n")[2] == (
        """\
# Each bound is as bad as chance alone could make today's score look (99%).
auc = ">= 0.74"  # measured 0.794
accuracy = ">= 0.65"  # measured 0.705
f1 = ">= 0.65"  # measured 0.705
beats_guessing = "auc > dummy with 95% confidence"
# To catch slow decay too, enable this and run `pytest --modelval-update`:
# no_regression = "auc >= baseline ± noise"

# The test rows must be like the training rows. These are the usual bounds.
no_new_gaps = "missing[*] <= train + 0.02"  # measured 0.000 [x0]
no_new_values = "unseen[*] <= 0.05"  # measured 0.00667 [x0]
columns_hold = "psi[*] <= 0.2"  # measured 0.0229 [x2]
rows_hold = "drift_auc <= 0.65"  # measured 0.502
predictions_hold = "prediction_psi <= 0.2"  # measured 0.0285
"""
    )


def test_init_never_bends_a_check_to_rows_that_have_drifted(project):
    project.write("data.csv", labelled(1000))
    project.write("new.csv", labelled(600, seed=1).drop(columns="y").assign(x2=np.nan))
    assert main(["init", "data.csv", "--target", "y", "--test", "new.csv", "--jobs", "0"]) == 0
    assert (project.path / "data.modelval.toml").read_text("utf-8").partition("[thresholds]\n")[2] == (
        """\
# Not every test row has a target. Once they do, bound the score too:
# beats_guessing = "auc > dummy with 95% confidence"

# The test rows must be like the training rows. These are the usual bounds.
no_new_gaps = "missing[*] <= train + 0.02"  # FAILS today, at 1.000 [x2]
no_new_values = "unseen[*] <= 0.05"  # measured 0.00667 [x0]
columns_hold = "psi[*] <= 0.2"  # FAILS today, at 16.11 [x2]
rows_hold = "drift_auc <= 0.65"  # FAILS today, at 0.995
predictions_hold = "prediction_psi <= 0.2"  # measured 0.0257
"""
    )


def test_init_says_why_a_check_of_drift_cannot_be_judged(project):
    for name, rows in (("data.csv", labelled(400)), ("new.csv", labelled(200, seed=1))):
        texts = [
            f"{label} it is case {round(size * 1e4)} of many" for label, size in zip(rows["y"], rows["x2"], strict=True)
        ]
        project.write(name, rows[["y"]].assign(text=texts))
    gate = init("--test", "new.csv")
    assert (
        "# psi[text] is not judged: `text` holds free text, with no distribution to compare\n# columns_hold =" in gate
    )
    assert "unseen[" not in gate


def test_init_takes_options_for_what_it_cannot_settle(project, capsys):
    with pd.ExcelWriter("book.xlsx") as book:
        for sheet in ("2023", "2024"):
            ROWS.to_excel(book, sheet_name=sheet, index=False)
    project.write("bare.csv", ROWS.to_csv(index=False, header=False))
    for file, option, value in (("book.xlsx", "--sheet", "2024"), ("bare.csv", "--names", "a,b,c,y")):
        command = ["init", file, "--target", "y", "--jobs", "0"]
        assert main(command) == 1
        assert option in capsys.readouterr().err.splitlines()[-1]
        assert main([*command, option, value]) == 0
        assert pytest_modelval.run(f"{file[:4]}.modelval.toml", jobs=0)


def test_init_reads_a_partitioned_folder(project):
    ROWS.assign(plan=["a", "b"] * 50, tags=[["x"], []] * 50).to_parquet("table", partition_cols=["plan"])
    assert main(["init", "table", "--target", "y", "--jobs", "0"]) == 0
    assert pytest_modelval.run("table.modelval.toml", jobs=0)[0].evidence.design.features == 4


def test_init_takes_the_task_from_a_named_estimator_and_never_overwrites(project, capsys):
    project.write("data.csv", labelled(200, (1, 2, 3)))
    gate = init("--estimator", "sklearn.svm.SVR")
    assert ("rmse = " in gate, "preprocess" in gate) == (True, False)
    assert main(["init", "data.csv", "--target", "y"]) == 1
    assert capsys.readouterr().err.startswith("error: data.modelval.toml already exists, and is never overwritten")
    assert Path("data.modelval.toml").read_text("utf-8") == gate


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["init", "data.csv", "--target", "z"], "error: data.csv has no column `z`"),
        (["init", "other.csv", "--target", "y"], "error: cannot read other.csv"),
        (["init", "data.csv", "--target", "y", "--estimator", "no.Such"], "error: there is no module `no`"),
        (["audit", "missing.modelval.toml"], "error: cannot read missing.modelval.toml"),
        (["tune", "g.modelval.toml"], "error: g.modelval.toml has no search to tune"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(project, capsys, arguments, complaint):
    project.write("data.csv", labelled())
    project.gate(DATA, LOGISTIC, "[thresholds]\naccuracy = 0.5")
    before = sorted(os.listdir())
    assert main([*arguments, "--jobs", "0"]) == 1
    assert capsys.readouterr().err.startswith(complaint)
    assert sorted(os.listdir()) == before


def test_audit_finds_flaky_and_toothless_thresholds(project, capsys):
    project.gate(
        CANCER, STUMP, '[thresholds]\nsound = "accuracy >= 0.85"\nflaky = "accuracy >= 0.89"\nweak = "accuracy >= 0.5"'
    )
    assert main(["audit", "g.modelval.toml", "--seeds", "6", "--jobs", "2"]) == 0
    assert capsys.readouterr().out == AUDIT


AUDIT = """\
g.modelval.toml: 6 seeds from 0, a dummy, and shuffled labels

  threshold  passes  flips          values  dummy     shuffled
  sound         6/6     0%  0.875 to 0.898  rejected  rejected
  flaky         2/6    33%  0.875 to 0.898  rejected  rejected
  weak          6/6     0%  0.875 to 0.898  PASSES    PASSES

- flaky is flaky: its bound lies within the noise. Move it, or add `± noise`
  or `repeats`.
- weak passes a dummy and a model of shuffled labels, so it does not show that
  the model has learnt anything.
"""


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pytest.ini", "[pytest]\npythonpath = lib src"),
        ("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["src"]'),
        ("setup.cfg", "[tool:pytest]\npythonpath =\n  src"),
    ],
)
def test_the_commands_follow_pytests_pythonpath(project, name, settings):
    project.write(name, settings)
    project.write("gates/tox.ini", "[tox]")
    project.write("src/elsewhere.py", "from sklearn.tree import DecisionTreeClassifier as Tree")
    project.write("data.csv", labelled())
    project.gate(
        CANCER,
        '[model]\nestimator = "elsewhere:Tree"\nsearch.space.max_depth = [1]',
        "[validation]\nfolds = 2\n[thresholds]\naccuracy = 0.8",
        name="gates/g",
    )
    assert main(["tune", "gates/g.modelval.toml", "--jobs", "1"]) == 0
    assert main(["audit", "gates/g.modelval.toml", "--seeds", "2", "--jobs", "0"]) == 0
    assert main(["init", "data.csv", "--target", "y", "--estimator", "elsewhere:Tree", "--jobs", "0"]) == 0
    sys.modules.pop("elsewhere")


def test_the_installed_command_prints_the_schema(project):
    result = project.pytester.run(Path(sys.executable).with_name("modelval"), "schema")
    assert "thresholds" in json.loads(result.stdout.str())["properties"]


def test_the_schema_says_of_every_table_whether_it_takes_other_keys(capsys):
    """Tombi warns of each key in a table that does not."""
    main(["schema"])
    tables = []
    json.loads(capsys.readouterr().out, object_hook=lambda node: tables.append(node) or node)
    assert all("additionalProperties" in node for node in tables if node.get("type") == "object")
