"""Classes and row predictions. Only workers import this module."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pytest_modelval.spec.problems import GateError, listing, plural

Array = NDArray[Any]

# Two fits' margins need not share a scale, so rows of several fits are ranked by probabilities if there are any.
POOLED_RANKING = "pooled ranking"
# Where there are none, each row's round: it shows whether the margins can be pooled after all.
ROUND_OF_MARGINS = "round of margins"
ANSWERS = "answers"  # in the rows whose labels are no class, those labels as they were given
CONFIDENCE = "confidence"  # the model's highest score for a row, by which its misses are ranked


def of_other(kind: str, name: str) -> str:
    """Return the kind under which another model's predictions lie beside a model's own."""
    return f"{kind} of {name}"


def label_text(label: object) -> str:
    """One spelling for each label, so that 1, 1.0 and "1" meet."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


class Code(int):
    """A class of a model that knows only 0, 1, 2. It may stand for any label."""


class ColumnKey(str):
    """A label that is a key of `probabilities`. The order of such keys means nothing."""


@dataclass(frozen=True)
class Classes:
    """The sorted labels of a target. A class's code is its position."""

    labels: Array
    positive: int | None = None
    are_complete: bool = True  # without a target, a model may give others
    noun: str = "class"  # or what else they are: a row's labels, or its outputs
    has_known_order: bool = True  # the order of the columns of a model that was fitted elsewhere

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def names(self) -> list[str]:
        return [label_text(label) for label in self.labels.tolist()]

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    def find(self, label: object) -> int | None:
        """Return a label's code, or None if it is no class."""
        text = label_text(label)
        if text in self._codes or self.labels.dtype.kind not in "biuf":
            return self._codes.get(text)
        try:
            number = Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
            return self._codes_of_numbers.get(float(number) if self.labels.dtype.kind == "f" else number)
        except ArithmeticError, TypeError, ValueError:
            return None

    @cached_property
    def _codes_of_numbers(self) -> dict[float | Decimal, int]:
        return {label: code for code, label in enumerate(self.labels.tolist())}

    def named(self, label: object, source: str) -> int:
        """The class that a gate file names, in any letter case."""
        code = self.find(label)
        folded = [name.casefold() for name in self.names]
        if code is None and label_text(label).casefold() in folded:
            code = folded.index(label_text(label).casefold())
        if code is None:
            choices = f"The {plural(self.noun)} are {listing(self.names)}."
            raise GateError(f"{source} names `{label}`, which is no {self.noun}", choices)
        return code

    def codes_of(self, labels: Array) -> Array:
        """Return each label's code, or one past the last code for a label that is no class."""
        if labels.dtype.kind == self.labels.dtype.kind:
            codes = np.minimum(self.labels.searchsorted(labels), len(self) - 1)
            return np.where(self.labels[codes] == labels, codes, len(self))
        positions, distinct = pd.factorize(labels, use_na_sentinel=False)
        found = (self.find(label) for label in distinct.tolist())
        return np.asarray(np.array([len(self) if code is None else code for code in found])[positions])

    def as_given(self, codes: Array, answers: Array | None) -> Array:
        """Return the labels behind some codes, with `answers` wherever a code is no class."""
        labels = self.labels.take(codes, mode="clip")
        return labels if answers is None else np.where(codes < len(self), labels.astype(object), answers)

    def positive_for(self, user: str) -> int:
        """Return the positive class's code, or raise if none is known."""
        if self.positive is None:
            raise GateError(
                f"{user} needs to know which class is positive",
                f"Set `positive` in [dataset] to one of {listing(self.names)}.",
            )
        return self.positive


class RowError(GateError):
    """Something is wrong with one of the rows that a model was given. The model does not know which line that is."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem)
        self.position = position


@dataclass(frozen=True)
class Outputs:
    """What a model's own methods gave for some rows, checked and aligned with the data set's classes."""

    values: dict[str, Any] = field(default_factory=dict)  # by output, one entry a row
    absent: dict[str, str] = field(default_factory=dict)  # for each output that the model lacks, what to do
    failed: dict[str, GateError] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # on how they were come by, for the report
    takes_distances: bool = False  # its last step's features are distances between rows


@dataclass(frozen=True)
class Predictions:
    """What measures take, made from a model's outputs. A row may occur several times once rounds are pooled."""

    rows: Array
    # By kind, one entry a row.
    # Labels are class codes, and one past the last code stands for a prediction that is no class.
    outputs: dict[str, Array] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # why a kind is absent

    def take(self, positions: Array) -> Predictions:
        """Return the predictions at some positions."""
        outputs = {kind: values[positions] for kind, values in self.outputs.items()}
        return Predictions(self.rows[positions], outputs, self.lacking)

    def adding(self, **outputs: Array) -> Predictions:
        """Return these predictions with some more kinds."""
        return Predictions(self.rows, self.outputs | outputs, self.lacking)

    def beside(self, name: str, other: Predictions) -> Predictions:
        """Return these predictions with another model's for the same rows, as the kinds that `of_other` names."""
        if not np.array_equal(self.rows, other.rows):  # one was predicted round by round, and one all at once
            positions = np.empty(len(self.rows), int)
            positions[np.argsort(self.rows, kind="stable")] = np.argsort(other.rows, kind="stable")
            other = other.take(positions)
        outputs = {of_other(kind, name): values for kind, values in other.outputs.items()}
        lacking = {of_other(kind, name): f"for {name}, {reason}" for kind, reason in other.lacking.items()}
        return Predictions(self.rows, self.outputs | outputs, self.lacking | lacking)

    def for_pooling(self, kinds: Collection[str]) -> Predictions:
        """Return only these kinds, ranked in a way that holds across fits."""
        outputs = {kind: values for kind, values in self.outputs.items() if kind in {*kinds, ANSWERS}}
        lacking = dict(self.lacking)
        if POOLED_RANKING in kinds:
            outputs |= {kind: self.outputs[kind] for kind in ("ranking", ROUND_OF_MARGINS) if kind in self.outputs}
        if POOLED_RANKING in outputs:
            outputs["ranking"] = outputs.pop(POOLED_RANKING)
        elif POOLED_RANKING in kinds and POOLED_RANKING in lacking:
            outputs.pop("ranking", None)
            lacking["ranking"] = lacking[POOLED_RANKING]
        return Predictions(self.rows, outputs, lacking)

    @staticmethod
    def pooled(parts: Sequence[Predictions]) -> Predictions:
        """Return several rounds' predictions as one, with the kinds that all of them have."""
        if len(parts) == 1:
            return parts[0]
        if any(ANSWERS in part.outputs for part in parts):
            parts = [
                part if ANSWERS in part.outputs else part.adding(answers=np.zeros(len(part.rows), object))
                for part in parts
            ]
        kinds = [kind for kind in parts[0].outputs if all(kind in part.outputs for part in parts)]
        return Predictions(
            np.concatenate([part.rows for part in parts]),
            {kind: np.concatenate([part.outputs[kind] for part in parts]) for kind in kinds},
            {kind: reason for part in reversed(parts) for kind, reason in part.lacking.items()},
        )
