"""A revision gets its own version of each changed package that it imports. The wheels are built here."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from revision_samples import assert_drop_fails, assert_not_judged, assert_unchanged_passes, write_factory, write_project
from samples import X
from uv import find_uv_bin

from pytest_modelval.git_comparison.lock_files import Pin, is_lock_file, read_pins
from pytest_modelval.spec.problems import GateError

USES_LIBRARY = "selector.COLUMNS", "import selector"
LOCAL_INDEX = "--no-index\n--find-links wheels\n"


def build_wheel(version, columns, name="feature_tools", module="selector.py"):
    record = f"{name}-{version}.dist-info"
    files = {
        module: f"COLUMNS = {columns}",
        f"{record}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{record}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{record}/RECORD"])
    path = Path("wheels", f"{name}-{version}-py3-none-any.whl")
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return path


@pytest.fixture
def install(project, monkeypatch, tmp_path):
    """Return a function that installs a wheel outside the repository. uv is offline, with empty caches."""
    site_directory = tmp_path / "site-packages"
    site_directory.mkdir()
    monkeypatch.syspath_prepend(site_directory)
    monkeypatch.setenv("PYTHONPATH", str(site_directory), prepend=":")
    for name, value in {
        "UV_OFFLINE": "1",
        "UV_CACHE_DIR": tmp_path / "uv",
        "XDG_CACHE_HOME": tmp_path / "cache",
    }.items():
        monkeypatch.setenv(name, str(value))

    def install_wheel(path):
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(site_directory)

    return install_wheel


def run_uv(*arguments):
    subprocess.run([find_uv_bin(), *arguments, "--python", sys.executable], check=True, capture_output=True)


@pytest.mark.parametrize("lock_file", ["uv.lock", "pylock.toml", "requirements.txt"])
def test_upgrade_in_a_file_that_uv_wrote_fails(project, repo, install, lock_file):
    def lock():
        if lock_file == "uv.lock":
            run_uv("lock", "--upgrade")
        else:
            run_uv(
                "pip",
                "compile",
                "pyproject.toml",
                "--upgrade",
                "--emit-find-links",
                "--generate-hashes",
                "-o",
                lock_file,
            )

    project.write(
        "pyproject.toml",
        '[project]\nname = "churn"\nversion = "1"\ndependencies = ["feature-tools"]\n[tool.uv]\nno-index = true\nfind-links = ["wheels"]',
    )
    write_project(project, *USES_LIBRARY)
    build_wheel("1.0", X)
    lock()
    repo.branch()
    install(build_wheel("2.0", X[1:]))
    lock()
    result = repo.pytest("--modelval-markdown=report.md")
    assert_drop_fails(result)
    assert "packages since main: feature-tools 1.0 → 2.0" in result.entries["g::auc"]["notes"]
    assert "feature-tools 1.0 → 2.0" in Path("report.md").read_text("utf-8")


@pytest.fixture
def upgrade(project, repo, install):
    """Return a function that commits one requirements file to main, and another to a branch."""

    def commit_upgrade(old="feature-tools==1.0", new="feature-tools==2.0", name="requirements.txt"):
        project.write(name, f"{LOCAL_INDEX}{old}\n")
        repo.branch()
        project.write(name, f"{LOCAL_INDEX}{new}\n")

    return commit_upgrade


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("feature_tools<2", "feature-tools>=2", "requirements.txt"),
        ("feature-tools==1.0", "feature-tools", "requirements/model.txt"),
        ("feature-tools==1.0", "feature-tools==2.0", "deploy/constraints.txt"),
        (
            "./wheels/feature_tools-1.0-py3-none-any.whl",
            "./wheels/feature_tools-2.0-py3-none-any.whl",
            "requirements.txt",
        ),
    ],
    ids=["range", "unpinned", "other directory", "wheel path"],
)
def test_other_forms_of_upgrade_fail(project, repo, install, upgrade, old, new, name):
    write_project(project, *USES_LIBRARY)
    build_wheel("1.0", X)
    upgrade(old, new, name)
    install(build_wheel("2.0", X[1:]))
    assert_drop_fails(repo.compare())


def test_revision_gets_the_metadata_of_its_version_in_a_namespace_package(project, repo, install, upgrade):
    preamble = "from importlib.metadata import version\nfrom company import selector\nassert len(selector.COLUMNS) == 4 - float(version('feature-tools'))"
    write_project(project, USES_LIBRARY[0], preamble)
    build_wheel("1.0", X, module="company/selector/__init__.py")
    upgrade()
    install(build_wheel("2.0", X[1:], module="company/selector/__init__.py"))
    assert_drop_fails(repo.compare())


def test_removed_package_is_installed_for_the_revision(project, repo, upgrade):
    write_project(project, *USES_LIBRARY)
    build_wheel("1.0", X)
    upgrade(new="")
    write_factory(project, X[1:])
    verdict = repo.compare()
    assert_drop_fails(verdict)
    assert "packages since main: feature-tools 1.0 → removed" in verdict.notes


def test_added_package_is_hidden_from_the_revision(project, repo, install, upgrade):
    write_project(project, "COLUMNS", f"try:\n    from selector import COLUMNS\nexcept ImportError:\n    COLUMNS = {X}")
    upgrade(old="")
    install(build_wheel("2.0", X[1:]))
    assert_drop_fails(repo.compare())


@pytest.mark.parametrize(("old", "new"), [("feature_tools", "feature-tools==1.0"), ("", "joblib>=1")])
def test_package_that_is_only_pinned_now_stays_visible(project, repo, install, upgrade, old, new):
    write_project(project, USES_LIBRARY[0], "import joblib, selector")
    install(build_wheel("1.0", X))
    upgrade(old, new)
    assert_unchanged_passes(repo.compare())


def test_setup_gets_the_revisions_package(project, repo, install, upgrade):
    project.write("generate.py", "import selector\nopen('generated.py', 'w').write(f'COLUMNS = {selector.COLUMNS}')")
    write_project(project, "COLUMNS", "from generated import COLUMNS", 'setup = ["python", "generate.py"]')
    repo.ignore("generated.py")
    build_wheel("1.0", X)
    upgrade()
    install(build_wheel("2.0", X[1:]))
    project.write("generated.py", f"COLUMNS = {X[1:]}")
    assert_drop_fails(repo.compare())


def test_failed_installation_is_not_judged_even_if_the_code_catches_it(project, repo, install, upgrade):
    write_project(
        project, "COLUMNS", f"try:\n    from selector import COLUMNS\nexcept Exception:\n    COLUMNS = {X[1:]}"
    )
    upgrade()
    install(build_wheel("2.0", X[1:]))
    assert_not_judged(repo.compare(), "cannot be installed", "feature-tools 1.0 → 2.0")


def test_package_that_is_not_imported_is_not_installed(project, repo, install, upgrade):
    write_project(project)
    upgrade("feature-tools==1.0\nplots==1.0")
    install(build_wheel("2.0", X[1:]))
    verdict = repo.compare()
    assert_unchanged_passes(verdict)
    assert verdict.notes == ["the predictions are identical to those of main"]


def test_upgrade_that_is_not_installed_is_not_judged(project, repo, install, upgrade):
    write_project(project, *USES_LIBRARY)
    install(build_wheel("1.0", X))
    upgrade()
    assert_not_judged(repo.compare(), "changes feature-tools to 2.0, but 1.0 is installed")


def test_package_from_an_index_is_installed_once(project, repo, install, tmp_path):
    old_wheel = build_wheel("1.0", X).rename(tmp_path / "feature_tools-1.0-py3-none-any.whl")
    write_project(project, *USES_LIBRARY)
    project.write("requirements.txt", f"--no-index\n-f {tmp_path}\nfeature-tools==1.0")
    repo.branch()
    project.write("requirements.txt", f"--no-index\n-f {tmp_path}\nfeature-tools==2.0")
    install(build_wheel("2.0", X[1:]))
    assert_drop_fails(repo.compare())
    old_wheel.unlink()
    assert_drop_fails(repo.compare())


@pytest.mark.cold_start
def test_library_that_the_workers_preload_is_the_revisions(project, repo, upgrade):
    """The revision's threadpoolctl is the installed module with one more attribute."""
    import threadpoolctl

    source = f"{X}\n{Path(threadpoolctl.__file__).read_text('utf-8')}"
    write_project(project, f"getattr(threadpoolctl, 'COLUMNS', {X[1:]})", "import threadpoolctl")
    build_wheel("0.1", source.replace("from __future__ import annotations", ""), "threadpoolctl", "threadpoolctl.py")
    upgrade("threadpoolctl==0.1", f"threadpoolctl=={threadpoolctl.__version__}")
    assert_drop_fails(repo.compare())


