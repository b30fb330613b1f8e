"""The rows being scored, with the sums and sorts that several metrics share."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array, Classes, Predictions
from pytest_modelval.sources.base import Fit
from pytest_modelval.spec.problems import GateError


class Undefined(GateError):
    """A metric has no value on these rows. The message says why, with the counts."""


class Unanswerable(Undefined):
    """A check cannot be made on these rows, and pooling more rounds would not help."""


class Round(Protocol):
    """The round that some rows were predicted in."""

    @property
    def number(self) -> int:
        """Its number, from 0."""

    def predict(self, rows: Array, kinds: frozenset[str], fitted_on: Array | None = None) -> Predictions:
        """Return its fit's predictions for any rows, or those of a further fit on other rows."""


class Sample:
    """Some rows with their predictions and, if those come from one fit that is at hand, that fit."""

    def __init__(
        self,
        data: Dataset,
        predictions: Predictions,
        fit: Fit | None = None,
        takes_distances: bool = False,
        round: Round | None = None,
    ) -> None:
        self.data = data
        self.predictions = predictions
        self.fit = fit
        self.takes_distances = takes_distances
        self.round = round
        rows = predictions.rows
        self.truth: Array = rows[:0] if data.target is None else data.target[rows]
        self.weights: Array | None = None if data.weights is None else data.weights[rows]
        self.kept: Array | None = None  # None if no row is left out
        self.notes: set[str] = set()
        self._weighted: dict[Hashable, Any] = {}
        self._unweighted: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.predictions.rows)

    def keeping(self, kept: Array) -> Sample:
        """The same rows with the others weighted zero, so that nothing is copied or sorted again."""
        other = self.weighing(kept.astype(float) if self.weights is None else self.weights * kept)
        other.kept = kept
        return other

    def weighing(self, weights: Array | None) -> Sample:
        """The same rows with other weights."""
        other = object.__new__(Sample)
        other.__dict__ = self.__dict__ | {"weights": weights, "notes": set(), "_weighted": {}}
        return other

    @property
    def classes(self) -> Classes:
        assert self.data.classes is not None
        return self.data.classes

    @property
    def total(self) -> float:
        weights = self.weights
        return len(self) if weights is None else self.weighted("total", lambda: float(weights.sum()))

    def output(self, kind: str) -> Array:
        """Return one kind of prediction, or raise the reason why there is none."""
        try:
            return self.predictions.outputs[kind]
        except KeyError:
            raise GateError(self.predictions.lacking.get(kind, f"the model gave no {kind}")) from None

    def weighted[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember something that depends on the weights."""
        return _remembered(self._weighted, key, compute)

    def unweighted[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember something that holds whichever rows are left out."""
        return _remembered(self._unweighted, key, compute)

    def sum(self, values: Array) -> float:
        """Return the weighted sum of one value a row."""
        return float(values.sum() if self.weights is None else values @ self.weights)

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one value a row."""
        return self.sum(values) / self.total

    def counted(self, values: Array) -> Array:
        """The values of the rows that have any weight."""
        return values if self.weights is None else values[self.weights > 0]

    def support(self) -> Array:
        """Return each class's total weight."""
        return self.weighted("support", self._support)

    def _support(self) -> Array:
        if self.truth.ndim == 1:
            return np.bincount(self.truth, self.weights, len(self.classes))
        rows, codes = self.unweighted("labels had", lambda: np.divmod(np.flatnonzero(self.truth), len(self.classes)))
        return np.bincount(codes, None if self.weights is None else self.weights[rows], len(self.classes))

    def of_output(self, code: int) -> Sample:
        """Return the same rows with one of several outputs."""

        def alone() -> Sample:
            one = self.weighing(self.weights)
            one.truth = self.truth[:, code]
            one.predictions = Predictions(self.predictions.rows, {"values": self.output("values")[:, code]})
            one._unweighted = self.unweighted(("output", code), dict)
            return one

        return self.weighted(("output", code), alone)

    def refuse(self, flawed: Array, problem: str, advice: str = "") -> None:
        """Raise if a mask has any row that counts, naming the first."""
        rows = self.counted(self.predictions.rows)[self.counted(flawed)] if flawed.any() else flawed[:0]
        if len(rows):
            first = f"The first is {self.data.table.origin.place(rows[0])}. {advice}"
            raise Undefined(f"{problem} in {len(rows):,} of {len(self):,} rows", first.strip())

    def has(self, code: int) -> Array:
        """Return a mask of the rows that have a class, or a label."""
        return self.truth[:, code] if self.truth.ndim == 2 else np.asarray(self.truth == code)

    def is_given(self, code: int) -> Array:
        """Return the same for the rows that are predicted to."""
        labels = self.output("labels")
        return labels[:, code] > 0 if labels.ndim == 2 else np.asarray(labels == code)

    def lacks(self, what: str, code: int) -> Undefined:
        """Return the error for a score that is undefined for want of some class."""
        return Undefined(f"0 of {len(self):,} rows {what} `{self.classes.names[code]}`")


def _remembered[T](memory: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in memory:
        memory[key] = compute()
    value: T = memory[key]
    return value
