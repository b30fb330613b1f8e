"""Multilabel: each row has any number of labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.data.given import GivenColumns, clip_probabilities
from pytest_modelval.data.table import Table
from pytest_modelval.data.target import Target
from pytest_modelval.records.predictions import POOLED_RANKING, Array, Classes, Outputs, Predictions, RowError
from pytest_modelval.records.summary import Diagnosis, Exhibit
from pytest_modelval.spec.catalogue import Metric
from pytest_modelval.spec.problems import GateError, counted, listing
from pytest_modelval.spec.tables import Model, TaskName, as_names
from pytest_modelval.tasks.base import (
    DecisionRule,
    Guess,
    RawOutput,
    Starter,
    Task,
    check_no_positive,
    constantly,
    largest,
)
from pytest_modelval.tasks.columns_of_outputs import given_columns, matrix_of
from pytest_modelval.tasks.tag_matrices import (
    check_repeats,
    predicted_matrix,
    read_predicted_indicators,
    read_tags,
    true_matrix,
    with_no_strays,
)

_OF_WHOLE_ROWS = ("accuracy", "error_rate", "errors", "hamming_loss", "agreement")
_LOWEST_MARGIN = -1e30
_NOT_GIVEN = {
    "labels": "this metric needs predicted labels\nName them with `predicted`, or give `probabilities`.",
    "probabilities": "this metric needs probabilities\nName a column for each label in `probabilities`.",
    "margins": "this metric needs scores\nName a column for each label in `probabilities`.",
}


class Multilabel(Task):
    """The target and every output are matrices with a column for each label."""

    name: TaskName = "multilabel"
    borrows_from = "classification"
    target_names_things = False
    has_632 = False
    has_likelihood = False
    default_search_metric = "f1_micro"
    starter = Starter(
        "sklearn.multiclass.OneVsRestClassifier",
        ("f1_micro", "f1_macro", "hamming_loss"),
        'estimator = { estimator = "sklearn.linear_model.LogisticRegression", params.max_iter = 1000 }',
    )
    methods: ClassVar = {"labels": "predict", "probabilities": "predict_proba", "margins": "decision_function"}
    returned: ClassVar = {"labels": "labels", "probabilities": "probabilities", "ranking": "margins"}
    stored_outputs = ("labels", "probabilities", "margins")
    likelihood_output = "probabilities"
    curve_kinds = ("ranking",)

    def takes(self, metric: Metric) -> bool:
        is_of_one_class_a_row = metric.task and not (
            metric.per_class or metric.is_custom or metric.name in _OF_WHOLE_ROWS
        )
        return super().takes(metric) and not is_of_one_class_a_row

    def read_targets(self, table: Table, columns: pd.DataFrame, positive: object, declared: list[object]) -> Target:
        check_no_positive(positive, self.name)
        matrix, labels = true_matrix(table, columns, declared)
        return Target(matrix, labels, labels)

    def check_model(self, model: Model, data: Dataset, a_metric_reads_cutoff: bool) -> None:
        return

    def read_output(self, output: str, raw: RawOutput) -> Array:
        if output == "margins":
            return matrix_of(raw, _LOWEST_MARGIN)
        matrix = _chances_of_one(raw) if isinstance(raw.values, list) else matrix_of(raw, 0.0)
        matrix = clip_probabilities(matrix) if output == "probabilities" else matrix
        is_flawed = (matrix < 0) | (matrix > 1) if output == "probabilities" else (matrix != 0) & (matrix != 1)
        if is_flawed.any():
            what = "a probability outside 0 to 1" if output == "probabilities" else "a label that is not 0 or 1"
            raise RowError(f"{raw.caller} returned {what}", int(is_flawed.any(axis=1).argmax()))
        return matrix if output == "probabilities" else with_no_strays(matrix)

    def read_returned(self, output: str, raw: RawOutput) -> Outputs:
        if output != "labels" or np.ndim(raw.values) != 1:
            return super().read_returned(output, raw)
        assert raw.parts
        try:
            tags = read_tags(raw.values)
            if (flags := read_predicted_indicators(tags, raw.rows, raw.parts)) is not None:
                return super().read_returned(output, replace(raw, values=flags))
            return Outputs({output: predicted_matrix(tags, raw.rows, raw.parts)})
        except RowError as error:
            raise RowError(f"{raw.model} gave {error}", error.position) from None

    def read_given(self, columns: GivenColumns, model: Model) -> Outputs:
        self.refuse_keys(model, "lower")
        if model.ranking:
            raise GateError("`ranking` is one score a row, but each label needs its own", "Give `probabilities`.")
        values = {}
        if model.probabilities:
            values["probabilities"] = _given_probabilities(columns, model.probabilities)
        elif model.cutoff is not None:
            raise GateError("`cutoff` applies to `probabilities`, and there are none")
        if model.predicted:
            values["labels"] = self.read_predicted(columns, as_names(model.predicted), model.classes)
        return Outputs(values, {output: why for output, why in _NOT_GIVEN.items() if output not in values})

    def read_predicted(self, columns: GivenColumns, names: list[str], order: Sequence[object] | None = None) -> Array:
        """`order` is the model's `classes`: the labels of the columns `names`, or of the positions in their lists."""
        labels = _labels(columns.data)
        stated = np.array(order) if order else None

        def align(flags: Array) -> Array:
            raw = RawOutput(flags, f"`{listing(names)}`", "", len(flags), None, None, stated, labels)
            return with_no_strays(matrix_of(raw, 0.0))

        if len(names) > 1:
            flags = given_columns(columns, names, labels)
            for name, own in zip(names, flags, strict=True):
                columns.refuse(
                    (own != 0) & (own != 1), f"has neither 0 nor 1 in `{name}`", "Scores are `probabilities`."
                )
            matrix = np.array([own == 1 for own in flags]).T
            return align(matrix) if order else with_no_strays(matrix)
        try:
            tags = read_tags(columns.lists(names[0]))
            scored = replace(tags, rows=np.searchsorted(columns.rows, tags.rows))
            if (indicators := read_predicted_indicators(scored, len(columns.rows), labels)) is not None:
                matrix = np.zeros((len(columns.table), indicators.shape[1]), bool)
                matrix[columns.rows] = indicators
                return align(matrix)
            check_repeats(tags, len(columns.rows), columns.table, names[0])
            matrix = predicted_matrix(tags, len(columns.table), labels)
        except RowError as error:
            advice = "If text parts the labels, name it in `dataset.read.lists`."
            raise GateError(
                f"{columns.table.origin.place(error.position)} has {error} in `{names[0]}`", advice
            ) from None
        if strays := int(matrix[:, -1].sum()):
            columns.notes.append(f"predicted tags that are no label, and count as false positives: {strays:,}")
        return matrix

    def absence(self, output: str, model: str) -> str:
        return f"{model} gives no probabilities\nUse a model with `predict_proba`."

    def dummy(self, data: Dataset, rows: Array, is_chronological: bool) -> Guess:
        shares = np.average(data.known_target[rows], 0, data.weights_of(rows))
        return constantly(labels=with_no_strays(shares[np.newaxis] > 0.5)[0], probabilities=shares)

    def width(self, kind: str, data: Dataset) -> int:
        count = len(_labels(data))
        return count // 8 + 1 if kind == "labels" else count  # those take a byte each

    def outputs_for(self, kind: str, rule: DecisionRule) -> tuple[str, ...]:
        if kind == "labels":
            return ("labels", "probabilities") if rule.cutoff is None else ("probabilities",)
        if kind == POOLED_RANKING and not rule.margins_hold_across_fits:
            return ("probabilities",)
        return ("probabilities", "margins") if kind in ("ranking", POOLED_RANKING) else (kind,)

    def convert(
        self, kind: str, output: str, outputs: Outputs, rule: DecisionRule, round_number: int
    ) -> dict[str, Any]:
        values = outputs.values[output]
        if kind == "labels" and output == "probabilities":
            return {kind: with_no_strays(values > (0.5 if rule.cutoff is None else rule.cutoff))}
        return {kind: values}

    def find_unanswered(self, data: Dataset, predictions: Predictions) -> Array | None:
        labels = predictions.outputs.get("labels")
        return None if labels is None else np.asarray((labels[:, -1] > 0) & ~labels[:, :-1].any(axis=1))

    def row_losses(self, data: Dataset, predictions: Predictions) -> Array | None:
        if data.target is None or "labels" not in predictions.outputs:
            return None
        said = predictions.outputs["labels"]
        return np.asarray(np.count_nonzero(said[:, :-1] != data.target[predictions.rows], axis=1) + said[:, -1], float)

    def diagnose(self, data: Dataset, predictions: Predictions) -> Diagnosis:
        if data.target is None or "labels" not in predictions.outputs:
            return Diagnosis()
        truth = data.target[predictions.rows]
        said = predictions.outputs["labels"][:, :-1].view(bool)
        support, selected, hits = (_column_counts(flags) for flags in (truth, said, truth & said))
        shortfalls = (support + selected - 2 * hits) / np.maximum(support + selected, 1)
        rows = [
            [_labels(data).names[code], *(f"{count:,}" for count in counts), f"{1 - shortfalls[code]:.3f}"]
            for code in largest(shortfalls)
            if shortfalls[code]
            for counts in [(support[code], support[code] - hits[code], selected[code] - hits[code])]
        ]
        return Diagnosis(tables=[Exhibit(["worst labels", "rows", "missed", "false", "f1"], rows)] if rows else [])

    def describe_worsening(self, places: str, worse: int, better: int) -> str:
        return f"{counted(worse, 'row')} with more wrong labels ({better:,} with fewer): {places}"


def _labels(data: Dataset) -> Classes:
    assert data.target_parts
    return data.target_parts


def _column_counts(flags: Array) -> Array:
    return np.bincount(np.flatnonzero(flags) % flags.shape[1], minlength=flags.shape[1])


def _chances_of_one(raw: RawOutput) -> Array:
    """scikit-learn gives a matrix for each label, which has one column if training had only zeros, or only ones."""
    known = getattr(raw.estimator, "classes_", None) or [[0, 1]] * len(raw.values)
    columns = [np.asarray(own) @ (np.asarray(classes) == 1) for own, classes in zip(raw.values, known, strict=True)]
    return matrix_of(replace(raw, values=np.column_stack(columns)), 0.0)


def _given_probabilities(columns: GivenColumns, names: dict[str, str]) -> Array:
    labels = _labels(columns.data)
    by_code = {labels.named(label, "`probabilities`"): name for label, name in names.items()}
    if unnamed := [label for code, label in enumerate(labels.names) if code not in by_code]:
        raise GateError(f"`probabilities` has no column for {listing(unnamed)}")
    matrix = np.empty((len(labels), len(columns.table)))
    for code, name in by_code.items():
        matrix[code] = columns.read_probabilities(name)
    return np.ascontiguousarray(matrix.T)
