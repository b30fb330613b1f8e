"""Feeds an ONNX graph its inputs, and tells what its outputs mean."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.data.given import PROBABILITY_TOLERANCE, clip_probabilities
from pytest_modelval.records.predictions import Array, Code
from pytest_modelval.sources.libraries.base import Answers, scored_classes, whole_numbers, words_of
from pytest_modelval.sources.libraries.onnx_graph import OnnxGraph
from pytest_modelval.spec.problems import GateError, listing
from pytest_modelval.spec.tables import Returned, TaskName

_TYPES = {"float": "float32", "double": "float64", "string": "object"}  # the others have NumPy's own names
_LIST_OF_CLASSES = "class_labels"  # an output that skl2onnx adds on request
_ROWS_AT_ONCE = 16_384  # a large network's activations for all rows would not fit in memory
_BY_FUNCTION = "Call it from a `function`, which can prepare its inputs and choose among its outputs."


@dataclass(frozen=True)
class _Input:
    name: str
    kind: np.dtype[Any]
    shape: list[int | None]  # None where any size will do

    @classmethod
    def of(cls, described: Any) -> _Input:
        if not described.type.startswith("tensor("):
            raise GateError(f"the ONNX model's input `{described.name}` is a {described.type}", _BY_FUNCTION)
        kind = described.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) and size > 0 else None for size in described.shape]
        return cls(described.name, np.dtype(_TYPES.get(kind, kind)), shape or [None, None])

    @property
    def is_text(self) -> bool:
        return self.kind.kind == "O"

    @property
    def width(self) -> int | None:
        sizes = [size for size in self.shape[1:] if size]
        return math.prod(sizes) if len(sizes) == len(self.shape) - 1 else None

    def typed(self, values: Any, name: str, missing_text: str) -> Array:
        if self.is_text:
            cells = np.asarray(values, object)
            return np.asarray(words_of(pd.Series(cells.reshape(-1)), missing_text), object).reshape(cells.shape)
        if isinstance(values, pd.Series | pd.DataFrame) and not _is_plain(values):
            values = values.astype(float)
        if isinstance(values, pd.DataFrame) and self.kind.kind == "f":
            return np.asarray(values.to_numpy(self.kind))  # in one step, with no copy of twice the size
        numbers = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        return numbers.astype(self.kind) if self.kind.kind == "f" else whole_numbers(numbers, self.kind, name)

    def shaped(self, values: Array) -> Array:
        return np.ascontiguousarray(
            values if self.width is None else values.reshape(len(values), *self.shape[1:]), self.kind
        )


def _is_plain(values: pd.Series | pd.DataFrame) -> bool:
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in pd.DataFrame(values).dtypes)


class OnnxModel:
    """A session, with what its graph tells, if that is at hand."""

    stands_for = "onnxruntime"
    name = "the ONNX model"

    def __init__(self, session: Any, graph: OnnxGraph | None = None) -> None:
        self._session = session
        self.graph = graph or OnnxGraph()
        self.inputs = [_Input.of(one) for one in session.get_inputs()]
        if len(self.inputs) > 1 and (wide := [one.name for one in self.inputs if one.width != 1]):
            raise GateError(f"the ONNX model has several inputs, and `{wide[0]}` is more than one column", _BY_FUNCTION)
        outputs = [one for one in session.get_outputs() if one.name != _LIST_OF_CLASSES]
        self._scores = [one for one in outputs if "float" in one.type or "double" in one.type]
        self._labels = [one for one in outputs if one not in self._scores]
        is_a_column_each = bool(self._labels) and all(len(one.shape) == 1 for one in self._scores)
        if len(self._labels) > 1 or (len(self._scores) > 1 and not is_a_column_each):
            raise GateError(f"the ONNX model has the outputs {listing(one.name for one in outputs)}", _BY_FUNCTION)
        self._word: Returned | None = None  # for its scores, once some have been seen

    @cached_property
    def labels(self) -> list[Any] | None:
        """Its classes in the order of its scores, where the graph lists them or has only numbers for them."""
        if any(len(output.shape) == 2 and output.shape[1] not in (None, 1) for output in self._labels):
            return None  # multilabel
        maps = [output for output in self._scores if "map(" in output.type]
        if classes := self.graph.find_classes([output.name for output in [*maps, *self._labels]]):
            return classes
        width = self._scores[0].shape[-1] if len(self._scores) == 1 and len(self._scores[0].shape) == 2 else None
        if not self._labels and isinstance(width, int) and width > 1:
            return list(map(Code, range(width)))
        return None

    @property
    def task(self) -> TaskName | None:
        """The task that its operators show."""
        operators = self.graph.operators
        if any(name.endswith(("Classifier", "ZipMap")) for name in operators):
            return "classification"
        if self._labels:
            return "classification" if any("probab" in one.name for one in self._scores) else None
        return "regression" if any(name.endswith("Regressor") for name in operators) else None

    def typed(self, features: Any) -> Any:
        """Return all rows' features in the inputs' own types."""
        # skl2onnx writes an encoder's missing category as this word, and has an imputer look for empty text.
        knows_nan = any(b"nan" in attribute.strings for attribute in self.graph.find_attributes("cats_strings"))
        missing = "nan" if knows_nan else ""
        if len(self.inputs) == 1:
            return self.inputs[0].typed(features, self.inputs[0].name, missing)
        columns = {one.name: one.typed(features[one.name], one.name, missing) for one in self.inputs}
        return pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})

    def run(self, features: Any) -> list[list[Any]]:
        """Return the labels and the scores of each batch."""
        several = len(self.inputs) > 1
        columns = {one.name: one.shaped(np.asarray(features[one.name] if several else features)) for one in self.inputs}
        fixed = self.inputs[0].shape[0]  # as in a model that was exported with one example
        size = fixed or _ROWS_AT_ONCE
        names = [one.name for one in self._labels + self._scores]
        results = []
        for start in range(0, len(features), size):
            count = min(size, len(features) - start)
            rows = slice(start, start + count) if count == (fixed or count) else start + np.arange(size) % count
            outputs = self._session.run(names, {name: values[rows] for name, values in columns.items()})
            results.append([_index_by_row(output, fixed or count)[:count] for output in outputs])
        return results

    def answers(self, batches: list[list[Any]]) -> Answers:
        """Return the parts of what `run` has returned."""
        outputs = [_joined(parts) for parts in zip(*batches, strict=True)]
        labels = outputs.pop(0) if self._labels else None
        if not outputs:
            return {"labels": labels}
        scores = outputs[0] if len(outputs) == 1 else np.column_stack(outputs)
        if labels is None and not isinstance(scores, pd.DataFrame):
            return self._of_a_network(scores)
        if self._has_pairwise_scores:
            scores = _convert_pairwise_scores(np.asarray(scores))
        word = self._word_for(np.asarray(scores))
        if labels is None:
            return {word: scores}
        return {"labels": labels, word: scores if word == "probabilities" else self._oriented(scores, labels)}

    def read_columns(self, batches: list[list[Any]]) -> Answers:
        """As `answers`, for a target with a column for each label or output."""
        outputs = [np.asarray(_joined(parts)) for parts in zip(*batches, strict=True)]
        if not self._labels:
            return {None: outputs[0]}
        labels, *others = outputs
        if not others:
            return {"labels": labels}
        scores = others[0] if len(others) == 1 else np.column_stack(others)
        if scores.shape[2:] == (2,):  # for each label, the scores of 0 and of 1
            return {"labels": labels, self._word_for(scores.reshape(-1, 2)): scores[:, :, 1]}
        if self._word is None:
            clipped = clip_probabilities(scores)
            is_consistent = scores.shape == labels.shape and np.mean((scores > 0.5) == (labels == 1)) > 0.99
            self._word = "probabilities" if is_consistent and clipped.min() >= 0 and clipped.max() <= 1 else "ranking"
        return {"labels": labels, self._word: scores}

    @cached_property
    def _has_pairwise_scores(self) -> bool:
        return len(self._scores) == 1 and self.graph.has_pairwise_scores(self._scores[0].name)

    def _of_a_network(self, scores: Array) -> Answers:
        if scores.ndim == 2 and scores.shape[1] > 1:
            return scored_classes(scores, self._word_for(scores))
        return {None: scores}

    def _word_for(self, scores: Array) -> Returned:
        """Converters call any scores probabilities, so only their values tell."""
        if self._word is None:
            sums_to_one = scores.ndim == 2 and scores.shape[1] > 1 and np.allclose(scores.sum(axis=1), 1, atol=1e-3)
            self._word = "probabilities" if sums_to_one and scores.min() >= -PROBABILITY_TOLERANCE else "ranking"
        return self._word

    def _oriented(self, scores: Any, labels: Array) -> Any:
        """An SVC's margins come out with the wrong sign, which its labels show."""
        known = list(scores.columns) if isinstance(scores, pd.DataFrame) else self.labels
        if known is None or len(known) != 2:
            return scores
        is_second = labels.reshape(-1).astype(str) == str(known[1])
        favours_second = np.asarray(scores).reshape(len(labels), -1)[:, -1] > 0
        return scores if np.mean(is_second == favours_second) >= 0.5 else -scores