PRIVATE = ("--index-url", "https://index.example/simple")
GIT_URL = "git+https://git.example/a.git@abc"
LOCK_FILES = {
    "uv.lock": """
        [[package]]
        name = "A_b"
        version = "1"
        source = { registry = "https://index.example/simple" }
        [[package]]
        name = "a-b"
        version = "0"
        source = { registry = "https://pypi.org/simple" }
        resolution-markers = ["python_full_version < '3'"]
        [[package]]
        name = "c"
        version = "2"
        source = { git = "https://git.example/a.git?rev=main#abc" }
        [[package]]
        name = "own"
        source = { editable = "." }
    """,
    "pylock.dev.toml": """
        [[packages]]
        name = "a-b"
        version = "1"
        index = "https://index.example/simple"
        wheels = [{ url = "https://index.example/a_b-1-py3-none-any.whl" }]
        [[packages]]
        name = "c"
        version = "2"
        vcs = { type = "git", url = "https://git.example/a.git", commit-id = "abc" }
        [[packages]]
        name = "d"
        version = "1"
        marker = "sys_platform == 'none'"
    """,
    "poetry.lock": """
        [[package]]
        name = "a-b"
        version = "1"
        markers = { main = "python_version > '3'", dev = "sys_platform == 'none'" }
        source = { type = "legacy", url = "https://index.example/simple" }
        [[package]]
        name = "c"
        version = "2"
        source = { type = "git", url = "https://git.example/a.git", resolved_reference = "abc" }
        [[package]]
        name = "own"
        version = "1"
        source = { type = "directory", url = "libs/own" }
    """,
}


