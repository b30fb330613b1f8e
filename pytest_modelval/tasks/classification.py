"""Classification: each row has one of several classes."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns, given_labels, given_probabilities
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target, classes_of_models, read_classes
from pytest_modelval.records.predictions import (
    ANSWERS,
    CONFIDENCE,
    POOLED_RANKING,
    ROUND_OF_MARGINS,
    Array,
    Classes,
    Outputs,
    Predictions,
)
from pytest_modelval.records.summary import Confusion, Diagnosis
from pytest_modelval.spec.problems import GateError, counted
from pytest_modelval.spec.tables import Model, TaskName, as_names
from pytest_modelval.tasks.base import (
    SHOWN_ROWS,
    DecisionRule,
    Guess,
    RawOutput,
    Starter,
    Task,
    constantly,
    largest,
    only,
)
from pytest_modelval.tasks.class_outputs import (
    class_codes,
    margins_of,
    probabilities_of,
    returned_labels,
    returned_margins,
    returned_probabilities,
)

_MOST_CLASSES_SHOWN = 1000
_SCORES = ("probabilities", POOLED_RANKING, "ranking")
_NOT_GIVEN = {
    "labels": "this metric needs predicted labels\nName them with `predicted`, or give `probabilities`.",
    "probabilities": "this metric needs probabilities\nName their columns with `probabilities`.",
    "margins": "this metric needs scores\nName them with `ranking` or `probabilities`.",
}


class Classification(Task):
    """Labels are class codes. Scores have a column for each class of the data set, whichever a fit has seen."""

    name: TaskName = "classification"
    stratifies = True
    estimator_types: ClassVar[tuple[str, ...]] = ("classifier",)
    default_search_metric = "accuracy"
    starter = Starter(
        "sklearn.linear_model.LogisticRegression",
        ("auc", "accuracy", "f1"),
        "max_iter = 1000",
        ("f1_macro", "accuracy"),
    )
    methods: ClassVar[dict[str, str]] = {
        "labels": "predict",
        "probabilities": "predict_proba",
        "margins": "decision_function",
    }
    out_of_bag_attributes: ClassVar = {"predict_proba": "oob_decision_function_"}
    returned: ClassVar = {"labels": "labels", "probabilities": "probabilities", "ranking": "margins"}
    stored_outputs: ClassVar[tuple[str, ...]] = ("labels", "probabilities", "margins")
    likelihood_output = "probabilities"
    confidence_outputs = ("probabilities", "margins")
    curve_kinds = ("probabilities", "ranking")

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        return Target(*read_classes(table, columns.iloc[:, 0], positive, declared))

    def classes_predicted(self, data: Dataset) -> Classes | None:
        return data.classes

    def classes_without_target(self, positive: object, declared: list[object]) -> Classes | None:
        return classes_of_models(positive, declared)

    def check_model(self, model: Model, data: Dataset, a_metric_reads_cutoff: bool) -> None:
        classes = _known(data.classes)
        codes = data.target
        if model.source.trains and self.fits_on_target and codes is not None and codes.min() == codes.max():
            raise GateError(f"every row has the class `{classes.names[codes[0]]}`, so there is nothing to learn")
        if model.cutoff is not None and len(classes) > 2 and not a_metric_reads_cutoff:
            raise GateError(f"with {len(classes)} classes, `cutoff` affects only pass_rate, which is not asked for")

    def read_output(self, output: str, raw: RawOutput) -> Array:
        if output == "labels":
            return class_codes(raw, raw.one_each())
        return probabilities_of(raw) if output == "probabilities" else margins_of(raw)

    def read_returned(self, output: str, raw: RawOutput) -> Outputs:
        if output == "labels":
            return returned_labels(raw)
        read = returned_probabilities if output == "probabilities" else returned_margins
        return Outputs({output: read(raw)})

    def read_given(self, columns: GivenColumns, model: Model) -> Outputs:
        self.refuse_keys(model, "lower")
        classes = _known(columns.data.classes)
        values = {}
        if model.probabilities:
            values["probabilities"] = given_probabilities(columns, model.probabilities, classes)
        elif model.cutoff is not None:
            raise GateError("`cutoff` applies to `probabilities`, and there are none")
        if model.ranking:
            values["margins"] = _given_margins(columns, model.ranking, classes)
        if model.predicted and not _decides_by_cutoff(DecisionRule(classes, model.cutoff)):
            codes = values["labels"] = self.read_predicted(columns, as_names(model.predicted))
            is_class = codes < len(classes)
            if not is_class[columns.rows].all():
                values[ANSWERS] = columns.words(only(as_names(model.predicted))).to_numpy(object)
            if classes.are_complete and (strays := np.count_nonzero(~is_class[columns.rows])):
                columns.notes.append(f"predictions that are no class, and count as wrong: {strays:,}")
        return Outputs(values, {output: why for output, why in _NOT_GIVEN.items() if output not in values})

    def read_predicted(self, columns: GivenColumns, names: list[str]) -> Array:
        return given_labels(columns, columns.words(only(names)), _known(columns.data.classes))

    def absence(self, output: str, model: str) -> str:
        advice = "Use a model with `predict_proba`, or wrap this one in sklearn.calibration.CalibratedClassifierCV."
        return f"{model} gives no probabilities\n{advice}"

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        counts = np.bincount(data.known_target[rows], data.weights_of(rows), len(_known(data.classes)))
        return constantly(labels=counts.argmax(), probabilities=counts / counts.sum())

    def width(self, kind: str, data: Dataset) -> int:
        return len(_known(data.classes)) if kind in (*_SCORES, "margins") else 1

    def outputs_for(self, kind: str, rule: DecisionRule) -> tuple[str, ...]:
        if kind == "labels":
            return ("probabilities",) if _decides_by_cutoff(rule) else ("labels", "probabilities")
        if kind not in ("ranking", POOLED_RANKING):
            return (kind,)
        # As scikit-learn's scorers do, prefer margins for two classes: probabilities can saturate into ties.
        margins_are_sound = kind == "ranking" or rule.margins_hold_across_fits
        if margins_are_sound and len(_known(rule.classes)) == 2:
            return "margins", "probabilities"
        return "probabilities", "margins"

    def convert(
        self, kind: str, output: str, outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> dict[str, Any]:
        values = outputs.values[output]
        if kind == "labels" and output == "probabilities":
            return {kind: _decided(values, rule)}
        if kind == "labels" and ANSWERS in outputs.values:
            return {kind: values, ANSWERS: outputs.values[ANSWERS]}
        if kind == POOLED_RANKING and output == "margins" and not rule.margins_hold_across_fits:
            return {kind: values, ROUND_OF_MARGINS: np.full(len(values), round_number, np.int32)}
        return {kind: values}

    def kinds_to_explain(self, asked: Collection[str], rule: DecisionRule) -> set[str]:
        has_scores = any(kind in asked for kind in _SCORES)
        # The top score will do, and spares a slow model a second pass. Given labels cost nothing.
        is_free = _decides_by_cutoff(rule) or rule.margins_hold_across_fits
        return {"labels"} if is_free or not has_scores else set()

    def completed(self, predictions: Predictions) -> Predictions:
        scores = next((predictions.outputs[kind] for kind in _SCORES if kind in predictions.outputs), None)
        if scores is None or "labels" in predictions.outputs or "labels" in predictions.lacking:
            return predictions
        return predictions.adding(labels=scores.argmax(axis=1))

    def find_unanswered(self, data: Dataset, predictions: Predictions) -> Array | None:
        labels = predictions.outputs.get("labels")
        return None if labels is None or data.classes is None else np.asarray(labels == len(data.classes))

    def row_losses(self, data: Dataset, predictions: Predictions) -> Array | None:
        if data.target is None or "labels" not in predictions.outputs:
            return None
        return np.asarray(data.target[predictions.rows] != predictions.outputs["labels"], float)

    def no_information_loss(self, data: Dataset, predictions: Predictions) -> float:
        assert data.target is not None
        count = len(_known(data.classes))
        weights = data.weights_of(predictions.rows)
        support = np.bincount(data.target[predictions.rows], weights, count)
        predicted = np.bincount(predictions.outputs["labels"], weights, count + 1)[:count]
        return 1 - float(support @ predicted) / float(support.sum()) ** 2

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        if data.target is None or "labels" not in predictions.outputs:
            return Diagnosis()
        truth = data.target[predictions.rows]
        labels = predictions.outputs["labels"]
        missed = np.flatnonzero(labels != truth)
        confidence = predictions.outputs.get(CONFIDENCE)
        shown = missed[:SHOWN_ROWS] if confidence is None else missed[largest(confidence[missed])]
        return Diagnosis(
            confusion=_confusion(truth, labels, _known(data.classes)),
            misses=data.table.origin.place(*predictions.rows[shown]),
            misses_ranked=confidence is not None,
        )

    def describe_worsening(self, places: str, worse: int, better: int) -> str:
        return f"{counted(worse, 'row')} ({better:,} newly right): {places}"


def _known(classes: Classes | None) -> Classes:
    assert classes is not None
    return classes


def _decides_by_cutoff(rule: DecisionRule) -> bool:
    return rule.cutoff is not None and len(_known(rule.classes)) == 2


def _decided(probabilities: Array, rule: DecisionRule) -> Array:
    if not _decides_by_cutoff(rule):
        return np.asarray(probabilities.argmax(axis=1))
    positive = _known(rule.classes).positive_for("`cutoff`")
    return np.where(probabilities[:, positive] > rule.cutoff, positive, 1 - positive)


def _given_margins(columns: GivenColumns, name: str, classes: Classes) -> Array:
    if len(classes) != 2:
        raise GateError(f"`ranking` orders two classes, but there are {len(classes)}", "Give `probabilities` for each.")
    scores = columns.numbers(name, "ranking")
    return np.column_stack([-scores, scores] if classes.positive_for("`ranking`") else [scores, -scores])


def _confusion(truth: Array, labels: Array, classes: Classes) -> Confusion | None:
    if len(classes) > _MOST_CLASSES_SHOWN:
        return None
    width = len(classes) + 1
    table = np.bincount(truth * width + labels, minlength=len(classes) * width).reshape(-1, width)
    has_strays = table[:, -1].any()
    return Confusion(classes.names, (table if has_strays else table[:, :-1]).tolist())
