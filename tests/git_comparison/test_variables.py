"""A revision has its own conftest.py, fixtures and variables."""

import json
import os
import sys
from pathlib import Path

import pytest
from revision_samples import (
    ROWS,
    assert_drop_fails,
    assert_not_judged,
    assert_unchanged_passes,
    write_gate,
    write_project,
)
from samples import DATA, LOGISTIC, X

from pytest_modelval.git_comparison.relocation import Checkout

FROM_VARIABLE = f'os.environ.get("FEATURES", "{",".join(X[1:])}").split(",")', "import os"
ALL, WEAK = ",".join(X), ",".join(X[1:])
LOAD_DOTENV = """
    import os, pathlib
    dotenv = pathlib.Path(__file__).with_name(".env")
    for line in dotenv.read_text().split() if dotenv.exists() else ():
        os.environ.setdefault(*line.split("="))
"""


@pytest.mark.parametrize(
    "options", [[], ["-p", "xdist", "-n2"], ["--modelval-jobs=0"]], ids=["plain", "xdist", "jobs 0"]
)
def test_dotenv_that_conftest_loads_is_the_revisions(project, repo, monkeypatch, options):
    monkeypatch.setenv("NOT_UTF8", os.fsdecode(b"\xff"))
    write_project(project, *FROM_VARIABLE)
    project.write("conftest.py", LOAD_DOTENV)
    project.write(".env", f"FEATURES={ALL}")
    repo.branch()
    project.write(".env", f"FEATURES={WEAK}")
    assert_drop_fails(repo.pytest(*options))


def test_untracked_dotenv_must_be_shared(project, repo):
    write_project(project, *FROM_VARIABLE)
    project.write("conftest.py", LOAD_DOTENV)
    repo.ignore(".env")
    repo.branch()
    project.write(".env", f"FEATURES={ALL}")
    assert_not_judged(repo.pytest(), "the variable FEATURES", 'shared = [".env"]')
    write_gate(project, 'shared = [".env"]')
    assert_unchanged_passes(repo.pytest())


def test_session_fixture_builds_each_sides_data_and_is_torn_down(project, repo, tmp_path):
    conftest = """
        import os, pandas, pytest

        @pytest.fixture(scope="session", autouse=True)
        def dataset(tmp_path_factory, request):
            path = tmp_path_factory.mktemp("data") / "rows.csv"
            pandas.read_csv("raw.csv").drop(columns={}).to_csv(path, index=False)
            os.environ["ROWS"] = str(path)
            yield
            print(request.config.getoption("label"), file=open({!r}, "a"))

        def pytest_addoption(parser):
            parser.addoption("--label", default="none")
    """
    log = tmp_path / "log"
    project.write("raw.csv", ROWS)
    project.write("conftest.py", conftest.format([], str(log)))
    project.write(
        "pytest.ini",
        "[pytest]\naddopts = -m modelval\nfilterwarnings = error\n  ignore::ResourceWarning\n  ignore::pytest.PytestUnraisableExceptionWarning",
    )
    write_gate(project, dataset=DATA.replace("data.csv", "${ROWS}"), model=LOGISTIC)
    repo.branch()
    project.write("conftest.py", conftest.format(["x0"], str(log)))
    assert_drop_fails(repo.pytest("--label=given"))
    assert log.read_text().split() == ["given", "given"]


@pytest.mark.parametrize(
    ("conftest", "expected_text"),
    [
        ("import missing_helper", "No module named 'missing_helper'"),
        (
            "import pytest\n@pytest.fixture(scope='session', autouse=True)\ndef server(): pytest.skip('no server')",
            "no server",
        ),
    ],
)
def test_revision_with_a_broken_conftest_is_not_judged(project, repo, conftest, expected_text):
    write_project(project)
    project.write("conftest.py", conftest)
    repo.branch()
    project.write("conftest.py", "")
    assert_not_judged(repo.pytest(), expected_text)


@pytest.mark.parametrize("is_removed", [False, True], ids=["changed", "removed"])
def test_variable_on_a_changed_line_needs_env(project, repo, monkeypatch, is_removed):
    write_project(project, *FROM_VARIABLE)
    project.write("ci.yml", f"env:\n  FEATURES: {ALL}\n")
    repo.branch()
    project.write("ci.yml", "env:\n" + f"  FEATURES: {WEAK}\n" * (not is_removed))
    if not is_removed:
        monkeypatch.setenv("FEATURES", WEAK)
    assert_not_judged(repo.compare(), "the variable FEATURES, which is on a changed line of ci.yml", "env = { FEATURES")
    write_gate(project, f'env = {{ FEATURES = "{ALL}" }}')
    assert_drop_fails(repo.compare())


@pytest.mark.parametrize("line", ["{}", "model:\n  columns: '{}'"])
def test_variable_whose_value_is_on_a_changed_line_needs_env(project, repo, monkeypatch, line):
    write_project(project, *FROM_VARIABLE)
    project.write("settings.txt", line.format(ALL))
    repo.branch()
    project.write("settings.txt", line.format(WEAK))
    monkeypatch.setenv("FEATURES", WEAK)
    assert_not_judged(repo.compare(), "FEATURES, whose value is on a changed line of settings.txt")


