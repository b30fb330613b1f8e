"""Skips scikit-learn's checks of parameters and of finiteness, once they cannot come out differently."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_modelval.shortcuts.base import Shortcut, keeps_numbers_finite
from pytest_modelval.sources.recipe import Recipe


class ChecksOnce(Shortcut):
    """The first fit checks the parameters, and the data set is searched for NaN once."""

    def declines(self, recipe: Recipe) -> str | None:
        return None if recipe.is_library_only else "the user's own code runs, and may need the checks"

    def apply(self, recipe: Recipe) -> Recipe:
        skipping = _Skipping(keeps_numbers_finite(recipe))
        return replace(recipe, calling=replace(recipe.calling, context=skipping.checks))


@dataclass
class _Skipping:
    is_finite: bool
    has_been_fitted: bool = False

    @contextlib.contextmanager
    def checks(self) -> Iterator[None]:
        from sklearn import config_context

        with config_context(skip_parameter_validation=self.has_been_fitted, assume_finite=self.is_finite):
            yield
        self.has_been_fitted = True
