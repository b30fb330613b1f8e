"""Times whole pytest processes: a gate against the test that one would write by hand."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

REPEATS = 5
SECONDS_FOR_REPEATS = 10


@dataclass
class Workload:
    name: str
    write_data: Callable[[Path], None]
    gates: dict[str, str]
    by_hand: str  # a test module; it has N_JOBS, and calls `record(name, value)` for each of the gate's tests
    target: float | None = None
    tolerance: float = 1e-7


_PRELUDE = """\
import json, os
N_JOBS = int(os.environ["N_JOBS"])
def record(name, value):
    with open("answers.jsonl", "a") as file:
        print(json.dumps([name, float(value)]), file=file)
"""


def table_of(rows, features, classes=2, seed=0):
    """Noisy linear data; with no classes, a regression."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)).round(5)
    scores = x @ rng.normal(size=(features, classes or 1)) / features**0.5 + rng.normal(0, 0.4, (rows, classes or 1))
    frame = pd.DataFrame(x, columns=[f"x{index}" for index in range(features)])
    return pd.concat([frame, pd.Series(scores.argmax(axis=1) if classes else scores[:, 0].round(5), name="y")], axis=1)


def writes(make_frame):
    return lambda folder: make_frame().to_csv(folder / "data.csv", index=False)


def timed(command, folder, **environment):
    """Seconds for one whole process, with no other pytest plugin loaded."""
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | environment
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *command], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 5):
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - started


def medians(*contenders, repeats=REPEATS):
    """Takes turns, so that a noisy spell falls on all alike. A slow contender is not repeated."""
    times = [[] for _ in contenders]
    for _ in range(repeats):
        for own, contender in zip(times, contenders, strict=True):
            if sum(own) < SECONDS_FOR_REPEATS:
                own.append(contender())
    return [statistics.median(own) for own in times]


def gate_command(*arguments):
    return ["-m", "pytest", "-q", "-p", "modelval", *arguments]


@contextlib.contextmanager
def laid_out(workload):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workload.write_data(folder)
        for stem, text in workload.gates.items():
            (folder / f"{stem}.modelval.toml").write_text(textwrap.dedent(text))
        (folder / "by_hand.py").write_text(_PRELUDE + textwrap.dedent(workload.by_hand))
        yield folder


def race(workload):
    with laid_out(workload) as folder:
        times = medians(
            lambda: timed(gate_command("--cache-clear", "--modelval-json=report.json"), folder),
            lambda: timed(["-m", "pytest", "-q", "by_hand.py"], folder, N_JOBS="1"),
            lambda: timed(["-m", "pytest", "-q", "by_hand.py"], folder, N_JOBS="-1"),
        )
        _check_answers(workload, folder)
    return times


def _check_answers(workload, folder):
    expected = dict(map(json.loads, (folder / "answers.jsonl").read_text().splitlines()))
    entries = json.loads((folder / "report.json").read_text())["assertions"]
    found = {
        entry["id"].replace(".modelval.toml", "").removeprefix("gate::"): (entry["interval"] or [entry["value"]])[0]
        for entry in entries
    }
    assert found.keys() == expected.keys(), (found, expected)
    for name, value in found.items():
        assert abs(value - expected[name]) <= workload.tolerance, (workload.name, name, value, expected[name])


def chosen(names, name):
    return not names or any(part.lower() in name.lower() for part in names)


def print_row(*cells, heading=False):
    print(
        "| " + " | ".join(map(str, cells)) + " |" + ("\n|---" + "|--:" * (len(cells) - 1) + "|") * heading, flush=True
    )


def print_races(workloads, names):
    print_row("Workload", "Gate", "By hand, 1 job", "By hand, all cores", "Faster by", "Target", heading=True)
    for workload in workloads:
        if chosen(names, workload.name):
            gate, *by_hand = race(workload)
            target = f"{workload.target:g}×" if workload.target else ""
            print_row(
                workload.name,
                *(f"{seconds:.2f} s" for seconds in (gate, *by_hand)),
                f"{min(by_hand) / gate:.2f}×",
                target,
            )
