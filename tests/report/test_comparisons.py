"""How a failed comparison explains the change."""

from pathlib import Path

import numpy as np
import pytest
from samples import DATA, GIVEN, answered, asserting, labelled, validation

RIVALS = """
    [models.new]
    predicted = "new"
    [models.old]
    predicted = "old"
    gated = false
"""
FIVE_FOLDS = validation(scheme="predefined", column="fold")


@pytest.fixture(autouse=True)
def _data(project):
    """The folds differ widely, and each loses a few rows, all from one shop."""
    row = np.arange(1000)
    fold, place = row % 5, row // 5
    y = place % 2
    old_wrong = place < 10 + 12 * fold
    new_wrong = old_wrong | (place >= 195 - fold)
    rows = labelled(1000)[["x0"]].assign(fold=fold, y=y, old=y ^ old_wrong, new=y ^ new_wrong)
    project.write("data.csv", rows.assign(shop=np.where(place >= 170, "web", "high street")))


def test_the_whole_message(project):
    assert project.one(DATA, RIVALS, FIVE_FOLDS, asserting("accuracy >= old ± noise")).message == (
        """\
accuracy fell by 0.035, 0.830 → 0.795, worse in 5 of 5 folds:
  it is below 0.813 (old - noise) by 0.018

  g.modelval.toml:13   it = "accuracy >= old ± noise"
  given predictions `new`, folds from `fold`, seed 0, 1,000 rows

  fold    old    now  change  -0.045       -0.017┆           │0
     1  0.950  0.925  -0.025                ●    ┆           │
     2  0.890  0.860  -0.030            ●        ┆           │
     3  0.830  0.795  -0.035         ●           ┆           │
     4  0.770  0.730  -0.040     ●               ┆           │
     5  0.710  0.665  -0.045  ●                  ┆           │

  truth \\ predicted    0    1  recall
  0                  399  101   0.798
  1                  104  396   0.792

  interval        0.778 to 0.812, each limit one-sided at 99%; paired jackknife
                  × 1.25
  catches         a drop of 0.0235, four times in five
  lost most       shop == 'web': 1.000 → 0.767 on 150 rows
  weakest slice   shop == 'web': 0.767 on 150 rows
  newly wrong     35 rows (0 newly right): data.csv lines 961, 965, 966, 969,
                  970
  first misses    data.csv lines 2, 3, 4, 5, 6"""
    )


@pytest.mark.parametrize(
    ("text", "first_line"),
    [
        ("error_rate <= old", "error_rate rose by 0.035, 0.170 → 0.205, worse in 5 of 5 folds:"),
        ("error_rate >= old + 0.1", "error_rate rose by 0.035, 0.170 → 0.205, lower in 0 of 5 folds:"),
        ("min(accuracy) >= old", "min(accuracy) fell by 0.045, 0.710 → 0.665, worse in 5 of 5 folds:"),
        ("size > old", "size stayed at 200, worse in 0 of 5 folds: it is not above 200 (old)"),
        ("accuracy >= old by shop", "accuracy where shop == 'web' fell by 0.233, 1.000 → 0.767:"),
    ],
)
def test_the_first_line_gives_the_change_itself(project, text, first_line):
    assert project.one(DATA, RIVALS, FIVE_FOLDS, asserting(text)).message.partition("\n")[0] == first_line


def test_many_rounds_give_a_histogram_of_their_differences(project):
    message = project.one(
        DATA, RIVALS, validation(scheme="kfold", folds=20), asserting("accuracy >= old - 0.01")
    ).message
    assert [line.split()[:2] for line in message.splitlines() if "folds\n" in line + "\n" or "bound" in line] == [
        ["change", "folds"],
        ["bound", "-0.010"],
    ]


def test_the_other_reports_have_the_differences_too(project):
    project.gate(DATA, RIVALS, FIVE_FOLDS, asserting("accuracy >= old ± noise"))
    entry = project.pytest("--modelval-html=r.html").entries["g::new::it"]
    assert entry["parts"][0]["differences"] == pytest.approx([-0.025, -0.03, -0.035, -0.04, -0.045])
    assert entry["lost"] == [{"condition": "shop == 'web'", "old": 1, "new": pytest.approx(115 / 150), "rows": 150}]
    assert "mean change in accuracy -0.035" in Path("r.html").read_text("utf-8")


def test_a_baseline_file_does_not_claim_that_nothing_changed(project):
    project.write("data.csv", answered(1000, wrong=100))
    project.gate(DATA, GIVEN, asserting("accuracy >= baseline"))
    project.pytest("--modelval-update")
    project.write("data.csv", answered(1000, wrong=130))
    message = " ".join(project.one(DATA, GIVEN, asserting("accuracy >= baseline")).message.split())
    assert "a baseline file cannot see code, settings or saved models" in message
