"""Four workers that are spawned, as on macOS and Windows, and so each import the libraries afresh."""

from dataclasses import replace

from benchmarks.fewer import SCALER, workload
from benchmarks.harness import print_races, table_of

CONFTEST = """
def pytest_configure(config):
    if config.pluginmanager.has_plugin("modelval"):
        from pytest_modelval.runtime import fork_server

        fork_server.START_METHOD = "spawn"
        config.option.modelval_jobs = 4
"""
SCORE = "cross_val_score(model, x, y, cv=folds(10), n_jobs=N_JOBS).mean()"


def spawned(name, rows, steps):
    plain = workload(name, lambda: table_of(rows, 12), steps, "", SCORE, 1)

    def write(folder):
        plain.write_data(folder)
        (folder / "conftest.py").write_text(CONFTEST)

    return replace(plain, write_data=write)


def main(names):
    forest = [("sklearn.ensemble.RandomForestClassifier", {"random_state": 0})]
    logistic = spawned("10-fold logistic, 500 rows", 500, [SCALER, ("sklearn.linear_model.LogisticRegression", {})])
    print_races([logistic, *(spawned(f"10-fold forest, {rows:,} rows", rows, forest) for rows in (300, 5000))], names)
