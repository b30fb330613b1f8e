"""A function, `load` and MLflow under --modelval-against: the revision's model is the one that git tracks."""

import os
import shutil
import socket

import joblib
import pytest
from samples import DATA, X, labelled
from sklearn.linear_model import LogisticRegression

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
HELD_OUT = DATA + "\nheld_out = true"
NO_WORSE = '[thresholds]\nauc = ">= baseline - 0.01"'
FUNCTION = '[model]\nfunction = "serve:predict"\nreturns = "ranking"'
ROWS = labelled(300, (0, 1))
SERVE = """
import joblib, pathlib
def load(): return joblib.load(pathlib.Path(__file__).with_name("model.joblib"))
def predict(frame): return load().decision_function(frame)
"""


def fitted(is_good):
    return LogisticRegression().fit(ROWS[X] if is_good else ROWS[X].assign(x0=0.0), ROWS["y"])


@pytest.fixture(autouse=True)
def rows(project):
    project.write("data.csv", ROWS)


@pytest.mark.parametrize("model", [FUNCTION, '[model]\nload = "serve:load"'], ids=["function", "load"])
@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_drop_in_the_file_that_the_code_loads_never_passes(project, repo, model, is_tracked):
    project.write("serve.py", SERVE)
    project.write(".git/info/exclude", "" if is_tracked else "*.joblib")
    joblib.dump(fitted(True), "model.joblib")
    project.gate(HELD_OUT, model, NO_WORSE)
    repo.branch()
    joblib.dump(fitted(False), "model.joblib")
    verdict = project.one(HELD_OUT, model, NO_WORSE, against="main")
    assert verdict.outcome == ("failed" if is_tracked else "error")
    assert is_tracked or "git does not track model.joblib" in verdict.reason


def test_a_service_cannot_stand_for_the_revision(project, repo):
    with socket.create_server(("127.0.0.1", 0)) as service:
        asking = f"import socket\ndef predict(frame):\n    socket.create_connection({service.getsockname()})\n    return frame['x0']"
        project.write("serve.py", asking)
        project.gate(HELD_OUT, FUNCTION, NO_WORSE)
        repo.branch()
        assert "serve:predict asks a service" in project.error(HELD_OUT, FUNCTION, NO_WORSE, against="main")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_tracked", [True, False])
def test_all_of_an_mlflow_folder_must_be_tracked(project, repo, is_tracked):
    import mlflow.sklearn

    model = '[model]\nartifact = "saved"'
    project.write(".git/info/exclude", "" if is_tracked else "model.*")
    mlflow.sklearn.save_model(fitted(True), "saved", pip_requirements=[])
    project.gate(HELD_OUT, model, NO_WORSE)
    repo.branch()
    shutil.rmtree("saved")
    mlflow.sklearn.save_model(fitted(False), "saved", pip_requirements=[])
    verdict = project.one(HELD_OUT, model, NO_WORSE, against="main")
    assert verdict.outcome == ("failed" if is_tracked else "error")
    assert is_tracked or "git does not track saved/model." in verdict.reason


@pytest.mark.parametrize("uri", ["models:/churn@champion", "runs:/0123abcd/model"])
def test_mutable_mlflow_uri_is_not_compared_with_revision(project, repo, uri):
    project.gate(HELD_OUT, f'[model]\nartifact = "{uri}"', NO_WORSE)
    repo.branch()
    joblib.dump(fitted(True), "model.joblib")
    reason = project.error(HELD_OUT, '[model]\nartifact = "model.joblib"', NO_WORSE, against="main")
    assert f"git does not track which model {uri} is" in reason
