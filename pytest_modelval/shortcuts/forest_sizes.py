"""A forest's first trees are the forest that a smaller `n_estimators` grows from the same seed."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import SizeShortcut
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe, Submodels

_FORESTS = ("RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor")


class ForestSizes(SizeShortcut):
    """Each tree predicts once, and the sums are taken in the forest's own order."""

    parameter = "n_estimators"

    def submodels_of(self, recipe: Recipe) -> Submodels | None:
        last = recipe.templates[-1]
        has_several_labels = recipe.data.target_parts and recipe.data.classes
        return self if traits.is_exactly(last, *_FORESTS) and not (last.oob_score or has_several_labels) else None

    def answers(self, fitted: Any, target: Array, method: str, features: Any, sizes: list[int]) -> dict[int, Any]:
        from sklearn.utils import check_array

        is_classifier = hasattr(fitted, "classes_")
        rows = check_array(features, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
        total: Any = 0.0
        means = {}
        for count, tree in enumerate(fitted.estimators_, 1):
            predict = tree.predict_proba if is_classifier else tree.predict
            total = total + predict(rows, check_input=count == 1)
            if count in sizes:
                means[count] = total / count
        if is_classifier and method == "predict":
            return {size: fitted.classes_.take(mean.argmax(axis=1)) for size, mean in means.items()}
        return means
