"""Snapshots of all that users store or parse. UPDATE_SNAPSHOTS=1 rewrites them, for a deliberate change of a format."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pytest_modelval.spec.schema import json_schema

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
# Text for people may be reworded, and versions move. Only the types of these are fixed.
UNSTABLE_KEYS = {"message", "note", "notes", "changes", "versions", "description", "text", "headings"}
GATE = """
    [dataset]
    path = "data.csv"
    target = "y"
    id = "key"
    features = ["a", "b"]

    [perturbations.shifted]
    add = { a = 1 }

    [cases.fitted]
    validation.folds = 3
    model.estimator = "sklearn.neighbors.KNeighborsClassifier"
    model.search.space.n_neighbors = [5, 15]
    model.cutoff = 0.5
    thresholds.worst = "min(accuracy) >= baseline - 0.1"
    thresholds.shifted = "accuracy >= baseline ± noise under shifted"
    thresholds.stable = "agreement(shifted) >= 0.99"

    [cases.given]
    model.probabilities = { 1 = "p" }
    thresholds.loss = "log_loss <= baseline ± noise"
    thresholds.sure = "accuracy >= 0.5 with 95% confidence"

    [thresholds]
    overall = "auc >= baseline ± noise"
    classes = "fbeta(2)[*] >= baseline - 0.2"
    slices = "recall >= baseline - 0.2 by region, bins(b, [0]) where a > -5 and region in ['north', 'south']"
"""


@pytest.fixture
def gate(project):
    generator = np.random.RandomState(0)  # whose stream NumPy keeps fixed
    a, b, noise = generator.normal(size=(3, 240)).round(3)
    y = (2 * a + noise > 0).astype(int)
    frame = pd.DataFrame({"key": range(240), "a": a, "b": b, "y": y, "region": ["north", "south"] * 120})
    project.write("data.csv", frame := frame.assign(p=(1 / (1 + np.exp(-3 * a))).round(3).clip(0.01, 0.99)))
    project.gate(GATE.replace('thresholds.stable = "agreement(shifted) >= 0.99"', ""))
    return frame


def normalize(value, key=None):
    """Return `value` with unstable entries replaced by the names of their types."""
    if key in UNSTABLE_KEYS and not (isinstance(value, dict) and key != "versions"):
        return f"<{type(value).__name__}>"
    if isinstance(value, dict):
        return {name: normalize(item, name) for name, item in value.items()}
    return [normalize(item) for item in value] if isinstance(value, list) else value


def flatten(value, path=""):
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, item in items for name, leaf in flatten(item, f"{path}/{key}").items()}
    return {path: repr(value) if isinstance(value, dict | list) else value}


def assert_matches_snapshot(name, value):
    path = SNAPSHOT_DIRECTORY / f"{name}.json"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")
    expected = flatten(json.loads(path.read_text("utf-8")))
    assert flatten(value) == {
        key: pytest.approx(leaf) if isinstance(leaf, float) else leaf for key, leaf in expected.items()
    }


def test_baseline_files_match_snapshot(project, gate):
    assert project.pytest("--modelval-update").ret == 0
    files = {}
    for case in ("fitted", "given"):
        text = Path(f"g.{case}.modelval.baseline.json").read_text("utf-8")
        (run_id,) = json.loads(text)["runs"]  # a digest of the versions, among others
        files[case] = json.loads(text.replace(run_id, "RUN"))
        files[case]["runs"]["RUN"]["versions"] = "<dict>"
    assert_matches_snapshot("baselines", files)


def test_json_report_matches_snapshot(project, gate):
    for command in (
        "init -b main",
        "add --all",
        "-c user.name=test -c user.email=test@example.invalid commit -m start",
    ):
        assert project.pytester.run("git", *command.split()).ret == 0
    project.write("data.csv", gate.assign(p=gate["p"].mask(gate["region"] == "north", 0.4))[6:])
    project.gate(GATE)
    report = project.pytest("--modelval-against=main").report
    text = json.dumps(normalize(report)).replace(report["against"], "REVISION")
    assert_matches_snapshot("report", json.loads(text))


def test_json_schema_matches_snapshot():
    assert_matches_snapshot("schema", normalize(json_schema()))
