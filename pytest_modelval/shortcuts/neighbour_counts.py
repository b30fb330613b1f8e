"""One query for the most neighbours that a search tries gives every smaller number too."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts.base import SizeShortcut
from pytest_modelval.shortcuts.votes import SPARE_NEIGHBOURS, Votes, is_plain_vote
from pytest_modelval.sources.recipe import Recipe, Submodels


class NeighbourCounts(SizeShortcut):
    """A number that cuts through a tie is left to scikit-learn, whose choice among equals depends on that number."""

    parameter = "n_neighbors"

    def submodels_of(self, recipe: Recipe) -> Submodels | None:
        return self if is_plain_vote(recipe) else None

    def answers(self, fitted: Any, target: Array, method: str, features: Any, sizes: list[int]) -> dict[int, Any]:
        if sizes[-1] + SPARE_NEIGHBOURS >= len(target) // 2:  # where scikit-learn changes its algorithm
            return {}
        classes = getattr(fitted, "classes_", np.empty(0))
        distances, neighbours = fitted.kneighbors(features, sizes[-1] + SPARE_NEIGHBOURS)
        targets = np.searchsorted(classes, target) if len(classes) else target
        votes = Votes(distances, targets[neighbours], len(classes), fitted.weights)
        answers = {}
        for size in sizes:
            said, is_doubtful = votes.of(size)
            if not is_doubtful.any():
                answers[size] = classes.take(said.argmax(axis=1)) if len(classes) and method == "predict" else said
        return answers
