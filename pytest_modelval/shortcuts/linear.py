"""A linear model's predictions from its coefficients, without scikit-learn's checks of each input."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut, keeps_numbers_finite
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.tasks.inference import task_of_estimator

_LINEAR = ("LogisticRegression", "LinearSVC", "LinearRegression", "Ridge", "Lasso", "ElasticNet")


class DirectLinear(Shortcut):
    """On a finite float64 array it gives the same bits."""

    def declines(self, recipe: Recipe) -> str | None:
        last = recipe.templates[-1]
        if not traits.is_exactly(last, *_LINEAR) or task_of_estimator(last) is not recipe.task:
            return "the last step is no plain linear model"
        if not keeps_numbers_finite(recipe) or recipe.inputs.features.dtype != float:
            return "the features are not all finite float64"
        return None

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, calling=replace(recipe.calling, call=_call))


def _call(estimator: Any, method: str, features: Any) -> Array:
    features = np.asarray(features)
    scores: Array = features @ estimator.coef_.T + estimator.intercept_
    if method == "decision_function" or not hasattr(estimator, "classes_"):
        return scores
    has_two_classes = scores.shape[1] == 1
    if method == "predict":
        chosen = scores[:, 0] > 0 if has_two_classes else scores.argmax(axis=1)
        return np.asarray(estimator.classes_.take(chosen.astype(np.intp)))
    if not has_two_classes or getattr(estimator, "multi_class", "") == "multinomial":
        return np.asarray(estimator.predict_proba(features))
    from scipy.special import expit

    second = expit(scores)
    return np.hstack([1 - second, second])
