"""A boosted model's first rounds are the model that stops there."""

from dataclasses import dataclass
from typing import Any

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import SizeShortcut
from pytest_modelval.sources.libraries import library_of
from pytest_modelval.sources.recipe import Recipe, Submodels


class BoostingLengths(SizeShortcut):
    """Each library says where that holds. It does not for DART, whose later rounds rescale the earlier ones."""

    def submodels_of(self, recipe: Recipe) -> Submodels | None:
        last = recipe.templates[-1]
        parameter = library_of(last).rounds_parameter(last)
        return None if parameter is None else _Rounds(parameter)


@dataclass(frozen=True)
class _Rounds:
    parameter: str

    def answers(self, fitted: Any, target: Array, method: str, features: Any, sizes: list[int]) -> dict[int, Any]:
        return dict(zip(sizes, library_of(fitted).after_rounds(fitted, method, features, sizes), strict=True))
