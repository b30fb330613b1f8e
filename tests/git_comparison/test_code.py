"""The revision's side runs the revision's code, however that is installed. Each change here drops the best feature."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import joblib
import pytest
from samples import DATA, X, by_hand, labelled
from sklearn.linear_model import LogisticRegression

ROWS = labelled(400)
OLD, NEW = (pytest.approx(by_hand(ROWS, features=features, scoring="roc_auc")) for features in (X, X[1:]))
NO_WORSE = '[thresholds]\nauc = ">= baseline ± noise"'
BUILD = """
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    {}

    def build():
        return make_pipeline(make_column_transformer(("passthrough", COLUMNS)), LogisticRegression())
"""
PYPROJECT = '[project]\nname = "churn-model"\nversion = "1"'


def model(module):
    return f'[model]\nestimator = "{module}:build"'


def assert_caught(result, name="g::auc"):
    assert name in result.entries, result.text
    entry = result.entries[name]
    assert entry["outcome"] == "failed", entry["message"]
    assert (entry["parts"][0]["reference"], entry["value"]) == (OLD, NEW)


def refusal(result):
    assert result.outcomes == {"g::auc": "error"}, result.text
    return " ".join(result.entries["g::auc"]["message"].split())


@pytest.fixture(autouse=True)
def _data(project):
    project.write("data.csv", ROWS)


def drop_in_a_package(project, repo, folder):
    project.write("pyproject.toml", PYPROJECT)
    project.write(f"{folder}/__init__.py", "")
    project.write(f"{folder}/model.py", BUILD.format("from .features import COLUMNS"))
    project.write(f"{folder}/features.py", f"COLUMNS = {X}")
    project.gate(DATA, model("churn.model"), NO_WORSE)
    repo.branch()
    project.write(f"{folder}/features.py", f"COLUMNS = {X[1:]}")


def site(monkeypatch):
    """A folder of installed packages, inside the working tree as a virtual environment often is."""
    Path("site").mkdir(exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=os.pathsep)
    return Path("site")


def install_copy(monkeypatch, folder, name="churn_model"):
    """What `pip install .` leaves."""
    packages = site(monkeypatch)
    shutil.copytree(folder, packages / "churn")
    record = packages / f"{name}-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (record / "RECORD").write_text("".join(f"churn/{file},,\n" for file in os.listdir(folder)))


@pytest.mark.parametrize(
    "options", [[], ["--modelval-jobs=0"], ["-p", "xdist", "-n2"]], ids=["plain", "jobs 0", "xdist"]
)
def test_a_helper_beside_the_gate_in_a_dirty_tree(project, repo, options):
    project.write("conftest.py", "import features")  # so that pytest's own process has today's
    project.write("mine.py", BUILD.format("from features import COLUMNS"))
    project.write("features.py", f"COLUMNS = {X}")
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("features.py", f"COLUMNS = {X[1:]}")
    os.utime("mine.py", (1, 1))  # git would refresh its index for this
    records = {file: file.read_bytes() for file in Path(".git").rglob("*") if file.is_file()}
    result = repo.pytest(*options)
    assert_caught(result)
    assert "files: features.py" in result.entries["g::auc"]["changes"]
    assert {file: file.read_bytes() for file in Path(".git").rglob("*") if file.is_file()} == records
    assert repo.git("status", "--short") == " M features.py\n"


def test_under_pythonpath_in_a_monorepos_subfolder(project, repo, monkeypatch):
    project.write("team/pytest.ini", "[pytest]\npythonpath = ../libs src")
    project.write("team/src/mine.py", BUILD.format("from features import COLUMNS"))
    project.write("libs/features.py", f"COLUMNS = {X}")
    project.gate(DATA.replace("data.csv", "../../data.csv"), model("mine"), NO_WORSE, name="team/gates/g")
    repo.branch()
    project.write("libs/features.py", f"COLUMNS = {X[1:]}")
    repo.commit()
    monkeypatch.chdir("team")
    assert_caught(repo.pytest(), "gates/g::auc")


@pytest.mark.cold_start
def test_installed_editable_through_a_finder(project, repo, monkeypatch):
    drop_in_a_package(project, repo, "code/churn_sources")
    finder = f"""
        import importlib.util, sys
        class Finder:
            def find_spec(name, path, target=None):
                file = {str(project.path / "code/churn_sources/__init__.py")!r}
                return importlib.util.spec_from_file_location(name, file) if name == "churn" else None
        sys.meta_path.append(Finder)
        import churn.features
    """
    project.write(site(monkeypatch) / "sitecustomize.py", finder)
    project.write("site/churn_model-1.dist-info/RECORD", "")
    assert_caught(repo.pytest())


@pytest.mark.parametrize("folder", ["src/churn", "lib"])
def test_installed_as_a_copy(project, repo, monkeypatch, folder):
    drop_in_a_package(project, repo, folder)
    install_copy(monkeypatch, folder)
    assert_caught(repo.pytest())


def test_a_copy_that_lacks_the_change_is_an_error(project, repo, monkeypatch):
    drop_in_a_package(project, repo, "src/churn")
    repo.git("stash", "--quiet")
    install_copy(monkeypatch, "src/churn")
    repo.git("stash", "pop", "--quiet")
    assert "the installed `churn` does not have the working tree's src/churn/features.py" in refusal(repo.pytest())


def test_a_module_that_only_shares_a_librarys_name_is_left_alone(project, repo):
    project.write("scripts/lightgbm.py", "raise SystemExit")
    project.write("mine.py", BUILD.format(f"import lightgbm\n    COLUMNS = {X}"))
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    assert repo.pytest().outcomes == {"g::auc": "passed"}


@pytest.mark.parametrize(
    "place",
    [
        "Path(__file__).resolve().parent / 'settings.json'",
        "Path('settings.json')",
        "Path(os.environ['HOME_OF_IT'], 'settings.json')",
    ],
    ids=["beside the code", "in the working folder", "by a variable"],
)
def test_a_settings_file(project, repo, monkeypatch, place):
    monkeypatch.setenv("HOME_OF_IT", str(project.path))
    reading = f"import json, os\n    from pathlib import Path\n    COLUMNS = json.loads(({place}).read_text())"
    project.write("mine.py", BUILD.format(reading))
    project.write("settings.json", json.dumps(X))
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("settings.json", json.dumps(X[1:]))
    assert_caught(repo.pytest())


def test_reading_todays_settings_by_an_absolute_path_is_an_error(project, repo):
    project.write("mine.py", BUILD.format(f"COLUMNS = eval(open({str(project.path / 'settings.json')!r}).read())"))
    project.write("settings.json", json.dumps(X))
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    assert repo.pytest().outcomes == {"g::auc": "passed"}  # while it is the same on both sides
    project.write("settings.json", json.dumps(X[1:]))
    assert "main reads the working tree's settings.json, which the change has touched" in refusal(repo.pytest())


def test_added_file_is_absent_and_untracked_module_must_be_shared(project, repo):
    reading = "import os, local\n    COLUMNS = local.ALL[os.path.exists('drop_first') :]"
    project.write("mine.py", BUILD.format(reading))
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("drop_first", "")
    repo.commit()
    project.write("local.py", f"ALL = {X}")
    assert 'add shared = ["local.py"] to [against]. If the change adds it, run `git add`.' in refusal(repo.pytest())
    project.gate(DATA, model("mine"), NO_WORSE, '[against]\nshared = ["local.py"]')
    assert_caught(repo.pytest())


def test_a_model_whose_own_module_is_untracked_is_an_error(project, repo):
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("mine.py", BUILD.format(f"COLUMNS = {X}"))
    assert "git does not track mine.py" in refusal(repo.pytest())


def test_code_in_a_submodule(project, repo, tmp_path):
    (tmp_path / "features.py").write_text(f"COLUMNS = {X}")
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=step"]):
        repo.git(*command, folder=tmp_path)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(tmp_path), "shared")
    project.write("mine.py", BUILD.format("from shared.features import COLUMNS"))
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("shared/features.py", f"COLUMNS = {X[1:]}")
    assert_caught(repo.pytest())


LOADED = '[dataset]\nloader = "rows:load"\ntarget = "y"\n[model]\nestimator = "sklearn.linear_model.LogisticRegression"'
LOAD = "import pandas as pd\ndef load():\n    return pd.read_csv('data.csv')"


def test_a_loader(project, repo):
    project.write("rows.py", LOAD)
    project.gate(LOADED, NO_WORSE)
    repo.branch()
    project.write("rows.py", LOAD + ".drop(columns='x0')")
    assert_caught(repo.pytest())


def test_a_saved_model_must_be_tracked(project, repo):
    def save(features):
        joblib.dump(fitted := LogisticRegression().fit(labelled(seed=1)[features], labelled(seed=1)["y"]), "m.joblib")
        return pytest.approx(fitted.score(ROWS[features], ROWS["y"]))

    project.gate(
        DATA,
        'held_out = true\n[model]\nartifact = "m.joblib"',
        NO_WORSE.replace("auc =", 'auc = "accuracy').replace(' ">', " >"),
    )
    repo.commit()
    repo.git("tag", "untracked")
    old = save(X)
    assert "git does not track m.joblib" in refusal(project.pytest("--modelval-against=untracked"))
    repo.branch()
    new = save(X[1:])
    entry = repo.pytest().entries["g::auc"]
    assert (entry["outcome"], entry["parts"][0]["reference"], entry["value"]) == ("failed", old, new)


def test_todays_metric_and_splitter_serve_both_sides(project, repo):
    code = """
        from sklearn.metrics import accuracy_score
        from sklearn.model_selection import KFold
        def worth(truth, said):
            return {} * accuracy_score(truth, said)
        def splitter():
            return KFold({})
    """
    metric = '[metrics.worth]\nfunction = "mine:worth"\nbetter = "higher"\nneeds = "labels"'
    scheme = '[validation]\nscheme = "custom"\nsplitter = "mine:splitter"'
    project.write("mine.py", code.format(1, 3))
    project.gate(DATA, LOADED.partition('"y"')[2], metric, scheme, '[thresholds]\nworth = ">= baseline"')
    repo.branch()
    project.write("mine.py", code.format(100, 5))
    entry = repo.pytest().entries["g::worth"]
    assert (entry["value"] > 50, entry["parts"][0]["differences"]) == (True, [0] * 5)


def test_the_revisions_fits_are_cached_until_it_moves(project, repo, monkeypatch, tmp_path):
    monkeypatch.setenv("LOG", str(log := tmp_path / "fits.log"))
    counting = """import os
    from features import COLUMNS
    class LogisticRegression(LogisticRegression):
        def fit(self, x, y):
            print(len(COLUMNS), file=open(os.environ["LOG"], "a"))
            return super().fit(x, y)"""
    project.write("mine.py", BUILD.format(counting))
    project.write("features.py", f"COLUMNS = {X}")
    project.gate(DATA, model("mine"), NO_WORSE, "[cache]\ndepends_on = []")
    repo.branch()
    project.write("features.py", f"COLUMNS = {X[1:]}")
    assert_caught(repo.pytest())
    log.unlink()
    project.write("features.py", f"COLUMNS = {X[1:]}  # edited")
    assert_caught(repo.pytest())
    assert log.read_text().split() == ["2"] * 10
    repo.commit()
    repo.git("branch", "--force", "main")
    assert repo.pytest().entries["g::auc"]["parts"][0]["reference"] == NEW


def test_a_shallow_clone(project, repo, monkeypatch, tmp_path):
    drop_in_a_package(project, repo, "churn")
    repo.commit()
    repo.git("clone", "--quiet", "--depth=1", project.path.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    result = project.pytest("--modelval-against=origin/main")
    assert (result.ret, "A shallow clone" in result.text) == (pytest.ExitCode.USAGE_ERROR, True)
    advice = next(line for line in result.errlines if line.startswith("git fetch")).partition(",")[0]
    subprocess.run(advice.split(), check=True, capture_output=True)
    assert_caught(project.pytest("--modelval-against=origin/main"))


def test_a_python_that_the_code_starts_gets_the_revisions_package_too(project, repo, monkeypatch):
    asking = "[sys.executable, '-c', 'from churn.features import COLUMNS; print(COLUMNS)']"
    project.write(
        "mine.py", BUILD.format(f"import subprocess, sys\n    COLUMNS = eval(subprocess.check_output({asking}))")
    )
    project.gate(DATA, model("mine"), NO_WORSE, name="h")
    drop_in_a_package(project, repo, "src/churn")
    install_copy(monkeypatch, "src/churn")
    assert_caught(repo.pytest("h.modelval.toml"), "h::auc")


def test_absolute_link_into_working_tree_leads_to_checkout(project, repo):
    project.write("mine.py", BUILD.format("COLUMNS = eval(open('current.json').read())"))
    os.symlink(project.write("settings.json", json.dumps(X)), "current.json")
    project.gate(DATA, model("mine"), NO_WORSE)
    repo.branch()
    project.write("settings.json", json.dumps(X[1:]))
    assert_caught(repo.pytest())
