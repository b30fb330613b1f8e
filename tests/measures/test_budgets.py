"""`latency` and `model_size`."""

import os
import pickle

import joblib
import pytest
from samples import ACCURACY, DATA, GIVEN, LOGISTIC, X, answered, labelled, validation
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HELD_OUT = DATA + "\nheld_out = true"
SIZE = "[thresholds]\nmodel_size = 1e9"


def test_size_is_the_artifacts_or_that_of_the_fitted_pipeline_pickled(project, frame):
    model = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0)).fit(
        frame[X], frame["y"].to_numpy(str)
    )
    joblib.dump(model, "m.joblib", compress=3)
    assert project.value(HELD_OUT, '[model]\nartifact = "m.joblib"', SIZE) == os.path.getsize("m.joblib")
    pickled = pytest.approx(len(pickle.dumps(model)), rel=0.02)
    assert project.value(DATA, '[model]\nartifact = "m.joblib"\nrefit = true', SIZE) == pickled
    project.write("serve.py", "import joblib\ndef load(): return joblib.load('m.joblib')")
    assert project.value(HELD_OUT, '[model]\nload = "serve:load"', SIZE) == pickled


def test_what_has_no_model_has_no_budget(project):
    project.write("data.csv", answered(40, 4, x=1.5))
    assert project.error(DATA, GIVEN, '[thresholds]\n"latency(0.5)" = 1') == "latency needs a model that runs here"
    assert project.error(HELD_OUT, '[model]\nfunction = "builtins:len"', SIZE).startswith(
        "model_size needs the model itself"
    )


# It tells the time itself, so that the machine's load cannot change what is measured.
CLOCKED = """
import time

calls = []
now = [0.0]

def predict(frame):
    time.perf_counter = lambda: now[0]
    calls.append(len(frame))
    assert calls[-1] == 1
    now[0] += 100 if len(calls) <= 3 else 0.5 if len(calls) % 10 == 0 else 0.01
    return [0.0]
"""


def test_latency_is_a_quantile_of_single_rows_after_a_warm_up_and_needs_no_target(project):
    project.write("data.csv", labelled()[X])
    project.write("serve.py", CLOCKED)
    thresholds = '[thresholds]\n"latency(0.5)" = 0.1\n"latency(0.99)" = 0.1'
    usual, slow = project.run(
        '[dataset]\npath = "data.csv"\nheld_out = true\n[model]\nfunction = "serve:predict"', thresholds, jobs=1
    )
    assert (usual.value, slow.value) == (pytest.approx(0.01), pytest.approx(0.5))
    assert (usual.outcome, slow.outcome) == ("passed", "failed")


def test_a_function_that_answers_quickly_with_nonsense_has_no_latency(project, frame):
    project.write("serve.py", "def predict(frame): return None")
    reason = project.error(HELD_OUT, '[model]\nfunction = "serve:predict"', '[thresholds]\n"latency(0.5)" = 1')
    assert reason.startswith("serve:predict returned None for 1 row")


def test_latency_is_never_cached(project, frame):
    project.gate(DATA, LOGISTIC, '[thresholds]\n"latency(0.5)" = 1')
    first, second = (project.pytest().entries["g::latency(0.5)"] for _ in range(2))
    assert (second["cached"], first["value"] == second["value"]) == (False, False)


WATCHFUL = """
import glob, os, time
from sklearn.dummy import DummyClassifier

class Slow(DummyClassifier):
    def fit(self, x, y):
        mark = f"fitting-{os.getpid()}"
        open(mark, "w").close()
        time.sleep(0.25)
        os.remove(mark)
        return super().fit(x, y)

def predict(frame):
    assert not glob.glob("fitting-*")
    time.sleep(0.02)
    return ["no"]
"""


@pytest.mark.parametrize(
    "options", [["--modelval-jobs=3"], ["-p", "xdist", "-n2", "--modelval-jobs=2"]], ids=["workers", "xdist"]
)
def test_no_fit_of_any_file_runs_during_a_timing(project, frame, options):
    project.write("mine.py", WATCHFUL)
    project.gate(HELD_OUT, '[model]\nfunction = "mine:predict"', '[thresholds]\n"latency(0.5)" = 5', name="a")
    project.gate(DATA, '[model]\nestimator = "mine:Slow"', validation(folds=20), ACCURACY, name="b")
    assert project.pytest(*options).outcomes == {"a::latency(0.5)": "passed", "b::accuracy": "passed"}
