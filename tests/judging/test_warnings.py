"""`warn = true`"""

from pathlib import Path

import openpyxl
import pytest
from samples import DATA, GIVEN, answered

THRESHOLDS = """
    [thresholds]
    hoped = { assert = "accuracy >= 0.99", warn = true }
    healthy = { assert = "accuracy >= 0.5", warn = true }
"""
MISS = "accuracy 0.830 is below 0.990 by 0.160"


@pytest.fixture(autouse=True)
def _data(project):
    project.write("data.csv", answered(100, wrong=17, age=range(100)))


@pytest.mark.parametrize("options", [["-W", "error"], ["-p", "xdist", "-n2"]])
def test_a_miss_stays_green_and_shows_in_every_report(project, monkeypatch, options):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.gate(DATA, GIVEN, THRESHOLDS)
    reports = ["--modelval-html=r.html", "--modelval-markdown=r.md", "--modelval-xlsx=r.xlsx", "--junitxml=r.xml"]
    result = project.pytest(*reports, *options)
    assert (result.ret, result.outcomes) == (0, {"g::hoped": "warned", "g::healthy": "passed"})
    result.assert_outcomes(passed=2, warnings=1)
    result.stdout.fnmatch_lines(["  warned  hoped *", f"      {MISS}"], consecutive=True)
    assert f"::warning file=g.modelval.toml,line=7,title=g.modelval.toml%3A%3Ahoped::{MISS}" in result.outlines
    assert Path("r.md").read_text("utf-8").startswith("## ⚠️ Model gates: 1 warned, 1 passed\n\n⚠️ **g.modelval")
    assert '<details class="check warned"' in Path("r.html").read_text("utf-8")
    assert f'<property name="warning" value="{MISS}"' in Path("r.xml").read_text("utf-8")
    assert list(openpyxl.load_workbook("r.xlsx")["Thresholds"].values)[1][2:4] == ("hoped", "warned")


def test_a_warning_is_no_pass_and_no_failure(project):
    results = project.run(DATA, GIVEN, THRESHOLDS)
    assert (bool(results), bool(results["hoped"]), results["hoped"].outcome) == (True, False, "warned")
    assert repr(results).startswith(MISS)


def test_it_never_excuses_an_error(project):
    project.gate(DATA, GIVEN, '[thresholds]\nit = { assert = "accuracy >= 0.5 where age >= 88", warn = true }')
    result = project.pytest()
    assert (result.ret, result.outcomes) == (1, {"g::it": "error"})


def test_it_does_not_go_with_xfail(project):
    threshold = '[thresholds]\naccuracy = { assert = 0.9, warn = true, xfail = "known" }'
    assert "`warn` and `xfail` both say what a miss is" in project.refusal(DATA, GIVEN, threshold)
