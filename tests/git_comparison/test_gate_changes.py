"""The list of what a change has done to the gates themselves."""

from pathlib import Path

import openpyxl
import pytest
from samples import ACCURACY, DATA, GIVEN, answered


@pytest.fixture(autouse=True)
def _data(project):
    project.write("data.csv", answered(100, wrong=10, side=[0, 0, 1, 1] * 25))


def changes(project, repo, before, after):
    project.gate(DATA, *before)
    repo.branch()
    return [(change.text, change.weakens) for change in project.run(DATA, *after, against="main").gate_changes]


@pytest.mark.parametrize(
    ("before", "after", "verb"),
    [
        ("accuracy >= 0.8", "accuracy >= 0.7", "loosened"),
        ("error_rate <= 0.2", "error_rate <= 0.15", "tightened"),
        ("accuracy > 0.8", "accuracy >= 0.8", "loosened"),
        ("accuracy >= 0.8", "accuracy >= 0.8 ± std", "loosened"),
        ("accuracy >= 0.8", "accuracy >= 0.85 - 0.1", "loosened"),
        ("accuracy >= 0.8", "accuracy >= 0.85 ± std", "changed"),
        ("accuracy >= dummy + 0.2", "accuracy >= dummy + 0.1", "loosened"),
        ("accuracy >= dummy ± noise", "accuracy >= dummy - 0.01 ± noise", "loosened"),
        ("accuracy >= 0.8 with 95% confidence", "accuracy >= 0.8", "loosened"),
        ("0.8 <= accuracy <= 0.95", "accuracy >= 0.8", "loosened"),
        ("accuracy >= 0.8 by side", "accuracy >= 0.85", "changed"),
    ],
)
def test_a_bound_that_moves(project, repo, before, after, verb):
    found = changes(project, repo, *([GIVEN, f'[thresholds]\nit = "{text}"'] for text in (before, after)))
    assert found == [(f"`it` {verb}: {before} → {after}", verb != "tightened")]


def test_thresholds_models_and_shared_keys(project, repo):
    models = '[models.a]\npredicted = "p"\n[models.b]\npredicted = "p"'
    before = '[thresholds]\nf1 = 0.8\nmcc = 0.5\nrecall = 0.8\nold = "kappa >= 0.5"\naccuracy = 0.8'
    after = '[thresholds]\nmcc = { assert = 0.5, warn = true }\nrecall = ">=  0.80"\nnew = "kappa >= 0.5"\nnpv = 0.5'
    rest = 'accuracy = { assert = 0.8, skip = "later" }\n[validation]\nsmall_slices = "ignore"'
    assert changes(project, repo, [models, before], [models, "gated = false", after, rest]) == [
        ("`f1` removed; it was 0.8", True),
        ("`mcc` excused with `warn`", True),
        ("`accuracy` excused with `skip`", True),
        ("the model `b` is no longer gated", True),
        ('validation.small_slices: unset → "ignore"', True),
        ("`old` renamed to `new`", False),
        ("`npv` added: 0.5", False),
    ]


def test_a_loosened_policy_and_a_removed_case_show_in_the_gate(project, repo):
    project.write("policy.toml", "[thresholds]\naccuracy = 0.8")
    project.gate('extends = "policy.toml"', DATA, GIVEN, "[cases.de]\n[cases.fr]")
    repo.branch()
    project.write("policy.toml", "[thresholds]\naccuracy = 0.7")
    results = project.run('extends = "policy.toml"', DATA, GIVEN, "[cases.de]", against="main")
    assert repr(results).splitlines()[-2:] == [
        "  ! g.modelval.toml::fr: removed",
        "  ! g.modelval.toml::de: `accuracy` loosened: 0.8 → 0.7",
    ]


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n2"]])
def test_a_deleted_file_is_in_every_report_though_it_has_no_item(project, repo, monkeypatch, options):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.gate(DATA, GIVEN, ACCURACY, name="<b>")
    repo.branch()
    Path("<b>.modelval.toml").unlink()
    result = repo.pytest("--modelval-markdown=r.md", "--modelval-html=r.html", "--modelval-xlsx=r.xlsx", *options)
    assert result.report["gate_changes"] == [{"gate": "<b>.modelval.toml", "text": "deleted", "weakens": True}]
    result.stdout.fnmatch_lines(["Changes to the gates since main (*)", "  ! <b>.modelval.toml: deleted"])
    assert "::warning title=<b>.modelval.toml::deleted" in result.outlines
    assert "- ⚠️ &lt;b&gt;.modelval.toml: deleted" in Path("r.md").read_text("utf-8")
    assert "<strong>&lt;b&gt;.modelval.toml</strong>: deleted" in Path("r.html").read_text("utf-8")
    assert list(openpyxl.load_workbook("r.xlsx")["Gate changes"].values)[1] == ("<b>.modelval.toml", "deleted", "yes")
