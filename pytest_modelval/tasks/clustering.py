"""Clustering: the model groups rows without seeing a target, which only some metrics use."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table, is_sparse
from pytest_modelval.data.target import Target, read_classes
from pytest_modelval.records.predictions import (
    Array,
    Outputs,
)
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks.base import FEATURES, DecisionRule, Guess, RawOutput, Task, constantly, only
from pytest_modelval.tasks.class_outputs import present


class Clustering(Task):
    """Each fit numbers its clusters in its own way."""

    name: TaskName = "clustering"
    needs_target = False
    fits_on_target = False
    numbers_its_answers = True
    estimator_types = ("clusterer", "density_estimator")
    default_search_metric = "silhouette"
    methods: ClassVar = {
        "clusters": "predict",
        "memberships": "predict_proba",
        "densities": "score_samples",
        "embedding": FEATURES,
    }
    training_attributes: ClassVar = {"predict": "labels_"}
    returned: ClassVar = {"labels": "clusters"}
    stored_outputs = ("clusters", "memberships", "embedding")
    likelihood_output = "densities"

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        if columns.shape[1] > 1:
            raise GateError("clusters are compared with one target, and there are several")
        return Target(*read_classes(table, columns.iloc[:, 0], positive, declared))

    def read_output(self, output: str, raw: RawOutput) -> Any:
        if output == "clusters":
            return _numbered(raw.one_each())
        if output == "memberships":
            return np.asarray(raw.values).max(axis=1)
        if output == "densities":
            return raw.one_each()
        return raw.values if is_sparse(raw.values) else np.asarray(raw.values)

    def read_returned(self, output: str, raw: RawOutput) -> Outputs:
        return Outputs({output: present(raw)})  # numbered later, since the next batch must get the same numbers

    def convert(
        self, kind: str, output: str, outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> dict[str, Any]:
        values = outputs.values[output]
        return {kind: _numbered(values) if output == "clusters" else values}

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        return _numbered(columns.words(only(names)).to_numpy())

    def absence(self, output: str, model: str) -> str:
        return {
            "clusters": f'{model} cannot assign new rows to clusters\nUse scheme = "training".',
            "densities": f"{model} has no likelihood\nUse a model with `score_samples`, such as GaussianMixture.",
        }.get(output, f"{model} gives no probabilities of clusters")

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        return constantly(clusters=0, embedding=np.zeros(1))

    def width(self, kind: str, data: Dataset) -> int:
        return data.feature_count if kind == "embedding" else 1

    def kinds_to_explain(self, asked: Collection[str], rule: DecisionRule) -> set[str]:
        return set()


def _numbered(clusters: Array) -> Array:
    return np.asarray(pd.factorize(clusters, use_na_sentinel=False)[0])
