"""Several outputs: each row has a number for each of the target's columns."""

from typing import ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target, finite_numbers
from pytest_modelval.records.numbers import number
from pytest_modelval.records.predictions import Array, Classes, Predictions
from pytest_modelval.records.summary import Diagnosis, Exhibit
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.tables import TaskName
from pytest_modelval.tasks.base import Guess, RawOutput, Starter, Task, check_no_positive, constantly, largest
from pytest_modelval.tasks.columns_of_outputs import given_columns, matrix_of
from pytest_modelval.tasks.regression import errors_of


class Multioutput(Task):
    """A metric of values is taken on each output, and averaged."""

    name: TaskName = "multioutput"
    borrows_from = "regression"
    target_names_things = False
    has_632 = False
    has_likelihood = False
    default_search_metric = "r2"
    starter = Starter("sklearn.linear_model.Ridge", ("r2", "rmse"))
    methods: ClassVar = {"values": "predict"}
    out_of_bag_attributes: ClassVar = {"predict": "oob_prediction_"}
    returned: ClassVar = {"values": "values"}
    stored_outputs = ("values",)
    likelihood_output = "values"

    def takes(self, metric: Metric) -> bool:
        return super().takes(metric) and metric.needs != "intervals"

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        check_no_positive(positive, self.name)
        values = [finite_numbers(table, columns[name], "a regression's target") for name in columns]
        return Target(np.column_stack(values), parts=Classes(np.array(list(columns)), noun="output"))

    def read_output(self, output: str, raw: RawOutput) -> Array:
        return matrix_of(raw).astype(float)

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        return np.column_stack(given_columns(columns, names, _outputs(columns.data)))

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        target = data.known_target[rows]
        return constantly(values=target[-1] if is_chronological else np.average(target, 0, data.weights_of(rows)))

    def width(self, kind: str, data: Dataset) -> int:
        return len(_outputs(data))

    def row_losses(self, data: Dataset, predictions: Predictions) -> Array | None:
        errors = errors_of(data, predictions)
        return None if errors is None else np.asarray((errors**2).mean(axis=1))

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        errors = errors_of(data, predictions)
        if errors is None:
            return Diagnosis()
        weights = data.weights_of(predictions.rows)
        truth = data.known_target[predictions.rows]
        squares = np.average(errors**2, 0, weights)
        variances = np.average((truth - np.average(truth, 0, weights)) ** 2, 0, weights)
        unexplained = squares / np.where(variances > 0, variances, np.inf)
        rows = []
        for code in largest(unexplained):
            worst = np.abs(errors[:, code]).argmax()
            rmse = float(np.sqrt(squares[code]))
            explained = number(1 - unexplained[code]) if variances[code] else ""
            place = data.table.origin.place(predictions.rows[worst])
            rows.append([_outputs(data).names[code], number(rmse), explained, place])
        return Diagnosis(tables=[Exhibit(["worst outputs", "rmse", "r2", "largest error"], rows)])


def _outputs(data: Dataset) -> Classes:
    assert data.target_parts
    return data.target_parts
