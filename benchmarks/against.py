"""What it costs to compare with the main branch, when a change drops a feature in the model's own code."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import chosen, gate_command, medians, print_row, table_of, timed

MODEL = """
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

def build():
    return make_pipeline(make_column_transformer(("passthrough", slice({first}, None))), {estimator})
"""
GATE = """
[dataset]
path = "data.csv"
target = "y"
[model]
estimator = "mine:build"
[validation]
folds = 5
[thresholds]
auc = ">= baseline - 0.2"
[cache]
depends_on = []
"""
# The two versions of the code cannot share a process, so the test starts another for main's.
BY_HAND = """
import os, subprocess, sys, tempfile

SCORE = '''
import os, sys, pandas, mine
from sklearn.model_selection import cross_val_score
rows = pandas.read_csv(sys.argv[1])
x, y = rows.drop(columns="y"), rows["y"]
print(cross_val_score(mine.build(), x, y, scoring="roc_auc", n_jobs=int(os.environ["N_JOBS"])).mean())
'''

def test_no_worse():
    with tempfile.TemporaryDirectory() as main:
        subprocess.run(f"git archive main mine.py | tar -x -C {main}", shell=True, check=True)
        command = [sys.executable, "-c", SCORE, os.path.abspath("data.csv")]
        runs = [subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) for folder in (main, ".")]
        old, new = (float(run.communicate()[0]) for run in runs)
    assert new >= old - 0.2
"""
WORKLOADS = {
    "Logistic, 2,000 rows": (2_000, "LogisticRegression()"),
    "Logistic, 500,000 rows": (500_000, "LogisticRegression()"),
    "Forest, 5,000 rows": (5_000, "RandomForestClassifier(random_state=0)"),
}


def make_change(folder, rows, estimator):
    table_of(rows, 20).to_csv(folder / "data.csv", index=False)
    (folder / "g.modelval.toml").write_text(GATE)
    (folder / "by_hand.py").write_text(BY_HAND)
    (folder / "mine.py").write_text(MODEL.format(first=0, estimator=estimator))
    commit_all(folder)


def commit_all(directory):
    """Make `directory` a repository, with its files on `main`."""
    for command in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message=Start"]):
        author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        subprocess.run(["git", *author, *command], cwd=directory, check=True, capture_output=True)


def time_overlay(directory):
    """Return a cold comparison's seconds without and with a cached overlay of the previous scikit-learn."""
    import sklearn

    major, minor = map(int, sklearn.__version__.split(".")[:2])
    requirements = directory / "requirements.txt"
    requirements.write_text(f"scikit-learn=={major}.{minor - 1}.0\n")
    make_change(directory, *WORKLOADS["Logistic, 2,000 rows"])

    def time_gate(text):
        requirements.write_text(text)
        return timed(
            gate_command("--modelval-against=main", "--cache-clear"), directory, XDG_CACHE_HOME=str(directory.parent)
        )

    old, new = requirements.read_text(), f"scikit-learn=={sklearn.__version__}\n"
    time_gate(new)  # installs it
    return medians(lambda: time_gate(old), lambda: time_gate(new), repeats=5)


def times_of(folder, estimator):
    def gate(*options):
        return timed(gate_command("--modelval-against=main", *options), folder)

    def next_push():
        with (folder / "mine.py").open("a") as code:
            code.write("# edited\n")
        return gate()

    (folder / "mine.py").write_text(MODEL.format(first=1, estimator=estimator))
    by_hand = (
        lambda jobs=jobs: timed(["-m", "pytest", "-q", "by_hand.py"], folder, N_JOBS=jobs) for jobs in ("1", "-1")
    )
    return medians(lambda: gate("--cache-clear"), next_push, *by_hand, repeats=3)


def main(names):
    print_row("Workload", "Cold", "With main's fits cached", "By hand", "Faster by", heading=True)
    for name, (rows, estimator) in WORKLOADS.items():
        if chosen(names, name):
            with tempfile.TemporaryDirectory() as folder:
                make_change(Path(folder), rows, estimator)
                cold, warm, *by_hand = times_of(Path(folder), estimator)
            best = min(by_hand)
            print_row(
                name,
                *(f"{seconds:.2f} s" for seconds in (cold, warm, best)),
                f"{best / cold:.1f}× and {best / warm:.1f}×",
            )
    if chosen(names, "overlay"):
        with tempfile.TemporaryDirectory() as parent:
            (directory := Path(parent, "repository")).mkdir()
            plain, overlaid = time_overlay(directory)
        print(f"\nA cached overlay of scikit-learn adds {overlaid - plain:.2f} s to {plain:.2f} s.")
