"""Untracked files are absent from a revision unless `shared` lists them or `setup` builds them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from revision_samples import (
    NO_WORSE,
    ROWS,
    assert_drop_fails,
    assert_not_judged,
    assert_unchanged_passes,
    write_factory,
    write_gate,
    write_project,
)
from samples import DATA, LOGISTIC, X, labelled
from sklearn.linear_model import LogisticRegression

from pytest_modelval.cli import main as run_command

BUILD_SCRIPT = "import pandas as pd\nrows = pd.read_csv('raw.csv')\nrows{}.to_csv('data.csv', index=False)\n"
SETUP = 'setup = ["python", "build.py"]'


def build_data(project, step=""):
    project.write("build.py", BUILD_SCRIPT.format(step))
    ROWS.drop(columns="x0" if step else []).to_csv("data.csv", index=False)


@pytest.fixture
def pipeline(project, repo):
    """A branch on which the script that builds the ignored data set has lost a column."""
    project.write("raw.csv", ROWS)
    repo.ignore("data.csv")
    build_data(project)
    write_gate(project, model=LOGISTIC)
    repo.branch()
    build_data(project, ".drop(columns='x0')")


def test_built_dataset_needs_setup_and_the_error_names_its_script(project, repo, pipeline):
    assert_not_judged(repo.compare(), "git does not track data.csv", SETUP, 'shared = ["data.csv"]')
    write_gate(project, SETUP, model=LOGISTIC)
    content = Path("data.csv").read_bytes()
    assert_drop_fails(repo.compare())
    assert Path("data.csv").read_bytes() == content


def test_setup_cannot_overwrite_a_shared_file_in_the_working_tree(project, repo, pipeline):
    write_gate(project, f'{SETUP}\nshared = ["*.csv"]', model=LOGISTIC)
    content = Path("data.csv").read_bytes()
    assert_drop_fails(repo.compare())
    assert Path("data.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ('["python", "-c", "raise SystemExit(\'no disk\')"]', "with exit code 1 no disk"),
        ('["python build.py"]', "runs with no shell"),
        ('["python", "-c", "pass"]', "`against.setup` did not create it"),
    ],
)
def test_failed_setup_is_not_judged(project, repo, pipeline, command, expected_text):
    write_gate(project, f"setup = {command}", model=LOGISTIC)
    assert_not_judged(repo.compare(), expected_text)


def test_setup_that_writes_to_the_working_tree_is_stopped(project, repo):
    write_project(project, against=SETUP)
    project.write("build.py", f"open({str(project.path / 'data.csv')!r}, 'w')")
    repo.branch()
    assert_not_judged(repo.compare(), "writes to data.csv in the working tree")
    assert Path("data.csv").stat().st_size > 0


def test_untracked_input_of_setup_is_named(project, repo):
    project.write("raw.csv", ROWS)
    repo.ignore("*.csv")
    build_data(project)
    write_gate(project, SETUP, model=LOGISTIC)
    repo.branch()
    assert_not_judged(repo.compare(), "git does not track raw.csv")
    write_gate(project, f'{SETUP}\nshared = ["raw.csv"]', model=LOGISTIC)
    assert_unchanged_passes(repo.compare())


@pytest.mark.parametrize("pattern", ["rows", "rows/*.csv", "**/a.csv"])
def test_shared_takes_directories_and_globs(project, repo, pattern):
    project.write("rows/a.csv", ROWS)
    repo.ignore("rows/")
    write_factory(project)
    write_gate(project, f'shared = ["{pattern}"]', DATA.replace("data.csv", "rows/*.csv"))
    repo.branch()
    write_factory(project, X[1:])
    assert_drop_fails(repo.compare())


def test_shared_does_not_replace_a_tracked_file(project, repo):
    write_project(project, against='shared = ["**"]')
    repo.branch()
    write_factory(project, X[1:])
    assert_drop_fails(repo.compare())


def test_optional_file_that_only_the_working_tree_finds_is_not_judged(project, repo):
    write_project(
        project, f"json.load(open('local.json')) if os.path.exists('local.json') else {X[1:]}", "import json, os"
    )
    repo.ignore("local.json")
    repo.branch()
    project.write("local.json", json.dumps(X[1:]))
    assert_not_judged(repo.compare(), "git does not track local.json")


@pytest.mark.parametrize("spelling", ["absolute", "relative", "link"])
def test_dataset_outside_the_repository_must_be_shared(project, repo, tmp_path, spelling):
    ROWS.to_csv(tmp_path / "data.csv", index=False)
    if spelling == "link":
        repo.ignore("store")
        os.symlink(tmp_path, "store")
    directory = {"absolute": tmp_path, "relative": os.path.relpath(tmp_path), "link": "store"}[spelling]
    dataset = DATA.replace("data.csv", f"{directory}/data.csv")
    write_factory(project)
    write_gate(project, dataset=dataset)
    repo.branch()
    write_factory(project, X[1:])
    assert_not_judged(repo.compare(), "git does not track", "data.csv")
    write_gate(project, f'shared = ["{directory}/data.csv"]', dataset)
    assert_drop_fails(repo.compare())


def test_shared_cannot_excuse_the_output_of_a_changed_script(project, repo, pipeline):
    write_gate(project, 'shared = ["*.csv"]', model=LOGISTIC)
    assert_not_judged(repo.compare(), "cannot excuse a file that build.py writes", SETUP)


def test_input_of_a_changed_script_can_be_shared(project, repo):
    repo.ignore("data.csv")
    write_project(project, against='shared = ["data.csv"]')
    project.write("export.py", "pd.read_csv('data.csv').to_csv('old_data.csv')")
    repo.branch()
    project.write("export.py", "")
    assert_unchanged_passes(repo.compare())


def test_file_whose_existence_is_tested_is_seen(project, repo):
    write_project(project, f"{X}[Path('model.json').exists() :]", "from pathlib import Path")
    repo.ignore("model.json")
    repo.branch()
    project.write("model.json", "")
    assert_not_judged(repo.compare(), "git does not track model.json")


@pytest.mark.parametrize(
    "expression",
    ["'{}/rows.parquet'", "os.path.join(os.environ['STORE'], 'rows.parquet')", "json.load(open('paths.json'))['rows']"],
    ids=["literal", "variable", "settings"],
)
def test_outside_file_that_c_code_opens_must_be_shared(project, repo, monkeypatch, tmp_path, expression):
    ROWS.to_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setenv("STORE", str(tmp_path))
    project.write("paths.json", json.dumps({"rows": str(path)}))
    source = f"import json, os, pyarrow.parquet\ndef load(): return pyarrow.parquet.read_table({expression.format(tmp_path)})"
    project.write("rows.py", source)
    dataset = '[dataset]\nloader = "rows:load"\ntarget = "y"'
    write_gate(project, dataset=dataset, model=LOGISTIC)
    repo.branch()
    assert_not_judged(repo.compare(), "git does not track", "rows.parquet")
    write_gate(project, f'shared = ["{path}"]', dataset, LOGISTIC)
    assert_unchanged_passes(repo.compare())


def test_output_that_the_models_module_only_mentions_needs_nothing(project, repo):
    write_project(project, preamble="def save(model): joblib.dump(model, 'model.joblib')")
    repo.ignore("model.joblib")
    repo.branch()
    save_model(X)
    assert_unchanged_passes(repo.compare())


def test_database_outside_the_repository_is_seen(project, repo, tmp_path):
    (tmp_path / "settings.db").touch()
    write_project(project, preamble=f"import sqlite3\nsqlite3.connect({str(tmp_path / 'settings.db')!r}).close()")
    repo.branch()
    assert_not_judged(repo.compare(), "settings.db")


def test_system_files_and_library_configuration_are_ignored(project, repo):
    write_project(project, preamble="import mimetypes, platform\nmimetypes.init()\nplatform.freedesktop_os_release()")
    repo.branch()
    assert_unchanged_passes(repo.compare())


def save_model(features):
    training_rows = labelled(seed=1)
    joblib.dump(LogisticRegression().fit(training_rows[features], training_rows["y"]), "model.joblib")


@pytest.mark.parametrize(
    "model",
    [
        'artifact = "model.joblib"',
        'load = "serve:load"',
        'load = "joblib:load"\nparams = { filename = "model.joblib" }',
    ],
    ids=["artifact", "load", "params"],
)
def test_shared_cannot_excuse_a_saved_model(project, repo, model):
    project.write("data.csv", ROWS)
    project.write("serve.py", "import joblib\ndef load(): return joblib.load('model.joblib')")
    repo.ignore("*.joblib")
    project.gate(
        DATA, f"held_out = true\n[model]\n{model}", '[thresholds]\nauc = ">= baseline"\n[against]\nshared = ["*"]'
    )
    repo.branch()
    save_model(X[1:])
    assert_not_judged(repo.compare(), "`shared` cannot excuse a saved model")


def test_shared_cannot_excuse_predictions_in_the_dataset(project, repo):
    repo.ignore("data.csv")
    project.write("data.csv", ROWS)
    project.gate(
        DATA,
        'positive = "yes"\n[model]\nranking = "x0"',
        '[thresholds]\nauc = ">= baseline"\n[against]\nshared = ["data.csv"]',
    )
    repo.branch()
    assert_not_judged(repo.compare(), "`shared` cannot excuse a predictions file")


def test_pickle_that_a_loader_reads_can_be_shared(project, repo):
    repo.ignore("*.pkl")
    ROWS.to_pickle("rows.pkl")
    project.write("rows.py", "import pandas as pd\ndef load(): return pd.read_pickle('rows.pkl')")
    write_gate(project, 'shared = ["rows.pkl"]', '[dataset]\nloader = "rows:load"\ntarget = "y"', LOGISTIC)
    repo.branch()
    assert_unchanged_passes(repo.compare())


def test_env_gives_the_revision_another_saved_model(project, repo, monkeypatch):
    project.write("data.csv", ROWS)
    save_model(X)
    os.rename("model.joblib", "v1.joblib")
    repo.ignore("model.joblib")
    model = 'held_out = true\n[model]\nartifact = "${MODEL}"'
    project.gate(DATA, model, '[thresholds]\nauc = ">= baseline"\n[against]\nenv = { MODEL = "v1.joblib" }')
    repo.branch()
    save_model(X[1:])
    monkeypatch.setenv("MODEL", "model.joblib")
    assert repo.compare().outcome == "failed"


def test_result_with_an_untracked_input_is_not_cached(project, repo):
    settings = project.write("settings.json", json.dumps(X))
    preamble = f"""
        import json
        from sklearn.preprocessing import FunctionTransformer
        def select(rows):
            return rows[json.load(open({str(settings)!r}))]
        def build():
            return FunctionTransformer(select)
    """
    project.write("data.csv", ROWS)
    project.write("mine.py", preamble)
    steps = '[model]\nsteps = [{ estimator = "mine:build" }, { estimator = "sklearn.linear_model.LogisticRegression" }]'
    project.gate(DATA, steps, NO_WORSE, "[cache]\ndepends_on = []")
    repo.branch()
    project.write("settings.json", json.dumps(X[1:]))
    for _ in range(2):
        assert_not_judged(repo.pytest(), "main reads the working tree's settings.json")


def test_checkout_has_the_revisions_git_metadata(project, repo):
    preamble = """
        import subprocess
        def run_git(*arguments):
            return subprocess.check_output(["git", *arguments], text=True).strip()
        assert run_git("log", "-1", "--format=%s") == "step" and not run_git("diff", "--stat", "HEAD")
    """
    write_project(project, f"{X}[run_git('describe', '--tags') != 'v1':]", preamble)
    repo.branch()
    repo.git("tag", "v1")
    repo.commit()
    assert_drop_fails(repo.compare())


def test_lfs_files_are_the_revisions_and_are_fetched_from_its_remote(project, repo, monkeypatch, tmp_path):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.csv")
    project.write("data.csv", ROWS)
    write_gate(project, model=LOGISTIC)
    repo.branch()
    project.write("data.csv", ROWS.drop(columns="x0"))
    repo.commit()
    clone = tmp_path / "clone"
    repo.git("clone", "--quiet", project.path.as_uri(), str(clone))
    repo.git("lfs", "install", "--local", folder=clone)
    repo.git("lfs", "pull", folder=clone)
    monkeypatch.chdir(clone)
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    assert_drop_fails(repo.compare(against="origin/main"))


def format_dvc_lock(digest):
    return f"schema: '2.0'\nstages:\n  build:\n    cmd: python build.py\n    outs:\n    - path: data.csv\n      md5: '{digest}'\n"


@pytest.mark.parametrize(
    ("name", "format_record"),
    [("dvc.lock", format_dvc_lock), ("data.csv.dvc", "outs:\n- md5: '{}'\n  path: data.csv\n".format)],
)
def test_shared_cannot_excuse_a_changed_dvc_output(project, repo, name, format_record):
    repo.ignore("data.csv")
    write_project(project, against='shared = ["data.csv"]')
    project.write(name, format_record(1))
    repo.branch()
    project.write(name, format_record(1) + "# a comment\n")
    assert_unchanged_passes(repo.compare())
    project.write(name, format_record(2))
    assert_not_judged(repo.compare(), f"cannot excuse an output that has changed in {name}", 'setup = ["dvc", "pull"]')


@pytest.mark.needs("dvc")
def test_setup_pulls_the_revisions_dvc_outputs(project, repo, monkeypatch, tmp_path):
    def run_dvc(*arguments):
        subprocess.run([sys.executable, "-m", "dvc", *arguments], check=True, capture_output=True)

    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site-cache"))
    project.write("raw.csv", ROWS)
    project.write("build.py", BUILD_SCRIPT.format(""))
    write_gate(project, 'shared = ["data.csv"]', model=LOGISTIC)
    run_dvc("init")
    run_dvc("config", "core.check_update", "false")
    run_dvc("remote", "add", "--default", "store", str(tmp_path / "store"))
    run_dvc("stage", "add", "--run", "-n", "build", "-d", "build.py", "-o", "data.csv", f"{sys.executable} build.py")
    run_dvc("push")
    repo.branch()
    project.write("build.py", BUILD_SCRIPT.format(".drop(columns='x0')"))
    run_dvc("repro")
    assert_not_judged(repo.compare(), "changed in dvc.lock")
    write_gate(project, 'setup = ["dvc", "pull"]', model=LOGISTIC)
    assert_drop_fails(repo.compare())


@pytest.mark.parametrize(
    ("situation", "expected_line"),
    [("tracked", None), ("untracked", 'shared = ["data.csv"]'), ("built", SETUP)],
)
def test_init_declares_untracked_data(project, repo, situation, expected_line):
    project.write("raw.csv", ROWS)
    shutil.copy("raw.csv", "data.csv")
    repo.ignore("data.csv" * (situation != "tracked"))
    if situation == "built":
        build_data(project)
    repo.commit()
    assert run_command(["init", "data.csv", "--target", "y", "--jobs=0"]) == 0
    text = Path("data.modelval.toml").read_text()
    assert expected_line in text if expected_line else "[against]" not in text
    project.write("data.modelval.toml", text.replace("[thresholds]", '[thresholds]\nsame = "auc >= baseline"'))
    repo.branch()
    assert repo.pytest("-k", "same").outcomes == {"data::same": "passed"}
