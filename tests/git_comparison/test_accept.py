"""`accept` lets one change through a comparison with a git revision."""

from pathlib import Path

import openpyxl
import pytest
from samples import DATA, GIVEN, LOGISTIC, answered, labelled

REASON = "<b>labels</b> are now audited"


def format_threshold(accept=None, assertion="accuracy >= baseline ± noise", name="it"):
    keys = "" if accept is None else f', accept = {{ {accept}reason = "{REASON}" }}'
    return f'[thresholds]\n{name} = {{ assert = "{assertion}"{keys} }}'


def start_branch(project, repo, row_count, old_errors, new_errors, threshold=None, **columns):
    project.write("data.csv", answered(row_count, old_errors, **columns))
    project.gate(DATA, GIVEN, threshold or format_threshold())
    repo.branch()
    project.write("data.csv", answered(row_count, new_errors, **columns))


def compare(project, *parts):
    return project.one(DATA, GIVEN, *parts, against="main")


def test_accept_covers_a_miss_up_to_its_drop(project, repo):
    start_branch(project, repo, 200, 20, 30)
    outcomes = [compare(project, format_threshold(drop)).outcome for drop in ("drop = 0.05, ", "drop = 0.049, ", "")]
    assert outcomes == ["warned", "failed", "failed"]
    hint = 'to accept this, give the threshold accept = { drop = 0.05, reason = "..." }'
    assert compare(project, format_threshold()).notes == [hint]


def test_a_loss_drops_by_rising_and_every_slice_must_be_within_drop(project, repo):
    start_branch(project, repo, 400, 0, 60, side=[0] * 20 + [1] * 220 + [0] * 160)
    thresholds = (format_threshold(f"drop = {drop}, ", "error_rate <= baseline by side") for drop in (0.15, 0.19))
    assert [compare(project, threshold).outcome for threshold in thresholds] == ["failed", "warned"]


def test_accept_covers_an_inconclusive_comparison(project, repo):
    start_branch(project, repo, 50, 3, 9)
    thresholds = map(format_threshold, (None, "", "drop = 0.12, ", "drop = 0.1, "))
    assert [compare(project, threshold).outcome for threshold in thresholds] == ["error", "warned", "warned", "error"]


@pytest.fixture
def broken_base(project, repo):
    project.write("data.csv", labelled())
    project.gate(DATA, LOGISTIC, "params.max_iter = -1", format_threshold())
    repo.branch()


def test_only_accept_without_drop_covers_an_impossible_comparison(project, broken_base):
    verdicts = [project.one(DATA, LOGISTIC, format_threshold(drop), against="main") for drop in ("", "drop = 0.5, ")]
    assert [verdict.outcome for verdict in verdicts] == ["warned", "error"]
    assert verdicts[1].notes == ['to accept this, give the threshold accept = { reason = "..." }']


def test_accept_never_covers_the_working_trees_own_error(project, broken_base):
    verdict = project.one(DATA, LOGISTIC, "params.max_iter = -2", format_threshold(""), against="main")
    assert (verdict.outcome, verdict.notes) == ("error", [])


def test_accept_without_drop_does_not_cover_a_miss_beside_an_unjudged_slice(project, repo):
    start_branch(project, repo, 400, 0, 60, side=[0] * 395 + [1] * 5)
    assert compare(project, format_threshold("", "accuracy >= baseline by side")).outcome == "error"


@pytest.mark.parametrize("name", ["it", "renamed"])
def test_accept_expires_on_merging(project, repo, name):
    start_branch(project, repo, 200, 20, 30, format_threshold("drop = 0.1, "))
    verdict = compare(project, format_threshold("drop = 0.1, ", name=name))
    assert (verdict.outcome, "has expired" in verdict.notes[0]) == ("failed", True)
    assert compare(project, format_threshold("drop = 0.09, ", name=name)).outcome == "warned"


def test_accept_stays_expired_when_the_gate_moves_or_main_deletes_it(project, repo):
    start_branch(project, repo, 200, 20, 20, format_threshold("drop = 0.1, "))
    repo.git("switch", "--quiet", "main")
    project.gate(DATA, GIVEN, format_threshold())
    repo.commit()
    repo.git("switch", "--quiet", "change")
    project.write("data.csv", answered(200, 30))
    repo.git("mv", "g.modelval.toml", "h.modelval.toml")
    assert repo.pytest().outcomes == {"h::it": "failed"}


def test_baseline_files_and_accept_do_not_affect_each_other(project, repo):
    start_branch(project, repo, 200, 20, 30)
    assert project.pytest("--modelval-update").ret == 0
    assert compare(project, format_threshold()).outcome == "failed"
    project.write("data.csv", answered(200, 45))
    assert project.one(DATA, GIVEN, format_threshold("drop = 0.2, ")).outcome == "failed"


@pytest.mark.parametrize("is_comparable", [True, False])
def test_every_report_has_the_reason(project, repo, monkeypatch, is_comparable):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    start_branch(project, repo, 200, 20, 30)
    project.write("data.csv", answered(200 if is_comparable else 210, 30))
    project.gate(DATA, GIVEN, format_threshold("drop = 0.1, " if is_comparable else ""))
    result = repo.pytest("--modelval-markdown=r.md", "--modelval-html=r.html", "--modelval-xlsx=r.xlsx")
    assert (result.ret, result.outcomes) == (0, {"g::it": "warned"})
    assert (result.entries["g::it"]["accepted"], result.entries["g::it"]["value"]) == (
        REASON,
        pytest.approx(0.85, abs=0.01),
    )
    assert any(line.startswith("::warning") and f"accepted: {REASON}" in line for line in result.outlines)
    assert f"accepted: {REASON}" in " ".join(" ".join(line for line in result.outlines if "::w" not in line).split())
    assert f"accepted: {REASON}" in str([list(sheet.values) for sheet in openpyxl.load_workbook("r.xlsx")])
    for name in ("r.md", "r.html"):
        assert "accepted: &lt;b&gt;labels&lt;/b&gt; are now audited" in Path(name).read_text("utf-8")


def test_a_new_accept_is_listed_as_weakening_the_gate(project, repo):
    start_branch(project, repo, 200, 20, 20)
    changes = project.run(DATA, GIVEN, format_threshold("drop = 0.02, "), against="main").gate_changes
    assert [(change.text, change.weakens) for change in changes] == [
        (f"`it` accepts a drop of up to 0.02: {REASON}", True)
    ]


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        (format_threshold("", "accuracy >= 0.5"), "`accept` is for a threshold on `baseline`"),
        (format_threshold("").replace(REASON, " "), "`accept.reason` is empty"),
        (format_threshold("drop = inf, "), "finite"),
        (format_threshold("drop = -0.1, "), "drop"),
        (format_threshold("drop = 0.1").replace(f'reason = "{REASON}"', ""), "`reason` is missing"),
    ],
)
def test_invalid_accept_is_refused(project, threshold, message):
    assert message in project.refusal(DATA, GIVEN, threshold)