def test_env_can_keep_or_unset_a_variable(project, repo, monkeypatch):
    write_project(project, f'{X}["DROP" in os.environ :]', "import os")
    repo.branch()
    project.write("ci.yml", "DROP: 1")
    repo.commit()
    monkeypatch.setenv("DROP", "1")
    write_gate(project, "env = { DROP = false }")
    assert_drop_fails(repo.compare())
    write_gate(project, "env = { DROP = true }")
    assert repo.compare().outcome == "passed"


def test_unread_variable_or_a_document_needs_nothing(project, repo, monkeypatch):
    monkeypatch.setenv("FEATURES", ALL)
    monkeypatch.setenv("REGION", "north")
    write_project(project, *FROM_VARIABLE)
    repo.branch()
    project.write("README.md", "Set FEATURES.")
    project.write("ci.yml", "REGION: north\nPATH: bin")
    repo.commit()
    assert_unchanged_passes(repo.compare())


def test_script_on_path_is_the_revisions(project, repo, monkeypatch):
    def write_script(columns):
        project.write("bin/list-features", f"#!/bin/sh\necho '{json.dumps(columns)}'").chmod(0o755)

    monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=os.pathsep)
    write_project(project, 'json.loads(subprocess.check_output(["list-features"]))', "import json, subprocess")
    write_script(X)
    repo.branch()
    write_script(X[1:])
    assert_drop_fails(repo.compare())


def test_outside_file_that_a_conftest_reads_must_be_shared(project, repo, tmp_path):
    (path := tmp_path / "features.txt").write_text(ALL)
    write_project(project, *FROM_VARIABLE)
    project.write(
        "conftest.py", f"import os, pathlib\nos.environ['FEATURES'] = pathlib.Path({str(path)!r}).read_text()"
    )
    repo.branch()
    assert_not_judged(repo.pytest(), "features.txt")
    write_gate(project, f'shared = ["{path}"]')
    assert_unchanged_passes(repo.pytest())


def test_outside_file_in_a_variable_must_be_shared(project, repo, monkeypatch, tmp_path):
    (tmp_path / "weights.bin").touch()
    monkeypatch.setenv("WEIGHTS", str(tmp_path / "weights.bin"))
    write_project(project, preamble="import os\nos.stat(os.environ['WEIGHTS'])")
    repo.branch()
    assert_not_judged(repo.compare(), "weights.bin")


@pytest.mark.cold_start
def test_variable_that_a_library_reads_at_import_is_the_revisions(project, repo):
    write_project(project, f"{X}[sklearn.get_config()['assume_finite'] :]", "import sklearn")
    project.write("conftest.py", "")
    repo.branch()
    project.write("conftest.py", "import os\nos.environ['SKLEARN_ASSUME_FINITE'] = '1'")
    assert_drop_fails(repo.pytest())


def test_setup_imports_the_revisions_editable_package(project, repo, monkeypatch):
    project.write("site/churn-1.dist-info/RECORD", "")
    project.write("site/sitecustomize.py", f"import sys\nsys.path.append({str(project.path / 'src')!r})")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(project.path / "site")
    project.write("src/churn/__init__.py", f"COLUMNS = {X}")
    project.write("generate.py", "import churn\nopen('generated.py', 'w').write(f'COLUMNS = {churn.COLUMNS}')")
    write_project(
        project, "COLUMNS", "from generated import COLUMNS", f'setup = [{json.dumps(sys.executable)}, "generate.py"]'
    )
    repo.ignore("generated.py")
    repo.branch()
    project.write("src/churn/__init__.py", f"COLUMNS = {X[1:]}")
    Path("generated.py").write_text(f"COLUMNS = {X[1:]}")
    assert_drop_fails(repo.compare())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/app", "/tmp/run/app"),
        ("/app/bin:/usr/bin:/app/.venv/bin", "/tmp/run/app/bin:/usr/bin:/app/.venv/bin"),
        ("sqlite:////app/a.db?mode=ro", "sqlite:////tmp/run/app/a.db?mode=ro"),
        ("file:///app/a,/link/b", "file:///tmp/run/app/a,/tmp/run/app/b"),
        ("--config=/app/conf/", "--config=/tmp/run/app/conf/"),
        ("/app/.venv2/a", "/tmp/run/app/.venv2/a"),
        *((text, text) for text in ("/apple", "/srv/app/a", "postgresql://app@db/app", "./app", "/app.bak", "")),
    ],
)
def test_paths_in_text_are_relocated(text, expected):
    assert (
        Checkout("main", "/app", ["/link"], "/tmp/run/app", "/tmp/run", ["/app/.venv"], [], []).relocate_text(text)
        == expected
    )


@pytest.mark.parametrize(
    ("table", "expected_text"),
    [
        ("setup = []", "setup"),
        ('setup = "make"', "setup"),
        ('env = { "A=B" = "1" }', "cannot be set"),
        ('shared = [""]', "empty"),
    ],
)
def test_malformed_against_table_is_refused(project, table, expected_text):
    assert expected_text in project.refusal(DATA, LOGISTIC, "[thresholds]\nauc = 0.6", f"[against]\n{table}")
