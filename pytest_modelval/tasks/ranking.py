"""Ranking: each query's rows are ordered by a score, and the target is their relevance."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target, finite_numbers
from pytest_modelval.records.predictions import Array, Outputs
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import Model, TaskName, as_names
from pytest_modelval.tasks.base import (
    DecisionRule,
    Guess,
    RawOutput,
    Starter,
    Task,
    check_no_positive,
    constantly,
    only,
)

SCORES = "scores"


class Ranking(Task):
    """A ranker or a regressor is ordered by what it predicts, and a classifier by the relevance that it expects."""

    name: TaskName = "ranking"
    target_names_things = False
    has_632 = False
    has_likelihood = False
    default_search_metric = "ndcg(10)"
    starter = Starter("sklearn.linear_model.Ridge", ("ndcg(10)", "mrr"))
    methods: ClassVar = {SCORES: "predict", "expectations": "predict_proba", "margins": "decision_function"}
    returned: ClassVar = {"ranking": SCORES, "values": SCORES, "probabilities": "expectations"}
    stored_outputs = tuple(methods)
    likelihood_output = SCORES

    def takes(self, metric: Metric) -> bool:
        is_of_an_order = metric.name == "average_precision" or (metric.is_custom and metric.needs == "ranking")
        return super().takes(metric) or is_of_an_order

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        check_no_positive(positive, self.name)
        relevance = finite_numbers(table, columns.iloc[:, 0], "relevance")
        if relevance.min() < 0:
            place = table.origin.place(relevance.argmin())
            raise GateError(f"{place} has a negative relevance", "0 is irrelevant, and more is better.")
        return Target(relevance)

    def check_model(self, model: Model, data: Dataset, a_metric_reads_cutoff: bool) -> None:
        super().check_model(model, data, a_metric_reads_cutoff)
        if data.queries is None:
            raise GateError("ranking orders each query's rows, and no query is named", "Set `query` in [dataset].")

    def read_output(self, output: str, raw: RawOutput) -> Array:
        scores = np.asarray(raw.values)
        if scores.ndim == 2 and scores.shape[1] > 1:  # one for each grade
            if output == "margins" and scores.shape[1] > 2:
                raise GateError(f"{raw.caller} scores each grade, which gives no order", "Use a regressor or a ranker.")
            grades = np.asarray(getattr(raw.estimator, "classes_", range(scores.shape[1])), float)
            raw = replace(raw, values=raw.numbers(scores) @ grades)
        return raw.finite(raw.numbers(raw.one_each()).astype(float))

    def read_given(self, columns: GivenColumns, model: Model) -> Outputs:
        self.refuse_keys(model, "lower")
        if model.probabilities or (model.ranking and model.predicted):
            raise GateError("a query's rows are ordered by one score", "Name its column as `ranking`, and no other.")
        scores = self.read_predicted(columns, as_names(model.ranking or model.predicted))
        return Outputs({SCORES: scores}, dict.fromkeys(list(self.methods)[1:], "the predictions are scores"))

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        return columns.numbers(only(names), "ranking")

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        """All rows tie, which scores as a random order does on average."""
        return constantly(scores=0.0)

    def outputs_for(self, kind: str, rule: DecisionRule) -> tuple[str, ...]:
        return "expectations", "margins", SCORES

    def kinds_to_explain(self, asked: object, rule: DecisionRule) -> set[str]:
        return set()
