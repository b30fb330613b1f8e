"""`revision = "v1"` as a reference, and `modelval history`."""

import json
from pathlib import Path

import pytest
from revision_samples import FACTORY, NEW, OLD, ROWS, assert_drop_fails, assert_not_judged, write_factory, write_project
from samples import DATA, X, validation

from pytest_modelval.cli import main as run_command

RELEASE = '[models.release]\nrevision = "v1"'


@pytest.fixture
def release(project, repo):
    write_project(project)
    repo.commit()
    repo.git("tag", "v1")
    write_factory(project, X[1:])


def write_release_gate(project, assertion="auc >= release ± noise", model=FACTORY, table=RELEASE):
    return project.gate(DATA, model, table, validation(folds=3), f'[thresholds]\nit = "{assertion}"')


def test_revision_is_a_reference_beside_the_sole_model(project, repo, release):
    write_release_gate(project)
    result = project.pytest()
    assert_drop_fails(result)
    assert result.entries["g::it"]["revision"].startswith("v1 (")


def test_one_run_compares_with_a_release_and_with_main(project, repo, release):
    project.gate(
        DATA, FACTORY, RELEASE, validation(folds=3), '[thresholds]\na = "auc >= baseline"\nb = "auc >= release"'
    )
    repo.branch()
    assert repo.pytest().outcomes == {"g::a": "passed", "g::b": "failed"}


def test_revision_is_a_counterpart_of_agreement(project, repo, release):
    write_release_gate(project, "agreement(release) >= 0.99", FACTORY.replace("[model]", "[models.current]"))
    assert repo.compare(against=None).outcome == "failed"
    write_factory(project)
    assert repo.compare(against=None).value == 1


def test_unknown_revision_or_missing_gate_is_not_judged(project, repo):
    repo.commit()
    write_project(project)
    write_release_gate(project)
    assert_not_judged(repo.compare(against=None), "git knows no commit `v1`")
    repo.git("tag", "v1")
    assert_not_judged(repo.compare(against=None), "v1 has no such gate")


@pytest.mark.parametrize(
    ("tables", "expected_text"),
    [
        (f"{FACTORY}\n{RELEASE}\ngated = true", "`gated` cannot be set beside `revision`"),
        (f'{FACTORY}\n{RELEASE}\nestimator = "mine:build"', "`estimator` cannot be set beside `revision`"),
        (f'{FACTORY}\nrevision = "v1"', "a `revision` is a reference"),
        (RELEASE, "this file has no [model]"),
    ],
)
def test_malformed_revision_is_refused(project, tables, expected_text):
    assert expected_text in project.refusal(DATA, tables, "[thresholds]\nauc = 0.6")


@pytest.fixture
def commit_models(project, repo, tmp_path):
    """Return a function that makes a commit for each list of columns, after one with no gate."""

    def commit(*column_lists, thresholds=""):
        repo.commit()
        write_project(project)
        project.write("g.modelval.toml", Path("g.modelval.toml").read_text().replace("[against]", thresholds))
        hashes = []
        for index, columns in enumerate(column_lists):
            write_factory(project, columns, f"import os\nos.makedirs({str(tmp_path / str(index))!r}, exist_ok=True)")
            repo.git("add", "--all")
            repo.git("commit", "--quiet", f"--message=<b>step {index}")
            hashes.append(repo.git("rev-parse", "HEAD").strip())
        return hashes

    return commit


def run_history(capsys, *options):
    exit_code = run_command(["history", "g.modelval.toml", "--jobs=1", *options])
    output = capsys.readouterr()
    return exit_code, output.out.splitlines(), output.err


def test_history_lists_the_commits_that_changed_the_predictions(commit_models, capsys):
    hashes = commit_models(X, X, X[:2], "missing", X[1:], X[1:])
    exit_code, lines, _ = run_history(capsys, "--json=history.json", "--html=history.html")
    commits = json.loads(Path("history.json").read_text())["histories"][0]["commits"]
    assert [one["commit"] for one in commits] == hashes
    assert [one["status"] for one in commits] == ["first", "unchanged", "changed", "error", "changed", "unchanged"]
    assert (commits[0]["value"], commits[4]["value"]) == (OLD, NEW)
    assert commits[4]["change"] == pytest.approx(commits[4]["value"] - commits[2]["value"])
    assert 0 < commits[4]["margin"] < -commits[4]["change"]
    assert [line.split()[0] for line in lines if "step" in line] == [hashes[index][:7] for index in (0, 2, 3, 4)]
    assert (exit_code, [hashes[4][:7] in line for line in lines if "largest drop" in line]) == (0, [True])
    page = Path("history.html").read_text("utf-8")
    assert (page.count("<circle"), "<b>step" in page, "&lt;b&gt;step 4" in page) == (3, False, True)


def test_history_shows_a_commit_of_bad_labels(project, repo, commit_models, capsys):
    commit_models(X)
    flipped = ROWS.assign(y=ROWS["y"].map({"yes": "no", "no": "yes"}), x2=ROWS["x2"] + 1e-3)
    project.write("data.csv", ROWS.to_csv(index=False) + flipped.to_csv(index=False, header=False))
    repo.commit()
    _, lines, _ = run_history(capsys)
    assert "largest drop" in lines[3]


@pytest.mark.parametrize("name", ["auc", "floor", "learns"])
def test_bisection_takes_a_logarithmic_number_of_runs(commit_models, capsys, tmp_path, name):
    hashes = commit_models(*[X] * 6, *[X[2:]] * 3, thresholds='floor = "auc >= 0.75"\nlearns = "auc >= dummy + 0.2"')
    exit_code, lines, _ = run_history(capsys, f"--bisect={name}")
    assert (exit_code, f"fails {name} is {hashes[6][:7]}" in lines[-1]) == (1, True)
    assert len(list(tmp_path.iterdir())) <= 5


def test_bisection_passes_over_commits_that_cannot_be_judged(commit_models, capsys):
    hashes = commit_models(X, X, "missing", X[1:])
    exit_code, lines, _ = run_history(capsys, "--bisect=auc", f"--since={hashes[0]}")
    assert (exit_code, f"one of {hashes[2][:7]} to {hashes[3][:7]}" in lines[-1]) == (1, True)


def test_bisection_without_a_failure_exits_zero(commit_models, capsys):
    commit_models(X, X)
    assert run_history(capsys, "--bisect=auc")[0] == 0


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--bisect=other"], "has no threshold `other`"),
        (["--bisect=size"], "cannot be bisected"),
        (["--bisect=floor"], "does not pass at"),
        (["--bisect=auc", "--since=HEAD^"], "has no such gate"),
        (["--since=v9"], "git knows no commit `v9`"),
        (["--json=data.csv"], "would replace data.csv"),
    ],
)
def test_history_that_cannot_run_exits_one(commit_models, capsys, options, expected_text):
    commit_models(X, thresholds='floor = "auc >= 0.99"\nsize = "model_size <= 1e6"')
    exit_code, _, errors = run_history(capsys, *options)
    assert (exit_code, expected_text in errors) == (1, True)
