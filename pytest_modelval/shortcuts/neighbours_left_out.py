"""Leave-one-out for nearest neighbours, from one query in which no row is its own neighbour."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts import leaving_out
from pytest_modelval.shortcuts.votes import SPARE_NEIGHBOURS, Votes, is_plain_vote
from pytest_modelval.sources.recipe import LeftOut, Recipe

_POWERS = {"euclidean": 2, "manhattan": 1}
_ROUNDING = 1e-14  # of a squared length, when a distance is taken from dot products


class NeighboursLeftOut(leaving_out.LeftOutShortcut):
    """A row whose last vote lies within a tie is refitted."""

    model_name = "nearest neighbours"

    def solves(self, recipe: Recipe) -> bool:
        return is_plain_vote(recipe)

    def solve(self, recipe: Recipe, x: Array) -> LeftOut | None:
        *scalers, last = recipe.templates
        target = recipe.data.known_target
        scaled = recipe.stages[0].fresh().fit_transform(x.copy()) if scalers else x
        fitted = recipe.stages[-1].fresh().fit(scaled, target)
        distances, neighbours = fitted.kneighbors(n_neighbors=min(last.n_neighbors + SPARE_NEIGHBOURS, len(x) - 1))
        if distances.shape[1] <= last.n_neighbors or (scalers and fitted.effective_metric_ not in _POWERS):
            return None
        scales, is_doubtful = leaving_out.scales_without_each(recipe, x)
        if len(scales) > 1:
            distances, neighbours = _rescaled(x, scales, distances, neighbours, fitted)
        rounding = _ROUNDING * max(1.0, float((scaled**2).sum(axis=1).max()))
        votes = Votes(distances, target[neighbours], len(recipe.data.classes or ()), last.weights, rounding)
        said, is_tied = votes.of(last.n_neighbors)
        if recipe.data.classes:
            return leaving_out.of_probabilities(recipe, said, is_doubtful | is_tied)
        return leaving_out.of_values(recipe, said, is_doubtful | is_tied, distances[:, 0])


def _rescaled(x: Array, scales: Array, distances: Array, neighbours: Array, fitted: Any) -> tuple[Array, Array]:
    """The same neighbours, by the scales of each row's own round."""
    power = _POWERS[fitted.effective_metric_]
    own = np.column_stack([np.linalg.norm((x[column] - x) / scales, power, axis=1) for column in neighbours.T])
    deviations = x.std(axis=0)
    varies = np.ptp(x, axis=0) > 0
    # No other row can have come nearer than this. Beyond it the order is not known, which makes a tie with no end.
    horizon = distances[:, -1] * (deviations / scales)[:, varies].min(axis=1, initial=np.inf)
    order = np.argsort(own, axis=1, kind="stable")
    own = np.minimum(np.take_along_axis(own, order, axis=1), horizon[:, np.newaxis])
    neighbours = np.take_along_axis(neighbours, order, axis=1)
    return np.column_stack([own, horizon]), np.column_stack([neighbours, neighbours[:, -1]])
