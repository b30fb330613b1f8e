"""Leave-one-out for linear discriminant analysis, by taking each row out of the pooled covariance."""

from typing import Any

import numpy as np

from pytest_modelval.records.predictions import Array
from pytest_modelval.shortcuts import leaving_out
from pytest_modelval.shortcuts.votes import is_close_call
from pytest_modelval.sources import traits
from pytest_modelval.sources.recipe import LeftOut, Recipe

_WORST_CONDITION = 1e6  # of the correlations within classes
_MOST_LEVERAGE = 0.5
_CLEAR_OF_CUT = 5  # times the size below which the solver drops a direction


class Discriminant(leaving_out.LeftOutShortcut):
    """Without shrinkage, and while the solver drops no direction, no scaler changes its answers."""

    model_name = "discriminant analysis"

    def solves(self, recipe: Recipe) -> bool:
        last = recipe.templates[-1]
        if not traits.is_exactly(last, "LinearDiscriminantAnalysis") or last.shrinkage or last.covariance_estimator:
            return False
        # The other solvers weigh each class's covariance by its prior, and cut by the columns' own units.
        return bool(last.solver == "svd")

    def solve(self, recipe: Recipe, x: Array) -> LeftOut | None:
        from scipy.special import expit, softmax

        model = recipe.templates[-1]
        target = recipe.data.known_target
        sizes = leaving_out.class_sizes(recipe)
        whitened = _whitened(x[:, x.any(axis=0)], target, model.tol)
        if whitened is None:
            return None
        rows, means = whitened
        own = rows - means[target]
        growth = (sizes / np.maximum(sizes - 1, 1))[target]
        leverages = growth * (own**2).sum(axis=1)
        scores = np.empty((len(rows), len(sizes)))
        for code, mean in enumerate(means):
            offsets = np.where((target == code)[:, np.newaxis], growth[:, np.newaxis] * own, rows - mean)
            # Sherman and Morrison's inverse of the scatter without the row.
            distances = (offsets**2).sum(axis=1) + growth * (offsets * own).sum(axis=1) ** 2 / (1 - leverages)
            scores[:, code] = -0.5 * (len(rows) - 1) * distances
        scores += leaving_out.log_priors(recipe, model.priors)
        probabilities = softmax(scores, axis=1)
        if len(sizes) == 2:  # as scikit-learn has it, to the same rounding near 0 and 1
            second = expit(scores[:, 1] - scores[:, 0])
            probabilities = np.column_stack([1 - second, second])
        is_doubtful = (leverages > _MOST_LEVERAGE) | _may_lose_a_direction(means, sizes, model, own, target)
        return leaving_out.of_probabilities(recipe, probabilities, is_doubtful | is_close_call(probabilities))


def _whitened(x: Array, target: Array, tolerance: float) -> tuple[Array, Array] | None:
    """The rows and the classes' means, in units where the scatter within classes is the identity."""
    x = x - x.mean(axis=0)
    means = np.array([x[target == code].mean(axis=0) for code in range(target.max() + 1)])
    within = x - means[target]
    norms = np.linalg.norm(within, axis=0)
    if not (x.shape[1] and (norms > 1e-6 * np.linalg.norm(x, axis=0)).all()):
        return None
    variances, directions = np.linalg.eigh((within / norms).T @ (within / norms))
    if variances[0] < max(variances[-1] / _WORST_CONDITION, (_CLEAR_OF_CUT * tolerance) ** 2):
        return None
    whitening = directions / norms[:, np.newaxis] / np.sqrt(variances)
    return x @ whitening, means @ whitening


def _may_lose_a_direction(means: Array, sizes: Array, model: Any, own: Array, target: Array) -> Array:
    """A mask of the rows without which the classes' means could lie so nearly in line that the solver flattens them."""
    priors = sizes / sizes.sum() if model.priors is None else np.asarray(model.priors, float)
    spreads = np.linalg.svd(np.sqrt(priors)[:, np.newaxis] * (means - priors @ means), compute_uv=False)
    if len(spreads := spreads[: len(sizes) - 1]) == 1:
        return np.zeros(len(own), bool)
    shifts = np.linalg.norm(own, axis=1) * (np.sqrt(priors) / np.maximum(sizes - 1, 1))[target]
    return np.asarray(spreads[-1] - shifts < _CLEAR_OF_CUT * model.tol * (spreads[0] + shifts))
