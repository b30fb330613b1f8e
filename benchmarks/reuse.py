"""What a change to a gate costs once its predictions are stored."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import gate_command, medians, print_row, table_of, timed
from benchmarks.speed import DATA

FOREST = '[models.forest]\nestimator = "sklearn.ensemble.RandomForestClassifier"\n'
LOGISTIC = '[models.logistic]\nestimator = "sklearn.linear_model.LogisticRegression"\n'
THRESHOLDS = "[validation]\nfolds = 5\n[thresholds]\naccuracy = 0.5\n"
CHANGES = {
    "A new metric": FOREST + THRESHOLDS + "log_loss = 9",
    "A new slice, with confidence": FOREST + THRESHOLDS + 'f1 = ">= 0.5 with 95% confidence where x0 > 0"',
    "A new reference": FOREST + THRESHOLDS + 'auc = "> dummy"',
    "A second model": FOREST + LOGISTIC + THRESHOLDS,
}


def main(names):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table_of(20_000, 20).to_csv(folder / "data.csv", index=False)

        def gate(text, *options):
            (folder / "g.modelval.toml").write_text(DATA + text)
            return timed(gate_command(*options), folder)

        def cold():
            seconds = gate(FOREST + THRESHOLDS, "--cache-clear")
            shutil.copytree(folder / ".pytest_cache", folder / "kept", dirs_exist_ok=True)
            return seconds

        def after_cold(text):
            shutil.rmtree(folder / ".pytest_cache")
            shutil.copytree(folder / "kept", folder / ".pytest_cache")
            return gate(text)

        times = medians(cold, *(lambda text=text: after_cold(text) for text in CHANGES.values()), repeats=3)
    print_row("Run", "Time", "Faster than cold", heading=True)
    for title, seconds in zip(["Cold", *CHANGES], times, strict=True):
        print_row(title, f"{seconds:.2f} s", f"{times[0] / seconds:.1f}×")
