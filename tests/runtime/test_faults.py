"""Crashes, hangs, interruptions, full disks and clusters."""

import errno
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from samples import ACCURACY, DATA, GIVEN, IRIS, TREE, answered, validation

from pytest_modelval.records.files import write_atomically
from pytest_modelval.spec.problems import GateError

pytestmark = pytest.mark.cold_start
FAULTY = """
import ctypes, os, signal, sys, time
from sklearn.tree import DecisionTreeClassifier

class Faulty(DecisionTreeClassifier):
    def __init__(self, fault="", random_state=None):
        super().__init__(random_state=random_state)
        self.fault = fault

    def fit(self, x, y):
        with open(os.path.join(os.path.dirname(__file__), "started"), "a") as log:
            print(os.getpid(), file=log)
        exec(self.fault)
        return super().fit(x, y)
"""
SCRATCH = "scratch"


def faulty(code):
    return f'[model]\nestimator = "own:Faulty"\nparams.fault = "{code}"'


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


@pytest.fixture
def own(project, monkeypatch):
    project.write("own.py", FAULTY)
    os.mkdir(SCRATCH)
    monkeypatch.setenv("TMPDIR", str(project.path / SCRATCH))


def test_each_fault_is_an_error_for_its_own_file_alone(project, own):
    faults = {
        "a": ("ctypes.string_at(0)", "the worker died of SIGSEGV (Segmentation fault) during fold 1 of 10"),
        "c": ("sys.exit(0)", "fold 1 of 10 raised SystemExit: sys.exit(0) was called"),
        "e": ("os._exit(0)", "the worker exited with code 0 during fold 1 of 10"),
        "g": ("os.kill(os.getpid(), 9)", "the worker died of SIGKILL (Killed) during fold 1 of 10"),
        "i": ("ctypes.PyDLL(None).sleep(600)", "fold 1 of 10 ran past its timeout"),
    }
    for name, (code, _) in faults.items():
        project.gate(IRIS, faulty(code), validation(timeout=2), ACCURACY, name=name)
        project.gate(IRIS, faulty("pass"), ACCURACY, name=chr(ord(name) + 1))
    entries = project.pytest("--modelval-jobs=2").entries
    for name, (_, headline) in faults.items():
        assert entries[f"{name}::accuracy"]["message"].splitlines()[0] == headline
        assert entries[f"{chr(ord(name) + 1)}::accuracy"]["outcome"] == "passed"
    assert "own.py:12 in fit" in entries["a::accuracy"]["message"]
    assert os.listdir(SCRATCH) == []


def test_the_timeout_covers_loaders_and_metrics(project):
    project.write("own.py", "import time\ndef hang(*_): time.sleep(600)")
    project.write("data.csv", answered(10, 1))
    metric = '[thresholds]\nmine = 1\n[metrics.mine]\nfunction = "own:hang"\nbetter = "higher"\nneeds = "labels"'
    project.gate('[dataset]\nloader = "own:hang"', TREE, validation(timeout=0.5), ACCURACY, name="loader")
    project.gate(DATA, GIVEN, validation(timeout=0.5), metric, name="pooled")
    project.gate(IRIS, TREE, validation(timeout=0.5), metric, name="rounds")
    assert [entry["message"].splitlines()[0] for entry in project.pytest().entries.values()] == [
        "the loader own:hang ran past its timeout",
        "the metric mine ran past its timeout",
        "the metric mine ran past its timeout",
    ]


def test_inside_pytest_an_overrun_is_still_an_error(project, own):
    assert project.error(IRIS, faulty("time.sleep(0.1)"), validation(timeout=0.01), ACCURACY).startswith(
        "fold 1 of 10 ran past its timeout"
    )


@contextmanager
def hanging_pytest(project, *arguments, fits=1):
    """A run whose fits have begun and will not end by themselves."""
    project.gate(IRIS, faulty("ctypes.PyDLL(None).sleep(600)"), ACCURACY)
    # A background job starts with SIGINT ignored, and its children would inherit that.
    start = (
        "import signal, sys, pytest; signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(pytest.main())"
    )
    command = [sys.executable, "-c", start, "-p", "modelval", "--modelval-jobs=2", *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            wait_until(lambda: Path("started").exists() and len(Path("started").read_text().split()) >= fits)
            yield run
        finally:
            with suppress(psutil.NoSuchProcess):
                run.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_or_killed_pytest_leaves_nothing_behind(project, own, signal_number):
    with hanging_pytest(project) as run:
        children = run.children(recursive=True)
        run.send_signal(signal_number)
        run.wait(60)
    assert len(children) >= 2
    wait_until(lambda: are_gone(children) and not os.listdir(SCRATCH))


def test_fits_end_when_the_fork_server_is_killed(project, own):
    with hanging_pytest(project, fits=2) as run:  # or a new server would be started for the second
        server, *workers = run.children(recursive=True)
        server.kill()
        output = run.communicate(timeout=60)[0]
    assert "the process that starts the workers died during fold" in output
    wait_until(lambda: are_gone(workers))


def test_exitfirst_abandons_the_files_that_were_started_early(project, own):
    project.gate(IRIS, faulty("time.sleep(1)"), validation(scheme="holdout"), "[thresholds]\nerrors = '> 99'", name="a")
    project.gate(IRIS, faulty("time.sleep(600)"), ACCURACY, name="b")
    assert project.pytest("-x", "--modelval-jobs=2").outcomes == {"a::errors": "failed"}
    assert not any(psutil.pid_exists(int(pid)) for pid in Path("started").read_text().split())
    assert os.listdir(SCRATCH) == []


def test_workers_that_are_spawned_give_the_same_result(project, monkeypatch):
    expected = project.value(IRIS, TREE, ACCURACY)
    monkeypatch.setattr("pytest_modelval.runtime.fork_server.START_METHOD", "spawn")
    assert project.value(IRIS, TREE, ACCURACY, jobs=4) == expected


def test_more_workers_are_spawned_once_work_has_waited(project, own, monkeypatch):
    monkeypatch.setattr("pytest_modelval.runtime.fork_server.START_METHOD", "spawn")
    waits_for_another = "print(os.getpid(), file=open('pids', 'a'))\nwhile len(set(open('pids'))) < 2: time.sleep(0.05)"
    project.write("waiting.py", f"import os, time\ndef wait():\n{textwrap.indent(waits_for_another, ' ')}")
    assert project.one(
        IRIS, faulty("import waiting; waiting.wait()"), validation(timeout=60), "[thresholds]\naccuracy = 0.1", jobs=2
    )


def test_a_model_with_its_own_pool_finishes_and_what_it_prints_is_captured(project, own):
    project.gate(
        IRIS,
        faulty("import joblib; print(joblib.Parallel(2)([joblib.delayed(abs)(-42)]))"),
        "[thresholds]\naccuracy = 0.999",
    )
    assert "Captured stdout call -----------------------------\n[42]" in project.pytest().text


@pytest.mark.parametrize(
    "tables",
    [
        ["search.space.max_depth = [1, 2]", validation(folds=10, repeats=100_000)],
        ["search.space.max_depth = [1, 2]", "search.validation = { folds = 10, repeats = 100_000 }"],
    ],
)
def test_too_many_fits_are_refused_before_the_data_is_read(project, tables):
    project.write("own.py", "def load(): raise AssertionError")
    reason = project.error('[dataset]\nloader = "own:load"', TREE, *tables, ACCURACY)
    assert re.match(r"this file would need [\d,]+ fits or more; the limit is 2,000,000\n", reason)


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "kept.json").write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(GateError, match=r"cannot write .*kept.json: No space left on device"):
        write_atomically(str(tmp_path / "kept.json"), b"new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.json": "old"}


