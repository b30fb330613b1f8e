"""`{ env = "NAME" }` gives a variable's text to the user's code, and to nothing that is shown or kept."""

import hashlib

import pytest
from samples import ACCURACY, DATA, LOGISTIC, LOSS, validation

from pytest_modelval.spec import secrets

SECRET = "https://user:hunter2pass@models.example.invalid/v1/score?key=k3y-9f8e7d"
PARTS = ("hunter2pass", "k3y-9f8e7d", "models.example")
CODE = """
import os, warnings
from sklearn.linear_model import LogisticRegression

class Remote(LogisticRegression):
    def __init__(self, url=None, trouble=""):
        super().__init__()
        self.url, self.trouble = url, trouble

    def fit(self, x, y):
        assert self.url == os.environ["MODEL_URL"]
        warnings.warn(f"slow answer from {self.url}")
        print("calling", self.url, flush=True)
        if self.trouble == "raises":
            raise OSError(f"no answer from {self.url!r}, or /v1/score?key=k3y-9f8e7d")
        if self.trouble == "exits":
            os._exit(3)
        return super().fit(x, y)
"""


def remote(trouble=""):
    return f'[model]\nestimator = "mine:Remote"\nparams = {{ url.env = "MODEL_URL", trouble = "{trouble}" }}'


@pytest.fixture(autouse=True)
def secret(project, frame, monkeypatch):
    monkeypatch.setenv("MODEL_URL", SECRET)
    project.write("mine.py", CODE)


def test_no_report_baseline_or_cache_entry_holds_the_value(project):
    cached = "[cache]\ndepends_on = []"
    project.gate(DATA, remote(), validation(folds=2), cached, '[thresholds]\naccuracy = ">= baseline"')
    project.gate(DATA, remote("raises"), ACCURACY, name="raises")
    project.gate(DATA, remote("exits"), ACCURACY, name="exits")
    result = project.pytest(
        "--modelval-update", "--modelval-html=r.html", "--modelval-markdown=r.md", "--junitxml=r.xml"
    )
    assert result.entries["raises::accuracy"]["outcome"] == result.entries["exits::accuracy"]["outcome"] == "error"
    assert "no answer from '$MODEL_URL', or $MODEL_URL " in " ".join(result.text.split())
    assert '"url": "$MODEL_URL"' in (project.path / "g.modelval.baseline.json").read_text()
    written = [path for path in project.path.rglob("*") if path.is_file() and path.suffix != ".py"]
    assert any(path.parent.name == "modelval" for path in written)
    for part in PARTS:
        assert [path.name for path in written if part.encode() in path.read_bytes()] == []


def test_a_new_value_is_never_served_from_the_cache(project, monkeypatch):
    project.gate(DATA, LOGISTIC, 'params.solver.env = "SOLVER"', LOSS)
    entries = []
    for solver in ("lbfgs", "lbfgs", "liblinear"):
        monkeypatch.setenv("SOLVER", solver)
        entries.append(project.pytest().entries["g::log_loss"])
    assert [entry["cached"] for entry in entries] == [False, True, False]
    assert entries[0]["value"] != entries[2]["value"]


def test_a_variable_that_is_unset_or_empty_is_named(project, monkeypatch):
    monkeypatch.setenv("MODEL_URL", "")
    assert (
        project.error(DATA, remote(), ACCURACY) == "the environment variable MODEL_URL is empty, and `params` needs it"
    )
    monkeypatch.delenv("MODEL_URL")
    assert project.error(DATA, remote(), ACCURACY).startswith("the environment variable MODEL_URL is not set")


def test_a_short_value_is_hidden_only_where_it_stands_alone():
    with secrets.keeping({"CUT": "0.2"}):
        assert secrets.masked("cut=0.2, not 0.25 or 10.2, is 0.2.") == "cut=$CUT, not 0.25 or 10.2, is $CUT."
    assert secrets.masked("0.2") == "0.2"


def test_long_value_in_a_nested_estimator_is_not_in_the_recorded_settings(project, monkeypatch):
    monkeypatch.setenv("MODEL_URL", hashlib.shake_128().hexdigest(450))
    nested = 'params.estimator = { estimator = "mine:Remote", params.url.env = "MODEL_URL" }'
    model = '[model]\nestimator = "sklearn.multiclass.OneVsOneClassifier"'
    verdict = project.one(DATA, model, nested, validation(folds=2), ACCURACY)
    assert verdict.evidence.params == {"estimator": "Remote(url='$MODEL_URL')"}