def _index_by_row(output: Any, row_count: int) -> Any:
    """Return an output with one entry for each row along its first axis."""
    if isinstance(output, list) and not isinstance(output[0], dict):
        output = np.stack(output)
    if not isinstance(output, np.ndarray):
        return output
    if output.ndim == 3 and output.shape[1:] == (row_count, 2):  # one matrix for each label
        return output.transpose(1, 0, 2)
    # skl2onnx flattens a multi-output network's predictions into one column.
    return output if len(output) == row_count or output.size % row_count else output.reshape(row_count, -1)


def _convert_pairwise_scores(margins: Array) -> Array:
    """Return a score for each class: its one-vs-one wins, with its summed margins breaking ties, as SVC's "ovr"."""
    class_count = (1 + math.isqrt(1 + 8 * margins.shape[1])) // 2
    first, second = (np.eye(class_count)[classes] for classes in np.triu_indices(class_count, 1))
    totals = margins @ (first - second)
    return np.asarray((margins >= 0) @ first + (margins < 0) @ second + totals / (3 * (np.abs(totals) + 1)))


def _joined(parts: tuple[Any, ...]) -> Any:
    """One output of all batches. A map from classes to scores becomes a frame."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    names = list(parts[0][0])
    cells = (row[name] for part in parts for row in part for name in names)
    return pd.DataFrame(np.fromiter(cells, np.float32).reshape(-1, len(names)), columns=list(map(str, names)))
