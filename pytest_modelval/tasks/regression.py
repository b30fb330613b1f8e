"""Regression: each row has one number."""

from typing import ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target, finite_numbers
from pytest_modelval.records.predictions import (
    Array,
    Outputs,
    Predictions,
)
from pytest_modelval.records.summary import Diagnosis, Residual
from pytest_modelval.spec.tables import Model, TaskName, as_names
from pytest_modelval.tasks.base import Guess, RawOutput, Starter, Task, check_no_positive, constantly, largest, only
from pytest_modelval.tasks.intervals import given_intervals, returned_intervals

_DUMMY_INTERVAL = (0.05, 0.95)
_NOT_GIVEN = {
    "values": "this metric needs predicted values\nName them with `predicted`.",
    "intervals": "this metric needs intervals\nName their ends with `lower` and `upper`.",
}


class Regression(Task):
    """A row's loss is its squared error."""

    name: TaskName = "regression"
    target_names_things = False
    estimator_types: ClassVar[tuple[str, ...]] = ("regressor",)
    default_search_metric = "r2"
    starter = Starter("sklearn.linear_model.Ridge", ("rmse", "r2"))
    methods: ClassVar[dict[str, str]] = {"values": "predict", "intervals": "predict_interval"}
    out_of_bag_attributes: ClassVar = {"predict": "oob_prediction_"}
    returned: ClassVar = {"values": "values"}
    stored_outputs = ("values", "intervals")
    likelihood_output = "values"

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        check_no_positive(positive, self.name)
        return Target(finite_numbers(table, columns.iloc[:, 0], "a regression's target"))

    def read_output(self, output: str, raw: RawOutput) -> Array:
        if output == "intervals":
            return returned_intervals(raw)
        return raw.finite(raw.numbers(raw.one_each()).astype(float))

    def read_given(self, columns: GivenColumns, model: Model) -> Outputs:
        self.refuse_keys(model, "probabilities", "ranking")
        values = {}
        if model.predicted:
            values["values"] = self.read_predicted(columns, as_names(model.predicted))
        if model.lower and model.upper:
            values["intervals"] = given_intervals(columns, model.lower, model.upper)
        return Outputs(values, {output: why for output, why in _NOT_GIVEN.items() if output not in values})

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        return columns.numbers(only(names), "predicted")

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        target = data.known_target[rows]
        weights = data.weights_of(rows)
        intervals = np.quantile(target, _DUMMY_INTERVAL, weights=weights, method="inverted_cdf")
        return constantly(
            values=target[-1] if is_chronological else np.average(target, weights=weights), intervals=intervals
        )

    def width(self, kind: str, data: Dataset) -> int:
        return 2 if kind == "intervals" else 1

    def row_losses(self, data: Dataset, predictions: Predictions) -> Array | None:
        errors = errors_of(data, predictions)
        return None if errors is None else errors**2

    def no_information_loss(self, data: Dataset, predictions: Predictions) -> float:
        assert data.target is not None
        weights = data.weights_of(predictions.rows)
        truth = data.target[predictions.rows]
        values = predictions.outputs["values"]
        true_mean = np.average(truth, weights=weights)
        predicted_mean = np.average(values, weights=weights)
        spread = np.average((truth - true_mean) ** 2 + (values - predicted_mean) ** 2, weights=weights)
        return float(spread + (true_mean - predicted_mean) ** 2)

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        errors = errors_of(data, predictions)
        if errors is None:
            return Diagnosis()
        place = data.table.origin.place
        worst = largest(np.abs(errors))
        return Diagnosis(residuals=[Residual(place(predictions.rows[at]), float(errors[at])) for at in worst])


def errors_of(data: Dataset, predictions: Predictions) -> Array | None:
    """Return predicted - true for each row, if both are known."""
    if data.target is None or "values" not in predictions.outputs:
        return None
    return np.asarray(predictions.outputs["values"] - data.target[predictions.rows])
