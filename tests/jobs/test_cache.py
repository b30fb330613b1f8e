"""The cache must never serve a result that a fresh run would not give."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ACCURACY, DATA, GIVEN, IRIS, TREE, answered

from pytest_modelval.jobs.cache import Cache
from pytest_modelval.jobs.keys import CodeInputs
from pytest_modelval.records.job import Needs
from pytest_modelval.records.summary import Summary

ENTRIES = Path(".pytest_cache/d/modelval")
SCORING = "import helper\ndef mine(y_true, y_pred): return helper.VALUE + float(open('factor.txt').read())"
OWN_METRIC = '[thresholds]\nmine = 0.5\n[metrics.mine]\nfunction = "scoring:mine"\nbetter = "higher"\nneeds = "labels"'


def first(project, *arguments):
    """The first threshold's value, and whether it came from the cache."""
    entry = next(iter(project.pytest(*arguments).entries.values()))
    return entry["value"], entry["cached"]


def edit_unnoticeably(path, old, new):
    """The same size and the same timestamps."""
    before = os.stat(path)
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(path).st_size == before.st_size


@pytest.fixture
def warm(project):
    project.write("data.csv", answered(100, wrong=20, side=[0, 1] * 50))
    project.gate(DATA, GIVEN, ACCURACY)
    assert first(project) == (0.8, False)


def test_a_new_bound_costs_no_fit_but_a_new_need_does(project, warm):
    project.gate(DATA, GIVEN, '[thresholds]\nrenamed = "accuracy > 0.79 ± std with 90% confidence"')
    result = project.pytest()
    assert (result.entries["g::renamed"]["cached"], result.outcomes) == (True, {"g::renamed": "failed"})
    assert first(project, "--modelval-no-cache") == first(project, "-p", "no:cacheprovider") == (0.8, False)
    project.gate(DATA, GIVEN, ACCURACY, "f1 = 0.5")
    assert first(project) == (0.8, False)
    assert first(project, "-k", "accuracy") == (0.8, True)


def test_data_settings_and_the_seed_are_in_the_key(project, warm):
    edit_unnoticeably("data.csv", "0,1,0", "0,0,0")
    assert first(project) == (0.81, False)
    assert first(project, "--modelval-seed=1") == (0.81, False)
    project.write("policy.toml", 'dataset.weights = "side"')
    project.gate('extends = "policy.toml"', DATA, GIVEN, ACCURACY)
    assert first(project) == (0.8, False)


def test_a_library_upgrade_is_a_miss(project, warm, monkeypatch):
    project.write("site/boosting-1.0.dist-info/RECORD", "boosting.py,sha256=old")
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"), prepend=os.pathsep)
    assert [first(project)[1] for _ in range(2)] == [False, True]
    edit_unnoticeably("site/boosting-1.0.dist-info/RECORD", "old", "new")
    assert not first(project)[1]


def test_a_damaged_entry_is_a_miss(project, warm):
    (entry,) = ENTRIES.iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:100], whole.replace(b"\xcb\x3f\xe9", b"\xcb\x3f\xee")):  # 0.8 becomes 0.96
        entry.write_bytes(damaged)
        assert first(project) == (0.8, False)


def test_own_code_is_cached_only_with_depends_on_and_its_imports_join_the_key(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for name, content in (
        ("data.csv", answered(10, 2)),
        ("scoring.py", SCORING),
        ("helper.py", "VALUE = 1"),
        ("factor.txt", "10"),
    ):
        project.write(name, content)
    subprocess.run([sys.executable, "-c", "import helper"], check=True)  # leaves bytecode that will go stale
    project.gate(DATA, GIVEN, OWN_METRIC)
    assert [first(project) for _ in range(2)] == [(11, False), (11, False)]
    project.gate(DATA, GIVEN, OWN_METRIC, '[cache]\ndepends_on = ["*.txt"]')
    assert [first(project) for _ in range(2)] == [(11, False), (11, True)]
    edit_unnoticeably("helper.py", "1", "2")
    assert first(project) == (12, False)
    edit_unnoticeably("factor.txt", "10", "20")
    assert first(project) == (22, False)
    assert "no file matches *.text" in project.error(DATA, GIVEN, OWN_METRIC, '[cache]\ndepends_on = ["*.text"]')


@pytest.mark.parametrize(
    "reading",
    [
        "os.environ.get('FACTOR', '0.6')",
        "AT_IMPORT",
        "os.getenvb(b'FACTOR', b'0.6')",
        "dict(os.environ).get('FACTOR', '0.6')",
        "subprocess.check_output('echo ${FACTOR:-0.6}', shell=True)",
    ],
)
def test_variables_that_own_code_reads_join_the_key(project, monkeypatch, reading):
    project.write("data.csv", answered(10, 1))
    at_import = "os.getenv('FACTOR', '0.6')" if reading == "AT_IMPORT" else "None"
    project.write(
        "scoring.py", f"import os, subprocess\nAT_IMPORT = {at_import}\ndef mine(*_): return float({reading})"
    )
    project.gate(DATA, GIVEN, OWN_METRIC, "[cache]\ndepends_on = []")
    assert [first(project), first(project)] == [(0.6, False), (0.6, True)]
    monkeypatch.setenv("UNRELATED", "1")
    assert first(project)[1] == ("dict" not in reading and "echo" not in reading)
    monkeypatch.setenv("FACTOR", "0.1234567")
    assert first(project) == (0.1234567, False)
    assert not any(b"0.1234567" in entry.read_bytes() for entry in ENTRIES.iterdir())


def test_a_loader_runs_each_time_and_its_output_joins_the_key(project, monkeypatch):
    project.write(
        "source.py",
        "import os, pandas\ndef load(): return pandas.DataFrame({'y': [0, 1], 'p': [0, int(os.environ['SAID'])]})",
    )
    project.gate('[dataset]\nloader = "source:load"\ntarget = "y"', GIVEN, ACCURACY, "[cache]\ndepends_on = []")
    seen = []
    for said in "110":
        monkeypatch.setenv("SAID", said)
        seen.append(first(project))
    assert seen == [(1, False), (1, True), (0.5, False)]


@pytest.mark.parametrize("timing", ["fit_time", "score_time"])
def test_timings_are_never_served_from_the_cache(project, timing):
    project.gate(IRIS, TREE, ACCURACY)
    assert [first(project)[1] for _ in range(2)] == [False, True]
    project.gate(IRIS, TREE, f"[thresholds]\n{timing} = 60")
    (seconds, cached), (again, cached_again) = first(project), first(project)
    assert 0 < seconds != again > 0
    assert not cached
    assert not cached_again


def test_data_that_changes_during_the_run_is_not_cached(project):
    project.write("data.csv", answered(10, 2))
    project.write(
        "scoring.py", "def mine(y_true, y_pred):\n    open('data.csv', 'a').write('0,0\\n')\n    return len(y_true)"
    )
    project.gate(DATA, GIVEN, OWN_METRIC, "[cache]\ndepends_on = []")
    assert first(project) == (10, False)
    assert not list(ENTRIES.iterdir())


def test_the_least_recently_used_entries_go_first(tmp_path):
    store, needs = Cache(lambda: str(tmp_path), most_bytes=10**6), Needs({})
    for age, key in enumerate("abc"):
        store.keep_summary(key, needs, Summary(), CodeInputs())
        os.utime(tmp_path / key, (age, age))
    assert store.summary("a", needs) == Summary()
    store.most_bytes = 3 * (tmp_path / "a").stat().st_size
    store.keep_summary("d", needs, Summary(), CodeInputs())
    assert sorted(os.listdir(tmp_path)) == ["a", "c", "d"]
