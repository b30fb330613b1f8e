"""Gives library estimators one array in place of a frame, which they would convert in every call."""

from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modelval.data.dataset import Dataset
from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.sources.recipe import Recipe


class Arrays(Shortcut):
    """Taking a round's rows is then one fast copy."""

    def declines(self, recipe: Recipe) -> str | None:
        if not recipe.is_library_only:
            return "a step may read the columns' names"
        if recipe.data.numeric_matrix() is None:
            return "some features are not numbers"
        return None

    def apply(self, recipe: Recipe) -> Recipe:
        matrix = recipe.data.matrix
        assert matrix is not None
        return replace(recipe, inputs=replace(recipe.inputs, features=matrix, form=partial(_like, matrix)))


def _like(matrix: Array, changed: Dataset) -> Array:
    own = changed.numeric_matrix()
    if own is None:
        return np.asarray(changed.frame(), object)  # which the model refuses in its own words
    return own.astype(np.result_type(matrix, own), copy=False)
