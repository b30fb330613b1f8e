"""Takes the labels of trees and neighbours from their probabilities, so that one pass serves for both."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Calling, Recipe

_PREDICT_THE_TOP = ("RandomForestClassifier", "ExtraTreesClassifier", "DecisionTreeClassifier", "KNeighborsClassifier")


class TopClass(Shortcut):
    """These predict the most probable class, and the first of equals."""

    def declines(self, recipe: Recipe) -> str | None:
        if recipe.task.classes_predicted(recipe.data) is None:
            return "a row has no single class"
        is_known = traits.is_exactly(recipe.templates[-1], *_PREDICT_THE_TOP)
        return None if is_known else "it may not predict its top class"

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, calling=replace(recipe.calling, implied_by=_top_class))

    def for_fitted(self, last_step: Any, calling: Calling) -> Calling:
        return replace(calling, implied_by=_top_class) if traits.is_exactly(last_step, *_PREDICT_THE_TOP) else calling


def _top_class(output: str, known: dict[str, Any]) -> Array | None:
    if output == "labels" and "probabilities" in known:
        return np.asarray(known["probabilities"].argmax(axis=1))
    return None
