"""The largest resident size that any one process of a run reaches. It includes the mapped data. Linux only."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import chosen, gate_command, print_row, table_of

BOOTSTRAP = 'scheme = "bootstrap"\nrounds = {}'
CASES = [
    ("1,000,000 × 50, 10 bootstrap rounds", 1_000_000, 50, BOOTSTRAP.format(10), "linear_model.LogisticRegression"),
    ("1,000,000 × 50, 100 bootstrap rounds", 1_000_000, 50, BOOTSTRAP.format(100), "linear_model.LogisticRegression"),
    ("5,000 × 5, LOOCV by refits", 5_000, 5, 'scheme = "loocv"', "dummy.DummyClassifier"),
    ("50,000 × 5, LOOCV by refits", 50_000, 5, 'scheme = "loocv"', "dummy.DummyClassifier"),
]


def peak_of(process):
    with contextlib.suppress(OSError, StopIteration), open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    return 0


def watch(folder):
    run = psutil.Popen([sys.executable, *gate_command()], cwd=folder, stdout=subprocess.DEVNULL)
    worker = parent = 0
    while run.poll() is None:
        with contextlib.suppress(psutil.Error):
            worker, parent = (max([worker, *map(peak_of, run.children(recursive=True))]), max(parent, peak_of(run)))
        time.sleep(0.05)
    assert run.returncode == 0
    return worker, parent


def main(names):
    print_row("Run", "Data", "Largest worker", "pytest", "Time", heading=True)
    for title, rows, features, validation, estimator in CASES:
        if not chosen(names, title):
            continue
        with tempfile.TemporaryDirectory() as name:
            table_of(rows, features).to_parquet(Path(name, "data.parquet"))
            Path(name, "g.modelval.toml").write_text(
                f'[dataset]\npath = "data.parquet"\ntarget = "y"\n[model]\nestimator = "sklearn.{estimator}"\n'
                f"[validation]\n{validation}\n[thresholds]\naccuracy = 0.1\nlog_loss = 9\n"
            )
            started = time.perf_counter()
            worker, parent = watch(name)
        size = rows * features * 8
        ratio = f" ({worker / size:.1f}× the data)" if size > 1e8 else ""
        print_row(
            title,
            f"{size / 1e6:,.1f} MB",
            f"{worker / 1e6:,.0f} MB{ratio}",
            f"{parent / 1e6:.0f} MB",
            f"{time.perf_counter() - started:.0f} s",
        )
