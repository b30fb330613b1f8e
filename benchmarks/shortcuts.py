"""What each shortcut that stands in for scikit-learn's own code is worth, timed within one process."""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import pytest_modelval
from benchmarks.harness import medians, print_row, table_of
from benchmarks.speed import DATA, LOGISTIC, thresholds
from pytest_modelval import shortcuts


def mixed(rows=100_000):
    rng = np.random.default_rng(0)
    words = {f"kind{index}": rng.choice(list("abcdefgh"), rows) for index in range(5)}
    return table_of(rows, 5).assign(**words)


LEAVE_ONE_OUT = LOGISTIC + '[validation]\nscheme = "loocv"\n'
AUTO = '[model]\nestimator = "sklearn.linear_model.LogisticRegression"\npreprocess = "auto"\n'
CASES = [
    (shortcuts.DirectScaler, "LOOCV, 500 rows", partial(table_of, 500, 20), LEAVE_ONE_OUT),
    (shortcuts.DirectLinear, "LOOCV, 500 rows", partial(table_of, 500, 20), LEAVE_ONE_OUT),
    (shortcuts.DirectAuto, "10-fold, 100,000 mixed rows", mixed, AUTO),
]


def seconds_with(chosen, gate):
    with mock.patch.object(shortcuts, "SHORTCUTS", chosen), threadpool_limits(1):
        started = time.perf_counter()
        assert pytest_modelval.run(gate, jobs=0)
        return time.perf_counter() - started


def main(names):
    print_row("Shortcut", "Gate", "With", "Without", "Slower by", heading=True)
    for kind, title, make_rows, tables in CASES:
        others = [shortcut for shortcut in shortcuts.SHORTCUTS if not isinstance(shortcut, kind)]
        with tempfile.TemporaryDirectory() as name:
            make_rows().to_csv(Path(name, "data.csv"), index=False)
            gate = Path(name, "g.modelval.toml")
            gate.write_text(DATA + tables + thresholds("accuracy", "auc"))
            contenders = (partial(seconds_with, chosen, gate) for chosen in (shortcuts.SHORTCUTS, others))
            quick, plain = medians(*contenders, repeats=3)
        print_row(f"`{kind.__name__}`", title, f"{quick:.2f} s", f"{plain:.2f} s", f"{plain / quick:.2f}×")
