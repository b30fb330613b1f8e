"""Anomalies: the model learns what is usual without labels, and is scored against them."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target
from pytest_modelval.records.predictions import POOLED_RANKING, Array, Classes, Outputs, Predictions
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks.base import DecisionRule, RawOutput, Starter, estimator_type, only
from pytest_modelval.tasks.classification import Classification

_DETECTORS_LABELS = ["-1", "1"]
_WHO_ASKS = "a detector of anomalies"


class Anomaly(Classification):
    """Estimators follow scikit-learn: -1 is an anomaly, and usual rows score high. Libraries translate to that."""

    name: TaskName = "anomaly"
    borrows_from = "classification"
    fits_on_target = False
    has_likelihood = False
    estimator_types = ("outlier_detector",)
    default_search_metric = "auc"
    starter = Starter("sklearn.ensemble.IsolationForest", ("auc", "average_precision"))
    methods: ClassVar = Classification.methods | {"densities": "score_samples"}
    out_of_bag_attributes: ClassVar = {}
    stored_outputs = ("labels", "margins", "densities")

    def offers(self, estimator: Any, method: str) -> bool:
        """A mixture's `predict` gives its clusters, and no detector's probabilities are of an anomaly."""
        has_clusters = estimator_type(estimator) in ("clusterer", "density_estimator")
        means_something_else = method == "predict_proba" or (has_clusters and method == "predict")
        return hasattr(estimator, method) and not means_something_else

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        codes, classes, _ = super().read_targets(table, columns, positive, [])
        assert classes
        if len(classes) != 2 or columns.shape[1] > 1:
            problem = f"a row is an anomaly or is not, but the target has {listing(classes.names)}"
            raise GateError(problem, "Give it two classes.")
        if positive is None and classes.names == _DETECTORS_LABELS:
            classes = replace(classes, positive=0)
        classes.positive_for(_WHO_ASKS)
        return Target(codes, classes)

    def classes_without_target(self, positive: object, declared: list[object]) -> Classes | None:
        return Classes(np.array([-1, 1]), positive=0)

    def read_output(self, output: str, raw: RawOutput) -> Array:
        assert raw.classes
        if output != "labels":
            return _margins(-raw.finite(raw.numbers(raw.one_each()).astype(float)), raw.classes)
        answers = raw.one_each()
        if not _are_a_detectors(answers):
            raise GateError(
                f"{raw.caller} returned {listing(pd.unique(answers), 3)}, so it is not known which rows are anomalies",
                "Return -1 for an anomaly and 1 for any other row, and score usual rows high, as scikit-learn does.",
            )
        return _codes(answers, raw.classes)

    def read_returned(self, output: str, raw: RawOutput) -> Outputs:
        """A function's own labels and scores are as a classifier's, and an exported detector's as scikit-learn's."""
        assert raw.classes
        labels = raw.values if output == "labels" else raw.beside.get("labels")
        is_exported = len(raw.beside) > 1
        # In one batch, ones alone could as well be the class 1.
        is_evident = is_exported or raw.classes.find(1) is None
        if output != "probabilities" and labels is not None and is_evident and _are_a_detectors(np.asarray(labels)):
            return Outputs({output: self.read_output(output, raw)})
        return super().read_returned(output, raw)

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        classes = columns.data.classes
        assert classes
        answers = pd.to_numeric(columns.words(only(names)), errors="coerce").to_numpy(float, na_value=np.nan)
        given = answers[columns.rows]
        if (
            classes.names != _DETECTORS_LABELS
            and _are_a_detectors(given)
            and (classes.find(1) is None or given.min() < 0)
        ):
            return _codes(answers, classes)
        return super().read_predicted(columns, names)

    def absence(self, output: str, model: str) -> str:
        if output == "probabilities":
            return f"{model} gives no probabilities of an anomaly\nUse a metric of labels or of ranking."
        advice = "LocalOutlierFactor needs novelty = true, and a density has only scores."
        return f"{model} gives no {'labels' if output == 'labels' else 'scores'} for new rows\n{advice}"

    def outputs_for(self, kind: str, rule: DecisionRule) -> tuple[str, ...]:
        if kind in ("ranking", POOLED_RANKING):
            return "margins", "densities", "probabilities"
        return super().outputs_for(kind, rule)

    def convert(
        self, kind: str, output: str, outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> dict[str, Any]:
        if output == "densities":
            outputs, output = Outputs({"margins": outputs.values[output]}), "margins"
        return super().convert(kind, output, outputs, rule, round_number)

    def width(self, kind: str, data: Dataset) -> int:
        return 1 if kind == "labels" else 2

    def kinds_to_explain(self, asked: Collection[str], rule: DecisionRule) -> set[str]:
        return {"labels"}

    def completed(self, predictions: Predictions) -> Predictions:
        """A score has no threshold of its own."""
        return predictions


def _are_a_detectors(answers: Array) -> bool:
    return answers.dtype.kind in "iuf" and bool((np.abs(answers) == 1).all())


def _codes(answers: Array, classes: Classes) -> Array:
    anomaly = classes.positive_for(_WHO_ASKS)
    return np.where(answers.reshape(-1) == -1, anomaly, 1 - anomaly)


def _margins(oddness: Array, classes: Classes) -> Array:
    return np.column_stack([-oddness, oddness] if classes.positive_for(_WHO_ASKS) else [oddness, -oddness])
