import importlib.util
import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from preloading import preloaded_server
from samples import labelled

import pytest_modelval
from pytest_modelval.engine.prepare import prepare
from pytest_modelval.jobs.resolve import Variation, make_job
from pytest_modelval.judging.needs import needs_of
from pytest_modelval.runtime import fork_server
from pytest_modelval.spec.gate import read_specs

pytest.register_assert_rewrite("revision_samples")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


PRELOADING_DIRECTORY = Path(__file__).parent / "preloading"
# These cap scikit-learn, NumPy or python-dateutil, so only the `test-floors` extra installs them.
CAPPING_MODULES = {"dvc", "imblearn", "pyod"}
WITHOUT_BUILD = {"catboost": "CatBoost", "onnxruntime": "ONNX Runtime"} if sys.version_info >= (3, 15) else {}
# The tests that depend most on the behaviour of a library that has a floor.
FLOORS_PATHS = (
    "tests/data/",
    "tests/sources/",
    "tests/spec/",
    "tests/schemes/",
    "tests/plugin/",
    "tests/records/",
    "tests/git_comparison/test_packages.py",
    "tests/git_comparison/test_row_matching.py",
    "tests/git_comparison/test_variables.py",
    "tests/report/test_reports.py",
    "tests/engine/test_search.py",
    "tests/measures/test_formulas.py",
    "tests/measures/test_task_formulas.py",
    "tests/runtime/test_faults.py::test_dask_gives",
    "tests/session/test_live_gate.py",
    "tests/shortcuts/test_every_shortcut.py::test_all_together",
)


def pytest_addoption(parser):
    parser.addoption("--floors", action="store_true", help="select the tests for the oldest supported libraries")
    parser.addoption("--error-on-skip", action="store_true", help="fail a test that would be skipped")


def pytest_configure():
    os.environ.pop("PYTEST_ADDOPTS", None)  # the pytest subprocesses that tests start do not have the options above


def pytest_collection_modifyitems(config, items):
    """Apply `--floors` and the `needs` mark. Any other missing library fails its tests."""
    selected, deselected = [], []
    for item in items:
        needed = {mark.args[0] for mark in item.iter_markers("needs")}
        missing = {module for module in needed if not importlib.util.find_spec(module)}
        if config.getoption("--floors"):
            is_listed = needed & CAPPING_MODULES or item.nodeid.startswith(FLOORS_PATHS)
            is_selected = is_listed and "skorch" not in missing and not item.get_closest_marker("above_floors")
        else:
            is_selected = not missing & CAPPING_MODULES
        (selected if is_selected else deselected).append(item)
        for module in missing & WITHOUT_BUILD.keys():
            item.add_marker(pytest.mark.skip(f"{WITHOUT_BUILD[module]} has no build for this Python"))
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--error-on-skip"):
        report.outcome, report.longrepr = "failed", f"--error-on-skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def preloaded_address():
    """Return the socket of a process that has imported the workers' libraries."""
    with tempfile.TemporaryDirectory() as directory, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.path.join(directory, "socket"))
        listener.listen()
        command = [sys.executable, preloaded_server.__file__, str(listener.fileno())]
        environment = fork_server.worker_environment()
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=environment):
            yield listener.getsockname()


class Project:
    """A folder of gate files and data, which is also the working directory."""

    def __init__(self, pytester, plugins):
        self.pytester, self.path = pytester, pytester.path
        self._plugin_options = [word for name in plugins for word in ("-p", name)]

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if hasattr(content, "to_csv"):
            content = content.to_csv(index=False)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def gate(self, *parts, name="g"):
        return self.write(f"{name}.modelval.toml", "\n".join(textwrap.dedent(part).strip() for part in parts) + "\n")

    def run(self, *parts, jobs=0, **options):
        return pytest_modelval.run(self.gate(*parts), jobs=jobs, **options)

    def prepare(self, *parts):
        """The study and the experiments that a worker builds for a gate."""
        spec = read_specs(self.gate(*parts))[0]
        return prepare(make_job(spec, Variation()), needs_of(spec.checks, curves=False), is_cacheable=True)

    def one(self, *parts, **options):
        (verdict,) = self.run(*parts, **options)
        return verdict

    def value(self, *parts, **options):
        verdict = self.one(*parts, **options)
        assert verdict.outcome in ("passed", "failed"), verdict.message
        return verdict.value

    def error(self, *parts, **options):
        verdict = self.one(*parts, **options)
        assert verdict.outcome == "error", verdict.message
        assert "pytest_modelval/" not in verdict.message
        return verdict.reason

    def refusal(self, *parts):
        with pytest.raises(pytest_modelval.GateError) as raised:
            self.run(*parts)
        return str(raised.value)

    def pytest(self, *arguments):
        """Real pytest, in a process of its own. The JSON report's entries are in `.entries`, by id."""
        report = Path(self.path, "report.json")
        report.unlink(missing_ok=True)
        result = self.pytester.runpytest_subprocess(
            *self._plugin_options, f"--modelval-json={report}", *arguments, timeout=180
        )
        result.report = json.loads(report.read_text("utf-8")) if report.exists() else {"assertions": []}
        result.entries = {entry["id"].replace(".modelval.toml", ""): entry for entry in result.report["assertions"]}
        result.outcomes = {name: entry["outcome"] for name, entry in result.entries.items()}
        result.text = result.stdout.str() + result.stderr.str()
        return result


@pytest.fixture
def project(request, pytester, monkeypatch):
    plugins = ["modelval"]
    if sys.platform == "linux" and not request.node.get_closest_marker("cold_start"):
        monkeypatch.setenv(preloaded_server.ADDRESS_VARIABLE, request.getfixturevalue("preloaded_address"))
        monkeypatch.setenv("PYTHONPATH", str(PRELOADING_DIRECTORY), prepend=os.pathsep)
        monkeypatch.setattr(fork_server, "_BOOT", preloaded_server.CLIENT)
        plugins.append("preloaded_server")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("CI", "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    # pytester would forget the modules that each test imports, and NumPy cannot be imported twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)
    yield Project(pytester, plugins)
    pytester._finalize()


@pytest.fixture
def frame(project):
    project.write("data.csv", rows := labelled())
    return rows


@pytest.fixture
def mixed(project):
    rows, rng = labelled(), np.random.default_rng(0)
    rows["x1"] = rows["x1"].mask(rng.random(120) < 0.1)
    rows["kind"] = np.where(np.arange(120) == 5, "rare", rng.choice(["a", "b", "c"], 120))
    rows["note"] = [
        f"{rng.choice(['good', label])} case number {index} of the day" for index, label in enumerate(rows["y"])
    ]
    project.write("data.csv", rows)
    return rows
