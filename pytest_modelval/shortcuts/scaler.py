"""StandardScaler's own arithmetic, without its checks of each input, which cost a small fit as much again."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut, keeps_numbers_finite
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe


class DirectScaler(Shortcut):
    """On a finite float64 array it gives the same bits."""

    def declines(self, recipe: Recipe) -> str | None:
        first = recipe.stages[0].template
        if not (traits.is_exactly(first, "StandardScaler") and first.with_mean is True and first.with_std is True):
            return "the first step is no plain StandardScaler"
        if not keeps_numbers_finite(recipe) or recipe.inputs.features.dtype != float:
            return "the features are not all finite float64"
        return "the scaler takes weights" if recipe.routes[0].weights else None

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(
            recipe, stages=[replace(recipe.stages[0], make=_Scaler), *recipe.stages[1:]], native_pipeline=None
        )


class _Scaler:
    """Works in place, since each round has its own copy of its rows."""

    def fit_transform(self, features: Array, labels: Any = None) -> Array:
        rows = len(features)
        tiny = np.finfo(float).eps
        self._means = features.sum(axis=0) / rows
        features -= self._means
        variances = ((features**2).sum(axis=0) - features.sum(axis=0) ** 2 / rows) / rows
        is_constant = variances <= rows * tiny * variances + (rows * self._means * tiny) ** 2
        self._scales = np.sqrt(np.where(is_constant, 1.0, variances))
        features /= self._scales
        return features

    def transform(self, features: Array) -> Array:
        features -= self._means
        features /= self._scales
        return features
