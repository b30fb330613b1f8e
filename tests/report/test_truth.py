"""What a report shows is true, and it says what it leaves out."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import DATA, GIVEN, LINEAR, LOGISTIC, answered, asserting, labelled, measured, validation
from test_reports import Page


@pytest.mark.parametrize(
    "scheme", [validation(folds=3, repeats=2), validation(scheme="bootstrap"), validation(aggregate="pooled")]
)
def test_a_class_is_given_its_own_rows(project, scheme):
    project.write("data.csv", labelled(120, ("a", "a", "b", "c")))
    for verdict in project.run(DATA, LOGISTIC, scheme, '[thresholds]\n"recall[*]" = 0.9\n"f1[*]" = 0.9'):
        assert {part.name: part.rows for part in verdict.parts} == {"[a]": 60, "[b]": 30, "[c]": 30}


def test_a_slices_rate_is_given_the_rows_that_it_is_a_share_of(project):
    project.write(
        "data.csv", pd.DataFrame({"y": [1, 0, 0, 0] * 20, "p": [1, 1, 1, 0] * 20, "site": np.arange(80) // 40})
    )
    sizes = {
        name: [part.rows for part in project.one(DATA, GIVEN, asserting(f"{name} > 0.1 by site")).parts]
        for name in ("recall", "precision", "specificity", "f1")
    }
    assert sizes == {"recall": [10, 10], "precision": [30, 30], "specificity": [30, 30], "f1": [40, 40]}


def test_a_slice_that_is_not_judged_hides_none_that_failed(project):
    project.write("data.csv", answered(545, wrong=480, site=np.arange(545) // 30))
    verdict = project.one(DATA, GIVEN, asserting("accuracy >= 0.9 by site"))
    assert (verdict.outcome, verdict.value, verdict.margin) == ("error", None, None)
    assert verdict.message == (
        """\
