"""Does what `preprocess = "auto"` does in NumPy, without sorting every cell of text as scikit-learn's encoder must."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.sources.auto import WIDEST_DENSE
from pytest_modelval.sources.recipe import Recipe


class DirectAuto(Shortcut):
    """It gives the same columns, in the same order, to rounding."""

    def declines(self, recipe: Recipe) -> str | None:
        first = recipe.stages[0]
        return None if first.is_automatic and first.template is not None else "nothing is preprocessed"

    def apply(self, recipe: Recipe) -> Recipe:
        first, *others = recipe.stages
        direct = replace(first, make=partial(_Preprocessor, first.template.may_be_sparse))
        return replace(recipe, stages=[direct, *others])


class _Preprocessor:
    def __init__(self, may_be_sparse: bool) -> None:
        self.may_be_sparse = may_be_sparse

    def fit(self, features: pd.DataFrame, target: Any = None) -> _Preprocessor:
        self._numeric = [name for name, kind in features.dtypes.items() if kind.kind in "biuf"]
        numbers = features[self._numeric].to_numpy(dtype=float, na_value=np.nan, copy=True)
        self._medians = np.zeros(len(self._numeric))
        for index, column in enumerate(numbers.T):
            missing = np.isnan(column)
            if not missing.all():
                self._medians[index] = np.median(column[~missing])
            column[missing] = self._medians[index]
        self._means = numbers.mean(axis=0)
        deviations = numbers.std(axis=0)
        self._scales = np.where(np.ptp(numbers, axis=0) > 0, deviations, 1.0)
        self._categories = {
            name: sorted(set(_categories(features[name])[1]), key=lambda category: (category is None, str(category)))
            for name in features.columns.difference(self._numeric, sort=False)
        }
        return self

    def transform(self, features: pd.DataFrame) -> Any:
        numbers = features[self._numeric].to_numpy(dtype=float, na_value=np.nan)
        numbers = (np.where(np.isnan(numbers), self._medians, numbers) - self._means) / self._scales
        width = numbers.shape[1]
        rows = [np.empty(0, int)]
        places = [np.empty(0, int)]
        for name, known in self._categories.items():
            codes, present = _categories(features[name])
            place_of = {category: width + index for index, category in enumerate(known)}
            place = np.array([place_of.get(category, -1) for category in present])[codes]
            rows.append(np.flatnonzero(place >= 0))
            places.append(place[rows[-1]])
            width += len(known)
        hot = np.concatenate(rows), np.concatenate(places)
        if self.may_be_sparse and width - numbers.shape[1] > WIDEST_DENSE:
            from scipy import sparse

            indicators = sparse.csr_matrix((np.ones(len(hot[0])), hot), shape=(len(features), width))
            return sparse.hstack([sparse.csr_matrix(numbers), indicators[:, numbers.shape[1] :]], format="csr")
        encoded = np.zeros((len(features), width))
        encoded[:, : numbers.shape[1]] = numbers
        encoded[hot] = 1
        return encoded


def _categories(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each row's index into the values present, with None last if any is missing."""
    codes, values = pd.factorize(column)
    present = list(map(str, values.tolist()))
    return codes, [*present, None] if (codes < 0).any() else present
