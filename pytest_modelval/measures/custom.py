"""Calls a user's metric as scikit-learn calls its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.measures.base import Measure, Question, Scorer
from pytest_modelval.measures.probabilities import of_truth
from pytest_modelval.measures.regression import residuals
from pytest_modelval.measures.sample import Sample, Undefined
from pytest_modelval.records.numbers import TOLERANCE
from pytest_modelval.records.predictions import ANSWERS, Array
from pytest_modelval.spec.problems import GateError
from pytest_modelval.spec.tables import CustomMetric
from pytest_modelval.usercode.deadline import within_timeout
from pytest_modelval.usercode.faults import blaming
from pytest_modelval.usercode.objects import argument, import_object, parameters_of, takes_any_keyword


def custom_formula(name: str, metric: CustomMetric, kind: str, data: Dataset) -> Callable[[Sample], float]:
    """Import a user's metric, and return it as a function of a sample."""
    function = import_object(metric.function)
    params = {key: argument(value) for key, value in metric.params.items()}
    columns = {column: data.column(column, f"`metrics.{name}.columns`").to_numpy() for column in metric.columns}
    parameters = parameters_of(function)
    if data.weights is not None:
        if parameters and "sample_weight" not in parameters and not takes_any_keyword(parameters):
            raise GateError(f"the rows have weights, but {metric.function} takes no `sample_weight`")
        columns["sample_weight"] = data.weights

    def formula(sample: Sample) -> float:
        kept = np.arange(len(sample)) if sample.kept is None else np.flatnonzero(sample.kept)
        rows = sample.predictions.rows[kept]
        truth = data.labels(rows)
        said = _said(name, kind, sample)[kept]
        with within_timeout(f"the metric {name}"), blaming(f"the metric {name}"):
            result = function(truth, said, **params, **{key: values[rows] for key, values in columns.items()})
        value = _as_number(name, result, len(rows))
        if metric.range and not metric.range[0] - TOLERANCE <= value <= metric.range[1] + TOLERANCE:
            raise GateError(
                f"the metric {name} returned {value:g}, which is outside `metrics.{name}.range` {metric.range}"
            )
        return value

    return formula


def _said(name: str, kind: str, sample: Sample) -> Array:
    output = sample.output(kind)
    if sample.truth.ndim == 2:
        return output[:, :-1].astype(int) if kind == "labels" else output
    if kind == "labels":
        return sample.classes.as_given(output, sample.predictions.outputs.get(ANSWERS))
    if output.ndim == 2 and len(sample.classes) == 2:
        return output[:, sample.classes.positive_for(name)]
    return output


def _as_number(name: str, result: Any, rows: int) -> float:
    value = np.asarray(result)
    if value.size != 1 or value.dtype.kind not in "iuf":
        raise GateError(f"the metric {name} returned a {type(result).__name__}, not one number")
    if not math.isfinite(number := float(value.item())):
        raise Undefined(f"it returned {number} on {rows:,} rows")
    return number


_WRONGNESS: dict[str, Callable[[Sample], Array]] = {
    "values": lambda sample: np.abs(residuals(sample)),
    "probabilities": lambda sample: -of_truth(sample),
}


class CustomMetrics(Measure):
    """Every metric that a file or a hook declares."""

    names = ()

    def scorers(self, question: Question) -> list[Scorer]:
        assert question.custom
        data = question.data
        kind = question.custom.needs if data.queries is None else question.task.main_output
        formula = custom_formula(question.metric.name, question.custom, kind, data)
        wrongness = None if data.target_parts else _WRONGNESS.get(kind)
        return [Scorer(question.metric, formula, frozenset({kind}), wrongness=wrongness)]
