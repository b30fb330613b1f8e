"""Loading and checking a clean CSV, against a bare `pandas.read_csv`. Each runs in a fresh process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import chosen, medians, print_row, table_of
from benchmarks.speed import DATA, LOGISTIC, thresholds

MEASURE = """
import json, time
import pandas
from pytest_modelval.data.loading import read_dataset
from pytest_modelval.data.raw_rows import read_raw_rows
from pytest_modelval.jobs.resolve import Variation, make_job
from pytest_modelval.spec.gate import read_specs
from pytest_modelval.tasks import TASKS
job = make_job(read_specs("g.modelval.toml")[0], Variation())
started = time.perf_counter()
{}
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.perf_counter() - started, peak / 1024]))
"""
SIDES = (
    'pandas.read_csv("data.csv")',
    'read_dataset(job, read_raw_rows(job, True, [], False), TASKS["classification"], [])',
)


def with_text(frame):
    rng = np.random.default_rng(0)
    kinds = {name: rng.choice(["north", "south", "far east, inland", "west"], len(frame)) for name in ("a", "b")}
    return frame.assign(**kinds, y=np.where(frame["y"], "yes", "no"))


def main(names):
    print_row("File", "Size", "`read_csv`", "Loaded and checked", "Ratio", "Peak memory of each", heading=True)
    for title, copies, dress in (
        ("1 million rows, 10 numbers", 1, lambda frame: frame),
        ("1 million rows, with quoted text", 1, with_text),
        ("10 million rows, 10 numbers", 10, lambda frame: frame),
    ):
        if chosen(names, title):
            with tempfile.TemporaryDirectory() as name:
                print_row(title, *measure(Path(name), dress(table_of(1_000_000, 10)), copies))


def measure(folder, frame, copies):
    header, _, body = frame.to_csv(index=False).partition("\n")
    with open(folder / "data.csv", "w") as file:
        file.writelines([header + "\n", *[body] * copies])
    (folder / "g.modelval.toml").write_text(DATA + LOGISTIC + thresholds("accuracy"))
    peaks = {}

    def side(statement):
        seconds, peaks[statement] = json.loads(
            subprocess.check_output([sys.executable, "-c", MEASURE.format(statement)], cwd=folder)
        )
        return seconds

    bare, ours = medians(lambda: side(SIDES[0]), lambda: side(SIDES[1]))
    memory = " and ".join(f"{peaks[statement]:,.0f} MB" for statement in SIDES)
    return (f"{len(body) * copies / 1e6:,.0f} MB", f"{bare:.2f} s", f"{ours:.2f} s", f"{ours / bare:.2f}×", memory)
