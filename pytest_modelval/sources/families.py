"""Candidates of a search that differ only in size, and so can share the fit of the largest."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np

from pytest_modelval.sources import traits
from pytest_modelval.sources.base import Family, FittedModel
from pytest_modelval.sources.fitted import FittedEstimator
from pytest_modelval.sources.prefix import remembering
from pytest_modelval.sources.recipe import Recipe
from pytest_modelval.spec.tables import Params


def size_of(recipe: Recipe) -> int:
    """Return the value of the parameter in which a recipe may differ from its family."""
    assert recipe.submodels
    return int(getattr(recipe.templates[-1], recipe.submodels.parameter))


def family_key(recipe: Recipe, stage_keys: list[str]) -> str | None:
    """Return a digest of all but a recipe's size, or None if it can have no family."""
    if recipe.submodels is None or getattr(recipe.templates[-1], recipe.submodels.parameter) is None:
        return None
    *earlier, last = recipe.stages
    # A library's step is known by its settings, however a factory came by them.
    steps = [
        (stage.template, stage.columns) if stage.is_automatic or traits.leaves_arguments_alone(stage.template) else key
        for stage, key in zip(earlier, stage_keys[1:], strict=True)
    ]
    settings = last.template.get_params(deep=False) | {recipe.submodels.parameter: None}
    with contextlib.suppress(Exception):  # a setting that cannot be pickled
        return str(joblib.hash((stage_keys[0], steps, type(last.template), settings)))
    return None


class SizedFamily(Family):
    """Whatever the largest fit cannot answer exactly is left to a real fit."""

    def __init__(
        self,
        fit: Callable[[Params], FittedEstimator],
        recipe_of: Callable[[Params], Recipe],
        members: list[Params],
        confirmed: dict[str, bool],
    ) -> None:
        """`confirmed` remembers, by method and from split to split, whether a real fit has agreed."""
        super().__init__(fit)
        self._fit_really = fit
        self._recipe_of = recipe_of
        self._members = {size_of(recipe_of(member)): member for member in members}
        self._confirmed = confirmed
        self._answers: dict[tuple[str, int], dict[int, Any]] = {}
        submodels = recipe_of(members[0]).submodels
        assert submodels
        self._submodels = submodels

    def fit(self, candidate: Params) -> FittedModel:
        if self._largest is None:
            return self._fit_really(candidate)
        call = partial(self._answer, size_of(self._recipe_of(candidate)))
        return replace(self._largest, calling=replace(self._largest.calling, call=call, runs_own_code=False))

    @cached_property
    def _largest(self) -> FittedEstimator | None:
        if not all(self._confirmed.values()):
            return None
        try:
            model = self._fit_really(self._members[max(self._members)])
        except Exception:  # each member's own fit reports it
            return None
        return replace(model, inputs=remembering(model.inputs), transform=remembering(model.transform))

    def _answer(self, size: int, _: Any, method: str, features: Any) -> Any:
        key = method, id(features)  # which `remembering` keeps alive
        if key not in self._answers:
            self._answers[key] = self._confirmed_answers(method, features)
        if size not in self._answers[key]:
            return self._real_answer(size, method, features)
        self.note = f"exact shortcut: one fit serves every `{self._submodels.parameter}` in the search"
        return self._answers[key][size]

    def _confirmed_answers(self, method: str, features: Any) -> dict[int, Any]:
        largest = self._largest
        assert largest and largest.target is not None
        try:
            answers = self._submodels.answers(
                largest.estimator, largest.target, method, features, sorted(self._members)
            )
            if answers and method not in self._confirmed:
                smallest = min(answers)
                self._confirmed[method] = _agree(answers[smallest], self._real_answer(smallest, method, features))
        except Exception:  # likewise
            return {}
        return answers if all(self._confirmed.values()) else {}

    def _real_answer(self, size: int, method: str, features: Any) -> Any:
        model = self._largest if size == max(self._members) else self._fit_really(self._members[size])
        assert model
        return getattr(model.estimator, method)(features)


def _agree(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    return bool(np.allclose(ours, theirs, rtol=1e-12, atol=1e-12 * np.abs(theirs).max()))
