"""Fits each step that a search leaves unchanged once for each inner split."""

from dataclasses import replace

from pytest_modelval.shortcuts.base import Shortcut
from pytest_modelval.sources.recipe import Recipe


class SharedPrefix(Shortcut):
    """Each candidate is given its own copy of what the shared steps made."""

    def declines(self, recipe: Recipe) -> str | None:
        if recipe.model.search is None:
            return "there is no search"
        return None if len(recipe.stages) > 1 else "there is no step before the last"

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, shares_steps=True, native_pipeline=None)
