"""Each verdict, baseline and report goes to its own place, however pytest is started."""

from pathlib import Path

import pytest
from samples import DATA, GIVEN, IRIS, TREE, answered

from pytest_modelval.cli import main

STRICT = "[thresholds]\naccuracy = 0.8"


@pytest.fixture
def namesakes(project):
    project.write("ci/pytest.ini", "[pytest]")
    for folder, wrong in (("a", 10), ("b", 30)):
        project.write(f"{folder}/data.csv", answered(100, wrong))
        project.gate(DATA, GIVEN, STRICT, name=f"{folder}/g")


@pytest.mark.parametrize(
    "arguments",
    [("a", "b"), ("a/g.modelval.toml", "b/g.modelval.toml"), ("-p", "xdist", "-n2", "a", "b")],
    ids=["folders", "files", "xdist"],
)
def test_gates_of_one_name_outside_the_root_keep_their_own_verdicts(project, namesakes, arguments):
    result = project.pytest("-c", "ci/pytest.ini", *arguments)
    assert result.outcomes == {"../a/g::accuracy": "passed", "../b/g::accuracy": "failed"}
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert project.pytest("-c", "ci/pytest.ini", "--lf", "a", "b").outcomes == {"../b/g::accuracy": "failed"}


def test_a_gates_suffix_may_be_in_capitals(project):
    project.write("data.csv", answered(100, 10))
    gate = project.gate(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"')
    project.write("X.MODELVAL.TOML", gate.read_text())
    gate.unlink()
    project.pytest("--modelval-update")
    assert Path("X.modelval.baseline.json").exists()
    assert project.pytest().outcomes == {"X.MODELVAL.TOML::accuracy": "passed"}


def test_two_gates_never_share_a_baseline(project):
    project.write("data.csv", answered(100, 10))
    gate = project.gate(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"')
    project.write("g.modelval.TOML", gate.read_text())
    assert "this gate and g.modelval.TOML would share g.modelval.baseline.json" in project.pytest().text


@pytest.mark.parametrize(
    ("kind", "path", "complaint"),
    [
        ("html", "g.modelval.toml", "g.modelval.toml is no name for the html report"),
        ("html", "g.modelval.baseline.json", "is no name for the html report"),
        ("markdown", "test_new.py", "is no name for the markdown report"),
        ("markdown", "README.md", "the markdown report would replace README.md, which is not an earlier report"),
        ("xlsx", "data.xlsx", "would replace data.xlsx"),
        ("json", "data.csv", "would replace data.csv"),
        ("html", "report.json", "the json and html reports would both be written to report.json"),
    ],
)
def test_a_report_never_replaces_another_kind_of_file(project, kind, path, complaint):
    project.write("data.csv", answered(100, 10))
    project.write("README.md", "## Our models")
    answered(5, 1).to_excel("data.xlsx")
    project.gate(DATA, GIVEN, STRICT)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    result = project.pytest(f"--modelval-{kind}", path)
    assert (result.ret, complaint in result.text) == (pytest.ExitCode.USAGE_ERROR, True)
    assert {file: file.read_bytes() for file in before} == before


def test_a_report_replaces_an_earlier_one_or_an_empty_file(project):
    project.gate(DATA, GIVEN, STRICT)
    kinds = ("json", "html", "markdown", "xlsx")
    for kind in kinds:
        project.write(f"out.{kind}", "")
    for wrong, status in ((30, 1), (10, 0)):
        project.write("data.csv", answered(100, wrong))
        assert project.pytest(*(f"--modelval-{kind}=out.{kind}" for kind in kinds)).ret == status
    assert "1 passed" in Path("out.markdown").read_text("utf-8")


def test_tuned_parameters_replace_only_earlier_ones(project, capsys):
    project.gate(IRIS, TREE, "search.space.max_depth = [1, 2]", STRICT)
    project.write("rows.json", '[{"y": 1}]')
    outputs = ("best.json", "best.json", "rows.json")
    assert [main(["tune", "g.modelval.toml", "--jobs=0", "--output", path]) for path in outputs] == [0, 0, 1]
    assert capsys.readouterr().err == "error: --output would replace rows.json, which `modelval tune` did not write\n"


@pytest.mark.parametrize("how", ["argument", "environment", "xdist"])
def test_a_report_outside_the_project_does_not_move_pytests_root(project, monkeypatch, how):
    project.write("inner/pytest.ini", "[pytest]\nmodelval_seed = 7")
    project.gate(IRIS, TREE, STRICT, name="inner/g")
    project.write("out.md", "")
    monkeypatch.chdir("inner")
    arguments = ["--modelval-markdown", "../out.md"]
    if how == "environment":
        monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(arguments))
        arguments = []
    if how == "xdist":
        arguments += ["-p", "xdist", "-n1"]
    result = project.pytest(*arguments)
    assert (result.outcomes, result.report["models"][0]["design"]["seed"]) == ({"g::accuracy": "passed"}, 7)
    assert result.text.count("test session starts") == 1
    assert "1 passed" in Path("../out.md").read_text("utf-8")
