"""Copies a library's unfitted estimator by unpickling it, which is ten times faster than `clone`."""

import pickle
from dataclasses import replace
from functools import partial

from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.sources.stages import Stage


class PickledCopies(Shortcut):
    """For a library's own unfitted classes the two copies are the same."""

    def declines(self, recipe: Recipe) -> str | None:
        return None if any(map(_pickled, recipe.stages)) else "no step is wholly a library's own"

    def apply(self, recipe: Recipe) -> Recipe:
        stages = [
            replace(stage, make=partial(pickle.loads, content)) if (content := _pickled(stage)) else stage
            for stage in recipe.stages
        ]
        return replace(recipe, stages=stages)


def _pickled(stage: Stage) -> bytes | None:
    if stage.template is None or stage.make or not traits.ignores_names(stage.template, set()):
        return None
    try:
        return pickle.dumps(stage.template)
    except pickle.PicklingError, AttributeError, TypeError:
        return None