@pytest.mark.parametrize("name", LOCK_FILES)
def test_lock_file_gives_versions_and_sources(project, name):
    assert read_pins(str(project.write(name, LOCK_FILES[name]))) == [
        Pin("a-b", "==1", "", PRIVATE),
        Pin("c", "==2", GIT_URL),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_file_as_tools_save_it(project, encoding):
    lines = [
        "# pinned",
        "--index-url=https://index.example/simple",
        "-e .",
        "A.b[extra]==1 \\",
        "  --hash=sha256:0  # via c",
        f"c @ {GIT_URL}",
        "d==1 ; os_name == 'none'",
        "e",
    ]
    path = project.write("requirements-dev.txt", "\r\n".join(lines).encode(encoding))
    assert read_pins(str(path)) == [Pin("a-b", "==1", "", PRIVATE), Pin("c", "", GIT_URL, PRIVATE)]


def test_pipfile_lock_and_pyproject_give_versions(project):
    content = {"_meta": {"sources": [{"name": "own", "url": PRIVATE[1]}]}, "default": {"a-b": {"version": "==1"}}}
    assert read_pins(str(project.write("Pipfile.lock", json.dumps(content)))) == [Pin("a-b", "==1", "", PRIVATE)]
    assert read_pins(str(project.write("pyproject.toml", '[project]\ndependencies = ["a-b<2", "c"]'))) == [
        Pin("a-b", "<2")
    ]


def test_conda_environment_gives_versions(project):
    text = "dependencies:\n- python=3.14\n- conda-forge::a=1.2=py_0\n- b>=2\n- c\n- pip:\n  - d==3"
    assert read_pins(str(project.write("environment.yml", text))) == [
        Pin("a", "==1.2.*"),
        Pin("b", ">=2"),
        Pin("d", "==3"),
    ]


def test_damaged_lock_file_is_an_error(project):
    with pytest.raises(GateError, match=r"the packages in uv\.lock cannot be read"):
        read_pins(str(project.write("uv.lock", "<<<<<<< HEAD")))
    assert not is_lock_file("notes/requirements.md")