site == 18 has 5 held-out rows, too few to judge; 16 others failed

  The worst: accuracy 0.000 is below 0.900 by 0.900 where site == 0.
  A slice needs 30. Lower `min_slice` in [validation] or on this threshold, or
  set small_slices = "ignore" in [validation].

  g.modelval.toml:7   it = "accuracy >= 0.9 by site"
  given predictions `p`, all rows scored once, seed 0, 545 rows

                      rows  value     bound
  site == 0   failed    30  0.000  >= 0.900
  site == 1   failed    30  0.000  >= 0.900
  site == 2   failed    30  0.000  >= 0.900
  site == 3   failed    30  0.000  >= 0.900
  site == 4   failed    30  0.000  >= 0.900
  site == 5   failed    30  0.000  >= 0.900
  site == 6   failed    30  0.000  >= 0.900
  site == 7   failed    30  0.000  >= 0.900
  site == 8   failed    30  0.000  >= 0.900
  site == 9   failed    30  0.000  >= 0.900
  site == 10  failed    30  0.000  >= 0.900
  site == 11  failed    30  0.000  >= 0.900
  site == 12  failed    30  0.000  >= 0.900
  site == 13  failed    30  0.000  >= 0.900
  site == 14  failed    30  0.000  >= 0.900
  … and 4 more: 1 failed, 1 not judged, 2 passed"""
    )


def test_a_disparity_has_no_slices_score_for_its_rounds(project):
    project.write("data.csv", answered(100, wrong=10, site=np.arange(100) // 50))
    verdict = project.one(DATA, GIVEN, asserting("disparity(accuracy) <= 0.1 by site"))
    assert verdict.rounds == [verdict.value] == [pytest.approx(0.2)]


def test_a_loss_is_caught_rising(project):
    project.write("data.csv", measured())
    verdict = project.one(DATA, LINEAR, asserting("mae <= dummy ± noise"))
    assert re.search(r"catches +a rise of ", verdict.message)


def page_of(project, *tables):
    project.gate(*tables)
    result = project.pytest(
        "--modelval-html=r.html", "--modelval-markdown=r.md", "--modelval-xlsx=r.xlsx", "--modelval-jobs=0"
    )
    return result, Path("r.html").read_text("utf-8")


def test_the_plot_keeps_the_one_outlier_with_the_sign_that_the_table_gives_it(project):
    rows = measured(5000).assign(p=lambda own: own["y"] + np.where(own.index == 1234, 50, own["x0"] / 10))
    project.write("data.csv", rows)
    _, source = page_of(project, DATA, GIVEN, "[thresholds]\nmax_error = 1")
    heights = [float(height) for height in re.findall(r'cy="([\d.]+)" r="2.2"', source)]
    assert sum(height < 30 for height in heights) == 1  # from the top
    assert re.search(r"line 1236\+50\b", Page(source).text)
    assert re.search(r"Showing \d+ of 5,000 rows, with the 25 largest errors", source)


def test_curves_are_of_the_worst_classes_and_say_so(project):
    y = np.append(np.arange(270) % 9, [9] * 10)  # the worst class is also the rarest
    chances = np.eye(10)[np.where(y == 9, 0, y)] * 0.9 + 0.01
    project.write("data.csv", pd.DataFrame(chances).add_prefix("p").assign(y=y))
    columns = ", ".join(f'{code} = "p{code}"' for code in range(10))
    _, source = page_of(project, DATA, f"[model]\nprobabilities = {{ {columns} }}", "[thresholds]\nauc_macro = 0.99")
    assert re.search(r'series s0"></i>(\w+)', source)[1] == "9"
    assert "Showing the 8 of 10 with the lowest AUC" in source


def test_every_format_gives_the_limit_that_a_margin_is_taken_from(project):
    project.write("data.csv", answered(100, wrong=10))
    result, source = page_of(project, DATA, GIVEN, asserting("accuracy >= 0.8 with 95% confidence"))
    entry = result.entries["g::it"]
    assert entry["limit"] - entry["bound"] == pytest.approx(entry["margin"])
    for text in (result.text, Page(source).text, Path("r.md").read_text("utf-8")):
        assert re.search(r"0\.900 ± 0\.030\D+0\.836\D+0\.800\D+\+0\.036", text)
    assert list(openpyxl.load_workbook("r.xlsx")["Thresholds"].values)[1][-2] == pytest.approx(entry["limit"])


def test_tables_from_some_of_the_rounds_say_so(project, frame):
    verdict = project.one(DATA, LOGISTIC, validation(scheme="bootstrap", rounds=30), asserting("accuracy >= 0.99"))
    assert "  rows shown      from the first 10 of 30 rounds" in verdict.message


def test_passes_are_ranked_by_standard_errors_whatever_their_units(project):
    project.write(
        "data.csv", measured(200).assign(y=lambda own: own["y"] * 1000, p=lambda own: own["y"] + 1000 * own["x0"])
    )
    _, source = page_of(project, DATA, GIVEN, "[thresholds]\nmape = 0.2\nrmse = 1100\nmax_error = 9000")
    nearest = Page(source[source.index("Passes nearest") : source.index("<form")]).text
    assert re.findall(r"::(\w+) by", nearest) == ["rmse", "mape"]
    assert "Not ranked, for want of a standard error: 1." in nearest


def test_the_comment_leads_with_old_and_new(project):
    project.write("data.csv", answered(100, wrong=20).assign(was=lambda own: own["y"]))
    models = '[models]\nnew.predicted = "p"\nold = { predicted = "was", gated = false }'
    page_of(project, DATA, models, asserting("accuracy >= old - 0.05"))
    assert Path("r.md").read_text("utf-8").splitlines()[:5] == [
        "## ❌ Model gates: 1 failed",
        "",
        "| Comparison | Measure | Against | Old → new | Change |",
        "|---|---|---|--:|--:|",
        "| ❌ g.modelval.toml::<!---->new::it | accuracy | old | 1.000 → 0.800 | -0.200 |",
    ]


def test_a_green_run_has_a_line_for_each_threshold_and_more_only_when_asked(project, frame):
    thresholds = '[thresholds]\nauc = ">= 0.6 with 95% confidence"\naccuracy = 0.6'
    project.gate(DATA, LOGISTIC, "search.space.C = [0.1, 1]", validation(folds=2), thresholds)
    brief, whole = (project.pytest("--modelval-jobs=0", *flag).text for flag in ([], ["-v"]))
    assert re.search(r"model gates =+\n(.*)\njson", brief, re.DOTALL)[1] == (
        """\
g.modelval.toml
  LogisticRegression, stratified 2-fold, seed 0, 120 rows × 3 features
                            value  limit     bound  margin
  passed  auc       0.856 ± 0.002  0.843  >= 0.600  +0.243  at 95%
  passed  accuracy  0.767 ± 0.071         >= 0.600  +0.167"""
    )
    assert "interval: " in whole
    assert "grid search of 2 candidates" in whole
