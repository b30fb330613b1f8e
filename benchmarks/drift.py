"""Every check of columns on two Parquet files, against plain NumPy and against Evidently's drift preset.

Evidently needs an environment of its own. Name that one's interpreter in EVIDENTLY_PYTHON, or it is left out.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import chosen, gate_command, medians, print_row, timed

GATE = """
[dataset]
path = "old.parquet"
test = "new.parquet"
[thresholds]
gaps = "missing[*] <= train + 0.02"
values = "unseen[*] <= 0.01"
columns = "psi[*] <= 0.1"
"""
BY_HAND = """
import numpy as np, pandas as pd

def shares(column, edges):
    if edges.dtype == object:
        return column.value_counts(dropna=False, normalize=True).reindex(edges, fill_value=0).to_numpy()
    values = column.to_numpy()
    return np.bincount(np.where(np.isnan(values), 10, np.searchsorted(edges, values)), minlength=11) / len(values)

def test():
    old, new = pd.read_parquet("old.parquet"), pd.read_parquet("new.parquet")
    for name in old:
        before, after = old[name], new[name]
        assert after.isna().mean() <= before.isna().mean() + 0.02
        if before.dtype.kind == "f":
            edges = np.nanquantile(before, np.arange(1, 10) / 10)
            assert ((after < before.min()) | (after > before.max())).mean() <= 0.01
        else:
            edges = np.array(before.unique(), object)
            assert (~after.isin(edges)).mean() <= 0.01
        t, s = (np.maximum(shares(column, edges), 1e-4) for column in (before, after))
        assert ((s - t) * np.log(s / t)).sum() <= 0.1
"""
EVIDENTLY = """
import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset
Report([DataDriftPreset()]).run(pd.read_parquet("new.parquet"), pd.read_parquet("old.parquet"))
"""
# The rows of each file, and its columns of numbers and of categories.
WORKLOADS = {
    "1,000,000 × 50 numbers": (1_000_000, 50, 0),
    "1,000,000 × 40 numbers and 10 categories": (1_000_000, 40, 10),
    "5,000 × 15 numbers and 5 categories": (5_000, 15, 5),
}


def table(rows, numbers, categories, seed):
    rng = np.random.default_rng(seed)
    columns = {f"x{index}": rng.normal(size=rows) for index in range(numbers)}
    columns["x0"][rng.random(rows) < 0.05] = np.nan
    words = np.array([f"kind {index}" for index in range(12)], object)
    return pd.DataFrame(columns | {f"c{index}": rng.choice(words, rows) for index in range(categories)})


def evidently(folder):
    started = time.perf_counter()
    subprocess.run([os.environ["EVIDENTLY_PYTHON"], "-c", EVIDENTLY], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def race(folder):
    contenders = [
        lambda: timed(gate_command("--cache-clear"), folder),
        lambda: timed(["-m", "pytest", "-q", "by_hand.py"], folder),
    ]
    return medians(*contenders, *([lambda: evidently(folder)] if "EVIDENTLY_PYTHON" in os.environ else []))


def main(names):
    print_row("Each of two files", "Gate", "By hand", "Evidently", "Faster by", heading=True)
    for name, shape in WORKLOADS.items():
        if not chosen(names, name):
            continue
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            for seed, file in enumerate(("old.parquet", "new.parquet")):
                table(*shape, seed).to_parquet(folder / file)
            (folder / "gate.modelval.toml").write_text(GATE)
            (folder / "by_hand.py").write_text(BY_HAND)
            gate, *others = race(folder)
        times = [f"{seconds:.2f} s" for seconds in (gate, *others)]
        print_row(name, *[*times, ""][:3], " and ".join(f"{seconds / gate:.1f}×" for seconds in others))
