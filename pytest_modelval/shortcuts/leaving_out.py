"""What the exact forms of leave-one-out share."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut, keeps_numbers_finite
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import LeftOut, Recipe
from pytest_modelval.tasks.inference import task_of_estimator

LEAST_REMAINING = 1e-3  # of a variance, once one row is gone. Below this, subtraction has lost too many digits
_AGREEMENT_OF_VALUES = 1e-9
_AGREEMENT_OF_PROBABILITIES = 1e-8


class LeftOutShortcut(Shortcut):
    """It may still step aside once it has seen the rows."""

    model_name: str

    def declines(self, recipe: Recipe) -> str | None:
        data = recipe.data
        *scalers, last = recipe.templates
        if not recipe.scheme.is_always_pooled or recipe.task is not task_of_estimator(last):
            return "this is not one target under leave-one-out"
        if len(scalers) > 1 or not keeps_numbers_finite(recipe) or not self.solves(recipe):
            return f"the model is not {self.model_name} on finite numbers, alone or behind a scaler"
        if any(getattr(scaler, "clip", False) for scaler in scalers):
            return "the scaler clips"
        if data.weights is not None or recipe.model.early_stopping is not None:
            return "the rows do not all count alike"
        assert data.matrix is not None
        if data.matrix.dtype in (np.float16, np.float32):
            return "the features are not in double precision"
        return "a class has no rows" if data.classes and not class_sizes(recipe).all() else None

    def apply(self, recipe: Recipe) -> Recipe:
        note = f"exact shortcut: leave-one-out {self.model_name}, solved without refits"
        return replace(recipe, solve_left_out=partial(self._quietly, recipe), solver_note=note)

    def _quietly(self, recipe: Recipe) -> LeftOut | None:
        assert recipe.data.matrix is not None
        try:
            with np.errstate(all="ignore"):  # a row whose answer is not finite is refitted
                return self.solve(recipe, recipe.data.matrix.astype(float))
        except ValueError, TypeError:  # a parameter that is not valid, which the rounds report
            return None

    @abstractmethod
    def solves(self, recipe: Recipe) -> bool:
        """Tell whether these are the steps that it knows."""

    @abstractmethod
    def solve(self, recipe: Recipe, x: Array) -> LeftOut | None:
        """Return every row's outputs, given a copy of the features."""


def class_sizes(recipe: Recipe) -> Array:
    """Return the number of rows in each class."""
    return np.bincount(recipe.data.known_target, minlength=len(recipe.data.classes or ()))


def variances_without_each(x: Array) -> tuple[Array, Array]:
    """Return the columns' variances without each row, and a mask of the rows that hold nearly all of one."""
    count = len(x)
    squares = np.where(np.ptp(x, axis=0) > 0, x - x.mean(axis=0), 0) ** 2
    totals = squares.sum(axis=0)
    remaining = totals - squares * count / max(count - 1, 1)
    return remaining / max(count - 1, 1), (remaining < LEAST_REMAINING * totals).any(axis=1)


def scales_without_each(recipe: Recipe, x: Array) -> tuple[Array, Array]:
    """Return what any scaler divides each column by without each row, and a mask of the rows in doubt."""
    scaler: Any = recipe.templates[0]
    if traits.is_exactly(scaler, "StandardScaler") and scaler.with_std:
        variances, is_doubtful = variances_without_each(x)
        return np.sqrt(np.where(variances > 0, variances, 1)), is_doubtful
    if not traits.is_exactly(scaler, "MinMaxScaler", "MaxAbsScaler"):
        return np.ones((1, x.shape[1])), np.zeros(len(x), bool)
    # Only a column's one extreme row changes these.
    is_by_range = traits.is_exactly(scaler, "MinMaxScaler")
    ends = [x == x.min(axis=0), x == x.max(axis=0)] if is_by_range else [np.abs(x) == np.abs(x).max(axis=0)]
    is_doubtful = np.logical_or.reduce([(end & (end.sum(axis=0) == 1)).any(axis=1) for end in ends])
    scales = recipe.stages[0].fresh().fit(x).scale_
    return (1 / scales if is_by_range else scales)[np.newaxis], is_doubtful


def of_values(recipe: Recipe, values: Array, is_doubtful: Array, difficulty: Array) -> LeftOut:
    """Return a regression's outputs."""
    tolerance = _AGREEMENT_OF_VALUES * float(recipe.data.known_target.std())
    return LeftOut({"values": values}, is_doubtful | ~np.isfinite(values), difficulty, tolerance)


def of_probabilities(recipe: Recipe, probabilities: Array, is_doubtful: Array) -> LeftOut:
    """Return a classifier's outputs. A class of one or two rows is another class without one of them."""
    is_rare = class_sizes(recipe)[recipe.data.known_target] < 3
    is_doubtful = is_doubtful | is_rare | ~np.isfinite(probabilities).all(axis=1)
    outputs = {"labels": probabilities.argmax(axis=1), "probabilities": probabilities}
    return LeftOut(outputs, is_doubtful, -probabilities.max(axis=1), _AGREEMENT_OF_PROBABILITIES)


def log_priors(recipe: Recipe, stated: Any) -> Array:
    """Return the log of each class's prior without each row, unless the priors are stated."""
    if stated is not None:
        return np.asarray(np.log(np.asarray(stated, float)))
    sizes = class_sizes(recipe)
    target = recipe.data.known_target
    return np.asarray(np.log((sizes - (target[:, np.newaxis] == np.arange(len(sizes)))) / (len(target) - 1)))