def test_no_room_for_scratch_files_is_a_clear_error(project):
    project.gate('[dataset]\nbuiltin = "digits"', TREE, ACCURACY)
    limited = "import resource, sys, pytest; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2); sys.exit(pytest.main(['-p', 'modelval']))"
    result = project.pytester.run(sys.executable, "-B", "-c", limited)
    assert result.ret == 1
    assert "point TMPDIR at another folder" in result.stdout.str()


def test_places_that_cannot_be_written(project, own):
    project.write("file", "in the way")
    project.gate(IRIS, faulty("pass"), ACCURACY)
    refused = project.pytest("--modelval-html=file/report.html")
    assert (refused.ret, Path("started").exists()) == (pytest.ExitCode.USAGE_ERROR, False)
    assert "cannot write file/report.html" in refused.text
    project.write("data.csv", answered(10, 1))
    project.gate(DATA, GIVEN, '[thresholds]\naccuracy = ">= baseline"')
    result = project.pytest("--modelval-update", "--modelval-baseline-dir=file", "-o", "cache_dir=file/cache")
    assert result.entries["g::accuracy"]["message"].startswith("cannot read file/g.modelval.baseline.json")
    assert "results were not cached" in result.text


@pytest.fixture
def cluster(request):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=getattr(request, "param", 2),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        silence_logs=50,
    ) as started:
        yield started


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_fits_on_dask_end_when_pytest_is_killed(project, own, cluster):
    with hanging_pytest(project, f"--modelval-dask={cluster.scheduler_address}") as run:
        fits = psutil.Process(cluster.workers[0].pid).children(recursive=True)
        run.kill()
    assert len(fits) >= 2
    wait_until(lambda: are_gone(fits))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cluster", [0], indirect=True)
def test_a_dask_cluster_with_no_workers_is_used_if_it_is_adaptive(project, cluster, monkeypatch):
    project.gate(IRIS, TREE, ACCURACY)
    option = f"--modelval-dask={cluster.scheduler_address}"
    with monkeypatch.context() as impatient:
        impatient.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
        assert "has no workers free after 2 seconds" in project.pytest(option).text
    cluster.adapt(minimum=0, maximum=1, interval="200ms", wait_count=20)
    assert project.pytest(option).outcomes == {"g::accuracy": "passed"}


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_identical_results_though_a_worker_is_killed(project, own, cluster):
    project.gate(
        IRIS,
        faulty("time.sleep(0.1)"),
        validation(scheme="bootstrap", rounds=40),
        ACCURACY,
        'each = "recall[*] >= 0.5"',
        name="a",
    )
    project.gate(IRIS, TREE, "search.space.max_depth = [1, 3]", ACCURACY, name="b")
    project.gate(IRIS, faulty("ctypes.string_at(0)"), ACCURACY, name="c")
    local = project.pytest("--modelval-no-cache")
    os.unlink("started")
    victim = psutil.Process(cluster.workers[0].pid)

    def kill_mid_run():
        wait_until(lambda: Path("started").exists() and len(Path("started").read_text().split()) > 8)
        victim.kill()

    killer = threading.Thread(target=kill_mid_run)
    killer.start()
    remote = project.pytest("--modelval-no-cache", f"--modelval-dask={cluster.scheduler_address}")
    killer.join()
    assert are_gone([victim])
    assert remote.report == local.report
    assert list(remote.outcomes.values()) == ["passed", "passed", "passed", "error"]


def test_an_unreachable_scheduler_is_a_clear_error(project):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        project.gate(IRIS, TREE, ACCURACY)
        entry = project.pytest(f"--modelval-dask={address}").entries["g::accuracy"]
    assert entry["message"].startswith(f"cannot reach a Dask scheduler at {address}")
