"""What any number of nearest neighbours would say, from one list of them."""

from functools import cached_property
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe

SPARE_NEIGHBOURS = 8  # beyond those that vote, to see where a tie ends
_NEARLY = 1e-9


def is_plain_vote(recipe: Recipe) -> bool:
    """Tell whether the last step is scikit-learn's own nearest neighbours, with one target and no user's function."""
    last = recipe.templates[-1]
    return (
        traits.is_exactly(last, "KNeighborsClassifier", "KNeighborsRegressor")
        and last.weights in ("uniform", "distance")
        and isinstance(last.metric, str)
        and not (traits.is_pairwise(last) or last.metric_params or recipe.data.target_parts)
    )


class Votes:
    """Each row's neighbours, nearest first."""

    def __init__(self, distances: Array, targets: Array, classes: int, weights: str, rounding: float = 0.0) -> None:
        """`classes` is 0 for values. `rounding` is the error that a squared distance may have, whatever its size."""
        self._distances = distances
        self._targets = targets
        self._classes = classes
        self._is_weighted = weights == "distance"
        self._rounding = rounding

    def of(self, count: int) -> tuple[Array, Array]:
        """Return the values or probabilities from some number of neighbours, and a mask of the rows in doubt."""
        is_doubtful = self._splits_a_tie[:, count - 1]
        targets = self._targets[:, :count]
        weights = self._weights(count)
        if self._is_weighted and self._rounding:  # a weight rests on every digit of a tiny distance
            is_doubtful = is_doubtful | (self._distances[:, 0] ** 2 <= 1e7 * self._rounding)
        if not self._classes:
            return (targets * weights).sum(axis=1) / weights.sum(axis=1), is_doubtful
        cells = np.arange(len(targets))[:, np.newaxis] * self._classes + targets
        totals = np.bincount(cells.ravel(), weights.ravel(), len(targets) * self._classes).reshape(len(targets), -1)
        shares = totals / totals.sum(axis=1, keepdims=True)
        return shares, is_doubtful | (self._is_weighted & is_close_call(shares))

    def _weights(self, count: int) -> Array:
        distances = self._distances[:, :count]
        if not self._is_weighted:
            return np.ones(distances.shape)
        is_same = distances == 0  # then those neighbours alone vote
        return np.where(is_same[:, :1], is_same, 1 / np.where(is_same, 1, distances))

    @cached_property
    def _splits_a_tie(self) -> Any:
        """Whether the gap after each neighbour lies within a tie whose rows differ, or whose end is not seen."""
        squares = self._distances.astype(float) ** 2
        is_tied = np.diff(squares) <= self._rounding + _NEARLY * squares[:, 1:]
        matters = is_tied & (self._targets[:, 1:] != self._targets[:, :-1])
        matters[:, -1] = is_tied[:, -1]
        gaps = range(1, matters.shape[1])
        for gap in gaps:
            matters[:, gap] |= matters[:, gap - 1] & is_tied[:, gap]
        for gap in reversed(gaps):
            matters[:, gap - 1] |= matters[:, gap] & is_tied[:, gap - 1]
        return matters


def is_close_call(probabilities: Array) -> Array:
    """Return a mask of the rows whose top class rounding could change."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray(~(first - second > 1e-7))
