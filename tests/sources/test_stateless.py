"""Steps that learn nothing run once, and a step that does learn cannot pass for one."""

import json
from pathlib import Path

import pytest
from samples import DATA, FINAL, LOSS, labelled, validation

ENCODER = """
import numpy as np
from sklearn.base import BaseEstimator

class Encoder(BaseEstimator):
    def __init__(self, width=4): self.width = width
    def fit(self, texts, y=None):
        print("fit", y is None, file=open("calls", "a"))
        return self
    def transform(self, texts):
        print("rows", len(texts), file=open("calls", "a"))
        return np.array([[text.count(letter) for letter in "syneo"[: self.width]] for text in texts], "float32")
"""
TREES = '{ estimator = "sklearn.ensemble.ExtraTreesClassifier", params.n_estimators = 3 }'


def model(is_stateless, last=TREES):
    encoder = f'{{ estimator = "encoder:Encoder", columns = "note", stateless = {json.dumps(is_stateless)} }}'
    return f'[model]\npreprocess = "auto"\nsteps = [{encoder}, {last}]'


@pytest.fixture(autouse=True)
def encoder(project, mixed):
    project.write("encoder.py", ENCODER)


def test_it_runs_once_for_all_workers_without_the_target_and_changes_no_score(project):
    quick = project.one(DATA, model(True), LOSS, jobs=2).rounds
    calls = [line.split() for line in Path("calls").read_text().splitlines()]
    assert {answer for name, answer in calls if name == "fit"} == {"True"}
    assert 120 < sum(int(count) for name, count in calls if name == "rows") < 200
    assert quick == project.one(DATA, model(False), LOSS).rounds


@pytest.mark.parametrize(
    "more",
    [
        ["search.space = { encoder__width = [1, 5], extratreesclassifier__n_estimators = [2, 4] }", LOSS],
        ['[perturbations.yes]\nset = { note = "yes yes" }', '[thresholds]\nit = "brier < 0.9 under yes"'],
        ["[thresholds]\nmodel_size = 1e9"],
    ],
    ids=["search", "perturbation", "size"],
)
def test_nor_does_it_change_any_other_figure(project, more):
    quick, plain = (project.value(DATA, model(flag), *more, validation(folds=2)) for flag in (True, False))
    assert quick == plain


def test_a_stateless_vectorizer_may_give_a_sparse_matrix_to_one_that_learns(project):
    hashing = (
        '{ estimator = "sklearn.feature_extraction.text.HashingVectorizer", params.n_features = 64, stateless = true }'
    )
    steps = (
        f'[model]\nsteps = [{hashing}, {{ estimator = "sklearn.feature_extraction.text.TfidfTransformer" }}, {FINAL}]'
    )
    quick, plain = (
        project.value(DATA, 'features = ["note"]', own, LOSS) for own in (steps, steps.replace("true", "false"))
    )
    assert quick == pytest.approx(plain)


@pytest.mark.parametrize(
    "step",
    [
        '"sklearn.preprocessing.StandardScaler"',
        '"sklearn.impute.SimpleImputer"',
        '"sklearn.preprocessing.OneHotEncoder"',
        '"sklearn.preprocessing.FunctionTransformer", params.func.object = "numpy.cumsum", params.kw_args.axis = 0',
    ],
    ids=["scaler", "imputer", "encoder", "running total"],
)
def test_a_step_that_learns_is_a_leak(project, step):
    project.write("data.csv", labelled(500).assign(x1=lambda rows: rows["x1"].mask(rows.index == 17)))
    reason = project.error(DATA, f"[model]\nsteps = [{{ estimator = {step}, stateless = true }}, {TREES}]", LOSS)
    assert ("the other rows in its batch" if "cumsum" in step else "the rows that it was fitted on") in reason


STEPS = """
import numpy as np, pandas as pd
from sklearn.base import BaseEstimator

SHARED = {}

class Step(BaseEstimator):
    def fit(self, x, y=None): return self

class FittedCounts(Step):
    def fit(self, x, y=None):
        self.counts_ = x["device"].value_counts()
        return self
    def transform(self, x): return x["device"].map(self.counts_).fillna(1).to_numpy(float)[:, None]

class HiddenCounts(FittedCounts):
    def transform(self, x): return x[["x0"]].to_numpy() + 0.1 * super().transform(x)

class SharedCounts(Step):
    def fit(self, x, y=None):
        SHARED["counts"] = x["device"].value_counts()
        return self
    def transform(self, x): return x["device"].map(SHARED["counts"]).fillna(1).to_numpy(float)[:, None]

class BatchCounts(Step):
    def transform(self, x): return x["device"].map(x["device"].value_counts()).to_numpy(float)[:, None]

class Quantized(Step):
    def transform(self, x):
        activations = x[["x0", "x1", "x2"]].to_numpy() @ np.sin(np.arange(1, 25).reshape(3, 8) ** 2)
        scale = np.abs(activations).max() / 127
        return np.tanh(np.round(activations / scale) * scale)
"""


@pytest.mark.parametrize("step", ["FittedCounts", "HiddenCounts", "SharedCounts", "BatchCounts", "Quantized"])
def test_counts_of_one_rare_value_are_a_leak_and_quantization_is_not(project, step):
    project.write("steps.py", STEPS)
    project.write(
        "data.csv", labelled(500).assign(device=[f"d{301 if index == 303 else index}" for index in range(500)])
    )
    model = f'[model]\nsteps = [{{ estimator = "steps:{step}", stateless = true }}, {FINAL}]'
    verdict = project.one(DATA, model, validation(folds=2), LOSS)
    assert verdict.outcome == "passed" if step == "Quantized" else "is not stateless" in verdict.reason, verdict.message


def test_it_must_come_before_any_step_that_learns(project):
    steps = '{ estimator = "sklearn.decomposition.PCA" }, { estimator = "sklearn.preprocessing.Normalizer", stateless = true }'
    refusal = project.refusal(DATA, f"[model]\nsteps = [{steps}, {FINAL}]", LOSS)
    assert "a stateless step must come before any step that learns" in refusal
