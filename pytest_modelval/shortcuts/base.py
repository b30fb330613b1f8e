"""The interface of a shortcut."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import Calling, Recipe, Submodels

_KEEP_FINITE = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler")


class Shortcut(ABC):
    """A faster way to the predictions that plain fits would give. It applies only to exact library classes."""

    @abstractmethod
    def declines(self, recipe: Recipe) -> str | None:
        """Return why it does not apply to a recipe, or None if it does."""

    @abstractmethod
    def apply(self, recipe: Recipe) -> Recipe:
        """Return the faster recipe."""

    def for_fitted(self, last_step: Any, calling: Calling) -> Calling:
        """Return a faster way to call a model that was fitted elsewhere, if this shortcut has one."""
        return calling


def keeps_numbers_finite(recipe: Recipe) -> bool:
    """Tell whether one library estimator is certain to be given a plain array of finite numbers."""
    *earlier, last = recipe.templates
    return (
        recipe.is_library_only
        and recipe.inputs.features is recipe.data.matrix
        and all(traits.is_exactly(template, *_KEEP_FINITE) for template in earlier)
        and len(list(traits.family(last))) == 1
        and recipe.data.has_moderate_numbers
    )


class SizeShortcut(Shortcut):
    """Lets the largest of a search's sizes answer for the smaller ones."""

    def declines(self, recipe: Recipe) -> str | None:
        model = recipe.model
        if model.search is None:
            return "there is no search"
        if model.fit_params or model.early_stopping is not None or not recipe.task.fits_on_target:
            return "the last step is not simply fitted on the target"
        submodels = self.submodels_of(recipe)
        if submodels is None:
            return "a smaller model is no part of a larger one"
        size = getattr(recipe.templates[-1], submodels.parameter)
        return None if size is None or (type(size) is int and size > 0) else "the size is not valid"

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, submodels=self.submodels_of(recipe))

    @abstractmethod
    def submodels_of(self, recipe: Recipe) -> Submodels | None:
        """Return how the last step's fit holds the smaller ones, if it does."""
